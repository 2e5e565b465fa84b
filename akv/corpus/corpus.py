"""A corpus in memory."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from akv.corpus.audio import Recording
from akv.corpus.family import KinPair, find_families

MAX_AGE = 120
ORIGIN_NOTICES = {
    "real": "",
    "simulated": "The families are SIMULATED. These figures say nothing about real relatives.",
    "stand-in": "The families are a STAND-IN, from unrelated people. These figures say nothing about real relatives.",
}


@dataclass(frozen=True)
class Clip:
    speaker: str
    age: float | None = None
    recording: Recording | None = None
    start: float = 0.0
    end: float | None = None
    digest: str | None = None  # of the prepared samples
    session: str | None = None  # one sitting: a room, a microphone and a day
    device: str | None = None
    language: str | None = None

    @property
    def path(self) -> str:
        """The WAV file of a prepared clip."""
        assert self.recording is not None
        return self.recording.location


@dataclass(frozen=True)
class Corpus:
    clips: dict[str, Clip]
    sexes: dict[str, str] = field(default_factory=dict)
    kin: list[KinPair] = field(default_factory=list)
    relatives: list[tuple[str, str]] = field(default_factory=list)  # of one family, but never a trial
    names: dict[str, str] = field(default_factory=dict)  # as the user spelt them, where the id differs
    origin: str = "real"

    @cached_property
    def speaker_clips(self) -> dict[str, list[str]]:
        clips = defaultdict(list)
        for utterance in sorted(self.clips):
            clips[self.clips[utterance].speaker].append(utterance)
        return dict(sorted(clips.items()))

    @cached_property
    def families(self) -> dict[str, int]:
        return find_families(self.speaker_clips, [*self.kin, *self.relatives])

    @cached_property
    def recorded_kin(self) -> list[KinPair]:
        return sorted(pair for pair in self.kin if all(person in self.speaker_clips for person in pair[:2]))

    @property
    def has_ages(self) -> bool:
        return any(clip.age is not None for clip in self.clips.values())

    def subset(self, utterances: Iterable[str]) -> Corpus:
        """Keep these clips, and every link of their speakers' families."""
        clips = {utterance: self.clips[utterance] for utterance in sorted(utterances)}
        speakers = {clip.speaker for clip in clips.values()}
        kept = {self.families[speaker] for speaker in speakers}
        return replace(
            self,
            clips=clips,
            sexes={speaker: sex for speaker, sex in self.sexes.items() if speaker in speakers},
            kin=[pair for pair in self.kin if self.families[pair.first] in kept],
            relatives=[link for link in self.relatives if self.families[link[0]] in kept],
            names={speaker: name for speaker, name in self.names.items() if speaker in speakers},
        )

    def summary(self) -> str:
        families = {self.families[pair.first] for pair in self.recorded_kin}
        return (
            f"{len(self.clips):,} clips, {len(self.speaker_clips):,} people, "
            f"{len(self.recorded_kin):,} kin pairs in {len(families):,} families"
        )


def merge(corpora: Iterable[Corpus]) -> Corpus:
    parts = list(corpora)
    return Corpus(
        clips={utterance: clip for part in parts for utterance, clip in part.clips.items()},
        sexes={speaker: sex for part in parts for speaker, sex in part.sexes.items()},
        kin=sorted({pair for part in parts for pair in part.kin}),
        relatives=sorted({link for part in parts for link in part.relatives}),
        names={speaker: name for part in parts for speaker, name in part.names.items()},
        origin=parts[0].origin,
    )
