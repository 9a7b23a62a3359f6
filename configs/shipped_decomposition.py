"""The shipped decomposition model: 2 to 4 cubic inner polynomials in 2 to 4 variables.

    algebra-jax train --config shipped_decomposition --workdir runs/shipped_decomposition

Its model card, beside the weights, gives the time and the accuracy.
"""

from ml_collections import ConfigDict

from algebra_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("decomposition")
    config.task.update(inner_variables=(2, 3, 3, 3, 4), outer_variables=(2, 3, 3, 4, 4))
    config.task.max_answer_length = 48
    config.model.update(width=128, encoder_layers=4, decoder_layers=3)
    config.train.update(steps=12_000, learning_rate=3e-3)
    config.eval.every = 2000
    return config
