"""run.json: what a work directory or a shipped checkpoint needs in order to load on its own."""

import importlib.metadata
import platform
import shutil
import subprocess
from pathlib import Path
from typing import Any

from etils import epath

from algebra_jax import __version__
from algebra_jax.configuration.conversion import differences, settings_from_dict, settings_to_dict
from algebra_jax.configuration.settings import Settings
from algebra_jax.errors import ConfigError, require, suggest
from algebra_jax.storage import read_versioned, write_json

FORMAT_VERSION = 1
MANIFEST = "run.json"
RESULTS = "results.json"  # written last, so it marks a finished run
_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / "solving" / "checkpoints"
# These change how a run is computed, and not what it computes.
_FREE_FIELDS = ("run.", "model.remat", "model.fused_attention")
_LIBRARIES = (
    "jax",
    "jaxlib",
    "flax",
    "optax",
    "orbax-checkpoint",
    "numpy",
    "python-flint",
    "sympy",
)


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}"))


def find_run(name: str) -> epath.Path | None:
    """The work directory at that path, or else the shipped checkpoint of that name."""
    candidates = [
        epath.Path(name),
        *([epath.Path(SHIPPED / name)] if name in shipped_names() else []),
    ]
    return next((path for path in candidates if (path / MANIFEST).exists()), None)


def locate_run(name: str) -> epath.Path:
    if (directory := find_run(name)) is None:
        hint = suggest(name, shipped_names())
        raise ConfigError(
            f"{name} is no work directory (it has no {MANIFEST}) or shipped model: {hint}"
        )
    return directory


def write_manifest(directory: epath.Path, settings: Settings) -> None:
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    manifest = {
        "format_version": FORMAT_VERSION,
        "config": settings_to_dict(settings),
        "vocabulary": settings.task.vocabulary.words,
        "commit": _commit(),
        "versions": {"algebra-jax": __version__, "python": platform.python_version(), **versions},
    }
    write_json(directory / MANIFEST, manifest)


def read_manifest(directory: epath.Path) -> dict[str, Any]:
    return read_versioned(directory / MANIFEST, FORMAT_VERSION, ("config", "vocabulary"))


def read_settings(directory: epath.Path) -> Settings:
    manifest = read_manifest(directory)
    settings = settings_from_dict(manifest["config"])
    require(
        list(settings.task.vocabulary.words) == manifest["vocabulary"],
        f"the task's vocabulary has changed since {directory} was trained",
    )
    return settings


def check_same_config(directory: epath.Path, settings: Settings) -> None:
    stored = settings_to_dict(read_settings(directory))
    changed = [
        f"{name} was {old!r} and is now {new!r}"
        for name, old, new in differences(stored, settings_to_dict(settings))
        if not name.startswith(_FREE_FIELDS)
    ]
    require(
        not changed,
        f"{directory} holds a run with another config ({'; '.join(changed[:3])}): "
        "choose a new work directory, and set init_from to go on from this one",
    )


def _commit() -> str | None:
    """The commit that the package runs from, or that a launch script copied to this machine."""
    root = _PACKAGE.parent
    if (root / ".commit").is_file():
        return (root / ".commit").read_text().strip()
    if not (root / ".git").exists() or not shutil.which("git"):
        return None
    command = [
        "git",
        "-C",
        str(root),
        "describe",
        "--always",
        "--dirty",
        "--abbrev=40",
        "--exclude=*",
    ]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
