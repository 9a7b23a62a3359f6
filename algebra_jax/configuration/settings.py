"""Every config field outside `task`, with its type and default. docs/configs.md explains each."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from algebra_jax.errors import require, require_at_least
from algebra_jax.tasks.base import Task

# A dataset is the task with a few fields changed. Those change which problems are drawn, and not
# how the model reads them.
Datasets = tuple[dict[str, Any], ...]
Schedule = Literal["cosine", "linear", "constant", "trapezoid", "inverse_sqrt"]


@dataclass(frozen=True)
class Section:
    """A section of a config that names a part, such as a model or an optimiser.

    Attributes:
        extra: The names and values of the fields that only a user's own part declares.
    """

    extra: tuple[tuple[str, Any], ...] = field(default=(), kw_only=True)

    def to_dict(self) -> dict[str, Any]:
        declared = {f.name: getattr(self, f.name) for f in fields(self) if not f.kw_only}
        return declared | dict(self.extra)


@dataclass(frozen=True)
class ModelSettings(Section):
    """Every built-in field of a model or an encoder. These are the only defaults that they have."""

    name: str = "encoder_decoder"
    width: int = 128
    heads: int = 4
    encoder_layers: int = 3
    decoder_layers: int = 3
    mlp_ratio: int = 4
    dropout: float = 0.0
    positions: Literal["sum", "concat", "none"] = "sum"
    pooling: str = "mean"
    top_down: str = "attention"
    level_widths: tuple[int, ...] = ()
    memory: Literal["leaves", "pooled"] = "leaves"
    dtype: Literal["float32", "bfloat16", "bfloat16_operands"] = "float32"
    remat: bool = False
    fused_attention: bool = False
    encoder: str = ""
    relative_positions: bool = False

    def __post_init__(self) -> None:
        require_at_least(1, "model", self, "width heads encoder_layers decoder_layers mlp_ratio")
        require(0 <= self.dropout < 1, "model.dropout must be at least 0 and below 1")
        for width in (self.width, *self.level_widths):
            require(
                width > 0 and width % self.heads == 0,
                f"a width of {width} (model.width or level_widths) "
                f"is no multiple of model.heads, {self.heads}",
            )


@dataclass(frozen=True)
class DataSettings:
    file: str = ""
    size: int = 0
    datasets: Datasets = ()
    curriculum_pace: float = 0.0
    curriculum_sigma: float = 2.0
    steps_per_epoch: int = 1000
    buckets: int = 6
    block: int = 128

    def __post_init__(self) -> None:
        require_at_least(0, "data", self, "size curriculum_pace")
        require_at_least(1, "data", self, "steps_per_epoch buckets block")
        require(self.curriculum_sigma > 0, "data.curriculum_sigma must be above 0")
        require(not (self.file and self.size), "set data.file or data.size, not both")


@dataclass(frozen=True)
class TrainSettings(Section):
    steps: int = 1000
    epochs: float = 0.0
    batch_size: int = 200
    microbatches: int = 1
    optimizer: str = "adam"
    learning_rate: float = 6e-4
    schedule: Schedule = "cosine"
    warmup: float = 0.1
    weight_decay: float = 0.0
    clip_norm: float = 1.0
    beta1: float = 0.9
    beta2: float = 0.95

    def total_steps(self, epoch_size: int) -> int:
        return math.ceil(self.epochs * epoch_size / self.batch_size) if self.epochs else self.steps

    def __post_init__(self) -> None:
        _check_optimizer("train", self)
        require_at_least(0, "train", self, "epochs")
        require_at_least(1, "train", self, "batch_size microbatches")
        require(
            self.batch_size % self.microbatches == 0,
            "train.batch_size must be a multiple of train.microbatches",
        )


@dataclass(frozen=True)
class BgrpoSettings(Section):
    """The defaults are those of the decomposition paper's section 3.5."""

    steps: int = 420
    problems: int = 8
    pool: int = 200
    group: int = 32
    rollout: Literal["beam", "sample"] = "beam"
    temperature: float = 1.0
    reward: str = "rank_aware"
    decay_base: float = 20.0
    inner_steps: int = 5
    clip: float = 0.2
    kl_weight: float = 0.01
    learning_rate: float = 1e-5
    optimizer: str = "adam"
    schedule: Schedule = "constant"
    warmup: float = 0.0
    weight_decay: float = 0.0
    clip_norm: float = 0.0
    beta1: float = 0.9
    beta2: float = 0.999
    redraws: int = 0
    tie_break: float = 0.0
    advantage: Literal["mean", "weighted"] = "mean"

    def __post_init__(self) -> None:
        _check_optimizer("bgrpo", self)
        require_at_least(0, "bgrpo", self, "clip kl_weight redraws")
        require(0 <= self.tie_break <= 1, "bgrpo.tie_break must lie between 0 and 1")
        require_at_least(1, "bgrpo", self, "problems inner_steps")
        require_at_least(2, "bgrpo", self, "group")
        require(
            self.pool == 0 or self.pool >= self.problems,
            "bgrpo.pool must be at least bgrpo.problems, or 0 for a stream",
        )
        require(
            min(self.temperature, self.decay_base) > 0,
            "bgrpo.temperature and decay_base must be above 0",
        )


def _check_optimizer(section: str, settings: TrainSettings | BgrpoSettings) -> None:
    require_at_least(0, section, settings, "steps learning_rate warmup weight_decay clip_norm")
    for name in ("beta1", "beta2"):
        require(0 <= getattr(settings, name) < 1, f"{section}.{name} must be from 0 to below 1")


@dataclass(frozen=True)
class EvalSettings:
    problems: int = 1000
    beam: int = 30
    each_width: bool = False
    samples: int = 0
    grammar: bool = True
    within_limits: bool = False
    datasets: Datasets = ()
    every: int = 1000
    validation_problems: int = 256
    validation_beam: int = 1
    baselines: tuple[str, ...] = ()
    baseline_timeout: float = 30.0
    file: str = ""
    validation_file: str = ""

    @property
    def has_own_splits(self) -> bool:
        return bool(self.file or self.validation_file)

    def __post_init__(self) -> None:
        require_at_least(0, "eval", self, "problems samples baseline_timeout")
        require_at_least(1, "eval", self, "beam every validation_problems validation_beam")


@dataclass(frozen=True)
class RunSettings:
    """How a run is carried out. These may change when it resumes: its result stays the same."""

    workers: int = -1
    log_every: int = 50
    checkpoint_every: int = 1000
    pause_at: int = 0
    accelerator: Literal["any", "gpu", "tpu"] = "any"
    shard_parameters: bool = False
    wandb_project: str = ""
    device_memory: float = 0.0
    search_rows: int = 0
    profile: bool = False

    def __post_init__(self) -> None:
        require_at_least(1, "run", self, "log_every checkpoint_every")
        require_at_least(0, "run", self, "pause_at device_memory search_rows")
        require_at_least(-1, "run", self, "workers")


@dataclass(frozen=True)
class Settings:
    task: Task
    seed: int = 0
    trainer: str = "supervised"
    init_from: str = ""
    model: ModelSettings = field(default_factory=ModelSettings)
    data: DataSettings = field(default_factory=DataSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    bgrpo: BgrpoSettings = field(default_factory=BgrpoSettings)
    eval: EvalSettings = field(default_factory=EvalSettings)
    run: RunSettings = field(default_factory=RunSettings)
    trainer_options: Section = field(default_factory=Section)

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**31, "seed must lie between 0 and 2^31")
        depth, model = len(self.task.prompt_format.max_shape), self.model
        if not model.encoder and model.name in ("decoder_only", "encoder_decoder"):
            require(depth == 1, f"the model {model.name} reads flat prompts: set task.levels = 1")
        if (model.encoder or model.name) in ("hatsolver", "hierarchical", "hi_transformer"):
            require(depth > 1, f"the model {model.name} reads trees: set task.levels to 2 or more")
        require(
            depth > 1 or model.memory == "leaves",
            'model.memory = "pooled" needs a hierarchical model',
        )
        require(
            len(model.level_widths) in (0, depth),
            f"model.level_widths needs one width for each of the prompt's {depth} levels",
        )
        require(
            self.data.file or self.data.size or not self.train.epochs,
            "train.epochs needs a fixed dataset: set data.size or data.file",
        )
        if self.trainer == "bgrpo" and self.bgrpo.reward in ("quality", "cost"):
            require(
                self.task.objective == self.bgrpo.reward,
                f"bgrpo.reward is {self.bgrpo.reward}, and the task has no method of that name",
            )
        for name in self.eval.baselines:
            require(
                name in self.task.baselines(), f"eval.baselines: the task has no baseline {name}"
            )
