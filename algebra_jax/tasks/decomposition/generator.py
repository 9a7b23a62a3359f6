"""Backward generation (section 2.1): draw g and h, then expand."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from algebra_jax.algebra.decomposition.composition import Composition, outer_ring
from algebra_jax.algebra.fields import Coefficient
from algebra_jax.algebra.monomials import all_monomials, draw_monomials
from algebra_jax.algebra.polynomial import Monomial, Polynomial, Ring, Term
from algebra_jax.errors import ConfigError, require
from algebra_jax.tasks.decomposition.problem import DecompositionProblem

Ranges = tuple[tuple[int, int], ...]


@cache
def inner_ring(count: int) -> Ring:
    return Ring.numbered("a", count)


@dataclass(frozen=True)
class DecompositionGenerator:
    """The paper's eight parameters, and the family of polynomials that they describe.

    Attributes:
        inner_coefficients, outer_coefficients: Closed ranges, whose union is drawn from uniformly.
        inner_degree, outer_degree, inner_variables, outer_variables: One of each is drawn for a
            problem. Repeat a value to favour it. `outer_variables` counts the inner polynomials.
        inner_terms, outer_terms: Each h has from 1 to `inner_terms` monomials, and g has
            `outer_terms`. A coefficient of 0 drops its term.
        family: "homogeneous" is the paper's multivariate data. "sparse" allows lower degrees too.
            "dense" has every monomial, as in the paper's univariate data. In "invariant", g is
            dense, and each h is a sum of dot products of vectors that share the variables. In
            "separate", h_i is dense in the variable a_i alone, with a degree of its own, and g has
            one term of its full degree and up to `outer_terms` in all.
        vector_size: N, for the O(N) symmetry of the family "invariant".
        split_share: The share of problems shown in the split representation (section 4.3).
        lose_signs: Whether f and g lose most of their minus signs, as they do in the script that
            the paper's authors published. Most labels then do not expand to f.
    """

    inner_coefficients: Ranges = ((-5, 5),)
    inner_degree: tuple[int, ...] = (3,)
    inner_variables: tuple[int, ...] = (3,)
    inner_terms: int = 3
    outer_coefficients: Ranges = ((-5, 5),)
    outer_degree: tuple[int, ...] = (3,)
    outer_variables: tuple[int, ...] = (3,)
    outer_terms: int = 3
    family: Literal["homogeneous", "sparse", "dense", "invariant", "separate"] = "homogeneous"
    vector_size: int = 3
    split_share: float = 0.0
    lose_signs: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        for side in ("inner", "outer"):
            ranges = getattr(self, f"{side}_coefficients")
            require(
                all(low <= high for low, high in ranges)
                and any(low or high for low, high in ranges),
                f"task.{side}_coefficients needs ranges (low, high) that hold a nonzero integer",
            )
            for name in (f"{side}_degree", f"{side}_variables"):
                require(min(getattr(self, name), default=0) >= 1, f"task.{name} must be 1 or more")
            require(getattr(self, f"{side}_terms") >= 1, f"task.{side}_terms must be 1 or more")
        require(0 <= self.split_share <= 1, "task.split_share must lie between 0 and 1")
        if self.family == "invariant":
            require(
                self.vector_size >= 1
                and not any(n % self.vector_size for n in self.inner_variables),
                "task.inner_variables must be a multiple of task.vector_size",
            )
            require(set(self.inner_degree) == {2}, "an invariant needs task.inner_degree = 2")
        if self.family == "separate":
            require(
                max(self.outer_variables) <= min(self.inner_variables),
                "the family separate gives each inner polynomial a variable of its own, so "
                "task.outer_variables cannot be above task.inner_variables",
            )

    def sample(self, rng: random.Random) -> DecompositionProblem:
        draw = self._separate_composition if self.family == "separate" else self._composition
        f, label = draw(rng)
        if self.lose_signs:
            f, label = without_signs(f), Composition(without_signs(label.outer), label.inner)
        split = _split(rng, f) if rng.random() < self.split_share else None
        return DecompositionProblem(f, len(label.inner), label, split)

    def _composition(self, rng: random.Random) -> tuple[Polynomial, Composition]:
        """f and its label. The degree of f is always that of g times that of the h_i."""
        inner_degree, outer_degree = rng.choice(self.inner_degree), rng.choice(self.outer_degree)
        ring, count = inner_ring(rng.choice(self.inner_variables)), rng.choice(self.outer_variables)
        for _ in range(10_000):
            outer = self._draw(
                rng, outer_ring(count), outer_degree, self.outer_terms, self.outer_coefficients
            )
            label = Composition(
                outer, tuple(self._inner(rng, ring, inner_degree) for _ in range(count))
            )
            f = label.expand()
            if f.degree == inner_degree * outer_degree:
                return f, label
        raise ConfigError("with these task settings the leading terms of g(h) always cancel")

    def _separate_composition(self, rng: random.Random) -> tuple[Polynomial, Composition]:
        """f and its label, in which each h_i has a variable of its own."""
        ring, count = inner_ring(rng.choice(self.inner_variables)), rng.choice(self.outer_variables)
        inner = []
        for variable in ring.variables[:count]:
            degree = rng.choice(self.inner_degree)
            lower = [
                variable**e * _coefficient(rng, self.inner_coefficients) for e in range(degree)
            ]
            leading = variable**degree * _nonzero_coefficient(rng, self.inner_coefficients)
            inner.append(ring.sum([leading, *lower]))

        degree = rng.choice(self.outer_degree)
        [highest] = draw_monomials(rng, 1, count, degree, homogeneous=True)
        others = [m for m in all_monomials(count, degree) if m != highest]
        others = rng.sample(others, rng.randint(0, min(self.outer_terms - 1, len(others))))
        terms: dict[Monomial, Coefficient] = {
            highest: _nonzero_coefficient(rng, self.outer_coefficients),
            **{monomial: _coefficient(rng, self.outer_coefficients) for monomial in others},
        }
        label = Composition(outer_ring(count).from_terms(terms), tuple(inner))
        return label.expand(), label

    def _inner(self, rng: random.Random, ring: Ring, degree: int) -> Polynomial:
        terms = rng.randint(1, self.inner_terms)
        if self.family != "invariant":
            return self._draw(rng, ring, degree, terms, self.inner_coefficients)
        size = self.vector_size
        vectors = [ring.variables[i : i + size] for i in range(0, len(ring.names), size)]
        # A quadratic form in the vectors, with each product read as a dot product.
        summands = []
        for monomial in draw_monomials(rng, terms, len(vectors), 2, homogeneous=True):
            u, v = (vector for vector, e in zip(vectors, monomial, strict=True) for _ in range(e))
            c = _nonzero_coefficient(rng, self.inner_coefficients)
            summands += [x * y * c for x, y in zip(u, v, strict=True)]
        return ring.sum(summands)

    def _draw(
        self, rng: random.Random, ring: Ring, degree: int, terms: int, coefficients: Ranges
    ) -> Polynomial:
        """A polynomial of exactly this degree."""
        variables = len(ring.names)
        while True:
            monomials: Sequence[Monomial]
            if self.family in ("dense", "invariant"):
                monomials = all_monomials(variables, degree)
            else:
                monomials = draw_monomials(
                    rng, terms, variables, degree, self.family == "homogeneous"
                )
            polynomial = ring.from_terms({m: _coefficient(rng, coefficients) for m in monomials})
            if polynomial.degree == degree:
                return polynomial


@cache
def _disjoint(ranges: Ranges) -> tuple[list[range], int]:
    """The union as ranges that do not overlap, and its size."""
    pieces: list[range] = []
    for low, high in sorted(ranges):
        start = max(low, pieces[-1].stop) if pieces else low
        if start <= high:
            pieces.append(range(start, high + 1))
    return pieces, sum(piece.stop - piece.start for piece in pieces)


def _coefficient(rng: random.Random, ranges: Ranges) -> int:
    pieces, size = _disjoint(ranges)
    index = rng.randrange(size)
    for piece in pieces:
        if piece.start + index < piece.stop:
            break
        index -= piece.stop - piece.start
    return piece.start + index


def _nonzero_coefficient(rng: random.Random, ranges: Ranges) -> int:
    while True:
        if coefficient := _coefficient(rng, ranges):
            return coefficient


def without_signs(polynomial: Polynomial) -> Polynomial:
    """What the authors' token writer makes of a polynomial in several variables.

    It keeps the sign of a coefficient of -1, of the constant, and of each power of the first
    variable. Every other coefficient becomes its absolute value.
    """
    return polynomial.ring.from_terms({
        monomial: -c if c < 0 and c != -1 and any(monomial[1:]) else c
        for monomial, c in polynomial.terms()
    })  # fmt: skip


def _split(rng: random.Random, f: Polynomial) -> tuple[Term, ...]:
    """Equation 5: half of the terms, at random, become two terms of the same sign."""
    terms: list[Term] = []
    for monomial, c in f.terms():
        if abs(int(c)) > 1 and rng.random() < 0.5:
            part = rng.randint(1, abs(int(c)) - 1) * (1 if c > 0 else -1)
            terms += [(monomial, part), (monomial, c - part)]
        else:
            terms.append((monomial, c))
    return tuple(terms)
