"""Clips as a model measures them, and a set of them with its augmented clips."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from akv.corpus.augmentation import Source
from akv.protocol.strangers import sharing
from akv.protocol.trials import TrialSet
from akv.scoring.system import Stream

ORIGINAL = "original"  # the condition of a clip that was not augmented
MOST_TRIALS = 20_000


@dataclass(frozen=True)
class Measured:
    """A row for each clip."""

    vectors: Mapping[Stream, np.ndarray]
    sounds: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> Measured:
        return Measured({stream: own[rows] for stream, own in self.vectors.items()}, self.sounds[rows])

    @staticmethod
    def join(parts: Sequence[Measured]) -> Measured:
        vectors = {stream: np.concatenate([part.vectors[stream] for part in parts]) for stream in parts[0].vectors}
        return Measured(vectors, np.concatenate([part.sounds for part in parts]))


@dataclass(frozen=True)
class ByKey:
    """The same, by the clips' ids. A clip that any of these lacks counts as absent."""

    vectors: Mapping[Stream, Mapping[str, np.ndarray]]
    sounds: Mapping[str, np.ndarray]

    def __contains__(self, key: str) -> bool:
        return key in self.sounds and all(key in own for own in self.vectors.values())

    def rows(self, keys: Sequence[str]) -> Measured:
        vectors = {stream: np.array([own[key] for key in keys], np.float32) for stream, own in self.vectors.items()}
        return Measured(vectors, np.array([self.sounds[key] for key in keys]))


@dataclass(frozen=True)
class MeasuredSet:
    """`clips` has the set's own clips in the order of its utterances, and then those that were made from them."""

    trials: TrialSet
    clips: Measured
    sources: np.ndarray  # for each row, the row that it was made from, or itself
    conditions: np.ndarray

    @classmethod
    def of(cls, trials: TrialSet, own: Measured, augmented: ByKey, sources: Mapping[str, Source]) -> MeasuredSet:
        """Only the augmented clips of this set's own clips are taken, so none can cross from one set to another."""
        rows = {key: row for row, key in enumerate(trials.utterances)}
        kept = {key: source for key, source in sources.items() if source.clip in rows and key in augmented}
        return cls(
            trials,
            Measured.join([own, augmented.rows(list(kept))]) if kept else own,
            np.array([*rows.values(), *(rows[source.clip] for source in kept.values())]),
            np.array([ORIGINAL] * len(rows) + [source.condition for source in kept.values()]),
        )

    @cached_property
    def names(self) -> list[str]:
        """Of the conditions, the original first."""
        return list(dict.fromkeys([ORIGINAL, *sorted(self.conditions.tolist())]))

    def _stand_ins(self, rows: np.ndarray, condition: str, rng: np.random.Generator) -> np.ndarray:
        """For each of the set's own clips, one of the same person under the condition, or -1."""
        if condition == ORIGINAL:
            return rows
        speakers, offered = self.trials.speakers, np.flatnonzero(self.conditions == condition)
        offered = offered[np.argsort(speakers[self.sources[offered]], kind="stable")]
        counts = np.bincount(speakers[self.sources[offered]], minlength=speakers.max() + 1)
        have = counts[speakers[rows]]
        drawn = (counts.cumsum() - counts)[speakers[rows]] + rng.integers(np.maximum(have, 1))
        return np.append(offered, -1)[np.where(have > 0, drawn, -1)]

    def under(self, one: str, other: str) -> tuple[TrialSet, np.ndarray, np.ndarray]:
        """The same pairs of people under these conditions: trials of the source clips, and both ends' rows."""
        trials, rng = self.trials, np.random.default_rng(0)
        if one == other == ORIGINAL:
            return trials, trials.first, trials.second
        rows = rng.permutation(len(trials.target))[:MOST_TRIALS]
        ends = rng.permuted(np.stack([trials.first[rows], trials.second[rows]]), axis=0)
        first, second = self._stand_ins(ends[0], one, rng), self._stand_ins(ends[1], other, rng)
        sessions = trials.circumstances["session"][self.sources]
        kept = (first >= 0) & (second >= 0) & (sharing(sessions[first], sessions[second]) != 1)
        first, second, target = np.unique(np.stack([first, second, trials.target[rows]])[:, kept], axis=1)
        return (
            replace(trials, first=self.sources[first], second=self.sources[second], target=target == 1),
            first,
            second,
        )
