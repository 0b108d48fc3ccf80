"""Frames and Dask collections given to `select`, read by the same rules as files."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import polars as pl

from riskcert.certificate import Certificate
from riskcert.data.groups import Twins, merged_codes
from riskcert.data.loss_table import Block, LossTable, Units
from riskcert.data.metric import Metric
from riskcert.data.sums import Sums, sums_of
from riskcert.errors import InputError, MisreadError
from riskcert.questions import Question
from riskcert.readers import audit, doubts, upgrade
from riskcert.readers.columns import Roles, column_or_pattern, describe
from riskcert.readers.guessing import find_roles
from riskcert.readers.outcome import results_from_totals
from riskcert.readers.question_texts import questions_in
from riskcert.readers.summaries import summary_signs
from riskcert.readers.wide import Spread, in_turn, wide_totals
from riskcert.tables.cells import labels_of, listed
from riskcert.tables.fields import named_whole
from riskcert.tables.frames import NAME, table_of_frame
from riskcert.tables.options import ReadOptions
from riskcert.tables.recorded import frame_as_recorded
from riskcert.tables.summary_rows import refuse_summaries_in_frame
from riskcert.tables.table import ColumnarTable

_GROUPS, _BY = "(groups)", "(by)"
_ADVICE = " In Python, options of reading go to riskcert.read(frame, ...), whose result select takes."
_AT_ONCE = 16  # partitions whose cells may be on this machine together


class _Labels:
    """`groups` and `by`, each a column, a pattern or a label for each row. Labels become columns of codes."""

    def __init__(self, groups: Any, by: Any, n_rows: Callable[[], int]) -> None:
        self.columns: dict[str, Any] = {}
        self.slices: dict[str, Any] | None = None
        self.twins: Twins | None = None
        if not isinstance(groups, str | None):
            self.columns[_GROUPS], _, self.twins = merged_codes(groups, n_rows())
            groups = _GROUPS
        if not isinstance(by, str | None):
            self.columns[_BY], names, twins = merged_codes(by, n_rows(), "by")
            self.twins = self.twins or twins
            self.slices, by = {str(code): name for code, name in enumerate(names)}, _BY
        self.options = ReadOptions(groups=groups, by=by)

    def applied(self, table: LossTable) -> LossTable:
        """The table with its slices under the user's own labels. Of several spellings, it knows only one."""
        if self.slices is not None:
            codes = {label: table.slice_codes[text] for text, label in self.slices.items() if text in table.slice_codes}
            table = replace(table, slice_codes=codes)
        return table.respelled(self.twins)


def _advised(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except Question as question:
        raise Question(question.seen + _ADVICE, question.answers) from None


def _guessed_roles(frame: ColumnarTable, options: ReadOptions, scoring: Metric) -> Roles:
    doubts.refuse_search_results(frame)
    survey, roles = find_roles(frame, options, scoring)
    if roles.candidates:
        raise InputError(
            f"The frame names candidates in {listed(roles.candidates)}, but select takes a column for each. Read it "
            "first: select(riskcert.read(frame, higher_is_better=...))."
        )
    signs = summary_signs(survey, roles)
    if len(signs) > 1:
        raise Question(f"The frame looks like a summary of means, by its columns {listed(signs)}. Give n_examples.")
    doubts.ask_about_orientation(survey, roles)
    doubts.ask_about_results(survey, roles, are_candidates=True)
    return roles


def _recorded_roles(
    frame: ColumnarTable, options: ReadOptions, scoring: Metric, certificates: Sequence[Certificate]
) -> Roles:
    record = certificates[0].evidence.get("columns")
    if record is None:
        return upgrade.roles_in_frame(frame, options, scoring, certificates)
    roles = Roles.recorded(record, frame, options)
    roles.groups, roles.by = (column_or_pattern(frame, given, "groups") for given in (options.groups, options.by))
    return roles


def _checked_roles(
    first: ColumnarTable,
    parts: Sequence[Any],
    options: ReadOptions,
    scoring: Metric,
    spread: Spread,
    certificates: Sequence[Certificate],
) -> Roles:
    if certificates:
        roles = _recorded_roles(first, options, scoring, certificates)
    else:
        roles = _advised(lambda: _guessed_roles(first, options, scoring))
    roles.values = [name for name in roles.values if name in first.own_names]
    if not roles.values:
        raise InputError("The frame has no column of results. Give it a column of numbers for each candidate.")
    whole = audit.WholeTable([first], [roles], options, scoring, spread, parts)
    if not certificates:
        _advised(lambda: audit.ask(whole))
        return roles
    try:
        audit.refuse_misreading(whole)
    except Question as question:
        raise MisreadError(question.seen) from None
    return roles


def _results(
    first: ColumnarTable,
    parts: Sequence[Any],
    labels: _Labels,
    scoring: Metric,
    spread: Spread,
    certificates: Sequence[Certificate],
    bare: bool = False,
) -> LossTable:
    options = labels.options
    if bare:
        roles = Roles(list(first.own_names), groups=options.groups, by=options.by)
    else:
        roles = _checked_roles(first, parts, options, scoring, spread, certificates)
    record = {"columns": roles.record(first)} if roles.ids or roles.unused else {}
    names: Sequence[Any] = range(len(roles.values)) if bare else [first.own_names[name] for name in roles.values]
    notes = describe(roles, names) if roles.ids or roles.unused else []
    # The partitions of a Dask frame are not on this machine.
    read_questions = partial(questions_in, parts, [roles], ()) if spread is in_turn else None

    def scored(column: str | None, scoring: Metric) -> LossTable:
        if column is not None:
            raise InputError(f"A frame with a column for each candidate has no metric {column!r}.{_ADVICE}")
        totals = _advised(lambda: wide_totals(parts, roles, scoring, spread))
        table = labels.applied(results_from_totals(totals, names, roles, scoring, notes))
        return replace(table, read_other=scored, read_questions=read_questions, evidence=record)

    return scored(None, scoring)


def results_from_frame(
    frame: Any, scoring: Metric, groups: Any, by: Any, certificates: Sequence[Certificate] = ()
) -> LossTable:
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    if certificates:
        upgrade.check_certified_frame(frame, certificates)
    else:
        refuse_summaries_in_frame(frame)
    labels = _Labels(groups, by, lambda: table_of_frame(frame).height)
    if certificates:
        table = frame_as_recorded(frame, labels.columns, certificates[0].evidence.get("columns", {}))
    else:
        table = table_of_frame(frame, labels.columns, whole=named_whole(labels.options))
    if isinstance(by, str) and by in table.own_names and table.height:
        # Slices are known by the frame's own values, not by their text.
        column = table.fetch([table.positions[by]], 0, table.height).to_series().unique(maintain_order=True)
        labels.slices = dict(zip(labels_of(column), column, strict=True))
    return _results(table, [table], labels, scoring, in_turn, certificates)


def _values(chunk: Any) -> Any:
    return np.ma.filled(chunk.astype(float), np.nan) if isinstance(chunk, np.ma.MaskedArray) else chunk


def _chunk_sums(part: Sequence[Any], scoring: Metric) -> Iterator[Sums]:
    chunk, top = part
    if len(chunk):
        values = np.asarray(_values(chunk))
        sums = sums_of(values, scoring, lambda row, column: f"Row {top + row}, column {column}")
        yield sums.with_squares(values, scoring)


def _chunk_itself(chunk: Any) -> Iterator[Any]:
    if len(chunk):
        yield np.asarray(_values(chunk))


def _partition(content: Any, extra: dict[str, Any], number: int) -> ColumnarTable:
    # Each partition numbers its rows afresh, so an index without a name says nothing about them.
    return table_of_frame(_values(content), extra, f"{NAME}'s partition {number}", only_named_index=True)


def results_from_dask(
    data: Any, scoring: Metric, groups: Any, by: Any, certificates: Sequence[Certificate] = ()
) -> LossTable:
    if hasattr(data, "chunks"):
        return _from_dask_array(data, scoring, groups, by, certificates)
    return _from_dask_frame(data, scoring, groups, by, certificates)


def _from_dask_frame(
    frame: Any, scoring: Metric, groups: Any, by: Any, certificates: Sequence[Certificate]
) -> LossTable:
    from dask.base import compute
    from dask.delayed import delayed

    pieces = frame.to_delayed()
    # Counting the rows takes a pass over the frame, and only labels that are given row by row need the counts.
    if isinstance(groups, str | None) and isinstance(by, str | None):
        heights = [0 for _ in pieces]
    else:
        heights = list(compute(*map(delayed(len), pieces)))
    labels = _Labels(groups, by, lambda: sum(heights))
    return _from_partitions(pieces, heights, labels, scoring, certificates)


def _from_dask_array(
    array: Any, scoring: Metric, groups: Any, by: Any, certificates: Sequence[Certificate]
) -> LossTable:
    matrix = _in_whole_rows(array)
    pieces = list(matrix.to_delayed().ravel())
    heights = matrix.chunks[0]
    if not sum(heights):
        raise InputError("The results have no rows.")
    if groups is None and by is None:
        return _from_unlabelled_chunks(pieces, heights, matrix.shape[1], scoring)
    if isinstance(groups, str) or isinstance(by, str):
        raise InputError("An array has no named columns: groups and by must give a label for each row.")
    labels = _Labels(groups, by, lambda: sum(heights))
    return _from_partitions(pieces, heights, labels, scoring, certificates, bare=True)


def _in_whole_rows(array: Any) -> Any:
    """A Dask array as a matrix whose chunks have known heights and every column."""
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or array.size == 0:
        raise InputError(f"The results must be a table of numbers; got shape {array.shape} and type {array.dtype}.")
    if np.isnan(array.size):
        array = array.copy().compute_chunk_sizes()
    if array.ndim == 1:
        array = array[:, None]
    return array.rechunk({1: -1})


def _from_unlabelled_chunks(pieces: Sequence[Any], heights: Sequence[int], width: int, scoring: Metric) -> LossTable:
    """Without groups or slices, the workers send only their chunks' sums."""
    from riskcert.readers.cluster import on_dask

    tops = list(accumulate(heights, initial=0))

    def scored(column: str | None, scoring: Metric) -> LossTable:
        def blocks(labelled: bool) -> Iterator[Block]:
            for values in on_dask(_chunk_itself, pieces, _AT_ONCE):
                yield from LossTable.of(values, scoring=scoring).blocks()

        if column is not None:
            raise InputError(f"An array holds one metric, so it has no {column!r}. Give a long table or logs.")
        parts = [[piece, top] for piece, top in zip(pieces, tops, strict=False)]
        sums = reduce(Sums.__add__, on_dask(partial(_chunk_sums, scoring=scoring), parts))
        return LossTable(**vars(sums), names=range(width), scoring=scoring, units=Units(blocks), read_other=scored)

    return scored(None, scoring)


def _from_partitions(
    pieces: Sequence[Any],
    heights: Sequence[int],
    labels: _Labels,
    scoring: Metric,
    certificates: Sequence[Certificate],
    bare: bool = False,
) -> LossTable:
    """Each piece is read as a table with its own rows' labels. In `bare` pieces, every column is a candidate."""
    from dask.delayed import delayed

    from riskcert.readers.cluster import on_dask

    spans = pairwise(accumulate(heights, initial=0))
    parts = []
    for number, (piece, (top, end)) in enumerate(zip(pieces, spans, strict=True)):
        own_labels = {name: codes[top:end] for name, codes in labels.columns.items()}
        parts.append(delayed(_partition)(piece, own_labels, number))
    # Only the first rows of the first partition that has any come to this machine.
    heads = (head for part in parts for head in on_dask(_head, [part]))
    first = next(heads, None)
    if first is None:
        raise InputError("The results have no rows.")
    return _results(first, parts, labels, scoring, partial(on_dask, at_once=_AT_ONCE), certificates, bare)


def _head(table: ColumnarTable) -> Iterator[ColumnarTable]:
    if table.height:
        head = table_of_frame(table.head)
        head.own_names = table.own_names
        yield head
