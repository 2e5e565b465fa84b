"""Stage 3: fit one source domain's network on the training set's mels."""

import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import distributed

from akv.conversion.gan import CycleGan
from akv.conversion.mel_converter import MelConverter
from akv.conversion.mel_store import MelStore
from akv.conversion.method import Fitting
from akv.conversion.networks import LinearWarp
from akv.conversion.warp import Warp, fit_warp
from akv.errors import AkvError
from akv.files import write_json
from akv.nn.batching import StepBatches
from akv.nn.training import History, Losses, train
from akv.progress import note
from akv.tensors import write_tensors

PROBE_CLIPS, PROBE_FRAMES = 16, 512
MIN_TRACKING, MIN_SPREAD, MAX_SPREAD = 0.3, 0.25, 4.0


def _standardised(warp: Warp, mels: MelStore) -> LinearWarp:
    matrix, offset = warp.affine(mels.spec)
    layer = LinearWarp()
    layer.matrix.copy_(torch.from_numpy((mels.deviation[:, None] * matrix / mels.deviation).T))
    layer.offset.copy_(torch.from_numpy((mels.mean @ matrix + offset - mels.mean) / mels.deviation)[:, None])
    return layer


def collapse(converter: MelConverter, probes: list[np.ndarray]) -> str | None:
    """Why the converter's output is not speech that follows its input, if it is not."""
    outputs = [converter.convert(mel) for mel in probes]
    if not all(np.isfinite(mel).all() for mel in outputs):
        return "its output is not finite"
    before, after = (np.concatenate([mel - mel.mean(axis=0) for mel in mels]) for mels in (probes, outputs))
    spread = after.std() / before.std()
    if not MIN_SPREAD < spread < MAX_SPREAD:
        return f"its output varies {spread:.2f} times as much as its input"
    tracking = np.corrcoef(before.mean(axis=1), after.mean(axis=1))[0, 1]
    return None if tracking > MIN_TRACKING else f"its loudness does not follow the input's (correlation {tracking:.2f})"


def _train_gan(
    gan: CycleGan, name: str, groups: list[tuple[list[str], list[str]]], mels: MelStore, seed: int, checkpoints: Path
) -> History:
    options, rank = gan.options, distributed.get_rank() if distributed.is_initialized() else 0
    choices = [(utterance, targets) for sources, targets in groups for utterance in sources]

    def draw(number: int) -> list[list[np.ndarray]]:
        rng = np.random.default_rng([seed, rank, number])
        crops = []
        for choice in rng.integers(len(choices), size=options.batch):
            source, targets = choices[choice]
            pair = (source, targets[rng.integers(len(targets))])
            crops.append([mels.crop(key, options.crop_frames, options.speech_crops, rng) for key in pair])
        return crops

    with closing(StepBatches(draw, options.steps, gan.compute.device)) as batches:

        def step(number: int) -> Losses:
            batch = batches[number]
            return gan.step(number, batch[:, :1], batch[:, 1:])

        return train(f"CycleGAN {name}", step, gan.parts(), options.steps, checkpoints, writer=rank == 0)


def fit_mel_warps(fitting: Fitting, mels: MelStore) -> list[LinearWarp]:
    """From the source to the target, and back."""
    rng, by_sex = np.random.default_rng(fitting.settings.seed), fitting.by_sex().values()
    warp = fit_warp([(mels.voices(source, rng), mels.voices(target, rng)) for source, target in by_sex], mels.spec)
    note(f"{fitting.name}: the warp scales formants by {warp.tract:.2f} and pitch by {warp.pitch:.2f}")
    return [_standardised(warp, mels), _standardised(warp.inverse(), mels)]


def train_generator(fitting: Fitting, mels: MelStore, warps: list[LinearWarp]) -> torch.nn.Module | None:
    """From the source to the target. Under torchrun, only the first process gets it."""
    settings, compute = fitting.settings, fitting.compute
    if "RANK" in os.environ and settings.gan.processes > 1:  # under torchrun
        if compute.device.type == "cuda":
            if settings.gan.processes > (count := torch.cuda.device_count()):
                raise AkvError(f"gan.processes is {settings.gan.processes}, but this job has {count} GPU(s)")
            compute = replace(compute, device=torch.device("cuda", int(os.environ["LOCAL_RANK"])))
            torch.cuda.set_device(compute.device)
        distributed.init_process_group("nccl" if compute.device.type == "cuda" else "gloo")
    torch.manual_seed(settings.seed)
    gan = CycleGan(settings.gan, compute, warps)
    groups = list(fitting.by_sex().values()) if settings.gan.match_sex else [(fitting.source, fitting.target)]
    history = _train_gan(gan, fitting.name, groups, mels, settings.seed, fitting.checkpoints)
    if distributed.is_initialized():
        rank = distributed.get_rank()
        distributed.destroy_process_group()
        if rank:
            return None
    write_json(fitting.out / f"{fitting.name}.losses.json", history)
    return gan.averaged


def checked_converter(network: torch.nn.Module, fitting: Fitting, mels: MelStore) -> MelConverter:
    """Unless it has collapsed."""
    converter = MelConverter(network, mels.mean, mels.deviation, fitting.compute)
    keys = np.random.default_rng(fitting.settings.seed).permutation(fitting.source)[:PROBE_CLIPS]
    probes = [mels.load(key)[:PROBE_FRAMES] for key in keys]
    if fitting.settings.conversion.stop_on_collapse and (reason := collapse(converter, probes)):
        raise AkvError(
            f"the converter for '{fitting.name}' has collapsed or is barely trained: {reason}. "
            "Raise gan.steps, lower the learning rates, or set conversion.method=psola"
        )
    return converter


def save_network(network: torch.nn.Module, fitting: Fitting, mels: MelStore) -> None:
    write_tensors(fitting.path, checked_converter(network, fitting, mels).arrays())
