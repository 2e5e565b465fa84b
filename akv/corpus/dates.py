"""Dates as people type them. One that could be read two ways is refused."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from akv.errors import AkvError

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
YEARS = range(1800, 2200)
DAYS_A_YEAR = 365.2425
_TIME = re.compile(r"[t,\s]+\d{1,2}:\d\d.*$")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])\s*(\d{1,2})\2\s*(\d{4})")


class Span(NamedTuple):
    """The earliest and the latest that a moment can be, in years."""

    earliest: float
    latest: float

    @property
    def middle(self) -> float:
        return (self.earliest + self.latest) / 2


def _tidy(text: str) -> str:
    return _TIME.sub("", unicodedata.normalize("NFKC", text).casefold().strip())


def day_comes_first(cells: Iterable[str]) -> bool | None:
    """Whether 01/02/2024 is in February, if other dates of the column settle it."""
    found = [(int(match[1]), int(match[3])) for cell in cells if (match := _YEAR_LAST.fullmatch(_tidy(cell)))]
    day_first, month_first = any(first > 12 for first, _ in found), any(second > 12 for _, second in found)
    return None if day_first == month_first else day_first


def _fields(text: str, day_first: bool | None) -> list[int]:
    """The year, and perhaps the month and the day."""
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        if max(first, second) > 12 or first == second:
            return [year, min(first, second), max(first, second)]
        if day_first is None and match[2] != ".":  # with dots, the day comes first everywhere
            raise AkvError(f"'{text}' could be day/month or month/day; write dates as {year}-12-31")
        return [year, first, second] if day_first is False else [year, second, first]
    if match := re.fullmatch(r"(\d{4})(?:[.,]0+)?|(\d{4})(\d\d)(\d\d)", text):
        return [int(field) for field in match.groups() if field]
    if re.fullmatch(r"\d{4}([-/.]\d{1,2}){1,2}", text):
        return [int(field) for field in re.findall(r"\d+", text)]
    if match := re.fullmatch(r"(\d{1,2})[-/.](\d{4})", text):
        return [int(match[2]), int(match[1])]
    months = [MONTHS.index(word[:3]) + 1 for word in re.findall(r"[a-z]+", text) if word[:3] in MONTHS]
    numbers = sorted(map(int, re.findall(r"\d+", text)), reverse=True)
    return [numbers[0], *months, *numbers[1:]] if len(months) == 1 and len(numbers) in (1, 2) else []


def parse_date(text: str, day_first: bool | None = None) -> Span:
    fields = _fields(_tidy(text), day_first)
    try:
        if not fields or fields[0] not in YEARS:
            raise ValueError
        start = date(*[*fields, 1, 1][:3]).toordinal()
    except ValueError, OverflowError:
        raise AkvError(f"'{text}' is not a date with a full year; write it as 1965 or 1965-12-31") from None
    days = (365, 30, 0)[len(fields) - 1]
    return Span(start / DAYS_A_YEAR, (start + days) / DAYS_A_YEAR)
