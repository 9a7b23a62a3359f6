"""What the loop needs of a trainer."""

import abc
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import jax
from etils import epath

from algebra_jax.configuration.settings import BgrpoSettings, Settings, TrainSettings
from algebra_jax.data import problem_sets
from algebra_jax.data.sampling import Split
from algebra_jax.data.workers import Workers
from algebra_jax.evaluation.judge import Judge
from algebra_jax.hardware import devices
from algebra_jax.models import Model, Parameters, parameter_shapes

State = dict[str, Any]  # pytrees of arrays, by name


@dataclass(frozen=True)
class Run:
    """What a trainer is given. `target` is set in a plan for devices that are not present."""

    settings: Settings
    model: Model
    directory: epath.Path
    workers: Workers
    target: Sequence[Any] = ()

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.settings.task, self.workers)

    def problems(self, split: Split, count: int) -> dict[str, list[Any]]:
        """Held-out problems, by dataset."""
        return problem_sets.held_out_sets(
            self.settings, self.directory, split, count, self.workers, devices.hosts(), keep=True
        )


class Trainer(abc.ABC):
    """One way to improve parameters. A step depends only on `state` and on its number.

    The keywords of a subclass's `__init__`, after `run`, are set from a config's `trainer_options`.

    Attributes:
        state: Named trees of arrays, which checkpoints hold. "params" is one of them.
        selection_metric: The validation metric that picks the best checkpoint. In a graded task
            the quality or the cost does that instead.
        flops: The work since the loop last logged, if the trainer counts it.
    """

    state: State
    selection_metric, higher_is_better = "loss", False
    fine_tunes: ClassVar[bool] = False  # whether it improves a model that `init_from` names
    shards_parameters: ClassVar[bool] = False  # whether it follows `run.shard_parameters`

    def __init__(self, run: Run) -> None:
        self.run, self.settings, self.model = run, run.settings, run.model
        self.examples_per_step = self.settings.train.batch_size
        self.mesh = devices.mesh_of(run.target or jax.devices())
        self.flops = 0.0
        self.seconds_waiting = 0.0
        self.dropped: Counter[str] = Counter()

    @cached_property
    def steps(self) -> int:
        return self.settings.train.steps

    @property
    def needs_a_trained_model(self) -> bool:
        return self.fine_tunes

    def prepare_data(self) -> None:
        """Runs on one host, once the work directory is claimed. `__init__` runs before that."""
        problem_sets.prepare_file(self.settings, self.run.directory, self.run.workers)

    @staticmethod
    def optimizer_settings(settings: Settings) -> TrainSettings | BgrpoSettings:
        return settings.train

    def first_state(self, params: Parameters) -> State:
        return {"params": params}

    def start(self, state: State, step: int) -> None:
        """Takes up a first or a restored state."""
        self.state = state

    @abc.abstractmethod
    def step(self, step: int) -> dict[str, Any]:
        """Makes update number `step`, from 0, and returns numbers to log. Each must be finite."""

    def saved_state(self) -> State:
        return self.state

    def trace_largest_step(self) -> jax.stages.Traced | None:
        return None

    def largest_step(self) -> jax.stages.Lowered | None:
        """The program that needs the most memory, if the trainer knows it."""
        traced = self.trace_largest_step()
        return traced.lower() if traced else None

    def trace_update(self) -> jax.stages.Traced | None:
        """The optimiser's program, if that is apart from the largest step."""
        return None

    def flops_for(self, prompt: tuple[int, ...], answer_length: int) -> float | None:
        """The work of training on one example that is padded to this size, if it is known."""
        return None

    def use_less_memory(self) -> bool:
        """Takes fewer rows at a time from now on, with the same results. False if it cannot."""
        return False

    @property
    def idle_bytes(self) -> int:
        """What stays on each device beside the arguments of `largest_step`."""
        return 0

    def placed(self, shapes: Any) -> Any:
        shard = self.shards_parameters and self.settings.run.shard_parameters
        return devices.placed(shapes, self.mesh, shard)

    @cached_property
    def state_shapes(self) -> State:
        return self.placed(jax.eval_shape(self.first_state, parameter_shapes(self.model)))


class NoTrainer(Trainer):
    """The trainer `baselines`: the run has no model, and only evaluates `eval.baselines`."""

    def step(self, step: int) -> dict[str, Any]:
        raise TypeError("a run of baselines takes no steps")
