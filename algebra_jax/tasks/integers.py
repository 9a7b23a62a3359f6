"""Spellings of integers, and of vectors and matrices of them. They are those of Int2Int."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from algebra_jax.errors import InputError, UnrepresentableError, require


@dataclass(frozen=True)
class Integers:
    """An integer is its sign and then its digits: in base 1000, 2048 is `+ 2 48`.

    A vector opens with its length, as in `V2 + 2 48 - 7`. A matrix opens with its rows and its
    columns, as in `V2 V3`, and goes on row by row.

    Attributes:
        max_length: The longest vector, and the most rows or columns of a matrix.
    """

    base: int = 10
    max_length: int = 16

    def __post_init__(self) -> None:
        require(self.base >= 2, "a base is 2 or more")

    @property
    def words(self) -> list[str]:
        lengths = (f"V{length}" for length in range(self.max_length + 1))
        return ["+", "-", *map(str, range(self.base)), *lengths]

    def spell(self, value: Any) -> list[str]:
        """An integer, a vector or a matrix, as a flat list of words."""
        array = np.array(value, object)
        if max(array.shape, default=0) > self.max_length:
            raise UnrepresentableError(f"a vector has at most {self.max_length} entries")
        entries = [word for entry in array.flat for word in self._integer(entry)]
        return [*(f"V{size}" for size in array.shape), *entries]

    def tree(self, value: Any) -> list[Any]:
        """The same as nested lists, with one for each integer, for a hierarchical model."""
        if hasattr(value, "tolist"):  # A SymPy matrix would iterate over entries, not rows.
            value = value.tolist()
        if hasattr(value, "__len__") and not isinstance(value, str):
            return [self.tree(entry) for entry in value]
        return self._integer(value)

    def _integer(self, value: Any) -> list[str]:
        try:
            rest, digits = abs(operator.index(value)), list[str]()
        except TypeError:
            raise InputError(f"expected an integer, or rows of one length: {value!r:.40}") from None
        while rest or not digits:
            rest, digit = divmod(rest, self.base)
            digits.append(str(digit))
        return ["-" if value < 0 else "+", *reversed(digits)]

    def read(self, words: Sequence[str | int]) -> Any:
        """The integer or the nested lists that `spell` writes so. None if it writes nothing so."""
        shape: list[int] = []
        entries: list[list[int]] = []  # each one's sign, and its size so far
        for word in (spelt := [*map(str, words)]):
            if word[:1] == "V" and word[1:].isdecimal() and not entries:
                shape.append(int(word[1:]))
            elif word in ("+", "-"):
                entries.append([-1 if word == "-" else 1, 0])
            elif word.isdecimal() and entries:
                entries[-1][1] = entries[-1][1] * self.base + int(word)
            else:
                return None
        try:
            value = np.array([sign * size for sign, size in entries], object).reshape(shape)
            return value.tolist() if self.spell(value) == spelt else None
        except ValueError:
            return None
