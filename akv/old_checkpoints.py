"""Checkpoints in the format of PyTorch before 1.6, as the HiFi-GAN authors' are.

PyTorch opens these only if it may run the code in them. Here a file can name nothing but tensors and dictionaries.
"""

import io
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch

MAGIC = 0x1950A86A20F9469CFC6C
STORAGES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2", "LongStorage": "<i8"}


def _tensor(storage: np.ndarray, offset: int, shape: tuple, strides: tuple, *_: object) -> torch.Tensor:
    size = storage.itemsize
    return torch.from_numpy(np.ndarray(shape, storage.dtype, storage, offset * size, [size * step for step in strides]))


class _Reader(pickle.Unpickler):
    def __init__(self, file: io.BufferedReader, storages: dict[str, np.ndarray]):
        super().__init__(file, encoding="utf-8")
        self.storages = storages

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in STORAGES:
            return STORAGES[name]
        return {
            "collections.OrderedDict": OrderedDict,
            "torch._utils._rebuild_tensor_v2": _tensor,
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
        }[f"{module}.{name}"]

    def persistent_load(self, saved: Any) -> np.ndarray:
        _, dtype, key, _device, count, view = saved
        if view or dtype not in STORAGES.values():
            raise pickle.UnpicklingError("not a plain storage")
        return self.storages.setdefault(key, np.zeros(count, dtype))


def read_old_checkpoint(path: Path) -> Any:
    """Five pickles, and then each storage's length and values."""
    storages: dict[str, np.ndarray] = {}
    with path.open("rb") as file:
        magic, _version, _machine, content, keys = (_Reader(file, storages).load() for _ in range(5))
        if magic != MAGIC or sorted(keys) != sorted(storages):
            raise pickle.UnpicklingError("not a checkpoint")
        for storage in map(storages.__getitem__, keys):
            if int.from_bytes(file.read(8), "little") != storage.size or file.readinto(storage.data) != storage.nbytes:
                raise pickle.UnpicklingError("cut short")
    return content
