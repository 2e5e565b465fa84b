"""A long convolution along time as short Fourier transforms, for inference in fp32 on a CPU with AVX2.

The stock kernel already runs at the processor's limit, so only less arithmetic is faster. Here each output costs about
two products of the channels, however many taps there are. The transforms are small products of matrices, as an FFT
would need the channels in another order.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

LEAST_TAPS, LEAST_CHANNELS = 5, 64  # below these the transforms cost more than they save
CACHED_VALUES = 2**19  # of the transformed tiles that are worked on together
LEAST_ROWS = 96  # that meet each kernel, or reading it costs more than using it


@cache
def _transforms(taps: int) -> list[Tensor]:
    """For a tile of inputs, for a kernel, and back to outputs. A complex product takes three real ones."""
    size = 4 * (taps - 1) if taps < 8 else 3 * taps - taps % 2
    angles = 2 * np.pi * np.outer(np.arange(size // 2 + 1), np.arange(size)) / size
    ends, cos, sin = np.cos(angles[[0, -1]]), np.cos(angles[1:-1]), np.sin(angles[1:-1])
    inputs, kernels = np.vstack([ends, cos + sin, cos, sin]), np.vstack([ends, cos, -sin - cos, cos - sin])
    outputs = np.vstack([ends, 2 * (cos + sin), 2 * sin, -2 * cos]) / size
    matrices = inputs, kernels[:, :taps], outputs.T[: size - taps + 1]
    return [torch.tensor(matrix, dtype=torch.float32, device="cpu").contiguous() for matrix in matrices]


def pays(weight: Tensor) -> bool:
    """`weight` is outputs × inputs × 1 × taps. With AVX-512, the stock kernel is as fast."""
    is_plain = weight.device.type == "cpu" and weight.dtype == torch.float32
    is_narrow = torch.backends.cpu.get_cpu_capability() == "AVX2"
    return is_plain and is_narrow and weight.shape[3] >= LEAST_TAPS and weight.shape[1] >= LEAST_CHANNELS


class SpectralConv(nn.Module):
    """Does what Conv2d does with a kernel of one row and padding that keeps the length. Best on channels-last."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None, dilation: int = 1):
        super().__init__()
        self.taps, self.dilation, self.bias = weight.shape[3], dilation, None if bias is None else bias.detach()
        self.to_tiles, to_kernels, self.to_outputs = _transforms(self.taps)
        self.kernels = torch.einsum("rt,oit->rio", to_kernels, weight.detach()[:, :, 0]).contiguous()

    def forward(self, image: Tensor) -> Tensor:
        (count, inputs, outputs), (kept, _), gap = self.kernels.shape, self.to_outputs.shape, self.dilation
        rows, reach = image.permute(0, 2, 3, 1).flatten(0, 1), self.taps // 2 * gap
        # The rows lie end to end, each a whole number of tiles long. Samples a dilation apart share a tile.
        length = rows.shape[1]
        spaced = -(-(length + reach) // (kept * gap)) * kept * gap
        tape = rows.new_empty(len(rows) * spaced + 2 * reach, inputs)
        laid = tape[reach:-reach].view(len(rows), spaced, inputs)
        laid[:, :length], laid[:, length:], tape[:reach], tape[-reach:] = rows, 0, 0, 0
        tiles = tape.view(-1, gap * inputs).unfold(0, self.to_tiles.shape[1], kept).mT
        result = rows.new_empty(len(tiles), kept, gap * outputs)
        together = max(CACHED_VALUES // (count * (inputs + outputs)), LEAST_ROWS) // gap + 1
        for own, out in zip(tiles.split(together), result.split(together)):
            spectra = rows.new_empty(count, len(own), gap * inputs)
            torch.bmm(self.to_tiles.expand(len(own), -1, -1), own, out=spectra.transpose(0, 1))
            products = torch.bmm(spectra.view(count, -1, inputs), self.kernels)
            if self.bias is not None:
                products[0].add_(self.bias, alpha=self.to_tiles.shape[1])  # the tile's constant term
            torch.bmm(
                self.to_outputs.expand(len(own), -1, -1), products.view(count, len(own), -1).transpose(0, 1), out=out
            )
        return result.view(len(image), -1, spaced, outputs)[:, :, :length].permute(0, 3, 1, 2)
