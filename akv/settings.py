"""Typed settings. conf/default.yaml holds every default; a conf file and `--set` are laid over it."""

import difflib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    model_validator,
)

from akv.conversion.options import GRIFFIN_LIM, Conversion, Gan, GanShape, Psola, Vocoder
from akv.corpus.options import Ages, Audio, Augmentation
from akv.errors import AkvError, raise_if_any
from akv.features.feature import Feature, feature_class, is_built_in, is_code
from akv.files import RECIPE, read_json, read_text, require_file
from akv.protocol.options import Split, Trials
from akv.scoring.options import BackendName, Triplet
from akv.section import Fraction, Name, Section

SMALL, SMALL_CYCLEGAN = "small.yaml", "small_cyclegan.yaml"
# Users choose the keys of these, so a conf replaces them whole.
OPEN_MAPPINGS = ("conversion.sources", "embeddings")
# A feature's folders would collide with these.
RESERVED_NAMES = (
    "answers",
    "sound",
    "backend",
    "conversion_check",
    "mel",
    "model",
    "report",
    "same_person",
    "system",
    "log",
)


class Mfcc(Section):
    config: str
    vad_config: str


class Demo(Section):
    families: PositiveInt
    clips: PositiveInt
    sentences: PositiveInt
    heritability: Fraction
    seed: NonNegativeInt


class ConverterSettings(Section):
    """What it takes to convert a clip."""

    ages: Ages
    conversion: Conversion
    gan: GanShape
    vocoder: Vocoder

    @staticmethod
    def from_tree(tree: dict[str, Any]) -> ConverterSettings:
        """Of stored settings, which may hold more."""
        gan = {key: value for key, value in tree["gan"].items() if key in GanShape.model_fields}
        return _validated(
            ConverterSettings, {name: tree[name] for name in ConverterSettings.model_fields} | {"gan": gan}
        )

    def changed(self, section: str, **values: Any) -> Self:
        old = getattr(self, section)
        new = old | values if isinstance(old, dict) else old.model_copy(update=values)
        return self.model_copy(update={section: new})


class Settings(ConverterSettings):
    """Any further section is a feature's, which its class checks, or belongs to a stage that a user added."""

    model_config = ConfigDict(extra="allow")

    seed: NonNegativeInt
    precision: Literal["auto", "fp32", "bf16", "int8"]
    audio: Audio
    augmentation: Augmentation = Augmentation()
    split: Split
    trials: Trials
    psola: Psola = Psola()
    gan: Gan
    features: list[Name]
    embeddings: dict[Name, str]
    mfcc: Mfcc
    backends: Annotated[list[BackendName], Field(min_length=1)]
    fusion: bool
    triplet: Triplet
    resamples: Annotated[int, Field(ge=100)]
    demo: Demo

    @model_validator(mode="after")
    def _distinct_features(self) -> Self:
        names = [*self.features, *self.embeddings]
        if not names or len(names) != len(set(names)):
            raise ValueError("`features` and `embeddings` need at least one name between them, and no name twice")
        if taken := {*self.features} & {*RESERVED_NAMES, *type(self).model_fields} | {"fusion"} & {*names}:
            raise ValueError(f"a feature cannot be named '{min(taken)}'")
        return self

    @property
    def datasets(self) -> list[str]:
        """The versions of the audio that are scored."""
        if self.conversion.method == "none" or not self.features:
            return ["original"]
        if self.conversion.resynthesised and self.conversion.vocodes:
            return ["original", "resynthesised", "converted"]
        return ["original", "converted"]

    @property
    def encoder_name(self) -> str | None:
        """The first feature that is a speaker encoder."""
        return next((name for name in self.features if self.kind(name) == "encoder"), None)

    def kind(self, name: str) -> str:
        return getattr(self, name, {}).get("kind", name)

    def feature(self, name: str, folder: Path = Path(), device: str = "cpu") -> Feature:
        """That feature, not yet trained."""
        kind_class, section = feature_class(self.kind(name)), getattr(self, name, {})
        options = _validated(kind_class.Options, {k: v for k, v in section.items() if k != "kind"}, f"{name}.")
        return kind_class(options, folder, device, self.precision)

    @property
    def pretrained(self) -> dict[str, str]:
        """The pretrained models that a run needs, by the section that names each."""
        sources = {name: self.feature(name).source for name in self.features}
        if len(self.datasets) > 1 and self.conversion.vocodes and self.vocoder.model != GRIFFIN_LIM:
            sources["vocoder"] = self.vocoder.model
        return {name: source for name, source in sources.items() if source}


def flatten(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        key = f"{prefix}{name}"
        if isinstance(value, dict) and not f"{key}.".startswith(tuple(f"{mapping}." for mapping in OPEN_MAPPINGS)):
            yield from flatten(value, f"{key}.")
        else:
            yield key, value


def _parse_yaml(text: str, where: object) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise AkvError(f"{where}: not valid YAML: {error}") from error


def find_conf(name: str, near: Path = Path(), recipe: Path = RECIPE) -> Path:
    """`name` as a path from `near`, or else as a file of the recipe folder (`small` is conf/small.yaml)."""
    for path in (near / name, recipe / name, recipe / "conf" / name, recipe / "conf" / f"{name}.yaml"):
        if path.is_file():
            return path.absolute()
    raise AkvError(f"{name}: no such conf file")


def _read_conf(path: Path, recipe: Path, small: str = SMALL, including: tuple[Path, ...] = ()) -> list[tuple[str, Any]]:
    if path.resolve() == (recipe / "conf" / SMALL).resolve():
        path = path.with_name(small)
    tree = _parse_yaml(read_text(path), path) or {}
    if not isinstance(tree, dict):
        raise AkvError(f"{path}: expected `key: value` lines")
    if path.resolve() in including:
        raise AkvError(f"{path} extends itself")
    base = tree.pop("extends", None)
    inherited = (
        _read_conf(find_conf(str(base), path.parent, recipe), recipe, small, (*including, path.resolve()))
        if base
        else []
    )
    return [*inherited, *flatten(tree)]


def _suggestion(key: str, known: list[str]) -> str:
    same_ending = [name for name in known if name.endswith(f".{key}") or name.startswith(f"{key}.")]
    close = same_ending or difflib.get_close_matches(key, known, n=1, cutoff=0.5)
    return f"unknown setting '{key}'" + (f"; did you mean '{close[0]}'?" if close else "")


def load_settings(
    conf: str | None = None, overrides: Sequence[str] = (), recipe: Path = RECIPE, small: str = SMALL
) -> Settings:
    """A conf that ends in .json is whole, as a step writes it to its log folder, and is laid over nothing.

    `small` is the conf that stands for small.yaml, wherever that is named.
    """
    if conf and conf.endswith(".json") and "mfcc" in (whole := read_json(find_conf(conf, recipe=recipe))):
        values, changes = dict(flatten(whole)), []
    else:
        values = dict(_read_conf(recipe / "conf" / "default.yaml", recipe))
        changes = _read_conf(find_conf(conf, recipe=recipe), recipe, small) if conf else []
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals:
            raise AkvError(f"--set takes KEY=VALUE, not '{override}'")
        changes += flatten({key.strip(): _parse_yaml(text, f"--set {key}")})
    problems, with_kind = [], {key.removesuffix(".kind") for key, _ in changes if key.endswith(".kind")}
    for key, value in changes:
        parent, _, name = key.rpartition(".")
        is_new = parent in with_kind or (is_built_in(parent) and not any(k.startswith(f"{parent}.") for k in values))
        if is_new:
            with_kind.add(parent)  # its class will check the keys
        if key in values or is_new:
            values[key] = value
        elif parent in OPEN_MAPPINGS:
            values[parent] = {**values[parent], name: value}
        else:
            problems.append(_suggestion(key, list(values)))
    raise_if_any(problems, "settings")
    tree: dict[str, Any] = {}
    for key, value in values.items():
        *sections, name = key.split(".")
        node = tree
        for section in sections:
            node = node.setdefault(section, {})
        node[name] = value
    for name in tree["features"] if isinstance(tree["features"], list) else ():
        if isinstance(section := tree.setdefault(str(name), {}), dict):
            kind = str(section.get("kind", name))
            if is_code(kind):
                kind = str(find_conf(kind, recipe=recipe))
            tree[name] = {**tree.get(kind, {}), **section, "kind": kind}  # the kind's own section gives the defaults
    settings = parse_settings(tree)
    for name in settings.features:
        settings.feature(name)
    return settings


def _validated[Validated: Section](kind: type[Validated], tree: dict[str, Any], prefix: str = "") -> Validated:
    try:
        return kind.model_validate(tree)
    except ValidationError as error:
        lines = [f"{prefix}{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors()]
        raise AkvError("invalid settings\n  " + "\n  ".join(lines)) from error


def parse_settings(tree: dict[str, Any]) -> Settings:
    return _validated(Settings, tree)


def with_absolute_paths(settings: Settings, recipe: Path = RECIPE) -> Settings:
    """Relative paths start in the folder that the user ran in, and jobs run elsewhere."""
    for name in (*settings.features, "vocoder"):
        for key, value in dict(getattr(settings, name)).items():
            if isinstance(value, str) and (key == "model" or "/" in value) and os.path.exists(value):
                settings = settings.changed(name, **{key: os.path.realpath(value)})
    if settings.augmentation.noise:
        settings = settings.changed("augmentation", noise=os.path.abspath(settings.augmentation.noise))
    if settings.split.folder:
        settings = settings.changed("split", folder=os.path.abspath(settings.split.folder))
    confs = {key: str(find_conf(name, recipe=recipe)) for key, name in settings.mfcc.model_dump().items()}
    own = {name: str(require_file(Path(path), 2**40).absolute()) for name, path in settings.embeddings.items()}
    return settings.changed("mfcc", **confs).model_copy(update={"embeddings": own})
