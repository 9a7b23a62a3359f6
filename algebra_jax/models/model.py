"""The model interface, and the two models that fill it in: decoder-only and encoder-decoder."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from algebra_jax.configuration.settings import ModelSettings
from algebra_jax.models.attention import KeysValues
from algebra_jax.models.cache import Pool
from algebra_jax.models.decoder import DecoderLayer
from algebra_jax.models.embeddings import POSITION_INIT, FeatureEmbedding, TreePositions
from algebra_jax.models.encoders import Encoder, HiTransformer
from algebra_jax.models.hierarchical import pool
from algebra_jax.models.layers import Dropout, Linear, layer_norm
from algebra_jax.tasks.base import Prompt, PromptFormat
from algebra_jax.tasks.vocabulary import START

Cache = tuple[Pool, ...]  # Separate arrays: XLA would copy a stacked one at every step.


class Memory(NamedTuple):
    """What each decoder layer knows of the prompt. It has no axis for beams."""

    layers: tuple[KeysValues, ...]
    mask: Bool[Array, "batch memory"]
    first_position: Int[Array, " batch"]

    def compacted(self, size: int) -> "Memory":
        """Without its padding, which attention ignores. No row may hold more than `size` places."""
        if size >= self.mask.shape[1]:
            return self
        kept = jnp.argsort(~self.mask)[:, :size]
        take = jax.vmap(lambda x, places: x[..., places, :])
        layers = jax.tree.map(lambda x: take(x, kept), self.layers)
        return Memory(layers, jnp.take_along_axis(self.mask, kept, 1), self.first_position)


class Model(nn.Module):
    """The decoder that all models share. A subclass says how a prompt becomes `Memory`."""

    settings: ModelSettings
    prompt_format: PromptFormat
    token_features: tuple[tuple[int, ...], ...]
    max_answer_length: int

    def setup_decoder(self, cross: bool, positions: int) -> None:
        s = self.settings
        sizes = tuple(int(size) for size in np.max(self.token_features, axis=0) + 1)
        self.tokens = FeatureEmbedding(sizes, s.width)
        if not self.prompt_format.uses_vocabulary:
            self.leaves = FeatureEmbedding(self.prompt_format.feature_sizes, s.width)
        table = self.param("position_embedding", POSITION_INIT, (positions, s.width))
        self.positions = jnp.asarray(table)  # A loaded model's parameters are NumPy arrays.
        layer = (
            nn.remat(DecoderLayer, methods=["__call__", "read_prompt"]) if s.remat else DecoderLayer
        )
        self.decoder = [layer(s, cross) for _ in range(s.decoder_layers)]
        self.dropout, self.norm = Dropout(s.dropout), layer_norm()
        self.head = Linear(len(self.token_features), s.dtype)

    def embed_tokens(self, tokens: Int[Array, "*shape"]) -> Float[Array, "*shape width"]:
        return self.tokens(jnp.array(self.token_features))[tokens]

    def embed_leaves(self, prompt: Prompt) -> Float[Array, "batch *tree width"]:
        if self.prompt_format.uses_vocabulary:
            return self.embed_tokens(jnp.asarray(prompt.features[..., 0], jnp.int32))
        return self.leaves(jnp.asarray(prompt.features, jnp.int32))

    def encode(self, prompt: Prompt) -> Memory:
        raise NotImplementedError

    def score(
        self, memory: Memory, answers: Int[Array, "batch rows length"]
    ) -> Float[Array, "batch rows length vocabulary"]:
        """The logits for each token of many answers, given the tokens before it."""
        length = answers.shape[-1]
        inputs = jnp.roll(answers.astype(jnp.int32), 1, -1).at[..., 0].set(START)
        causal = jnp.broadcast_to(jnp.tri(length, dtype=bool), (*answers.shape, length))
        return self.score_nodes(memory, inputs, jnp.arange(length), causal)

    def score_nodes(
        self,
        memory: Memory,
        tokens: Int[Array, "batch rows nodes"],
        depths: Int[Array, "#batch #rows nodes"],
        visible: Bool[Array, "batch rows nodes nodes"],
    ) -> Float[Array, "batch rows nodes vocabulary"]:
        """The logits after each node of prefix trees. A node sees itself and its ancestors."""
        places = self.positions[memory.first_position[:, None, None] + depths]
        x = self.dropout(self.embed_tokens(tokens) + places)
        for layer, remembered in zip(self.decoder, memory.layers, strict=True):
            x = layer(x, visible, remembered, memory.mask)
        return self.head(self.norm(x))

    @nn.nowrap
    def empty_cache(self, batch: int, beams: int, length: int) -> Cache:
        s = self.settings
        return (Pool.empty(batch, length * beams, s.heads, s.width // s.heads),) * s.decoder_layers

    def step(
        self,
        memory: Memory,
        cache: Cache,
        tokens: Int[Array, "batch beams"],
        position: Int[Array, ""],
        slots: Int[Array, "batch beams"],
        visible: Bool[Array, "batch beams slots"],
    ) -> tuple[Float[Array, "batch beams vocabulary"], Cache]:
        """The logits that follow one more token of each beam.

        Each token is cached in its beam's entry of `slots`. `visible` marks that slot, and those of
        the beam's earlier tokens.
        """
        x = self.embed_tokens(tokens) + self.positions[memory.first_position + position][:, None]
        updated = []
        for layer, cached, remembered in zip(self.decoder, cache, memory.layers, strict=True):
            x, cached = layer.step(x, cached, slots, visible, remembered, memory.mask)
            updated.append(cached)
        return self.head(self.norm(x)), tuple(updated)

    def __call__(
        self, prompt: Prompt, answers: Int[Array, "batch length"]
    ) -> Float[Array, "batch length vocabulary"]:
        return self.score(self.encode(prompt), answers[:, None])[:, 0]


class DecoderOnly(Model):
    """The decomposition paper's model (section 3.3): one causal stack reads and then writes."""

    def setup(self) -> None:
        self.setup_decoder(False, self.prompt_format.max_shape[0] + self.max_answer_length)

    def encode(self, prompt: Prompt) -> Memory:
        x = self.dropout(self.embed_leaves(prompt) + self.positions[: prompt.mask.shape[1]])
        layers = []
        for layer in self.decoder:
            x, remembered = layer.read_prompt(x, prompt.mask)
            layers.append(remembered)
        return Memory(tuple(layers), prompt.mask, prompt.mask.sum(-1))


class EncoderDecoder(Model):
    """A flat encoder, a HATSolver or a Hi-Transformer, under a decoder with cross-attention."""

    def setup(self) -> None:
        s = self.settings
        self.setup_decoder(True, self.max_answer_length)
        self.tree_positions = TreePositions(s, self.prompt_format.max_shape)
        self.encoder = HiTransformer(s) if s.name == "hi_transformer" else Encoder(s)
        self.encoder_norm = layer_norm()

    def encode(self, prompt: Prompt) -> Memory:
        mask = jnp.asarray(prompt.mask)
        x = self.dropout(self.embed_leaves(prompt) + self.tree_positions(mask.shape[1:]))
        x = self.encoder_norm(self.encoder(x, mask))
        if self.settings.memory == "pooled":
            x, mask = pool(x, mask, self.settings.pooling)
        x, mask = x.reshape(len(x), -1, x.shape[-1]), mask.reshape(len(x), -1)
        layers = tuple(layer.remember(x) for layer in self.decoder)
        return Memory(layers, mask, jnp.zeros(len(x), jnp.int32))
