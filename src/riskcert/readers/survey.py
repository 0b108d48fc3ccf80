"""What the first rows of a table show about each of its columns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from riskcert.checks import Floats
from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.tables import cells
from riskcert.tables.cells import labels_of
from riskcert.tables.column_names import plain
from riskcert.tables.options import ReadOptions
from riskcert.tables.table import Table

_GRADES = ({"y", "n"}, {"t", "f"}, {"c", "i", "p"}, {"ok", "ko", "nok"}, {"win", "loss", "lose", "tie", "draw"})


def is_text(column: pl.Series) -> bool:
    """Whether it is prose or names, and not results among which some cells are spoilt."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return False
    counts = Counter(cells.as_text(column.head(1000)).to_list())
    del counts[None]
    if not "".join(counts).strip("0123456789.") and all(text.count(".") < 2 for text in counts):
        return False
    filled = [text for text in counts if not cells.is_gap(text)]
    # A column of remarks has blanks where all went well; a candidate that keeps failing has none.
    if counts.total() == min(len(column), 1000) and "" not in counts:
        filled = [text for text in filled if not cells.is_failure(text)]
    words = [text for text in filled if not cells.is_value(text)]
    # Grades in a notation that is not read must be refused, not passed over.
    if _are_grades(words):
        return False
    mostly = sum(map(counts.__getitem__, words)) > 0.8 * sum(map(counts.__getitem__, filled))
    return mostly and (len(words) == len(filled) or len(words) > 10)


def values_or_gaps(column: pl.Series, scoring: Metric, decimal: str | None) -> Floats:
    """The column as results would be read, but with NaN in place of every cell that would be refused."""

    def value(text: str) -> float | None:
        try:
            return cells.value_of(text, scoring, decimal)
        except InputError:
            return None

    return cells.numbers_of(column, decimal, value).clip(-1e100, 1e100).to_numpy()


def _are_grades(texts: Iterable[str]) -> bool:
    spellings = {text.strip().lower() for text in texts}
    return len(spellings) > 1 and any(spellings <= grades for grades in _GRADES)


def _values_by_name(columns: list[pl.Series], scoring: Metric, decimal: str | None) -> dict[str, Floats]:
    """Columns of one type are parsed together, since a call to polars costs more than a short column's cells."""
    by_type: dict[pl.DataType, list[pl.Series]] = {}
    for column in columns:
        by_type.setdefault(column.dtype, []).append(column)
    found: dict[str, Floats] = {}
    for alike in by_type.values():
        values = values_or_gaps(pl.concat(alike), scoring, decimal).reshape(len(alike), -1)
        found.update(zip((column.name for column in alike), values, strict=True))
    return found


def are_numbered(labels: Iterable[str]) -> bool:
    """Whether labels differ only in their digits, as "run 1" and "run 2" do."""
    return pl.Series(list(labels), dtype=pl.String).str.replace_all(r"\d", "").n_unique() <= 1


@dataclass(frozen=True)
class Column:
    """One column's first cells. `word` is its plain name, and `leaf` that without the objects it is nested in."""

    name: str
    word: str
    leaf: str
    cells: pl.Series
    is_text: bool
    values: Floats
    value_range: tuple[float, float]

    @cached_property
    def labels(self) -> pl.Series:
        return labels_of(self.cells).drop_nulls()

    @cached_property
    def distinct(self) -> int:
        return self.labels.n_unique()

    @property
    def is_unique(self) -> bool:
        return self.distinct == len(self.labels) > 0

    @property
    def has_small_sets(self) -> bool:
        """Whether it has no fewer values than rows for each, as ids have and topics have not."""
        return self.distinct**2 >= len(self.labels) > 0

    @cached_property
    def numbers(self) -> Floats:
        return self.values[~np.isnan(self.values)]

    @property
    def is_blank(self) -> bool:
        """Whether it holds nothing but gaps."""
        return not self.is_text and not len(self.numbers)

    @cached_property
    def is_whole(self) -> bool:
        return len(self.numbers) > 0 and bool((self.numbers % 1 == 0).all())

    @property
    def has_fractions(self) -> bool:
        return len(self.numbers) > 0 and not self.is_whole

    @cached_property
    def share_outside(self) -> float:
        """The share of its numbers that lie outside the stated range."""
        low, high = self.value_range
        return np.count_nonzero((self.numbers < low) | (self.numbers > high)) / max(len(self.numbers), 1)

    @cached_property
    def is_counter(self) -> bool:
        """Whether it counts the rows, in any order; or counts at least ten things, each about equally often."""
        if len(self.numbers) < max(len(self.values), 3) or self.numbers.max() < 2 or not self.is_whole:
            return False
        values, counts = np.unique(self.numbers, return_counts=True)
        if values[-1] - values[0] != len(values) - 1:
            return False
        if len(values) < 10:
            return len(values) == len(self.numbers) and values[0] in (0, 1)
        # The first rows may end amid one value's copies, or amid one round of all the values.
        return bool(np.ptp(counts[:-1]) <= 1)


class Survey:
    """A table's first rows, column by column, and which columns still have no role.

    Attributes
    ----------
    head, height : the first of the rows that are read, and their number.
    free : the columns without a role, in the table's order.
    """

    def __init__(self, table: Table, head: pl.DataFrame, options: ReadOptions, scoring: Metric) -> None:
        self.table, self.head, self.options, self.scoring = table, head, options, scoring
        self.height = head.height
        all_cells = head.get_columns()
        others = [series for series in all_cells if not is_text(series)]
        values = _values_by_name(others, scoring, table.decimal)
        self.columns = {series.name: self._column(series, values.get(series.name)) for series in all_cells}
        self.free = dict(self.columns)

    def _column(self, series: pl.Series, values: Floats | None) -> Column:
        name, word = series.name, plain(series.name)
        leaf = plain(name.rpartition(".")[2]) if name in self.table.nested else word
        numbers = np.empty(0) if values is None else values
        return Column(name, word, leaf, series, values is None, numbers, self.scoring.value_range)

    def take(self, names: Iterable[str | None]) -> None:
        for name in names:
            self.free.pop(name or "", None)

    def distinct(self, *names: str) -> int:
        """How many combinations of those columns' values there are."""
        return pl.DataFrame([labels_of(self.head[name]) for name in dict.fromkeys(names)]).n_unique()

    def tells_apart(self, name: str, keys: list[str]) -> bool:
        """Whether the column differs in all rows that agree in `keys`, of which there are some."""
        return bool(keys) and self.distinct(*keys) < self.distinct(*keys, name) == self.height
