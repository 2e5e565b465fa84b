"""The paper's method: a CycleGAN on the vocoder's mels."""

from pathlib import Path
from typing import TYPE_CHECKING

from akv.conversion.method import Fitting, Method

if TYPE_CHECKING:
    from akv.conversion.mel_converter import MelConverter
    from akv.nn.compute import Compute
    from akv.settings import ConverterSettings


class CycleGanMethod(Method):
    vocodes = True

    def fit(self, fitting: Fitting) -> None:
        from akv.conversion.fit import fit_mel_warps, save_network, train_generator
        from akv.conversion.mel_store import MelStore

        mels = MelStore.read(fitting.mels)
        warps = fit_mel_warps(fitting, mels) if fitting.settings.gan.start_from_warp else []
        if (generator := train_generator(fitting, mels, warps)) is not None:
            save_network(generator, fitting, mels)

    def load(self, path: Path, settings: ConverterSettings, compute: Compute) -> MelConverter:
        from akv.conversion.mel_converter import MelConverter
        from akv.conversion.networks import make_generator

        return MelConverter.load(path, make_generator(settings.gan), compute)
