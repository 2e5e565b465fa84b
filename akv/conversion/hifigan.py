"""Synthesis with HiFi-GAN (Kong et al., 2020).

Clips lie end to end on one tape, a few frames apart. Before each convolution, the samples just outside each clip are
set to what its padding would be. So clips of any lengths run together, and none is ever copied to be padded.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from akv.conversion.hifigan_formats import Checkpoint
from akv.conversion.mel import BANDS, HOP
from akv.nn.batching import bucket, in_batches
from akv.nn.compute import Compute
from akv.nn.spectral import SpectralConv, pays
from akv.pretrained import load_exactly

BLOCK_FRAMES = 512  # at least; a GPU takes as many as fit a batch
CONTEXT_FRAMES = 24  # more than the network sees to either side, so blocks join exactly
SPEECHBRAIN_EDGE_FRAMES = 5
SLOPE, OUTER_KERNEL = 0.1, 7


class _Edges:
    """The `reach` samples to either side of each clip. A tape is 1 × channels × 1 × time, channels-last."""

    def __init__(self, spans: Tensor, reach: int, reflect: bool):
        first, last, steps = spans[:, :1], spans[:, 1:] - 1, torch.arange(1, reach + 1, device=spans.device)
        self.outside = torch.cat([first - steps, last + steps]).flatten()
        self.mirrored = torch.cat([first + steps, last - steps]).flatten() if reflect else None

    def clear(self, tape: Tensor) -> Tensor:
        tape[0, :, 0].T.index_fill_(0, self.outside, 0)
        return tape

    def pad(self, tape: Tensor) -> Tensor:
        if self.mirrored is None:
            return self.clear(tape)
        rows = tape[0, :, 0].T
        rows.index_copy_(0, self.outside, rows.index_select(0, self.mirrored))
        return tape


def _conv(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, (1, kernel), padding=(0, kernel // 2 * dilation), dilation=(1, dilation))


class _ResidualBlock(nn.Module):
    def __init__(self, channels: int, kernel: int, dilations: Sequence[int]):
        super().__init__()
        self.convs1 = nn.ModuleList(_conv(channels, channels, kernel, dilation) for dilation in dilations)
        self.convs2 = nn.ModuleList(_conv(channels, channels, kernel) for _ in dilations)

    def forward(self, tape: Tensor, activated: Tensor, edges: _Edges) -> Tensor:
        """`activated` is the first convolution's input, which the blocks of one stage share."""
        for number, (first, second) in enumerate(zip(self.convs1, self.convs2)):
            if number:
                activated = edges.pad(F.leaky_relu(tape, SLOPE))
            tape = second(edges.pad(F.leaky_relu_(first(activated), SLOPE))).add_(tape)
        return tape


class _Network(nn.Module):
    def __init__(self, layout: dict[str, Any], reflect: bool):
        super().__init__()
        channels, self.rates, self.reflect = layout["upsample_initial_channel"], layout["upsample_rates"], reflect
        blocks = list(zip(layout["resblock_kernel_sizes"], layout["resblock_dilation_sizes"]))
        self.reach = max(OUTER_KERNEL // 2, *(kernel // 2 * max(dilations) for kernel, dilations in blocks))
        self.margin = max(OUTER_KERNEL // 2, math.ceil(self.reach / self.rates[0]))  # frames to either side of a clip
        self.conv_pre = _conv(BANDS, channels, OUTER_KERNEL)
        self.upsampler, self.resblocks = nn.ModuleList(), nn.ModuleList()
        for rate, kernel in zip(self.rates, layout["upsample_kernel_sizes"]):
            padding = (0, (kernel - rate) // 2)
            self.upsampler.append(nn.ConvTranspose2d(channels, channels // 2, (1, kernel), (1, rate), padding))
            channels //= 2
            self.resblocks.extend(_ResidualBlock(channels, *block) for block in blocks)
        self.conv_post = _conv(channels, 1, OUTER_KERNEL)

    def forward(self, frames: Tensor, spans: Tensor) -> Tensor:
        """Samples, from the tape's frames by bands and each clip's first frame and end."""
        edges, count = _Edges(spans, OUTER_KERNEL // 2, self.reflect), len(self.resblocks) // len(self.rates)
        tape = self.conv_pre(edges.pad(frames[None, None].permute(0, 3, 1, 2)))
        for stage, (rate, upsample) in enumerate(zip(self.rates, self.upsampler)):
            tape, spans = upsample(edges.clear(F.leaky_relu_(tape, SLOPE))), spans * rate
            edges = _Edges(spans, self.reach, self.reflect)
            activated = edges.pad(F.leaky_relu(tape, SLOPE))
            first, *others = list(self.resblocks)[stage * count : (stage + 1) * count]
            total = first(tape, activated, edges)
            for block in others:
                total += block(tape, activated, edges)
            tape = total.div_(count)
        return self.conv_post(edges.pad(F.leaky_relu_(tape))).flatten().float().tanh_()


def build_network(checkpoint: Checkpoint, where: object) -> _Network:
    network = _Network(checkpoint.layout, reflect=checkpoint.speechbrain)
    load_exactly(network, {name: w.unsqueeze(2) if w.ndim == 3 else w for name, w in checkpoint.weights.items()}, where)
    return network


class HifiGan:
    def __init__(self, checkpoint: Checkpoint, compute: Compute, where: object):
        self.spec, self.compute = checkpoint.spec, compute
        self.edge = SPEECHBRAIN_EDGE_FRAMES if checkpoint.speechbrain else 0
        self.block_frames = max(BLOCK_FRAMES, int(compute.batch_seconds * self.spec.rate / HOP))
        self.network = build_network(checkpoint, where)
        compute.place(self.network).to(compute.dtype)
        for name, layer in list(self.network.named_modules()):
            if isinstance(layer, nn.Conv2d) and name.startswith("resblocks") and pays(layer.weight):
                self.network.set_submodule(name, SpectralConv(layer.weight, layer.bias, layer.dilation[1]))

    def _together(self, mels: list[Tensor]) -> list[Tensor]:
        margin, lengths = self.network.margin, np.array([len(mel) for mel in mels])
        ends = np.cumsum(lengths + 2 * margin) - margin
        frames = int(ends[-1]) + margin
        spare = bucket(frames) - frames if self.compute.batch_seconds else 0
        gap = mels[0].new_zeros(margin, BANDS)
        tape = torch.cat([*(part for mel in mels for part in (gap, mel, gap)), gap.new_zeros(spare, BANDS)])
        spans = np.stack([ends - lengths, ends], axis=1)
        samples = self.network(tape.to(self.compute.dtype), torch.from_numpy(spans).to(tape.device, non_blocking=True))
        return [samples[start:end] for start, end in (spans * HOP).tolist()]

    @torch.inference_mode()
    def synthesise_batch(self, log_mels: Sequence[Tensor]) -> list[Tensor]:
        blocks = []  # each with the clip that it belongs to, and the frames of it to keep
        for clip, mel in enumerate(log_mels):
            end = self.edge + len(mel)
            mel = torch.cat([mel[:1].expand(self.edge, -1), mel, mel[-1:].expand(self.edge, -1)])
            for start in range(self.edge, end, self.block_frames):
                first, stop = max(start - CONTEXT_FRAMES, 0), min(start + self.block_frames, end)
                blocks.append((mel[first : stop + CONTEXT_FRAMES], clip, start - first, stop - first))
        pieces: list[list[Tensor]] = [[] for _ in log_mels]
        # The limit is generous, so that a full batch of clips stays one tape.
        for batch in in_batches(blocks, lambda block: block[3] - block[2], 1.25 * self.block_frames):
            for samples, (_, clip, start, stop) in zip(self._together([block[0] for block in batch]), batch):
                pieces[clip].append(samples[start * HOP : stop * HOP])
        return [own[0] if len(own) == 1 else torch.cat(own) for own in pieces]

    def synthesise(self, log_mel: np.ndarray) -> np.ndarray:
        return self.synthesise_batch([torch.from_numpy(log_mel).to(self.compute.device)])[0].cpu().numpy()
