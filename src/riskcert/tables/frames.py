"""pandas and polars frames, mappings of columns, and arrays, as tables."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from riskcert.errors import InputError
from riskcert.tables.fields import field_at, field_columns, field_names, struct_fields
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


def _index_columns(index: Any, taken: set[str], only_named: bool) -> dict[str, Any]:
    """The levels of a pandas index that may say which example a row is."""
    levels = {}
    for position, name in enumerate(index.names):
        if name is None:
            # A single unnamed level that never repeats says no more than the order of the rows.
            if only_named or (index.nlevels == 1 and index.is_unique):
                continue
            name = "index" if index.nlevels == 1 else f"level_{position}"
            while name in taken or name in index.names:
                name += "_"
        if str(name) not in taken:
            levels[str(name)] = index.get_level_values(position).to_series()
    return levels


def _index_of(frame: Any) -> Any:
    """The pandas index of a frame or of a mapping's series; None if there is none."""
    if isinstance(frame, Mapping):
        return next((column.index for column in frame.values() if hasattr(column, "iloc")), None)
    return frame.index if _is_pandas(frame) else None


def _fields_of(name: str, column: Any) -> list[pl.Series]:
    """The fields of a column of structs or dictionaries, under dotted names; none for any other column."""
    if isinstance(column, pl.Series) and column.dtype != pl.Object:
        return [field_at(column, route).alias(key) for key, route in struct_fields(name, column.dtype) if route]
    if not isinstance(column, pl.Series) and column.dtype.kind != "O":
        return []
    if not any(isinstance(cell, dict) for cell in getattr(column, "iloc", column)[:200]):
        return []
    cells = list(column)
    return field_columns(name, cells, field_names(name, cells))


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
    return columns


def named_columns(frame: Any) -> tuple[Sequence[Any], Any]:
    """The names and the columns of a frame, a mapping or a matrix, as they are, for callers that ignore an index."""
    names, columns = _named_columns(frame)
    index = _index_of(frame) if isinstance(frame, Mapping) else None
    if index is not None:
        named = [index.get_level_values(j) for j, name in enumerate(index.names) if name is not None]
        if not index.is_unique or (named and not any(level.is_unique for level in named)):
            raise InputError("The series' index repeats, so the rows are not different examples. Give each one once.")
    return names, columns


def _named_columns(frame: Any) -> tuple[Sequence[Any], Any]:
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
    frame: Any,
    extra: Mapping[str, Any] | None = None,
    name: str = NAME,
    only_named_index: bool = False,
    whole: Collection[str] = (),
) -> ColumnarTable:
    """The frame's columns, in order; then its index, if that names rows; then the `extra` ones.

    A column of structs or dictionaries becomes one for each field, unless `whole` names it. `only_named_index` is for a
    partition of a larger frame. There all columns stay whole, since other partitions may have other fields.
    """
    names, own = _named_columns(frame)
    height = len(own[0]) if len(own) else 0
    nested: set[int] = set()
    if not (only_named_index or isinstance(frame, np.ndarray)):
        names, own, nested = _with_fields(names, own, whole)
    index = _index_of(frame)
    levels = {} if index is None else _index_columns(index, set(map(str, names)), only_named_index)
    more = levels | dict(extra or {})
    table = ColumnarTable(name, [*map(str, names), *more], height, _Columns(own, list(more.values())), first_row=0)
    table.own_names = dict(zip(table.columns, names, strict=False))
    table.nested = {table.columns[position] for position in nested}
    table.index_columns = table.columns[len(names) : len(names) + len(levels)]
    return table


def _with_fields(names: Sequence[Any], columns: Any, whole: Collection[str]) -> tuple[list[Any], list[Any], set[int]]:
    """The names and the columns with fields in place of what holds them, and the positions of those fields."""
    new_names: list[Any] = []
    new_columns: list[Any] = []
    nested: set[int] = set()
    for name, column in zip(names, columns, strict=True):
        fields = [] if str(name) in whole else _fields_of(str(name), column)
        nested.update(range(len(new_names), len(new_names) + len(fields)))
        new_names += [field.name for field in fields] or [name]
        new_columns += fields or [column]
    return new_names, new_columns, nested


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
