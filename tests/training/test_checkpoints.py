"""Checkpoints and leases, where storage fails or answers from a stale listing."""

import json
import time

import fsspec
import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
import pytest
from etils import epath
from fsspec.implementations.local import LocalFileSystem

from algebra_jax import storage
from algebra_jax.errors import ConfigError, RunError
from algebra_jax.runs import locks
from algebra_jax.runs.checkpoints import Checkpoints


class HttpError(Exception):
    """Like gcsfs's, it is no OSError."""


class Bucket(LocalFileSystem):
    """It keeps what it has read until it is told to forget, and every other overwrite fails."""

    cachable, protocol = False, "file"

    def __init__(self):
        super().__init__()
        self.seen, self.overwrites, self.forgotten = {}, 0, 0

    def invalidate_cache(self, path=None):
        self.seen, self.forgotten = {}, self.forgotten + 1

    def cat_file(self, path, **options):
        return self.seen.setdefault(path, super().cat_file(path))

    def pipe_file(self, path, value, mode="overwrite", **options):
        self.overwrites += mode == "overwrite"
        if mode == "overwrite" and self.overwrites % 2:
            raise HttpError(503)
        with open(f"{path}.new", "wb") as file:
            file.write(value)
        if mode == "create" and self.exists(path):
            raise FileExistsError(path)
        self.mv(f"{path}.new", path)


@pytest.fixture
def bucket(monkeypatch):
    stand_in = Bucket()
    monkeypatch.setattr(fsspec, "url_to_fs", lambda path: (stand_in, path))
    monkeypatch.setattr(storage.backend.fsspec_backend, "fs", lambda path: stand_in)
    return stand_in


def test_a_lease_outlives_failed_writes_and_stale_reads(bucket, tmp_path):
    path = epath.Path(tmp_path / "lease")
    with locks.lease(path, 3):
        first = json.loads(path.read_text())["renewed"]
        with pytest.raises(ConfigError, match="another run"), locks.lease(path, 30):
            pass
        assert json.loads(path.read_text())["renewed"] > first
    assert not path.exists()


def test_of_two_newcomers_one_gets_the_lease(bucket, tmp_path, monkeypatch):
    def missing_then_taken(path):
        (tmp_path / "lease").write_text(json.dumps({"host": "other", "renewed": time.time()}))
        raise FileNotFoundError(path)

    monkeypatch.setattr(bucket, "cat_file", missing_then_taken)
    with (
        pytest.raises(ConfigError, match="just started"),
        locks.lease(epath.Path(tmp_path / "lease")),
    ):
        pass


def test_a_buckets_listings_are_forgotten_before_steps_are_listed(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "is_local", lambda path: False)
    Checkpoints(epath.Path(tmp_path))
    assert bucket.forgotten


@pytest.fixture
def saved(tmp_path):
    items = {"params": {"half": jnp.arange(3, dtype=jnp.bfloat16), "flag": jnp.array([True])}}
    checkpoints = Checkpoints(epath.Path(tmp_path))
    for step in (1, 2):
        checkpoints.save(step, items, {})
    checkpoints.wait()
    return checkpoints, items


def test_leaves_of_any_type_are_restored(saved):
    checkpoints, items = saved
    assert jax.tree.all(jax.tree.map(np.array_equal, checkpoints.restore(items).items, items))


@pytest.mark.parametrize(
    "error", [MemoryError(), HttpError(503), ConnectionError(), ValueError("UNAVAILABLE: retry")]
)
def test_a_passing_failure_leaves_a_good_checkpoint_alone(saved, tmp_path, monkeypatch, error):
    def fail(*_, **__):
        raise error

    checkpoints, items = saved
    monkeypatch.setattr(ocp.Checkpointer, "restore", fail)
    with pytest.raises(RunError, match="left as it is"):
        checkpoints.restore(items)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "2"]
