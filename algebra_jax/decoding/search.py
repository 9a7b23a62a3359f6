"""Beam search and sampling for our models: under a grammar, with no reordering of the cache."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, Key

from algebra_jax.decoding.loop import (
    Beams,
    Choose,
    Progress,
    choose_best,
    first_beam_alone,
    run_search,
)
from algebra_jax.decoding.policy import allowed_tokens, log_policy
from algebra_jax.tasks.grammar import Grammar
from algebra_jax.tasks.vocabulary import END, PAD, START

# `Model.step`, with its memory bound: (cache, tokens, position, slots, visible) -> logits, cache
Step = Callable[[Any, Array, Array, Array, Array], tuple[Array, Any]]


class _State(NamedTuple):
    visible: Bool[Array, "batch beams slots"]
    grammar_states: Int[Array, "batch beams"]
    cache: Any


def beam_search(
    step: Step,
    cache: Any,
    grammar: Grammar,
    *,
    batch: int,
    beams: int,
    length: int,
    temperature: float | Array = 1.0,
    stop_token: int | Array = END,
) -> Beams:
    """The best answers of at most `length` tokens, by summed log probability, best first.

    One beam is greedy decoding. An answer ends at END, or earlier at `stop_token`.
    """
    scores = first_beam_alone(batch, beams)
    return _decode(step, cache, grammar, scores, choose_best, length, temperature, stop_token)


def sample(
    step: Step,
    cache: Any,
    grammar: Grammar,
    keys: Key[Array, " batch"],
    *,
    count: int,
    length: int,
    temperature: float | Array = 1.0,
) -> Beams:
    """`count` independent answers to each problem, which has a random key of its own."""
    scores = jnp.zeros((len(keys), count))

    def draw(_: Array, log_probabilities: Array, position: Array) -> tuple[Array, Array]:
        now = jax.vmap(jax.random.fold_in, (0, None))(keys, position)
        tokens = jax.vmap(jax.random.categorical)(now, log_probabilities)
        return jnp.broadcast_to(jnp.arange(count), scores.shape), tokens

    return _decode(step, cache, grammar, scores, draw, length, temperature, END)


def _first_free(taken: Bool[Array, "batch slots"], count: int) -> Int[Array, "batch count"]:
    if count == 1:
        return taken.argmin(-1, keepdims=True)
    return jax.lax.top_k((~taken).astype(jnp.float32), count)[1]  # Ties go to the lowest index.


def _decode(
    step: Step,
    cache: Any,
    grammar: Grammar,
    scores: Array,
    choose: Choose,
    length: int,
    temperature: float | Array,
    stop_token: int | Array,
) -> Beams:
    batch, beams = scores.shape
    transitions, problems = jnp.asarray(grammar.transitions), jnp.arange(batch)[:, None]

    def advance(now: Progress) -> tuple[Array, _State]:
        # A slot is free again once no unfinished beam descends from its token.
        visible = now.state.visible & ~now.finished[..., None]
        slots = _first_free(visible.any(1), beams)
        visible |= slots[..., None] == jnp.arange(length * beams)
        logits, cache = step(now.state.cache, now.last, now.position, slots, visible)
        allowed = allowed_tokens(grammar, now.state.grammar_states, length - now.position)
        policy = log_policy(logits, allowed, temperature)
        return policy, _State(visible, now.state.grammar_states, cache)

    def follow(state: _State, parents: Array, chosen: Array) -> _State:
        states = transitions[state.grammar_states[problems, parents], chosen]
        return _State(state.visible[problems, parents], states, state.cache)

    nothing_visible = jnp.zeros((batch, beams, length * beams), bool)
    state = _State(nothing_visible, jnp.zeros((batch, beams), jnp.int32), cache)
    ends = (END, stop_token)
    return run_search(
        advance, follow, choose, state, scores, length=length, start=START, ends=ends, pad=PAD
    )
