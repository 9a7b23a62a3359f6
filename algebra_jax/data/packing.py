"""Packing a ragged tree: its root's children, such as equations, share a few rows of like length.

A packed prompt holds the same leaves, and says where each stood. A model gives the same result for
it, and spends nothing on padding every equation to the longest.
"""

import math
from collections.abc import Sequence

import numpy as np

from algebra_jax.tasks.base import Prompt
from algebra_jax.tasks.trees import EMPTY, INDEX, Features

# The longest equation of a generated system is about twice the mean, and so fills one such row.
ROWS_PER_CHILD = 0.4


def rows_for(children: int) -> int:
    """No more rows than the children fill, so that packing never enlarges the largest tree much."""
    if not children:
        return 0
    children_per_row = math.ceil(children / math.ceil(ROWS_PER_CHILD * children))
    return math.ceil(children / children_per_row)


def _lengths(prompt: Features) -> list[int]:
    real = (prompt[..., 0] != EMPTY).any(tuple(range(2, prompt.ndim - 1)))
    return (real * np.arange(1, real.shape[1] + 1)).max(1, initial=0).tolist()


def _assign_rows(lengths: Sequence[int], rows: int) -> tuple[list[tuple[int, int, int]], int]:
    """Longest first, into the emptiest row: each child, its row and its start; and the width."""
    used, assigned = [0] * rows, []
    for child in sorted(range(len(lengths)), key=lambda child: -lengths[child]):
        row = used.index(min(used))
        assigned.append((child, row, used[row]))
        used[row] += lengths[child]
    return assigned, max(used)


def packed_tree(prompt: Features, rows: int) -> tuple[int, ...]:
    return (rows, _assign_rows(_lengths(prompt), rows)[1], *prompt.shape[2:-1])


def largest_packed_tree(limit: Sequence[int], rows: int) -> tuple[int, ...]:
    """Each child goes to the emptiest row, so no row is longer than an even share of full ones."""
    children, length, *deeper = limit
    return (rows, math.ceil(children / rows) * length, *deeper)


def pack_prompts(prompts: Sequence[Features], tree: Sequence[int], count: int) -> Prompt:
    """`count` rows of a batch. Those beyond the prompts are empty."""
    features = np.full((count, *tree, prompts[0].shape[-1]), EMPTY, INDEX)
    places = np.zeros((count, *tree[:2], 2), np.int32)
    for index, prompt in enumerate(prompts):
        lengths, deeper = _lengths(prompt), tuple(map(slice, prompt.shape[2:]))
        for child, row, start in _assign_rows(lengths, tree[0])[0]:
            where = (index, row, slice(start, start + lengths[child]))
            features[where + deeper] = prompt[child, : lengths[child]]
            places[(*where, 0)], places[(*where, 1)] = child, np.arange(lengths[child])
    return Prompt(np.maximum(features, 0), features[..., 0] != EMPTY, places)
