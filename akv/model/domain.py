"""The audio that a model was calibrated on: which of its conditions a clip is under, and what that did to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from akv.model.measured import MOST_TRIALS, ORIGINAL, Measured, MeasuredSet
from akv.model.sound import LENGTH, TRAITS, speech_seconds
from akv.scoring.scorer import TINY, Scorer, products
from akv.scoring.system import Stream
from akv.tensors import under

UNLIKE = "is unlike the audio that this model was calibrated on"
FEWEST_CLIPS, FEWEST_HELD_CLIPS = 20, 6  # of a condition, to learn it from and to set its limits by
MOST_CLIPS = 4000
FOLDS = 5
SOUND_SHRINKAGE = 0.05
LEAST_DEVIATION = np.where(np.arange(LENGTH) < 25, 1.0, 0.02)  # of a level in dB, and of the other measures
# Each test sets aside a few ordinary clips or pairs, and all of them together about one pair in ten.
SOUND_QUANTILE, VOICE_DEVIATIONS = 0.99, 3.3
EDGE_SHARE, LIKENESS_QUANTILE = 0.03, 0.99
WIDEST_EDGE = 0.1
ORIGINAL_ODDS = 100  # a clip counts as degraded only if that is so much likelier
SHORTEST = 0.75  # of the length that all but a hundredth of the clips reach
RIDGES = (0.7, 0.2, 0.06, 0.02, 0.006)


@dataclass(frozen=True)
class Cloud:
    """A Gaussian, as the way to measure how far a point lies from some others."""

    mean: np.ndarray
    scale: np.ndarray
    whitener: np.ndarray

    @classmethod
    def fit(cls, points: np.ndarray, shrinkage: float, least: np.ndarray | float = 0.0) -> Cloud:
        mean, scale = Scorer.standardisation(points)
        scale = np.hypot(np.where(np.isfinite(scale), scale, 0), least) if np.any(least) else scale
        standard = (points - mean) / scale
        covariance = (1 - shrinkage) * standard.T @ standard / len(points)
        covariance[np.diag_indices(len(mean))] = 1
        return cls(mean, scale, np.linalg.inv(np.linalg.cholesky(covariance)).T.astype(np.float32))

    def whiten(self, points: np.ndarray) -> np.ndarray:
        return (points - self.mean) / self.scale @ self.whitener

    def distances(self, points: np.ndarray) -> np.ndarray:
        """Mahalanobis's, squared."""
        return (self.whiten(points) ** 2).sum(axis=-1)

    def surprise(self, points: np.ndarray) -> np.ndarray:
        """Minus the log of the density, but for a constant."""
        return self.distances(points) / 2 + np.log(self.scale / self.whitener.diagonal()).sum()


def sound_cloud(sounds: np.ndarray, groups: np.ndarray) -> tuple[Cloud, float]:
    """With the distance within which nearly all clips lie, when their own group is left out."""

    def fit(own: np.ndarray) -> Cloud:
        return Cloud.fit(own[:, :LENGTH], SOUND_SHRINKAGE + LENGTH / (LENGTH + 4 * len(own)), LEAST_DEVIATION)

    folds = np.unique(groups, return_inverse=True)[1] % FOLDS
    held = [fit(sounds[folds != fold]).distances(sounds[folds == fold, :LENGTH]) for fold in np.unique(folds)]
    return fit(sounds), float(np.quantile(np.concatenate(held), SOUND_QUANTILE))


def oddest_trait(cloud: Cloud, sound: np.ndarray) -> str:
    return TRAITS[int(np.abs((sound[:LENGTH] - cloud.mean) / cloud.scale).argmax())]


@dataclass(frozen=True)
class Region:
    """Where the clips of one condition lie, and how to undo what it did to their embeddings."""

    sound: Cloud
    sound_limit: float
    voices: Mapping[Stream, Cloud]
    voice_limits: np.ndarray  # for each stream
    corrections: Mapping[Stream, np.ndarray]  # an offset, and under it a map of the standardised embedding

    def corrected(self, stream: Stream, vectors: np.ndarray) -> np.ndarray:
        if stream not in self.corrections:
            return vectors
        cloud, correction = self.voices[stream], self.corrections[stream]
        return vectors + correction[0] + (vectors - cloud.mean) / cloud.scale @ correction[1:]

    def strays(self, clips: Measured) -> np.ndarray:
        """Whether each clip's voice lies beyond those of this condition."""
        distances = [cloud.distances(clips.vectors[stream]) for stream, cloud in self.voices.items()]
        return (np.transpose(distances) > self.voice_limits).any(axis=1)

    def tensors(self) -> dict[str, np.ndarray]:
        arrays = {"sound_limit": np.array(self.sound_limit), "voice_limits": self.voice_limits}
        arrays |= {f"sound.{name}": array for name, array in vars(self.sound).items()}
        for number, (stream, cloud) in enumerate(self.voices.items()):
            arrays |= {f"voice{number}.{name}": array for name, array in vars(cloud).items()}
            if stream in self.corrections:
                arrays[f"correction{number}"] = self.corrections[stream]
        return arrays

    @classmethod
    def from_tensors(cls, arrays: Mapping[str, np.ndarray], streams: Sequence[Stream]) -> Region:
        return cls(
            Cloud(**under("sound.", arrays)),
            float(arrays["sound_limit"]),
            {stream: Cloud(**under(f"voice{number}.", arrays)) for number, stream in enumerate(streams)},
            arrays["voice_limits"],
            {s: arrays[name] for number, s in enumerate(streams) if (name := f"correction{number}") in arrays},
        )


class Placed(NamedTuple):
    """For each clip: its likeliest condition, why the model cannot speak of it (or ""), and its corrected vectors."""

    conditions: np.ndarray
    doubts: np.ndarray
    clips: Measured

    @staticmethod
    def join(parts: Sequence[Placed]) -> Placed:
        conditions, doubts, clips = zip(*parts)
        return Placed(np.concatenate(conditions), np.concatenate(doubts), Measured.join(clips))


def _likeness(cloud: Cloud, sounds: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    points = cloud.whiten(sounds[:, :LENGTH])
    return products(points, points, first, second)


@dataclass(frozen=True)
class Domain:
    regions: Mapping[str, Region]
    least_seconds: float
    edges: np.ndarray  # for each measure of sound, under and over which few original clips lie
    most_likeness: float

    def tensors(self) -> dict[str, np.ndarray]:
        arrays = {"edges": self.edges, "limits": np.array([self.least_seconds, self.most_likeness])}
        for name, region in self.regions.items():
            arrays |= {f"{name}.{key}": array for key, array in region.tensors().items()}
        return arrays

    @classmethod
    def from_tensors(cls, arrays: Mapping[str, np.ndarray], names: Sequence[str], streams: Sequence[Stream]) -> Domain:
        regions = {name: Region.from_tensors(under(f"{name}.", arrays), streams) for name in names}
        return cls(regions, float(arrays["limits"][0]), arrays["edges"], float(arrays["limits"][1]))

    def shared_oddities(self, placed: Placed, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For each pair, the unusual trait that both clips have, or "".

        What is too slight to notice in one clip still makes strangers alike when they share it.
        """
        sounds, traits = placed.clips.sounds[:, :LENGTH], np.array([*TRAITS[:LENGTH]] * 2, dtype=object)
        beyond = np.hstack([sounds < self.edges[0], sounds > self.edges[1]])
        both = beyond[first] & beyond[second]
        alike = _likeness(self.regions[ORIGINAL].sound, sounds, first, second) > self.most_likeness
        found = np.where(both.any(axis=1), traits[both.argmax(axis=1)], np.where(alike, "the sound as a whole", ""))
        return np.where((placed.conditions[first] == ORIGINAL) & (placed.conditions[second] == ORIGINAL), found, "")

    def corrected(self, clips: Measured, conditions: np.ndarray) -> Measured:
        vectors = {stream: own.copy() for stream, own in clips.vectors.items()}
        for name, region in self.regions.items():
            for stream, own in vectors.items():
                own[conditions == name] = region.corrected(stream, own[conditions == name])
        return Measured(vectors, clips.sounds)

    def place(self, clips: Measured) -> Placed:
        sounds, names = clips.sounds[:, :LENGTH], np.array(list(self.regions))
        surprise = np.array([region.sound.surprise(sounds) for region in self.regions.values()])
        conditions = names[(surprise - np.log(ORIGINAL_ODDS) * (names == ORIGINAL)[:, None]).argmin(axis=0)]
        doubts, corrected = np.full(len(sounds), "", dtype=object), self.corrected(clips, conditions)
        # What a correction leaves behind, two strangers on one line would share.
        doubts[self.regions[ORIGINAL].strays(corrected)] = f"{UNLIKE}, in its voice"
        for name, region in self.regions.items():
            rows = np.flatnonzero(conditions == name)
            doubts[rows[region.strays(clips[rows])]] = f"{UNLIKE}, in its voice"
            for row in rows[region.sound.distances(sounds[rows]) > region.sound_limit]:
                doubts[row] = f"{UNLIKE}, most of all in {oddest_trait(region.sound, sounds[row])}"
        for row in np.flatnonzero((seconds := speech_seconds(clips.sounds)) < self.least_seconds):
            doubts[row] = f"has {seconds[row]:.1f} s of speech, and this model needs {self.least_seconds:.1f} s"
        return Placed(conditions, doubts, corrected)


def _correction(cloud: Cloud, goal: Cloud, learnt: Sequence[np.ndarray], held: Sequence[np.ndarray]) -> np.ndarray:
    """A ridge regression, since clips of one condition differ in how much it changed them.

    Each pair is degraded vectors and their clean ones. The ridge is the one that best restores those `held`, as
    measured by the spread of clean voices, `goal`.
    """
    (inputs, change), (held_inputs, held_change) = (
        ((degraded - cloud.mean) / cloud.scale, clean - degraded) for degraded, clean in (learnt, held)
    )
    offset, unit = change.mean(axis=0), len(inputs) * np.eye(inputs.shape[1])
    squares, crossed = inputs.T @ inputs, inputs.T @ change
    fits = (np.linalg.solve(squares + ridge * unit, crossed) for ridge in RIDGES)
    slopes = min(fits, key=lambda own: goal.distances(goal.mean + offset + held_inputs @ own - held_change).sum())
    return np.vstack([offset, slopes]).astype(np.float32)


def _fit_region(condition: str, train: MeasuredSet, dev: MeasuredSet, original: Region | None = None) -> Region:
    """Extractors may have been trained on `train`, so only `dev` shows how far a new voice lies."""
    rows, held = (
        np.random.default_rng(0).permutation(np.flatnonzero(own.conditions == condition))[:MOST_CLIPS]
        for own in (train, dev)
    )
    known, new = train.clips[rows], dev.clips[held]
    families = np.append(train.trials.families[train.sources[rows]], -1 - dev.trials.families[dev.sources[held]])
    people = len(np.unique(train.trials.speakers[train.sources[rows]]))
    voices, limits, corrections = {}, [], {}
    for stream, vectors in known.vectors.items():
        size = vectors.shape[1]
        cloud = voices[stream] = Cloud.fit(vectors, size / (size + 4 * people))
        distances = np.log(cloud.distances(new.vectors[stream]) + TINY)
        limits.append(np.exp(distances.mean() + VOICE_DEVIATIONS * distances.std()))
        if original:
            learnt = vectors, train.clips.vectors[stream][train.sources[rows]]
            unseen = new.vectors[stream], dev.clips.vectors[stream][dev.sources[held]]
            corrections[stream] = _correction(cloud, original.voices[stream], learnt, unseen)
    sound, sound_limit = sound_cloud(np.concatenate([known.sounds, new.sounds]), families)
    return Region(sound, sound_limit, voices, np.array(limits), corrections)


def _edges(sounds: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The quantiles such that, in EDGE_SHARE of the trials, both clips lie beyond the same one."""
    both = np.hstack([sounds, -sounds])
    tails = np.stack([np.sort(column).searchsorted(column, "right") for column in both.T], axis=1) / len(sounds)
    share = min(np.quantile(np.maximum(tails[first], tails[second]).min(axis=1), EDGE_SHARE), WIDEST_EDGE)
    return np.quantile(sounds, [share, 1 - share], axis=0)


def fit_domain(train: MeasuredSet, dev: MeasuredSet) -> Domain:
    def is_learnable(name: str) -> bool:
        return (train.conditions == name).sum() >= FEWEST_CLIPS and (dev.conditions == name).sum() >= FEWEST_HELD_CLIPS

    regions = {ORIGINAL: (original := _fit_region(ORIGINAL, train, dev))}
    for name in train.names:
        if name != ORIGINAL and is_learnable(name):
            regions[name] = _fit_region(name, train, dev, original)
    sounds = [own.clips.sounds[own.conditions == ORIGINAL] for own in (train, dev)]
    pooled = np.concatenate(sounds)
    ends = np.hstack(
        [[train.trials.first, train.trials.second], np.array([dev.trials.first, dev.trials.second]) + len(sounds[0])]
    )
    first, second = np.random.default_rng(0).permutation(ends, axis=1)[:, :MOST_TRIALS]
    return Domain(
        regions,
        float(SHORTEST * np.quantile(speech_seconds(pooled), 0.01)),
        _edges(pooled[:, :LENGTH], first, second),
        float(np.quantile(_likeness(regions[ORIGINAL].sound, pooled, first, second), LIKENESS_QUANTILE)),
    )
