"""Where training examples come from. Each is a pure function of its index."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np

from algebra_jax.data.sampling import draw
from algebra_jax.tasks.base import Example, Task


class Source(Protocol):
    @property
    def size(self) -> int:
        """Examples in one epoch; 0 for an endless stream."""

    def example(self, dataset: int, index: int, dropped: Counter[str]) -> Example: ...


@lru_cache(maxsize=8)
def permutation(size: int, *seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(size)


@dataclass(frozen=True)
class Generated:
    """A stream, or with `size`, a fixed dataset that is drawn again in each epoch's own order."""

    task: Task
    samplers: tuple[Task, ...]
    seed: int
    size: int = 0

    def example(self, dataset: int, index: int, dropped: Counter[str]) -> Example:
        if self.size:
            epoch, place = divmod(index, self.size)
            index = int(permutation(self.size, self.seed, epoch)[place])
        return draw(self.samplers[dataset], self.seed, "train", index, dropped, self.task.encode)
