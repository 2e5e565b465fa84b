"""Cut the pauses out of a clip, so that a costly model hears only the speech."""

import numpy as np

FRAME = 320  # 20 ms
RANGE_DB = 25  # below the loud frames
MARGIN_FRAMES = 2


def without_pauses(samples: np.ndarray) -> np.ndarray:
    """Not by librosa, whose import would cost each job and each verification over a second."""
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    power = frames.var(axis=1)
    loud = power >= np.quantile(power, 0.95) * 10 ** (-RANGE_DB / 10)
    return frames[np.convolve(loud, np.ones(2 * MARGIN_FRAMES + 1), "same") > 0].ravel()
