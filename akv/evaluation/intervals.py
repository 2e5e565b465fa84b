"""95 % intervals that resample families, since the trials of one family are far from independent."""

import numpy as np
import scipy.sparse
from scipy.special import stdtrit

from akv.evaluation.metrics import crossing, error_curve
from akv.protocol.trials import TrialSet

SCORE_BINS = 200


class FamilyResampler:
    """The same resamples for every system of one trial set, so that their differences are paired."""

    def __init__(self, trials: TrialSet, resamples: int, seed: int):
        self.target = trials.target
        families, ends = np.unique(trials.families[np.stack([trials.first, trials.second])], return_inverse=True)
        self.first, self.second = ends.astype(np.int32)
        self.count = len(families)
        # The Bayesian bootstrap: with smooth weights no resample is left without targets, however few the families.
        self.weights = np.random.default_rng(seed).exponential(size=(self.count, resamples)).astype(np.float32)

    def _totals(self, rows: np.ndarray, target: bool) -> np.ndarray:
        """The weight of these trials in each resample. A nontarget weighs the product of its two families'."""
        if target:
            return np.bincount(self.first[rows], minlength=self.count).astype(np.float32) @ self.weights
        ones = np.ones(len(rows), dtype=np.float32)
        cells = scipy.sparse.csr_array((ones, (self.first[rows], self.second[rows])), shape=(self.count, self.count))
        return ((cells @ self.weights) * self.weights).sum(axis=0)

    def _histograms(self, bins: np.ndarray, size: int) -> list[np.ndarray]:
        """Of the targets and of the nontargets: resamples × bins."""
        histograms = []
        for target in (True, False):
            rows = np.flatnonzero(self.target == target)
            rows = rows[np.argsort(bins[rows], kind="stable")]
            groups = np.split(rows, np.searchsorted(bins[rows], np.arange(1, size)))
            histograms.append(np.stack([self._totals(group, target) for group in groups], axis=1).astype(np.float64))
        return histograms

    def resample(self, scores: np.ndarray, threshold: float) -> dict[str, np.ndarray]:
        """Accuracy, EER and AUC in each resample."""
        edges = np.unique([threshold, *np.quantile(scores, np.linspace(0, 1, SCORE_BINS))])
        miss, false_alarm = error_curve(
            *self._histograms(np.searchsorted(edges, scores).astype(np.int16), len(edges) + 1)
        )
        at = np.searchsorted(edges, threshold) + 1
        return {
            "accuracy": 1 - (miss[:, at] + false_alarm[:, at]) / 2,
            "eer": crossing(miss, false_alarm),
            "auc": -np.trapezoid(1 - miss, false_alarm),
        }

    def interval(self, estimate: float, resampled: np.ndarray, lowest: float = 0.0) -> list[float]:
        """Student's t on the resamples' spread: with few families, plain percentiles are too narrow."""
        freedom = max(self.count - 1, 1)
        reach = stdtrit(freedom, 0.975) * resampled.std() * np.sqrt((self.count + 1) / freedom)
        return [float(max(estimate - reach, lowest)), float(min(estimate + reach, 1))]
