"""The ways to find a basis without a model, which `eval.baselines` can name."""

from collections.abc import Callable

from algebra_jax.algebra.groebner.classical import basis_in_time
from algebra_jax.algebra.groebner.read_off import read_off
from algebra_jax.algebra.groebner.reduction import sparse_reduction
from algebra_jax.algebra.groebner.shape import Basis
from algebra_jax.tasks.groebner.problem import GroebnerProblem


def _classical(problem: GroebnerProblem, timeout: float) -> Basis | None:
    """Singular, or SymPy where that is not installed."""
    return basis_in_time(problem.system, timeout, engine="singular")


def _msolve(problem: GroebnerProblem, timeout: float) -> Basis | None:
    return basis_in_time(problem.system, timeout, engine="msolve")


def _reduce(problem: GroebnerProblem, timeout: float) -> Basis | None:
    system, proved = sparse_reduction(problem.system, timeout)
    return system if proved else None


def _read_off(problem: GroebnerProblem, timeout: float) -> Basis | None:
    return read_off(problem.system)


BASELINES: dict[str, Callable[[GroebnerProblem, float], Basis | None]] = {
    "classical": _classical,
    "msolve": _msolve,
    "reduce": _reduce,
    "read_off": _read_off,
}
