"""Packs a group of answers into prefix trees, so that a shared prefix is scored once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from algebra_jax.tasks.grammar import Grammar
from algebra_jax.tasks.vocabulary import PAD, START

# Attention within a row is quadratic, so a larger tree is cut into several rows.
MAX_NODES = 1024


class Forest(NamedTuple):
    """A node is a prefix. Its row holds its last token, its length and its grammar state."""

    tokens: Int[Any, "*batch rows nodes"]
    depths: Int[Any, "*batch rows nodes"]
    states: Int[Any, "*batch rows nodes"]
    ends: Int[Any, "*batch rows nodes"]  # nodes are in preorder, and a subtree stops before this
    answers: Int[Any, "*batch group length"]
    predictors: Int[Any, "*batch group length"]  # each token's prefix, as a place in rows × nodes

    @property
    def visible(self) -> Bool[Any, "*batch rows nodes nodes"]:
        """Whether the second node is the first or one of its ancestors."""
        index = np.arange(self.ends.shape[-1])
        return (index <= index[:, None]) & (index[:, None] < self.ends[..., None, :])


def _shared(a: Sequence[int], b: Sequence[int]) -> int:
    return next(
        (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b))
    )


def _layout(answers: Sequence[Sequence[int]]) -> list[list[tuple[int, int]]]:
    """For each row, its answers in lex order, each with the number of nodes that it shares."""
    rows: list[list[tuple[int, int]]] = []
    previous: Sequence[int] = ()
    used = MAX_NODES
    for index in sorted(range(len(answers)), key=lambda i: tuple(answers[i])):
        inputs = (START, *answers[index][:-1])
        shared = _shared(previous, inputs)
        if not rows or used + len(inputs) - shared > MAX_NODES:
            rows.append([])
            shared = used = 0
        rows[-1].append((index, shared))
        previous, used = inputs, used + len(inputs) - shared
    return rows


def forest_size(answers: Sequence[Sequence[int]]) -> tuple[int, int]:
    """The rows and nodes that `pack` needs."""
    sizes = [sum(len(answers[index]) - shared for index, shared in row) for row in _layout(answers)]
    return max(len(sizes), 1), max(sizes, default=1)


def pack(
    answers: Sequence[Sequence[int]],
    grammar: Grammar,
    size: tuple[int, int],
    group: tuple[int, int],
) -> Forest:
    """`size` is (rows, nodes) and `group` is (answers, length). What is left over is padding."""
    tokens, depths, states = np.zeros((3, *size), np.int32)
    ends = np.broadcast_to(np.arange(1, size[1] + 1, dtype=np.int32), size).copy()
    padded, predictors = np.full(group, PAD, np.int32), np.zeros(group, np.int32)
    for row, members in enumerate(_layout(answers)):
        path: list[int] = []
        used = 0
        for index, shared in members:
            answer = answers[index]
            del path[shared:]
            for depth in range(shared, len(answer)):
                tokens[row, used], depths[row, used] = answer[depth - 1] if depth else START, depth
                if depth:
                    before = states[row, path[-1]]
                    states[row, used] = grammar.transitions[before, answer[depth - 1]]
                path.append(used)
                used += 1
            ends[row, path] = used
            padded[index, : len(answer)] = answer
            predictors[index, : len(answer)] = np.array(path) + row * size[1]
    return Forest(tokens, depths, states, ends, padded, predictors)
