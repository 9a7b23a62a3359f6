"""The polynomials that `decompose` and `simplify` are given."""

import argparse
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from algebra_jax.algebra.expression import Expression
from algebra_jax.algebra.reading.files import read_lines
from algebra_jax.cli.arguments import source_file
from algebra_jax.errors import InputError
from algebra_jax.tasks.decomposition.problem import parse_question
from algebra_jax.tasks.records import formula_field, integer_field

Item = TypeVar("Item")
FORMATS = "one polynomial a line, as infix, prefix tokens or JSON"


def read_each(
    arguments: argparse.Namespace, use: Callable[[Expression, Mapping[str, Any]], Item]
) -> Iterator[tuple[int | None, Item | InputError]]:
    """Each line's number, and what `use` makes of its formula and its record, or what is wrong."""
    path = source_file(arguments)
    if path and path.lower().endswith(".ms"):
        raise InputError("a .ms file holds a system, which only the command groebner reads")
    for line in [None] if path is None else read_lines(path):
        number = line.number if line else None
        try:
            if line and line.is_json:
                record = line.record()
            else:
                record = {"f": line.text if line else arguments.expression}
            if integer_field(record, "field", least=0):
                raise InputError('this works over Q, and the record has another "field"')
            yield number, use(parse_question(formula_field(record, "f")), record)
        except InputError as error:
            yield number, InputError(error.cause, number or error.line, error.column)
