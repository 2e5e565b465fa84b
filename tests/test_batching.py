"""What a GPU runs, on the CPU: every batch must give each clip the result that it gets alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import voice, write_hifigan

from akv.conversion.converter import Converter
from akv.conversion.griffin_lim import GriffinLim
from akv.conversion.hifigan import HifiGan
from akv.conversion.hifigan_formats import read_checkpoint
from akv.conversion.mel import MelSpec
from akv.conversion.mel_converter import MelConverter
from akv.conversion.networks import CorrectedWarp, Generator, LinearWarp
from akv.nn.batching import StepBatches, bucket, in_batches
from akv.nn.compute import Compute
from akv.nn.training import train
from akv.settings import load_settings

ALONE = Compute.choose("cpu", "fp32")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


@pytest.fixture(params=DEVICES)
def together(request):
    return replace(Compute.choose(request.param, "fp32"), batch_seconds=100)


def random_mels(*lengths):
    return [np.random.default_rng(frames).standard_normal((frames, 80), np.float32) for frames in lengths]


def on(compute, arrays):
    return [torch.from_numpy(array).to(compute.device) for array in arrays]


def test_batches_keep_the_order_and_the_limit_and_buckets_are_few():
    sizes = np.random.default_rng(0).integers(1, 30, 300).tolist()
    batches = list(in_batches(sizes, float, 25))
    assert [size for batch in batches for size in batch] == sizes and len(batches) < len(sizes)
    assert all(len(batch) == 1 or len(batch) * max(batch) <= 25 for batch in batches)
    assert all(length <= bucket(length) <= length * 1.125 for length in range(1, 5000))
    assert len({bucket(length) for length in range(1025, 2049)}) == 8


@pytest.mark.parametrize("batch_seconds", [0, 4])
def test_clips_are_read_only_a_little_ahead_and_an_error_reaches_the_caller(batch_seconds):
    compute, clips = replace(ALONE, batch_seconds=batch_seconds), iter(range(1000))
    results = compute.batched(lambda batch: [1 / (5 - clip) for clip in batch], clips, lambda _: 1)
    assert next(results) == 1 / 5 and next(clips) < 500
    with pytest.raises(ZeroDivisionError):
        list(results)


@pytest.mark.parametrize("spec", [MelSpec(), MelSpec(22050, padding=384)])
def test_mels(together, spec):
    clips = [voice(seconds) for seconds in (0.25, 0.777, 1.024)] + [np.tile(voice(), 34)]
    for clip, mel in zip(clips, spec.analyse_batch(clips, together.device), strict=True):
        np.testing.assert_allclose(np.exp(mel.cpu().numpy()), np.exp(spec.analyse(clip)), atol=1e-5, rtol=1e-4)


def test_conversion(together):
    torch.manual_seed(0)
    network, statistics = CorrectedWarp(8, LinearWarp()), np.full((2, 80), [[-1], [2]], np.float32)
    network.correction = Generator(8)
    for weight in network.parameters():
        weight.data += 0.02 * torch.randn_like(weight)  # or the norms' scales and shifts would be 1 and 0
    mels = random_mels(3, 17, 64, 90, 601)
    expected = [MelConverter(network, *statistics, ALONE).convert(mel) for mel in mels]
    names = list(network.state_dict())
    converter = MelConverter(together.place(network), *statistics, together)
    for mel, alone in zip(converter.convert_batch(on(together, mels)), expected, strict=True):
        np.testing.assert_allclose(mel.cpu(), alone, atol=2e-3)
    assert list(network.state_dict()) == names


@pytest.mark.parametrize("speechbrain", [True, False])
def test_hifigan(tmp_path, together, speechbrain):
    write_hifigan(tmp_path / "v", speechbrain)
    checkpoint, mels = read_checkpoint(str(tmp_path / "v")), random_mels(1, 2, 33, 40, 530)
    for mel, samples in zip(mels, HifiGan(checkpoint, together, "v").synthesise_batch(on(together, mels)), strict=True):
        np.testing.assert_allclose(samples.cpu(), HifiGan(checkpoint, ALONE, "v").synthesise(mel), atol=1e-5)


def test_griffin_lim(together):
    mels = [MelSpec().analyse(clip) for clip in (voice(0.3), voice(1), np.tile(voice(), 17))]
    for mel, samples in zip(mels, GriffinLim(3, together.device).synthesise_batch(on(together, mels)), strict=True):
        np.testing.assert_allclose(samples.cpu(), GriffinLim(3, ALONE.device).synthesise(mel), atol=1e-3)


def test_each_clip_of_a_batch_goes_through_its_own_converter(together):
    settings = load_settings("small_cyclegan", ["vocoder.model=griffin-lim", "vocoder.iterations=2"])
    converters = Converter(None, settings, ALONE), Converter(None, settings, together)
    for converter in converters:
        for name, shift in (("young", -1), ("old", -2)):
            warp = LinearWarp()
            warp.offset.fill_(shift)
            statistics = np.zeros(80, np.float32), np.ones(80, np.float32)
            converter.sources[name] = MelConverter(converter.compute.place(warp), *statistics, converter.compute)
    clips = [voice(0.3 + 0.1 * seed, seed=seed) for seed in range(5)]
    labels = [(20, "f"), (70, "m"), (45, "f"), (None, None), (21, "m")]
    for converter in converters:
        for clip, own, samples in zip(clips, labels, converter.convert_all(iter(clips), iter(labels)), strict=True):
            np.testing.assert_allclose(samples, converters[0].convert(clip, *own), atol=1e-3)


def test_each_step_gets_its_own_batch_wherever_training_resumes():
    batches = StepBatches(lambda number: [number, -number], 200, ALONE.device)
    assert [batches[number].tolist() for number in range(37, 200)] == [[n, -n] for n in range(37, 200)]
    batches.close()


def test_raising_steps_keeps_the_finished_checkpoint_and_no_other(tmp_path, monkeypatch):
    def run(steps, fails_at=None):
        train("GAN", lambda number: {"loss": torch.tensor(1 / (number != fails_at))}, {}, steps, tmp_path)
        return sorted(int(path.stem.removeprefix("step")) for path in tmp_path.iterdir())

    monkeypatch.setattr("akv.nn.training.CHECKPOINT_SECONDS", -1)
    assert run(25) == [25]
    with pytest.raises(ZeroDivisionError):
        run(60, fails_at=45)
    assert run(60) == [25, 60] and run(25, fails_at=0) == [25, 60]
