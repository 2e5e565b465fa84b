"""A convolution of very many taps by FFT, for inference in fp32 on a CPU: wav2vec's positions have 128."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LEAST_TAPS = 64


class LongConv(nn.Module):
    """Does what a Conv1d without stride or dilation does, by overlap-save."""

    def __init__(self, conv: nn.Conv1d):
        super().__init__()
        self.taps, self.padding, self.bias = conv.kernel_size[0], int(conv.padding[0]), conv.bias
        kernels = torch.fft.rfft(conv.weight.detach(), 2 * self.taps).conj().unflatten(0, (conv.groups, -1))
        self.kernels = kernels.permute(3, 0, 2, 1).contiguous()  # bins × groups × inputs × outputs

    def forward(self, signal: Tensor) -> Tensor:
        taps, length = self.taps, signal.shape[2] + 2 * self.padding - self.taps + 1
        spare = (-(-length // taps) + 1) * taps - signal.shape[2] - self.padding
        tiles = F.pad(signal, (self.padding, spare)).unfold(2, 2 * taps, taps)
        spectra = torch.fft.rfft(tiles).unflatten(1, (self.kernels.shape[1], -1)).permute(4, 1, 0, 3, 2)
        # Not einsum, which would copy the kernels for every clip.
        products = spectra.flatten(2, 3).contiguous() @ self.kernels
        products = products.unflatten(2, (len(signal), -1)).permute(2, 1, 4, 3, 0)
        result = torch.fft.irfft(products)[..., :taps].flatten(3).flatten(1, 2)[..., :length]
        return result if self.bias is None else result + self.bias[:, None]


def use_long_convs(model: nn.Module) -> None:
    for name, layer in list(model.named_modules()):
        if (
            isinstance(layer, nn.Conv1d)
            and layer.kernel_size[0] >= LEAST_TAPS
            and layer.stride == layer.dilation == (1,)
        ):
            model.set_submodule(name, LongConv(layer))
