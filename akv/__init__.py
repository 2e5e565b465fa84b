"""Audio kinship verification.

import akv
model = akv.load("work/demo/exp/model")
print(model.verify("a.wav", "b.wav", ages=(61, 29)))

The other names work on arrays of embeddings: see docs/python.md.
"""

import os
from typing import TYPE_CHECKING, Any

from akv.errors import AkvError

if TYPE_CHECKING:
    from akv.arrays import Backend, Trials, measure, plot, split_by_family
    from akv.model.model import Model

__all__ = ["AkvError", "Backend", "Trials", "load", "measure", "plot", "split_by_family"]


def __getattr__(name: str) -> Any:
    """The interface for arrays is imported on first use, so that `import akv` is instant."""
    if name not in __all__:
        raise AttributeError(f"module 'akv' has no attribute '{name}'")
    import akv.arrays

    return getattr(akv.arrays, name)


def load(folder: str | os.PathLike[str], device: str = "auto", trust_code: bool = False) -> Model:
    """Open an exported model. `device` is auto, cpu or cuda. A user's own extractor is run only with `trust_code`."""
    from akv.model.model import Model

    return Model(folder, device, trust_code)
