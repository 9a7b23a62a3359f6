"""Trains a policy that picks S-pairs, by `bgrpo_loss` on groups of runs.

    python examples/pair_selection/train.py runs/pairs.msgpack
    python examples/pair_selection/measure.py runs/pairs.msgpack

docs/tasks.md has the results.
"""

import argparse
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flax.serialization
import jax
import jax.numpy as jnp
import numpy as np
import optax
import systems
from buchberger import Run, System
from policy import Choice, Policy, initial_parameters, padded, play

from algebra_jax import bgrpo_loss

SYSTEMS, GROUP = 8, 8  # Each step makes GROUP runs on each of SYSTEMS systems.
CAP = 600  # A run in training stops after this many additions, and so has at most as many steps.


@jax.jit
@jax.grad
def loss_slope(log_probs: jax.Array, rewards: jax.Array, real: jax.Array) -> jax.Array:
    """How the loss changes with each choice's log probability, [systems, group, steps]."""

    def of_group(log_probs: jax.Array, rewards: jax.Array, real: jax.Array) -> jax.Array:
        old = jax.lax.stop_gradient(log_probs)
        return bgrpo_loss(log_probs, old, old, rewards, real, kl_weight=0)

    return jax.vmap(of_group)(log_probs, rewards, real).mean()


@jax.jit
def add_gradient(total: Any, params: Any, pairs: Any, real: Any, slopes: Any) -> Any:
    gradient = jax.grad(lambda params: jnp.sum(Policy().apply(params, pairs, real) * slopes))
    return optax.tree.add(total, gradient(params))


def gradient_of(params: Any, runs: list[list[Choice]], rewards: np.ndarray) -> Any:
    """By the chain rule, since the states are of many sizes and so go through in many batches."""
    real = np.arange(CAP) < np.array([len(run) for run in runs]).reshape(*rewards.shape, 1)
    choices, log_probs = [choice for run in runs for choice in run], np.zeros(real.shape, "f")
    log_probs[real] = [choice.log_probability for choice in choices]
    slopes, total = (
        np.asarray(loss_slope(log_probs, rewards, real))[real],
        optax.tree.zeros_like(params),
    )
    for indices, pairs, mask in padded([choice.state for choice in choices]):
        chosen = np.zeros(mask.shape, np.float32)
        chosen[range(len(indices)), [choices[k].pair for k in indices]] = slopes[indices]
        total = add_gradient(total, params, pairs, mask, chosen)
    return total


def train(draw: Callable[[random.Random], System], steps: int, seed: int = 0) -> Any:
    rng, noise = random.Random(f"train {seed}"), np.random.default_rng(seed)
    params, optimizer = initial_parameters(seed), optax.adam(optax.linear_schedule(2e-3, 0, steps))
    moments, update, means = optimizer.init(params), jax.jit(optimizer.update), []
    for step in range(1, steps + 1):
        starts = [Run(draw(rng)) for _ in range(SYSTEMS)]
        runs = [start.copy() for start in starts for _ in range(GROUP)]
        choices = play(params, runs, CAP, noise)
        costs = np.array([min(run.additions, CAP) for run in runs]).reshape(SYSTEMS, GROUP)
        rewards = -costs / (costs.mean(1, keepdims=True) + 1)  # Every system then counts alike.
        updates, moments = update(gradient_of(params, choices, rewards), moments)
        params = optax.apply_updates(params, updates)
        means.append(costs.mean())
        if step % 50 == 0:
            print(f"Step {step} of {steps}: {np.mean(means[-50:]):.1f} additions", flush=True)
    return params


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, help="a file for the weights")
    parser.add_argument("--systems", choices=("binomials", "mixed"), default="binomials")
    parser.add_argument("--steps", type=int, default=600)
    arguments = parser.parse_args()
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    trained = train(getattr(systems, arguments.systems), arguments.steps)
    arguments.out.write_bytes(flax.serialization.to_bytes(trained))
