"""Cross-validation over the training families, by which a back end chooses its regularisation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from akv.protocol.trials import TrialSet
from akv.scoring.sample import Sample
from akv.scoring.scorer import TINY

FOLDS = 5
MIN_FAMILIES_TO_VALIDATE = 2 * FOLDS
TARGETS = 1200  # of a fold, at most
CROSSED = 150  # targets whose ends are crossed
MOST_CLIPS = 40  # of a person, while validating


@dataclass(frozen=True)
class Fold:
    """A sample to fit on, and targets among the other families. Crossing the targets' ends gives the nontargets."""

    fitting: Sample
    vectors: np.ndarray  # of the held-out clips
    first: np.ndarray
    second: np.ndarray
    strangers: np.ndarray  # which crossings are nontargets

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> Fold:
        return replace(self, fitting=self.fitting.mapped(change), vectors=change(self.vectors))

    def trials(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the two ends: of the targets, and then of the nontargets."""
        a, b = np.nonzero(self.strangers)
        return np.concatenate([self.first, self.first[a]]), np.concatenate([self.second, self.second[b]])

    def products(self, points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """a·b plus both offsets for each of `trials`, by one small product of matrices."""
        a, b = self.first, self.second
        targets = np.einsum("ij,ij->i", points[a], points[b]) + offsets[a] + offsets[b]
        a, b = a[:CROSSED], b[:CROSSED]
        crossed = points[a] @ points[b].T + offsets[a, None] + offsets[b]
        return np.concatenate([targets, crossed[self.strangers]], dtype=np.float32)

    def spread(self, scores: np.ndarray) -> float:
        return float(scores[len(self.first) :].std()) + TINY

    def separation(self, scores: np.ndarray) -> float:
        """For normal scores, the equal error rate is the tail beyond this many deviations."""
        kin, strangers = np.split(scores, [len(self.first)])
        return float((kin.mean() - strangers.mean()) / (kin.std() + strangers.std() + TINY))


def _ranks(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each item's place in a random order of its group."""
    order = np.lexsort((rng.random(len(groups)), groups))
    ranks = np.empty(len(groups), dtype=np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def folds(train: TrialSet, sample: Sample, seed: int) -> Iterator[Fold]:
    """None if there are too few families. The targets are the set's own, taken from each pair of relatives in turn."""
    first, second = train.first[train.target], train.second[train.target]
    related = np.unique(train.families[first])
    if len(related) < MIN_FAMILIES_TO_VALIDATE:
        return
    rng = np.random.default_rng(seed)
    parts = np.array_split(rng.permutation(related), FOLDS)
    order = np.lexsort((rng.random(len(first)), _ranks(train.kin_pairs[1], rng)))
    kept, sexes = _ranks(train.speakers, rng) < MOST_CLIPS, np.nan_to_num(train.female, nan=2)
    for part in parts:
        held_out = np.isin(train.families, part)
        rows = order[held_out[first[order]]][:TARGETS]
        a, b = first[rows[:CROSSED]], second[rows[:CROSSED]]
        strangers = train.families[a, None] != train.families[b]
        if (matched := strangers & (sexes[b, None] == sexes[b])).any():
            strangers = matched
        clips, (a, b) = np.unique([first[rows], second[rows]], return_inverse=True)
        if strangers.any():
            yield Fold(sample.select(kept & ~held_out), sample.vectors[clips], a, b, strangers)
