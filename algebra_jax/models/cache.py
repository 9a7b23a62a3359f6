"""The keys and values of generated tokens, in a pool of slots that all of a problem's beams share.

Beams share most of their prefixes, so few slots are in use at once. Nothing is ever reordered: a
mask says which slots each beam sees, and attention stops after the last that any of them does.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from algebra_jax.models.attention import MASKED, Heads, KeysValues, attention_scores

CHUNK = 64  # slots that are read at once


class Pool(NamedTuple):
    keys: Float[Array, "batch slots heads dim"]
    values: Float[Array, "batch slots heads dim"]

    def stored(self, new: KeysValues, slots: Int[Array, "batch beams"]) -> "Pool":
        def store(part: Array, rows: Heads) -> Array:
            places = part.at[jnp.arange(len(part))[:, None], slots]
            return places.set(rows.swapaxes(1, 2), unique_indices=True, mode="promise_in_bounds")

        return Pool(*map(store, self, new))


class _Sums(NamedTuple):
    """A softmax so far: the highest score, and sums that are scaled by it."""

    top: Float[Array, "batch heads beams 1"]
    weights: Float[Array, "batch heads beams 1"]
    values: Heads

    def including(self, queries: Heads, source: KeysValues, visible: Array) -> "_Sums":
        scores = jnp.where(visible[:, None], attention_scores(queries, source.keys), MASKED)
        top = jnp.maximum(self.top, scores.max(-1, keepdims=True))
        old, new = jnp.exp(self.top - top), jnp.exp(scores - top)
        weights = old * self.weights + new.sum(-1, keepdims=True)
        return _Sums(top, weights, old * self.values + new @ source.values)


def attend_to_pool(
    queries: Heads,
    pool: Pool,
    visible: Bool[Array, "batch beams slots"],
    prompt: tuple[KeysValues, Bool[Array, "batch memory"]] | None,
) -> Heads:
    """One softmax over each beam's slots and, in a decoder-only model, over the shared prompt."""
    capacity, zeros = visible.shape[-1], jnp.zeros_like(queries[..., :1])
    size, sums = min(CHUNK, capacity), _Sums(zeros + MASKED, zeros, jnp.zeros_like(queries))
    if prompt:
        sums = sums.including(queries, prompt[0], prompt[1][:, None])

    def read_chunk(index: Array, sums: _Sums) -> _Sums:
        # The last chunk may reach back into the one before it.
        start = jnp.minimum(index * size, capacity - size)
        parts = (jax.lax.dynamic_slice_in_dim(x, start, size, 1).swapaxes(1, 2) for x in pool)
        seen = jax.lax.dynamic_slice_in_dim(visible, start, size, 2)
        return sums.including(
            queries, KeysValues(*parts), seen & (start + jnp.arange(size) >= index * size)
        )

    last = (visible.any((0, 1)) * jnp.arange(capacity)).max()
    sums = jax.lax.fori_loop(0, last // size + 1, read_chunk, sums)
    return sums.values / sums.weights
