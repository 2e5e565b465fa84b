import os
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "steps").mkdir()
    for name in ("steps/install.sh", "pyproject.toml", ".python-version"):
        shutil.copy(ROOT / name, tmp_path / name)
    return tmp_path


def write_old_python(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "import sys; sys.version_info = (3, 11, 7); $2"\n')
    path.chmod(0o755)
    return path


def refusal(checkout, python):
    environment = os.environ | {"PYTHON": str(python)}
    done = subprocess.run([checkout / "steps/install.sh"], env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    return done.stderr


def test_a_missing_or_old_python_is_named_before_anything_is_made(checkout):
    for python in (checkout / "absent", write_old_python(checkout / "old")):
        assert f"akv needs Python 3.14, and `{python}` is missing or older" in refusal(checkout, python)
        assert not (checkout / ".venv").exists()


def test_an_environment_of_an_old_python_is_explained_and_kept(checkout):
    old = write_old_python(checkout / ".venv/bin/python")
    assert "Delete that folder and run again" in refusal(checkout, sys.executable)
    assert old.exists()
