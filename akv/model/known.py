"""The people whom a model was trained or calibrated on, kept so as to know them again and not to name them."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from akv.corpus.corpus import Corpus
from akv.model.domain import Cloud
from akv.protocol.trials import TrialSet
from akv.tensors import read_tensors, write_tensors

FILE = "known.safetensors"
BITS = 32  # of each voice: enough to tell a namesake, and far too few to pick anyone out of a crowd
LEAST_LEAD = 0.06  # of the share of bits that agree, over one half
PEOPLE_TO_CENTRE = 10


def _hashes(texts: Iterable[str]) -> np.ndarray:
    return np.frombuffer(b"".join(hashlib.sha256(text.encode()).digest()[:8] for text in texts), dtype=np.uint64)


def _name_hashes(corpus: Corpus) -> np.ndarray:
    return _hashes(corpus.names.get(person, person).casefold() for person in corpus.speaker_clips)


@dataclass(frozen=True)
class Known:
    centre: np.ndarray
    projection: np.ndarray
    clips: np.ndarray  # hashes of their samples
    names: np.ndarray  # hashes too
    voices: np.ndarray  # people × BITS

    @classmethod
    def nobody(cls, cloud: Cloud) -> Known:
        """For the vectors of which `cloud` is."""
        directions = np.random.default_rng(0).standard_normal((len(cloud.mean), BITS))
        projection = (cloud.whitener @ directions / cloud.scale[:, None]).astype(np.float32)
        return cls(cloud.mean, projection, _hashes([]), _hashes([]), np.zeros((0, BITS), dtype=bool))

    def _sketches(self, people: TrialSet, vectors: np.ndarray) -> np.ndarray:
        """About the corpus's own mean if it has one worth the name, since another microphone moves every voice."""
        count = len(people.corpus.speaker_clips)
        sums = np.zeros((count, BITS))
        centre = vectors.mean(axis=0) if count >= PEOPLE_TO_CENTRE else self.centre
        np.add.at(sums, people.speakers, (vectors - centre) @ self.projection)
        return sums > 0

    def with_people(self, people: TrialSet, vectors: np.ndarray) -> Known:
        digests = (clip.digest for clip in people.corpus.clips.values() if clip.digest)
        return replace(
            self,
            clips=np.union1d(self.clips, _hashes(digests)),
            names=np.append(self.names, _name_hashes(people.corpus)),
            voices=np.vstack([self.voices, self._sketches(people, vectors)]),
        )

    def has_clip(self, digest: str) -> bool:
        return bool((self.clips == _hashes([digest])[0]).any())

    def namesakes(self, people: TrialSet, vectors: np.ndarray) -> list[str]:
        """Those with a known name, if their voices show that the names mean the same people in both corpora."""
        rows: Mapping[int, int] = {name: row for row, name in enumerate(self.names.tolist())}
        listed = zip(people.corpus.speaker_clips, _name_hashes(people.corpus).tolist(), self._sketches(people, vectors))
        agreement = {person: (bits == self.voices[rows[name]]).mean() for person, name, bits in listed if name in rows}
        if not agreement:
            return []
        lead, error = np.mean(list(agreement.values())) - 0.5, 0.5 / np.sqrt(BITS * len(agreement))
        return list(agreement) if lead > max(LEAST_LEAD, 2 * error) else []

    def save(self, folder: Path) -> None:
        write_tensors(folder / FILE, vars(self))

    @classmethod
    def load(cls, folder: Path) -> Known | None:
        return cls(**read_tensors(folder / FILE)) if (folder / FILE).exists() else None
