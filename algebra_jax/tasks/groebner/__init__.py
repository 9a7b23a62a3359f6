"""Gröbner bases: given a system, find the reduced lex basis of its ideal."""

from algebra_jax.tasks.groebner.problem import GroebnerProblem
from algebra_jax.tasks.groebner.task import GroebnerTask

__all__ = ["GroebnerProblem", "GroebnerTask"]
