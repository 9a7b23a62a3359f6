"""From settings and a task to a model and its first parameters."""

from typing import Any

import jax
import numpy as np

from algebra_jax.configuration.settings import ModelSettings
from algebra_jax.models.model import DecoderOnly, EncoderDecoder, Model
from algebra_jax.tasks.base import Prompt, Task

Parameters = Any  # a tree of arrays


def build_model(settings: ModelSettings, task: Task) -> Model:
    kind = DecoderOnly if settings.name == "decoder_only" else EncoderDecoder
    token_features = tuple(map(tuple, task.vocabulary.features.tolist()))
    return kind(settings, task.prompt_format, token_features, task.max_answer_length)


def initial_parameters(model: Model, key: jax.Array) -> Parameters:
    tree = (1,) * (1 + len(model.prompt_format.max_shape))
    features = np.zeros((*tree, len(model.prompt_format.feature_sizes)), np.int16)
    prompt, answers = Prompt(features, np.ones(tree, bool)), np.zeros((1, 1), np.int16)
    # Given shapes alone, Flax skips the forward pass, and so there is little to compile.
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), (prompt, answers))
    return model.lazy_init(key, *shapes)["params"]
