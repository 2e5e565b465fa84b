"""Bend each axis of standardised embeddings until it is about normal, as the Gaussian models assume.

Embeddings that come out of a rectifier, or that are energies, are skewed. One that is normal already is left alone.
"""

from statistics import NormalDist

import numpy as np

SHARES = (np.arange(16) + 0.5) / 16
LEVELS = np.array([NormalDist().inv_cdf(share) for share in SHARES])
CLIPS = 4096
MOST_TRUST = 0.95  # keeps the knots apart where many values are equal
# The mean variance of the quantiles of a normal sample, times its size.
NOISE = np.mean(SHARES * (1 - SHARES) / np.array([NormalDist().pdf(level) for level in LEVELS]) ** 2)


def _bends(standardised: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """Levels × axes: how far each quantile lies from a normal one. Every person weighs the same."""
    cumulative = (1 / np.bincount(speakers)[speakers]).cumsum()
    rows = cumulative.searchsorted((np.arange(CLIPS) + 0.5) / CLIPS * cumulative[-1])
    return np.sort(standardised[rows].T)[:, (SHARES * CLIPS).astype(int)].T - LEVELS[:, None]


def fit_knots(standardised: np.ndarray, residuals: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """Levels × axes: the value that is taken to each level.

    Only so much of a bend is believed as chance would not give with this many people. That is judged on `residuals`,
    standardised and without age and sex: an axis with a hump for each sex needs no bending.
    """
    trust = 1 - NOISE / (speakers.max() + 1) / np.mean(_bends(residuals, speakers) ** 2, axis=0)
    return LEVELS[:, None] + trust.clip(0, MOST_TRUST) * _bends(standardised, speakers)


def warp(standardised: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Straight between the knots, and with a slope of one beyond them."""
    shifts = [np.interp(values, own, LEVELS - own) for values, own in zip(standardised.T, knots.T)]
    return standardised + np.array(shifts, dtype=standardised.dtype).T
