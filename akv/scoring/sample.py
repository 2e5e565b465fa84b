"""Training clips as the linear back ends see them: person + session + clip, with the effects of age and sex.

A sitting is one person's clips of one session. A clip with no session is a sitting of its own.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from akv.protocol.trials import TrialSet
from akv.scoring.scorer import Scorer, unit_length


class Scatter(NamedTuple):
    means: np.ndarray  # of each person, with every sitting weighing the same
    people: np.ndarray  # the covariance of people
    recording: np.ndarray  # of one person's clips from different sessions
    kin: np.ndarray  # between the clips of two relatives from different sessions


def standardise(train: TrialSet, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the scale, and the vectors after them."""
    mean, scale = Scorer.standardisation(vectors, train.speakers)
    return mean, scale, (vectors - mean.astype(np.float32)) / scale.astype(np.float32)


def group_means(vectors: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """`groups` are numbered from zero without gaps."""
    from scipy.sparse import csr_array

    weights = (1 / np.bincount(groups)[groups]).astype(vectors.dtype)
    return csr_array((weights, (groups, np.arange(len(groups))))) @ vectors


def _covariance_within(
    vectors: np.ndarray, means: np.ndarray, groups: np.ndarray, people: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """About the groups' means, and each row's share in it. Nobody weighs more than the median person does."""
    freedom = 1 - 1 / np.bincount(groups)[groups]
    if not freedom.any():
        return np.zeros((vectors.shape[1], vectors.shape[1])), freedom
    evidence = np.bincount(people, freedom)
    typical = np.median(evidence[evidence > 0])
    weights = typical / np.maximum(evidence, typical)[people]
    weights /= weights @ freedom
    deviations = vectors - means[groups]
    deviations *= np.sqrt(weights).astype(vectors.dtype)[:, None]
    return (deviations.T @ deviations).astype(np.float64), weights * freedom


def _covariates(train: TrialSet) -> np.ndarray:
    weights = 1 / np.bincount(train.speakers)[train.speakers]

    def centred(values: np.ndarray) -> np.ndarray:
        known = np.isfinite(values)
        return (
            np.where(known, values - np.average(values[known], weights=weights[known]), 0)
            if known.any()
            else 0 * weights
        )

    age, female = centred(train.ages), centred(train.female)
    age /= np.sqrt(np.average(age**2, weights=weights)) + 1e-6
    return np.stack([np.ones(len(age)), age, age**2, female, female * age], axis=1)


@dataclass
class Sample:
    vectors: np.ndarray
    speakers: np.ndarray  # numbered from zero
    sessions: np.ndarray
    covariates: np.ndarray
    pairs: np.ndarray  # of related speakers

    @classmethod
    def of(cls, train: TrialSet, standardised: np.ndarray, with_age_and_sex: bool) -> Sample:
        """With the vectors at unit length."""
        numbers: dict[str | int, int] = {}
        labels = (train.corpus.clips[key].session or row for row, key in enumerate(train.utterances))
        sessions = np.array([numbers.setdefault(label, len(numbers)) for label in labels])
        covariates = _covariates(train) if with_age_and_sex else np.ones((len(sessions), 1))
        return cls(unit_length(standardised), train.speakers, sessions, covariates, train.kin_pairs[0])

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> Sample:
        """The same clips with other vectors. What has been worked out from their labels is kept."""
        changed = copy(self)
        changed.vectors = change(self.vectors)
        return changed

    def in_span(self) -> tuple[np.ndarray, Sample]:
        """A basis without the directions that no clip spans, and the sample in that basis."""
        clips, size = self.vectors.shape
        if clips >= size:
            return np.eye(size, dtype=np.float32), self
        span = np.linalg.qr(self.vectors.T)[0]
        return span, self.mapped(lambda vectors: vectors @ span)

    def select(self, clips: np.ndarray) -> Sample:
        people, speakers = np.unique(self.speakers[clips], return_inverse=True)
        pairs = np.searchsorted(people, self.pairs[np.isin(self.pairs, people).all(axis=1)])
        return Sample(self.vectors[clips], speakers, self.sessions[clips], self.covariates[clips], pairs)

    @cached_property
    def _sittings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each clip's sitting, and each sitting's speaker and session."""
        codes = self.speakers.astype(np.int64) * (self.sessions.max() + 1) + self.sessions
        _, first_clips, sittings = np.unique(codes, return_index=True, return_inverse=True)
        return sittings, self.speakers[first_clips], self.sessions[first_clips]

    @cached_property
    def _shared_sittings(self) -> np.ndarray:
        """For each session that two relatives share: their pair, and their two sittings. Not if they have no other."""
        _, owners, sessions = self._sittings
        own: list[dict[int, int]] = [{} for _ in range(owners.max() + 1)]
        for sitting in np.flatnonzero(np.bincount(sessions)[sessions] > 1).tolist():
            own[owners[sitting]][sessions[sitting]] = sitting
        counts = np.bincount(owners)
        shared = [
            (pair, own[a][session], own[b][session])
            for pair, (a, b) in enumerate(self.pairs.tolist())
            for session in own[a].keys() & own[b].keys()
            if counts[a] * counts[b] > 1
        ]
        return np.array(shared, dtype=np.int64).reshape(-1, 3).T

    @cached_property
    def _regression(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The covariates' mean and second moments, and the matrix that takes vectors to their effects."""
        weighted = self.covariates / np.bincount(self.speakers)[self.speakers, None] / (self.speakers.max() + 1)
        moments = weighted.T @ self.covariates
        return weighted.sum(axis=0), moments, (np.linalg.pinv(moments, rcond=1e-6) @ weighted.T).astype(np.float32)

    def without_covariates(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, and the covariance that the covariates explain. Every person weighs the same."""
        mean, moments, estimator = self._regression
        effects = estimator @ vectors
        residuals = vectors - self.covariates.astype(vectors.dtype) @ effects
        return residuals, effects.T @ (moments - np.outer(mean, mean)) @ effects

    def statistics(self) -> tuple[Scatter, np.ndarray]:
        """The scatter without the covariates, and the covariance that they explain."""
        residuals, nuisance = self.without_covariates(self.vectors)
        return self.scatter(residuals), nuisance

    def person_means(self, vectors: np.ndarray) -> np.ndarray:
        sittings, owners, _ = self._sittings
        return group_means(group_means(vectors, sittings), owners)

    def _between_kin(self, means: np.ndarray, sitting_means: np.ndarray) -> np.ndarray:
        pair, left, right = self._shared_sittings
        combinations = np.bincount(self._sittings[1])[self.pairs].prod(axis=1)
        # The many pairs of a large family all repeat its mean, which would then pass for what is inherited.
        weights = np.bincount(self.pairs.ravel())[self.pairs].prod(axis=1) ** -0.25
        weights /= weights.sum() * (combinations - np.bincount(pair, minlength=len(self.pairs)))
        total = (means[self.pairs[:, 0]] * (weights * combinations)[:, None]).T @ means[self.pairs[:, 1]]
        total -= (sitting_means[left] * weights[pair, None]).T @ sitting_means[right]
        return (total + total.T) / 2

    def scatter(self, residuals: np.ndarray) -> Scatter:
        sittings, owners, _ = self._sittings
        sitting_means = group_means(residuals, sittings)
        means = group_means(sitting_means, owners)
        clip = _covariance_within(residuals, sitting_means, sittings, self.speakers)[0]
        between, shares = _covariance_within(sitting_means, means, owners, owners)
        # A mean of few clips still holds some of their variation, and so does a mean of few sittings.
        per_clip, per_sitting = 1 / np.bincount(sittings), 1 / np.bincount(owners)
        session = between - clip * (shares @ per_clip)
        left_over = session * per_sitting.mean() + clip * np.mean(np.bincount(owners, per_clip) * per_sitting**2)
        people = (means.T @ means) / len(means) - left_over
        return Scatter(means, people, session + clip, self._between_kin(means, sitting_means))
