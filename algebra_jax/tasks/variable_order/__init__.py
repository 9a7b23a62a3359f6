"""Choosing the order of a system's variables, so that its grevlex basis is quick to find."""

from algebra_jax.tasks.variable_order.task import OrderProblem, VariableOrderTask

__all__ = ["OrderProblem", "VariableOrderTask"]
