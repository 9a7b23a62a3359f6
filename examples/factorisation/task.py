"""A task of your own: split a polynomial into two factors."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from algebra_jax import Polynomial, PolynomialTask

Polynomials = Sequence[Polynomial]


@dataclass(frozen=True)
class Factorisation(PolynomialTask):
    # Fields become the config's `task` section.
    factor_degree: int = 2
    factor_terms: int = 2
    bound: int = 4

    def sample_pair(self, rng: random.Random) -> tuple[Polynomials, Polynomials]:
        drawn = (
            self.random_polynomial(rng, self.factor_degree, self.factor_terms, self.bound)
            for _ in range(2)
        )
        # One label for each question is easier to learn than a random one among equals.
        factors = sorted((factor.primitive() for factor in drawn), key=Polynomial.terms)
        return [factors[0] * factors[1]], factors

    # Optional. Without this, only the label counts as right.
    def is_answer(
        self, question: Polynomials, answer: Polynomials, label: Polynomials | None
    ) -> bool:
        return sum(factor.degree > 0 for factor in answer) >= 2 and math.prod(answer) == question[0]
