"""Coefficient fields: the rationals, prime fields and their extensions."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cache, cached_property
from typing import Any

import flint
import numpy as np

from algebra_jax.errors import InputError

# A rational is an int or a Fraction. An element of GF(p^k) is an int below p^k whose base-p
# digits are its coordinates in 1, alpha, alpha^2, ...
Coefficient = int | Fraction

GENERATOR = "alpha"
MAX_ORDER_BITS = 1024


@dataclass(frozen=True)
class Field:
    """GF(characteristic^degree), or Q for characteristic 0. Make one with `field_of_order`."""

    characteristic: int
    degree: int = 1

    @property
    def order(self) -> int:
        return self.characteristic**self.degree

    @property
    def is_extension(self) -> bool:
        return self.degree > 1

    def __str__(self) -> str:
        return f"GF({self.order})" if self.order else "Q"

    def __reduce__(self) -> tuple[Any, ...]:
        return field_of_order, (self.order,)

    @cached_property
    def context(self) -> Any:
        """FLINT's finite field."""
        return flint.fq_default_ctx(self.characteristic, self.degree, check_prime=False)

    @cached_property
    def modulus(self) -> list[int]:
        """The minimal polynomial of alpha, constant term first."""
        return [int(c) for c in self.context.modulus().coeffs()]

    @cached_property
    def logarithms(self) -> np.ndarray:
        """Each element's, to the base of the least primitive one: a ratio becomes a difference."""
        for element in range(1, self.order):
            base, powers = self.to_flint(element), [1]
            power = base
            while not power.is_one():
                powers.append(int(self.from_flint(power)))
                power *= base
            if len(powers) == self.order - 1:
                break
        logarithms = np.zeros(self.order, np.int64)
        logarithms[powers] = np.arange(len(powers))
        return logarithms

    def with_generator(self, names: Sequence[str]) -> list[str]:
        """Every name that a formula in these variables may use."""
        return [*names, GENERATOR] if self.is_extension else list(names)

    def coordinates(self, element: Coefficient) -> list[int]:
        p = self.characteristic
        return [int(element) // p**power % p for power in range(self.degree)]

    def to_flint(self, element: Coefficient) -> Any:
        """The element as a FLINT scalar, which has the arithmetic operators."""
        if not self.order:
            return flint.fmpq(element.numerator, element.denominator)
        return self.context(self.coordinates(element))

    def from_flint(self, scalar: Any) -> Coefficient:
        if not self.order:
            numerator, denominator = int(scalar.p), int(scalar.q)
            return numerator if denominator == 1 else Fraction(numerator, denominator)
        if not hasattr(scalar, "to_list"):  # Above 2^64, FLINT's roots are plain residues.
            return int(scalar)
        return sum(int(c) * self.characteristic**i for i, c in enumerate(scalar.to_list()))

    def inverse(self, element: Coefficient) -> Coefficient:
        return self.from_flint(1 / self.to_flint(element))


RATIONALS = Field(0)


@cache
def _finite_field(order: int) -> Field:
    if order.bit_length() > MAX_ORDER_BITS:
        raise InputError(f"the field's order is above the limit of 2^{MAX_ORDER_BITS}")
    for degree in range(1, order.bit_length() if order > 1 else 0):
        root = flint.fmpz(order).root(degree)
        if root**degree == order and root.is_probable_prime():
            return Field(int(root), degree)
    raise InputError(f"no field has {order} elements: give a prime, a prime power, or 0 for Q")


class Element(int):
    """The number of an element of GF(p^k). As an operand it is that element, not 1 + ... + 1."""

    __slots__ = ()


def exact_number(value: Any) -> Coefficient | None:
    """The value of a number of Python, NumPy or SymPy, or None if it is no number.

    A float is the decimal that it prints as, just as in text: 0.1 is 1/10.
    """
    if type(value) in (int, Fraction):
        return value
    if isinstance(value, numbers.Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if isinstance(value, numbers.Real | Decimal) or getattr(value, "is_Float", False) is True:
        try:
            return Fraction(str(value))
        except ValueError:
            raise InputError(f"{value} is not a finite number") from None
    return None


def field_of_order(order: int) -> Field:
    """GF(order), or the rationals for 0."""
    if isinstance(order, bool) or not isinstance(order, numbers.Integral):
        raise InputError(f"a field is given by its order, a whole number, not {order!r:.40}")
    return _finite_field(int(order)) if order else RATIONALS
