"""The two parts of hierarchical attention that an ablation replaces: pooling, and the way down.

A *pooling* is a function of one parent's `children` [children, width] and of `real` [children],
which marks those that are not padding. It returns the parent's vector, [width].

A *top-down pass* is a function of a level's outputs `y` [batch, ..., width] and of an `Above`. It
returns what is added to `y`. It runs inside the layer, so it may create Flax modules of its own.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from algebra_jax.configuration import parts

Children = Float[Array, "children width"]
Real = Bool[Array, " children"]
Parent = Float[Array, " width"]


class Above(NamedTuple):
    """What a level can read from the one above it.

    Call each function at most once: it creates named layers, and a second call would reuse them.

    Attributes:
        attend: Takes a query for each node, and attends to its parent and that parent's siblings.
        parent: Takes nothing, and gives each node its parent's vector, in the node's own width.
    """

    attend: Callable[[Array], Array]
    parent: Callable[[], Array]


Pooling = Callable[[Array, Array], Array]
TopDown = Callable[[Array, Above], Array]


def mean_of(children: Children, real: Real) -> Parent:
    total = jnp.sum(children, 0, jnp.float32, where=real[:, None])
    return (total / jnp.maximum(real.sum(), 1)).astype(children.dtype)


def max_of(children: Children, real: Real) -> Parent:
    values = jnp.where(real[:, None], children, jnp.finfo(children.dtype).min)
    # The gradient of `max` goes to the values that equal it. When XLA computes them a second time,
    # with other last bits, none does, and the gradient is lost. An index is safe.
    return jnp.take_along_axis(values, values.argmax(0, keepdims=True), 0)[0]


def first_of(children: Children, real: Real) -> Parent:
    return mean_of(children, real & (jnp.cumsum(real) == 1))


def by_attention(y: Array, above: Above) -> Array:
    """The paper's equation 5."""
    return above.attend(y)


def by_addition(y: Array, above: Above) -> Array:
    return above.parent()


def nothing(y: Array, above: Above) -> Array:
    """With no way down, a leaf learns of its own siblings alone."""
    return jnp.zeros_like(y)


def pooling_of(given: str | Pooling) -> Pooling:
    return given if callable(given) else parts.find("pooling", given)


def top_down_of(given: str | TopDown) -> TopDown:
    return given if callable(given) else parts.find("top_down", given)
