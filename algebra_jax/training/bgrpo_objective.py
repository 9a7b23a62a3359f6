"""One problem's BGRPO objective, equations 2 and 3 of the decomposition paper, and its gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from algebra_jax.configuration.settings import BgrpoSettings
from algebra_jax.decoding.policy import allowed_tokens, log_policy
from algebra_jax.models import Memory, Model, Parameters
from algebra_jax.tasks.base import Prompt
from algebra_jax.tasks.grammar import Grammar
from algebra_jax.tasks.vocabulary import PAD
from algebra_jax.training.prefix_trees import Forest

PerToken = Float[Array, "group length"]
Statistics = dict[str, Float[Array, ""]]


class Rollout(NamedTuple):
    """A problem and its group. A dead beam has no tokens, and an idle problem no answers."""

    prompt: Prompt
    forest: Forest
    rewards: Float[Any, "*batch group"]


def token_losses(
    new: PerToken,
    old: PerToken,
    reference: PerToken,
    advantages: Float[Array, "group 1"],
    settings: BgrpoSettings,
) -> dict[str, PerToken]:
    """Equation 2's summand, negated, from log probabilities under π_θ, π_old and π_ref."""
    ratio = jnp.exp(new - old)
    clipped = jnp.clip(ratio, 1 - settings.clip, 1 + settings.clip)
    surrogate = jnp.minimum(ratio * advantages, clipped * advantages)
    kl = jnp.exp(reference - new) - (reference - new) - 1  # equation 3
    return {
        "loss": settings.kl_weight * kl - surrogate,
        "kl": kl,
        "clip_fraction": surrogate < ratio * advantages,
    }


@dataclass(frozen=True)
class Objective:
    """The objective is a sum over answers, so it is scored one prefix tree at a time."""

    model: Model
    settings: BgrpoSettings
    grammar: Grammar
    rollout: Rollout

    def log_probabilities(self, params: Parameters) -> PerToken:
        memory = self._encode(params)
        return self._sum_over_trees(lambda tree: self._score(params, memory, tree)[0])

    def gradient(
        self, params: Parameters, old: PerToken, reference: PerToken, is_first: Bool[Array, ""]
    ) -> tuple[Parameters, PerToken, Statistics]:
        """The gradient of -J, the log probabilities, and means over the group's tokens.

        If `is_first`, π_old is the policy itself, which saves a pass.
        """
        forest, rewards = self.rollout.forest, self.rollout.rewards
        advantages = rewards - rewards.sum() / jnp.maximum((forest.homes >= 0).sum(), 1)
        tokens = jnp.maximum((forest.answers != PAD).sum(), 1)

        def encode(params: Parameters) -> tuple[Any, Memory]:
            return (memory := self._encode(params)).layers, memory

        layers, through_prompt, memory = jax.vjp(encode, params, has_aux=True)

        def loss(params: Parameters, layers: Any, tree: Array) -> tuple[Array, Any]:
            new, entropy = self._score(params, memory._replace(layers=layers), tree)
            before = jnp.where(is_first, jax.lax.stop_gradient(new), old)
            own = self._tokens_in(tree)
            now, before, anchor = (jnp.where(own, x, 0) for x in (new, before, reference))
            parts = token_losses(now, before, anchor, advantages[:, None], self.settings)
            parts["entropy"] = entropy
            means = {name: jnp.where(own, x, 0).sum() / tokens for name, x in parts.items()}
            return means["loss"], (new, means)

        (direct, by_memory), (new, statistics) = self._sum_over_trees(
            lambda tree: jax.grad(loss, (0, 1), has_aux=True)(params, layers, tree)
        )
        return jax.tree.map(jnp.add, direct, *through_prompt(by_memory)), new, statistics

    def _encode(self, params: Parameters) -> Any:
        prompt = jax.tree.map(lambda x: x[None], self.rollout.prompt)
        return self.model.apply({"params": params}, prompt, method="encode")

    def _tokens_in(self, tree: Array) -> Bool[Array, "group length"]:
        return (self.rollout.forest.homes == tree)[:, None] & (self.rollout.forest.answers != PAD)

    def _score(self, params: Parameters, memory: Memory, tree: Array) -> tuple[PerToken, PerToken]:
        """log π of one tree's tokens, under the search's own mask, and π's entropy there."""
        forest = self.rollout.forest
        nodes = jax.tree.map(lambda x: jnp.asarray(x)[tree][None, None], forest.trees)
        inputs = (memory, nodes.tokens, nodes.depths, nodes.visible)
        logits: Any = self.model.apply({"params": params}, *inputs, method="score_nodes")
        allowed = allowed_tokens(
            self.grammar, nodes.states, self.model.max_answer_length - nodes.depths
        )
        policy = jnp.where(allowed, log_policy(logits, allowed, self.settings.temperature), 0)[0, 0]
        chosen = jnp.where(self._tokens_in(tree), policy[forest.predictors, forest.answers], 0)
        return chosen, -(jnp.exp(policy) * policy).sum(-1)[forest.predictors]

    def _sum_over_trees(self, function: Callable[[Array], Any]) -> Any:
        function = jax.jit(function)  # traced once, for its shapes and for the loop
        zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, jnp.int32(0)))
        count = self.rollout.forest.homes.max() + 1
        return jax.lax.fori_loop(
            jnp.int32(0),
            count,
            lambda tree, total: jax.tree.map(jnp.add, total, function(tree)),
            zeros,
        )
