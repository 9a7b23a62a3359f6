"""Our encoding of integer polynomials: one input position a term, and about two tokens a term.

A coefficient is never looked up by value. It is described by its sign, its digits and its small
prime factors, because multiplying polynomials adds those factors' exponents.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from algebra_jax.algebra.fields import Coefficient
from algebra_jax.algebra.monomials import all_monomials, count_monomials
from algebra_jax.algebra.polynomial import Monomial, Polynomial, Ring, Term
from algebra_jax.algebra.printing import format_monomial
from algebra_jax.errors import InputError, UnrepresentableError, require
from algebra_jax.formats.prefix import DIGITS
from algebra_jax.tasks.trees import INDEX, Features
from algebra_jax.tasks.vocabulary import Vocabulary

PRIMES = (2, 3, 5, 7)
MAX_VALUATION = 15
MAX_PLACE = 31
MAX_MONOMIAL_WORDS = 20_000
# A coefficient's last token is its largest divisor below 1000 with no prime factor above 5.
_SMOOTH = tuple(n for n in range(1, 1000) if 30**10 % n == 0)


@lru_cache(maxsize=1 << 16)
def coefficient_features(value: Coefficient, digits: int) -> tuple[int, ...]:
    """Sign, digits (0 for a blank), each small prime's exponent, and whether any factor is left."""
    if value.denominator != 1:
        raise UnrepresentableError("the model reads integer coefficients, not fractions")
    rest = magnitude = abs(int(value))
    if magnitude >= 10**digits:
        raise UnrepresentableError(f"the model reads coefficients of at most {digits} digits")
    valuations = []
    for prime in PRIMES:
        exponent = 0
        while rest and rest % prime == 0:
            rest, exponent = rest // prime, exponent + 1
        valuations.append(min(exponent, MAX_VALUATION))
    places = (magnitude // 10**place for place in range(digits))
    return (int(value < 0), *(p % 10 + 1 if p else 0 for p in places), *valuations, int(rest > 1))


def _coefficient_names(digits: int) -> list[str]:
    places, powers = (f"digit {i}" for i in range(digits)), (f"power of {p}" for p in PRIMES)
    return ["sign", *places, *powers, "other factors"]


@dataclass(frozen=True)
class TermReader:
    """Describes each term of an input by small integers."""

    variables: int
    degree: int
    digits: int

    @property
    def feature_sizes(self) -> tuple[int, ...]:
        coefficient = (2, *[11] * self.digits, *[MAX_VALUATION + 1] * len(PRIMES), 2)
        return (*[self.degree + 1] * self.variables, *coefficient, MAX_PLACE + 1)

    @property
    def feature_names(self) -> tuple[str, ...]:
        exponents = (f"exponent {i}" for i in range(self.variables))
        return (*exponents, *_coefficient_names(self.digits), "place from the end")

    def features(self, terms: Sequence[Term], extra: Sequence[int] = ()) -> Features:
        """Exponents, coefficient, place counted from the end, then `extra`, for each term."""
        if not terms:
            raise UnrepresentableError("the model cannot read the zero polynomial")
        if (unused := self.variables - len(terms[0][0])) < 0:
            raise UnrepresentableError(f"the model reads at most {self.variables} variables")
        if max(sum(monomial) for monomial, _ in terms) > self.degree:
            raise UnrepresentableError(f"the model reads degrees up to {self.degree}")
        zeros, last = (0,) * unused, len(terms) - 1
        rows = [
            (
                *monomial,
                *zeros,
                *coefficient_features(c, self.digits),
                min(last - i, MAX_PLACE),
                *extra,
            )
            for i, (monomial, c) in enumerate(terms)
        ]
        return np.array(rows, INDEX)


@lru_cache(maxsize=1 << 16)
def coefficient_words(value: Coefficient) -> tuple[str, ...]:
    """-84 is "7", "-12": the digits of a cofactor, if it is not 1, then a signed smooth number."""
    if value.denominator != 1:
        raise UnrepresentableError("the model writes integer coefficients, not fractions")
    smooth = next(n for n in reversed(_SMOOTH) if value % n == 0)
    cofactor = abs(value.numerator) // smooth
    return (*(str(cofactor) if cofactor > 1 else ""), f"{'+-'[value < 0]}{smooth}")


def word_kinds(words: Sequence[str]) -> list[str]:
    return [*map(_kind, words)]


def _kind(word: str) -> str:
    if word in DIGITS:
        return "digit"
    if word[0] in "+-" and word[1:].isdigit():
        return "coefficient"
    return "monomial" if word[0] == "[" else "operator"


@dataclass(frozen=True)
class TermWriter:
    """Spells a polynomial as a monomial's word, then its coefficient's, for each term."""

    prefix: str
    variables: int
    degree: int

    @cached_property
    def monomials(self) -> dict[str, Monomial]:
        count = count_monomials(self.variables, self.degree)
        require(
            count <= MAX_MONOMIAL_WORDS,
            f"degree {self.degree} in {self.variables} variables needs {count:,} monomial tokens, "
            f"above the limit of {MAX_MONOMIAL_WORDS:,}: use the paper's encoding",
        )
        names = Ring.numbered(self.prefix, self.variables).names
        spellings = (
            (format_monomial(m, names), m) for m in all_monomials(self.variables, self.degree)
        )
        return {f"[{text or self.prefix + '^0'}]": monomial for text, monomial in spellings}

    @cached_property
    def _words(self) -> dict[Monomial, str]:
        return {monomial: word for word, monomial in self.monomials.items()}

    def write(self, polynomial: Polynomial | Sequence[Term]) -> list[str]:
        words, terms = [], polynomial.terms() if isinstance(polynomial, Polynomial) else polynomial
        for monomial, coefficient in terms:
            zeros = (0,) * (self.variables - len(monomial))
            if (word := self._words.get(monomial + zeros)) is None:
                raise UnrepresentableError(
                    f"the model writes degrees up to {self.degree} in {self.variables} variables"
                )
            words += [word, *coefficient_words(coefficient)]
        return words

    def read(self, words: Iterable[str], ring: Ring) -> Polynomial:
        """The inverse of `write`, for words in a well-formed order."""
        count, digits = len(ring.names), ""
        terms: dict[Monomial, Coefficient] = {}
        for word in words:
            if word in self.monomials:
                if any(self.monomials[word][count:]):
                    raise InputError(f"{word} has a variable that the problem lacks")
                monomial = self.monomials[word][:count]
            elif word in DIGITS:
                digits += word
            else:
                terms[monomial] = terms.get(monomial, 0) + int(digits or 1) * int(word)
                digits = ""
        if ring.field.is_extension and not all(0 <= c < ring.field.order for c in terms.values()):
            raise InputError(f"a coefficient is no element of {ring.field}")
        p = ring.field.order
        return ring.from_terms({m: c % p for m, c in terms.items()} if p else terms)

    def advance(self, state: str, word: str) -> str | None:
        """The grammar of one polynomial, from "empty". It may end in the state "whole"."""
        if state != "term":
            return "term" if word in self.monomials else None
        return {"digit": "term", "coefficient": "whole"}.get(_kind(word))


def term_vocabulary(separators: Iterable[str], writers: Sequence[TermWriter]) -> Vocabulary:
    """Monomials are embedded from their exponents, and coefficients as on input. 0 means absent."""
    exponent_columns = sum(writer.variables for writer in writers)
    coefficients = {
        f"{value:+}": [0] * exponent_columns + [1 + f for f in coefficient_features(value, 3)]
        for magnitude in _SMOOTH
        for value in (magnitude, -magnitude)
    }
    monomials, offset, width = {}, 0, len(coefficients["+1"])
    for writer in writers:
        for word, monomial in writer.monomials.items():
            row = [0] * offset + [1 + exponent for exponent in monomial]
            monomials[word] = row + [0] * (width - len(row))
        offset += writer.variables
    names = [f"{writer.prefix}{i}" for writer in writers for i in range(writer.variables)]
    words = [*separators, *DIGITS, *monomials, *coefficients]
    return Vocabulary(words, monomials | coefficients, names + _coefficient_names(3))
