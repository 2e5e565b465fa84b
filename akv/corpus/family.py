"""Relations, and the families that they tie people into."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

# In the order of the paper's Table I, with the sexes of the first and second person.
RELATION_SEXES = {"BB": "mm", "SS": "ff", "BS": "mf", "FD": "mf", "FS": "mm", "MD": "ff", "MS": "fm"}
RELATIONS = tuple(RELATION_SEXES)
SIBLING_RELATIONS = ("BB", "SS", "BS")


class KinPair(NamedTuple):
    first: str
    second: str
    relation: str

    @property
    def people(self) -> frozenset[str]:
        return frozenset(self[:2])


def relation_of(first_sex: str, second_sex: str, siblings: bool) -> str:
    if siblings:
        return {"mm": "BB", "ff": "SS"}.get(first_sex + second_sex, "BS")
    return {"m": "F", "f": "M"}[first_sex] + {"m": "S", "f": "D"}[second_sex]


def sex_conflict(pair: KinPair, sexes: Mapping[str, str]) -> bool:
    expected = RELATION_SEXES[pair.relation]
    orders = (expected, expected[::-1]) if pair.relation == "BS" else (expected,)
    return not any(all(sexes.get(person, sex) == sex for person, sex in zip(pair[:2], order)) for order in orders)


def find_families(people: Iterable[str], links: Iterable[tuple[str, ...]]) -> dict[str, int]:
    """Number the connected components of the kin graph. A person with no audio still links two who have some."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = [link[:2] for link in links]
    index = {name: number for number, name in enumerate(sorted({*people, *(n for edge in edges for n in edge)}))}
    ends = np.array([[index[name] for name in edge] for edge in edges], dtype=int).reshape(-1, 2)
    graph = coo_array((np.ones(len(ends)), (ends[:, 0], ends[:, 1])), shape=(len(index), len(index)))
    return dict(zip(index, connected_components(graph, directed=False)[1].tolist()))
