"""The Gaussian model behind `plda` and `kinship`.

It sees a clip as person + recording, and scores along the axes in which people differ most. PLDA asks whether the
person is the same. The kinship model splits the person into an inherited and a personal part, and asks whether the
inherited parts are correlated as those of relatives are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from akv.protocol.trials import TrialSet
from akv.scoring.sample import Sample, Scatter, standardise
from akv.scoring.scorer import GaussianScorer, unit_length

PLDA_DIMENSIONS = 150
NUISANCE_WEIGHT = 10  # age and sex are counted this many times over, which all but removes their directions
MAX_SHARED = 0.95


def shrunk(covariance: np.ndarray, share: float, size: int | None = None) -> np.ndarray:
    """Towards a sphere. `size` is that of the whole space, if the covariance is of a part."""
    sphere = max(np.trace(covariance) / (size or len(covariance)), 1e-12) * np.eye(len(covariance))
    return (1 - share) * covariance + share * sphere


def _towards_diagonal(covariance: np.ndarray, share: float) -> np.ndarray:
    """A sphere would give a say to the last axes, in which people hardly differ, and drown what little kin share."""
    return (1 - share) * covariance + share * np.diag(np.diag(covariance))


def whitener(covariance: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def _diagonalise(covariance: np.ndarray, whitening: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The generalised eigenproblem, without SciPy's solver: that brings a second BLAS, with threads of its own."""
    values, vectors = np.linalg.eigh(whitening.T @ covariance @ whitening)
    return values, whitening @ vectors


def discriminants(scatter: Scatter, nuisance: np.ndarray, shrinkage: float) -> np.ndarray:
    """The axes, in order of how much of their variance tells people apart."""
    total = shrunk(scatter.people + scatter.recording, shrinkage) + NUISANCE_WEIGHT * nuisance
    return _diagonalise(scatter.people, whitener(total))[1][:, ::-1][:, : max(len(scatter.means) - 1, 1)].astype(
        np.float32
    )


def models(sample: Sample, trusts: Sequence[float | None]) -> Iterator[GaussianScorer]:
    """Scorers of a sample that is already projected on its axes.

    There is one for each trust in the covariance seen between relatives, against all traits being equally heritable.
    None stands for PLDA.
    """
    points = unit_length(sample.vectors)
    means, people, recording, between_kin = sample.scatter(sample.without_covariates(points)[0])
    share = min(len(people) / (len(means) + len(people)), 0.5)
    shrink = shrunk if None in trusts else _towards_diagonal
    people, recording = shrink(people, share), shrink(recording, share)
    whitening, centre = whitener(shrunk(people + recording, 0.01)), sample.person_means(points).mean(axis=0)
    heritability = np.clip(np.trace(between_kin) / np.trace(people), 0.05, 1)
    size = len(centre)
    for trust in trusts:
        shared = people if trust is None else trust * between_kin + (1 - trust) * heritability * people
        values, rotation = _diagonalise(shared, whitening)
        values = values.clip(0, MAX_SHARED)
        noise = np.minimum(((recording @ rotation) * rotation).sum(axis=0), MAX_SHARED * (1 - values))
        yield GaussianScorer(np.zeros(size), np.ones(size), np.eye(size), centre, rotation, values, noise)


def model_along(sample: Sample, axes: np.ndarray, trust: float | None) -> GaussianScorer:
    return next(models(sample.mapped(lambda vectors: vectors @ axes), [trust]))


def fit_plda(train: TrialSet, vectors: np.ndarray) -> GaussianScorer:
    mean, scale, standardised = standardise(train, vectors)
    span, sample = Sample.of(train, standardised, with_age_and_sex=False).in_span()
    clips, size = sample.vectors.shape
    axes = discriminants(*sample.statistics(), size / (size + clips))[:, :PLDA_DIMENSIONS]
    return replace(model_along(sample, axes, None), mean=mean, scale=scale, projection=span @ axes)
