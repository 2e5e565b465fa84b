"""The public interface for arrays: split by family, fit a back end, score, measure and plot. See docs/python.md."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from akv.corpus.corpus import MAX_AGE, Clip, Corpus
from akv.corpus.family import KinPair, relation_of
from akv.errors import AkvError, raise_if_any
from akv.evaluation.metrics import balanced_accuracy
from akv.evaluation.results import Evaluator
from akv.protocol.audit import audit
from akv.protocol.splits import make_splits
from akv.protocol.trials import TrialSet
from akv.scoring.system import Stream
from akv.scoring.training import train_system
from akv.settings import Settings, load_settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STREAM = Stream("original", "embeddings")


@dataclass(frozen=True, eq=False)
class Trials:
    """One set of families. Every number is a row of the arrays that were split."""

    rows: np.ndarray  # the set's clips
    first: np.ndarray
    second: np.ndarray
    target: np.ndarray  # True for relatives
    _set: TrialSet = field(repr=False)
    _clips: int = field(repr=False)  # in all the sets

    def __len__(self) -> int:
        return len(self.target)

    def __repr__(self) -> str:
        return f"<Trials: {len(self):,} among {self._set.corpus.summary()}>"


def _settings(changes: Mapping[str, Any] | None, **more: Any) -> Settings:
    values = {**more, **(changes or {})}
    texts = {key: json.dumps(value, default=lambda array: array.tolist()) for key, value in values.items()}
    return load_settings(overrides=[f"{key}={text}" for key, text in texts.items()])


def _column(name: str, values: Iterable[Any] | None, count: int) -> list[Any]:
    """None and NaN, as tables leave their gaps, both become None."""
    column = [None] * count if values is None else [None if value != value else value for value in values]
    if len(column) != count:
        raise AkvError(f"{name} has {len(column):,} entries and speakers has {count:,}: give one for each clip")
    return column


def _kin_pairs(kin: Iterable[Sequence[Hashable]], sexes: Mapping[str, str]) -> list[KinPair]:
    pairs: dict[frozenset[str], KinPair] = {}
    for pair in kin:
        if isinstance(pair, str) or len(pair) != 2 or pair[0] == pair[1]:
            raise AkvError(f"kin: {pair!r} is not a pair of two speakers")
        a, b = map(str, pair)
        raise_if_any([f"{person} is not among the speakers" for person in (a, b) if person not in sexes], "kin")
        # The relation only balances the sets, for which the two sexes are enough.
        pairs.setdefault(frozenset((a, b)), KinPair(a, b, relation_of(sexes[a], sexes[b], siblings=False)))
    return list(pairs.values())


def split_by_family(
    speakers: Iterable[Hashable],
    kin: Iterable[Sequence[Hashable]],
    *,
    sexes: Iterable[str],
    ages: Iterable[float | None] | None = None,
    sessions: Iterable[Hashable] | None = None,
    devices: Iterable[Hashable] | None = None,
    languages: Iterable[Hashable] | None = None,
    ratios: Sequence[float] = (7, 1, 2),
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> tuple[Trials, Trials, Trials]:
    """Train, dev and test, with no family in two of them, and with matched trials as the recipe makes them.

    `kin` lists pairs of speakers who are close relatives, a parent first. Every other label has an entry for each clip.
    """
    people = list(speakers)
    given = dict(speakers=people, sexes=sexes, ages=ages, sessions=sessions, devices=devices, languages=languages)
    columns = [_column(name, values, len(people)) for name, values in given.items()]
    sex_of: dict[str, str] = {}
    clips, problems = {}, []
    for row, (speaker, sex, age, *circumstances) in enumerate(zip(*columns)):
        if speaker is None:
            problems.append(f"row {row} has no speaker")
        elif sex not in ("m", "f") or sex_of.setdefault(str(speaker), sex) != sex:
            problems.append(f"row {row} has the sex {sex!r}, where 'm' or 'f' is needed, the same for all of {speaker}")
        elif age is not None and not (isinstance(age, Real) and 0 <= float(age) <= MAX_AGE):
            problems.append(f"row {row} has the age {age!r}, where a number from 0 to {MAX_AGE} is needed")
        else:
            session, device, language = (None if label is None else str(label) for label in circumstances)
            years = None if age is None else float(age)
            clips[f"{row:012}"] = Clip(str(speaker), years, session=session, device=device, language=language)
    raise_if_any(problems, "labels")
    chosen = _settings(settings, **{"split.ratios": list(ratios), "split.seed": seed})
    sets = []
    for trials in make_splits(Corpus(clips, sex_of, _kin_pairs(kin, sex_of)), chosen).values():
        rows = np.array(trials.utterances).astype(np.int64)
        sets.append(Trials(rows, rows[trials.first], rows[trials.second], trials.target, trials, len(people)))
    train, dev, test = sets
    return train, dev, test


def _finite(values: ArrayLike, name: str, dimensions: int) -> np.ndarray:
    try:
        array = np.asarray(values, dtype=np.float32 if dimensions == 2 else np.float64)
    except (TypeError, ValueError) as error:
        raise AkvError(f"{name} is not an array of numbers: {error}") from error
    if array.ndim != dimensions or not array.size:
        raise AkvError(f"{name} has the shape {array.shape}, where {dimensions} axes are needed, none of them empty")
    if not np.isfinite(array).all():
        raise AkvError(f"{name} holds a value that is not finite")
    return array


def _vectors_of(embeddings: ArrayLike, trials: Trials) -> np.ndarray:
    array = _finite(embeddings, "X", 2)
    if len(array) != trials._clips:
        raise AkvError(f"X has {len(array):,} rows: give all {trials._clips:,} that were split, in the same order")
    return array[trials.rows]


class Backend(BaseEstimator):
    """A back end by its name, with changes to the recipe's settings such as `{"triplet.epochs": 2}`."""

    def __init__(self, name: str = "kinship", seed: int = 0, settings: Mapping[str, Any] | None = None):
        self.name, self.seed, self.settings = name, seed, settings

    def fit(self, X: ArrayLike, train: Trials, dev: Trials) -> Self:
        """Fit on the rows of `train`. Calibrate the ratios and set `threshold_` on those of `dev`."""
        settings = _settings(self.settings, seed=self.seed, backends=[self.name])
        audit({"train": train._set, "dev": dev._set})
        vectors = {"train": _vectors_of(X, train), "dev": _vectors_of(X, dev)}
        self._system = train_system(self.name, [_STREAM], train._set, dev._set, {_STREAM: vectors}, settings)
        self.threshold_, self.n_features_in_ = float(self._system.thresholds.mean()), vectors["train"].shape[1]
        return self

    def _ratios(self, vectors: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        if vectors.shape[1] != self.n_features_in_:
            raise AkvError(f"the vectors have {vectors.shape[1]} values, and those of `fit` had {self.n_features_in_}")
        return self._system.score_trials({_STREAM: vectors}, first, second).mean(axis=0)

    def score_trials(self, X: ArrayLike, trials: Trials) -> np.ndarray:
        """A natural-log likelihood ratio for each trial."""
        return self._ratios(_vectors_of(X, trials), trials._set.first, trials._set.second)

    def decision_function(self, A: ArrayLike, B: ArrayLike) -> np.ndarray:
        """A natural-log likelihood ratio for each row of A with the same row of B."""
        first, second = _finite(A, "A", 2), _finite(B, "B", 2)
        if first.shape != second.shape:
            raise AkvError(f"A has the shape {first.shape} and B {second.shape}, where one shape is needed")
        rows = np.arange(len(first))
        return self._ratios(np.concatenate([first, second]), rows, rows + len(rows))

    def predict(self, A: ArrayLike, B: ArrayLike) -> np.ndarray:
        """True where the two rows are called kin."""
        return self.decision_function(A, B) > self.threshold_

    def score(self, X: ArrayLike, trials: Trials) -> float:
        """The balanced accuracy."""
        return balanced_accuracy(self.score_trials(X, trials) > self.threshold_, trials.target)


def _scores_of(scores: ArrayLike, trials: Trials) -> np.ndarray:
    array = _finite(scores, "scores", 1)
    if len(array) != len(trials):
        raise AkvError(f"there are {len(array):,} scores for {len(trials):,} trials")
    return array


def measure(
    scores: ArrayLike, trials: Trials, threshold: float = 0.0, *, against: ArrayLike | None = None
) -> dict[str, Any]:
    """The report's figures as fractions, with 95 % intervals over families.

    With `against`, another system's scores on the same trials, `eer_difference` is this EER minus that one's.
    """
    evaluator, thresholds = Evaluator(trials._set, load_settings()), np.array([threshold])
    result = evaluator.overall(_scores_of(scores, trials)[None], thresholds)
    figures = {name: value for name, value in result.summary.items() if name != "runs"}
    if against is not None:
        difference = evaluator.difference(result, evaluator.overall(_scores_of(against, trials)[None], thresholds))
        figures |= {"eer_difference": difference["eer"], "eer_difference_interval": difference["eer_interval"]}
    return figures


def plot(scores: ArrayLike | Mapping[str, ArrayLike], trials: Trials, threshold: float = 0.0) -> Figure:
    """The DET curve of each system, and the score distributions and reliability of the first."""
    from akv.evaluation.figures import draw_scores

    named = scores if isinstance(scores, Mapping) else {"scores": scores}
    if not named:
        raise AkvError("there are no scores to plot")
    curves = {name: _scores_of(own, trials) for name, own in named.items()}
    return draw_scores(curves, next(iter(curves)), threshold, trials.target)
