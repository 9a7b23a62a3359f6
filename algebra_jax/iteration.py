"""Ways through an iterable that hold only a part of it in memory."""

import contextlib
import pickle
import random
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any, TypeVar

Item = TypeVar("Item")
PILES = 64


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Python 3.12's `itertools.batched`."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def shuffled(items: Iterable[Item], rng: random.Random, in_memory: int = 50_000) -> Iterator[Item]:
    """In a uniformly random order. If they are many, they are dealt into piles on the disk."""
    rest = iter(items)
    start = list(islice(rest, in_memory + 1))
    if len(start) <= in_memory:
        rng.shuffle(start)
        yield from start
        return
    with contextlib.ExitStack() as stack:
        piles = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(PILES)]
        for item in chain(start, rest):
            pickle.dump(item, rng.choice(piles))
        del start
        for pile in piles:
            yield from shuffled(_unpickled(pile), rng, in_memory)


def _unpickled(file: IO[bytes]) -> Iterator[Any]:
    file.seek(0)
    with contextlib.suppress(EOFError):
        while True:
            yield pickle.load(file)
