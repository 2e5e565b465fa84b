"""Stages 2 to 4."""

from os.path import getsize
from pathlib import Path

from akv.conversion import mel_store
from akv.conversion.domains import domain_clips, trained_sources
from akv.conversion.vocoder import mel_spec
from akv.corpus.audio import read_wav, write_wav
from akv.corpus.corpus import merge
from akv.corpus.datadir import read_corpus, write_corpus
from akv.corpus.prepare import relocated, wav_path
from akv.files import write_json, write_lines
from akv.progress import note, progress
from akv.recipe.context import ORIGINAL, SPLITS, Context


def mels(run: Context, train: Path, out: Path, job: int, jobs: int) -> None:
    corpus = read_corpus(train)
    mel_store.write_part(corpus, list(corpus.clips)[job - 1 :: jobs], mel_spec(run.settings.vocoder), out, job)


def gather_mels(run: Context, train: Path, out: Path, jobs: int) -> None:
    corpus = read_corpus(train)
    mel_store.finish(corpus, run.settings, mel_spec(run.settings.vocoder), out, jobs)
    clips = domain_clips(corpus, run.settings)
    note("training clips: " + ", ".join(f"{name} {len(own):,}" for name, own in clips.items()))
    for name in run.settings.conversion.sources:
        if not clips[name]:
            note(f"'{name}' gets no converter, so such voices are only resynthesised")
    write_lines(out / "sources", [name for name in run.settings.conversion.sources if clips[name]])


def fit(run: Context, train: Path, mel: Path, out: Path, job: int) -> None:
    from akv.conversion.fit import fit_converter

    name = trained_sources(mel)[job - 1]
    free_to_change = ("gan.steps", "gan.compile", "conversion.stop_on_collapse")
    checkpoints = run.record.unit(out).checkpoints(ignoring=free_to_change) / name
    fit_converter(name, read_corpus(train), mel_store.MelStore(mel), run.settings, run.compute, out, checkpoints)


def _synthesise(run: Context, converters: Path | None, data: Path, out: Path, job: int, jobs: int) -> None:
    from akv.conversion.converter import Converter

    corpus, converter = read_corpus(data), Converter(converters, run.settings, run.compute)
    # By length, because each new length makes PyTorch generate kernels.
    share = sorted(list(corpus.clips)[job - 1 :: jobs], key=lambda utterance: getsize(corpus.clips[utterance].path))

    def synthesise(utterance: str) -> None:
        clip = corpus.clips[utterance]
        if not (path := wav_path(out, utterance)).exists():  # else an interrupted run made it
            write_wav(path, converter.convert(read_wav(clip.path), clip.age, corpus.sexes[clip.speaker]))

    list(progress(run.compute.each(synthesise, share), "synthesising", len(share)))


def convert(run: Context, converters: Path, data: Path, out: Path, job: int, jobs: int) -> None:
    _synthesise(run, converters, data, out, job, jobs)


def resynthesise(run: Context, data: Path, out: Path, job: int, jobs: int) -> None:
    _synthesise(run, None, data, out, job, jobs)


def gather_audio(run: Context, data: Path, out: Path) -> None:
    corpus = read_corpus(data)
    write_corpus(relocated(corpus, out, dict.fromkeys(corpus.clips)), out)


def check(run: Context, converted: Path, out: Path) -> None:
    from akv.evaluation.conversion_check import check_conversion, stop_if_erased
    from akv.evaluation.tables import describe_conversion

    original, train = read_corpus(ORIGINAL), read_corpus(SPLITS / "train")
    unseen = original.subset(merge(read_corpus(SPLITS / name) for name in ("dev", "test")).clips)
    checks = check_conversion(train, unseen, read_corpus(converted), run.settings)
    for name, own in checks.items():
        note(describe_conversion(name, own))
    if run.settings.conversion.stop_on_collapse:
        stop_if_erased(checks)
    write_json(out / "check.json", checks)
