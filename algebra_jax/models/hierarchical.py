"""Hierarchical attention (the Gröbner paper's section 3.2), and its cost (section 3.3)."""

import math
from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from algebra_jax.configuration.settings import ModelSettings
from algebra_jax.models.attention import KeysValues, attend, lift, merge_heads, split_heads
from algebra_jax.models.layers import Linear

Tree = Float[Array, "batch *tree width"]
TreeMask = Bool[Array, "batch *tree"]


def pool(x: Tree, mask: TreeMask, how: str) -> tuple[Tree, TreeMask]:
    """Equation 3: one vector for each parent, from its real children."""

    def pool_node(
        children: Float[Array, "children width"], real: Bool[Array, " children"]
    ) -> Array:
        if how == "first":
            real = real & (jnp.cumsum(real) == 1)
        return jnp.where(real[:, None], children, 0).sum(0) / jnp.maximum(real.sum(), 1)

    return lift(pool_node, mask.ndim - 1)(x, mask), mask.any(-1)


class HierarchicalAttention(nn.Module):
    """Self-attention over a tree of any depth. At depth 1 it is plain self-attention.

    Level 0 is the leaves. No node attends to more than its siblings, or its parent's siblings.
    """

    settings: ModelSettings

    @nn.compact
    def __call__(self, x: Tree, mask: TreeMask) -> Tree:
        s, depth = self.settings, mask.ndim - 1
        widths = s.level_widths if len(s.level_widths) == depth else (s.width,) * depth
        outputs, masks = [self._bottom_up(0, x, mask, widths[0])], [mask]
        for level in range(1, depth):
            parents, parent_mask = pool(outputs[-1], masks[-1], s.pooling)
            outputs.append(self._bottom_up(level, parents, parent_mask, widths[level]))
            masks.append(parent_mask)
        refined = outputs[-1]
        for level in reversed(range(depth - 1)):
            refined = outputs[level] + self._top_down(
                level, outputs[level], refined, masks[level + 1]
            )
        return Linear(x.shape[-1], s.dtype, name="out")(refined)

    def _project(self, name: str, x: Tree, width: int) -> Array:
        return split_heads(Linear(width, self.settings.dtype, name=name)(x), self.settings.heads)

    def _bottom_up(self, level: int, x: Tree, mask: TreeMask, width: int) -> Tree:
        """Equations 2 and 4: siblings attend to each other."""
        q, k, v = (self._project(f"{part}_{level}", x, width) for part in ("query", "key", "value"))
        return merge_heads(attend(self, f"up_{level}", q, KeysValues(k, v), mask[..., None, :]))

    def _top_down(self, level: int, y: Tree, parents: Tree, parent_mask: TreeMask) -> Tree:
        """Equation 5: nodes' outputs are the queries of their parent and its siblings."""
        s, width = self.settings, y.shape[-1]
        if s.top_down == "addition":
            if parents.shape[-1] != width:
                parents = Linear(width, s.dtype, name=f"down_value_{level}")(parents)
            return parents[..., None, :]
        k, v = (self._project(f"down_{part}_{level}", parents, width) for part in ("key", "value"))
        cousins = split_heads(y.reshape(*y.shape[:-3], -1, width), s.heads)
        context = attend(
            self, f"down_{level}", cousins, KeysValues(k, v), parent_mask[..., None, :]
        )
        return merge_heads(context).reshape(y.shape)


def attention_cost(
    tree: Sequence[int], width: int, level_widths: Sequence[int] = (), top_down: bool = True
) -> int:
    """Equation 6: the multiply-adds of one layer, leaving out pooling and the output projection.

    `tree` is the shape, root first, and `level_widths` starts at the leaves. One axis gives the
    cost of flat attention.
    """
    siblings, d = tree[::-1], [*(level_widths or [width] * len(tree)), width]  # d[-1] is the input
    nodes = [math.prod(siblings[level:]) for level in range(len(tree))]
    up = sum(
        3 * nodes[i] * d[i - 1] * d[i] + 2 * nodes[i] * siblings[i] * d[i] for i in range(len(tree))
    )
    down = sum(
        2 * nodes[i + 1] * d[i + 1] * d[i] + 2 * nodes[i] * siblings[i + 1] * d[i]
        for i in range(len(tree) - 1)
    )
    return up + down * top_down
