"""Run the recipe's own Kaldi job scripts from Python."""

import subprocess
from pathlib import Path

from akv.errors import AkvError
from akv.files import RECIPE
from akv.kaldi import kaldi_environment


def run_kaldi(folder: Path, *command: str) -> None:
    """Arguments name files relative to `folder`, so that no user's path ever enters a Kaldi specifier."""
    environment = {**kaldi_environment(), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        raise AkvError("Kaldi failed:\n" + "\n".join([line for line in lines if "ERROR" in line][:3] or lines[-5:]))


def run_job(folder: Path, script: str, *arguments: str) -> None:
    run_kaldi(folder, "bash", str(RECIPE / "steps" / "jobs" / script), *arguments)
