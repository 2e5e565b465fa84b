"""Write the inputs for timing stages 1, 9 and 10 with no audio: SIMULATED 1024-d embeddings over DATA's labels.

OUT/work/data/original stands in for stage 0, and OUT/simulated.ark for stages 2 to 8.
"""

from dataclasses import replace
from pathlib import Path

import click
from simulators import SIMULATORS, simulate

from akv.archives import write_ark
from akv.corpus.datadir import read_corpus, write_corpus


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
def main(data: Path, out: Path) -> None:
    corpus = replace(read_corpus(data), origin="simulated")
    write_corpus(corpus, out / "work/data/original")
    write_ark(out / "simulated.ark", simulate(corpus, SIMULATORS["linear"], 1024, seed=0).items())


if __name__ == "__main__":
    main()
