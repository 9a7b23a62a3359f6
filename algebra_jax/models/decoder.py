"""The decoder layer of every model, for whole answers and for one cached token of many beams."""

from itertools import pairwise

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from algebra_jax.configuration.settings import ModelSettings
from algebra_jax.models.attention import Heads, KeysValues, attend, merge_heads, split_heads
from algebra_jax.models.blockwise import attend_without_padding
from algebra_jax.models.cache import Pool, attend_to_pool
from algebra_jax.models.layers import Dropout, FeedForward, Linear, layer_norm

Hidden = Float[Array, "batch *positions width"]
MemoryMask = Bool[Array, "batch memory"]
MANY_QUERIES, MANY_KEYS = 256, 4096  # from here on, it pays to sort out the memory's padding
LEAST_BAND, MAX_BANDS = 64, 4


class Projections(nn.Module):
    """The way into attention and out of it."""

    settings: ModelSettings

    def setup(self) -> None:
        s = self.settings
        self.norm, self.dropout = layer_norm(), Dropout(s.dropout)
        self.query, self.key, self.value, self.out = (Linear(s.width, s.dtype) for _ in range(4))

    def keys_values(self, x: Hidden) -> KeysValues:
        return KeysValues(*(split_heads(f(x), self.settings.heads) for f in (self.key, self.value)))

    def queries(self, x: Hidden) -> Heads:
        return split_heads(self.query(x), self.settings.heads)

    def output(self, attended: Heads) -> Hidden:
        return self.dropout(self.out(merge_heads(attended)))


class DecoderLayer(nn.Module):
    """With `cross`, the memory is an encoder's. Without, it is this layer's view of the prompt."""

    settings: ModelSettings
    cross: bool

    def setup(self) -> None:
        self.own, self.mlp = Projections(self.settings), FeedForward(self.settings)
        if self.cross:
            self.other = Projections(self.settings)

    @property
    def _may_skip_keys(self) -> bool:
        """A fused kernel takes the whole attention, and so does an analysis of its weights."""
        return not (self.settings.fused_attention or self.is_mutable_collection("attention"))

    def remember(self, encoded: Hidden) -> KeysValues:
        return self.other.keys_values(encoded)

    def read_prompt(self, x: Hidden, mask: MemoryMask) -> tuple[Hidden, KeysValues]:
        normed = self.own.norm(x)
        source = self.own.keys_values(normed)
        visible = mask[:, None, :] & jnp.tri(mask.shape[1], dtype=bool)
        queries, length = self.own.queries(normed), mask.shape[1]

        def read(start: int, end: int) -> Heads:
            earlier = KeysValues(*(part[..., :end, :] for part in source))
            rows = queries[..., start:end, :]
            return attend(self, "prompt", rows, earlier, visible[:, start:end, :end])

        # Each band of queries skips the keys after it, which the causal mask would discard.
        bands = min(max(length // LEAST_BAND, 1), MAX_BANDS) if self._may_skip_keys else 1
        edges = pairwise(length * band // bands for band in range(bands + 1))
        attended = jnp.concatenate([read(*edge) for edge in edges], -2)
        return self.mlp(x + self.own.output(attended)), source

    def __call__(
        self,
        x: Float[Array, "batch rows length width"],
        visible: Bool[Array, "batch rows length length"],
        memory: KeysValues,
        mask: MemoryMask,
    ) -> Hidden:
        normed = self.own.norm(x)
        source = self.own.keys_values(normed)
        if not self.cross:
            source = KeysValues(*map(_prepend, memory, source, (-2, -2)))
            visible = _prepend(mask[:, None, :], visible, -1)
        attended = attend(self, "answer", self.own.queries(normed), source, visible)
        return self._finish(x + self.own.output(attended), memory, mask)

    def step(
        self,
        x: Float[Array, "batch beams width"],
        pool: Pool,
        slots: Int[Array, "batch beams"],
        visible: Bool[Array, "batch beams slots"],
        memory: KeysValues,
        mask: MemoryMask,
    ) -> tuple[Hidden, Pool]:
        normed = self.own.norm(x)
        pool = pool.stored(self.own.keys_values(normed), slots)
        prompt = None if self.cross else (memory, mask)
        attended = attend_to_pool(self.own.queries(normed), pool, visible, prompt)
        return self._finish(x + self.own.output(attended), memory, mask), pool

    def _finish(self, x: Hidden, memory: KeysValues, mask: MemoryMask) -> Hidden:
        if self.cross:
            # All of a problem's answers and beams are queries of its one memory.
            queries = self.other.queries(self.other.norm(x).reshape(len(x), -1, x.shape[-1]))
            x = x + self.other.output(self._recall(queries, memory, mask)).reshape(x.shape)
        return self.mlp(x)

    def _recall(self, queries: Heads, memory: KeysValues, mask: MemoryMask) -> Heads:
        large = queries.shape[-2] >= MANY_QUERIES and mask.shape[1] >= MANY_KEYS
        if large and self._may_skip_keys:
            return attend_without_padding(queries, memory, mask)
        return attend(self, "memory", queries, memory, mask[:, None, :])


def _prepend(shared: Array, rows: Array, axis: int) -> Array:
    """Puts what a problem's rows share before each of them, along `axis`."""
    shape = list(rows.shape)
    shape[axis] = shared.shape[axis]
    return jnp.concatenate([jnp.broadcast_to(shared[:, None], shape), rows], axis)
