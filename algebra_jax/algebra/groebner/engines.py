"""The classical engines: Singular, msolve and SymPy. Each function is a way, as in `race.py`.

An engine sees a prime field or Q, and generated names: a user's names never reach it. GF(p^k) is
one more variable, last in the order and in a block of its own, with its minimal polynomial as one
more equation. The basis of that system is the basis that we want, and the minimal polynomial.
"""

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from algebra_jax.algebra.groebner.race import Way, output_of
from algebra_jax.algebra.polynomial import Polynomial, Ring

Engine = Literal["singular", "msolve", "sympy"]
Ranking = Sequence[int]  # the indices of a ring's variables, the largest first
SINGULAR = ("Singular", "--quiet", "--no-rc", "--no-tty", "--no-warn")
_LARGE_PRIME = 2**31  # From here on, Singular has no FGLM, and msolve does not work.
_MSOLVE_DEGREE = 1_000  # Its exponents have 16 bits, and it does not check for an overflow.
_SINGULAR_ORDERS = {"lex": "lp", "grevlex": "dp", "grlex": "Dp"}

_DIRECT = """
option(redSB);
ring target = {field}, ({variables}), ({order}, L({bound}));
short = 0;
ideal given = {system};
string(std(given));
quit;
"""
_THROUGH_GREVLEX = """
option(redSB);
ring graded = {field}, ({graded_variables}), (dp, L({bound}));
ideal first = {system};
if ({is_a_basis}) {{ attrib(first, "isSB", 1); }} else {{ first = std(first); }}
int finite = {has_fglm} && dim(first) == 0;
if (!finite && {finite_only}) {{ quit; }}
ring lex = {field}, ({variables}), (lp, L({bound}));
short = 0;
ideal answer;
if (finite) {{ answer = fglm(graded, first); }} else {{ answer = std(imap(graded, first)); }}
string(answer);
quit;
"""


def is_installed(engine: Engine) -> bool:
    return (
        engine == "sympy" or shutil.which({"singular": "Singular"}.get(engine, engine)) is not None
    )


def suits_msolve(system: Sequence[Polynomial]) -> bool:
    """Over Q its basis is only probably right, so it is used for prime fields alone."""
    field = system[0].ring.field
    is_small_prime = 0 < field.order < _LARGE_PRIME and not field.is_extension
    return is_small_prime and max(f.degree for f in system) <= _MSOLVE_DEGREE


def _equations(system: Sequence[Polynomial]) -> list[Any]:
    ring = system[0].ring
    raws = [(f if ring.field.order else f.primitive()).raw for f in system]
    return [*raws, ring.raw_modulus] if ring.field.is_extension else raws


def _variables(ring: Ring, ranking: Ranking | None) -> str:
    names = ring.context.names()
    ranked = names if ranking is None else [*(names[i] for i in ranking), *names[len(ranking) :]]
    return ",".join(ranked)


def _parsed(text: str, ring: Ring) -> list[Polynomial]:
    kind = type(ring.integer(0).raw)
    return [ring.reduced(kind(part.strip(), ring.context)) for part in text.split(",")]


def singular_fields(system: Sequence[Polynomial], ranking: Ranking | None = None) -> dict[str, Any]:
    """What the scripts above are filled in with."""
    ring, equations = system[0].ring, _equations(system)
    p = ring.field.characteristic
    return {
        "field": p if p < _LARGE_PRIME else f"(integer, {p})",
        "variables": _variables(ring, ranking),
        "bound": max(1 << 15, 4 * max(int(raw.total_degree()) for raw in equations)) - 1,
        "system": ",\n".join(map(str, equations)),
    }


def _by_singular(script: str, ring: Ring) -> Way[list[Polynomial]]:
    """It fails if Singular declines the system, as it does when an exponent overflows."""
    output = yield from output_of(SINGULAR, script)
    lines = [line for line in (output or "").splitlines() if line and not line.startswith("//")]
    return _parsed(lines[0], ring) if len(lines) == 1 and "?" not in lines[0] else None


def singular(
    system: Sequence[Polynomial], order: str, ranking: Ranking | None = None
) -> Way[list[Polynomial]]:
    """The basis in this monomial order, with the variables ranked as given."""
    ring, name = system[0].ring, _SINGULAR_ORDERS[order]
    blocks = f"{name}({len(ring.names)}), lp(1)" if ring.field.is_extension else name
    script = _DIRECT.format(**singular_fields(system, ranking), order=blocks)
    return (yield from _by_singular(script, ring))


def singular_through_grevlex(
    system: Sequence[Polynomial], ranking: Ranking | None = None, is_a_basis: bool = False
) -> Way[list[Polynomial]]:
    """The lex basis, by way of a grevlex basis under `ranking`, and FGLM where that applies.

    A ranking helps only FGLM, so with one this fails for a system with infinitely many solutions.
    `is_a_basis` says that the system is that grevlex basis already.
    """
    ring = system[0].ring
    script = _THROUGH_GREVLEX.format(
        **singular_fields(system),
        graded_variables=_variables(ring, ranking),
        is_a_basis=int(is_a_basis),
        has_fglm=int(ring.field.characteristic < _LARGE_PRIME),
        finite_only=int(ranking is not None),
    )
    return (yield from _by_singular(script, ring))


def msolve(system: Sequence[Polynomial], ranking: Ranking | None = None) -> Way[list[Polynomial]]:
    """The grevlex basis, by the algorithm F4 with exact linear algebra."""
    ring = system[0].ring
    equations = ",\n".join(str(raw).replace(" ", "") for raw in _equations(system))
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "system.ms")
        Path(path).write_text(f"{_variables(ring, ranking)}\n{ring.field.order}\n{equations}\n")
        output = yield from output_of(["msolve", "-g", "2", "-l", "2", "-f", path], "")
    listed = re.search(r"^\[([^\[\]]+)\]:", output or "", re.MULTILINE)
    return _parsed(listed[1], ring) if listed else None


def sympy(system: Sequence[Polynomial], order: str, direct: bool) -> Way[list[Polynomial]]:
    """Unless it is `direct`, it reaches the lex basis by way of grevlex."""
    ring = system[0].ring
    request = {
        "modulus": ring.field.characteristic,
        "variables": ring.context.names(),
        "unknowns": len(ring.names),
        "order": order,
        "direct": direct,
        "system": [[([*map(int, m)], str(c)) for m, c in f.terms()] for f in _equations(system)],
    }
    script = Path(__file__).with_name("sympy_engine.py")
    output = yield from output_of([sys.executable, "-P", str(script)], json.dumps(request))
    return _parsed(output, ring) if output else None
