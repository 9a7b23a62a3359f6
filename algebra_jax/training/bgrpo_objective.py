"""The BGRPO objective: equations 2 and 3 of the decomposition paper."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from algebra_jax.configuration.settings import BgrpoSettings
from algebra_jax.decoding.policy import allowed_tokens, log_policy
from algebra_jax.models import Model, Parameters
from algebra_jax.tasks.base import Prompt
from algebra_jax.tasks.grammar import Grammar
from algebra_jax.tasks.vocabulary import PAD
from algebra_jax.training.prefix_trees import Forest

PerToken = Float[Array, "problems group length"]


class Rollouts(NamedTuple):
    """Some problems and their groups. A dead beam has no tokens, and an idle row no answers."""

    prompt: Prompt
    forest: Forest
    rewards: Float[Any, "problems group"]

    @property
    def real_tokens(self) -> Bool[Array, "problems group length"]:
        return self.forest.answers != PAD


def token_log_probabilities(
    model: Model, params: Parameters, grammar: Grammar, rollouts: Rollouts, temperature: float
) -> tuple[PerToken, PerToken]:
    """log π of each token, under the mask that the search used, and π's entropy at that place."""
    forest, variables = rollouts.forest, {"params": params}
    memory = model.apply(variables, rollouts.prompt, method="encode")
    logits = model.apply(
        variables, memory, forest.tokens, forest.depths, forest.visible, method="score_nodes"
    )
    allowed = allowed_tokens(grammar, forest.states, model.max_answer_length - forest.depths)
    policy = jnp.where(allowed, log_policy(jnp.asarray(logits), allowed, temperature), 0)
    policy = policy.reshape(len(policy), -1, policy.shape[-1])
    problems = jnp.arange(len(policy))[:, None, None]
    entropy = -(jnp.exp(policy) * policy).sum(-1)
    return policy[problems, forest.predictors, forest.answers], entropy[problems, forest.predictors]


def token_mean(
    values: PerToken, real: Bool[Array, "problems group length"]
) -> Float[Array, " problems"]:
    return jnp.where(real, values, 0).sum((1, 2)) / jnp.maximum(real.sum((1, 2)), 1)


def objective(
    new: PerToken, old: PerToken, reference: PerToken, rollouts: Rollouts, settings: BgrpoSettings
) -> tuple[Float[Array, " problems"], dict[str, Float[Array, " problems"]]]:
    """J of equation 2 for each problem, from log probabilities under π_θ, π_old and π_ref."""
    real = rollouts.real_tokens
    alive = real.any(-1)
    mean_reward = (rollouts.rewards * alive).sum(-1) / jnp.maximum(alive.sum(-1), 1)
    advantages = (rollouts.rewards - mean_reward[:, None])[..., None]
    ratio = jnp.exp(new - old)
    clipped = jnp.clip(ratio, 1 - settings.clip, 1 + settings.clip)
    surrogate = jnp.minimum(ratio * advantages, clipped * advantages)
    kl = jnp.exp(reference - new) - (reference - new) - 1  # equation 3
    statistics = {
        "kl": token_mean(kl, real),
        "clip_fraction": token_mean(surrogate < ratio * advantages, real),
    }
    return token_mean(surrogate - settings.kl_weight * kl, real), statistics
