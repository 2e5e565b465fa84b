"""speechocean762 as a stand-in corpus. Its speakers are unrelated, so the families are made up.

twins: each speaker's clips are dealt to two pseudo-siblings, and a working system scores far above chance.
null: speakers are paired at random within a sex, and an honest system scores chance.
"""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from akv.corpus.corpus import Corpus, merge
from akv.corpus.datadir import read_corpus, write_corpus
from akv.corpus.family import KinPair, relation_of
from akv.errors import AkvError


def twins(corpus: Corpus, rng: np.random.Generator) -> Corpus:
    clips, sexes, kin = {}, {}, []
    for speaker, utterances in corpus.speaker_clips.items():
        pair, sex = (f"{speaker}a", f"{speaker}b"), corpus.sexes[speaker]
        for turn, number in enumerate(rng.permutation(len(utterances))):
            clips[utterances[number]] = replace(corpus.clips[utterances[number]], speaker=pair[turn % 2])
        sexes.update(dict.fromkeys(pair, sex))
        kin.append(KinPair(*pair, relation_of(sex, sex, siblings=True)))
    return Corpus(clips, sexes, kin, origin="stand-in")


def null(corpus: Corpus, rng: np.random.Generator) -> Corpus:
    kin = []
    for sex in "mf":
        people = rng.permutation([person for person in corpus.speaker_clips if corpus.sexes[person] == sex]).tolist()
        kin += [KinPair(a, b, relation_of(sex, sex, siblings=True)) for a, b in zip(people[::2], people[1::2])]
    return replace(corpus, kin=kin, origin="stand-in")


@click.command(help=__doc__)
@click.argument("kind", type=click.Choice(["twins", "null"]))
@click.argument("source", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--seed", default=0)
def main(kind: str, source: Path, out: Path, seed: int) -> None:
    # The published corpus keeps its data directories in train/ and test/.
    folders = [folder for folder in (source / "train", source / "test") if folder.is_dir()] or [source]
    if out.resolve() in [folder.resolve() for folder in folders]:
        raise click.ClickException("OUT is the corpus itself")
    try:
        corpus = merge(read_corpus(folder, ("wav.scp", "spk2gender", "spk2age")) for folder in folders)
    except AkvError as error:
        raise click.ClickException(str(error)) from error
    corpus = {"twins": twins, "null": null}[kind](corpus, np.random.default_rng(seed))
    write_corpus(corpus, out)
    click.echo(f"{kind} stand-in: {corpus.summary()}")


if __name__ == "__main__":
    main()
