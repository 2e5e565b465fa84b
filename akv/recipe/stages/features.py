"""Stages 5 to 8, where they are not Kaldi's own work."""

from collections.abc import Callable, Iterable
from os.path import getsize
from pathlib import Path

import numpy as np

from akv.archives import index_arks, read_scp, scan_ark, write_ark, write_scp
from akv.corpus.audio import read_wav
from akv.errors import AkvError, raise_if_any
from akv.features.pauses import without_pauses
from akv.features.wav2vec_files import count_layers
from akv.files import locate, read_table, read_text, write_lines, write_table
from akv.progress import note, progress
from akv.recipe.context import SPLITS, Context

BLOCK_CLIPS = 16  # the work that an interruption can cost each job

Wavs = dict[str, str]


def _wavs(data: Path) -> Wavs:
    return {key: str(locate(path, data / "wav.scp")) for key, path in sorted(read_table(data / "wav.scp").items())}


def gather_mfcc(run: Context, data: Path, out: Path, jobs: int) -> None:
    """Index the clips that have a voiced frame, and list the others."""
    features, vad, unvoiced = index_arks(out / f"{job}.feats.ark" for job in range(1, jobs + 1)), {}, {}
    for job in range(1, jobs + 1):
        for key, entry, voiced in scan_ark(out / f"{job}.vad.ark"):
            if voiced.any():
                vad[key] = entry
            else:
                unvoiced[key] = f"Kaldi's VAD finds no speech in it ({data})"
    raise_if_any([f"{key} has no MFCCs" for key in _wavs(data) if key not in vad and key not in unvoiced], out)
    if not vad:
        raise AkvError(f"Kaldi's VAD finds no speech in any of the {len(unvoiced)} clips of {data}")
    if unvoiced:
        note(f"{len(unvoiced)} clip(s) have no voiced frame, and are left out of every system")
    write_table(out / "excluded", unvoiced)
    write_scp(out / "vad.scp", vad)
    write_scp(out / "feats.scp", {key: features[key] for key in vad})


def train_xvector(run: Context, train: Path, features: Path, out: Path) -> None:
    from akv.features.tdnn import train_tdnn, write_nnet3

    settings, checkpoints = run.settings, run.record.unit(out).checkpoints()
    speakers = read_table(train / "utt2spk")
    write_nnet3(
        train_tdnn(read_scp(features), speakers, settings.xvector, settings.seed, run.compute, checkpoints), out
    )


def import_xvector(run: Context, out: Path) -> None:
    from akv.features import xvector_model

    xvector_model.import_xvector(run.settings.pretrained["xvector"], out)


def choose_layer(run: Context, dev: Path, out: Path) -> None:
    """The layer whose plain cosine best tells dev's relatives from its strangers."""
    options = run.settings.wav2vec
    layer = options.top_layer(count_layers(options.model))
    if options.layer == "auto":
        from akv.corpus.datadir import read_corpus
        from akv.evaluation.metrics import measure
        from akv.features.wav2vec import Wav2vec
        from akv.protocol.trials import read_trials
        from akv.scoring.scorer import CosineScorer

        trials = read_trials(dev / "trials", read_corpus(dev))
        model = Wav2vec(options.model, layer, run.compute, options.skip_pauses)
        paths = [trials.corpus.clips[key].path for key in trials.utterances]
        embedded = run.compute.each(lambda path: model.embed_layers(read_wav(path)), paths)
        layers = np.stack(list(progress(embedded, "all layers", len(paths))), axis=1)
        scores = [
            CosineScorer(*CosineScorer.standardisation(own)).score_trials(own, trials.first, trials.second)
            for own in layers
        ]
        aucs = [measure(own[0], trials.target, 0)["auc"] for own in scores]
        layer = int(np.argmax(aucs))
        write_lines(out / "dev_auc", (f"{number} {auc:.4f}" for number, auc in enumerate(aucs)))
        note(f"layer {layer} of 0 to {len(aucs) - 1} is best on dev (AUC {aucs[layer]:.3f})")
    write_lines(out / "layer", [str(layer)])


def _extract(
    embed: Callable[[Wavs], Iterable[tuple[str, np.ndarray]]],
    length: Callable[[str], int],
    data: Path,
    out: Path,
    job: int,
    jobs: int,
) -> None:
    # By length, because each new length makes PyTorch generate kernels.
    clips = sorted(_wavs(data).items(), key=lambda item: length(item[1]))
    for start in progress(range(0, len(clips), BLOCK_CLIPS)[job - 1 :: jobs], f"blocks of {BLOCK_CLIPS} clips"):
        if not (part := out / "parts" / f"{start}.ark").exists():
            write_ark(part, embed(dict(clips[start : start + BLOCK_CLIPS])))


def wav2vec(run: Context, data: Path, out: Path, job: int, jobs: int) -> None:
    from akv.features.wav2vec import Wav2vec

    options, layer = run.settings.wav2vec, int(read_text(out.parent / "model" / "layer"))
    model = Wav2vec(options.model, layer, run.compute, options.skip_pauses)

    def length(path: str) -> int:
        return len(without_pauses(read_wav(path))) if options.skip_pauses else getsize(path)

    def embed(wavs: Wavs) -> Iterable[tuple[str, np.ndarray]]:
        return zip(wavs, run.compute.each(model.embed, map(read_wav, wavs.values())), strict=True)

    _extract(embed, length, data, out, job, jobs)


def encoder(run: Context, data: Path, out: Path, job: int, jobs: int) -> None:
    from akv.features.encoder import Encoder

    _extract(Encoder(run.settings.encoder).embed_files, getsize, data, out, job, jobs)


def gather(run: Context, data: Path, out: Path) -> None:
    """Join the parts into embeddings.scp. Every clip must be there, or be listed as excluded."""
    parts, excluded = index_arks(sorted((out / "parts").glob("*.ark"))), out / "excluded"
    keys = sorted(set(_wavs(data)) - set(read_table(excluded) if excluded.exists() else ()))
    raise_if_any([f"{key} has no embedding" for key in keys if key not in parts], out)
    write_ark(out / "embeddings.ark", ((key, parts[key].load()) for key in keys))
    write_scp(out / "embeddings.scp", index_arks([out / "embeddings.ark"]))
    feature = out.parent.name
    if data.name == "converted" or feature not in run.settings.pretrained:
        write_lines(out / "fitted_on", sorted(set(read_table(SPLITS / "train" / "utt2spk").values())))
