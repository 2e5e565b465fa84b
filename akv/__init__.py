"""Audio kinship verification.

import akv
model = akv.load("work/demo/exp/model")
print(model.verify("a.wav", "b.wav", ages=(61, 29)))
"""

import os
from typing import TYPE_CHECKING

from akv.errors import AkvError

if TYPE_CHECKING:
    from akv.model.model import Model

__all__ = ["AkvError", "load"]


def load(folder: str | os.PathLike[str], device: str = "auto") -> "Model":
    """Open an exported model. `device` is auto, cpu or cuda."""
    from akv.model.model import Model

    return Model(folder, device)
