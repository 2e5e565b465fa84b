"""Kaldi's MFCCs and voice activity, and the features that Kaldi computes from them."""

import filecmp
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from akv.features.feature import Feature
from akv.features.kaldi_jobs import run_job
from akv.files import read_excluded, read_table, write_table
from akv.kaldi import kaldi_path
from akv.section import Section

if TYPE_CHECKING:
    import numpy as np

    from akv.corpus.corpus import Corpus

CONFS = ("mfcc.conf", "vad.conf")
NO_SPEECH = "Kaldi's VAD finds no speech in it; is it very quiet?"
MOST_CLIPS_IN_A_BLOCK = 2000  # Kaldi takes seconds to load a large model


def compute_mfcc(confs: Path, clips: Iterable[tuple[str, np.ndarray]], prefix: Path) -> None:
    """Writes PREFIX.feats.ark and PREFIX.vad.ark."""
    from akv.corpus.audio import encode_wav

    prefix.parent.mkdir(parents=True, exist_ok=True)
    archive = (f"{key} ".encode() + encode_wav(samples) for key, samples in clips)
    run_job(prefix.parent, "mfcc.sh", str(confs.absolute()), prefix.name, stdin=archive)


def index_mfcc(prefixes: Iterable[Path], out: Path) -> list[str]:
    """Write feats.scp and vad.scp for the clips that have a voiced frame, and return the others."""
    from akv.archives import index_arks, scan_ark, write_scp

    prefixes, vad, unvoiced = list(prefixes), {}, []
    features = index_arks(Path(f"{prefix}.feats.ark") for prefix in prefixes)
    for prefix in prefixes:
        for key, entry, voiced in scan_ark(Path(f"{prefix}.vad.ark")):
            if voiced.any():
                vad[key] = entry
            else:
                unvoiced.append(key)
    write_scp(out / "vad.scp", vad)
    write_scp(out / "feats.scp", {key: features[key] for key in vad})
    return unvoiced


class KaldiFeature(Feature):
    """Its folder holds Kaldi's model, and the MFCC settings that the model was trained on."""

    Stored = Section
    pipeline: ClassVar[str]

    def check(self) -> None:
        kaldi_path()

    def _from_mfcc(self, mfcc: Path, keys: Sequence[str], missing: Mapping[str, str]) -> dict[str, np.ndarray | str]:
        from akv.archives import read_ark

        features = read_table(mfcc / "feats.scp")
        with tempfile.TemporaryDirectory() as scratch:
            write_table(Path(scratch, "feats.scp"), own := {key: features[key] for key in keys if key in features})
            if own:
                paths = (str(self.folder.absolute()), "scp:feats.scp", f"scp:{mfcc.absolute()}/vad.scp", "out.ark")
                run_job(Path(scratch), self.pipeline, *paths)
            vectors = read_ark(Path(scratch, "out.ark")) if own else {}
        return {
            key: vectors[key] if key in vectors else missing[key] for key in keys if key in vectors or key in missing
        }

    def embed(self, clips: Iterable[np.ndarray]) -> list[np.ndarray | str]:
        with tempfile.TemporaryDirectory() as scratch:
            compute_mfcc(self.folder, ((f"{n:09d}", clip) for n, clip in enumerate(clips)), Path(scratch, "clips"))
            unvoiced = dict.fromkeys(index_mfcc([Path(scratch, "clips")], Path(scratch)), NO_SPEECH)
            keys = sorted([*read_table(Path(scratch, "feats.scp")), *unvoiced])
            return list(self._from_mfcc(Path(scratch), keys, unvoiced).values())

    def blocks(self, corpus: Corpus, jobs: int) -> list[list[str]]:
        count = jobs * -(-len(corpus.clips) // (jobs * MOST_CLIPS_IN_A_BLOCK))
        return [sorted(corpus.clips)[number::count] for number in range(count)]

    def embed_corpus(
        self, corpus: Corpus, keys: Sequence[str], mfcc: Path | None = None
    ) -> dict[str, np.ndarray | str]:
        """A model works only on the features that it was trained on, so others are computed anew."""
        if mfcc is None or filecmp.cmpfiles(self.folder, mfcc, CONFS, shallow=False)[0] != list(CONFS):
            return super().embed_corpus(corpus, keys)
        return self._from_mfcc(mfcc, keys, read_excluded(mfcc))
