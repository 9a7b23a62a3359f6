"""Tables as Markdown, LaTeX and CSV. A cell's text is escaped, and so never acts as markup."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

Rows = Sequence[Mapping[str, Any]]
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a row's end, a bracket would open a length, and a star would be an option.
    "*": "{*}",
    "±": r"$\pm$",
    **{character: "\\" + character for character in "&%$#_{}"},
}
# An underscore between two letters or digits is no emphasis, and so can stay as it is.
_MARKDOWN = re.compile(r"[|<>\\\[\]*`$~&]|(?<![^\W_])_|_(?![^\W_])")


def _on_one_line(cell: Any) -> str:
    text = f"{cell:.4g}" if isinstance(cell, float) else str(cell)
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", text).split())


def markdown(rows: Rows) -> str:
    """Columns that hold whole lists are left out."""
    names = [
        name for name, value in (rows[0] if rows else {}).items() if not isinstance(value, list)
    ]
    header, *body = (
        [_MARKDOWN.sub(r"\\\g<0>", _on_one_line(cell)) for cell in line]
        for line in (names, *([row[name] for name in names] for row in rows))
    )
    widths = [max(3, *map(len, column)) for column in zip(header, *body, strict=True)]
    lines = (header, ["-" * width for width in widths], *body)
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def latex(rows: Rows) -> str:
    """A `tabular` that needs no package."""

    def line(cells: Any) -> str:
        escaped = ("".join(_LATEX.get(c, c) for c in _on_one_line(cell)) for cell in cells)
        return " & ".join(escaped) + r" \\"

    opening = r"\begin{tabular}{l" + "r" * (len(rows[0]) - 1) + "}"
    body = [line(rows[0]), r"\hline", *(line(row.values()) for row in rows)]
    return "\n".join([opening, r"\hline", *body, r"\hline", r"\end{tabular}"])


def comma_separated(rows: Rows, names: Sequence[str]) -> str:
    """Numbers are not rounded. Text that a spreadsheet would run as a formula starts with '."""

    def inert(cell: Any) -> Any:
        if not isinstance(cell, str) or re.fullmatch(r"[-+]?[0-9.]+(e[-+]?[0-9]+)?", cell):
            return cell
        text = _on_one_line(cell)
        return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(inert, names))
    writer.writerows([inert(row.get(name, "")) for name in names] for row in rows)
    return text.getvalue().rstrip("\n")
