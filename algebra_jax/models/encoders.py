"""Encoders: flat or hierarchical stacks of one layer, and the Hi-Transformer."""

import flax.linen as nn

from algebra_jax.configuration.settings import ModelSettings
from algebra_jax.models.hierarchical import HierarchicalAttention, Tree, TreeMask
from algebra_jax.models.layers import Dropout, FeedForward, layer_norm


class EncoderLayer(nn.Module):
    settings: ModelSettings

    @nn.compact
    def __call__(self, x: Tree, mask: TreeMask) -> Tree:
        attention = HierarchicalAttention(self.settings, name="attention")
        x = x + Dropout(self.settings.dropout)(attention(layer_norm("norm")(x), mask))
        return FeedForward(self.settings, name="mlp")(x)


def _stack(settings: ModelSettings, name: str, layers: int, x: Tree, mask: TreeMask) -> Tree:
    layer = nn.remat(EncoderLayer) if settings.remat else EncoderLayer
    for index in range(layers):
        x = layer(settings, name=f"{name}_{index}")(x, mask)
    return x


class Encoder(nn.Module):
    """A standard encoder on a flat prompt; HATSolver-2 or HATSolver-3 on a tree of that depth."""

    settings: ModelSettings

    @nn.compact
    def __call__(self, x: Tree, mask: TreeMask) -> Tree:
        return _stack(self.settings, "layer", self.settings.encoder_layers, x, mask)


class HiTransformer(nn.Module):
    """Appendix C.3: N layers in each equation, 2N among their first tokens, and N in each again."""

    settings: ModelSettings

    @nn.compact
    def __call__(self, x: Tree, mask: TreeMask) -> Tree:
        s, layers = self.settings, self.settings.encoder_layers
        batch, equations = mask.shape[:2]
        local_mask = mask.reshape(batch * equations, -1)
        local = _stack(s, "before", layers, x.reshape(*local_mask.shape, s.width), local_mask)
        first = local[:, 0].reshape(batch, equations, s.width)
        first = _stack(s, "system", 2 * layers, first, local_mask[:, 0].reshape(batch, equations))
        local = local.at[:, 0].set(first.reshape(-1, s.width))
        return _stack(s, "after", layers, local, local_mask).reshape(x.shape)
