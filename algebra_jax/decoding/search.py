"""Beam search (the decomposition paper's section 2.2) and sampling, as one `while_loop`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Key

from algebra_jax.decoding.policy import allowed_tokens, log_policy
from algebra_jax.tasks.grammar import Grammar
from algebra_jax.tasks.vocabulary import END, PAD, START

# (cache, last tokens, position, a free slot of the cache for each, the slots that each beam sees)
# -> logits, cache. The cache has length × beams slots for each problem.
Step = Callable[[Any, Array, Array, Array, Array], tuple[Array, Any]]
# (scores [batch, beams], log probabilities [batch, beams, vocabulary], position) -> parents, tokens
Choose = Callable[[Array, Array, Array], tuple[Array, Array]]


class Decoded(NamedTuple):
    """Answers, best first, padded after their end. A beam that holds none has the score -inf."""

    tokens: Int[Any, "*batch beams length"]
    scores: Float[Any, "*batch beams"]

    def answers(self) -> list[list[int]]:
        """One problem's live beams, without their padding."""
        return [row[row != PAD].tolist() for row in self.tokens[np.isfinite(self.scores)]]


class _State(NamedTuple):
    position: Int[Array, ""]
    tokens: Int[Array, "batch beams length"]
    visible: Bool[Array, "batch beams slots"]
    last: Int[Array, "batch beams"]
    scores: Float[Array, "batch beams"]
    grammar_states: Int[Array, "batch beams"]
    finished: Bool[Array, "batch beams"]
    cache: Any


def beam_search(
    step: Step,
    cache: Any,
    grammar: Grammar,
    shape: tuple[int, int, int],
    temperature: float | Array = 1.0,
    stop_token: int | Array = END,
) -> Decoded:
    """The best answers by summed log probability. `shape` is (batch, beams, most tokens).

    A finished answer keeps its place for as long as nothing outscores it. One beam is greedy
    decoding. An answer ends at END, or earlier at `stop_token`.
    """
    batch, beams, _ = shape

    def best(scores: Array, log_probabilities: Array, _: Array) -> tuple[Array, Array]:
        totals = (scores[..., None] + log_probabilities).reshape(batch, -1)
        return jnp.divmod(jax.lax.top_k(totals, beams)[1], log_probabilities.shape[-1])

    # All beams start alike, so only the first is alive.
    scores = jnp.full((batch, beams), -jnp.inf, jnp.float32).at[:, 0].set(0)
    return _decode(step, cache, grammar, shape, scores, best, temperature, stop_token)


def sample(
    step: Step,
    cache: Any,
    grammar: Grammar,
    shape: tuple[int, int, int],
    keys: Key[Array, " batch"],
    temperature: float | Array = 1.0,
) -> Decoded:
    """Independent answers, in the order drawn. Each problem has its own key."""
    batch, beams, _ = shape

    def draw(_: Array, log_probabilities: Array, position: Array) -> tuple[Array, Array]:
        now = jax.vmap(jax.random.fold_in, (0, None))(keys, position)
        tokens = jax.vmap(jax.random.categorical)(now, log_probabilities)
        return jnp.broadcast_to(jnp.arange(beams), (batch, beams)), tokens

    return _decode(step, cache, grammar, shape, jnp.zeros((batch, beams)), draw, temperature, END)


def _first_free(taken: Bool[Array, "batch slots"], count: int) -> Int[Array, "batch count"]:
    return jax.lax.top_k((~taken).astype(jnp.float32), count)[1]  # Ties go to the lowest index.


def _decode(
    step: Step,
    cache: Any,
    grammar: Grammar,
    shape: tuple[int, int, int],
    scores: Array,
    choose: Choose,
    temperature: float | Array,
    stop_token: int | Array,
) -> Decoded:
    batch, beams, length = shape
    transitions, problems = jnp.asarray(grammar.transitions), jnp.arange(batch)[:, None]
    only_padding = jnp.where(jnp.arange(transitions.shape[1]) == PAD, 0, -jnp.inf)

    def extend(state: _State) -> _State:
        position = state.position
        # A slot is free again once no unfinished beam descends from its token.
        visible = state.visible & ~state.finished[..., None]
        slots = _first_free(visible.any(1), beams)
        visible |= slots[..., None] == jnp.arange(length * beams)
        logits, cache = step(state.cache, state.last, position, slots, visible)
        allowed = allowed_tokens(grammar, state.grammar_states, length - position)
        policy = log_policy(logits, allowed, temperature)
        policy = jnp.where(state.finished[..., None], only_padding, policy)
        parents, chosen = choose(state.scores, policy, position)
        scores = state.scores[problems, parents] + policy[problems, parents, chosen]
        ended = (chosen == END) | (chosen == stop_token) | jnp.isneginf(scores)
        return _State(
            position=position + 1,
            tokens=state.tokens[problems, parents].at[:, :, position].set(chosen),
            visible=visible[problems, parents],
            last=chosen,
            scores=scores,
            grammar_states=transitions[state.grammar_states[problems, parents], chosen],
            finished=state.finished[problems, parents] | ended,
            cache=cache,
        )

    zeros = jnp.zeros((batch, beams), jnp.int32)
    tokens = jnp.full(shape, PAD, jnp.int32)
    unseen = jnp.zeros((batch, beams, length * beams), bool)
    start = _State(jnp.int32(0), tokens, unseen, zeros + START, scores, zeros, zeros > 0, cache)
    end = jax.lax.while_loop(lambda s: (s.position < length) & ~s.finished.all(), extend, start)
    return Decoded(jnp.where(jnp.isneginf(end.scores)[..., None], PAD, end.tokens), end.scores)
