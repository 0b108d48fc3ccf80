"""The rules for a drawn pick and for comparisons among candidates."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from riskcert import bounds
from riskcert.bounds import comparison
from riskcert.certificate.rule import Rule
from riskcert.certificate.rules import core

SINGLE_RULES = (
    "occam_binomial",
    "occam_kl",
    "occam_bentkus",
    "occam_hoeffding",
    "empirical_bernstein",
    "unexpected_bernstein",
    "split_kl",
)


def _drawn(rule: Rule) -> Rule:
    def bound(*, pool_size: int, n_candidates: int, **inputs: Any) -> float:
        bonus = bounds.pool_bonus(pool_size=pool_size, n_candidates=n_candidates)
        if "kl" in inputs:
            return rule.function(**inputs | {"kl": np.maximum(inputs["kl"] - bonus, 0)})
        return rule.function(**inputs | {"log_prior": np.minimum(inputs.get("log_prior", 0) + bonus, 0)})

    takes = (*rule.takes, "pool_size", "n_candidates")
    return Rule(bound, f"{rule.title}, for one draw", f"one draw, {rule.family}", observed=rule.observed, takes=takes)


def count_unbeaten(unbeaten: Any, beaten: int, excess: float) -> float:
    """`excess` limits some predictor's loss minus that of the candidate at `beaten`, which is out if it is negative."""
    if beaten not in range(len(unbeaten)):
        raise ValueError("gain and harm lack the candidate that is beaten")
    return float(np.sum(unbeaten) - (unbeaten[int(beaten)] and excess < 0))


def _survivors(lead: Callable[..., Any], title: str) -> Rule:
    def count(
        *, gain: Sequence[float], harm: Sequence[float], n: int, delta: float, beaten: int = 0, excess: float = 0.0
    ) -> float:
        """How many candidates are not beaten, given the gain and harm of each one's strongest rival."""
        if len(gain) != len(harm):
            raise ValueError("gain and harm differ in length")
        unbeaten = lead(gain=gain, harm=harm, n=n, delta=delta / max(len(gain) - 1, 1)) <= 0
        return count_unbeaten(unbeaten, beaten, excess)

    return Rule(count, title, title, upper_inputs=("excess",), covers=("set of candidates",))


def _excess(*, harm: float, no_gain: float) -> float:
    return min(harm + no_gain - 1 + 2.0**-50, 1.0)


RULES = {
    **{f"drawn_{name}": _drawn(core.RULES[name]) for name in SINGLE_RULES},
    "excess_loss": Rule(
        _excess, "harm minus gain", upper_inputs=("harm", "no_gain"), observed=lambda x: x["harm"] + x["no_gain"] - 1
    ),
    "unbeaten_by_sign_test": _survivors(comparison.sign_test_lead, "paired sign tests"),
    "unbeaten_by_kl": _survivors(comparison.kl_lead, "paired kl bounds"),
    "unbeaten_anytime": _survivors(comparison.anytime_lead, "paired anytime kl bounds"),
}
