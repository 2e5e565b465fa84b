"""The one exception that users are meant to see."""

from collections.abc import Sequence

MOST_PROBLEMS_SHOWN = 200


class AkvError(Exception):
    """Bad input, or a missing model or tool. The message names the cause."""


def raise_if_any(problems: Sequence[str], subject: object) -> None:
    """Report every problem at once, so that users need not fix them one run at a time."""
    if not problems:
        return
    lines = list(problems[:MOST_PROBLEMS_SHOWN])
    if len(problems) > len(lines):
        lines.append(f"... and {len(problems) - len(lines)} more")
    raise AkvError(f"{subject}: {len(problems)} problem(s)\n  " + "\n  ".join(lines))
