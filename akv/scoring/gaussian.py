"""The two Gaussian back ends: LDA with PLDA, and the kinship model.

Both see a clip as person + recording, and score along the axes in which people differ most. PLDA asks whether the
person is the same. The kinship model splits the person into an inherited and a personal part, and asks whether the
inherited parts are correlated as those of relatives are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from akv.protocol.trials import TrialSet
from akv.scoring.scorer import GaussianScorer, Scorer, unit_length

PLDA_DIMENSIONS = 150
NUISANCE_WEIGHT = 10  # age and sex are counted this many times over, which all but removes their directions
MAX_SHARED = 0.95
FOLDS = 5
MIN_FAMILIES_TO_VALIDATE = 2 * FOLDS
SHRINKAGES = (0.02, 0.1, 0.4, 0.8)
DIMENSIONS = (16, 32, 64, 128, 256)
TRUSTS = (0.0, 0.2, 0.4, 0.7, 1.0)


@dataclass(frozen=True)
class Choice:
    """The kinship model's regularisation."""

    shrinkage: float = 0.4  # of the covariance towards a sphere
    dimensions: int = 32
    trust: float = 0.0  # in the covariance seen between relatives, against all traits being equally heritable


@dataclass(frozen=True)
class _Sample:
    """Clips, with their speakers numbered from zero."""

    vectors: np.ndarray
    speakers: np.ndarray
    covariates: np.ndarray
    pairs: np.ndarray

    def select(self, clips: np.ndarray) -> "_Sample":
        people, speakers = np.unique(self.speakers[clips], return_inverse=True)
        pairs = np.searchsorted(people, self.pairs[np.isin(self.pairs, people).all(axis=1)])
        return _Sample(self.vectors[clips], speakers, self.covariates[clips], pairs)

    def person_means(self, vectors: np.ndarray) -> np.ndarray:
        weights = 1 / np.bincount(self.speakers)[self.speakers]
        return (
            scipy.sparse.csr_array((weights.astype(vectors.dtype), (self.speakers, np.arange(len(vectors))))) @ vectors
        )

    def without_covariates(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, and the covariance that the covariates explain. Every person weighs the same."""
        weighted = self.covariates / np.bincount(self.speakers)[self.speakers, None] / (self.speakers.max() + 1)
        moments = weighted.T @ self.covariates
        effects = np.linalg.pinv(moments, rcond=1e-6) @ (weighted.T.astype(vectors.dtype) @ vectors)
        mean = weighted.sum(axis=0) @ effects
        residuals = vectors - self.covariates.astype(vectors.dtype) @ effects.astype(vectors.dtype)
        return residuals, effects.T @ moments @ effects - np.outer(mean, mean)

    def scatter(self, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each person's mean, and the covariances of people and of recordings."""
        means = self.person_means(residuals)
        deviations = residuals - means[self.speakers]
        recording = (deviations.T @ deviations).astype(np.float64) / max(len(residuals) - len(means), 1)
        # A mean of few recordings still holds some of their variation.
        people = (means.T @ means) / len(means) - recording * np.mean(1 / np.bincount(self.speakers))
        return means, people, recording


def _covariates(train: TrialSet, with_age_and_sex: bool) -> np.ndarray:
    columns = [np.ones(len(train.ages))]
    if with_age_and_sex:
        age, female = (
            np.nan_to_num(c - (np.nanmean(c) if np.isfinite(c).any() else 0)) for c in (train.ages, train.female)
        )
        age = age / (age.std() + 1e-6)
        columns += [age, age**2, female, female * age]
    return np.stack(columns, axis=1)


def _sample(train: TrialSet, vectors: np.ndarray, with_age_and_sex: bool) -> tuple[GaussianScorer, _Sample]:
    """A scorer that so far only standardises and drops the directions that no clip spans, and the clips after that."""
    mean, scale = Scorer.standardisation(vectors)
    normalised = unit_length((vectors - mean.astype(np.float32)) / scale.astype(np.float32))
    span = np.eye(vectors.shape[1], dtype=np.float32)
    if len(vectors) < vectors.shape[1]:
        span = np.linalg.qr(normalised.T)[0]
        normalised = normalised @ span
    empty = np.zeros(0)
    start = GaussianScorer(mean, scale, span, empty, empty, empty, empty)
    return start, _Sample(normalised, train.speakers, _covariates(train, with_age_and_sex), train.kin_pairs[0])


def _shrunk(covariance: np.ndarray, share: float) -> np.ndarray:
    sphere = max(np.trace(covariance) / len(covariance), 1e-12) * np.eye(len(covariance))
    return (1 - share) * covariance + share * sphere


def _whitener(covariance: np.ndarray) -> np.ndarray:
    return np.linalg.inv(np.linalg.cholesky(covariance)).T


def _diagonalise(covariance: np.ndarray, whitener: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The generalised eigenproblem. SciPy's solver brings a second BLAS, whose threads would starve NumPy's."""
    values, vectors = np.linalg.eigh(whitener.T @ covariance @ whitener)
    return values, whitener @ vectors


def _discriminants(sample: _Sample, shrinkages: Sequence[float]) -> Iterator[np.ndarray]:
    """For each shrinkage, the axes in order of how much of their variance tells people apart."""
    residuals, nuisance = sample.without_covariates(sample.vectors)
    means, people, recording = sample.scatter(residuals)
    for share in shrinkages:
        total = _shrunk(people + recording, share) + NUISANCE_WEIGHT * nuisance
        yield _diagonalise(people, _whitener(total))[1][:, ::-1][:, : max(len(means) - 1, 1)]


def _models(
    start: GaussianScorer, sample: _Sample, axes: np.ndarray, trusts: Sequence[float | None]
) -> Iterator[GaussianScorer]:
    """A model for each trust; None stands for PLDA. `projection` starts from the sample's vectors."""
    points = unit_length(sample.vectors @ axes.astype(np.float32))
    means, people, recording = sample.scatter(sample.without_covariates(points)[0])
    share = min(len(people) / (len(means) + len(people)), 0.5)
    people, recording = _shrunk(people, share), _shrunk(recording, share)
    whitener = _whitener(_shrunk(people + recording, 0.01))
    between_kin = means[sample.pairs[:, 0]].T @ means[sample.pairs[:, 1]] / max(len(sample.pairs), 1)
    between_kin = (between_kin + between_kin.T) / 2
    heritability = np.clip(np.trace(between_kin) / np.trace(people), 0.05, 1)
    for trust in trusts:
        shared = people if trust is None else trust * between_kin + (1 - trust) * heritability * people
        values, rotation = _diagonalise(shared, whitener)
        values = values.clip(0, MAX_SHARED)
        noise = np.minimum(((recording @ rotation) * rotation).sum(axis=0), MAX_SHARED * (1 - values))
        yield replace(
            start, projection=axes, centre=points.mean(axis=0), rotation=rotation, shared=values, recording=noise
        )


def _fit(
    start: GaussianScorer, sample: _Sample, shrinkage: float, dimensions: int, trust: float | None
) -> GaussianScorer:
    axes = next(_discriminants(sample, [shrinkage]))[:, :dimensions]
    model = next(_models(start, sample, axes, [trust]))
    return replace(model, projection=start.projection @ axes)


def _separation(model: GaussianScorer, held_out: _Sample) -> float:
    """How far held-out relatives score above strangers, in the strangers' standard deviations."""
    points = held_out.without_covariates(model.coordinates(held_out.vectors))[0]
    means = held_out.person_means(points) * np.sqrt(model.shared / (1 - model.shared**2))
    scores = means @ means.T
    strangers = np.triu(np.ones(scores.shape, dtype=bool), 1)
    strangers[tuple(held_out.pairs.T)] = False
    # A single clip's score also varies with its recording, so that counts against a model too.
    clips = points * np.sqrt(model.shared / (1 - model.shared**2))
    spread = np.linalg.norm(clips.T @ clips / len(clips))
    return float((scores[tuple(held_out.pairs.T)].mean() - scores[strangers].mean()) / (spread + 1e-12))


def _cross_validate(start: GaussianScorer, sample: _Sample, families: np.ndarray, seed: int) -> Choice:
    related = np.unique(families[np.isin(sample.speakers, sample.pairs)])
    if len(related) < MIN_FAMILIES_TO_VALIDATE:
        return Choice()
    merit: dict[Choice, float] = {}
    for fold in np.array_split(np.random.default_rng(seed).permutation(related), FOLDS):
        fitting, held_out = sample.select(~np.isin(families, fold)), sample.select(np.isin(families, fold))
        for shrinkage, axes in zip(SHRINKAGES, _discriminants(fitting, SHRINKAGES)):
            for dimensions in DIMENSIONS:
                for trust, model in zip(TRUSTS, _models(start, fitting, axes[:, :dimensions], TRUSTS)):
                    choice = Choice(shrinkage, dimensions, trust)
                    merit[choice] = merit.get(choice, 0.0) + _separation(model, held_out)
    return max(merit, key=merit.__getitem__)


def fit_plda(train: TrialSet, vectors: np.ndarray) -> GaussianScorer:
    start, sample = _sample(train, vectors, with_age_and_sex=False)
    clips, size = sample.vectors.shape
    return _fit(start, sample, size / (size + clips), PLDA_DIMENSIONS, None)


def fit_kinship(train: TrialSet, vectors: np.ndarray, seed: int) -> GaussianScorer:
    """People with no relative teach it person, recording and age variation like anyone else."""
    start, sample = _sample(train, vectors, with_age_and_sex=True)
    choice = _cross_validate(start, sample, train.families, seed)
    return _fit(start, sample, choice.shrinkage, choice.dimensions, choice.trust)
