"""Flat attention, a HATSolver and a Hi-Transformer at n=2, for a minute or less each on a CPU.

    algebra-jax sweep --config small_attention --workdir runs/small_attention

See docs/results.md.
"""

from ml_collections import ConfigDict

from algebra_jax import Experiment, Stage, grid, load_config

STEPS = {"hatsolver": 300, "encoder_decoder": 300, "hi_transformer": 260}
EXPERIMENT = Experiment(
    [Stage("train", grid(model=[*STEPS]), seeds=(0, 1, 2))],
    metrics=("greedy", "token_accuracy", "training_seconds"),
)


def get_config(model: str = "hatsolver") -> ConfigDict:
    config = load_config("groebner")
    config.task.update(levels=1 if model == "encoder_decoder" else 2, max_terms=24)
    config.task.relative_terms = False  # The claim is about the paper's own embedding.
    config.model.update(name=model, width=48, encoder_layers=1 if model == "hi_transformer" else 2)
    config.data.buckets = 1
    config.train.update(steps=STEPS[model], batch_size=32, microbatches=1, learning_rate=8e-3)
    config.eval.update(beam=1, problems=200, validation_problems=16, within_limits=True)
    return config
