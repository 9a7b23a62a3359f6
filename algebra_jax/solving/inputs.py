"""The strings and SymPy objects that the Python API takes."""

from collections.abc import Iterable
from typing import Any

from algebra_jax.algebra.expression import Expression, number
from algebra_jax.errors import InputError
from algebra_jax.tasks.decomposition.problem import parse_question


def formula_of(value: Any) -> Expression:
    if isinstance(value, str):
        return parse_question(value)
    if type(value) is int:
        return number(value)
    from algebra_jax.algebra.symbolic import from_sympy

    return from_sympy(value)


def rational_formula_of(value: Any) -> Expression:
    if modulus_of([value]):
        raise InputError("this works over Q, and the polynomial is over a finite field")
    return formula_of(value)


def modulus_of(values: Iterable[Any]) -> int:
    """The characteristic that SymPy `Poly` objects among the values carry, or 0."""
    found = {int(v.domain.characteristic()) for v in values if getattr(v, "is_Poly", False)}
    if len(found) > 1:
        raise InputError("the polynomials are over different fields")
    return max(found, default=0)


def symbols_in(values: Iterable[Any]) -> dict[str, Any]:
    """The caller's SymPy symbols by name, so that answers keep their assumptions."""
    if not (objects := [value for value in values if hasattr(value, "free_symbols")]):
        return {}
    from algebra_jax.algebra.symbolic import symbols_of

    return symbols_of(objects)
