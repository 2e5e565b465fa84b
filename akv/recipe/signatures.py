"""Content hashes of inputs. A file is read again only when its size or times change."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from akv.files import locate, read_json, read_table, write_json

CACHE = Path(".akv/hashes.json")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def scp_targets(scp: Path) -> dict[str, tuple[str, str]]:
    """Each key's file, and its offset in that file."""
    targets = {}
    for key, value in read_table(scp).items():
        offset = match.group() if (match := re.search(r":\d+$", value)) else ""
        path = value.removesuffix(offset)
        targets[key] = path if os.path.isabs(path) else str(locate(path, scp)), offset
    return targets


class Signatures:
    def __init__(self) -> None:
        self.known: dict[str, list] = read_json(CACHE) if CACHE.exists() else {}
        self.changed = False

    def file(self, path: str) -> str | None:
        if not os.path.isfile(path):
            return None
        status = os.stat(path)
        state = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        if self.known.get(path, [])[:3] != state:
            with open(path, "rb") as file:
                self.known[path] = [*state, hashlib.file_digest(file, "sha256").hexdigest()[:24]]
            self.changed = True
        return self.known[path][3]

    def files(self, paths: Iterable[Path]) -> str:
        return digest([self.file(str(path)) for path in paths])

    def of(self, path: Path) -> str | None:
        """An scp counts as what it points to, and a folder as its files, so moving either changes nothing."""
        if path.is_dir():
            inside = sorted(p for p in path.iterdir() if p.is_file() and not p.name.startswith("."))
            return digest({p.name: self.of(p) for p in inside})
        if path.suffix == ".scp" and path.is_file():
            targets = scp_targets(path)
            hashes = {file: self.file(file) for file in {file for file, _ in targets.values()}}
            return digest({key: [hashes[file], offset] for key, (file, offset) in targets.items()})
        return self.file(str(path))

    def save(self) -> None:
        if self.changed:
            write_json(CACHE, self.known)
            self.changed = False
