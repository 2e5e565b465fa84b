"""The default back end: a model of families, shrunk towards the encoder's own geometry.

The family model (akv/scoring/gaussian.py) needs many people, as it scores only along the axes in which the training
people differ. The geometry is the cosine in the whole space, with the directions damped in which relatives differ. It
learns little, and so needs few. Cross-validation over the training families weighs the one against the other.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from akv.protocol.trials import TrialSet
from akv.scoring.gaussian import NUISANCE_WEIGHT, discriminants, model_along, models, shrunk, whitener
from akv.scoring.sample import Sample, Scatter, group_means, standardise
from akv.scoring.scorer import GaussianScorer, ProductScorer, Scorer, unit_length
from akv.scoring.validation import Fold, folds
from akv.scoring.warping import fit_knots, warp
from akv.settings import Settings

SHRINKAGES = (0.03, 0.2, 0.8)
DIMENSIONS = (16, 32, 48, 64, 96, 128, 256)
TRUSTS = (0.0, 0.1, 0.2, 0.3, 0.5, 1.0)
MEMBERS = 4  # validation cannot tell the best few family models apart, and their mean does better than a guess
GEOMETRY_SHRINKAGES = (0.05, 0.25, 0.6, 0.9)
FAMILY_SHARES = np.linspace(0, 1, 11)


class Member(NamedTuple):
    """The regularisation of one family model."""

    shrinkage: float  # of the covariance towards a sphere
    dimensions: int
    trust: float  # in the covariance seen between relatives


class Choice(NamedTuple):
    """The defaults serve when there are too few families to choose."""

    members: Sequence[Member] = (Member(0.8, 32, 0.0),)
    geometry_shrinkage: float = 0.85
    weights: tuple[float, float] = (0.0, 1.0)  # of each member's ratio, and of the cosine


@dataclass(frozen=True)
class KinshipScorer(ProductScorer):
    """A weighted sum of Gaussian ratios and of the cosine after `geometry`.

    The fields of GaussianScorer have a first axis over the members, each padded with zeros from its size on.
    """

    knots: np.ndarray
    warped_mean: np.ndarray
    sizes: np.ndarray
    projection: np.ndarray
    centre: np.ndarray
    rotation: np.ndarray
    shared: np.ndarray
    recording: np.ndarray
    geometry: np.ndarray
    weights: np.ndarray  # of each member, and of the cosine

    def standardise(self, vectors: np.ndarray) -> np.ndarray:
        return warp(super().standardise(vectors), self.knots) - self.warped_mean

    def members(self) -> Iterator[GaussianScorer]:
        """Scorers of standardised vectors."""
        unchanged = np.zeros(1), np.ones(1)
        for n, size in enumerate(self.sizes):
            arrays = self.projection[n, :, :size], self.centre[n, :size], self.rotation[n, :size, :size]
            yield GaussianScorer(*unchanged, *arrays, self.shared[n, :size], self.recording[n, :size])

    def factors(self, standardised: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points, offsets = zip(*(member.factors(standardised) for member in self.members()))
        cosine = np.sqrt(self.weights[1]) * unit_length(standardised @ self.geometry)[None]
        joined = np.concatenate([*(np.sqrt(self.weights[0]) * own for own in points), cosine], axis=2)
        return joined, self.weights[0] * np.sum(offsets, axis=0)

    def score_people(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        first, second = self.standardise(first), self.standardise(second)
        # The mean cosine of all pairs keeps the scale that was calibrated, and averages the recordings' noise away.
        a, b = (unit_length(side @ self.geometry).mean(axis=0) for side in (first, second))
        ratios = np.sum([member.score_people(first, second) for member in self.members()], axis=0)
        return self.weights[0] * ratios + self.weights[1] * (a @ b)


def _geometry(sample: Sample, scatter: Scatter, nuisance: np.ndarray, shrinkage: float, size: int) -> np.ndarray:
    gaps = scatter.means[sample.pairs[:, 0]] - scatter.means[sample.pairs[:, 1]]
    unshared = gaps.T @ gaps / (2 * len(gaps)) + scatter.recording
    return whitener(shrunk(unshared, shrinkage, size) + NUISANCE_WEIGHT * nuisance).astype(np.float32)


def _family_scores(fold: Fold, axes: np.ndarray, shrinkage: float, widest: int) -> Iterator[tuple[Member, np.ndarray]]:
    projected = fold.mapped(lambda vectors: vectors @ axes[:, :widest])
    for dimensions in sorted({min(dimensions, widest) for dimensions in DIMENSIONS}):
        cut = projected.mapped(itemgetter(np.s_[:, :dimensions]))
        directions = unit_length(cut.vectors)
        for trust, model in zip(TRUSTS, models(cut.fitting, TRUSTS)):
            points, offsets = model.factors_at((directions - model.centre) @ model.rotation)
            yield Member(shrinkage, dimensions, trust), fold.products(points[0], offsets[0])


def _cross_validate(validation: Sequence[Fold], size: int) -> Choice:
    if not validation:
        return Choice()
    family: dict[Member, list[np.ndarray]] = defaultdict(list)
    cosines: dict[float, list[np.ndarray]] = defaultdict(list)
    widest = min(DIMENSIONS[-1], validation[0].vectors.shape[1], *(fold.fitting.speakers.max() for fold in validation))
    for fold in validation:
        statistics = fold.fitting.statistics()
        for shrinkage in GEOMETRY_SHRINKAGES:
            points = unit_length(fold.vectors @ _geometry(fold.fitting, *statistics, shrinkage, size))
            cosines[shrinkage].append(fold.products(points, np.zeros(len(points))))
        for shrinkage in SHRINKAGES:
            for member, scores in _family_scores(fold, discriminants(*statistics, shrinkage), shrinkage, widest):
                family[member].append(scores)

    def merit(scores: Sequence[np.ndarray]) -> float:
        return sum(fold.separation(own) for fold, own in zip(validation, scores))

    # Models that differ only in their trust make the same errors, so the best of them stands for all.
    distinct: dict[tuple[float, int], Member] = {}
    for member in sorted(family, key=lambda member: -merit(family[member])):
        distinct.setdefault((member.shrinkage, member.dimensions), member)
    members = list(distinct.values())[:MEMBERS]
    shrinkage = max(cosines, key=lambda shrinkage: merit(cosines[shrinkage]))
    parts = [np.sum(scores, axis=0) for scores in zip(*(family[member] for member in members))], cosines[shrinkage]
    spreads = [np.mean([fold.spread(own) for fold, own in zip(validation, part)]) for part in parts]
    mixtures = [(share / spreads[0], (1 - share) / spreads[1]) for share in FAMILY_SHARES]
    return Choice(members, shrinkage, max(mixtures, key=lambda w: merit([w[0] * a + w[1] * b for a, b in zip(*parts)])))


def _padded(arrays: Sequence[np.ndarray]) -> np.ndarray:
    shape = [max(sizes) for sizes in zip(*(array.shape for array in arrays))]
    return np.array([np.pad(array, [(0, to - own) for to, own in zip(shape, array.shape)]) for array in arrays])


def fit(train: TrialSet, vectors: np.ndarray, settings: Settings) -> Scorer:
    """People with no relative teach it person, recording and age variation like anyone else."""
    mean, scale, standardised = standardise(train, vectors)
    unbent = Sample.of(train, standardised, with_age_and_sex=True)
    knots = fit_knots(standardised, standardise(train, unbent.without_covariates(standardised)[0])[2], train.speakers)
    warped = warp(standardised, knots)
    warped_mean = group_means(warped, train.speakers).mean(axis=0)
    whole = unbent.mapped(lambda _: unit_length(warped - warped_mean))
    span, sample = whole.in_span()
    choice = _cross_validate(list(folds(train, sample, settings.seed)), len(mean))
    statistics = sample.statistics()
    ordered = {share: discriminants(*statistics, share) for share in {member.shrinkage for member in choice.members}}
    axes = [ordered[member.shrinkage][:, : member.dimensions] for member in choice.members]
    members = [model_along(sample, own, member.trust) for own, member in zip(axes, choice.members)]
    if sample is not whole:
        statistics = whole.statistics()
    return KinshipScorer(
        mean,
        scale,
        knots,
        warped_mean,
        sizes=np.array([own.shape[1] for own in axes]),
        projection=_padded([span @ own for own in axes]),
        centre=_padded([member.centre for member in members]),
        rotation=_padded([member.rotation for member in members]),
        shared=_padded([member.shared for member in members]),
        recording=_padded([member.recording for member in members]),
        geometry=_geometry(whole, *statistics, choice.geometry_shrinkage, len(mean)),
        weights=np.array(choice.weights),
    )
