"""Monomial orders. A `Polynomial` keeps its terms in lex order, so the others sort them anew."""

from collections.abc import Callable, Iterable
from typing import Any

from algebra_jax.algebra.polynomial import Monomial, Polynomial, Term
from algebra_jax.errors import InputError

KEYS: dict[str, Callable[[Monomial], Any]] = {
    "lex": lambda monomial: monomial,
    "grevlex": lambda monomial: (sum(monomial), *(-e for e in reversed(monomial))),
    "grlex": lambda monomial: (sum(monomial), *monomial),
}
NAMES = (*KEYS, "any")
_OTHER_NAMES = {"degrevlex": "grevlex", "deglex": "grlex"}


def named(name: str) -> str:
    """One of KEYS, or "any", which is grevlex with the variables in whichever order is quick."""
    if (order := _OTHER_NAMES.get(str(name).lower(), str(name).lower())) not in NAMES:
        raise InputError(f"the order must be one of {', '.join(NAMES)}, not {name!r:.40}")
    return order


def sorted_terms(f: Polynomial, order: str) -> list[Term]:
    return sorted(f.terms(), key=lambda term: KEYS[order](term[0]), reverse=True)


def _leading_term(f: Polynomial, order: str) -> Term:
    if order == "lex":
        return f.leading_term()
    degree = f.degree  # Both other orders go by the degree first.
    highest = (term for term in f.terms() if sum(term[0]) == degree)
    return max(highest, key=lambda term: KEYS[order](term[0]))


def normalised(basis: Iterable[Polynomial], order: str) -> tuple[Polynomial, ...]:
    """Monic, with leading monomials in descending order."""
    leads = [(_leading_term(g, order), g) for g in basis if g]
    leads.sort(key=lambda pair: KEYS[order](pair[0][0]), reverse=True)
    return tuple(g if c == 1 else g.scaled(g.ring.field.inverse(c)) for (_, c), g in leads)
