"""Keeps a second live run out of a work directory, on a disk or in a bucket."""

import contextlib
import json
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any

import filelock
import fsspec
from etils import epath

from algebra_jax.errors import ConfigError, require
from algebra_jax.storage import is_local

LOCK = ".lock"
LEASE_SECONDS = 90.0


def locked(directory: epath.Path) -> contextlib.AbstractContextManager[None]:
    return _lock(directory / LOCK) if is_local(directory) else lease(directory / LOCK)


@contextlib.contextmanager
def _lock(path: epath.Path) -> Iterator[None]:
    """The system drops this lock when its process dies, however that happens."""
    try:
        held = filelock.FileLock(str(path)).acquire(blocking=False)
    except filelock.Timeout:
        raise ConfigError(f"another run is using {path.parent}") from None
    with held:
        yield


@contextlib.contextmanager
def lease(path: epath.Path, seconds: float = LEASE_SECONDS) -> Iterator[None]:
    """Buckets have no locks. A live run renews this file, and a newcomer watches for that."""
    bucket, name = fsspec.url_to_fs(str(path))
    released = threading.Event()

    def holder() -> dict[str, Any] | None:
        bucket.invalidate_cache()
        try:
            return json.loads(bucket.cat_file(name))
        except FileNotFoundError:
            return None

    def write(mode: str) -> None:
        record = {"host": socket.gethostname(), "renewed": time.time()}
        bucket.pipe_file(name, json.dumps(record).encode(), mode=mode)

    def keep_renewing() -> None:
        while not released.wait(seconds / 6):
            with contextlib.suppress(Exception):  # gcsfs's HttpError is no OSError.
                write("overwrite")

    seen = holder()
    while seen and (now := holder()):
        require(now == seen, f"another run, on {now['host']}, is using {path.parent}")
        if time.time() >= seen["renewed"] + seconds:
            bucket.rm_file(name)
            break
        time.sleep(seconds / 30)
    try:
        write("create")  # Of two newcomers, only one succeeds.
    except FileExistsError:
        raise ConfigError(f"another run has just started in {path.parent}") from None
    thread = threading.Thread(target=keep_renewing, daemon=True)
    thread.start()
    try:
        yield
    finally:
        released.set()
        thread.join()
        with contextlib.suppress(Exception):  # It runs out by itself.
            bucket.rm_file(name)
