"""Whatever people bring, as the 16 kHz mono samples that every later stage reads."""

import hashlib
import io
import math
import mmap
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soundfile
import soxr

from akv.corpus.containers import read_from_ark
from akv.errors import AkvError
from akv.files import split_offset, write_bytes

if TYPE_CHECKING:
    from akv.corpus.decoding import Decoded

RATE = 16000
FULL_SCALE = 32768
MAX_CLIP_SECONDS = 3600
MAX_RECORDING_SECONDS = 6 * 3600
MOST_DAMAGE = 0.5
SILENCE_PEAK = 8 / FULL_SCALE
SEGMENT_OVERRUN_SECONDS = 0.5  # what Kaldi's extract-segments forgives
MEDIA_NAME = re.compile(
    r".*\.(3g[ap]|aac|ac3|aif[cf]?|amr|ape|au|avi|awb|caf|flac|flv|gsm|m4[abv]|mk[av]|mov|mp[234]|mpe?g|m?ts|og[agv]"
    r"|opus|rf64|sph|spx|w64|wav|webm|wm[av]|wv[12]?)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Recording:
    """A file, `file.ark:offset`, or a command from a user's wav.scp with the folder that it runs in."""

    location: str
    command_folder: Path | None = None

    @property
    def source(self) -> str:
        """Equal for two recordings of one file, as when commands cut it up or take its channels apart."""
        if self.command_folder is None:
            return os.path.normpath(self.location)
        words = ["".join(parts) for parts in re.findall(r"""'([^']*)'|"([^"]*)"|([^\s|<]+)""", self.location)]
        files = {word for word in words if MEDIA_NAME.fullmatch(word)}
        return os.path.normpath(self.command_folder / files.pop()) if len(files) == 1 else self.location

    @property
    def file(self) -> Path:
        """What the audio is read from, if no command makes it: a file of its own, or an archive."""
        return Path(split_offset(self.location)[0])

    def decode(self, max_seconds: float = MAX_CLIP_SECONDS) -> np.ndarray:
        decoded = self.read(max_seconds)
        check_damage(decoded)
        return decoded.samples

    def read(self, max_seconds: float = MAX_CLIP_SECONDS) -> Decoded:
        """The samples with what was mended in them, however much that is."""
        from akv.corpus.decoding import decode

        if self.command_folder is not None:
            return decode(self._run(), None, RATE, max_seconds)
        name, offset = split_offset(self.location)
        path = Path(name).absolute()
        if not path.is_file():
            raise AkvError("a folder with no recording" if path.is_dir() else "no such file")
        if not path.stat().st_size:
            raise AkvError("empty")
        try:
            if offset is not None:
                return decode(read_from_ark(path, offset), None, RATE, max_seconds)
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                return decode(content, str(path), RATE, max_seconds)
        except OSError as error:
            raise AkvError(f"cannot be read ({error.strerror})") from error

    def _run(self) -> bytes:
        command = ["bash", "-o", "pipefail", "-c", self.location.removesuffix("|")]
        done = subprocess.run(command, cwd=self.command_folder, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            reason = " ".join(done.stderr.decode(errors="replace").split())[-200:]
            raise AkvError(f"its command exited with {done.returncode}: {reason}")
        if not done.stdout:
            raise AkvError("its command wrote nothing; it must write the audio to standard output")
        return done.stdout


def check_damage(decoded: Decoded, start: float = 0.0, end: float | None = None) -> str | None:
    """Say what was mended in this stretch, if anything; raise if most of it is lost."""
    end = min(math.inf if end is None else end, len(decoded.samples) / RATE)
    lost = [overlap for first, last in decoded.lost if (overlap := min(last, end) - max(first, start)) > 0]
    amount = f"{sum(lost):.2f} s of {end - start:.2f} s in {len(lost):,} place(s)"
    if lost and sum(lost) > MOST_DAMAGE * (end - start):
        raise AkvError(f"mostly damage ({amount})")
    notes = []
    if lost:
        notes.append(f"damaged, so silence stands for {amount}")
    if decoded.inverted:
        notes.append("its channels cancel each other, so they were put in phase")
    return "; ".join(notes) or None


def cut(samples: np.ndarray, start: float, end: float | None) -> np.ndarray:
    seconds = len(samples) / RATE
    if end is not None and end > seconds + SEGMENT_OVERRUN_SECONDS:
        raise AkvError(f"ends at {end:g} s, but the recording lasts {seconds:.2f} s")
    return samples[round(start * RATE) : None if end is None else round(end * RATE)]


def resample(samples: np.ndarray, source_rate: int, target_rate: int) -> np.ndarray:
    return samples if source_rate == target_rate else soxr.resample(samples, source_rate, target_rate)


def quantise(samples: np.ndarray) -> np.ndarray:
    """Round as a 16-bit file would, so that audio in memory gives the features of audio on disk."""
    peak = float(np.abs(samples).max())
    scale = FULL_SCALE / max(peak, 1.0)
    return (np.clip(np.rint(samples * scale), -FULL_SCALE, FULL_SCALE - 1) / FULL_SCALE).astype(np.float32)


def prepare_clip(samples: np.ndarray, min_seconds: float) -> np.ndarray:
    """Remove the DC offset and quantise, or say why the clip is unusable."""
    if len(samples) < min_seconds * RATE:
        raise AkvError(f"too short ({len(samples) / RATE:.2f} s; at least {min_seconds:g} s are needed)")
    if len(samples) > MAX_CLIP_SECONDS * RATE:
        raise AkvError(f"longer than the limit of {MAX_CLIP_SECONDS // 60} minutes")
    if not np.isfinite(samples).all():
        raise AkvError("holds samples that are not numbers")
    centred = samples - np.float32(samples.mean(dtype=np.float64))
    if np.abs(centred).max() < SILENCE_PEAK:
        raise AkvError("silent")
    return quantise(centred)


def samples_digest(samples: np.ndarray) -> str:
    """What identifies a prepared clip."""
    return hashlib.sha256(samples.data).hexdigest()[:24]


def encode_wav(samples: np.ndarray) -> bytes:
    encoded = io.BytesIO()
    soundfile.write(encoded, (quantise(samples) * FULL_SCALE).astype(np.int16), RATE, format="WAV")
    return encoded.getvalue()


def write_wav(path: Path, samples: np.ndarray) -> None:
    write_bytes(path, encode_wav(samples))


def read_wav(path: str | Path) -> np.ndarray:
    """Read a clip of a prepared data directory."""
    samples, rate = soundfile.read(path, dtype="float32")
    if rate != RATE or samples.ndim != 1:
        raise AkvError(f"{path}: stages after 0 need 16 kHz mono WAV")
    return samples
