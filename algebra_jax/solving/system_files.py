"""Polynomial systems in files: plain text, msolve's .ms, and JSON Lines."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from algebra_jax.algebra.fields import field_of_order
from algebra_jax.algebra.prefix import is_prefix, parse_prefix
from algebra_jax.algebra.reading.files import Line, read_lines
from algebra_jax.algebra.reading.infix import parse_formulas, split_formulas
from algebra_jax.algebra.reading.lexer import Token, read_name, tokenize
from algebra_jax.errors import InputError
from algebra_jax.tasks.groebner.problem import (
    GroebnerProblem,
    declared_names,
    problem_from_formulas,
    problem_from_record,
)
from algebra_jax.tasks.records import integer_field

_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")
_ENDS, _STARTS = ("number", "name", *_CLOSING), ("number", "name", *_OPENING)


class System(NamedTuple):
    problem: GroebnerProblem
    natural_order: bool
    line: int | None = None


def read_systems(
    path: str, order: int | None, variables: Sequence[str] | None
) -> Iterator[System | InputError]:
    """A system for each line of JSON Lines, or else the file's one. Given `variables` prevail."""
    lines = read_lines(path)
    if (first := next(lines, None)) is None:
        raise InputError(f"{path} has no equations")
    is_json = first.is_json or path.lower().endswith(".jsonl")
    for group in ([line] for line in chain([first], lines)) if is_json else [[first, *lines]]:
        try:
            if is_json:
                yield _from_json(group[0], order, variables)
            elif path.lower().endswith(".ms") or _has_msolve_header(group):
                yield System(_from_msolve(group, order, variables), False)
            else:
                yield System(_from_lines(group, order or 0, variables), variables is None)
        except InputError as error:
            yield error.on_line(group[0].number) if is_json else error


def system_from_text(text: str, order: int, variables: Sequence[str] | None) -> GroebnerProblem:
    return _from_lines([Line(*pair) for pair in enumerate(text.splitlines(), 1)], order, variables)


def _require_same_field(stated: int | None, asked: int | None) -> None:
    if None not in (stated, asked) and stated != asked:
        raise InputError(f"the file's field is {stated}, but the field {asked} was asked for")


def _from_json(line: Line, order: int | None, variables: Sequence[str] | None) -> System:
    record = line.record() | ({"variables": list(variables)} if variables else {})
    _require_same_field(integer_field(record, "field", least=0), order)
    record.pop("basis", None)
    return System(problem_from_record(record, order), record.get("variables") is None, line.number)


def read_names(text: str) -> list[str]:
    """Names parted by commas, other than those inside an index such as x[1,2]."""
    return [read_name(name) for name in re.split(r",(?![^\[]*\])", text)]


def _bare(line: Line) -> str:
    """Without its comment, or the separator that ends it."""
    return line.text.partition("#")[0].strip().rstrip(",;").strip()


def _names(line: Line) -> list[str]:
    try:
        return read_names(_bare(line))
    except InputError as error:
        raise error.on_line(line.number) from None


def _has_msolve_header(lines: Sequence[Line]) -> bool:
    try:
        return len(lines) > 2 and _bare(lines[1]).isdecimal() and bool(_names(lines[0]))
    except InputError:
        return False


def _from_msolve(
    lines: Sequence[Line], order: int | None, variables: Sequence[str] | None
) -> GroebnerProblem:
    names, second = _names(lines[0]), lines[1] if len(lines) > 1 else Line(lines[0].number + 1, "")
    try:
        if not re.fullmatch("[0-9]{1,400}", _bare(second)):
            raise InputError("a .ms file gives its field here, such as 0 or 65521")
        _require_same_field(stated := field_of_order(int(_bare(second))).order, order)
    except InputError as error:
        raise error.on_line(second.number) from None
    return _from_lines(lines[2:], stated, variables or names, msolve=True)


def _from_lines(
    lines: Sequence[Line], order: int, variables: Sequence[str] | None, msolve: bool = False
) -> GroebnerProblem:
    field, bare = field_of_order(order), [line for line in lines if _bare(line)]
    if not msolve and all(is_prefix(_bare(line)) for line in bare):
        formulas = [parse_prefix(_bare(line), line.number) for line in bare]
    else:
        rows = [row for line in lines if (row := tokenize(line.text, line.number)[:-1])]
        tokens = _joined(rows, msolve)
        if _is_bracketed_list(tokens):
            tokens = tokens[1:-1]
        pieces = split_formulas([*tokens, tokens[-1]._replace(kind="end")]) if tokens else []
        formulas = parse_formulas(pieces, declared_names(field, variables))
    return problem_from_formulas(formulas, field, variables)


def _joined(rows: Sequence[list[Token]], msolve: bool) -> list[Token]:
    """Line ends part equations, unless any line ends with a comma: then only commas do."""
    commas = msolve or any(row[-1].kind in (",", ";") for row in rows)
    tokens: list[Token] = []
    for row in rows:
        if not msolve:
            _refuse_decimal_commas(row)
        first = row[0]
        if tokens and tokens[-1].kind in _ENDS and first.kind in (*_STARTS, "+", "-"):
            indented = (first.place[1] or 0) > (tokens[0].place[1] or 0)
            looks_wrapped = first.kind == "+" or (first.kind == "-" and (indented or msolve))
            if commas and not looks_wrapped:
                cause = "a comma or an operator is missing before this line"
                raise InputError(cause + ", or else its indent" * (first.kind == "-"), *first.place)
            if not commas and looks_wrapped and tokens[0].kind != "+":
                cause = "this may go on from the line before: end each equation with a comma"
                raise InputError(cause, *first.place)
            if not commas:
                tokens.append(Token(",", ",", tokens[-1].place, False))
        tokens += row
    return tokens


def _refuse_decimal_commas(row: Sequence[Token]) -> None:
    for before, comma, after in zip(row, row[1:], row[2:], strict=False):
        if (before.kind, comma.kind, after.kind) == ("number", ",", "number") and after.attached:
            raise InputError(
                "a comma between digits is ambiguous: "
                "write a decimal point, or a space after the comma",
                *comma.place,
            )


def _is_bracketed_list(tokens: Sequence[Token]) -> bool:
    depth = 0
    for token in tokens[:-1]:
        depth += (token.kind in _OPENING) - (token.kind in _CLOSING)
        if depth < 1:
            return False
    return bool(tokens) and (tokens[0].kind, tokens[-1].kind) in (("[", "]"), ("{", "}"))
