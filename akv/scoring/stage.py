"""Stage 9. A `part` is one job's share, and `gather` fuses the systems and ranks them on dev."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from akv.evaluation.backend_run import usable_splits
from akv.evaluation.metrics import measure
from akv.files import read_json, write_json
from akv.progress import note
from akv.protocol.splits import Splits
from akv.scoring.embeddings import load_vectors
from akv.scoring.system import Stream, System
from akv.scoring.threads import single_threaded
from akv.scoring.training import Vectors, fuse, of_set, train_system
from akv.settings import Settings

LISTING = "systems.json"


def embedding_files(given: Iterable[tuple[str, str, Path]], settings: Settings) -> dict[Stream, Path]:
    """The recipe's folders of embeddings, and the user's own files."""
    files = {Stream(dataset, feature): folder / "embeddings.scp" for dataset, feature, folder in given}
    return files | {Stream("original", name): Path(path) for name, path in settings.embeddings.items()}


def backends_part(
    folder: Path, files: Mapping[Stream, Path], out: Path, settings: Settings, job: int, jobs: int
) -> None:
    splits, _ = usable_splits(folder, list(files.values()), settings)
    # A fit takes one thread, so the jobs share out the back ends of a stream as well as the streams.
    share = list(product(dict.fromkeys(settings.backends), files))[job - 1 :: jobs]
    for stream in dict.fromkeys(stream for _, stream in share):
        vectors = {stream: load_vectors(files[stream], splits)}
        for backend in (backend for backend, own in share if own == stream):
            if not (out.joinpath(*stream, backend) / "system.json").exists():  # else an interrupted run made it
                system = train_system(backend, [stream], splits["train"], splits["dev"], vectors, settings)
                system.save(out / system.name)


def _exportable(system: System, settings: Settings) -> bool:
    """Resynthesis is only a control, and there is no extractor for a user's own embeddings."""
    return all(stream.dataset != "resynthesised" and stream.feature in settings.features for stream in system.scorers)


@single_threaded()
def gather_backends(folder: Path, files: Mapping[Stream, Path], out: Path, settings: Settings) -> None:
    """The best system has the lowest Cllr on dev, among those that can be exported if there are any."""
    splits, _ = usable_splits(folder, list(files.values()), settings)
    vectors, dev = {stream: load_vectors(scp, splits) for stream, scp in files.items()}, splits["dev"]
    systems = [System.load(out.joinpath(*s, backend)) for backend in dict.fromkeys(settings.backends) for s in vectors]
    for system in fuse(systems[-len(vectors) :], dev, vectors) if settings.fusion else []:
        system.save(out / system.name)
        systems.append(system)
    on_dev = {}
    for system in systems:
        llrs = system.score_trials(of_set(vectors, "dev"), dev.first, dev.second).mean(axis=0)
        on_dev[system.name] = measure(llrs, dev.target, system.thresholds.mean())
    ranked = sorted(systems, key=lambda system: on_dev[system.name]["cllr"])
    exportable = [system.name for system in ranked if _exportable(system, settings)]
    best = exportable[0] if exportable else ranked[0].name
    note(f"the best on dev, of {len(systems)}, is {best}")

    def from_here(path: Path) -> str:
        """Relative, so that WORK can be moved. A user's own file stays where it is."""
        return str(path) if str(path) in settings.embeddings.values() else os.path.relpath(path, out)

    inputs = {"splits": from_here(folder), "embeddings": [[*stream, from_here(path)] for stream, path in files.items()]}
    write_json(out / LISTING, {"best": best, "exportable": exportable, "dev": on_dev, **inputs})


@dataclass(frozen=True)
class Trained:
    """A folder of stage 9, with the splits and embeddings that it was trained on."""

    folder: Path
    listing: dict[str, Any]
    splits: Splits
    vectors: Vectors
    excluded: dict[str, str]

    @classmethod
    def load(cls, folder: Path, settings: Settings) -> Trained:
        listing = read_json(folder / LISTING)
        files = {Stream(*stream): Path(os.path.normpath(folder / path)) for *stream, path in listing["embeddings"]}
        splits, excluded = usable_splits(
            Path(os.path.normpath(folder / listing["splits"])), [*files.values()], settings
        )
        return cls(folder, listing, splits, {s: load_vectors(path, splits) for s, path in files.items()}, excluded)

    def system(self, name: str) -> System:
        return System.load(self.folder / name)
