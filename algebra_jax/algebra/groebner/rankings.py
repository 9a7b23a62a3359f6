"""Rankings of a system's variables that need no model.

A ranking lists the indices of the variables, the largest first. It changes the time that a grevlex
basis takes, by as much as a few hundred times.
"""

from collections.abc import Sequence

import numpy as np

from algebra_jax.algebra.polynomial import Polynomial


def rare_first(system: Sequence[Polynomial]) -> list[int]:
    """The variable that is in the fewest terms is the largest. Ties stay as they are given."""
    terms = sum((f.arrays()[0] > 0).sum(0) for f in system)
    return np.argsort(terms, kind="stable").tolist()
