"""What the back ends promise of few families, unequal people, sessions, the age gap, fusion and new back ends."""

import itertools
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from helpers import pedigree
from threadpoolctl import threadpool_info, threadpool_limits

import akv.scoring.backends
from akv.corpus.corpus import Clip
from akv.errors import AkvError
from akv.evaluation.metrics import equal_error_rate
from akv.protocol.splits import make_splits
from akv.protocol.trials import make_trials
from akv.scoring.backends import backend_names, fit_backend
from akv.scoring.embeddings import stack_vectors
from akv.scoring.gaussian import model_along
from akv.scoring.sample import Sample
from akv.scoring.system import Stream, System
from akv.scoring.training import fuse, of_set, train_system
from akv.scoring.warping import LEVELS
from akv.settings import load_settings

SETTINGS = load_settings(overrides=["triplet.seeds=1", "triplet.epochs=1", "trials.age_tolerance=null"])
STREAM = Stream("original", "x")


def voices(corpus, size, seed=0, shared=0.4, noise=0.7):
    """As a good encoder gives them: every direction tells people apart, and is as heritable as any other."""
    rng = np.random.default_rng(seed)
    families = rng.standard_normal((max(corpus.families.values()) + 1, size))
    people = {
        person: shared**0.5 * families[corpus.families[person]] + (1 - shared) ** 0.5 * rng.standard_normal(size)
        for person in corpus.speaker_clips
    }
    return {key: people[clip.speaker] + noise * rng.standard_normal(size) for key, clip in corpus.clips.items()}


def split(corpus, *ratios):
    return make_splits(corpus, SETTINGS.changed("split", ratios=ratios))


def eer(backend, splits, arrays):
    vectors, test = stack_vectors(arrays, splits, ""), splits["test"]
    scorer = fit_backend(backend, splits["train"], vectors["train"], SETTINGS)
    return equal_error_rate(scorer.score_trials(vectors["test"], test.first, test.second)[0], test.target)


@pytest.mark.parametrize("families", [6, 20])
def test_with_few_families_kinship_keeps_up_with_cosine(families):
    corpus = pedigree(families + 105)
    splits, arrays = split(corpus, families, 5, 100), voices(corpus, 128)
    assert eer("kinship", splits, arrays) < eer("cosine", splits, arrays) + 0.015 < eer("plda", splits, arrays)


@pytest.mark.parametrize("backend", ["cosine", "plda", "affine", "kinship"])
def test_one_speaker_with_most_of_the_clips_changes_little(backend):
    corpus, rng = pedigree(100, loners=1), np.random.default_rng(1)
    splits, arrays = split(corpus, 40, 5, 55), voices(corpus, 32)
    odd = np.repeat([2.5, 0.1], 16)  # and their recordings vary unlike anyone else's
    more = {f"loner0-more{n}": arrays["loner0-0"] + odd * rng.standard_normal(32) for n in range(5000)}
    train = splits["train"].corpus
    crowded = replace(train, clips=train.clips | dict.fromkeys(more, train.clips["loner0-0"]))
    after = eer(backend, {**splits, "train": make_trials(crowded, SETTINGS.trials, 0, training=True)}, arrays | more)
    assert after == pytest.approx(eer(backend, splits, arrays), abs=0.015)


def test_kinship_loses_little_to_skewed_or_rectified_axes():
    corpus = pedigree(140)
    splits, arrays = split(corpus, 40, 5, 95), voices(corpus, 48, shared=0.6)
    plain, skewed, rectified = (
        eer("kinship", splits, {key: bend(vector) for key, vector in arrays.items()})
        for bend in (np.positive, np.exp, lambda vector: np.append(vector.clip(0), 0))
    )
    assert skewed < eer("cosine", splits, {key: np.exp(vector) for key, vector in arrays.items()}) - 0.05
    assert max(skewed, rectified) < plain + 0.1


def test_an_axis_with_a_hump_for_each_sex_is_not_bent():
    corpus = pedigree(200)
    splits, arrays = split(corpus, 8, 1, 1), voices(corpus, 3)
    for key, vector in arrays.items():
        vector[0] += 8 * (corpus.sexes[corpus.clips[key].speaker] == "f")
        vector[1] = np.exp(vector[1])
    scorer = fit_backend("kinship", splits["train"], stack_vectors(arrays, splits, "")["train"], SETTINGS)
    humped, skewed, normal = np.abs(scorer.knots - LEVELS[:, None]).max(axis=0)
    assert max(humped, normal) < 0.05 and skewed > 0.5


def test_axes_in_which_people_do_not_differ_get_no_say():
    corpus, rng = pedigree(40, clips=8), np.random.default_rng(0)
    train = make_trials(corpus, SETTINGS.trials.model_copy(update={"per_pair": 2}), 0, training=True)
    arrays = voices(corpus, 30, noise=0.1)
    vectors = np.array([np.append(arrays[key], rng.standard_normal(30)) for key in train.utterances], np.float32)
    model = model_along(Sample.of(train, vectors, with_age_and_sex=False), np.eye(60, dtype=np.float32), trust=0)
    assert np.sort(model.shared)[:30].mean() < 0.03 * np.sort(model.shared)[30:].mean()


def test_one_large_family_does_not_pass_for_what_is_inherited():
    pairs = [*itertools.combinations(range(10), 2), *np.arange(10, 100).reshape(-1, 2)]
    vectors = np.zeros((100, 2))
    vectors[:10, 0] = vectors[10:, 1] = 1
    kin = Sample(vectors, np.arange(100), np.arange(100), np.ones((100, 1)), np.array(pairs)).scatter(vectors).kin
    # It has half of the pairs, each of which counts for a third.
    np.testing.assert_allclose(kin, np.diag([0.25, 0.75]))


def in_sessions(corpus):
    """Each person has two sessions, of five clips and of one. The first is the whole family's."""

    def session(key, clip):
        return key if key.endswith("-5") else f"home of {corpus.families[clip.speaker]}"

    return replace(corpus, clips={key: replace(clip, session=session(key, clip)) for key, clip in corpus.clips.items()})


def test_sessions_tell_person_from_recording():
    corpus, rng = in_sessions(pedigree(500, clips=6)), np.random.default_rng(0)
    train = make_trials(corpus, SETTINGS.trials.model_copy(update={"per_pair": 2}), 0, training=True)
    sample = Sample.of(train, rng.standard_normal((len(corpus.clips), 4), np.float32), with_age_and_sex=False)
    causes = (train.families, train.speakers, sample.sessions, np.arange(len(corpus.clips)))
    vectors = np.stack([rng.standard_normal(cause.max() + 1)[cause] for cause in causes], axis=1)
    _, people, recording, kin = sample.scatter(vectors)
    np.testing.assert_allclose(
        [people.diagonal(), recording.diagonal(), kin.diagonal()], [[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 0, 0]], atol=0.13
    )
    unlabelled = replace(sample, sessions=causes[3]).scatter(vectors)
    assert unlabelled.people[2, 2] > 0.5 and unlabelled.kin[2, 2] > 0.5


@pytest.mark.parametrize("ages", [True, False])
def test_affine_bridges_an_age_gap_in_either_order(ages):
    corpus, rng = pedigree(150), np.random.default_rng(2)
    corpus = replace(corpus, kin=[pair for pair in corpus.kin if pair.relation[0] in "FM"])
    if not ages:
        corpus = replace(corpus, clips={key: Clip(clip.speaker) for key, clip in corpus.clips.items()})
    turn, shift = np.linalg.qr(rng.standard_normal((16, 16)))[0], rng.standard_normal(16)
    arrays = {
        key: vector @ turn + shift if "_one" in key or "_two" in key else vector - shift
        for key, vector in voices(corpus, 16, shared=0.9, noise=0.3).items()
    }
    splits = split(corpus, 100, 5, 45)
    assert eer("affine", splits, arrays) < 0.1 and eer("cosine", splits, arrays) > 0.35


@pytest.fixture(scope="module")
def small():
    corpus = pedigree(30)
    splits = split(corpus, 7, 1, 2)
    return splits, {STREAM: stack_vectors(voices(corpus, 20), splits, "")}


def test_every_system_is_symmetric_and_scores_from_disk_with_numpy_alone(small, tmp_path):
    splits, vectors = small
    test, clips, expected = splits["test"], vectors[STREAM]["test"], []
    for name in backend_names():
        system = train_system(name, [STREAM], splits["train"], splits["dev"], vectors, SETTINGS)
        llrs = system.score_trials({STREAM: clips}, test.first, test.second)
        np.testing.assert_allclose(system.score_trials({STREAM: clips}, test.second, test.first), llrs, atol=1e-9)
        for a, b in ((test.first[:1], test.second[:1]), (test.second[:1], test.first[:1])):
            assert system.score_people({STREAM: clips[a]}, {STREAM: clips[b]}) == pytest.approx(llrs[0, 0], abs=1e-6)
        system.save(tmp_path / name)
        expected.append(system.score_people({STREAM: clips[:2]}, {STREAM: clips[2:5]}))
    np.save(tmp_path / "clips.npy", clips)
    program = f"""
import sys, numpy, pathlib
sys.modules.update(dict.fromkeys(["torch", "scipy", "sklearn"]))
from akv.scoring.system import System
folder = pathlib.Path(sys.argv[1])
clips = numpy.load(folder / "clips.npy")
for name in {backend_names()}:
    print(System.load(folder / name).score_people({{{tuple(STREAM)}: clips[:2]}}, {{{tuple(STREAM)}: clips[2:5]}}))
"""
    done = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True)
    assert [float(line) for line in done.stdout.split()] == pytest.approx(expected), done.stderr


def test_a_new_back_end_is_one_file_and_is_fitted_on_one_thread(small, tmp_path, monkeypatch):
    (tmp_path / "plain_dot.py").write_text("""
import numpy as np
from dataclasses import dataclass
from threadpoolctl import threadpool_info
from akv.scoring.scorer import ProductScorer

@dataclass(frozen=True)
class DotScorer(ProductScorer):
    threads: np.ndarray

    def factors(self, standardised):
        return standardised[None], np.zeros((1, len(standardised)))

def fit(train, vectors, settings):
    return DotScorer(*DotScorer.standardisation(vectors), np.array([p["num_threads"] for p in threadpool_info()]))
""")
    with pytest.raises(AkvError, match=r"no back end 'plain-dot'; there are affine, cosine"):
        load_settings(overrides=["backends=[plain-dot]"])
    monkeypatch.setattr(akv.scoring.backends, "__path__", [*akv.scoring.backends.__path__, str(tmp_path)])
    settings, (splits, vectors) = load_settings(overrides=["backends=[plain-dot]"]), small
    with threadpool_limits(2):
        train_system("plain-dot", [STREAM], splits["train"], splits["dev"], vectors, settings).save(tmp_path / "out")
        assert max(pool["num_threads"] for pool in threadpool_info()) == 2
    assert System.load(tmp_path / "out").scorers[STREAM].threads.max() == 1


def fused(strengths):
    """The fusion of independent features, its EER and each part's."""
    corpus = pedigree(130)
    splits, streams = split(corpus, 20, 10, 100), [Stream("original", f"f{n}") for n in range(len(strengths))]
    vectors = {
        stream: stack_vectors(voices(corpus, 32, seed, shared), splits, "")
        for seed, (stream, shared) in enumerate(zip(streams, strengths))
    }
    parts = [train_system("cosine", [s], splits["train"], splits["dev"], vectors, SETTINGS) for s in streams]
    (fusion,), test = fuse(parts, splits["dev"], vectors), splits["test"]
    scores = [system.score_trials(of_set(vectors, "test"), test.first, test.second)[0] for system in (fusion, *parts)]
    return fusion, *(equal_error_rate(own, test.target) for own in scores)


def test_weak_features_do_not_drag_fusion_down_and_it_keeps_its_name(tmp_path):
    fusion, together, strong, *_ = fused([0.9, 0.15, 0.1, 0.05, 0, 0, 0])
    assert together < strong + 0.01 and Stream("original", "f0") in fusion.scorers and len(fusion.scorers) < 5
    replace(fusion, scorers=dict([*fusion.scorers.items()][:1]), slopes=fusion.slopes[:1]).save(tmp_path)
    assert System.load(tmp_path).name == "original/fusion/cosine"


def test_fusion_gains_from_features_that_are_as_good_as_one_another():
    fusion, together, *alone = fused([0.4, 0.4, 0.4])
    assert len(fusion.scorers) == 3 and together < min(alone) - 0.08
