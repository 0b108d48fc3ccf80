"""pandas and polars frames, mappings of columns, and arrays, as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from riskcert.errors import InputError
from riskcert.tables.table import ColumnarTable

NAME = "The frame"


def _native(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f" and values.dtype.itemsize not in (4, 8):
        return values.astype(np.float64)
    return np.ascontiguousarray(values, values.dtype.newbyteorder("="))


def series_of(column: Any) -> pl.Series:
    """An array or a pandas column. polars' own conversion needs pyarrow, and fails on columns of mixed types."""
    if isinstance(column, pl.Series):
        return column
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(_native(np.asarray(column)))
    if isinstance(column, np.ndarray):
        return pl.Series(column.astype(str))
    if column.dtype.kind == "f":
        return pl.Series(column.to_numpy(dtype=np.float64, na_value=np.nan))
    cells = [None if gap else cell for cell, gap in zip(column.tolist(), column.isna().tolist(), strict=True)]
    if column.dtype.kind in "biu":
        return pl.Series(cells, strict=False)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _index_columns(frame: Any, only_named: bool) -> dict[str, Any]:
    """The levels of a pandas index that may say which example a row is."""
    index, taken = frame.index, set(map(str, frame.columns))
    levels = {str(name): index.get_level_values(j) for j, name in enumerate(index.names) if name is not None}
    if None in index.names and not (only_named or index.is_unique):
        levels["index"] = index.to_flat_index()
    return {name: level.to_series() for name, level in levels.items() if name not in taken}


def _columns_of(mapping: Mapping[Any, Any]) -> list[Any]:
    if not mapping:
        raise InputError("The mapping is empty. Give each candidate's name and its results, one for each example.")
    columns = []
    for name, values in mapping.items():
        try:
            column = values if hasattr(values, "iloc") or isinstance(values, pl.Series) else np.asanyarray(values)
        except ValueError:
            column = np.empty(())
        if len(column.shape) != 1:
            raise InputError(f"The entry {name!r} must be a list or an array with one result for each example.")
        columns.append(np.where(column.mask, None, column.data) if np.ma.is_masked(column) else column)
        if len(column) != len(columns[0]):
            raise InputError(
                f"The entry {name!r} has {len(column):,} results, and the first has {len(columns[0]):,}. Give each "
                "a result for every example, with NaN for gaps."
            )
    indexes: list[Any] = [column.index for column in columns if hasattr(column, "iloc")]
    if any(not index.equals(indexes[0]) for index in indexes):
        raise InputError("The series have different indexes. Match their examples first: pandas.DataFrame(mapping).")
    # As in a frame, an index that repeats must not raise n. Nor must a named level, which may be the example's id.
    for index in indexes[:1]:
        named = [index.get_level_values(j) for j, name in enumerate(index.names) if name is not None]
        if not index.is_unique or (named and not any(level.is_unique for level in named)):
            raise InputError("The series' index repeats. To average the repeats, give pandas.DataFrame(mapping).")
    return columns


def named_columns(frame: Any) -> tuple[Sequence[Any], Any]:
    """The names and the columns of a frame, a mapping or a matrix, as they are: nothing is copied or converted."""
    if isinstance(frame, np.ndarray):
        fields = frame.dtype.names
        return (fields, [frame[name] for name in fields]) if fields else (range(frame.shape[1]), frame.T)
    if isinstance(frame, Mapping):
        return list(frame), _columns_of(frame)
    if _is_pandas(frame):
        return list(frame.columns), [column for _, column in frame.items()]
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    frame = frame if isinstance(frame, pl.DataFrame) else _through_narwhals(frame)
    return frame.columns, frame.get_columns()


def as_polars(frame: Any) -> pl.DataFrame:
    """Any frame, without its index. Numbers and flags keep their types; what else pandas holds becomes text."""
    return pl.DataFrame(
        [series_of(column).alias(str(name)) for name, column in zip(*named_columns(frame), strict=True)]
    )


def _is_pandas(frame: Any) -> bool:
    return hasattr(frame, "iloc") and hasattr(frame, "columns") and not hasattr(frame, "__dask_graph__")


def table_of_frame(
    frame: Any, extra: Mapping[str, Any] | None = None, name: str = NAME, only_named_index: bool = False
) -> ColumnarTable:
    """The frame's columns, in order; then its index, if that names rows; then the `extra` ones."""
    names, own = named_columns(frame)
    more = (_index_columns(frame, only_named_index) if _is_pandas(frame) else {}) | dict(extra or {})
    height = len(own[0]) if len(own) else 0
    table = ColumnarTable(name, [*map(str, names), *more], height, _Columns(own, list(more.values())), first_row=0)
    table.own_names = dict(zip(table.columns, names, strict=False))
    return table


class _Columns:
    def __init__(self, own: Any, more: list[Any]) -> None:
        self.own, self.more = own, more

    def __call__(self, positions: Sequence[int], start: int, stop: int) -> pl.DataFrame:
        def part(j: int) -> pl.Series:
            column = self.own[j] if j < len(self.own) else self.more[j - len(self.own)]
            return series_of(getattr(column, "iloc", column)[start:stop]).alias(str(j))

        return pl.DataFrame([part(j) for j in positions])


def _through_narwhals(frame: Any) -> pl.DataFrame:
    import narwhals as nw

    try:
        return pl.DataFrame(nw.from_native(frame, eager_only=True).to_dict(as_series=False), strict=False)
    except TypeError:
        raise InputError(
            f"A {type(frame).__name__} cannot be read here. Give a pandas or polars frame, or a path; Dask collections "
            "go to select itself."
        ) from None
