"""Rows that sum up the others, where a reader of text does not meet them: in typed tables, and among the first rows.

The rules are those of `closing_rows` and `sheets`. Only a corner of a table is looked at, unless it raises a suspicion.
"""

from collections.abc import Iterator
from typing import Any

import polars as pl

from riskcert.tables import cells, sheets
from riskcert.tables.closing_rows import SummariesAmongRowsError, count_closing_rows
from riskcert.tables.frames import table_of_frame
from riskcert.tables.table import Chunk, ColumnarTable, Table

_ROWS = 2**14
_FIRST_COLUMNS, _LAST_COLUMNS = 16, 4  # Ids stand first, or last if they were an index.
_FEWEST_ROWS = 10
_MOST_STRAYS = 3


def _outer_columns(table: Table) -> list[str]:
    return list(dict.fromkeys([*table.columns[:_FIRST_COLUMNS], *table.columns[-_LAST_COLUMNS:]]))


def _every_row(table: Table) -> Iterator[pl.DataFrame]:
    return (chunk.frame for chunk in table.chunks(_outer_columns(table)))


def leave_out_closing_rows(table: ColumnarTable, known: int | None = None) -> None:
    """Shorten the table by the rows that close it. `known` is their number, if a certificate records it."""
    if known == 0 or not table.height or not table.columns:
        table.how["summary_rows"] = 0
        return
    start = max(table.height - _ROWS, 0)
    numbers = range(start + table.first_row, table.height + table.first_row)
    last = Chunk(table.rectangle(_outer_columns(table), start, table.height), numbers)
    kept = sheets.without_totals(table, last, known, lambda: _every_row(table))
    table.height = start + len(kept.rows)


def refuse_leading_summaries(table: Table) -> None:
    """A row that would be left out at the end must not count as an example at the top, or where sorting put it."""
    first = _first_rows(table)
    if first.height < _FEWEST_ROWS:
        return
    for rows in _with_suspects_last(first):
        if count_closing_rows(rows, lambda: _every_row(table), table.decimal):
            raise SummariesAmongRowsError(
                f"{table.name} has a row that sums up the others among its examples: {cells.listed(rows.row(-1), 4)}. "
                "Put such rows last; or, if it is an example, give it an id like the others."
            )


def _first_rows(table: Table) -> pl.DataFrame:
    if isinstance(table, ColumnarTable):
        return table.rectangle(_outer_columns(table), 0, min(table.height, _ROWS))
    return table.head[_outer_columns(table)].head(_ROWS)


def _with_suspects_last(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """The rows from the bottom up; then, for each column in which only a few lack a digit, with those few last."""
    yield rows.reverse()
    for column in rows:
        if column.dtype.is_numeric():
            continue
        is_stray = ~cells.as_text(column).str.contains(r"\d").fill_null(True)
        if 0 < is_stray.sum() <= _MOST_STRAYS:
            yield pl.concat([rows.filter(~is_stray), rows.filter(is_stray)])


def refuse_summaries_in_frame(frame: Any) -> None:
    """A frame is not shortened, since labels and other metrics are matched with its rows by position."""
    index: Any = getattr(frame, "index", None)
    has_bare_labels = getattr(index, "names", None) == [None] and index.dtype.kind == "O"
    table = table_of_frame(frame, {"(index)": index.to_series()} if has_bare_labels else {})
    height = table.height
    leave_out_closing_rows(table)
    if table.height < height:
        raise SummariesAmongRowsError(
            f"{table.name} ends in rows that sum up the others, from row {table.height:,} on. They are no examples: "
            f"give frame[:{table.height}]."
        )
    refuse_leading_summaries(table)
