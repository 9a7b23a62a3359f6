"""Gröbner bases by the classical engines: which of them run, and under which ranking."""

from collections.abc import Sequence
from typing import NamedTuple

from algebra_jax.algebra.groebner import engines, orders
from algebra_jax.algebra.groebner.engines import Engine, Ranking
from algebra_jax.algebra.groebner.race import Way, race
from algebra_jax.algebra.groebner.shape import Basis
from algebra_jax.algebra.polynomial import Polynomial, Ring
from algebra_jax.errors import AlgebraError, require

# Through grevlex and FGLM, lex is usually far quicker, and now and then far slower. So after this
# many seconds the direct way starts too.
DIRECT_DELAY = 0.3
# Most systems are finished by then, and need no second engine under another ranking.
RANKING_DELAY = 0.03


class EngineError(AlgebraError):
    """A classical engine failed or ran out of time."""


class Found(NamedTuple):
    """A reduced basis. Its polynomials' ring has the variables in the order that was used."""

    basis: Basis
    engine: Engine


def best_engine(system: Sequence[Polynomial], order: str) -> Engine:
    """msolve is the quickest where it applies. It has only grevlex: for lex it needs Singular."""
    has_singular = engines.is_installed("singular")
    has_order = order == "grevlex" or (order == "lex" and has_singular)
    if has_order and engines.is_installed("msolve") and engines.suits_msolve(system):
        return "msolve"
    return "singular" if has_singular else "sympy"


def grevlex_way(system: Sequence[Polynomial], engine: Engine, ranking: Ranking) -> Way[Found]:
    """The grevlex basis, with the variables ranked as given."""
    ring = system[0].ring
    ranked = Ring(tuple(ring.names[index] for index in ranking), ring.field)
    system = [f.in_ring(ranked) for f in system]
    if engine == "msolve" and (basis := (yield from engines.msolve(system))):
        return Found(orders.normalised(basis, "grevlex"), engine)
    return (yield from _direct_way(system, engine, "grevlex"))


def lex_way(system: Sequence[Polynomial], engine: Engine, ranking: Ranking | None) -> Way[Found]:
    """The lex basis, by way of a grevlex basis with the variables ranked as given."""
    if engine == "sympy":
        basis = yield from engines.sympy(system, "lex", direct=False)
    elif engine == "msolve" and (graded := (yield from engines.msolve(system, ranking))):
        basis = yield from engines.singular_through_grevlex(graded, ranking, is_a_basis=True)
    else:
        basis, engine = (yield from engines.singular_through_grevlex(system, ranking)), "singular"
    return Found(orders.normalised(basis, "lex"), engine) if basis else None


def _direct_way(system: Sequence[Polynomial], engine: Engine, order: str) -> Way[Found]:
    """SymPy takes what Singular declines."""
    use_singular = engine != "sympy" and engines.is_installed("singular")
    if use_singular and (basis := (yield from engines.singular(system, order))):
        return Found(orders.normalised(basis, order), "singular")
    basis = yield from engines.sympy(system, order, direct=True)
    return Found(orders.normalised(basis, order), "sympy") if basis else None


def ways_as_given(
    system: Sequence[Polynomial], engine: Engine, order: str
) -> list[tuple[float, Way[Found]]]:
    """The ways that keep the variables in their given order, each with its delay."""
    if order == "lex":
        delay = 5 * DIRECT_DELAY if engine == "sympy" else DIRECT_DELAY  # SymPy is slow to start.
        return [(0, lex_way(system, engine, None)), (delay, _direct_way(system, engine, order))]
    if order == "grevlex":
        return [(0, grevlex_way(system, engine, range(len(system[0].ring.names))))]
    return [(0, _direct_way(system, engine, order))]


def trivial_basis(system: Sequence[Polynomial]) -> Basis | None:
    """The basis of no equations, or of some that include a nonzero constant."""
    if not any(system):
        return ()
    return (system[0].ring.integer(1),) if any(f.degree == 0 for f in system) else None


def classical_basis(
    system: Sequence[Polynomial], timeout: float, engine: Engine | None = None, order: str = "lex"
) -> Basis:
    """The reduced basis, with the variables as given. Raises EngineError after `timeout`."""
    if (basis := trivial_basis(system)) is not None:
        return basis
    system = [f for f in system if f]
    if engine == "msolve":
        require(engines.is_installed("msolve"), "msolve is not on the PATH")
        if best_engine(system, order) != "msolve":
            raise EngineError("msolve does not apply to this field or this order")
    elif engine is None:
        engine = best_engine(system, order)
    elif not engines.is_installed(engine):
        engine = "sympy"
    try:
        found = race(ways_as_given(system, engine, order), timeout)
    except TimeoutError:
        raise EngineError("the classical engine ran out of time") from None
    if found is None:
        raise EngineError("the classical engines failed on this system")
    return found.basis


def basis_in_time(
    system: Sequence[Polynomial], timeout: float, order: str = "lex", engine: Engine | None = None
) -> Basis | None:
    """The reduced basis, or None if the engine fails or runs out of time."""
    try:
        return classical_basis(system, timeout, engine, order)
    except EngineError:
        return None
