"""f = g(h) with one inner polynomial, in any number of variables. Complete over Q.

If deg g = r, the homogeneous parts of h are the first parts of the power series f^(1/r), taken from
the top degree down. So h is unique up to scale and shift, and there is one candidate for each r.
"""

import random
from collections import defaultdict
from collections.abc import Iterator

from algebra_jax.algebra.decomposition.completion import complete
from algebra_jax.algebra.decomposition.composition import Composition
from algebra_jax.algebra.fields import Coefficient, field_of_order
from algebra_jax.algebra.monomials import count_monomials
from algebra_jax.algebra.polynomial import Monomial, Polynomial, Ring
from algebra_jax.algebra.univariate import to_dense

# The series takes a time quadratic in the degree, and its coefficients grow.
MAX_COMPLETE_DEGREE = 1_024
# With room for more monomials than this, a wrong candidate could grow to fill it.
MAX_UNSCREENED = 5_000
_PRIME = 2**61 - 1


def inner_degrees(f: Polynomial) -> list[int]:
    """The degrees that max deg h can have in a verified decomposition."""
    return [degree for degree in range(2, f.degree // 2 + 1) if f.degree % degree == 0]


def single_decompositions(f: Polynomial) -> Iterator[Composition]:
    """Every verified f = g(h), up to scale and shift, if deg f is within MAX_COMPLETE_DEGREE."""
    if f.degree > MAX_COMPLETE_DEGREE or not (degrees := inner_degrees(f)):
        return
    parts = _parts_from_top(f)
    _, factors = parts[0].raw.factor_squarefree()
    for degree in degrees:
        order = f.degree // degree
        if any(power % order for _, power in factors):
            continue
        if count_monomials(len(f.support), f.degree) > MAX_UNSCREENED and not _may_decompose(
            f, degree
        ):
            continue
        top = f.ring.integer(1)
        for factor, power in factors:
            top *= Polynomial(f.ring, factor) ** (int(power) // order)
        if (h := _series_root(parts, top, order)) and (answer := complete(f, [h.primitive()])):
            yield answer


def _may_decompose(f: Polynomial, degree: int) -> bool:
    """The same method along one line, modulo a prime. False proves that no h has this degree."""
    rng, field = random.Random(0), field_of_order(_PRIME)
    [t] = Ring(("t",), field).variables
    reduced = Ring(f.ring.names, field).from_terms(
        {m: c % _PRIME for m, c in f.primitive().terms()}
    )
    line = [t * rng.randrange(_PRIME) + rng.randrange(_PRIME) for _ in f.ring.names]
    rest, x = to_dense(reduced.compose(line)), to_dense(t)
    if rest.degree() < f.degree:
        return True
    # A series that starts with 1 has order p here, so a root is a power.
    root = rest.monic().reverse().pow_mod(pow(f.degree // degree, -1, _PRIME), x**degree)
    h = root.reverse(degree)
    while rest.degree() > 0:
        rest, digit = divmod(rest, h)
        if digit.degree() > 0:
            return False
    return True


def _parts_from_top(f: Polynomial) -> dict[int, Polynomial]:
    """The homogeneous parts, by how far their degree lies below f's."""
    parts: dict[int, dict[Monomial, Coefficient]] = defaultdict(dict)
    top = f.degree
    for monomial, c in f.terms():
        parts[top - sum(monomial)][monomial] = c
    return {depth: f.ring.from_terms(terms) for depth, terms in parts.items()}


def _series_root(parts: dict[int, Polynomial], top: Polynomial, order: int) -> Polynomial | None:
    """From r·F·H' = F'·H: k·r·F_0·H_k is the sum over j of (j - r·(k - j))·F_j·H_(k-j)."""
    ring, root = top.ring, {0: top}
    for k in range(1, top.degree):
        total = ring.sum(
            parts[k - i] * part * (k - i - order * i) for i, part in root.items() if k - i in parts
        )
        if total:
            if (quotient := total.exact_quotient(parts[0] * (k * order))) is None:
                return None
            root[k] = quotient
    return ring.sum(root.values())
