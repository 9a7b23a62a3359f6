"""Sparse reduction: a classical way to undo backward generation.

It alternates two moves: cancel sparse multiples of one equation from another, and substitute for a
variable that an equation gives outright. Every move keeps the ideal, so a result is proved.
"""

import time
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from algebra_jax.algebra.groebner.buchberger import small_basis
from algebra_jax.algebra.groebner.shape import Basis
from algebra_jax.algebra.groebner.unmixing import unmix
from algebra_jax.algebra.monomials import most_terms_after
from algebra_jax.algebra.polynomial import Polynomial
from algebra_jax.algebra.univariate import from_dense, to_dense

# Greedy steps can strand a system. Another order of the same steps usually does not.
ATTEMPTS = 8
NEARLY_SOLVED = 120  # terms
# A substitution may take a polynomial this far. Beyond it, a classical engine does better.
MAX_DEGREE, MAX_TERMS = 200, 300_000


class Reduction(NamedTuple):
    """A system with the given ideal, which is its reduced lex basis if `proved`."""

    system: Basis
    proved: bool


def sparse_reduction(system: Sequence[Polynomial], timeout: float) -> Reduction:
    deadline, given = time.monotonic() + timeout, [f for f in system if f]
    if len(given) <= 1:
        return Reduction(tuple(f.monic() for f in given), True)
    if max(f.degree for f in given) > MAX_DEGREE:
        return Reduction(tuple(given), False)
    best, states = tuple(given), {}
    for attempt in range(ATTEMPTS):
        unmixed = unmix(given, deadline, attempt)
        if time.monotonic() < deadline and frozenset(unmixed) not in states:
            state = states[frozenset(unmixed)] = _Elimination(unmixed, deadline)
            best = min(best, tuple(unmixed), state.advance(boldly=False), key=_size)
            if _size(state.rest) <= NEARLY_SOLVED and (basis := state.basis()) is not None:
                return Reduction(basis, True)
    for state in sorted(states.values(), key=lambda state: _size(state.rest))[:2]:
        best = min(best, state.advance(boldly=True), key=_size)
        if (basis := state.basis()) is not None:
            return Reduction(basis, True)
    return Reduction(best, False)


def _size(system: Sequence[Polynomial]) -> int:
    return sum(map(len, system))


def _is_univariate(f: Polynomial) -> bool:
    return f.support in ((), (len(f.ring.names) - 1,))


def _remainder(f: Polynomial, monic: Polynomial) -> Polynomial:
    return f.ring.reduced(f.raw % monic.raw)


def _given_variables(f: Polynomial) -> list[int]:
    """Each i, but the last, for which f is c·x_i + (a polynomial without x_i)."""
    linear = (i for i, degree in enumerate(f.degrees[:-1]) if degree == 1)
    return [i for i in linear if f.derivative(i).degree == 0]


def _can_substitute(f: Polynomial, index: int, pivot: Polynomial) -> bool:
    power = f.degrees[index]
    terms = most_terms_after(power, (len(f), len(pivot)), f.degrees, pivot.degrees)
    return f.degree + power * (pivot.degree - 1) <= MAX_DEGREE and terms <= MAX_TERMS


def _substitute(f: Polynomial, index: int, pivot: Polynomial) -> Polynomial:
    if f.degrees[index] < 1:
        return f
    variables = list(f.ring.variables)
    variables[index] -= pivot.scaled(f.ring.field.inverse(pivot.derivative(index).constant_term()))
    return f.compose(variables)


class _Elimination:
    """A system in two parts: equations x_i - g_i(x_n), and the rest, which is free of those x_i."""

    def __init__(self, system: list[Polynomial], deadline: float) -> None:
        self.rest, self.deadline = system, deadline
        self.tried: set[int] = set()
        self.solved: list[Polynomial] = []

    def advance(self, boldly: bool) -> Basis:
        """Eliminates what it can, and returns the whole system. Bold steps may make it larger."""
        seen = set()  # Shortening can undo a reduction by h, for ever.
        while time.monotonic() < self.deadline:
            self._take_gcd()
            if self._solve_one():
                continue
            is_new = (state := frozenset(self.rest)) not in seen
            seen.add(state)
            if not ((is_new and self._shorten()) or (boldly and self._substitute_one())):
                break
        return (*self.solved, *self.rest)

    def _pivots(self) -> Iterator[tuple[int, Polynomial, list[Polynomial]]]:
        """Each variable that an equation gives, shortest first, with the other equations."""
        for pivot in sorted(self.rest, key=len):
            others = [f for f in self.rest if f is not pivot]
            for index in _given_variables(pivot):
                if all(_can_substitute(f, index, pivot) for f in others):
                    yield index, pivot, others

    def _solve_one(self) -> bool:
        for index, pivot, others in self._pivots():
            if set(pivot.support) <= {index, len(pivot.ring.names) - 1}:
                self.rest = [g for f in others if (g := _substitute(f, index, pivot))]
                self.solved.append(pivot.monic())
                return True
        return False

    def _shorten(self) -> bool:
        before, self.rest = _size(self.rest), unmix(self.rest, self.deadline)
        return _size(self.rest) < before

    def _substitute_one(self) -> bool:
        """Uses x_i in terms of other unknowns, if that leads to an equation that is simpler yet."""
        for index, pivot, others in self._pivots():
            if index not in self.tried:
                self.tried.add(index)
                trial = unmix([_substitute(f, index, pivot) for f in others], self.deadline)
                if any(len(f.support) < len(pivot.support) for f in trial):
                    self.rest = [*trial, pivot]
                    return True
        return False

    def _take_gcd(self) -> None:
        """Leaves one equation in x_n alone, and reduces the others by it."""
        while univariate := [to_dense(f) for f in self.rest if _is_univariate(f)]:
            h = from_dense(reduce(lambda a, b: a.gcd(b), univariate), self.rest[0].ring).monic()
            others = [r for f in self.rest if not _is_univariate(f) and (r := _remainder(f, h))]
            self.rest = [*others, h]
            if not any(map(_is_univariate, others)):
                return

    def basis(self) -> Basis | None:
        basis = small_basis(self.rest, self.deadline)
        if basis is None or (basis and basis[0].degree == 0):
            return basis
        linear = self.solved
        if basis and _is_univariate(basis[-1]):
            linear = [_remainder(f, basis[-1]) for f in linear]
        return tuple(sorted([*linear, *basis], key=Polynomial.leading_term, reverse=True))
