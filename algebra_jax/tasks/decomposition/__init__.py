"""Polynomial decomposition: given an expanded f, find g and h with f = g(h_0, h_1, ...)."""

from algebra_jax.tasks.decomposition.problem import DecompositionProblem
from algebra_jax.tasks.decomposition.task import DecompositionTask

__all__ = ["DecompositionProblem", "DecompositionTask"]
