"""The training-free converter: scale the vocal tract and the pitch, then match the mean spectrum."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from akv.conversion.mel import BANDS, MelSpec

ENVELOPE_WIDTH_HZ = 130  # smooths away harmonics up to a child's pitch
TRACT_FACTORS = np.exp(np.linspace(-0.35, 0.35, 29))
FORMANT_BAND_HZ = (900, 5500)  # the upper formants, which depend least on the vowel


def _envelope(spec: MelSpec) -> np.ndarray:
    weights = np.exp(-0.5 * ((spec.centres[:, None] - spec.centres) / ENVELOPE_WIDTH_HZ) ** 2)
    return weights / weights.sum(axis=1, keepdims=True)


def _stretch(spec: MelSpec, factor: float) -> np.ndarray:
    """Moves what lies at f Hz to factor × f."""
    return np.stack([np.interp(spec.centres / factor, spec.centres, band) for band in np.eye(BANDS)], axis=1)


@dataclass(frozen=True)
class Voices:
    """A sample of one group's speech."""

    frames: np.ndarray
    log_pitch: float  # NaN if nothing was voiced


@dataclass(frozen=True)
class Warp:
    tract: float
    pitch: float
    source_mean: np.ndarray
    target_mean: np.ndarray

    def affine(self, spec: MelSpec) -> tuple[np.ndarray, np.ndarray]:
        """The matrix and offset to apply to a log-mel as `mel @ matrix + offset`."""
        envelope = _envelope(spec)
        harmonics = np.eye(BANDS) - envelope
        matrix = (_stretch(spec, self.tract) @ envelope + _stretch(spec, self.pitch) @ harmonics).T
        return matrix, envelope @ (self.target_mean - self.source_mean @ matrix)

    def inverse(self) -> "Warp":
        return Warp(1 / self.tract, 1 / self.pitch, self.target_mean, self.source_mean)


def fit_tract(source: np.ndarray, target: np.ndarray, spec: MelSpec) -> float:
    """The factor at which each group's frames find their best matches in the other."""
    bands = (spec.centres > FORMANT_BAND_HZ[0]) & (spec.centres < FORMANT_BAND_HZ[1])
    trend = np.vander(np.arange(bands.sum()), 2)
    formants = (np.eye(bands.sum()) - trend @ np.linalg.pinv(trend)) @ _envelope(spec)[bands]  # no level or tilt

    def shapes(frames: np.ndarray, factor: float) -> np.ndarray:
        seen = frames @ (formants @ _stretch(spec, factor)).T.astype(np.float32)
        return seen / (np.linalg.norm(seen, axis=1, keepdims=True) + 1e-6)

    def agreement(factor: float) -> float:
        # Each side moves half way, so that the blur of interpolation favours neither.
        cosines = shapes(source, factor**0.5) @ shapes(target, factor**-0.5).T
        return float(cosines.max(axis=0).mean() + cosines.max(axis=1).mean())

    return float(max(TRACT_FACTORS, key=agreement))


def fit_warp(groups: Sequence[tuple[Voices, Voices]], spec: MelSpec) -> Warp:
    """The mean over (source, target) groups, one for each sex, so that the mix of sexes is not taken for age."""
    return Warp(
        tract=float(np.exp(np.mean([np.log(fit_tract(a.frames, b.frames, spec)) for a, b in groups]))),
        pitch=float(np.exp(np.mean(np.nan_to_num([b.log_pitch - a.log_pitch for a, b in groups])))),
        source_mean=np.mean([source.frames.mean(axis=0) for source, _ in groups], axis=0),
        target_mean=np.mean([target.frames.mean(axis=0) for _, target in groups], axis=0),
    )
