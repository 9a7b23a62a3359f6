from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Python 3.12's `itertools.batched`."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk
