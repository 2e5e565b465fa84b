"""What a method of conversion is. A new one is one subclass, in a file of its name in akv/conversion/methods."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from akv.conversion import methods

if TYPE_CHECKING:
    import numpy as np

    from akv.corpus.corpus import Corpus
    from akv.nn.compute import Compute
    from akv.settings import ConverterSettings, Settings

Labels = tuple[float | None, str | None]  # age and sex


@dataclass(frozen=True)
class Fitting:
    """What one source domain's converter learns from, and where it goes."""

    name: str
    corpus: Corpus
    source: list[str]  # clips
    target: list[str]
    settings: Settings
    compute: Compute
    mels: Path  # stage 2's folder, which holds mels if the method vocodes
    checkpoints: Path
    out: Path

    @property
    def path(self) -> Path:
        return converter_path(self.out, self.name)

    def labels(self, key: str) -> Labels:
        clip = self.corpus.clips[key]
        return clip.age, self.corpus.sexes[clip.speaker]

    def by_sex(self) -> dict[str, tuple[list[str], list[str]]]:
        """Each sex's source clips, with the target clips of that sex if there are any."""
        groups = {}
        for sex in "mf":
            own, theirs = ([key for key in keys if self.labels(key)[1] == sex] for keys in (self.source, self.target))
            if own:
                groups[sex] = own, theirs or self.target
        return groups


def converter_path(folder: Path, source: str) -> Path:
    return folder / f"{source}.safetensors"


class WaveConverter(Protocol):
    def convert_batch(self, clips: Sequence[np.ndarray], labels: Sequence[Labels]) -> list[np.ndarray]:
        """From 16 kHz samples to 16 kHz samples, of any length."""


class Method(ABC):
    """Import heavy libraries inside the methods, as reading a conf imports the file."""

    vocodes: ClassVar[bool] = False  # converts the vocoder's mels, and not the waveform
    needs_sex: ClassVar[bool] = False
    uses_gpu: ClassVar[bool] = True

    @abstractmethod
    def fit(self, fitting: Fitting) -> None:
        """Write the converter to `fitting.path`."""

    @abstractmethod
    def load(self, path: Path, settings: ConverterSettings, compute: Compute) -> Any:
        """A MelConverter if the method vocodes, and a WaveConverter if not."""

    def real_band(self, converter: Any, sex: str | None) -> float:
        """The share of the band that a loaded converter leaves real. All voices lose the rest, or it would mark age."""
        return 1.0


def method_names() -> list[str]:
    return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(methods.__path__))


@cache
def find_method(name: str) -> Method:
    module = importlib.import_module(f"{methods.__name__}.{name.replace('-', '_')}")
    classes = [own for own in vars(module).values() if isinstance(own, type) and own.__module__ == module.__name__]
    (found,) = (own for own in classes if issubclass(own, Method))
    return found()
