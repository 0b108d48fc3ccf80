"""CSV and its relatives.

Python's csv module decides what a file means. polars reads the blocks after the first, but its word is taken only
where it cannot differ: it pads short rows, and has its own way with stray quotes.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from riskcert.errors import InputError
from riskcert.questions import Answer, Question
from riskcert.tables import limits, sheets
from riskcert.tables.cells import PADDING, is_value, shown, tidy
from riskcert.tables.options import ReadOptions
from riskcert.tables.sheets import Line
from riskcert.tables.sources import Source
from riskcert.tables.table import MAX_COLUMNS, Chunk, Table, prefetched
from riskcert.tables.text import FIRST_BLOCK, Text

_DELIMITERS = "\t;,|"
_FENCE = re.compile(r"\A\s*```\w*[ \t]*$|^```\s*\Z", re.MULTILINE)
_DECLARED = re.compile(r'\A"?sep=(.)"?[ \t]*$', re.IGNORECASE | re.MULTILINE)
_RULE = re.compile(r"(?=.*---)[-:|\s]+")  # under the header of a Markdown table


def _reader(text: str, delimiter: str, strict: bool = True):  # type: ignore[no-untyped-def]
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    # Spaces after the mark are layout if the first line has them, or a quote follows; if not, they are the cell's.
    spaced = delimiter == " " or f"{delimiter} " in text[: text.find("\n")]
    spaced = spaced or (' "' in text and re.search(rf'(?m)(^|{re.escape(delimiter)}) +"', text) is not None)
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=spaced, strict=strict)


def _find_delimiter(text: str, suffix: str, decimal: str | None) -> str:
    """The mark that cuts most lines into the same number of fields. Of equals, the first in `_DELIMITERS` wins."""
    marks = [mark for mark in _DELIMITERS if mark in text and (mark != decimal or '"' in text)]
    if len(marks) == 1:
        return marks[0]
    if marks:
        return max(marks, key=lambda mark: _merit(text, mark))
    if _is_parted_by_spaces(text):
        return " "
    return "\t" if suffix in (".tsv", ".tab") or decimal == "," else ","


def _merit(text: str, mark: str) -> int:
    """How many lines the mark cuts into the same number of fields. They count twice if the last ones give values."""
    rows = list(islice(_reader(text, mark, strict=False), sheets.LOOK_AHEAD))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    lines_alike = max(widths.values(), default=0)
    # Decimal commas cut every line but the header alike; and they leave the true delimiter inside the fields.
    gives_values = any(is_value(cell) for row in rows[-5:] if len(row) > 1 for cell in row[:20])
    return 2 * lines_alike if gives_values or len(rows) < 2 else lines_alike


def _is_parted_by_spaces(text: str) -> bool:
    """Whether the first lines all have the same number of words, and the last of them ends in a value."""
    rows = [line.split() for line in text.split("\n", 20)[:20] if line.strip()]
    widths = {len(row) for row in rows}
    return len(rows) > 1 and len(widths) == 1 and len(rows[0]) > 1 and is_value(rows[-1][-1])


def _start_of(text: Text, header_row: int | None) -> tuple[str, bool]:
    """Enough lines to find the dialect and the header in, and whether they are the whole file."""
    start = ""
    for block, is_whole in text.blocks():
        start += block.decode()
        if is_whole or start.count("\n") > 10:
            break
    if len(start) <= 4 * FIRST_BLOCK:
        return start, is_whole
    # The lines are so long that fewer must do.
    lines_wanted = max(20, header_row or 0, start.count("\n", 0, FIRST_BLOCK))
    *lines, rest = start.split("\n", lines_wanted)
    return "\n".join(lines) + "\n", is_whole and not rest


def _refuse_binary(name: str, start: str) -> None:
    zeros = start.count("\0", 0, 4096)
    control_characters = len(re.findall("[\1-\10\16-\32]", start[:4096]))
    if zeros > 64 or control_characters > 4:
        raise InputError(f"{name} is not text, nor any other format that can be read. Save it as CSV.")


def _declared_delimiter(start: str) -> str | None:
    """The mark in Excel's first line "sep=;", checked as the option would be."""
    declared = _DECLARED.match(start)
    return ReadOptions(delimiter=declared[1]).delimiter if declared else None


def _without_empty_end(names: list[str], body: Sequence[Line]) -> list[str]:
    """A separator at the end of each line makes no column."""

    def has_cells(position: int) -> bool:
        return any(len(row) > position and row[position] for _, row in body)

    while not names[-1] and not has_cells(len(names) - 1):
        names = names[:-1]
    return names


def _has_only_whole_numbers(body: Sequence[Line]) -> bool:
    """Whether each value in the first few lines is written in digits alone."""
    return all(cell.isdigit() or not is_value(cell) for _, row in body[:5] for cell in row[:500])


def _written_objects(columns: Sequence[str], lines: Sequence[Line]) -> pl.DataFrame:
    """The first cells of those columns in which some cell begins like a JSON object."""
    rows = [row for _, row in lines if len(row) >= len(columns)]
    positions = {j for row in rows if "{" in "".join(row) for j, cell in enumerate(row) if cell.startswith("{")}
    return pl.DataFrame({columns[j]: [row[j] or None for row in rows] for j in sorted(positions) if j < len(columns)})


class DelimitedTable(Table):
    row_word = "line"

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.name = source.name
        self.text = Text(source, options.encoding)
        self.summary_rows = options.summary_rows
        start, is_whole_file = _start_of(self.text, options.header_row)
        _refuse_binary(source.name, start)

        stated = options.delimiter or _declared_delimiter(start)
        start = self._undecorated(start)
        self.delimiter = stated or _find_delimiter(start[: limits.LINE_BYTES // 4], source.suffix, options.decimal)
        lines = self._first_lines(start, is_whole_file, options.header_row)
        self.header_line, names = sheets.find_header(source.name, lines, options.header_row, "line")
        body = [line for line in lines if line[0] > self.header_line]
        decimal = sheets.decimal_mark(source.name, body, options.decimal, european=self.delimiter == ";")

        super().__init__(source.name, _without_empty_end(names, body), decimal)
        self.written_objects = _written_objects(self.columns, body)
        self.notes += sheets.skipped_note(source.name, lines, self.header_line, "line")
        self.whole_numbers = _has_only_whole_numbers(body)
        self.how = {
            "format": "csv",
            "encoding": self.text.encoding,
            "delimiter": self.delimiter,
            "decimal": decimal,
            "header_row": self.header_line,
        }

    def _first_lines(self, start: str, is_whole_file: bool, header_row: int | None) -> list[Line]:
        """The first lines that are not blank, as tidy cells."""
        if start.count(self.delimiter, 0, start.find("\n")) > 2 * MAX_COLUMNS and '"' not in start:
            raise InputError(f"{self.name} has more than {MAX_COLUMNS:,} columns, which is the limit.")
        records, _ = self._records(start, 1, is_whole_file, most=max(sheets.LOOK_AHEAD, header_row or 0))
        return [(number, [tidy(cell) for cell in row]) for number, row in records]

    @staticmethod
    def _undecorated(text: str) -> str:
        """Without Excel's "sep=" line or a Markdown fence, but with the same line numbers."""
        text = _DECLARED.sub("", text, count=1)
        return _FENCE.sub(lambda fence: "\n" * fence[0].count("\n"), text) if "```" in text else text

    def _records(
        self, text: str, first_line: int, last: bool, most: int | None = None, blanks: bool = False
    ) -> tuple[list[Line], str]:
        """The rows that are not blank, with their line numbers; and the text of a last one that is unfinished."""
        if '" ' in text and self.delimiter != " ":
            text = re.sub(rf'(?<!")((?:"")*") +(?=[{re.escape(self.delimiter)}\n])', r"\1", text)
        reader, records, done = _reader(text, self.delimiter), [], 0
        try:
            for row in reader:
                if (row and row[0].strip(PADDING)) or "".join(row).strip(PADDING):
                    records.append((first_line + done, row))
                elif (
                    blanks and max(len(row), 1) >= len(self.columns) and (self.header_line or records or first_line > 1)
                ):
                    records.append((first_line + done, [""] * len(self.columns)))
                done = reader.line_num
                if len(records) == most:
                    break
        except csv.Error as error:
            rest = text.split("\n", done)[-1]
            if "end of data" in str(error) and not last and len(rest) <= limits.LINE_BYTES:
                return records, rest
            raise Question(
                f"{self.name}, line {first_line + done} has a quote that is not closed where its field ends: "
                f'{shown(rest[:100])}. Write a quote inside a quoted field as "".',
                self._other_delimiters(text.partition("\n")[0] if first_line == 1 else ""),
            ) from None
        return records, ""

    def _other_delimiters(self, header: str) -> list[Answer]:
        names = {mark: "tab" if mark == "\t" else mark for mark in _DELIMITERS if mark in header}
        names.pop(self.delimiter, None)
        return [Answer(f"If the fields are parted by {name!r}", {"delimiter": name}) for name in names.values()]

    def _uneven(self, number: int, row: Sequence[str]) -> Question:
        seen = (
            f"{self.place(number)} has {len(row):,} fields where the header has {len(self.columns):,}: "
            f"{shown(self.delimiter.join(row))}. Correct the row: a gap is an empty field."
        )
        answers = self._other_delimiters("".join(self.columns))
        if len(row) > len(self.columns) and self.delimiter == ",":
            seen += " A decimal comma needs quotes, or semicolons between the fields."
            if len(self.columns) == 1:
                answers.append(Answer("If each line is one number with a decimal comma", {"decimal": ","}))
        if not any(map(is_value, row)):
            answers.append(Answer("If that line is the header", {"header_row": number}))
        return Question(seen, answers)

    def _from_records(self, records: Sequence[Line]) -> Chunk:
        width = len(self.columns)
        records = [line for line in records if line[0] > self.header_line]
        if self.delimiter == "|":
            records = [line for line in records if not _RULE.fullmatch("|".join(line[1]))]
        for number, row in records:
            if len(row) < width or (len(row) > width and "".join(row[width:]).strip(PADDING)):
                raise self._uneven(number, row)
        rows = [row for _, row in records]
        if len(rows) < width:  # polars has a cost for each list that it is given, so it gets the fewer
            frame = pl.DataFrame(
                [row[:width] for row in rows], schema=dict.fromkeys(self.columns, pl.String), orient="row"
            )
        else:
            frame = pl.DataFrame(
                [pl.Series(name, [row[j] for row in rows], pl.String) for j, name in enumerate(self.columns)]
            )
        return Chunk(frame, np.array([number for number, _ in records], np.int64))

    def _types_to_try(self, numeric: Collection[str]) -> list[type[pl.DataType]]:
        """From the quickest type to the most tolerant. Each fails on a cell that it cannot hold exactly."""
        kinds: list[type[pl.DataType]] = []
        if numeric and self.whole_numbers:
            kinds.append(pl.UInt8)
        if numeric and self.decimal != ",":
            kinds.append(pl.Float64)
        return [*kinds, pl.String]

    def _by_polars(self, block: bytes, numeric: Collection[str]) -> pl.DataFrame | None:
        """None unless each line is one full row."""
        mark = self.delimiter.encode()
        quoted = b'"' in block
        if self.delimiter in " |" or (quoted and not _quotes_are_plain(block, mark)):
            return None
        for kind in self._types_to_try(numeric):
            schema = {name: kind if name in numeric else pl.String for name in self.columns}
            try:
                frame = pl.read_csv(
                    block, has_header=False, separator=self.delimiter, schema=schema, quote_char='"' if quoted else None
                )
            except pl.exceptions.PolarsError:
                self.whole_numbers = False
                continue
            # polars pads a short row, which leaves a null in the last column.
            due = frame.height * (frame.width - 1)
            return None if frame.to_series(-1).has_nulls() and _count_marks(block, mark, quoted) != due else frame
        return None

    def _every_row(self, numeric: Collection[str] = (), blanks: bool = False) -> Iterator[tuple[Chunk, bool]]:
        """Each piece with all its columns, and whether it is the last."""
        line, unfinished = 1, ""
        blocks = self.text.blocks()
        for block, last in prefetched(blocks) if self.text.source.size > FIRST_BLOCK else blocks:
            if last and blanks and len(self.columns) == 1 and 1 < len(block) - len(block.rstrip(b"\n")) <= 4:
                self.note(f"{self.name} ends in empty lines, which were not counted as examples.")
                block = block.rstrip(b"\n") + b"\n"
            frame = self._by_polars(block, numeric) if line > max(self.header_line, 1) and not unfinished else None
            if frame is not None:
                chunk = Chunk(frame, np.arange(line, line + frame.height))
                chunk = chunk if blanks else _without_blanks(chunk)
                line += frame.height
            else:
                text = unfinished + block.decode()
                plain = self._undecorated(text) if line == 1 or last else text
                records, unfinished = self._records(plain, line, last, blanks=blanks)
                line += text.count("\n") - unfinished.count("\n")
                chunk = self._from_records(records)
            yield chunk, last

    def chunks(self, columns: Sequence[str], numeric: Collection[str] = (), blanks: bool = False) -> Iterator[Chunk]:
        def every_row() -> Iterator[pl.DataFrame]:
            return (chunk.frame for chunk, _ in self._every_row())

        before = None
        for chunk, last in self._every_row(numeric, blanks):
            if last:
                chunk = sheets.without_totals(self, chunk, self.summary_rows, every_row, before)
            before = chunk
            for note in self.text.notes():
                self.note(note)
            self.how["encoding"] = self.text.encoding
            if len(chunk.rows):
                yield chunk if list(columns) == self.columns else Chunk(chunk.frame[list(columns)], chunk.rows)


def _without_blanks(chunk: Chunk) -> Chunk:
    blank = _blank(chunk.frame.to_series(-1))
    if not blank.any():
        return chunk
    suspects = pl.DataFrame([_blank(column) for column in chunk.frame.filter(blank)])
    return chunk.filter(~blank.scatter(blank.arg_true(), suspects.select(pl.all_horizontal("*")).to_series()))


def _blank(column: pl.Series) -> pl.Series:
    return column.str.strip_chars(PADDING).fill_null("") == "" if column.dtype == pl.String else column.is_null()


def _quotes_are_plain(block: bytes, mark: bytes) -> bool:
    """Whether every quote opens a field, closes it on the same line, or is doubled inside one."""
    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    if len(quotes) % 2:
        return False
    edges = list(mark + b'\n"')
    # The block ends in a line break, which also serves as what comes before its first byte.
    bounded = np.isin(data[quotes[0::2] - 1], edges).all() and np.isin(data[quotes[1::2] + 1], edges).all()
    return bool(bounded and not (np.searchsorted(quotes, np.flatnonzero(data == ord("\n"))) % 2).any())


def _count_marks(block: bytes, mark: bytes, quoted: bool) -> int:
    data = np.frombuffer(block, np.uint8)
    marks = data == ord(mark)
    return int(np.count_nonzero(marks & ~np.logical_xor.accumulate(data == ord('"')) if quoted else marks))
