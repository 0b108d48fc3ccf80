"""`select` and `select_from_means`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from riskcert.certificate import Call
from riskcert.data.entries import prices_of
from riskcert.data.loss_table import LossTable
from riskcert.data.seeds import DEFAULT_SEED, RandomState, resolve_seed
from riskcert.errors import InputError, spelled
from riskcert.priors.listed import ListedPrior, parse
from riskcert.readers.arguments import table_from_arguments, table_from_means, with_labels, with_metrics
from riskcert.selection.chooser import choose
from riskcert.selection.result import Choice, choice_of
from riskcert.selection.selecting import Selection
from riskcert.selection.settings import Settings


def select(
    results: LossTable | None = None,
    /,
    *,
    losses: Any = None,
    scores: Any = None,
    value_range: tuple[float, float] | None = None,
    prior: Any = None,
    log_prior: Any = None,
    confidence_level: float = 0.95,
    method: str = "auto",
    inequality: str | None = None,
    groups: Any = None,
    missing: Literal["worst"] | None = None,
    candidates_tried: int | None = None,
    anytime: bool = False,
    baseline: Any = None,
    could_be_best: bool = False,
    by: Any = None,
    comparison_share: float = 0.5,
    pick: Any = None,
    candidate_costs: Any = None,
    target_guarantee: float | None = None,
    require: str | Sequence[str] = (),
    metrics: Mapping[str, Any] | None = None,
    tolerance: float | None = None,
    macro: Any = None,
    human: Any = None,
    human_file: str | os.PathLike[str] | None = None,
    judge_weight: float | None = None,
    scoring: str | Sequence[str] | None = None,
    positive_class: Any = None,
    error_scale: float | None = None,
    max_miss_rate: float | None = None,
    max_false_positive_rate: float | None = None,
    min_precision: float | None = None,
    limit_each_slice: bool = False,
    per_class: bool = False,
    random_state: RandomState = None,
) -> Choice:
    """Choose among candidates by their results on the same examples, with a guarantee that survives the choice.

    Parameters
    ----------
    results : what `riskcert.read` returned, in place of `losses` and `scores`.
    losses, scores : exactly one: examples x candidates, as an array, a pandas, polars or Dask frame, or columns by
        name. Lower losses are better; higher scores are better.
    value_range : the lowest and highest values possible, known in advance. The default is (0, 1).
    prior, log_prior : weights fixed in advance, or their logs: in candidate order, by name, or from `riskcert.priors`.
        A total above 1 is scaled down; one below 1 is kept. The default is uniform.
    confidence_level : the probability with which all of the call's certificates hold together.
    method : "auto" picks one candidate and pays only for the rivals that had a chance; it gives 1/20 of the failure
        probability to gibbs. "occam" picks the same one and pays for all. "draw" draws one from among the best, which
        suits near-copies. "gibbs" and "slab" give a random pick.
    inequality : naming one means paying for all candidates. For one candidate: "binomial" (for 0-1 results), "bentkus",
        "kl" or "hoeffding"; the default is the Dirichlet limit. For a random pick: "kl" (the default) or "mcallester".
        Sensitive to the variance, except under slab: "empirical-bernstein", "unexpected-bernstein" or "split-kl".
        Choose before seeing the bounds.
    groups : each row's group, or the column that holds it. The group becomes the independent unit.
    missing : "worst" counts gaps as the worst value. Without it, a gap is an error.
    candidates_tried : how many candidates were tried, if some are not in the table. It pays only for candidates that
        were all written before any result was seen; one that was tuned on these examples needs fresh ones.
    anytime : makes the guarantee hold at every look at a growing table, so that you may stop when satisfied.
    baseline : a candidate, named in advance, over which the pick's improvement is certified.
    could_be_best : also certify a set of candidates that holds the truly best one.
    by : each row's slice, or the column that holds it. The pick is certified on each slice too.
    comparison_share : the part of the failure probability that `baseline`, `could_be_best`, `by` and each limit share
        equally.
    pick : certify this candidate, whichever way you chose it.
    candidate_costs, target_guarantee : pick the cheapest candidate whose guarantee meets `target_guarantee`, which is
        in the results' units. Costs also go with `require`, and with a `baseline`, for which they imply a `tolerance`
        of 0, unless the target is the only other condition.
    require : limits that the pick must be certified to meet: "toxic<=0.02" on a mean, "tokens[0,4096]<=500" on a mean
        with another range than 0 to 1, or "p95(latency)<=800" on a quantile. If none meets them all, `best` is None.
    metrics : for a table in memory: the tables that `require` names, by name. Files give their other columns or
        metrics.
    tolerance : pick only a candidate that is shown to be at most this much worse than the `baseline`, in the results'
        units.
    macro : each row's task or subject, or the column that holds it. The equally weighted mean over them is certified.
        Results from `riskcert.read` must have been read with that column as `by`.
    human : human labels on a random part of the examples, if the results are a judge's. The claims are then about the
        human's score. It is a table of the same shape, with NaN where nobody labelled; or the name of the labels'
        column, in what `riskcert.read` read or in `human_file`.
    human_file : a table that holds the labels, matched with the results by id and candidate.
    judge_weight : how much the judge counts, from 0 to 1, fixed before the labels are seen. The default is 0.5, and
        less where the judge's scores vary little.
    scoring, positive_class, error_scale, per_class : for predictions, read with `label_column`: as in
        `CertifiedSearch`. For "roc_auc" and the scores that start with "neg_", they must have been read as numbers.
    max_miss_rate, max_false_positive_rate, min_precision, limit_each_slice : for scores of the positive class, read as
        numbers: one limit, which the pick's `threshold` is chosen to meet; if asked, in every slice too.
    random_state : the seed, which the certificate records. It is hashed together with the results. By default it is
        fixed, but fresh under "draw".

    Examples
    --------
    >>> import numpy as np, riskcert as rc
    >>> correct = np.arange(1000)[:, None] < [700, 820, 790]
    >>> choice = rc.select(scores=correct)
    >>> choice.best, round(choice.certificate.guarantee, 2)
    (1, 0.79)
    """
    by, strata = strata_of(results, by, macro)
    settings = Settings(
        confidence_level=confidence_level,
        method=method,
        inequality=inequality,
        candidates_tried=candidates_tried,
        anytime=anytime,
        baseline=baseline,
        could_be_best=could_be_best,
        comparison_share=comparison_share,
        pick=pick,
        target_guarantee=target_guarantee,
        seed=_seed(method, random_state),
        tolerance=tolerance,
        require=require,  # type: ignore[arg-type]
        scoring=scoring,
        positive_class=None if positive_class is None else str(positive_class),
        error_scale=error_scale,
        max_miss_rate=max_miss_rate,
        max_false_positive_rate=max_false_positive_rate,
        min_precision=min_precision,
        limit_each_slice=limit_each_slice,
        per_class=per_class,
        human=human is not None or human_file is not None,
        judge_weight=judge_weight,
        **strata,
    )
    checked = table_from_arguments(
        results,
        losses=losses,
        scores=scores,
        value_range=value_range,
        missing=missing,
        groups=groups,
        by=by,
    )
    data = losses if scores is None else scores
    checked = with_labels(checked, human, human_file, data, groups=groups)
    checked = with_metrics(checked, metrics, data, groups=groups, by=by)
    listed = ListedPrior(parse(prior, log_prior), checked.names, candidates_tried)
    return _select(checked, settings, listed, candidate_costs)


def _select(table: LossTable, settings: Settings, prior: ListedPrior, candidate_costs: Any) -> Choice:
    if settings.could_be_best and prior.size > len(table.names):
        raise InputError(
            f"{spelled('could_be_best')} needs the results of every candidate tried: an unlisted one may be the best."
        )
    if len(table.names) == 1 < prior.size and settings.method == "auto":
        settings = replace(settings, method="occam")  # A lone candidate is no random pick.
    costs = None
    if candidate_costs is not None:
        settings, costs = _by_cost(settings), prices_of(candidate_costs, table.names)
    selection = Selection.of(table, prior, settings, Call(settings.confidence_level))
    screens = selection.screens()
    return choice_of(selection, choose(selection.contest, screens, costs), screens, costs)


def _by_cost(settings: Settings) -> Settings:
    """Costs pick the cheapest that is good enough. A baseline says what that is, unless a target alone does."""
    settings = replace(settings, by_cost=True)
    if settings.baseline is not None and (settings.target_guarantee is None or settings.require):
        settings = replace(settings, tolerance=settings.tolerance or 0.0)
    if settings.pick is not None or (settings.target_guarantee is None and not settings.has_limits):
        raise InputError(
            f"{spelled('candidate_costs')} pick the cheapest that is good enough: give {spelled('target_guarantee')}, "
            f"{spelled('require')} or a baseline, and no {spelled('pick')}."
        )
    return settings


def strata_of(results: LossTable | None, by: Any, macro: Any) -> tuple[Any, dict[str, Any]]:
    """What the table is to be sliced by, and the settings that say what the slices are for."""
    if macro is None:
        return by, {}
    if by is not None and by is not macro and not (isinstance(by, str) and isinstance(macro, str) and by == macro):
        raise InputError("macro and by can go together only if they name the same column. Make two calls.")
    if isinstance(results, LossTable) and not (isinstance(macro, str) and macro == results.sliced_by):
        raise InputError("With results from rc.read, name the same column as by= there and as macro= here.")
    name = macro if isinstance(macro, str) else "the stratum"
    return macro if results is None else None, {"macro": name, "by_stratum": by is not None}


def select_from_means(
    *,
    losses: Any = None,
    scores: Any = None,
    n_examples: int,
    binary: bool = False,
    value_range: tuple[float, float] | None = None,
    prior: Any = None,
    log_prior: Any = None,
    confidence_level: float = 0.95,
    method: str = "auto",
    inequality: str | None = None,
    candidates_tried: int | None = None,
    anytime: bool = False,
    pick: Any = None,
    candidate_costs: Any = None,
    target_guarantee: float | None = None,
    random_state: RandomState = None,
) -> Choice:
    """`select`, when only each candidate's mean over the same `n_examples` independent examples is known.

    `losses` or `scores` holds the unrounded means, as a list or by name. `binary=True` states that every result was 0
    or 1, which means cannot show, and allows the tighter binomial tail. The other options are those of `select`.
    """
    settings = Settings(
        confidence_level,
        method,
        inequality,
        candidates_tried,
        anytime,
        pick=pick,
        target_guarantee=target_guarantee,
        seed=_seed(method, random_state),
    )
    means = table_from_means(
        losses=losses, scores=scores, n_examples=n_examples, value_range=value_range, binary=binary
    )
    return _select(
        means, settings, ListedPrior(parse(prior, log_prior), means.names, candidates_tried), candidate_costs
    )


def _seed(method: str, random_state: RandomState) -> int | None:
    """The default is fixed, so that a gate cannot be rerun until it passes. Only a draw is fresh unless seeded."""
    return DEFAULT_SEED if random_state is None and method != "draw" else resolve_seed(random_state)
