"""The decoder layer of every model, for whole answers and for one cached token of many beams."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from algebra_jax.configuration.settings import ModelSettings
from algebra_jax.models.attention import (
    MASKED,
    Heads,
    KeysValues,
    attend,
    attention_scores,
    merge_heads,
    split_heads,
)
from algebra_jax.models.layers import Dropout, FeedForward, Linear, layer_norm

Hidden = Float[Array, "batch *positions width"]
MemoryMask = Bool[Array, "batch memory"]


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

    def remember(self, encoded: Hidden) -> KeysValues:
        return self.other.keys_values(encoded)

    def read_prompt(self, x: Hidden, mask: MemoryMask) -> tuple[Hidden, KeysValues]:
        normed = self.own.norm(x)
        source = self.own.keys_values(normed)
        visible = mask[:, None, :] & jnp.tri(mask.shape[1], dtype=bool)
        attended = attend(self, "prompt", self.own.queries(normed), source, visible)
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
        cache: KeysValues,
        position: Int[Array, ""],
        slots: Int[Array, "batch beams time"],
        memory: KeysValues,
        mask: MemoryMask,
    ) -> tuple[Hidden, KeysValues]:
        """Appends to `cache`, [batch, heads, time × beams, dim], and reads it at `slots`."""
        normed = self.own.norm(x)
        queries, new = self.own.queries(normed), self.own.keys_values(normed)
        start = position * x.shape[1]
        cache = KeysValues(
            *(
                jax.lax.dynamic_update_slice_in_dim(*pair, start, 2)
                for pair in zip(cache, new, strict=True)
            )
        )
        keys, values = (_history(part, slots) for part in cache)
        scores = (queries[..., None, :] * keys).sum(-1) * queries.shape[-1] ** -0.5
        scores = jnp.where(jnp.arange(slots.shape[-1]) <= position, scores, MASKED)
        if self.cross:
            attended = (jax.nn.softmax(scores)[..., None] * values).sum(-2)
        else:
            # The prompt is stored once for all beams, so its scores are computed apart.
            shared = jnp.where(mask[:, None, None], attention_scores(queries, memory.keys), MASKED)
            top = jnp.maximum(scores.max(-1), shared.max(-1))[..., None]
            weights, shared = jnp.exp(scores - top), jnp.exp(shared - top)
            total = (weights.sum(-1) + shared.sum(-1))[..., None]
            attended = ((weights[..., None] * values).sum(-2) + shared @ memory.values) / total
        return self._finish(x + self.own.output(attended), memory, mask), cache

    def _finish(self, x: Hidden, memory: KeysValues, mask: MemoryMask) -> Hidden:
        if self.cross:
            # All of a problem's answers and beams are queries of its one memory.
            queries = self.other.queries(self.other.norm(x).reshape(len(x), -1, x.shape[-1]))
            attended = attend(self, "memory", queries, memory, mask[:, None, :])
            x = x + self.other.output(attended).reshape(x.shape)
        return self.mlp(x)


def _prepend(shared: Array, rows: Array, axis: int) -> Array:
    """Puts what a problem's rows share before each of them, along `axis`."""
    shape = list(rows.shape)
    shape[axis] = shared.shape[axis]
    return jnp.concatenate([jnp.broadcast_to(shared[:, None], shape), rows], axis)


def _history(
    cached: Float[Array, "batch heads slots dim"], slots: Int[Array, "batch beams time"]
) -> Float[Array, "batch heads beams time dim"]:
    if slots.shape[1] == 1:
        return cached[:, :, None, : slots.shape[-1]]
    return jax.vmap(lambda part, index: part.at[:, index].get(mode="promise_in_bounds"))(
        cached, slots
    )
