"""A policy that looks at all the pairs, and picks one. It sees monomials, and no coefficient."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from buchberger import Run, System

from algebra_jax import HierarchicalAttention

FEATURES, WIDTH, PAIRS_IN_A_BATCH = 30, 48, 512


def divides(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """[a, b], for monomials whose exponents are [variables, a] and [variables, b]."""
    return np.all(a[:, :, None] <= b[:, None], axis=0)


def features(run: Run) -> np.ndarray:
    """[pairs, FEATURES]: logarithms of degrees and of counts, for any number of variables."""
    table = np.array([(p.i, p.j, p.sugar, *p.lcm, *p.first, *p.second) for p in run.pairs]).T.copy()
    (i, j, sugar), (lcm, first, second) = table[:3], np.split(table[3:], 3)
    leads = np.array([g.lead for g in run.basis]).T.copy()
    lengths, degrees = np.array([len(g.tail) for g in run.basis]), leads.sum(0)
    divisors = divides(leads, leads).sum(0) - 1  # An element that has any is redundant.
    degree, newest = first.sum(0), len(degrees) - 1
    columns = [degree, degree - degree.min(), second.sum(0), lcm.sum(0), sugar]
    columns += [np.full(len(i), len(i)), newest - i, newest - j]
    columns += [np.minimum(first, second).sum(0), divides(leads, lcm).sum(0)]
    for element in (i, j):
        columns += [degrees[element], lengths[element], divisors[element]]
    for monomial in (first, second):
        reducers = divides(leads, monomial)
        columns += [monomial.max(0), monomial.min(0), (monomial == 0).sum(0), reducers.sum(0)]
        columns += [np.where(reducers, degrees[:, None], 99).min(0)]
        # As a new leading monomial, how many elements and pairs it would make redundant.
        columns += [divides(monomial, leads) @ (divisors == 0).astype(int)]
        columns += [divides(monomial, lcm).sum(1)]
    return np.log1p(np.array(columns, np.float32).T)


class Policy(nn.Module):
    @nn.compact
    def __call__(self, pairs: jax.Array, real: jax.Array) -> jax.Array:
        """Log probabilities [batch, pairs]. Before training, it favours the rule *true degree*."""
        x = nn.Dense(WIDTH)(nn.gelu(nn.Dense(WIDTH)(pairs - 1.5)))
        x += HierarchicalAttention(heads=2)(nn.LayerNorm()(x), real)
        x = nn.gelu(nn.Dense(WIDTH)(nn.LayerNorm()(x)))
        scores = 4 * nn.Dense(1, kernel_init=nn.initializers.zeros)(x)[..., 0] - 3 * pairs[..., 1]
        return jax.nn.log_softmax(jnp.where(real, scores, -1e9))


def initial_parameters(seed: int) -> Any:
    return Policy().init(jax.random.key(seed), np.zeros((1, 1, FEATURES)), np.ones((1, 1), bool))


def padded(states: Sequence[np.ndarray]) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
    """Batches of only a few shapes, to compile little: which states, their pairs, and a mask."""
    sizes = np.array([max(1 << (len(state) - 1).bit_length(), 8) for state in states])
    for size in np.unique(sizes):
        indices, rows = np.flatnonzero(sizes == size).tolist(), max(PAIRS_IN_A_BATCH // size, 1)
        for start in range(0, len(indices), rows):
            pairs, real = np.zeros((rows, size, FEATURES), np.float32), np.zeros((rows, size), bool)
            for row, index in enumerate(chosen := indices[start : start + rows]):
                count = len(states[index])
                pairs[row, :count], real[row, :count] = states[index], True
            yield chosen, pairs, real


_apply = jax.jit(Policy().apply)


def log_probabilities(params: Any, states: Sequence[np.ndarray]) -> list[np.ndarray]:
    found: dict[int, np.ndarray] = {}
    for indices, pairs, real in padded(states):
        found |= dict(zip(indices, np.asarray(_apply(params, pairs, real)), strict=False))
    return [found[index][: len(state)] for index, state in enumerate(states)]


class Choice(NamedTuple):
    state: np.ndarray
    pair: int
    log_probability: float


def play(
    params: Any, runs: Sequence[Run], cap: int, rng: np.random.Generator | None = None
) -> list[list[Choice]]:
    """Takes each run to its end or its cap, and returns its choices. Without `rng` it is greedy."""
    choices: list[list[Choice]] = [[] for _ in runs]
    while live := [k for k, run in enumerate(runs) if run.pairs and run.additions < cap]:
        states = [features(runs[k]) for k in live]
        for k, state, scores in zip(live, states, log_probabilities(params, states), strict=True):
            pair = int(np.argmax(scores + rng.gumbel(size=len(scores)) if rng else scores))
            runs[k].step(pair)
            if rng:
                choices[k].append(Choice(state, pair, scores[pair]))
    return choices


def beam_over_steps(params: Any, system: System, width: int) -> tuple[Run, int]:
    """The cheapest run that a beam of the likeliest finishes, and the additions of all it tried."""
    beam, finished, spent = [(0.0, Run(system))], [], 0
    while True:
        finished += [run for _, run in beam if not run.pairs]
        best = min(finished, key=lambda run: run.additions, default=None)
        beam = [
            (s, run)
            for s, run in beam
            if run.pairs and not (best and run.additions >= best.additions)
        ]
        if best and not beam:
            return best, spent
        scores = log_probabilities(params, [features(run) for _, run in beam])
        grown = [
            (beam[k][0] + p, k, pair) for k, own in enumerate(scores) for pair, p in enumerate(own)
        ]
        parents, beam, seen = beam, [], set()
        for score, k, pair in sorted(grown, reverse=True)[: 2 * width]:
            if len(beam) < width:
                (run := parents[k][1].copy()).step(pair)
                spent += run.additions - parents[k][1].additions
                # The same steps in another order often lead to the same state.
                state = (
                    run.additions,
                    *sorted(g.key for g in run.basis),
                    *sorted(p.lcm for p in run.pairs),
                )
                if state not in seen:
                    seen.add(state)
                    beam.append((score, run))
