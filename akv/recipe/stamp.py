"""A step's folder. Its stamp says what it was made from, and its record (akv/record.py) which files are akv's."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from akv.errors import AkvError
from akv.files import check_format, read_json, read_text, write_json, write_lines
from akv.recipe.signatures import Signatures, scp_targets
from akv.record import CHECKPOINTS, RECORD, SET_ASIDE, UNKNOWN, checkpoints_in_use, read_record, set_aside

WORK_FORMAT = 2
STAMP = ".akv-stamp"
BULK = (".wav", ".ark", ".pt")

Sources = dict[str, dict[str, str | None]]  # hashes of the "settings", the "inputs" and the "command"


def repoint(scp: Path, previous_work: str) -> None:
    """Our scp files hold absolute paths, so that any tool can read them. Make them the current folder's."""
    write_lines(scp, read_text(scp).replace(f" {previous_work}/", f" {os.getcwd()}/").splitlines())


class StepFolder:
    def __init__(self, path: Path, signatures: Signatures):
        self.path, self.signatures, self.record = path, signatures, read_record(path)
        self.stamp: dict[str, Any] = read_json(path / STAMP) if (path / STAMP).exists() else {}
        if self.stamp:
            check_format(self.stamp["format"], WORK_FORMAT, path)

    def save(self, **changes: Any) -> None:
        self.stamp |= {"format": WORK_FORMAT, "work": os.getcwd(), **changes}
        write_json(self.path / RECORD, self.record)
        write_json(self.path / STAMP, self.stamp)

    def _hashes(self) -> dict[str, str | None]:
        names = []
        for parent, folders, files in os.walk(self.path):
            links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
            folders[:] = [name for name in folders if name not in (CHECKPOINTS, SET_ASIDE)]
            names += [os.path.relpath(os.path.join(parent, name), self.path) for name in (*files, *links)]
        return {name: self.signatures.file(self.path / name) for name in sorted(names) if name not in (RECORD, STAMP)}

    def edited(self) -> list[str]:
        known = {name: value for name, value in self.record.items() if value not in (None, UNKNOWN)}
        changed = (name for name in known if self.signatures.file(self.path / name) not in (None, known[name]))
        return [name for name in changed if not name.startswith("log/")]

    def why_stale(self, sources: Sources) -> str | None:
        if self.stamp.get("state") != "finished":
            return "it is unfinished" if self.stamp else "it has not been made"
        for kind, now in sources.items():
            then = self.stamp["sources"].get(kind, {})
            if changed := sorted(key for key in {*now, *then} if now.get(key) != then.get(key)):
                return f"{', '.join(changed[:3])} changed"
        return None

    def missing(self) -> str | None:
        """Logs and bulk files may be deleted, as long as the tables and what they point to are whole."""
        needed = {str(self.path / n) for n in self.record if not n.startswith(("log/", "parts/", "wav/"))}
        for scp in [Path(path) for path in needed if path.endswith(".scp") and os.path.exists(path)]:
            needed |= {file for _, file, _ in scp_targets(scp) if file}
        return next((f"{path} is missing" for path in sorted(needed) if not os.path.lexists(path)), None)

    def follow_move(self) -> None:
        """Repoint the scp files if WORK has moved."""
        if (previous := self.stamp.get("work", os.getcwd())) != os.getcwd():
            for name in (name for name in self.record if name.endswith(".scp") and (self.path / name).exists()):
                scp = self.path / name
                untouched = self.signatures.file(scp) == self.record[name]
                repoint(scp, previous)
                if untouched:
                    self.record[name] = self.signatures.file(scp)
            self.save()

    def copy_from(self, other: Path) -> StepFolder:
        """Another run's finished folder. Bulk files are linked, as akv replaces them and never writes into them."""

        def copy(source: str, target: str) -> None:
            (os.link if source.endswith(BULK) else shutil.copy2)(source, target)

        scratch = self.path.with_name(f".{self.path.name}.partial")
        shutil.rmtree(scratch, ignore_errors=True)
        shutil.copytree(other, scratch, copy_function=copy, ignore=shutil.ignore_patterns(SET_ASIDE))
        return StepFolder(scratch.rename(self.path), self.signatures)

    def _clear(self, present: dict[str, str | None]) -> None:
        self.save(state="stopped", sources={})  # a run that is killed while clearing clears again
        if doubtful := [self.path / name for name in present if self.record.get(name) == UNKNOWN]:
            print(f"    {len(doubtful)} file(s) that may be yours are now in {set_aside(self.path, doubtful)}")
        for name in self.record:
            (self.path / name).unlink(missing_ok=True)
        self.record = {}

    def _begin(self, sources: Sources, afresh: bool) -> None:
        """Clear akv's own files, unless the step was interrupted with the same sources and can go on."""
        present, state = self._hashes(), self.stamp.get("state")
        if not self.stamp and (others := [name for name in present if name not in self.record]):
            raise AkvError(
                f"{self.path.absolute()} holds files that akv did not write, such as {others[0]}. Move them, "
                "write elsewhere, or take them as this stage's output by giving the next stage as --stage"
            )
        if state == "running":  # killed before it could say what it wrote
            unseen = (name for name in present if self.record.get(name, UNKNOWN) not in (None, present[name]))
            for name in [name for name in unseen if name not in self.stamp["foreign"]]:
                self.record[name] = None if name.startswith("log/") else UNKNOWN
        if edited := self.edited():
            raise AkvError(
                f"{(self.path / edited[0]).absolute()} has been edited, and this step would replace it. Move it away, "
                "or keep it by giving the next stage as --stage"
            )
        if afresh and (checkpoints := checkpoints_in_use(self.path)):
            print(f"    training afresh; the finished checkpoints are now in {set_aside(self.path, checkpoints)}")
        if state == "finished" or self.stamp.get("sources") != sources:
            self._clear(present)
        for log in [name for name in self.record if name.startswith("log/") and name.endswith(".log")]:
            (self.path / log).unlink(missing_ok=True)

    @contextmanager
    def making(self, sources: Sources, stage: int | None, afresh: bool) -> Iterator[None]:
        """However the block ends, the record then lists what it wrote, and nobody else's file is lost."""
        self._begin(sources, afresh)
        before = self._hashes()
        foreign = [name for name in before if name not in self.record]
        self.save(state="running", sources=sources, stage=stage, foreign=foreign, inherited=False)
        # The step may use a name that one of the user's files has.
        copies = {name: self._spare_copy(name) for name in foreign if before[name]}
        state = "stopped"
        try:
            yield
            os.sync()  # the stamp must not outlive the files in a power cut
            state = "finished"
        finally:
            after = self._hashes()
            for name, copy in copies.items():
                if after.get(name) == before[name]:
                    shutil.rmtree(copy.parent)
                else:
                    print(f"    the step replaced your {name}, which is kept as {copy}")
            untouched = {name for name in after if name in before and after[name] == before[name]}
            kept = {name: self.record[name] for name in untouched if name in self.record}
            self.record = {name: value for name, value in after.items() if name not in untouched} | kept
            self.save(state=state)

    def _spare_copy(self, name: str) -> Path:
        (self.path / SET_ASIDE).mkdir(exist_ok=True)
        return Path(shutil.copy2(self.path / name, mkdtemp(dir=self.path / SET_ASIDE)))
