"""Stage 10: the system that was best on dev, as a folder that needs nothing else from WORK."""

from pathlib import Path
from typing import Any

import numpy as np

from akv.conversion.domains import trained_sources
from akv.conversion.hifigan_formats import read_checkpoint
from akv.conversion.profile import profiles, sample_clips
from akv.corpus.datadir import read_corpus
from akv.evaluation.tables import findings, main_table, markdown_table
from akv.features.wav2vec_files import has_age_head
from akv.features.xvector_model import CHUNK_FILES
from akv.files import copy_files, read_json, read_text, write_json
from akv.model.folder import MANIFEST, MODEL_FORMAT, revision
from akv.model.labels import LabelEstimator
from akv.pretrained import licence
from akv.recipe.context import SPLITS, Context
from akv.scoring.system import System
from akv.settings import Settings
from akv.tensors import write_tensors

KALDI_FILES = {"ivector": ("final.dubm", "final.ie"), "xvector": ("final.raw", *CHUNK_FILES)}
SYSTEM_FILES = ("system.json", "system.safetensors")
CONSOLE_COLUMNS = 12  # up to the EER


def _export_conversion(settings: Settings, out: Path) -> None:
    trained = Path("exp/conversion")
    copy_files(trained, ["sources", *(f"{name}.safetensors" for name in trained_sources(trained))], out / "conversion")
    if "vocoder" in settings.pretrained:
        read_checkpoint(settings.vocoder.model).save(out / "vocoder")


def _export_age_estimator(settings: Settings, features: set[str], out: Path) -> str | None:
    if "wav2vec" in features and has_age_head(settings.wav2vec.model):
        return "wav2vec"
    train = read_corpus(SPLITS / "train")
    if not train.has_ages:
        return None
    clips = sample_clips(train, [key for key, clip in train.clips.items() if clip.age is not None], settings.seed)
    ages = np.array([train.clips[key].age for key in clips])
    female = np.array([train.sexes[train.clips[key].speaker] == "f" for key in clips])
    write_tensors(out / "labels.safetensors", vars(LabelEstimator.fit(profiles(train, clips), ages, female)))
    return "profile"


def export(run: Context, backends: Path, report: Path, out: Path) -> None:
    settings, listing, results = run.settings, read_json(backends / "systems.json"), read_json(report / "results.json")
    system = System.load(backends / listing["best"])
    features = {stream.feature for stream in system.scorers}
    copy_files(backends / system.name, SYSTEM_FILES, out / "system")
    if listing["same_person"]:
        copy_files(backends / "same_person", SYSTEM_FILES, out / "same_person")
    for feature in features & set(KALDI_FILES):
        copy_files(Path("exp", feature, "model"), (*KALDI_FILES[feature], "mfcc.conf", "vad.conf"), out / feature)
    if "wav2vec" in features:
        settings = settings.changed("wav2vec", layer=int(read_text(Path("exp/wav2vec/model/layer"))))
    if settings.conversion.method != "none":
        _export_conversion(settings, out)
    pretrained: dict[str, Any] = {
        role: {"source": source, "licence": licence(source)}
        for role, source in settings.pretrained.items()
        if role in (*features, "vocoder")
    }
    for feature in features & {"wav2vec", "encoder"}:
        pretrained[feature]["revision"] = revision(feature, settings)
    manifest = {
        "format": MODEL_FORMAT,
        "system": system.name,
        "features": ["/".join(stream) for stream in system.scorers],
        "threshold": float(system.thresholds.mean()),
        "test": next(entry for entry in results["systems"] if entry["name"] == system.name),
        "origin": results["origin"],
        "trained_on": results["sets"],
        "same_person": listing["same_person"],
        "age_estimator": _export_age_estimator(settings, features, out),
        "pretrained": pretrained,
        "versions": results["versions"],
        "settings": settings.model_dump(mode="json"),
    }
    write_json(out / MANIFEST, manifest)


def show(run: Context, report: Path, model: Path) -> None:
    results = read_json(report / "results.json")
    table = markdown_table([row[:CONSOLE_COLUMNS] for row in main_table(results)])
    places = [f"Report: {report.absolute() / 'report.html'} (and RESULTS.md, results.json)"]
    places += [f"Model:  {model.absolute()}"] * bool(run.settings.features)
    print("", *table, "", *findings(results), *filter(None, [results["notice"]]), *places, sep="\n")
