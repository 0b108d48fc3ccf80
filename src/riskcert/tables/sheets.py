"""What people put around a table, in text files and workbooks alike: titles above it and totals below."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise, takewhile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.errors import InputError
from riskcert.questions import Answer, Question
from riskcert.tables import cells
from riskcert.tables.closing_rows import SummariesAmongRowsError, count_closing_rows, sounds_like_summary
from riskcert.tables.column_names import CANDIDATE, ID, INDEX, LABEL, TOTALS, plain
from riskcert.tables.table import Chunk, Table

Line = tuple[int, list[str]]  # its number and its tidy cells
LOOK_AHEAD = 200
_NAMED_ROWS = 11  # the most closing rows that are known by their names alone
EveryRow = Callable[[], Iterable[pl.DataFrame]]


def _extent(row: Sequence[str]) -> int:
    return len(row) if row and row[-1] else next((j for j in range(len(row), 0, -1) if row[j - 1]), 0)


def _names_ids(row: Sequence[str]) -> bool:
    return any(ID.fullmatch(word) or CANDIDATE.fullmatch(word) for word in map(plain, row))


def _is_verdict(cell: str) -> bool:
    return cell.lower().rstrip("\ufe0f") in cells.VERDICTS


def _names_result(name: str, below: str) -> bool:
    """Whether "correct" or "pass" heads a column, rather than being its first cell."""
    return _is_verdict(name) and cells.is_value(below) and not _is_verdict(below)


def _usual_extent(lines: Sequence[Line]) -> int:
    """The commonest extent, and the widest of equals. Lines of one cell count only if there are no others."""
    extents = Counter(_extent(row) for _, row in lines)
    wide = [extent for extent in extents if extent > 1]
    if not wide:
        return max(extents)
    return max(wide, key=lambda extent: (extents[extent], extent))


def _margin(row: Sequence[str]) -> int:
    return next(position for position, cell in enumerate(row) if cell)


def _count_filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _header_position(lines: Sequence[Line]) -> int:
    """The first line that fills the table's width. Only lines much emptier than the table are passed over."""
    extent = _usual_extent(lines)
    margin = min(_margin(row) for _, row in lines)
    for position, (line, next_line) in enumerate(pairwise(lines)):
        _, row = line
        _, below = next_line
        if not (_is_title(row, extent, margin) or _is_above_header(line, next_line) or _is_remark(row, below)):
            return position
    return len(lines) - 1


def _is_title(row: Sequence[str], extent: int, margin: int) -> bool:
    """Whether the line is much emptier than a table whose columns run from `margin` to `extent`."""
    is_sparse = _extent(row) < extent and _count_filled(row) <= (extent - margin) * 2 / 3
    return is_sparse and not _names_ids(row)


def _is_above_header(line: Line, next_line: Line) -> bool:
    """Whether only the next line names the ids, and it is fuller than this one or set apart from it."""
    number, row = line
    next_number, below = next_line
    has_values_below = any(cells.is_value(cell) and not _is_verdict(cell) for cell in below)
    if has_values_below or not _names_ids(below) or _names_ids(row):
        return False
    return next_number > number + 1 or _count_filled(row) < _count_filled(below)


def _is_remark(row: Sequence[str], below: Sequence[str]) -> bool:
    """Whether the line is a comment, or a caption with its value, such as "Date:" and a day."""
    is_comment = row[0].startswith(("#", "//")) and len(row) != len(below)
    is_caption = row[0].endswith(":") and _count_filled(row) == 2
    return is_comment or is_caption


def _looks_like_data(header: Sequence[str], below: Sequence[str]) -> bool:
    over_values = [name for name, cell in zip(header, below, strict=False) if name and cells.is_value(cell)]
    if not over_values or not all(cells.is_value(name) or cells.is_gap(name) for name in over_values):
        return False
    if any(map(_names_result, header, below)):
        return False
    # Candidates may be called 0.1 or 2000, if something else in the line is plainly a name.
    numbered = len(over_values) > 2 and over_values == [str(j) for j in range(len(over_values))]
    named = _names_ids(header) or any(LABEL.fullmatch(plain(name)) for name in header)
    indexed = not cells.is_value(header[0]) and INDEX.fullmatch(plain(header[0])) and bool(below[0])
    return not (numbered or named or indexed)


def find_header(name: str, lines: Sequence[Line], header_row: int | None, word: str) -> tuple[int, list[str]]:
    """The number of the header's line, and the names. `lines` are the first that are not blank."""
    if not lines:
        raise InputError(f"{name} is empty. It needs a header, and then a row for each example.")
    if header_row == 0:
        return 0, [f"column {j + 1}" for j in range(max(_extent(row) for _, row in lines))]
    if header_row is not None:
        if header_row not in dict(lines):
            raise InputError(f"--header-row {header_row} names a {word} of {name} that is blank or too far down.")
        return header_row, dict(lines)[header_row]
    i = _header_position(lines)
    number, header = lines[i]
    if _looks_like_data(header, lines[min(i + 1, len(lines) - 1)][1]):
        answers = [
            Answer("If there is no header", {"header_row": 0}),
            Answer("If these are the names of the columns", {"header_row": number}),
        ]
        if len(header) == 2 and all(cell.isdigit() for cell in header) and word == "line":
            answers.append(Answer("If it is one number with a decimal comma", {"decimal": ","}))
        seen = f"{name}, {word} {number} should name the columns, but it looks like data: {cells.listed(header, 4)}."
        raise Question(seen, answers)
    return number, header


def skipped_note(name: str, lines: Sequence[Line], header: int, word: str) -> list[str]:
    above = [" ".join(filter(None, row)) for number, row in lines if number < header]
    return [f"{name}: the header is {word} {header}; skipped above it: {cells.listed(above, 3)}."] if above else []


def _ends_in_means(frame: pl.DataFrame, decimal: str | None) -> bool:
    """Whether the last row, whatever it is called, is the mean of the others, too closely for chance."""
    if frame.height < 4:
        return False
    closing = dict(zip(frame.columns, map(str, frame.row(-1)), strict=True))

    def is_figure(name: str) -> bool:
        return cells.is_value(closing[name]) and not _names_ids([name])

    def numbers(names: Iterable[str]) -> NDArray[np.float64]:
        return cells.plain_numbers(pl.concat([cells.labels_of(frame[name]) for name in names]), decimal).to_numpy()

    # One column mostly settles it, and a table may have thousands.
    graded = next((n for n, cell in closing.items() if cell not in ("0", "1", "0.0", "1.0") and is_figure(n)), None)
    if graded is None:
        return False
    column = numbers([graded]).clip(-1e100, 1e100)
    if not np.isclose(column[-1], column[:-1].mean(), rtol=1e-6, atol=0.0051):
        return False
    names = list(filter(is_figure, closing))
    values = numbers(names)
    if not (np.abs(values) < 1e100).all():
        return False
    body, last = np.split(values.reshape(len(names), -1), [-1], axis=1)
    means = body.mean(axis=1, keepdims=True)
    if np.isin(body, (0, 1)).all():
        return np.array_equal(last % 1 == 0, means % 1 == 0) and np.allclose(last, means, rtol=0, atol=0.0051)
    return not (body == last).any() and frame.height > 10 and np.allclose(last, means, rtol=1e-6, atol=0)


def _is_ensemble(frame: pl.DataFrame, row: int, column: int, decimal: str | None) -> bool:
    """Whether a row called "mean" under "model" is a candidate: it is complete, and not the mean of those above."""
    label = cells.tidy(str(frame[row, column])).lower()
    if label not in ("mean", "average", "avg") or not CANDIDATE.fullmatch(plain(frame.columns[column])) or not row:
        return False
    others = [cells.labels_of(each.head(row + 1)) for each in frame.drop(frame.columns[column])]
    if any(each[-1] is None for each in others):
        return False
    numbers = [cells.plain_numbers(each, decimal).clip(-1e100, 1e100).to_numpy() for each in others]
    return any(abs(each[-1] - each[:-1].mean()) > 0.011 * max(abs(each[-1]), 1) for each in numbers)


def without_totals(
    table: Table, chunk: Chunk, known: int | None, every_row: EveryRow, before: Chunk | None = None
) -> Chunk:
    """The last rows of a table, less those that sum it up.

    `known` is their number, if a certificate records it. `before` is the piece before this last one.
    """
    # They are counted only once, since that may take a pass over the whole table.
    if "summary_rows" not in table.how:
        table.how["summary_rows"] = _summary_rows(table, _with_context(chunk, before), known, every_row)
    kept = max(len(chunk.rows) - table.how["summary_rows"], 0)
    if kept < len(chunk.rows):
        words = cells.listed(dict.fromkeys(word for row in chunk.frame[kept:].rows() for word in _words(row)), 4)
        first = f"{table.place(chunk.rows[kept])} ({words or 'the means of the rows above'})"
        more = len(chunk.rows) - kept - 1
        if more:
            table.note(f"{first} and the {more:,} after it are summaries, not examples: left out.")
        else:
            table.note(f"{first} is a summary, not an example: left out.")
    return Chunk(chunk.frame.head(kept), chunk.rows[:kept])


def _with_context(last: Chunk, before: Chunk | None) -> Chunk:
    """A closing row is known by contrast with the examples, of which the last piece may have few."""
    if before is None or len(last.rows) >= LOOK_AHEAD:
        return last
    frame = pl.concat([before.frame.tail(LOOK_AHEAD), last.frame], how="vertical_relaxed")
    return Chunk(frame, np.concatenate([before.rows[-LOOK_AHEAD:], last.rows]))


def _words(row: Sequence[object]) -> list[str]:
    texts = [cells.tidy(str(cell)) for cell in row if cell is not None]
    return [text for text in texts if text and not cells.is_value(text)]


def _summary_rows(table: Table, chunk: Chunk, known: int | None, every_row: EveryRow) -> int:
    if known == 0:
        return 0
    try:
        by_values = _count_by_values(chunk.frame, every_row, table.decimal)
    except SummariesAmongRowsError as error:
        raise SummariesAmongRowsError(f"{table.name} {error}") from None
    if known is None:
        return max(by_values, _count_totals(table, chunk.frame))
    # A certificate's word is not enough to drop an example.
    for row in range(max(len(chunk.rows) - known, 0), len(chunk.rows) - by_values):
        is_named = any(map(sounds_like_summary, _words(chunk.frame.row(row))))
        if not is_named and (known > 1 or not _ends_in_means(chunk.frame, table.decimal)):
            raise InputError(f"{table.place(chunk.rows[row])} is recorded as a summary, but it is an example.")
    return known


def _count_by_values(frame: pl.DataFrame, every_row: EveryRow, decimal: str | None) -> int:
    """The closing rows that their figures give away, with any such as "Total" that were added below them."""
    words = (_words(frame.row(row)) for row in reversed(range(frame.height)))
    added = len(list(takewhile(lambda row: row and all(map(sounds_like_summary, row)), words)))
    count = count_closing_rows(frame, every_row, decimal)
    if count > added or not added:
        return count
    above = count_closing_rows(frame.head(-added), lambda: _less_last_rows(every_row(), added), decimal)
    return above + added if above else count


def _less_last_rows(frames: Iterable[pl.DataFrame], count: int) -> Iterator[pl.DataFrame]:
    for frame, following in pairwise(chain(frames, [None])):
        if frame is not None:
            yield frame.head(-count) if following is None else frame


def _count_totals(table: Table, frame: pl.DataFrame) -> int:
    """The closing rows that a name such as "Total" gives away, or that hold the means and have no id at all."""
    count = 0
    for depth in range(1, min(_NAMED_ROWS, frame.height) + 1):
        row = frame.height - depth
        texts = {j: cells.tidy(str(cell)) for j, cell in enumerate(frame.row(row)) if cell is not None}
        column = _column_of_summary_name(frame, texts)
        if column is None or _is_ensemble(frame, row, column, table.decimal):
            break
        # An example may be called "max", so such a row must show more than its name.
        if re.match(TOTALS, texts[column]) or not _has_only_zeros_and_ones(texts.values()):
            count = depth
    return count or int(_ends_in_means(frame, table.decimal))


def _column_of_summary_name(frame: pl.DataFrame, texts: dict[int, str]) -> int | None:
    """Where a row is called "Total" or the like, if all its words are such. `texts` has its cells by their column."""
    worded = []
    for column, text in texts.items():
        if cells.is_value(text) or cells.is_gap(text):
            continue
        if not sounds_like_summary(text):
            return None
        worded.append(column)
    if not worded:
        return None
    first = worded[0]
    # A class called "average" comes up again and again, or stands after other cells; a summary does neither.
    leads = first == next(column for column, text in texts.items() if text) or _names_ids([frame.columns[first]])
    if not leads or (cells.labels_of(frame.to_series(first)) == texts[first]).sum() > 1:
        return None
    return first


def _has_only_zeros_and_ones(texts: Iterable[str]) -> bool:
    return all(text in ("0", "1", "0.0", "1.0") for text in texts if cells.is_value(text))


def with_points(frame: pl.DataFrame, stated: str | None) -> pl.DataFrame:
    """For formats whose stored numbers always have points: numbers typed with decimal commas, written likewise."""
    return frame.select(pl.all().str.replace(r"^(\s*-?\d+),(\d+\s*%?\s*)$", "${1}.${2}")) if stated == "," else frame


def decimal_question(seen: str) -> Question:
    point = Answer("If the decimal mark is the point", {"decimal": "."})
    comma = Answer("If the decimal mark is the comma", {"decimal": ","})
    return Question(seen, [point, comma])


def decimal_mark(name: str, lines: Sequence[Line], stated: str | None, european: bool) -> str | None:
    """The decimal mark, if the user states it or the cells show it."""
    if stated:
        return stated
    texts = {cell for _, row in lines for cell in row if "," in cell or "." in cell}
    marks = cells.decimal_marks(texts)
    doubtful = sorted(text for text in texts if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text))
    if european and doubtful and not marks:
        raise decimal_question(
            f"{name} has semicolons between its fields, so in {cells.shown(doubtful[0])} the point may mark decimals "
            "or thousands."
        )
    return marks.pop() if len(marks) == 1 else None
