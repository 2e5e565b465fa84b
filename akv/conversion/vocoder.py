"""Choose the vocoder by its setting, importing no more than that one needs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from akv.conversion.hifigan_formats import read_checkpoint
from akv.conversion.mel import MelSpec
from akv.conversion.options import GRIFFIN_LIM, Vocoder

if TYPE_CHECKING:
    from torch import Tensor

    from akv.nn.compute import Compute


class Synthesiser(Protocol):
    spec: MelSpec

    def synthesise(self, log_mel: np.ndarray) -> np.ndarray:
        """Samples at `spec.rate`, starting where the analysed audio started."""

    def synthesise_batch(self, log_mels: Sequence[Tensor]) -> list[Tensor]:
        """The same for clips of any lengths, on the device."""


def mel_spec(options: Vocoder) -> MelSpec:
    return MelSpec() if options.model == GRIFFIN_LIM else read_checkpoint(options.model).spec


def load_vocoder(options: Vocoder, compute: Compute) -> Synthesiser:
    if options.model == GRIFFIN_LIM:
        from akv.conversion.griffin_lim import GriffinLim

        return GriffinLim(options.iterations, compute.device)
    from akv.conversion.hifigan import HifiGan

    return HifiGan(read_checkpoint(options.model), compute, options.model)
