"""The greatest common divisor of two integers up to a million.

    algebra-jax sweep --config examples/gcd.py --workdir runs/gcd
    algebra-jax evaluate --model runs/gcd/train/base=420,small=False/seed=0 --by gcd

docs/tasks.md has the results. Int2Int reports 84.6% in base 1000.
"""

import math
import random
from dataclasses import dataclass
from typing import Any

from ml_collections import ConfigDict

from algebra_jax import Experiment, Integers, SequenceTask, Stage, default_config, grid

LARGEST = 10**6
EXPERIMENT = Experiment([Stage("train", grid(base=(1000, 420), small=(False, True)))])


@dataclass(frozen=True)
class Gcd(SequenceTask):
    base: int = 1000
    small_operands: bool = False  # Whether the operands are log-uniform instead of uniform.

    @property
    def words(self) -> list[str]:
        return Integers(self.base).words

    def sample_pair(self, rng: random.Random) -> tuple[list[str], list[str]]:
        draws = (rng.random(), rng.random())
        a, b = (int(LARGEST**u if self.small_operands else 1 + LARGEST * u) for u in draws)
        return Integers(self.base).spell([a, b]), Integers(self.base).spell(math.gcd(a, b))

    # Optional. `evaluate --by` can group by any field of a problem's record.
    def to_record(self, problem: Any) -> dict[str, Any]:
        gcd = problem.label and Integers(self.base).read(problem.label)
        return super().to_record(problem) | {"gcd": gcd}


def get_config(base: int = 1000, small: bool = False) -> ConfigDict:
    config = default_config(Gcd)
    config.task.update(base=base, small_operands=small, max_answer_length=8)
    config.model.update(width=64, encoder_layers=2, decoder_layers=1, mlp_ratio=2)
    config.data.buckets = 1
    config.train.update(steps=6000, batch_size=256, optimizer="muon", learning_rate=4e-3)
    config.train.update(schedule="trapezoid", warmup=50, weight_decay=0.05)
    config.eval.update(problems=20_000, beam=1, datasets=({"small_operands": False},))
    return config
