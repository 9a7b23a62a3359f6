"""Several ways to one result, run side by side. The first to succeed wins, and the others end.

A *way* is a generator. It yields while it waits for some other process, and returns its result, or
None if it has failed. Closing it kills that process.
"""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Generator, Sequence
from typing import TypeVar

from algebra_jax.algebra.time_limits import Limited, kill_on_hang_up

Result = TypeVar("Result")
Way = Generator[None, None, Result | None]
SHORTEST_PAUSE, LONGEST_PAUSE = 0.001, 0.02


def race(ways: Sequence[tuple[float, Way[Result]]], seconds: float) -> Result | None:
    """Each way starts after its own delay, or as soon as no other is running.

    Returns None if every way fails. Raises TimeoutError after `seconds`.
    """
    waiting, running = sorted(ways, key=lambda pair: pair[0]), list[Way[Result]]()
    start = time.monotonic()
    try:
        while waiting or running:
            if (elapsed := time.monotonic() - start) > seconds:
                raise TimeoutError
            while waiting and (waiting[0][0] <= elapsed or not running):
                running.append(waiting.pop(0)[1])
            for way in list(running):
                try:
                    next(way)
                except StopIteration as stop:
                    if stop.value is not None:
                        return stop.value
                    running.remove(way)
            time.sleep(min(max(elapsed / 50, SHORTEST_PAUSE), LONGEST_PAUSE))
        return None
    finally:
        for way in running:
            way.close()


def output_of(command: Sequence[str], text: str) -> Way[str]:
    """What a program prints for this input. It cannot outlive this process."""
    with contextlib.ExitStack() as stack:
        given, output = (stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(2))
        given.write(text)
        given.seek(0)
        lifeline, held = os.pipe()
        stack.callback(os.close, held)
        stack.callback(os.close, lifeline)
        child = subprocess.Popen(
            command, stdin=given, stdout=output, stderr=subprocess.DEVNULL, pass_fds=[lifeline]
        )
        stack.enter_context(child)
        stack.callback(child.kill)
        kill_on_hang_up(lifeline, child.pid)
        while child.poll() is None:
            yield
        output.seek(0)
        return output.read() if child.returncode == 0 else None


def last_item_of(work: Limited[Result]) -> Way[Result]:
    with work:
        while not work.is_ready(0):
            if time.monotonic() > work.deadline:
                return None
            yield
        return work.last()
