"""A WeSpeaker ONNX speaker encoder, on Kaldi's filter banks."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from akv import settings
from akv.archives import scan_ark
from akv.errors import AkvError
from akv.features.kaldi_jobs import run_job
from akv.files import write_table
from akv.pretrained import model_file

WINDOW_FRAMES = 3000


class Encoder:
    def __init__(self, options: settings.Encoder):
        import onnxruntime

        path = model_file(options.model, options.file)
        session_options = onnxruntime.SessionOptions()
        session_options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "0"))
        try:
            self.session = onnxruntime.InferenceSession(path, session_options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no base class
            raise AkvError(f"{path}: not a usable ONNX model ({error})") from error
        ends = [end.name for end in (*self.session.get_inputs(), *self.session.get_outputs())]
        if ends != ["feats", "embs"]:
            raise AkvError(f"{path}: a WeSpeaker model maps `feats` to `embs`, and this one has {ends}")

    def embed_files(self, wavs: Mapping[str, str]) -> Iterator[tuple[str, np.ndarray]]:
        with tempfile.TemporaryDirectory() as scratch:
            write_table(Path(scratch, "wav.scp"), wavs)
            run_job(Path(scratch), "fbank.sh", "wav.scp", "fbank.ark")
            for key, _, fbank in scan_ark(Path(scratch, "fbank.ark")):
                windows = np.array_split(fbank - fbank.mean(axis=0), -(-len(fbank) // WINDOW_FRAMES))
                yield key, np.mean([self.session.run(["embs"], {"feats": w[None]})[0][0] for w in windows], axis=0)
