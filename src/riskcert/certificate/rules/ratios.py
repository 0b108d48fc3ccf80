"""The rules for ratios of means: precision, F1, balanced accuracy and the AUC, in groups and against a baseline.

Each step holds a `Pools` for every class that the score averages over, or for every deal of an AUC's rows into blocks.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from riskcert.bounds import ratios, stratified_mean
from riskcert.bounds.pools import Pools, unpacked
from riskcert.certificate.rule import Rule
from riskcert.certificate.rules.paired import on_differences
from riskcert.checks import Floats

_POOLS = ("levels", "means", "repeats", "scatters", "leverages")
_TAKES = (*_POOLS, "n", "log_prior")
_F1_TOP = 0.5
_STRATA_SHARE = 0.8


def _parts(width: int, inputs: Mapping[str, Any]) -> list[Pools]:
    parts = unpacked(width, **{name: inputs[name] for name in _POOLS})
    if any(part.counts.sum() > inputs["n"] for part in parts):
        raise ValueError("its pools hold more than n units")
    return parts


def _limit(top: float, /, *, delta: float, log_prior: float, **inputs: Any) -> float:
    return ratios.mean_of_ratios(_parts(2, inputs), top=top, delta=delta, log_prior=log_prior)


def _observed(inputs: Mapping[str, Any]) -> float:
    return ratios.observed_ratio([part.totals for part in _parts(2, inputs)])


def _gap_limit(rows: Floats, /, *, delta: float, log_prior: float, **inputs: Any) -> float:
    return ratios.mean_of_ratio_gaps(_parts(4, inputs), rows=rows, delta=delta, log_prior=log_prior)


def _observed_gap(inputs: Mapping[str, Any]) -> float:
    totals = [part.totals for part in _parts(4, inputs)]
    return ratios.observed_ratio([each[:2] for each in totals]) - ratios.observed_ratio([each[2:] for each in totals])


def _block_limit(*, empirical_loss: float, delta: float, log_prior: float, **inputs: Any) -> float:
    """The blocks hold only some of the pairs, so by chance their limit can lie below the loss on all pairs."""
    return max(ratios.median_of_limits(_parts(2, inputs), delta=delta, log_prior=log_prior), empirical_loss)


def _many_f1_limit(*, empirical_losses: Sequence[float], sizes: Sequence[int], delta: float, **inputs: Any) -> float:
    """The smaller of two limits on one minus macro F1, which share delta: over strata, and class by class."""
    if len(sizes) != len(inputs["levels"]):
        raise ValueError("the strata are not the classes")
    over_strata = stratified_mean(
        empirical_losses=empirical_losses, sizes=sizes, delta=delta * _STRATA_SHARE, log_prior=inputs["log_prior"]
    )
    class_by_class = _limit(_F1_TOP, delta=delta * (1 - _STRATA_SHARE), **inputs)
    return max(min(float(over_strata), class_by_class), _observed(inputs))


def _gap_rule(rows: Floats, score: str) -> Rule:
    title = f"Dirichlet limit on a difference in {score}"
    return Rule(partial(_gap_limit, rows), title, f"paired {score}", observed=_observed_gap, takes=_TAKES)


_RATIOS = Rule(partial(_limit, 1.0), "Dirichlet limit on ratios", "Dirichlet ratios", observed=_observed, takes=_TAKES)
_BLOCKS = Rule(_block_limit, "Dirichlet limit on random blocks", "Dirichlet blocks", takes=(*_TAKES, "empirical_loss"))

RULES = {
    "ratios": _RATIOS,
    "ratios_excess": on_differences(_RATIOS),
    "f1_ratios": Rule(
        partial(_limit, _F1_TOP), "Dirichlet limit on F1", "Dirichlet F1", observed=_observed, takes=_TAKES
    ),
    "f1_strata": Rule(
        _many_f1_limit,
        "the better of two limits on macro F1",
        "F1 over strata",
        observed=_observed,
        takes=(*_TAKES, "empirical_losses", "sizes"),
    ),
    "precision_excess": _gap_rule(ratios.PRECISION_ROWS, "precision"),
    "f1_excess": _gap_rule(ratios.F1_ROWS, "F1"),
    "ratio_of_blocks": _BLOCKS,
    "excess_of_blocks": on_differences(_BLOCKS),
}
