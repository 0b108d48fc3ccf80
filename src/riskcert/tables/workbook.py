"""Excel workbooks."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from riskcert.errors import InputError
from riskcert.questions import Answer, Question
from riskcert.tables import formulas, limits, sheets
from riskcert.tables.archives import Archive
from riskcert.tables.cells import UNCALCULATED, is_value, labels_of, listed, shown
from riskcert.tables.options import ReadOptions
from riskcert.tables.sheets import Line
from riskcert.tables.sources import Source
from riskcert.tables.table import Chunk, Table

SHEET_COLUMN = "(sheet)"
_OWN_DIALECT = ("header_row", "summary_rows")  # what may differ between stacked sheets
_ROWS_A_SHEET = 10**9  # Stacked rows are numbered so that each number tells its sheet too.
_ADDRESS = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Za-z]+)(\d+)["'][^>]*?(?<!/)>""")
_ERROR = re.compile(rb"""(<(?:\w+:)?c\s[^>]*?\bt=)["']e["']""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ />]")
_PERCENT = re.compile(rb'<xf [^>]*numFmtId="(9|10)"|formatCode="[^"]*%')


def _checked_bytes(archive: Archive) -> tuple[bytes, bool]:
    """The workbook, and whether it had zeros in place of its formulas' values.

    Errors and formulas without a value are marked as text: the library reads them as empty, so their rows would vanish.
    A sheet is loaded as a full rectangle, so one far-off cell in a tiny file can ask for all the memory.
    """
    archive.check_size(archive.members)
    settings = dict(archive.read(["xl/workbook.xml"]))["xl/workbook.xml"]
    had_placeholders = False
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as book:
        for name, content in archive.read(archive.members):
            height = width = filled = 0
            for filled, cell in enumerate(_ADDRESS.finditer(content), 1):  # noqa: B007
                height, width = max(height, int(cell[2][:20])), max(width, _column_number(cell[1][:8]))
            if height * width > min(limits.SHEET_CELLS, limits.EMPTY_CELLS + 20 * filled):
                raise InputError(
                    f"{archive.source.name}: {shown(name)} has {filled:,} filled cells, spread over {height:,} rows "
                    f"and {width:,} columns, which is past the limit. Delete stray cells, or save the table as CSV."
                )
            if _FORMULA.search(content):
                placeholders = formulas.has_placeholders(settings, content)
                content = formulas.with_gaps_marked(content, placeholders)
                had_placeholders |= placeholders
            book.writestr(name, _ERROR.sub(rb'\1"str"', content) if b'"e"' in content or b"'e'" in content else content)
    return copy.getvalue(), had_placeholders


@cache
def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**i for i, letter in enumerate(letters.upper()[::-1]))


def _load(book: Any, sheet: str) -> tuple[pl.DataFrame, Any]:
    """The sheet's rows that are not blank, as text, with their row numbers."""

    def read(kind: str) -> pl.DataFrame:
        return pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind, schema_sample_rows=None))

    texts, numbers = read("string"), read("float")
    columns = []
    for text, number in zip(texts, numbers, strict=True):
        if text.null_count() == len(text):
            columns.append(text)
            continue
        # As text, a stored number is cut to nine places. Text that looks like a number, such as 007, must stay.
        cut = (text.cast(pl.Float64, strict=False) != number).fill_null(False) & number.is_not_nan()
        cut &= text.cast(pl.Float64, strict=False).is_not_null()
        columns.append(labels_of(number.cast(pl.String).zip_with(cut.fill_null(False), text)))
    frame = pl.DataFrame(columns)
    if not frame.width:
        return frame, np.arange(0)
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return frame.filter(filled), np.flatnonzero(filled.to_numpy()) + 1


def _first_lines(frame: pl.DataFrame, rows: Any, most: int) -> list[Line]:
    return [(int(n), [cell or "" for cell in row]) for n, row in zip(rows, frame.head(most).rows(), strict=False)]


def _has_content(column: pl.Series) -> bool:
    return column.null_count() < len(column) and bool((column != UNCALCULATED).any())


def _written_objects(first_rows: pl.DataFrame) -> list[pl.Series]:
    return [column for column in first_rows if column.dtype == pl.String and column.str.starts_with("{").any()]


def _holds_a_table(lines: Sequence[Line]) -> bool:
    return sum(any(map(is_value, row)) for _, row in lines) > 1 or sum(sum(map(bool, row)) > 1 for _, row in lines) > 2


class _Book:
    """A workbook's sheets, each loaded when it is first needed."""

    def __init__(self, source: Source) -> None:
        import fastexcel

        self.name, archive = source.name, Archive(source)
        if "xl/workbook.xml" not in archive.members:
            raise InputError(
                f"{source.name} is an archive, but no xlsx workbook or Inspect log. Unpack it, or save as CSV."
            )
        content, self.had_placeholders = _checked_bytes(archive)
        self.reader = self._guarded(lambda: fastexcel.read_excel(content))
        self.sheet_names: list[str] = self.reader.sheet_names
        styles = (content for _, content in archive.read(archive.members.keys() & {"xl/styles.xml"}))
        self.shows_percentages = any(_PERCENT.search(content) for content in styles)
        self.loaded: dict[str, tuple[pl.DataFrame, Any]] = {}

    def _guarded(self, work: Any) -> Any:
        try:
            return work()
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in the Rust reader is not an Exception
            reason = str(error).partition("\n")[0]
            raise InputError(
                f"{self.name} is not a sound workbook ({reason}). Save it again, as xlsx or CSV."
            ) from None

    def sheet(self, name: str) -> tuple[pl.DataFrame, Any]:
        if name not in self.sheet_names:
            raise InputError(f"{self.name} has no sheet {shown(name)}. It has {listed(self.sheet_names)}.")
        if name not in self.loaded:
            self.loaded[name] = self._guarded(lambda: _load(self.reader, name))
        return self.loaded[name]

    def with_tables(self) -> list[str]:
        starts = {name: _first_lines(*self.sheet(name), sheets.LOOK_AHEAD) for name in self.sheet_names}
        tables = [name for name, lines in starts.items() if _holds_a_table(lines)]
        return tables or [name for name, lines in starts.items() if lines] or self.sheet_names[:1]


def workbook_table(source: Source, options: ReadOptions, parts: Sequence[Mapping[str, Any]] | None = None) -> Table:
    """One sheet, or those that `options.candidates` names. `parts` are their dialects, as a certificate has them."""
    book = _Book(source)
    if options.sheet is None and options.candidates and set(options.candidates) <= set(book.sheet_names):
        return _StackedSheets(book, options, parts)
    names = book.with_tables() if options.sheet is None else [options.sheet]
    if len(names) != 1:
        raise _which_sheets(book, names, options)
    table = _Sheet(book, names[0], options, book.name)
    if len(book.sheet_names) > 1:
        table.note(f"{book.name}: read the sheet {shown(names[0])}, of {listed(book.sheet_names)}.")
    return table


def _which_sheets(book: _Book, names: Sequence[str], options: ReadOptions) -> Question:
    by_columns: dict[frozenset[str], list[str]] = {}
    for name in names:
        with suppress(InputError):  # Such a sheet is like no other. Choosing it shows what is wrong with it.
            by_columns.setdefault(frozenset(_Sheet(book, name, options, book.name).columns), []).append(name)
    alike = [group for group in by_columns.values() if len(group) > 1 and not options.candidates]
    answers = [
        Answer(f"If each of the sheets {listed(group)} is a candidate", {"candidates": group}) for group in alike
    ]
    answers += [Answer(f"If the sheet {shown(name)} holds all the results", {"sheet": name}) for name in names]
    return Question(f"{book.name} has tables on several sheets: {listed(names)}.", answers)


class _Sheet(Table):
    def __init__(self, book: _Book, sheet: str, options: ReadOptions, name: str) -> None:
        frame, rows = book.sheet(sheet)
        lines = _first_lines(frame, rows, max(sheets.LOOK_AHEAD, options.header_row or 0))
        header, names = sheets.find_header(name, lines, options.header_row, "row")
        frame = frame.filter(pl.Series(rows > header))
        names += [f"column {j + 1}" if header == 0 else "" for j in range(len(names), frame.width)]
        kept = [j for j, column in enumerate(frame) if names[j] or _has_content(column)]
        super().__init__(name, [names[j] for j in kept], options.decimal and ".")
        frame = pl.DataFrame([frame.to_series(j).alias(column) for j, column in zip(kept, self.columns, strict=True)])
        frame = sheets.with_points(frame, options.decimal)
        self.notes += sheets.skipped_note(name, lines, header, "row")
        self.how = {"format": "xlsx", "sheet": sheet, "header_row": header, "decimal": options.decimal}
        self.shows_percentages, self.had_placeholders = book.shows_percentages, book.had_placeholders
        self.content = sheets.without_totals(
            self, Chunk(frame, rows[rows > header]), options.summary_rows, lambda: [frame]
        )
        self.written_objects = _written_objects(self.content.frame.head(sheets.LOOK_AHEAD))
        if any(UNCALCULATED in column for column in self.content.frame if column.dtype == pl.String):
            self.note(f"{name} has formulas that were never calculated, and so have no values: they are gaps.")

    def chunks(self, columns: Sequence[str], numeric: Collection[str] = (), blanks: bool = False) -> Iterator[Chunk]:
        frame, rows = self.content.frame[list(columns)], self.content.rows
        if len(rows) and blanks:
            every = np.arange(self.how["header_row"] + 1 if self.how["header_row"] else rows[0], rows[-1] + 1)
            places = pl.Series(np.searchsorted(rows, every)).set(pl.Series(~np.isin(every, rows)), None)
            frame, rows = pl.DataFrame([column.gather(places) for column in frame]), every
        if len(rows):
            yield Chunk(frame, rows)


class _StackedSheets(Table):
    """Sheets with the same columns, one below the other, and a first column that holds each row's sheet."""

    def __init__(self, book: _Book, options: ReadOptions, parts: Sequence[Mapping[str, Any]] | None) -> None:
        self.sheets: dict[str, _Sheet] = {}
        for name in options.candidates:
            chosen = replace(options, **_recorded_dialect(parts or (), name))
            self.sheets[name] = _Sheet(book, name, chosen, f"{book.name}, sheet {shown(name)}")
        first = next(iter(self.sheets.values()))
        for sheet in self.sheets.values():
            if not len(sheet.content.rows):
                raise sheet.empty()  # passing over it would lose a candidate
            if set(sheet.columns) != set(first.columns):
                raise InputError(
                    f"{sheet.name} has the columns {listed(sheet.columns)}, but the first sheet has "
                    f"{listed(first.columns)}. Give every candidate's sheet the same columns."
                )
        super().__init__(book.name, [SHEET_COLUMN, *first.columns], first.decimal)
        self.notes += [note for sheet in self.sheets.values() for note in sheet.notes]
        unread = [name for name in book.sheet_names if name not in self.sheets]
        if unread:
            self.note(f"{book.name}: sheets not read: {listed(unread)}.")
        dialects = [{key: sheet.how[key] for key in ("sheet", *_OWN_DIALECT)} for sheet in self.sheets.values()]
        self.how = {"format": "xlsx", "sheets": dialects, "decimal": options.decimal}
        self.shows_percentages = book.shows_percentages
        starts = [sheet.content.frame.head(sheets.LOOK_AHEAD)[first.columns] for sheet in self.sheets.values()]
        self.written_objects = _written_objects(pl.concat(starts, how="vertical_relaxed"))

    def place(self, row: int) -> str:
        position, row = divmod(int(row), _ROWS_A_SHEET)
        return list(self.sheets.values())[position].place(row)

    def chunks(self, columns: Sequence[str], numeric: Collection[str] = (), blanks: bool = False) -> Iterator[Chunk]:
        """All sheets come as one piece, so that the first rows show every candidate."""
        frames, rows = [], []
        for position, (name, sheet) in enumerate(self.sheets.items()):
            for chunk in sheet.chunks(self.columns[1:], numeric, blanks):
                frames.append(chunk.frame.with_columns(pl.lit(name).alias(SHEET_COLUMN))[list(columns)])
                rows.append(chunk.rows + position * _ROWS_A_SHEET)
        yield Chunk(pl.concat(frames, how="vertical_relaxed"), np.concatenate(rows))


def _recorded_dialect(parts: Sequence[Mapping[str, Any]], sheet: str) -> dict[str, Any]:
    try:
        return next(({key: part[key] for key in _OWN_DIALECT} for part in parts if part["sheet"] == sheet), {})
    except (KeyError, TypeError):
        raise InputError("The certificate's record of the sheets is damaged.") from None
