"""FLINT's dense polynomials in one variable, which exist over every field, to and from terms."""

from collections.abc import Sequence
from typing import Any

import flint

from algebra_jax.algebra.fields import Coefficient, Field

Monomial = tuple[int, ...]


def dense_of(terms: Sequence[tuple[Monomial, Coefficient]], field: Field, variable: int) -> Any:
    """No other variable may occur in the terms."""
    degree = max((monomial[variable] for monomial, _ in terms), default=-1)
    coefficients: Any = [field.to_flint(0)] * (degree + 1)
    for monomial, c in terms:
        coefficients[monomial[variable]] = field.to_flint(c)
    if not field.order:
        return flint.fmpq_poly(coefficients)
    return flint.fq_default_poly_ctx(field.context)(coefficients)


def terms_of(
    dense: Any, field: Field, variable: int, variables: int
) -> dict[Monomial, Coefficient]:
    monomial, terms = [0] * variables, {}
    for power, c in enumerate(dense.coeffs()):
        monomial[variable] = power
        terms[tuple(monomial)] = field.from_flint(c)
    return terms
