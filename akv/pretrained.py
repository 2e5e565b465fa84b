"""Pretrained models, from a folder, a hub name (`owner/name[@revision]`) or the URL of an archive."""

import hashlib
import re
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import platformdirs

from akv.errors import AkvError, raise_if_any

CACHE = platformdirs.user_cache_path("akv")
LICENCES = {
    "speechbrain/tts-hifigan-libritts-16kHz": "Apache-2.0",
    "audeering/wav2vec2-large-robust-24-ft-age-gender": "CC BY-NC-SA 4.0 (non-commercial)",
    "audeering/wav2vec2-large-robust-6-ft-age-gender": "CC BY-NC-SA 4.0 (non-commercial)",
    "facebook/wav2vec2-base-960h": "Apache-2.0",
    "openai/whisper-tiny": "Apache-2.0",
    "Wespeaker/wespeaker-resnet34-LM": "CC BY 4.0",
}
LONGEST_WAIT = 86_400  # seconds. A timeout of years, set to mean "never", overflows poll() in the hub's HTTP library
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?")


def is_url(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def licence(source: str) -> str:
    return LICENCES.get(source.partition("@")[0], "see its source")


def model_file(source: str, *names: str) -> Path:
    """The first of `names` that the model has. A file that is in the cache costs no request."""
    wanted = " or ".join(names)
    if Path(source).is_dir():
        for name in names:
            if (Path(source) / name).is_file():
                return Path(source) / name
        raise AkvError(f"{source}: holds no {wanted}")
    if not _HUB_NAME.fullmatch(source):
        raise AkvError(f"{source}: no such model folder")
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)
    repository, _, revision = source.partition("@")
    for name in names:
        if isinstance(cached := try_to_load_from_cache(repository, name, revision=revision or None), str):
            return Path(cached)
    for name in names:
        try:
            return Path(hf_hub_download(repository, name, revision=revision or None))
        except RepositoryNotFoundError as error:
            why = "is gated: accept its terms" if isinstance(error, GatedRepoError) else "is unknown or private: look"
            raise AkvError(
                f"{source} is no folder here, and could not be downloaded. It {why} on huggingface.co, "
                "then log in with `hf auth login`"
            ) from error
        except Exception as error:  # a dropped connection raises whatever the hub's HTTP library does
            reason = (str(error) or type(error).__name__).splitlines()[0]
    raise AkvError(
        f"{source} is no folder here, and its {wanted} could not be downloaded from huggingface.co ({reason}). "
        "Try again, or download the model elsewhere and give its folder"
    )


def pin(source: str, name: str) -> str:
    """`source` as an absolute folder, or as a hub name with the exact revision of its file `name`."""
    if Path(source).is_dir():
        return str(Path(source).resolve())
    snapshot = model_file(source, name).parents[name.count("/")]
    return f"{source.partition('@')[0]}@{snapshot.name}"


def unpack_archive(url: str, check: Callable[[Path], object]) -> Path:
    """The archive's folder in the cache. It gets there only whole, and only once `check` has accepted it."""
    import filelock
    import pooch

    folder = CACHE / "archives" / hashlib.sha256(url.encode()).hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder.with_suffix(".lock")):
        if folder.is_dir():
            return folder
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            try:
                with tarfile.open(pooch.retrieve(url, None, "archive", scratch)) as archive:
                    archive.extractall(Path(scratch, "unpacked"), filter="data")
            except Exception as error:  # pooch passes on whatever its downloader raises
                raise AkvError(
                    f"{url} could not be fetched and unpacked ({error}). Try again, or unpack it and give its folder"
                ) from error
            check(Path(scratch, "unpacked"))
            return Path(scratch, "unpacked").rename(folder)


def read_weights(path: Path) -> dict[str, Any]:
    """Tensors only: a checkpoint that holds code is refused, never run."""
    import safetensors.torch
    import torch

    from akv.old_checkpoints import read_old_checkpoint

    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        if not zipfile.is_zipfile(path):
            return read_old_checkpoint(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise AkvError(f"{path}: damaged, or holds more than plain tensors ({type(error).__name__})") from error


def load_exactly(module: Any, weights: Mapping[str, Any], where: object) -> None:
    expected = module.state_dict()
    problems = [f"tensor {name} is missing" for name in expected if name not in weights]
    for name, tensor in weights.items():
        if name not in expected:
            problems.append(f"tensor {name} is unexpected")
        elif tensor.shape != expected[name].shape:
            problems.append(f"tensor {name} has shape {tuple(tensor.shape)}, not {tuple(expected[name].shape)}")
    raise_if_any(problems, where)
    module.load_state_dict(weights)
