"""What the solvers return. Each result is a JSON record, plain text, and LaTeX in a notebook."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from algebra_jax.algebra.decomposition.composition import Composition
from algebra_jax.algebra.expression import Expression
from algebra_jax.algebra.groebner.shape import Basis, ShapeBasis
from algebra_jax.algebra.polynomial import Polynomial
from algebra_jax.algebra.printing import format_element
from algebra_jax.tasks.decomposition.problem import composition_record
from algebra_jax.tasks.groebner import GroebnerProblem


@dataclass(frozen=True, kw_only=True, repr=False)
class _Result:
    symbols: Mapping[str, Any] = field(default_factory=dict, compare=False)  # the caller's own

    def _sympy(
        self, value: Polynomial | Expression, symbols: Mapping[str, Any] | None = None
    ) -> Any:
        from algebra_jax.algebra.symbolic import to_sympy

        return to_sympy(value, self.symbols if symbols is None else symbols)

    def __repr__(self) -> str:
        return str(self)


def _latex(rows: list[tuple[str, Any]], note: str, order: str | None = None) -> str:
    """Names hold only letters, digits, _, [] and ', so nothing that a user typed acts as markup."""
    import sympy

    lines = [f"{left} & {sympy.latex(value, order=order)}" for left, value in rows]
    body = r" \\ ".join([*lines, rf"& \text{{{note.replace('_', ' ')}}}"])
    return rf"$\begin{{aligned}} {body} \end{{aligned}}$"


@dataclass(frozen=True, repr=False)
class Decomposition(_Result):
    """f = outer(*inner). `rank` is the answer's place in a model's beam, from 1."""

    f: Polynomial
    max_inner: int
    status: Literal["verified", "indecomposable", "not_found"]
    method: str | None = None
    composition: Composition | None = None
    rank: int | None = None

    @property
    def outer(self) -> Any:
        """A SymPy expression in b0, b1, ..., or None."""
        return self.composition and self._sympy(self.composition.outer, symbols={})

    @property
    def inner(self) -> list[Any] | None:
        return [self._sympy(h) for h in self.composition.inner] if self.composition else None

    def to_record(self) -> dict[str, Any]:
        answer = (
            composition_record(self.composition)
            if self.composition
            else {"outer": None, "inner": None}
        )
        verdict = {"status": self.status, "method": self.method, "rank": self.rank}
        return {"f": str(self.f), **answer, **verdict, "max_inner": self.max_inner}

    @property
    def _note(self) -> str:
        how = [self.method, self.rank and f"rank {self.rank}", f"at most {self.max_inner} inner"]
        return f"{self.status} ({', '.join(str(part) for part in how if part)})"

    def __str__(self) -> str:
        if not self.composition:  # Naming the variables shows if xy was read as one.
            names = ", ".join(self.f.ring.names)
            return f"{self._note}, in {names}" if names else self._note
        inner = (f"  b{index} = {h}" for index, h in enumerate(self.composition.inner))
        return "\n".join([self._note, f"  f = {self.composition.outer}", *inner])

    def _repr_latex_(self) -> str:
        inner = [(f"b_{{{index}}} = {{}}", h) for index, h in enumerate(self.inner or [])]
        return _latex(
            [("f = {}", self.outer if inner else self._sympy(self.f)), *inner], self._note
        )


@dataclass(frozen=True, repr=False)
class Simplification(_Result):
    f: Polynomial
    formula: Expression
    status: Literal["verified"] = "verified"

    @property
    def expression(self) -> Any:
        return self._sympy(self.formula)

    @property
    def leaves(self) -> int:
        return self.formula.leaves

    def to_record(self) -> dict[str, Any]:
        return {
            "f": str(self.f),
            "expression": str(self.formula),
            "leaves": self.leaves,
            "status": self.status,
        }

    def __str__(self) -> str:
        return str(self.formula)

    def _repr_latex_(self) -> str:
        return _latex([("", self.expression)], f"{self.status} ({self.leaves} leaves)")


@dataclass(frozen=True, repr=False)
class GroebnerBasis(_Result):
    """The reduced lex basis, with the first of `variables` largest."""

    problem: GroebnerProblem
    status: Literal["proved", "consistent", "not_found"]
    method: str | None = None
    polynomials: Basis | None = None
    natural_order: bool = False

    @property
    def variables(self) -> tuple[str, ...]:
        return self.problem.ring.names

    @property
    def basis(self) -> list[Any] | None:
        return None if self.polynomials is None else [self._sympy(g) for g in self.polynomials]

    @property
    def solutions(self) -> list[list[int | str]] | None:
        """Over a finite field and in shape position, the basis's roots in that field. Else None."""
        scalars = self.problem.ring.field
        if not scalars.order or not self.polynomials:
            return None
        if self.polynomials[0].degree == 0:
            return []
        if (shape := ShapeBasis.of(self.polynomials)) is None:
            return None
        return [
            [format_element(c, scalars) if scalars.is_extension else int(c) for c in point]
            for point in shape.solutions()
        ]

    def to_record(self) -> dict[str, Any]:
        basis = None if self.polynomials is None else [str(g) for g in self.polynomials]
        return self.problem.to_record() | {
            "variable_order": "natural" if self.natural_order else "given",
            "basis": basis,
            "status": self.status,
            "method": self.method,
            "solutions": self.solutions,
        }

    @property
    def _note(self) -> str:
        how = f" ({self.method})" if self.method else ""
        return f"{self.status}{how} over {self.problem.ring.field}"

    def __str__(self) -> str:
        order = " > ".join(self.variables) + " (natural order)" * self.natural_order
        lines = [f"{self._note}, {order}" if self.variables else self._note]
        lines += [f"  {g}" for g in self.polynomials or ()]
        if (points := self.solutions) is not None:
            listed = ", ".join(f"({', '.join(map(str, point))})" for point in points)
            lines.append(f"  solutions in the field: {listed or 'none'}")
        return "\n".join(lines)

    def _repr_latex_(self) -> str:
        return _latex([("", g) for g in self.basis or []], self._note, order="lex")
