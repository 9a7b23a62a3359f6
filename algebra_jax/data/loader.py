"""The stream of padded batches.

Batches are made a block at a time. Within a block, examples of one dataset are sorted by bucket, so
that like sizes share a batch. A block is a pure function of its number: resuming needs no state.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from algebra_jax.configuration.settings import Settings
from algebra_jax.data import buckets
from algebra_jax.data.buckets import Batch, Shape
from algebra_jax.data.curriculum import dataset_probabilities
from algebra_jax.data.sources import Source
from algebra_jax.data.workers import Workers
from algebra_jax.errors import require
from algebra_jax.tasks.base import Example

PILOT_SAMPLES = 512
# The rows of a batch are sorted in separate lanes, so that a host can make its own lanes alone.
# One, two or four hosts therefore see the very same batches.
LANES = 4


class Block(NamedTuple):
    batches: list[Batch]
    datasets: list[int]
    levels: np.ndarray  # each batch's place among its dataset's buckets
    dropped: Counter[str]


@dataclass(frozen=True)
class Loader:
    """One host's rows of every microbatch. Make one with `Loader.plan`."""

    settings: Settings
    source: Source
    host: int = 0
    hosts: int = 1
    buckets: tuple[list[Shape], ...] = ()

    @property
    def rows(self) -> int:
        """In a microbatch, on all hosts together."""
        return self.settings.train.batch_size // self.settings.train.microbatches

    @staticmethod
    def plan(
        settings: Settings, source: Source, workers: Workers, host: int = 0, hosts: int = 1
    ) -> "Loader":
        loader = Loader(settings, source, host, hosts)
        require(
            loader.rows % hosts == 0,
            f"train.batch_size / train.microbatches is {loader.rows}, "
            f"which {hosts} hosts cannot share",
        )
        datasets = range(max(len(settings.data.datasets), 1))
        return replace(loader, buckets=tuple(workers.map(loader._plan_buckets, datasets)))

    def _plan_buckets(self, dataset: int) -> list[Shape]:
        data = self.settings.data
        indices = range(min(PILOT_SAMPLES, data.block * self.rows))
        pilot = [buckets.shape_of(self.source.example(dataset, i, Counter())) for i in indices]
        return buckets.plan_buckets(pilot, data.buckets, buckets.largest_shape(self.settings.task))

    def block(self, number: int) -> Block:
        settings, rng = self.settings, np.random.default_rng([self.settings.seed, number])
        first, size = number * settings.data.block, settings.data.block
        steps = np.arange(first, first + size) // settings.train.microbatches
        chances = [dataset_probabilities(settings.data, int(step)) for step in steps]
        datasets = np.array([rng.choice(len(p), p=p) for p in chances])
        lanes = math.lcm(math.gcd(self.rows, LANES), self.hosts)
        own_lanes = np.arange(self.rows).reshape(self.hosts, lanes // self.hosts, -1)[self.host]
        batches, levels, dropped = {}, np.zeros(size, np.int32), Counter[str]()
        for dataset in np.unique(datasets).tolist():
            slots, shapes = np.flatnonzero(datasets == dataset), self.buckets[dataset]
            starts = (first + slots[:, None]) * self.rows
            sorted_lanes = [self._sorted(dataset, starts + lane, dropped) for lane in own_lanes]
            width = own_lanes.shape[1]
            for rank, slot in enumerate(rng.permutation(slots).tolist()):
                chosen = [
                    pair
                    for lane in sorted_lanes
                    for pair in lane[rank * width : (rank + 1) * width]
                ]
                levels[slot] = max(level for level, _ in chosen)
                batches[slot] = buckets.pad_examples(
                    [e for _, e in chosen], shapes[levels[slot]], len(chosen)
                )
        return Block([batches[slot] for slot in range(size)], datasets.tolist(), levels, dropped)

    def _sorted(
        self, dataset: int, indices: np.ndarray, dropped: Counter[str]
    ) -> list[tuple[int, Example]]:
        examples = (
            self.source.example(dataset, index, dropped) for index in indices.ravel().tolist()
        )
        pairs = [
            (buckets.bucket_index(buckets.shape_of(e), self.buckets[dataset]), e) for e in examples
        ]
        return sorted(pairs, key=lambda pair: pair[0])

    def batches(
        self,
        step: int,
        workers: Workers,
        dropped: Counter[str],
        devices: int = 1,
        largest_of_hosts: Callable[[np.ndarray], np.ndarray] = lambda levels: levels,
    ) -> Iterator[Batch]:
        """Microbatches from `step` on. Empty rows fill this host's `devices` evenly."""
        rows = -(-self.rows // self.hosts // devices) * devices
        first, skip = divmod(step * self.settings.train.microbatches, self.settings.data.block)
        for block in workers.map(self.block, count(first)):
            dropped.update(block.dropped)
            levels = largest_of_hosts(block.levels)
            for batch, dataset, level in list(
                zip(block.batches, block.datasets, levels, strict=True)
            )[skip:]:
                yield buckets.enlarge(batch, self.buckets[dataset][level], rows)
            skip = 0
