"""What stands between a system's score and an answer: the domain check, each condition's ratios, and their bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from akv.files import read_json, write_json
from akv.model.domain import Domain, Placed
from akv.model.ratios import QualityTerm, Ratios
from akv.scoring.system import Stream, System
from akv.tensors import read_tensors, write_tensors

FILES = ("safeguards.json", "safeguards.safetensors")
ONE_PERSON = "the recordings sound like the same person"
SHARED = "both recordings are unusual in one way, which makes anyone sound alike; it shows in "


def pair_name(one: str, other: str) -> str:
    return "+".join(sorted((one, other)))


class Answers(NamedTuple):
    """An entry for each trial. What a doubt leaves meaningless is 0."""

    doubts: np.ndarray  # why the two clips together cannot be answered for, or ""
    unbounded: np.ndarray
    thresholds: np.ndarray
    bounds: np.ndarray  # trials × 2
    one_person: np.ndarray  # how far the speaker verifier's score lies over its threshold

    @property
    def llrs(self) -> np.ndarray:
        return self.unbounded.clip(*self.bounds.T)


@dataclass(frozen=True)
class Safeguards:
    domain: Domain
    ratios: Mapping[str, Ratios]  # by `pair_name`
    same_person_threshold: float

    def answer(
        self, system: System, same_person: System | None, placed: Placed, first: np.ndarray, second: np.ndarray
    ) -> Answers:
        vectors, count = placed.clips.vectors, len(first)
        scores = system.score_trials(vectors, first, second).mean(axis=0)
        oddities = self.domain.shared_oddities(placed, first, second)
        doubts = np.where(oddities == "", "", SHARED + oddities.astype(object))
        unbounded, thresholds, bounds = np.zeros(count), np.zeros(count), np.zeros((count, 2))
        names, numbers = np.unique(placed.conditions, return_inverse=True)
        codes = numbers[first] * len(names) + numbers[second]
        for code in np.unique(codes):
            rows, conditions = codes == code, names[list(divmod(code, len(names)))]
            if ratios := self.ratios.get(pair_name(*conditions)):
                unbounded[rows] = ratios.unbounded(scores[rows], placed.clips.sounds, first[rows], second[rows])
                thresholds[rows], bounds[rows] = ratios.threshold, ratios.bounds
            else:
                doubts[rows] = f"this model has shown no skill under these conditions ({' and '.join(conditions)})"
        one_person = np.full(count, -1.0)
        if same_person:
            one_person = same_person.score_trials(vectors, first, second)[0] - self.same_person_threshold
        return Answers(doubts, unbounded, thresholds, bounds, one_person)

    def save(self, folder: Path) -> None:
        listing = {
            "conditions": list(self.domain.regions),
            "ratios": {name: asdict(ratios) for name, ratios in self.ratios.items()},
            "same_person_threshold": self.same_person_threshold,
        }
        write_json(folder / FILES[0], listing)
        write_tensors(folder / FILES[1], self.domain.tensors())

    @classmethod
    def load(cls, folder: Path, streams: Sequence[Stream]) -> Safeguards:
        listing = read_json(folder / FILES[0])
        ratios = {
            name: Ratios(**own | {"quality": own["quality"] and QualityTerm(**own["quality"])})
            for name, own in listing["ratios"].items()
        }
        domain = Domain.from_tensors(read_tensors(folder / FILES[1]), listing["conditions"], streams)
        return cls(domain, ratios, listing["same_person_threshold"])
