"""Who may take a relative's place in a nontarget, so that labels do not tell it from its target."""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from akv.protocol.options import Trials

if TYPE_CHECKING:
    from akv.protocol.trials import TrialSet

POOLS_KEPT = 256  # bounded, since each pool can be half the corpus
UNKNOWN = -1


def sharing(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """1 where two numbered labels are the same, 0 where they differ, and UNKNOWN where either is."""
    return np.where((first == UNKNOWN) | (second == UNKNOWN), UNKNOWN, first == second)


class Pool(NamedTuple):
    clips: np.ndarray
    odds: np.ndarray  # cumulative, and such that every person is as likely
    years_off: float = 0.0  # the least by which the pool misses the age that was asked for
    lacking: str | None = None  # of an empty pool: the label on which no stranger matches


class Strangers:
    def __init__(self, clips: TrialSet, options: Trials):
        self.clips, self.options = clips, options
        self.sexes = np.nan_to_num(clips.female, nan=UNKNOWN)
        sessions = clips.circumstances["session"]
        # Within one family a session rules out no stranger, and leaving it out of the key lets pools be reused.
        visits = np.unique([sessions, clips.families], axis=1)[0]
        spanning = np.isin(sessions, visits[1:][visits[1:] == visits[:-1]])
        self.settings = list(
            zip(
                np.where(spanning, sessions, UNKNOWN).tolist(),
                clips.circumstances["device"].tolist(),
                clips.circumstances["language"].tolist(),
            )
        )
        ages = [clips.corpus.clips[key].age if options.age_tolerance is not None else None for key in clips.utterances]
        self.people = list(zip(clips.families.tolist(), self.sexes.tolist(), ages, clips.in_company.tolist()))
        self._pool = lru_cache(POOLS_KEPT)(self._find)

    def pool(self, anchor: int, positive: int) -> Pool:
        """The clips that may replace `positive` beside `anchor`."""
        return self._pool(self.people[positive], self.settings[anchor], self.settings[positive][1:])

    def _find(
        self, person: tuple[int, float, float | None, bool], anchor: tuple[int, int, int], positive: tuple[int, int]
    ) -> Pool:
        clips, (family, sex, age, in_company) = self.clips, person
        conditions = {"sex": (self.sexes == sex) & (clips.families != family)}
        if self.options.matched:
            apart = sharing(clips.circumstances["session"], np.array(anchor[0])) != 1
            conditions["session"] = apart & (clips.in_company == in_company)
            for label, anchors, own in zip(("device", "language"), np.array(anchor[1:]), np.array(positive)):
                conditions[label] = sharing(clips.circumstances[label], anchors) == sharing(own, anchors)
        eligible = np.ones(len(self.sexes), dtype=bool)
        for label, met in conditions.items():
            eligible &= met
            if not eligible.any():
                return Pool(np.zeros(0, dtype=int), np.zeros(0), lacking=label)
        pool, years_off = np.flatnonzero(eligible), 0.0
        if age is not None:
            gaps = np.nan_to_num(np.abs(clips.ages[pool] - age), nan=np.inf)
            years_off = float(gaps.min())
            pool = pool[gaps <= max(self.options.age_tolerance or 0, years_off)]
        elif self.options.matched and self.options.age_tolerance is not None:
            # That an age is missing is a label too.
            ageless = np.isnan(clips.ages[pool])
            pool, years_off = (pool[ageless], 0.0) if ageless.any() else (pool, np.inf)
        return Pool(pool, (1 / np.bincount(clips.speakers[pool])[clips.speakers[pool]]).cumsum(), years_off)
