"""Pitch by autocorrelation: coarse, but enough for a clip's median."""

import numpy as np
import scipy.fft

from akv.corpus.audio import RATE

FRAME, HOP = 640, 320
LOWEST_HZ, HIGHEST_HZ = 65, 500
VOICED_CORRELATION = 0.45
FRAMES_AT_ONCE = 2048


def voiced_pitches(samples: np.ndarray) -> np.ndarray:
    """The pitch in Hz of each voiced 20 ms step."""
    frames = np.lib.stride_tricks.sliding_window_view(samples, FRAME)[::HOP]
    shortest, longest = RATE // HIGHEST_HZ, RATE // LOWEST_HZ
    pitches, energies = [], []
    for start in range(0, len(frames), FRAMES_AT_ONCE):
        block = frames[start : start + FRAMES_AT_ONCE]
        spectrum = scipy.fft.rfft(block - block.mean(axis=1, keepdims=True), 1024)
        correlation = scipy.fft.irfft(spectrum.real**2 + spectrum.imag**2)[:, :longest]
        # Peaks count only once the correlation has left the lobe around lag zero.
        candidates = np.where(np.logical_or.accumulate(correlation < 0, axis=1), correlation, 0)[:, shortest:]
        voiced = candidates.max(axis=1) > VOICED_CORRELATION * correlation[:, 0]
        pitches.append(RATE / (shortest + candidates.argmax(axis=1)[voiced]))
        energies.append(correlation[voiced, 0])
    energy = np.concatenate(energies)
    return np.concatenate(pitches)[energy > 0.003 * np.quantile(energy, 0.95)] if len(energy) else np.zeros(0)


def median_log_pitch(samples: np.ndarray) -> float:
    """NaN if nothing is voiced."""
    pitches = voiced_pitches(samples)
    return float(np.log(np.median(pitches))) if len(pitches) else np.nan
