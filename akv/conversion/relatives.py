"""Whether a converter brings training relatives closer across the age gap, which is what conversion is for.

Voices are heard through their profile, so that no feature of the run has a say in the converter that it will score.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from akv.conversion.age_warp import read_clip
from akv.conversion.method import Fitting, WaveConverter
from akv.conversion.profile import profile
from akv.corpus.corpus import Corpus
from akv.progress import progress
from akv.scoring.scorer import TINY, unit_length

LEAST_PAIRS, MOST_PAIRS, CLIPS_PER_PERSON = 10, 200, 4
MARGIN = 0.03  # of closeness: what a further step must gain, as each one also blurs the voice a little


@dataclass(frozen=True)
class Relatives:
    corpus: Corpus
    source: dict[str, list[str]]  # each person's clips
    target: dict[str, list[str]]
    pairs: set[tuple[str, str]]

    @classmethod
    def of(cls, fitting: Fitting) -> Relatives | None:
        """None if too few people of the source have a relative in the target, or if they are not to be tried."""
        corpus, rng = fitting.corpus, np.random.default_rng(fitting.settings.seed)
        source, target = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        for clips, people in ((fitting.source, source), (fitting.target, target)):
            for key in rng.permutation(clips).tolist():
                people[corpus.clips[key].speaker].append(key)
        either_way = [ends for pair in corpus.kin for ends in ((pair.first, pair.second), (pair.second, pair.first))]
        across = [(a, b) for a, b in either_way if a in source and b in target]
        pairs = {across[number] for number in rng.permutation(len(across))[:MOST_PAIRS]}
        families = {corpus.families[a] for a, _ in pairs}
        if not fitting.settings.psola.try_on_relatives or len(pairs) < LEAST_PAIRS or len(families) < 2:
            return None
        first, second = (
            {person: people[person][:CLIPS_PER_PERSON] for person in sorted(own)}
            for people, own in zip((source, target), map(set, zip(*pairs)))
        )
        return cls(corpus, first, second, pairs)

    def _voices(self, people: dict[str, list[str]], converter: WaveConverter | None = None) -> np.ndarray:
        """Less the mean of each sex, which any back end would learn."""
        voices = []
        for person, keys in progress(people.items(), "hearing relatives"):
            clips = [read_clip(self.corpus.clips[key]) for key in keys]
            if converter:
                labels = [(self.corpus.clips[key].age, self.corpus.sexes[person]) for key in keys]
                clips = converter.convert_batch(clips, labels)
            voices.append(np.mean([profile(samples).vector for samples in clips], axis=0))
        sexes = np.array([self.corpus.sexes[person] for person in people])
        alike = sexes[:, None] == sexes
        return voices - alike @ voices / alike.sum(axis=1, keepdims=True)

    @cached_property
    def _targets(self) -> np.ndarray:
        return self._voices(self.target)

    def closeness(self, converter: WaveConverter) -> float:
        """How far relatives' cosines lie above strangers', in the strangers' standard deviations."""
        scale, families = self._targets.std(axis=0) + TINY, self.corpus.families
        cosines = unit_length(self._voices(self.source, converter) / scale) @ unit_length(self._targets / scale).T
        kin = cosines[np.array([[(a, b) in self.pairs for b in self.target] for a in self.source])]
        strangers = cosines[np.array([[families[a] != families[b] for b in self.target] for a in self.source])]
        return float((kin.mean() - strangers.mean()) / (strangers.std() + TINY))
