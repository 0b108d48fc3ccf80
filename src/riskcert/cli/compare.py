"""`riskcert compare`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from riskcert import comparison
from riskcert.cli.reading import MOST_USED, Reading
from riskcert.cli.results import (
    DECISIONS,
    GUARANTEE,
    JUDGES,
    NOT_SHOWN_TO_PASS,
    OUTPUT,
    PREDICTIONS,
    SHOWN_WORSE,
    check_format,
    check_human,
    check_inputs,
    check_outputs,
    read_options,
)
from riskcert.comparison.wins import WINS
from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.readers.api import with_preferences
from riskcert.readers.reading import read_results
from riskcert.scores.options import ScoreOptions
from riskcert.selection.prediction_table import asks_for_scores, holds_numbers


def compare(
    *files: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    scores: Annotated[bool, MOST_USED] = False,
    losses: Annotated[bool, MOST_USED] = False,
    baseline: Annotated[str | None, MOST_USED] = None,
    tolerance: Annotated[float, MOST_USED] = 0.0,
    value_range: Annotated[tuple[float, float], MOST_USED] = (0, 1),
    missing: Annotated[Literal["worst"] | None, MOST_USED] = None,
    scoring: Annotated[str | None, MOST_USED] = None,
    preferences: Annotated[str | None, MOST_USED] = None,
    approximate: Annotated[bool, DECISIONS] = False,
    allow_undecided: Annotated[bool, DECISIONS] = False,
    positive_class: Annotated[str | None, PREDICTIONS] = None,
    error_scale: Annotated[float | None, PREDICTIONS] = None,
    human: Annotated[str | None, JUDGES] = None,
    human_file: Annotated[Path | None, JUDGES] = None,
    judge_weight: Annotated[float | None, JUDGES] = None,
    confidence_level: Annotated[float, MOST_USED] = 0.95,
    candidates_tried: Annotated[int | None, GUARANTEE] = None,
    anytime: Annotated[bool, GUARANTEE] = False,
    macro: Annotated[str | None, GUARANTEE] = None,
    random_state: Annotated[int | None, GUARANTEE] = None,
    comparison_share: Annotated[float, GUARANTEE] = 0.5,
    markdown: Annotated[bool, OUTPUT] = False,
    json: Annotated[bool, OUTPUT] = False,
    out: Annotated[Path | None, OUTPUT] = None,
    report: Annotated[Path | None, OUTPUT] = None,
    reading: Reading | None = None,
) -> int:
    """Say whether a challenger is better than a baseline, or at least no worse.

    For example: `riskcert compare main.csv new.csv --scores --tolerance 0.01`

    The exit status is 0 for better or no worse, 3 for worse (overall, or on a slice), and 4 for undecided.

    Parameters
    ----------
    files
        Tables or evaluation logs, as files or folders; - for standard input. If the first holds one candidate, that
        is the baseline.
    scores
        Higher values are better.
    losses
        Lower values are better.
    value_range
        The lowest and highest values possible.
    missing
        Count a gap against whichever limit is being taken. Without this, a gap is an error.
    scoring
        wins: compare by the share won minus the share lost. Or, for predictions, a score such as recall.
    preferences
        A column of the challenger's verdicts against the baseline: win, tie or loss, or 1, 0.5 or 0.
    approximate
        Make the verdict and the exit status follow the paired t limits. They are no guarantee.
    allow_undecided
        Exit with 0 if undecided, so that only a regression that is shown fails. Gaps count against the challenger.
    positive_class
        For predictions: the class that recall and the like are about.
    error_scale
        For predicted numbers: the largest error that counts.
    human
        The column of human labels, on a random part of the rows; --metric names the judge's. The gain is then in the
        human's score.
    human_file
        A table that holds the labels, matched with the results by id and candidate.
    judge_weight
        How much the judge counts, from 0 to 1, fixed before the labels are seen. By default 0.5, and less where its
        scores vary little.
    confidence_level
        The probability with which all the limits hold together.
    candidates_tried
        How many candidates were tried, the baseline among them, if some are not in the files. It pays only for changes
        written before any result was seen; a change that was tuned on these examples needs fresh ones.
    anytime
        Make the limits hold at every look at growing results, so that you may stop at the first verdict.
    macro
        A column, or a pattern in the id: compare the equally weighted means over its values, such as tasks.
    random_state
        It is recorded. Of the limits on a mean or on wins, only --human uses random numbers.
    baseline
        The candidate to beat. All others are challengers, and the best observed one is compared.
    tolerance
        How much worse is still "no worse", in the results' units: 0.01 is one point of accuracy.
    comparison_share
        The part of the failure probability for the slices of --by.
    json
        Print JSON instead of text.
    markdown
        Print Markdown, for a pull request.
    out
        Write the certificate file here.
    report
        Write a report page (HTML) here.
    """
    named_score = None if scoring == WINS else scoring
    score_options = ScoreOptions(scoring=named_score, positive_class=positive_class, error_scale=error_scale)
    if not losses and (named_score or asks_for_scores(score_options) or preferences is not None):
        scores = True  # Each score knows its own direction, and so does a verdict.
    if scoring == WINS and files and not (scores or losses):
        raise InputError(
            "Say which way wins, with --scores (higher) or --losses (lower). If a column holds the verdicts, "
            "such as win, tie and loss, name it with --preferences COLUMN."
        )
    check_inputs("compare", files, scores=scores, losses=losses)
    check_outputs([out, report], [*files, human_file])
    check_human(human, human_file, reading)
    check_format(json=json, markdown=markdown)
    options = replace(read_options(reading, macro), numeric_predictions=holds_numbers(score_options))
    metric = Metric(scores, value_range, missing, preferences=preferences is not None)
    least_candidates = 1 if metric.preferences else 2
    table = read_results(
        files,
        with_preferences(options, preferences),
        metric,
        least_candidates=least_candidates,
        offers_labels=human is None and human_file is None,
    )
    result = comparison.compare(
        table,
        baseline=baseline,
        tolerance=tolerance,
        confidence_level=confidence_level,
        by=reading.by if reading and macro else None,
        macro=macro,
        candidates_tried=candidates_tried,
        scoring=scoring,
        positive_class=positive_class,
        error_scale=error_scale,
        human=human,
        human_file=human_file,
        judge_weight=judge_weight,
        anytime=anytime,
        approximate=approximate,
        allow_undecided=allow_undecided,
        comparison_share=comparison_share,
        random_state=random_state,
    )
    if out is not None:
        result.to_json(out)
    if report is not None:
        result.report(report)
    sys.stdout.write(result.to_json() if json else result.to_markdown() if markdown else f"{result}\n")
    if result.verdict == "worse" or result.failed_slices:
        return SHOWN_WORSE
    return 0 if result.passed else NOT_SHOWN_TO_PASS
