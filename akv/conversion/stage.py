"""Stages 2 to 4. A `part` is one job's share, and `gather` joins the shares."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from akv.conversion import mel_store
from akv.conversion.domains import TARGET, domain_clips, trained_sources
from akv.conversion.hifigan_formats import read_checkpoint
from akv.conversion.method import Fitting, converter_path, find_method
from akv.conversion.options import GRIFFIN_LIM
from akv.conversion.vocoder import mel_spec
from akv.corpus.audio import read_wav, write_wav
from akv.corpus.clips import by_length
from akv.corpus.corpus import Corpus
from akv.corpus.datadir import read_corpus, write_corpus
from akv.corpus.prepare import relocated, wav_path
from akv.files import copy_files, read_json, write_lines
from akv.progress import note, progress
from akv.record import checkpoint_folder, file_hash
from akv.settings import ConverterSettings, Settings

if TYPE_CHECKING:
    from akv.nn.compute import Compute


def check_vocoder(settings: Settings) -> None:
    if settings.vocoder.model != GRIFFIN_LIM:
        from akv.conversion.hifigan import HifiGan
        from akv.nn.compute import Compute

        HifiGan(read_checkpoint(settings.vocoder.model), Compute.choose("cpu", "fp32"), settings.vocoder.model)


def mels_part(train: Path, out: Path, settings: Settings, job: int, jobs: int) -> None:
    if settings.conversion.vocodes:
        corpus, spec = read_corpus(train), mel_spec(settings.vocoder)
        mel_store.write_part(corpus, list(corpus.clips)[job - 1 :: jobs], spec, out, job)


def gather_mels(train: Path, out: Path, settings: Settings, jobs: int) -> None:
    corpus = read_corpus(train)
    if settings.conversion.vocodes:
        mel_store.finish(corpus, settings, mel_spec(settings.vocoder), out, jobs)
    clips = domain_clips(corpus, settings)
    note("training clips: " + ", ".join(f"{name} {len(own):,}" for name, own in clips.items()))
    for name in settings.conversion.sources:
        if not clips[name]:
            note(f"'{name}' gets no converter, so such voices are not converted")
    write_lines(out / "sources", [name for name in settings.conversion.sources if clips[name]])


def checkpoints_of(out: Path, train: Corpus, mels: Path, settings: Settings) -> Path:
    """One folder for each training: its clips, and every setting but those that may change along the way."""
    clips = {
        key: [clip.digest or file_hash(clip.path), clip.age, train.sexes.get(clip.speaker)]
        for key, clip in train.clips.items()
    }
    sections = {"seed", "precision", "ages", "gan", "conversion"}
    shaping = settings.model_dump(
        mode="json",
        include=sections if settings.conversion.vocodes else {*sections, "psola"},
        exclude={"gan": {"steps", "compile"}, "conversion": {"stop_on_collapse", "clip_seconds", "resynthesised"}},
        exclude_defaults=True,
    )
    spec = read_json(mels / "spec.json") if settings.conversion.vocodes else None
    return checkpoint_folder(out, [shaping, clips, spec])


def _compute(settings: Settings, device: str) -> Compute:
    from akv.nn.compute import Compute

    return Compute.choose(device if settings.conversion.uses_gpu else "cpu", settings.precision)


def converters_part(train: Path, mels: Path, out: Path, settings: Settings, device: str, job: int, jobs: int) -> None:

    from akv.nn.turns import take_turns

    corpus, compute = read_corpus(train), _compute(settings, device)
    checkpoints, clips = checkpoints_of(out, corpus, mels, settings), domain_clips(corpus, settings)
    fittings = [
        Fitting(name, corpus, clips[name], clips[TARGET], settings, compute, mels, checkpoints / name, out)
        for name in trained_sources(mels)[job - 1 :: jobs]
    ]
    method = find_method(settings.conversion.method)
    if compute.device.type == "cuda":
        take_turns(compute.device, [partial(method.fit, fitting) for fitting in fittings])
    else:
        for fitting in fittings:
            method.fit(fitting)


def audio_part(
    converters: Path | None, data: Path, out: Path, settings: Settings, device: str, job: int, jobs: int
) -> None:
    from akv.conversion.converter import Converter

    corpus, converter = read_corpus(data), Converter(converters, settings, _compute(settings, device))
    # An interrupted run may have made some.
    keys = [key for key in by_length(corpus)[job - 1 :: jobs] if not wav_path(out, key).exists()]
    clips = [corpus.clips[key] for key in keys]
    labels = [(clip.age, corpus.sexes.get(clip.speaker)) for clip in clips]
    converted = converter.convert_all((read_wav(clip.path) for clip in clips), labels)
    for key, samples in zip(keys, progress(converted, "synthesising", len(keys))):
        write_wav(wav_path(out, key), samples)


def gather_audio(converters: Path | None, data: Path, out: Path) -> None:
    corpus = read_corpus(data)
    write_corpus(relocated(corpus, out, dict.fromkeys(corpus.clips)), out)
    if converters and (converters / "fitted_on").exists():
        copy_files(converters, ["fitted_on"], out)


def export_converters(converters: Path, settings: Settings, model: Path) -> ConverterSettings:
    """Copy what it takes to convert a clip into a model's folder, and return the settings that go with it."""
    names = [converter_path(converters, name).name for name in trained_sources(converters)]
    copy_files(converters, ["sources", *names], model / "conversion")
    if settings.conversion.vocodes and settings.vocoder.model != GRIFFIN_LIM:
        read_checkpoint(settings.vocoder.model).save(model / "vocoder")
    return ConverterSettings.from_tree(settings.model_dump(mode="json"))
