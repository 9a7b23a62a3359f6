"""The user's own files that a config names, and the copies that make a run portable.

A run keeps them in code/N/, one N for each folder that they came from, and its stored config names
the copies by relative paths.
"""

import ast
import copy
import importlib.util
import logging
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from etils import epath

from algebra_jax.errors import require
from algebra_jax.storage import absolute, replacing

logger = logging.getLogger(__name__)
CODE = "code"
PART_FIELDS = (
    "task.name",
    "model.name",
    "model.encoder",
    "model.pooling",
    "model.top_down",
    "train.optimizer",
    "bgrpo.optimizer",
    "bgrpo.reward",
    "trainer",
)
Config = dict[str, Any]


def named_parts(config: Config) -> list[str]:
    """The import path of each part that has one, and so is no built-in name."""
    names = []
    for field in PART_FIELDS:
        section, _, key = field.rpartition(".")
        node = config.get(section, {}) if section else config
        require(isinstance(node, dict), f"the config's {section} is no section")
        names.append(str(node.get(key, "")))
    return [name for name in names if ":" in name]


def _with_places(config: Config, change: Callable[[str], str]) -> Config:
    """`change` maps the file or module of each part that is not built in."""
    config = copy.deepcopy(config)
    for field in PART_FIELDS:
        section, _, key = field.rpartition(".")
        node = config.get(section, {}) if section else config
        place, _, name = str(node.get(key, "")).rpartition(":")
        if place and place.partition(".")[0] != "algebra_jax":
            node[key] = f"{change(place)}:{name}"
    return config


def without_folders(config: Config) -> Config:
    """What stays the same when the files move."""
    return _with_places(config, lambda p: Path(p).name if p.endswith(".py") else p)


def keep_copies(config: Config, directory: epath.Path) -> Config:
    """Copies the files into the run. Returns the config to store."""
    folders: list[epath.Path] = []
    contents: dict[str, bytes] = {}

    def keep(place: str) -> str:
        is_file = place.endswith(".py")
        file = absolute(place) if is_file else _own_module(place)
        if file is None:
            return place
        if file.parent not in folders:
            folders.append(file.parent)
        home = f"{CODE}/{folders.index(file.parent)}"
        for needed in _with_imports(file):
            contents[f"{home}/{needed.relative_to(file.parent)}"] = needed.read_bytes()
        return f"{home}/{file.name}" if is_file else place

    stored = _with_places(config, keep)
    for name, text in contents.items():
        with replacing(directory / name, "wb") as target:
            target.write(text)
    return stored


def use_copies(config: Config, directory: epath.Path) -> Config:
    """A stored config, with its parts where the run is now."""

    def find(place: str) -> str:
        top = place.partition(".")[0]
        if place.startswith(f"{CODE}/") and (directory / place).exists():
            return str(absolute(directory / place))
        if place.endswith(".py") and not epath.Path(place).exists():
            # Format 1 kept no copies. The user can supply them.
            spare = directory / CODE / Path(place).name
            require(spare.exists(), f"{directory} needs {place}: put a copy at {spare}")
            return str(absolute(spare))
        if (
            not place.endswith(".py")
            and top not in sys.modules
            and not importlib.util.find_spec(top)
        ):
            sys.path += [str(absolute(home)) for home in (directory / CODE).glob("*")]
        return place

    return _with_places(config, find)


def copied_files(directory: epath.Path) -> Iterator[epath.Path]:
    return _python_files(directory / CODE) if (directory / CODE).exists() else iter(())


def _python_files(path: epath.Path) -> Iterator[epath.Path]:
    if path.is_dir():
        for child in sorted(path.iterdir()):
            yield from _python_files(child)
    elif path.suffix == ".py":
        yield path


def _own_module(place: str) -> epath.Path | None:
    """The file or the folder of a module's top package, unless that is an installed library."""
    module = sys.modules.get(place.partition(".")[0])
    if place == "__main__":
        logger.warning(
            "A part is defined in __main__: put it in a file to load this run elsewhere."
        )
        return None
    if not (file := getattr(module, "__file__", None)):
        return None
    libraries = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    if any(Path(file).is_relative_to(library) for library in libraries):
        return None
    return absolute(Path(file).parent if hasattr(module, "__path__") else file)


def _with_imports(start: epath.Path) -> list[epath.Path]:
    """Its Python files, and those of whatever they import from beside it."""
    files = list(_python_files(start))
    for file in files:
        for node in ast.walk(ast.parse(file.read_bytes())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) and node.module else []
            for top in {name.partition(".")[0] for name in names} - {"algebra_jax"}:
                for path in (start.parent / f"{top}.py", start.parent / top):
                    files += [f for f in _python_files(path) if f.exists() and f not in files]
    return files
