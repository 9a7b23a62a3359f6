"""Embeddings of integer features, and of places in a tree."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from algebra_jax.configuration.settings import ModelSettings
from algebra_jax.models.layers import Linear

POSITION_INIT = nn.initializers.normal(0.3)


class FeatureEmbedding(nn.Module):
    """The sum of one learned vector for each feature's value."""

    sizes: tuple[int, ...]
    width: int

    @nn.compact
    def __call__(
        self, features: Int[Array, "*positions features"]
    ) -> Float[Array, "*positions width"]:
        init = nn.initializers.normal(len(self.sizes) ** -0.5)
        table = self.param("embedding", init, (sum(self.sizes), self.width))
        if len(self.sizes) == 1:
            return jnp.asarray(table)[features[..., 0]]
        # One product with a multi-hot matrix beats a gather, and a scatter back, for each feature.
        flat = features.reshape(-1, len(self.sizes))
        hot = jnp.concatenate([jax.nn.one_hot(flat[:, i], n) for i, n in enumerate(self.sizes)], -1)
        return (hot @ table).reshape(*features.shape[:-1], self.width)


class TreePositions(nn.Module):
    """Section 3.5: a table for each axis, whose rows are summed, or concatenated and projected."""

    settings: ModelSettings
    max_shape: tuple[int, ...]

    @nn.compact
    def __call__(self, shape: tuple[int, ...]) -> Float[Array, "*tree width"]:
        s, total = self.settings, jnp.zeros(())
        for axis, (size, limit) in enumerate(zip(shape, self.max_shape, strict=True)):
            rows = self.param(f"embedding_{axis}", POSITION_INIT, (limit, s.width))[:size]
            if s.positions == "concat":
                # Projecting a concatenation is the same as projecting each part and summing.
                rows = Linear(s.width, s.dtype, name=f"projection_{axis}")(rows)
            total = total + rows.reshape(size, *[1] * (len(shape) - 1 - axis), s.width)
        return total
