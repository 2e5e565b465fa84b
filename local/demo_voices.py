"""Speech for simulated people: two Piper voices, reshaped with Praat by each person's traits and age."""

import json
from dataclasses import dataclass

import numpy as np
import onnxruntime
import parselmouth
import scipy.fft
from lifespan import typical_voice
from parselmouth.praat import call, run
from piper_tts import PiperConfig, PiperVoice, SynthesisConfig

from akv.corpus.audio import RATE, resample
from akv.corpus.channels import ripples
from akv.pretrained import model_file

VOICES = {
    "m": "en/en_US/john/medium/en_US-john-medium.onnx",
    "f": "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
}
TIMBRE_TRAITS = 20
TRAITS = 4 + TIMBRE_TRAITS  # pitch, vocal tract, pitch range and tempo come first
TIMBRE_DB, CHANNEL_DB = 2.0, 1.0  # for each ripple of the spectrum
CHANNEL_RIPPLES = 4
# Praat widens pitch linearly about its median. Any wider, and a creak would fall below 0 Hz: an error, or silence.
MAX_PITCH_RANGE = 1.4


@dataclass(frozen=True)
class Take:
    """One recording to make. `seed` draws its conditions, which owe nothing to the family."""

    sex: str
    age: float
    traits: np.ndarray
    sentence: int
    seed: int


def read_aloud(sex: str, sentences: list[str]) -> list[np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model, config = (model_file("rhasspy/piper-voices", VOICES[sex] + ending) for ending in ("", ".json"))
    voice = PiperVoice(
        onnxruntime.InferenceSession(model, options), PiperConfig.from_dict(json.loads(config.read_bytes()))
    )
    # Piper's noise cannot be seeded, so it is off.
    chunks = (next(iter(voice.synthesize(text, SynthesisConfig(noise_scale=0, noise_w_scale=0)))) for text in sentences)
    return [resample(chunk.audio_float_array, chunk.sample_rate, RATE) for chunk in chunks]


def record(take: Take, reading: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(take.seed)
    pitch, tract, melody, tempo = take.traits[:4] + rng.normal(0, [0.3, 0.1, 0.5, 0.5])
    pitch_hz, formants, duration = np.exp([0.11 * pitch, 0.045 * tract, 0.06 * tempo]) * typical_voice(
        take.sex, take.age
    )
    run(f"random_initializeWithSeedUnsafelyButPredictably ({take.seed})")
    shaping = (formants, pitch_hz, min(np.exp(0.2 * melody), MAX_PITCH_RANGE), duration)
    samples = call(parselmouth.Sound(reading.astype(np.float64), RATE), "Change gender", 65, 450, *shaping).values[0]

    size = scipy.fft.next_fast_len(len(samples) + RATE // 8, real=True)
    hz = scipy.fft.rfftfreq(size, 1 / RATE)
    response = ripples(TIMBRE_DB * take.traits[4:], hz)
    response += ripples(rng.normal(0, CHANNEL_DB, CHANNEL_RIPPLES), hz)
    room = rng.standard_normal(RATE // 8) * np.exp(-np.arange(RATE // 8) / (RATE * rng.uniform(0.005, 0.03)))
    room *= rng.uniform(0, 0.3) / np.linalg.norm(room)
    room[0] = 1
    spectrum = scipy.fft.rfft(samples, size) * 10 ** (response / 20) * scipy.fft.rfft(room, size)
    samples = scipy.fft.irfft(spectrum, size)[: len(samples)]
    samples += rng.standard_normal(len(samples)) * samples.std() * 10 ** (-rng.uniform(25, 40) / 20)
    return samples * rng.uniform(0.3, 0.8) / np.abs(samples).max()
