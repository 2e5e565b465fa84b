"""Stage 2's output: the training clips' mels and pitches, read from disk as they are needed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from akv.archives import index_arks, read_ark, read_scp, write_ark, write_scp
from akv.conversion.domains import TARGET, domain_clips
from akv.conversion.mel import MelSpec, speech_frames
from akv.conversion.pitch import median_log_pitch
from akv.conversion.warp import Voices
from akv.corpus.audio import read_wav
from akv.corpus.corpus import Corpus
from akv.files import read_json, write_json
from akv.progress import progress
from akv.settings import Settings

SAMPLED_CLIPS = 2000
MIN_DEVIATION = 0.1  # a band that is always empty, as above 4 kHz on the telephone, must not be blown up


def write_part(corpus: Corpus, utterances: Sequence[str], spec: MelSpec, folder: Path, job: int) -> None:
    pitches = []

    def mels() -> Iterator[tuple[str, np.ndarray]]:
        for utterance in progress(utterances, "mels"):
            samples = read_wav(corpus.clips[utterance].path)
            pitches.append((utterance, np.array([median_log_pitch(samples)])))
            yield utterance, spec.analyse(samples)

    write_ark(folder / f"parts/mel.{job}.ark", mels())
    write_ark(folder / f"parts/log_pitch.{job}.ark", pitches)


def _statistics(mels: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    count, sums = 0, np.zeros((2, 1))
    for mel in (mel.astype(np.float64) for mel in mels):
        count, sums = count + len(mel), sums + np.array([mel.sum(axis=0), np.square(mel).sum(axis=0)])
    mean, square = sums / count
    return mean.astype(np.float32), np.sqrt(np.maximum(square - mean**2, MIN_DEVIATION**2)).astype(np.float32)


def finish(corpus: Corpus, settings: Settings, spec: MelSpec, folder: Path, jobs: int) -> None:
    """Index the parts, and take each band's mean and deviation over the target domain."""
    mels = index_arks(folder / f"parts/mel.{job}.ark" for job in range(1, jobs + 1))
    pitches = {
        key: pitch
        for job in range(1, jobs + 1)
        for key, pitch in read_ark(folder / f"parts/log_pitch.{job}.ark").items()
    }
    statistics = _statistics(mels[utterance].load() for utterance in domain_clips(corpus, settings)[TARGET])
    write_ark(folder / "stats.ark", zip(("mean", "deviation"), statistics))
    write_ark(folder / "log_pitch.ark", sorted(pitches.items()))
    write_json(folder / "spec.json", asdict(spec))
    write_scp(folder / "feats.scp", mels)


@dataclass(frozen=True)
class MelStore:
    spec: MelSpec
    load: Callable[[str], np.ndarray]
    mean: np.ndarray  # of each band in the target domain
    deviation: np.ndarray
    log_pitches: Mapping[str, np.ndarray]

    @classmethod
    def read(cls, folder: Path) -> MelStore:
        entries, stats = read_scp(folder / "feats.scp"), read_ark(folder / "stats.ark")
        spec, log_pitches = MelSpec(**read_json(folder / "spec.json")), read_ark(folder / "log_pitch.ark")
        return cls(spec, lambda utterance: entries[utterance].load(), stats["mean"], stats["deviation"], log_pitches)

    @classmethod
    def of(cls, mels: Mapping[str, np.ndarray], target: Sequence[str], spec: MelSpec) -> MelStore:
        """In memory, and without pitches."""
        return cls(spec, mels.__getitem__, *_statistics(mels[utterance] for utterance in target), {})

    def voices(self, utterances: Sequence[str], rng: np.random.Generator) -> Voices:
        mels = (self.load(utterance) for utterance in rng.permutation(utterances)[:SAMPLED_CLIPS].tolist())
        spectrum = np.mean([mel[speech_frames(mel)].mean(axis=0) for mel in mels], axis=0)
        pitches = np.concatenate([self.log_pitches[utterance] for utterance in utterances])
        voiced = pitches[np.isfinite(pitches)]
        return Voices(spectrum, float(np.median(voiced)) if len(voiced) else np.nan)

    def crop(self, utterance: str, frames: int, on_speech: bool, rng: np.random.Generator) -> np.ndarray:
        """Standardised, bands by frames. A clip shorter than the crop is repeated."""
        mel = self.load(utterance)
        last = max(len(mel) - frames, 0)
        start = rng.choice(np.flatnonzero(speech_frames(mel))) - frames // 2 if on_speech else rng.integers(last + 1)
        rows = np.clip(start, 0, last) + np.arange(frames)
        return ((mel.take(rows, axis=0, mode="wrap") - self.mean) / self.deviation).T
