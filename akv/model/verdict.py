"""The answer for two voices."""

import math
from dataclasses import dataclass

STRENGTHS = ((2, "next to no"), (10, "weak"), (100, "moderate"), (math.inf, "strong"))
LARGEST_RATIO_SHOWN = 1000  # no test set here can vouch for more


@dataclass(frozen=True)
class Verdict:
    kin: bool
    """Whether `llr` exceeds `threshold`."""
    llr: float
    """Natural log of how much likelier the voices are from close relatives than from strangers."""
    threshold: float
    same_person: bool | None
    """Whether they sound like one person; None if the training corpus could not teach that."""
    ages: tuple[float | None, float | None]
    ages_estimated: bool
    error_rates: dict[str, float]
    """Measured on the model's test set: accuracy, eer, miss_rate and false_alarm_rate."""
    test_families: int
    origin: str
    """Of the training families: real, simulated or stand-in."""
    notice: str

    def __str__(self) -> str:
        ratio = math.exp(min(abs(self.llr), math.log(10 * LARGEST_RATIO_SHOWN)))
        times = f"over {LARGEST_RATIO_SHOWN:,}" if ratio > LARGEST_RATIO_SHOWN else f"{ratio:.1f}"
        likelier, other = ("close relatives", "strangers") if self.llr > 0 else ("strangers", "close relatives")
        strength = next(word for limit, word in STRENGTHS if ratio < limit)
        rates = self.error_rates
        lines = [
            f"Decision: {'kin' if self.kin else 'not kin'} "
            f"(log-likelihood ratio {self.llr:.3f}, threshold {self.threshold:.3f}).",
            f"Such voices are {times} times as likely from {likelier} as from {other}: {strength} evidence.",
            f"On {self.test_families} test families, this model missed {rates['miss_rate']:.0%} of relatives "
            f"and called {rates['false_alarm_rate']:.0%} of strangers kin (EER {rates['eer']:.0%}). "
            "It cannot prove kinship.",
        ]
        if self.same_person:
            lines.append("The recordings sound like the same person. If they are, the decision means nothing.")
        if self.ages_estimated:
            lines.append(
                f"Ages were estimated, roughly: {self.ages[0]:.0f} and {self.ages[1]:.0f}. Give them if known."
            )
        return "\n".join([*lines, self.notice]).strip()
