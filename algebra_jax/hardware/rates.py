"""Timing compiled programs, and the rate at which a device multiplies matrices."""

import statistics
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import jax


def median_seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    """After one call that warms up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        jax.block_until_ready(work())
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


@cache
def matmul_rate(dtype: str = "float32") -> float:
    """Multiply-adds a second on one device, in a product of two large matrices."""
    size = 2048 if jax.default_backend() == "cpu" else 8192
    # A GPU multiplies equal entries faster than real ones, and one product is over too soon.
    matrix = jax.random.normal(jax.random.key(0), (size, size), dtype)
    square, products = jax.jit(lambda x: x @ x), 1 if jax.default_backend() == "cpu" else 8
    seconds = median_seconds(lambda: [square(matrix) for _ in range(products)], 7)
    return products * size**3 / seconds
