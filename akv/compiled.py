"""librosa, safe to load from jobs that start together.

Its first calls compile kernels into numba's cache. Two processes that do so at once mix their entries, and crash.
"""

import os
import platform
from functools import cache
from importlib.metadata import version
from typing import Any

import filelock
import numpy as np

from akv.pretrained import CACHE
from akv.record import digest


@cache
def load_librosa() -> Any:
    import librosa

    installation = [librosa.__file__, os.stat(librosa.__file__).st_ctime_ns, version("numba"), platform.node()]
    compiled = CACHE / "librosa" / digest(installation)
    if not compiled.exists():
        compiled.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(compiled.parent / "lock"):
            for dtype in (np.float32, np.float64):  # each has kernels of its own
                librosa.yin(np.ones(4096, dtype), fmin=100, fmax=400)
            compiled.touch()
    return librosa
