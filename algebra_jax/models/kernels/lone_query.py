"""Cross-attention for a single query, which reads the encoder's output and no keys or values.

One query does so little with each key that reading them takes all the time. But the keys X·K + k
and the values X·V + v of every layer come from one array X, so the query can be projected instead:

    softmax(q·(X·K + k)ᵀ)·(X·V + v) = (softmax((q·Kᵀ)·Xᵀ)·X)·V + v

With several heads or beams the products take the time, and this gains nothing.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from algebra_jax.hardware.tuning import tuning
from algebra_jax.models.heads import MASKED


def pays_to_read_encoded(queries: int, mask: Bool[Array, "batch memory"]) -> bool:
    return queries == 1 and mask.shape[1] >= tuning().many_keys


def attend_to_encoded(
    query: Float[Array, "batch 1 width"],
    key_kernel: Float[Array, "width width"],
    encoded: Float[Array, "batch width memory"],
    mask: Bool[Array, "batch memory"],
) -> Float[Array, "batch 1 width"]:
    """softmax((q·Kᵀ)·Xᵀ / √d)·X, to which the caller applies the values' layer."""
    projected = query @ key_kernel.T * query.shape[-1] ** -0.5
    weights = jax.nn.softmax(jnp.where(mask[:, None], projected @ encoded, MASKED))
    return (encoded @ weights.mT).mT
