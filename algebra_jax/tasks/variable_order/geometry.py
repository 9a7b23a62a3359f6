"""Systems from plane geometry: the hypotheses of a random ruler-and-compass construction."""

import random
from collections.abc import Callable, Iterator, Sequence

from algebra_jax.algebra.polynomial import Polynomial

Point = tuple[Polynomial, Polynomial]


def _dot(a: Point, b: Point, c: Point, d: Point) -> Polynomial:
    """Of the vectors ab and cd. It is 0 if they are perpendicular."""
    return (b[0] - a[0]) * (d[0] - c[0]) + (b[1] - a[1]) * (d[1] - c[1])


def _cross(a: Point, b: Point, c: Point, d: Point) -> Polynomial:
    """Of the vectors ab and cd. It is 0 if they are parallel."""
    return (b[0] - a[0]) * (d[1] - c[1]) - (b[1] - a[1]) * (d[0] - c[0])


# Each is an equation for a new point p, from earlier points a, b and c, and has a weight.
_LOCI: Sequence[tuple[Callable[[Point, Point, Point, Point], Polynomial], float]] = (
    (lambda p, a, b, c: _cross(a, p, a, b), 8),  # on the line ab
    (lambda p, a, b, c: _cross(c, p, a, b), 1.5),  # on its parallel through c
    (lambda p, a, b, c: _dot(c, p, a, b), 3),  # on its perpendicular through c
    (lambda p, a, b, c: _dot(a, p, a, b), 1),  # on its perpendicular at a
    (lambda p, a, b, c: _dot(a, p, a, p) - _dot(a, b, a, b), 3),  # on the circle about a through b
    (lambda p, a, b, c: _dot(a, p, a, p) - _dot(b, p, b, p), 2),  # as far from a as from b
    (lambda p, a, b, c: _dot(a, p, b, p), 0.5),  # on the circle whose diameter is ab
    (  # on the bisector of the angle at a
        lambda p, a, b, c: (
            _cross(a, b, a, p) * _dot(a, p, a, c) - _cross(a, p, a, c) * _dot(a, b, a, p)
        ),
        1,
    ),
)


def construction(rng: random.Random, new: Iterator[Polynomial]) -> list[Polynomial]:
    """A free triangle, and then points that each lie on one or two curves through earlier ones."""
    first = next(new)
    zero = first * 0
    points: list[Point] = [(zero, zero), (first, zero), (next(new), next(new))]
    if rng.random() < 0.25:
        points[2] = (zero, points[2][1])
    equations = []
    for _ in range(rng.randint(3, 9)):
        p, kind = (next(new), next(new)), rng.random()
        if kind < 0.12:  # a midpoint
            a, b = rng.sample(points, 2)
            equations += [2 * p[axis] - a[axis] - b[axis] for axis in (0, 1)]
        elif kind < 0.22:  # on the first axis, which people write into the coordinates
            p = (p[0], zero)
            equations += _on_curves(rng, p, points, int(rng.random() < 0.6))
        else:
            equations += _on_curves(rng, p, points, rng.choices((0, 1, 2), (1, 3, 12))[0])
        points.append(p)
    return equations


def _on_curves(rng: random.Random, p: Point, points: list[Point], count: int) -> list[Polynomial]:
    """Two lines that meet in an earlier point would make no new one, and are drawn again."""
    loci, weights = zip(*_LOCI, strict=True)
    while True:
        curves = [(locus, rng.sample(points, 3)) for locus in rng.choices(loci, weights, k=count)]
        equations = [locus(p, *through) for locus, through in curves]
        are_lines = count == 2 and not any(f.derivative(p[0]).derivative(p[0]) for f in equations)
        meet = (all(not locus(q, *through) for locus, through in curves) for q in points)
        if not (are_lines and any(meet)):
            return equations
