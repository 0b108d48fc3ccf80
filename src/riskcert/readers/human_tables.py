"""A table of human labels as losses. Most of its cells may be empty, so its columns' roles follow the judge's table."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError, spelled
from riskcert.questions import without_answers
from riskcert.readers.columns import Roles, condition, rows_wanted
from riskcert.readers.following import results_from_tables
from riskcert.readers.guessing import find_roles
from riskcert.readers.rows import chosen
from riskcert.tables.cells import listed, shown, tidy
from riskcert.tables.column_names import REPEAT, TASK, plain
from riskcert.tables.formats import open_table
from riskcert.tables.frames import table_of_frame
from riskcert.tables.options import ReadOptions
from riskcert.tables.recorded import open_as_recorded
from riskcert.tables.sources import find_sources
from riskcert.tables.summary_rows import refuse_summaries_in_frame
from riskcert.tables.table import Table

_LABELLER = re.compile(r"(annotator|rater|labell?er|reviewer|person|worker)(_(id|name))?")


def from_file(
    path: str | os.PathLike[str],
    column: str | None,
    judged: LossTable,
    scoring: Metric,
    recorded: Mapping[str, Any] | None = None,
) -> tuple[LossTable, dict[str, Any]]:
    """The labels, and the record of their file. `recorded` is such a record, which is followed."""
    sources = find_sources([path])
    if len(sources) != 1:
        raise InputError(f"{spelled('human_file')} names {len(sources):,} files. Put the labels into one table.")
    (source,) = sources
    options = ReadOptions(metric=column)
    try:
        if recorded is None:
            table = open_table(source, options)
            roles = _roles(table, column, judged, scoring)
        else:
            table = open_as_recorded(source, options, recorded)
            options = replace(options, where=_conditions(table, column, judged))
            roles = Roles.recorded(recorded["columns"], table, options)
        labels = _labels(table, roles, judged, scoring)
    except InputError as error:
        cause = without_answers(error).replace("--metric names", f"{spelled('human')} names")
        raise InputError(
            f"The human labels cannot be read. {cause} Options for reading, except those that choose rows, apply only "
            "to the judge's scores, so make any change in the labels' file itself."
        ) from None
    source.check_unchanged()
    record = {"name": source.recorded, "sha256": source.sha256(), **table.how, "columns": roles.record(table)}
    only = "".join(f"; only rows {condition(name, wanted)}" for name, wanted in roles.keep.items())
    note = f"Human labels: {listed(roles.values, 3)} of {source.recorded}, matched by {listed(_keys(roles))}{only}."
    return replace(labels, notes=(note, *table.notes)), record


def from_frame(frame: Any, judged: LossTable, scoring: Metric) -> LossTable:
    """From a column of labels for each candidate, and perhaps one of ids."""
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    refuse_summaries_in_frame(frame)
    table = table_of_frame(frame, name="human")
    # A lone column can only be the lone candidate's, whatever it is called.
    is_lone = len(table.own_names) == len(judged.names) == 1
    column = next(iter(table.own_names)) if is_lone else None
    if column is None and len(judged.names) == 1 and "human" in table.columns:
        column = "human"
    return _labels(table, _roles(table, column, judged, scoring), judged, scoring)


def _keys(roles: Roles) -> list[str]:
    return [*roles.ids, *roles.candidates]


def _labels(table: Table, roles: Roles, judged: LossTable, scoring: Metric) -> LossTable:
    if roles.candidates and not roles.ids:
        raise InputError(f"{table.name} has no column of ids. Add the one that the judge's scores have.")
    _refuse_mixed_labels(table, roles)
    # The mean of an example's labels is its label, however many people gave one.
    labels = results_from_tables([table], [replace(roles, repeats="mean")], ReadOptions(), scoring)
    is_for_the_only = len(labels.names) == len(judged.names) == 1 and not roles.candidates
    return replace(labels, names=judged.names) if is_for_the_only else labels


def _refuse_mixed_labels(table: Table, roles: Roles) -> None:
    """Rows with one id may hold labels for several systems or settings, whose mean is the score of none of them."""
    of_repeats = [name for name in roles.unused if _LABELLER.fullmatch(plain(name)) or REPEAT.fullmatch(plain(name))]
    others = [name for name in roles.unused if name not in (*of_repeats, *roles.blank, *table.index_columns)]
    if not roles.ids or not others:
        return
    keys = [*_keys(roles), *of_repeats]
    parts = [chosen(table, chunk, roles).frame.select(*keys, *others) for chunk in table.chunks(table.columns)]
    rows = pl.concat(parts, how="vertical_relaxed")
    n_keys = rows.n_unique(keys)
    for name in others:
        if rows.n_unique([*keys, name]) > n_keys:
            raise InputError(
                f"In {table.name}, rows with the same {listed(keys)} differ in column {shown(name)}, so they may be "
                "labels for different answers. Keep only the labels for these results. If they are all for one "
                "answer, delete that column, or add a column 'annotator' that tells the rows apart."
            )


def _roles(table: Table, column: str | None, judged: LossTable, scoring: Metric) -> Roles:
    """Columns that name the judge's examples and candidates do so here too. Only what they leave open is guessed."""
    known = _recorded_columns(judged)
    ids = list(known.get("id_column", ()))
    if ids and known.get("task_column") not in (None, *ids):
        ids.insert(0, known["task_column"])
    options = ReadOptions(
        id_column=_if_present(ids, table),
        candidate_column=_if_present(known.get("candidate_column", ()), table),
        metric=column,
        candidates=() if column else _columns_of_candidates(table, judged),
        where=_conditions(table, column, judged),
    )
    _, roles = find_roles(table, options, scoring)
    if not roles.values or roles.keep != rows_wanted(table, options.where):
        raise InputError(f"{table.name} needs the labels in a column of their own; it has {listed(table.columns)}.")
    return roles


def _conditions(table: Table, column: str | None, judged: LossTable) -> tuple[str, ...]:
    """The conditions that chose the judge's rows, as far as the labels have their columns.

    Tasks and settings often share their ids, so the ids alone would let the labels for one pass for another's.
    """
    # Logs have no columns, so only the option says which task was read.
    tasks = judged.evidence.get("reading", {}).get("task", ())
    wanted = {plain(name): tasks for name in table.columns if TASK.fullmatch(plain(name))}
    wanted |= {plain(name): values for name, values in judged.conditions}
    # Labels must never be chosen by their own values.
    for name in [column] if column else judged.names:
        wanted.pop(plain(str(name)), None)
    return tuple(f"{name}={value}" for name in table.columns for value in wanted.get(plain(name), ()))


def _recorded_columns(judged: LossTable) -> Mapping[str, Any]:
    """The roles in the judge's first file, or in its frame. Logs have none."""
    files = judged.evidence.get("files")
    source: Mapping[str, Any] = files[0] if files else judged.evidence
    return dict(source.get("columns", {}))


def _if_present(columns: Sequence[str], table: Table) -> tuple[str, ...]:
    return tuple(columns) if set(columns) <= set(table.columns) else ()


def _columns_of_candidates(table: Table, judged: LossTable) -> tuple[str, ...]:
    names = [tidy(str(name)) for name in judged.names]
    found = tuple(name for name in names if name in table.columns)
    if not found:
        raise InputError(
            f"{table.name} has the columns {listed(table.columns)}, and none is named after a candidate: "
            f"{listed(names)}. Give each candidate's labels its name; or, in a file, name their column with "
            f"{spelled('human')}."
        )
    return found
