"""`akv compare`: finished runs side by side. Runs that differ only in their seeds make one row."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from akv.corpus.corpus import Corpus, merge
from akv.corpus.datadir import read_corpus
from akv.errors import AkvError
from akv.evaluation.intervals import FamilyResampler
from akv.evaluation.stored import read_results
from akv.protocol.trials import TrialSet
from akv.settings import flatten, parse_settings

SEEDS = ("seed", "split.seed")
MEASURES = ("accuracy", "eer")
BEST = "best on dev"
RESAMPLES = 2000


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


class Draws(NamedTuple):
    """One system's figures in each resample of the families."""

    trials: str  # a digest
    resampler: FamilyResampler
    resampled: dict[str, np.ndarray]


def _family_weights(trials: TrialSet) -> np.ndarray:
    """Resamples × families, drawn by each family's first name, so that a family weighs the same in every run."""
    names: dict[int, str] = {}
    for person in trials.corpus.speaker_clips:
        names.setdefault(trials.corpus.families[person], person)
    present = np.unique(trials.families[np.stack([trials.first, trials.second])])
    ordered = [name for _, name in sorted(names.items())]
    rngs = (np.random.default_rng(int(_digest([ordered[family].encode()]), 16)) for family in present)
    weights = np.stack([rng.exponential(size=RESAMPLES) for rng in rngs], axis=1)
    return weights / weights.mean(axis=1, keepdims=True)


class Run:
    """A work directory that has a report."""

    def __init__(self, folder: Path):
        self.folder, self.report = folder, folder / "exp/report"
        if not (self.report / "results.json").is_file():
            raise AkvError(f"{folder} has no exp/report/results.json: give work directories whose stage 10 has run")
        self.results = read_results(self.report / "results.json")
        self.systems = {system["name"]: system for system in self.results["systems"]}
        self.systems[BEST] = self.systems[self.results["best"]]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """With the two things that shape a run and are not settings: its corpus, and its folds."""
        # Parsing gives a setting that an older release lacked the value that stands for what it did.
        stored = dict(flatten(parse_settings(self.results["settings"]).model_dump(mode="json")))
        tables = [self.folder / "data/original" / name for name in ("utt2digest", "utt2spk", "kin")]
        # A report that has lost its corpus is told apart by its sets, so that it is averaged with no other's.
        contents = [path.read_bytes() for path in tables if path.exists()] or [str(self.results["sets"]).encode()]
        return {"corpus": _digest(contents)[:8], "folds": len(self.results["folds"]) or None, **stored}

    @cached_property
    def _test_corpus(self) -> Corpus | None:
        pattern = "fold*/test/utt2spk" if self.results["folds"] else "test/utt2spk"
        tests = [read_corpus(path.parent) for path in sorted((self.folder / "data/splits").glob(pattern))]
        return merge(tests) if tests else None

    def draws(self, name: str) -> Draws | None:
        """None if the scores are gone, or the split that they are of."""
        system, corpus = self.systems[name], self._test_corpus
        path = self.report / "scores" / system["name"].replace("/", ".")
        if corpus is None or not path.is_file():
            return None
        fields, index = path.read_bytes().split(), {key.encode(): row for row, key in enumerate(sorted(corpus.clips))}
        try:
            first, second = (np.array([index[key] for key in fields[end::3]]) for end in (0, 1))
            scores = np.array(fields[2::3], dtype=float)
        except KeyError, ValueError:
            return None
        if len(fields) != 3 * system["trials"]:
            return None
        # The audit has made sure that the targets, and they alone, lie within one family.
        families = TrialSet(corpus, first, second, np.zeros(len(first), dtype=bool)).families
        trials = TrialSet(corpus, first, second, families[first] == families[second])
        resampler = FamilyResampler(trials, RESAMPLES, 0)
        resampler.weights = _family_weights(trials)
        listed = _digest([*fields[0::3], *fields[1::3], trials.target.tobytes()])
        return Draws(listed, resampler, resampler.resample(scores, system["threshold"]))


@dataclass(frozen=True)
class Row:
    """One system in runs that differ only in their seeds."""

    runs: list[Run]
    system: str

    def values(self, measure: str) -> list[float]:
        return [run.systems[self.system][measure] for run in self.runs]

    def mean(self, measure: str) -> float:
        return float(np.mean(self.values(measure)))

    @cached_property
    def draws(self) -> list[Draws]:
        """Of every run, or of none."""
        found = [draws for run in self.runs if (draws := run.draws(self.system))]
        return found if len(found) == len(self.runs) else []

    def _resampled(self, measure: str) -> np.ndarray:
        return np.mean([draws.resampled[measure] for draws in self.draws], axis=0)

    @property
    def _resampler(self) -> FamilyResampler:
        return min((draws.resampler for draws in self.draws), key=lambda resampler: resampler.families)

    def interval(self, measure: str) -> list[float] | None:
        if len(self.runs) == 1:
            return self.runs[0].systems[self.system][f"{measure}_interval"]
        return self._resampler.interval(self.mean(measure), self._resampled(measure)) if self.draws else None

    def _shares_of_trials(self) -> dict[str, float]:
        return {trials: count / len(self.draws) for trials, count in Counter(d.trials for d in self.draws).items()}

    def difference(self, reference: Row, measure: str) -> tuple[float, list[float] | None] | None:
        """This row minus the reference, with a paired interval. None unless both were scored on the same trials."""
        if not self.draws or self._shares_of_trials() != reference._shares_of_trials():
            return None
        estimate = self.mean(measure) - reference.mean(measure)
        paired = self._resampled(measure) - reference._resampled(measure)
        return estimate, self._resampler.interval(estimate, paired, lowest=-1)


def _groups(runs: Sequence[Run]) -> list[list[Run]]:
    """Two runs with the same seeds too differ in something that we cannot see, such as their code, and stay apart."""
    groups: dict[tuple[str, int], list[Run]] = defaultdict(list)
    repeats: Counter[str] = Counter()
    for run in runs:
        everything = json.dumps(run.settings, sort_keys=True)
        but_seeds = json.dumps({key: own for key, own in run.settings.items() if key not in SEEDS}, sort_keys=True)
        groups[but_seeds, repeats[everything]].append(run)
        repeats[everything] += 1
    return list(groups.values())


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]
    differing: list[str]  # settings, other than the seeds

    def reference(self, row: Row) -> Row | None:
        """The first row of the same system, or the very first if no other row has this system."""
        peers = [other for other in self.rows if other.system == row.system]
        first = peers[0] if len(peers) > 1 else self.rows[0]
        return None if first is row else first


def compare(folders: Sequence[Path], patterns: Sequence[str] = ()) -> Comparison:
    """`patterns` choose systems by name, as a shell's do. With none, each run stands for its best on dev."""
    distinct: dict[Path, Path] = {}
    for folder in folders:
        distinct.setdefault(folder.resolve(), folder)
    runs = [Run(folder) for folder in distinct.values()]
    rows = []
    for group in _groups(runs):
        shared = [name for name in group[0].systems if name != BEST and all(name in run.systems for run in group)]
        names = dict.fromkeys(name for pattern in patterns for name in shared if fnmatchcase(name, pattern))
        if patterns and not names:
            raise AkvError(f"{group[0].folder} has no system like {' or '.join(patterns)}; it has {', '.join(shared)}")
        rows += [Row(group, name) for name in names or [BEST]]
    keys = dict.fromkeys(key for run in runs for key in run.settings if key not in SEEDS)
    first = runs[0].settings
    return Comparison(rows, [key for key in keys if any(run.settings.get(key) != first.get(key) for run in runs)])
