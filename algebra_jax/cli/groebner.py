import argparse
import re
from collections.abc import Iterator
from dataclasses import replace

from algebra_jax.cli.arguments import add_problems, add_search, at_least, source_file
from algebra_jax.cli.output import print_results
from algebra_jax.errors import InputError
from algebra_jax.solving.groebner import METHODS, TIMEOUT, solve_system
from algebra_jax.solving.options import Options
from algebra_jax.solving.results import GroebnerBasis
from algebra_jax.solving.system_files import System, read_names, read_systems, system_from_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_problems(parser, "*", "one system as text or .ms, or one a line as JSON")
    parser.add_argument(
        "--field",
        type=at_least(0),
        metavar="ORDER",
        help="a prime, a prime power, or 0 for Q (the default)",
    )
    parser.add_argument("--variables", metavar="x,y,...", help="the largest first (natural order)")
    add_search(parser, METHODS)
    parser.add_argument(
        "--timeout",
        type=float,
        default=TIMEOUT,
        metavar="SECONDS",
        help=f"for each system ({TIMEOUT:.0f})",
    )


def run(arguments: argparse.Namespace) -> None:
    print_results((_solve(system, arguments) for system in _systems(arguments)), arguments)


def _systems(arguments: argparse.Namespace) -> Iterator[System | InputError]:
    variables = None if arguments.variables is None else read_names(arguments.variables)
    if (path := source_file(arguments)) is not None:
        yield from read_systems(path, arguments.field, variables)
        return
    try:
        # Each argument is a line, so that a message's line number points to it.
        text = ",\n".join(re.sub("#.*", "", word).rstrip() for word in arguments.expression)
        yield System(system_from_text(text, arguments.field or 0, variables), variables is None)
    except InputError as error:
        yield error


def _solve(
    system: System | InputError, arguments: argparse.Namespace
) -> GroebnerBasis | InputError:
    if isinstance(system, InputError):
        return system
    options = Options(arguments.method, arguments.model, arguments.beam, arguments.completion)
    try:
        return replace(
            solve_system(system.problem, options, arguments.timeout),
            natural_order=system.natural_order,
        )
    except InputError as error:
        return error.on_line(system.line)
