"""What changes in a voice with age, measured on audio alone. Each is a logarithm, so a difference is a factor."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import scipy.fft
from scipy.signal import find_peaks

from akv.conversion.mel import MelSpec, speech_frames
from akv.conversion.mixture import fit_mixture
from akv.conversion.psola import COLOUR_HZ
from akv.conversion.pulses import track_periods
from akv.conversion.warp import envelope
from akv.corpus.audio import RATE

SPEC = MelSpec()
SYLLABLE_BANDS = slice(8, 45)  # 300 to 2,000 Hz, where vowels are loud
SYLLABLE_RISE, SYLLABLE_RANGE = 0.25, 3.0  # natural-log units
COUNTED_SHARE = 0.8  # of a known change of tempo: in slower speech the count finds more peaks
FORMANT_HZ = np.geomspace(1000, 5700, 32) - 700
SMOOTHING_HZ = 200  # any narrower, and a child's harmonics pass for formants
LOG_FORMANT_FACTORS = np.linspace(-0.45, 0.45, 37)
CEPSTRA, GAUSSIANS = 10, 24


def log_pitch(samples: np.ndarray) -> float:
    """NaN if nothing is voiced."""
    periods = track_periods(samples)
    return float(np.log(RATE / np.median(periods[periods > 0]))) if periods.any() else np.nan


def log_syllable_time(mel: np.ndarray) -> float:
    """From the first speech to the last, pauses included, divided by the number of peaks of loudness."""
    spoken = np.flatnonzero(speech_frames(mel))
    level = np.log(np.exp(mel[spoken[0] : spoken[-1] + 1, SYLLABLE_BANDS]).sum(axis=1))
    peaks, _ = find_peaks(np.maximum(level, np.quantile(level, 0.95) - SYLLABLE_RANGE), prominence=SYLLABLE_RISE)
    return float(np.log(len(level) / (len(peaks) + 1))) / COUNTED_SHARE


def colour(mel: np.ndarray) -> np.ndarray:
    """The smoothed mean spectrum of speech at COLOUR_HZ, less its level."""
    spectrum = _smoothing() @ mel[speech_frames(mel)].mean(axis=0)
    return spectrum - spectrum.mean()


@cache
def _smoothing() -> np.ndarray:
    return envelope(SPEC, COLOUR_HZ, np.gradient(COLOUR_HZ)[:, None])


def moving_spectra(mel: np.ndarray) -> np.ndarray:
    """Every other frame of speech, less their mean, which holds the microphone."""
    speech = mel[speech_frames(mel)]
    return (speech - speech.mean(axis=0))[::2]


@cache
def _cepstral_readers() -> np.ndarray:
    """For each factor, the matrix that reads cepstra from a mel as if its formants were divided by that factor."""
    widths = np.hypot(SMOOTHING_HZ, np.gradient(FORMANT_HZ) / 2)[:, None]
    readers = np.array([envelope(SPEC, FORMANT_HZ * f, widths * f) for f in np.exp(LOG_FORMANT_FACTORS)])
    return scipy.fft.dct(readers, norm="ortho", axis=1)[:, 1 : CEPSTRA + 1].swapaxes(1, 2)


def _whitened_cepstra(spectra: np.ndarray, factors: int | slice = slice(None)) -> np.ndarray:
    """Whitened, or a factor that merely shrinks the cepstra would be the likeliest."""
    cepstra = spectra @ _cepstral_readers()[factors]
    variances, axes = np.linalg.eigh(cepstra.mT @ cepstra / len(spectra))
    return cepstra @ (axes / np.sqrt(np.maximum(variances, 1e-6))[..., None, :]) @ axes.mT


def log_formants(voices: Sequence[np.ndarray], reference: Sequence[int], seed: int) -> np.ndarray:
    """How high each voice's formants lie, from its `moving_spectra`: vocal-tract length normalisation.

    A mixture learns the sounds of the `reference` voices, and each voice gets the factor under which it is likeliest.
    The second round learns from every voice as normalised by the first, so that the mixture has one length of tract.
    """
    best = dict.fromkeys(reference, len(LOG_FORMANT_FACTORS) // 2)
    for _ in range(2):
        frames = np.concatenate([_whitened_cepstra(voices[number], factor) for number, factor in best.items()])
        if len(frames) < GAUSSIANS:
            return np.full(len(voices), np.nan)
        mixture = fit_mixture(frames, GAUSSIANS, seed)
        for number, spectra in enumerate(voices):
            scores = mixture.score_samples(_whitened_cepstra(spectra).reshape(-1, CEPSTRA))
            best[number] = int(scores.reshape(len(LOG_FORMANT_FACTORS), -1).sum(axis=1).argmax())
    return LOG_FORMANT_FACTORS[[best[number] for number in range(len(voices))]]
