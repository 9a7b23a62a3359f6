"""Chooses the fastest way to compute an attention, from its shapes and the kind of device."""

import math
from collections.abc import Callable
from itertools import pairwise

import jax.numpy as jnp
from jaxtyping import Array, Bool

from algebra_jax.hardware.tuning import tuning
from algebra_jax.models.heads import Heads, KeysValues
from algebra_jax.models.kernels.fused import fused_attention, suits_cudnn
from algebra_jax.models.kernels.query_blocks import by_blocks_of_queries

Attend = Callable[[Heads, KeysValues, Array], Heads]


def faster_attention(
    plain: Attend,
    queries: Heads,
    source: KeysValues,
    visible: Bool[Array, "*nodes #queries keys"],
    *,
    causal: bool,
    fused: bool,
) -> Heads:
    """What `plain` gives, under a causal mask too if that is asked for."""
    if fused and tuning().fused_kernel == "cudnn" and suits_cudnn(queries, source, visible):
        return fused_attention(queries, source, visible, causal, "cudnn")
    # XLA's version holds all the scores at once, so a large attention does without it.
    if fused and tuning().fused_kernel != "none" and _blocks_needed(queries, source) == 1:
        return fused_attention(queries, source, visible, causal, "xla")
    if causal:
        return _in_bands(plain, queries, source, visible)
    return _within_memory(plain, queries, source, visible)


def _blocks_needed(queries: Heads, source: KeysValues) -> int:
    scores = math.prod(queries.shape[:-1]) * source.keys.shape[-2]
    return math.ceil(scores / tuning().attention_scores)


def _within_memory(plain: Attend, queries: Heads, source: KeysValues, visible: Array) -> Heads:
    if (blocks := _blocks_needed(queries, source)) > 1:
        return by_blocks_of_queries(plain, queries, source, visible, blocks)
    return plain(queries, source, visible)


def _in_bands(plain: Attend, queries: Heads, source: KeysValues, visible: Array) -> Heads:
    """Causal attention. Each band of queries skips the keys after it, which it cannot see."""
    length = queries.shape[-2]
    visible = visible & jnp.tri(length, dtype=bool)

    def attend(start: int, end: int) -> Heads:
        earlier = KeysValues(source.keys[..., :end, :], source.values[..., :end, :])
        band = queries[..., start:end, :]
        return _within_memory(plain, band, earlier, visible[..., start:end, :end])

    bands = min(max(length // tuning().least_band, 1), tuning().max_bands)
    edges = [length * band // bands for band in range(bands + 1)]
    return jnp.concatenate([attend(start, end) for start, end in pairwise(edges)], -2)
