"""A 5×5 convolution with 2.5 times fewer multiplications, by Winograd's F(4, 5) along the frequency axis.

Wide 5×5 layers are nearly all of the generator's work, and on a CPU the stock kernel already runs at the
processor's limit.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from akv.nn.spectral import SpectralConv, pays

OUTPUTS, TAPS = 4, 5
TILE = OUTPUTS + TAPS - 1
MIN_CHANNELS = 64  # below this the transforms cost more than they save
_POINTS = np.array([0, 1, -1, 2, -2, 0.5, -0.5])


def _evaluation(terms: int) -> np.ndarray:
    """Evaluates a polynomial at the points and at infinity."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


def _transforms() -> list[Tensor]:
    """For inputs, kernels and outputs. Awkward fractions move to the kernels', so the other two are exact in bf16."""
    inputs = np.linalg.inv(_evaluation(TILE)).T
    scales = np.array([row[np.abs(row) > 1e-9][-1:] for row in inputs])
    matrices = (inputs / scales, _evaluation(TAPS) * scales, _evaluation(OUTPUTS).T)
    return [torch.tensor(matrix, dtype=torch.float32, device="cpu") for matrix in matrices]


_FROM_INPUT, _FROM_KERNEL, _TO_OUTPUT = _transforms()


class Conv5x5(nn.Conv2d):
    bias: nn.Parameter
    along_time: Sequence[Callable[[Tensor], Tensor]] = ()  # a convolution for each point of the tile

    def __init__(self, inputs: int, outputs: int):
        super().__init__(inputs, outputs, TAPS, padding=TAPS // 2)

    def fix_kernels(self, dtype: torch.dtype) -> None:
        """For inference on a CPU. In training, transforming the kernels at each step costs more than it saves."""
        if self.in_channels >= MIN_CHANNELS:
            taps = self.weight.detach().permute(2, 0, 3, 1).reshape(TAPS, -1)
            kernels = (_FROM_KERNEL @ taps).view(TILE, -1, 1, TAPS, self.in_channels)
            self.along_time = [
                SpectralConv(own) if pays(own) else partial(F.conv2d, weight=own, padding=(0, TAPS // 2))
                for own in kernels.permute(0, 1, 4, 2, 3).to(dtype)
            ]

    def forward(self, features: Tensor) -> Tensor:
        batch, channels, bands, frames = features.shape
        if not self.along_time or bands % OUTPUTS:
            return super().forward(features)
        rows = features.to(self.weight.dtype).permute(0, 2, 3, 1).reshape(batch, bands, -1)
        tiles = _FROM_INPUT @ F.pad(rows, (0, 0, TAPS // 2, TAPS // 2)).unfold(1, TILE, OUTPUTS).mT
        inputs = (tile.reshape(1, -1, frames, channels).permute(0, 3, 1, 2) for tile in tiles.unbind(2))
        products = [convolve(x).permute(0, 2, 3, 1) for x, convolve in zip(inputs, self.along_time)]
        outputs = _TO_OUTPUT @ torch.stack([product.reshape(batch * bands // OUTPUTS, -1) for product in products], 1)
        return (outputs.view(batch, bands, frames, -1) + self.bias).permute(0, 3, 1, 2)
