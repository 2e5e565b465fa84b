"""A quick mixture of diagonal Gaussians over frames of speech."""

import warnings
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from sklearn.mixture import GaussianMixture

MOST_FRAMES, ITERATIONS = 20000, 30


def fit_mixture(frames: np.ndarray, size: int, seed: int) -> GaussianMixture:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(size, covariance_type="diag", max_iter=ITERATIONS, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return mixture.fit(frames[:: 1 + len(frames) // MOST_FRAMES])
