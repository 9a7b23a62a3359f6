"""The distribution over next tokens, which search and the BGRPO loss must share."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from algebra_jax.tasks.grammar import Grammar


def allowed_tokens(
    grammar: Grammar, states: Int[Array, "*beams"], room: Int[Array, "*#beams"]
) -> Bool[Array, "*beams vocabulary"]:
    """The tokens after which a well-formed answer can still end within `room` tokens."""
    return jnp.asarray(grammar.tokens_needed)[states] <= jnp.asarray(room)[..., None]


def log_policy(
    logits: Float[Array, "*beams vocabulary"],
    allowed: Bool[Array, "*beams vocabulary"],
    temperature: float | Array = 1.0,
) -> Float[Array, "*beams vocabulary"]:
    """Log probabilities, renormalised over the allowed tokens, and -inf for the others."""
    # The inner mask is finite, so that a state with no way on gives no NaN, nor does its gradient.
    scaled = logits.astype(jnp.float32) / temperature
    normalised = jax.nn.log_softmax(jnp.where(allowed, scaled, -1e30))
    return jnp.where(allowed, normalised, -jnp.inf)
