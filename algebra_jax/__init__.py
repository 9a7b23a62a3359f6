"""Transformers for computer algebra, with exactly checked answers.

The names below are the whole public API. Each is imported when it is first used, so that the exact
solvers and the data workers start without JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from algebra_jax.configuration.loading import default_config, load_config
    from algebra_jax.tasks.base import Task
    from algebra_jax.tasks.decomposition import DecompositionTask
    from algebra_jax.tasks.groebner import GroebnerTask

_HOMES = {
    "default_config": "configuration.loading",
    "load_config": "configuration.loading",
    "Task": "tasks.base",
    "DecompositionTask": "tasks.decomposition",
    "GroebnerTask": "tasks.groebner",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
