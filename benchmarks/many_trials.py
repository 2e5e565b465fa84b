"""Time every metric and interval on five million trials with SIMULATED scores."""

import resource
import time

import numpy as np

from akv.corpus.corpus import Clip, Corpus
from akv.corpus.family import KinPair
from akv.evaluation.results import Evaluator
from akv.protocol.trials import make_trials
from akv.settings import load_settings

FAMILIES, CLIPS = 250, 100  # two people each, and a nontarget for each of their pairs of clips


def main() -> None:
    rng, settings = np.random.default_rng(0), load_settings("paper")
    kin = [KinPair(f"{n}_father", f"{n}_son", "FS") for n in range(FAMILIES)]
    people = [person for pair in kin for person in pair[:2]]
    clips = {f"{person}-{n}": Clip(person, rng.uniform(10, 80)) for person in people for n in range(CLIPS)}
    started = time.perf_counter()
    trials = make_trials(Corpus(clips, dict.fromkeys(people, "m"), kin), settings.trials, seed=0)
    made = time.perf_counter()
    summary = Evaluator(trials, settings).evaluate(rng.normal(trials.target - 0.5)[None], np.zeros(1)).summary
    print(
        f"{summary['trials']:,} trials: made in {made - started:.1f} s, evaluated in {time.perf_counter() - made:.1f} s"
    )
    print(f"EER {summary['eer']:.1%}, peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    main()
