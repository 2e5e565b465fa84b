"""What a feature is, and how its class is found. The recipe and `akv verify` both go through that class."""

import importlib
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from akv.errors import AkvError
from akv.files import copy_files
from akv.record import file_hash
from akv.section import Section

if TYPE_CHECKING:
    import numpy as np

    from akv.corpus.corpus import Corpus
    from akv.nn.compute import Compute

# Where the class of a kind that akv brings lies, if not in the module of the kind's name.
_MODULES = {"wav2vec": "wav2vec_feature"}


@dataclass(frozen=True)
class Training:
    """What a feature may learn from, and the folder that it keeps its files in."""

    out: Path
    train: Path | None  # data directories
    dev: Path | None
    mfcc: Path | None  # from steps/make_mfcc.sh
    seed: int

    def need(self, what: str) -> Path:
        if (path := getattr(self, what)) is None:
            raise AkvError(f"this feature is trained, and needs --{what}")
        return path


class Feature(ABC):
    """A subclass needs only `embed`. Import heavy libraries inside its methods, as reading a conf imports its file."""

    Options: ClassVar[type[Section]] = Section  # its section of the settings
    Stored: ClassVar[type[Section] | None] = None  # what a trained extractor keeps of them, if not all
    files: ClassVar[tuple[str, ...]] = ()  # of its folder, which an exported model must hold
    uses_gpu: ClassVar[bool] = False  # to embed, through PyTorch
    slow_imports: ClassVar[tuple[str, ...]] = ()  # modules that a run's jobs may as well import once between them

    def __init__(self, options: Any, folder: Path = Path(), device: str = "cpu", precision: str = "fp32"):
        """Cheap: load weights in a `cached_property`."""
        self.options, self.folder, self.device, self.precision = options, folder, device, precision

    @property
    def source(self) -> str | None:
        """The pretrained model that it needs."""
        return getattr(self.options, "model", None)

    @property
    def trains_on_gpu(self) -> bool:
        return self.uses_gpu

    @property
    def compute(self) -> Compute:
        from akv.nn.compute import Compute

        return Compute.choose(self.device, self.precision)

    def check(self) -> None:  # noqa: B027
        """Raise AkvError now if something would fail later. Called before a run."""

    def is_fitted(self) -> bool:
        """Whether `train` looks at the corpus, so that each fold needs its own."""
        return type(self).train is not Feature.train

    def train(self, training: Training) -> Any:
        """Write `files` into `training.out`, and return the options to embed with."""
        return self.options

    def weights(self) -> list[Path]:
        """Files that are too large to copy. An extractor refuses to run if they have changed."""
        return []

    @property
    def tells_labels(self) -> bool:
        return False

    def estimate_labels(self, samples: np.ndarray) -> tuple[float, str]:
        """Age and sex, if `tells_labels`."""
        raise AkvError(f"{type(self).__name__} cannot estimate an age")

    @abstractmethod
    def embed(self, clips: Iterable[np.ndarray]) -> Iterable[np.ndarray | str]:
        """For each clip of 16 kHz float32 samples, in order: its vector, or the reason that it has none."""

    def export(self, out: Path) -> None:
        copy_files(self.folder, self.files, out)

    def blocks(self, corpus: Corpus, jobs: int) -> list[list[str]]:
        """The clips in blocks, each of which is the work that an interruption can cost."""
        from akv.corpus.clips import by_length

        keys, size = by_length(corpus), 512 if self.uses_gpu and self.device == "cuda" else 16
        return [keys[start : start + size] for start in range(0, len(keys), size)]

    def embed_corpus(
        self, corpus: Corpus, keys: Sequence[str], mfcc: Path | None = None
    ) -> dict[str, np.ndarray | str]:
        from akv.corpus.clips import read_clips

        usable: list[str] = []
        results: dict[str, Any] = {}

        def clips() -> Iterator[np.ndarray]:
            for key, samples in read_clips(corpus, keys):
                if isinstance(samples, str):
                    results[key] = samples
                else:
                    usable.append(key)
                    yield samples

        vectors = list(self.embed(clips()))
        if len(vectors) != len(usable):
            raise AkvError(f"{type(self).__name__}.embed gave {len(vectors)} results for {len(usable)} clips")
        return results | dict(zip(usable, vectors))


def is_code(kind: str) -> bool:
    return kind.endswith(".py")


def is_built_in(kind: str) -> bool:
    return kind.isidentifier() and Path(__file__).with_name(f"{_MODULES.get(kind, kind)}.py").is_file()


@cache
def feature_class(kind: str) -> type[Feature]:
    """`kind` is a module of this package, or the path of a user's file, which is then run."""
    if is_built_in(kind):
        module = importlib.import_module(f"akv.features.{_MODULES.get(kind, kind)}")
    elif is_code(kind) and os.path.isfile(kind):
        name = f"akv_feature_{file_hash(kind)[:12]}"
        module = sys.modules[name] = type(sys)(name)
        module.__file__ = kind
        try:
            exec(compile(Path(kind).read_bytes(), kind, "exec"), vars(module))  # an import would write beside it
        except Exception as error:
            raise AkvError(f"{kind} cannot be loaded: {type(error).__name__}: {error}") from error
    else:
        raise AkvError(f"'{kind}' is no kind of feature, and no Python file; see docs/features.md")
    own = [c for c in vars(module).values() if isinstance(c, type) and c.__module__ == module.__name__]
    if len(found := [c for c in own if issubclass(c, Feature) and not c.__abstractmethods__]) != 1:
        raise AkvError(f"{kind} must define one subclass of Feature with an `embed` method, not {len(found)}")
    return found[0]
