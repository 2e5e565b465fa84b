"""A CycleGAN's correction to the warp by age and sex. It is applied as a moving filter, so no vocoder is needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from akv.conversion.age_converter import AgeConverter, Trial, strengths
from akv.conversion.age_warp import read_clip
from akv.conversion.fit import checked_converter, train_generator
from akv.conversion.mel import FFT, MelSpec
from akv.conversion.mel_converter import MelConverter
from akv.conversion.mel_store import MelStore
from akv.conversion.method import Fitting, Labels
from akv.conversion.moving_filter import filtered, spectrogram
from akv.conversion.networks import CorrectedWarp, LinearWarp
from akv.conversion.psola import pieces
from akv.nn.batching import to_arrays
from akv.nn.compute import Compute
from akv.progress import progress
from akv.tensors import read_tensors, under, write_tensors

SPEC = MelSpec()
MOST_CLIPS = 4000  # of each of the source and the target, whose mels are held in memory


def _filtered(samples: np.ndarray, log_gains: Tensor) -> Tensor:
    return filtered(spectrogram(torch.from_numpy(samples).to(log_gains), FFT), log_gains, SPEC.spread, len(samples))


@dataclass(frozen=True)
class CorrectedAgeWarp:
    warp: AgeConverter
    correction: MelConverter

    def real_band(self, sex: str | None) -> float:
        return self.warp.real_band(sex)

    @torch.inference_mode()
    def convert_batch(self, clips: Sequence[np.ndarray], labels: Sequence[Labels]) -> list[np.ndarray]:
        cut = [list(pieces(samples)) for samples in self.warp.convert_batch(clips, labels)]
        shares = [self.warp.change(*own).strength for own, parts in zip(labels, cut) for _ in parts]
        warped = [piece for parts in cut for piece in parts]
        mels = SPEC.analyse_batch(warped, self.correction.compute.device)
        gains = [share * (new - old) for share, new, old in zip(shares, self.correction.convert_batch(mels), mels)]
        corrected = iter(to_arrays(list(map(_filtered, warped, gains, strict=True))))
        return [np.concatenate(list(islice(corrected, len(parts)))) for parts in cut]


def load_corrected(path: Path, width: int, compute: Compute) -> AgeConverter | CorrectedAgeWarp:
    warp = AgeConverter.load(path)
    if not under("network.", read_tensors(path)):  # the correction did not earn its place
        return warp
    return CorrectedAgeWarp(warp, MelConverter.load(path, CorrectedWarp(width, LinearWarp()), compute))


def fit_correction(fitting: Fitting, warp: AgeConverter, trial: Trial) -> None:
    """The GAN learns from each source clip as often as that clip will be corrected."""
    rng, weights = np.random.default_rng(fitting.settings.seed), strengths(fitting, warp, fitting.source)
    source = rng.choice(fitting.source, min(len(weights), MOST_CLIPS), p=weights / weights.sum()).tolist()
    target = rng.permutation(fitting.target)[:MOST_CLIPS].tolist()
    mels = {key: SPEC.analyse(read_clip(fitting.corpus.clips[key])) for key in target}
    for key in progress(sorted(set(source)), "warping the training clips"):
        mels[key] = SPEC.analyse(*warp.convert_batch([read_clip(fitting.corpus.clips[key])], [fitting.labels(key)]))
    settings = fitting.settings.changed("gan", start_from_warp=True)
    fitting, store = replace(fitting, source=source, target=target, settings=settings), MelStore.of(mels, target, SPEC)
    if (generator := train_generator(fitting, store, [LinearWarp(), LinearWarp()])) is not None:
        correction = checked_converter(generator, fitting, store)
        kept = trial.keeps("the CycleGAN's correction", CorrectedAgeWarp(warp, correction))
        write_tensors(fitting.path, warp.arrays() | (correction.arrays() if kept else {}))
