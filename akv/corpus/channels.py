"""Simulated recording conditions. A room is a value: apply one to many clips, or draw one for each."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from akv.corpus.audio import RATE, resample

DECAY_SECONDS = (0.1, 0.5)  # for the echo to fall by 60 dB
DIRECT_TO_ECHO_DB = (3.0, 15.0)
SNR_DB = (14.0, 28.0)
NOISE_SLOPE_DB = (-6.0, 0.0)  # an octave: from rumble to hiss
RIPPLES = 6
MICROPHONE_RIPPLE_DB, NOISE_RIPPLE_DB = 2.0, 3.0  # the standard deviation of each ripple
CODECS = (  # container, codec, sample rate, bit rate
    ("ogg", "libopus", 16000, 12_000),
    ("ogg", "libopus", 16000, 20_000),
    ("mp3", "libmp3lame", 16000, 16_000),
    ("mp3", "libmp3lame", 16000, 32_000),
    ("adts", "aac", 16000, 24_000),
    ("wav", "g722", 16000, 64_000),
)
TELEPHONE_RATE = 8000


def ripples(weights_db: np.ndarray, hz: np.ndarray) -> np.ndarray:
    """A smooth response in dB: cosines along a roughly auditory frequency axis."""
    place = np.log1p(hz / 700) / np.log1p(RATE / 2 / 700)
    return np.cos(np.pi * np.outer(place, np.arange(1, len(weights_db) + 1))) @ weights_db


@dataclass(frozen=True, eq=False)
class Room:
    """A place and its microphone."""

    echo: np.ndarray  # the impulse response, with the direct sound first
    microphone_db: np.ndarray  # weights of `ripples`
    noise_db: np.ndarray  # likewise
    noise_slope_db: float
    snr_db: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Room:
        length = round(rng.uniform(*DECAY_SECONDS) * RATE)
        tail = rng.standard_normal(length) * np.logspace(0, -3, length)
        tail *= 10 ** (-rng.uniform(*DIRECT_TO_ECHO_DB) / 20) / np.linalg.norm(tail)
        return cls(
            echo=np.concatenate([[1.0], tail]),
            microphone_db=rng.normal(0, MICROPHONE_RIPPLE_DB, RIPPLES),
            noise_db=rng.normal(0, NOISE_RIPPLE_DB, RIPPLES),
            noise_slope_db=rng.uniform(*NOISE_SLOPE_DB),
            snr_db=rng.uniform(*SNR_DB),
        )

    def apply(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A 16 kHz clip as heard here, with its length and peak kept. `rng` draws this clip's stretch of noise."""
        from scipy.fft import irfft, next_fast_len, rfft, rfftfreq

        size = next_fast_len(len(samples) + len(self.echo), real=True)
        hz = rfftfreq(size, 1 / RATE)
        response = rfft(self.echo, size) * 10 ** (ripples(self.microphone_db, hz) / 20)
        speech = irfft(rfft(samples, size) * response, size)[: len(samples)]
        colour_db = ripples(self.noise_db, hz) + self.noise_slope_db * np.log2(1 + hz / 100)
        noise = irfft(rfft(rng.standard_normal(size)) * 10 ** (colour_db / 20), size)[: len(samples)]
        heard = speech + noise * 10 ** (-self.snr_db / 20) * np.linalg.norm(speech) / np.linalg.norm(noise)
        return (heard * np.abs(samples).max() / max(np.abs(heard).max(), 1e-12)).astype(np.float32)


def _filtered(samples: np.ndarray, gains: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    from scipy.fft import irfft, next_fast_len, rfft, rfftfreq

    size = next_fast_len(len(samples) + RATE // 10, real=True)
    return irfft(rfft(samples, size) * gains(rfftfreq(size, 1 / RATE)), size)[: len(samples)]


def recode(samples: np.ndarray, container: str, codec: str, rate: int, bit_rate: int) -> np.ndarray:
    import av

    coded = io.BytesIO()
    with av.open(coded, "w", format=container) as out:
        stream = out.add_stream(codec, rate=rate, layout="mono", bit_rate=bit_rate)
        assert isinstance(stream, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(resample(samples.astype(np.float32), RATE, rate)[None], "flt", "mono")
        frame.sample_rate = rate
        out.mux([*stream.encode(frame), *stream.encode(None)])
    coded.seek(0)
    with av.open(coded, "r") as source:
        plain = av.AudioResampler("flt", "mono", RATE)
        return np.concatenate([part.to_ndarray()[0] for f in source.decode(audio=0) for part in plain.resample(f)])


def made_noise(length: int, rng: np.random.Generator) -> np.ndarray:
    """White a third of the time. Otherwise it is coloured, and may swell and fade."""
    noise = rng.standard_normal(length)
    if rng.random() < 1 / 3:
        return noise
    slope, weights = rng.uniform(*NOISE_SLOPE_DB), rng.normal(0, rng.uniform(0, NOISE_RIPPLE_DB), RIPPLES)
    corner = rng.uniform(10, 200)
    noise = _filtered(noise, lambda hz: 10 ** ((ripples(weights, hz) + slope * np.log2(1 + hz / corner)) / 20))
    swells_db = rng.normal(0, rng.choice([0, 3]), 2 + 4 * length // RATE)
    return noise * 10 ** (np.interp(np.linspace(0, len(swells_db) - 1, length), range(len(swells_db)), swells_db) / 20)


def add_noise(samples: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    return samples + noise * 10 ** (-snr_db / 20) * samples.std() / max(noise.std(), 1e-12)


def add_echo(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """From a lively room to a distant microphone in a hall."""
    from scipy.fft import irfft, next_fast_len, rfft

    length = round(rng.uniform(0.3, 0.9) * RATE)
    tail = rng.standard_normal(length) * np.logspace(0, -3, length)
    response = np.append(1, tail * 10 ** (rng.uniform(-6, 6) / 20) / np.linalg.norm(tail))
    size = next_fast_len(len(samples) + len(response), real=True)
    return irfft(rfft(samples, size) * rfft(response, size), size)[: len(samples)]


def limit_band(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Some telephone: a band-pass filter that is gentle or sharp, sampling at 8 kHz, or both and perhaps G.711."""
    low, high, order = rng.uniform(200, 350), rng.uniform(3200, 3600), rng.choice([4, 6, 8, 12, 40])
    line = rng.choice(["filtered", "sampled", "both", "coded"], p=[0.4, 0.2, 0.2, 0.2])

    def butterworth(hz: np.ndarray) -> np.ndarray:
        """As a digital filter, whose gain falls to nothing at half the sample rate."""
        place, first, last = (np.tan(np.pi * np.clip(f, 1, RATE / 2 - 1) / RATE) for f in (hz, low, high))
        outside = np.abs(place**2 - first * last) / (place * (last - first))
        return 1 / np.hypot(1, np.minimum(outside, 100) ** order)

    if line != "sampled":
        samples = _filtered(samples, butterworth)
    if line == "coded":
        return recode(samples / np.abs(samples).max() / 2, "wav", "pcm_mulaw", TELEPHONE_RATE, 64_000)
    if line == "filtered":
        return samples
    return resample(resample(samples, RATE, TELEPHONE_RATE), TELEPHONE_RATE, RATE)


def compress(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return recode(samples, *CODECS[rng.integers(len(CODECS))])
