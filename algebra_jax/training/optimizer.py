"""Learning-rate schedules and optimisers for supervised training."""

from typing import Any

import jax
import jax.numpy as jnp
import optax

from algebra_jax.configuration.settings import TrainSettings
from algebra_jax.models import Parameters

TRAPEZOID_DECAY = 0.3  # the last share of the steps


def learning_rate_schedule(settings: TrainSettings, steps: int) -> optax.Schedule:
    """A linear warmup, then the decay. `warmup` is a share of the steps, or from 1 up a count."""
    peak = settings.learning_rate
    warmup = round(settings.warmup * steps if settings.warmup < 1 else settings.warmup)
    rest = max(steps - warmup, 1)
    decay = max(round(TRAPEZOID_DECAY * rest), 1)
    after: dict[str, optax.Schedule] = {
        "cosine": optax.cosine_decay_schedule(peak, rest),
        "linear": optax.linear_schedule(peak, 0, rest),
        "constant": optax.constant_schedule(peak),
        "trapezoid": optax.linear_schedule(peak, 0, decay, transition_begin=rest - decay),
        "inverse_sqrt": lambda step: peak * jnp.sqrt(max(warmup, 1) / (step + max(warmup, 1))),
    }
    rising = optax.linear_schedule(peak / (warmup + 1), peak, warmup)
    return optax.join_schedules([rising, after[settings.schedule]], [warmup])


def _is_kernel(path: Any) -> bool:
    return path[-1].key == "kernel"


def _decayed(params: Parameters) -> Any:
    return jax.tree.map_with_path(lambda path, _: _is_kernel(path), params)


def _muon_or_adam(params: Parameters) -> Any:
    """Muon suits the hidden layers' matrices. Embeddings, the output head and vectors get Adam."""
    return jax.tree.map_with_path(
        lambda path, _: "muon" if _is_kernel(path) and path[0].key != "head" else "adam", params
    )


def make_optimizer(settings: TrainSettings, steps: int) -> optax.GradientTransformation:
    schedule = learning_rate_schedule(settings, steps)
    optimizer = optax.adamw(schedule, b2=0.95, weight_decay=settings.weight_decay, mask=_decayed)
    if settings.optimizer == "muon":
        # Scaled to the size of Adam's updates, so that one learning rate serves both.
        muon = optax.contrib.muon(schedule, weight_decay=settings.weight_decay, consistent_rms=0.2)
        optimizer = optax.partition({"muon": muon, "adam": optimizer}, _muon_or_adam)
    return optax.chain(optax.clip_by_global_norm(settings.clip_norm or jnp.inf), optimizer)
