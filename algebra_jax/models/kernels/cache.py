"""The keys and values of the tokens that a search has written, in slots that its beams share.

Beams share most of their prefixes, so few slots are in use at once. Nothing is ever reordered: a
mask says which slots each beam sees, and attention stops after the last slot that any beam sees.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from algebra_jax.hardware.tuning import tuning
from algebra_jax.models.heads import Heads, KeysValues
from algebra_jax.models.kernels.blockwise import SoftmaxSums


class LayerCache(NamedTuple):
    """One layer's slots, cut into chunks. Each chunk lies in memory as attention reads it."""

    keys: Float[Array, "chunks batch heads chunk dim"]
    values: Float[Array, "chunks batch heads chunk dim"]

    @staticmethod
    def empty(batch: int, slots: int, heads: int, dim: int, dtype: Any) -> "LayerCache":
        chunk = min(slots, tuning().cache_chunk)
        zeros = jnp.zeros((-(-slots // chunk), batch, heads, chunk, dim), dtype)
        return LayerCache(zeros, zeros)

    def stored(self, new: KeysValues, slots: Int[Array, "batch beams"]) -> "LayerCache":
        """With each beam's new key and value in that beam's entry of `slots`."""
        _, batch, heads, size, _ = self.keys.shape
        chunk, place = jnp.divmod(slots[:, None], size)
        index = chunk, jnp.arange(batch)[:, None, None], jnp.arange(heads)[:, None], place

        def store(part: Array, rows: Heads) -> Array:
            return part.at[index].set(rows, unique_indices=True, mode="promise_in_bounds")

        return LayerCache(store(self.keys, new.keys), store(self.values, new.values))


def attend_to_cache(
    queries: Heads,
    cache: LayerCache,
    visible: Bool[Array, "batch beams slots"],
    prompt: tuple[KeysValues, Bool[Array, "batch memory"]] | None,
) -> Heads:
    """One softmax over each beam's slots and, in a decoder-only model, over the shared prompt."""
    chunks, size, sums = len(cache.keys), cache.keys.shape[-2], SoftmaxSums.empty(queries)
    if prompt:
        source, mask = prompt
        sums = sums.including(queries, source, mask[:, None])
    last_chunk = (visible.any((0, 1)) * jnp.arange(visible.shape[-1])).max() // size
    visible = jnp.pad(visible, [(0, 0), (0, 0), (0, -visible.shape[-1] % size)])

    def read_chunk(index: Array | int, sums: SoftmaxSums) -> SoftmaxSums:
        seen = jax.lax.dynamic_slice_in_dim(visible, index * size, size, 2)
        return sums.including(queries, KeysValues(cache.keys[index], cache.values[index]), seen)

    def read_first(count: int, sums: SoftmaxSums) -> SoftmaxSums:
        for index in range(count):
            sums = read_chunk(index, sums)
        return sums

    if chunks == 1:
        sums = read_chunk(0, sums)
    elif tuning().branches_over_cache:
        counts = [*(2**i for i in range((chunks - 1).bit_length())), chunks]  # 1, 2, 4, ..., all
        branch = (jnp.array(counts) <= last_chunk).sum()
        sums = jax.lax.switch(branch, [partial(read_first, count) for count in counts], sums)
    else:
        sums = jax.lax.fori_loop(0, last_chunk + 1, read_chunk, sums)
    return sums.output.astype(queries.dtype)
