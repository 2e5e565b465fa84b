"""How often the 95 % intervals cover chance, for SIMULATED embeddings that identify speakers and hold no kin signal."""

from pathlib import Path

import click
import numpy as np

from akv.corpus.datadir import read_corpus
from akv.evaluation.results import Evaluator
from akv.protocol.splits import make_splits
from akv.settings import load_settings


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--splits", default=4)
@click.option("--repeats", default=100, help="For each split.")
def main(data: Path, splits: int, repeats: int) -> None:
    corpus, settings, rng, covered = read_corpus(data), load_settings(), np.random.default_rng(0), []
    for seed in range(splits):
        test = make_splits(corpus, settings.changed("split", seed=seed))["test"]
        evaluator = Evaluator(test, settings)
        for _ in range(repeats):
            vectors = rng.standard_normal((len(test.speakers), 32))[test.speakers]
            vectors += 0.5 * rng.standard_normal(vectors.shape)
            result = evaluator.evaluate((vectors[test.first] * vectors[test.second]).sum(axis=1)[None], np.zeros(1))
            covered.append(
                [low < 0.5 < high for low, high in (result.summary[f"{m}_interval"] for m in ("accuracy", "eer"))]
            )
    print("accuracy {:.1%}, EER {:.1%}".format(*np.mean(covered, axis=0)))


if __name__ == "__main__":
    main()
