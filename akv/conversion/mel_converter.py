"""Run a network on mels of any length."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from akv.conversion.mel import HOP
from akv.conversion.networks import TIME_STRIDE
from akv.conversion.winograd import Conv5x5
from akv.corpus.audio import RATE
from akv.nn.batching import bucket, in_batches
from akv.nn.compute import Compute
from akv.nn.frozen import freeze
from akv.nn.padding import allow_padding, padded
from akv.pretrained import load_exactly
from akv.tensors import read_tensors, under

WINDOW_FRAMES, FADE_FRAMES = 512, 64
MIN_FRAMES = 16
LEAST_BUCKET = 32


def freeze_generator(network: torch.nn.Module, compute: Compute) -> torch.nn.Module:
    for layer in network.modules():
        if isinstance(layer, Conv5x5) and compute.device.type == "cpu":
            layer.fix_kernels(compute.dtype)
    return freeze(network, compute)


def _windows(frames: int) -> list[slice]:
    """Equal windows that overlap, so that any length converts in bounded memory."""
    count = max(1, -(-(frames - FADE_FRAMES) // (WINDOW_FRAMES - FADE_FRAMES)))
    starts = np.linspace(0, frames - FADE_FRAMES, count + 1).astype(int).tolist()
    return [slice(start, following + FADE_FRAMES) for start, following in pairwise(starts)]


def _mirrored(mel: Tensor) -> Tensor:
    """Extended to a length that the generator takes."""
    frames = max(MIN_FRAMES, len(mel) + -len(mel) % TIME_STRIDE)
    while (missing := frames - len(mel)) > 0:
        mel = torch.cat([mel, mel[-missing:].flip(0)])
    return mel


def _faded(windows: list[Tensor]) -> Tensor:
    if len(windows) == 1:
        return windows[0]
    fade = torch.linspace(0, 1, FADE_FRAMES, device=windows[0].device)[:, None]
    for earlier, later in pairwise(windows):
        later[:FADE_FRAMES] = earlier[-FADE_FRAMES:].lerp(later[:FADE_FRAMES], fade)
    return torch.cat([*(window[:-FADE_FRAMES] for window in windows[:-1]), windows[-1]])


@dataclass(frozen=True)
class MelConverter:
    """A network on standardised mels, with the statistics that it was trained under."""

    network: torch.nn.Module
    mean: np.ndarray
    deviation: np.ndarray
    compute: Compute

    def __post_init__(self) -> None:
        if self.compute.batch_seconds:
            allow_padding(self.network)

    def arrays(self) -> dict[str, np.ndarray]:
        weights = {f"network.{name}": tensor.cpu().numpy() for name, tensor in self.network.state_dict().items()}
        return {**weights, "mean": self.mean, "deviation": self.deviation}

    @classmethod
    def load(cls, path: Path, network: torch.nn.Module, compute: Compute) -> MelConverter:
        arrays = read_tensors(path)
        load_exactly(network, {name: torch.from_numpy(w) for name, w in under("network.", arrays).items()}, path)
        return cls(freeze_generator(network, compute), arrays["mean"], arrays["deviation"], compute)

    @cached_property
    def _statistics(self) -> Tensor:
        return torch.tensor(np.stack([self.mean, self.deviation]), dtype=torch.float32, device=self.compute.device)

    def _together(self, windows: list[Tensor]) -> list[Tensor]:
        (mean, deviation), inputs = self._statistics, [_mirrored(window) for window in windows]
        batch = pad_sequence(inputs, batch_first=True)
        if len(inputs) > 1:
            batch = F.pad(batch, (0, 0, 0, bucket(batch.shape[1], LEAST_BUCKET) - batch.shape[1]))
        standard = ((batch - mean) / deviation).mT.contiguous()[:, None]
        with self.compute.autocast(), padded(lambda frames: [len(own) * frames // batch.shape[1] for own in inputs]):
            converted = self.network(standard)[:, 0].float().mT * deviation + mean
        return [own[: len(window)] for own, window in zip(converted, windows)]

    @torch.inference_mode()
    def convert_batch(self, mels: Sequence[Tensor]) -> list[Tensor]:
        """Frames by bands, on the device."""
        windows = [[mel[span] for span in _windows(len(mel))] for mel in mels]
        limit = 1.25 * self.compute.batch_seconds * RATE / HOP  # generous, as windows overlap
        batches = in_batches(chain.from_iterable(windows), len, limit)
        converted = chain.from_iterable(map(self._together, batches))
        return [_faded(list(islice(converted, len(own)))) for own in windows]

    def convert(self, mel: np.ndarray) -> np.ndarray:
        return self.convert_batch([torch.tensor(mel, dtype=torch.float32, device=self.compute.device)])[0].cpu().numpy()
