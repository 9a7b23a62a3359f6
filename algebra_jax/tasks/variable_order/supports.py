"""What the model reads: for each variable and equation, some counts from the equation's support.

A support is the exponents of an equation's terms, [terms, variables]. The variables are first put
in a canonical order, so that nothing depends on their names or on the order in which they came.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from algebra_jax.tasks.trees import INDEX

Support = Int[np.ndarray, "terms variables"]
LEVELS = 16  # Every feature is below this.
_STEPS = (1, 2, 3, 4, 5, 7, 9, 12, 16, 24, 32, 64, 128, 256, 1024)
FEATURES = (
    *("terms", "share", "power", "lag", "pure_power", "bare"),
    *("top_terms", "top_share", "top_power", "least_top_power", "top_weight", "partners"),
    *("degree", "length", "top_length", "variables"),
    *("all_terms", "equations", "rarity", "top_rarity", "freedom"),
)


def canonical_order(supports: Sequence[Support]) -> list[int]:
    """The variables' indices, by colour refinement. Where it ties, one variable is singled out.

    The variables that still tie are nearly always exchanged by a symmetry of the supports, and then
    either choice gives the same system.
    """
    exponents = np.concatenate(supports).astype(np.uint64)
    equation = np.repeat(np.arange(len(supports)), [len(support) for support in supports])
    colours = np.zeros(exponents.shape[1], np.uint64)
    while True:
        colours = _refined(colours, exponents, equation)
        values, counts = np.unique(colours, return_counts=True)
        if counts.max() == 1:
            return np.argsort(colours).tolist()
        colours[np.argmax(colours == values[np.argmax(counts > 1)])] += np.uint64(1)


def _refined(colours: np.ndarray, exponents: np.ndarray, equation: np.ndarray) -> np.ndarray:
    """Colours are hashes, and a sum of hashes stands for a multiset."""
    present = exponents > 0
    while True:
        terms = _hashed((_hashed(colours + exponents) * present).sum(1))
        equations = np.zeros(equation[-1] + 1, np.uint64)
        np.add.at(equations, equation, terms)
        terms = _hashed(terms + _hashed(equations)[equation])
        new = _hashed(_hashed(colours) + (_hashed(terms[:, None] + exponents) * present).sum(0))
        if len(np.unique(new)) == len(np.unique(colours)):
            return new
        colours = new


def _hashed(x: np.ndarray) -> np.ndarray:
    for multiplier in (0x9E3779B97F4A7C15, 0xD1342543DE82EF95):
        x = (x + np.uint64(1)) * np.uint64(multiplier)
        x ^= x >> np.uint64(31)
    return x


def _count(x: Any) -> np.ndarray:
    """Small counts as they are, and large ones in ever wider steps."""
    return np.digitize(x, _STEPS)


def _share(x: Any) -> np.ndarray:
    """Only 0 gets the lowest level, and only 1 the highest."""
    return np.ceil(np.asarray(x) * (LEVELS - 2)).astype(int) + (np.asarray(x) >= 1)


def _rank(x: np.ndarray) -> np.ndarray:
    """From 0 to 1. Equal values share their mean rank."""
    return ((x[:, None] > x).sum(1) + (x[:, None] >= x).sum(1)) / (2 * len(x))


def _top(support: Support) -> Support:
    """The terms of the highest degree. In grevlex, one of them leads."""
    return support[support.sum(1) == support.sum(1).max()]


def _in_equation(support: Support, rarity: np.ndarray) -> list[Any]:
    present, degrees, top = support > 0, support.sum(1, keepdims=True), _top(support)
    degree, in_top = degrees.max(), top > 0
    pure_power = np.where(support == degrees, support, 0).max(0)
    with_others = in_top & (in_top.sum(1, keepdims=True) > 1)
    others = (in_top @ rarity)[:, None] - rarity
    partners = (with_others * others / np.maximum(in_top.sum(1, keepdims=True) - 1, 1)).sum(0)
    return [
        _count(present.sum(0)),
        _share(present.mean(0)),
        _count(support.max(0)),
        np.where(present.any(0), 1 + np.minimum(degree - (present * degrees).max(0), 4), 0),
        np.where(pure_power > 0, 1 + np.minimum(degree - pure_power, 4), 0),
        (present.sum(0) == 1) & (pure_power == 1),
        _count(in_top.sum(0)),
        _share(in_top.mean(0)),
        _count(top.max(0)),
        _count(top.min(0)),
        _share(top.sum(0) / max(top.sum(), 1)),
        # Rounding keeps the order of a sum from deciding a level.
        _share(np.round(partners / np.maximum(with_others.sum(0), 1), 9)),
        *map(_count, (degree, len(support), len(top), present.any(0).sum())),
    ]


def leaf_features(
    supports: Sequence[Support], most_equations: int
) -> Int[np.ndarray, "variables equations features"]:
    """Of too many equations it keeps the simplest. The counts for each variable take in all."""
    terms = np.array([(support > 0).sum(0) for support in supports])
    in_top = sum((_top(support) > 0).sum(0) for support in supports)
    rarity, variables = _rank(terms.sum(0)), terms.shape[1]
    overall = [
        _count(terms.sum(0)),
        _count((terms > 0).sum(0)),
        _share(rarity),
        _share(_rank(np.asarray(in_top))),
        np.clip(variables - len(supports), -2, 7) + 2,
    ]
    columns = [
        np.stack(np.broadcast_arrays(*_in_equation(support, rarity), *overall), -1)
        for support in supports
    ]
    size = [FEATURES.index("degree"), FEATURES.index("length")]
    columns.sort(key=lambda column: (column[0, size].tolist(), column.tolist()))
    return np.stack(columns[:most_equations], 1).astype(INDEX)
