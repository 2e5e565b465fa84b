"""Did conversion move voices into the target domain, and are they still told apart? Measured on dev.

The judge hears through the run's speaker encoder if it has one, and through a voice profile if not.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from akv.conversion.domains import TARGET, domain_clips
from akv.conversion.profile import profiles, sample_clips
from akv.corpus.audio import read_wav
from akv.corpus.corpus import Corpus
from akv.errors import AkvError
from akv.evaluation.metrics import equal_error_rate
from akv.features.feature import Feature
from akv.scoring.scorer import unit_length
from akv.settings import Settings

ERASED_EER, RECOGNISABLE_EER, MIN_PEOPLE_TO_STOP = 0.45, 0.30, 10


def speaker_eer(vectors: np.ndarray, speakers: Sequence[str]) -> float | None:
    """Of cosine over all pairs. None without both same-speaker and different-speaker pairs."""
    first, second = np.triu_indices(len(vectors), 1)
    same = np.array(speakers)[first] == np.array(speakers)[second]
    points = unit_length(vectors)
    return equal_error_rate((points @ points.T)[first, second], same) if same.any() and not same.all() else None


def _hear(encoder: Feature | None, corpus: Corpus, clips: list[str]) -> np.ndarray:
    if encoder is None:
        return profiles(corpus, clips)
    return np.array(list(encoder.embed(read_wav(corpus.clips[utterance].path) for utterance in clips)))


def check_conversion(train: Corpus, unseen: Corpus, converted: Corpus, settings: Settings) -> dict[str, dict[str, Any]]:
    training, held_out = domain_clips(train, settings), domain_clips(unseen, settings)
    encoder = settings.feature(settings.encoder_name) if settings.encoder_name else None
    target = _hear(encoder, train, sample_clips(train, training[TARGET], settings.seed))
    checks = {}
    for name in settings.conversion.sources:
        if not training[name] or not held_out[name]:
            continue
        source = _hear(encoder, train, sample_clips(train, training[name], settings.seed))
        judge = make_pipeline(StandardScaler(), LogisticRegression(alpha=10, class_weight="balanced", max_iter=500))
        judge.fit(np.concatenate([source, target]), np.arange(len(source) + len(target)) >= len(source))
        clips = sample_clips(unseen, held_out[name], settings.seed)
        speakers = [unseen.clips[utterance].speaker for utterance in clips]
        check: dict[str, Any] = {"clips": len(clips), "people": len(set(speakers)), "example": clips[0]}
        check["judge"] = settings.encoder_name or "profile"
        for when, corpus in (("before", unseen), ("after", converted)):
            vectors = _hear(encoder, corpus, clips)
            check[f"judged_target_{when}"] = float(judge.predict(vectors).mean())
            check[f"speaker_eer_{when}"] = speaker_eer((vectors - vectors.mean(axis=0)) / judge[0].scale_, speakers)
        checks[name] = check
    return checks


def stop_if_erased(checks: dict[str, dict[str, Any]]) -> None:
    for name, check in checks.items():
        before, after = check["speaker_eer_before"], check["speaker_eer_after"]
        if (
            check["people"] >= MIN_PEOPLE_TO_STOP
            and after is not None
            and before < RECOGNISABLE_EER < ERASED_EER < after
        ):
            raise AkvError(
                f"the converter for '{name}' has collapsed: speaker EER rose from {before:.0%} to {after:.0%}. "
                "Raise gan.steps or gan.cycle_weight, or set conversion.method=psola"
            )
