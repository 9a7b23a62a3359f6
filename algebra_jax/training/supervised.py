"""Supervised training: `jit` over a mesh, with gradients summed over microbatches."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from algebra_jax.configuration.settings import Settings
from algebra_jax.data.buckets import Batch
from algebra_jax.data.loader import Loader
from algebra_jax.data.workers import Workers
from algebra_jax.models import Model, Parameters
from algebra_jax.tasks.vocabulary import PAD
from algebra_jax.training import devices
from algebra_jax.training.checkpoints import Items
from algebra_jax.training.loop import Trainer
from algebra_jax.training.optimizer import learning_rate_schedule, make_optimizer
from algebra_jax.training.trained import parameter_shapes


class Totals(NamedTuple):
    """Sums over the answer tokens of a step's microbatches."""

    gradients: Parameters
    loss: Float[Array, ""]
    correct: Float[Array, ""]
    tokens: Float[Array, ""]


def answer_loss(
    model: Model, params: Parameters, batch: Batch, dropout: Array | None = None
) -> tuple[Array, Array]:
    """The summed negative log likelihood of the answers alone, and the count of right tokens."""
    rngs = {"dropout": dropout} if dropout is not None else {}
    logits = jnp.asarray(model.apply({"params": params}, *batch, rngs=rngs))
    targets, real = batch.answers.astype(jnp.int32), batch.answers != PAD
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, targets)
    return jnp.where(real, losses, 0).sum(), (real & (logits.argmax(-1) == targets)).sum()


def total_steps(settings: Settings, epoch_size: int) -> int:
    train = settings.train
    return math.ceil(train.epochs * epoch_size / train.batch_size) if train.epochs else train.steps


class SupervisedTrainer(Trainer):
    selection_metric, higher_is_better = "loss", False

    def __init__(self, settings: Settings, model: Model, loader: Loader, workers: Workers) -> None:
        super().__init__()
        self.settings, self.model, self.loader, self.workers = settings, model, loader, workers
        self.steps = total_steps(settings, loader.source.size)
        self.examples_per_step = settings.train.batch_size
        self.optimizer = make_optimizer(settings.train, self.steps)
        self.mesh = devices.mesh_of(jax.devices())
        params = parameter_shapes(model)
        self.optimizer_tree = jax.tree.structure(jax.eval_shape(self.optimizer.init, params))
        shard = settings.run.shard_parameters
        self.state_shapes = devices.placed(
            jax.eval_shape(self.first_state, params), self.mesh, shard
        )
        self.totals_shapes = devices.placed(jax.eval_shape(_zero_totals, params), self.mesh, shard)
        state, totals = devices.shardings((self.state_shapes, self.totals_shapes))
        self.accumulate = jax.jit(self._accumulate, donate_argnums=0, out_shardings=totals)
        self.apply = jax.jit(
            self._apply, donate_argnums=(0, 1), out_shardings=(state, totals, None)
        )

    def first_state(self, params: Parameters) -> Items:
        return {"params": params, "optimizer": jax.tree.leaves(self.optimizer.init(params))}

    def start(self, state: Items, step: int) -> None:
        self.state = state
        self.totals = jax.jit(_zero_totals, out_shardings=devices.shardings(self.totals_shapes))(
            state["params"]
        )
        self.batches: Iterator[Batch] = self.loader.batches(
            step, self.workers, self.dropped, jax.local_device_count(), devices.largest_of_hosts
        )

    def _accumulate(
        self, totals: Totals, params: Parameters, batch: Batch, seed: Array, number: Array
    ) -> Totals:
        key = jax.random.fold_in(jax.random.key(seed), number + 1)
        (loss, correct), gradients = jax.value_and_grad(answer_loss, 1, has_aux=True)(
            self.model, params, batch, key
        )
        return jax.tree.map(
            jnp.add, totals, Totals(gradients, loss, correct, (batch.answers != PAD).sum())
        )

    def _apply(
        self, state: Items, totals: Totals, step: Array
    ) -> tuple[Items, Totals, dict[str, Array]]:
        gradients = jax.tree.map(lambda g: g / totals.tokens, totals.gradients)
        moments = jax.tree.unflatten(self.optimizer_tree, state["optimizer"])
        updates, moments = self.optimizer.update(gradients, moments, state["params"])
        state = {
            "params": optax.apply_updates(state["params"], updates),
            "optimizer": jax.tree.leaves(moments),
        }
        metrics = {
            "loss": totals.loss / totals.tokens,
            "token_accuracy": totals.correct / totals.tokens,
            "gradient_norm": optax.tree.norm(gradients),
            "learning_rate": jnp.asarray(
                learning_rate_schedule(self.settings.train, self.steps)(step)
            ),
        }
        return state, _zero_totals(state["params"]), metrics

    def step(self, step: int) -> dict[str, Array]:
        count, rows = self.settings.train.microbatches, devices.by_rows(self.mesh)
        for number in range(step * count, (step + 1) * count):
            start = time.perf_counter()
            batch = next(self.batches)
            self.seconds_waiting += time.perf_counter() - start
            batch = jax.tree.map(lambda x: jax.make_array_from_process_local_data(rows, x), batch)
            self.totals = self.accumulate(
                self.totals, self.state["params"], batch, self.settings.seed, number
            )
        self.state, self.totals, metrics = self.apply(self.state, self.totals, step)
        return metrics


def _zero_totals(params: Parameters) -> Totals:
    return Totals(jax.tree.map(jnp.zeros_like, params), jnp.zeros(()), jnp.zeros(()), jnp.zeros(()))
