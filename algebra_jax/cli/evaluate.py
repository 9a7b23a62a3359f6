import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from algebra_jax.algebra.reading.files import read_lines
from algebra_jax.cli.arguments import add_hosts, at_least, join_hosts
from algebra_jax.cli.output import print_summaries
from algebra_jax.data.problem_sets import held_out_sets
from algebra_jax.data.user_files import read_problem
from algebra_jax.data.workers import Workers
from algebra_jax.errors import InputError, require
from algebra_jax.solving.options import Options
from algebra_jax.storage import absolute
from algebra_jax.tasks.base import Task
from algebra_jax.tasks.decomposition import DecompositionTask


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", required=True, help="a work directory, DIR:best, or a shipped model's name"
    )
    parser.add_argument("--file", help="problems, one a line (the model's own test problems)")
    parser.add_argument("--count", type=at_least(1), help="generated problems in each dataset")
    parser.add_argument("--beam", type=at_least(1), metavar="W", help="(the config's eval.beam)")
    parser.add_argument(
        "--each-width",
        action="store_true",
        help="search at each width, instead of cutting the widest beam",
    )
    parser.add_argument(
        "--max-inner",
        type=at_least(1),
        metavar="K",
        help="the most inner polynomials in a decomposition",
    )
    parser.add_argument(
        "--predictions", metavar="FILE", help="where to save every problem's beam, as JSON Lines"
    )
    parser.add_argument(
        "--json", action="store_true", help="print one JSON summary for each dataset"
    )
    add_hosts(parser)


def run(arguments: argparse.Namespace) -> None:
    require(not (arguments.file and arguments.count), "give --file or --count, not both")
    Options(beam=arguments.beam or 1).check("auto")
    join_hosts(arguments)
    from algebra_jax.training.evaluation import evaluate_sets
    from algebra_jax.training.trained import load_model

    trained, errors = load_model(arguments.model), list[InputError]()
    task, chosen = trained.settings.task, trained.settings.eval
    require(
        not arguments.max_inner or isinstance(task, DecompositionTask),
        "--max-inner is for decomposition",
    )
    chosen = replace(
        chosen,
        beam=arguments.beam or chosen.beam,
        each_width=arguments.each_width or chosen.each_width,
    )
    sets: dict[str, Iterable[Any]] = {}
    if arguments.file:
        sets[arguments.file] = _read(arguments.file, task, errors)
    else:
        count = arguments.count or chosen.problems or 1000
        sets |= held_out_sets(trained.settings, trained.directory, "test", count, Workers())
    if arguments.max_inner:
        sets = {
            name: (replace(p, max_inner=arguments.max_inner) for p in part)
            for name, part in sets.items()
        }
    predictions = absolute(arguments.predictions) if arguments.predictions else None
    summaries = evaluate_sets(task, trained.predictor(), sets, chosen, predictions)
    print_summaries({name: s for name, s in summaries.items() if s["problems"]}, arguments.json)
    if errors:
        raise InputError(f"{errors[0]} ({len(errors)} bad lines are left out)")
    require(all(summary["problems"] for summary in summaries.values()), "the file has no problems")


def _read(path: str, task: Task, errors: list[InputError]) -> Iterator[Any]:
    for line in read_lines(path):
        try:
            yield read_problem(task, line)
        except InputError as error:
            errors.append(error)
