"""Change a waveform's pitch, formants, length and colour, with no vocoder.

Pitch-synchronous overlap-add (PSOLA) lays the voice's own periods out anew, and resampling then moves the formants.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import scipy.fft
import scipy.signal

from akv.conversion.pulses import STEP, UNVOICED_GAP, find_pulses
from akv.corpus.audio import RATE

COLOUR_HZ = np.geomspace(700, 700 + RATE / 2, 32) - 700  # evenly spaced in mels
PIECE_SECONDS = 20
FINENESS = 8  # grains are moved by these parts of a sample
REACH = 1.25  # in periods: the longest grain. Longer ones keep formants sharp, until the old pitch is heard in them
FULL_CHANGE = 0.25  # natural-log units: about the least that a child needs
RINGING = 1024  # samples of silence after a piece, so that its filtered end does not wrap round to its start


@dataclass(frozen=True, eq=False)
class Change:
    """Three factors, and a gain in natural-log units at each of COLOUR_HZ."""

    pitch: float = 1.0
    formants: float = 1.0
    duration: float = 1.0
    colour: np.ndarray = field(default_factory=lambda: np.zeros(len(COLOUR_HZ)))
    reach: float = REACH

    @property
    def strength(self) -> float:
        """The share of any further correction that goes with it: little where there was little to change."""
        size = np.linalg.norm([*np.log([self.pitch, self.formants, self.duration]), self.colour.std()])
        return min(1.0, float(size) / FULL_CHANGE)

    def apply(self, samples: np.ndarray) -> np.ndarray:
        return np.concatenate([self._apply(piece) for piece in pieces(samples)])

    def _apply(self, samples: np.ndarray) -> np.ndarray:
        # Resampling will scale the pitch and the length along with the formants, so PSOLA allows for that.
        laid = _overlap_add(samples, self.pitch / self.formants, self.duration * self.formants, self.reach)
        size = scipy.fft.next_fast_len(len(laid) + RINGING)
        resized = round(size / self.formants)
        # Lower formants would leave the top of the band empty. Reading past the middle bin fills it, mirrored.
        spectrum = scipy.fft.fft(laid, size).take(np.arange(resized // 2 + 1), mode="wrap")
        spectrum *= np.exp(np.interp(scipy.fft.rfftfreq(resized, 1 / RATE), COLOUR_HZ, self.colour)) / self.formants
        return scipy.fft.irfft(spectrum, resized)[: round(len(samples) * self.duration)]


def mirrored_above(samples: np.ndarray, band: float) -> np.ndarray:
    """What lies above that share of the band is replaced as it is in a voice whose formants were lowered by as much."""

    def mirrored(piece: np.ndarray) -> np.ndarray:
        size = scipy.fft.next_fast_len(len(piece) + RINGING, real=True)
        spectrum = scipy.fft.rfft(piece, size)
        edge = int(len(spectrum) * band)
        spectrum[edge:] = spectrum[edge : 2 * edge - len(spectrum) : -1].conj()
        return scipy.fft.irfft(spectrum, size)[: len(piece)]

    return samples if band == 1 else np.concatenate([mirrored(piece) for piece in pieces(samples)])


def pieces(samples: np.ndarray) -> Iterator[np.ndarray]:
    """A long clip is cut at quiet moments, so that any length converts in bounded memory."""
    length = PIECE_SECONDS * RATE
    while len(samples) > 2 * length:
        energies = np.square(samples[length // 2 : length]).reshape(-1, 2 * STEP).sum(axis=1)
        cut = length // 2 + (2 * int(energies.argmin()) + 1) * STEP
        yield samples[:cut]
        samples = samples[cut:]
    yield samples


def _grains(samples: np.ndarray, pitch: float, duration: float, reach: float) -> np.ndarray:
    """Four rows: where each grain's mark is, where it goes, and the grain's length to its left and right."""
    marks, voiced = find_pulses(samples)
    gaps = np.diff(marks, prepend=marks[0] - UNVOICED_GAP, append=marks[-1] + UNVOICED_GAP)
    midpoints, factors = ((marks[1:] + marks[:-1]) / 2).tolist(), np.where(voiced, pitch, 1)
    steps, place, length = (gaps[1:] / factors).tolist(), float(marks[0]), round(len(samples) * duration)
    places, nearest = [], []
    while place < length:
        places.append(place)
        nearest.append(bisect_left(midpoints, place / duration))
        place += steps[nearest[-1]]
    # A grain reaches to the neighbouring new marks, if they are near enough.
    sides = np.rint([gaps[:-1], gaps[1:]] / np.maximum(factors, 1 / reach))
    return np.array([marks[nearest], places, *sides[:, nearest]])


def _overlap_add(samples: np.ndarray, pitch: float, duration: float, reach: float) -> np.ndarray:
    marks, places, left, right = _grains(samples, pitch, duration, reach)
    margin, length = 2 * int(np.max([left, right], initial=UNVOICED_GAP)), round(len(samples) * duration)
    fine = scipy.signal.resample_poly(np.pad(samples, margin), FINENESS, 1)
    firsts, sizes = np.rint(places) + margin - left, (left + right).astype(int)
    starts = np.rint((firsts + marks - places) * FINENESS)
    # A row for each sample of each grain.
    grains = np.repeat(np.arange(len(sizes)), sizes)
    within = np.arange(len(grains)) - (sizes.cumsum() - sizes)[grains]
    from_mark = (within - left[grains]).astype(np.float32)
    sides = np.where(from_mark < 0, left[grains], right[grains]).astype(np.float32)
    window = 0.5 + 0.5 * np.cos(np.pi * from_mark / sides)
    windowed = window * fine[starts.astype(int)[grains] + FINENESS * within]
    laid = np.bincount(firsts.astype(int)[grains] + within, windowed, length + 2 * margin)
    return laid[margin : margin + length].astype(np.float32)
