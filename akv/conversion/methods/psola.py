"""A warp of the waveform for each age and sex, with no network and no vocoder."""

from pathlib import Path
from typing import TYPE_CHECKING

from akv.conversion.method import Fitting, Method, WaveConverter

if TYPE_CHECKING:
    from akv.conversion.age_converter import AgeConverter
    from akv.conversion.correction import CorrectedAgeWarp
    from akv.nn.compute import Compute
    from akv.settings import ConverterSettings


class Psola(Method):
    needs_sex, uses_gpu = True, False

    def fit(self, fitting: Fitting) -> None:
        from akv.conversion.age_converter import Trial, fit_age_converter
        from akv.tensors import write_tensors

        write_tensors(fitting.path, fit_age_converter(fitting, Trial(fitting)).arrays())

    def load(self, path: Path, settings: ConverterSettings, compute: Compute) -> WaveConverter:
        from akv.conversion.age_converter import AgeConverter

        return AgeConverter.load(path)

    def real_band(self, converter: AgeConverter | CorrectedAgeWarp, sex: str | None) -> float:
        return converter.real_band(sex)
