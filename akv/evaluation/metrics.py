"""Error measures, in n log n time and linear memory. Targets and nontargets always weigh the same."""

import numpy as np

TARGET_PRIOR = 0.01  # of minDCF, with equal costs


def balanced_accuracy(decisions: np.ndarray, target: np.ndarray) -> float:
    return float(decisions[..., target].mean() + 1 - decisions[..., ~target].mean()) / 2


def score_counts(scores: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many targets and how many nontargets have each distinct score, from the lowest up."""
    inverse = np.unique(scores, return_inverse=True)[1]
    return np.bincount(inverse, target), np.bincount(inverse, ~target)


def error_curve(targets: np.ndarray, nontargets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Miss and false-alarm rates as the threshold rises past each score. The last axis runs over scores."""
    below = [np.insert(counts.cumsum(axis=-1), 0, 0, axis=-1) for counts in (targets, nontargets)]
    return below[0] / below[0][..., -1:], 1 - below[1] / below[1][..., -1:]


def crossing(miss: np.ndarray, false_alarm: np.ndarray) -> np.ndarray:
    """The rate at which the two curves meet."""
    gap = miss - false_alarm
    after = (gap >= 0).argmax(axis=-1)[..., None]
    (gap0, gap1), (miss0, miss1) = (
        [np.take_along_axis(a, at, -1)[..., 0] for at in (after - 1, after)] for a in (gap, miss)
    )
    return miss0 + (miss1 - miss0) * gap0 / (gap0 - gap1)


def equal_error_rate(scores: np.ndarray, target: np.ndarray) -> float:
    return float(crossing(*error_curve(*score_counts(scores, target))))


def cllr(llrs: np.ndarray, target: np.ndarray) -> float:
    """The cost of natural-log likelihood ratios in bits: 1 for ratios that say nothing, 0 for perfect ones."""
    return float(np.logaddexp(0, -llrs[target]).mean() + np.logaddexp(0, llrs[~target]).mean()) / (2 * np.log(2))


def _min_cllr(targets: np.ndarray, nontargets: np.ndarray) -> float:
    """Cllr after the best order-keeping calibration."""
    from scipy.optimize import isotonic_regression
    from scipy.special import xlogy

    targets, nontargets = targets / targets.sum(), nontargets / nontargets.sum()
    posterior = isotonic_regression(targets / (targets + nontargets), weights=targets + nontargets).x.clip(0, 1)
    return float(-(xlogy(targets, posterior) + xlogy(nontargets, 1 - posterior)).sum() / (2 * np.log(2)))


def measure(llrs: np.ndarray, target: np.ndarray, threshold: float) -> dict[str, float]:
    counts = score_counts(llrs, target)
    miss, false_alarm = error_curve(*counts)
    decisions = llrs > threshold
    return {
        "accuracy": balanced_accuracy(decisions, target),
        "eer": float(crossing(miss, false_alarm)),
        "auc": float(-np.trapezoid(1 - miss, false_alarm)),
        "min_dcf": float((miss + false_alarm * (1 - TARGET_PRIOR) / TARGET_PRIOR).min()),
        "cllr": cllr(llrs, target),
        "min_cllr": _min_cllr(*counts),
        "miss_rate": float(1 - decisions[target].mean()),
        "false_alarm_rate": float(decisions[~target].mean()),
    }
