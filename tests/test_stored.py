"""What users stored with earlier releases still opens.

stored/version1.tar.xz was written by commit 54f0bbb, in a folder named /stored: a synthetic corpus, its conf, two tiny
random networks, the work directory with its checkpoint, results and model, and what that model then answered. To keep
it small, the work directory lacks the converted audio and most features.

stored/version2.tar.xz was written by commit 2c533fa, on that corpus: a model that converts by `psola-cyclegan`, and
what it then answered.
"""

import json
import subprocess
import tarfile

import numpy as np
import pytest
from helpers import ROOT
from helpers import akv as command

import akv
from akv.corpus.datadir import read_corpus


@pytest.fixture
def stored(tmp_path):
    for path in ROOT.glob("tests/stored/*.tar.xz"):
        with tarfile.open(path) as archive:
            archive.extractall(tmp_path, filter="data")
    # A model names the networks that are too large to copy by their folders.
    for manifest in tmp_path.rglob("model.json"):
        manifest.write_text(manifest.read_text().replace('"/stored/', f'"{tmp_path}/'))
    return tmp_path


def test_a_version_1_model_keeps_its_scores(stored):
    model, clips = akv.load(stored / "work/exp/model", "cpu"), read_corpus(stored / "data").clips
    for expected in json.loads((stored / "expected.json").read_text()):
        verdict = model.verify(clips[expected["first"]].path, clips[expected["second"]].path, expected["ages"])
        assert verdict.llr == pytest.approx(expected["llr"], abs=0.002)
        assert (verdict.kin, verdict.same_person) == (expected["kin"], expected["same_person"])
        assert verdict.raw_llr == verdict.llr and not verdict.checked and "cannot check" in str(verdict)


def test_a_version_2_model_keeps_its_score_and_its_conversion(stored):
    model, clips = akv.load(stored / "version2/model", "cpu"), read_corpus(stored / "data").clips
    verdict = model.verify(clips["0_dad-0"].path, clips["0_one-1"].path, (61, 20), ("m", "m"))
    expected = json.loads((stored / "version2/expected.json").read_text())
    assert (verdict.raw_llr, verdict.decision) == (pytest.approx(expected["raw_llr"], rel=0.01), expected["decision"])
    converted, _ = model.convert(clips["0_one-1"].path, 20, "m")
    np.testing.assert_allclose(converted, np.load(stored / "version2/converted.npy"), atol=2e-4)


def run(stored, *options):
    command = [ROOT / "run.sh", "--conf", "conf.yaml", "--data", "data", "--work", "work", "--device", "cpu", *options]
    done = subprocess.run(command, cwd=stored, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_version_1_work_directory_goes_on_with_its_converters_and_loses_nothing(stored):
    converter, trials = stored / "work/exp/conversion/young.safetensors", stored / "work/data/splits/test/trials"
    trials.write_text(edited := trials.read_text() + "\n")
    weights, results = converter.read_bytes(), (stored / "work/exp/report/results.json").read_text()
    output = run(stored, "--set", "features=[encoder]")
    assert "exp/conversion: up to date" in output and converter.read_bytes() == weights
    assert akv.load(stored / "work/exp/model").manifest["converter"]
    assert [path.read_text() for path in stored.glob("work/data/splits/set_aside/*/test/trials")] == [edited]
    assert [path.read_text() for path in stored.glob("work/exp/report/set_aside/*/results.json")] == [results]


def test_small_keeps_its_meaning_in_a_stored_work_directory_alone(stored):
    def method(work, *options):
        run(stored, "--stop-stage", "0", *options)
        return json.loads((stored / work / ".akv/run.json").read_text())["settings"]["conversion"]["method"]

    assert method("work", "--set", "conversion.method=warp") == "warp"
    assert method("work") == method("work/variants/a", "--variant", "a") == "cyclegan"
    assert method("new", "--work", "new") == "psola"


def test_a_version_1_checkpoint_is_trained_further(stored):
    output = run(stored, "--set", "gan.steps=22", "--stop-stage", "3")
    assert "continuing from the checkpoint at step 20 of 22" in output


def test_version_1_results_are_shown(stored):
    assert "original+converted/fusion/kinship" in command("summary", stored / "work/exp/report")
