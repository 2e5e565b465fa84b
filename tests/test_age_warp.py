from dataclasses import replace

import numpy as np
import parselmouth
import pytest
import torch
from helpers import voice, write_encoder

from akv.conversion import measures, psola, stage
from akv.conversion.age_curves import Voice, distances_to_target
from akv.conversion.converter import Converter
from akv.conversion.correction import CorrectedAgeWarp
from akv.conversion.mel import MelSpec
from akv.conversion.mel_converter import MelConverter
from akv.conversion.networks import LinearWarp
from akv.conversion.psola import COLOUR_HZ, Change
from akv.corpus.audio import RATE, Recording, read_wav, write_wav
from akv.corpus.corpus import Clip, Corpus
from akv.corpus.datadir import write_corpus
from akv.errors import AkvError
from akv.evaluation.conversion_check import check_conversion
from akv.files import copy_files
from akv.nn.compute import Compute
from akv.settings import load_settings

CPU = Compute.choose("cpu", "fp32")
SPEC = MelSpec()
# Sex and age, with the pitch and the height of the formants that go with them here.
GROUPS = {("m", 7): (260, 1.3), ("f", 7): (260, 1.2), ("m", 30): (120, 1), ("m", 45): (120, 1), ("f", 45): (200, 1.1)}


def praat_pitch(samples):
    track = parselmouth.Sound(samples.astype(float), RATE).to_pitch(None, 60, 550).selected_array["frequency"]
    return np.median(track[track > 0])


def vowel(pitch_hz, formant_hz, seconds=1):
    times = np.arange(round(seconds * RATE)) / RATE
    harmonics = np.arange(pitch_hz, 7000, pitch_hz)
    response = 1 / (1 - (harmonics / formant_hz) ** 2 + 0.15j * harmonics / formant_hz)
    return (0.02 * (response @ np.exp(2j * np.pi * np.outer(harmonics, times))).real).astype(np.float32)


def formant(samples):
    power, hz = np.abs(np.fft.rfft(samples)) ** 2, np.fft.rfftfreq(len(samples), 1 / RATE)
    return np.average(hz[hz > 900], weights=power[hz > 900])


@pytest.mark.parametrize("factors", [(0.45, 0.75, 1), (1, 0.8, 1), (1.3, 1, 0.85), (1, 1, 1.3), (1.8, 1.2, 1)])
def test_pitch_formants_and_duration_change_apart_from_each_other(factors):
    samples = vowel(210, 2000)
    changed = Change(*factors).apply(samples)
    found = praat_pitch(changed) / 210, formant(changed) / formant(samples), len(changed) / len(samples)
    assert found == pytest.approx(factors, rel=0.03)


def test_no_change_costs_nothing_and_a_long_clip_is_joined_whole(monkeypatch):
    monkeypatch.setattr(psola, "PIECE_SECONDS", 1)
    samples = voice(6)
    assert len(list(psola.pieces(samples))) > 3
    assert np.linalg.norm(Change().apply(samples) - samples) < 0.02 * np.linalg.norm(samples)


def test_lowered_formants_leave_no_empty_band_and_colour_is_a_gain():
    noise = np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32)
    change = Change(1, 0.7, colour=np.where(COLOUR_HZ < 2000, 1.0, 0))
    low, middle, top = (SPEC.analyse(change.apply(noise))[:, band].mean() for band in (slice(20), 60, slice(75, 79)))
    assert (low - middle, top - middle) == pytest.approx((1, 0), abs=0.2)


@pytest.mark.parametrize("samples", [np.zeros(1600), np.ones(1600), np.eye(1600)[1599], vowel(60, 500, 0.1)])
def test_audio_that_is_no_speech_passes(samples):
    changed = Change(0.5, 0.8, 0.9).apply(samples.astype(np.float32))
    assert len(changed) == 1440 and np.isfinite(changed).all()


@pytest.mark.parametrize("pitch_hz", [70, 123, 310, 480])
def test_pitch_is_measured_as_praat_measures_it(pitch_hz):
    samples = vowel(pitch_hz, 700) + np.random.default_rng(0).normal(0, 0.01, RATE).astype(np.float32)
    assert np.exp(measures.log_pitch(samples)) == pytest.approx(praat_pitch(samples), rel=0.01)
    assert np.isnan(measures.log_pitch(np.random.default_rng(0).normal(0, 0.1, RATE)))


def test_slower_syllables_are_measured_as_slower():
    def time(rate):
        pulsing = np.sin(np.pi * rate * np.arange(4 * RATE) / RATE) ** 2
        return measures.log_syllable_time(SPEC.analyse(vowel(150, 700, 4) * pulsing.astype(np.float32)))

    assert (time(3) - time(5)) * measures.COUNTED_SHARE == pytest.approx(np.log(5 / 3), abs=0.06)


def people(count, sex, age, language=None):
    return [Voice(f"{sex}{age}{language}{n}", sex, age, language, 35 <= age <= 55) for n in range(count)]


def test_a_language_that_the_old_happen_to_speak_is_not_taken_for_age():
    voices = people(80, "m", 45, "a") + people(20, "m", 45, "b") + people(20, "m", 70, "a") + people(80, "m", 70, "b")
    values = np.array([[(voice.language == "b") + 0.5 * (voice.age == 70)] for voice in voices])
    assert distances_to_target(voices, values, "mf")[0, 70, 0] == pytest.approx(-0.5, abs=0.07)
    assert distances_to_target([replace(v, language=None) for v in voices], values, "mf")[0, 70, 0] < -1


def test_a_voice_keeps_its_sex_unless_the_target_has_the_other_alone():
    voices = people(20, "m", 8) + people(20, "m", 25) + people(20, "f", 45)
    values = np.array([[{8: 5.0, 25: 0, 45: 3}[voice.age]] for voice in voices])
    assert distances_to_target(voices, values, "mf")[0, [3, 8, 25], 0] == pytest.approx([-5, -5, 0], abs=0.1)
    assert distances_to_target(voices, values, "f")[0, [8, 25], 0] == pytest.approx([-2, 3], abs=0.1)
    assert not distances_to_target(voices[40:], values[40:], "mf")[0].any()
    assert not distances_to_target(voices, values * np.nan, "mf").any()


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, clips, sexes = tmp_path_factory.mktemp("corpus"), {}, {}
    for (sex, age), (pitch_hz, tract) in GROUPS.items():
        for number in range(8):
            speaker, path = f"{sex}{age}-{number // 2}", folder / f"{sex}{age}-{number}.wav"
            write_wav(path, voice(1.5, pitch_hz, tract, number))
            clips[path.stem], sexes[speaker] = Clip(speaker, age, Recording(str(path))), sex
    return Corpus(clips, sexes)


def fit(corpus, folder, *overrides):
    # No method here may ask for the vocoder.
    settings = load_settings(None, ["vocoder.model=absent", "gan.width=4", "gan.steps=3", *overrides])
    train, mels, out = folder / "train", folder / "mel", folder / "out"
    write_corpus(corpus, train)
    stage.mels_part(train, mels, settings, 1, 1)
    stage.gather_mels(train, mels, settings, 1)
    stage.converters_part(train, mels, out, settings, "cpu", 1, 1)
    copy_files(mels, ["sources"], out)
    return Converter(folder / "model/conversion", stage.export_converters(out, settings, folder / "model"), CPU)


@pytest.fixture(scope="module")
def converter(corpus, tmp_path_factory):
    return fit(corpus, tmp_path_factory.mktemp("psola"), "conversion.method=psola")


def test_a_boy_a_girl_and_a_man_of_30_each_get_their_own_change(converter):
    for sex, age in (("m", 7), ("f", 7), ("m", 30)):
        change = converter.sources["young"].change(age, sex)
        expected = np.divide(GROUPS[sex, 45], GROUPS[sex, age])
        assert (change.pitch, change.formants) == pytest.approx(expected, rel=0.05)


def test_a_childs_own_pitch_survives(converter):
    low, high = (praat_pitch(converter.convert(vowel(pitch_hz, 800), 7, "m")) for pitch_hz in (230, 300))
    assert high / low == pytest.approx(300 / 230, rel=0.02) and high < 160
    with pytest.raises(AkvError, match="sex"):
        converter.convert(voice(), 7, None)


@pytest.mark.parametrize("age", [45, 80, None])
def test_other_voices_lose_only_the_band_that_a_converted_child_lacks(converter, age):
    edge = 8000 * converter.sources["young"].change(7, "f").formants
    tones = np.sin(2 * np.pi * np.outer([3000, edge + 200], np.arange(RATE)) / RATE) * np.hanning(RATE) / 5
    np.testing.assert_allclose(converter.convert(tones.sum(axis=0), age, "f"), tones[0], atol=1e-3)
    assert converter.sources["young"].real_band("m") < edge / 8000


def test_the_correction_is_a_filter_that_fades_where_the_warp_does_little(converter):
    louder, warp, samples = LinearWarp(), converter.sources["young"], voice()
    louder.offset.fill_(np.log(2))
    corrected = CorrectedAgeWarp(warp, MelConverter(louder, np.zeros(80), np.ones(80), CPU))
    labels = [(7, "m"), (30, "m")]
    before, after = (own.convert_batch([samples] * 2, labels) for own in (warp, corrected))
    assert np.linalg.norm(after[0] - 2 * before[0]) < 0.02 * np.linalg.norm(after[0])
    assert 1 <= after[1].std() / before[1].std() < 1.2


def test_the_cyclegan_is_trained_on_top_of_the_same_warp(corpus, converter, tmp_path):
    hybrid, clips, labels = (
        fit(corpus, tmp_path, "conversion.method=psola-cyclegan"),
        [voice(0.5), voice()],
        [(7, "m")] * 2,
    )
    np.testing.assert_equal(hybrid.sources["young"].warp.arrays(), converter.sources["young"].arrays())
    corrected = list(hybrid.convert_all(clips, labels))
    for ours, plain in zip(corrected, converter.convert_all(clips, labels), strict=True):
        assert 0.9 < np.corrcoef(ours, plain)[0, 1] < 1 and not np.array_equal(ours, plain)
    hybrid.compute = replace(CPU, batch_seconds=100)
    for together, alone in zip(hybrid.convert_all(clips, labels), corrected, strict=True):
        torch.testing.assert_close(together, alone, atol=1e-3, rtol=0)


def test_the_check_hears_through_the_encoder_where_there_is_one(corpus, converter, tmp_path):
    corpus = corpus.subset(key for key, clip in corpus.clips.items() if clip.age != 30 and key.startswith("m"))
    clips = {key: replace(clip, recording=Recording(f"{tmp_path}/{key}.wav")) for key, clip in corpus.clips.items()}
    for key, clip in corpus.clips.items():
        write_wav(tmp_path / f"{key}.wav", converter.convert(read_wav(clip.path), clip.age, "m"))
    write_encoder(tmp_path / "encoder")
    for features, judge in (("[ivector]", "profile"), ("[ivector, encoder]", "encoder")):
        settings = load_settings(None, [f"features={features}", f"encoder.model={tmp_path}/encoder"])
        check = check_conversion(corpus, corpus, Corpus(clips), settings)["young"]
        assert check["judge"] == judge and check["judged_target_before"] < check["judged_target_after"]
    with pytest.raises(AkvError, match="absent"):
        check_conversion(corpus, corpus, corpus, load_settings(None, ["encoder.model=absent"]))


def test_settings_know_each_method_by_its_file():
    with pytest.raises(AkvError, match="not one of cyclegan, psola, psola-cyclegan, warp, none"):
        load_settings(None, ["conversion.method=gan"])
    settings = load_settings("large", ["conversion.method=psola"])
    assert settings.datasets == ["original", "converted"] and "vocoder" not in settings.pretrained
    assert settings.conversion.needs_sex and not load_settings("large").conversion.needs_sex
