"""The cost of hierarchical attention: section 3.3 of the Gröbner paper."""

import math
from collections.abc import Sequence

from algebra_jax.errors import require


def attention_cost(
    tree: Sequence[int], width: int, level_widths: Sequence[int] = (), top_down: bool = True
) -> int:
    """Equation 6: the multiply-adds of one layer, leaving out pooling and the output projection.

    `tree` is the shape, root first, and `level_widths` starts at the leaves. A tree with one axis
    gives the cost of flat attention.
    """
    require(len(tree) > 0 and min(*tree, width) >= 1, "the tree's sizes and width must be positive")
    require(len(level_widths) in (0, len(tree)), "level_widths needs one width for each level")
    depth, siblings = len(tree), list(tree)[::-1]
    d = list(level_widths) or [width] * depth
    d_below = [width, *d]
    nodes = [math.prod(siblings[i:]) for i in range(depth)]
    up = sum(
        3 * nodes[i] * d_below[i] * d[i] + 2 * nodes[i] * siblings[i] * d[i] for i in range(depth)
    )
    down = sum(
        2 * nodes[i + 1] * d[i + 1] * d[i] + 2 * nodes[i] * siblings[i + 1] * d[i]
        for i in range(depth - 1)
    )
    return up + down if top_down else up
