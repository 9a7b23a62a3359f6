"""Infix text for polynomials, such as `-5*a0^3 + 4*a0^2*a2`."""

from collections.abc import Iterable, Sequence

import flint

from algebra_jax.algebra.fields import GENERATOR, RATIONALS, Coefficient, Field


def format_number(number: Coefficient) -> str:
    # Python's own str refuses an int of more than 4,300 digits.
    return str(flint.fmpq(number.numerator, number.denominator))


def format_element(element: Coefficient, field: Field) -> str:
    if not field.is_extension:
        return format_number(element)
    terms = [((power,), c) for power, c in enumerate(field.coordinates(element)) if c]
    return format_terms(reversed(terms), [GENERATOR], RATIONALS)


def format_monomial(monomial: Sequence[int], names: Sequence[str]) -> str:
    powers = zip(names, monomial, strict=True)
    return "*".join(name if power == 1 else f"{name}^{power}" for name, power in powers if power)


def join_summands(summands: Iterable[str]) -> str:
    first, *rest = [*summands] or ["0"]
    return first + "".join(f" - {s[1:]}" if s.startswith("-") else f" + {s}" for s in rest)


def format_terms(
    terms: Iterable[tuple[Sequence[int], Coefficient]], names: Sequence[str], field: Field
) -> str:
    def format_term(monomial: Sequence[int], coefficient: Coefficient) -> str:
        number, powers = format_element(coefficient, field), format_monomial(monomial, names)
        if not powers:
            return number
        if number in ("1", "-1"):
            return number[:-1] + powers
        return f"({number})*{powers}" if " " in number else f"{number}*{powers}"

    return join_summands(format_term(*term) for term in terms)
