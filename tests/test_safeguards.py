"""The parts of a model's safeguards, on arrays."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import scipy.signal
import scipy.stats
from helpers import pedigree, voice
from hypothesis import given
from hypothesis import strategies as st

from akv.corpus.audio import write_wav
from akv.corpus.augmentation import Augmenter, degrade, noise_files, plan
from akv.corpus.options import Augmentation
from akv.errors import AkvError
from akv.model.bounds import empirical_bounds
from akv.model.domain import Cloud, Domain, Region
from akv.model.fitting import independent_trials, winning_quality
from akv.model.known import Known
from akv.model.measured import ByKey, Measured, MeasuredSet
from akv.model.similarity import wilson_interval
from akv.model.sound import LENGTH, TRAITS
from akv.model.speech import instead_of_speech
from akv.protocol.split import split_corpus
from akv.protocol.trials import make_trials
from akv.scoring.system import Stream
from akv.settings import load_settings

TRIALS = load_settings().trials


def gaussian_llrs(target, separation, rng):
    return separation * rng.standard_normal(len(target)) + np.where(target, 0.5, -0.5) * separation**2


@pytest.mark.parametrize("separation, kin, strangers", [(0.1, 30, 30), (1, 50, 400), (2, 300, 40), (5, 100, 100)])
def test_bounds_are_those_of_lir(separation, kin, strangers):
    from lir import LLRData
    from lir.algorithms.bayeserror import elub

    target = np.arange(kin + strangers) < kin
    llrs = gaussian_llrs(target, separation, np.random.default_rng(kin))
    expected = np.log(10) * np.array(elub(LLRData(features=llrs / np.log(10), hypothesis=target.astype(int))))
    assert empirical_bounds(llrs, target, (kin, strangers)) == pytest.approx(expected, abs=1e-6)


def test_more_clips_of_the_same_people_do_not_widen_the_bounds():
    for clips in (3, 10):
        trials = make_trials(pedigree(6, clips), TRIALS, 0, training=True)
        counts = independent_trials(trials)
        lower, upper = empirical_bounds(np.where(trials.target, 50.0, -50.0), trials.target, counts)
        assert counts[0] == 30 and counts[1] < 24 * 20 / 2
        assert -np.log(31) <= lower < -3 and 3 < upper <= np.log(counts[1] + 1)


def test_a_quality_enters_the_calibration_only_if_it_wins():
    trials, rng = make_trials(pedigree(30), TRIALS, 0), np.random.default_rng(0)
    duration, idle = rng.uniform(-1, 1, (2, len(trials.target)))
    separation = 2 + 1.5 * duration
    scores = 2 * gaussian_llrs(trials.target, separation, rng) / separation
    term = winning_quality(scores, trials, {"duration": duration, "background": idle})
    assert term.name == "duration" and term.weights[0] > 0.3
    assert winning_quality(gaussian_llrs(trials.target, 2, rng), trials, {"duration": duration}) is None


@given(st.integers(1, 12), st.integers(0, 5), st.integers(1, 12))
def test_the_plan_keeps_its_budget_and_spreads_the_conditions(clips, per_clip, per_person):
    corpus = pedigree(2, clips)
    planned = plan(corpus, Augmentation(per_clip=per_clip, per_person=per_person), 0)
    assert len(planned) == 8 * min(clips * min(per_clip, 4), per_person)
    assert max(Counter(source.clip for source in planned.values()).values(), default=0) <= per_clip
    met = {
        person: {own.condition for own in planned.values() if own.clip in keys}
        for person, keys in corpus.speaker_clips.items()
    }
    assert met["0_dad"] == met["0_two"] and len(met["0_dad"]) == min(len(planned) // 8, 4)


def test_an_augmented_clip_stays_in_its_set_and_no_trial_stays_in_one_session():
    corpus, stream = pedigree(12, 4), Stream("original", "encoder")
    visits = {key: replace(clip, session=f"{key.split('_')[0]}-{key[-1]}") for key, clip in corpus.clips.items()}
    corpus = replace(corpus, clips=visits)
    sources = plan(corpus, Augmentation(per_clip=1), 0)
    number = {key: np.array([n]) for n, key in enumerate(sources)}
    for part in split_corpus(corpus, [1, 1, 1], 0).values():
        trials, nothing = make_trials(part, TRIALS, 0), np.full((len(part.clips), 1), -1)
        own = MeasuredSet.of(trials, Measured({stream: nothing}, nothing), ByKey({stream: number}, number), sources)
        taken = [list(sources.values())[n] for n in own.clips.sounds[len(nothing) :, 0]]
        assert sorted(source.clip for source in taken) == trials.utterances
        under, first, second = own.under("noise", "echo")
        assert {*own.conditions[first]} == {"noise"} and {*own.conditions[second]} == {"echo"}
        assert not under.shared("session").any()
        assert (under.target == (under.families[under.first] == under.families[under.second])).all()


def test_degraded_audio_is_what_it_says_and_repeatable(tmp_path):
    clip, rng = voice(2), np.random.default_rng(0)
    for _ in range(8):
        hz, power = scipy.signal.welch(degrade(clip + rng.normal(0, 0.02, len(clip)), "telephone", [], rng), 16000)
        assert power[hz > 5000].mean() < power[(hz > 2000) & (hz < 3000)].mean() / 100
        noisy = degrade(clip, "noise", [], rng)
        speech = clip * (noisy @ clip) / (clip @ clip)
        assert 7 < 20 * np.log10(speech.std() / (noisy - speech).std()) < 21
    write_wav(tmp_path / "fridge" / "hum.wav", np.sin(2 * np.pi * 6000 * np.arange(8000) / 16000))
    spectra = [np.abs(np.fft.rfft(degrade(clip, "noise", noise_files(tmp_path), rng))) for _ in range(8)]
    assert 0 < sum(spectrum[8000:].argmax() == 4000 for spectrum in spectra) < 8
    with pytest.raises(AkvError, match=r"augmentation\.noise"):
        noise_files(tmp_path / "absent")
    one, other = (
        dict(Augmenter(pedigree(1), Augmentation(per_clip=4, per_person=12), 0).made_from("0_dad-0", clip))
        for _ in "12"
    )
    assert len(one) == 4 and all(np.array_equal(one[key], other[key]) for key in one)


def test_a_degraded_voice_counts_only_if_its_correction_brings_it_among_the_clean():
    stream, rng = Stream("original", "encoder"), np.random.default_rng(0)

    def region(centre, spread, corrections):
        sound, voices = rng.normal(centre, 1, (500, LENGTH)), rng.normal(centre, spread, (500, 4))
        return Region(Cloud.fit(sound, 0.5), np.inf, {stream: Cloud.fit(voices, 0.5)}, np.array([20.0]), corrections)

    back = np.vstack([np.full(4, -30), np.zeros((4, 4))])
    regions = {"original": region(0, 1, {}), "telephone": region(30, 10, {stream: back})}
    # The second is ordinary for a telephone, but on a line of its own.
    clips = Measured({stream: np.array([[31.0] * 4, [40.0] * 4])}, np.full((2, len(TRAITS)), 30.0))
    placed = Domain(regions, 0, np.zeros((2, LENGTH)), np.inf).place(clips)
    assert placed.conditions.tolist() == ["telephone"] * 2
    assert placed.doubts[0] == "" and placed.doubts[1].endswith("in its voice")


def tune(seed):
    rng, time = np.random.default_rng(seed), np.arange(4000) / 16000
    notes = 220 * 2 ** (rng.integers(0, 20, 12) / 12)
    return np.concatenate([sum(np.sin(2 * np.pi * hz * n * time) / n for n in range(1, 6)) for hz in notes]) / 5


def test_speech_is_told_from_noise_tones_and_music():
    assert not any(instead_of_speech(voice(1, pitch, seed=pitch)) for pitch in range(90, 300, 20))
    assert instead_of_speech(tune(0)) == "music"
    hiss = np.random.default_rng(0).normal(0, 0.1, 32000)
    for sound in (hiss, hiss * np.sin(np.arange(32000) / 1000), np.sin(np.arange(32000) / 10)):
        assert instead_of_speech(sound) == "noise or a steady tone"


def test_a_known_name_counts_only_with_its_voice():
    people, rng = make_trials(pedigree(10), TRIALS, 0), np.random.default_rng(0)
    voices, others = rng.standard_normal((2, 40, 50))[:, people.speakers]
    then, now, namesakes = (own + 0.7 * rng.standard_normal(own.shape) for own in (voices, voices + 3, others))
    known = Known.nobody(Cloud.fit(then, 0.5)).with_people(people, then)
    assert known.namesakes(people, now) == list(people.corpus.speaker_clips)
    assert known.namesakes(people, namesakes) == []


@pytest.mark.parametrize("below, count", [(0, 5), (7, 20), (30, 30)])
def test_the_percentiles_interval_is_wilsons(below, count):
    expected = scipy.stats.binomtest(below, count).proportion_ci(method="wilson")
    assert wilson_interval(below / count, count) == pytest.approx(tuple(expected), abs=1e-4)
