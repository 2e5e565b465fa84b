"""The back ends. Each is one module here, with a function `fit(train, vectors, settings) -> Scorer`.

The module's name is the back end's, with `_` for `-`. Loading a stored system imports it, so that a scorer which it
defines is known; what only training needs should be imported inside `fit`.
"""

import importlib
import pkgutil
from types import ModuleType
from typing import TYPE_CHECKING

from akv.errors import AkvError

if TYPE_CHECKING:
    import numpy as np

    from akv.protocol.trials import TrialSet
    from akv.scoring.scorer import Scorer
    from akv.settings import Settings


def backend_names() -> list[str]:
    return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__))


def registered(name: str) -> str:
    if name not in backend_names():
        raise ValueError(f"there is no back end '{name}'; there are {', '.join(backend_names())}")
    return name


def import_backend(name: str) -> ModuleType:
    try:
        module = registered(name).replace("-", "_")
    except ValueError as error:
        raise AkvError(str(error)) from error
    return importlib.import_module(f"{__name__}.{module}")


def fit_backend(name: str, train: TrialSet, vectors: np.ndarray, settings: Settings) -> Scorer:
    from akv.scoring.threads import single_threaded

    fit = import_backend(name).fit
    with single_threaded():
        return fit(train, vectors, settings)
