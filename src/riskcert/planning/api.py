"""`plan`: from its options to a forecast, and from that to a plan."""

from dataclasses import replace
from typing import Any

import numpy as np

from riskcert.certificate import Call
from riskcert.checks import flag, number, whole
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError, spelled
from riskcert.planning.comparison_forecast import ComparisonForecast
from riskcert.planning.expectations import Expectations
from riskcert.planning.pilot import Pilot
from riskcert.planning.result import Plan
from riskcert.planning.selection_forecast import SelectionForecast
from riskcert.planning.sizing import Goal, comparison_plan, selection_plan
from riskcert.selection.api import select
from riskcert.selection.settings import Settings


def plan(
    *,
    n_candidates: int | None = None,
    margin: float | None = None,
    n_examples: int | None = None,
    expected_score: float | None = None,
    expected_loss: float | None = None,
    value_range: tuple[float, float] | None = None,
    binary: bool = False,
    anytime: bool = False,
    confidence_level: float = 0.95,
    expected_disagreement: float | None = None,
    expected_gain: float = 0.0,
    tolerance: float = 0.0,
    expected_spread: float | None = None,
    repeat_spread: float | None = None,
    n_repeats: int | None = None,
    pilot: LossTable | None = None,
    baseline: Any = None,
) -> Plan:
    """How many examples a target margin needs, or what margin a number of examples gives.

    The plan is for `compare` if there is a `baseline` or an `expected_disagreement`, and otherwise for `select`.

    Parameters
    ----------
    n_candidates : how many candidates will be compared; by default, as many as the pilot has. For `compare` it counts
        the baseline, and is 2 without a pilot.
    margin, n_examples : one or both: the target gap between the observed and the guaranteed result, and the examples at
        hand. If nothing else sets the size, it is the pilot's.
    expected_score, expected_loss : a guess at the pick's result. Without one, the plan is for the result with the
        widest margin; or, with a spread, for the middle of the range.
    value_range, anytime, confidence_level : as for `select`.
    binary : whether every result will be 0 or 1.
    expected_disagreement : for `compare`, on 0-1 results: the share of examples on which only one of the two will be
        right.
    expected_gain, tolerance : for `compare`. Without `margin` and `n_examples`, the plan is for an 80% chance of
        "better" or "no worse".
    expected_spread : for graded results: the standard deviation of one example's result, in the results' units. For
        `compare`, that of the difference between the challenger's result and the baseline's.
    repeat_spread : the standard deviation of that same figure among the repeats of one example. `expected_spread` is
        then that of a single run, and the plan sets more repeats against more examples.
    n_repeats : how often each example will be run: by default once, or as often as in the pilot.
    pilot : results as `read` returns them. They give the mean, the spread and, if they have repeats, its two parts. If
        they have groups, the plan counts groups.
    baseline : plan for `compare` against this candidate of the pilot. Without a pilot, any name will do.

    Examples
    --------
    >>> import riskcert as rc
    >>> rc.plan(baseline="main", expected_spread=0.2, margin=0.02).examples_needed
    419
    """
    expected = Expectations(
        expected_score=expected_score,
        expected_loss=expected_loss,
        expected_spread=expected_spread,
        repeat_spread=repeat_spread,
        expected_disagreement=expected_disagreement,
        expected_gain=expected_gain,
        value_range=value_range,
        binary=flag("binary", binary),
        n_repeats=n_repeats,
        pilot=pilot,
    )
    settings = Settings(confidence_level, anytime=anytime)
    goal = _goal(margin, n_examples, expected.width, confidence_level)
    measured = None if pilot is None else Pilot.of(pilot, baseline)
    has_mark = bool(expected_gain or tolerance)
    if pilot is not None and margin is None and n_examples is None and not has_mark:
        goal = replace(goal, n_examples=pilot.n)

    if baseline is not None or expected_disagreement is not None:
        forecast = _comparison_forecast(expected, measured, settings, n_candidates, tolerance)
        return comparison_plan(forecast, goal, measured)
    if has_mark or (n_candidates is None and pilot is None):
        raise InputError(
            "To plan a selection, give --n-candidates (n_candidates=) or --pilot (pilot=). To plan a comparison, which "
            "alone takes a tolerance or an expected gain, give --expected-disagreement (expected_disagreement=) for "
            "results of 0 or 1; or --baseline (baseline=) with --expected-spread (expected_spread=) or a pilot."
        )
    return selection_plan(_selection_forecast(expected, measured, settings, n_candidates), goal, measured)


def _goal(margin: float | None, n_examples: int | None, width: float, confidence_level: float) -> Goal:
    if margin is not None and not 1e-5 * width <= number("margin", margin) < width:
        raise InputError(
            f"{spelled('margin')} must be from {1e-5 * width:g} to below {width:g}, in the results' units; "
            f"got {margin!r}."
        )
    return Goal(
        margin=None if margin is None else float(margin),
        n_examples=None if n_examples is None else whole("n_examples", n_examples, 1, 10**12),
        confidence_level=Call(confidence_level).confidence_level,
    )


def _count_candidates(n_candidates: int | None, pilot: Pilot | None) -> int:
    if n_candidates is not None:
        return whole("n_candidates", n_candidates, 1, 10**18)
    return 2 if pilot is None else len(pilot.table.names)


def _headline_delta(settings: Settings, pilot: Pilot | None) -> float:
    """The failure probability that any slices leave."""
    delta = Call(settings.confidence_level).delta
    if pilot is not None and pilot.table.slice_codes:
        return delta * (1 - settings.comparison_share)
    return delta


def _comparison_forecast(
    expected: Expectations, pilot: Pilot | None, settings: Settings, n_candidates: int | None, tolerance: float
) -> ComparisonForecast:
    n_challengers = _count_candidates(n_candidates, pilot) - 1
    if not n_challengers:
        raise InputError(
            f"{spelled('n_candidates')} counts the baseline too, so a comparison needs at least 2; got 1. For one "
            "challenger, give 2 or leave it out."
        )
    return ComparisonForecast(
        n_challengers=n_challengers,
        delta=_headline_delta(settings, pilot),
        width=expected.width,
        anytime=settings.anytime,
        variation=expected.of_gain(pilot),
        gain=float(expected.expected_gain),
        tolerance=number("tolerance", tolerance, 0, expected.width),
    )


def _selection_forecast(
    expected: Expectations, pilot: Pilot | None, settings: Settings, n_candidates: int | None
) -> SelectionForecast:
    variation = expected.of_pick(pilot)
    forecast = SelectionForecast(
        n_candidates=_count_candidates(n_candidates, pilot),
        delta=_headline_delta(settings, pilot),
        width=expected.width,
        anytime=settings.anytime,
        binary=expected.binary if pilot is None else pilot.table.binary,
        means=expected.possible_means() if variation is None else np.array([variation.mean]),
        variation=variation,
    )
    if pilot is None or not forecast.localises or forecast.n_candidates != len(pilot.table.names):
        return forecast
    return replace(forecast, discount=_discount(forecast, pilot, settings.confidence_level))


def _discount(forecast: SelectionForecast, pilot: Pilot, confidence_level: float) -> float:
    """The margin that `select` gives on the pilot, as a share of the one that it gives if all rivals are close."""
    certificate = select(pilot.table, confidence_level=confidence_level).certificate
    assert certificate.claim.observed is not None
    margin = forecast.width * (certificate.bound - certificate.claim.observed)
    worst = replace(forecast, variation=pilot.variation).margin_at(pilot.table.n)
    # A limit that the range has cut short says nothing about the rivals.
    return margin / worst if 0 < margin < worst and certificate.bound < 1 else 1.0
