"""A whole run: claim the work directory, train, and evaluate on the test problems."""

import contextlib
import logging
import os
import statistics
from functools import cached_property, partial
from typing import Any

import jax
from etils import epath
from ml_collections import ConfigDict

from algebra_jax.configuration.conversion import differences, settings_to_dict
from algebra_jax.configuration.loading import to_settings
from algebra_jax.configuration.manifest import FORMAT_VERSION, MANIFEST, RESULTS
from algebra_jax.configuration.settings import EvalSettings, Settings
from algebra_jax.data import problem_sets
from algebra_jax.data.loader import Loader
from algebra_jax.data.sampling import Split
from algebra_jax.data.workers import Workers
from algebra_jax.errors import require
from algebra_jax.models import Model, Parameters, build_model, initial_parameters
from algebra_jax.storage import absolute, read_json, write_json
from algebra_jax.training import devices, workdir
from algebra_jax.training.bgrpo import BgrpoTrainer
from algebra_jax.training.evaluation import evaluate, evaluate_sets
from algebra_jax.training.loop import Loop, Trainer
from algebra_jax.training.predictor import Predictor
from algebra_jax.training.rewards import reward_function
from algebra_jax.training.supervised import SupervisedTrainer
from algebra_jax.training.trained import load_model, parameter_shapes

logger = logging.getLogger(__name__)
PREDICTIONS = "predictions.jsonl"


def train(config: ConfigDict | str, directory: str | os.PathLike[str]) -> dict[str, Any] | None:
    """Starts or resumes a run. Returns what it writes to results.json, or None if it paused."""
    settings, folder = to_settings(config), absolute(directory)
    require(
        settings.trainer != "bgrpo" or settings.init_from,
        "BGRPO fine-tunes a trained model: set init_from",
    )
    devices.require_accelerator(settings.run.accelerator)
    with contextlib.ExitStack() as stack:
        run = _Run(settings, folder, stack.enter_context(Workers(settings.run.workers)))
        if not devices.on_leader((folder / MANIFEST).exists):
            run.check_inputs()
        devices.on_leader(lambda: stack.enter_context(workdir.claim(folder, settings)))
        if devices.on_leader((folder / RESULTS).exists):
            logger.info("%s is already finished.", folder)
            return read_json(folder / RESULTS)
        return run.finish()


class _Run:
    def __init__(self, settings: Settings, directory: epath.Path, workers: Workers) -> None:
        self.settings, self.directory, self.workers = settings, directory, workers
        self.model: Model = build_model(settings.model, settings.task)

    def check_inputs(self) -> None:
        """Fails before the directory is claimed, so that a corrected command can still use it."""
        if self.settings.init_from:
            self.first_parameters  # noqa: B018
        if self.settings.trainer == "bgrpo":
            reward_function(self.settings.bgrpo.reward)
        if file := self.settings.data.file:
            require(
                file == "-" or epath.Path(file).exists(), f"data.file: there is nothing at {file}"
            )

    @cached_property
    def first_parameters(self) -> Parameters:
        if not self.settings.init_from:
            key = jax.random.key(self.settings.seed)
            return devices.to_host(initial_parameters(self.model, key))
        parent = load_model(self.settings.init_from)
        params = parent.with_features(self.model.prompt_format.feature_sizes)
        shapes = partial(jax.tree.map, lambda x: x.shape)
        alike = shapes(params) == shapes(parameter_shapes(self.model))
        ours, theirs = (settings_to_dict(s) for s in (self.settings, parent.settings))
        changed = [
            name for name, _, _ in differences(theirs, ours) if name.startswith(("model.", "task."))
        ]
        require(
            alike
            and "model.heads" not in changed
            and parent.settings.task.vocabulary.words == self.settings.task.vocabulary.words,
            f"the model in {self.settings.init_from} does not fit this config, "
            f"which differs in {', '.join(changed)}",
        )
        return params

    def problems(self, split: Split, count: int) -> dict[str, list[Any]]:
        return problem_sets.held_out_sets(self.settings, self.directory, split, count, self.workers)

    def trainer(self) -> Trainer:
        settings = self.settings
        if settings.trainer == "bgrpo":
            pool = [
                problem
                for part in self.problems("pool", settings.bgrpo.pool).values()
                for problem in part
            ]
            return BgrpoTrainer(settings, self.model, pool)
        source = problem_sets.training_source(settings, self.directory)
        loader = Loader.plan(
            settings, source, self.workers, jax.process_index(), jax.process_count()
        )
        return SupervisedTrainer(settings, self.model, loader, self.workers)

    def predictor(self, params: Parameters) -> Predictor:
        return Predictor(self.model, params, self.settings.task, self.settings.eval.grammar)

    def finish(self) -> dict[str, Any] | None:
        settings = self.settings
        results: dict[str, Any] = {"format_version": FORMAT_VERSION}
        devices.on_leader(lambda: problem_sets.prepare_file(settings, self.directory, self.workers))
        predictor = None
        if settings.trainer != "baselines":
            trainer = self.trainer()
            sets = self.problems("validation", settings.eval.validation_problems)
            loop = Loop(
                trainer,
                settings,
                self.directory,
                lambda: self.first_parameters,
                partial(self.validate, sets),
            )
            finished = loop.run()
            for cause, count in trainer.dropped.items():
                logger.info("Dropped %d samples: %s.", count, cause)
            if not finished:
                return None
            results |= {
                "steps": loop.step,
                "seconds": loop.seconds,
                "dropped": dict(trainer.dropped),
            }
            predictor = self.predictor(trainer.state["params"])
        results["test"] = self.test(predictor)
        devices.on_leader(lambda: write_json(self.directory / RESULTS, results))
        return results

    def validate(self, sets: dict[str, list[Any]], params: Parameters) -> dict[str, float]:
        """Each metric's plain mean over the datasets (appendix B), then each dataset's own."""
        predictor = self.predictor(params)
        settings = EvalSettings(beam=self.settings.eval.validation_beam)
        found = {
            name: evaluate(predictor.task, predictor, part, settings)["metrics"]
            for name, part in sets.items()
        }
        wanted = dict.fromkeys(
            n
            for metrics in found.values()
            for n in metrics
            if "@" not in n or n == f"beam@{settings.beam}"
        )
        means = {n: statistics.fmean(m[n] for m in found.values() if n in m) for n in wanted}
        each = {f"{name}/{n}": m[n] for name, m in found.items() for n in wanted if n in m}
        return means | each if len(sets) > 1 else means

    def test(self, predictor: Predictor | None) -> dict[str, Any]:
        settings = self.settings
        sets = self.problems("test", settings.eval.problems) if settings.eval.problems else {}
        return evaluate_sets(
            settings.task, predictor, sets, settings.eval, self.directory / PREDICTIONS
        )
