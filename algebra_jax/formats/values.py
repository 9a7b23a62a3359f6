"""Polynomials from Python values: text, numbers and SymPy objects."""

from collections.abc import Iterable, Sequence
from typing import Any

import flint

from algebra_jax.algebra.expansion import expand, ring_for
from algebra_jax.algebra.expression import Expression, number, written_out
from algebra_jax.algebra.fields import RATIONALS, Field, exact_number, field_of_order
from algebra_jax.algebra.polynomial import Polynomial
from algebra_jax.errors import InputError
from algebra_jax.formats.infix import parse_formulas
from algebra_jax.formats.lexer import read_name, tokenize
from algebra_jax.formats.rows import without_math_marks
from algebra_jax.formats.text import Line, quoting


def read_polynomial(value: Any, order: int, variables: Sequence[Any] | None) -> Polynomial:
    """What `Polynomial(value, field=order, variables=variables)` means."""
    if isinstance(variables, str):
        variables = variables.replace(",", " ").split()
    names = None if variables is None else [read_name(str(name)) for name in variables]
    field = field_of([value], None if type(order) is int and order == 0 else order)
    if names is None and isinstance(value, Polynomial):
        names = list(value.ring.names)
    formula = formula_of(value, None if names is None else field.with_generator(names))
    return expand(formula, ring_for([formula], field, names))


Polynomial.reader = staticmethod(read_polynomial)


def formula_of(value: Any, names: Sequence[str] | None = None) -> Expression:
    if isinstance(value, str):
        with quoting([Line(0, value)]):
            return parse_formulas([tokenize(without_math_marks(value))], names)[0]
    if isinstance(value, Polynomial):
        return written_out(value)
    if not isinstance(value, bool) and (exact := exact_number(value)) is not None:
        return number(exact)
    if not hasattr(value, "free_symbols"):
        raise InputError(f"{value!s:.60} is not a polynomial: give text or a SymPy expression")
    from algebra_jax.formats.sympy_objects import from_sympy, symbols_of

    symbols_of([value])  # It refuses two different symbols of one name.
    return from_sympy(value)


def field_of(values: Iterable[Any], asked: int | None) -> Field:
    """The field that is asked for, or else the one that the values carry, or else Q."""
    carried = {_own_field(value) for value in values} - {None}
    if len(carried) > 1:
        raise InputError("the polynomials are over different fields")
    own = next(iter(carried), None) or RATIONALS
    field = own if asked is None else field_of_order(asked)
    if own not in (RATIONALS, field, Field(field.characteristic)):
        raise InputError(f"the polynomials are over {own}, and the field is {field}")
    return field


def _own_field(value: Any) -> Field | None:
    """A `Polynomial` and a SymPy `Poly` know their field."""
    if isinstance(value, Polynomial):
        return value.ring.field
    if not getattr(value, "is_Poly", False):
        return None
    modulus = int(value.domain.characteristic())
    if modulus and not flint.fmpz(modulus).is_probable_prime():
        raise InputError(f"the integers modulo {modulus} are no field: the modulus must be a prime")
    return field_of_order(modulus)
