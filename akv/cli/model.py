"""Commands that use an exported model."""

import json
import re
from dataclasses import asdict
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

import click

import akv
from akv.cli import options
from akv.errors import AkvError
from akv.record import writing

if TYPE_CHECKING:
    from akv.model.verdict import Verdict

VOICE = click.Path(exists=True, path_type=Path)
SEX = click.Choice(["m", "f"])
VERDICT_COLUMNS = ("llr", "kin", "same_person", "ages_estimated", "origin", "decision", "reason", "raw_llr")


def _tell(message: str) -> None:
    if message:
        click.echo(message, err=True)


def _print_verdicts(
    header: list[str],
    rows: list[tuple[list[str], Verdict]],
    as_json: bool,
    others: list[dict[str, str]] | None = None,
) -> None:
    """`others` holds the user's own cells for each row, which come last."""
    from akv.evaluation.tables import csv_text

    others = others or [{} for _ in rows]
    if as_json:
        items = [{**dict(zip(header, names)), **asdict(verdict), **own} for (names, verdict), own in zip(rows, others)]
        click.echo(json.dumps(items, indent=1))
        return
    lines: list[list[object]] = [[*header, *VERDICT_COLUMNS, *(others[0] if others else ())]]
    for (names, verdict), own in zip(rows, others):
        # As text, a negative number would be guarded like a formula.
        kept = [Decimal(cell) if re.fullmatch(r"-(0|[1-9][0-9]*)(\.[0-9]+)?", cell) else cell for cell in own.values()]
        lines.append([*names, *(getattr(verdict, column) for column in VERDICT_COLUMNS), *kept])
    click.echo(csv_text(lines))


@click.command()
@click.argument("model", type=options.FOLDER)
@click.argument("a", type=VOICE)
@click.argument("b", type=VOICE)
@click.option("--ages", type=float, nargs=2, metavar="X Y", help="In years.  [default: estimated]")
@click.option("--sexes", type=SEX, nargs=2, help="Only for a model that converts by sex.  [default: estimated]")
@options.as_json
@options.device
@options.trust_code
def verify(
    model: Path,
    a: Path,
    b: Path,
    ages: tuple[float, float] | None,
    sexes: tuple[str, str] | None,
    as_json: bool,
    device: str,
    trust_code: bool,
) -> None:
    """Say whether two voices are of close relatives.

    A and B are each a recording, or a folder of one person's recordings.
    """
    from akv.model.lists import voice_files

    verdict = akv.load(model, device, trust_code).verify(voice_files(a), voice_files(b), ages, sexes)
    click.echo(json.dumps(asdict(verdict), indent=1) if as_json else verdict)


@click.command()
@click.argument("model", type=options.FOLDER)
@click.argument("pairs", type=options.FILE)
@options.as_json
@options.device
@options.trust_code
def score(model: Path, pairs: Path, as_json: bool, device: str, trust_code: bool) -> None:
    """Score a list of pairs, and print CSV.

    PAIRS is a spreadsheet with the columns file1, file2 and perhaps age1, age2, sex1, sex2; or a text file of files and
    ages. Its other columns are kept.
    """
    from akv.model.lists import read_pairs, score_pairs

    listed = read_pairs(pairs)
    loaded = akv.load(model, device, trust_code)
    rows = [(pair.names, verdict) for pair, verdict in zip(listed, score_pairs(loaded, listed))]
    _print_verdicts(["file1", "file2"], rows, as_json, [pair.others for pair in listed])
    _tell(loaded.notice)


@click.command()
@click.argument("model", type=options.FOLDER)
@click.argument("voice", type=VOICE)
@click.argument("candidates", type=options.FOLDER)
@click.option("--age", type=float, help="Of VOICE, in years.  [default: estimated]")
@click.option("--sex", type=SEX, help="Of VOICE, for a model that converts by sex.  [default: estimated]")
@options.as_json
@options.device
@options.trust_code
def rank(
    model: Path,
    voice: Path,
    candidates: Path,
    age: float | None,
    sex: str | None,
    as_json: bool,
    device: str,
    trust_code: bool,
) -> None:
    """Rank a folder of candidates against one voice.

    Each file in CANDIDATES is a person, and so is each subfolder of recordings.
    """
    from akv.model.lists import rank_folder

    loaded = akv.load(model, device, trust_code)
    ranked, refused = rank_folder(loaded, voice, candidates, age, sex)
    _print_verdicts(["candidate"], [([name], verdict) for name, verdict in ranked], as_json)
    _tell("\n".join([*(f"left out {reason}" for reason in refused), loaded.notice]).strip())


@click.command()
@click.argument("model", type=options.FOLDER)
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@click.option("--out", required=True, type=options.NEW_FILE, help="A Kaldi archive, keyed by the files' names.")
@click.option("--age", type=float, help="Of every speaker, in years.  [default: estimated]")
@options.device
@options.trust_code
def embed(model: Path, files: tuple[Path, ...], out: Path, age: float | None, device: str, trust_code: bool) -> None:
    """Write the features that the model scores."""
    from akv.archives import write_ark

    options.refuse_overwriting(out, files)
    if out.suffix != ".ark":
        raise AkvError(f"{out}: the name of a Kaldi archive ends in .ark")
    files = tuple(dict.fromkeys(files))
    names = [path.stem for path in files] if len({path.stem for path in files}) == len(files) else map(str, files)
    keys = [re.sub(r"\s", "_", name) for name in names]
    if len(set(keys)) < len(keys):
        raise AkvError("two file names differ only in spaces, which a Kaldi key cannot hold; rename one")
    loaded = akv.load(model, device, trust_code)
    with writing(out.parent, [out.name]):
        write_ark(out, zip(keys, loaded.embed(files, [age] * len(files))))
    _tell(f"Wrote {', '.join(loaded.manifest['features'])} to {out}. {loaded.notice}".strip())


@click.command()
@click.argument("model", type=options.FOLDER)
@click.argument("source", metavar="IN", type=options.FILE)
@click.argument("out", type=options.NEW_FILE)
@click.option("--age", type=float, help="Of the speaker, in years.  [default: estimated]")
@click.option("--sex", type=SEX, help="Only for a model that converts by sex.  [default: estimated]")
@options.device
@options.trust_code
def convert(
    model: Path, source: Path, out: Path, age: float | None, sex: str | None, device: str, trust_code: bool
) -> None:
    """Convert a voice to middle age, as a 16 kHz WAV file."""
    from akv.corpus.audio import write_wav

    options.refuse_overwriting(out, [source])
    if out.suffix.lower() != ".wav":
        raise AkvError(f"{out}: the output is WAV, so its name must end in .wav")
    loaded = akv.load(model, device, trust_code)
    with writing(out.parent, [out.name]):
        samples, used = loaded.convert(source, age, sex)
        write_wav(out, samples)
    estimated = (
        f"The age was estimated from the voice, roughly: {used:.0f}. " if age is None and used is not None else ""
    )
    _tell(f"Wrote {out}. {estimated}{loaded.notice}".strip())


COMMANDS = [verify, score, rank, embed, convert]
