import argparse

from algebra_jax.cli import polynomial_lines
from algebra_jax.cli.arguments import add_problems
from algebra_jax.cli.output import print_results
from algebra_jax.solving.simplification import simplify_formula


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_problems(parser, "?", polynomial_lines.FORMATS)


def run(arguments: argparse.Namespace) -> None:
    results = polynomial_lines.read_each(arguments, lambda formula, _: simplify_formula(formula))
    print_results((result for _, result in results), arguments)
