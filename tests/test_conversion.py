import copy

import numpy as np
import pytest
import torch
from helpers import voice, write_hifigan
from transformers.audio_utils import mel_filter_bank

from akv.bench.plain import PlainCycleGan, stock_layers
from akv.conversion.converter import Converter
from akv.conversion.fit import collapse
from akv.conversion.gan import CycleGan
from akv.conversion.griffin_lim import BLOCK_FRAMES, GriffinLim
from akv.conversion.hifigan import HifiGan
from akv.conversion.hifigan_formats import read_checkpoint
from akv.conversion.mel import MelSpec, speech_frames
from akv.conversion.mel_converter import MelConverter, freeze_generator
from akv.conversion.networks import Generator, LinearWarp
from akv.conversion.pitch import median_log_pitch
from akv.conversion.warp import Voices, fit_warp
from akv.conversion.winograd import Conv5x5
from akv.errors import AkvError
from akv.evaluation.conversion_check import stop_if_erased
from akv.nn.compute import Compute
from akv.nn.spectral import SpectralConv
from akv.nn.training import train
from akv.settings import load_settings

CPU = Compute.choose("cpu", "fp32")
SPEC = MelSpec()
PAPER = load_settings("paper", ["gan.width=8"])


def wrap(network, compute=CPU):
    return MelConverter(network, np.full(80, -4, np.float32), np.full(80, 2, np.float32), compute)


def test_the_mel_is_the_papers_as_other_libraries_compute_it():
    samples = voice()
    spectrum = torch.stft(torch.from_numpy(samples), 1024, 256, window=torch.hann_window(1024), return_complex=True)
    filters = mel_filter_bank(513, 80, 0, 8000, 16000, norm="slaney", mel_scale="slaney")
    expected = np.log((spectrum.abs().numpy().T @ filters).clip(1e-5))
    np.testing.assert_allclose(SPEC.analyse(samples), expected, atol=2e-3)


def test_the_full_size_generator_has_vc3s_parameters():
    with torch.device("meta"):
        generator = Generator(128)
    added = sum(p.numel() for p in generator.to_1d_norm.parameters())
    assert round((sum(p.numel() for p in generator.parameters()) - added) / 1e6, 1) == 27.3


def test_the_fast_layers_compute_what_stock_ones_do_and_repeatably():
    generator, mel = CPU.place(Generator(8)), torch.randn(2, 1, 80, 36)
    torch.testing.assert_close(generator(mel), stock_layers(generator)(mel), atol=1e-4, rtol=1e-3)
    torch.testing.assert_close(generator(mel[:1]), generator(mel)[:1], atol=1e-4, rtol=1e-3)


def test_winograd_gives_the_plain_convolution():
    layer, features = CPU.place(Conv5x5(64, 24)), torch.randn(2, 64, 20, 7)
    plain = layer(features)
    layer.fix_kernels(torch.float32)
    assert 0 < (layer(features) - plain).norm() < 1e-5 * plain.norm()


@pytest.mark.parametrize(("taps", "dilation", "frames"), [(5, 1, 1), (5, 1, 47), (7, 3, 5000), (11, 5, 333)])
def test_the_spectral_convolution_is_the_plain_one(taps, dilation, frames):
    plain = torch.nn.Conv2d(64, 80, (1, taps), padding=(0, taps // 2 * dilation), dilation=(1, dilation))
    image = torch.randn(2, 64, 3, frames)
    torch.testing.assert_close(SpectralConv(plain.weight, plain.bias, dilation)(image), plain(image), atol=2e-5, rtol=0)


@torch.inference_mode()
def test_a_processor_with_avx2_alone_gets_the_same_mels_and_audio(monkeypatch, tmp_path):
    write_hifigan(tmp_path / "vocoder", speechbrain=True, width=128)
    generator, mel, outputs = Generator(64).eval(), SPEC.analyse(voice(0.5)), []
    for capability in ("AVX512", "AVX2"):
        monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", capability.upper)
        vocoder = HifiGan(read_checkpoint(str(tmp_path / "vocoder")), CPU, "")
        outputs.append((wrap(freeze_generator(copy.deepcopy(generator), CPU)).convert(mel), vocoder.synthesise(mel)))
    for stock, spectral in zip(*outputs):
        assert 0 < np.linalg.norm(spectral - stock) < 1e-3 * np.linalg.norm(stock)


def test_the_frozen_bf16_generator_agrees_with_the_plain_one():
    torch.manual_seed(0)
    generator, mel, bf16 = Generator(64).eval(), SPEC.analyse(voice(0.5)), Compute.choose("cpu", "bf16")
    plain = wrap(stock_layers(generator)).convert(mel)
    fast = wrap(freeze_generator(generator, bf16), bf16).convert(mel)
    assert 0.999 < np.corrcoef(plain.ravel(), fast.ravel())[0, 1] < 1


def test_the_training_step_is_the_papers_loss():
    torch.manual_seed(0)
    gan = CycleGan(PAPER.gan, CPU)
    plain, (x, y) = PlainCycleGan(gan), torch.randn(2, 1, 1, 80, 64)
    assert [gan.identity_weight(step) for step in (0, 5000, 10000, 20000)] == [5, 2.5, 0, 0]
    for number in range(2):
        ours, expected = gan.step(number, x, y), plain.step(x, y, gan.identity_weight(number))
        assert {k: v.item() for k, v in ours.items()} == pytest.approx(
            {k: v.item() for k, v in expected.items()}, rel=5e-3
        )


def test_bf16_trains_and_converts_much_as_fp32_does():
    bf16, mel = Compute.choose("cpu", "bf16"), SPEC.analyse(voice(0.5))
    gan = CycleGan(load_settings(overrides=["gan.width=4"]).gan, bf16)
    assert all(loss.isfinite() for loss in gan.step(0, *torch.randn(2, 1, 1, 80, 16)).values())
    generator = Generator(8)
    assert np.corrcoef(wrap(generator, bf16).convert(mel).ravel(), wrap(generator).convert(mel).ravel())[0, 1] > 0.995


def test_resumed_training_equals_uninterrupted_training(tmp_path):
    def run(steps, folder):
        torch.manual_seed(0)
        gan = CycleGan(load_settings(overrides=["gan.width=4"]).gan, CPU)
        train("GAN", lambda n: gan.step(n, *torch.randn(2, 1, 1, 80, 16)), gan.parts(), steps, tmp_path / folder)
        return gan.averaged.state_dict()

    run(2, "resumed")
    torch.testing.assert_close(run(4, "resumed"), run(4, "whole"), atol=0, rtol=0)


def test_divergence_collapse_and_an_erased_speaker_stop_the_run(tmp_path):
    with pytest.raises(AkvError, match="diverged"):
        train("GAN", lambda _: {"cycle": torch.tensor(np.nan)}, {}, 10, tmp_path)
    probes, flat = [SPEC.analyse(voice())], LinearWarp()
    assert collapse(wrap(flat), probes) is None
    flat.matrix.zero_()
    assert "varies 0.00 times" in collapse(wrap(flat), probes)
    with pytest.raises(AkvError, match="collapsed"):
        stop_if_erased({"young": {"people": 20, "speaker_eer_before": 0.1, "speaker_eer_after": 0.49}})


@pytest.mark.parametrize("frames", [1, 7, 19, 64, 65, 512, 513, 1500])
def test_any_length_converts_at_its_own_length_under_the_training_statistics(frames):
    mel, shift = np.random.default_rng(0).normal(-6, 1, (frames, 80)).astype(np.float32), LinearWarp()
    shift.offset.fill_(1)
    np.testing.assert_allclose(wrap(shift).convert(mel), mel + 2, atol=1e-5)
    assert wrap(Generator(4)).convert(mel).shape == mel.shape


def test_windows_join_without_a_seam():
    class WindowMean(torch.nn.Module):
        def forward(self, mel):
            return mel.mean().expand_as(mel)

    ramp = np.linspace(0, 10, 2000, dtype=np.float32)[:, None].repeat(80, 1)
    assert np.abs(np.diff(wrap(WindowMean()).convert(ramp), axis=0)).max() < 0.05


def test_griffin_lim_is_aligned_and_has_no_seam_between_blocks():
    samples = voice(20)
    mel = SPEC.analyse(samples)
    errors = np.abs(SPEC.analyse(GriffinLim(16, CPU.device).synthesise(mel)[: len(samples)]) - mel).mean(axis=1)
    assert errors.mean() < 0.15 and errors[BLOCK_FRAMES - 4 : BLOCK_FRAMES + 4].max() < np.quantile(errors, 0.995)


def test_only_the_paper_cuts_to_three_seconds():
    for conf, length in (("paper", 48000), ("small_cyclegan", 4800)):
        converter = Converter(None, load_settings(conf, ["vocoder.model=griffin-lim"]), CPU)
        assert len(converter.convert(voice(0.3), 20, "f")) == length


def test_the_warp_finds_a_known_difference_and_removes_it():
    def group(pitch, tract):
        clips = [voice(1, pitch, tract, seed) for seed in range(8)]
        mels = [SPEC.analyse(clip) for clip in clips]
        spectrum = np.concatenate([mel[speech_frames(mel)] for mel in mels]).mean(axis=0)
        return Voices(spectrum, np.mean([median_log_pitch(c) for c in clips]))

    source, target = group(250, 1.2), group(175, 1.0)
    warp = fit_warp([(source, target)], SPEC)
    assert (warp.tract, warp.pitch) == pytest.approx((1 / 1.2, 0.7), abs=0.04)
    matrix, offset = warp.affine(SPEC)
    converted = GriffinLim(32, CPU.device).synthesise(
        (SPEC.analyse(voice(2, 250, 1.2)) @ matrix + offset).astype(np.float32)
    )
    assert np.exp(median_log_pitch(converted)) == pytest.approx(175, rel=0.08)
