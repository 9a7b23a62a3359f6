"""Two of the decomposition paper's claims at the quickstart's size, on raw and on canonical labels.

    algebra-jax sweep --config small_rl --workdir runs/small_rl

Beam search beats greedy decoding and sampling, and ranks help BGRPO. See docs/results.md.
"""

from ml_collections import ConfigDict

from algebra_jax import Experiment, Stage, grid, load_config

LABELS, SEEDS = ("raw", "canonical"), (0, 1, 2)
EXPERIMENT = Experiment(
    [
        Stage("supervised", grid(labels=LABELS), SEEDS),
        Stage(
            "rl", grid(labels=LABELS, method=("rank", "binary", "grpo")), SEEDS, after="supervised"
        ),
    ],
    metrics=("beam@10", "greedy", "sampling@10"),
)


def get_config(labels: str = "raw", method: str = "supervised") -> ConfigDict:
    config, paper = load_config("quickstart"), load_config("decomposition_rl", method=method)
    config.trainer, config.task.labels = paper.trainer, labels
    config.train.steps = 300
    config.eval.update(problems=200, validation_problems=16)
    config.bgrpo.update(group=10, pool=200)
    config.bgrpo.update(rollout=paper.bgrpo.rollout, reward=paper.bgrpo.reward, decay_base=10)
    config.eval.samples = 10
    return config
