"""Between plain dictionaries and typed settings. Every error names the field."""

import ast
import dataclasses
import json
import math
import typing
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from algebra_jax.configuration.importing import import_object, import_path
from algebra_jax.configuration.settings import Datasets, Settings
from algebra_jax.errors import ConfigError, require, suggest
from algebra_jax.tasks.base import Task

_DESCRIPTIONS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def coerce(value: Any, kind: Any, name: str) -> Any:
    """`value` as the annotated type. Text from a command line is read as a literal."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(value, str) and kind is not str and value not in arguments:
        value = _literal(value)
    if origin is Literal:
        choices = ", ".join(map(str, arguments))
        require(value in arguments, f"{name} must be one of {choices}, not {value!r}")
        return arguments[arguments.index(value)]
    if origin is tuple:
        return _coerce_tuple(value, arguments, name)
    if isinstance(value, Mapping) and dataclasses.is_dataclass(kind):
        return kind(**_coerce_fields(kind, value, name))  # type: ignore[operator]
    if origin is dict or dataclasses.is_dataclass(kind):
        require(isinstance(value, Mapping), f"{name} must be a dictionary of fields, not {value!r}")
        return dict(value)
    if type(value) in (int, float) and kind in (int, float) and math.isfinite(value):
        value = kind(value) if kind is float or value == int(value) else value
    if kind in _DESCRIPTIONS:
        fits = type(value) is kind and (kind is not float or math.isfinite(value))
        require(fits, f"{name} must be {_DESCRIPTIONS[kind]}, not {value!r}")
    return value


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return text


def _coerce_tuple(value: Any, arguments: tuple[Any, ...], name: str) -> tuple[Any, ...]:
    """A lone item stands for a tuple of one: 3 for (3,), and (-5, 5) for ((-5, 5),)."""
    items = list(value) if isinstance(value, list | tuple | range) else [value]
    if arguments[-1] is not Ellipsis:
        require(
            len(items) == len(arguments), f"{name} needs groups of {len(arguments)}, not {value!r}"
        )
        return tuple(coerce(item, kind, name) for item, kind in zip(items, arguments, strict=True))
    if (
        typing.get_origin(arguments[0]) is tuple
        and items
        and not isinstance(items[0], list | tuple)
    ):
        items = [items]
    return tuple(coerce(item, arguments[0], name) for item in items)


def _coerce_fields(kind: Any, values: Mapping[str, Any], section: str) -> dict[str, Any]:
    hints, prefix = typing.get_type_hints(kind), f"{section}." if section else ""
    known = [field.name for field in dataclasses.fields(kind)]
    for name in values:
        if name not in known:
            hint = suggest(prefix + name, (prefix + other for other in known))
            raise ConfigError(f"the config has no field {prefix}{name}: {hint}")
    return {name: coerce(value, hints[name], prefix + name) for name, value in values.items()}


def task_class(name: str) -> type[Task]:
    kind = import_object(name)
    require(isinstance(kind, type) and issubclass(kind, Task), f"{name} is not a Task")
    return kind


def samplers(task: Task, datasets: Datasets) -> dict[str, Task]:
    """For each dataset, its name and the task that draws its problems."""
    changes = [_coerce_fields(type(task), dataset, "task") for dataset in datasets]

    def spell(value: Any) -> str:
        return str(value[0] if isinstance(value, tuple) and len(value) == 1 else value)

    names = [",".join(f"{key}={spell(value)}" for key, value in c.items()) for c in changes]
    require(len(set(names)) == len(names), "a dataset is listed twice")
    varied = {
        name or "all": dataclasses.replace(task, **c)
        for name, c in zip(names, changes, strict=True)
    }
    return varied or {"all": task}


def task_from_dict(section: Mapping[str, Any]) -> Task:
    fields = dict(section)
    require("name" in fields, "the config has no task.name: start from default_config")
    kind = task_class(str(fields.pop("name")))
    return kind(**_coerce_fields(kind, fields, "task"))


def settings_from_dict(config: Mapping[str, Any]) -> Settings:
    task = task_from_dict(config.get("task") or {})
    others = {name: value for name, value in config.items() if name != "task"}
    settings = Settings(task, **_coerce_fields(Settings, others, ""))
    for datasets in (settings.data.datasets, settings.eval.datasets):
        samplers(task, datasets)
    return settings


def task_to_dict(task: Task) -> dict[str, Any]:
    return {"name": import_path(type(task)), **dataclasses.asdict(task)}


def settings_to_dict(settings: Settings) -> dict[str, Any]:
    return dataclasses.asdict(settings) | {"task": task_to_dict(settings.task)}


def differences(old: Any, new: Any, name: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The dotted name and both values of each field in which two nested dictionaries differ."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**old, **new}:
            yield from differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
    elif json.dumps(old) != json.dumps(new):
        yield name, old, new
