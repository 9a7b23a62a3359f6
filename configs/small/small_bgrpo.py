"""The quickstart's second stage, with one thing changed in each row, and its two baselines.

    algebra-jax sweep --config small_bgrpo --workdir runs/small_bgrpo

See docs/results.md.
"""

from typing import Any

from ml_collections import ConfigDict

from algebra_jax import Experiment, Stage, default_config, grid, load_config

CHANGES: dict[str, dict[str, Any]] = {
    "rank": {},
    "binary": {"reward": "binary"},
    "grpo": {"reward": "binary", "rollout": "sample"},
    "mean": {"advantage": "mean"},
    "adam": {"optimizer": "adam", "schedule": "constant", "warmup": 0, "learning_rate": 3e-4},
    "pool": {"pool": 200},
    "redraws": {"redraws": 1},
    "tie_break": {"tie_break": 0.3},
}
METHODS = [*CHANGES, "paper", "self_training", "supervised"]
EXPERIMENT = Experiment(
    [
        Stage("start"),
        Stage("methods", grid(method=METHODS[:3]), seeds=(0, 1, 2), after="start"),
        Stage("others", grid(method=METHODS[3:]), after="start"),
    ],
    metrics=("greedy", "beam@10", "training_seconds"),
)


def get_config(method: str = "start") -> ConfigDict:
    config, second = load_config("quickstart"), load_config("quickstart", stage="bgrpo")
    config.eval.update(problems=1000, datasets=second.data.datasets)
    if method == "start":
        return config
    config.data.datasets = second.data.datasets
    if method == "supervised":
        config.train.update(steps=800, learning_rate=3e-3, schedule="linear")
        return config
    config.trainer = "self_training" if method == "self_training" else "bgrpo"
    if method == "paper":
        config.bgrpo = default_config(config.task.name).bgrpo
        config.bgrpo.steps = 60
    else:
        config.bgrpo.update(second.bgrpo.to_dict() | CHANGES.get(method, {}))
    return config
