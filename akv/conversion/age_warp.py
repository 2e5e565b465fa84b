"""The change that each age and sex gets. It never depends on a person's own voice: that is what relatives share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from akv.conversion import measures
from akv.conversion.age_curves import SEXES, Voice, distances_to_target
from akv.conversion.method import Fitting, Labels
from akv.conversion.psola import COLOUR_HZ, REACH, Change, mirrored_above
from akv.corpus.audio import RATE, read_wav
from akv.corpus.corpus import Clip, Corpus
from akv.errors import AkvError
from akv.progress import note, progress
from akv.tensors import read_tensors, under

MOST_VOICES, CLIPS_PER_VOICE, CLIP_SECONDS = 600, 8, 10  # in each of the source and the target
# No voice needs more than these factors of pitch, formants and duration, or this gain. Faulty labels or audio might.
MOST_LOG_FACTORS, MOST_GAIN = np.log([3, 1.6, 1.6]), 2.0


@dataclass(frozen=True, eq=False)
class AgeWarp:
    """Tables by sex and year of age."""

    log_factors: np.ndarray  # of pitch, formants and duration
    colours: np.ndarray
    # A file that lacks these was fitted with the defaults.
    reach: np.ndarray = field(default_factory=lambda: np.array(1.0))
    bands: np.ndarray = field(default_factory=lambda: np.ones(len(SEXES)))

    def real_band(self, sex: str | None) -> float:
        """The share of the band that is still real in every voice of that sex, once formants have been lowered."""
        return float(self.bands[SEXES.index(sex)] if sex else self.bands.max())

    def change(self, age: float | None, sex: str | None) -> Change:
        if age is None or sex is None:
            raise AkvError("this converter needs each speaker's sex as well as their age")
        cell = SEXES.index(sex), round(age)
        pitch, formants, duration = np.exp(self.log_factors[cell]).tolist()
        return Change(pitch, formants, duration, self.colours[cell], float(self.reach))

    def convert_batch(self, clips: Sequence[np.ndarray], labels: Sequence[Labels]) -> list[np.ndarray]:
        return [self.change(*own).apply(samples) for samples, own in zip(clips, labels)]

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"age_warp.{name}": table for name, table in vars(self).items()}

    @classmethod
    def load(cls, path: Path) -> AgeWarp:
        if not (tables := under("age_warp.", read_tensors(path))):
            raise AkvError(f"{path}: holds no warp by age and sex; was it made with another conversion.method?")
        return cls(**tables)


def _sample_voices(
    corpus: Corpus, clips: list[str], in_target: bool, rng: np.random.Generator
) -> dict[Voice, list[Clip]]:
    """Some clips of some voices, with every person's first voice before anyone's second."""
    heard, turns, people = defaultdict(list), {}, defaultdict[str, int](int)
    for clip in (corpus.clips[utterance] for utterance in rng.permutation(clips)):
        assert clip.age is not None
        voice = Voice(clip.speaker, corpus.sexes[clip.speaker], round(clip.age), clip.language, in_target)
        if voice not in turns:
            people[clip.speaker] += 1
            turns[voice] = people[clip.speaker]
        heard[voice].append(clip)
    return {voice: heard[voice][:CLIPS_PER_VOICE] for voice in sorted(turns, key=turns.__getitem__)[:MOST_VOICES]}


def read_clip(clip: Clip) -> np.ndarray:
    return read_wav(clip.path)[: CLIP_SECONDS * RATE]


def _describe(name: str, voices: list[Voice], log_factors: np.ndarray) -> None:
    for sex, table in zip(SEXES, np.exp(log_factors)):
        if ages := [voice.age for voice in voices if voice.sex == sex and not voice.in_target]:
            age = round(np.median(ages))
            pitch, formants, duration = table[age]
            note(f"{name} ({sex}, {age}): pitch × {pitch:.2f}, formants × {formants:.2f}, duration × {duration:.2f}")


def _coloured(log_factors: np.ndarray, heard: dict[Voice, list[Clip]], target_sexes: Sequence[str]) -> AgeWarp:
    """The colour is what still differs once the factors have been applied."""
    bands, colours = np.exp(log_factors[:, :, 1]).min(axis=1, initial=1), []
    uncoloured = AgeWarp(log_factors, np.zeros((*log_factors.shape[:2], len(COLOUR_HZ))), np.array(REACH), bands)
    for voice, own in progress(heard.items(), "measuring spectra"):
        clips = [read_clip(clip) for clip in own]
        if not voice.in_target:
            clips = [uncoloured.change(voice.age, voice.sex).apply(samples) for samples in clips]
        mels = [measures.SPEC.analyse(mirrored_above(samples, uncoloured.real_band(voice.sex))) for samples in clips]
        colours.append(np.mean([measures.colour(mel) for mel in mels], axis=0))
    gains = distances_to_target(list(heard), np.array(colours), target_sexes)
    return replace(uncoloured, colours=np.clip(gains, -MOST_GAIN, MOST_GAIN))


def fit_age_warps(fitting: Fitting) -> Iterator[AgeWarp]:
    """The whole warp, and then a gentle one, which leaves pitch and formants alone."""
    corpus, seed, target_sexes = fitting.corpus, fitting.settings.seed, fitting.settings.conversion.target.sexes
    rng = np.random.default_rng(seed)
    heard = _sample_voices(corpus, fitting.source, False, rng) | _sample_voices(corpus, fitting.target, True, rng)
    voices, pitches, times, spectra = list(heard), [], [], []
    for own in progress(heard.values(), "measuring voices"):
        clips = [read_clip(clip) for clip in own]
        mels = [measures.SPEC.analyse(samples) for samples in clips]
        voiced = [pitch for pitch in map(measures.log_pitch, clips) if np.isfinite(pitch)]
        pitches.append(np.median(voiced) if voiced else np.nan)
        times.append(np.mean([measures.log_syllable_time(mel) for mel in mels]))
        spectra.append(np.concatenate([measures.moving_spectra(mel) for mel in mels]))
    formants = measures.log_formants(spectra, [number for number, voice in enumerate(voices) if voice.in_target], seed)
    distances = [distances_to_target(voices, np.c_[measure], target_sexes) for measure in (pitches, formants, times)]
    log_factors = np.clip(np.concatenate(distances, axis=2), -MOST_LOG_FACTORS, MOST_LOG_FACTORS)
    _describe(fitting.name, voices, log_factors)
    yield _coloured(log_factors, heard, target_sexes)
    yield _coloured(log_factors * [0, 0, 1], heard, target_sexes)
