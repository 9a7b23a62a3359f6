"""The shipped decomposition model: 2 to 4 cubic inner polynomials in 2 to 4 variables.

    algebra-jax train --config shipped_decomposition --workdir runs/shipped_decomposition

Its model card, beside the weights, gives the time and the accuracy.
"""

from ml_collections import ConfigDict

from algebra_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("decomposition")
    config.task.update(inner_variables=(2, 3, 3, 3, 3, 4), outer_variables=(2, 3, 3, 3, 4))
    config.task.max_answer_length = 48
    config.model.update(decoder_layers=3, mlp_ratio=2)
    config.train.update(steps=8000)
    config.eval.update(every=3000, problems=500)
    return config
