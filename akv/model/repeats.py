"""Recordings that are one and the same: re-encoded, trimmed, louder or softer."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from akv.corpus.audio import samples_digest
from akv.errors import AkvError
from akv.model.inputs import Heard
from akv.protocol.copies import COHERENT, HOP, candidates, coherence, fingerprint


class Print(NamedTuple):
    """What is kept of a recording to know it again. The samples would fill the memory of a long list."""

    digest: str
    peaks: np.ndarray
    samples: Callable[[], np.ndarray]

    @classmethod
    def of(cls, heard: Heard) -> Print:
        return cls(samples_digest(heard.samples), fingerprint(heard.samples), heard.again)


def repeats(prints: Sequence[Print], owners: np.ndarray) -> Iterator[tuple[int, int]]:
    """Pairs of different owners' recordings that are one."""
    for one, other in combinations(range(len(prints)), 2):
        if prints[one].digest == prints[other].digest and owners[one] != owners[other]:
            yield one, other
    for one, other, late in candidates([own.peaks for own in prints], owners):
        try:
            is_copy = coherence(prints[one].samples(), prints[other].samples(), late * HOP) > COHERENT
        except AkvError:  # the file has gone since it was enrolled, so the peaks alone decide
            is_copy = True
        if is_copy:
            yield one, other


def takes(prints: Sequence[Print]) -> np.ndarray:
    """A number for each recording, which its copies share."""
    numbers = np.arange(len(prints))
    for one, other in repeats(prints, numbers.copy()) if len(prints) > 1 else ():
        numbers[numbers == numbers[other]] = numbers[one]
    return numbers
