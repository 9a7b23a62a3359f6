"""Completion from only some of the inner polynomials, where g is linear in the others."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement

from algebra_jax.algebra.decomposition.completion import complete, is_homogeneous
from algebra_jax.algebra.decomposition.composition import Composition
from algebra_jax.algebra.linear import combination, independent
from algebra_jax.algebra.monomials import all_monomials, count_monomials
from algebra_jax.algebra.polynomial import Polynomial

MAX_UNKNOWNS = 200


def complete_with_others(
    f: Polynomial, known: Sequence[Polynomial], max_inner: int
) -> Composition | None:
    """Solves f = Σ P·X, where P runs over the products of deg g - 1 known polynomials.

    That is linear in the coefficients of the X, which are then the missing inner polynomials.
    """
    degree, forms = max(h.degree for h in known), all(map(is_homogeneous, [f, *known]))
    if degree < 2 or f.degree % degree or f.degree == degree:
        return None
    factors = [*known] if forms else [*known, f.ring.integer(1)]
    order, variables = f.degree // degree - 1, len(f.ring.names)
    unknowns = count_monomials(len(factors), order, True) * count_monomials(
        variables, degree, forms
    )
    if unknowns > MAX_UNKNOWNS:
        return None
    products = [math.prod(p[1:], start=p[0]) for p in combinations_with_replacement(factors, order)]
    monomials = [f.ring.from_terms({m: 1}) for m in all_monomials(variables, degree, forms)]
    weights = combination(f, [product * m for product in products for m in monomials])
    if weights is None:
        return None
    others = [f.ring.integer(0) for _ in products]
    for column, weight in weights.items():
        which, monomial = divmod(column, len(monomials))
        others[which] += monomials[monomial].scaled(weight)
    spanning = [*factors, *others]
    inner = [spanning[i].primitive() for i in independent(spanning) if spanning[i].degree > 0]
    answer = complete(f, inner) if len(inner) <= max_inner else None
    return answer if answer and answer.is_verified(f, max_inner) else None
