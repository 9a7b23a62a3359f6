"""Seeded problems, in splits that are disjoint by content.

A hash of the question decides its split. So no seed, file or earlier run can put a test problem
into the training data.
"""

import hashlib
import random
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal, TypeVar

from algebra_jax.data.workers import Workers
from algebra_jax.errors import ConfigError, InputError
from algebra_jax.iteration import chunks
from algebra_jax.tasks.base import Task

Split = Literal["train", "validation", "test", "pool"]
Result = TypeVar("Result")

HELD_OUT: tuple[Split, ...] = ("validation", "test", "pool")
SHARES = 32  # each held-out split takes one of these
MAX_ATTEMPTS = 5_000
# Held-out problems ignore a run's seed, so that runs can be compared.
HELD_OUT_SEED = 0


def split_of(task: Task, problem: Any) -> Split:
    share = hashlib.blake2b(task.content(problem).encode(), digest_size=1).digest()[0] % SHARES
    return HELD_OUT[share] if share < len(HELD_OUT) else "train"


def draw(
    sampler: Task,
    seed: int,
    split: Split,
    index: int,
    dropped: Counter[str],
    finish: Callable[[Any], Result],
) -> Result:
    """Sample `index` of `seed`, passed through `finish`.

    A problem that cannot be labelled or finished is counted in `dropped`, and another is drawn.
    """
    rng, cause = random.Random(f"{seed}/{split}/{index}"), None
    for _ in range(MAX_ATTEMPTS * (1 if split == "train" else 4)):
        problem = sampler.sample(rng)
        if split_of(sampler, problem) == split:
            try:
                return finish(sampler.labelled(problem))
            except InputError as error:
                cause = error.cause
                dropped[cause] += 1
    reason = (
        f"every one was dropped: {cause}" if cause else "the task has too few distinct problems"
    )
    raise ConfigError(f"cannot draw a problem for the {split} split; {reason}")


def _draw_held_out(
    sampler: Task, split: Split, reader: Task | None, indices: Iterable[int]
) -> list[Any]:
    def admit(problem: Any) -> Any:
        if reader:
            reader.encode(problem)
        return problem

    return [draw(sampler, HELD_OUT_SEED, split, i, Counter(), admit) for i in indices]


def held_out(
    sampler: Task, split: Split, count: int, workers: Workers, reader: Task | None = None
) -> list[Any]:
    """`count` distinct problems, or fewer if there seem to be no more, within `reader`'s limits."""
    problems: dict[str, Any] = {}
    start = 0
    while len(problems) < count and start < 10 * count:
        indices = range(start, start + max(count - len(problems), min(count, 16) if start else 0))
        for chunk in workers.map(
            partial(_draw_held_out, sampler, split, reader), chunks(indices, 16)
        ):
            for problem in chunk:
                problems.setdefault(sampler.content(problem), problem)
        start = indices.stop
    return list(problems.values())[:count]
