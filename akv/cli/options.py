"""Options and guards that several commands share."""

from collections.abc import Iterable
from pathlib import Path

import click

from akv.errors import AkvError

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)
WRITTEN_BY_US = ".akv-output"

conf = click.option("--conf", metavar="FILE", help="Settings to lay over conf/default.yaml.")
overrides = click.option(
    "--set", "overrides", metavar="KEY=VALUE", multiple=True, help="Change one setting; repeatable."
)
device = click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", show_default=True)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def refuse_overwriting(out: Path, inputs: Iterable[Path]) -> None:
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise AkvError(f"{out} is also an input; give another name")


class OutputFolder:
    """A command's output folder. It may replace only files that it wrote itself, and that nobody has edited since."""

    def __init__(self, folder: Path, names: Iterable[str]):
        from akv.files import read_json

        self.folder, self.names, self.record = folder, list(names), folder / WRITTEN_BY_US
        self.ours = read_json(self.record) if self.record.exists() else {}
        for name, digest in self._digests().items():
            if name not in self.ours or self.ours[name] not in (digest, None):
                raise AkvError(
                    f"{folder / name} was not written by this command, or has been edited; move it, or give another OUT"
                )

    def _digests(self) -> dict[str, str]:
        import hashlib

        paths = {name: self.folder / name for name in self.names}
        return {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in paths.items() if path.exists()}

    def _save(self, digests: dict[str, str] | dict[str, None]) -> None:
        from akv.files import write_json

        write_json(self.record, {**{k: v for k, v in self.ours.items() if k not in self.names}, **digests})

    def __enter__(self) -> None:
        self._save(dict.fromkeys(self.names))  # ours whatever they hold, should this be interrupted

    def __exit__(self, *_: object) -> None:
        self._save(self._digests())
