"""The derivative of a nested expression, read flat and as a tree.

    algebra-jax sweep --config examples/derivative.py --workdir runs/derivative

A question is nested lists, such as ["*", "x", ["sin", "x"]]. An answer is in prefix notation.
docs/tasks.md has the results.
"""

import random
from dataclasses import dataclass
from typing import Any

from ml_collections import ConfigDict

from algebra_jax import Experiment, SequenceTask, Stage, default_config, grid

EXPERIMENT = Experiment(
    [Stage("train", grid(levels=(1, 3)))],
    metrics=("greedy", "token_accuracy", "training_seconds"),
)
OUTER = {"sin": ["cos"], "cos": ["neg", "sin"], "exp": ["exp"], "log": ["inverse"]}


def expression(rng: random.Random, operators: int) -> Any:
    if operators == 0:
        return rng.choice("xxxabc")
    if (operator := rng.choice(["+", "+", "*", "*", *OUTER])) in OUTER:
        return [operator, expression(rng, operators - 1)]
    left = rng.randrange(operators)
    return [operator, expression(rng, left), expression(rng, operators - 1 - left)]


def prefix(node: Any) -> list[str]:
    return [node] if isinstance(node, str) else [word for part in node for word in prefix(part)]


def plus(u: list[str], v: list[str]) -> list[str]:
    return v if u == ["0"] else u if v == ["0"] else ["+", *u, *v]


def times(u: list[str], v: list[str]) -> list[str]:
    return ["0"] if ["0"] in (u, v) else v if u == ["1"] else u if v == ["1"] else ["*", *u, *v]


def derivative(node: Any) -> list[str]:
    match node:
        case ["+", u, v]:
            return plus(derivative(u), derivative(v))
        case ["*", u, v]:
            return plus(times(derivative(u), prefix(v)), times(prefix(u), derivative(v)))
        case [function, u]:
            return times([*OUTER[function], *prefix(u)], derivative(u))
    return ["1" if node == "x" else "0"]


@dataclass(frozen=True)
class Derivative(SequenceTask):
    operators: int = 5
    words = ("x", "a", "b", "c", "0", "1", "+", "*", "neg", "inverse", *OUTER)

    def sample_pair(self, rng: random.Random) -> tuple[Any, list[str]]:
        question = expression(rng, self.operators)
        return question, derivative(question)


def get_config(levels: int = 3) -> ConfigDict:
    config = default_config(Derivative)
    config.task.update(levels=levels, max_question_length=32, max_children=3, max_answer_length=64)
    config.model.name = "hatsolver" if levels > 1 else "encoder_decoder"
    config.model.update(width=64, encoder_layers=2, decoder_layers=2, mlp_ratio=2)
    config.data.buckets = 3
    config.train.update(steps=2000, batch_size=64, optimizer="muon", learning_rate=4e-3)
    config.train.update(schedule="trapezoid", warmup=50, weight_decay=0.05)
    config.eval.update(problems=1000, beam=1)
    return config
