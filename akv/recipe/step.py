"""One line of run.sh: make a folder with a command, unless it is up to date."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from akv.errors import AkvError, raise_if_any
from akv.files import write_json
from akv.recipe import warm
from akv.recipe.signatures import Signatures
from akv.recipe.stamp import STAMP, Sources, StepFolder
from akv.recipe.supervise import supervise
from akv.record import digest

HASHES = Path(".akv/hashes.json")


@dataclass(frozen=True)
class Step:
    command: Sequence[str]  # its last word is the folder that it makes, and any other that names a path is an input
    settings: Sequence[str]  # keys or whole sections; `all` is every one
    reads: Sequence[str] = ()  # further inputs
    tables: Sequence[str] = ()  # if given, only these files of a data directory count
    gpu: bool = False

    def inputs(self) -> Iterator[str]:
        for word in (*self.command[:-1], *self.reads):
            if self.tables and os.path.isfile(os.path.join(word, "utt2spk")):
                yield from (os.path.join(word, table) for table in self.tables)
            elif "/" in word and os.path.exists(word):
                yield word


def _leaves(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


class Run:
    """What start.py settled, which the shell hands to every step as AKV_RUN."""

    def __init__(self, variable: str):
        self.facts = json.loads(variable)
        self.recipe, self.in_work = Path(self.facts["recipe"]), "first_stage" in self.facts
        self.values = dict(_leaves(self.facts["settings"]), corpus=self.facts.get("corpus"))
        self.signatures = Signatures(HASHES if self.in_work else None)

    def located(self, word: str) -> str:
        in_recipe = word.startswith(("steps/", "local/")) and self.in_work and (self.recipe / word).exists()
        return str(self.recipe / word) if in_recipe else word

    def sources(self, sections: Sequence[str], inputs: Sequence[str]) -> Sources:
        """A setting that names a file or folder counts by its content too."""
        settings = {}
        for key, value in self.values.items():
            if any(section == "all" or f"{key}.".startswith(f"{section}.") for section in sections):
                is_path = isinstance(value, str) and os.path.isabs(value)
                settings[key] = digest([value, self.signatures.of(Path(value))] if is_path else value)
        return {"settings": dict(settings), "inputs": {p: self.signatures.of(Path(self.located(p))) for p in inputs}}

    def _as_stamped(self, folder: StepFolder) -> Sources:
        """Today's hashes of just what the folder's stamp lists."""
        then = folder.stamp["sources"]
        now = self.sources(list(then.get("settings", ())), list(then.get("inputs", ())))
        return {**now, "settings": then.get("settings", {}) | now["settings"]}

    def _stale_ancestors(self, inputs: Sequence[str], seen: set[Path]) -> Iterator[str]:
        """Of the stages that --stage skips. A folder that the user filled or edited is taken as it is."""
        for path in (parent for word in inputs for parent in (Path(word), *Path(word).parents)):
            if path in seen or path.is_absolute() or not (path / STAMP).exists():
                continue
            seen.add(path)
            (folder := StepFolder(path, self.signatures)).follow_move()
            if folder.stamp["stage"] < self.facts["first_stage"]:
                earlier = list(self._stale_ancestors(list(folder.stamp["sources"].get("inputs", ())), seen))
                reason = folder.why_stale(self._as_stamped(folder))
                if (earlier or reason) and not folder.edited():
                    yield from earlier or [f"{path} (stage {folder.stamp['stage']}): {reason}"]

    def _why_stale(self, folder: StepFolder, sources: Sources) -> str | None:
        # A migrated stamp lists what the release that wrote it depended on.
        return folder.why_stale(self._as_stamped(folder) if folder.stamp.get("inherited") else sources)

    def _borrowed(self, folder: StepFolder, sources: Sources) -> StepFolder:
        """For a variant: the same folder of a related run, if that was made from the same sources."""
        for work in self.facts.get("related_runs", ()):
            other = StepFolder(Path(work, folder.path), self.signatures)
            fits = not self._why_stale(other, sources) and other.stamp["work"] == work and not other.missing()
            if fits and not folder.path.exists():
                (folder := folder.copy_from(other.path)).follow_move()
        return folder

    def make(self, step: Step, stage: int | None = None) -> None:
        out, started, inputs = step.command[-1], time.monotonic(), list(step.inputs())
        inputs += [word for word in step.command if self.located(word) != word]
        keys = ["all.", *(f"{key}." for key in self.values)]
        unknown = [name for name in step.settings if not any(key.startswith(f"{name}.") for key in keys)]
        raise_if_any([f"there is no setting '{name}'" for name in unknown], f"the step that makes {out}")
        again, folder = self.facts.get("first_stage", 0) is not None, StepFolder(Path(out), self.signatures)
        if self.in_work:
            folder.follow_move()
        if self.facts.get("first_stage"):
            advice = "--stage would use stale output; give an earlier stage, or none to redo just what is needed"
            raise_if_any(list(self._stale_ancestors(inputs, set())), advice)
        sources = self.sources(step.settings, inputs)
        sources["command"] = {"its command": digest(list(step.command))}
        if not again:
            folder = self._borrowed(folder, sources)
        reason = self._why_stale(folder, sources) or folder.missing()
        if reason is None and not again:
            print(f"  {out}: up to date", flush=True)
            return
        if self.in_work:
            print(f"  {out} ({reason})" if reason and folder.stamp else f"  {out}", flush=True)
        with folder.making(sources, stage, afresh=reason is None):
            self._run(step, folder.path.absolute())
        print(f"    done in {time.monotonic() - started:.0f} s", flush=True)

    def _run(self, step: Step, out: Path) -> None:
        command = [self.located(word) for word in step.command]
        if command[0].endswith(".sh"):
            command = ["bash", *command]
        elif command[0] == "akv":
            command = ["bash", str(self.recipe / "steps/lib/one_job.sh"), str(int(step.gpu)), *command]
        write_json(out / "log/conf.json", self.facts["settings"])
        self.signatures.save()
        told = {"AKV_CONF": str(out / "log/conf.json"), "AKV_SHELL": self.facts["shell"]}
        if process := self.facts.get("warm"):
            warm.start(Path(process["folder"]), process["libraries"])
            told[warm.VARIABLE] = process["folder"]
        if not supervise(command, {**os.environ, **told}, out / "log"):
            raise AkvError(f"{step.command[-1]} could not be made")
