"""Finds a config by name or path, and applies its arguments and overrides."""

import dataclasses
import inspect
import logging
import typing
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ml_collections import ConfigDict

from algebra_jax.configuration.coercion import coerce
from algebra_jax.configuration.conversion import section_to_dict, settings_from_dict, task_class
from algebra_jax.configuration.ignored import warn_of_ignored
from algebra_jax.configuration.importing import import_file, import_path
from algebra_jax.configuration.locations import find_model
from algebra_jax.configuration.manifest import read_config
from algebra_jax.configuration.settings import Settings
from algebra_jax.configuration.smoke import shrink
from algebra_jax.errors import ConfigError, require, running_user_code, suggest
from algebra_jax.tasks.base import Task, objective_of

logger = logging.getLogger(__name__)
_PACKAGE = Path(__file__).parents[1]
# Installed, the configs are inside the package. In a checkout, they are beside it.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_TOP_FIELDS = ("seed", "trainer", "init_from")
_ARCHITECTURE = (
    "name encoder width heads encoder_layers decoder_layers mlp_ratio positions relative_positions"
)


def _config_files() -> dict[str, Path]:
    """A config's name is that of its file, in whichever folder it lies."""
    return {path.stem: path for path in CONFIGS.rglob("[!_]*.py")}


def config_names() -> list[str]:
    return sorted(_config_files())


def _editable(config: ConfigDict | Mapping[str, Any]) -> ConfigDict:
    """A copy that takes any value. Types are checked later, so that 3 may stand for (3,)."""
    copy = ConfigDict(type_safe=False)
    for name, value in config.items():
        copy[name] = _editable(value) if isinstance(value, ConfigDict | Mapping) else value
    return copy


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
            field.default if factory is dataclasses.MISSING else section_to_dict(factory())
        )
    if objective := objective_of(kind):
        config["bgrpo"]["reward"] = objective
    return _editable(config)


def split_spec(spec: str) -> tuple[str, dict[str, str]]:
    """`groebner:n=13,smoke` is the name groebner and the arguments n = "13" and smoke = "true"."""
    scheme, slashes, rest = spec.rpartition("://")
    name, _, arguments = rest.partition(":")
    pairs = (argument.partition("=") for argument in arguments.split(",") if argument.strip())
    return scheme + slashes + name, {
        k.strip(): v.strip() if equals else "true" for k, equals, v in pairs
    }


def config_module(name: str) -> ModuleType:
    files, path = _config_files(), Path(name)
    if not name.endswith(".py"):
        require(name in files, f"there is no config named {name}: {suggest(name, files)}")
        path = files[name]
    elif path.parent.name == "configs" and path.stem in files and not path.exists():
        path = files[path.stem]  # Commands that name configs/NAME.py find it in its folder.
    module = import_file(path)
    require(hasattr(module, "get_config"), f"{name} defines no get_config()")
    return module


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
    with running_user_code(f"the config {name}"):
        config = get_config(**typed)
    require(isinstance(config, ConfigDict), f"get_config() in {name} must return a ConfigDict")
    return _editable(config)


def load_config(spec: str, **changes: Any) -> ConfigDict:
    """The config that `spec` names: `name`, `file.py` or a work directory, then `:arguments`.

    A keyword that names a field, such as `seed` or "model.width", overrides it. Any other is one
    more argument.
    """
    name, given = split_spec(spec)
    fields = {key: value for key, value in changes.items() if "." in key or key in _TOP_FIELDS}
    arguments = given | {key: value for key, value in changes.items() if key not in fields}
    smoke = coerce(arguments.pop("smoke", False), bool, "the argument smoke")
    if name not in config_names() and (location := find_model(name)):
        require(not arguments, f"{name} is a trained run, and takes no arguments")
        config = _editable(read_config(location.directory))
    else:
        config = _call(name, arguments)
    if smoke:
        shrink(config)
    return override(config, fields)


def override(config: ConfigDict, fields: Mapping[str, Any]) -> ConfigDict:
    """Sets fields by dotted name. `to_settings` finds any that are misspelt."""
    implied = _shipped_architecture(config, fields)
    if "train.steps" in fields and config.get("train", {}).get("epochs"):
        implied["train.epochs"] = 0.0  # The epochs would otherwise take the place of the steps.
    for name, value in {**implied, **fields}.items():
        *sections, last = name.split(".")
        node = config
        for section in sections:
            known = [key for key, child in node.items() if isinstance(child, ConfigDict)]
            require(section in known, f"the config has no field {name}: {suggest(section, known)}")
            node = node[section]
        require(not isinstance(node.get(last), ConfigDict), f"{name} is a section: set its fields")
        node[last] = value
    warn_of_ignored(config, fields)
    return config


def _shipped_architecture(config: ConfigDict, fields: Mapping[str, Any]) -> dict[str, Any]:
    """To fine-tune a shipped model is to take its layers and its inputs, unless told otherwise."""
    parent = find_model(str(fields["init_from"])) if fields.get("init_from") else None
    if not (parent and parent.is_shipped):
        return {}
    stored, ours = read_config(parent.directory), config.to_dict()
    theirs = {
        f"model.{name}": stored["model"][name]
        for name in _ARCHITECTURE.split()
        if name in stored["model"] and stored["model"][name] != ours.get("model", {}).get(name)
    }
    for name in task_class(stored["task"]["name"]).input_switches:
        if stored["task"].get(name) and ours["task"].get(name) is False:
            theirs[f"task.{name}"] = True
    if taken := [f"{name}={value}" for name, value in theirs.items() if name not in fields]:
        logger.info("From the shipped model %s: %s.", fields["init_from"], ", ".join(taken))
    return theirs


def to_settings(config: ConfigDict | str) -> Settings:
    return settings_from_dict(
        dict((load_config(config) if isinstance(config, str) else config).items())
    )
