"""What a trained back end is: arrays, and two functions of them. Scoring needs NumPy only."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

TRIALS_AT_ONCE = 4096
MOST_CLIPS_FOR_ALL_PAIRS = 8000
TINY = 1e-12


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + TINY)


def products(left: np.ndarray, right: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """left[first] · right[second] for each trial, in bounded memory."""
    if len(left) <= MOST_CLIPS_FOR_ALL_PAIRS and len(left) ** 2 < 100 * len(first):
        return (left @ right.T)[first, second]
    scores = np.empty(len(first))
    for start in range(0, len(first), TRIALS_AT_ONCE):
        rows = slice(start, start + TRIALS_AT_ONCE)
        scores[rows] = np.einsum("ij,ij->i", left[first[rows]], right[second[rows]])
    return scores


SCORERS: dict[str, type[Scorer]] = {}  # by the name that a stored system gives


@dataclass(frozen=True)
class Scorer(ABC):
    """Scores are symmetric, and have one row for each run (seed) that is kept apart."""

    mean: np.ndarray
    scale: np.ndarray

    def __init_subclass__(cls) -> None:
        SCORERS[cls.__name__] = cls

    @staticmethod
    def standardisation(vectors: np.ndarray, speakers: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Mean and scale. With `speakers`, every person weighs the same."""
        weights = np.ones(len(vectors)) if speakers is None else 1 / np.bincount(speakers)[speakers]
        weights /= weights.sum()
        mean = np.einsum("i,ij->j", weights, vectors)
        centred = vectors - mean.astype(vectors.dtype)
        deviation = np.sqrt(np.einsum("i,ij,ij->j", weights, centred, centred))
        return mean, np.where(deviation > 1e-6 * deviation.max(), deviation, np.inf)

    def standardise(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.mean) / self.scale

    @abstractmethod
    def score_trials(self, vectors: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Runs by trials. `first` and `second` are rows of `vectors`."""

    @abstractmethod
    def score_people(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """One score a run from several recordings of each person."""


@dataclass(frozen=True)
class ProductScorer(Scorer):
    """Each clip is projected once, however many trials it is in."""

    @abstractmethod
    def factors(self, standardised: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points (runs × clips × dimensions) and offsets (runs × clips). A score is a·b plus both offsets."""

    def score_trials(self, vectors: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        points, offsets = self.factors(self.standardise(vectors))
        scores = np.array([products(own, own, first, second) for own in points])
        scores += offsets[:, first] + offsets[:, second]
        return scores

    def score_people(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The mean over all pairs."""
        (a, a_offsets), (b, b_offsets) = (self.factors(self.standardise(side)) for side in (first, second))
        return (a.mean(axis=1) * b.mean(axis=1)).sum(axis=1) + a_offsets.mean(axis=1) + b_offsets.mean(axis=1)


@dataclass(frozen=True)
class CosineScorer(ProductScorer):
    def factors(self, standardised: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return unit_length(standardised)[None], np.zeros((1, len(standardised)))

    def score_people(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        a, b = (unit_length(unit_length(self.standardise(side)).mean(axis=0)) for side in (first, second))
        return np.array([a @ b])


@dataclass(frozen=True)
class GaussianScorer(ProductScorer):
    """The likelihood ratio of a Gaussian model, along axes in which clips have unit variance and are independent."""

    projection: np.ndarray
    centre: np.ndarray
    rotation: np.ndarray
    shared: np.ndarray  # the covariance between the two clips of a target
    recording: np.ndarray  # the variance that averaging a person's recordings removes

    def coordinates(self, standardised: np.ndarray) -> np.ndarray:
        return (unit_length(unit_length(standardised) @ self.projection) - self.centre) @ self.rotation

    def factors(self, standardised: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.factors_at(self.coordinates(standardised))

    def factors_at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rest = 1 - self.shared**2
        offsets = -(points**2 @ (self.shared**2 / rest)) / 2 - np.log(rest).sum() / 4
        return (points * np.sqrt(self.shared / rest))[None], offsets[None]

    def score_people(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        spreads = [np.sqrt(1 - self.recording * (1 - 1 / len(side))) for side in (first, second)]
        a, b = (self.coordinates(self.standardise(side)).mean(axis=0) / s for side, s in zip((first, second), spreads))
        shared = self.shared / (spreads[0] * spreads[1])
        rest = 1 - shared**2
        return np.array([((2 * shared * a * b - shared**2 * (a**2 + b**2)) / rest - np.log(rest)).sum() / 2])


@dataclass(frozen=True)
class TripletScorer(ProductScorer):
    """Minus the squared distance after a two-layer network. Weights are runs × networks × inputs × outputs."""

    hidden: np.ndarray
    hidden_bias: np.ndarray
    output: np.ndarray

    def factors(self, standardised: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs = np.maximum(standardised @ self.hidden + self.hidden_bias, 0) @ self.output
        # Side by side, the networks of a run give the mean of their squared distances.
        runs, networks, clips, _ = outputs.shape
        points = outputs.swapaxes(1, 2).reshape(runs, clips, -1) * np.sqrt(2 / networks)
        return points, -(points**2).sum(axis=2) / 2
