"""Convert a clip: the one path that the recipe, `akv convert` and `akv verify` all take."""

from collections.abc import Iterable, Iterator
from itertools import starmap
from pathlib import Path

import numpy as np
import torch

from akv.conversion.domains import domain_of, trained_sources
from akv.conversion.method import Labels, converter_path, find_method
from akv.conversion.psola import mirrored_above
from akv.conversion.vocoder import load_vocoder
from akv.corpus.audio import RATE, quantise, resample
from akv.nn.batching import to_arrays
from akv.nn.compute import Compute
from akv.settings import ConverterSettings


class Converter:
    def __init__(self, folder: Path | None, settings: ConverterSettings, compute: Compute):
        """With no folder of trained converters, every clip is resynthesised only."""
        self.settings, self.compute = settings, compute
        self.vocoder = load_vocoder(settings.vocoder, compute) if not folder or settings.conversion.vocodes else None
        paths = {name: converter_path(folder, name) for name in trained_sources(folder)} if folder else {}
        method = settings.conversion.method
        self.sources = {name: find_method(method).load(path, settings, compute) for name, path in paths.items()}

    def _cut(self, samples: np.ndarray) -> np.ndarray:
        seconds = self.settings.conversion.clip_seconds
        return samples if seconds is None else np.resize(samples, round(seconds * RATE))

    def _by_source(self, labels: list[Labels]) -> dict[str, list[int]]:
        domains = [domain_of(age, sex, self.settings) for age, sex in labels]
        members = {name: [number for number, domain in enumerate(domains) if domain == name] for name in self.sources}
        return {name: own for name, own in members.items() if own}

    def _without_vocoder(self, clips: list[np.ndarray], labels: list[Labels]) -> list[np.ndarray]:
        for name, own in self._by_source(labels).items():
            converted = self.sources[name].convert_batch([clips[n] for n in own], [labels[n] for n in own])
            for number, samples in zip(own, converted):
                clips[number] = self._cut(samples)
        return [self._in_common_band(samples, *own) for samples, own in zip(clips, labels)]

    def _in_common_band(self, samples: np.ndarray, age: float | None, sex: str | None) -> np.ndarray:
        method = self.settings.conversion.method
        bands = {name: find_method(method).real_band(source, sex) for name, source in self.sources.items()}
        band, own = min(bands.values(), default=1.0), bands.get(domain_of(age, sex, self.settings) or "", 1.0)
        return samples if own == band else mirrored_above(samples, band)

    @torch.inference_mode()
    def _synthesise(self, batch: list[tuple[np.ndarray, Labels]]) -> list[tuple[np.ndarray, int]]:
        """Each clip at the vocoder's rate if there is one, with the length that it should have at 16 kHz."""
        clips, labels = [samples for samples, _ in batch], [own for _, own in batch]
        if self.vocoder is None:
            return [(samples, len(samples)) for samples in self._without_vocoder(clips, labels)]
        mels = self.vocoder.spec.analyse_batch(clips, self.compute.device)
        for name, own in self._by_source(labels).items():
            for number, mel in zip(own, self.sources[name].convert_batch([mels[number] for number in own])):
                mels[number] = mel
        return list(zip(to_arrays(self.vocoder.synthesise_batch(mels)), map(len, clips)))

    def _finish(self, synthesised: np.ndarray, length: int) -> np.ndarray:
        samples = resample(synthesised, self.vocoder.spec.rate if self.vocoder else RATE, RATE)[:length]
        return quantise(np.pad(samples, (0, length - len(samples))))

    def convert_all(self, clips: Iterable[np.ndarray], labels: Iterable[Labels]) -> Iterator[np.ndarray]:
        """In the clips' order, which should be by length. They are read only a little ahead.

        A vocoder gets the voices outside the source domains too: otherwise its artefacts would mark age.
        """
        labelled = zip(map(self._cut, clips), labels, strict=True)
        return starmap(self._finish, self.compute.batched(self._synthesise, labelled, lambda clip: len(clip[0]) / RATE))

    def convert(self, samples: np.ndarray, age: float | None, sex: str | None) -> np.ndarray:
        return self._finish(*self._synthesise([(self._cut(samples), (age, sex))])[0])
