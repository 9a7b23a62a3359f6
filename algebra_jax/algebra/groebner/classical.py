"""The classical engines, each in a child process that the time limit ends.

Both see a prime field or Q, and generated variable names. GF(p^k) is one more variable, last in
the order, with its minimal polynomial as one more equation: the lex basis of that system is the
basis that we want, and the minimal polynomial.
"""

import contextlib
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from algebra_jax.algebra.groebner.shape import Basis
from algebra_jax.algebra.polynomial import Polynomial, Ring
from algebra_jax.errors import AlgebraError

Engine = Literal["singular", "sympy"]
_SINGULAR_MAX_PRIME = 2**31
# Degree order and then FGLM is far quicker than lex at once, but needs finitely many roots.
_SINGULAR_SCRIPT = """
option(redSB);
ring graded = {field}, ({variables}), (dp, L({bound}));
ideal given = {system};
ideal first = std(given);
int finite = {fglm} && dim(first) == 0;
ring lex = {field}, ({variables}), (lp, L({bound}));
short = 0;
ideal answer;
if (finite) {{ answer = fglm(graded, first); }} else {{ answer = std(fetch(graded, first)); }}
string(answer);
quit;
"""


class EngineError(AlgebraError):
    """A classical engine failed or ran out of time."""


def default_engine() -> Engine:
    return "singular" if shutil.which("Singular") else "sympy"


def classical_basis(
    system: Sequence[Polynomial], timeout: float, engine: Engine | None = None
) -> Basis:
    """The reduced lex basis. Raises EngineError after `timeout` seconds."""
    nonzero = [f if f.ring.field.order else f.primitive() for f in system if f]
    if not nonzero:
        return ()
    ring, deadline = nonzero[0].ring, time.monotonic() + timeout
    if any(f.degree == 0 for f in nonzero):
        return (ring.integer(1),)
    raws = [f.raw for f in nonzero] + ([ring.raw_modulus] if ring.field.is_extension else [])
    text = None
    if (engine or default_engine()) == "singular":
        text = _singular(raws, ring, deadline)
    if text is None:
        text = _sympy(raws, ring, deadline)
    parsed = (ring.reduced(type(raws[0])(part, ring.context)) for part in text.split(","))
    basis = [polynomial.monic() for polynomial in parsed if polynomial]
    return tuple(sorted(basis, key=lambda p: p.leading_term()[0], reverse=True))


def basis_in_time(system: Sequence[Polynomial], timeout: float) -> Basis | None:
    """The reduced lex basis, or None if the engine fails or runs out of time."""
    try:
        return classical_basis(system, timeout)
    except EngineError:
        return None


def _singular(raws: list[Any], ring: Ring, deadline: float) -> str | None:
    """None if Singular declines the system, as it does when an exponent overflows."""
    p = ring.field.characteristic
    script = _SINGULAR_SCRIPT.format(
        field=p if p < _SINGULAR_MAX_PRIME else f"(integer, {p})",
        variables=", ".join(ring.context.names()),
        bound=max(1 << 15, 4 * max(int(raw.total_degree()) for raw in raws)) - 1,
        system=",\n".join(map(str, raws)),
        fglm=int(p < _SINGULAR_MAX_PRIME),
    )
    output = _run(["Singular", "--quiet", "--no-rc", "--no-tty", "--no-warn"], script, deadline)
    lines = [line for line in (output or "").splitlines() if line and not line.startswith("//")]
    return lines[0] if len(lines) == 1 and "?" not in lines[0] else None


def _sympy(raws: list[Any], ring: Ring, deadline: float) -> str:
    request = {
        "modulus": ring.field.characteristic,
        "variables": ring.context.names(),
        "system": [[([*map(int, m)], str(c)) for m, c in raw.terms()] for raw in raws],
    }
    script = Path(__file__).with_name("sympy_engine.py")
    output = _run([sys.executable, "-P", str(script)], json.dumps(request), deadline)
    if output is None:
        raise EngineError("SymPy failed on this system")
    return output.strip()


def _run(command: list[str], text: str, deadline: float) -> str | None:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
    ) as child:
        remaining = min(deadline - time.monotonic(), 1e6)
        try:
            _limit_cpu(child.pid, remaining)
            output, _ = child.communicate(text, timeout=max(remaining, 0))
        except subprocess.TimeoutExpired:
            raise EngineError("the classical engine ran out of time") from None
        finally:
            child.kill()
    return output if child.returncode == 0 else None


def _limit_cpu(pid: int, seconds: float) -> None:
    """On Linux, ends the child even if this process is killed before it can."""
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(OSError):
            resource.prlimit(pid, resource.RLIMIT_CPU, (int(max(seconds, 0)) + 2,) * 2)
