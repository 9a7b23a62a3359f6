"""Runs a model on lists of prompts: batches them, decodes under `jit`, restores their order."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import loky
import numpy as np
from jaxtyping import Array

from algebra_jax.data import buckets
from algebra_jax.data.buckets import Batch, Shape
from algebra_jax.decoding import search
from algebra_jax.decoding.search import Decoded
from algebra_jax.models import Model, Parameters
from algebra_jax.tasks.base import Example, Prompt, Task
from algebra_jax.tasks.grammar import Grammar
from algebra_jax.tasks.trees import Features
from algebra_jax.tasks.vocabulary import END
from algebra_jax.training import devices

# What one CPU device takes on at once. An accelerator takes 16 times as much.
MAX_BEAMS, MAX_LEAVES = 128, 4096
MAX_STREAMS = 8


class _Program(NamedTuple):
    """What a compiled search depends on, besides the shapes of its arrays."""

    model: Model
    beams: int
    leaves: int  # no prompt has more

    def start(self, params: Parameters, prompt: Prompt) -> tuple[search.Step, Any, Any]:
        apply: Any = partial(self.model.apply, {"params": params})
        memory = apply(prompt, method="encode").compacted(self.leaves)
        shape = (len(prompt.mask), self.beams, self.model.max_answer_length)
        return partial(apply, memory, method="step"), self.model.empty_cache(*shape), shape


def _most_leaves(mask: np.ndarray) -> int:
    """In eighths of a large tree, much of which is padding that every step would read again."""
    size, step = mask[0].size, -(-mask[0].size // 8)
    most = int(mask.reshape(len(mask), -1).sum(1).max())
    return -(-most // step) * step if size >= MAX_LEAVES else size


@partial(jax.jit, static_argnums=0)
def _beam_search(
    program: _Program,
    params: Parameters,
    grammar: Grammar,
    prompt: Prompt,
    temperature: Array,
    stop: Array,
) -> Decoded:
    step, cache, shape = program.start(params, prompt)
    return search.beam_search(step, cache, grammar, shape, temperature, stop)


@partial(jax.jit, static_argnums=0)
def _sample(
    program: _Program,
    params: Parameters,
    grammar: Grammar,
    prompt: Prompt,
    temperature: Array,
    seeds: Array,
) -> Decoded:
    step, cache, shape = program.start(params, prompt)
    return search.sample(step, cache, grammar, shape, jax.vmap(jax.random.key)(seeds), temperature)


@partial(jax.jit, static_argnums=0)
def _teacher_forced(model: Model, params: Parameters, batch: Batch) -> Array:
    return jax.nn.log_softmax(jnp.asarray(model.apply({"params": params}, *batch)))


class Predictor:
    """A model with its parameters and task, on this host's devices."""

    def __init__(self, model: Model, params: Parameters, task: Task, grammar: bool = True) -> None:
        self.model, self.task = model, task
        self.mesh = devices.mesh_of(jax.local_devices())
        # A step's products are too small for cores to share, so each core takes a batch. Programs
        # that span devices must start in one order.
        one_cpu = jax.default_backend() == "cpu" and self.mesh.size == 1
        self._streams = min(loky.cpu_count(), MAX_STREAMS) if one_cpu else 1
        self.grammar = task.grammar if grammar else Grammar.unconstrained(task.vocabulary)
        local = params if jax.process_count() == 1 else devices.to_host(params)
        self.params, self._tables = jax.device_put(
            (local, self.grammar), devices.replicated(self.mesh)
        )

    def beam_search(
        self,
        prompts: Sequence[Features],
        width: int,
        temperature: float = 1.0,
        stop_token: int = END,
    ) -> list[Decoded]:
        def run(program: _Program, prompt: Prompt, _: list[int]) -> Decoded:
            return _beam_search(program, self.params, self._tables, prompt, temperature, stop_token)

        return self._decode(prompts, width, run)

    def sample(
        self,
        prompts: Sequence[Features],
        count: int,
        seeds: Sequence[int],
        temperature: float = 1.0,
    ) -> list[Decoded]:
        """A prompt's samples depend on its own seed, and not on its neighbours."""

        def run(program: _Program, prompt: Prompt, rows: list[int]) -> Decoded:
            own_seeds = np.array([seeds[row] for row in rows], np.uint32)
            return _sample(program, self.params, self._tables, prompt, temperature, own_seeds)

        return self._decode(prompts, count, run)

    def teacher_forced(self, examples: Sequence[Example]) -> list[np.ndarray]:
        """Log probabilities [length, vocabulary] at each place of each example's own answer."""
        results: dict[int, np.ndarray] = {}
        shapes = [buckets.shape_of(example) for example in examples]
        for rows, shape in self._batches(shapes, buckets.largest_shape(self.task), beams=8):
            batch = buckets.pad_examples([examples[row] for row in rows], shape, len(rows))
            scored = np.asarray(_teacher_forced(self.model, self.params, self._put(batch)))
            results |= {
                row: x[: len(examples[row].answer)] for row, x in zip(rows, scored, strict=True)
            }
        return [results[row] for row in range(len(examples))]

    def _put(self, tree: Any) -> Any:
        return jax.device_put(tree, devices.by_rows(self.mesh))

    def _decode(
        self, prompts: Sequence[Features], beams: int, run: Callable[..., Decoded]
    ) -> list[Decoded]:
        def decode(batch: tuple[list[int], Shape]) -> dict[int, Decoded]:
            rows, tree = batch
            prompt = buckets.pad_prompts([prompts[row] for row in rows], tree, len(rows))
            program = _Program(self.model, beams, _most_leaves(prompt.mask))
            tokens, scores = jax.device_get(run(program, self._put(prompt), rows))
            return {row: Decoded(tokens[i], scores[i]) for i, row in enumerate(rows)}

        shapes = [prompt.shape[:-1] for prompt in prompts]
        batches = self._batches(shapes, self.task.prompt_format.max_shape, beams)
        with ThreadPoolExecutor(self._streams) as threads:
            results = dict(pair for part in threads.map(decode, batches) for pair in part.items())
        return [results[row] for row in range(len(prompts))]

    def _batches(
        self, shapes: Sequence[Shape], limit: Shape, beams: int
    ) -> Iterator[tuple[list[int], Shape]]:
        """Rows of like size, largest first. A short batch repeats a row, to keep its shape."""
        depth = len(self.task.prompt_format.max_shape)
        scale = 1 if jax.default_backend() == "cpu" else 16
        needed = -(-len(shapes) // self.mesh.size)
        waiting = sorted(range(len(shapes)), key=lambda row: -np.prod(shapes[row][:depth]))
        while waiting:
            leaves = int(np.prod(buckets.coarse_shape([shapes[waiting[0]]], limit)[:depth]))
            fitting = max(
                min(scale * MAX_BEAMS // beams, scale * MAX_LEAVES // leaves, 2 * needed - 1), 1
            )
            size = self.mesh.size << (fitting.bit_length() - 1)
            rows, waiting = waiting[:size], waiting[size:]
            yield (
                rows + rows[-1:] * (size - len(rows)),
                buckets.coarse_shape([shapes[r] for r in rows], limit),
            )
