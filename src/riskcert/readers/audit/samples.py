"""Samples of a whole table, in bounded memory, that show how its unused columns relate to its results.

Cells are kept as hashes. A sample keeps all the rows whose key hashes below some limit, so the rows of one example, or
of one value, stay together wherever they lie in the file. A small table is kept whole.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from riskcert.checks import Floats
from riskcert.data.metric import Metric
from riskcert.readers.columns import Roles
from riskcert.readers.rows import JOINT, chosen, joined, part_of_id
from riskcert.readers.survey import values_or_gaps
from riskcert.tables import cells
from riskcert.tables.cells import labels_of
from riskcert.tables.table import Table

ROWS = 2**20  # in all the samples by value together
MOST_RESULTS = 16  # columns of results that are looked at
MOST_LABELS = 50
_LONGEST_LABEL = 200
RESULTS = pl.selectors.starts_with("result ")


class Sample:
    """The rows with the lowest values of a column of hashes, never a part of one value's."""

    def __init__(self, key: str, most: int) -> None:
        self.key, self.most = key, most
        self._held: list[pl.DataFrame] = []
        self._size = 0
        self._below: int | None = None

    def add(self, rows: pl.DataFrame) -> None:
        if self._below is not None:
            rows = rows.filter(rows[self.key] < self._below)
        self._held.append(rows)
        self._size += rows.height
        if self._size > 2 * self.most:
            self.rows()

    def rows(self) -> pl.DataFrame:
        rows = pl.concat(self._held, how="diagonal", rechunk=True)
        if rows.height > self.most:
            self._below = int(np.partition(rows[self.key].to_numpy(), self.most)[self.most])
            rows = rows.filter(rows[self.key] < self._below)
        self._held, self._size = [rows], rows.height
        return rows

    @property
    def is_whole(self) -> bool:
        return self._below is None and self._size <= self.most


@dataclass(frozen=True)
class Piece:
    """Some rows of a table.

    Attributes
    ----------
    keys : the hashes `file`, `candidate` and, where there are such, `example` and `unit`; and the `RESULTS`.
    values, amounts : each unused column's hashes; and its numbers, with null for text.
    labels : the first of each unused column's distinct values, in sorted order.
    """

    keys: pl.DataFrame
    values: dict[str, pl.Series]
    amounts: dict[str, pl.Series]
    labels: dict[str, list[str]]


def hashed(labels: pl.Series) -> pl.Series:
    """Blanks stay blank, and the case of letters makes no difference."""
    return labels.str.to_lowercase().hash().set(labels.is_null(), None)


def pieces(
    table: Table, roles: Roles, results: Sequence[str], unused: Sequence[str], scoring: Metric
) -> Iterator[Piece]:
    """It refuses nothing: faults in the cells are placed and explained when the results are read."""
    unused = [name for name in unused if name in table.columns and name not in roles.values]
    wanted = list(dict.fromkeys([*roles.key_columns(table), *unused, *results]))
    for whole in table.chunks(wanted):
        frame = chosen(table, whole, roles).frame
        if not frame.height:
            continue
        keys = _keys(table, roles, frame)
        for number, name in enumerate(results):
            keys[f"result {number}"] = pl.Series(losses_in(table, roles, frame, name, scoring), dtype=pl.Float32)
        labels = {name: labels_of(frame[name]) for name in unused}
        yield Piece(
            pl.DataFrame(keys),
            {name: hashed(each) for name, each in labels.items()},
            {name: cells.plain_numbers(each, table.decimal) for name, each in labels.items()},
            {name: _first_labels(each) for name, each in labels.items()},
        )


def _first_labels(labels: pl.Series) -> list[str]:
    return labels.drop_nulls().str.head(_LONGEST_LABEL).unique().bottom_k(MOST_LABELS).to_list()


def _keys(table: Table, roles: Roles, frame: pl.DataFrame) -> dict[str, pl.Series]:
    def label(columns: Sequence[str]) -> pl.Series:
        return joined([labels_of(frame[name]).fill_null("") for name in columns], JOINT)

    def throughout(text: str) -> pl.Series:
        return pl.Series([text]).hash().new_from_index(0, frame.height)

    keys = {"file": throughout(table.name), "candidate": throughout(roles.candidate or roles.values[0])}
    if roles.candidates:
        keys["candidate"] = label(roles.candidates).hash()
    if roles.ids:
        keys["example"] = label([*filter(None, [roles.pooled]), *roles.ids]).hash()
    if roles.groups in frame.columns:
        keys["unit"] = hashed(label([roles.groups]))
    elif roles.groups and roles.ids:
        keys["unit"] = part_of_id(label(roles.ids), roles.groups, "--groups").hash()
    return keys


def losses_in(table: Table, roles: Roles, frame: pl.DataFrame, name: str, scoring: Metric) -> Floats:
    """One column's results, on any scale where lower is better, and with NaN for whatever cannot be read."""
    if roles.label is None:
        values = values_or_gaps(frame[name], scoring, table.decimal).clip(-1e30, 1e30)
        return np.where(np.isnan(values), np.nan, scoring.as_loss(values))
    predicted, truth = (values_or_gaps(frame[each], Metric(True), table.decimal) for each in (name, roles.label))
    if roles.numeric:
        return np.abs(predicted - truth).clip(0, 1e30)
    are_equal = labels_of(frame[name]).eq_missing(labels_of(frame[roles.label])).to_numpy()
    return 1.0 - (are_equal | (predicted == truth))


class Samples:
    """What one pass over the pieces kept.

    Attributes
    ----------
    columns : the unused columns. Those that are blank throughout are left out.
    by_example : whole examples, with each of those columns under its `key`, and whether a row is `blank` of results.
    by_value : for each of them, whole sets of rows that share its `value`, with its `amount` and the results.
    labels : for each of them, its first distinct values.
    """

    def __init__(self, found: Iterable[Piece], columns: Sequence[str]) -> None:
        self.columns = list(columns)
        most = max(ROWS // max(len(columns), 4), 2**12)
        examples = Sample("example", most)
        self.by_value = {name: Sample("value", most) for name in columns}
        self.labels: dict[str, list[str]] = {name: [] for name in columns}
        self._rows_of: dict[int, int] = {}
        self.is_empty = True
        for piece in found:
            self.is_empty = False
            keys = piece.keys if "example" in piece.keys.columns else self._numbered(piece.keys)
            keys = keys if "unit" in keys.columns else keys.with_columns(unit=keys["example"])
            blank = pl.all_horizontal(RESULTS.is_nan()) if piece.values else pl.lit(False)
            hashes = [each.alias(self.key(name)) for name, each in piece.values.items()]
            examples.add(keys.with_columns(*hashes, blank=blank).drop(RESULTS))
            for name, values in piece.values.items():
                self.by_value[name].add(keys.with_columns(value=values, amount=piece.amounts[name]).drop_nulls("value"))
                self.labels[name] = sorted({*self.labels[name], *piece.labels[name]})[:MOST_LABELS]
        self.columns = [name for name in columns if self.labels[name]]
        self.by_example = pl.DataFrame() if self.is_empty else examples.rows()

    def key(self, name: str) -> str:
        return f"of {name} "  # With the space, polars never takes it for a pattern.

    def _numbered(self, keys: pl.DataFrame) -> pl.DataFrame:
        """Without ids, a row's example is its position among its candidate's rows."""
        counts = dict(keys["candidate"].value_counts().iter_rows())
        before = {candidate: self._rows_of.get(candidate, 0) for candidate in counts}
        self._rows_of |= {candidate: before[candidate] + count for candidate, count in counts.items()}
        earlier = pl.col("candidate").replace_strict(before, return_dtype=pl.Int64)
        return keys.with_columns(example=(earlier + pl.int_range(pl.len()).over("candidate")).hash())

    def count(self, *keys: str) -> int:
        """How many combinations of those columns of `by_example` there are."""
        return self.by_example.select(keys).n_unique()

    def varies_within(self, name: str, keys: Sequence[str]) -> bool:
        """Whether the column differs among rows that agree in `keys`, for more than a stray one in twenty."""
        given = self.by_example.drop_nulls(self.key(name))
        counts = given.group_by(keys).agg(pl.col(self.key(name)).n_unique()).to_series(-1)
        return (counts > 1).sum() > max(len(counts) / 20, 1) or bool(len(counts) and (counts > 1).all())
