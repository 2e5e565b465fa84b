"""Prepare a network's weights once for inference, instead of casting and rearranging them for every clip."""

import torch
from torch import Tensor, nn

from akv.nn.compute import Compute
from akv.nn.int8 import Int8Linear

TYPICAL_ROWS = 150  # only a hint for the layout: any number of rows works


class _PackedLinear(nn.Module):
    """oneDNN's kernel, as torch.compile calls it. On AMD processors it is also far faster than MKL's in fp32."""

    def __init__(self, linear: nn.Linear):
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight, TYPICAL_ROWS)
        self.bias = linear.bias

    def forward(self, rows: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(rows.to(self.packed.dtype), self.packed, self.bias, "none", [], "")


def freeze(network: nn.Module, compute: Compute, unpacked: str | None = None, int8: str | None = None) -> nn.Module:
    """Run the result under `compute.autocast()`. It can be neither trained nor saved.

    Linear layers whose names hold `unpacked` keep their `weight`. Of the others, those whose names hold `int8` are
    quantised, for a CPU in fp32.
    """
    onednn = compute.device.type == "cpu" and torch.backends.mkldnn.is_available()
    packs = onednn and (not compute.bf16 or torch.ops.mkldnn._is_mkldnn_bf16_supported())
    for name in [name for name, _ in compute.place(network).eval().requires_grad_(False).named_modules()]:
        layer = network.get_submodule(name)  # one at a time, so that each is freed as it is replaced
        if isinstance(layer, nn.Linear | nn.Conv2d):
            layer.to(compute.dtype)
        if isinstance(layer, nn.Linear) and packs and not (unpacked and unpacked in name):
            network.set_submodule(
                name, Int8Linear(layer, TYPICAL_ROWS) if int8 and int8 in name else _PackedLinear(layer)
            )
    return network
