"""Table 3 on a CPU: the shipped groebner_13, fine-tuned on random-matrix systems at n=5.

    algebra-jax sweep --config small_random_matrix --workdir runs/small_random_matrix

As in groebner_random_matrix, the label is the basis that a system was made from.
"""

from ml_collections import ConfigDict

from algebra_jax import Experiment, Stage, grid, load_config

EXPERIMENT = Experiment([Stage("train", grid(field=(7, 16, 17)))], figure="density")


def get_config(field: int = 7) -> ConfigDict:
    config = load_config("groebner_13", stage=2)
    config.init_from = "groebner_13"
    config.task.update(variables=5, field=field, max_terms=64, max_answer_length=27)
    config.task.update(generator="random_matrix", drop_other_ideals=False)
    config.data.update(datasets=tuple(grid(density=(0.2, 1.0))), buckets=1)
    config.train.update(steps=700, microbatches=2, schedule="linear")
    config.eval.problems = 500
    return config
