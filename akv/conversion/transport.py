"""Make the sounds of warped voices vary as the target's do, with a moving filter.

A mixture sorts frames into broad kinds of sound. Within each, the log-mel of a frame and its neighbours is taken by the
affine map that moves it least while giving the source the target's mean and covariance: optimal transport between
Gaussians. Everyone of a sex gets the same maps, so what sets a person apart is carried along.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.fft
import scipy.special
import torch

from akv.conversion.mel import FLOOR, interpolation, speech_frames
from akv.conversion.mixture import fit_mixture
from akv.conversion.moving_filter import filtered, spectrogram
from akv.corpus.audio import RATE

FFT, BANDS = 512, 40
NEIGHBOURS = (0, -5, 5)  # frames, 8 ms apart
SOUNDS, CEPSTRA = 16, 8
SLOPES, SLOPE_FRAMES = 2, 2  # of the first cepstra, over so many frames to either side
LEAST_SHARE = 0.02  # of a frame, for a sound to learn from it
PRIOR_FRAMES = 50  # of both sides together, so that a sound which one side lacks is left as it is
LEAST_VARIANCE = 0.03


@cache
def _filters() -> tuple[torch.Tensor, torch.Tensor]:
    """From FFT bins to bands, and back."""
    from torchaudio.functional import melscale_fbanks

    triangles = melscale_fbanks(FFT // 2 + 1, 0, RATE / 2, BANDS, RATE, "slaney", "slaney")
    return triangles, interpolation(triangles)


def _mel(spectrum: torch.Tensor) -> np.ndarray:
    """Frames by bands, less the level of the loud frames."""
    mel = (spectrum.abs().T @ _filters()[0]).clamp(min=FLOOR).numpy()
    return np.log(mel / np.quantile(mel.sum(axis=1), 0.95))


def _colour(mel: np.ndarray) -> np.ndarray:
    """The mean spectrum of speech, less its level."""
    spectrum = mel[speech_frames(mel)].mean(axis=0)
    return spectrum - spectrum.mean()


def _shifted(frames: np.ndarray, offset: int) -> np.ndarray:
    return frames.take(np.arange(len(frames)) + offset, axis=0, mode="clip")


def _cepstra(mel: np.ndarray) -> np.ndarray:
    """Less the clip's own colour, so that frames are sorted by sound and not by speaker."""
    cepstra = scipy.fft.dct(mel - _colour(mel), norm="ortho")[:, :CEPSTRA]
    slopes = _shifted(cepstra, SLOPE_FRAMES) - _shifted(cepstra, -SLOPE_FRAMES)
    return np.hstack([cepstra, slopes[:, :SLOPES]])


def _with_neighbours(mel: np.ndarray) -> np.ndarray:
    return np.hstack([_shifted(mel, offset) for offset in NEIGHBOURS])


def _shares(mel: np.ndarray, priors: np.ndarray, centres: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Sounds by frames."""
    distances = (_cepstra(mel) - centres[:, None]) ** 2 / variances[:, None] + np.log(variances[:, None])
    return scipy.special.softmax(np.log(priors)[:, None] - distances.sum(axis=2) / 2, axis=0).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Transport:
    """All but the last have a first axis over the sounds."""

    priors: np.ndarray
    centres: np.ndarray
    variances: np.ndarray
    maps: np.ndarray  # from a frame and its neighbours to the frame
    offsets: np.ndarray
    keeps_colour: np.ndarray  # true or false: whether each clip's own colour passes by the maps

    def apply(self, samples: np.ndarray, strength: float) -> np.ndarray:
        spectrum = spectrogram(torch.tensor(samples, dtype=torch.float32), FFT)
        mel = _mel(spectrum)
        kept = _colour(mel) if self.keeps_colour else 0
        moved = _with_neighbours(mel - kept) @ self.maps + self.offsets[:, None] + kept
        gains = np.einsum("sf,sfb->fb", _shares(mel, self.priors, self.centres, self.variances), moved) - mel
        return filtered(spectrum, torch.from_numpy(strength * gains), _filters()[1], len(samples)).numpy()


def _power(covariance: np.ndarray, exponent: float) -> np.ndarray:
    values, axes = np.linalg.eigh(covariance)
    return (axes * values**exponent) @ axes.T


def monge_map(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The symmetric matrix that takes the one covariance to the other."""
    root, inverse = _power(source, 0.5), _power(source, -0.5)
    return inverse @ _power(root @ target @ root, 0.5) @ inverse


def _sums(mels: Sequence[np.ndarray], kept: np.ndarray, weights: Sequence[float], *mixture: np.ndarray) -> np.ndarray:
    """For each sound, the weighted products of a one followed by the frame: its count, sums and sums of squares."""
    sums = np.zeros((SOUNDS, 1 + BANDS * len(NEIGHBOURS), 1 + BANDS * len(NEIGHBOURS)))
    for mel, colour, weight in zip(mels, kept, weights, strict=True):
        frames = np.insert(_with_neighbours(mel - colour), 0, 1, axis=1)
        for total, shares in zip(sums, _shares(mel, *mixture)):
            own = frames[shares > LEAST_SHARE] * np.sqrt(shares[shares > LEAST_SHARE, None])
            total += weight * (own.T @ own)
    return sums


def _moments(own: np.ndarray, both: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sums = own + PRIOR_FRAMES * both / max(both[0, 0], 1e-9)
    sums /= max(sums[0, 0], 1e-9)
    mean = sums[0, 1:]
    return mean, sums[1:, 1:] - np.outer(mean, mean) + LEAST_VARIANCE * np.eye(len(mean))


def fit_transport(
    source: Sequence[np.ndarray], weights: Sequence[float], target: Sequence[np.ndarray], seed: int, keep_colour: bool
) -> Transport:
    """From clips of samples, with a weight for each of the source's."""
    before, after = (
        [_mel(spectrogram(torch.tensor(samples, dtype=torch.float32), FFT)) for samples in side]
        for side in (source, target)
    )
    sounds = fit_mixture(np.concatenate([_cepstra(mel) for mel in (*before, *after)], dtype=float), SOUNDS, seed)
    mixture, maps, offsets = (sounds.weights_, sounds.means_, sounds.covariances_), [], []
    kept = [
        np.array([_colour(mel) if keep_colour else np.zeros(BANDS, np.float32) for mel in side])
        for side in (before, after)
    ]
    shift = kept[1].mean(axis=0) - np.average(kept[0], axis=0, weights=weights)
    sums = _sums(before, kept[0], weights, *mixture), _sums(after, kept[1], [1] * len(after), *mixture)
    for ours, theirs in zip(*sums):
        (mean, covariance), (goal, spread) = _moments(ours, ours + theirs), _moments(theirs, ours + theirs)
        maps.append(monge_map(covariance, spread)[:, :BANDS])
        offsets.append(goal[:BANDS] - mean @ maps[-1] + shift)
    return Transport(
        *mixture, np.array(maps, dtype=np.float32), np.array(offsets, dtype=np.float32), np.array(keep_colour)
    )
