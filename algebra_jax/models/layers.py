"""The layers that act on each position alone."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from algebra_jax.models.precision import types_of

Activations = Float[Array, "..."]  # [*positions, width]


class Linear(nn.Module):
    """A dense layer, in the types that `dtype` names."""

    features: int
    dtype: str = "float32"

    @nn.compact
    def __call__(self, x: Activations) -> Activations:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        operands, activations = types_of(self.dtype)
        rows = x.reshape(-1, x.shape[-1])  # On a CPU, XLA multiplies two dimensions fastest.
        y = jnp.dot(
            rows.astype(operands), kernel.astype(operands), preferred_element_type=activations
        )
        return (y + bias).astype(activations).reshape(*x.shape[:-1], self.features)


def layer_norm(name: str | None = None) -> nn.Module:
    """It computes in float32, and gives float32, whatever the type of its input."""
    return nn.LayerNorm(epsilon=1e-5, name=name)


class Dropout(nn.Module):
    """Active only when `apply` is given a "dropout" key."""

    rate: float

    @nn.compact
    def __call__(self, x: Activations) -> Activations:
        return nn.Dropout(self.rate, deterministic=not self.has_rng("dropout"))(x)


class FeedForward(nn.Module):
    """A residual block: normalise, widen, GELU, narrow."""

    mlp_ratio: int
    dropout: float
    dtype: str

    @nn.compact
    def __call__(self, x: Activations) -> Activations:
        width = x.shape[-1]
        wide = Linear(self.mlp_ratio * width, self.dtype, name="up")(layer_norm("norm")(x))
        return x + Dropout(self.dropout)(Linear(width, self.dtype, name="down")(nn.gelu(wide)))
