"""What the checks that listen to every clip have in common."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import scipy.fft
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from akv.corpus.audio import cut, read_wav
from akv.corpus.corpus import Clip, Corpus
from akv.corpus.prepare import decode_clips
from akv.errors import AkvError
from akv.progress import note, progress

SHORTEST_SECONDS = 0.1


def samples_of(clip: Clip) -> np.ndarray:
    if clip.recording is None:
        raise AkvError("no audio is listed")
    if clip.digest:  # stage 0 wrote it
        return read_wav(clip.path)
    return cut(clip.recording.decode(), clip.start, clip.end)


def _clips(corpus: Corpus, what: str) -> Iterator[tuple[str, np.ndarray | str]]:
    """Each clip's samples, or why there are none."""
    raw = {key: clip for key, clip in corpus.clips.items() if not clip.digest}
    yield from decode_clips(replace(corpus, clips=raw), SHORTEST_SECONDS)
    for key in progress([key for key in corpus.clips if key not in raw], what):
        try:
            yield key, samples_of(corpus.clips[key])
        except (AkvError, soundfile.LibsndfileError) as error:
            yield key, str(error)


def listen[Measure](
    corpus: Corpus, measure: Callable[[np.ndarray], Measure], what: str
) -> Iterator[tuple[str, Measure]]:
    """A measure of each clip that can be heard. A user who brings embeddings may have no audio."""
    unheard = {}
    for key, samples in _clips(corpus, what):
        if isinstance(samples, str):
            unheard[key] = samples
        else:
            yield key, measure(samples)
    if unheard:
        key, reason = next(iter(unheard.items()))
        note(f"no {what} for {len(unheard):,} of {len(corpus.clips):,} clips, such as {key}: {reason}")


def spectra(samples: np.ndarray, size: int, hop: int) -> np.ndarray:
    """Frames by frequencies, complex. No frame hangs over an end, where it would pass for a pause."""
    padded = np.pad(samples.astype(np.float32), (0, max(size - len(samples), 0)))
    return scipy.fft.rfft(sliding_window_view(padded, size)[::hop] * np.hanning(size).astype(np.float32))


def power_spectra(samples: np.ndarray, size: int, hop: int) -> np.ndarray:
    return np.abs(spectra(samples, size, hop)) ** 2 + 1e-10
