"""`rank`."""

from typing import Any, Literal

from riskcert.certificate import Call
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError, spelled
from riskcert.priors.listed import ListedPrior
from riskcert.ranking.measuring import ranked
from riskcert.ranking.result import Ranking
from riskcert.readers.arguments import table_from_arguments
from riskcert.selection.api import strata_of
from riskcert.selection.settings import Settings


def rank(
    results: LossTable | None = None,
    /,
    *,
    losses: Any = None,
    scores: Any = None,
    value_range: tuple[float, float] | None = None,
    confidence_level: float = 0.95,
    groups: Any = None,
    macro: Any = None,
    missing: Literal["worst"] | None = None,
    candidates_tried: int | None = None,
    scoring: str | None = None,
    positive_class: Any = None,
    error_scale: float | None = None,
) -> Ranking:
    """Where does each candidate stand on new examples? Its limits, its range of ranks, and whom it is shown to beat.

    Parameters
    ----------
    results, losses, scores, value_range, groups, macro : as for `select`.
    confidence_level : the probability with which all the limits, ranks and pairs hold together.
    missing : "worst" counts a gap against each claim: as the worst value for a claim that a candidate is good, and as
        the best for one that it is bad. Without it, a gap is an error.
    candidates_tried : how many candidates were tried, if some are not in the table. The ranks are among those listed.
    scoring, positive_class, error_scale : for predictions, read with `label_column`: one score, as for `select`.

    Examples
    --------
    >>> import numpy as np, riskcert as rc
    >>> example = np.arange(500)
    >>> board = rc.rank(scores={"a": example < 400, "b": example >= 105, "c": example < 300})
    >>> board.shown_better("a", "b"), board.shown_better("a", "c")
    (False, True)
    >>> board.to_frame()["worst_rank"].to_list()
    [2, 2, 3]
    """
    by, strata = strata_of(results, None, macro)
    settings = Settings(
        confidence_level,
        candidates_tried=candidates_tried,
        scoring=scoring,
        positive_class=None if positive_class is None else str(positive_class),
        error_scale=error_scale,
        **strata,
    )
    if len(settings.named_scores) > 1:
        raise InputError(f"A ranking is by one score. Give {spelled('scoring')} one name, and rank again for another.")
    table = table_from_arguments(
        results, losses=losses, scores=scores, value_range=value_range, missing=missing, groups=groups, by=by
    )
    if table.sliced_by is not None and macro is None:
        raise slices_refused()
    prior = ListedPrior(None, table.names, candidates_tried)
    return ranked(table, prior, settings, Call(settings.confidence_level))


def slices_refused() -> InputError:
    return InputError(
        f"A ranking makes no claims about slices. Leave out {spelled('by')}; or weight the slices equally with "
        f"{spelled('macro')}, or rank one of them with {spelled('where')}."
    )
