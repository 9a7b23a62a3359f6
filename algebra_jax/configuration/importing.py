"""Objects named in a config, as `package.module:name` or `path/to/file.py:name`."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from algebra_jax.errors import ConfigError, require


def import_file(path: Path) -> ModuleType:
    """Runs a Python file as a module whose name is its absolute path."""
    name = str(path.resolve())
    spec = importlib.util.spec_from_file_location(name, name)
    if not path.is_file() or spec is None or spec.loader is None:
        raise ConfigError(f"there is no Python file at {path}")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    # Worker processes cannot import such a module, so its classes travel to them whole.
    cloudpickle.register_pickle_by_value(module)
    return module


def import_object(path: str) -> Any:
    place, _, name = path.rpartition(":")
    require(place and name, f"{path!r} is not of the form package.module:name or file.py:name")
    if place.endswith(".py"):
        module = sys.modules.get(str(Path(place).resolve())) or import_file(Path(place))
    else:
        try:
            module = importlib.import_module(place)
        except ImportError as error:
            raise ConfigError(f"cannot import {path}: {error}") from None
    require(hasattr(module, name), f"{place} has no {name}")
    return getattr(module, name)


def import_path(kind: type) -> str:
    """The shortest path to a class, which outlasts moves inside its package."""
    parts = kind.__module__.split(".")
    packages = (".".join(parts[: end + 1]) for end in range(len(parts)))
    exporting = (p for p in packages if getattr(sys.modules.get(p), kind.__name__, None) is kind)
    return f"{next(exporting, kind.__module__)}:{kind.__name__}"
