"""Ranking models, which certifies nothing: by the certified score, or by a scikit-learn scorer."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring, get_scorer_names

from riskcert.checks import Floats
from riskcert.errors import InputError
from riskcert.scores import Rows
from riskcert.scores.criteria import Criteria
from riskcert.scores.thresholds import RateLimit, first_kept
from riskcert.scores.units import Labels, Mask


def checked_scorer(rank_by: Any) -> Any:
    if rank_by is None:
        return None
    if not (callable(rank_by) or (isinstance(rank_by, str) and rank_by in get_scorer_names())):
        raise InputError(f"rank_by must be a scikit-learn scorer, or the name of one; got {rank_by!r}.")
    try:
        return check_scoring(scoring=rank_by)
    except ValueError as error:
        raise InputError(f"rank_by must be a function(model, X, y). {error}") from None


def effective_share(criteria: Criteria, y: Labels) -> float:
    """About what share of these rows counts towards the margin: a rate within a class rests on that class alone."""
    score = criteria.limit.score if criteria.limit else criteria.score
    return score.effective_share(y)


def ranking_losses(criteria: Criteria, rows: Rows) -> Floats:
    """A loss for each unit. Any threshold is put where these same rows meet the limit."""
    limit = criteria.limit
    if limit is not None:
        rows = replace(rows, output=limit.predictions(_flagged_at_limit(limit, rows.truth, rows.output)))
    return criteria.ranking.contributions(rows)


def _flagged_at_limit(limit: RateLimit, y: Labels, scores: Floats) -> Mask:
    if limit.option == "min_precision":
        order = np.argsort(-scores, kind="stable")
        n_flagged = np.searchsorted(-scores[order], -scores[order], side="right")
        is_precise = np.cumsum(y[order] != limit.positive)[n_flagged - 1] <= limit.most * n_flagged
        return np.asarray(scores >= scores[order][is_precise].min(initial=np.inf))
    # False positives are the misses of the other class, with the scores negated.
    is_on_misses = limit.option == "max_miss_rate"
    oriented = scores if is_on_misses else -scores
    own = oriented[y == limit.score.of_class]
    lowest_kept = own[first_kept(own, None, limit.most * len(own))] if len(own) else np.inf
    kept = oriented >= lowest_kept
    return np.asarray(kept if is_on_misses else ~kept)
