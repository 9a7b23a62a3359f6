"""Problems for a file: JSON lines, token lines or encoded examples."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal

from algebra_jax.configuration.conversion import samplers
from algebra_jax.configuration.settings import Settings
from algebra_jax.data.sampling import Split, draw
from algebra_jax.data.workers import Workers
from algebra_jax.iteration import chunks

Form = Literal["jsonl", "tokens", "shards"]


def generate(
    settings: Settings,
    seed: int,
    split: Split,
    count: int,
    form: Form,
    workers: Workers,
    dropped: Counter[str],
) -> Iterator[Any]:
    """Samples 0 to count - 1, from each dataset in turn. Only shards keep to a model's limits."""
    for items, lost in workers.map(
        partial(_chunk, settings, seed, split, form), chunks(range(count), 256)
    ):
        dropped.update(lost)
        yield from items


def _chunk(
    settings: Settings, seed: int, split: Split, form: Form, indices: Sequence[int]
) -> tuple[list[Any], Counter[str]]:
    task, dropped = settings.task, Counter[str]()
    drawing = [*samplers(task, settings.data.datasets).values()]

    def finish(problem: Any) -> Any:
        if form == "shards":
            return task.encode(problem)
        return task.to_line(problem) if form == "tokens" else json.dumps(task.to_record(problem))

    return [
        draw(drawing[i % len(drawing)], seed, split, i, dropped, finish) for i in indices
    ], dropped
