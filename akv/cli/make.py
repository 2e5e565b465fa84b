"""`akv make`: the work of each stage, on explicit paths. run.sh and the steps call these, and guard OUT."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from akv.cli import options
from akv.cli.options import FOLDER, NEW_FOLDER

if TYPE_CHECKING:
    from akv.settings import Settings

Command = Callable[..., None]
Share = tuple[int, int]  # this job's number, and how many there are
device = click.option("--device", type=options.DEVICES, default="auto", envvar="AKV_DEVICE")
mfcc_folder = click.option("--mfcc", type=FOLDER, help="From steps/make_mfcc.sh.")
converters_folder = click.option("--converters", type=NEW_FOLDER, help="From steps/train_conversion.sh.")


def material(function: Command) -> Command:
    """The options that say what a model's safeguards are made from."""
    sound = click.option("--sound", type=FOLDER, required=True, help="From `akv make sound`.")
    augmented = click.option("--augmented", type=(FOLDER, FOLDER), metavar="DATA SOUND", help="From steps/augment.sh.")
    embeddings = click.option(
        "--embeddings", type=(str, str, FOLDER), multiple=True, metavar="DATASET FEATURE DIR", help="Of those clips."
    )
    return sound(augmented(embeddings(function)))


@click.group()
def make() -> None:
    """Do one job of a step. The scripts in steps/ are the usual way in."""


def thing(*inputs: str, shared: bool = False) -> Callable[[Command], click.Command]:
    """A command of these input folders and OUT, which gets `settings`.

    A `shared` one also gets `part`, a job's share or None, and `gather`, the number of shares to join or None.
    """

    def decorate(function: Command) -> click.Command:
        @functools.wraps(function)
        def command(conf: str | None, overrides: Sequence[str], **given: Any) -> None:
            from akv.settings import load_settings, with_absolute_paths

            if shared and not (given["part"] or given["gather"]):
                given |= {"part": (1, 1), "gather": 1}
            function(settings=with_absolute_paths(load_settings(conf, overrides)), **given)

        made: Any = click.argument("out", type=NEW_FOLDER)(command)
        for name in reversed(inputs):
            made = click.argument(name.removesuffix("..."), type=FOLDER, nargs=-1 if "..." in name else 1)(made)
        if shared:
            made = click.option("--part", type=int, nargs=2, metavar="J N", help="Make only part J of N.")(made)
            made = click.option("--gather", type=int, metavar="N", help="Only join the N parts.")(made)
        conf = click.option("--conf", metavar="FILE", envvar="AKV_CONF", help="The settings.")
        return make.command()(conf(options.overrides(made)))

    return decorate


@thing("data", shared=True)
@click.option("--from", "start", type=FOLDER, default=".", help="Where relative paths start.")
def clips(data: Path, start: Path, out: Path, settings: Settings, part: Share, gather: int) -> None:
    """Decode DATA to 16 kHz mono."""
    from akv.corpus import stage

    if part:
        stage.clips_part(data, start, out, settings.audio, *part)
    if gather:
        stage.gather_clips(data, start, out, settings.audio, gather)


@thing("data")
def copies(data: Path, out: Path, settings: Settings) -> None:
    """List the clips that have a copy under another person's name."""
    from akv.protocol.stage import list_copies

    list_copies(data, out)


@thing("data")
@click.option("--copies", type=FOLDER, help="From `akv make copies`.")
@click.option("--folds", type=click.IntRange(0), default=0)
def splits(data: Path, copies: Path | None, folds: int, out: Path, settings: Settings) -> None:
    """Split by family, write trials, and audit both."""
    from akv.protocol.stage import split

    split(data, copies, out, folds, settings)


@thing("data", shared=True)
def augmented(data: Path, out: Path, settings: Settings, part: Share, gather: int) -> None:
    """Degrade clips with noise, echo, a telephone's band and codecs."""
    from akv.corpus.augmentation import augment_part, gather_augmented

    if part:
        augment_part(data, out, settings.augmentation, settings.seed, *part)
    if gather:
        gather_augmented(data, out, settings.augmentation, settings.seed)


@thing("train", shared=True)
def mels(train: Path, out: Path, settings: Settings, part: Share, gather: int) -> None:
    """The vocoder's mels of the training clips."""
    from akv.conversion import stage

    if part:
        stage.mels_part(train, out, settings, *part)
    if gather:
        stage.gather_mels(train, out, settings, gather)


@thing("train", "mels", shared=True)
@device
def converters(train: Path, mels: Path, out: Path, settings: Settings, device: str, part: Share, gather: int) -> None:
    """Train the converters."""
    from akv.conversion import stage

    if part:
        stage.converters_part(train, mels, out, settings, device, *part)


@thing("data", shared=True)
@converters_folder
@device
def audio(
    data: Path, converters: Path | None, out: Path, settings: Settings, device: str, part: Share, gather: int
) -> None:
    """Convert and synthesise every clip."""
    from akv.conversion import stage

    if part:
        stage.audio_part(converters, data, out, settings, device, *part)
    if gather:
        stage.gather_audio(converters, data, out)


@thing("train", "dev", "converted")
def conversion_check(train: Path, dev: Path, converted: Path, out: Path, settings: Settings) -> None:
    """Measure on dev what conversion did to age and identity."""
    from akv.corpus.datadir import read_corpus
    from akv.evaluation.conversion_check import check_conversion, stop_if_erased
    from akv.evaluation.tables import describe_conversion
    from akv.files import write_json
    from akv.progress import note

    checks = check_conversion(read_corpus(train), read_corpus(dev), read_corpus(converted), settings)
    for name, own in checks.items():
        note(describe_conversion(name, own))
    if settings.conversion.stop_on_collapse:
        stop_if_erased(checks)
    write_json(out / "check.json", checks)


@thing("data", shared=True)
def mfcc(data: Path, out: Path, settings: Settings, part: Share, gather: int) -> None:
    """Kaldi's MFCCs and VAD, by OUT's mfcc.conf and vad.conf."""
    from akv.features import stage

    if part:
        stage.mfcc_part(data, out, *part)
    if gather:
        stage.gather_mfcc(data, out, gather)


@thing()
@click.option("--feature", required=True, help="Its name in the settings.")
@click.option("--train", type=FOLDER, help="A data directory to train on.")
@click.option("--dev", type=FOLDER, help="One with trials, to choose on.")
@mfcc_folder
@device
def extractor(feature: str, out: Path, settings: Settings, device: str, **folders: Path | None) -> None:
    """Train or fetch a feature, as a folder that extracts it."""
    from akv.features.feature import Training
    from akv.features.stage import make_extractor

    make_extractor(feature, Training(out, **folders, seed=settings.seed), settings, device)


@thing("model", "data", shared=True)
@mfcc_folder
@device
def embeddings(
    model: Path, data: Path, mfcc: Path | None, out: Path, settings: Settings, device: str, part: Share, gather: int
) -> None:
    """A vector for each clip."""
    from akv.features import stage

    if part:
        stage.embeddings_part(stage.open_extractor(model, settings, device), data, mfcc, out, *part)
    if gather:
        stage.gather_embeddings(model, data, out)


@thing("splits", shared=True)
@click.option("--embeddings", "given", type=(str, str, FOLDER), multiple=True, metavar="DATASET FEATURE DIR")
def backends(splits: Path, given: Any, out: Path, settings: Settings, part: Share, gather: int) -> None:
    """Train the back ends, fuse them, and rank them on dev."""
    from akv.scoring import stage

    files = stage.embedding_files(given, settings)
    if part:
        stage.backends_part(splits, files, out, settings, *part)
    if gather:
        stage.gather_backends(splits, files, out, settings)


@thing("data")
def pauses(data: Path, out: Path, settings: Settings) -> None:
    """What each clip's pauses tell of its recording, for the report's control."""
    from akv.corpus.datadir import read_corpus
    from akv.evaluation.pauses import write_pauses

    write_pauses(read_corpus(data), out)


@thing("data")
def sound(data: Path, out: Path, settings: Settings) -> None:
    """Each clip's band, noise, echo and distortion, for the model's domain check."""
    from akv.model.stage import write_sounds

    write_sounds(data, out)


@thing("backends")
@material
def answers(backends: Path, out: Path, settings: Settings, **folders: Any) -> None:
    """What a model of the best system answers on the test set, under each condition."""
    from akv.model.stage import Material, answer_test_set

    answer_test_set(backends, Material(**folders), out, settings)


@thing("data", "backends...")
@click.option("--answers", type=FOLDER, multiple=True, help="From `akv make answers`, for each fold.")
@click.option("--pauses", type=FOLDER, required=True, help="From `akv make pauses`.")
@converters_folder
@click.option("--conversion-check", type=NEW_FOLDER, help="From `akv make conversion-check`.")
@click.option("--audio", type=(str, NEW_FOLDER), multiple=True, metavar="DATASET DIR", help="For the examples.")
@click.option("--command", envvar="AKV_COMMAND", default="", help="Shown as what made the report.")
def report(
    data: Path,
    backends: Sequence[Path],
    answers: Sequence[Path],
    pauses: Path,
    audio: Any,
    command: str,
    out: Path,
    settings: Settings,
    **folders: Any,
) -> None:
    """Score the test sets of BACKENDS, one for each fold, and write the report."""
    from akv.evaluation.run_report import ConversionFolders, write_run_report
    from akv.model.validation import OUTCOMES, read_outcomes, report_parts

    answered = report_parts([read_outcomes(folder) for folder in answers if (folder / OUTCOMES).exists()])
    conversion = ConversionFolders(**folders, audio=dict(audio))
    write_run_report(data, backends, pauses, conversion, answered, out, settings, command)


@thing("backends", "report")
@converters_folder
@click.option("--extractor", "extractors", type=(str, NEW_FOLDER), multiple=True, metavar="FEATURE DIR")
@material
@device
def model(
    backends: Path,
    report: Path,
    extractors: Any,
    converters: Path | None,
    out: Path,
    settings: Settings,
    device: str,
    **folders: Any,
) -> None:
    """Export the best system whose embeddings the model can reproduce."""
    from akv.model.export import export
    from akv.model.stage import Material

    export(backends, report, dict(extractors), converters, Material(**folders), out, settings, device)


COMMANDS = [make]
