"""The built-in encoders. Each maps `x` [batch, *tree, width] and its mask to a new `x`."""

from dataclasses import replace
from typing import ClassVar

import flax.linen as nn
from jaxtyping import Array

from algebra_jax.configuration.settings import ModelSettings
from algebra_jax.models.hierarchical import HierarchicalAttention
from algebra_jax.models.kernels.recompute import run_layer
from algebra_jax.models.layers import Dropout, FeedForward, layer_norm
from algebra_jax.models.levels import Padded

# The fields of a config's `model` section that every built-in layer reads.
LAYER_FIELDS = ("heads", "mlp_ratio", "dropout", "dtype", "remat", "fused_attention")


class EncoderLayer(nn.Module):
    """Hierarchical attention and a feed-forward block, each added to its input."""

    settings: ModelSettings

    @nn.compact
    def __call__(self, x: Array, levels: Padded, coordinates: Array | None) -> Array:
        s = self.settings
        attention = HierarchicalAttention(
            heads=s.heads,
            level_widths=s.level_widths,
            pooling=s.pooling,
            top_down=s.top_down,
            dtype=s.dtype,
            fused_attention=s.fused_attention,
            name="attention",
        )
        normed = layer_norm("norm")(x).astype(x.dtype)
        x = x + Dropout(s.dropout)(
            attention(normed, levels.mask, coordinates=coordinates, levels=levels)
        )
        return FeedForward(s.mlp_ratio, s.dropout, s.dtype, name="mlp")(x)


def _stack(
    settings: ModelSettings,
    name: str,
    layers: int,
    x: Array,
    levels: Padded,
    coordinates: Array | None = None,
) -> Array:
    for index in range(layers):
        layer = EncoderLayer(settings, name=f"{name}_{index}")
        x = run_layer(settings.remat, EncoderLayer.__call__, layer, x, levels, coordinates)
    return x


class FlatEncoder(nn.Module):
    """A standard transformer encoder, in which every leaf attends to every other."""

    settings: ModelSettings
    fields_read: ClassVar[tuple[str, ...]] = (*LAYER_FIELDS, "encoder_layers", "level_widths")

    @nn.compact
    def __call__(self, x: Array, mask: Array, coordinates: Array | None = None) -> Array:
        leaves, real = x.reshape(len(x), -1, x.shape[-1]), mask.reshape(len(x), -1)
        if coordinates is not None:
            coordinates = coordinates.reshape(*real.shape, -1)
        layers = self.settings.encoder_layers
        return _stack(self.settings, "layer", layers, leaves, Padded(real), coordinates).reshape(
            x.shape
        )


class HierarchicalEncoder(nn.Module):
    """The encoder of HATSolver-2 or HATSolver-3, on a tree of that depth."""

    settings: ModelSettings
    fields_read: ClassVar[tuple[str, ...]] = (*FlatEncoder.fields_read, "pooling", "top_down")

    @nn.compact
    def __call__(
        self, x: Array, mask: Array, coordinates: Array | None = None, levels: Padded | None = None
    ) -> Array:
        layers = self.settings.encoder_layers
        return _stack(self.settings, "layer", layers, x, levels or Padded(mask), coordinates)


class HiTransformer(nn.Module):
    """The baseline of the Gröbner paper's appendix C.3, with N = `encoder_layers`.

    It has N layers inside each equation, 2N among the equations' first tokens, and N more inside
    each equation.
    """

    settings: ModelSettings
    fields_read: ClassVar[tuple[str, ...]] = (*LAYER_FIELDS, "encoder_layers")

    @nn.compact
    def __call__(self, x: Array, mask: Array) -> Array:
        s, layers = replace(self.settings, level_widths=()), self.settings.encoder_layers
        (batch, equations), width = mask.shape[:2], x.shape[-1]
        real = mask.reshape(batch * equations, -1)
        local = _stack(s, "before", layers, x.reshape(*real.shape, width), Padded(real))
        first = local[:, 0].reshape(batch, equations, width)
        first = _stack(s, "system", 2 * layers, first, Padded(real[:, 0].reshape(batch, equations)))
        local = local.at[:, 0].set(first.reshape(-1, width))
        return _stack(s, "after", layers, local, Padded(real)).reshape(x.shape)
