"""`compare`."""

from typing import Any, Literal

from riskcert.checks import number
from riskcert.comparison.gains import compared
from riskcert.comparison.result import Comparison
from riskcert.data.loss_table import LossTable
from riskcert.data.seeds import RandomState, resolve_seed
from riskcert.errors import InputError
from riskcert.priors.listed import ListedPrior
from riskcert.readers.arguments import table_from_arguments
from riskcert.selection.api import strata_of
from riskcert.selection.notes import some_names
from riskcert.selection.settings import Settings


def compare(
    results: LossTable | None = None,
    /,
    *,
    losses: Any = None,
    scores: Any = None,
    baseline: Any = None,
    tolerance: float = 0.0,
    value_range: tuple[float, float] | None = None,
    confidence_level: float = 0.95,
    groups: Any = None,
    by: Any = None,
    macro: Any = None,
    missing: Literal["worst"] | None = None,
    candidates_tried: int | None = None,
    scoring: str | None = None,
    positive_class: Any = None,
    error_scale: float | None = None,
    anytime: bool = False,
    comparison_share: float = 0.5,
    random_state: RandomState = None,
) -> Comparison:
    """Is a challenger better than the baseline, or at least no worse, on new examples?

    Parameters
    ----------
    results, losses, scores, value_range, confidence_level, groups, macro, candidates_tried : as for `select`.
    baseline : the candidate to beat, named before the results were seen. All others are challengers: the best observed
        one is compared, and the limits pay for that choice. If the results were read from several files, and the
        first holds one candidate, that is the default.
    tolerance : how much worse is still "no worse", in the results' units: 0.01 is one point of accuracy.
    by : each row's slice, or the column that holds it. One shown to be worse by more than `tolerance` fails the gate.
    missing : "worst" counts a gap against whichever limit is being taken. Without it, a gap is an error.
    anytime : makes the limits hold at every look at a growing table, so that you may stop at the first verdict.
    comparison_share : the part of the failure probability that the slices share.
    random_state : the certificates record it. No limit on these results uses random numbers.

    Examples
    --------
    >>> import numpy as np, riskcert as rc
    >>> example = np.arange(500)
    >>> result = rc.compare(scores={"main": example < 400, "new": (example >= 12) & (example < 446)}, baseline="main")
    >>> result.verdict, result.wins, result.losses, round(result.lower, 4)
    ('better', 46, 12, 0.0417)
    """
    by, strata = strata_of(results, by, macro)
    table = table_from_arguments(
        results, losses=losses, scores=scores, value_range=value_range, missing=missing, groups=groups, by=by
    )
    names = table.names
    if len(names) < 2:
        raise InputError(f"There is only one candidate, {names[0]!r}. Give the results of a baseline and a challenger.")
    # Several files may also be parts of one table, each with every candidate.
    if baseline is None and (table.read_first is None or len(table.read_first().names) > 1):
        raise InputError(f"Say which is the baseline, with --baseline (baseline=): {some_names(names, len(names), 8)}.")
    settings = Settings(
        confidence_level,
        candidates_tried=candidates_tried,
        anytime=anytime,
        baseline=names[0] if baseline is None else baseline,
        comparison_share=comparison_share,
        tolerance=number("tolerance, in the results' units,", tolerance, 0),
        seed=None if random_state is None else resolve_seed(random_state),
        scoring=scoring,
        positive_class=None if positive_class is None else str(positive_class),
        error_scale=error_scale,
        **strata,
    )
    return compared(table, settings, ListedPrior(None, names, candidates_tried))
