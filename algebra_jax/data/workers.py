"""Worker processes that run ahead of their consumer and never outlive it."""

import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Future
from typing import Any, TypeVar

import loky

from algebra_jax.errors import RunError

Item = TypeVar("Item")
Result = TypeVar("Result")
MAX_AUTOMATIC = 64


def _start_worker(parent: int, first_path: Sequence[str]) -> None:
    sys.path[:0] = first_path
    # Schedulers and Ctrl-C signal every process. The parent must still get data while it saves.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(0)

    threading.Thread(target=exit_with_parent, daemon=True).start()


class Workers:
    """`count` processes: 0 works in this process, and -1 means all cores but one.

    Each gets these variables in its environment, and imports from these folders first.
    """

    def __init__(
        self, count: int = 0, environment: Mapping[str, str] = {}, first_path: Sequence[str] = ()
    ) -> None:
        self.environment, self.first_path = environment, first_path
        self.count = count if count >= 0 else min(max(loky.cpu_count() - 1, 1), MAX_AUTOMATIC)
        self._executor: Any = None

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
            self._executor = None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results in order. Only a few are held at once, so `items` may be endless."""
        if not self.count:
            yield from map(function, items)
            return
        self._executor = self._executor or loky.ProcessPoolExecutor(
            self.count,
            initializer=_start_worker,
            initargs=(os.getpid(), self.first_path),
            env={"OPENBLAS_NUM_THREADS": "1", **self.environment},
        )
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(self._executor.submit(function, item))
                if len(pending) > self.count + 1:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except BrokenExecutor:
            raise RunError("a worker process was killed, perhaps for lack of memory") from None
