"""`riskcert rank`."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from riskcert import ranking
from riskcert.cli.reading import MOST_USED, Reading
from riskcert.cli.results import GUARANTEE, OUTPUT, PREDICTIONS, check_format, check_inputs, check_outputs, read_options
from riskcert.data.metric import Metric
from riskcert.ranking.api import slices_refused
from riskcert.readers.reading import read_results
from riskcert.selection.prediction_table import asks_for_scores, holds_numbers
from riskcert.selection.settings import Settings


@Parameter(name="*", group=Group("Reading"))
@dataclass(frozen=True, kw_only=True)
class RankReading(Reading):
    """A ranking takes neither slices nor means. The help omits their options, and whoever gives one is told why."""

    by: Annotated[str | None, Parameter(show=False)] = None
    n_examples: Annotated[int | None, Parameter(show=False)] = None
    binary: Annotated[bool, Parameter(show=False)] = False


def rank(
    *files: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    scores: Annotated[bool, MOST_USED] = False,
    losses: Annotated[bool, MOST_USED] = False,
    value_range: Annotated[tuple[float, float], MOST_USED] = (0, 1),
    missing: Annotated[Literal["worst"] | None, MOST_USED] = None,
    confidence_level: Annotated[float, MOST_USED] = 0.95,
    scoring: Annotated[str | None, PREDICTIONS] = None,
    positive_class: Annotated[str | None, PREDICTIONS] = None,
    error_scale: Annotated[float | None, PREDICTIONS] = None,
    candidates_tried: Annotated[int | None, GUARANTEE] = None,
    macro: Annotated[str | None, GUARANTEE] = None,
    markdown: Annotated[bool, OUTPUT] = False,
    json: Annotated[bool, OUTPUT] = False,
    out: Annotated[Path | None, OUTPUT] = None,
    report: Annotated[Path | None, OUTPUT] = None,
    export: Annotated[Path | None, OUTPUT] = None,
    reading: RankReading | None = None,
) -> int:
    """Give every candidate limits on its score and a range of ranks, all holding together.

    For example: `riskcert rank results.csv --scores --report leaderboard.html`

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
        Count a gap against each claim. Without this, a gap is an error.
    confidence_level
        The probability with which all the limits, ranks and pairs hold together.
    scoring
        With --label-column, and in place of --scores: one of the scores that `riskcert select` takes, such as f1.
    positive_class
        The class that precision, recall, f1 and roc_auc refer to. By default 1, if the other is 0 or -1.
    error_scale
        The size at which an error is clipped, in the target's units.
    candidates_tried
        How many candidates were tried, if some are not in the files. The ranks are among those that are.
    macro
        A column, or a pattern in the id: rank by the equally weighted mean over its values, such as tasks.
    markdown
        Print Markdown instead of text.
    json
        Print JSON instead of text.
    out
        Write the certificate file here.
    report
        Write a page (HTML) here, with a plot of the limits and a grid of the pairs.
    export
        Write the table (CSV) here.
    """
    shared: dict[str, Any] = {
        "confidence_level": confidence_level,
        "candidates_tried": candidates_tried,
        "macro": macro,
        "scoring": scoring,
        "positive_class": positive_class,
        "error_scale": error_scale,
    }
    settings = Settings(**shared)  # Bad options are refused before a large file is read.
    if not losses and (scoring or asks_for_scores(settings)):
        scores = True  # Each score knows its own direction.
    check_inputs("rank", files, scores=scores, losses=losses)
    check_outputs([out, report, export], files)
    check_format(json=json, markdown=markdown)
    if reading is not None and reading.by not in (None, macro):
        raise slices_refused()
    options = replace(read_options(reading, macro), numeric_predictions=holds_numbers(settings))
    table = read_results(files, options, Metric(scores, value_range, missing), least_candidates=2)
    board = ranking.rank(table, **shared)
    if out is not None:
        board.to_json(out)
    if report is not None:
        board.report(report)
    if export is not None:
        board.to_csv(export)
    if json:
        sys.stdout.write(board.to_json())
    else:
        sys.stdout.write(board.to_markdown() if markdown else f"{board}\n")
    return 0
