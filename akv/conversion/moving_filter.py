"""Apply a change of the log-mel to the waveform itself, which keeps its phase and needs no vocoder."""

import torch
from torch import Tensor

OVERLAP = 4
MOST_GAIN = 3.0  # natural-log units


def spectrogram(signal: Tensor, size: int) -> Tensor:
    """Bins by frames."""
    window = torch.hann_window(size, device=signal.device)
    return torch.stft(signal, size, size // OVERLAP, window=window, pad_mode="constant", return_complex=True)


def filtered(spectrum: Tensor, log_gains: Tensor, spread: Tensor, length: int) -> Tensor:
    """`log_gains` is frames by bands, and `spread` takes bands to bins."""
    size = 2 * (len(spectrum) - 1)
    gains = (log_gains.clamp(-MOST_GAIN, MOST_GAIN) @ spread.to(log_gains.device)).exp()
    window = torch.hann_window(size, device=spectrum.device)
    return torch.istft(spectrum * gains.T, size, size // OVERLAP, window=window, length=length)
