"""The Gaussian scheduler of the Gröbner paper's appendix B."""

import numpy as np
from jaxtyping import Float

from algebra_jax.configuration.settings import DataSettings


def dataset_probabilities(settings: DataSettings, step: int) -> Float[np.ndarray, " datasets"]:
    """p(t, i) ∝ exp(-(i - μ)² / 2σ²), where μ = pace · ⌊t / steps per epoch⌋. Pace 0 is uniform."""
    indices = np.arange(max(len(settings.datasets), 1))
    if not settings.curriculum_pace:
        return np.full(len(indices), 1 / len(indices))
    centre = settings.curriculum_pace * (step // settings.steps_per_epoch)
    exponents = -((indices - centre) ** 2) / (2 * settings.curriculum_sigma**2)
    weights = np.exp(exponents - exponents.max())
    return weights / weights.sum()
