"""Prints the additions that each rule and each trained policy needs, on several kinds of system."""

import argparse
import random
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import flax.serialization
from buchberger import RULES, Run, System, by_rule
from policy import beam_over_steps, play
from systems import random_system, read_symbolicdata

CAP, SMALL = 20_000, 2_000  # A run counts as at most CAP. A real system is small within SMALL.
KINDS: dict[str, tuple[int, dict[str, int]]] = {
    "3-20-10": (1000, {"variables": 3, "degree": 20, "count": 10}),
    "3-20-10 over GF(7)": (300, {"variables": 3, "degree": 20, "count": 10, "prime": 7}),
    "3-20-10 over GF(2)": (300, {"variables": 3, "degree": 20, "count": 10, "prime": 2}),
    "2-20-10": (300, {"variables": 2, "degree": 20, "count": 10}),
    "5-5-10": (300, {"variables": 5, "degree": 5, "count": 10}),
    "8-3-10": (100, {"variables": 8, "degree": 3, "count": 10}),
    "3-5-3, up to 4 terms": (300, {"variables": 3, "degree": 5, "count": 3, "terms": 4}),
}


def generated(kind: str, most: int) -> list[System]:
    count, sizes = KINDS[kind]
    rng = random.Random(f"test {kind}")
    return [random_system(rng, **sizes) for _ in range(min(count, most))]


def row(
    name: str, systems: Sequence[System], policies: Sequence[Any], mean: Callable[..., float]
) -> str:
    columns = [[by_rule(system, rule, CAP) for system in systems] for rule in RULES]
    for params in policies:
        columns.append([Run(system) for system in systems])
        play(params, columns[-1], CAP)
    means = (mean([min(max(run.additions, 1), CAP) for run in runs]) for runs in columns)
    return f"| {name} | {len(systems)} | " + " | ".join(f"{x:.1f}" for x in means) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, nargs="+", help="files from train.py")
    parser.add_argument("--real", type=Path, help="a folder of SymbolicData's XML files")
    parser.add_argument("--count", type=int, default=1000, help="the most systems of a kind")
    arguments = parser.parse_args()
    policies = [flax.serialization.msgpack_restore(path.read_bytes()) for path in arguments.weights]
    print("| Systems | Count |", " | ".join([*RULES, *(p.stem for p in arguments.weights)]), "|")
    for kind in KINDS:
        print(row(kind, generated(kind, arguments.count), policies, statistics.fmean), flush=True)
    if arguments.real:
        real = map(read_symbolicdata, sorted(arguments.real.glob("*.xml")))
        small = [s for s in real if not any(by_rule(s, rule, SMALL).pairs for rule in RULES)]
        print(row("real, geometric mean", small, policies, statistics.geometric_mean), flush=True)
    for width in (1, 4, 16):
        found = [
            beam_over_steps(policies[0], s, width) for s in generated("3-20-10", arguments.count)
        ]
        best, spent = (
            statistics.fmean(x) for x in zip(*((r.additions, n) for r, n in found), strict=True)
        )
        print(f"Beam {width}: {best:.1f} additions in its best run, and {spent:.0f} in all")


if __name__ == "__main__":
    main()
