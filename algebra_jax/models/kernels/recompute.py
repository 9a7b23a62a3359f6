"""Remat: a layer keeps only its inputs, and computes the rest again in the backward pass."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from algebra_jax.hardware.tuning import tuning


def run_layer(remat: bool, method: Callable[..., Any], layer: nn.Module, *arguments: Any) -> Any:
    """`method(layer, *arguments)`, recomputed in the backward pass if `remat` is set.

    XLA drops `jax.checkpoint`'s barrier on a CPU, and then merges both passes and saves nothing.
    There, the kept inputs are made to depend on the gradient, which no compiler can undo.
    """
    if not remat or layer.is_initializing() or layer.is_mutable_collection("attention"):
        return method(layer, *arguments)

    def call(layer: nn.Module, *arguments: Any) -> Any:
        return method(layer, *arguments)

    if tuning().keeps_remat:
        return nn.remat(call)(layer, *arguments)

    def forward(layer: nn.Module, *arguments: Any) -> Any:
        return nn.vjp(nn.remat(call), layer, *arguments)

    def backward(pullback: Any, gradient: Any) -> Any:
        failed = jnp.isnan(jax.tree.leaves(gradient)[0].ravel()[0])

        def tie(x: Any) -> Any:
            return jnp.where(failed, jnp.nan, x) if jnp.issubdtype(x.dtype, jnp.floating) else x

        return jax.tree.map(tie, pullback)(gradient)

    return nn.custom_vjp(call, forward_fn=forward, backward_fn=backward)(layer, *arguments)
