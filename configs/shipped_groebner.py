"""The shipped HATSolver: 2 to 5 variables over GF(7), trained with the curriculum.

    algebra-jax train --config shipped_groebner --workdir runs/shipped_groebner

Its model card, beside the weights, gives the time and the accuracy.
"""

from ml_collections import ConfigDict

from algebra_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("groebner", n=5)
    densities = {2: 1.0, 3: 1.0, 4: 0.5, 5: 0.3}
    config.data.datasets = tuple({"variables": n, "density": d} for n, d in densities.items())
    config.data.update(curriculum_pace=0.15, curriculum_sigma=0.85, steps_per_epoch=1000)
    config.train.steps = 9000
    config.eval.datasets = config.data.datasets[:2]
    config.eval.update(every=3000, beam=4)
    return config
