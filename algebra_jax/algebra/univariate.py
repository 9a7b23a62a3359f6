"""Polynomials in a ring's last variable, as FLINT's dense ones, which have roots and quick gcds."""

from typing import Any

from algebra_jax.algebra.dense import dense_of, terms_of
from algebra_jax.algebra.polynomial import Polynomial, Ring


def to_dense(polynomial: Polynomial, variable: int = -1) -> Any:
    return dense_of(polynomial.terms(), polynomial.ring.field, variable)


def from_dense(dense: Any, ring: Ring, variable: int = -1) -> Polynomial:
    return ring.from_terms(terms_of(dense, ring.field, variable, len(ring.names)))
