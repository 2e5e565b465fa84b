"""Where PyTorch runs, and in what precision."""

from dataclasses import dataclass

import torch

from akv.errors import AkvError


@dataclass(frozen=True)
class Compute:
    device: torch.device
    bf16: bool

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> "Compute":
        gpu = device != "cpu" and torch.cuda.is_available()
        if device == "cuda" and not gpu:
            raise AkvError("--device cuda was asked for, but PyTorch sees no GPU")
        # Emulated bf16 is slower than fp32, so only native support counts.
        native = torch.cuda.is_bf16_supported(False) if gpu else torch.cpu._is_avx512_bf16_supported()
        return cls(torch.device("cuda" if gpu else "cpu"), precision == "bf16" or (precision == "auto" and native))

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.bf16 else torch.float32

    def place(self, network: torch.nn.Module) -> torch.nn.Module:
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
