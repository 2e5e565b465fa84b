import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import voice

from akv.conversion.pitch import median_log_pitch, voiced_pitches


@pytest.mark.parametrize("hz", [80, 140, 300])
def test_the_median_pitch_is_the_voices(hz):
    assert np.exp(median_log_pitch(voice(2, hz))) == pytest.approx(hz, rel=0.04)


def test_noise_and_silence_are_not_voiced():
    assert not len(voiced_pitches(np.random.default_rng(0).normal(0, 0.1, 32000).astype(np.float32)))
    assert np.isnan(median_log_pitch(np.zeros(16000, np.float32)))


def test_jobs_that_first_load_librosa_together_do_not_crash(tmp_path):
    empty_caches = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "numba"), "XDG_CACHE_HOME": str(tmp_path)}
    code = (
        "import numpy as np; from akv.conversion.pitch import *; voiced_pitches(np.sin(np.arange(9e3, dtype='f') / 9))"
    )
    jobs = [subprocess.Popen([sys.executable, "-c", code], env=empty_caches) for _ in range(2)]
    assert [job.wait() for job in jobs] == [0, 0]
    assert subprocess.run([sys.executable, "-c", code], env=empty_caches).returncode == 0


def test_no_kernel_is_left_to_compile_once_the_lock_is_released(tmp_path):
    empty_caches = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "numba"), "XDG_CACHE_HOME": str(tmp_path)}

    def kernels_after(code):
        subprocess.run([sys.executable, "-c", code], env=empty_caches, check=True)
        return set(tmp_path.rglob("*.nbc"))

    compiled = kernels_after("from akv.compiled import load_librosa; load_librosa()")
    pitches = "[voiced_pitches(np.sin(np.arange(size, dtype=kind) / 9)) for size in (640, 9000) for kind in 'fd']"
    assert compiled and kernels_after(f"from akv.conversion.pitch import *; {pitches}") == compiled
