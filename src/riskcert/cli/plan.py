"""`riskcert plan`."""

import json as json_module
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from riskcert import planning
from riskcert.cli.reading import MOST_USED, Reading
from riskcert.cli.results import GUARANTEE, OUTPUT, check_inputs, read_options
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError

# These stand between the most used options and the output's.
COMPARISON = Parameter(group=Group("A comparison", sort_key=1.1))
PILOT = Parameter(group=Group("A pilot", sort_key=1.2))
RESULTS = Parameter(group=Group("The results that you expect", sort_key=1.3))


@Parameter(name="*", group=Group("Reading"))
@dataclass(frozen=True, kw_only=True)
class PilotReading(Reading):
    """A pilot cannot be a table of means, so the two options for those keep the meaning that they have in a plan."""

    n_examples: Annotated[int | None, Parameter(parse=False)] = None
    binary: Annotated[bool, Parameter(parse=False)] = False


def plan(
    *,
    n_candidates: Annotated[int | None, MOST_USED] = None,
    margin: Annotated[float | None, MOST_USED] = None,
    n_examples: Annotated[int | None, MOST_USED] = None,
    binary: Annotated[bool, MOST_USED] = False,
    expected_score: Annotated[float | None, MOST_USED] = None,
    expected_loss: Annotated[float | None, RESULTS] = None,
    expected_disagreement: Annotated[float | None, COMPARISON] = None,
    expected_spread: Annotated[float | None, RESULTS] = None,
    repeat_spread: Annotated[float | None, RESULTS] = None,
    n_repeats: Annotated[int | None, RESULTS] = None,
    baseline: Annotated[str | None, COMPARISON] = None,
    expected_gain: Annotated[float, COMPARISON] = 0.0,
    tolerance: Annotated[float, COMPARISON] = 0.0,
    value_range: Annotated[tuple[float, float] | None, RESULTS] = None,
    anytime: Annotated[bool, GUARANTEE] = False,
    confidence_level: Annotated[float, GUARANTEE] = 0.95,
    json: Annotated[bool, OUTPUT] = False,
    pilot: Annotated[list[Path] | None, PILOT, Parameter(consume_multiple=True)] = None,
    scores: Annotated[bool, PILOT] = False,
    losses: Annotated[bool, PILOT] = False,
    missing: Annotated[Literal["worst"] | None, PILOT] = None,
    reading: PilotReading | None = None,
) -> int:
    """Work out how many examples a guarantee needs, before you collect them.

    For select: `riskcert plan --n-candidates 20 --margin 0.03 --binary --expected-score 0.8`

    For compare: `riskcert plan --expected-disagreement 0.1 --tolerance 0.01`

    From a pilot: `riskcert plan --pilot results.csv --scores --baseline main --margin 0.02`

    Parameters
    ----------
    n_candidates
        How many candidates will be compared. For compare it counts the baseline, and is 2 by default. A pilot
        gives its own number.
    margin
        The gap that you can accept between the observed and the guaranteed result, such as 0.03.
    n_examples
        How many examples you have or will have.
    expected_score
        A guess at the best score. Without a guess, the plan is for the widest margin; or, with a spread, for the
        middle of the range.
    expected_loss
        A guess at the best loss.
    value_range
        The lowest and highest values possible; 0 and 1 unless stated.
    binary
        Every result will be 0 or 1.
    anytime
        Plan for looking after every batch.
    confidence_level
        The probability with which the guarantee holds.
    expected_disagreement
        Plan for compare: the share of examples on which only one of the two will be right, such as 0.1.
    expected_spread
        For graded results: the standard deviation of one example's result; for compare, of the difference.
    repeat_spread
        Its standard deviation among the repeats of one example. The plan then sets repeats against examples.
    n_repeats
        How often each example will be run: once, or as often as in the pilot.
    baseline
        Plan for compare, against this candidate of the pilot. Without a pilot, any name will do.
    expected_gain
        For compare: a guess at the challenger's true gain.
    tolerance
        For compare: how much worse is still "no worse".
    json
        Print the plan as JSON.
    pilot
        Tables or evaluation logs of a trial run, which show how the results vary.
    scores
        The pilot's higher values are better.
    losses
        The pilot's lower values are better.
    missing
        Count a gap in the pilot as the worst value. Without this, a gap is an error.
    """
    table = None
    if pilot:
        check_inputs("plan", pilot, scores=scores, losses=losses)
        table = _read_pilot(pilot, reading, Metric(scores, value_range or (0, 1), missing), baseline)
    elif pilot is not None or scores or losses or missing or reading not in (None, PilotReading()):
        raise InputError(
            "--scores, --losses and the options for reading are about a pilot. Name its file with --pilot, or leave "
            "them out. For a number of repeats, give --n-repeats."
        )
    result = planning.plan(
        n_candidates=n_candidates,
        margin=margin,
        n_examples=n_examples,
        expected_score=expected_score,
        expected_loss=expected_loss,
        value_range=None if pilot else value_range,
        binary=binary,
        anytime=anytime,
        confidence_level=confidence_level,
        expected_disagreement=expected_disagreement,
        expected_gain=expected_gain,
        tolerance=tolerance,
        expected_spread=expected_spread,
        repeat_spread=repeat_spread,
        n_repeats=n_repeats,
        pilot=table,
        baseline=baseline,
    )
    sys.stdout.write(f"{json_module.dumps(result.to_dict(), indent=2) if json else result}\n")
    return 0


def _read_pilot(files: list[Path], reading: Reading | None, scoring: Metric, baseline: str | None) -> LossTable:
    from riskcert.readers.reading import read_results  # A plan without a pilot starts faster without the readers.

    return read_results(files, read_options(reading, None), scoring, least_candidates=1 if baseline is None else 2)
