"""Kaldi ark and scp files of vectors and matrices. Reading never runs a command or unpickles."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple

import kaldiio
import numpy as np
from kaldiio.matio import read_matrix_or_vector, read_token

from akv.errors import AkvError
from akv.files import atomic, locate, read_table, write_table


class Entry(NamedTuple):
    """Where one array lies."""

    ark: Path
    offset: int

    def load(self) -> np.ndarray:
        with self.ark.open("rb") as file:
            file.seek(self.offset)
            return _read_array(file)


def _read_array(file: BinaryIO) -> np.ndarray:
    start = file.tell()
    binary = file.read(2) == b"\0B"
    file.seek(start)
    try:
        return read_matrix_or_vector(file) if binary else _read_text_array(file)
    except (AssertionError, ValueError, struct.error) as error:
        raise AkvError(f"{file.name}: no Kaldi vector or matrix at byte {start}; is the file cut short?") from error


def _read_text_array(file: BinaryIO) -> np.ndarray:
    # kaldiio takes a text vector for integers when its first number is whole, as in `[ 0 0.5 ]`.
    lines = [file.readline().strip()]
    if not lines[0].startswith(b"["):
        raise ValueError("no opening bracket")
    while not lines[-1].endswith(b"]"):
        if not (line := file.readline()):
            raise ValueError("no closing bracket")
        lines.append(line.strip())
    rows = [row for line in lines if (row := line.strip(b"[]").split())]
    return np.array(rows[0] if len(lines) == 1 and rows else rows, dtype=np.float32)


def scan_ark(path: Path) -> Iterator[tuple[str, Entry, np.ndarray]]:
    with path.open("rb") as file:
        while True:
            try:
                key = (read_token(file) or "").strip()
            except UnicodeDecodeError as error:
                raise AkvError(f"{path}: not a Kaldi archive") from error
            if not key:
                return
            yield key, Entry(path, file.tell()), _read_array(file)


def read_ark(path: Path) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for key, _, array in scan_ark(path):
        if not np.array_equal(arrays.setdefault(key, array), array, equal_nan=True):
            raise AkvError(f"{path}: {key} is listed twice, with different values")
    return arrays


def read_scp(path: Path) -> dict[str, Entry]:
    resolve = cache(lambda written: locate(written, path))
    entries = {}
    for key, value in read_table(path).items():
        if value.endswith("|"):
            raise AkvError(f"{path}: {key} is a command; only wav.scp may hold one. Write the vectors to an ark")
        ark, colon, offset = value.rpartition(":")
        entries[key] = Entry(resolve(ark), int(offset)) if colon and offset.isdecimal() else Entry(resolve(value), 0)
    return entries


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Load a whole scp or ark, binary or text."""
    if path.suffix != ".scp":
        return read_ark(path)
    arrays = {}
    for ark, group in groupby(sorted(read_scp(path).items(), key=lambda item: item[1]), lambda item: item[1].ark):
        with ark.open("rb") as file:
            for key, entry in group:
                file.seek(entry.offset)
                arrays[key] = _read_array(file)
    return arrays


def write_ark(path: Path, arrays: Iterable[tuple[str, np.ndarray]]) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        for key, array in arrays:
            kaldiio.save_ark(file, {key: np.ascontiguousarray(array, dtype=np.float32)})


def write_scp(path: Path, entries: Mapping[str, Entry]) -> None:
    write_table(path, {key: f"{entry.ark.absolute()}:{entry.offset}" for key, entry in entries.items()})


def index_arks(arks: Iterable[Path]) -> dict[str, Entry]:
    return {key: entry for ark in arks for key, entry, _ in scan_ark(ark)}
