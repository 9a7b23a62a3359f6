"""Trains on a file of your own, with no code: Int2Int's lines, CALT's, or JSON Lines.

    algebra-jax train --config sequences --workdir runs/mine \\
        --config.data.file=train.txt --config.eval.file=test.txt

The words and the limits come from the training file. `levels=2` or more reads nested questions with
hierarchical attention. docs/formats.md describes the files.
"""

from ml_collections import ConfigDict

from algebra_jax import default_config


def get_config(levels: int = 1) -> ConfigDict:
    config = default_config("algebra_jax.tasks.file_task:FileTask")
    config.task.levels = levels
    config.model.name = "hatsolver" if levels > 1 else "encoder_decoder"
    config.model.update(width=96, encoder_layers=2, decoder_layers=2, mlp_ratio=2)
    config.data.buckets = 3
    config.train.update(steps=2000, batch_size=64, optimizer="muon", learning_rate=4e-3)
    config.train.update(schedule="trapezoid", warmup=0.02, weight_decay=0.05)
    config.eval.update(beam=1, every=500)
    return config
