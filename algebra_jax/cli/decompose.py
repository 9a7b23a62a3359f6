import argparse
from collections.abc import Iterator, Mapping
from typing import Any

from algebra_jax.algebra.expression import Expression
from algebra_jax.algebra.reading.expansion import expand
from algebra_jax.cli import polynomial_lines
from algebra_jax.cli.arguments import add_problems, add_search, at_least
from algebra_jax.cli.output import print_results
from algebra_jax.errors import InputError
from algebra_jax.iteration import chunks
from algebra_jax.solving.decomposition import METHODS, decompose_all
from algebra_jax.solving.options import Options
from algebra_jax.tasks.decomposition.problem import DecompositionProblem, default_max_inner
from algebra_jax.tasks.records import integer_field

CHUNK = 512  # problems that share the model's batches


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_problems(parser, "?", polynomial_lines.FORMATS)
    add_search(parser, METHODS)
    parser.add_argument(
        "--max-inner",
        type=at_least(1),
        metavar="K",
        help="the most inner polynomials (the number of variables)",
    )


def run(arguments: argparse.Namespace) -> None:
    print_results(_results(arguments), arguments)


def _results(arguments: argparse.Namespace) -> Iterator[Any]:
    options = Options(arguments.method, arguments.model, arguments.beam, arguments.completion)

    def problem(formula: Expression, record: Mapping[str, Any]) -> DecompositionProblem:
        f, stated = expand(formula), integer_field(record, "max_inner", least=1)
        return DecompositionProblem(f, arguments.max_inner or stated or default_max_inner(f))

    size = 1 if options.method == "exact" else CHUNK
    for chunk in chunks(polynomial_lines.read_each(arguments, problem), size):
        solved = iter(
            decompose_all([p for _, p in chunk if not isinstance(p, InputError)], options)
        )
        for number, item in chunk:
            result = item if isinstance(item, InputError) else next(solved)
            yield result.on_line(number) if isinstance(result, InputError) else result
