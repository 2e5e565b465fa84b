"""A system: one or more trained back ends, summed into a calibrated ratio, with its threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from akv.files import read_json, write_json
from akv.scoring.backends import import_backend
from akv.scoring.scorer import SCORERS, Scorer
from akv.tensors import read_tensors, under, write_tensors


class Stream(NamedTuple):
    """One feature of one version of the audio."""

    dataset: str
    feature: str


@dataclass(frozen=True)
class System:
    backend: str
    scorers: dict[Stream, Scorer]
    slopes: np.ndarray  # scorers × runs
    bias: np.ndarray  # for each run
    thresholds: np.ndarray
    offered: tuple[Stream, ...] = ()  # what a fusion chose its scorers from. These name it, whichever it chose

    @property
    def _named_streams(self) -> tuple[Stream, ...]:
        return self.offered or tuple(self.scorers)

    @property
    def dataset(self) -> str:
        return "+".join(dict.fromkeys(stream.dataset for stream in self._named_streams))

    @property
    def feature(self) -> str:
        return "fusion" if len(self._named_streams) > 1 else self._named_streams[0].feature

    @property
    def name(self) -> str:
        return f"{self.dataset}/{self.feature}/{self.backend}"

    def _combine(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        return sum((slope[:, None] * own for slope, own in zip(self.slopes, scores)), self.bias[:, None])

    def score_trials(self, vectors: Mapping[Stream, np.ndarray], first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Natural-log likelihood ratios, runs by trials."""
        return self._combine([scorer.score_trials(vectors[s], first, second) for s, scorer in self.scorers.items()])

    def score_people(self, first: Mapping[Stream, np.ndarray], second: Mapping[Stream, np.ndarray]) -> float:
        scores = [scorer.score_people(first[s], second[s])[:, None] for s, scorer in self.scorers.items()]
        return float(self._combine(scores).mean())

    def save(self, folder: Path) -> None:
        arrays = {"slopes": self.slopes, "bias": self.bias, "thresholds": self.thresholds}
        for number, scorer in enumerate(self.scorers.values()):
            arrays |= {f"{number}.{name}": array for name, array in vars(scorer).items()}
        write_tensors(folder / "system.safetensors", arrays)
        parts = [{**stream._asdict(), "scorer": type(scorer).__name__} for stream, scorer in self.scorers.items()]
        write_json(folder / "system.json", {"backend": self.backend, "parts": parts, "offered": self.offered})

    @classmethod
    def load(cls, folder: Path) -> System:
        stored, arrays = read_json(folder / "system.json"), read_tensors(folder / "system.safetensors")
        import_backend(stored["backend"])
        scorers = {
            Stream(part["dataset"], part["feature"]): SCORERS[part["scorer"]](**under(f"{number}.", arrays))
            for number, part in enumerate(stored["parts"])
        }
        offered = tuple(Stream(*stream) for stream in stored.get("offered", []))
        return cls(stored["backend"], scorers, arrays["slopes"], arrays["bias"], arrays["thresholds"], offered)
