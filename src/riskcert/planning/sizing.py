"""From a forecast to a plan: the examples that a goal needs, and what repeats would change."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from riskcert import bounds
from riskcert.certificate.wording import plain_number
from riskcert.errors import InputError, spelled
from riskcert.planning.comparison_forecast import ComparisonForecast
from riskcert.planning.pilot import Pilot
from riskcert.planning.result import ComparisonPlan, Plan, PlanRow, RepeatRow
from riskcert.planning.selection_forecast import SelectionForecast

CHANCE_TO_PASS = 0.8
_MOST_EXAMPLES = 10**15
_CANDIDATES_SHOWN = (1, 10, 10_000)
_REPEATS_SHOWN = (1, 2, 4, 8, 16)
_LARGEST_ORACLE_DELTA = 0.79
_NEARLY_AS_GOOD = 0.7  # Repeats are advised if they buy this share of what new examples do.

Forecast = SelectionForecast | ComparisonForecast


@dataclass(frozen=True)
class Goal:
    """What was asked: a target margin, the examples at hand, or both. With neither, a good chance to pass."""

    margin: float | None
    n_examples: int | None
    confidence_level: float


def selection_plan(forecast: SelectionForecast, goal: Goal, pilot: Pilot | None) -> Plan:
    n, target = _size_and_target(forecast, goal)
    rows = {}
    for size in sorted({*_CANDIDATES_SHOWN, forecast.n_candidates}):
        among = forecast.among(size)
        is_settled = among is forecast and goal.margin is None
        rows[size] = PlanRow(size, among.margin_at(n), n if is_settled else _examples_for(among, target))

    own = rows[forecast.n_candidates]
    return Plan(
        **vars(own),
        confidence_level=goal.confidence_level,
        n_examples=n,
        target_margin=target,
        rows=tuple(rows.values()),
        barron_excess=forecast.width * bounds.barron_excess(log_prior=-math.log(own.n_candidates), n=n),
        oracle_excess=_oracle_excess(forecast, n, 1 - goal.confidence_level),
        examples_if_binary=_examples_if_binary(forecast, target, own.examples_needed),
        notes=(*(pilot.notes if pilot else ()), *_notes_on_rivals(forecast)),
        **_about_variation(forecast, own, n, target, pilot),
    )


def comparison_plan(forecast: ComparisonForecast, goal: Goal, pilot: Pilot | None) -> ComparisonPlan:
    n, target = _size_and_target(forecast, goal)
    needed = n if goal.margin is None else _examples_for(forecast, target)
    own = PlanRow(forecast.n_challengers + 1, forecast.margin_at(n), needed)
    return ComparisonPlan(
        **vars(own),
        confidence_level=goal.confidence_level,
        n_examples=n,
        target_margin=target,
        rows=(own,),
        barron_excess=forecast.width * bounds.barron_excess(log_prior=-math.log(forecast.n_challengers), n=n),
        oracle_excess=None,
        expected_disagreement=forecast.disagreement,
        expected_gain=forecast.gain,
        tolerance=forecast.tolerance,
        chance_to_pass=forecast.chance_at(n),
        notes=(*pilot.notes, _note_on_gain(forecast)) if pilot else (),
        **_about_variation(forecast, own, n, target, pilot),
    )


def _size_and_target(forecast: Forecast, goal: Goal) -> tuple[int, float]:
    """The plan's number of examples and its target margin. One that is not given follows from the other."""
    if goal.n_examples is not None:
        n = goal.n_examples
    elif goal.margin is not None:
        n = _examples_for(forecast, goal.margin)
    elif isinstance(forecast, ComparisonForecast):
        n = _examples_to_pass(forecast)
    else:
        raise InputError("Give --margin (margin=), or --n-examples (n_examples=), or both.")
    return n, forecast.margin_at(n) if goal.margin is None else goal.margin


def _examples_for(forecast: Forecast, margin: float) -> int:
    return _least(lambda n: forecast.margin_at(n) <= margin)


def _examples_to_pass(forecast: ComparisonForecast) -> int:
    if forecast.gain + forecast.tolerance < 1e-5 * forecast.width:
        raise InputError(
            f"Say what the comparison is to show: give an {spelled('expected_gain')} or a tolerance above 0, a "
            f"target margin, or {spelled('n_examples')}."
        )
    return _least(lambda n: forecast.chance_at(n) >= CHANCE_TO_PASS)


def _least(enough: Callable[[int], bool]) -> int:
    """To within a thousandth. Counts are rounded, so a margin does not fall with every single example."""
    low, high = 0, _MOST_EXAMPLES
    while high > max(low + 1, low * 1.001):
        # The search comes from above, since on a few examples the end of the range can cut a margin short.
        middle = max(math.isqrt(max(low, 1) * high), low + 1)
        if enough(middle):
            high = middle
        else:
            low = middle
    return high


def _oracle_excess(forecast: SelectionForecast, n: int, delta: float) -> float | None:
    if delta > _LARGEST_ORACLE_DELTA:
        return None
    return forecast.width * bounds.oracle_excess(log_prior=-math.log(forecast.n_candidates), n=n, delta=delta)


def _examples_if_binary(forecast: SelectionForecast, target: float, needed: int) -> int | None:
    """Only the bets on many graded candidates have a worst case that is wider than that of 0-1 results."""
    if forecast.binary or forecast.variation is not None or not forecast.localises:
        return None
    fewer = _examples_for(replace(forecast, binary=True), target)
    return fewer if fewer < needed else None


def _notes_on_rivals(forecast: SelectionForecast) -> list[str]:
    if forecast.variation is None or not forecast.localises:
        return []
    if forecast.discount < 1:
        return [
            "The margin also depends on how close the rivals are. The plan takes that from the pilot, roughly. For "
            "other numbers of candidates, it takes all to be close."
        ]
    return ["The plan takes all candidates to be close. If the best stands out, its margin will be smaller."]


def _note_on_gain(forecast: ComparisonForecast) -> str:
    observed = forecast.width * (1 - 2 * forecast.variation.mean)
    return (
        f"Its observed gain is {plain_number(observed, 3)}. That is partly luck, so the chance to pass goes by "
        f"{spelled('expected_gain')} instead."
    )


def _about_variation(forecast: Forecast, own: PlanRow, n: int, target: float, pilot: Pilot | None) -> dict[str, Any]:
    """The plan's attributes that need a spread."""
    variation = forecast.variation
    if variation is None:
        return {}
    # As a loss, a gain was halved.
    scale = 2 * forecast.width if isinstance(forecast, ComparisonForecast) else forecast.width
    unit = "group" if pilot and pilot.table.grouped else "example"
    about = {"spread": scale * variation.spread, "unit": unit}
    if variation.within is None:
        return about

    calls_per_repeat = own.n_candidates * (pilot.examples_per_unit if pilot else 1.0)
    rows = {}
    for repeats in sorted({*_REPEATS_SHOWN, variation.repeats, 2 * variation.repeats}):
        repeated = replace(forecast, variation=replace(variation, repeats=repeats))
        needed = own.examples_needed if repeats == variation.repeats else _examples_for(repeated, target)
        calls_per_unit = calls_per_repeat * repeats
        rows[repeats] = RepeatRow(
            repeats, repeated.margin_at(n), round(n * calls_per_unit), needed, round(needed * calls_per_unit)
        )
    return about | {
        "n_repeats": variation.repeats,
        "between_spread": scale * math.sqrt(variation.between),
        "repeat_spread": scale * math.sqrt(variation.within),
        "repeat_rows": tuple(rows.values()),
        "advice": _advice(own.margin, forecast.margin_at(2 * n), rows[2 * variation.repeats].margin, unit),
    }


def _advice(margin: float, with_examples: float, with_repeats: float, unit: str) -> str:
    """The last two margins cost twice the calls of the first."""
    if margin <= 0:
        return "The results are as bad as they can be, so more calls change nothing."
    by_examples = 1 - with_examples / margin
    by_repeats = max(1 - with_repeats / margin, 0.0)
    if by_repeats >= _NEARLY_AS_GOOD * by_examples:
        conclusion = f"so repeats serve well if new {unit}s are hard to get"
    else:
        conclusion = f"so add {unit}s before repeats"
    return (
        f"Twice the calls cut the margin by {by_examples:.0%} if they go to new {unit}s, and by {by_repeats:.0%} if "
        f"they go to more repeats, {conclusion}."
    )
