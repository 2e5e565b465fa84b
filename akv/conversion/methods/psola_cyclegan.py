"""`psola`, and then a CycleGAN that learns what that leaves."""

from pathlib import Path
from typing import TYPE_CHECKING

from akv.conversion.method import Fitting, WaveConverter
from akv.conversion.methods.psola import Psola

if TYPE_CHECKING:
    from akv.nn.compute import Compute
    from akv.settings import ConverterSettings


class PsolaCycleGan(Psola):
    uses_gpu = True

    def fit(self, fitting: Fitting) -> None:
        from akv.conversion.age_converter import Trial, fit_age_converter
        from akv.conversion.correction import fit_correction

        trial = Trial(fitting)
        fit_correction(fitting, fit_age_converter(fitting, trial), trial)

    def load(self, path: Path, settings: ConverterSettings, compute: Compute) -> WaveConverter:
        from akv.conversion.correction import load_corrected

        return load_corrected(path, settings.gan.width, compute)
