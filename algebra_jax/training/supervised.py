"""Supervised training: `jit` over a mesh, with gradients summed over microbatches.

Each device keeps totals of its own, and they are summed across the devices once an update.
"""

import abc
import math
import time
from collections.abc import Iterator
from functools import cached_property, partial
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from algebra_jax.data import buckets, problem_sets
from algebra_jax.data.buckets import Batch, Shape
from algebra_jax.data.loader import Loader
from algebra_jax.hardware import devices, memory
from algebra_jax.hardware.flops import count_flops
from algebra_jax.hardware.tuning import tuning
from algebra_jax.models import Model, Parameters
from algebra_jax.tasks.vocabulary import PAD
from algebra_jax.training.optimizer import (
    apply_gradients,
    first_moments,
    learning_rate_schedule,
    make_optimizer,
)
from algebra_jax.training.trainer import Run, State, Trainer


class Totals(NamedTuple):
    """Sums over the answer tokens of a step so far. Each array starts with an axis of devices."""

    gradients: Parameters
    loss: Float[Array, " devices"]
    correct: Float[Array, " devices"]
    tokens: Float[Array, " devices"]


def answer_loss(
    model: Model, params: Parameters, batch: Batch, dropout: Array | None = None
) -> tuple[Array, Array]:
    """The summed negative log likelihood of the answers alone, and the count of right tokens."""
    rngs = {"dropout": dropout} if dropout is not None else {}
    logits = jnp.asarray(model.apply({"params": params}, *batch, rngs=rngs), jnp.float32)
    targets, real = batch.answers.astype(jnp.int32), batch.answers != PAD
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, targets)
    return jnp.where(real, losses, 0).sum(), (real & (logits.argmax(-1) == targets)).sum()


class GradientTrainer(Trainer):
    """Descends `loss` on the batches that `batches_from` gives.

    Attributes:
        most_positions: The most leaves and tokens in one device's backward pass. A microbatch with
            more is cut into *pieces* of equal size, whose gradients are summed.
    """

    shards_parameters: ClassVar[bool] = True
    microbatches, packed = 1, False

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.most_positions = tuning().training_positions
        # Sharded parameters have sharded gradients, and then all the devices share one total.
        self._own_totals = self.mesh.size > 1 and not self.settings.run.shard_parameters
        shapes = jax.eval_shape(self._zero_totals, self.state_shapes["params"])
        if self._own_totals:
            self.totals_shapes = devices.with_sharding(shapes, devices.by_rows(self.mesh))
        else:
            self.totals_shapes = self.placed(shapes)
        state, totals = devices.shardings((self.state_shapes, self.totals_shapes))
        accumulate = self._accumulate
        if self._own_totals:
            accumulate = devices.on_each_device(accumulate, self.mesh, shared=2)
        self.accumulate = jax.jit(accumulate, donate_argnums=2, out_shardings=totals)
        self.apply = jax.jit(
            self._apply, donate_argnums=(0, 1), out_shardings=(state, totals, None)
        )
        self._flops_by_shape: dict[Any, float] = {}

    @abc.abstractmethod
    def batches_from(self, step: int) -> Iterator[Batch]:
        """This host's rows of each microbatch."""

    def loss(self, params: Parameters, batch: Batch, dropout: Array) -> tuple[Array, Array]:
        """A sum over the batch's answer tokens, and the count of those that it gets right."""
        return answer_loss(self.model, params, batch, dropout)

    def first_state(self, params: Parameters) -> State:
        moments = first_moments(self.optimizer_settings(self.settings), params)
        return {"params": params, "optimizer": moments}

    def start(self, state: State, step: int) -> None:
        self.state, self.batches = state, self.batches_from(step)
        zeros = jax.jit(self._zero_totals, out_shardings=devices.shardings(self.totals_shapes))
        self.totals = zeros(state["params"])

    def _zero_totals(self, params: Parameters) -> Totals:
        count = self.mesh.size if self._own_totals else 1
        gradients = jax.tree.map(lambda x: jnp.zeros((count, *x.shape), x.dtype), params)
        return Totals(gradients, jnp.zeros(count), jnp.zeros(count), jnp.zeros(count))

    def _accumulate(
        self, params: Parameters, counters: Array, totals: Totals, batch: Batch
    ) -> Totals:
        """`counters` are the seed and the numbers of the microbatch and the piece, for dropout."""
        key = jax.random.fold_in(jax.random.key(counters[0]), counters[1] + 1)
        key = jax.random.fold_in(key, counters[2])
        if self._own_totals:
            key = jax.random.fold_in(key, jax.lax.axis_index(devices.AXIS))
        (loss, correct), gradients = jax.value_and_grad(self.loss, has_aux=True)(params, batch, key)
        tokens = (batch.answers != PAD).sum()
        return jax.tree.map(jnp.add, totals, Totals(gradients, loss, correct, tokens))

    def _apply(
        self, state: State, totals: Totals, step: Array
    ) -> tuple[State, Totals, dict[str, Array]]:
        summed = jax.tree.map(lambda x: x.sum(0), totals)
        settings, tokens = self.optimizer_settings(self.settings), jnp.maximum(summed.tokens, 1)
        gradients = jax.tree.map(lambda g: g / tokens, summed.gradients)
        params, moments = apply_gradients(
            make_optimizer(settings, self.steps), state["params"], state["optimizer"], gradients
        )
        metrics = {
            "loss": summed.loss / tokens,
            "token_accuracy": summed.correct / tokens,
            "gradient_norm": optax.tree.norm(gradients),
            "learning_rate": jnp.asarray(learning_rate_schedule(settings, self.steps)(step)),
        }
        return state | {"params": params, "optimizer": moments}, self._zero_totals(params), metrics

    def step(self, step: int) -> dict[str, Any]:
        rows, everywhere = devices.by_rows(self.mesh), devices.replicated(self.mesh)

        def put(tree: Any, sharding: Any) -> Any:
            return jax.tree.map(partial(jax.make_array_from_process_local_data, sharding), tree)

        for microbatch in range(step * self.microbatches, (step + 1) * self.microbatches):
            start = time.perf_counter()
            batch = next(self.batches)
            self.seconds_waiting += time.perf_counter() - start
            for index, piece in enumerate(self._pieces(batch)):
                counters = put(
                    np.array([self.settings.seed, microbatch, index], np.int32), everywhere
                )
                arguments = (self.state["params"], counters, self.totals, put(piece, rows))
                self.flops += self._flops_of(*arguments)
                self.totals = self.accumulate(*arguments)
        number = put(np.int32(step), everywhere)
        self.state, self.totals, metrics = self.apply(self.state, self.totals, number)
        return metrics

    def _flops_of(self, params: Parameters, counters: Array, totals: Totals, batch: Batch) -> float:
        shape = (batch.prompt.mask.shape, batch.answers.shape)
        if shape not in self._flops_by_shape:
            traced = self.accumulate.trace(params, counters, totals, batch)
            self._flops_by_shape[shape] = count_flops(traced.jaxpr)
        return self._flops_by_shape[shape]

    def _rows_at_once(self, rows: int, positions: int) -> int:
        """The largest divisor of one device's rows that keeps a piece within `most_positions`."""
        fitting = range(min(rows, self.most_positions // positions), 1, -1)
        return next((count for count in fitting if rows % count == 0), 1)

    def _pieces(self, batch: Batch) -> Iterator[Batch]:
        local, rows = jax.local_device_count(), len(batch.answers)
        positions = batch.prompt.mask[0].size + batch.answers.shape[1]
        size = local * self._rows_at_once(rows // local, positions)
        for start in range(0, rows, size):
            yield jax.tree.map(itemgetter(slice(start, start + size)), batch)

    def _largest_piece(self) -> tuple[int, int, Shape]:
        """One device's rows, the leaves and tokens in each, and their shape."""
        task = self.settings.task
        shape = buckets.largest_shape(task, buckets.rows_for_limit(task, self.packed))
        rows = math.ceil(self.examples_per_step / self.microbatches / self.mesh.size)
        positions = math.prod(shape[:-1]) + shape[-1]
        return self._rows_at_once(rows, positions), positions, shape

    def _trace(self, rows: int, shape: Shape) -> jax.stages.Traced:
        batch = buckets.empty_batch(self.settings.task, shape, rows * self.mesh.size, self.packed)
        return self.accumulate.trace(
            self.state_shapes["params"],
            devices.with_sharding(np.zeros(3, np.int32), devices.replicated(self.mesh)),
            self.totals_shapes,
            devices.with_sharding(batch, devices.by_rows(self.mesh)),
        )

    def trace_largest_step(self) -> jax.stages.Traced:
        rows, _, shape = self._largest_piece()
        return self._trace(rows, shape)

    def trace_update(self) -> jax.stages.Traced:
        step = devices.with_sharding(np.int32(0), devices.replicated(self.mesh))
        return self.apply.trace(self.state_shapes, self.totals_shapes, step)

    def flops_for(self, prompt: tuple[int, ...], answer_length: int) -> float:
        return count_flops(self._trace(1, (*prompt, answer_length)).jaxpr) / self.mesh.size

    def use_less_memory(self) -> bool:
        rows, positions, _ = self._largest_piece()
        self.most_positions = max(rows // 2, 1) * positions
        return rows > 1

    @property
    def idle_bytes(self) -> int:
        return memory.tree_bytes(self.state_shapes["optimizer"])


class SupervisedTrainer(GradientTrainer):
    """Trains on labels. A subclass may override `loss`, which gets one device's rows at a time."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.microbatches, self.packed = run.settings.train.microbatches, run.model.reads_packed

    @cached_property
    def loader(self) -> Loader:
        source = problem_sets.training_source(self.settings, self.run.directory)
        hosts = jax.process_index(), jax.process_count()
        return Loader.plan(self.settings, source, self.run.workers, *hosts, self.packed)

    @cached_property
    def steps(self) -> int:
        if not self.settings.train.epochs:
            return self.settings.train.steps
        source = problem_sets.training_source(self.settings, self.run.directory)
        return self.settings.train.total_steps(source.size)

    def batches_from(self, step: int) -> Iterator[Batch]:
        return self.loader.batches(
            step, self.run.workers, self.dropped, jax.local_device_count(), devices.largest_of_hosts
        )
