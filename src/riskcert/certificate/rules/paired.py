"""The rules for a difference between two candidates, and for a mean over strata.

A step's output is an upper limit on a loss. For a difference, that is one loss minus the other: minus the lead.
"""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from riskcert import bounds
from riskcert.certificate.rule import Rule
from riskcert.certificate.rules import localised

_SUMS = ("gain", "harm", "gain_squares", "harm_squares", "sizes", "log_prior")


@lru_cache(4096)  # issuing a certificate takes each step twice, and small slices repeat their counts
def _exact_excess(*, gain: int, harm: int, n: int, log_prior: float, delta: float) -> float:
    return -float(bounds.exact_lead(gain=gain, harm=harm, n=n, log_prior=log_prior, delta=delta))


def _betting_excess(anytime: bool, /, **inputs: Any) -> float:
    return -bounds.betting_lead(**inputs, anytime=anytime)


def _mean_excess(inputs: Mapping[str, Any]) -> float:
    return float(np.mean(np.subtract(inputs["harm"], inputs["gain"]) / inputs.get("sizes", inputs.get("n"))))


def _weighted_mean(inputs: Mapping[str, Any]) -> float | None:
    if 0 in inputs["sizes"]:
        return None
    return float(np.average(inputs["empirical_losses"], weights=inputs.get("weights")))


def _bets(title: str, family: str, *, anytime: bool) -> Rule:
    function = partial(_betting_excess, anytime)
    return Rule(function, title, family, covers=("single model", "random pick"), observed=_mean_excess, takes=_SUMS)


def on_differences(rule: Rule) -> Rule:
    """A rule for a loss in [0, 1], applied to (1 + excess) / 2."""

    def observed(inputs: Mapping[str, Any]) -> float | None:
        loss = rule.observed(inputs)
        return None if loss is None else 2 * loss - 1

    def excess(**inputs: Any) -> float:
        return min(2 * rule.function(**inputs) - 1 + 2.0**-50, 1.0)

    return Rule(excess, f"{rule.title}, on differences", f"paired {rule.family}", observed=observed, takes=rule.takes)


_STRATIFIED = Rule(bounds.stratified_mean, "Chernoff bound over strata", "stratified tail", observed=_weighted_mean)

RULES = {
    "exact_excess": Rule(_exact_excess, "exact paired limit", "paired outcomes", observed=_mean_excess),
    "betting_excess": _bets("bets on the differences", "paired bets", anytime=False),
    "betting_excess_anytime": _bets("anytime bets on the differences", "running bets", anytime=True),
    "localised_excess": on_differences(localised.RULES["localised_bet"]),
    "stratified_excess": on_differences(_STRATIFIED),
    "stratified_mean": _STRATIFIED,
}
