"""A polynomial system, and its form as a JSON record."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from algebra_jax.algebra.groebner.shape import Basis
from algebra_jax.algebra.polynomial import Polynomial, Ring
from algebra_jax.formats.systems import System


@dataclass(frozen=True)
class GroebnerProblem:
    ring: Ring
    system: tuple[Polynomial, ...]
    basis: Basis | None = None

    def to_record(self) -> dict[str, Any]:
        label = {} if self.basis is None else {"basis": [str(g) for g in self.basis]}
        ring = {"field": self.ring.field.order, "variables": list(self.ring.names)}
        return {**ring, "system": [str(f) for f in self.system], **label}


def problem_of(system: System) -> GroebnerProblem:
    return GroebnerProblem(system.ring, system.polynomials, system.basis and as_label(system.basis))


def as_label(basis: Sequence[Polynomial]) -> Basis:
    """Monic and in order, since answers are compared with it by equality."""
    return tuple(sorted((g.monic() for g in basis if g), key=Polynomial.leading_term, reverse=True))
