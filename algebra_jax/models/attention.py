"""Attention among the children of one node, which `vmap` lifts over all the nodes of a level."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from algebra_jax.models.heads import MASKED, Heads, KeysValues, attention_scores, lift
from algebra_jax.models.kernels.choice import faster_attention


def node_weights(
    queries: Float[Array, "heads queries dim"],
    keys: Float[Array, "heads keys dim"],
    visible: Bool[Array, "#queries keys"],
    precision: jax.lax.Precision | None = None,
) -> Float[Array, "heads queries keys"]:
    return jax.nn.softmax(jnp.where(visible, attention_scores(queries, keys, precision), MASKED))


def node_attention(
    queries: Heads, source: KeysValues, visible: Array, precision: jax.lax.Precision | None = None
) -> Heads:
    """Att(Q, K, V) = softmax(Q·Kᵀ / √d)·V, of the Gröbner paper's section 2.1."""
    weights = node_weights(queries, source.keys, visible, precision)
    return jnp.matmul(weights.astype(source.values.dtype), source.values, precision=precision)


class Attention(nn.Module):
    """`node_attention` in every node, or a kernel that gives the same result. It has no parameters.

    Under `apply(..., mutable="attention")` it also keeps its weights, for the attention maps.
    """

    fused: bool = False
    precision: jax.lax.Precision | None = None

    def __call__(
        self,
        queries: Heads,
        source: KeysValues,
        visible: Bool[Array, "*nodes #queries keys"],
        causal: bool = False,
    ) -> Heads:
        """`visible` says which keys each query sees, or in one row which keys all of them see.

        With `causal`, a query sees no later key either, and the real keys must come first.
        """
        axes = queries.ndim - 3
        plain = lift(partial(node_attention, precision=self.precision), axes)
        if self.is_mutable_collection("attention") and not self.is_initializing():
            if causal:
                visible = visible & jnp.tri(queries.shape[-2], dtype=bool)
            weights = lift(partial(node_weights, precision=self.precision), axes)
            self.sow("attention", "weights", weights(queries, source.keys, visible))
            return plain(queries, source, visible)
        fused = self.fused and self.precision is None
        return faster_attention(plain, queries, source, visible, causal=causal, fused=fused)
