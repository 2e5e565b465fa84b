"""Transport, and the trial of each step of conversion on relatives."""

import numpy as np
import pytest
import scipy.linalg
import scipy.signal
from helpers import voice
from test_age_warp import SPEC, fit

from akv.conversion.age_converter import AgeConverter
from akv.conversion.transport import fit_transport, monge_map
from akv.corpus.audio import Recording, write_wav
from akv.corpus.channels import ripples
from akv.corpus.corpus import Clip, Corpus
from akv.corpus.family import KinPair


def test_the_map_is_the_one_of_least_cost():
    source, target = (np.cov(rows) for rows in np.random.default_rng(0).standard_normal((2, 5, 12)))
    matrix, root = monge_map(source, target), scipy.linalg.sqrtm(source)
    np.testing.assert_allclose(matrix @ source @ matrix.T, target, atol=1e-9)
    cost = np.trace((matrix - np.eye(5)) @ source @ (matrix - np.eye(5)).T)
    assert cost == pytest.approx(np.trace(source + target - 2 * scipy.linalg.sqrtm(root @ target @ root)))


def flattened(samples):
    """With less between the loud and the quiet, which no fixed filter can undo."""
    level = scipy.signal.fftconvolve(np.abs(samples), np.hanning(800) / 400, "same")
    return (0.3 * samples / np.sqrt(level + 1e-3)).astype(np.float32)


@pytest.mark.parametrize("keep_colour", [False, True])
def test_transport_gives_unseen_clips_the_targets_spread_by_its_strength(keep_colour):
    source, target = [flattened(voice(2, seed=n)) for n in range(10)], [voice(2, seed=n) for n in range(10, 20)]
    transport, unseen = fit_transport(source, [1] * 10, target, 0, keep_colour), voice(2, seed=20)
    changed = [transport.apply(flattened(unseen), strength) for strength in (0, 0.5, 1)]
    np.testing.assert_allclose(changed[0], flattened(unseen), atol=1e-5)
    *spreads, goal = (np.log(np.exp(SPEC.analyse(samples)).sum(axis=1)).std() for samples in (*changed, unseen))
    assert spreads == sorted(spreads) and abs(goal - spreads[2]) < 0.7 * (goal - spreads[0])


@pytest.mark.parametrize("odd", [np.zeros(16000), np.ones(1600), np.eye(1600)[800]])
def test_a_sound_that_one_side_lacks_does_no_harm(odd):
    clips = [voice(seed=n) for n in range(4)]
    for source, target in (([*clips, odd], clips), (clips, [*clips, odd])):
        transport = fit_transport(source, [1] * len(source), target, 0, keep_colour=False)
        assert np.isfinite(transport.apply(odd, 1)).all()
        assert np.corrcoef(transport.apply(clips[0], 1), clips[0])[0, 1] > 0.9


def families(folder, shared):
    """Fathers, and sons with higher pitch and formants. They share either a vocal tract or a colour fixed in hertz."""
    rng, clips = np.random.default_rng(0), {}
    for family in range(12):
        tract, gains = (np.exp(rng.normal(0, 0.08)), [0]) if shared == "tract" else (1, rng.normal(0, 3, 20))
        response = 10 ** (ripples(np.array(gains), np.fft.rfftfreq(16000, 1 / 16000)) / 20)
        for role, age, pitch, growth in (("father", 40, 120, 1), ("son", 8, 250, 1.3)):
            for take in range(2):
                samples = voice(1, pitch, tract * growth, int(rng.integers(2**31)))
                samples = np.fft.irfft(np.fft.rfft(samples) * response)
                write_wav(path := folder / f"{role}{family}-{take}.wav", 0.5 * samples / np.abs(samples).max())
                clips[path.stem] = Clip(f"{role}{family}", age, Recording(str(path)))
    kin = [KinPair(f"father{family}", f"son{family}", "FS") for family in range(12)]
    return Corpus(clips, {clip.speaker: "m" for clip in clips.values()}, kin)


def test_a_warp_that_brings_relatives_closer_is_kept_and_a_step_that_adds_nothing_is_not(tmp_path, capsys):
    converter = fit(families(tmp_path, "tract"), tmp_path, "conversion.method=psola-cyclegan").sources["young"]
    assert isinstance(converter, AgeConverter) and "the CycleGAN's correction is left out" in capsys.readouterr().err
    assert converter.change(8, "m").formants == pytest.approx(1 / 1.3, rel=0.05)


def test_a_warp_that_parts_relatives_is_left_out_unless_they_are_not_to_be_asked(tmp_path):
    corpus = families(tmp_path, "colour")
    asked, unasked = (
        fit(corpus, tmp_path / tried, "conversion.method=psola", f"psola.try_on_relatives={tried}").sources["young"]
        for tried in ("true", "false")
    )
    assert (asked.change(8, "m").pitch, asked.change(8, "m").formants) == (1, 1)
    assert unasked.change(8, "m").formants < 0.85 and len(unasked.rounds) == 4
