"""Linear layers in 8-bit integers for an x86 processor, by the oneDNN kernels that torch.compile calls."""

import torch
from torch import Tensor, nn

MOST_WEIGHT = 63  # seven bits: without VNNI, two products are summed in sixteen


class _Int8Matrix:
    """Each output's weights and each row of input has a scale of its own."""

    def __init__(self, weights: Tensor, rows: int):
        self.scales = weights.abs().amax(dim=1).clamp(min=1e-12) / MOST_WEIGHT
        levels = self.levels(weights)
        self.packed = torch.ops.onednn.qlinear_prepack(levels, [rows, weights.shape[1]])
        self.zeros, self.sums = torch.zeros(len(weights), dtype=torch.long), levels.sum(dim=1) * self.scales

    def levels(self, weights: Tensor) -> Tensor:
        return (weights / self.scales[:, None]).round().to(torch.int8)

    def __call__(self, rows: Tensor) -> Tensor:
        low = rows.amin(dim=-1, keepdim=True)
        step = (rows.amax(dim=-1, keepdim=True) - low).clamp_(min=1e-12) / 255
        levels = torch.addcdiv(0.5 - low / step, rows, step).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return products.mul_(step).addcmul_(low, self.sums)


class Int8Linear(nn.Module):
    """Rounded weights err alike in every frame, which a mean would keep. So the mean frame makes up for it."""

    def __init__(self, linear: nn.Linear, rows: int):
        super().__init__()
        self.rounded = _Int8Matrix(linear.weight, rows)
        self.rest = _Int8Matrix(linear.weight - self.rounded.levels(linear.weight) * self.rounded.scales[:, None], 1)
        self.bias = 0 if linear.bias is None else linear.bias

    def forward(self, frames: Tensor) -> Tensor:
        return self.rounded(frames).add_(self.rest(frames.mean(dim=-2, keepdim=True)).add_(self.bias))
