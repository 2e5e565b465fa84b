"""Rows out of a CSV or xlsx file, as people really save them."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from akv.errors import AkvError
from akv.files import read_text, require_file

MAX_BYTES = 256 * 2**20
MAX_ROWS = 1_000_000
HEADER_WITHIN = 50
DELIMITERS = ",;\t|"

Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Layout:
    """Each column's name, with the other spellings that a header may use."""

    required: Mapping[str, Sequence[str]]
    optional: Mapping[str, Sequence[str]]

    def match(self, cells: Sequence[str], where: str) -> dict[str, int] | None:
        keys = [fold(re.sub(r"\(.*\)", "", cell)) for cell in cells]
        found = {}
        for column, spellings in {**self.required, **self.optional}.items():
            # The column's own name wins over its other spellings.
            for accepted in ([column], spellings):
                if places := [number for number, key in enumerate(keys) if key in accepted]:
                    found[column] = places
                    break
        if not set(self.required) <= set(found):
            return None
        for column, places in found.items():
            if len(places) > 1:
                raise AkvError(f"{where}: more than one column could be '{column}': {[cells[n] for n in places]}")
        return {column: places[0] for column, places in found.items()}


@dataclass(frozen=True)
class Row:
    where: str
    cells: dict[str, str]


def fold(text: str) -> str:
    """Letters and digits only, in lower case."""
    return "".join(character for character in unicodedata.normalize("NFC", text).casefold() if character.isalnum())


def _workbook_lines(path: Path) -> list[list[Line]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 4 * MAX_BYTES:
                raise AkvError(f"{path}: unpacks to more than the limit of {4 * MAX_BYTES // 2**20} MiB")
        sheets = openpyxl.load_workbook(path, read_only=True, data_only=True).worksheets
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise AkvError(f"{path}: not an xlsx workbook ({error})") from error
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs write a wrong size, which would cut the table short
    return [
        [(n, ["" if cell is None else str(cell) for cell in row]) for n, row in enumerate(sheet.values, 1)]
        for sheet in sheets
    ]


def _text_lines(text: str, delimiter: str, path: Path, most: int | None = None) -> list[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        return [(reader.line_num, cells) for _, cells in zip(range(most or MAX_ROWS + 1), reader)]
    except csv.Error as error:
        raise AkvError(f"{path}:{reader.line_num}: {error}; is a quote left open?") from error


def _find_header(lines: list[Line], layouts: Sequence[Layout], path: Path) -> tuple[int, dict[str, int]] | None:
    for position, (number, cells) in enumerate(lines[:HEADER_WITHIN]):
        for layout in layouts:
            if columns := layout.match(cells, f"{path}:{number}"):
                return position, columns
    return None


def read_rows(path: Path, layouts: Sequence[Layout], problems: list[str]) -> list[Row]:
    """The rows under the first header that fits one of `layouts`."""
    require_file(path, MAX_BYTES)
    if workbook := path.suffix.lower() in (".xlsx", ".xlsm"):
        tables = [lines for lines in _workbook_lines(path) if _find_header(lines, layouts, path)]
        if len(tables) > 1:
            raise AkvError(f"{path}: {len(tables)} sheets have these columns; keep one, or join them")
    elif path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise AkvError(f"{path}: save it as .xlsx or as CSV")
    else:
        text = read_text(path)
        if text.count("\n") > MAX_ROWS:
            raise AkvError(f"{path}: more than the limit of {MAX_ROWS:,} rows")
        fitting = (d for d in DELIMITERS if _find_header(_text_lines(text, d, path, HEADER_WITHIN), layouts, path))
        tables = [_text_lines(text, delimiter, path)] if (delimiter := next(fitting, None)) else []
    if not tables or not (header := _find_header(tables[0], layouts, path)):
        wanted = "; or ".join(", ".join(layout.required) for layout in layouts)
        raise AkvError(f"{path}: no header in the first {HEADER_WITHIN} lines has the columns {wanted}")
    (position, columns), rows = header, []
    titles = [cell.strip() for cell in tables[0][position][1]]
    for number, written in tables[0][position + 1 :]:
        cells = [cell.strip() for cell in written]
        row = {column: cells[place] if place < len(cells) else "" for column, place in columns.items()}
        if not workbook and any(cells[len(titles) :]):
            problems.append(
                f"{path}:{number}: more cells than the header has; put a value that holds '{delimiter}' in quotes"
            )
        elif any("\n" in value for value in row.values()):
            problems.append(f"{path}:{number}: a value runs over several lines; is a quote left open?")
        elif any(row.values()) and cells != titles:
            rows.append(Row(f"{path}:{number}", row))
    return rows
