"""The GE2E speaker encoder, as a judge that shares nothing with the recipe."""

from pathlib import Path

import numpy as np
import torch
from transformers.audio_utils import mel_filter_bank

from akv.pretrained import read_weights

WINDOW_FRAMES = 160
LEVEL_DBFS = -30


class Ge2e(torch.nn.Module):
    def __init__(self, weights: Path):
        """`weights` is resemblyzer/pretrained.pt, from the Resemblyzer 0.1.4 wheel."""
        super().__init__()
        self.lstm, self.linear = torch.nn.LSTM(40, 256, 3, batch_first=True), torch.nn.Linear(256, 256)
        state = read_weights(weights)["model_state"]
        self.load_state_dict({name: state[name] for name in self.state_dict()})
        self.filters = mel_filter_bank(201, 40, 0, 8000, 16000, norm="slaney", mel_scale="slaney").T.astype(np.float32)

    @torch.inference_mode()
    def embed(self, samples: np.ndarray) -> np.ndarray:
        level = torch.from_numpy(samples * 10 ** (LEVEL_DBFS / 20) / samples.std())
        power = torch.stft(level, 400, 160, window=torch.hann_window(400), return_complex=True).abs().square()
        mel = (torch.from_numpy(self.filters) @ power).T
        windows = mel.unfold(0, min(WINDOW_FRAMES, len(mel)), WINDOW_FRAMES // 2).transpose(1, 2)
        each = torch.nn.functional.normalize(self.linear(self.lstm(windows)[1][0][-1]).relu())
        return torch.nn.functional.normalize(each.mean(dim=0), dim=0).numpy()
