"""What a converter does to people whom it has not met. docs/conversion.md explains each figure.

Settings are small.yaml's, with any --set. For psola-cyclegan, what precedes the CycleGAN is also scored alone.
"""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import click
import numpy as np
from conversion_trials import Bench, Vectors, folds, speaker_trials
from sklearn.linear_model import LogisticRegression, Ridge

from akv.corpus.audio import Recording, prepare_clip, write_wav
from akv.corpus.corpus import Clip, Corpus
from akv.corpus.datadir import read_corpus
from akv.evaluation.metrics import equal_error_rate

CHILD_BELOW, ADULT_FROM, CLIPS_PER_CHILD = 13, 18, 8
DECADES = {"thirties": 35, "fourties": 45, "fifties": 55, "sixties": 65, "seventies": 75, "eighties": 85}
OLD_FROM, CLIPS_PER_OLD, CLIPS_PER_MIDDLE_AGED = 60, 6, 2
EXISTING = click.Path(exists=True, path_type=Path)


@click.group(help=__doc__)
@click.option("--scratch", type=click.Path(path_type=Path), required=True, help="Keeps converters and embeddings.")
@click.option("--ge2e", type=EXISTING, required=True, help="resemblyzer/pretrained.pt, from the Resemblyzer wheel.")
@click.option("--set", "overrides", multiple=True)
@click.option("--seed", "seeds", type=int, multiple=True, default=(0, 1, 2))
@click.pass_context
def main(context: click.Context, scratch: Path, ge2e: Path, overrides: tuple[str], seeds: tuple[int]) -> None:
    context.obj = Bench(scratch.absolute(), ge2e, list(overrides), seeds)


def _eer(trials: list[tuple[np.ndarray, np.ndarray]]) -> str:
    return f"{equal_error_rate(*map(np.concatenate, zip(*trials))):.1%}"


@main.command()
@click.argument("data", type=EXISTING)
@click.pass_obj
def aged(bench: Bench, data: Path) -> None:
    """DATA is the aged stand-in after stage 0. Each seed trains on one half of the families and tests the other."""
    corpus = read_corpus(data)
    for seed in bench.seeds:
        train, test = next(folds(corpus, 2, seed))
        children = np.array([(clip.age or 0) < CHILD_BELOW for clip in test.clips.values()])
        sexes = np.array([test.sexes[clip.speaker] for clip in test.clips.values()])
        families = np.array([test.families[clip.speaker] for clip in test.clips.values()])
        scored = children[:, None] & ~children & (sexes[:, None] == sexes)
        for name, heard in bench.datasets(f"aged{seed}", train, test, seed, ["encoder"]):
            trials = (heard["encoder"] @ heard["encoder"].T)[scored], (families[:, None] == families)[scored]
            click.echo(f"seed {seed}, {name}: cosine EER {_eer([trials])}")


@main.command()
@click.argument("data", type=EXISTING)
@click.pass_obj
def children(bench: Bench, data: Path) -> None:
    """DATA is the twins stand-in after stage 0. Each child is tested in one of five splits."""
    corpus, judges = read_corpus(data), ["ge2e", "encoder"]
    for seed in bench.seeds:
        adult: dict[tuple[str, str], list[bool]] = defaultdict(list)
        trials = defaultdict(list)
        for number, (train, test) in enumerate(folds(corpus, 5, 0)):
            known = train.subset(k for k, c in train.clips.items() if not CHILD_BELOW <= (c.age or 0) < ADULT_FROM)
            grown = [(clip.age or 0) >= ADULT_FROM for clip in known.clips.values()]
            taught = {
                judge: LogisticRegression(class_weight="balanced").fit(vectors, grown)
                for judge, vectors in bench.hear(known, judges).items()
            }
            # A pair of twins is one child.
            clips = [test.speaker_clips[pair.first][:CLIPS_PER_CHILD] for pair in test.kin]
            young = test.subset(key for own in clips for key in own if (test.clips[key].age or 0) < CHILD_BELOW)
            ages = [f"ages.young_below={ADULT_FROM}"]
            for name, heard in bench.datasets(f"children{number}", train, young, seed, judges, ages):
                for judge, vectors in heard.items():
                    adult[name, judge] += taught[judge].predict(vectors).tolist()
                    trials[name, judge].append(speaker_trials(young, vectors))
        for (name, judge), verdicts in adult.items():
            figures = f"adult {np.mean(verdicts):.1%} of {len(verdicts)}, speaker EER {_eer(trials[name, judge])}"
            click.echo(f"seed {seed}, {name}, by {judge}: {figures}")


def _common_voice(root: Path, wavs: Path) -> Corpus:
    """People of 30 and over, in the languages that someone old speaks."""
    rows: list[dict[str, str]] = []
    for table in sorted(root.glob("*/validated.tsv")):
        with table.open(encoding="utf-8") as file:
            rows += csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
    rows = [row for row in rows if row["age"] in DECADES and row["gender"] in ("male", "female")]
    languages = {row["locale"] for row in rows if DECADES[row["age"]] >= OLD_FROM}
    clips, sexes, counts = {}, {}, Counter[str]()
    for row in (row for row in rows if row["locale"] in languages):
        speaker, age, path = row["client_id"][:12], DECADES[row["age"]], wavs / f"{Path(row['path']).stem}.wav"
        counts[speaker] += 1
        if counts[speaker] <= (CLIPS_PER_OLD if age >= OLD_FROM else CLIPS_PER_MIDDLE_AGED):
            if not path.exists():
                write_wav(path, prepare_clip(Recording(str(root / row["locale"] / "clips" / row["path"])).decode(), 0))
            clips[path.stem] = Clip(speaker, age, Recording(str(path)), language=row["locale"])
            sexes[speaker] = row["gender"][0]
    return Corpus(dict(sorted(clips.items())), sexes)


def _age_judges(corpus: Corpus, heard: Vectors, weights: np.ndarray) -> Iterator[tuple[str, np.ndarray, Ridge]]:
    """For each tenth of the people, their clips and a regression that has not heard them."""
    ages = np.array([clip.age for clip in corpus.clips.values()])
    for (judge, vectors), (_, test) in product(heard.items(), folds(corpus, 10, 0)):
        own = np.isin(list(corpus.clips), list(test.clips))
        yield judge, own, Ridge(0.3).fit(vectors[~own], ages[~own], weights[~own])


@main.command()
@click.argument("common_voice", type=EXISTING)
@click.option("--splits", default=3)
@click.pass_obj
def old(bench: Bench, common_voice: Path, splits: int) -> None:
    """COMMON_VOICE holds LANGUAGE/validated.tsv and LANGUAGE/clips. Each old person is tested in one split."""
    corpus, judges = _common_voice(common_voice, bench.scratch / "common_voice"), ["ge2e", "encoder"]
    clips, original = corpus.clips.values(), bench.hear(corpus, judges)
    weights = np.array([1 / len(corpus.speaker_clips[clip.speaker]) for clip in clips])
    is_old = np.array([(clip.age or 0) >= OLD_FROM for clip in clips])
    groups = np.array([f"{clip.language} {corpus.sexes[clip.speaker]}" for clip in clips])
    # Each old clip is set against the middle-aged people of its language and sex.
    peers = (groups[:, None] == groups) * ~is_old * weights
    scored, regressions = is_old & peers.any(axis=1), list(_age_judges(corpus, original, weights))
    click.echo(f"{scored.sum()} clips of {weights[scored].sum():.0f} old people")
    for seed in bench.seeds:
        vectors: dict[tuple[str, str], np.ndarray] = {}
        trials = defaultdict(list)
        for number, (train, test) in enumerate(folds(corpus, splits, seed)):
            for name, heard in bench.datasets(f"old{splits}-{number}", train, test, seed, judges):
                rows = np.isin(list(corpus.clips), list(test.clips))
                elders = test.subset(np.array(list(test.clips))[is_old[rows]].tolist())
                for judge, own in heard.items():
                    vectors.setdefault((name, judge), original[judge].copy())[rows] = own
                    trials[name, judge].append(speaker_trials(elders, own[is_old[rows]]))
        for (name, judge), own in vectors.items():
            judged = np.zeros(len(own))
            for _, rows, regression in (entry for entry in regressions if entry[0] == judge):
                judged[rows] = regression.predict(own[rows])
            leads = judged[scored] - peers[scored] @ judged / peers[scored].sum(axis=1)
            figures = f"lead {np.average(leads, weights=weights[scored]):.2f} years"
            click.echo(f"seed {seed}, {name}, by {judge}: {figures}, speaker EER {_eer(trials[name, judge])}")


if __name__ == "__main__":
    main()
