"""Immutable multivariate polynomials over any `Field`, in lex order.

FLINT has no multivariate polynomials over GF(p^k). There, alpha is one more variable over GF(p),
last in the order, and every product is reduced by its minimal polynomial.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain
from typing import Any

import flint
import numpy as np
from flint.utils.flint_exceptions import DomainError

from algebra_jax.algebra.fields import RATIONALS, Coefficient, Field
from algebra_jax.algebra.printing import format_terms

Monomial = tuple[int, ...]
Term = tuple[Monomial, Coefficient]


def natural_order(names: Iterable[str]) -> tuple[str, ...]:
    """Distinct names, sorted so that x2 comes before x10."""

    def key(name: str) -> tuple[list[str], str]:
        parts = re.split(r"([0-9]+)", name)
        return [part.zfill(40) if i % 2 else part for i, part in enumerate(parts)], name

    return tuple(sorted(set(names), key=key))


@dataclass(frozen=True)
class Ring:
    """Polynomials in `names` over `field`. The first name is the largest variable."""

    names: tuple[str, ...]
    field: Field = RATIONALS

    @staticmethod
    def numbered(prefix: str, count: int, field: Field = RATIONALS) -> "Ring":
        return Ring(tuple(f"{prefix}{index}" for index in range(count)), field)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ring, (self.names, self.field)

    @cached_property
    def context(self) -> Any:
        """FLINT's ring. Its variables have generated names: users' names never reach FLINT."""
        variables = ("v", len(self.names) + self.field.is_extension)
        p = self.field.characteristic
        if p == 0:
            return flint.fmpq_mpoly_ctx.get(variables, ordering="lex")
        kind: Any = flint.nmod_mpoly_ctx if p < 2**64 else flint.fmpz_mod_mpoly_ctx
        return kind.get(variables, modulus=p, ordering="lex")

    @cached_property
    def raw_modulus(self) -> Any:
        zeros = (0,) * len(self.names)
        return self.context.from_dict({(*zeros, i): c for i, c in enumerate(self.field.modulus)})

    @cached_property
    def variables(self) -> tuple["Polynomial", ...]:
        return tuple(Polynomial(self, raw) for raw in self.context.gens()[: len(self.names)])

    def reduced(self, raw: Any) -> "Polynomial":
        return Polynomial(self, raw % self.raw_modulus if self.field.is_extension else raw)

    def from_terms(self, terms: Mapping[Monomial, Coefficient]) -> "Polynomial":
        raw: Mapping[Monomial, Any] = terms
        if self.field.is_extension:
            raw = {
                (*monomial, power): digit
                for monomial, c in terms.items()
                for power, digit in enumerate(self.field.coordinates(c))
            }
        elif not self.field.characteristic:
            raw = {m: c if type(c) is int else self.field.to_flint(c) for m, c in terms.items()}
        return Polynomial(self, self.context.from_dict(raw))

    def constant(self, element: Coefficient) -> "Polynomial":
        return self.from_terms({(0,) * len(self.names): element})

    def integer(self, value: int) -> "Polynomial":
        """1 + 1 + ... + 1, which over GF(p^k) is not the element numbered `value`."""
        p = self.field.characteristic
        return Polynomial(self, self.context.constant(value % p if p else value))

    def sum(self, summands: Iterable["Polynomial"]) -> "Polynomial":
        """Adds in pairs: a running total would copy itself once for each summand."""
        raws = [summand.raw for summand in summands] or [self.context.constant(0)]
        while len(raws) > 1:
            odd_one_out = raws[-1:] if len(raws) % 2 else []
            raws = [a + b for a, b in zip(raws[::2], raws[1::2], strict=False)] + odd_one_out
        return Polynomial(self, raws[0])


class Polynomial:
    """An element of a `Ring`. Unlike the FLINT object in `raw`, it hashes and pickles."""

    __slots__ = ("_terms", "raw", "ring")

    def __init__(self, ring: Ring, raw: Any) -> None:
        self.ring, self.raw = ring, raw
        self._terms: list[Term] | None = None

    def terms(self) -> list[Term]:
        """The nonzero terms, the leading one first."""
        if self._terms is None:
            self._terms = self._read_terms()
        return self._terms.copy()

    def _read_terms(self) -> list[Term]:
        field = self.ring.field
        monomials = [tuple(map(int, monomial)) for monomial in self.raw.monoms()]
        coefficients = map(int if field.characteristic else field.from_flint, self.raw.coeffs())
        terms = list(zip(monomials, coefficients, strict=True))
        if not field.is_extension:
            return terms
        merged: dict[Monomial, Coefficient] = {}
        for monomial, digit in terms:
            value = digit * field.characteristic ** monomial[-1]
            merged[monomial[:-1]] = merged.get(monomial[:-1], 0) + value
        return list(merged.items())

    def arrays(self) -> tuple[np.ndarray, list[Any]]:
        """The exponents, [terms, variables], and the coefficients. Far quicker than `terms`."""
        coefficients: list[Coefficient]
        if self.ring.field.characteristic and not self.ring.field.is_extension:
            monomials, coefficients = self.raw.monoms(), list(map(int, self.raw.coeffs()))
        else:
            terms = self.terms()
            monomials, coefficients = [m for m, _ in terms], [c for _, c in terms]
        exponents = np.fromiter(map(int, chain.from_iterable(monomials)), np.int64)
        return exponents.reshape(len(coefficients), len(self.ring.names)), coefficients

    def leading_term(self) -> Term:
        field = self.ring.field
        if field.is_extension:
            return self.terms()[0]
        c = self.raw.leading_coefficient()
        monomial = tuple(map(int, self.raw.monomial(0)))
        return monomial, int(c) if field.characteristic else field.from_flint(c)

    def constant_term(self) -> Coefficient:
        monomial, c = self.terms()[-1] if self else ((), 0)
        return 0 if any(monomial) else c

    @property
    def degree(self) -> int:
        """The total degree; -1 for zero."""
        if self.ring.field.is_extension:
            return max((sum(monomial) for monomial, _ in self.terms()), default=-1)
        return int(self.raw.total_degree())

    @property
    def degrees(self) -> Monomial:
        return tuple(map(int, self.raw.degrees()[: len(self.ring.names)]))

    @property
    def support(self) -> tuple[int, ...]:
        """The indices of the variables that occur."""
        return tuple(index for index, degree in enumerate(self.degrees) if degree > 0)

    def scaled(self, element: Coefficient) -> "Polynomial":
        return self * self.ring.constant(element)

    def monic(self) -> "Polynomial":
        return self.scaled(self.ring.field.inverse(self.leading_term()[1]))

    def content(self) -> Fraction:
        """Over Q, the c that leaves self / c coprime integers with a positive leading one."""
        coefficients = self.raw.coeffs()
        numerator = math.gcd(*(int(c.p) for c in coefficients))
        denominator = math.lcm(*(int(c.q) for c in coefficients))
        return Fraction(numerator if coefficients[0] > 0 else -numerator, denominator)

    def primitive(self) -> "Polynomial":
        return self.scaled(1 / self.content())

    def factor(self) -> tuple[Coefficient, list[tuple["Polynomial", int]]]:
        """Over Q, the content and the primitive irreducible factors with their multiplicities."""
        content, factors = self.raw.factor()
        pairs = [(Polynomial(self.ring, raw), int(power)) for raw, power in factors]
        return self.ring.field.from_flint(content), pairs

    def derivative(self, variable: int) -> "Polynomial":
        return Polynomial(self.ring, self.raw.derivative(variable))

    def compose(self, inner: Sequence["Polynomial"]) -> "Polynomial":
        """self(inner[0], inner[1], ...), in the ring of the inner polynomials."""
        ring = inner[0].ring
        arguments = [polynomial.raw for polynomial in inner]
        if ring.field.is_extension:
            arguments.append(ring.context.gen(len(ring.names)))
        return ring.reduced(self.raw.compose(*arguments, ctx=ring.context))

    def in_ring(self, ring: Ring) -> "Polynomial":
        """The same polynomial in a ring that has every name that it uses."""
        source = {name: index for index, name in enumerate(self.ring.names)}
        columns = [source.get(name, -1) for name in ring.names]
        padded = (((*monomial, 0), c) for monomial, c in self.terms())
        return ring.from_terms({tuple(m[i] for i in columns): c for m, c in padded})

    def _operand(self, other: "Polynomial | int") -> Any:
        return other.raw if isinstance(other, Polynomial) else self.ring.integer(other).raw

    def __add__(self, other: "Polynomial | int") -> "Polynomial":
        return Polynomial(self.ring, self.raw + self._operand(other))

    def __sub__(self, other: "Polynomial | int") -> "Polynomial":
        return Polynomial(self.ring, self.raw - self._operand(other))

    def __mul__(self, other: "Polynomial | int") -> "Polynomial":
        return self.ring.reduced(self.raw * self._operand(other))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Polynomial":
        return Polynomial(self.ring, -self.raw)

    def __pow__(self, exponent: int) -> "Polynomial":
        if not self.ring.field.is_extension or exponent < 2:
            return Polynomial(self.ring, self.raw**exponent)
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def __divmod__(self, divisor: "Polynomial") -> tuple["Polynomial", "Polynomial"]:
        """Division by one polynomial, over Q or a prime field."""
        quotient, remainder = divmod(self.raw, divisor.raw)
        return Polynomial(self.ring, quotient), Polynomial(self.ring, remainder)

    def exact_quotient(self, divisor: "Polynomial") -> "Polynomial | None":
        """self / divisor over Q, or None. A failure shows far sooner than with `divmod`."""
        try:
            return Polynomial(self.ring, self.raw / divisor.raw)
        except DomainError:
            return None

    def __bool__(self) -> bool:
        return not self.raw.is_zero()

    def __len__(self) -> int:
        return len(self.terms() if self.ring.field.is_extension else self.raw)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.ring == other.ring and self.raw == other.raw

    def __hash__(self) -> int:
        return hash(str(self.raw))

    def __reduce__(self) -> tuple[Any, ...]:
        return Ring.from_terms, (self.ring, dict(self.terms()))

    def __str__(self) -> str:
        return format_terms(self.terms(), self.ring.names, self.ring.field)

    __repr__ = __str__
