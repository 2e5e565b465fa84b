"""From samples to embeddings with a model folder, through the same converters and features as the recipe's."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from akv.conversion.options import GRIFFIN_LIM
from akv.errors import AkvError
from akv.features.extractor import load_extractor
from akv.scoring.system import Stream
from akv.settings import ConverterSettings

if TYPE_CHECKING:
    from akv.conversion.converter import Converter

Labels = tuple[float | None, str | None]  # age and sex


class UnusableClip(AkvError):
    """A feature has no vector for one of the clips."""


class Pipeline:
    """Weights are loaded when they are first needed, and once."""

    def __init__(self, folder: Path, manifest: Mapping[str, Any], device: str, trust_code: bool = False):
        self.folder, self.precision, self.device = folder, manifest["precision"], device
        self.settings = ConverterSettings.from_tree(manifest["converter"]) if manifest["converter"] else None
        self.features = {
            name: load_extractor(description, folder / name, device, trust_code)
            for name, description in manifest["extractors"].items()
        }

    @cached_property
    def _converter(self) -> Converter:
        from akv.conversion.converter import Converter
        from akv.nn.compute import Compute

        if (settings := self.settings) is None:
            raise AkvError(f"{self.folder} was trained without conversion")
        if settings.vocoder.model != GRIFFIN_LIM:
            settings = settings.changed("vocoder", model=str(self.folder / "vocoder"))
        return Converter(self.folder / "conversion", settings, Compute.choose(self.device, self.precision))

    def convert(self, clips: Sequence[np.ndarray], labels: Sequence[Labels]) -> list[np.ndarray]:
        return list(self._converter.convert_all(clips, labels))

    def embed(
        self, clips: Sequence[np.ndarray], labels: Sequence[Labels], streams: Sequence[Stream]
    ) -> dict[Stream, np.ndarray]:
        """A row for each clip."""
        audio = {"original": clips}
        if any(stream.dataset == "converted" for stream in streams):
            audio["converted"] = self.convert(clips, labels)

        def embed(name: str) -> dict[Stream, np.ndarray]:
            own = [stream for stream in streams if stream.feature == name]
            vectors = list(self.features[name].embed([clip for stream in own for clip in audio[stream.dataset]]))
            if reasons := [vector for vector in vectors if isinstance(vector, str)]:
                raise UnusableClip(f"unusable: {reasons[0]}")
            return dict(zip(own, np.array(vectors, dtype=np.float32).reshape(len(own), len(clips), -1)))

        # PyTorch stays on this thread, while Kaldi and ONNX Runtime work beside it.
        names = list(dict.fromkeys(stream.feature for stream in streams))
        with ThreadPoolExecutor() as pool:
            beside = [pool.submit(embed, name) for name in names if not self.features[name].uses_gpu]
            parts = [embed(name) for name in names if self.features[name].uses_gpu] + [job.result() for job in beside]
        vectors = {stream: rows for part in parts for stream, rows in part.items()}
        return {stream: vectors[stream] for stream in streams}
