"""Pads the groups of a BGRPO step into batches for `pmap`, with groups of like size together."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from algebra_jax.configuration.settings import BgrpoSettings
from algebra_jax.data import buckets
from algebra_jax.hardware import devices
from algebra_jax.hardware.tuning import tuning
from algebra_jax.tasks.trees import INDEX, stack_padded
from algebra_jax.training.bgrpo.policy import GroupBatch, Policy
from algebra_jax.training.bgrpo.prefix_trees import PrefixTrees, prefix_trees
from algebra_jax.training.rewards import Group


class Shape(NamedTuple):
    """One problem's size in a batch. Its answers fill `rows` trees, or are `rows` sequences."""

    prompt: tuple[int, ...]
    rows: int
    row_length: int

    @property
    def positions(self) -> int:
        return math.prod(self.prompt) + self.rows * self.row_length

    @property
    def sizes(self) -> tuple[int, ...]:
        return (*self.prompt, self.rows, self.row_length)


class _Entry(NamedTuple):
    group: Group
    advantages: np.ndarray
    trees: PrefixTrees | None
    shape: Shape


class Batcher:
    """Each new shape is compiled, so it prefers the shapes that it has used before.

    Attributes:
        most_positions: One device's share of a batch stays within this, unless it is one problem.
        latest: For each batch of the last call, its problems on each device and its shape.
    """

    def __init__(self, policy: Policy, settings: BgrpoSettings) -> None:
        self.policy, self.settings = policy, settings
        self.most_positions = tuning().bgrpo_positions
        self.latest: list[tuple[int, Shape]] = []
        self._used: set[tuple[int, Shape]] = set()

    def batches(
        self, groups: Sequence[Group], advantages: Sequence[np.ndarray]
    ) -> list[GroupBatch]:
        """This host's groups, as arrays [devices, problems, ...]. All hosts get the same shapes."""
        entries = sorted(map(self._entry, groups, advantages), key=lambda e: -e.shape.positions)
        local, depth = jax.local_device_count(), len(self.policy.model.prompt_format.max_shape)
        sizes = np.ones((math.ceil(self.settings.problems / jax.process_count()), depth + 2), INDEX)
        for row, entry in zip(sizes, entries, strict=False):
            row[:] = entry.shape.sizes
        sizes = devices.largest_of_hosts(sizes)

        batches, start, self.latest = [], 0, []
        while start < len(sizes):
            problems = self.problems_at_once(
                _covering(sizes[start : start + 1]), jax.device_count()
            )
            end = start + problems * local
            shape = self._rounded(problems, _covering(sizes[start:end]))
            batch = self._padded(entries[start:end], problems * local, shape)
            batches.append(jax.tree.map(lambda x: x.reshape(local, -1, *x.shape[1:]), batch))
            self.latest.append((problems, shape))
            start = end
        return batches

    def problems_at_once(self, shape: Shape, device_count: int) -> int:
        """On each device. Unless that is all of them, it is a power of two."""
        fitting = max(self.most_positions // shape.positions, 1)
        return min(
            1 << (fitting.bit_length() - 1), math.ceil(self.settings.problems / device_count)
        )

    def shape_without_sharing(self, prompt: tuple[int, ...], length: int) -> Shape:
        """For a group whose answers all have this length, and no prefix in common."""
        group = self.settings.group
        if not self.policy.model.scores_trees:
            return Shape(prompt, group, self.policy.model.max_answer_length)
        in_a_tree = min(max(tuning().tree_nodes // length, 1), group)
        return Shape(prompt, math.ceil(group / in_a_tree), in_a_tree * length)

    def empty_batch(self, problems: int, shape: Shape) -> GroupBatch:
        return self._padded([], problems, shape)

    def _entry(self, group: Group, advantages: np.ndarray) -> _Entry:
        prompt, longest = group.prompt.shape[:-1], max(map(len, group.tokens))
        if not self.policy.model.scores_trees:
            return _Entry(group, advantages, None, self.shape_without_sharing(prompt, longest))
        size = max(tuning().tree_nodes, buckets.coarse_size(longest))
        trees = prefix_trees(group.tokens, self.policy.grammar, size)
        return _Entry(group, advantages, trees, Shape(prompt, *trees.tokens.shape))

    def _rounded(self, problems: int, needed: Shape) -> Shape:
        close_enough = [
            shape
            for count, shape in self._used
            if count == problems
            and all(have >= need for have, need in zip(shape.sizes, needed.sizes, strict=True))
            and shape.positions <= tuning().bgrpo_padding * needed.positions
        ]
        if close_enough:
            return min(close_enough, key=lambda shape: (shape.positions, shape))
        prompt = buckets.coarse_shape([needed.prompt], self.policy.model.prompt_format.max_shape)
        shape = Shape(prompt, needed.rows, buckets.coarse_size(needed.row_length))
        self._used.add((problems, shape))
        return shape

    def _padded(self, entries: Sequence[_Entry], problems: int, shape: Shape) -> GroupBatch:
        """The problems beyond the entries have no answers, and so no effect."""
        model = self.policy.model
        tokens = (self.settings.group, model.max_answer_length)

        def stack(arrays: Sequence[Any], each: tuple[int, ...], dtype: Any = INDEX) -> np.ndarray:
            stacked = np.zeros((problems, *each), dtype)
            for row, array in zip(stacked, arrays, strict=False):
                row[tuple(map(slice, array.shape))] = array
            return stacked

        rows = [stack_padded([*map(np.array, e.group.tokens)], fill=0) for e in entries]
        answers = stack(rows, tokens)
        trees = None
        if model.scores_trees:
            nodes = (shape.rows, shape.row_length)
            shapes = PrefixTrees(nodes, nodes, nodes, nodes, homes=tokens[:1], nodes=tokens)
            fields = [[e.trees[i] for e in entries if e.trees] for i in range(len(shapes))]
            trees = PrefixTrees(*map(stack, fields, shapes))
        no_prompt = np.zeros((*[0] * len(shape.prompt), len(model.prompt_format.feature_sizes)))
        prompts = [e.group.prompt for e in entries] or [no_prompt]
        return GroupBatch(
            prompt=buckets.pad_prompts(prompts, shape.prompt, problems),
            answers=answers,
            advantages=stack([e.advantages for e in entries], tokens[:1], np.float32),
            states=self.policy.grammar.states_before(answers),
            trees=trees,
        )


def _covering(sizes: np.ndarray) -> Shape:
    *prompt, rows, row_length = sizes.max(0).tolist()
    return Shape(tuple(prompt), rows, row_length)
