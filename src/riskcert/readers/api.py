"""Reading results from Python."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError, spelled
from riskcert.readers.answering import read_or_ask
from riskcert.readers.deciding import decided_roles, results_by_roles
from riskcert.readers.reading import read_results
from riskcert.tables.fields import named_whole
from riskcert.tables.frames import NAME, table_of_frame
from riskcert.tables.options import Layout, ReadOptions
from riskcert.tables.summary_rows import refuse_summaries_in_frame


def read(
    data: Any,
    *,
    higher_is_better: bool,
    value_range: tuple[float, float] = (0.0, 1.0),
    missing: Literal["worst"] | None = None,
    layout: Layout = "auto",
    id_column: str | Sequence[str] = (),
    candidate_column: str | Sequence[str] = (),
    candidates: str | Sequence[str] = (),
    label_column: str | None = None,
    numeric_predictions: bool = False,
    spellings: Literal["apart", "merged"] | None = None,
    ignore: str | Sequence[str] = (),
    metric: str | None = None,
    preferences: str | None = None,
    task: str | Sequence[str] = (),
    pool_tasks: bool = False,
    where: str | Sequence[str] = (),
    repeats: str | None = None,
    match_by_order: bool = False,
    groups: str | None = None,
    by: str | None = None,
    n_examples: int | None = None,
    binary: bool = False,
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    records: str | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> LossTable:
    """Read per-example results from tables or evaluation logs, for `riskcert.select`.

    Parameters
    ----------
    data : path, sequence of paths, data frame, or mapping of columns
        CSV, TSV, Parquet, JSON Lines, JSON, xlsx or npy files, perhaps gzipped; logs of lm-evaluation-harness, Inspect,
        promptfoo, SWE-bench or EvalPlus; folders of them; or a pandas or polars frame in any layout. A mapping of
        frames is read as files of those names would be.
    higher_is_better : bool
        True for scores, False for losses.
    value_range : (float, float)
        The lowest and highest values that a result could take, known in advance.
    missing : "worst", optional
        Counts gaps as the worst value. Without it, a gap is an error.
    layout : {"auto", "wide", "transposed", "long", "means"}
        A column for each candidate; a row for each candidate; a row for each example and candidate; or mean results.
    id_column, candidate_column : str or sequence of str
        The columns that name the example and, in a long table, the candidate. In logs, a field that identifies the
        question; and "task", which makes the tasks the candidates.
    candidates : str or sequence of str
        States the candidates: columns, names in a column, files, folders of runs, or sheets. Name all that were
        compared, since the guarantee must pay for each.
    label_column : str, optional
        The true classes. The other columns are then predictions.
    numeric_predictions : bool
        The predictions are scores or amounts, not classes: for `select` with `scoring="roc_auc"` or an error.
    spellings : {"apart", "merged"}, optional
        Whether classes that differ only in case or spacing, such as "a" and "A", are two or one.
    ignore : str or sequence of str
        Columns, or fields of a log's samples, to leave out.
        Never list a candidate that lost: the guarantee must pay for all that were compared.
    metric : str, optional
        The column, metric or scorer to use, where there are several.
    preferences : str, optional
        In place of `metric`, for `compare`: a column of the challenger's verdicts, as win, tie or loss, or 1, 0.5 or 0.
    task : str or sequence of str
        The task to use, where there are several. Naming more than one pools them.
    pool_tasks : bool
        Pools all the tasks.
    where : str or sequence of str
        Reads only some rows: "type=match" those with that value, and "human" those with any value in that column. The
        claim is then about such rows.
    repeats : {"mean", "pass@K", "pass^K"}, optional
        What an example's repeated results count as: their mean; whether any of K tries passes; or whether all K do.
        Without it they are averaged, unless a log states another rule.
    match_by_order : bool
        Matches the candidates' rows by their order, where they have no ids.
    groups : str, optional
        Makes the group the unit: a column, or a regular expression whose first bracket finds the group in the id.
    by : str, optional
        A column or such a pattern, for a certificate on each slice.
    n_examples : int, optional
        For means: the number of examples behind each.
    binary : bool
        For means: states that every result behind them is 0 or 1.
    delimiter, decimal, encoding : str, optional
        For text files: the mark between fields, the decimal mark and the encoding.
    header_row : int, optional
        The number of the line that names the columns, counting from 1; 0 if there is none.
    sheet : str, optional
        The sheet of a workbook.
    records : str, optional
        For a JSON file: the path to its list of records, such as "results" or "run.cases".
    scheduler : str, optional
        The address of a Dask scheduler whose workers see the Parquet files at the same paths.
    progress : bool
        Whether a large input shows a progress bar, if standard error is a terminal.

    Returns
    -------
    LossTable
        The checked losses. Its `notes` say which columns were used.

    Raises
    ------
    InputError
        If the input is faulty or ambiguous. The message then gives the arguments to add for each reading.
    """
    if higher_is_better not in (True, False):
        raise InputError(f"higher_is_better must be True for scores or False for losses; got {higher_is_better!r}.")
    scoring = Metric(bool(higher_is_better), value_range, missing, preferences=preferences is not None)
    options = ReadOptions(**{name: value for name, value in locals().items() if hasattr(ReadOptions, name)})
    options = with_preferences(options, preferences)
    if isinstance(data, Mapping) and data and all(map(is_frame, data.values())):
        return from_frames(data, options, scoring)
    if hasattr(data, "columns") or isinstance(data, Mapping):
        return from_frames({NAME: data}, options, scoring)
    paths = [data] if isinstance(data, str | os.PathLike) or not hasattr(data, "__iter__") else list(data)
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(f"read takes paths or a data frame; got {type(data).__name__}. Give arrays to select itself.")
    return read_results(paths, options, scoring, progress=progress, offers_labels=True)


def is_frame(data: Any) -> bool:
    # To ask a lazy frame for its columns would resolve its schema.
    return isinstance(data, pl.LazyFrame) or hasattr(data, "columns")


def with_preferences(options: ReadOptions, column: str | None) -> ReadOptions:
    """A column of pairwise verdicts is read as the metric."""
    if column is None:
        return options
    if options.metric is not None or options.label_column is not None:
        raise InputError(
            f"{spelled('preferences')} names the column of results. Leave out {spelled('metric')} and "
            f"{spelled('label_column')}."
        )
    return replace(options, metric=column)


def from_frames(by_name: Mapping[Any, Any], options: ReadOptions, scoring: Metric) -> LossTable:
    frames = {str(name): each.collect() if isinstance(each, pl.LazyFrame) else each for name, each in by_name.items()}

    def read_tables(options: ReadOptions, scoring: Metric) -> LossTable:
        tables = [table_of_frame(frame, name=name, whole=named_whole(options)) for name, frame in frames.items()]
        found = decided_roles(tables, options, scoring)
        if found[0].layout in ("wide", "long"):
            for frame in frames.values():
                refuse_summaries_in_frame(frame)
        return replace(results_by_roles(tables, found, options, scoring), sliced_by=options.by)

    size = sum(8 * whole.height * len(whole.columns) for whole in map(table_of_frame, frames.values()))
    return read_or_ask(read_tables, options, scoring, size=size, offers_labels=True)
