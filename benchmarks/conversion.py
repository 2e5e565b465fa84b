"""Judge a run's conversion of children with GE2E embeddings, which share nothing with the recipe.

The judge is a logistic regression on the unconverted training clips of children (under 13) and adults (18 and over).
It is applied to the test set's children. People are told apart by the first four characters of their id, as in
speechocean762, because its twins are one speaker.
"""

from pathlib import Path

import click
import numpy as np
from ge2e import Ge2e
from sklearn.linear_model import LogisticRegression

from akv.corpus.audio import read_wav
from akv.corpus.corpus import Corpus
from akv.corpus.datadir import read_corpus
from akv.evaluation.conversion_check import speaker_eer

CHILD_BELOW, ADULT_FROM = 13, 18
FOLDER = click.Path(exists=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("weights", type=FOLDER)
@click.argument("splits", type=FOLDER)
@click.argument("converted", nargs=-1, type=FOLDER)
def main(weights: Path, splits: Path, converted: tuple[Path, ...]) -> None:
    encoder, train, test = Ge2e(weights), read_corpus(splits / "train"), read_corpus(splits / "test")

    def embed(corpus: Corpus, keys: list[str]) -> np.ndarray:
        return np.array([encoder.embed(read_wav(corpus.clips[key].path)) for key in keys])

    ages = {key: clip.age or 0 for corpus in (train, test) for key, clip in corpus.clips.items()}
    teaching = [key for key in train.clips if not CHILD_BELOW <= ages[key] < ADULT_FROM]
    judge = LogisticRegression(class_weight="balanced").fit(
        embed(train, teaching), [ages[k] >= ADULT_FROM for k in teaching]
    )
    children = [key for key in test.clips if ages[key] < CHILD_BELOW]
    speakers = [test.clips[key].speaker[:4] for key in children]
    print(f"{len(children)} clips of {len(set(speakers))} children")
    for folder in (splits / "test", *converted):
        vectors = embed(read_corpus(folder), children)
        print(f"{folder}: adult {judge.predict(vectors).mean():.1%}, speaker EER {speaker_eer(vectors, speakers):.1%}")


if __name__ == "__main__":
    main()
