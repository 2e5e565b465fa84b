"""The training-free converter: scale the vocal tract and the pitch, then match the mean spectrum."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from akv.conversion.mel import BANDS, MelSpec

ENVELOPE_WIDTH_HZ = 130  # smooths away harmonics up to a child's pitch
TRACT_FACTORS = np.exp(np.linspace(-0.35, 0.35, 57))
FORMANT_BAND_HZ = (900, 5500)  # the upper formants, which depend least on the vowel


def envelope(spec: MelSpec, hz: np.ndarray, width_hz: float | np.ndarray = ENVELOPE_WIDTH_HZ) -> np.ndarray:
    """Reads the smoothed spectrum at each of `hz`."""
    weights = np.exp(-0.5 * ((hz[:, None] - spec.centres) / width_hz) ** 2)
    return weights / weights.sum(axis=1, keepdims=True)


def _stretch(spec: MelSpec, factor: float) -> np.ndarray:
    """Moves what lies at f Hz to factor × f."""
    return np.stack([np.interp(spec.centres / factor, spec.centres, band) for band in np.eye(BANDS)], axis=1)


@dataclass(frozen=True)
class Voices:
    """What one group's speech is like on average."""

    spectrum: np.ndarray  # the mean log-mel of speech frames
    log_pitch: float  # NaN if nothing was voiced


@dataclass(frozen=True)
class Warp:
    tract: float
    pitch: float
    source_mean: np.ndarray
    target_mean: np.ndarray

    def affine(self, spec: MelSpec) -> tuple[np.ndarray, np.ndarray]:
        """The matrix and offset to apply to a log-mel as `mel @ matrix + offset`."""
        smooth = envelope(spec, spec.centres)
        harmonics = np.eye(BANDS) - smooth
        matrix = (_stretch(spec, self.tract) @ smooth + _stretch(spec, self.pitch) @ harmonics).T
        return matrix, smooth @ (self.target_mean - self.source_mean @ matrix)

    def inverse(self) -> Warp:
        return Warp(1 / self.tract, 1 / self.pitch, self.target_mean, self.source_mean)


def fit_tract(source: np.ndarray, target: np.ndarray, spec: MelSpec) -> float:
    """The factor that best lines up the formants of two long-term spectra."""
    hz = spec.centres[(spec.centres > FORMANT_BAND_HZ[0]) & (spec.centres < FORMANT_BAND_HZ[1])]
    # A kernel narrower than the bands' spacing would blur more between bands than on them, and favour some factors.
    widths = np.hypot(ENVELOPE_WIDTH_HZ, np.gradient(hz))[:, None]
    trend = np.vander(np.arange(len(hz)), 2)
    untilted = np.eye(len(hz)) - trend @ np.linalg.pinv(trend)

    def formants(spectrum: np.ndarray, factor: float) -> np.ndarray:
        shape = untilted @ envelope(spec, hz / factor, widths / factor) @ spectrum
        return shape / (np.linalg.norm(shape) + 1e-6)

    def agreement(factor: float) -> float:
        # Each side moves half way, so that the estimate is the same in both directions.
        return float(formants(source, factor**0.5) @ formants(target, factor**-0.5))

    return float(max(TRACT_FACTORS, key=agreement))


def fit_warp(groups: Sequence[tuple[Voices, Voices]], spec: MelSpec) -> Warp:
    """The mean over (source, target) groups, one for each sex, so that the mix of sexes is not taken for age."""
    return Warp(
        tract=float(np.exp(np.mean([np.log(fit_tract(a.spectrum, b.spectrum, spec)) for a, b in groups]))),
        pitch=float(np.exp(np.mean(np.nan_to_num([b.log_pitch - a.log_pitch for a, b in groups])))),
        source_mean=np.mean([source.spectrum for source, _ in groups], axis=0),
        target_mean=np.mean([target.spectrum for _, target in groups], axis=0),
    )
