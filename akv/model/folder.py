"""The model folder's manifest. docs/formats.md describes the layout."""

import hashlib
from pathlib import Path
from typing import Any

from akv.errors import AkvError
from akv.features.wav2vec_files import WEIGHT_FILES
from akv.files import check_format, read_json
from akv.pretrained import model_file
from akv.settings import Settings

MODEL_FORMAT = 1
MANIFEST = "model.json"


def read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise AkvError(f"{folder}: not an akv model, as it has no {MANIFEST}; the recipe writes one to WORK/exp/model")
    manifest = read_json(folder / MANIFEST)
    check_format(manifest.get("format"), MODEL_FORMAT, folder)
    return manifest


def revision(feature: str, settings: Settings) -> str:
    """What identifies the weights of a model that is too large to copy: its hub commit, or else their hash."""
    source = getattr(settings, feature).model
    if not Path(source).is_absolute():
        return source.partition("@")[2]
    with model_file(source, *(WEIGHT_FILES if feature == "wav2vec" else [settings.encoder.file])).open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
