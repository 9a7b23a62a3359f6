"""run.json: what a work directory or a shipped checkpoint needs in order to load on its own."""

import importlib.metadata
import platform
import shutil
import subprocess
from pathlib import Path
from typing import Any

from etils import epath

from algebra_jax import __version__
from algebra_jax.configuration import own_code
from algebra_jax.configuration.conversion import settings_from_dict, settings_to_dict
from algebra_jax.configuration.locations import MANIFEST
from algebra_jax.configuration.settings import Settings
from algebra_jax.errors import require
from algebra_jax.storage import read_versioned, write_json

FORMAT_VERSION = 3
RESULTS = "results.json"  # written last, so it marks a finished run
_PACKAGE = Path(__file__).parents[1]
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


def versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"algebra-jax": __version__, "python": platform.python_version(), **libraries}


def write_manifest(directory: epath.Path, settings: Settings, inputs: dict[str, str]) -> None:
    """`inputs` holds the digests of the run's files and of its starting weights."""
    manifest = {
        "format_version": FORMAT_VERSION,
        "config": own_code.keep_copies(settings_to_dict(settings), directory),
        "vocabulary": settings.task.vocabulary.words,
        "inputs": inputs,
        "commit": _commit(),
        "versions": versions(),
    }
    write_json(directory / MANIFEST, manifest)


def read_manifest(directory: epath.Path) -> dict[str, Any]:
    manifest = read_versioned(directory / MANIFEST, FORMAT_VERSION, ("config", "vocabulary"))
    model = manifest["config"].get("model", {})
    if manifest["format_version"] < 3 and model.get("dtype") == "bfloat16":
        model["dtype"] = "bfloat16_operands"  # Such a model keeps its activations in float32.
    return manifest


def read_config(directory: epath.Path) -> dict[str, Any]:
    return own_code.use_copies(read_manifest(directory)["config"], directory)


def read_settings(directory: epath.Path) -> Settings:
    manifest = read_manifest(directory)
    settings = settings_from_dict(read_config(directory))
    require(
        list(settings.task.vocabulary.words) == manifest["vocabulary"],
        f"the task's vocabulary has changed since {directory} was trained",
    )
    return settings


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
