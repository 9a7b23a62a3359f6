"""A baseline that does no arithmetic: it selects terms from the equations, and copies them.

With many variables, a multiplier is rarely in x_n alone. So an equation's terms in x_n alone are
often just those of one element of the basis.
"""

from collections.abc import Sequence

from algebra_jax.algebra.groebner.shape import Basis
from algebra_jax.algebra.polynomial import Polynomial


def read_off(system: Sequence[Polynomial]) -> Basis | None:
    """A guess at a basis in shape position, or None if some element has no equation.

    The shortest equation goes first, as the least likely to hold a stray term. Its terms in x_n
    alone go to an x_i that has none yet and stands bare in it, or else to h if they are monic.
    """
    ring, found = system[0].ring, dict[int, Polynomial]()
    last = len(ring.names) - 1
    for f in sorted(system, key=len):
        terms = f.terms()
        part = ring.from_terms({m: c for m, c in terms if sum(m) == m[last]})
        bare = [m.index(1) for m, c in terms if sum(m) == 1 and c == 1 and not m[last]]
        if free := [index for index in bare if index not in found]:
            found[free[0]] = ring.variables[free[0]] + part
        elif part.degree > 0 and part.leading_term()[1] == 1:
            found.setdefault(last, part)
    return tuple(found[index] for index in sorted(found)) if len(found) > last else None
