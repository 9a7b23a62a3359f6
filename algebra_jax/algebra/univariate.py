"""Dense polynomials in one variable, which have the gcds and roots that `Polynomial` lacks."""

from typing import Any

import flint

from algebra_jax.algebra.polynomial import Polynomial, Ring


def to_dense(polynomial: Polynomial, variable: int = -1) -> Any:
    """A FLINT polynomial over the same field. No other variable may occur."""
    field = polynomial.ring.field
    coefficients: Any = [field.to_flint(0)] * (polynomial.degree + 1)
    for monomial, c in polynomial.terms():
        coefficients[monomial[variable]] = field.to_flint(c)
    if not field.order:
        return flint.fmpq_poly(coefficients)
    return flint.fq_default_poly_ctx(field.context)(coefficients)


def from_dense(dense: Any, ring: Ring, variable: int = -1) -> Polynomial:
    monomial, terms = [0] * len(ring.names), {}
    for monomial[variable], c in enumerate(dense.coeffs()):
        terms[tuple(monomial)] = ring.field.from_flint(c)
    return ring.from_terms(terms)
