"""The settings of conversion."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from akv.conversion.method import find_method, method_names
from akv.corpus.options import AgeGroup
from akv.section import Name, Section

GRIFFIN_LIM, NONE = "griffin-lim", "none"


class Domain(Section):
    ages: list[AgeGroup]
    sexes: list[Literal["m", "f"]] = Field(default=["m", "f"])


class Conversion(Section):
    method: str
    target: Domain
    sources: dict[Name, Domain]
    clip_seconds: PositiveFloat | None
    resynthesised: bool
    stop_on_collapse: bool

    @property
    def needs_sex(self) -> bool:
        by_domain = any(len(set(domain.sexes)) < 2 for domain in self.sources.values())
        return by_domain or (self.method != NONE and find_method(self.method).needs_sex)

    @property
    def vocodes(self) -> bool:
        return self.method != NONE and find_method(self.method).vocodes

    @property
    def uses_gpu(self) -> bool:
        return self.method == NONE or find_method(self.method).uses_gpu

    @field_validator("method")
    @classmethod
    def _known(cls, method: str) -> str:
        if method not in (names := [*method_names(), NONE]):
            raise ValueError(f"'{method}' is not one of {', '.join(names)}")
        return method

    @model_validator(mode="after")
    def _disjoint(self) -> Self:
        cells = [(age, sex) for d in (self.target, *self.sources.values()) for age in d.ages for sex in d.sexes]
        if len(cells) != len(set(cells)):
            raise ValueError("the target and the sources must not overlap")
        if "target" in self.sources:
            raise ValueError("a source cannot be named 'target'")
        return self


class Psola(Section):
    rounds: NonNegativeInt = 0
    try_on_relatives: bool = False


class GanShape(Section):
    """What it takes to load a trained generator."""

    width: Annotated[int, Field(ge=4, multiple_of=2)]
    start_from_warp: bool


class Gan(GanShape):
    steps: PositiveInt
    batch: PositiveInt
    crop_frames: Annotated[int, Field(ge=16, multiple_of=4)]
    generator_rate: PositiveFloat
    discriminator_rate: PositiveFloat
    cycle_weight: NonNegativeFloat
    identity_weight: NonNegativeFloat
    identity_steps: PositiveInt
    second_adversarial: bool
    speech_crops: bool
    match_sex: bool
    averaging: Annotated[float, Field(ge=0, lt=1)]
    processes: PositiveInt
    compile: bool | Literal["auto"]


class Vocoder(Section):
    model: str
    iterations: PositiveInt
