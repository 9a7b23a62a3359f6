"""One step of BGRPO, from top to bottom: roll out, reward, advantage, equation 2, `pmap`.

A *group* is the answers that the model gives to one problem. With `bgrpo.rollout = "sample"` they
are samples instead of a beam, and this is GRPO.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from algebra_jax.configuration import parts
from algebra_jax.configuration.settings import BgrpoSettings
from algebra_jax.hardware.devices import AXIS
from algebra_jax.models import Parameters
from algebra_jax.training.bgrpo.batching import Batcher
from algebra_jax.training.bgrpo.policy import GroupBatch, PerToken, Policy
from algebra_jax.training.exploration import ExploringTrainer
from algebra_jax.training.optimizer import apply_gradients, make_optimizer
from algebra_jax.training.rewards import Group, checked_rewards
from algebra_jax.training.trainer import Run, State

Statistics = dict[str, Any]


class Bgrpo(ExploringTrainer):
    """The algorithm as published. Its state is `params`, the fixed `reference` and `optimizer`."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.bgrpo = run.settings.bgrpo
        self.reward = parts.find("reward", self.bgrpo.reward)
        self.policy = Policy(self.model, run.settings.task.grammar, self.bgrpo.temperature)
        self.batcher = Batcher(self.policy, self.bgrpo)

    def step(self, step: int) -> Statistics:
        groups = self.explorer.roll_out(self.state["params"], step)
        groups = [group._replace(rewards=self.rewards(group)) for group in groups]
        return self.learn_from(groups, step)

    def rewards(self, group: Group) -> np.ndarray:
        """By default, exp(-rank / b) for an answer that exact algebra finds right, and else 0."""
        return checked_rewards(self.reward(group, self.bgrpo), group)

    def advantages(self, group: Group) -> np.ndarray:
        return group.rewards - group.rewards.mean()

    def learn_from(self, groups: Sequence[Group], step: int) -> Statistics:
        batches = self.batcher.batches(groups, [self.advantages(group) for group in groups])
        self.state, statistics = update(self.policy, self.bgrpo, self.state, batches)
        return statistics


def objective(
    new: PerToken,
    old: PerToken,
    reference: PerToken,
    advantages: Array,
    real: PerToken,
    clip: Any,
    kl_weight: Any,
) -> tuple[Array, Statistics]:
    """Equation 2 for one group, from each token's log probability under π_θ, π_old and π_ref."""
    advantage = advantages[:, None]
    log_ratio = jnp.where(real, new - old, 0)
    gap = jnp.where(real & (kl_weight != 0), reference - new, 0)
    # With A ≥ 0, every ratio above 1 + ε is clipped. So this cap changes nothing but an overflow.
    ratio = jnp.exp(jnp.where((advantage >= 0) & (log_ratio > 1 + clip), 1 + clip, log_ratio))

    gain = jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage)
    kl = jnp.expm1(gap) - gap  # equation 3

    def mean(x: Array) -> Array:
        return jnp.where(real, x, 0).sum() / jnp.maximum(real.sum(), 1)

    clipped = gain < ratio * advantage
    return mean(gain - kl_weight * kl), {"kl": mean(kl), "clip_fraction": mean(clipped)}


def update(
    policy: Policy, settings: BgrpoSettings, state: State, batches: Sequence[GroupBatch]
) -> tuple[State, Statistics]:
    """μ steps up equation 2, averaged over the problems of all the batches on all the devices."""
    if settings.kl_weight:
        reference = [_score(policy, state["reference"], batch) for batch in batches]
    else:  # Nothing reads π_ref then, which saves a pass.
        reference = [np.zeros(batch.answers.shape, np.float32) for batch in batches]
    # `old` starts as a placeholder. The first inner step, where π_old = π_θ, overwrites it.
    old, history, totals = list(reference), [], _no_totals(state["params"], batches[0].advantages)

    for inner_step in range(settings.inner_steps):
        for i, batch in enumerate(batches):
            totals, old[i] = _add_gradient(
                policy, settings, state["params"], inner_step, totals, batch, old[i], reference[i]
            )
        changed, totals, statistics = _descend(
            settings, state["params"], state["optimizer"], totals
        )
        state = state | changed
        history.append(statistics)
    return state, jax.tree.map(lambda *values: np.mean(values), *jax.device_get(history))


def add_gradient(
    policy: Policy,
    settings: BgrpoSettings,
    params: Parameters,
    inner_step: Any,
    totals: Any,
    batch: GroupBatch,
    old: Array,
    reference: Array,
) -> tuple[Any, Array]:
    """On one device: adds a batch's gradient and statistics to the totals. Also returns π_old."""

    def loss(params: Parameters) -> tuple[Array, tuple[Statistics, Array]]:
        new, entropy = policy.log_probabilities(params, batch)
        before = jnp.where(inner_step == 0, jax.lax.stop_gradient(new), old)
        each_group = jax.vmap(partial(objective, clip=settings.clip, kl_weight=settings.kl_weight))
        values, statistics = each_group(new, before, reference, batch.advantages, batch.real)
        statistics |= {"loss": -values, "entropy": entropy, "problems": batch.real.any((1, 2))}
        return -values.sum(), (jax.tree.map(jnp.sum, statistics), before)

    gradient, (statistics, old) = jax.grad(loss, has_aux=True)(params)
    return jax.tree.map(jnp.add, totals, (gradient, statistics)), old


def descend(
    settings: BgrpoSettings, params: Parameters, moments: list[Any], totals: Any
) -> tuple[State, Any, Statistics]:
    """On every device: one step of the optimiser on the mean gradient. The totals start again."""
    gradient, statistics = jax.lax.psum(totals, AXIS)
    problems = jnp.maximum(statistics.pop("problems"), 1)
    gradient, statistics = jax.tree.map(lambda x: x / problems, (gradient, statistics))
    optimizer = make_optimizer(settings, settings.steps * settings.inner_steps)
    params, moments = apply_gradients(optimizer, params, moments, gradient)
    statistics["gradient_norm"] = optax.tree.norm(gradient)
    if not settings.kl_weight:
        del statistics["kl"]
    return {"params": params, "optimizer": moments}, no_totals(params), statistics


def no_totals(params: Parameters) -> tuple[Parameters, Statistics]:
    names = ("loss", "kl", "clip_fraction", "entropy", "problems")
    return jax.tree.map(jnp.zeros_like, params), {name: jnp.zeros(()) for name in names}


# An axis of 0 gives each device its own share, and None gives them all the same value.
_no_totals = jax.pmap(lambda params, _: no_totals(params), in_axes=(None, 0))
_score = jax.pmap(
    lambda policy, params, batch: policy.log_probabilities(params, batch)[0],
    in_axes=(None, None, 0),
    static_broadcasted_argnums=0,
)
_add_gradient = jax.pmap(
    add_gradient,
    in_axes=(None, None, None, None, 0, 0, 0, 0),
    static_broadcasted_argnums=(0, 1),
    donate_argnums=4,
)
_descend = jax.pmap(
    descend,
    AXIS,
    in_axes=(None, None, None, 0),
    out_axes=(None, 0, None),
    static_broadcasted_argnums=0,
    donate_argnums=3,
)
