"""Answer grammars as finite automata, held in NumPy tables that a jitted search can read."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from algebra_jax.errors import require
from algebra_jax.tasks.vocabulary import END, PAD, SPECIAL_WORDS, START, Vocabulary

FORBIDDEN = -1
NEVER = 1 << 20
FINISHED = "finished"


class Grammar(NamedTuple):
    """State 0 is the start.

    Attributes:
        transitions: The state after each token, or FORBIDDEN.
        tokens_needed: The length of the shortest ending that begins with each token, or NEVER.
            A search that allows only what fits in the room left cannot be cut off.
    """

    transitions: Int[np.ndarray, "states vocabulary"]
    tokens_needed: Int[np.ndarray, "states vocabulary"]

    @staticmethod
    def explore(
        vocabulary: Vocabulary, start: Hashable, advance: Callable[[Any, str], Hashable | None]
    ) -> "Grammar":
        """Tabulates `advance(state, word)`, which gives the next state, or None to forbid the word.

        An answer may end in a state if `advance(state, "<end>")` is anything but None.
        """
        states, numbers, rows = [start], {start: 0}, []
        for state in states:
            row = np.full(len(vocabulary), FORBIDDEN, np.int32)
            for token, word in enumerate(vocabulary.words):
                if state == FINISHED or token in (PAD, START):
                    continue
                if (following := advance(state, word)) is not None:
                    following = FINISHED if token == END else following
                    if following not in numbers:
                        numbers[following] = len(states)
                        states.append(following)
                    row[token] = numbers[following]
            rows.append(row)
        require(FINISHED in numbers, 'the grammar never allows "<end>"')
        transitions = np.stack(rows)
        needed = np.full_like(transitions, NEVER)
        for _ in states:
            distance = np.minimum(needed.min(axis=1), NEVER - 1)
            distance[numbers[FINISHED]] = 0
            previous, needed = needed, np.where(transitions >= 0, distance[transitions] + 1, NEVER)
            if np.array_equal(previous, needed):
                break
        return Grammar(transitions, needed)

    @staticmethod
    def unconstrained(vocabulary: Vocabulary) -> "Grammar":
        end = SPECIAL_WORDS[END]
        return Grammar.explore(vocabulary, 0, lambda _, word: FINISHED if word == end else 0)

    def states_before(self, answers: Int[np.ndarray, "*rows length"]) -> np.ndarray:
        """The state in which each token of these well-formed answers is written."""
        states = np.zeros(answers.shape, np.int32)
        for place in range(1, answers.shape[-1]):
            following = self.transitions[states[..., place - 1], answers[..., place - 1]]
            states[..., place] = np.maximum(following, 0)  # Padding has no state of its own.
        return states

    def state_after(self, tokens: list[int]) -> int | None:
        """None if no answer begins with these tokens."""
        state = 0
        for token in tokens:
            if (state := self.transitions[state, token]) == FORBIDDEN:
                return None
        return state
