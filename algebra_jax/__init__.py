"""Transformers for computer algebra, with exactly checked answers.

The names below are the whole public API. Each is imported when it is first used, so that the exact
solvers and the data workers start without JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from algebra_jax import analysis
    from algebra_jax.algebra.polynomial import Polynomial
    from algebra_jax.configuration.experiment import Experiment, Stage, grid
    from algebra_jax.configuration.loading import default_config, load_config
    from algebra_jax.errors import AlgebraError, InputError
    from algebra_jax.solving.decomposition import decompose
    from algebra_jax.solving.groebner import groebner
    from algebra_jax.solving.simplification import simplify
    from algebra_jax.tasks.base import Task
    from algebra_jax.tasks.decomposition import DecompositionTask
    from algebra_jax.tasks.groebner import GroebnerTask
    from algebra_jax.tasks.polynomial_task import PolynomialTask
    from algebra_jax.training.run import train
    from algebra_jax.training.trained import load_model

__all__ = [
    "AlgebraError",
    "DecompositionTask",
    "Experiment",
    "GroebnerTask",
    "InputError",
    "Polynomial",
    "PolynomialTask",
    "Stage",
    "Task",
    "analysis",
    "decompose",
    "default_config",
    "grid",
    "groebner",
    "load_config",
    "load_model",
    "simplify",
    "train",
]

_MODULES = {
    "algebra.polynomial": ("Polynomial",),
    "configuration.experiment": ("Experiment", "Stage", "grid"),
    "configuration.loading": ("default_config", "load_config"),
    "errors": ("AlgebraError", "InputError"),
    "solving.decomposition": ("decompose",),
    "solving.groebner": ("groebner",),
    "solving.simplification": ("simplify",),
    "tasks.base": ("Task",),
    "tasks.decomposition": ("DecompositionTask",),
    "tasks.groebner": ("GroebnerTask",),
    "tasks.polynomial_task": ("PolynomialTask",),
    "training.run": ("train",),
    "training.trained": ("load_model",),
}


def __getattr__(name: str) -> Any:
    if name == "analysis":
        return importlib.import_module(f"{__name__}.analysis")
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
