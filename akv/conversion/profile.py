"""A few dozen numbers that sketch a voice: cheap evidence of age, sex and identity, with no pretrained model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.fft

from akv.conversion.mel import HOP, MelSpec, speech_frames
from akv.conversion.pitch import HOP as PITCH_HOP
from akv.conversion.pitch import voiced_pitches
from akv.corpus.audio import RATE, read_wav
from akv.corpus.corpus import Corpus

MEAN_CEPSTRA, VARYING_CEPSTRA = 30, 12
TYPICAL_PITCH_HZ = 170  # stands in when nothing is voiced
MOST_CLIPS = 600
_SPEC = MelSpec()


@dataclass(frozen=True)
class Profile:
    vector: np.ndarray
    speech_seconds: float
    voiced_seconds: float
    variation: float  # how much the spectrum moves; a hum or a hiss hardly does


def profile(samples: np.ndarray) -> Profile:
    mel, pitches = _SPEC.analyse(samples), voiced_pitches(samples)
    speech = mel[speech_frames(mel)]
    cepstra = scipy.fft.dct(speech, norm="ortho")
    pitch = np.log(np.median(pitches) if len(pitches) else TYPICAL_PITCH_HZ)
    vector = np.concatenate(
        [[pitch], cepstra[:, 1:MEAN_CEPSTRA].mean(axis=0), cepstra[:, :VARYING_CEPSTRA].std(axis=0)]
    )
    shapes = np.exp(speech) / np.linalg.norm(np.exp(speech), axis=1, keepdims=True)
    variation = float(1 - np.square(shapes.mean(axis=0)).sum())
    return Profile(vector, len(speech) * HOP / RATE, len(pitches) * PITCH_HOP / RATE, variation)


def sample_clips(corpus: Corpus, utterances: Sequence[str], seed: int) -> list[str]:
    """At most MOST_CLIPS, with every person's first clips before anyone's further ones."""
    turns: dict[str, int] = {}
    ranked = []
    for utterance in np.random.default_rng(seed).permutation(utterances).tolist():
        speaker = corpus.clips[utterance].speaker
        turns[speaker] = turns.get(speaker, -1) + 1
        ranked.append((turns[speaker] // 2, utterance))  # two at a time, so that each person has a same-speaker pair
    return [utterance for _, utterance in sorted(ranked, key=lambda item: item[0])[:MOST_CLIPS]]


def profiles(corpus: Corpus, utterances: Sequence[str]) -> np.ndarray:
    return np.array([profile(read_wav(corpus.clips[utterance].path)).vector for utterance in utterances])
