"""Undoes sparse mixing: replaces f by f - c·m·g for as long as that removes terms.

Pairs of terms vote for the multiplier c·m that maps one onto the other. Votes are counted on
hashes, and only propose: each step is exact, and so keeps the ideal.
"""

import random
import time
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from algebra_jax.algebra.fields import Field
from algebra_jax.algebra.polynomial import Polynomial

# Above this order a table of logarithms costs too much, and only monomials vote.
MAX_LOG_TABLE = 1 << 12
FEW_VOTERS, MANY_VOTERS = 9, 32
_LOG_WEIGHT = np.int64(0x2545F4914F6CDD1D)


@cache
def _logarithms(field: Field) -> np.ndarray | None:
    if not 0 < field.order <= MAX_LOG_TABLE:
        return None
    for candidate in range(1, field.order):
        logarithms, base = np.zeros(field.order, np.int64), field.to_flint(candidate)
        power, exponent = base, 1
        while power != 1:
            logarithms[field.from_flint(power)] = exponent
            power, exponent = power * base, exponent + 1
        if exponent == field.order - 1:
            break
    return logarithms


@cache
def _hash_weights(variables: int) -> np.ndarray:
    # Powers of an odd constant: the hash of a product of monomials is the sum of their hashes.
    return np.cumprod(np.full(variables, 0x5851F42D4C957F2D, np.int64))


class _Equation:
    """A polynomial, with its terms as arrays."""

    def __init__(self, polynomial: Polynomial) -> None:
        self.polynomial, ring = polynomial, polynomial.ring
        self.exponents, self.coefficients = polynomial.arrays()
        self.hashes = self.exponents @ _hash_weights(len(ring.names))
        table = _logarithms(ring.field)
        self.logarithms = np.zeros_like(self.hashes) if table is None else table[self.coefficients]

    def __len__(self) -> int:
        return len(self.coefficients)


def _multipliers(f: _Equation, g: _Equation, voters: int) -> Iterator[Polynomial]:
    """The c·m that over a third of g's voting terms agree on, the most votes first."""
    ring = f.polynomial.ring
    field = ring.field
    chosen = np.unique(np.linspace(0, len(g) - 1, voters).astype(int)) if len(g) > voters else np.arange(len(g))
    in_f, in_g = np.nonzero((f.exponents[:, None] >= g.exponents[chosen]).all(-1))
    in_g = chosen[in_g]
    ratios = (f.logarithms[in_f] - g.logarithms[in_g]) % min(max(field.order - 1, 1), MAX_LOG_TABLE)
    ballots = f.hashes[in_f] - g.hashes[in_g] + ratios * _LOG_WEIGHT
    _, first, votes = np.unique(ballots, return_index=True, return_counts=True)
    winners = np.flatnonzero(votes >= min(len(g), len(chosen) // 3 + 1 + (len(g) < 3)))
    for pair in first[winners[np.argsort(-votes[winners], kind="stable")]]:
        i, j = in_f[pair], in_g[pair]
        c = field.from_flint(field.to_flint(f.coefficients[i]) / field.to_flint(g.coefficients[j]))
        yield ring.from_terms({tuple((f.exponents[i] - g.exponents[j]).tolist()): c})


def unmix(system: Sequence[Polynomial], deadline: float, rng: random.Random | None = None) -> list[Polynomial]:
    """A system with the same ideal that no step shortens, or as far as it got by `deadline`.

    With `rng`, more terms vote and the equations take their turns in a looser order.
    """
    voters = MANY_VOTERS if rng else FEW_VOTERS
    equations = [_Equation(f) for f in system if f]
    unused = list(equations)
    while unused and time.monotonic() < deadline:
        # The shortest equation is the likeliest to be free of multiples of the others.
        g = min(unused, key=lambda e: len(e) * (rng.lognormvariate(0, 1) if rng else 1))
        unused.remove(g)
        for f in [f for f in equations if f is not g and 2 * len(f) > len(g)]:
            shortened = _shorten(f, g, voters, deadline)
            if shortened is not f.polynomial:
                replacement = [_Equation(shortened)] if shortened else []
                equations = [e for e in equations if e is not f] + replacement
                unused = [e for e in unused if e is not f] + replacement
    return [equation.polynomial for equation in equations]


def _shorten(f: _Equation, g: _Equation, voters: int, deadline: float) -> Polynomial:
    best, length = f.polynomial, len(f)
    for multiplier in _multipliers(f, g, voters):
        if time.monotonic() > deadline:
            break
        candidate = best - multiplier * g.polynomial
        if len(candidate) < length:
            best, length = candidate, len(candidate)
    return best
