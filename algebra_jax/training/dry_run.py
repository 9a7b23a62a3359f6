"""What a run would need, from shapes alone: nothing is compiled or allocated."""

import math
import tempfile
from collections import Counter
from functools import partial
from typing import Any

import jax
import numpy as np
from etils import epath

from algebra_jax.configuration.conversion import samplers
from algebra_jax.configuration.settings import Settings
from algebra_jax.data import buckets, problem_sets
from algebra_jax.data.buckets import Batch, Shape
from algebra_jax.data.workers import Workers
from algebra_jax.models import Model, build_model
from algebra_jax.tasks.base import Example, Prompt
from algebra_jax.training import devices
from algebra_jax.training.optimizer import make_optimizer
from algebra_jax.training.supervised import answer_loss, total_steps
from algebra_jax.training.trained import parameter_shapes

SAMPLES = 400  # over all datasets


def activation_bytes(model: Model, shape: Shape, rows: int) -> int:
    """What the backward pass keeps, before XLA fuses any of it away."""
    tree, abstract = (rows, *shape[:-1]), jax.ShapeDtypeStruct
    features = abstract((*tree, len(model.prompt_format.feature_sizes)), np.int16)
    batch = Batch(Prompt(features, abstract(tree, bool)), abstract((rows, shape[-1]), np.int16))

    def backward(params: Any, batch: Batch) -> Any:
        return jax.vjp(partial(answer_loss, model, batch=batch), params, has_aux=True)[1]

    return sum(
        x.size * x.dtype.itemsize
        for x in jax.tree.leaves(jax.eval_shape(backward, parameter_shapes(model), batch))
    )


def describe(settings: Settings) -> str:
    devices.require_accelerator(settings.run.accelerator)
    if settings.trainer == "baselines":
        names = ", ".join(settings.eval.baselines)
        return f"No model: {names} on {settings.eval.problems:,} problems of each dataset."
    model = build_model(settings.model, settings.task)
    train, count = settings.train, jax.device_count()
    params, dropped = parameter_shapes(model), Counter[str]()
    samples, epoch = _samples(settings, dropped)
    if settings.trainer == "bgrpo":
        steps, batch = settings.bgrpo.steps, settings.bgrpo.problems * settings.bgrpo.group
        rows, state = batch, [params] * 5  # with the reference, gradients and Adam's two moments
    else:
        steps, batch = total_steps(settings, epoch), train.batch_size
        rows = batch // train.microbatches
        state = [params] * 3 + [jax.eval_shape(make_optimizer(train, steps).init, params)]
    shard = settings.run.shard_parameters and settings.trainer == "supervised"
    placed = jax.tree.leaves(devices.placed(state, devices.mesh_of(jax.devices()), shard))
    state_bytes = sum(math.prod(x.sharding.shard_shape(x.shape)) * x.dtype.itemsize for x in placed)
    lines = [
        f"Parameters: {sum(x.size for x in jax.tree.leaves(params)):,} ({settings.model.name})",
        f"Devices: {count} {jax.default_backend()}, on {jax.process_count()} host(s)",
        f"Steps: {steps:,} of {batch:,} examples",
    ]
    tokens, limit = [], buckets.largest_shape(settings.task)
    for name, examples in samples.items():
        shapes = [buckets.shape_of(example) for example in examples]
        plan = buckets.plan_buckets(shapes, settings.data.buckets, limit)
        padded = np.mean(
            [
                math.prod(s[:-1]) + s[-1]
                for s in (plan[buckets.bucket_index(x, plan)] for x in shapes)
            ]
        )
        tokens.append(np.mean([(e.prompt[..., 0] >= 0).sum() + len(e.answer) for e in examples]))
        lines += [
            f"Dataset {name}: {tokens[-1]:,.0f} tokens an example, "
            f"padding {1 - tokens[-1] / padded:.0%}",
            f"  shapes (prompt + answer): {', '.join(map(_spell, plan))}",
        ]
    lines += [
        f"Dropped while drawing {SAMPLES} samples: {number}, as {cause}"
        for cause, number in dropped.items()
    ]
    activations = activation_bytes(model, limit, -(-rows // count))
    return "\n".join([
        *lines,
        f"Tokens in all: about {steps * batch * np.mean(tokens):,.0f}",
        f"Memory per device: {state_bytes / 2**20:,.0f} MiB of state, and up to "
        f"{activations / 2**20:,.0f} MiB of activations at the largest shape, {_spell(limit)}",
    ])  # fmt: skip


def _spell(shape: Shape) -> str:
    return f"{'×'.join(map(str, shape[:-1]))} + {shape[-1]}"


def _samples(settings: Settings, dropped: Counter[str]) -> tuple[dict[str, list[Example]], int]:
    """Some examples of each dataset, and the size of an epoch."""
    names = samplers(settings.task, settings.data.datasets)
    with tempfile.TemporaryDirectory() as folder:
        problem_sets.prepare_file(settings, epath.Path(folder), Workers())
        source = problem_sets.training_source(settings, epath.Path(folder))
        indices = range(-(-SAMPLES // len(names)))
        return {
            name: [source.example(d, i, dropped) for i in indices] for d, name in enumerate(names)
        }, source.size
