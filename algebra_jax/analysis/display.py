"""Tables and figures. Figures are made without pyplot, so they need no screen."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure


def new_figure(width: float, height: float, rows: int = 1, columns: int = 1) -> tuple[Figure, Any]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def markdown_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Cells that hold whole arrays are left out."""
    names = [
        name for name, value in (rows[0] if rows else {}).items() if not isinstance(value, list)
    ]
    cells = [
        [f"{row[n]:.4g}" if isinstance(row[n], float) else str(row[n]) for n in names]
        for row in rows
    ]
    widths = [max(3, *map(len, column)) for column in zip(names, *cells, strict=True)]
    lines = (names, ["-" * width for width in widths], *cells)
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


@dataclass(frozen=True, repr=False)
class Analysis:
    """`rows` is plain JSON data. A notebook shows the figure, and `print` gives a table."""

    rows: list[dict[str, Any]]
    figure: Figure

    def __repr__(self) -> str:
        return markdown_table(self.rows)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.figure.savefig(image, format="png")
        return image.getvalue()
