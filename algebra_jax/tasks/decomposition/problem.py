"""A decomposition problem, and what counts as an answer to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from algebra_jax.algebra.decomposition.completion import complete
from algebra_jax.algebra.decomposition.composition import Composition
from algebra_jax.algebra.polynomial import Polynomial, Term
from algebra_jax.algebra.printing import format_terms
from algebra_jax.formats import compositions


@dataclass(frozen=True)
class DecompositionProblem:
    """A polynomial to decompose.

    Attributes:
        f: The expanded polynomial.
        max_inner: K, the most inner polynomials that an answer may have.
        label: The decomposition that made f, if it is known.
        split_terms: f with some coefficients written as sums (section 4.3), if it is shown so.
    """

    f: Polynomial
    max_inner: int
    label: Composition | None = None
    split_terms: tuple[Term, ...] | None = None

    @property
    def shown_terms(self) -> Sequence[Term]:
        return self.split_terms or self.f.terms()

    def is_solved_by(self, answer: Composition) -> bool:
        """An answer must fit the label's shape, so `g = b0, h = f` earns nothing."""
        if self.label is None:
            return answer.is_verified(self.f, self.max_inner)
        fits = answer.fits(self.max_inner, self.label.outer.degree, self.label.inner_degree)
        return fits and answer.expand() == self.f

    def completed(self, inner: Sequence[Polynomial]) -> Composition | None:
        """The right answer with these inner polynomials, if there is one."""
        answer = complete(self.f, inner, self.label.outer.degree if self.label else None)
        return answer if answer and self.is_solved_by(answer) else None

    def to_record(self) -> dict[str, Any]:
        ring = self.f.ring
        f = format_terms(self.shown_terms, ring.names, ring.field)
        label = compositions.composition_record(self.label) if self.label else {}
        return {"f": f, **label, "max_inner": self.max_inner}

    def to_line(self) -> str:
        return compositions.token_line(self.shown_terms, self.f.ring.names, self.label)


def default_max_inner(f: Polynomial) -> int:
    return max(len(f.support), 1)


def problem_of(read: compositions.Labelled) -> DecompositionProblem:
    max_inner = read.max_inner or default_max_inner(read.f)
    return DecompositionProblem(read.f, max_inner, read.label, read.split_terms)
