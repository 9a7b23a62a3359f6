"""Bases in shape position, {x_1 - g_1(x_n), ..., x_(n-1) - g_(n-1)(x_n), h(x_n)} (equation 1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from algebra_jax.algebra.fields import Coefficient
from algebra_jax.algebra.polynomial import Polynomial
from algebra_jax.algebra.univariate import from_dense, to_dense

Basis = tuple[Polynomial, ...]  # reduced, with leading monomials in descending order


@dataclass(frozen=True)
class ShapeBasis:
    """The g_i and h, all polynomials in the ring's last variable."""

    g: tuple[Polynomial, ...]
    h: Polynomial

    @staticmethod
    def of(polynomials: Sequence[Polynomial]) -> "ShapeBasis | None":
        """The g_i and h, if the polynomials have that form. They need not be reduced."""
        if not polynomials or len(polynomials) != len(polynomials[0].ring.names):
            return None
        *linear, h = polynomials
        g = tuple(x - p for x, p in zip(h.ring.variables, linear, strict=False))
        univariate = all(p.support in ((), (len(g),)) for p in (*g, h))
        return ShapeBasis(g, h) if univariate else None

    @property
    def polynomials(self) -> Basis:
        return (*(x - g for x, g in zip(self.h.ring.variables, self.g, strict=False)), self.h)

    @property
    def is_reduced(self) -> bool:
        degree = self.h.degree
        return (
            degree >= 1 and self.h.leading_term()[1] == 1 and all(g.degree < degree for g in self.g)
        )

    def _on_curve(self, f: Polynomial) -> Polynomial:
        return f.compose([*self.g, f.ring.variables[-1]])

    def is_consistent(self, system: Sequence[Polynomial]) -> bool:
        """Whether the system reduces to 0: the roots are solutions, though there may be more."""
        return self.is_reduced and not any(
            to_dense(self._on_curve(f)) % to_dense(self.h) for f in system
        )

    def repaired(self, system: Sequence[Polynomial]) -> "ShapeBasis | None":
        """The best h for these g_i: the gcd of the system along them. None if the g_i are wrong."""
        h = reduce(lambda a, b: a.gcd(b), (to_dense(self._on_curve(f)) for f in system))
        if h.degree() < 1:
            return None
        ring = self.h.ring
        g = tuple(from_dense(to_dense(g) % h, ring) for g in self.g)
        return ShapeBasis(g, from_dense(h, ring).monic())

    def solutions(self) -> list[tuple[Coefficient, ...]]:
        """Every solution with coordinates in the field, which must be finite."""
        field, g = self.h.ring.field, [to_dense(g) for g in self.g]
        points = ([*(curve(root) for curve in g), root] for root, _ in to_dense(self.h).roots())
        return sorted(tuple(map(field.from_flint, point)) for point in points)


def best_consistent(
    candidates: Sequence[Sequence[Polynomial] | None], system: Sequence[Polynomial], repair: bool
) -> tuple[int, ShapeBasis] | None:
    """The first consistent candidate with the largest deg h, and its rank from 1."""
    best: tuple[int, ShapeBasis] | None = None
    for rank, candidate in enumerate(candidates, start=1):
        shape = ShapeBasis.of(candidate or ())
        if shape and repair:
            shape = shape.repaired(system)
        elif shape and not shape.is_consistent(system):
            shape = None
        if shape and (best is None or shape.h.degree > best[1].h.degree):
            best = rank, shape
    return best
