"""The training-free converter: scale the vocal tract and the pitch, as one linear map of a log-mel frame."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from akv.conversion.mel import BANDS, MelSpec, speech_frames

ENVELOPE_WIDTH_HZ = 130  # smooths away harmonics up to a child's pitch
TRACT_FACTORS = np.exp(np.linspace(-0.35, 0.35, 71))
FORMANT_BAND_HZ = (300, 4500)


def _envelope(spec: MelSpec) -> np.ndarray:
    weights = np.exp(-0.5 * ((spec.centres[:, None] - spec.centres) / ENVELOPE_WIDTH_HZ) ** 2)
    return weights / weights.sum(axis=1, keepdims=True)


def _stretch(spec: MelSpec, factor: float) -> np.ndarray:
    """Moves what lies at f Hz to factor × f."""
    return np.stack([np.interp(spec.centres / factor, spec.centres, band) for band in np.eye(BANDS)], axis=1)


@dataclass(frozen=True)
class Warp:
    tract: float
    pitch: float

    def matrix(self, spec: MelSpec) -> np.ndarray:
        """Apply as `mel @ matrix`."""
        envelope = _envelope(spec)
        harmonics = np.eye(BANDS) - envelope
        return (_stretch(spec, self.tract) @ envelope + _stretch(spec, self.pitch) @ harmonics).T.astype(np.float32)

    def inverse(self) -> "Warp":
        return Warp(1 / self.tract, 1 / self.pitch)


def speech_covariance(mels: Iterable[np.ndarray]) -> np.ndarray:
    """How bands vary together within clips. This follows the formants, and a fixed channel does not touch it."""
    total = np.zeros((BANDS, BANDS))
    for mel in mels:
        frames = mel[speech_frames(mel)]
        frames = frames - frames.mean(axis=0)
        total += frames.T @ frames / len(frames)
    return total


def fit_tract(source: np.ndarray, target: np.ndarray, spec: MelSpec) -> float:
    """The factor that best aligns two speech covariances."""
    envelope = _envelope(spec)
    bands = (spec.centres > FORMANT_BAND_HZ[0]) & (spec.centres < FORMANT_BAND_HZ[1])

    def pattern(covariance: np.ndarray, factor: float) -> np.ndarray:
        view = (_stretch(spec, factor) @ envelope)[bands]
        view = view - view.mean(axis=0)  # loudness says nothing of the vocal tract
        seen = view @ covariance @ view.T
        return seen / np.sqrt(np.outer(np.diag(seen), np.diag(seen)))

    wanted = pattern(target, 1.0)
    return float(min(TRACT_FACTORS, key=lambda factor: np.square(pattern(source, factor) - wanted).sum()))
