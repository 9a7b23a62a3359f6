"""What an analysis returns. Figures are made without pyplot, so they need no screen."""

import io
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from algebra_jax.formats import tables


class _Figure(Figure):
    """Its PDFs embed TrueType fonts, since many venues refuse Matplotlib's default, Type 3."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*arguments, **options)


def new_figure(width: float, height: float, rows: int = 1, columns: int = 1) -> tuple[Figure, Any]:
    figure = _Figure((width, height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


@dataclass(frozen=True, repr=False)
class Analysis:
    """`rows` is plain JSON data. A notebook shows the figure, and `print` gives a table."""

    rows: list[dict[str, Any]]
    figure: Figure

    def __repr__(self) -> str:
        return tables.markdown(self.rows)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.figure.savefig(image, format="png")
        return image.getvalue()
