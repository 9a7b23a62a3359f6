"""Splits infix text into tokens, evening out the ways in which people type them."""

import re
import unicodedata
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import flint

from algebra_jax.algebra.expression import Place
from algebra_jax.algebra.fields import Coefficient
from algebra_jax.algebra.reading import limits
from algebra_jax.errors import InputError

_SUPERSCRIPTS, _SUBSCRIPTS, _VULGAR = "⁰¹²³⁴⁵⁶⁷⁸⁹", "₀₁₂₃₄₅₆₇₈₉", "¼-¾⅐-⅞"
# One character for one, so that columns still match the user's text.
_LOOKALIKES = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width ASCII
    | dict.fromkeys("−–—‐‑", "-")
    | dict.fromkeys("·⋅×∗∙", "*")
    | dict.fromkeys("÷∕⁄", "/")
    | dict.fromkeys("\u200b\u200e\u200f\u2060\ufeff", " ")
    | {"ˆ": "^"}
)
_PLAIN_DIGITS = str.maketrans(_SUPERSCRIPTS + _SUBSCRIPTS + "⁻", "0123456789" * 2 + "-")
_ODD_DIGITS = _SUPERSCRIPTS + _SUBSCRIPTS + _VULGAR
_NAME = rf"""[^\W\d{_ODD_DIGITS}](?:[^\W{_ODD_DIGITS}]|[\u0300-\u036f])*
    (?:(?<=_)\{{\w+\}} | [{_SUBSCRIPTS}]+ | (?:\[[ ]*[0-9]+(?:[ ]*,[ ]*[0-9]+)*[ ]*\])+)?'*"""
_TOKEN = re.compile(
    rf"""(?P<newline>\n) | (?P<space>[^\S\n]+|\#[^\n]*)
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[{_VULGAR}])
    | (?P<name>{_NAME})
    | (?P<superscript>⁻?[{_SUPERSCRIPTS}]+)
    | (?P<operator>\*\*|==|[-+*/^=,;()\[\]{{}}])
    | (?P<unknown>.)""",
    re.VERBOSE,
)
_SYNONYMS = {"**": "^", "==": "="}


class Token(NamedTuple):
    kind: str  # "number", "name", "end", or an operator itself
    text: str
    place: Place
    attached: bool  # no space came before it


def tokenize(text: str, line: int | None = None) -> list[Token]:
    """The tokens of `text`, closed by an "end" token. `line` is the number of its first line."""
    return list(_tokens(text.translate(_LOOKALIKES), line))


def _tokens(text: str, line: int | None) -> Iterator[Token]:
    line_start, attached, after_last = 0, False, (line, 1)
    for match in _TOKEN.finditer(text):
        kind, word, place = match.lastgroup, match[0], (line, match.start() - line_start + 1)
        if kind == "newline":
            line, line_start = (line or 1) + 1, match.end()
        elif kind == "operator":
            yield Token(_SYNONYMS.get(word, word), word, place, attached)
        elif kind == "name":
            yield Token(kind, _plain_name(word), place, attached)
        elif kind == "number":
            yield Token(kind, word, place, attached)
        elif kind == "superscript":
            yield Token("^", "^", place, attached)
            if word.startswith("⁻"):
                yield Token("-", "-", place, True)
            yield Token("number", word.translate(_PLAIN_DIGITS).lstrip("-"), place, True)
        elif word == "\ufffd":
            raise InputError("these bytes are not UTF-8: save the file as UTF-8", *place)
        elif kind == "unknown":
            raise InputError(f"{word!r} cannot appear in a polynomial", *place)
        if attached := kind not in ("newline", "space"):
            after_last = (line, match.end() - line_start + 1)
    yield Token("end", "", after_last, False)


def _plain_name(word: str) -> str:
    """Spells x_{1} and x₁ as x_1, and x[ 1 ] as x[1]."""
    if word.isascii() and word.isalnum():
        return word
    word = re.sub(f"[{_SUBSCRIPTS}]+", r"_\g<0>", word).translate(_PLAIN_DIGITS)
    return unicodedata.normalize("NFC", re.sub("[{} ]", "", word))


def read_name(text: str) -> str:
    """A variable's name, spelt as it would be inside a formula."""
    try:
        tokens = tokenize(text)
    except InputError:
        tokens = []
    if [token.kind for token in tokens] != ["name", "end"]:
        raise InputError(f"{text.strip()!r:.40} is not a variable's name")
    return tokens[0].text


def read_number(text: str, place: Place) -> Coefficient:
    """The exact value of an integer, a decimal or a character such as ½."""
    if not text.isascii():
        return Fraction(unicodedata.numeric(text)).limit_denominator(10)
    mantissa, _, exponent = text.lower().partition("e")
    whole, point, decimals = mantissa.partition(".")
    if exponent and not point:
        raise InputError(
            f"{text:.40} is ambiguous: write {whole:.20}.0e{exponent:.20} for a power of ten, "
            "or put * before the variable",
            *place,
        )
    if len(exponent) > 7 or len(mantissa) + abs(int(exponent or 0)) > limits.MAX_DIGITS:
        raise InputError(f"the number is above the limit of {limits.MAX_DIGITS:,} digits", *place)
    digits = int(flint.fmpz(whole + decimals))  # int() refuses more than 4,300 digits
    return digits * Fraction(10) ** (int(exponent or 0) - len(decimals)) if point else digits
