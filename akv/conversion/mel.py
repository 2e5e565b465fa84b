"""Log-mel spectrograms. A vocoder works only on the mel that it was trained on, so each supplies its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.fft
import scipy.sparse

from akv.corpus.audio import RATE, resample

BANDS, FFT, HOP = 80, 1024, 256
FLOOR = 1e-5
FRAMES_AT_ONCE = 2048
SPEECH_RANGE = 2.5  # natural-log units below the loud frames: about 22 dB
WINDOW = np.hanning(FFT + 1)[:-1].astype(np.float32)

# Slaney's scale is linear up to 1 kHz (15 mels) and logarithmic above.
_HZ_PER_MEL, _KNEE_MEL, _LOG_STEP = 200 / 3, 15, np.log(6.4) / 27


def _to_mel(hz: float) -> float:
    return hz / _HZ_PER_MEL if hz < 1000 else _KNEE_MEL + np.log(hz / 1000) / _LOG_STEP


@dataclass(frozen=True)
class MelSpec:
    """The defaults are the paper's."""

    rate: int = RATE
    low: float = 0.0
    high: float = 8000.0
    padding: int = FFT // 2

    @cached_property
    def edges(self) -> np.ndarray:
        mels = np.linspace(_to_mel(self.low), _to_mel(self.high), BANDS + 2)
        return np.where(mels < _KNEE_MEL, mels * _HZ_PER_MEL, 1000 * np.exp((mels - _KNEE_MEL) * _LOG_STEP))

    @property
    def centres(self) -> np.ndarray:
        return self.edges[1:-1]

    @cached_property
    def filters(self) -> np.ndarray:
        """Triangles of unit area, bands by FFT bins."""
        hz = np.fft.rfftfreq(FFT, 1 / self.rate)
        corners = np.lib.stride_tricks.sliding_window_view(self.edges, 3)
        return np.array([np.interp(hz, c, [0, 2 / (c[2] - c[0]), 0]) for c in corners], dtype=np.float32)

    @cached_property
    def _sparse_filters(self) -> scipy.sparse.csr_array:
        # Besides being sparse, this keeps NumPy's BLAS threads from competing with PyTorch's.
        return scipy.sparse.csr_array(self.filters)

    def analyse(self, samples: np.ndarray) -> np.ndarray:
        """Frames by bands, from 16 kHz samples."""
        padded = np.pad(resample(samples, RATE, self.rate), self.padding, mode="reflect")
        frames = np.lib.stride_tricks.sliding_window_view(padded, FFT)[::HOP]
        blocks = (frames[start : start + FRAMES_AT_ONCE] for start in range(0, len(frames), FRAMES_AT_ONCE))
        spectra = (np.abs(scipy.fft.rfft(block * WINDOW)) for block in blocks)
        magnitudes = np.concatenate([(self._sparse_filters @ spectrum.T).T for spectrum in spectra])
        return np.log(np.maximum(magnitudes, FLOOR))


def speech_frames(mel: np.ndarray) -> np.ndarray:
    level = np.log(np.exp(mel).sum(axis=1))
    return level > np.quantile(level, 0.95) - SPEECH_RANGE
