"""Many voices at once: a list of pairs, or a folder of candidates. Each voice is embedded once."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from akv.corpus.datadir import parse_age
from akv.corpus.spreadsheet import Layout, Row, read_rows
from akv.errors import AkvError, raise_if_any
from akv.files import locate, numbered_lines
from akv.model.model import Model
from akv.model.verdict import Verdict

PAIRS = Layout({"file1": ("path1", "a"), "file2": ("path2", "b")}, {"age1": (), "age2": ()})


def _plain_rows(path: Path, problems: list[str]) -> Iterator[Row]:
    for number, line in numbered_lines(path):
        try:
            words = shlex.split(line)
        except ValueError:
            words = []
        if len(words) in (2, 4):
            yield Row(f"{path}:{number}", dict(zip(("file1", "file2", "age1", "age2"), words)))
        else:
            problems.append(
                f"{path}:{number}: expected `file1 file2 [age1 age2]`, with quotes around a name with spaces"
            )


def score_pairs(model: Model, path: Path) -> list[tuple[str, str, Verdict]]:
    problems: list[str] = []
    spreadsheet = path.suffix.lower() in (".csv", ".tsv", ".xlsx")
    rows = read_rows(path, [PAIRS], problems) if spreadsheet else list(_plain_rows(path, problems))
    pairs = []
    for row in rows:
        try:
            ages = [row.cells.get(f"age{side}", "").replace(",", ".") for side in "12"]
            pairs.append(
                [(locate(row.cells[f"file{s}"], path), parse_age(age) if age else None) for s, age in zip("12", ages)]
            )
        except AkvError as error:
            problems.append(f"{row.where}: {error}")
    raise_if_any(problems, path)
    voices = list(dict.fromkeys(voice for pair in pairs for voice in pair))
    refused: dict[int, str] = {}
    people = dict(zip(voices, model.enrol([file for file, _ in voices], [age for _, age in voices], refused=refused)))
    raise_if_any(list(refused.values()), path)
    return [
        (row.cells["file1"], row.cells["file2"], model.compare(people[a], people[b]))
        for row, (a, b) in zip(rows, pairs)
    ]


def _visible_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))


def rank_folder(
    model: Model, voice: Path, folder: Path, age: float | None
) -> tuple[list[tuple[str, Verdict]], list[str]]:
    """The candidates, likeliest first, and why any were refused. A subfolder is one person's recordings."""
    (probe,) = model.enrol([voice_files(voice)], [age])
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith(".") and not path.samefile(voice))
    refused: dict[int, str] = {}
    people = model.enrol([voice_files(path) for path in entries], refused=refused)
    names = [path.name for number, path in enumerate(entries) if number not in refused]
    if not names:
        raise_if_any(list(refused.values()) or ["it is empty"], f"{folder} has no usable candidate")
    verdicts = [(name, model.compare(probe, person)) for name, person in zip(names, people)]
    return sorted(verdicts, key=lambda item: -item[1].llr), list(refused.values())


def voice_files(path: Path) -> list[Path]:
    """A file, or the files of a folder."""
    return (_visible_files(path) if path.is_dir() else []) or [path]
