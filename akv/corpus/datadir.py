"""Kaldi data directories on disk."""

import math
import os
from collections.abc import Collection, Mapping
from pathlib import Path

from akv.corpus.audio import Recording
from akv.corpus.corpus import MAX_AGE, ORIGIN_NOTICES, Clip, Corpus
from akv.corpus.family import RELATIONS, SIBLING_RELATIONS, KinPair
from akv.corpus.sessions import join_sessions
from akv.errors import AkvError, raise_if_any
from akv.files import locate_all, numbered_lines, read_table, read_text, split_offset, write_lines, write_table

CIRCUMSTANCES = {"session": "utt2session", "device": "utt2device", "language": "utt2lang"}
TABLES = (
    *("wav.scp", "segments", "utt2spk", "spk2utt", "utt2age", "spk2age", "spk2gender"),
    *("kin", "relatives", "spk2name", "utt2digest", "origin", *CIRCUMSTANCES.values()),
)
SEXES = {"m": "m", "male": "m", "man": "m", "boy": "m", "f": "f", "female": "f", "woman": "f", "girl": "f"}
COMPLETE = ("wav.scp", "spk2gender", "kin")

Segment = tuple[str, float, float | None]


def parse_age(text: str) -> float:
    try:
        age = float(text)
    except ValueError:
        age = math.nan
    if not 0 <= age <= MAX_AGE:
        raise AkvError(f"'{text}' is not an age in years, from 0 to {MAX_AGE}")
    return age


def add_kin(pairs: dict[frozenset[str], KinPair], pair: KinPair) -> bool:
    """Add `pair`; return False if it is there already, and raise if it contradicts what is."""
    if pair.first == pair.second:
        raise AkvError(f"{pair.first} cannot be their own relative")
    earlier = pairs.get(pair.people)
    if earlier is None:
        pairs[pair.people] = pair
    elif earlier != pair and not (earlier.relation == pair.relation in SIBLING_RELATIONS):
        raise AkvError(f"'{' '.join(pair)}' contradicts '{' '.join(earlier)}'")
    return earlier is None


def _recordings(written: Mapping[str, str], scp: Path) -> dict[str, Recording]:
    files = {key: split_offset(value) for key, value in written.items() if not value.endswith("|")}
    paths = locate_all((name for name, _ in files.values()), scp)
    recordings = {
        key: Recording(str(paths[name]) if offset is None else f"{paths[name]}:{offset}")
        for key, (name, offset) in files.items()
    }
    commands = {key: value for key, value in written.items() if key not in files}
    # Kaldi runs commands in the recipe's folder: take the nearest one from which their files can be seen.
    words = {word.strip("'\"") for command in commands.values() for word in command.split()[1:]}
    named = [word for word in words if "." in word and not os.path.isabs(word)]
    folders = (Path.cwd(), *scp.absolute().parents)
    folder = next((f for f in folders if any(os.path.isfile(f / name) for name in named)), Path.cwd())
    return recordings | {key: Recording(command, folder) for key, command in commands.items()}


class _Reader:
    def __init__(self, folder: Path, problems: list[str]):
        self.folder, self.problems = folder, problems

    def table(self, name: str) -> dict[str, str]:
        return read_table(self.folder / name, self.problems) if (self.folder / name).exists() else {}

    def rows(self, name: str) -> list[tuple[str, list[str]]]:
        path = self.folder / name
        return [(f"{path}:{n}", line.split()) for n, line in numbered_lines(path)] if path.exists() else []

    def ages(self, name: str) -> dict[str, float]:
        ages = {}
        for key, text in self.table(name).items():
            try:
                ages[key] = parse_age(text)
            except AkvError as error:
                self.problems.append(f"{self.folder / name}: {key}: {error}")
        return ages

    def sexes(self, speakers: Collection[str], required: bool) -> dict[str, str]:
        path, written = self.folder / "spk2gender", self.table("spk2gender")
        self.problems += [f"{path}: {k}: '{v}' is not m or f" for k, v in written.items() if v.lower() not in SEXES]
        if required and path.exists():
            self.problems += [f"{path}: speaker {name} is missing" for name in sorted(set(speakers) - set(written))]
        return {speaker: SEXES[text.lower()] for speaker, text in written.items() if text.lower() in SEXES}

    def segments(self) -> dict[str, Segment]:
        segments: dict[str, Segment] = {}
        for where, fields in self.rows("segments"):
            try:
                utterance, recording, start, end = fields[0], fields[1], *map(float, fields[2:])
                if not (0 <= start < math.inf and (start < end < math.inf or end == -1)):
                    raise ValueError
            except ValueError, IndexError:
                self.problems.append(f"{where}: expected `utterance recording start end`, with 0 <= start < end")
                continue
            segment = (recording, start, None if end == -1 else end)
            if segments.setdefault(utterance, segment) != segment:
                self.problems.append(f"{where}: {utterance} is listed twice, with different values")
        return segments

    def kin(self) -> list[KinPair]:
        pairs: dict[frozenset[str], KinPair] = {}
        for where, fields in self.rows("kin"):
            try:
                if len(fields) != 3 or fields[2].upper() not in RELATIONS:
                    raise AkvError(
                        f"expected `speaker1 speaker2 RELATION` with one of {' '.join(RELATIONS)}; "
                        "other relatives go in the file `relatives`"
                    )
                add_kin(pairs, KinPair(fields[0], fields[1], fields[2].upper()))
            except AkvError as error:
                self.problems.append(f"{where}: {error}")
        return list(pairs.values())

    def relatives(self) -> list[tuple[str, str]]:
        rows = self.rows("relatives")
        self.problems += [f"{where}: expected `speaker1 speaker2`" for where, fields in rows if len(fields) < 2]
        return [(fields[0], fields[1]) for _, fields in rows if len(fields) >= 2]

    def origin(self) -> str:
        path = self.folder / "origin"
        origin = read_text(path).strip() if path.exists() else "real"
        if origin not in ORIGIN_NOTICES:
            self.problems.append(f"{path}: expected one of {', '.join(ORIGIN_NOTICES)}")
        return origin


def read_corpus(folder: Path, required: Collection[str] = (), problems: list[str] | None = None) -> Corpus:
    """Read a data directory. Its problems go to `problems` if that is given, and are raised together otherwise."""
    if not folder.is_dir():
        raise AkvError(f"{folder}: no such data directory")
    found = [f"{folder / name}: missing" for name in ("utt2spk", *required) if not (folder / name).is_file()]
    reader = _Reader(folder, found)
    speakers, digests = reader.table("utt2spk"), reader.table("utt2digest")
    clip_ages, speaker_ages, segments = reader.ages("utt2age"), reader.ages("spk2age"), reader.segments()
    has_audio, segmented = (folder / "wav.scp").exists(), (folder / "segments").exists()
    written = reader.table("wav.scp")
    recordings = _recordings(written, folder / "wav.scp")
    if not speakers and (folder / "utt2spk").exists():
        found.append(f"{folder / 'utt2spk'}: empty")
    circumstances = {field: reader.table(name) for field, name in CIRCUMSTANCES.items()}
    clips, sources = {}, {}
    for utterance, speaker in sorted(speakers.items()):
        key, start, end = segments.get(utterance, (utterance, 0.0, None))
        if len(speaker.split()) > 1:
            found.append(f"{folder / 'utt2spk'}: {utterance}: a speaker id cannot hold a space ('{speaker}')")
        if "wav.scp" in required and segmented and utterance not in segments:
            found.append(f"{folder / 'segments'}: {utterance} is missing")
        elif "wav.scp" in required and has_audio and key not in written:
            found.append(f"{folder / 'wav.scp'}: {key} is missing")
        age = clip_ages.get(utterance, speaker_ages.get(speaker))
        labels = {field: table.get(utterance) for field, table in circumstances.items()}
        clips[utterance] = Clip(speaker, age, recordings.get(key), start, end, digests.get(utterance), **labels)
        sources[utterance] = recordings[key].source if key in recordings else key
    clips = join_sessions(clips, sources)
    if "wav.scp" in required and speakers:
        unowned = sorted(set(segments if segmented else written) - set(speakers))
        found += [f"{folder / 'utt2spk'}: {utterance} is missing" for utterance in unowned]
    sexes = reader.sexes(speakers.values(), "spk2gender" in required)
    corpus = Corpus(clips, sexes, reader.kin(), reader.relatives(), reader.table("spk2name"), reader.origin())
    if problems is None:
        raise_if_any(found, folder)
    else:
        problems += found
    return corpus


def _audio_tables(corpus: Corpus) -> tuple[dict[str, str], dict[str, str]]:
    recordings = {utterance: clip.recording for utterance, clip in corpus.clips.items() if clip.recording}
    for recording in recordings.values():
        text = recording.location
        if recording.command_folder is None and (text.endswith("|") or text != text.strip() or set("\r\n") & set(text)):
            raise AkvError(f"rename {text!r}: in wav.scp a path cannot end in '|' or a space, or hold a line break")
    if all(clip.start == 0 and clip.end is None for clip in corpus.clips.values()):
        return {utterance: recording.location for utterance, recording in recordings.items()}, {}
    keys = {recording: f"recording{n:07d}" for n, recording in enumerate(dict.fromkeys(recordings.values()))}
    segments = {
        utterance: f"{keys[clip.recording]} {clip.start} {-1 if clip.end is None else clip.end}"
        for utterance, clip in corpus.clips.items()
        if clip.recording
    }
    return {key: recording.location for recording, key in keys.items()}, segments


def write_corpus(corpus: Corpus, folder: Path) -> None:
    wav_scp, segments = _audio_tables(corpus)
    tables: dict[str, dict[str, str]] = {
        "wav.scp": wav_scp,
        "segments": segments,
        "utt2spk": {utterance: clip.speaker for utterance, clip in corpus.clips.items()},
        "spk2utt": {speaker: " ".join(clips) for speaker, clips in corpus.speaker_clips.items()},
        "utt2age": {utterance: f"{clip.age:g}" for utterance, clip in corpus.clips.items() if clip.age is not None},
        "utt2digest": {utterance: clip.digest for utterance, clip in corpus.clips.items() if clip.digest},
        "spk2gender": {speaker: corpus.sexes[speaker] for speaker in corpus.speaker_clips if speaker in corpus.sexes},
        "spk2name": corpus.names,
    }
    for field, name in CIRCUMSTANCES.items():
        tables[name] = {key: label for key, clip in corpus.clips.items() if (label := getattr(clip, field))}
    for name, table in tables.items():
        if table:
            write_table(folder / name, table)
        else:
            (folder / name).unlink(missing_ok=True)
    write_lines(folder / "kin", sorted(" ".join(pair) for pair in corpus.kin))
    write_lines(folder / "relatives", sorted(" ".join(link) for link in corpus.relatives))
    write_lines(folder / "origin", [corpus.origin])
