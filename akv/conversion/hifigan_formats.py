"""HiFi-GAN checkpoints: SpeechBrain's, the HiFi-GAN authors', and the copy that an exported model holds."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from akv.conversion.mel import BANDS, FFT, HOP, MelSpec
from akv.errors import AkvError
from akv.files import read_json, write_json
from akv.pretrained import model_file, read_weights
from akv.tensors import write_tensors

if TYPE_CHECKING:
    from torch import Tensor

SPEECHBRAIN_FILE = "generator.ckpt"
V1_LAYOUT: dict[str, Any] = {
    "upsample_initial_channel": 512,
    "upsample_rates": [8, 8, 2, 2],
    "upsample_kernel_sizes": [16, 16, 4, 4],
    "resblock_kernel_sizes": [3, 7, 11],
    "resblock_dilation_sizes": [[1, 3, 5]] * 3,
}
_FIXED = {"num_mels": BANDS, "n_fft": FFT, "win_size": FFT, "hop_size": HOP, "resblock": "1"}


@dataclass(frozen=True)
class Checkpoint:
    """Weights under the names of transformers' SpeechT5HifiGan, with the conventions that they were trained under."""

    weights: dict[str, Tensor]
    layout: dict[str, Any]
    spec: MelSpec
    speechbrain: bool  # reflects at the edges of every convolution, and repeats the mel's edge frames

    def save(self, folder: Path) -> None:
        write_tensors(folder / "hifigan.safetensors", {name: w.numpy() for name, w in self.weights.items()})
        write_json(
            folder / "hifigan.json", {"layout": self.layout, "spec": asdict(self.spec), "speechbrain": self.speechbrain}
        )


def _fold(state: dict[str, Any], where: Path) -> dict[str, Tensor]:
    """Fold weight normalisation into plain weights, and rename."""
    # Newer PyTorch saves the same two tensors under other names.
    for new, old in (
        ("parametrizations.weight.original0", "weight_g"),
        ("parametrizations.weight.original1", "weight_v"),
    ):
        state = {name.replace(new, old): tensor for name, tensor in state.items()}
    weights = {}
    for name, tensor in state.items():
        if not hasattr(tensor, "shape"):
            raise AkvError(f"{where}: '{name}' is no tensor, so this is not a HiFi-GAN generator")
        if name.endswith("weight_g"):
            continue
        if name.endswith("weight_v"):
            gain = state.get(f"{name[:-1]}g")
            if gain is None or tensor.ndim != 3 or gain.shape != (len(tensor), 1, 1):
                raise AkvError(f"{where}: tensor {name[:-1]}g is missing, or its shape does not fit {name}")
            name, tensor = name[:-2], gain * tensor / tensor.norm(dim=(1, 2), keepdim=True)
        weights[name.replace(".conv.", ".").replace("ups.", "upsampler.")] = tensor
    return weights


def _speechbrain(source: str) -> Checkpoint:
    if not Path(source).is_dir() and "16kHz" not in source:
        raise AkvError(f"{source}: of SpeechBrain's vocoders, only those for 16 kHz are supported")
    path = model_file(source, SPEECHBRAIN_FILE)
    weights = _fold(read_weights(path), path)
    width = len(weights["conv_pre.bias"]) if "conv_pre.bias" in weights else V1_LAYOUT["upsample_initial_channel"]
    return Checkpoint(weights, {**V1_LAYOUT, "upsample_initial_channel": width}, MelSpec(), speechbrain=True)


def _authors(folder: Path) -> Checkpoint:
    config = read_json(model_file(str(folder), "config.json"))
    wrong = [key for key in (*V1_LAYOUT, "sampling_rate", "fmin", "fmax") if key not in config]
    wrong += [f"{key}={value}" for key, value in _FIXED.items() if config.get(key) != value]
    if wrong:
        raise AkvError(f"{folder / 'config.json'}: a supported HiFi-GAN has {', '.join(wrong)}")
    files = sorted({*folder.glob("generator*"), *folder.glob("g_*")})
    if len(files) != 1:
        raise AkvError(f"{folder}: expected one checkpoint named generator* or g_*, found {len(files)}")
    state = read_weights(files[0])
    rate = config["sampling_rate"]
    spec = MelSpec(rate, config["fmin"], config["fmax"] or rate / 2, padding=(FFT - HOP) // 2)
    return Checkpoint(
        _fold(state.get("generator", state), files[0]), {key: config[key] for key in V1_LAYOUT}, spec, False
    )


def read_checkpoint(source: str) -> Checkpoint:
    folder = Path(source)
    if (folder / "hifigan.json").is_file():
        stored = read_json(folder / "hifigan.json")
        weights = read_weights(folder / "hifigan.safetensors")
        return Checkpoint(weights, stored["layout"], MelSpec(**stored["spec"]), stored["speechbrain"])
    return _authors(folder) if folder.is_dir() and not (folder / SPEECHBRAIN_FILE).exists() else _speechbrain(source)
