"""A table of any origin, read a piece at a time."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import polars as pl

from riskcert.errors import InputError
from riskcert.tables.cells import shown, tidy

T = TypeVar("T")
MAX_COLUMNS = 200_000
HEAD_CELLS = 2**18  # how much of a table shows what its columns are
CHUNK_CELLS = 2**22
# Told how many bytes of the input were read, if a progress bar is showing.
on_progress: ContextVar[Callable[[float], None] | None] = ContextVar("on_progress", default=None)


@dataclass(frozen=True)
class Chunk:
    """Some rows, with the numbers by which a user finds them."""

    frame: pl.DataFrame
    rows: Any  # an array or a range

    def filter(self, keep: pl.Series) -> "Chunk":
        return self if keep.all() else Chunk(self.frame.filter(keep), np.asarray(self.rows)[keep.to_numpy()])


def prefetched(items: Iterable[T]) -> Iterator[T]:
    """The same items, and the same errors, in order. Each is made while the one before it is in use.

    That saves time since polars and NumPy release the interpreter's lock.
    """
    iterator, context = iter(items), copy_context()

    def following() -> list[T]:
        return context.run(lambda: list(islice(iterator, 1)))

    with ThreadPoolExecutor(1) as thread:
        found = following()
        while found:
            coming = thread.submit(following)
            yield found.pop()
            found = coming.result()


def _literal(name: str) -> str:
    """polars takes "*" and "^a$" for patterns, even as a series' own name. A space at the end prevents that."""
    return f"{name} " if name == "*" or (name.startswith("^") and name.endswith("$")) else name


class Table:
    """Named columns whose cells are text, or typed if the source is.

    Attributes
    ----------
    size : the bytes on disk, if a progress bar should count them as rectangles are read.
    decimal : the decimal mark of numbers written as text, if it is known.
    nested : the columns that are fields of inner objects or structs, such as "scores.f1".
    lists : for JSON, the columns whose lists hold unread numbers.
    counted_lists : for JSON, the columns in which a list is to show only its length.
    written_objects : for text and workbooks, the first cells of the columns that may hold JSON objects.
    index_columns : the columns that are levels of a frame's index, in order.
    shows_percentages : for a workbook, whether it displays some stored fractions as percentages.
    notes, how : what was skipped or assumed, for the user; and the format and dialect, for the certificate.
    """

    size = 0
    row_word = "row"
    shows_percentages = False
    nested: Collection[str] = ()
    lists: Collection[str] = ()
    counted_lists: Collection[str] = ()
    written_objects: Iterable[pl.Series] = ()
    index_columns: Sequence[str] = ()

    def __init__(self, name: str, columns: Sequence[str], decimal: str | None = None) -> None:
        if len(columns) > MAX_COLUMNS:
            raise InputError(
                f"{name} has {len(columns):,} columns; the limit is {MAX_COLUMNS:,}. Use the long layout, with a row "
                "for each example and candidate."
            )
        self.name, self.decimal = name, decimal
        self.columns = [_literal(tidy(column)) or f"Unnamed: {j}" for j, column in enumerate(columns)]
        self.notes: list[str] = []
        self.how: dict[str, Any] = {}
        first: dict[str, int] = {}
        for j, column in enumerate(self.columns):
            if first.setdefault(column, j) != j:
                raise InputError(
                    f"{name} has a duplicate header: columns {first[column] + 1} and {j + 1} are both named "
                    f"{shown(column)}. Give each column a name of its own."
                )

    def chunks(self, columns: Sequence[str], numeric: Collection[str] = (), blanks: bool = False) -> Iterator[Chunk]:
        """Those columns of all rows, in non-empty pieces. The `numeric` ones may be parsed on the way.

        With `blanks`, an empty row of a sheet is kept if it could be an example for which every result is missing.
        """
        raise NotImplementedError

    @cached_property
    def head(self) -> pl.DataFrame:
        """The first rows."""
        for chunk in self.chunks(self.columns):
            return chunk.frame.head(self.head_rows)
        raise self.empty()

    @property
    def head_rows(self) -> int:
        return max(HEAD_CELLS // max(len(self.columns), 1), 20)

    def empty(self) -> InputError:
        return InputError(f"{self.name} has no rows of data. It needs a header, and then a row for each example.")

    def place(self, row: int) -> str:
        return f"{self.name}, {self.row_word} {row}"

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


class ColumnarTable(Table):
    """A table that can hand over any rectangle of cells."""

    def __init__(
        self,
        name: str,
        columns: Sequence[str],
        height: int,
        fetch: Callable[[Sequence[int], int, int], pl.DataFrame],
        first_row: int = 1,
    ) -> None:
        """`fetch(positions, start, stop)` gives those columns of those rows, under any names."""
        super().__init__(name, columns)
        self.height, self.fetch, self.first_row = height, fetch, first_row
        self.own_names: dict[str, Any] = {}  # a frame's names for its columns, which need not be text
        self.positions = {column: j for j, column in enumerate(self.columns)}

    def rectangle(self, columns: Sequence[str], start: int, stop: int) -> pl.DataFrame:
        frame = self.fetch([self.positions[column] for column in columns], start, stop)
        frame.columns = list(columns)
        advance = on_progress.get()
        if advance:
            advance(self.size * len(columns) * (stop - start) / (len(self.columns) * self.height))
        return frame

    def chunks(self, columns: Sequence[str], numeric: Collection[str] = (), blanks: bool = False) -> Iterator[Chunk]:
        step = max(2 * CHUNK_CELLS // max(len(columns), 4), 1)
        for start in range(0, self.height, step):
            stop = min(start + step, self.height)
            yield Chunk(self.rectangle(columns, start, stop), range(start + self.first_row, stop + self.first_row))

    @cached_property
    def head(self) -> pl.DataFrame:
        if not self.height or not self.columns:
            raise self.empty()
        width = self.stripe_width * 4
        stripes = (self.columns[left : left + width] for left in range(0, len(self.columns), width))
        stop = min(self.head_rows, self.height)
        return pl.DataFrame([column for stripe in stripes for column in self.rectangle(stripe, 0, stop)])

    @property
    def stripe_width(self) -> int:
        """How many columns to read together."""
        return max(CHUNK_CELLS // max(self.height, 1), 4)
