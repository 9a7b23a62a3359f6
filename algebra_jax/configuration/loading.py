"""Finds a config by name or path, and applies its arguments and overrides."""

import dataclasses
import inspect
import traceback
import typing
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ml_collections import ConfigDict

from algebra_jax.configuration.conversion import coerce, settings_from_dict, task_class
from algebra_jax.configuration.importing import import_file, import_path
from algebra_jax.configuration.manifest import find_run, read_manifest
from algebra_jax.configuration.settings import Settings
from algebra_jax.configuration.smoke import shrink
from algebra_jax.errors import AlgebraError, ConfigError, require, suggest
from algebra_jax.tasks.base import Task

_PACKAGE = Path(__file__).parents[1]
# Installed, the configs are inside the package. In a checkout, they are beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_TOP_FIELDS = ("seed", "trainer", "init_from")


def config_names() -> list[str]:
    return sorted(path.stem for path in CONFIGS.glob("[!_]*.py"))


def default_config(task: type[Task] | str) -> ConfigDict:
    """Every field at its default, for a task's class or its import path."""
    kind = task_class(task) if isinstance(task, str) else task
    defaults = {
        f.name: f.default for f in dataclasses.fields(kind) if f.default is not dataclasses.MISSING
    }
    config: dict[str, Any] = {"task": {"name": import_path(kind), **defaults}}
    for field in dataclasses.fields(Settings)[1:]:
        factory = field.default_factory
        config[field.name] = (
            field.default if factory is dataclasses.MISSING else dataclasses.asdict(factory())
        )
    return _editable(config)


def _editable(values: Mapping[str, Any]) -> ConfigDict:
    """Types are checked later, against the settings, so that 3 may stand for (3,)."""
    sections = {k: _editable(v) if isinstance(v, Mapping) else v for k, v in values.items()}
    return ConfigDict(sections, type_safe=False)


def split_spec(spec: str) -> tuple[str, dict[str, str]]:
    """`groebner:n=13,smoke` is the name groebner and the arguments n = "13" and smoke = "true"."""
    scheme, slashes, rest = spec.rpartition("://")
    name, _, arguments = rest.partition(":")
    pairs = (argument.partition("=") for argument in arguments.split(",") if argument.strip())
    return scheme + slashes + name, {
        k.strip(): v.strip() if equals else "true" for k, equals, v in pairs
    }


def config_module(name: str) -> ModuleType:
    if not name.endswith(".py") and name not in config_names():
        raise ConfigError(f"there is no config named {name}: {suggest(name, config_names())}")
    module = _run_user_code(
        name, import_file, Path(name) if name.endswith(".py") else CONFIGS / f"{name}.py"
    )
    require(hasattr(module, "get_config"), f"{name} defines no get_config()")
    return module


def _run_user_code(name: str, function: Any, *arguments: Any, **keywords: Any) -> Any:
    try:
        return function(*arguments, **keywords)
    except AlgebraError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = (
            f" (line {frame.lineno} of {frame.filename})"
            if not isinstance(error, SyntaxError)
            else ""
        )
        raise ConfigError(
            f"the config {name} failed: {type(error).__name__}: {error}{where}"
        ) from error


def _call(name: str, arguments: Mapping[str, Any]) -> ConfigDict:
    get_config = config_module(name).get_config
    parameters, hints = inspect.signature(get_config).parameters, typing.get_type_hints(get_config)
    typed = {}
    for key, value in arguments.items():
        if key not in parameters:
            raise ConfigError(
                f"the config {name} has no argument {key}: {suggest(key, [*parameters, 'smoke'])}"
            )
        typed[key] = coerce(
            value, hints.get(key, type(parameters[key].default)), f"the argument {key}"
        )
    config = _run_user_code(name, get_config, **typed)
    require(isinstance(config, ConfigDict), f"get_config() in {name} must return a ConfigDict")
    return _editable(config.to_dict())


def load_config(spec: str, **changes: Any) -> ConfigDict:
    """The config that `spec` names: `name`, `file.py` or a work directory, then `:arguments`.

    A keyword that names a field, such as `seed` or "model.width", overrides it. Any other is one
    more argument.
    """
    name, given = split_spec(spec)
    fields = {key: value for key, value in changes.items() if "." in key or key in _TOP_FIELDS}
    arguments = given | {key: value for key, value in changes.items() if key not in fields}
    smoke = coerce(arguments.pop("smoke", False), bool, "the argument smoke")
    if name not in config_names() and (directory := find_run(name)):
        require(not arguments, f"{name} is a trained run, and takes no arguments")
        config = _editable(read_manifest(directory)["config"])
    else:
        config = _call(name, arguments)
    if smoke:
        shrink(config)
    return override(config, fields)


def override(config: ConfigDict, fields: Mapping[str, Any]) -> ConfigDict:
    """Sets fields by dotted name. `to_settings` finds any that are misspelt."""
    for name, value in fields.items():
        *sections, last = name.split(".")
        node = config
        for section in sections:
            known = [key for key, child in node.items() if isinstance(child, ConfigDict)]
            require(section in known, f"the config has no field {name}: {suggest(section, known)}")
            node = node[section]
        require(not isinstance(node.get(last), ConfigDict), f"{name} is a section: set its fields")
        node[last] = value
    return config


def to_settings(config: ConfigDict | str) -> Settings:
    return settings_from_dict(
        (load_config(config) if isinstance(config, str) else config).to_dict()
    )
