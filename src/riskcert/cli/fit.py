"""`riskcert fit`."""

import sys
import warnings
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from riskcert.certificate import to_json
from riskcert.certificate.json_form import headline
from riskcert.certificate.wording import printable
from riskcert.cli.reading import MOST_USED, DataFormat
from riskcert.store.folder import CERTIFICATE, REPORT, check_destination

_COLUMNS = Parameter(group=Group("Columns", sort_key=3))
_ERRORS = Parameter(group=Group("Thresholds, costs and classes", sort_key=2))
_GUARANTEE = Parameter(group=Group("The model and its guarantee", sort_key=4))
_OUTPUT = Parameter(group=Group("Output", sort_key=5))


def fit(
    data: Path,
    /,
    *,
    target: Annotated[str, MOST_USED],
    out: Annotated[Path, MOST_USED],
    scoring: Annotated[list[str] | None, MOST_USED] = None,
    positive_class: Annotated[str | None, MOST_USED] = None,
    error_scale: Annotated[float | None, MOST_USED] = None,
    ignore: Annotated[list[str] | None, MOST_USED] = None,
    groups: Annotated[str | None, MOST_USED] = None,
    time: Annotated[str | None, _COLUMNS] = None,
    by: Annotated[list[str] | None, _COLUMNS] = None,
    categorical: Annotated[list[str] | None, _COLUMNS] = None,
    independent: Annotated[list[str] | None, _COLUMNS] = None,
    gaps: Annotated[list[str] | None, _COLUMNS, Parameter(allow_leading_hyphen=True)] = None,
    min_precision: Annotated[float | None, _ERRORS] = None,
    max_miss_rate: Annotated[float | None, _ERRORS] = None,
    max_false_positive_rate: Annotated[float | None, _ERRORS] = None,
    limit_each_slice: Annotated[bool, _ERRORS] = False,
    tune_threshold: Annotated[bool | None, _ERRORS, Parameter(negative="--no-tune-threshold")] = None,
    costs: Annotated[list[str] | None, _ERRORS, Parameter(allow_leading_hyphen=True)] = None,
    per_class: Annotated[bool, _ERRORS] = False,
    model: Annotated[Literal["search", "tree", "forest"], _GUARANTEE] = "search",
    holdout: Annotated[Path | None, _GUARANTEE] = None,
    prior_fraction: Annotated[float | None, _GUARANTEE] = None,
    real_repeats: Annotated[bool, _GUARANTEE] = False,
    confidence_level: Annotated[float, _GUARANTEE] = 0.95,
    random_state: Annotated[int | None, _GUARANTEE] = None,
    n_jobs: Annotated[int | None, _GUARANTEE] = None,
    json: Annotated[bool, _OUTPUT] = False,
    details: Annotated[bool, _OUTPUT] = False,
    progress: Annotated[bool | None, _OUTPUT, Parameter(negative="--no-progress")] = None,
    reading: DataFormat | None = None,
) -> int:
    """Fit a model to a table, certify it, and save it with its certificate and its report.

    For example: `riskcert fit loans.csv --target outcome --out model`

    Parameters
    ----------
    data
        The table: a row for each example. Text categories and gaps are fine.
    target
        The column to predict.
    out
        The folder to save in.
    groups
        A column that ties together rows that are not independent, such as a patient's. The group is then the unit.
    time
        A column of dates or other times. The earlier rows then train, and the latest certify. With --groups, no group
        does both.
    by
        Certify each value of this column too. With --ignore, it is not a feature. Repeat it for more.
    ignore
        A column not to predict from, such as an id. Repeat it for more.
    categorical
        A column whose numbers are only names. Repeat it for more.
    independent
        A column that looks as if it named subjects, rows or times, although the rows are drawn one by one from an
        unchanging source. It stays a feature. Repeat it for more.
    gaps
        A word that means a gap, in place of NA, null, ? and the like. Repeat it for more; '' leaves only blank cells.
    scoring
        What to certify: accuracy, precision, recall, f1, f1_macro, balanced_accuracy, roc_auc or, with --error-scale,
        neg_log_loss or neg_root_mean_squared_error. Repeat it for more; the first chooses the model.
    error_scale
        Predict a number, and certify the mean absolute error, in which no error counts as more than this. With
        --scoring neg_log_loss, predict classes, and let no row's log loss count as more than this.
    costs
        TRUE:PREDICTED=COST, such as bad:good=5. Repeat it for more; other mistakes cost 1.
    positive_class
        The class that is to be found, whose errors are misses.
    max_miss_rate
        Choose the threshold so that at most this share of the positive class is missed, such as 0.2.
    min_precision
        Choose the threshold so that the precision is at least this, such as 0.8.
    max_false_positive_rate
        Choose the threshold so that at most this share of the other class is flagged.
    limit_each_slice
        Make that limit hold for each value of --by.
    tune_threshold
        Tune the threshold on the training rows. It is the default for f1 and balanced_accuracy on two classes.
    per_class
        Certify the error rate on each class as well.
    model
        search tries linear, forest and boosted models; tree fits one small decision tree; forest a random forest.
    holdout
        A table of other rows to certify on. All of DATA then trains.
    prior_fraction
        The share of the rows that trains, and so does not certify.
    real_repeats
        Equal rows are separate cases, and each counts. Otherwise, copies beyond chance count once.
    confidence_level
        The probability with which all the claims hold together.
    random_state
        The seed; fresh unless given, and recorded. Keeping the best of several runs voids the guarantee.
    n_jobs
        How many fits run at once. By default one for each core, unless the table is small.
    json
        Print JSON instead of text.
    details
        Also show every part of the margin, and claims and notes that add nothing, in the text and in the report.
    progress
        Show a progress bar. By default, only on a terminal.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    check_destination(out)
    from riskcert.autofit import FitOptions, fit_table
    from riskcert.saving import save_certified

    options = FitOptions(**{field.name: given[field.name] for field in fields(FitOptions) if field.name in given})
    fitted = fit_table(data, options, (reading or DataFormat()).options())
    certificates = save_certified(fitted, out, details=details)
    for doubt in fitted.warnings:
        warnings.warn(doubt, stacklevel=1)
    if not json:
        summary_text = fitted.summary(details=details)
        sys.stdout.write(f"{summary_text}\n\nSaved in {printable(out)}, with {CERTIFICATE} and {REPORT}.\n")
        return 0
    summary = {
        "model": fitted.description,
        **headline(certificates[0]),
        **fitted.observations,
        "warnings": fitted.warnings,
    }
    sys.stdout.write(to_json(certificates, summary))
    return 0
