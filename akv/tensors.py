"""Named arrays on disk, as safetensors: loading them runs no code."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from akv.errors import AkvError
from akv.files import write_bytes


def write_tensors(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    write_bytes(path, safetensors.numpy.save({name: np.array(a, order="C") for name, a in arrays.items()}))


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, OSError) as error:
        raise AkvError(f"{path}: missing or damaged ({error})") from error


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
