"""Decompositions from a model's beams: as written, completed, or pieced together from several."""

import contextlib
import math
import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import permutations

from algebra_jax.algebra.decomposition import candidates, numeric
from algebra_jax.algebra.decomposition.completion import complete, is_homogeneous
from algebra_jax.algebra.decomposition.composition import Composition
from algebra_jax.algebra.decomposition.single import inner_degrees
from algebra_jax.algebra.decomposition.subsets import search_pool
from algebra_jax.algebra.polynomial import Polynomial
from algebra_jax.errors import InputError, require
from algebra_jax.solving import loading
from algebra_jax.solving.options import Options
from algebra_jax.solving.results import Decomposition
from algebra_jax.tasks.decomposition import DecompositionTask
from algebra_jax.tasks.decomposition.problem import DecompositionProblem
from algebra_jax.tasks.vocabulary import END

VARIANTS, SEEDS = 8, 3  # searches, and the beams of each that seed variable projection
MORE_VARIANTS = 32  # With more inner polynomials than variables, the other methods are weak.
Guess = tuple[Polynomial | None, tuple[Polynomial, ...]]  # g, if the model wrote it, and the h_i


class BeamSearch:
    def __init__(self, model: str, options: Options) -> None:
        self.model, self.options = model, options
        self.task = loading.task_of(model, DecompositionTask)
        require(
            options.completion or self.task.answer == "full",
            f"the model {model} writes only inner polynomials, so it needs completion",
        )

    def once(self, problems: Sequence[DecompositionProblem]) -> list[Decomposition | InputError]:
        return [
            beam if isinstance(beam, InputError) else self._first_verified(problem, beam)
            for problem, beam in zip(problems, self._beams(problems), strict=True)
        ]

    def suits(self, problem: DecompositionProblem, any_shape: bool) -> bool:
        """Whether the model can read the problem, and has seen its like."""
        f, task = problem.f, self.task
        if f.ring.field.order:
            return False
        degrees = {inner * outer for inner in task.inner_degree for outer in task.outer_degree}
        try:
            task.encode_prompt(DecompositionProblem(f * f.content().denominator, problem.max_inner))
        except InputError:
            return False
        return any_shape or (
            f.degree in degrees and (task.family != "homogeneous" or is_homogeneous(f))
        )

    def persistently(
        self,
        problems: Sequence[DecompositionProblem],
        seconds: float = math.inf,
        seeds: int = SEEDS,
    ) -> list[Decomposition | None]:
        """Searches again with variables permuted and negated.

        With completion, it also pools the beams' proposals, and starts variable projection at them.
        """
        found: dict[int, Decomposition] = {}
        deadline = time.monotonic() + seconds
        denominators = [problem.f.content().denominator for problem in problems]
        votes = [Counter[Polynomial]() for _ in problems]
        searches = [MORE_VARIANTS if p.max_inner > len(p.f.support) else VARIANTS for p in problems]
        for variant in range(MORE_VARIANTS):
            rows = [row for row, most in enumerate(searches) if row not in found and variant < most]
            if not rows or time.monotonic() > deadline:
                break
            changes = [_change_of_variables(problems[row].f, variant) for row in rows]
            shown = [
                DecompositionProblem(
                    (problems[row].f * denominators[row]).compose(there), problems[row].max_inner
                )
                for row, (there, _) in zip(rows, changes, strict=True)
            ]
            for row, (_, back), beam in zip(rows, changes, self._beams(shown), strict=True):
                if isinstance(beam, InputError):
                    continue
                problem, scale = problems[row], Fraction(1, denominators[row])
                guesses = [
                    (
                        g and g.scaled(scale),
                        tuple(h.compose(back) for h in inner),
                    )
                    for g, inner in beam
                ]
                result = self._first_verified(problem, guesses)
                if result.composition:
                    found[row] = result
                elif self.options.completion:
                    votes[row].update(h.primitive() for _, inner in guesses for h in inner if h)
                    if answer := next(_from_pool(problem, votes[row]), None):
                        found[row] = replace(
                            result, status="verified", method="model+completion", composition=answer
                        )
                    elif answer := _by_projection(problem, guesses[:seeds]):
                        found[row] = replace(
                            result, status="verified", method="model+projection", composition=answer
                        )
        return [found.get(row) for row in range(len(problems))]

    def _beams(self, problems: Sequence[DecompositionProblem]) -> list[list[Guess] | InputError]:
        beams: dict[int, list[Guess] | InputError] = {}
        prompts = {}
        for row, problem in enumerate(problems):
            try:
                prompts[row] = self.task.encode_prompt(problem)
            except InputError as error:
                beams[row] = error
        if prompts:
            # When algebra supplies g, beams that differ only in g are wasted: they stop before it.
            stop = self.task.inner_stop_token if self.options.completion else END
            predictor = loading.predictor_of(self.model)
            decoded = predictor.beam_search([*prompts.values()], self.options.beam, stop_token=stop)
            for row, beam in zip(prompts, decoded, strict=True):
                beams[row] = [self._read(problems[row], tokens, stop) for tokens in beam.answers()]
        return [beams[row] for row in range(len(problems))]

    def _read(self, problem: DecompositionProblem, tokens: list[int], stop: int) -> Guess:
        if tokens[-1] == stop and self.task.grammar.state_after(tokens) is not None:
            with contextlib.suppress(InputError):
                return self.task.read_parts(problem, self.task.vocabulary.spell(tokens[:-1]))
        return None, ()

    def _first_verified(
        self, problem: DecompositionProblem, beam: Sequence[Guess]
    ) -> Decomposition:
        f, max_inner = problem.f, problem.max_inner
        for rank, (outer, inner) in enumerate(beam, start=1):
            answer, method = Composition(outer, inner) if outer else None, "model"
            if self.options.completion and not (answer and answer.is_verified(f, max_inner)):
                answer, method = complete(f, inner), "model+completion"
            if answer and answer.is_verified(f, max_inner):
                return Decomposition(f, max_inner, "verified", method, answer, rank)
        return Decomposition(f, max_inner, "not_found", "model")


def _change_of_variables(f: Polynomial, variant: int) -> tuple[list[Polynomial], list[Polynomial]]:
    """A signed permutation of f's variables, and its inverse. Variant 0 changes nothing."""
    variables, rng = f.ring.variables, random.Random(variant)
    there, back, moved = list(variables), list(variables), f.support[:5]
    orders = list(permutations(moved))
    # 7 is coprime to the number of orders, so variants repeat an order as late as they can.
    for source, target in zip(moved, orders[7 * variant % len(orders)], strict=True):
        sign = rng.choice((1, -1)) if variant else 1
        there[source], back[target] = variables[target] * sign, variables[source] * sign
    return there, back


def _from_pool(problem: DecompositionProblem, votes: Counter[Polynomial]) -> Iterator[Composition]:
    proposed = [h for h, _ in votes.most_common()]
    for degree in inner_degrees(problem.f):
        pool = candidates.interleaved(proposed, candidates.monomial_candidates(problem.f, degree))
        yield from search_pool(problem.f, pool, degree, problem.max_inner)


def _by_projection(problem: DecompositionProblem, guesses: Sequence[Guess]) -> Composition | None:
    count = min(problem.max_inner, 4)
    answers = (numeric.from_guess(problem.f, inner, count) for _, inner in guesses)
    return next(filter(None, answers), None)
