"""Attention that reads its keys a block at a time, and stops after the last that matters."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from algebra_jax.hardware.tuning import tuning
from algebra_jax.models.heads import MASKED, Heads, KeysValues, attention_scores


class SoftmaxSums(NamedTuple):
    """Attention over the keys that have been read so far, in float32.

    Attributes:
        top: Each query's highest score.
        weights: The sum of exp(score - top).
        values: The sum of the values, each times its exp(score - top).
    """

    top: Float[Array, "batch heads queries 1"]
    weights: Float[Array, "batch heads queries 1"]
    values: Heads

    @staticmethod
    def empty(queries: Heads) -> "SoftmaxSums":
        zeros = jnp.zeros_like(queries[..., :1], jnp.float32)
        return SoftmaxSums(zeros + MASKED, zeros, jnp.zeros_like(queries, jnp.float32))

    def including(
        self, queries: Heads, source: KeysValues, visible: Bool[Array, "batch #queries keys"]
    ) -> "SoftmaxSums":
        scores = _scores(queries, source, visible)
        top = jnp.maximum(self.top, scores.max(-1, keepdims=True))
        old, new = jnp.exp(self.top - top), jnp.exp(scores - top)
        weights = old * self.weights + new.sum(-1, keepdims=True)
        values = jnp.matmul(
            new.astype(source.values.dtype), source.values, preferred_element_type=jnp.float32
        )
        return SoftmaxSums(top, weights, old * self.values + values)

    @property
    def output(self) -> Heads:
        return self.values / self.weights


def _scores(queries: Heads, source: KeysValues, visible: Array) -> Array:
    return jnp.where(visible[:, None], attention_scores(queries, source.keys), MASKED)


def pays_to_skip_padding(queries: Heads, mask: Bool[Array, "batch keys"]) -> bool:
    return queries.shape[-2] >= tuning().many_queries and mask.shape[1] >= tuning().many_keys


def attend_without_padding(
    queries: Heads, source: KeysValues, mask: Bool[Array, "batch keys"]
) -> Heads:
    """Moves the real keys to the front, and reads as many blocks as the fullest row has."""
    dtype = queries.dtype
    queries, source = jax.tree.map(lambda x: x.astype(jnp.float32), (queries, source))
    (batch, size), block = mask.shape, tuning().memory_block
    order = jnp.pad(jnp.argsort(~mask), [(0, 0), (0, -size % block)])
    real = jnp.arange(order.shape[1]) < mask.sum(1, keepdims=True)
    take = jax.vmap(lambda x, places: x[:, places], (0, 0))
    blocks = (jnp.moveaxis(take(x, order.reshape(batch, -1, block)), 2, 0) for x in source)
    real = real.reshape(batch, -1, 1, block).swapaxes(0, 1)
    return _attend(queries, KeysValues(*blocks), real).astype(dtype)


# JAX cannot differentiate a loop whose length depends on the data, so the gradient is written out.
@jax.custom_vjp
def _attend(queries: Heads, blocks: KeysValues, real: Bool[Array, "blocks batch 1 block"]) -> Heads:
    return _forward(queries, blocks, real)[0]


def _blocks_in_use(real: Array) -> Array:
    return jnp.maximum(real.any((1, 2, 3)).sum(), 1)


def _forward(queries: Heads, blocks: KeysValues, real: Array) -> tuple[Heads, tuple]:
    def read(index: Array, sums: SoftmaxSums) -> SoftmaxSums:
        return sums.including(queries, KeysValues(*(x[index] for x in blocks)), real[index])

    sums = jax.lax.fori_loop(0, _blocks_in_use(real), read, SoftmaxSums.empty(queries))
    return sums.output, (queries, blocks, real, sums)


def _backward(saved: tuple, gradient: Heads) -> tuple[Heads, KeysValues, None]:
    queries, blocks, real, sums = saved
    gradient = gradient / sums.weights
    mean = (gradient * sums.output).sum(-1, keepdims=True)
    scale = queries.shape[-1] ** -0.5

    def read(index: Array, totals: tuple[Heads, KeysValues]) -> tuple[Heads, KeysValues]:
        source = KeysValues(*(x[index] for x in blocks))
        weights = jnp.exp(_scores(queries, source, real[index]) - sums.top) * real[index][:, None]
        of_scores = weights * (gradient @ source.values.mT - mean) * scale
        of_block = (queries.mT @ of_scores).mT, (gradient.mT @ weights).mT
        stored = (x.at[index].set(part) for x, part in zip(totals[1], of_block, strict=True))
        return totals[0] + of_scores @ source.keys, KeysValues(*stored)

    zeros = jax.tree.map(jnp.zeros_like, (queries, blocks))
    of_queries, of_blocks = jax.lax.fori_loop(0, _blocks_in_use(real), read, zeros)
    return of_queries, of_blocks, None


_attend.defvjp(_forward, _backward)
