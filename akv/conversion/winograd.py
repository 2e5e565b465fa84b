"""A 5×5 convolution with 2.5 times fewer multiplications, by Winograd's F(4, 5) along the frequency axis.

Wide 5×5 layers are nearly all of the generator's work, and in fp32 on a CPU the stock kernel already runs at the
processor's limit.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

OUTPUTS, TAPS = 4, 5
TILE = OUTPUTS + TAPS - 1
MIN_CHANNELS = 64  # below this the transforms cost more than they save
_POINTS = np.array([0, 1, -1, 2, -2, 0.5, -0.5])


def _evaluation(terms: int) -> np.ndarray:
    """Evaluates a polynomial at the points and at infinity."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


_FROM_INPUT, _FROM_KERNEL, _TO_OUTPUT = (
    torch.tensor(matrix, dtype=torch.float32, device="cpu")
    for matrix in (np.linalg.inv(_evaluation(TILE)).T, _evaluation(TAPS), _evaluation(OUTPUTS).T)
)


class Conv5x5(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int):
        super().__init__(inputs, outputs, TAPS, padding=TAPS // 2)

    def forward(self, features: Tensor) -> Tensor:
        batch, channels, bands, frames = features.shape
        if channels < MIN_CHANNELS or bands % OUTPUTS or not features.is_cpu or torch.is_autocast_enabled("cpu"):
            return super().forward(features)
        rows = F.pad(features.permute(0, 2, 3, 1).reshape(batch, bands, -1), (0, 0, TAPS // 2, TAPS // 2))
        tiles = rows.unfold(1, TILE, OUTPUTS).permute(3, 0, 1, 2).reshape(TILE, -1)
        inputs = (_FROM_INPUT @ tiles).view(TILE, 1, -1, frames, channels).permute(0, 1, 4, 2, 3)
        taps = self.weight.permute(2, 0, 3, 1).reshape(TAPS, -1)
        kernels = (_FROM_KERNEL @ taps).view(TILE, -1, 1, TAPS, channels).permute(0, 1, 4, 2, 3)
        products = [
            F.conv2d(x, kernel, padding=(0, TAPS // 2)).permute(0, 2, 3, 1) for x, kernel in zip(inputs, kernels)
        ]
        outputs = _TO_OUTPUT @ torch.stack([product.reshape(batch * bands // OUTPUTS, -1) for product in products], 1)
        return (outputs.view(batch, bands, frames, -1) + self.bias).permute(0, 3, 1, 2)
