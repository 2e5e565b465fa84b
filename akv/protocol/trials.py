"""Trials: pairs of clips, each of relatives (target) or of strangers (nontarget)."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from akv.corpus.corpus import Corpus, merge
from akv.corpus.family import RELATIONS
from akv.errors import AkvError
from akv.files import require_file, write_lines
from akv.protocol.options import Trials
from akv.protocol.strangers import UNKNOWN, Strangers, sharing

UNKNOWN_RELATION = len(RELATIONS)
LINES_AT_ONCE = 100_000
MIN_FAMILIES = 2  # a negative comes from another family of the same set
# Two years more or less give twins away, but not a father and son: a stranger may be off by this share of the age gap.
AGE_GAP_SLACK = 1 / 6


@dataclass(frozen=True)
class TrialSet:
    """One set's clips and trials. `first` and `second` index `utterances`."""

    corpus: Corpus
    first: np.ndarray
    second: np.ndarray
    target: np.ndarray
    dropped: dict[str, int] = field(default_factory=dict)  # how many targets were not listed, by the reason

    @cached_property
    def utterances(self) -> list[str]:
        return sorted(self.corpus.clips)

    @cached_property
    def speakers(self) -> np.ndarray:
        index = {speaker: number for number, speaker in enumerate(self.corpus.speaker_clips)}
        return np.array([index[self.corpus.clips[key].speaker] for key in self.utterances], dtype=np.int32)

    @cached_property
    def families(self) -> np.ndarray:
        families = [self.corpus.families[speaker] for speaker in self.corpus.speaker_clips]
        return np.unique(families, return_inverse=True)[1].astype(np.int32)[self.speakers]

    @cached_property
    def ages(self) -> np.ndarray:
        return np.array([self.corpus.clips[key].age for key in self.utterances], dtype=np.float32)

    @cached_property
    def female(self) -> np.ndarray:
        """1, 0, or NaN where the sex is unknown."""
        sexes = [{"f": 1, "m": 0}.get(self.corpus.sexes.get(speaker, "")) for speaker in self.corpus.speaker_clips]
        return np.array(sexes, dtype=np.float32)[self.speakers]

    @cached_property
    def circumstances(self) -> dict[str, np.ndarray]:
        """Each clip's session, device and language, as a number or UNKNOWN."""
        numbered = {}
        for label in ("session", "device", "language"):
            values = [getattr(self.corpus.clips[key], label) for key in self.utterances]
            index = {value: number for number, value in enumerate(dict.fromkeys(values))} | {None: UNKNOWN}
            numbered[label] = np.array([index[value] for value in values], dtype=np.int32)
        return numbered

    @cached_property
    def in_company(self) -> np.ndarray:
        """Whether anyone else was recorded in each clip's session."""
        sessions = self.circumstances["session"]
        visits = np.unique([sessions, self.speakers], axis=1)[0]
        return np.isin(sessions, visits[1:][visits[1:] == visits[:-1]]) & (sessions != UNKNOWN)

    def shared(self, label: str) -> np.ndarray:
        """Whether each trial's clips share a session, device or language: 1, 0 or UNKNOWN."""
        return sharing(self.circumstances[label][self.first], self.circumstances[label][self.second])

    def count_families(self, rows: np.ndarray | bool = True) -> int:
        """How many families have a target among these trials."""
        return int(np.count_nonzero(np.bincount(self.families[self.first[self.target & rows]])))

    @cached_property
    def relations(self) -> np.ndarray:
        """Indices into RELATIONS. A nontarget has the relation of the target that it is the counterpart of."""
        index = {speaker: number for number, speaker in enumerate(self.corpus.speaker_clips)}
        known = {}
        for first, second, relation in self.corpus.recorded_kin:
            known[index[first], index[second]] = known[index[second], index[first]] = RELATIONS.index(relation)
        pairs, inverse = self.kin_pairs
        relations = np.full(len(self.target), UNKNOWN_RELATION, dtype=np.int8)
        relations[self.target] = np.array([known.get((a, b), UNKNOWN_RELATION) for a, b in pairs.tolist()])[inverse]
        counterparts = self.counterparts(~self.target)
        relations[~self.target] = np.where(counterparts >= 0, relations[counterparts], UNKNOWN_RELATION)
        return relations

    @cached_property
    def kin_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct pairs of speakers among the targets, and each target's row in them."""
        count = len(self.corpus.speaker_clips)
        first, second = self.speakers[self.first[self.target]], self.speakers[self.second[self.target]]
        codes = np.minimum(first, second).astype(np.int64) * count + np.maximum(first, second)
        codes, inverse = np.unique(codes, return_inverse=True)
        return np.stack(np.divmod(codes, count), axis=1), inverse

    def counterparts(self, side: np.ndarray) -> np.ndarray:
        """For the k-th trial of `side` on an anchor clip, the k-th other trial on that anchor, or -1."""
        own, other = self.first[side], np.flatnonzero(~side)
        other = other[np.argsort(self.first[other], kind="stable")]
        available = np.bincount(self.first[other], minlength=len(self.utterances))
        order = np.argsort(own, kind="stable")
        rank = np.empty(len(own), dtype=np.int64)
        rank[order] = np.arange(len(own)) - np.searchsorted(own[order], own[order])
        position = (available.cumsum() - available)[own] + rank % np.maximum(available[own], 1)
        return np.where(available[own] > 0, other[np.minimum(position, len(other) - 1)], -1)

    def without(self, excluded: set[str]) -> TrialSet:
        kept = np.array([key not in excluded for key in self.utterances])
        if kept.all():
            return self
        rows, renumber = kept[self.first] & kept[self.second], (kept.cumsum() - 1).astype(np.int32)
        corpus = self.corpus.subset(set(self.utterances) - excluded)
        return TrialSet(
            corpus, renumber[self.first[rows]], renumber[self.second[rows]], self.target[rows], self.dropped
        )

    def lines(self, values: np.ndarray, form: str) -> Iterator[str]:
        names = self.utterances
        for start in range(0, len(values), LINES_AT_ONCE):
            columns = (column[start : start + LINES_AT_ONCE].tolist() for column in (self.first, self.second, values))
            yield "\n".join(f"{names[a]} {names[b]} {value:{form}}" for a, b, value in zip(*columns))

    def write(self, path: Path) -> None:
        write_lines(path, self.lines(np.array(["nontarget", "target"], dtype=object)[self.target.astype(int)], "s"))


def pool_trials(parts: Sequence[TrialSet]) -> TrialSet:
    """The trials of several sets as one, in the order given."""
    if len(parts) == 1:
        return parts[0]
    corpus = merge(part.corpus for part in parts)
    index = {key: number for number, key in enumerate(sorted(corpus.clips))}
    ends = [
        np.array([index[key] for key in part.utterances], dtype=np.int32)[np.stack([part.first, part.second])]
        for part in parts
    ]
    first, second = np.concatenate(ends, axis=1)
    dropped = sum((Counter(part.dropped) for part in parts), Counter[str]())
    return TrialSet(corpus, first, second, np.concatenate([part.target for part in parts]), dict(dropped))


def _voxceleb_key(written: str, index: dict[str, int]) -> str:
    """VoxCeleb's lists name files, and recipes make ids of those in several ways."""
    stem = written.removesuffix(".wav")
    spellings = (written, stem, written.replace("/", "-"), stem.replace("/", "-"))
    return next((key for key in spellings if key in index), written)


def read_trials(path: Path, corpus: Corpus) -> TrialSet:
    """Kaldi's `utt1 utt2 target|nontarget` lines, or VoxCeleb's `1|0 utt1 utt2`."""
    index, labels = {key: number for number, key in enumerate(sorted(corpus.clips))}, {"nontarget": 0, "target": 1}
    rows = array("i")
    with require_file(path).open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if not (fields := line.split()):
                continue
            if len(fields) == 3 and fields[2] in labels:
                one, other, label = fields[0], fields[1], labels[fields[2]]
            elif len(fields) == 3 and fields[0] in ("0", "1"):
                one, other, label = _voxceleb_key(fields[1], index), _voxceleb_key(fields[2], index), int(fields[0])
            else:
                raise AkvError(f"{path}:{number}: expected `utt1 utt2 target|nontarget`, or `1|0 utt1 utt2`")
            try:
                rows.extend((index[one], index[other], label))
            except KeyError as error:
                raise AkvError(f"{path}:{number}: {error} is not in this set's utt2spk") from error
    first, second, target = np.frombuffer(rows, dtype=np.int32).reshape(-1, 3).T
    return TrialSet(corpus, first.copy(), second.copy(), target == 1)


def _clip_pairs(
    clips: TrialSet, options: Trials, rng: np.random.Generator, dropped: Counter[str]
) -> Iterator[tuple[int, int]]:
    """A sample of each pair of relatives' pairs of clips."""
    corpus, sessions = clips.corpus, clips.circumstances["session"]
    index = {key: number for number, key in enumerate(clips.utterances)}
    for pair in corpus.recorded_kin:
        ones, others = ([index[key] for key in corpus.speaker_clips[person]] for person in pair[:2])
        choices = np.arange(len(ones) * len(others))
        wanted = min(len(choices), options.per_pair or len(choices))
        if options.matched:
            choices = choices[sharing(sessions[ones, None], sessions[others]).ravel() != 1]
            dropped["one session"] += max(wanted - len(choices), 0)
        for choice in np.sort(rng.choice(choices, min(wanted, len(choices)), replace=False)).tolist():
            yield ones[choice // len(others)], others[choice % len(others)]


def _draw_trials(clips: TrialSet, options: Trials, seed: int, strict_ages: bool) -> TrialSet:
    rng, strangers, dropped = np.random.default_rng(seed), Strangers(clips, options), Counter[str]()
    ages = clips.ages.tolist()
    used: set[tuple[int, int]] = set()

    def draw_negative(anchor: int, positive: int) -> int | str:
        """A stranger's clip, or why there is none."""
        pool = strangers.pool(anchor, positive)
        if pool.lacking:
            return pool.lacking
        slack = AGE_GAP_SLACK * abs(ages[anchor] - ages[positive])
        if strict_ages and pool.years_off > (options.age_tolerance or 0) and not pool.years_off <= slack:
            return "age"
        start, count = int(pool.odds.searchsorted(rng.random() * pool.odds[-1])), len(pool.clips)
        # No trial is listed twice: step on to the next candidate.
        walk = (pool.clips.item((start + step) % count) for step in range(count))
        return next((clip for clip in walk if (anchor, clip) not in used and (clip, anchor) not in used), "used up")

    rows = array("i")
    for ends in _clip_pairs(clips, options, rng, dropped):
        for anchor, positive in (ends, ends[::-1]):
            if isinstance(negative := draw_negative(anchor, positive), int):
                used.add((anchor, negative))
                rows.extend((anchor, positive, anchor, negative))
                break
        else:
            dropped[str(negative)] += 1
    first, second = np.array(rows, dtype=np.int32).reshape(-1, 2).T
    return TrialSet(clips.corpus, first, second, np.arange(len(first)) % 2 == 0, dict(+dropped))


def make_trials(corpus: Corpus, options: Trials, seed: int, training: bool = False) -> TrialSet:
    """For each kin pair of clips, a target and a nontarget that swaps one relative for a matched stranger.

    Where no stranger is close enough in age the nearest serves, if the set is for `training` (train or dev) or would
    be left too small to use. Sessions, devices and languages are never relaxed.
    """
    nothing = np.zeros(0, dtype=np.int32)
    clips = TrialSet(corpus, nothing, nothing, nothing.astype(bool))
    trials = _draw_trials(clips, options, seed, strict_ages=options.matched and not training)
    if "age" in trials.dropped and trials.count_families() < MIN_FAMILIES:
        return _draw_trials(clips, options, seed, strict_ages=False)
    return trials


def with_same_speaker_targets(trials: TrialSet, seed: int) -> TrialSet:
    """The trials and about as many targets again, each of one person in two sessions, spread evenly over people."""
    rng, sessions = np.random.default_rng(seed), trials.circumstances["session"]
    people = np.split(np.argsort(trials.speakers, kind="stable"), np.bincount(trials.speakers).cumsum()[:-1])
    each = -(-int(trials.target.sum()) // max(sum(len(clips) > 1 for clips in people), 1))
    ends = [np.stack([trials.first, trials.second])]
    for clips in people:
        pairs = clips[np.stack(np.triu_indices(len(clips), 1))]
        pairs = pairs[:, sharing(*sessions[pairs]) != 1]
        ends.append(pairs[:, rng.choice(pairs.shape[1], min(each, pairs.shape[1]), replace=False)])
    first, second = np.concatenate(ends, axis=1, dtype=np.int32)
    target = np.pad(trials.target, (0, len(first) - len(trials.target)), constant_values=True)
    return replace(trials, first=first, second=second, target=target)
