"""`riskcert select`."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from riskcert import priors, selection
from riskcert.certificate import to_json
from riskcert.cli.entries import read_costs, read_prior
from riskcert.cli.reading import MOST_USED, Reading
from riskcert.cli.results import (
    DECISIONS,
    GUARANTEE,
    JUDGES,
    NOT_SHOWN_TO_PASS,
    OUTPUT,
    PREDICTIONS,
    check_format,
    check_human,
    check_inputs,
    check_outputs,
    read_options,
)
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.readers.reading import read_results
from riskcert.selection.prediction_table import asks_for_scores, holds_numbers
from riskcert.selection.settings import Settings
from riskcert.store.atomic import write_text
from riskcert.verification.selections import outline


def select(
    *files: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    scores: Annotated[bool, MOST_USED] = False,
    losses: Annotated[bool, MOST_USED] = False,
    baseline: Annotated[str | None, MOST_USED] = None,
    value_range: Annotated[tuple[float, float], MOST_USED] = (0, 1),
    missing: Annotated[Literal["worst"] | None, MOST_USED] = None,
    scoring: Annotated[list[str] | None, PREDICTIONS] = None,
    positive_class: Annotated[str | None, PREDICTIONS] = None,
    error_scale: Annotated[float | None, PREDICTIONS] = None,
    max_miss_rate: Annotated[float | None, PREDICTIONS] = None,
    max_false_positive_rate: Annotated[float | None, PREDICTIONS] = None,
    min_precision: Annotated[float | None, PREDICTIONS] = None,
    limit_each_slice: Annotated[bool, PREDICTIONS] = False,
    per_class: Annotated[bool, PREDICTIONS] = False,
    human: Annotated[str | None, JUDGES] = None,
    human_file: Annotated[Path | None, JUDGES] = None,
    judge_weight: Annotated[float | None, JUDGES] = None,
    confidence_level: Annotated[float, MOST_USED] = 0.95,
    candidates_tried: Annotated[int | None, GUARANTEE] = None,
    anytime: Annotated[bool, GUARANTEE] = False,
    macro: Annotated[str | None, GUARANTEE] = None,
    method: Annotated[Literal["auto", "occam", "gibbs", "slab", "draw"], GUARANTEE] = "auto",
    prior: Annotated[Path | None, GUARANTEE] = None,
    pilot: Annotated[list[Path] | None, GUARANTEE] = None,
    inequality: Annotated[str | None, GUARANTEE] = None,
    random_state: Annotated[int | None, GUARANTEE] = None,
    require: Annotated[list[str] | None, DECISIONS] = None,
    tolerance: Annotated[float | None, DECISIONS] = None,
    gate: Annotated[bool, DECISIONS] = False,
    could_be_best: Annotated[bool, DECISIONS] = False,
    candidate_costs: Annotated[Path | None, DECISIONS] = None,
    target_guarantee: Annotated[float | None, DECISIONS] = None,
    pick: Annotated[str | None, DECISIONS] = None,
    comparison_share: Annotated[float, DECISIONS] = 0.5,
    report: Annotated[Path | None, OUTPUT] = None,
    out: Annotated[Path | None, OUTPUT] = None,
    markdown: Annotated[bool, OUTPUT] = False,
    json: Annotated[bool, OUTPUT] = False,
    details: Annotated[bool, OUTPUT] = False,
    export: Annotated[Path | None, OUTPUT] = None,
    reading: Reading | None = None,
) -> int:
    """Pick the best candidate from per-example results, with a guarantee that survives the picking.

    For example: `riskcert select results.csv --scores --report report.html`

    Parameters
    ----------
    files
        Tables or evaluation logs, as files or folders; - for standard input.
    scores
        Higher values are better.
    losses
        Lower values are better.
    value_range
        The lowest and highest values possible.
    missing
        Count gaps as the worst value. Without this, a gap is an error.
    scoring
        With --label-column, and in place of --scores: precision, recall, f1, f1_macro, balanced_accuracy, roc_auc,
        neg_brier_score, neg_log_loss, neg_mean_absolute_error, neg_mean_squared_error or neg_root_mean_squared_error.
        Repeat it to certify further scores; the first one chooses.
    positive_class
        The class that precision, recall, f1 and roc_auc refer to. By default 1, if the other is 0 or -1.
    error_scale
        The size at which an error is clipped, in the target's units; or at which a row's log loss is.
    max_miss_rate
        For columns of scores: choose the threshold so that at most this share of the positive class is missed.
    max_false_positive_rate
        Or so that at most this share of the other class is flagged.
    min_precision
        Or so that the precision is at least this, such as 0.8.
    limit_each_slice
        Make that limit hold in every slice of --by too.
    per_class
        Also certify the error rate on each class.
    human
        The column of human labels, on a random part of the rows; --metric names the judge's. The claims are then about
        the human's score.
    human_file
        A table that holds the labels, matched with the results by id and candidate.
    judge_weight
        How much the judge counts, from 0 to 1, fixed before the labels are seen. By default 0.5, and less where its
        scores vary little.
    confidence_level
        The probability with which all the claims hold together.
    method
        auto picks one candidate, and pays only for rivals that had a chance; occam pays for all; draw draws one from
        among the best; gibbs and slab give a random pick.
    inequality
        binomial, kl, hoeffding, bentkus, mcallester, empirical-bernstein, unexpected-bernstein or split-kl. Choose
        before seeing the bounds.
    candidates_tried
        How many candidates were tried, if some are not in the files. It pays only for those written before any result
        was seen; a candidate that was tuned on these examples needs fresh ones.
    prior
        A table of the candidates' names and one column called weight, log_weight, bits, size or family.
    pilot
        Results of the same candidates on other examples, to make the prior from.
    anytime
        Make the guarantee hold at every look at growing results.
    macro
        A column, or a pattern in the id: certify the equally weighted mean over its values, such as tasks.
    random_state
        The seed, which is recorded. Unless given, it is fixed under auto and fresh under draw.
    baseline
        Certify the pick's improvement over this candidate.
    could_be_best
        List the candidates among which the truly best one is.
    comparison_share
        The part of the failure probability for --baseline, --could-be-best, --by and --require.
    pick
        Certify this candidate.
    candidate_costs
        A table of the candidates' names and a column called cost. The cheapest that meets --target-guarantee,
        --require and --tolerance is picked.
    target_guarantee
        The guarantee to meet, in the results' units.
    require
        A limit that the pick must be certified to meet, on another column or metric: `'toxic<=0.02'` on a mean,
        `'tokens[0,4096]<=500'` on a mean with another range, or `'p95(latency)<=800'` on a quantile. Repeatable.
    tolerance
        The pick must be shown to be at most this much worse than the baseline.
    gate
        Exit with status 4 unless the target and every limit are shown to be met.
    markdown
        Print GitHub-flavoured Markdown instead of text, for a pull request.
    details
        Also show the random pick with its weights, and every part of the margin, in the text and on the page.
    json
        Print JSON instead of text.
    out
        Write the certificate file here.
    report
        Write a report page (HTML) here.
    export
        Write every candidate's figures (CSV) here.
    """
    shared: dict[str, Any] = {
        "confidence_level": confidence_level,
        "method": method,
        "inequality": inequality,
        "candidates_tried": candidates_tried,
        "anytime": anytime,
        "baseline": baseline,
        "could_be_best": could_be_best,
        "comparison_share": comparison_share,
        "pick": pick,
        "target_guarantee": target_guarantee,
        "require": tuple(require or ()),
        "tolerance": tolerance,
        "macro": macro,
        "scoring": scoring[0] if scoring and len(scoring) == 1 else scoring,
        "positive_class": positive_class,
        "error_scale": error_scale,
        "max_miss_rate": max_miss_rate,
        "max_false_positive_rate": max_false_positive_rate,
        "min_precision": min_precision,
        "limit_each_slice": limit_each_slice,
        "per_class": per_class,
        "judge_weight": judge_weight,
    }
    # Bad options are refused before a large file is read.
    settings = Settings(**shared, human=human is not None or human_file is not None)
    check_human(human, human_file, reading)
    if not losses and (scoring or asks_for_scores(settings)):
        scores = True  # Each score knows its own direction.
    check_inputs("select", files, scores=scores, losses=losses)
    check_outputs([out, report, export], [*files, human_file, prior, candidate_costs, *(pilot or ())])
    check_format(json=json, markdown=markdown)
    if gate:
        _check_gate(settings, candidate_costs)
    options = replace(read_options(reading, macro), numeric_predictions=holds_numbers(settings))
    read = partial(read_results, options=options, scoring=Metric(scores, value_range, missing))
    stated = _stated_prior(prior, pilot, read)
    prices = None if candidate_costs is None else read_costs(candidate_costs)
    # Under --macro, --by asks for claims on the strata too.
    by = reading.by if reading and macro else None
    choice = selection.select(
        read(files, least_candidates=1 if baseline is None else 2, offers_labels=not settings.human),
        prior=stated,
        candidate_costs=prices,
        by=by,
        human=human,
        human_file=human_file,
        random_state=random_state,
        **shared,
    )
    _write_files(choice, out=out, report=report, export=export, details=details)
    sys.stdout.write(_printed(choice, json=json, markdown=markdown, details=details))
    return NOT_SHOWN_TO_PASS if gate and choice.unmet else 0


def _check_gate(settings: Settings, candidate_costs: Path | None) -> None:
    if not settings.has_limits and settings.target_guarantee is None and candidate_costs is None:
        raise InputError("--gate needs a mark to pass: --target-guarantee, --require, or --baseline with --tolerance.")


def _stated_prior(prior: Path | None, pilot: list[Path] | None, read: Callable[[list[Path]], LossTable]) -> Any:
    if prior is not None and pilot:
        raise InputError("Give --prior or --pilot, not both.")
    if pilot:
        return priors.from_pilot(read(pilot))
    return None if prior is None else read_prior(prior)


def _write_files(
    choice: selection.Choice, *, out: Path | None, report: Path | None, export: Path | None, details: bool
) -> None:
    if out is not None:
        write_text(out, _document(choice))
    if report is not None:
        choice.report(report, details=details)
    if export is not None:
        choice.to_csv(export)


def _printed(choice: selection.Choice, *, json: bool, markdown: bool, details: bool) -> str:
    if json:
        return _document(choice)
    if markdown:
        return choice.to_markdown(details=details)
    return f"{choice.summary(details=details)}\n"


def _document(choice: selection.Choice) -> str:
    return to_json(choice.certificates, _summary(choice))


def _summary(choice: selection.Choice) -> dict[str, Any]:
    return outline(choice.certificates) | {
        "posterior": dict(zip(choice.names, choice.posterior.tolist(), strict=True)),
        "notes": choice._content(detailed=False).notes,
    }
