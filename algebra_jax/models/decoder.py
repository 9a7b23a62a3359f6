"""The decoder layer of the built-in models. It reads whole answers, or one token at a time."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from algebra_jax.configuration.settings import ModelSettings
from algebra_jax.models.attention import Attention
from algebra_jax.models.heads import Heads, KeysValues, merge_heads, split_heads
from algebra_jax.models.kernels.blockwise import attend_without_padding, pays_to_skip_padding
from algebra_jax.models.kernels.cache import LayerCache, attend_to_cache
from algebra_jax.models.kernels.lone_query import attend_to_encoded, pays_to_read_encoded
from algebra_jax.models.layers import Dropout, FeedForward, Linear, layer_norm

Hidden = Float[Array, "batch ... width"]
MemoryMask = Bool[Array, "batch memory"]


class Projections(nn.Module):
    """The dense layers before one attention and after it."""

    settings: ModelSettings

    def setup(self) -> None:
        s = self.settings
        self.norm, self.dropout = layer_norm(), Dropout(s.dropout)
        self.query, self.key, self.value, self.out = (Linear(s.width, s.dtype) for _ in range(4))

    def queries(self, x: Hidden) -> Heads:
        return split_heads(self.query(x), self.settings.heads)

    def keys_values(self, x: Hidden) -> KeysValues:
        heads = self.settings.heads
        return KeysValues(split_heads(self.key(x), heads), split_heads(self.value(x), heads))

    def for_self_attention(self, x: Hidden) -> tuple[Heads, KeysValues]:
        normed = self.norm(x)
        return self.queries(normed), self.keys_values(normed)

    def output(self, attended: Heads) -> Hidden:
        return self.dropout(self.out(merge_heads(attended)))

    def for_lone_query(self, x: Hidden, encoded: Array, mask: MemoryMask) -> Hidden:
        """The whole cross-attention of one head for one token."""
        key_kernel: Array = self.key.get_variable("params", "kernel")
        mean = attend_to_encoded(self.query(self.norm(x)), key_kernel, encoded, mask)
        return self.out(self.value(mean))


class DecoderLayer(nn.Module):
    """Self-attention, cross-attention if `cross` is set, and a feed-forward block.

    Its `memory` is the keys and values of the prompt. With `cross` they are projected from an
    encoder's output. Without, they are this layer's own, and self-attention reads them.
    """

    settings: ModelSettings
    cross: bool

    def setup(self) -> None:
        s = self.settings
        self.own = Projections(s)  # for self-attention
        if self.cross:
            self.other = Projections(s)  # for cross-attention
        self.mlp = FeedForward(s.mlp_ratio, s.dropout, s.dtype)
        self.prompt, self.answer, self.memory = (Attention(s.fused_attention) for _ in range(3))

    def project_memory(self, encoded: Hidden) -> KeysValues:
        return self.other.keys_values(encoded)

    def read_prompt(self, x: Hidden, mask: MemoryMask) -> tuple[Hidden, KeysValues]:
        """For a decoder-only model: this layer's output on the prompt, and its memory."""
        queries, source = self.own.for_self_attention(x)
        attended = self.prompt(queries, source, mask[:, None, :], causal=True)
        return self.mlp(x + self.own.output(attended)), source

    def __call__(
        self,
        x: Float[Array, "batch rows length width"],
        visible: Bool[Array, "batch rows length length"] | None,
        memory: KeysValues,
        mask: MemoryMask,
    ) -> Hidden:
        """Reads several rows of tokens for each prompt. Without `visible`, each row is causal."""
        queries, source = self.own.for_self_attention(x)
        *rows, length, _ = x.shape
        if self.cross and visible is None:
            attended = self.answer(queries, source, jnp.ones((*rows, 1, length), bool), causal=True)
        elif self.cross and visible is not None:
            attended = self.answer(queries, source, visible)
        else:
            if visible is None:
                visible = jnp.broadcast_to(jnp.tri(length, dtype=bool), (*rows, length, length))
            keys = _prepend(memory.keys, source.keys, -2)
            values = _prepend(memory.values, source.values, -2)
            visible = _prepend(mask[:, None, :], visible, -1)
            attended = self.answer(queries, KeysValues(keys, values), visible)
        return self._finish(x + self.own.output(attended), memory, mask)

    def step(
        self,
        x: Float[Array, "batch beams width"],
        cache: LayerCache,
        slots: Int[Array, "batch beams"],
        visible: Bool[Array, "batch beams slots"],
        memory: KeysValues,
        mask: MemoryMask,
        encoded: Float[Array, "batch width memory"] | None = None,
    ) -> tuple[Hidden, LayerCache]:
        """Reads one more token of each beam. `Model.step` explains `slots` and `visible`."""
        queries, source = self.own.for_self_attention(x)
        cache = cache.stored(source, slots)
        attended = attend_to_cache(queries, cache, visible, None if self.cross else (memory, mask))
        x = x + self.own.output(attended)
        if encoded is not None and pays_to_read_encoded(self.settings.heads * x.shape[1], mask):
            return self.mlp(x + self.other.for_lone_query(x, encoded, mask)), cache
        return self._finish(x, memory, mask), cache

    def _finish(self, x: Hidden, memory: KeysValues, mask: MemoryMask) -> Hidden:
        """What follows self-attention."""
        if not self.cross:
            return self.mlp(x)
        # All of a problem's rows or beams are queries of its one memory.
        queries = self.other.queries(self.other.norm(x).reshape(len(x), -1, x.shape[-1]))
        may_skip = not (self.settings.fused_attention or self.is_mutable_collection("attention"))
        if may_skip and pays_to_skip_padding(queries, mask):
            attended = attend_without_padding(queries, memory, mask)
        else:
            attended = self.memory(queries, memory, mask[:, None, :])
        return self.mlp(x + self.other.output(attended).reshape(x.shape))


def _prepend(shared: Array, rows: Array, axis: int) -> Array:
    """Puts what a problem's rows share before each of them, along `axis`."""
    shape = list(rows.shape)
    shape[axis] = shared.shape[axis]
    return jnp.concatenate([jnp.broadcast_to(shared[:, None], shape), rows], axis)
