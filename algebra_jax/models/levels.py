"""The levels of a tree that is stored as one padded array, [batch, *tree, width].

Pooling and attention are written for one node. `vmap` lifts them over the axes above that node.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from algebra_jax.models.attention import Attention
from algebra_jax.models.heads import Heads, KeysValues, lift

Nodes = Float[Array, "batch ... _width"]  # all the nodes of one level


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Padded:
    """`mask` is [batch, *tree], true at the real leaves. Level 0 is the leaves."""

    mask: Any

    def real(self, level: int) -> Array:
        """Which nodes of a level have a real leaf below them."""
        return self.mask.any(tuple(range(-level, 0)))

    def pool(self, level: int, nodes: Nodes, pooling: Callable[[Array, Array], Array]) -> Nodes:
        """The level above: one vector for each parent. One with no real child gets zeros."""
        real = self.real(level)
        parents = lift(pooling, real.ndim - 1)(jnp.where(real[..., None], nodes, 0), real)
        return jnp.where(real.any(-1)[..., None], parents, 0)

    def spread(self, level: int, parents: Nodes) -> Nodes:
        """For each node of a level, the vector of its parent."""
        return jnp.broadcast_to(parents[..., None, :], (*self.real(level).shape, parents.shape[-1]))

    def among_siblings(self, level: int, fused: bool, name: str) -> Callable[..., Heads]:
        """A function of queries, keys and values, in which each node sees its real siblings."""
        return attention_under(self.real(level)[..., None, :], fused, name)

    def to_parents(self, level: int, fused: bool, name: str) -> Callable[..., Heads]:
        """The same, in which each node sees its parent and that parent's real siblings."""
        return self.among_siblings(level + 1, fused, name)


def attention_under(visible: Array, fused: bool, name: str) -> Callable[..., Heads]:
    def attend(
        queries: Heads, source: KeysValues, precision: jax.lax.Precision | None = None
    ) -> Heads:
        return Attention(fused, precision, name=name)(queries, source, visible)

    return attend
