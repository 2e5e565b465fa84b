"""A vocoder with no weights: phase retrieval that matches the mel itself, not a blurred spectrum made from it."""

import numpy as np
import torch
from torch import Tensor

from akv.conversion.mel import FFT, HOP, WINDOW, MelSpec

MOMENTUM = 0.9
BLOCK_FRAMES, SHARED_FRAMES = 1024, 16
OVERLAP = FFT // HOP


class GriffinLim:
    spec = MelSpec()

    def __init__(self, iterations: int, device: torch.device):
        self.iterations, self.device = iterations, device
        filters = torch.from_numpy(self.spec.filters).to(device)
        self.gather = filters.T.contiguous()
        # Interpolates a value for each band to a value for each FFT bin.
        triangles = filters / filters.amax(dim=1, keepdim=True)
        self.spread = triangles / triangles.sum(dim=0).clamp(min=1e-8)
        self.window = torch.from_numpy(WINDOW).to(device)
        self.synthesis_window = self.window / self.window.square().view(OVERLAP, HOP).sum(dim=0).repeat(OVERLAP)

    def _overlap_add(self, spectrum: Tensor) -> Tensor:
        pieces = (torch.fft.irfft(spectrum) * self.synthesis_window).view(-1, OVERLAP, HOP)
        samples = pieces.new_zeros(len(pieces) + OVERLAP - 1, HOP)
        for shift in range(OVERLAP):
            samples[shift : shift + len(pieces)] += pieces[:, shift]
        return samples.flatten()

    def _match(self, spectrum: Tensor, mel: Tensor) -> Tensor:
        """Scale each band to the wanted level, keeping the harmonics that have formed inside it."""
        squares = torch.view_as_real(spectrum).square()
        magnitude = (squares[..., 0] + squares[..., 1]).sqrt_()
        return spectrum * ((mel / (magnitude @ self.gather).clamp_(min=1e-12)) @ self.spread)

    def _retrieve(self, mel: Tensor, settled: Tensor) -> Tensor:
        """The block's spectrum. Its first frames are held to `settled`, so it joins the last block without a seam."""
        phases = torch.rand(len(mel), FFT // 2 + 1, generator=torch.Generator().manual_seed(0)).to(self.device)
        previous = spectrum = self._match(torch.polar(torch.ones_like(phases), 2 * torch.pi * phases), mel)
        for _ in range(self.iterations):
            consistent = torch.fft.rfft(self._overlap_add(spectrum).unfold(0, FFT, HOP) * self.window)
            matched = self._match(consistent, mel)
            matched[: len(settled)] = settled
            spectrum = torch.view_as_complex(
                torch.view_as_real(previous).lerp(torch.view_as_real(matched), 1 + MOMENTUM)
            )
            previous = matched
        return previous

    @torch.inference_mode()
    def synthesise(self, log_mel: np.ndarray) -> np.ndarray:
        mel = torch.from_numpy(log_mel).to(self.device).exp()
        samples = np.zeros((len(mel) + OVERLAP - 1) * HOP, dtype=np.float32)
        settled = torch.zeros(0, FFT // 2 + 1, dtype=torch.complex64, device=self.device)
        for start in range(0, len(mel), BLOCK_FRAMES):
            block = self._retrieve(mel[start - len(settled) : start + BLOCK_FRAMES + SHARED_FRAMES], settled)
            fresh = block[len(settled) : len(settled) + BLOCK_FRAMES]
            piece = self._overlap_add(fresh).cpu().numpy()
            samples[start * HOP : start * HOP + len(piece)] += piece
            settled = fresh[-SHARED_FRAMES:]
        return samples[self.spec.padding :]
