"""`step SCRIPT ... OUT` in run.sh: make the unit OUT with that script, unless it is up to date."""

import contextlib
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import psutil

from akv.errors import AkvError
from akv.recipe.run_record import RunRecord
from akv.recipe.signatures import Signatures

POLL_SECONDS, PROGRESS_SECONDS = 0.5, 20
TAIL_LINES = 12
# How our launcher, run.pl, slurm.pl and queue.pl close the log of a job that succeeded.
_SUCCEEDED = re.compile(r"^# (Ended \(code 0\)|Finished at .* with status 0$)", re.MULTILINE)


class _LogRelay:
    """Shows the notes that jobs write to their logs, and now and then their progress."""

    def __init__(self, folder: Path):
        self.folder, self.latest, self.shown_at = folder, "", time.monotonic()
        self.positions: dict[Path, int] = {}

    def poll(self) -> None:
        for log in sorted(self.folder.glob("*.log")):
            with contextlib.suppress(FileNotFoundError), log.open("rb") as file:
                file.seek(self.positions.get(log, 0))
                complete = b"".join(file.read().rpartition(b"\n")[:2])
                self.positions[log] = self.positions.get(log, 0) + len(complete)
                for line in complete.decode(errors="replace").splitlines():
                    kind, _, text = line.partition(": ")
                    if kind == "note":
                        print(f"    {text}", flush=True)
                    elif kind == "progress":
                        self.latest = f"{log.stem}: {text}"
        if self.latest and time.monotonic() - self.shown_at > PROGRESS_SECONDS:
            print(f"    {self.latest}", flush=True)
            self.latest, self.shown_at = "", time.monotonic()

    def show_failure(self) -> None:
        for log in sorted(self.folder.glob("*.log")):
            text = log.read_text(errors="replace")
            if not _SUCCEEDED.search(text):
                lines = [
                    line for line in text.splitlines() if line.strip() and not line.startswith(("progress:", "# "))
                ]
                # Our own error is worth showing whole, however many problems it lists.
                start = next((n for n, line in enumerate(lines) if line.startswith("Error: ")), -TAIL_LINES)
                print(f"The end of {log.absolute()}:", *lines[start:], sep="\n  ", file=sys.stderr)
                return


def _supervise(command: list[str], relay: _LogRelay) -> int:
    """Run the command. If run.sh is killed, its jobs die too, and do not go on writing under the next run."""
    parent, process = os.getppid(), subprocess.Popen(command, stdin=subprocess.DEVNULL, close_fds=False)
    try:
        while os.getppid() == parent:
            with contextlib.suppress(psutil.TimeoutExpired):
                code = psutil.Process(process.pid).wait(POLL_SECONDS)
                relay.poll()
                return code
            relay.poll()
    except KeyboardInterrupt:
        pass
    descendants = psutil.Process().children(recursive=True)
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for descendant in descendants:
            with contextlib.suppress(psutil.NoSuchProcess):
                stop(descendant)
        descendants = psutil.wait_procs(descendants, timeout=3)[1]
    raise KeyboardInterrupt


def run_step(record: RunRecord, command: list[str]) -> bool:
    unit, signatures, started = record.unit(command[-1]), Signatures(), time.monotonic()
    reason = unit.why_stale(signatures)
    if reason is None and not record.rerun:
        signatures.save()
        print(f"  {unit.folder}: up to date")
        return True
    print(f"  {unit.folder}" + (f" ({reason})" if reason and unit.stamp() else ""), flush=True)
    unit.begin(signatures)
    signatures.save()
    relay = _LogRelay(Path(unit.folder, "log"))
    if _supervise(command, relay):
        relay.show_failure()
        return False
    unit.finish()
    print(f"    done in {time.monotonic() - started:.0f} s")
    return True


def main() -> int:
    record = RunRecord.load()
    try:
        if run_step(record, sys.argv[1:]):
            return 0
        code = 1
    except (AkvError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        code = 1
    except KeyboardInterrupt:
        code = 130
    print(
        f"Stopped in stage {record.unit(sys.argv[-1]).stage}. To continue from here:\n  {record.command}",
        file=sys.stderr,
    )
    return code


if __name__ == "__main__":
    sys.exit(main())
