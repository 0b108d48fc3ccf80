"""`riskcert plan`."""

import json as json_module
import sys

from riskcert import planning


def plan(
    *,
    n_candidates: int | None = None,
    margin: float | None = None,
    n_examples: int | None = None,
    binary: bool = False,
    expected_score: float | None = None,
    expected_loss: float | None = None,
    expected_disagreement: float | None = None,
    expected_gain: float = 0.0,
    tolerance: float = 0.0,
    value_range: tuple[float, float] | None = None,
    anytime: bool = False,
    confidence_level: float = 0.95,
    json: bool = False,
) -> int:
    """Work out how many examples a guarantee needs, before you collect them.

    For select: `riskcert plan --n-candidates 20 --margin 0.03 --binary --expected-score 0.8`

    For compare: `riskcert plan --expected-disagreement 0.1 --tolerance 0.01`

    Parameters
    ----------
    n_candidates
        How many candidates will be compared. For compare it counts the baseline, and is 2 by default.
    margin
        The gap that you can accept between the observed and the guaranteed result, such as 0.03.
    n_examples
        How many examples you have or will have.
    expected_score
        A guess at the best score. Without a guess, the plan is for the widest margin.
    expected_loss
        A guess at the best loss.
    value_range
        The lowest and highest values possible; 0 and 1 unless stated.
    binary
        Every result will be 0 or 1, which needs fewer examples.
    anytime
        Plan for looking after every batch.
    confidence_level
        The probability with which the guarantee holds.
    expected_disagreement
        Plan for compare: the share of examples on which only one of the two will be right, such as 0.1.
    expected_gain
        For compare: a guess at the challenger's true gain.
    tolerance
        For compare: how much worse is still "no worse".
    json
        Print the plan as JSON.
    """
    result = planning.plan(
        n_candidates=n_candidates,
        margin=margin,
        n_examples=n_examples,
        expected_score=expected_score,
        expected_loss=expected_loss,
        value_range=value_range,
        binary=binary,
        anytime=anytime,
        confidence_level=confidence_level,
        expected_disagreement=expected_disagreement,
        expected_gain=expected_gain,
        tolerance=tolerance,
    )
    sys.stdout.write(f"{json_module.dumps(result.to_dict(), indent=2) if json else result}\n")
    return 0
