import numpy as np
import pytest
from helpers import kaldi, pedigree
from hypothesis import given
from hypothesis import strategies as st
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_auc_score, roc_curve

from akv.evaluation.metrics import equal_error_rate, measure
from akv.evaluation.results import Evaluator
from akv.evaluation.tables import csv_text
from akv.protocol.trials import make_trials
from akv.settings import load_settings

SETTINGS = load_settings(overrides=["resamples=200"])


@pytest.mark.parametrize("shift", [0, 0.7, 3])
def test_eer_agrees_with_kaldi(tmp_path, shift):
    rng = np.random.default_rng(0)
    target = rng.random(20000) < 0.3
    scores = rng.normal(shift * target)
    lines = "".join(f"{score} {'target' if kin else 'nontarget'}\n" for score, kin in zip(scores, target))
    assert equal_error_rate(scores, target) == pytest.approx(
        float(kaldi("compute-eer -", tmp_path, lines)) / 100, abs=5e-4
    )


@given(st.lists(st.tuples(st.integers(-4, 4), st.booleans()), max_size=60))
def test_auc_min_dcf_and_min_cllr_agree_with_scikit_learn_even_with_ties(trials):
    scores, target = map(np.array, zip((0.0, True), (0.0, False), *trials))
    ours, (false_alarm, hit, _) = measure(scores, target, 0), roc_curve(target, scores)
    assert ours["auc"] == pytest.approx(roc_auc_score(target, scores))
    assert ours["min_dcf"] == pytest.approx((0.01 * (1 - hit) + 0.99 * false_alarm).min() / 0.01)
    weights = np.where(target, 0.5 / target.sum(), 0.5 / (~target).sum())
    posterior = IsotonicRegression().fit_transform(scores, target, sample_weight=weights)
    assert ours["min_cllr"] == pytest.approx(-weights @ np.log2(np.where(target, posterior, 1 - posterior)), abs=1e-9)


def test_scores_that_say_nothing():
    result = measure(np.zeros(10), np.arange(10) < 3, 0)
    assert [result[name] for name in ("accuracy", "eer", "auc", "cllr")] == pytest.approx([0.5, 0.5, 0.5, 1])


@pytest.mark.parametrize("families", [12, 50])
def test_about_95_percent_of_intervals_cover_chance_when_only_speakers_differ(families):
    trials = make_trials(pedigree(families, clips=4), SETTINGS.trials, 0)
    evaluator, rng, covered = Evaluator(trials, SETTINGS), np.random.default_rng(0), []
    for _ in range(200):
        vectors = rng.standard_normal((4 * families, 20))[trials.speakers] + 0.4 * rng.standard_normal(
            (16 * families, 20)
        )
        result = evaluator.evaluate(
            (vectors[trials.first] * vectors[trials.second]).sum(axis=1)[None], np.zeros(1)
        ).summary
        covered.append([low < 0.5 < high for low, high in (result["accuracy_interval"], result["eer_interval"])])
    print(np.mean(covered, axis=0))
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.04)


def test_a_paired_interval_sees_a_gain_that_separate_ones_miss():
    trials, rng = make_trials(pedigree(30), SETTINGS.trials, 0), np.random.default_rng(0)
    evaluator, scores = (
        Evaluator(trials, SETTINGS),
        rng.standard_normal(30)[trials.families[trials.first]] * trials.target,
    )
    scores = scores + rng.standard_normal(len(scores))
    worse, better = (evaluator.evaluate((scores + gain * trials.target)[None], np.zeros(1)) for gain in (0, 0.2))
    assert better.summary["accuracy_interval"][0] < worse.summary["accuracy"]
    assert evaluator.difference(better, worse)["accuracy_interval"][0] > 0


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers():
    assert csv_text([["=1+1", "@x", -1.5, "a,b"]]) == "'=1+1,'@x,-1.5,\"a,b\""
