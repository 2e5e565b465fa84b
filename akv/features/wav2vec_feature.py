"""wav2vec 2.0 and its like: the time mean of one layer's states. The networks are in wav2vec.py."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from akv.features.feature import Feature, Training
from akv.features.wav2vec_files import count_layers, has_age_head, weight_files
from akv.files import write_lines
from akv.pretrained import pin
from akv.section import Section

if TYPE_CHECKING:
    from akv.features.wav2vec import AgeHead, Wav2vec


class StoredOptions(Section):
    model: str
    layer: NonNegativeInt | Literal["auto", "last"]
    skip_pauses: bool
    int8: bool = False  # settled when the extractor is made, from `precision` and the processor


class Wav2vecOptions(StoredOptions):
    max_layer: PositiveInt | None


class Wav2vecFeature(Feature):
    Options, Stored = Wav2vecOptions, StoredOptions
    uses_gpu = True
    slow_imports = ("transformers.models.auto.modeling_auto", "transformers.models.wav2vec2.modeling_wav2vec2")

    def weights(self) -> list[Path]:
        return weight_files(self.options.model)

    @property
    def _top_layer(self) -> int:
        """The highest layer that is needed."""
        if isinstance(self.options.layer, int):
            return self.options.layer
        depth = count_layers(self.options.model)
        return depth if self.options.layer == "last" else min(self.options.max_layer or depth, depth)

    @property
    def _int8(self) -> bool:
        from akv.nn.compute import wants_int8

        is_trained = not isinstance(self.options, Wav2vecOptions)
        return self.options.int8 if is_trained else wants_int8(self.compute, self.precision)

    @cached_property
    def _network(self) -> Wav2vec:
        from akv.features.wav2vec import Wav2vec
        from akv.nn.compute import Compute

        compute = Compute.choose("cpu", "fp32") if self._int8 else self.compute
        return Wav2vec(self.options.model, self._top_layer, compute, self.options.skip_pauses, self._int8)

    @cached_property
    def _age_head(self) -> tuple[AgeHead, Wav2vec]:
        from akv.features.wav2vec import AgeHead, Wav2vec

        source, depth = self.options.model, count_layers(self.options.model)
        return AgeHead(source), self._network if self._top_layer == depth else Wav2vec(source, depth, self.compute)

    @property
    def tells_labels(self) -> bool:
        return has_age_head(self.options.model)

    def check(self) -> None:
        from akv.features.wav2vec import AgeHead

        if self._network and self.tells_labels:
            AgeHead(self.options.model)

    def is_fitted(self) -> bool:
        return self.options.layer == "auto"

    def _best_layer(self, dev: Path, out: Path) -> int:
        """The layer whose plain cosine best tells dev's relatives from its strangers."""
        from akv.corpus.audio import read_wav
        from akv.corpus.clips import by_length
        from akv.corpus.datadir import read_corpus
        from akv.evaluation.metrics import measure
        from akv.progress import note, progress
        from akv.protocol.trials import read_trials
        from akv.scoring.scorer import CosineScorer

        trials = read_trials(dev / "trials", read_corpus(dev))
        keys = by_length(trials.corpus)
        embedded = self._network.embed_layers_all(read_wav(trials.corpus.clips[key].path) for key in keys)
        states = dict(zip(keys, progress(embedded, "all layers", len(keys))))
        aucs = []
        for vectors in np.stack([states[key] for key in trials.utterances], axis=1):
            scorer = CosineScorer(*CosineScorer.standardisation(vectors))
            aucs.append(measure(scorer.score_trials(vectors, trials.first, trials.second)[0], trials.target, 0)["auc"])
        write_lines(out / "log/dev_auc", (f"{number} {auc:.4f}" for number, auc in enumerate(aucs)))
        write_lines(out / "tuned_on", trials.corpus.speaker_clips)
        note(f"layer {np.argmax(aucs)} of 0 to {len(aucs) - 1} is best on dev (AUC {max(aucs):.3f})")
        return int(np.argmax(aucs))

    def train(self, training: Training) -> Wav2vecOptions:
        layer = self._best_layer(training.need("dev"), training.out) if self.is_fitted() else self._top_layer
        model = pin(self.options.model, "config.json")
        return self.options.model_copy(update={"model": model, "layer": layer, "int8": self._int8})

    def embed(self, clips: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        return self._network.embed_all(clips)

    def estimate_labels(self, samples: np.ndarray) -> tuple[float, str]:
        head, whole = self._age_head
        return head.estimate(whole.embed(samples))
