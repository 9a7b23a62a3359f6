"""Claiming a work directory: one config, and one live run."""

import contextlib
import json
import socket
import threading
import time
from collections.abc import Iterator

import filelock
from etils import epath

from algebra_jax.configuration.manifest import MANIFEST, RESULTS, check_same_config, write_manifest
from algebra_jax.configuration.settings import Settings
from algebra_jax.errors import ConfigError, require
from algebra_jax.storage import is_local, read_json
from algebra_jax.training.checkpoints import BEST, LATEST
from algebra_jax.training.metrics import METRICS
from algebra_jax.training.trained import WEIGHTS

LOCK = ".lock"
LEASE_SECONDS = 90.0


@contextlib.contextmanager
def claim(directory: epath.Path, settings: Settings) -> Iterator[None]:
    require(not (directory / WEIGHTS).exists(), f"{directory} holds an exported model")
    directory.mkdir(parents=True, exist_ok=True)
    with (_lock if is_local(directory) else lease)(directory / LOCK):
        if (directory / MANIFEST).exists():
            check_same_config(directory, settings)
        else:
            strays = [
                name for name in (LATEST, BEST, METRICS, RESULTS) if (directory / name).exists()
            ]
            require(not strays, f"{directory} has no {MANIFEST}, yet it holds {', '.join(strays)}")
            write_manifest(directory, settings)
        yield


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
    if path.exists():
        seen = read_json(path)
        while path.exists() and time.time() < seen["renewed"] + seconds:
            require(
                read_json(path) == seen, f"another run, on {seen['host']}, is using {path.parent}"
            )
            time.sleep(seconds / 30)
    released = threading.Event()

    def renew() -> None:
        path.write_text(json.dumps({"host": socket.gethostname(), "renewed": time.time()}))

    def keep_renewing() -> None:
        while not released.wait(seconds / 6):
            with contextlib.suppress(OSError):
                renew()

    renew()
    thread = threading.Thread(target=keep_renewing, daemon=True)
    thread.start()
    try:
        yield
    finally:
        released.set()
        thread.join()
        path.unlink(missing_ok=True)
