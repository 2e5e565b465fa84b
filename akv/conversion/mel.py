"""Log-mel spectrograms. A vocoder works only on the mel that it was trained on, so each supplies its own.

PyTorch and librosa are slow to import, so they wait until they are needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

import numpy as np

from akv.corpus.audio import RATE, resample

if TYPE_CHECKING:
    import torch
    from torchaudio.transforms import MelSpectrogram

BANDS, FFT, HOP = 80, 1024, 256
FLOOR = 1e-5
FRAMES_AT_ONCE = 2048
SPEECH_RANGE = 2.5  # natural-log units below the loud frames: about 22 dB


@cache
def _transform(spec: MelSpec, device: torch.device | str) -> MelSpectrogram:
    from torchaudio.transforms import MelSpectrogram

    bands = {"n_mels": BANDS, "f_min": spec.low, "f_max": spec.high, "norm": "slaney", "mel_scale": "slaney"}
    return MelSpectrogram(spec.rate, FFT, hop_length=HOP, power=1, center=False, **bands).to(device)


def interpolation(filters: torch.Tensor) -> torch.Tensor:
    """Takes a value for each band to a value for each FFT bin."""
    triangles = (filters / filters.amax(dim=0)).T.contiguous()
    return triangles / triangles.sum(dim=0).clamp(min=1e-8)


@dataclass(frozen=True)
class MelSpec:
    """The defaults are the paper's."""

    rate: int = RATE
    low: float = 0.0
    high: float = 8000.0
    padding: int = FFT // 2

    @cached_property
    def centres(self) -> np.ndarray:
        """Of the bands, in Hz."""
        from akv.compiled import load_librosa

        librosa = load_librosa()

        return librosa.mel_frequencies(BANDS + 2, fmin=self.low, fmax=self.high)[1:-1]

    @property
    def filters(self) -> torch.Tensor:
        """Triangles of unit area, FFT bins by bands."""
        return _transform(self, "cpu").mel_scale.fb

    @cached_property
    def spread(self) -> torch.Tensor:
        return interpolation(self.filters)

    def analyse_batch(self, clips: Sequence[np.ndarray], device: torch.device) -> list[torch.Tensor]:
        """Frames by bands for each clip of 16 kHz samples, computed and left on the device."""
        import torch

        from akv.nn.batching import bucket, stack_padded

        clips = [np.pad(resample(clip, RATE, self.rate), self.padding, mode="reflect") for clip in clips]
        counts = [(len(clip) - FFT) // HOP + 1 for clip in clips]
        frames = max(counts) if len(clips) == 1 else bucket(max(counts))
        samples, transform = stack_padded(clips, frames * HOP + FFT - 1, device), _transform(self, device)
        blocks = (
            samples[:, start * HOP : (start + FRAMES_AT_ONCE - 1) * HOP + FFT]
            for start in range(0, frames, FRAMES_AT_ONCE)
        )
        mels = torch.cat([transform(block).mT for block in blocks], dim=1).clamp_(min=FLOOR).log_()
        return [mel[:count] for mel, count in zip(mels, counts)]

    def analyse(self, samples: np.ndarray) -> np.ndarray:
        """Frames by bands, from 16 kHz samples."""
        import torch

        return self.analyse_batch([samples], torch.device("cpu"))[0].numpy()


def speech_frames(mel: np.ndarray) -> np.ndarray:
    level = np.log(np.exp(mel).sum(axis=1))
    return level > np.quantile(level, 0.95) - SPEECH_RANGE
