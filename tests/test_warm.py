"""The process that a run's jobs are forked from."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

SHELL = """
import os, pathlib, subprocess, sys
step = "import pathlib, sys; from akv.recipe import warm; warm.start(pathlib.Path(sys.argv[1]), [])"
subprocess.run([sys.executable, "-c", step, os.environ["AKV_WARM"]])
sys.stdin.read()
"""
# A user's feature is run as the settings are read, which shows what a job meets.
FEATURE = """
import os, pathlib, sys, time
forked = "torch" in sys.modules
print("forked" if forked else "alone", os.getcwd(), forked and sys.modules["torch"].get_num_threads(), flush=True)
pathlib.Path("pid").write_text(str(os.getpid()))
time.sleep(float(os.environ.get("AKV_WAIT", 0)))
raise ValueError("its own error")
"""


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as short:
        yield Path(short, "warm")


def test_jobs_are_forked_with_their_own_setting_and_end_with_their_client_and_the_run(folder, tmp_path):
    (tmp_path / "own.py").write_text(FEATURE)
    (tmp_path / "conf.yaml").write_text("features: [own]\nown: {kind: own.py}\n")
    pid = tmp_path / "pid"
    environment = os.environ | {"AKV_WARM": str(folder), "AKV_CONF": "conf.yaml", "OMP_NUM_THREADS": "3"}

    def job(**more):
        pid.unlink(missing_ok=True)
        command = [sys.executable, "-m", "akv", "make", "extractor", "--feature", "own", "out"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=tmp_path, env=environment | more, text=True, **pipes)

    def waiting_job():
        client = job(AKV_WAIT="600")
        eventually(lambda: pid.exists() and pid.read_text())
        return client, psutil.Process(int(pid.read_text()))

    with subprocess.Popen([sys.executable, "-c", SHELL], env=environment, stdin=subprocess.PIPE) as shell:
        eventually((folder / "socket").exists)
        assert folder.stat().st_mode & 0o077 == 0
        for more, expected in (({}, f"forked {tmp_path} 3\n"), ({"HF_HOME": "other"}, f"alone {tmp_path} False\n")):
            output, errors = (client := job(**more)).communicate()
            assert (output, client.returncode) == (expected, 1) and "its own error" in errors
        for stop in (subprocess.Popen.terminate, subprocess.Popen.kill):
            client, forked = waiting_job()
            stop(client)
            client.communicate()
            assert client.returncode and has_ended(forked)
        client, forked = waiting_job()
        server = forked.parent()
        shell.kill()
    assert "Traceback" not in client.communicate()[1] and client.returncode
    eventually(lambda: has_ended(forked) and has_ended(server) and not folder.exists())
