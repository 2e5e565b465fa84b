"""The warp by age and sex, and then rounds of transport. Where relatives can tell, each step must earn its place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from akv.conversion.age_curves import SEXES
from akv.conversion.age_warp import AgeWarp, fit_age_warps, read_clip
from akv.conversion.method import Fitting, Labels, WaveConverter
from akv.conversion.psola import Change, mirrored_above, pieces
from akv.conversion.relatives import MARGIN, Relatives
from akv.conversion.transport import Transport, fit_transport
from akv.corpus.audio import RATE
from akv.progress import note
from akv.tensors import read_tensors, under

GROWN = 18
MOST_CLIPS, CLIP_SECONDS = 200, 6  # of each sex, in each of the source and the target


@dataclass(frozen=True)
class AgeConverter:
    warp: AgeWarp
    rounds: Sequence[dict[str, Transport]] = ()  # each by sex

    def change(self, age: float | None, sex: str | None) -> Change:
        return self.warp.change(age, sex)

    def real_band(self, sex: str | None) -> float:
        return self.warp.real_band(sex)

    def _convert(self, samples: np.ndarray, age: float | None, sex: str | None) -> np.ndarray:
        change = self.change(age, sex)
        samples = mirrored_above(change.apply(samples), self.warp.real_band(sex))
        for transport in (own[sex] for own in self.rounds if sex in own):
            samples = np.concatenate([transport.apply(piece, change.strength) for piece in pieces(samples)])
        return samples

    def convert_batch(self, clips: Sequence[np.ndarray], labels: Sequence[Labels]) -> list[np.ndarray]:
        return [self._convert(samples, *own) for samples, own in zip(clips, labels)]

    def arrays(self) -> dict[str, np.ndarray]:
        return self.warp.arrays() | {
            f"transport.{number}.{sex}.{name}": array
            for number, own in enumerate(self.rounds)
            for sex, transport in own.items()
            for name, array in vars(transport).items()
        }

    @classmethod
    def load(cls, path: Path) -> AgeConverter:
        arrays, rounds = read_tensors(path), list[dict[str, Transport]]()
        while own := under(f"transport.{len(rounds)}.", arrays):
            rounds.append({sex: Transport(**fields) for sex in SEXES if (fields := under(f"{sex}.", own))})
        return cls(AgeWarp.load(path), rounds)


class Trial:
    """Tries each step of one fitting on its relatives. With none to ask, every step is kept."""

    def __init__(self, fitting: Fitting):
        self.name, self.relatives, self.best = fitting.name, Relatives.of(fitting), -np.inf

    def start(self, converter: WaveConverter) -> None:
        if self.relatives:
            self.best = self.relatives.closeness(converter)

    def keeps(self, step: str, converter: WaveConverter, margin: float = MARGIN) -> bool:
        if self.relatives is None:
            return True
        before, after = self.best, self.relatives.closeness(converter)
        kept = after >= before + margin
        self.best = after if kept else before
        figures = f"closeness of {len(self.relatives.pairs)} pairs of relatives: {before:.2f} without, {after:.2f} with"
        note(f"{self.name}: {step} is {'kept' if kept else 'left out'} ({figures})")
        return kept


def strengths(fitting: Fitting, converter: AgeConverter, keys: Sequence[str]) -> np.ndarray:
    """Never quite zero, so that clips can be drawn by them."""
    return np.array([converter.change(*fitting.labels(key)).strength for key in keys]) + 1e-6


def _with_transport(fitting: Fitting, converter: AgeConverter, trial: Trial) -> AgeConverter:
    """Each round learns what the last one left. It learns most from the ages that will get most of it."""
    seed, rounds, clips = fitting.settings.seed, fitting.settings.psola.rounds, fitting.corpus.clips
    rng, sources, weights, targets = np.random.default_rng(seed), {}, {}, {}
    for sex, (source, target) in fitting.by_sex().items() if rounds else ():
        shares = strengths(fitting, converter, source)
        keys = rng.choice(source, min(len(source), MOST_CLIPS), replace=False, p=shares / shares.sum()).tolist()
        heard = [read_clip(clips[key])[: CLIP_SECONDS * RATE] for key in (*keys, *rng.permutation(target)[:MOST_CLIPS])]
        sources[sex] = converter.convert_batch(heard[: len(keys)], [fitting.labels(key) for key in keys])
        weights[sex] = strengths(fitting, converter, keys).tolist()
        targets[sex] = [mirrored_above(samples, converter.warp.real_band(sex)) for samples in heard[len(keys) :]]
    for number in range(1, rounds + 1):
        for sex, last in converter.rounds[-1].items() if converter.rounds else ():
            sources[sex] = list(map(last.apply, sources[sex], weights[sex], strict=True))
        # Mapped again and again, a person's colour would be worn away.
        transports = {
            sex: fit_transport(sources[sex], weights[sex], targets[sex], seed + number, keep_colour=number > 1)
            for sex in sources
        }
        further = replace(converter, rounds=[*converter.rounds, transports])
        if not trial.keeps(f"round {number} of transport", further):
            break
        converter = further
    return converter


def fit_age_converter(fitting: Fitting, trial: Trial) -> AgeConverter:
    warps = fit_age_warps(fitting)
    warp = next(warps)
    if trial.relatives:
        trial.start(gentle := next(warps))
        warp = warp if trial.keeps("the change of pitch and formants", warp, margin=0) else gentle
    # In grown voices the warp leaves little, and transport would mostly blur them.
    has_children = any((fitting.labels(key)[0] or 0) < GROWN for key in fitting.source)
    return _with_transport(fitting, AgeConverter(warp), trial) if has_children else AgeConverter(warp)
