"""Evaluation by exact algebra, with confidence intervals."""

import contextlib
import json
import math
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from etils import epath

from algebra_jax.configuration.settings import EvalSettings
from algebra_jax.decoding.search import Decoded
from algebra_jax.errors import InputError
from algebra_jax.iteration import chunks
from algebra_jax.storage import replacing
from algebra_jax.tasks.base import Task
from algebra_jax.training import devices
from algebra_jax.training.predictor import Predictor

# One problem's record: "problem", "predictions", "rank", "solved" (by metric), "skipped".
Outcome = dict[str, Any]
CHUNK = 512
Z_95 = 1.959964


def wilson_interval(successes: float, trials: int) -> tuple[float, float]:
    """The 95% Wilson score interval for a proportion."""
    centre = successes + Z_95**2 / 2
    spread = Z_95 * math.sqrt(successes * (trials - successes) / trials + Z_95**2 / 4)
    return max(centre - spread, 0) / (trials + Z_95**2), min(
        (centre + spread) / (trials + Z_95**2), 1
    )


def format_metric(name: str, value: float) -> str:
    return f"{value:.4g}" if name.endswith(("loss", "leaves", "seconds")) else f"{value:.1%}"


def evaluate(
    task: Task,
    predictor: Predictor | None,
    problems: Iterable[Any],
    settings: EvalSettings,
    save: Callable[[Outcome], None] | None = None,
) -> dict[str, Any]:
    """`problems`, `skipped`, `metrics` and their `intervals`. Each host judges a share.

    A problem that the model cannot read is skipped, and counts as wrong.
    """
    count, skipped = 0, 0
    solved: dict[str, int] = defaultdict(int)
    figures: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
    hosts = jax.process_count()
    for chunk in chunks(problems, CHUNK):
        own = chunk[jax.process_index() :: hosts]
        shares = devices.gather_json(
            _judge(task, predictor, own, settings, detailed=save is not None)
        )
        for outcome in (shares[i % hosts][i // hosts] for i in range(len(chunk))):
            count, skipped = count + 1, skipped + ("skipped" in outcome)
            for name, success in outcome["solved"].items():
                solved[name] += success
            for name, (total, weight) in outcome.pop("sums").items():
                figures[name] += (total, weight)
            if save:
                save(outcome)
    metrics = {name: successes / count for name, successes in solved.items()}
    metrics |= {name: float(total / weight) for name, (total, weight) in figures.items()}
    intervals = {name: wilson_interval(successes, count) for name, successes in solved.items()}
    return {"problems": count, "skipped": skipped, "metrics": metrics, "intervals": intervals}


def evaluate_sets(
    task: Task,
    predictor: Predictor | None,
    sets: Mapping[str, Iterable[Any]],
    settings: EvalSettings,
    predictions: epath.Path | None,
) -> dict[str, dict[str, Any]]:
    """A summary for each dataset. One host writes every problem's outcome to `predictions`."""
    with (
        replacing(predictions)
        if predictions and devices.is_leader()
        else contextlib.nullcontext() as file
    ):

        def save(dataset: str, outcome: Outcome) -> None:
            if file:
                del outcome["solved"]
                file.write(json.dumps({"dataset": dataset, **outcome}) + "\n")

        return {
            name: evaluate(task, predictor, problems, settings, predictions and partial(save, name))
            for name, problems in sets.items()
        }


def _judge(
    task: Task,
    predictor: Predictor | None,
    problems: Sequence[Any],
    settings: EvalSettings,
    detailed: bool,
) -> list[Outcome]:
    outcomes: list[Outcome] = [
        {"problem": task.to_record(problem) if detailed else None, "solved": {}, "sums": {}}
        for problem in problems
    ]
    if predictor:
        _judge_model(predictor, problems, outcomes, settings)
        _judge_labels(predictor, problems, outcomes)
    for name in settings.baselines:
        for problem, outcome in zip(problems, outcomes, strict=True):
            start = time.perf_counter()
            answer = task.baselines()[name](problem, settings.baseline_timeout)
            seconds = time.perf_counter() - start
            outcome["solved"][name] = answer is not None and task.check(problem, answer)
            if outcome["solved"][name]:
                outcome["sums"][f"{name}_seconds"] = (seconds, 1)
    return outcomes


def _judge_model(
    predictor: Predictor, problems: Sequence[Any], outcomes: list[Outcome], settings: EvalSettings
) -> None:
    task, prompts = predictor.task, {}
    widths = range(1, settings.beam + 1) if settings.each_width else sorted({1, settings.beam})
    for row, problem in enumerate(problems):
        try:
            prompts[row] = task.encode_prompt(problem)
        except InputError as error:
            outcomes[row]["skipped"] = error.cause

    def answers(decoded: Decoded, row: int) -> tuple[list[Any], list[bool]]:
        found = [task.decode(problems[row], tokens) for tokens in decoded.answers()]
        return found, [answer is not None and task.check(problems[row], answer) for answer in found]

    def record(
        name: str, counts: Iterable[int], results: list[Decoded]
    ) -> dict[int, tuple[list[Any], list[bool]]]:
        judged = {row: answers(decoded, row) for row, decoded in zip(prompts, results, strict=True)}
        for row, outcome in enumerate(outcomes):
            correct = judged[row][1] if row in judged else []
            outcome["solved"] |= {name.format(n): any(correct[:n]) for n in counts}
        return judged

    for width in widths:
        beams = predictor.beam_search([*prompts.values()], width)
        # Unless each width has a search of its own, width w is the best w of the widest beam.
        judged = record(
            "beam@{}", [width] if settings.each_width else range(min(2, width), width + 1), beams
        )
    for outcome in outcomes:
        outcome["solved"] = {"greedy": outcome["solved"]["beam@1"], **outcome["solved"]}
    scores = dict(zip(prompts, (beam.scores.tolist() for beam in beams), strict=True))
    for row, outcome in enumerate(outcomes):
        found, correct = judged.get(row, ([], []))
        outcome["sums"] |= {
            name: (x, 1) for name, x in task.metrics(problems[row], found or [None]).items()
        }
        outcome["rank"] = correct.index(True) + 1 if any(correct) else None
        if outcome["problem"] is not None:
            outcome["predictions"] = [
                {
                    "answer": None if a is None else task.answer_record(a),
                    "score": score,
                    "correct": right,
                }
                for a, right, score in zip(found, correct, scores.get(row, ()), strict=False)
            ]
    if settings.samples:
        seeds = [zlib.crc32(prompt.tobytes()) for prompt in prompts.values()]
        record(
            "sampling@{}",
            range(1, settings.samples + 1),
            predictor.sample([*prompts.values()], settings.samples, seeds),
        )


def _judge_labels(predictor: Predictor, problems: Sequence[Any], outcomes: list[Outcome]) -> None:
    """Loss and per-token accuracy, with the label's own tokens as the decoder's input."""
    examples = {}
    for row, problem in enumerate(problems):
        with contextlib.suppress(InputError):
            examples[row] = predictor.task.encode(problem)
    for (row, example), scored in zip(
        examples.items(), predictor.teacher_forced([*examples.values()]), strict=True
    ):
        length = len(example.answer)
        outcomes[row]["sums"] |= {
            "loss": (-float(scored[np.arange(length), example.answer].sum()), length),
            "token_accuracy": (int((scored.argmax(-1) == example.answer).sum()), length),
        }
