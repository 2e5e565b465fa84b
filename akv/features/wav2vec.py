"""wav2vec 2.0, WavLM, HuBERT, data2vec and Whisper's encoder: the time mean of one layer's states."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from akv.corpus.audio import RATE
from akv.errors import AkvError, raise_if_any
from akv.features.pauses import without_pauses
from akv.features.wav2vec_files import count_layers, read_config, read_preprocessing, weight_files
from akv.nn.batching import bucket, in_batches, stack_padded
from akv.nn.channels_last import use_channels_last
from akv.nn.compute import Compute, one_thread
from akv.nn.frozen import freeze
from akv.nn.long_conv import use_long_convs
from akv.nn.padding import allow_padding, padded
from akv.pretrained import load_exactly, read_weights

WINDOW_SECONDS = 30  # attention is quadratic, so longer clips are averaged over equal windows
WHISPER_FRAME = 320  # samples
# cuDNN's attention is left out: it plans anew for each length.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def load_backbone(source: str, layers: int) -> Any:
    """The model cut off after `layers`. A tensor that is missing or misshapen is an error, never random."""
    import transformers

    if layers > (depth := count_layers(source)):
        raise AkvError(f"{source} has {depth} layers, so it has no layer {layers}")
    transformers.logging.set_verbosity_error()  # it would warn of the layers and heads left out on purpose
    transformers.logging.disable_progress_bar()
    config, weights = read_config(source), weight_files(source)[0]
    kind = config["model_type"]
    cut: dict[str, Any] = {"num_hidden_layers": layers}
    if kind == "whisper":
        cut = {"encoder_layers": layers, "decoder_layers": 0}
    if config.get("add_adapter"):
        cut["add_adapter"] = False
    try:
        model, report = transformers.AutoModel.from_pretrained(
            weights.parent,
            **cut,
            dtype=torch.float32,
            # A config could otherwise name a kernel, or code, to download and run.
            attn_implementation="eager" if kind == "wavlm" else "sdpa",
            trust_remote_code=False,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
        )
    except Exception as error:  # a damaged file can raise nearly anything
        raise AkvError(f"{weights}: damaged, or holds more than plain tensors ({type(error).__name__})") from error
    unused = ("masked_spec_embed", "decoder.")  # the first only masks frames in training
    problems = [f"tensor {name} is missing" for name in sorted(report["missing_keys"]) if not name.startswith(unused)]
    raise_if_any(problems + [f"tensor {item[0]} has the wrong shape" for item in report["mismatched_keys"]], weights)
    return model.eval()


class Wav2vec:
    """Layer k is transformers' `hidden_states[k]`, and the last is its `last_hidden_state`.

    The exception is a wav2vec 2.0 model that ends in a layer norm, as the large ones do: each layer goes through it.
    """

    def __init__(self, source: str, layer: int, compute: Compute, skip_pauses: bool = False, int8: bool = False):
        self.layer, self.compute, self.skip_pauses = layer, compute, skip_pauses
        preprocessing, model = read_preprocessing(source), load_backbone(source, layer)
        kind = model.config.model_type
        self.whisper = kind == "whisper"
        self.normalise = not self.whisper and preprocessing.get("do_normalize", True)
        ends_in_norm = self.whisper or getattr(model.config, "do_stable_layer_norm", False)
        self.closing_norm = model.encoder.layer_norm if ends_in_norm and kind == "wav2vec2" else nn.Identity()
        if ends_in_norm and kind != "wav2vec2" and layer < count_layers(source):
            model.encoder.layer_norm = nn.Identity()
        if self.whisper:
            from transformers import WhisperFeatureExtractor

            self.extractor: Any = WhisperFeatureExtractor.from_dict(preprocessing)
            model = model.encoder
        else:
            with one_thread():  # this folds a weight norm, whose rounding depends on the number of threads
                if not compute.batch_seconds and not compute.bf16:
                    use_long_convs(model)
                use_channels_last(model)
            if compute.batch_seconds:
                allow_padding(model)
            # In bf16, the sum that runs through the layers would lose what each adds to it.
            model.encoder.register_forward_pre_hook(lambda _, inputs: (inputs[0].float(), *inputs[1:]))
        # WavLM's attention reads its layers' weights, rather than calling them.
        unpacked = ".attention." if kind == "wavlm" else None
        self.model: Any = freeze(model, compute, unpacked, int8="layers." if int8 else None)

    def _windows(self, samples: np.ndarray) -> list[np.ndarray]:
        if self.skip_pauses:
            samples = without_pauses(samples)
        if self.normalise:
            samples = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
        return np.array_split(samples, -(-len(samples) // (WINDOW_SECONDS * RATE)))

    def _seconds(self, window: np.ndarray) -> float:
        return WINDOW_SECONDS if self.whisper else len(window) / RATE

    def _lengths(self, samples: int) -> list[int]:
        """After each of the convolutions that make frames of samples."""
        lengths = [samples]
        for kernel, stride in zip(self.model.config.conv_kernel, self.model.config.conv_stride):
            lengths.append((lengths[-1] - kernel) // stride + 1)
        return lengths[1:]

    def _whole_frames(self, samples: int) -> int:
        """Drop the last samples if no frame reads them, so that lengths recur and their kernels are reused."""
        config, length = self.model.config, self._lengths(samples)[-1]
        if getattr(config, "feat_extract_norm", "layer") == "group":  # which reads them all
            return samples
        for kernel, stride in zip(config.conv_kernel[::-1], config.conv_stride[::-1]):
            length = (length - 1) * stride + kernel
        return length

    def _run(self, windows: list[np.ndarray], every_layer: bool) -> tuple[Any, list[int]]:
        """The model's output, and how many of its frames are each window's own."""
        device = self.compute.device
        if self.whisper:
            features = self.extractor(windows, sampling_rate=RATE, return_tensors="pt", device=str(device))
            with self.compute.autocast():
                output = self.model(features.input_features.to(device), output_hidden_states=every_layer)
            return output, [-(-len(window) // WHISPER_FRAME) for window in windows]
        sizes = [self._whole_frames(len(window)) for window in windows]
        size, mask = max(sizes), None
        if min(sizes) < size:
            size = bucket(size)
            mask = torch.arange(size, device=device) < torch.tensor(sizes, device=device)[:, None]
        samples = stack_padded([window[:own] for window, own in zip(windows, sizes)], size, device)
        lengths = [self._lengths(own) for own in sizes]
        with self.compute.autocast(), padded(dict(zip(self._lengths(size), zip(*lengths))).__getitem__):
            return self.model(samples, mask, output_hidden_states=every_layer), [own[-1] for own in lengths]

    def _means(self, windows: list[np.ndarray], every_layer: bool) -> Tensor:
        """Windows by layers by dimensions."""
        with sdpa_kernel(ATTENTION) if self.compute.device.type == "cuda" else nullcontext():
            output, counts = self._run(windows, every_layer)
        last, frames = (
            output.last_hidden_state,
            torch.tensor(counts).to(self.compute.device, non_blocking=True)[:, None],
        )
        spare = (torch.arange(last.shape[1], device=last.device) >= frames)[..., None]
        earlier = map(self.closing_norm, (output.hidden_states or ())[: self.layer])
        sums = [states.float().masked_fill(spare, 0).sum(dim=1) for states in chain(earlier, [last])]
        return torch.stack(sums, dim=1) / frames[..., None]

    @torch.inference_mode()
    def _embed(self, clips: list[list[np.ndarray]], every_layer: bool) -> list[np.ndarray]:
        batches = in_batches(chain.from_iterable(clips), self._seconds, self.compute.batch_seconds)
        means = iter(torch.cat([self._means(batch, every_layer) for batch in batches]).cpu().numpy())
        return [np.mean(list(islice(means, len(windows))), axis=0) for windows in clips]

    def _embed_all(self, clips: Iterable[np.ndarray], every_layer: bool) -> Iterator[np.ndarray]:
        embed = partial(self._embed, every_layer=every_layer)
        return self.compute.batched(embed, map(self._windows, clips), lambda windows: sum(map(self._seconds, windows)))

    def embed_layers_all(self, clips: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Layers by dimensions, in the clips' order, which should be by length. They are read only a little ahead."""
        return self._embed_all(clips, every_layer=True)

    def embed_all(self, clips: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        return (layers[-1] for layers in self._embed_all(clips, every_layer=False))

    def embed_layers(self, samples: np.ndarray) -> np.ndarray:
        return self._embed([self._windows(samples)], every_layer=True)[0]

    def embed(self, samples: np.ndarray) -> np.ndarray:
        return self._embed([self._windows(samples)], every_layer=False)[0][-1]


class AgeHead:
    """The age and gender heads of the audeering models, which read the last layer's mean."""

    def __init__(self, source: str):
        width, paths = read_config(source)["hidden_size"], weight_files(source)
        self.heads: Any = nn.ModuleDict(
            {
                name: nn.ModuleDict({"dense": nn.Linear(width, width), "out_proj": nn.Linear(width, outputs)})
                for name, outputs in (("age", 1), ("gender", 3))
            }
        )
        weights = {k: w for path in paths for k, w in read_weights(path).items() if k.startswith(("age.", "gender."))}
        load_exactly(self.heads, weights, paths[0])

    @torch.inference_mode()
    def estimate(self, embedding: np.ndarray) -> tuple[float, str]:
        """Years, and the likelier of m and f."""
        age, gender = (
            head["out_proj"](head["dense"](torch.from_numpy(embedding)).tanh()) for head in self.heads.values()
        )
        female, male, _child = gender.tolist()
        return 100 * age.item(), "f" if female > male else "m"
