"""Random systems that are built in the ways in which real ones arise.

A family takes a random generator and a supply of new variables, and returns its equations. The
sizes are set so that Singular often needs between a millisecond and a second.
"""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations, islice
from typing import Any

from algebra_jax.algebra.polynomial import Polynomial
from algebra_jax.tasks.variable_order.geometry import construction

Supply = Iterator[Polynomial]
Family = Callable[[random.Random, Supply], list[Polynomial]]


def _take(new: Supply, count: int) -> list[Polynomial]:
    return list(islice(new, count))


def _number(rng: random.Random) -> int:
    return rng.choice((-1, 1)) * rng.randint(1, 9)


def _combination(rng: random.Random, parts: Iterable[Any]) -> Any:
    """Of polynomials or numbers, with random coefficients."""
    return sum(_number(rng) * part for part in parts)


def _monomials(
    rng: random.Random,
    xs: Sequence[Polynomial],
    degrees: Iterable[int],
    weights: Sequence[float] | None = None,
) -> list[Polynomial]:
    one = xs[0] ** 0
    return [math.prod(rng.choices(xs, weights, k=degree), start=one) for degree in degrees]


def _random(
    rng: random.Random,
    xs: Sequence[Polynomial],
    degree: int,
    terms: int,
    weights: Sequence[float] | None = None,
) -> Polynomial:
    """Higher degrees are likelier among its terms, as there are more such monomials."""
    lower = (max(rng.randint(0, degree), rng.randint(0, degree)) for _ in range(terms - 1))
    return _combination(rng, _monomials(rng, xs, [degree, *lower], weights))


def sparse(rng: random.Random, new: Supply) -> list[Polynomial]:
    """Short equations of mixed degrees, in variables of unequal frequency."""
    xs = _take(new, rng.randint(5, 13))
    weights, highest = [rng.lognormvariate(0, 0.7) for _ in xs], 5 if len(xs) < 8 else 3
    return [
        _random(rng, xs, rng.randint(1 + (rng.random() < 0.8), highest), rng.randint(2, 7), weights)
        for _ in range(len(xs) - rng.randint(-1, len(xs) // 3))
    ]


def steep(rng: random.Random, new: Supply) -> list[Polynomial]:
    """A few terms of high degree in a few variables, as in the study of singularities."""
    xs, highest = _take(new, rng.randint(3, 5)), rng.randint(5, 14)
    is_homogeneous, equations = rng.random() < 0.3, []
    for _ in range(rng.randint(3, 4)):
        degree, terms = rng.randint(highest // 2, highest), []
        for _ in range(rng.randint(2, 5)):
            own = degree if is_homogeneous else rng.randint(degree // 2, degree)
            terms += _monomials(rng, xs, [own], [rng.random() ** 2 for _ in xs])
        equations.append(_combination(rng, terms))
    return equations


def parametric(rng: random.Random, new: Supply) -> list[Polynomial]:
    """A small system in which some coefficients are unknown too."""
    xs, parameters = _take(new, rng.randint(2, 5)), _take(new, rng.randint(2, 9))
    share, highest, equations = rng.uniform(0.1, 0.7), rng.randint(2, 3), []
    for _ in range(len(xs) + rng.randint(-1, 1) + (len(xs) == 2)):
        degrees = [rng.randint(0, highest) for _ in range(rng.randint(3, 10))]
        terms = [
            term * rng.choice(parameters) ** rng.choice((1, 1, 1, 2))
            if rng.random() < share
            else term
            for term in _monomials(rng, xs, degrees)
        ]
        equations.append(_combination(rng, terms))
    return equations


def matching(rng: random.Random, new: Supply) -> list[Polynomial]:
    """An identity between series with unknown coefficients: one equation for each power of t."""
    t = next(new)
    series = [
        sum(next(new) * t**power for power in rng.sample(range(6), rng.randint(2, 5)))
        for _ in range(rng.randint(2, 4))
    ]

    def factor() -> Polynomial:
        chosen: Polynomial = rng.choice(series)  # type: ignore[assignment]
        return chosen.derivative(t) if rng.random() < 0.3 else chosen

    equations = []
    for _ in range(rng.randint(1, 2)):
        products = [math.prod(factor() for _ in range(rng.randint(1, 3))) for _ in range(3)]
        identity = _combination(rng, [*products, *(t ** rng.randrange(6) for _ in range(2))])
        while identity:
            identity, coefficient = divmod(identity, t)
            equations.append(coefficient)
    return equations[: rng.randint(6, 16)]


def moments(rng: random.Random, new: Supply) -> list[Polynomial]:
    """Conditions on weights, nodes and a triangular matrix, as in the design of numerical rules."""
    size = rng.randint(3, 5)
    weights, nodes = _take(new, size), _take(new, size)
    if rng.random() < 0.5:
        nodes[0] *= 0
    density = rng.choice((0, 0.5, 0.8))
    matrix = [{j: next(new) for j in range(i) if rng.random() < density} for i in range(size)]
    equations = []
    for _ in range(rng.randint(size + 1, 2 * size + 3)):
        vector = [nodes[0] ** 0] * size
        for _ in range(rng.randint(0, 4 if density else 2 * size)):
            if rng.random() < density / 2:
                vector = [sum((a * vector[j] for j, a in row.items()), 0 * x)
                          for row, x in zip(matrix, vector, strict=True)]  # fmt: skip
            else:
                vector = [x * node for x, node in zip(vector, nodes, strict=True)]
        equations.append(sum(w * x for w, x in zip(weights, vector, strict=True)))
    distinct = [
        f - _number(rng) for f in dict.fromkeys(equations) if isinstance(f, Polynomial) and f
    ]
    row_sums = [node - sum(row.values()) for node, row in zip(nodes, matrix, strict=True) if row]
    return distinct + row_sums if rng.random() < 0.6 else distinct


def linkage(rng: random.Random, new: Supply) -> list[Polynomial]:
    """Unit vectors, such as a joint's cosine and sine, with closing conditions between them."""
    dimension = rng.choice((2, 2, 3))
    vectors = [_take(new, dimension) for _ in range(rng.randint(3, 7 - dimension + 1))]
    targets = _take(new, rng.randint(0, 3))
    equations = [_sum_of_products(u, u) - 1 for u in vectors]
    for _ in range(rng.randint(len(vectors) - 1, len(vectors) * (dimension - 1))):
        if rng.random() < 0.3:
            equations.append(_sum_of_products(*rng.sample(vectors, 2)) - rng.randint(0, 3))
            continue
        chain = rng.sample(vectors, rng.randint(2, 3))
        terms = [
            math.prod(map(rng.choice, rng.sample(chain, rng.randint(1, len(chain)))))
            for _ in range(rng.randint(2, 6))
        ]
        equations.append(_combination(rng, [*terms, rng.choice([*targets, 1])]))
    return equations


def _sum_of_products(u: Sequence[Polynomial], v: Sequence[Polynomial]) -> Polynomial:
    return u[0].ring.sum(x * y for x, y in zip(u, v, strict=True))


def critical(rng: random.Random, new: Supply) -> list[Polynomial]:
    """Critical points of a function, alone or on a hypersurface, with a few parameters."""
    xs, parameters = _take(new, rng.randint(2, 5)), _take(new, rng.randint(0, 4))
    weights, highest = [1.0] * len(xs) + [0.4] * len(parameters), 9 - len(xs)
    f = _random(rng, xs + parameters, rng.randint(3, highest), rng.randint(4, 10), weights)
    if rng.random() < 0.4:
        return [f - rng.choice((0, next(new))), *(f.derivative(x) for x in xs)]
    multiplier = next(new)
    if rng.random() < 0.5:  # the distance from a point
        goal = f.ring.sum((x - rng.choice((next(new), _number(rng)))) ** 2 for x in xs)
    else:
        goal = _random(rng, xs + parameters, rng.randint(2, 4), rng.randint(3, 6), weights)
    return [f, *((goal - multiplier * f).derivative(x) for x in xs)]


def elimination(rng: random.Random, new: Supply) -> list[Polynomial]:
    """Some variables are defined by others: a parametrisation, an inverse or a root."""
    xs, equations = _take(new, rng.randint(2, 5)), []
    for _ in range(rng.randint(2, 5)):
        value, y = _random(rng, xs, rng.randint(2, 4), rng.randint(1, 5)), next(new)
        denominator = _random(rng, xs, rng.randint(1, 2), rng.randint(1, 3))
        choices = [y - value, y - value, y * denominator - value, y * value - 1, y**2 - value]
        equations.append(rng.choice(choices))
        if rng.random() < 0.5:
            xs.append(y)
    others = (_random(rng, xs, rng.randint(2, 3), rng.randint(3, 8)) for _ in range(len(xs)))
    return [*equations, *islice(others, rng.randint(0, 3))]


def reactions(rng: random.Random, new: Supply) -> list[Polynomial]:
    """The steady states of a chemical network under mass action. Some rates are unknown."""
    species = _take(new, rng.randint(5, 12))
    changes = dict.fromkeys(species, species[0] * 0)
    for _ in range(len(species) + rng.randint(0, 6)):
        used, made = (rng.choices(species, k=rng.choice((1, 2, 2, 2, 3))) for _ in range(2))
        flow = math.prod(used) * (next(new) if rng.random() < 0.15 else rng.randint(1, 99))
        for x in species:
            changes[x] += (made.count(x) - used.count(x)) * flow
    ring = species[0].ring
    totals = [ring.sum(rng.sample(species, rng.randint(2, 5))) - _number(rng) for _ in range(2)]
    return [*changes.values(), *totals][rng.randint(1, 3) :]


def shifted(rng: random.Random, new: Supply) -> list[Polynomial]:
    """One pattern at each index, as in a discretised equation, a convolution or a cycle."""
    size, wraps = rng.randint(5, 10), rng.random() < 0.5
    xs = _take(new, size)

    def x(index: int) -> Polynomial:
        return xs[index % size] if wraps or (abs(index) < size and index >= 0) else 0 * xs[0]

    offsets = [
        rng.choices(range(-1, 3), k=rng.choice((0, 1, 1, 2, 2, 3 if size < 8 else 2)))
        for _ in range(rng.randint(2, 5))
    ]
    pattern, equations = [(_number(rng), own) for own in offsets], []
    direction, last = rng.choice((0, 1, -1)), rng.choice((1, 1, xs[-1]))
    for i in range(size):
        local = sum(c * math.prod(x(i + offset) for offset in own) for c, own in pattern)
        convolution = xs[0].ring.sum(x(j) * x(i + direction * j) for j in range(size))
        equations.append(local + convolution * abs(direction) * last)
    if rng.random() < 0.5:
        equations[-1] = xs[0].ring.sum(xs) - 1
    return equations


def minors(rng: random.Random, new: Supply) -> list[Polynomial]:
    """Bilinear conditions on sparse matrices: a product, a commutator, or a rank of one."""
    size, xs = rng.randint(3, 4), _take(new, rng.randint(7, 16))

    def entry() -> Polynomial:
        other = rng.choice((0, 0, 0, 1, rng.choice(xs)))
        return rng.choice(xs) * (rng.random() < 0.8) + _number(rng) * other

    a, b = ([[entry() for _ in range(size)] for _ in range(size)] for _ in range(2))
    places = [(i, j) for i in range(size) for j in range(size)]

    def product(left: list[list[Polynomial]], right: list[list[Polynomial]]) -> list[Polynomial]:
        return [_sum_of_products(left[i], [row[j] for row in right]) for i, j in places]

    pairs = list(combinations(range(size), 2))
    equations = rng.choice([
        [f - entry() for f in product(a, b)],
        [f - g for f, g in zip(product(a, b), product(b, a), strict=True)],
        [a[i][k] * b[j][m] - a[i][m] * b[j][k] for i, j in pairs for k, m in pairs],
    ])  # fmt: skip
    return rng.sample(equations, min(len(equations), rng.randint(6, 12)))


FAMILIES: dict[str, Family] = {
    "geometry": construction,
    "sparse": sparse,
    "steep": steep,
    "parametric": parametric,
    "matching": matching,
    "moments": moments,
    "linkage": linkage,
    "critical": critical,
    "elimination": elimination,
    "reactions": reactions,
    "shifted": shifted,
    "minors": minors,
}
