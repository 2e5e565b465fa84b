"""What the trials of benchmarks/conversion.py share: splits, training by the recipe's own stages, and two judges."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from ge2e import Ge2e

from akv.conversion import stage
from akv.conversion.converter import Converter
from akv.corpus.audio import read_wav
from akv.corpus.corpus import Corpus
from akv.corpus.datadir import write_corpus
from akv.files import copy_files
from akv.nn.compute import Compute
from akv.scoring.scorer import unit_length
from akv.settings import Settings, load_settings

Vectors = dict[str, np.ndarray]  # by judge: a unit row for each clip


def folds(corpus: Corpus, count: int, seed: int) -> Iterator[tuple[Corpus, Corpus]]:
    """Train and test. Families are dealt out in order of sex and age, so every part is like the others."""
    labels = {corpus.families[clip.speaker]: (corpus.sexes[clip.speaker], clip.age) for clip in corpus.clips.values()}
    order = sorted(np.random.default_rng(seed).permutation(sorted(labels)).tolist(), key=labels.__getitem__)
    for number in range(count):
        tested = set(order[number::count])
        test = {key for key, clip in corpus.clips.items() if corpus.families[clip.speaker] in tested}
        yield corpus.subset(set(corpus.clips) - test), corpus.subset(test)


def speaker_trials(corpus: Corpus, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cosines, and whether each is of one speaker. Within a sex, as converting by sex would flatter the others."""
    speakers = np.array([clip.speaker for clip in corpus.clips.values()])
    sexes = np.array([corpus.sexes[speaker] for speaker in speakers])
    scored = np.triu(sexes[:, None] == sexes, 1)
    return (vectors @ vectors.T)[scored], (speakers[:, None] == speakers)[scored]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


@dataclass
class Bench:
    scratch: Path
    ge2e: Path
    overrides: list[str]
    seeds: Sequence[int]

    @cached_property
    def _judges(self) -> dict[str, Any]:
        encoder = load_settings(None, self.overrides).feature("encoder")
        return {"ge2e": Ge2e(self.ge2e).embed, "encoder": lambda samples: next(iter(encoder.embed([samples])))}

    def _embed(self, judge: str, samples: np.ndarray) -> np.ndarray:
        path = self.scratch / judge / f"{_digest(samples.tobytes())}.npy"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, self._judges[judge](samples))
        return np.load(path)

    def hear(self, corpus: Corpus, judges: list[str], converter: Converter | None = None) -> Vectors:
        clips: Iterable[np.ndarray] = (read_wav(clip.path) for clip in corpus.clips.values())
        if converter:
            clips = converter.convert_all(clips, [(c.age, corpus.sexes[c.speaker]) for c in corpus.clips.values()])
        rows = [[self._embed(judge, samples) for judge in judges] for samples in clips]
        return {judge: unit_length(np.array(own)) for judge, own in zip(judges, zip(*rows))}

    def _train(self, name: str, train: Corpus, settings: Settings) -> Path:
        folder = (
            self.scratch
            / name
            / _digest(settings.model_dump_json(include={"seed", "psola", "gan", "conversion"}).encode())
        )
        data, mels, out = folder / "train", folder / "mel", folder / "conversion"
        if not (out / "sources").exists():
            write_corpus(train, data)
            stage.mels_part(data, mels, settings, 1, 1)
            stage.gather_mels(data, mels, settings, 1)
            stage.converters_part(data, mels, out, settings, "auto", 1, 1)
            copy_files(mels, ["sources"], out)
        return out

    def datasets(
        self, name: str, train: Corpus, test: Corpus, seed: int, judges: list[str], overrides: Sequence[str] = ()
    ) -> Iterator[tuple[str, Vectors]]:
        """The test clips as they are, and then converted."""
        settings = load_settings("small", [*overrides, *self.overrides, f"seed={seed}"])
        folder, method = self._train(name, train, settings), settings.conversion.method
        yield "original", self.hear(test, judges)
        for own in ["psola", method] if method == "psola-cyclegan" else [method]:
            converter = Converter(folder, settings.changed("conversion", method=own), Compute.choose())
            yield own, self.hear(test, judges, converter)
