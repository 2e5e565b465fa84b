"""Where each period of the voice lies.

The pitch track follows Boersma (1993): peaks of the windowed autocorrelation, and the cheapest path through them.
Unlike YIN it says what is unvoiced, and it is far quicker than probabilistic YIN.
"""

import cmath
from functools import cache, lru_cache

import numpy as np
import scipy.fft

from akv.corpus.audio import RATE

FRAME, STEP, FFT = 640, 160, 1024
SHORTEST, LONGEST = RATE // 550, RATE // 60  # periods, in samples
CANDIDATES = 4
VOICING, QUIET = 0.45, 0.03  # the least correlation, and the least share of the peak level, of a voiced frame
OCTAVE_COST, JUMP_COST, SWITCH_COST = 0.02, 0.35, 0.14
UNVOICED_GAP = 120
REMEMBERED = 256  # pieces of audio, as fitting a converter changes each clip several times
CENTRING = 0.1  # how far each mark moves towards its period's energy, so that marks do not drift off the pulses


def _autocorrelation(frames: np.ndarray) -> np.ndarray:
    products = scipy.fft.irfft(np.abs(scipy.fft.rfft(frames, FFT)) ** 2)[..., : LONGEST + 1]
    return products / (products[..., :1] + 1e-20)


def _candidates(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's likeliest periods, and their strengths."""
    window = np.hanning(FRAME).astype(np.float32)
    correlation = _autocorrelation(frames * window) / _autocorrelation(window)
    before, at, after = (correlation[:, SHORTEST + offset : LONGEST + offset] for offset in (-1, 0, 1))
    peaks = (at > before) & (at >= after)
    # The top of a parabola through the three.
    shifts = np.where(peaks, (after - before) / np.maximum(2 * (2 * at - before - after), 1e-9), 0)
    periods, heights = np.arange(SHORTEST, LONGEST) + shifts, np.minimum(at + shifts * (after - before) / 4, 1)
    strengths = np.where(peaks, heights - OCTAVE_COST * np.log2(periods / LONGEST), -np.inf)
    best = np.argpartition(-strengths, CANDIDATES, axis=1)[:, :CANDIDATES]
    return np.take_along_axis(periods, best, axis=1), np.take_along_axis(strengths, best, axis=1)


def track_periods(samples: np.ndarray) -> np.ndarray:
    """The period in samples at every STEP, or 0 where there is no voice."""
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, FRAME // 2), FRAME)[::STEP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    periods, strengths = _candidates(frames)
    level = np.abs(frames[:, FRAME // 4 : -FRAME // 4]).max(axis=1)
    unvoiced = VOICING + np.maximum(0, 2 - level / (level.max() + 1e-9) / QUIET * (1 + VOICING))
    gains = np.column_stack([strengths, unvoiced])
    costs = np.full((len(frames) - 1, CANDIDATES + 1, CANDIDATES + 1), SWITCH_COST)
    costs[:, :-1, :-1] = JUMP_COST * np.abs(np.log2(periods[:-1, :, None] / periods[1:, None]))
    costs[:, -1, -1] = 0
    totals, origins = gains[0], []
    for cost, gain in zip(costs, gains[1:]):
        routes = totals[:, None] - cost
        origins.append(routes.argmax(axis=0))
        totals = routes.max(axis=0) + gain
    path = [totals.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return np.pad(periods, ((0, 0), (0, 1)))[np.arange(len(frames)), path[::-1]]


@cache
def _turn(half: int) -> np.ndarray:
    return np.exp(1j * np.pi * np.arange(-half, half) / half)


def _next_pulse(padded: np.ndarray, last: float, period: int) -> float:
    """Where the waveform best repeats what lies around `last`. Whole samples would make a steady voice rough."""
    half, reach, start = period // 2, period // 6, round(last)
    earliest = start + period - reach
    stretch, model = padded[earliest - half : earliest + 2 * reach + half], padded[start - half : start + half]
    match = np.correlate(stretch, model)
    best = 1 + int(match[1:-1].argmax())
    before, at, after = match[best - 1 : best + 2].tolist()
    shift = (after - before) / (2 * (2 * at - before - after)) if at > max(before, after) else 0.0
    energy = padded[earliest + best - half : earliest + best + half] ** 2
    centre = cmath.phase(energy @ _turn(half)) / np.pi
    return last + period - reach + best + shift + CENTRING * half * float(centre)


def _find_pulses(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    periods, margin = track_periods(samples), 2 * LONGEST
    padded = np.pad(samples, margin)
    marks: list[float] = []
    voiced: list[bool] = []
    place = 0.0
    while place < len(samples):
        period = round(periods[min(round(place / STEP), len(periods) - 1)])
        if period and voiced and voiced[-1]:
            place = _next_pulse(padded, marks[-1] + margin, period) - margin
        elif period:
            place = int(place) + float(np.abs(samples[int(place) : int(place) + period]).argmax())
        marks.append(place)
        voiced.append(period > 0)
        place += period or UNVOICED_GAP
    return np.array(marks), np.array(voiced)


@lru_cache(REMEMBERED)
def _remembered_pulses(content: bytes, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    return _find_pulses(np.frombuffer(content, dtype))


def find_pulses(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mark in each period of voice, and evenly spaced ones elsewhere; and which of them are voiced."""
    return _remembered_pulses(samples.tobytes(), samples.dtype)
