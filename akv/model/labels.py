"""A rough estimate of age and sex from a voice profile, for when the user gives none."""

from dataclasses import dataclass

import numpy as np

from akv.corpus.corpus import MAX_AGE
from akv.scoring.scorer import Scorer

RIDGE = 10.0


@dataclass(frozen=True)
class LabelEstimator:
    """Ridge regression to the log of the age (plus one) and to the sex."""

    weights: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def fit(cls, profiles: np.ndarray, ages: np.ndarray, female: np.ndarray) -> "LabelEstimator":
        mean, scale = Scorer.standardisation(profiles)
        inputs, outputs = (profiles - mean) / scale, np.stack([np.log1p(ages), female], axis=1)
        weights = np.linalg.solve(inputs.T @ inputs + RIDGE * np.eye(len(mean)), inputs.T @ outputs) / scale[:, None]
        return cls(weights, outputs.mean(axis=0) - mean @ weights)

    def estimate(self, profile: np.ndarray) -> tuple[float, str]:
        log_age, female = profile @ self.weights + self.intercepts
        return float(np.expm1(np.clip(log_age, 0, np.log1p(MAX_AGE)))), "f" if female > 0.5 else "m"
