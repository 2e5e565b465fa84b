"""Units of work: a folder under WORK, made by one step from stated settings and inputs.

A unit's stamp records what it was made from and which files it wrote. A unit is redone when the former changes, and
only the latter are ever deleted.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from akv.errors import AkvError
from akv.files import check_format, read_json, write_json
from akv.recipe.signatures import Signatures, digest, scp_targets

WORK_FORMAT = 1
STAMPS = Path(".akv/stamps")
KEPT = "checkpoints"  # named by their own settings and data, so they are never stale and never cleared


@dataclass(frozen=True)
class Unit:
    folder: str
    stage: int
    settings: dict[str, Any]
    inputs: list[str] = field(default_factory=list)
    needs_conversion: bool = False

    @property
    def _stamp_path(self) -> Path:
        return STAMPS / f"{self.folder.replace('/', '.')}.json"

    def stamp(self) -> dict[str, Any] | None:
        if not self._stamp_path.exists():
            return None
        stamp = read_json(self._stamp_path)
        check_format(stamp["format"], WORK_FORMAT, self._stamp_path)
        return stamp

    def sources(self, signatures: Signatures) -> dict[str, str | None]:
        return {key: digest(value) for key, value in self.settings.items()} | {
            p: signatures.of(Path(p)) for p in self.inputs
        }

    def files(self) -> list[str]:
        found = []
        for parent, folders, names in os.walk(self.folder):
            links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
            folders[:] = [name for name in folders if name != KEPT]
            found += [os.path.join(parent, name) for name in (*names, *links)]
        return sorted(found)

    def why_stale(self, signatures: Signatures) -> str | None:
        stamp = self.stamp()
        if stamp is None or stamp["written"] is None:
            return "it has not been made" if stamp is None else "it is unfinished"
        now = self.sources(signatures)
        if changed := sorted(key for key in {*now, *stamp["sources"]} if now.get(key) != stamp["sources"].get(key)):
            return f"{', '.join(changed[:3])} changed"
        # Logs and bulk files may be deleted or replaced, as long as the tables and what they point to are whole.
        needed = {path for path in stamp["written"] if "/log/" not in path and not path.endswith((".wav", ".ark"))}
        for scp in [Path(path) for path in needed if path.endswith(".scp") and os.path.exists(path)]:
            needed |= {file for file, _ in scp_targets(scp).values()}
        return next((f"{path} is missing" for path in sorted(needed) if not os.path.exists(path)), None)

    def _foreign_files(self, stamp: dict[str, Any] | None) -> set[str]:
        if stamp is None:
            if present := self.files():
                raise AkvError(
                    f"{Path(self.folder).absolute()} holds files that akv did not write, such as {present[0]}. "
                    f"Move them, choose another --work, or take them as this stage's output by --stage {self.stage + 1}"
                )
            return set()
        return set(stamp["foreign"]) if stamp["written"] is None else set(self.files()) - set(stamp["written"])

    def begin(self, signatures: Signatures) -> None:
        """Clear this unit's own files, unless it was interrupted with the same sources and can continue."""
        stamp, sources = self.stamp(), self.sources(signatures)
        foreign = self._foreign_files(stamp)
        if stamp is None or stamp["written"] is not None or stamp["sources"] != sources:
            # With no sources, a run that is killed while clearing clears again.
            self._write_stamp({}, foreign, None)
            for path in set(self.files()) - foreign:
                os.unlink(path)
        self._write_stamp(sources, foreign, None)
        for log in Path(self.folder, "log").glob("*.log"):
            if str(log) not in foreign:
                log.unlink()

    def finish(self) -> None:
        stamp = self.stamp()
        assert stamp is not None
        os.sync()  # the stamp must not outlive the files in a power cut
        self._write_stamp(stamp["sources"], set(), sorted(set(self.files()) - set(stamp["foreign"])))

    def _write_stamp(self, sources: dict[str, Any], foreign: set[str], written: list[str] | None) -> None:
        write_json(
            self._stamp_path,
            {"format": WORK_FORMAT, "sources": sources, "foreign": sorted(foreign), "written": written},
        )

    def checkpoints(self, ignoring: tuple[str, ...] = ()) -> Path:
        """A folder for this unit's training state. Settings in `ignoring` may change without a fresh start."""
        stamp = self.stamp()
        assert stamp is not None
        return Path(self.folder, KEPT, digest({k: v for k, v in stamp["sources"].items() if k not in ignoring}))
