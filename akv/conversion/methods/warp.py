"""One warp of the mel axis for each source domain, with no training: what `cyclegan` starts from."""

from pathlib import Path
from typing import TYPE_CHECKING

from akv.conversion.method import Fitting, Method

if TYPE_CHECKING:
    from akv.conversion.mel_converter import MelConverter
    from akv.nn.compute import Compute
    from akv.settings import ConverterSettings


class MelWarp(Method):
    vocodes = True

    def fit(self, fitting: Fitting) -> None:
        from akv.conversion.fit import fit_mel_warps, save_network
        from akv.conversion.mel_store import MelStore

        mels = MelStore.read(fitting.mels)
        save_network(fitting.compute.place(fit_mel_warps(fitting, mels)[0]), fitting, mels)

    def load(self, path: Path, settings: ConverterSettings, compute: Compute) -> MelConverter:
        from akv.conversion.mel_converter import MelConverter
        from akv.conversion.networks import LinearWarp

        return MelConverter.load(path, LinearWarp(), compute)
