"""A rough estimate of age and sex from a voice profile and the speaker encoder, for when the user gives none."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from akv.corpus.corpus import MAX_AGE
from akv.features.feature import Feature
from akv.scoring.scorer import Scorer

RIDGE_PER_INPUT = 1.0


def label_inputs(profiles: np.ndarray, clips: Iterable[np.ndarray], encoder: Feature | None) -> np.ndarray:
    """A row for each clip. The profile stays beside the embedding, as it tells sex better."""
    return profiles if encoder is None else np.hstack([profiles, np.array(list(encoder.embed(clips)))])


@dataclass(frozen=True)
class LabelEstimator:
    """Ridge regression to the log of the age (plus one) and to the sex."""

    weights: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray, ages: np.ndarray, female: np.ndarray) -> LabelEstimator:
        mean, scale = Scorer.standardisation(vectors)
        inputs, outputs = (vectors - mean) / scale, np.stack([np.log1p(ages), female], axis=1)
        penalty = RIDGE_PER_INPUT * len(mean) * np.eye(len(mean))
        weights = np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ outputs) / scale[:, None]
        return cls(weights, outputs.mean(axis=0) - mean @ weights)

    def estimate(self, vector: np.ndarray) -> tuple[float, str]:
        log_age, female = vector @ self.weights + self.intercepts
        return float(np.expm1(np.clip(log_age, 0, np.log1p(MAX_AGE)))), "f" if female > 0.5 else "m"
