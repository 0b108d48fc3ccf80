"""JSON Lines and JSON documents, as a table."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from riskcert.errors import InputError
from riskcert.tables import json_records, json_summaries, json_text, limits, sheets
from riskcert.tables.cells import is_value, listed, shown, tidy
from riskcert.tables.fields import cell_text, leaves, lengths_of_lists
from riskcert.tables.json_records import ALIKE, ALL
from riskcert.tables.options import ReadOptions
from riskcert.tables.sources import Source
from riskcert.tables.table import CHUNK_CELLS, HEAD_CELLS, Chunk, Table
from riskcert.tables.text import Text

__all__ = ["JsonTable", "cell_text", "leaves"]

Record = tuple[int, dict[str, str | None]]
Numbered = Iterator[tuple[int, dict[str, Any]]]


def _holds_values(item: Any) -> bool:
    if isinstance(item, dict | list):
        return any(map(_holds_values, item.values() if isinstance(item, dict) else item))
    return is_value(item[:30]) and not item.isdigit() if isinstance(item, str) else item is not None


@dataclass
class _Keys:
    """The keys that some records have. Those in nested objects are joined by dots.

    Attributes
    ----------
    every : all of them, in the order in which they first appear.
    filled : those that some record has a value for.
    outer : those at the top of a record.
    of_lists : those that hold a list of values.
    """

    every: dict[str, Any] = field(default_factory=dict)
    filled: set[str] = field(default_factory=set)
    outer: set[str] = field(default_factory=set)
    of_lists: set[str] = field(default_factory=set)

    def of_columns(self) -> list[str]:
        """A null where other records have an object is no column of its own."""
        parents = {key.rpartition(".")[0] for key in self.every}
        return [key for key in self.every if key not in parents or key in self.filled]


def _keys_of_lists(whole: dict[str, Any]) -> Iterator[str]:
    return (key for key, value in leaves(whole) if isinstance(value, list) and _holds_values(value))


class JsonTable(Table):
    row_word = "line"

    def __init__(self, source: Source, options: ReadOptions, all_keys: bool = False) -> None:
        """The columns are the keys of the first records; with `all_keys`, of all of them."""
        self.name = source.name
        self.text = Text(source, options.encoding)
        self.options = options
        self.path = options.records
        self.header_row = options.header_row
        self.passed_over: dict[int, dict[str, Any]] = {}
        found = self._find_keys(all_keys)
        self.keys = found.of_columns()
        super().__init__(source.name, [cell_text(key) or "" for key in self.keys], options.decimal and ".")
        self.how = {"format": "json", "decimal": options.decimal, "records": self.path}
        if self.header_row is not None:
            self.how["header_row"] = self.header_row
        key_of = dict(zip(self.columns, self.keys, strict=True))
        self.nested = {name for name, key in key_of.items() if key not in found.outer}
        self.lists = [name for name, key in key_of.items() if key in found.of_lists]
        self.late: dict[str, None] = {}
        if self.path not in (ALL, ALIKE):
            self.note(f"{self.name}: read the records at {shown(self.path)}.")

    def _find_keys(self, in_all_records: bool) -> _Keys:
        keys = _Keys()
        cells_read = 0
        for count, (number, whole) in enumerate(self._objects()):
            record = self._record(number, whole)
            keys.every.update(record)
            keys.filled.update(key for key, value in record.items() if value is not None)
            keys.outer.update(whole)
            if count < sheets.LOOK_AHEAD:
                keys.of_lists.update(_keys_of_lists(whole))
            cells_read += len(record) + 1
            if cells_read > HEAD_CELLS and not in_all_records:
                break
        return keys

    def _top_values(self) -> Numbered:
        """The lines of JSON Lines, the items of an outer array, or the one object that is the whole file."""
        found: Iterator[tuple[int, Any]] = json_text.values(self.text, as_written=True)
        first = list(islice(found, 2))
        found = chain(first, found)
        if len(first) == 1 or (first and first[0][0] == first[1][0]):
            found, self.row_word = enumerate((value for _, value in found), 1), "record"
        if first and isinstance(first[0][1], list):
            found = self._under_header(found)
        for number, value in found:
            if not isinstance(value, dict):
                raise json_records.not_an_object(self.place(number), value)
            yield number, value

    def _under_header(self, rows: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
        """Rows that are written as lists have a header, or lack one, as the lines of a CSV file do."""
        first = list(islice(rows, sheets.LOOK_AHEAD))
        lines = [(n, [tidy(cell_text(cell) or "") for cell in row]) for n, row in first if isinstance(row, list)]
        lines = [(number, row) for number, row in lines if any(row)]
        self.header_row, names = sheets.find_header(self.name, lines, self.header_row, self.row_word)
        names = Table(self.name, names).columns
        for number, row in chain(first, rows):
            if number <= self.header_row:
                continue
            if not isinstance(row, list) or len(row) != len(names):
                raise InputError(f"{self.place(number)} is no list of {len(names):,} values. Give null for a gap.")
            yield number, dict(zip(names, row, strict=True))

    def _objects(self) -> Numbered:
        """The records. The first pass settles their `path`."""
        top = self._top_values()
        first = list(islice(top, sheets.LOOK_AHEAD))
        values = [value for _, value in first]
        found = None
        if self.path is None and values and len(values) < sheets.LOOK_AHEAD:
            found = json_records.find_records(self.name, values, holds_means=self.options.n_examples is not None)
        elif self.path not in (None, ALL, ALIKE) and values:
            found = json_records.records_at(self.name, values + [value for _, value in top], str(self.path))
        if found is None:
            self.path = self.path or ALIKE
            yield from self._like_lines(chain(first, top), values)
            return
        self.path, self.row_word = found.path, "record"
        if len(values) == 1 and self.options.n_examples is None:
            self._check_complete([json_records.around(values[0], found.path)], found.size, found.sample)
        yield from enumerate(found.records(), 1)

    def _like_lines(self, lines: Numbered, first: Sequence[dict[str, Any]]) -> Numbered:
        """The lines, less those that have no key in common with the records, such as a header or a summary."""
        keys = json_summaries.keys_of_records(first)
        unlike: dict[int, dict[str, Any]] = {}
        n_records = leading = before_last = 0
        for number, line in lines:
            if keys.isdisjoint(line) and line:
                unlike[number] = line
                if self.path == ALL:
                    yield number, line
                continue
            if not n_records:
                leading = len(unlike)
            n_records += 1
            before_last = len(unlike)
            yield number, line
        if not unlike:
            return
        records = [line for line in first if not keys.isdisjoint(line)]
        self._check_complete(list(unlike.values())[: sheets.LOOK_AHEAD], n_records, records)
        if self.options.records is None:
            self._check_are_no_examples(unlike, range(leading, before_last))
        self.passed_over = {} if self.path == ALL else unlike

    def _check_are_no_examples(self, unlike: dict[int, dict[str, Any]], between_records: range) -> None:
        """Passing over an example that failed would flatter the candidate, so any doubt is a question."""
        seen = set()
        for position, (number, line) in enumerate(unlike.items()):
            if position in between_records or frozenset(line) in seen or not json_summaries.describes_run(line):
                raise json_summaries.unlike_line(self.place(number), line, ALIKE, ALL)
            seen.add(frozenset(line))

    def _check_complete(self, summaries: Sequence[Any], n_records: int, first: Sequence[dict[str, Any]]) -> None:
        uniform = json_summaries.grades_are_uniform(first)
        overruled_by = self.path if self.options.records is None else None
        for summary in summaries:
            json_summaries.check_complete(self.name, summary, n_records, uniform, overruled_by)

    def _record(self, number: int, whole: dict[str, Any]) -> dict[str, str | None]:
        pairs = [(key, v if type(v) is str and v.isascii() else cell_text(v)) for key, v in leaves(whole)]
        record = dict(pairs)
        if len(record) < len(pairs):
            raise InputError(f"{self.place(number)} spells one key both with a dot and by nesting. Rename one.")
        return record

    def _check_late_keys(self, records: Sequence[Record]) -> None:
        known = set(self.keys)
        for number, record in records:
            for key in record.keys() - known:
                if is_value(record[key] or ""):
                    raise InputError(
                        f"{self.place(number)} has a value under {shown(key)}, which the first records lack, and "
                        "which may be a candidate's. Give that key in the first record too, with null for a gap."
                    )
                self.late[tidy(key)] = None

    def _every_row(self, columns: Sequence[str]) -> Iterator[tuple[Chunk, bool]]:
        """Each piece, and whether it is the last. That one has all columns, and enough rows to show what closes it."""
        keys = dict(zip(self.columns, self.keys, strict=True))
        records = ((number, self._record(number, whole)) for number, whole in self._objects())
        look_ahead = min(self.head_rows, 2 * limits.CLOSING_ROWS)
        batch = list(islice(records, self.head_rows))
        while batch:
            following = list(islice(records, look_ahead))
            if len(following) < look_ahead:
                batch, following = batch + following, []
            self._check_late_keys(batch)
            wanted = columns if following else self.columns
            found = (pl.Series(c, [record.get(keys[c]) for _, record in batch], pl.String) for c in wanted)
            frame = pl.DataFrame([lengths_of_lists(c) if c.name in self.counted_lists else c for c in found])
            rows = np.array([number for number, _ in batch])
            yield Chunk(sheets.with_points(frame, self.options.decimal), rows), not following
            batch = following + list(islice(records, max(CHUNK_CELLS // 8 // (len(self.columns) + 2), 20)))

    def chunks(self, columns: Sequence[str], numeric: Collection[str] = (), blanks: bool = False) -> Iterator[Chunk]:
        def every_row() -> Iterator[pl.DataFrame]:
            return (chunk.frame for chunk, _ in self._every_row(self.columns))

        for chunk, last in self._every_row(columns):
            if last:
                chunk = sheets.without_totals(self, chunk, self.options.summary_rows, every_row)
                self._note_the_rest()
            if len(chunk.rows):
                yield Chunk(chunk.frame[list(columns)], chunk.rows)

    def _note_the_rest(self) -> None:
        self.how["encoding"] = self.text.encoding
        for note in self.text.notes():
            self.note(note)
        if self.late:
            self.note(f"Keys not used: {listed(self.late)}.")
        if self.passed_over:
            lines = listed(f"{self.row_word} {number}: {', '.join(line)}" for number, line in self.passed_over.items())
            self.note(f"{self.name}: passed over what has no key in common with the records: {lines}.")
