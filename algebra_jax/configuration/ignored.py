"""Warns of a flag that sets a field which this run, as it is configured, never reads."""

from collections.abc import Iterable
from typing import Any

from ml_collections import ConfigDict

from algebra_jax.errors import warn_once

_ALWAYS_READ = ("seed", "trainer", "task.", "eval.", "run.", "data.")
_UPDATE_FIELDS = "reward decay_base inner_steps clip kl_weight redraws tie_break advantage"


def warn_of_ignored(config: ConfigDict, fields: Iterable[str]) -> None:
    """Models and optimisers warn for themselves, when they are built."""
    for field in fields:
        if reason := _why_ignored(config, field):
            warn_once(f"{field} has no effect, since {reason}")


def _why_ignored(config: ConfigDict, field: str) -> str | None:
    def value(name: str) -> Any:
        section, _, key = name.rpartition(".")
        found = (config.get(section, {}) if section else config).get(key)
        return None if found in ("0", "0.0", "()", "[]") else found  # as a command line spells them

    section, _, name = field.rpartition(".")
    trainer = value("trainer") or "supervised"
    explores = trainer in ("bgrpo", "self_training")
    if section == "bgrpo" and trainer == "supervised":
        return "the trainer supervised reads the section train"
    if section == "train" and explores:
        return f"the trainer {trainer} reads the section bgrpo"
    if trainer == "baselines" and not field.startswith(_ALWAYS_READ):
        return "the trainer baselines has no model"
    if section == "bgrpo" and trainer == "self_training" and name in _UPDATE_FIELDS.split():
        return "self-training uses no reward"
    if explores and section == "data" and name not in ("file", "datasets"):
        return f"the trainer {trainer} draws its problems as the section bgrpo says"

    no_curriculum = not (value("data.curriculum_pace") and value("data.datasets"))
    reasons = {
        "train.steps": value("train.epochs") and "train.epochs is set",
        "bgrpo.decay_base": value("bgrpo.reward") in ("binary", "quality", "cost")
        and "the reward has no ranks",
        "data.curriculum_pace": not value("data.datasets") and "data.datasets is empty",
        "data.curriculum_sigma": no_curriculum and "there is no curriculum",
        "data.steps_per_epoch": no_curriculum and "there is no curriculum",
        "eval.datasets": value("eval.file") and "eval.file gives the test problems",
        "eval.problems": value("eval.problems")
        and value("eval.file")
        and "all of eval.file is used",
        "eval.validation_problems": value("eval.validation_file")
        and "all of eval.validation_file is used",
        "eval.baseline_timeout": not value("eval.baselines") and "eval.baselines is empty",
        "run.shard_parameters": trainer == "bgrpo"
        and "BGRPO keeps whole parameters on each device",
    }
    if section == "task" and all(name in dataset for dataset in _datasets(config)):
        return None if _sizes_the_model(name) else "every one of data.datasets sets that field"
    return reasons.get(field) or None


def _datasets(config: ConfigDict) -> Any:
    datasets = config.get("data", {}).get("datasets")
    return datasets if datasets and isinstance(datasets, list | tuple) else [{}]


def _sizes_the_model(name: str) -> bool:
    """Such a field of the task bounds what the model reads, whichever problems are drawn."""
    return name.endswith(("variables", "degree", "field")) or name.startswith("max_")
