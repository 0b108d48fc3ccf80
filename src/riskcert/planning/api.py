"""Planning an evaluation: how many examples buy what margin. Nothing here is a certificate."""

import math
import textwrap
from bisect import bisect_left
from dataclasses import asdict, dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from riskcert import bounds
from riskcert.certificate import Call, Measurement
from riskcert.certificate.wording import confidence_figure
from riskcert.checks import flag, number, whole
from riskcert.data.metric import Metric
from riskcert.errors import InputError, spelled
from riskcert.planning.forecast import Forecast
from riskcert.report.view import counted
from riskcert.selection.localising import loosest_bounds
from riskcert.selection.settings import Settings

_MOST_EXAMPLES = 10**15


@dataclass(frozen=True)
class PlanRow:
    """For one number of candidates: the margin at the plan's n, and the examples that its target margin needs."""

    n_candidates: int
    margin: float
    examples_needed: int


@dataclass(frozen=True, repr=False)
class Plan:
    """What `riskcert.select` gives by default when no candidate stands out, its worst case.

    Margins are in the results' units.

    Attributes
    ----------
    n_examples : the number given, or else the number needed.
    margin : the gap between the observed and the guaranteed result at `n_examples`.
    examples_needed : how many reach the target margin; without a target, `n_examples`.
    rows : the same for 1, 10 and 10,000 candidates, and for `n_candidates`.
    barron_excess, oracle_excess : how far the pick's true result falls short of the best candidate's, at most: on
        average, and at the confidence level. The second is None below a level of 0.21, where it is not proved.
    examples_if_binary : `examples_needed` if every result is 0 or 1; None if that was stated, or makes no difference.
    """

    n_candidates: int
    confidence_level: float
    n_examples: int
    margin: float
    target_margin: float
    examples_needed: int
    rows: tuple[PlanRow, ...]
    barron_excess: float
    oracle_excess: float | None
    examples_if_binary: int | None = field(default=None, kw_only=True)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        level = confidence_figure(self.confidence_level)
        at_n, needed = f"margin at n = {self.n_examples:,}", f"examples for a margin of {self.target_margin:.3g}"
        fewer = self.examples_if_binary
        lines = [
            f"With {counted(self.n_candidates, 'candidate')} and {counted(self.n_examples, 'example')}, the margin "
            f"will be at most about {self.margin:.3g}, at {level} confidence.",
            "The margin is the gap between the pick's observed result and its guarantee.",
            "This errs on the safe side. It takes all candidates to be close, and results to vary the most.",
            f"A margin of {self.target_margin:.3g} needs {counted(self.examples_needed, 'example')}.",
            *([f"If every result is 0 or 1, {fewer:,} will do: plan with --binary (binary=True)."] if fewer else []),
            "",
            f"  candidates   {at_n}   {needed}",
            *(
                f"  {r.n_candidates:>10,}   {r.margin:>#{len(at_n)}.3g}   {r.examples_needed:>{len(needed)},}"
                for r in self.rows
            ),
            "",
            "Known in advance, and not certificates: the pick's true result falls short of the best candidate's by",
            f"  at most {self.barron_excess:.3g} on average (Barron's bound)",
        ]
        if self.oracle_excess is not None:
            lines.append(f"  at most {self.oracle_excess:.3g} with {level} confidence (the oracle inequality)")
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class ComparisonPlan(Plan):
    """What `riskcert.compare` should give. The margin is that of the lower limit on the gain.

    Attributes
    ----------
    chance_to_pass : an estimate of the chance of "better" or "no worse", at `n_examples`.
    """

    expected_disagreement: float
    expected_gain: float
    tolerance: float
    chance_to_pass: float

    def __repr__(self) -> str:
        among = f" (the best of {self.n_candidates - 1:,} challengers)" * (self.n_candidates > 2)
        lines = [
            f"If the baseline and the challenger{among} disagree on {100 * self.expected_disagreement:.3g}% of "
            f"{counted(self.n_examples, 'example')}, the lower limit will lie about {self.margin:.3g} below the "
            f"observed gain, at {confidence_figure(self.confidence_level)} confidence."
        ]
        if self.expected_gain + self.tolerance > 0:
            lines.append(
                f"With a true gain of {self.expected_gain:g} and a tolerance of {self.tolerance:g}, the chance of "
                f'"better" or "no worse" is about {min(self.chance_to_pass, 0.99):.0%}.'
            )
        if self.examples_needed != self.n_examples:
            lines.append(f"A margin of {self.target_margin:.3g} needs {counted(self.examples_needed, 'example')}.")
        return "\n".join(textwrap.fill(line, 100) for line in [*lines, "These are estimates for results of 0 or 1."])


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
) -> Plan:
    """How many examples a target margin needs, or what margin a number of examples gives.

    Parameters
    ----------
    n_candidates : how many candidates will be compared. For `compare` it counts the baseline, and is 2 by default.
    margin, n_examples : one or both: the target gap between the observed and the guaranteed result, and the examples at
        hand.
    expected_score, expected_loss : a guess at the pick's result. Without one, the plan is for the result with the
        widest margin.
    value_range, anytime, confidence_level : as for `select`.
    binary : whether every result will be 0 or 1.
    expected_disagreement : plan for `compare`, on 0-1 results: the share of examples on which only one of the two will
        be right.
    expected_gain, tolerance : for `compare`. Without `margin` and `n_examples`, the plan is for an 80% chance of
        "better" or "no worse".
    """
    if expected_disagreement is None and (n_candidates is None or expected_gain or tolerance):
        raise InputError(
            "To plan a selection, give --n-candidates (n_candidates=). To plan a comparison, which alone takes a "
            "tolerance or an expected gain, give --expected-disagreement (expected_disagreement=): the share of "
            "examples on which only one of the two will be right."
        )
    n_candidates = 2 if n_candidates is None else n_candidates
    call = Call(confidence_level)
    delta = call.delta
    scoring = Metric(expected_score is not None, (0.0, 1.0) if value_range is None else value_range)
    width = scoring.value_range[1] - scoring.value_range[0]
    losses = _expected_losses(expected_score, expected_loss, scoring)
    whole("n_candidates", n_candidates, 1, 10**18)
    whole("n_examples", 1 if n_examples is None else n_examples, 1, 10**12)
    settings, binary = Settings(anytime=anytime), flag("binary", binary)
    if margin is not None and not 1e-5 * width <= number("margin", margin) < width:
        raise InputError(
            f"margin must be from {1e-5 * width:g} to below {width:g}, in the results' units; got {margin!r}."
        )

    if expected_disagreement is not None:
        gain, slack = number("expected_gain", expected_gain), number("tolerance", tolerance, 0, width)
        forecast = Forecast(
            expected_disagreement, gain / width, slack / width, max(n_candidates - 1, 1), delta, anytime
        )
        return _comparison_plan(forecast, width, margin, n_examples, call.confidence_level)

    def margin_at(n: int, size: int, binary: bool = binary) -> float:
        share = delta if size == 1 or anytime else delta * call.recipe.single_share
        observed = np.rint(losses * n) / n if binary and not anytime else losses
        if anytime or (binary and size == 1):
            rule = settings.named_rule or call.default_rule(binary=binary)
            limits = Measurement(n, observed, math.log(size), binary=binary).bound(rule, share)
        else:
            limits = loosest_bounds(n, observed, size, share, binary=binary)
        return width * float(np.max(limits - np.minimum(losses, observed)))

    def needed(size: int, target: float, binary: bool = binary) -> int:
        return 1 + bisect_left(range(1, _MOST_EXAMPLES), True, key=lambda n: margin_at(n, size, binary) <= target)

    if n_examples is not None:
        n, target = int(n_examples), margin_at(n_examples, n_candidates) if margin is None else margin
    elif margin is not None:
        n, target = needed(n_candidates, margin), margin
    else:
        raise InputError("Give --margin (margin=), or --n-examples (n_examples=), or both.")
    rows = {
        size: PlanRow(size, margin_at(n, size), n if size == n_candidates and margin is None else needed(size, target))
        for size in sorted({1, 10, 10_000, int(n_candidates)})
    }
    own, log_prior = rows[n_candidates], -math.log(n_candidates)
    return Plan(
        n_candidates=own.n_candidates,
        confidence_level=float(confidence_level),
        n_examples=n,
        margin=own.margin,
        target_margin=float(target),
        examples_needed=own.examples_needed,
        rows=tuple(rows.values()),
        barron_excess=width * bounds.barron_excess(log_prior=log_prior, n=n),
        oracle_excess=width * bounds.oracle_excess(log_prior=log_prior, n=n, delta=delta) if delta <= 0.79 else None,
        examples_if_binary=None if binary or anytime else needed(n_candidates, target, True),
    )


def _comparison_plan(
    forecast: Forecast, width: float, margin: float | None, n_examples: int | None, confidence_level: float
) -> ComparisonPlan:
    needed = n_examples if n_examples and margin is None else forecast.examples_for(margin and margin / width)
    n, size = int(n_examples or needed), int(forecast.challengers + 1)
    row, log_prior = PlanRow(size, width * forecast.margin_at(n), int(needed)), -math.log(forecast.challengers)
    return ComparisonPlan(
        **vars(row),
        confidence_level=confidence_level,
        n_examples=n,
        target_margin=float(margin or row.margin),
        rows=(row,),
        barron_excess=width * bounds.barron_excess(log_prior=log_prior, n=n),
        oracle_excess=None,
        expected_disagreement=float(forecast.disagreement),
        expected_gain=width * forecast.gain,
        tolerance=width * forecast.tolerance,
        chance_to_pass=forecast.chance_at(n),
    )


def _expected_losses(score: float | None, loss: float | None, scoring: Metric) -> Any:
    if score is not None and loss is not None:
        raise InputError(f"Give {spelled('expected_score')} or {spelled('expected_loss')}, not both.")
    expected, (low, high) = loss if score is None else score, scoring.value_range
    if expected is None:
        return np.linspace(0, 0.5, 51)  # an upper margin is widest at a loss of at most a half
    if not (isinstance(expected, Real) and low <= expected <= high):
        raise InputError(
            f"The expected result must be from {low:g} to {high:g}, or set {spelled('value_range')}; got {expected!r}."
        )
    return scoring.as_loss([expected])
