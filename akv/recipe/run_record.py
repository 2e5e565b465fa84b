"""What start-up decided, for the steps that follow. Paths are relative to WORK, the steps' current folder."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from akv.files import read_json, write_json
from akv.recipe.units import Unit

RECORD = Path(".akv/run.json")
NO_CONVERSION = Path("data/splits/no_conversion")


@dataclass(frozen=True)
class RunRecord:
    settings: dict[str, Any]
    units: list[Unit]
    data: str | None  # None: the demo
    work: str
    invoked_from: str
    command: str  # without --stage, so that running it again continues
    device: str
    rerun: bool  # --stage was given, so steps run even when up to date

    def save(self) -> None:
        write_json(RECORD, asdict(self))

    @classmethod
    def load(cls) -> "RunRecord":
        stored = read_json(RECORD)
        return cls(**{**stored, "units": [Unit(**unit) for unit in stored["units"]]})

    def unit(self, folder: str | Path) -> Unit:
        return next(unit for unit in self.units if unit.folder == str(folder))
