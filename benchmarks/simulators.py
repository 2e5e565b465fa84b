"""Simulated embeddings over any corpus's families, ages and sexes.

Each simulator's noise level is set so that cosine scores near 40 % EER on KAN-AV's labels. No other back end had a
say in any number here.
"""

from dataclasses import dataclass, replace

import numpy as np

from akv.corpus.corpus import Corpus


@dataclass(frozen=True)
class Simulator:
    traits: int  # of a person
    heritable: int  # how many of them relatives share
    noise: float  # recording variation, against a person's
    nonlinear: bool = False
    tails: float | None = None  # degrees of freedom of Student's t
    heritability: float = 0.8


SIMULATORS = {
    "linear": Simulator(traits=60, heritable=30, noise=0.8),
    "nonlinear": Simulator(traits=60, heritable=30, noise=0.65, nonlinear=True),
    "heavy-tailed": Simulator(traits=60, heritable=30, noise=0.6, tails=3),
    "both": Simulator(traits=40, heritable=28, noise=0.6, nonlinear=True, tails=4),
    "all-heritable": Simulator(traits=100, heritable=100, noise=0.4, heritability=0.4),
}
NO_KIN_SIGNAL = replace(SIMULATORS["linear"], heritability=0.0)
CHANNELS = 40


def _genes(corpus: Corpus, people: list[str], count: int, rng: np.random.Generator) -> np.ndarray:
    """Unit-variance traits that correlate by about one half between first-degree relatives."""
    index = {person: number for number, person in enumerate(people)}
    relationship = np.eye(len(people))
    for first, second, _ in corpus.recorded_kin:
        relationship[index[first], index[second]] = relationship[index[second], index[first]] = 0.5
    values, vectors = np.linalg.eigh(relationship)
    root = vectors * np.sqrt(values.clip(0))
    return (root / np.linalg.norm(root, axis=1, keepdims=True)) @ rng.standard_normal((len(people), count))


def simulate(corpus: Corpus, simulator: Simulator, dimensions: int, seed: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)
    people, clips = list(corpus.speaker_clips), list(corpus.clips.values())

    def draw(rows: int, columns: int) -> np.ndarray:
        spread = np.sqrt((simulator.tails - 2) / rng.chisquare(simulator.tails, (rows, 1))) if simulator.tails else 1
        return spread * rng.standard_normal((rows, columns))

    def mixed(latent: np.ndarray, decay: float = 0.5) -> np.ndarray:
        """Into the embedding space at unit variance, with some directions stronger than others."""
        strengths = rng.permutation(np.arange(1, latent.shape[1] + 1) ** -decay)
        return (latent * strengths / np.linalg.norm(strengths)) @ rng.standard_normal((latent.shape[1], dimensions))

    traits = draw(len(people), simulator.traits)
    inherited = np.sqrt(simulator.heritability) * _genes(corpus, people, simulator.heritable, rng)
    traits[:, : simulator.heritable] = (
        inherited + np.sqrt(1 - simulator.heritability) * traits[:, : simulator.heritable]
    )
    age = (np.array([clip.age for clip in clips]) - 45) / 17
    sex = np.array([1.0 if corpus.sexes[clip.speaker] == "f" else -1.0 for clip in clips])
    vectors = mixed(traits)[np.searchsorted(people, [clip.speaker for clip in clips])]
    vectors += 0.8 * mixed(np.stack([age, age**2 - 1, sex, sex * age], axis=1), decay=0)
    vectors += simulator.noise * (mixed(draw(len(clips), CHANNELS)) + 0.5 * draw(len(clips), dimensions))
    if simulator.nonlinear:
        vectors = mixed(np.tanh(vectors / vectors.std() + 0.5 * rng.standard_normal(dimensions)), decay=0)
        vectors = np.logaddexp(0, 2 * vectors)
    return dict(zip(corpus.clips, vectors.astype(np.float32)))
