"""Encoded examples on disk, for when generating cannot keep up with the devices.

A folder holds shards.json and shard-NNNNN.npz. A shard stores its prompts and its answers end to
end, with their shapes.
"""

import bisect
import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from etils import epath

from algebra_jax.configuration.conversion import differences, task_from_dict, task_to_dict
from algebra_jax.data.sources import permutation
from algebra_jax.errors import ConfigError
from algebra_jax.storage import read_versioned, replacing, write_json
from algebra_jax.tasks.base import Example, Task

FORMAT_VERSION = 1
INDEX = "shards.json"
SHARD_BYTES = 8 << 20


def _shard_path(directory: epath.Path, number: int) -> epath.Path:
    return directory / f"shard-{number:05}.npz"


def write_shards(directory: epath.Path, task: Task, examples: Iterable[Example]) -> int:
    """Returns the number of examples. The index comes last, so a part is never read as a whole."""
    counts: list[int] = []
    pending: list[Example] = []
    size = 0

    def flush() -> None:
        arrays = {}
        for name, parts in zip(Example._fields, zip(*pending, strict=True), strict=True):
            arrays[name] = np.concatenate([part.ravel() for part in parts])
            arrays[f"{name}_shapes"] = np.array([part.shape for part in parts], np.int32)
        buffer = io.BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, **arrays)
        with replacing(_shard_path(directory, len(counts)), "wb") as file:
            file.write(buffer.getvalue())
        counts.append(len(pending))
        pending.clear()

    for example in examples:
        pending.append(example)
        size += example.prompt.nbytes + example.answer.nbytes
        if size >= SHARD_BYTES:
            flush()
            size = 0
    if pending:
        flush()
    if counts:
        index = {"format_version": FORMAT_VERSION, "task": task_to_dict(task), "counts": counts}
        write_json(directory / INDEX, index)
    return sum(counts)


class _Ragged:
    def __init__(self, values: np.ndarray, shapes: np.ndarray) -> None:
        self.values, self.shapes = values, shapes.tolist()
        self.starts = [0, *np.cumsum(shapes.prod(axis=1)).tolist()]

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.starts[row] : self.starts[row + 1]].reshape(self.shapes[row])


@lru_cache(maxsize=4)
def _read_shard(shards: "Shards", number: int) -> Sequence[_Ragged]:
    path = _shard_path(epath.Path(shards.directory), number)
    try:
        with np.load(io.BytesIO(path.read_bytes())) as arrays:
            return [_Ragged(arrays[name], arrays[f"{name}_shapes"]) for name in Example._fields]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ConfigError(f"the shard {path} is missing or damaged: {error}") from None


@dataclass(frozen=True)
class Shards:
    """Each epoch reads the shards in a new order, and each shard's examples in a new order."""

    directory: str
    counts: tuple[int, ...]
    seed: int
    written: float  # tells a rewritten folder from the one in the cache

    @staticmethod
    def open(directory: epath.Path, task: Task, seed: int) -> "Shards":
        index = read_versioned(directory / INDEX, FORMAT_VERSION, ("task", "counts"))
        stored = task_to_dict(task_from_dict(index["task"]))
        for name, theirs, ours in differences(stored, task_to_dict(task)):
            raise ConfigError(f"the shards in {directory} have task.{name} = {theirs}, not {ours}")
        return Shards(
            str(directory), tuple(index["counts"]), seed, (directory / INDEX).stat().mtime
        )

    @cached_property
    def size(self) -> int:
        return sum(self.counts)

    def example(self, dataset: int, index: int, dropped: Counter[str]) -> Example:
        epoch, place = divmod(index, self.size)
        order, ends = _epoch_order(self, epoch)
        position = bisect.bisect_right(ends, place)
        number = order[position]
        row = permutation(self.counts[number], self.seed, epoch, 1 + number)[
            ends[position] - place - 1
        ]
        return Example(*(part[row] for part in _read_shard(self, number)))


@lru_cache(maxsize=2)
def _epoch_order(shards: Shards, epoch: int) -> tuple[list[int], list[int]]:
    order = permutation(len(shards.counts), shards.seed, epoch)
    return order.tolist(), np.cumsum(np.array(shards.counts)[order]).tolist()
