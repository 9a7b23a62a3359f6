"""Whether a command goes on with the run in a folder, or asks for another run.

A run is its config, the contents of its data files, and the weights that it starts from. So the
files and the starting model may move, and may not change.
"""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from etils import epath
from flax import traverse_util

from algebra_jax.configuration import own_code
from algebra_jax.configuration.conversion import differences, settings_to_dict
from algebra_jax.configuration.locations import MANIFEST, find_model
from algebra_jax.configuration.manifest import read_manifest, read_settings
from algebra_jax.configuration.settings import Settings
from algebra_jax.data import shards
from algebra_jax.errors import ConfigError, RunError
from algebra_jax.models import build_model
from algebra_jax.runs.weights import read_parameters
from algebra_jax.storage import file_digest

# These change how a run is computed, and not what it computes.
_FREE_FIELDS = ("run.", "model.remat", "model.fused_attention")
_LENGTHS = ("train.steps", "train.epochs", "bgrpo.steps")


class Comparison(NamedTuple):
    """`changes` describes each difference that makes it another run."""

    changes: list[str]
    is_longer: bool

    def require_same(self, directory: epath.Path) -> None:
        if self.changes:
            raise ConfigError(
                f"{directory} holds a run with another config ({'; '.join(self.changes[:3])}): "
                "choose a new work directory, and set init_from to go on from this one"
            )


def _input_paths(settings: Settings) -> dict[str, str]:
    return {
        "init_from": settings.init_from,
        "data.file": settings.data.file,
        "eval.file": settings.eval.file,
        "eval.validation_file": settings.eval.validation_file,
    }


def input_digests(settings: Settings) -> dict[str, str]:
    """The SHA-256 of each input that is named and can be read, by the name of its field."""
    digests = {field: _digest(field, path) for field, path in _input_paths(settings).items()}
    return {field: digest for field, digest in digests.items() if digest}


def _digest(field: str, name: str) -> str | None:
    if field == "init_from":
        return _weights_digest(name) if name else None
    if name in ("", "-") or not (path := epath.Path(name)).exists():
        return None
    if (path / shards.INDEX).exists():
        return shards.digest(path)
    return None if path.is_dir() else file_digest(path)


def _weights_digest(name: str) -> str | None:
    if (location := find_model(name)) is None:
        return None
    try:
        settings = read_settings(location.directory)
        params = read_parameters(location, build_model(settings.model, settings.task))
    except (ConfigError, RunError):  # A run that has begun no longer needs those weights.
        return None
    digest = hashlib.sha256()
    for path, array in sorted(traverse_util.flatten_dict(params, sep="/").items()):
        digest.update(path.encode() + np.asarray(array, np.float32).tobytes())
    return digest.hexdigest()


def with_fitted_task(settings: Settings, directory: epath.Path | None) -> Settings:
    """Fills in the fields that a task takes from `data.file`, or the stored run's own values."""
    task = settings.task
    if not task.fitted_fields:
        return settings
    if directory is not None and (directory / MANIFEST).exists():
        stored = read_settings(directory)
        known = read_manifest(directory).get("inputs", {}).get("data.file")
        if type(stored.task) is type(task) and _digest("", settings.data.file) in (None, known):
            unset = (name for name in task.fitted_fields if not getattr(task, name))
            return replace(
                settings, task=replace(task, **{n: getattr(stored.task, n) for n in unset})
            )
    return replace(settings, task=task.fitted_to(settings.data.file))


def compare(directory: epath.Path, settings: Settings, digests: dict[str, str]) -> Comparison:
    """The run in a folder against these settings, whose `input_digests` are given."""
    stored = read_settings(directory)
    old_paths, new_paths = _input_paths(stored), _input_paths(settings)
    before, after = (own_code.without_folders(settings_to_dict(s)) for s in (stored, settings))
    changes, is_longer = [], False
    for name, old, new in differences(before, after):
        if name in _LENGTHS and 0 < old < new:
            is_longer = True
        elif not (name.startswith(_FREE_FIELDS) or name in new_paths or _is_upgrade(old, new)):
            changes.append(f"{name} was {old!r:.200} and is now {new!r:.200}")

    stored_digests = read_manifest(directory).get("inputs")
    for field, new in new_paths.items():
        old = old_paths[field]
        if stored_digests is not None:
            known = stored_digests.get(field)
        else:  # Formats 1 and 2 hold no digests, but what they name may still be there.
            known = _digest(field, old) if old != new else None
        if known and field in digests:
            is_same = known == digests[field]
        else:
            has_moved = stored_digests is None and Path(old).name == Path(new).name
            is_same = old == new or has_moved
        if not is_same and old == new:
            changes.append(f"the contents of {field}, {new}, have changed since the run began")
        elif not is_same:
            changes.append(f"{field} was {old!r} and is now {new!r}, with other contents")
    return Comparison(changes, is_longer)


def _is_upgrade(old: Any, new: Any) -> bool:
    """A bfloat16 run of format 1 or 2 goes on under the same config, with today's meaning."""
    return (old, new) == ("bfloat16_operands", "bfloat16")
