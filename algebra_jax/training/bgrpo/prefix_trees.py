"""A kernel for BGRPO: a group's answers as prefix trees, so that a shared prefix is scored once.

A node stands for a prefix, and attends to its ancestors. Attention costs the square of a tree's
size, so a large group is cut into several trees.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from algebra_jax.tasks.grammar import Grammar
from algebra_jax.tasks.trees import INDEX
from algebra_jax.tasks.vocabulary import START


class PrefixTrees(NamedTuple):
    """Each tree lists its nodes in preorder.

    Attributes:
        tokens, depths, states: A prefix's last token, its length, and the grammar's state after it.
        descendants: How many nodes lie below each node. They are those that follow it.
        homes: The tree that holds each answer.
        nodes: For each token of each answer, the node of the prefix before it.
    """

    tokens: Int[Any, "*problems trees nodes"]
    depths: Int[Any, "*problems trees nodes"]
    states: Int[Any, "*problems trees nodes"]
    descendants: Int[Any, "*problems trees nodes"]
    homes: Int[Any, "*problems group"]
    nodes: Int[Any, "*problems group length"]

    @property
    def visible(self) -> Bool[Any, "*problems trees nodes nodes"]:
        """Whether the second node is the first one, or an ancestor of it."""
        index = np.arange(self.tokens.shape[-1])
        distance = index[:, None] - index
        return (distance >= 0) & (self.descendants[..., None, :] >= distance)

    @property
    def node_before(self) -> tuple[Any, Any, Any]:
        """An index that takes [problems, trees, nodes] to [problems, group, length]."""
        return np.arange(len(self.homes))[:, None, None], self.homes[..., None], self.nodes


def prefix_trees(answers: Sequence[Sequence[int]], grammar: Grammar, size: int) -> PrefixTrees:
    """One group, in trees of at most `size` nodes. No answer may be longer than that."""
    count = len(answers)
    tokens, depths, states, descendants = np.zeros((4, count, size), INDEX)
    homes, nodes = np.zeros(count, INDEX), np.zeros((count, max(map(len, answers))), INDEX)
    tree = used = widest = 0
    previous, path = tuple[int, ...](), list[int]()
    # In sorted order, an answer shares its longest prefix with the answer before it.
    for index in sorted(range(count), key=lambda i: tuple(answers[i])):
        inputs, shared = (START, *answers[index][:-1]), 0
        while shared < min(len(previous), len(inputs)) and previous[shared] == inputs[shared]:
            shared += 1
        if used + len(inputs) - shared > size:
            tree, used, shared = tree + 1, 0, 0
        del path[shared:]
        for depth in range(shared, len(inputs)):
            tokens[tree, used], depths[tree, used] = inputs[depth], depth
            if depth > 0:
                states[tree, used] = grammar.transitions[states[tree, path[-1]], inputs[depth]]
            path.append(used)
            used += 1
        descendants[tree, path] = np.maximum(descendants[tree, path], path[-1] - np.array(path))
        homes[index], nodes[index, : len(path)] = tree, path
        previous, widest = inputs, max(widest, used)
    part = np.s_[: tree + 1, :widest]
    return PrefixTrees(tokens[part], depths[part], states[part], descendants[part], homes, nodes)
