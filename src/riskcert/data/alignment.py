"""Labels go with a table's rows by position. A pandas index can show that this is not what the user means."""

from collections.abc import Iterator, Mapping
from typing import Any

from riskcert.errors import InputError


def refuse_other_order(*tables: Any, **options: Any) -> None:
    """Refuse an option whose index lists the rows of the `tables`, such as X and y, in another order.

    An option may be a series, a frame or a mapping of them. Whatever has no index is taken as it comes.
    """
    for name, given in options.items():
        for index in _indexes(given):
            if any(_is_reordered(index, table) for table in tables):
                raise InputError(
                    f"The index of {name} lists the table's rows in another order than the table does. To match them "
                    f"by the index, reorder it first, as in {name}.loc[table.index]; to match them by position, give "
                    f"{name}.to_numpy()."
                )


def _indexes(data: Any) -> Iterator[Any]:
    for each in data.values() if isinstance(data, Mapping) else [data]:
        if isinstance(each, Mapping):
            yield from _indexes(each)
        elif hasattr(each, "loc") and hasattr(each, "index"):
            yield each.index.compute() if hasattr(each, "__dask_graph__") else each.index


def _is_reordered(index: Any, table: Any) -> bool:
    own = next(_indexes(table), None)
    if own is not None and (len(own) != len(index) or own.equals(index)):
        return False
    keys = [] if own is None else [own, *map(own.get_level_values, range(own.nlevels))]
    # A default index only counts rows, so it says nothing about a column of ids.
    if not (hasattr(index, "step") and (index.start, index.step) == (0, 1)):
        keys += _id_columns(table, index)
    labels = index.tolist()
    alike = [key for key in map(list, keys) if len(key) == len(labels) and set(key) == set(labels)]
    return bool(alike) and labels not in alike


def _id_columns(table: Any, index: Any) -> list[Any]:
    """The columns of a pandas or polars frame that could hold the labels of the index."""
    if hasattr(table, "__dask_graph__") or getattr(table, "ndim", 2) != 2:
        return []
    if hasattr(table, "iloc"):
        columns = [column for _, column in table.items()]
    else:
        columns = table.get_columns() if hasattr(table, "get_columns") else []
    labels = set(index.tolist())
    return [column for column in columns if _holds_only(column, labels)]


def _holds_only(column: Any, labels: set[Any]) -> bool:
    """Columns of results, which may be very many, fail at their first fraction or their first repeat."""
    start = column.head(10).to_list()
    return all(isinstance(cell, str | int) and cell in labels for cell in start) and len(set(start)) == len(start)
