import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from helpers import ROOT, write_encoder, write_spoken_corpus, write_wav2vec
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@dataclass
class Miniature:
    home: Path
    output: str = ""

    @property
    def work(self):
        return self.home / "work"

    def command(self, *extra, work="work"):
        conf = ["--conf", str(ROOT / "tests" / "miniature.yaml"), "--set", "features=[ivector,xvector,wav2vec,encoder]"]
        models = ["--set", "wav2vec.model=wav2vec", "--set", "encoder.model=encoder"]
        return [str(ROOT / "run.sh"), *conf, *models, "--data", "data", "--work", str(work), "--device", "cpu", *extra]

    def run(self, *extra, work="work", ok=True):
        environment = {**os.environ, "HF_HUB_OFFLINE": "1"}
        done = subprocess.run(
            self.command(*extra, work=work), cwd=self.home, env=environment, capture_output=True, text=True
        )
        assert (done.returncode == 0) == ok and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done.stdout + done.stderr


@pytest.fixture(scope="session")
def miniature(tmp_path_factory):
    """One whole run with real Kaldi, under a path that a careless script would trip on."""
    run = Miniature(tmp_path_factory.mktemp("run") / "my $(data), (é) JOB's")
    write_spoken_corpus(run.home / "data")
    (run.home / "data" / "audio files" / "0_dad-0 (é).wav").write_text("not audio")
    write_wav2vec(run.home / "wav2vec")
    write_encoder(run.home / "encoder")
    run.output = run.run()
    return run
