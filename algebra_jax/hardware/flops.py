"""Counts the floating-point operations of a traced program. It needs no device and no compiler."""

import math
from typing import Any

from jax.extend import core


def count_flops(program: core.Jaxpr | core.ClosedJaxpr) -> float:
    """Two for each multiply-add in a matrix product, on all devices together.

    Padding and recomputation count, since the devices do that work. A loop whose length depends on
    the data counts one turn, so the figure is too low where a CPU's kernels use such loops.
    """
    return float(sum(map(_of_equation, program.eqns)))


def _of_equation(equation: Any) -> float:
    name, params = equation.primitive.name, equation.params
    if name == "dot_general":
        (summed_axes, _), _ = params["dimension_numbers"]
        left, output = equation.invars[0].aval, equation.outvars[0].aval
        return 2.0 * output.size * math.prod(left.shape[axis] for axis in summed_axes)
    inside = [count_flops(inner) for inner in core.jaxprs_in_params(params)]
    if name == "cond":
        return max(inside)
    if name == "scan":
        return params["length"] * sum(inside)
    if name == "shard_map":
        return params["mesh"].size * sum(inside)
    return sum(inside)
