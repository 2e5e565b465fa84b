import shutil
import subprocess
import sys

import pytest


@pytest.fixture(params=["local", "slurm"])
def launch(request, tmp_path):
    if request.param == "slurm" and not (
        shutil.which("sinfo") and subprocess.run(["pgrep", "slurmctld"]).returncode == 0
    ):
        pytest.skip("no Slurm controller runs on this machine")
    launcher = [sys.executable, "-m", "akv.recipe.launch", *["--slurm"] * (request.param == "slurm")]
    return lambda *words: subprocess.run([*launcher, *words], cwd=tmp_path, capture_output=True, text=True)


def test_jobs_run_through_bash_and_are_logged(launch, tmp_path):
    words = ["echo", "JOB", "/JOBS/x", "a $(b) c", "|", "tee", "out.JOB"]
    assert launch("--num-threads", "1", "JOB=1:3", "log/x.JOB.log", *words).returncode == 0
    assert (tmp_path / "out.3").read_text() == "3 /JOBS/x a $(b) c\n"
    assert "# echo 2" in (tmp_path / "log/x.2.log").read_text() and "code 0" in (tmp_path / "log/x.2.log").read_text()


def test_one_failure_inside_a_pipe_fails_the_launch(launch):
    done = launch("JOB=1:3", "log/x.JOB.log", "test", "JOB", "!=", "2", "|", "cat")
    assert done.returncode == 1 and "1 of 3 jobs failed; see log/x.2.log" in done.stderr
