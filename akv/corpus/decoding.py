"""FFmpeg's frames as mono samples at one rate. What cannot be decoded becomes silence of its own length."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import av
import numpy as np
import soxr
from av.container import InputContainer

from akv.corpus.containers import TAGS, Bytes, is_filler, joined_files, why_unreadable, with_true_length
from akv.corpus.mixing import Polarity
from akv.errors import AkvError

# These have no timestamps, and FFmpeg counts only the frames that it finds. Lost bytes must tell the lost time.
BARE_STREAMS = ("mp3", "aac", "ac3", "eac3")
# These drop a damaged page with no error. A jump in their timestamps of more than so many seconds is one.
LEAST_JUMP = {"flac": 0.001, "ogg": 0.1, "mpegts": 0.1}
# These skip damage with no error, but may also skip pauses. A jump is damage if bytes were passed over as well.
SKIPPING = ("matroska,webm", "asf")
MOST_FRAMING_BYTES, LEAST_SKIP_SECONDS = 200, 0.1
LONGEST_JUMP = 60.0  # past this it is the clock that jumped
AMR_PAUSE_BYTES = 7  # frames of speech have 13 or more
EDGE_SECONDS, BURST_RATIO = 0.15, 1.5
MOST_FAILED_READS = 1000


class Gap(NamedTuple):
    seconds: float
    damage: bool = True  # or else a pause that the codec left out


@dataclass
class Decoded:
    samples: np.ndarray
    lost: list[tuple[float, float]] = field(default_factory=list)  # from and to, in seconds
    inverted: bool = False


class _Source(NamedTuple):
    content: Bytes
    path: str | None = None

    def open(self) -> InputContainer:
        # The whitelist keeps a playlist posing as audio from opening a URL.
        options = {"protocol_whitelist": "file"}
        return av.open(self.path or io.BytesIO(self.content), "r", options=options)

    def has_sound(self) -> bool:
        try:
            with self.open() as container:
                return bool(container.streams.audio)
        except av.FFmpegError:
            return False


class _TooLong(AkvError):
    def __init__(self, max_seconds: float):
        super().__init__(f"longer than the limit of {max_seconds / 60:g} minutes; cut it, or list parts in `segments`")


def _packets(container: InputContainer) -> Iterator[tuple[av.Packet, list[av.AudioFrame] | None, int]]:
    """Each packet, its frames or None if it is undecodable, and the bytes since the last that no stream took."""
    stream = container.streams.audio[0]
    if stream.codec_context.name == "flac":  # unchecked, a damaged frame comes out as loud noise
        stream.codec_context.options = {"err_detect": "crccheck+explode"}
    streams = tuple(container.streams) if container.format.name in SKIPPING else (stream,)
    end = skipped = 0
    for _ in range(MOST_FAILED_READS):
        try:
            for packet in container.demux(streams):
                if packet.pos is not None:
                    skipped, end = max(skipped, packet.pos - end), max(end, packet.pos) + packet.size
                if packet.stream_index != stream.index:
                    continue
                try:
                    frames = stream.decode(packet)
                except av.FFmpegError:
                    frames = None
                yield packet, frames, skipped
                skipped = 0
            return
        except av.InvalidDataError:
            continue
    raise ValueError("damaged throughout")


def _seconds(frame: av.AudioFrame) -> float:
    return frame.samples / frame.sample_rate


def _timed_frames(container: InputContainer) -> Iterator[av.AudioFrame | Gap]:
    amr = container.streams.audio[0].name in ("amrnb", "amrwb")
    skipping = container.format.name in SKIPPING
    due, failed = None, False  # when the next frame should begin
    for packet, frames, skipped in _packets(container):
        least_jump = LEAST_JUMP.get(container.format.name, LONGEST_JUMP)
        if skipping and skipped > MOST_FRAMING_BYTES:
            least_jump = LEAST_SKIP_SECONDS
        pause = amr and 0 < packet.size <= AMR_PAUSE_BYTES
        if pause:  # FFmpeg would fill it with noise of its own making
            frames = None
        if frames is None and (pause or not is_filler(bytes(packet))):
            seconds = min(float((packet.duration or 0) * (packet.time_base or 0)), LONGEST_JUMP)
            yield Gap(seconds, damage=not pause)
            due, failed = None if due is None else due + seconds, True
        for frame in frames or ():
            jump = 0.0 if due is None or frame.time is None else frame.time - due
            if (min(LEAST_JUMP.values()) if failed else least_jump) < jump < LONGEST_JUMP:
                yield Gap(jump)
            yield frame
            start = due if frame.time is None else frame.time
            due, failed = None if start is None else start + _seconds(frame), False


def _counted_frames(container: InputContainer, file: Bytes) -> Iterator[av.AudioFrame | Gap]:
    good_bytes, good_packets, frame_seconds = 0, 0, 0.0
    end = good_until = read_until = 0  # places in the file
    trusted = previous = None  # a rate and a layout

    def gap(until: int) -> Iterator[Gap]:
        tagged = file[good_until : good_until + 16].startswith(TAGS)
        if good_packets and not tagged and (count := round((until - good_until) * good_packets / good_bytes)) > 0:
            yield Gap(count * frame_seconds)

    for packet, frames, _ in _packets(container):
        content = bytes(packet)
        start = max(end, file.find(content, end))  # packet.pos leaves out the bytes that FFmpeg skipped
        end = start + len(content)
        if not is_filler(content):
            read_until = end
        kind = (frames[0].sample_rate, frames[0].layout.name) if frames else None
        # Damage can pose as a frame, but hardly as two alike in a row.
        stray = start > good_until and trusted and kind not in (None, trusted, previous)
        previous = kind
        if frames is None or stray:
            continue
        if sound := len(content.lstrip(b"\0")):  # the MP3 decoder skips zeros without a word
            yield from gap(end - sound)
            good_bytes, good_packets, good_until = good_bytes + sound, good_packets + 1, end
        for frame in frames:
            trusted, frame_seconds = kind, max(frame_seconds, _seconds(frame))
            yield frame
    yield from gap(read_until)


class _Track:
    """Joins frames of any rate, layout and sample format."""

    def __init__(self, rate: int, signs: dict[int, np.ndarray]):
        self.rate, self.signs = rate, signs
        self.polarities: dict[int, Polarity] = {}  # like `signs`, by the number of channels
        self.pieces: list[np.ndarray] = []
        self.lost: list[tuple[float, float]] = []
        self.seconds = 0.0
        self._kind: tuple[int, str, str] | None = None

    def add_frame(self, frame: av.AudioFrame) -> None:
        if (kind := (frame.sample_rate, frame.layout.name, frame.format.name)) != self._kind:
            self.flush()
            self._kind, self._to_float = kind, av.AudioResampler(format="flt")
            self._resampler = soxr.ResampleStream(frame.sample_rate, self.rate, 1)
        for converted in self._to_float.resample(frame):
            block = converted.to_ndarray().reshape(converted.samples, -1)
            if (channels := block.shape[1]) in self.signs:
                block = block * self.signs[channels]
            elif channels > 1:
                if channels not in self.polarities:
                    self.polarities[channels] = Polarity(channels)
                self.polarities[channels].hear(block)
            self.pieces.append(self._resampler.resample_chunk(block.mean(axis=1, dtype=np.float32)))
        self.seconds += _seconds(frame)

    def add_gap(self, gap: Gap) -> None:
        self.flush()
        start, self.seconds = self.seconds, self.seconds + gap.seconds
        self.pieces.append(np.zeros(round(self.seconds * self.rate) - round(start * self.rate), np.float32))
        if gap.damage and gap.seconds:
            adjoins = self.lost and self.lost[-1][1] == start
            self.lost.append((self.lost.pop()[0] if adjoins else start, self.seconds))

    def flush(self) -> None:
        if self._kind:
            self.pieces.append(self._resampler.resample_chunk(np.zeros(0, np.float32), last=True))
        self._kind = None


def _read_track(source: _Source, track: _Track, room: float, max_seconds: float) -> _Track:
    with source.open() as container:
        if not container.streams.audio:
            raise AkvError("no sound track")
        if container.streams.audio[0].codec_context is None:
            raise ValueError("FFmpeg has no decoder for its codec")
        heard, bare = False, container.format.name in BARE_STREAMS
        for item in _counted_frames(container, source.content) if bare else _timed_frames(container):
            if isinstance(item, Gap):
                track.add_gap(item)
            else:
                track.add_frame(item)
                heard = True
            if track.seconds > room:
                raise _TooLong(max_seconds)
    if track.lost and not heard:
        raise ValueError("no frame can be decoded; it is damaged or encrypted")
    track.flush()
    return track


def _mute_bursts(decoded: Decoded, rate: int) -> None:
    """A frame beside lost ones may decode, though damaged, as a burst far louder than the rest."""
    samples, edges, rest = decoded.samples, [], np.ones(len(decoded.samples), bool)
    for start, end in decoded.lost:
        before = slice(round(max(start - EDGE_SECONDS, 0) * rate), round(start * rate))
        edges += [before, slice(round(end * rate), round((end + EDGE_SECONDS) * rate))]
    for edge in edges:
        rest[edge] = False
    loudest = np.abs(samples[rest]).max(initial=0) or 1.0
    for edge in edges:
        if not np.abs(samples[edge]).max(initial=0) <= BURST_RATIO * loudest:
            samples[edge] = 0


def _decode_files(sources: list[_Source], rate: int, max_seconds: float) -> Decoded:
    pieces: list[np.ndarray] = []
    lost, seconds, inverted = [], 0.0, False
    for source in sources:
        track = _read_track(source, _Track(rate, {}), max_seconds - seconds, max_seconds)
        if signs := {n: found for n, heard in track.polarities.items() if (found := heard.signs()) is not None}:
            track, inverted = _read_track(source, _Track(rate, signs), max_seconds - seconds, max_seconds), True
        pieces += track.pieces
        lost += [(seconds + start, seconds + end) for start, end in track.lost]
        seconds += track.seconds
    if not pieces:
        raise AkvError("empty")
    decoded = Decoded(np.concatenate(pieces), lost, inverted)
    if lost:
        _mute_bursts(decoded, rate)
    return decoded


def decode(content: Bytes, path: str | None, rate: int, max_seconds: float) -> Decoded:
    """`content` is the file at `path`, or if there is none, what a pipe or an archive gave."""
    try:
        with _Source(content, path).open() as container:
            if path and container.streams.audio and (container.duration or 0) > max_seconds * av.time_base:
                raise _TooLong(max_seconds)
            parts = joined_files(content, container.format.name)
        sources = [_Source(content, path)]
        if len(parts) > 1 or path is None:
            sources = [_Source(with_true_length(content[part])) for part in parts]
        if len(parts) > 1:  # a part with no sound is a tag on its own
            sources = [source for source in sources if source.has_sound()]
        return _decode_files(sources, rate, max_seconds)
    except (av.FFmpegError, ValueError) as error:
        cause = why_unreadable(content, path or "")
        raise AkvError(cause or f"unreadable as audio ({getattr(error, 'strerror', error)})") from error
