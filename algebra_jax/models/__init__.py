"""Flax linen models behind one interface: `encode`, `step` and `score`."""

from algebra_jax.models.build import Parameters, build_model, initial_parameters
from algebra_jax.models.model import Memory, Model

__all__ = ["Memory", "Model", "Parameters", "build_model", "initial_parameters"]
