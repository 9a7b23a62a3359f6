"""Prompts as padded integer arrays `[*tree, features]`, with -1 where there is no leaf."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

EMPTY = -1
INDEX = np.int32  # the type of every feature and every token
Features = Int[np.ndarray, "*tree features"]


def stack_padded(
    children: Sequence[np.ndarray], shape: Sequence[int] | None = None, fill: int = EMPTY
) -> np.ndarray:
    """Stacks arrays of unequal shapes, each padded to `shape`: by default, the least that fits."""
    if shape is None:
        shape = [max(sizes) for sizes in zip(*(child.shape for child in children), strict=True)]
    stacked = np.full((len(children), *shape), fill, INDEX)
    for row, child in zip(stacked, children, strict=True):
        row[tuple(map(slice, child.shape))] = child
    return stacked


def token_features(ids: Sequence[int]) -> Features:
    """A flat prompt whose one feature is the token."""
    return np.array(ids, INDEX).reshape(-1, 1)
