"""A model with conversion and every feature, through the commands and Python. Its safeguards: test_answers.py."""

import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from helpers import akv as command
from helpers import voice

import akv
from akv.archives import read_ark, read_arrays
from akv.corpus.audio import write_wav
from akv.corpus.datadir import read_corpus
from akv.model.pipeline import Pipeline
from akv.scoring.system import Stream


@pytest.fixture(scope="module")
def folder(miniature, tmp_path_factory):
    return shutil.copytree(miniature.work / "exp/model", tmp_path_factory.mktemp("elsewhere") / "a model (é)")


@pytest.fixture(scope="module")
def model(folder):
    return akv.load(folder, "cpu")


@pytest.fixture(scope="module")
def clips(miniature):
    return {key: clip for key, clip in read_corpus(miniature.home / "data").clips.items() if key != "0_dad-0"}


def test_verify_gives_the_recipes_own_score_in_either_order(miniature, folder, model, clips):
    lines = (miniature.work / "exp/report/scores" / model.manifest["system"].replace("/", ".")).read_text().splitlines()
    for first, second, score in map(str.split, lines[:4]):
        for a, b in ((clips[first], clips[second]), (clips[second], clips[first])):
            assert model.verify(a.path, b.path, (a.age, b.age)).raw_llr == pytest.approx(float(score), abs=1e-3)
    answer = json.loads(command("verify", folder, a.path, b.path, "--ages", a.age, b.age, "--json"))
    assert answer["raw_llr"] == pytest.approx(float(score), abs=1e-3)
    assert (answer["decision"], answer["kin"], answer["llr"]) == ("inconclusive", False, 0)
    assert "too few families" in answer["reason"] and "SIMULATED" in answer["notice"]


def test_every_feature_of_a_file_is_the_recipes(miniature, model, clips, tmp_path):
    """Whichever system wins on dev, its features must be reproducible from a model folder."""
    from akv.model.inputs import load_samples

    work, extractors = miniature.work / "exp", {}
    for feature in ("ivector", "xvector", "wav2vec", "encoder"):
        (tmp_path / feature).symlink_to(work / feature / "model")
        extractors[feature] = json.loads((tmp_path / feature / "extractor.json").read_text())
    (tmp_path / "conversion").symlink_to(work / "conversion")
    streams = [Stream(dataset, feature) for dataset in ("original", "converted") for feature in extractors]
    clip, pipeline = clips["3_two-1"], Pipeline(tmp_path, {**model.manifest, "extractors": extractors}, "cpu")
    vectors = pipeline.embed([load_samples(clip.path, None, 0.1)], [(clip.age, None)], streams)
    for stream in streams:
        expected = read_arrays(work / stream.feature / stream.dataset / "embeddings.scp")["3_two-1"]
        assert np.linalg.norm(vectors[stream][0] - expected) < 2e-3 * np.linalg.norm(expected), stream


def test_a_model_stores_no_setting_of_training(folder):
    text = (folder / "model.json").read_text()
    assert not [key for key in ("steps", "ubm_frames", "resamples", "max_layer", "epochs") if f'"{key}"' in text]


def test_the_folder_holds_no_pickle_and_a_newer_format_is_refused(folder, tmp_path):
    assert not [
        path
        for path in folder.rglob("*")
        if path.is_file() and path.read_bytes()[:2] in (b"PK", b"\x80\x02", b"\x80\x04")
    ]
    (tmp_path / "model.json").write_text('{"format": 99}')
    with pytest.raises(akv.AkvError, match="format version 99"):
        akv.load(tmp_path)


def test_arrays_score_as_their_files_and_ages_are_estimated(model, clips):
    paths = [clips[key].path for key in ("1_dad-0", "1_one-1")]
    verdict = model.verify(*paths)
    assert verdict.ages_estimated and "Ages were estimated" in str(verdict) and "SIMULATED" in str(verdict)
    arrays = [soundfile.read(path, dtype="int16")[0] for path in paths]
    assert model.verify(*arrays, sample_rate=16000).raw_llr == pytest.approx(verdict.raw_llr, abs=1e-6)
    with pytest.raises(akv.AkvError, match="sample_rate"):
        model.verify(*arrays)


def test_rank_and_score_agree_and_keep_names_as_text(folder, clips, tmp_path):
    (tmp_path / "candidates").mkdir()
    shutil.copy(clips["1_dad-0"].path, tmp_path / "probe.wav")
    shutil.copy(clips["1_one-0"].path, tmp_path / "candidates/=SUM(1).wav")
    shutil.copy(clips["11_mum-0"].path, tmp_path / "candidates/far.wav")
    (tmp_path / "candidates/notes.txt").write_text("no audio")
    ranked = list(csv.DictReader(command("rank", folder, "probe.wav", "candidates", cwd=tmp_path).splitlines()))
    assert [row["candidate"] for row in ranked] == ["'=SUM(1).wav", "far.wav"]
    (tmp_path / "pairs.csv").write_text("File 1;File 2\nprobe.wav;candidates/far.wav\n")
    (scored,) = json.loads(command("score", folder, tmp_path / "pairs.csv", "--json"))
    assert scored["raw_llr"] == pytest.approx(float(ranked[1]["raw_llr"]), abs=1e-4)


def test_embed_and_convert(miniature, folder, model, clips, tmp_path):
    clip = clips["2_two-0"]
    command("embed", folder, clip.path, "--age", clip.age, "--out", tmp_path / "out.ark")
    np.testing.assert_allclose(
        read_ark(tmp_path / "out.ark")["2_two-0_(é)"], model.embed([clip.path], [clip.age])[0], atol=1e-3
    )
    command("convert", folder, clip.path, tmp_path / "out.wav", "--age", clip.age)
    recipes = read_corpus(miniature.work / "data/converted").clips["2_two-0"].path
    np.testing.assert_allclose(soundfile.read(tmp_path / "out.wav")[0], soundfile.read(recipes)[0], atol=2e-3)
    write_wav(tmp_path / "in.wav", voice())
    assert "also an input" in command("convert", folder, tmp_path / "in.wav", tmp_path / "in.wav", ok=False)
    write_wav(tmp_path / "b.wav", voice(seed=1))
    precious = (tmp_path / "b.wav").read_bytes()
    assert "not written by akv" in command("convert", folder, tmp_path / "in.wav", tmp_path / "b.wav", ok=False)
    assert (tmp_path / "b.wav").read_bytes() == precious


def test_a_command_that_loads_the_networks_ends_quietly(miniature):
    clips = sorted((miniature.home / "data" / "audio files").glob("1_*-0*"))[:2]
    command = [sys.executable, "-m", "akv", "verify", miniature.work / "exp/model", *clips, "--ages", "50", "20"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "leaked" not in done.stderr
