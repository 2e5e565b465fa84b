"""From two people's embedded recordings to a verdict."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from akv.corpus.corpus import ORIGIN_NOTICES
from akv.model.domain import Placed
from akv.model.inputs import Heard
from akv.model.measured import ORIGINAL, Measured
from akv.model.repeats import Print, repeats, takes
from akv.model.safeguards import ONE_PERSON, Safeguards, pair_name
from akv.model.verdict import Verdict
from akv.scoring.system import System

RATES = ("accuracy", "eer", "miss_rate", "false_alarm_rate")
LEAST_ANSWERABLE = 0.5  # of a person's recordings, and of two people's pairs of recordings
UNCHECKED = (
    "This model is of format 1, so it cannot check that the recordings are like those that it was calibrated on, "
    "and its ratios are unbounded. `akv calibrate` or a new run gives one that can."
)
ONE_RECORDING = "the two are the same recording, or share one"
LACKS_SEX = "this model converts boys and girls differently, and cannot hear which a child is: give the sexes"


@dataclass(frozen=True)
class Person:
    """One person's recordings, embedded. A model with safeguards fills in the fields that have defaults."""

    clips: Measured
    age: float | None
    age_estimated: bool
    placed: Placed | None = None
    prints: Sequence[Print] = ()
    weights: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of each recording; 0 if it is in doubt
    raw_weights: np.ndarray = field(default_factory=lambda: np.zeros(0))
    doubts: Sequence[str] = ()  # why there can be no answer for this person


def _shares(numbers: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Equal weights for the takes, split among each take's usable copies."""
    weights = usable / np.maximum(np.bincount(numbers, usable)[numbers], 1)
    return weights / max(weights.sum(), 1)


def unproven(conclusion: str | None) -> list[str]:
    if conclusion == "above chance":
        return []
    return [f"this model was not shown to tell relatives from strangers: its own test concluded '{conclusion}'"]


@dataclass(frozen=True)
class Judge:
    system: System
    same_person: System | None
    safeguards: Safeguards | None
    manifest: Mapping[str, Any]

    @classmethod
    def load(cls, folder: Path, manifest: Mapping[str, Any]) -> Judge:
        system = System.load(folder / "system")
        same_person = System.load(folder / "same_person") if manifest["same_person"] else None
        safeguards = Safeguards.load(folder, list(system.scorers)) if manifest.get("safeguards") else None
        return cls(system, same_person, safeguards, manifest)

    @property
    def notice(self) -> str:
        return f"{ORIGIN_NOTICES[self.manifest['origin']]} {'' if self.safeguards else UNCHECKED}".strip()

    def person(
        self, recordings: Sequence[Heard], clips: Measured, age: float | None, age_estimated: bool, lacks_sex: bool
    ) -> Person:
        """A few doubtful recordings are left out. If half are, the rest have likely just slipped through."""
        if self.safeguards is None:
            return Person(clips, age, age_estimated)
        placed, prints = self.safeguards.domain.place(clips), [Print.of(heard) for heard in recordings]
        doubts = [
            f"is not speech: it sounds like {heard.instead_of_speech}" if heard.instead_of_speech else doubt
            for heard, doubt in zip(recordings, placed.doubts)
        ]
        numbers, usable = takes(prints), np.array([not doubt for doubt in doubts])
        raw_weights, reasons = _shares(numbers, np.ones(len(usable))), [LACKS_SEX] if lacks_sex else []
        if len(set(numbers[usable])) <= LEAST_ANSWERABLE * len(set(numbers)):
            row = int(usable.argmin())
            others = f" ({(~usable).sum()} of that person's {len(usable)} are in doubt)" if len(usable) > 1 else ""
            reasons.append(f"{recordings[row].name} {doubts[row]}{others}")
        return Person(clips, age, age_estimated, placed, prints, _shares(numbers, usable), raw_weights, reasons)

    @property
    def _answered(self) -> dict[str, dict[str, Any]]:
        """The test figures under each condition that got answers."""
        answers = self.manifest.get("answers", {}).items()
        return {name: own["answered"] | {"families": own["families"]} for name, own in answers if own["answered"]}

    def _tested(self, conditions: Sequence[str] = ()) -> dict[str, Any]:
        """The test figures under the harder of these conditions."""
        names = {*conditions} - {ORIGINAL}
        if not names and self.safeguards and self.safeguards.ratios[pair_name(ORIGINAL, ORIGINAL)].quality:
            names = {ORIGINAL}  # the system's own figures are not those of its decisions
        measured = [own for name, own in self._answered.items() if name in names]
        figures = max(measured, key=lambda own: own["eer"], default=self.manifest["test"])
        return {"error_rates": {name: figures[name] for name in RATES}, "test_families": figures["families"]}

    def _unchecked(self, first: Person, second: Person, raw_llr: float) -> Verdict:
        kin = raw_llr > self.manifest["threshold"]
        return Verdict(
            decision="kin" if kin else "not kin",
            reason=None,
            kin=kin,
            llr=raw_llr,
            raw_llr=raw_llr,
            threshold=self.manifest["threshold"],
            bounds=None,
            conditions=None,
            checked=False,
            same_person=None,
            ages=(first.age, second.age),
            ages_estimated=first.age_estimated or second.age_estimated,
            **self._tested(),
            origin=self.manifest["origin"],
            notice=self.notice,
        )

    def verdict(self, first: Person, second: Person) -> Verdict:
        if self.safeguards is not None:
            return self._checked(self.safeguards, first, second)
        ends = first.clips.vectors, second.clips.vectors
        same_person = self.same_person.score_people(*ends) > 0 if self.same_person else None
        return replace(self._unchecked(first, second, self.system.score_people(*ends)), same_person=same_person)

    def _checked(self, safeguards: Safeguards, first: Person, second: Person) -> Verdict:
        """Each figure is a mean over the pairs of recordings: nothing shows them independent, so none add up."""
        assert first.placed and second.placed
        owners = np.repeat([0, 1], [len(first.prints), len(second.prints)])
        ones, others = (ends.ravel() for ends in np.meshgrid(*map(np.flatnonzero, (1 - owners, owners)), indexing="ij"))
        raw = self.system.score_trials(Measured.join([first.clips, second.clips]).vectors, ones, others).mean(axis=0)
        every_pair = np.outer(first.raw_weights, second.raw_weights).ravel()
        placed = Placed.join([first.placed, second.placed])
        answers = safeguards.answer(self.system, self.same_person, placed, ones, others)
        is_repeat = any(repeats([*first.prints, *second.prints], owners))
        same_person = is_repeat or (bool(every_pair @ answers.one_person > 0) if self.same_person else None)
        reasons = list(dict.fromkeys([*first.doubts, *second.doubts]))
        usable = np.outer(first.weights, second.weights).ravel()
        weights = usable * (answers.doubts == "")
        if is_repeat:
            reasons.append(ONE_RECORDING)
        elif not reasons and same_person:
            reasons.append(ONE_PERSON)
        elif not reasons and weights.sum() <= LEAST_ANSWERABLE:
            reasons.append(Counter(answers.doubts[usable > weights]).most_common(1)[0][0])
        one, other = (Counter(placed.conditions[ends[weights > 0]].tolist()) for ends in (ones, others))
        if not reasons and (untested := {*one, *other} - {ORIGINAL, *self._answered}):
            reasons.append(f"the audio sounds degraded ({min(untested)}), and this model was not tested on such")
        reasons += unproven(self.manifest["conclusion"])
        verdict = replace(
            self._unchecked(first, second, float(every_pair @ raw)), checked=True, same_person=same_person
        )
        if reasons:
            return replace(verdict, decision="inconclusive", reason="; ".join(reasons), kin=False, llr=0.0)
        figures = np.column_stack([answers.unbounded, answers.thresholds, answers.bounds])
        unbounded, threshold, lower, upper = np.average(figures, axis=0, weights=weights).tolist()
        conditions = one.most_common(1)[0][0], other.most_common(1)[0][0]
        return replace(
            verdict,
            decision="kin" if unbounded > threshold else "not kin",
            kin=unbounded > threshold,
            llr=min(max(unbounded, lower), upper),
            threshold=threshold,
            bounds=(lower, upper),
            conditions=conditions,
            **self._tested(conditions),
        )
