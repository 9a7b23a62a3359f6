"""The levels of a packed tree, in which several of the root's children share one row.

`data/packing.py` makes such trees. Take a system of equations: its array is [batch, rows, places,
...] instead of [batch, equations, terms, ...], and each place holds a term of some equation. Only
the level of the terms is stored differently. The levels below it, and the equations above it, are
handled as in a padded tree.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from algebra_jax.hardware.tuning import tuning
from algebra_jax.models.heads import Heads, KeysValues
from algebra_jax.models.kernels.sparse_blocks import attend_in_visible_blocks
from algebra_jax.models.levels import Nodes, Padded, attention_under
from algebra_jax.models.tree_parts import Pooling, mean_of
from algebra_jax.tasks.base import Prompt


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed(Padded):
    """`membership` is [batch, rows, places, parents], true where a place holds a parent's child."""

    membership: Any

    @staticmethod
    def of(prompt: Prompt, parents: int) -> "Packed":
        """`parents` is the most children that the root can have."""
        mask, places = jnp.asarray(prompt.mask), jnp.asarray(prompt.places)
        real = mask.reshape(*mask.shape[:3], -1).any(-1, keepdims=True)
        return Packed(mask, real & (places[..., :1] == jnp.arange(parents)))

    @property
    def _packed_level(self) -> int:
        return self.mask.ndim - 3

    def real(self, level: int) -> Array:
        return self.membership.any((1, 2)) if level > self._packed_level else super().real(level)

    def pool(self, level: int, nodes: Nodes, pooling: Pooling) -> Nodes:
        if level != self._packed_level:
            return super().pool(level, nodes, pooling)
        counts = self.membership.sum((1, 2))
        if pooling is mean_of:  # One product is far quicker than unpacking.
            real = jnp.where(self.real(level)[..., None], nodes, 0)
            members = self.membership.astype(nodes.dtype)
            sums = jnp.einsum("brpe,brpw->bew", members, real, preferred_element_type=jnp.float32)
            return (sums / jnp.maximum(counts, 1)[..., None]).astype(nodes.dtype)
        # A parent's children lie side by side, from the first place that it owns.
        batch, rows, places, width = nodes.shape
        starts = self.membership.reshape(batch, rows * places, -1).argmax(1)
        indices = jnp.minimum(starts[..., None] + jnp.arange(places), rows * places - 1)
        unpacked = jax.vmap(jnp.take, (0, 0, None))(nodes.reshape(batch, -1, width), indices, 0)
        return Padded(jnp.arange(places) < counts[..., None]).pool(0, unpacked, pooling)

    def spread(self, level: int, parents: Nodes) -> Nodes:
        if level != self._packed_level:
            return super().spread(level, parents)
        return jnp.einsum("brpe,bew->brpw", self.membership.astype(parents.dtype), parents)

    def among_siblings(self, level: int, fused: bool, name: str) -> Callable[..., Heads]:
        if level != self._packed_level:
            return super().among_siblings(level, fused, name)
        visible = self._siblings()
        if fused or visible.shape[-1] < tuning().sparse_length:
            return attention_under(visible, fused, name)

        def attend(queries: Heads, source: KeysValues, precision: object = None) -> Heads:
            return attend_in_visible_blocks(queries, *source, visible, tuning().sparse_block)

        return attend

    def to_parents(self, level: int, fused: bool, name: str) -> Callable[..., Heads]:
        if level + 1 != self._packed_level:
            return super().to_parents(level, fused, name)
        children = self.real(level).shape[-1]
        return attention_under(self._siblings().repeat(children, -2), fused, name)

    def _siblings(self) -> Array:
        """[batch, rows, places, places]: whether two places hold children of the same parent."""
        real, parent = self.real(self._packed_level), self.membership.argmax(-1)
        return real[..., None, :] & real[..., None] & (parent[..., None] == parent[..., None, :])
