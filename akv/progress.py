"""What a job tells the user. The recipe relays these lines from the job's log."""

import sys
from collections.abc import Iterable

from tqdm import tqdm

NOTE = "note: "
PROGRESS = "progress: "


def note(message: str) -> None:
    tqdm.write(f"{NOTE}{message}", file=sys.stderr)


def progress[Item](items: Iterable[Item], what: str, total: int | None = None, initial: int = 0) -> Iterable[Item]:
    form = "{desc} {n_fmt}/{total_fmt}, {remaining} left" + ("" if sys.stderr.isatty() else "\n")
    return tqdm(
        items, f"{PROGRESS}{what}", total, leave=False, initial=initial, bar_format=form, mininterval=5, delay=5
    )
