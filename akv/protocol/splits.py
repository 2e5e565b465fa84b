"""A whole protocol: train, dev and test with their trials, made here or read from a folder."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from akv.corpus.corpus import Corpus
from akv.corpus.datadir import read_corpus, write_corpus
from akv.corpus.family import KinPair
from akv.errors import AkvError, raise_if_any
from akv.protocol.audit import audit
from akv.protocol.split import SETS, split_corpus
from akv.protocol.trials import TrialSet, make_trials, read_trials
from akv.settings import Settings

Splits = dict[str, TrialSet]


def with_trials(sets: Mapping[str, Corpus], settings: Settings) -> Splits:
    splits = {name: make_trials(corpus, settings.trials, settings.split.seed) for name, corpus in sets.items()}
    audit(splits)
    return splits


def make_splits(corpus: Corpus, settings: Settings) -> Splits:
    if settings.split.folder:
        return read_splits(Path(settings.split.folder), settings, corpus)
    return with_trials(split_corpus(corpus, settings.split.ratios, settings.split.seed), settings)


def write_splits(splits: Splits, folder: Path) -> None:
    for name, trials in splits.items():
        write_corpus(trials.corpus, folder / name)
        trials.write(folder / name / "trials")


def _linked_by_targets(trials: TrialSet) -> TrialSet:
    """With no kin file, the target trials are all that is known of the families."""
    people = list(trials.corpus.speaker_clips)
    links = [(people[first], people[second]) for first, second in trials.kin_pairs[0].tolist()]
    return replace(trials, corpus=replace(trials.corpus, relatives=[*trials.corpus.relatives, *links]))


def read_splits(folder: Path, settings: Settings, labels: Corpus | None = None) -> Splits:
    """Read and audit a split. With `labels`, the folder only says which of that corpus's clips go where."""
    splits = {}
    for name in SETS:
        corpus = read_corpus(folder / name)
        if labels is not None:
            known = labels.clips
            wrong = [
                key for key, clip in corpus.clips.items() if key not in known or known[key].speaker != clip.speaker
            ]
            raise_if_any([f"{key} is not in the corpus under this speaker" for key in wrong], folder / name / "utt2spk")
            corpus = labels.subset(corpus.clips)
        if (folder / name / "trials").exists():
            trials = read_trials(folder / name / "trials", corpus)
            splits[name] = trials if corpus.kin else _linked_by_targets(trials)
        elif corpus.kin:
            splits[name] = make_trials(corpus, settings.trials, settings.split.seed)
        else:
            raise AkvError(f"{folder / name} needs a `trials` file, or a `kin` file to make trials from")
    audit(splits)
    return splits


def shuffle_families(trials: TrialSet, settings: Settings) -> TrialSet:
    """The same clips, with each person given the relatives of another of their sex."""
    corpus, rng = trials.corpus, np.random.default_rng(settings.split.seed + 1)
    people = list(corpus.speaker_clips)
    pairs = [(people[first], people[second]) for first, second in trials.kin_pairs[0].tolist()]
    stand_in: dict[str, str] = {}
    for sex in ("m", "f", None):
        group = [person for person in people if corpus.sexes.get(person) == sex]
        stand_in.update(zip(group, (group[number] for number in rng.permutation(len(group)))))
    # Relations do not enter this control's figures.
    kin = [KinPair(stand_in[first], stand_in[second], "BS") for first, second in pairs]
    return make_trials(replace(corpus, kin=kin, relatives=[]), settings.trials, settings.split.seed)
