"""Commands that make and check data directories."""

import gc
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from akv.cli import options
from akv.errors import AkvError, raise_if_any
from akv.record import writing

if TYPE_CHECKING:
    from akv.corpus.corpus import Corpus
    from akv.settings import Settings


def _describe(corpus: Corpus, notes: list[str], settings: Settings) -> None:
    for line in notes:
        click.echo(f"note: {line}")
    groups = Counter(settings.ages.group(clip.age) for clip in corpus.clips.values() if clip.age is not None)
    click.echo(
        f"{corpus.summary()}. Clips by age: " + ", ".join(f"{groups[g]:,} {g}" for g in ("young", "middle", "old"))
    )


def _write(corpus: Corpus, notes: list[str], out: Path) -> None:
    from akv.corpus.datadir import TABLES, write_corpus
    from akv.files import write_lines
    from akv.settings import load_settings

    with writing(out, [*TABLES, "notes"]):
        write_corpus(corpus, out)
        write_lines(out / "notes", notes)
    _describe(corpus, notes, load_settings())


@click.group()
def prepare() -> None:
    """Make a data directory from a corpus."""
    # Every row lives until the command ends, so collections would only walk them again and again.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)


@prepare.command()
@click.argument("clips", type=options.FILE)
@click.argument("kin", type=options.FILE)
@click.argument("out", type=options.NEW_FOLDER)
def table(clips: Path, kin: Path, out: Path) -> None:
    """From two spreadsheets, as CSV, xlsx, xls or ods.

    CLIPS has the columns path, speaker and sex, and perhaps age, family, session, device and language. KIN has
    speaker1, speaker2 and relation, or else person, father and mother.
    """
    from akv.corpus.importers import import_tables

    _write(*import_tables(clips, kin), out)


@prepare.command("kan-av")
@click.argument("labels_dir", type=options.FOLDER)
@click.argument("audio_dir", type=options.NEW_FOLDER)
@click.argument("out", type=options.NEW_FOLDER)
@click.option("--corrections", type=options.FILE, help="A table with the columns name and sex, to override the labels.")
def kan_av(labels_dir: Path, audio_dir: Path, out: Path, corrections: Path | None) -> None:
    """From KAN-AV's three label files and its audio."""
    from akv.corpus.importers import import_kan_av

    _write(*import_kan_av(labels_dir, audio_dir, corrections), out)


@prepare.command("fiw-mm")
@click.argument("root", type=options.FOLDER)
@click.argument("out", type=options.NEW_FOLDER)
def fiw_mm(root: Path, out: Path) -> None:
    """From FIW-MM's folders F0001, F0002 and so on. Untested on the real release."""
    from akv.corpus.fiw_mm import import_fiw_mm

    _write(*import_fiw_mm(root), out)


@click.command()
@click.argument("data", type=options.FOLDER)
@options.conf
@options.overrides
def validate(data: Path, conf: str | None, overrides: tuple[str, ...]) -> None:
    """List every problem of a data directory and its audio."""
    from akv.corpus.datadir import COMPLETE, read_corpus
    from akv.corpus.pedigree import pedigree_problems
    from akv.corpus.prepare import check_excluded, decode_clips, label_notes, mending_notes
    from akv.protocol.split import split_corpus
    from akv.settings import load_settings

    settings = load_settings(conf, overrides)
    problems: list[str] = []
    corpus = read_corpus(data, COMPLETE, problems)
    problems += pedigree_problems(corpus)
    mended: dict[str, str] = {}
    results = decode_clips(corpus, settings.audio.min_seconds, notes=mended)
    excluded = {key: result for key, result in results if isinstance(result, str)}
    usable = corpus.subset(set(corpus.clips) - set(excluded))
    left_out = [f"{key} will be left out: {why}" for key, why in excluded.items()]
    _describe(usable, left_out + mending_notes(mended) + label_notes(corpus), settings)
    for check in (
        lambda: check_excluded(excluded, len(corpus.clips), settings.audio),
        lambda: split_corpus(usable, settings.split.ratios, settings.split.seed),
    ):
        try:
            check()
        except AkvError as error:
            problems.append(str(error).splitlines()[0])
    raise_if_any(problems, data)


COMMANDS = [prepare, validate]
