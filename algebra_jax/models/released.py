"""Keeps a released way of calling `HierarchicalAttention` out of the file with its equations."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp

from algebra_jax.models.kernels.packed import Packed


def takes_released_arguments(call: Callable[..., Any]) -> Callable[..., Any]:
    """The third argument is `membership`, the array that describes a packed tree."""

    def __call__(
        self: Any,
        x: Any,
        mask: Any,
        membership: Any = None,
        coordinates: Any = None,
        levels: Any = None,
    ) -> Any:
        if membership is not None:
            levels = Packed(jnp.asarray(mask, bool), jnp.asarray(membership))
        return call(self, x, mask, coordinates, levels)

    __call__.__doc__ = call.__doc__
    vars(__call__).update(vars(call))  # Flax's mark of a compact method
    return __call__
