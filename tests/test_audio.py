"""Recordings as they reach people: tagged, padded, joined, damaged, piped, or wired the wrong way round."""

import io
import struct

import av
import kaldiio
import numpy as np
import pytest
import soundfile
import soxr
from helpers import akv, kaldi, shared, voice

from akv.corpus.audio import Recording, encode_wav, quantise, write_wav
from akv.corpus.corpus import Clip, Corpus
from akv.corpus.datadir import read_corpus
from akv.corpus.options import Audio
from akv.corpus.prepare import decode_clips
from akv.corpus.stage import clips_part, gather_clips
from akv.errors import AkvError
from akv.model.inputs import load_samples

SPEECH = quantise(voice(6))
CODECS = {
    "mp3": "libmp3lame",
    "adts": "aac",
    "mp4": "aac",
    "flac": "flac",
    "ogg": "libopus",
    "wav": "pcm_s16le",
    "webm": "libopus",
}


def encoded(form, samples=SPEECH, rate=48000, layout="mono", title=None, **options):
    out = io.BytesIO()
    with av.open(out, "w", form, options=options) as container:
        if title:
            container.metadata["title"] = title
        stream = container.add_stream(CODECS[form], rate, layout=layout)
        stream.codec_context.bit_rate = 64000
        frame = av.AudioFrame.from_ndarray(soxr.resample(samples, 16000, rate)[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return out.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, piped=False):
        (tmp_path / "audio").write_bytes(content)
        return (Recording("cat audio |", tmp_path) if piped else Recording(str(tmp_path / "audio"))).read()

    return read


def spoilt(content, start, size, zeros=False):
    at = int(start * len(content))
    return content[:at] + (bytes(size) if zeros else np.random.default_rng(0).bytes(size)) + content[at + size :]


def likeness(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def level(samples):
    return 20 * np.log10(samples.std())


def test_the_odd_files_by_path_by_pipe_and_as_verify_loads_them():
    folder = shared("odd_files")
    clean = Recording(str(folder / "clean.wav")).decode()
    for path in (path for path in folder.iterdir() if path.suffix not in (".csv", ".md")):
        recordings = {"file": Recording(str(path)), "pipe": Recording(f"cat {path.name} |", folder)}
        clips = dict(decode_clips(Corpus({key: Clip("a", None, one) for key, one in recordings.items()}), 0.25))
        assert np.array_equal(clips["file"], load_samples(path, None, 0.25)), path
        for samples in clips.values():
            assert len(samples) / 16000 == pytest.approx(2, abs=0.3), path
            # The stereo half of layout_change.mp3 was written 3 dB quieter.
            assert path.suffix == ".amr" or level(samples) == pytest.approx(level(clean), abs=2.5), path


@pytest.mark.parametrize("form", ["wav", "mp3", "flac", "ogg", "mp4"])
def test_a_tag_in_another_encoding_changes_nothing(read, form):
    clean = encoded(form, SPEECH[:16000], title="Cafe Noir")
    assert b"Cafe Noir" in clean
    if form != "ogg":  # whose pages have checksums
        assert np.array_equal(read(clean.replace(b"Cafe", b"Caf\xe9")).samples, read(clean).samples)
    assert read(clean).lost == []


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("form", ["mp3", "adts", "mp4", "flac", "ogg", "webm"])
def test_what_follows_damage_keeps_its_time(read, form, zeros):
    small_pages = {"ogg": {"page_duration": "200000"}, "webm": {"cluster_time_limit": "150"}}
    content = encoded(form, **small_pages.get(form, {}))
    clean, damaged = read(content), read(spoilt(content, 0.3, 1500, zeros))
    assert not clean.lost and 0.02 < sum(end - start for start, end in damaged.lost) < 0.5
    assert 1.4 < damaged.lost[0][0] < 2.3 and np.abs(damaged.samples).max() < 1
    late = slice(4 * 16000, 5 * 16000)
    # The frames of bare AAC differ in size, so their number can only be estimated.
    shifts = [round(n * 1024 / 3) for n in (-1, 0, 1)] if form == "adts" else [0]
    if form == "webm":  # whose timestamps are whole milliseconds
        shifts = range(-16, 17)
    assert max(likeness(np.roll(damaged.samples, shift)[late], clean.samples[late]) for shift in shifts) > 0.95


@pytest.mark.parametrize("form", ["mp3", "adts", "flac", "wav"])
@pytest.mark.parametrize("tail", [bytes(5000), b"TAG" + b"x" * 125, b"APETAGEX" + b"y" * 900])
def test_padding_and_closing_tags_are_no_damage(read, form, tail):
    content = encoded(form, SPEECH[:32000])
    clean = read(content).samples
    for piped in (False, True):
        padded = read(content + tail, piped)
        assert not padded.lost and abs(len(padded.samples) - len(clean)) < 800
        assert likeness(padded.samples[:31000], clean[:31000]) > 0.9999


@pytest.mark.parametrize("form", ["mp3", "flac", "wav", "ogg", "adts"])
@pytest.mark.parametrize("rate, layout", [(48000, "mono"), (24000, "mono"), (48000, "stereo")])
def test_joined_files_are_read_whole_whatever_changes_between_them(read, form, rate, layout):
    parts = [encoded(form, SPEECH[:32000]), encoded(form, SPEECH[32000:64000], rate, layout)]
    joined, alone = read(b"".join(parts)), [read(part).samples for part in parts]
    assert not joined.lost and abs(len(joined.samples) - sum(map(len, alone))) < 400
    assert level(joined.samples[-30000:]) == pytest.approx(level(alone[1][-30000:]), abs=0.5)


def test_damage_leaves_no_burst_beside_it(read):
    content = encoded("mp4", SPEECH[:32000] / 4)
    damaged = [read(spoilt(content, start, 600)) for start in np.linspace(0.2, 0.7, 40)]
    assert all(np.abs(one.samples).max() < 0.25 for one in damaged if one.lost) and any(one.lost for one in damaged)


def test_bare_mp3_frames_may_change_rate(read):
    parts = [encoded("mp3", SPEECH[:32000], rate, id3v2_version="0", write_xing="0") for rate in (48000, 32000)]
    joined = read(b"".join(parts))
    assert not joined.lost and abs(len(joined.samples) - sum(len(read(part).samples) for part in parts)) < 400


def test_a_cover_picture_between_joined_files_is_not_sound(read):
    picture = b"APIC" + struct.pack(">IH", 60000, 0) + np.random.default_rng(0).bytes(60000)
    tag = b"ID3\3\0\0" + bytes(len(picture) >> shift & 127 for shift in (21, 14, 7, 0)) + picture
    part = tag + encoded("mp3", SPEECH[:32000], id3v2_version="0")
    assert np.array_equal(read(part + part).samples, np.tile(read(part).samples, 2))


def test_amrs_pauses_keep_their_length_and_are_no_damage(read):
    speech = b"".join(b"\x3c" + np.random.default_rng(n).bytes(31) for n in range(20))
    pause = (b"\x44" + bytes(5) + b"\x7c" * 7) * 10
    decoded = read(b"#!AMR\n" + pause + speech + pause + speech + pause)
    assert len(decoded.samples) == (3 * 80 + 2 * 20) * 320 and not decoded.lost
    assert not decoded.samples[: 80 * 320].any() and decoded.samples[80 * 320 : 100 * 320].any()


def test_damage_is_counted_for_each_segment_and_a_clip_of_mostly_damage_is_left_out(tmp_path, capfd):
    (tmp_path / "a.mp3").write_bytes(spoilt(encoded("mp3"), 0.25, 30000))
    with pytest.raises(AkvError, match="mostly damage"):
        load_samples(tmp_path / "a.mp3", None, 0.25)
    for name, text in {
        "wav.scp": "r a.mp3",
        "segments": "before r 0 1\nedge r 0.5 1.9\nwithin r 2 4\n",
        "utt2spk": "before A\nedge A\nwithin A\n",
    }.items():
        (tmp_path / name).write_text(text)
    notes = {}
    clips = dict(decode_clips(read_corpus(tmp_path), 0.25, notes=notes))
    assert clips["within"].startswith("mostly damage") and len(clips["edge"]) == 22400
    assert list(notes) == ["edge"] and "of 1.40 s in 1 place" in notes["edge"]
    assert "edge: damaged, so silence stands for 0.4" in akv("validate", tmp_path, ok=False)
    (tmp_path / "spk2gender").write_text("A m\n")
    (tmp_path / "kin").touch()
    for step, shares in ((clips_part, (1, 1)), (gather_clips, (1,))):
        step(tmp_path, tmp_path, tmp_path / "out", Audio(min_seconds=0.25, max_excluded=0.5), *shares)
    told = "".join(capfd.readouterr())
    assert "1 clip(s) had damage" in told and "edge: damaged" in told and "left out within: mostly damage" in told


@pytest.mark.parametrize("length", [None, 0, 2000, 0x7FFFF000, 0xFFFFFFFF])
@pytest.mark.parametrize("tail", [b"", b"LIST\x05\x10\0\0" + b"z" * 4101 + b"\0id3 \2\0\0\0zz"])
def test_a_piped_wav_gives_its_samples_and_no_more_whatever_its_header_says(read, length, tail):
    wav = bytearray(encode_wav(SPEECH) + tail)
    if length is not None:
        wav[4:8] = wav[40:44] = struct.pack("<I", length)
    assert np.array_equal(read(wav, piped=True).samples, SPEECH)


@pytest.mark.parametrize("gains, expected", [((1, -1), 1), ((0.6, -1), 0.8), ((1, -1, 1, -1), 1), ((1, 0), 0.5)])
def test_channels_of_opposite_phase_keep_the_speech_in_files_and_arrays(tmp_path, gains, expected):
    channels = SPEECH[:, None] * np.float32(gains) + 0.2
    soundfile.write(tmp_path / "a.wav", channels, 16000, "FLOAT")
    for audio in (tmp_path / "a.wav", channels, channels.T):
        np.testing.assert_allclose(load_samples(audio, 16000, 0.25), expected * (SPEECH - SPEECH.mean()), atol=1e-4)


def test_two_voices_on_two_channels_are_averaged(read):
    channels, out = np.stack([SPEECH, quantise(voice(6, 210, seed=1))], axis=1), io.BytesIO()
    soundfile.write(out, channels, 16000, "FLOAT", format="WAV")
    assert np.array_equal(read(out.getvalue()).samples, channels.mean(axis=1))


def test_audio_inside_an_archive(tmp_path):
    clips = {"a": SPEECH[:16000], "b": SPEECH[16000:40000]}
    for key, samples in clips.items():
        write_wav(tmp_path / f"{key}.wav", samples)
    (tmp_path / "in.scp").write_text("a a.wav\nb b.wav\n")
    (tmp_path / "utt2spk").write_text("a A\nb B\n")
    flac = {key: ((samples * 32768).astype(np.int16), 16000) for key, samples in clips.items()}
    for write in (
        lambda: kaldiio.save_ark(
            str(tmp_path / "wav.ark"),
            flac,
            str(tmp_path / "wav.scp"),
            write_function="soundfile",
            write_kwargs={"format": "flac"},
        ),
        lambda: kaldi("wav-copy scp:in.scp ark,scp:wav.ark,wav.scp", tmp_path),
    ):
        write()
        corpus = read_corpus(tmp_path)
        assert all(np.array_equal(corpus.clips[key].recording.decode(), clips[key]) for key in clips)
        assert corpus.clips["a"].session is None
    (tmp_path / "wav.ark").write_bytes((tmp_path / "wav.ark").read_bytes()[:-100])
    with pytest.raises(AkvError, match="cut short"):
        corpus.clips["b"].recording.decode()


SPHERE = (
    b"NIST_1A\n   1024\nchannel_count -i 2\nsample_rate -i 8000\nsample_n_bytes -i 1\nsample_count -i 8000\n"
    b"sample_coding -s27 ulaw,embedded-shorten-v2.00\nend_head\n"
)


@pytest.mark.parametrize(
    "content, cause",
    [
        (SPHERE.ljust(1024) + b"ajkg\2" + bytes(range(256)) * 20, "µ-law SPHERE .*sph2pipe"),
        (encoded("mp4", SPEECH[:16000])[:4000], "no index"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "git lfs pull"),
        (b"<!DOCTYPE html><html>Sign in</html>", "web page"),
        (b"", "empty"),
    ],
    ids=range(5),
)
def test_a_refusal_names_its_cause(read, content, cause):
    with pytest.raises(AkvError, match=cause):
        read(content)


@pytest.mark.parametrize("line", ["{0} {0}.wav", "{0} cat {0}.wav |"])
def test_a_missing_file_is_not_taken_from_another_folder(tmp_path, line):
    (tmp_path / "data").mkdir()
    for name in ("data/a", "b"):
        write_wav(tmp_path / f"{name}.wav", SPEECH)
    (tmp_path / "data/wav.scp").write_text("\n".join(map(line.format, "ab")))
    (tmp_path / "data/utt2spk").write_text("a A\nb B\n")
    assert [isinstance(result, str) for _, result in decode_clips(read_corpus(tmp_path / "data"), 0.25)] == [0, 1]
    (tmp_path / "data/a.wav").rename(tmp_path / "a.wav")  # with all of them above, that is where the paths start
    assert not any(isinstance(result, str) for _, result in decode_clips(read_corpus(tmp_path / "data"), 0.25))
