"""Supervised training and then BGRPO on the task in task.py.

algebra-jax sweep --config examples/factorisation/config.py --workdir runs/factorisation
"""

from pathlib import Path

from ml_collections import ConfigDict

from algebra_jax import Experiment, Stage, default_config

EXPERIMENT = Experiment(
    [Stage("supervised"), Stage("bgrpo", [{"bgrpo": True}], after="supervised")],
    metrics=("greedy", "beam@8"),
)


def get_config(bgrpo: bool = False) -> ConfigDict:
    config = default_config(f"{Path(__file__).with_name('task.py')}:Factorisation")
    config.trainer = "bgrpo" if bgrpo else "supervised"
    config.task.update(variables=3, max_degree=4, max_terms=4, max_answer_length=12)
    config.model.update(width=64, encoder_layers=2, decoder_layers=2, mlp_ratio=2)
    config.data.buckets = 1
    config.train.update(steps=600, batch_size=64, optimizer="muon", learning_rate=6e-3)
    config.bgrpo.update(steps=40, group=8, learning_rate=3e-5)
    config.eval.update(problems=300, beam=8)
    return config
