"""Parquet and npy files, which can be read a few columns at a time."""

from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from riskcert.errors import InputError
from riskcert.tables.fields import Route, field_at, struct_fields
from riskcert.tables.frames import table_of_frame
from riskcert.tables.sources import Source
from riskcert.tables.table import ColumnarTable


def partition_keys(source: Source) -> dict[str, str | None]:
    """The columns that a partitioned folder keeps in its paths, such as model=a/part.0.parquet."""
    pairs = (part.partition("=") for part in Path(source.recorded).parts[:-1])
    return {unquote(k): None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v) for k, mark, v in pairs if mark}


class _ParquetFile:
    """Fetches rectangles. It pickles as a path, so that a worker opens the file for itself."""

    def __init__(self, source: Source, whole: Collection[str] | None) -> None:
        self.source = source.seekable()
        self.names: list[str] = []
        self.places: list[tuple[int, Route]] = []
        for position, (name, dtype) in enumerate(self._guarded(lambda: self.scan.collect_schema()).items()):
            for field, route in [(name, ())] if whole is None or name in whole else struct_fields(name, dtype):
                self.names.append(field)
                self.places.append((position, route))
        self.height = self._guarded(lambda: self.scan.select(pl.len()).collect().item())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "scan"}

    @cached_property
    def scan(self) -> pl.LazyFrame:
        scan = pl.scan_parquet(self.source.path, glob=False, hive_partitioning=False)
        keys = partition_keys(self.source)
        return scan.with_columns(pl.lit(v, pl.String).alias(k) for k, v in keys.items()) if keys else scan

    def _guarded(self, work: Any) -> Any:
        try:
            return work()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"{self.source.name} is not a sound Parquet file ({reason}). Write it again.") from None

    def __call__(self, positions: Sequence[int], start: int, stop: int) -> pl.DataFrame:
        # By position, since polars takes the names "*" and "^a$" for patterns.
        places = [self.places[j] for j in positions]
        if any(route for _, route in places):
            columns = [field_at(pl.nth(position), route).alias(str(j)) for j, (position, route) in enumerate(places)]
        else:
            columns = [pl.nth([position for position, _ in places])]
        return self._guarded(self.scan.select(columns).slice(start, stop - start).collect)


def parquet_table(source: Source, whole: Collection[str] | None) -> ColumnarTable:
    """Structs become a column for each field, except those named in `whole`. If that is None, all stay whole."""
    file = _ParquetFile(source, whole)
    table = ColumnarTable(source.name, file.names, file.height, file)
    table.nested = {name for name, (_, route) in zip(table.columns, file.places, strict=True) if route}
    table.how, table.size = {"format": "parquet"}, source.size
    return table


def npy_table(source: Source, transposed: bool = False) -> ColumnarTable:
    try:
        plain = source.seekable()
        array = np.load(plain.path, mmap_mode="r" if plain is source else None, allow_pickle=False)
    except Exception as error:  # NumPy's header parser lets errors of many kinds through
        raise InputError(f"{source.name} is not a sound npy file of numbers ({error}). Write it again.") from None
    types = [array.dtype[name] for name in array.dtype.names or ()]
    if (
        any(t.kind not in "biufUS" for t in types)
        if types
        else array.dtype.kind not in "biuf" or array.ndim not in (1, 2)
    ):
        raise InputError(
            f"{source.name} holds an array of shape {array.shape} and type {array.dtype}. It must be a table of "
            "numbers, with a row for each example and a column for each candidate."
        )
    if array.dtype.names:
        array = array.reshape(-1)
    else:
        array = array.T if transposed else array
        array = array[:, None] if array.ndim == 1 else array
    table = table_of_frame(array, name=source.name)
    table.how, table.size = {"format": "npy"}, source.size
    return table
