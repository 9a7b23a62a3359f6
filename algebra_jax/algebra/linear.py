"""Linear algebra over Q on polynomials, seen as vectors of coefficients."""

from collections.abc import Sequence
from typing import Any

import flint

from algebra_jax.algebra.fields import RATIONALS, Coefficient
from algebra_jax.algebra.polynomial import Polynomial


def _echelon_form(columns: Sequence[Polynomial]) -> tuple[Any, list[int]]:
    """The reduced echelon form of the matrix with these columns, and its pivot columns."""
    rows: dict[Any, int] = {}
    entries = [
        (rows.setdefault(monomial, len(rows)), column, c)
        for column, polynomial in enumerate(columns)
        for monomial, c in polynomial.raw.terms()
    ]
    matrix = flint.fmpq_mat(len(rows), len(columns))
    for row, column, c in entries:
        matrix[row, column] = c
    echelon, rank = matrix.rref()
    pivots: list[int] = []
    for column in range(len(columns)):
        if len(pivots) < rank and echelon[len(pivots), column]:
            pivots.append(column)
    return echelon, pivots


def independent(polynomials: Sequence[Polynomial]) -> list[int]:
    """The indices of those that are not linear combinations of earlier ones."""
    return _echelon_form(polynomials)[1]


def combination(target: Polynomial, columns: Sequence[Polynomial]) -> dict[int, Coefficient] | None:
    """The nonzero weights, by column, of a sum that equals `target`. It prefers early columns."""
    echelon, pivots = _echelon_form([*columns, target])
    if len(columns) in pivots:
        return None
    weights = {column: echelon[row, len(columns)] for row, column in enumerate(pivots)}
    return {column: RATIONALS.from_flint(weight) for column, weight in weights.items() if weight}
