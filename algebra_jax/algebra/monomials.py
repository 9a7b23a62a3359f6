"""Listing, counting and drawing monomials."""

import math
import random
from collections.abc import Sequence
from functools import cache, lru_cache

from algebra_jax.algebra.polynomial import Monomial


def count_monomials(variables: int, degree: int, homogeneous: bool = False) -> int:
    """How many monomials have total degree at most `degree`, or exactly that if `homogeneous`."""
    return math.comb(variables - homogeneous + degree, degree)


@lru_cache(maxsize=1 << 16)
def nth_monomial(index: int, variables: int, degree: int, homogeneous: bool = False) -> Monomial:
    """The monomial at `index` in ascending lex order, found without listing those before it."""
    exponents = []
    for remaining in reversed(range(variables - homogeneous)):
        power = 0
        while index >= (block := count_monomials(remaining, degree - power)):
            index -= block
            power += 1
        exponents.append(power)
        degree -= power
    return (*exponents, degree) if homogeneous else tuple(exponents)


@cache
def all_monomials(variables: int, degree: int, homogeneous: bool = False) -> tuple[Monomial, ...]:
    count = count_monomials(variables, degree, homogeneous)
    return tuple(nth_monomial(index, variables, degree, homogeneous) for index in range(count))


def draw_monomials(
    rng: random.Random, count: int, variables: int, degree: int, homogeneous: bool = False
) -> list[Monomial]:
    """`count` distinct monomials drawn uniformly, or all of them if there are fewer."""
    total = count_monomials(variables, degree, homogeneous)
    indices: list[int] = []
    while len(indices) < min(count, total):
        if (index := rng.randrange(total)) not in indices:
            indices.append(index)
    return [nth_monomial(index, variables, degree, homogeneous) for index in indices]


def most_terms_after(
    rounds: int, lengths: tuple[int, int], degrees: Sequence[int], other_degrees: Sequence[int]
) -> int:
    """A bound on a polynomial's terms once each is multiplied by up to `rounds` of another's.

    `lengths` counts the terms of both, and the degrees are those in each variable.
    """
    box = math.prod(max(a, 0) + rounds * b + 1 for a, b in zip(degrees, other_degrees, strict=True))
    return min(box, lengths[0] * math.comb(lengths[1] + rounds - 1, rounds))
