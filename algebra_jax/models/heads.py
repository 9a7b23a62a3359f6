"""Arrays that are split into attention heads, and what every form of attention does with them."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Function = TypeVar("Function", bound=Callable)
Heads = Float[Array, "..."]  # [*nodes, heads, length, dim]
# The score of a hidden key. It is finite, so that a query that sees no key gets an average, which
# nothing uses, instead of NaN.
MASKED = -1e30


class KeysValues(NamedTuple):
    keys: Heads
    values: Heads


def lift(function: Function, axes: int) -> Function:
    """Makes a function of one node's arrays work on this many more leading axes."""
    for _ in range(axes):
        function = jax.vmap(function)
    return function


def split_heads(x: Float[Array, "*nodes length width"], heads: int) -> Heads:
    return x.reshape(*x.shape[:-1], heads, -1).swapaxes(-2, -3)


def merge_heads(x: Heads) -> Float[Array, "*nodes length width"]:
    return x.swapaxes(-2, -3).reshape(*x.shape[:-3], x.shape[-2], -1)


def attention_scores(
    queries: Heads, keys: Heads, precision: jax.lax.Precision | None = None
) -> Float[Array, "*nodes heads queries keys"]:
    """Q·Kᵀ / √d, in float32."""
    scaled = queries * queries.shape[-1] ** -0.5
    return jnp.einsum(
        "...qd,...kd->...qk", scaled, keys, precision=precision, preferred_element_type=jnp.float32
    )
