"""Simplifying: the shortest checked form from the search, the decompositions and the input."""

from dataclasses import replace
from itertools import islice
from typing import Any

from algebra_jax.algebra.decomposition.exact import exact_decompositions
from algebra_jax.algebra.expression import Expression
from algebra_jax.algebra.reading.expansion import expand
from algebra_jax.algebra.simplification import Simplifier, shortest
from algebra_jax.errors import InputError
from algebra_jax.solving import inputs
from algebra_jax.solving.results import Simplification
from algebra_jax.tasks.decomposition.problem import default_max_inner

DECOMPOSITIONS = 4
MAX_PARTS = 50


def simplify(f: Any) -> Simplification:
    """An equal formula with as few leaves as can be found, and never more than f has."""
    return replace(simplify_formula(inputs.rational_formula_of(f)), symbols=inputs.symbols_in([f]))


def simplify_formula(given: Expression) -> Simplification:
    f, search = expand(given), Simplifier()
    tidy = given.substitute({})
    answers = islice(exact_decompositions(f, default_max_inner(f) + 1), DECOMPOSITIONS)
    forms = [*map(search.composed, answers), search.formula(f), tidy]
    if 0 < len(tidy.operands) <= MAX_PARTS:
        # The input's own brackets may hold structure that expanding hides.
        parts = (shortest([p, search.formula(expand(p, f.ring))]) for p in tidy.operands)
        forms.append(replace(tidy, operands=tuple(parts)).substitute({}))
    for form in sorted(forms, key=lambda form: form.leaves):
        try:
            if form.leaves <= given.leaves and expand(form, f.ring) == f:
                return Simplification(f, form)
        except InputError:  # too large to check
            continue
    return Simplification(f, given)
