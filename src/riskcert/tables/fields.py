"""Nested fields as columns of their own, such as `scores.f1`: the one rule for every format."""

import ast
import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import polars as pl

from riskcert.questions import Answer, Question
from riskcert.tables.cells import is_value, shown
from riskcert.tables.options import ReadOptions
from riskcert.tables.table import Chunk, Table

Route = tuple[int, ...]  # the position of a field in its struct, for each level of nesting
_LONGEST_SHOWN = 40  # characters of a list
_in_order = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def _list_text(items: list[Any]) -> str:
    """A short label that is equal only for equal lists."""
    written = _in_order(items)
    if len(written) > _LONGEST_SHOWN:
        written = hashlib.sha256(written.encode()).hexdigest()[:24]
    return f"(a list of {len(items)}: {written})"


def lengths_of_lists(column: pl.Series) -> pl.Series:
    """A column of `cell_text`, in which a list shows only its length."""
    return column.str.replace(r"^(\(a list of \d+): .*\)$", "${1})")


def cell_text(value: Any) -> str | None:
    """A JSON value as a table's cell."""
    if isinstance(value, str):
        # JSON can spell half of a character, which no table can hold.
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, list):
        return _list_text(value)
    return None if value is None else str(value)


def leaves(record: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each field that is no object itself, under its dotted name."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def struct_fields(name: str, dtype: Any) -> Iterator[tuple[str, Route]]:
    """The dotted name of each field of a polars column, and the way to it. A column that is no struct is its own."""
    if not isinstance(dtype, pl.Struct) or not dtype.fields:
        yield name, ()
        return
    for position, field in enumerate(dtype.fields):
        for inner, route in struct_fields(f"{name}.{field.name}", field.dtype):
            yield inner, (position, *route)


def field_at(column: Any, route: Route) -> Any:
    """A field of a polars series or expression."""
    for position in route:
        column = column.struct[position]
    return column


def named_whole(options: ReadOptions) -> set[str]:
    """The columns that the user names for a role. They stay whole, since their fields would not bear that name."""
    names = {*options.id_column, *options.candidate_column, *options.ignore, *options.candidates}
    return names | {name for name in (options.label_column, options.groups, options.by) if name}


def field_names(name: str, cells: Iterable[Any]) -> list[str]:
    """The dotted names in those cells that are objects. A null where others have an object is no field of its own."""
    is_filled: dict[str, bool] = {}
    for cell in cells:
        for key, value in leaves(cell, f"{name}.") if isinstance(cell, dict) else ():
            is_filled[key] = is_filled.get(key, False) or value is not None
    parents = {key.rpartition(".")[0] for key in is_filled}
    return [key for key, filled in is_filled.items() if filled or key not in parents]


def _field_text(value: Any, decimal: str | None = None) -> str | None:
    """These objects come from Python too, so their lists may hold what JSON cannot spell."""
    if isinstance(value, float):
        return str(value).replace(".", decimal or ".")
    return cell_text(str(value) if isinstance(value, list) else value)


def field_columns(name: str, cells: Iterable[Any], names: Sequence[str], decimal: str | None = None) -> list[pl.Series]:
    """Those fields as text. A cell that is no object, such as an error's message, stands in each of them."""

    columns: dict[str, list[str | None]] = {key: [] for key in names}
    for cell in cells:
        fields = dict(leaves(cell, f"{name}.")) if isinstance(cell, dict) else dict.fromkeys(names, cell)
        for key, column in columns.items():
            column.append(_field_text(fields.get(key), decimal))
    return [pl.Series(key, column, pl.String) for key, column in columns.items()]


def _parsed(cell: str | None) -> Any:
    """The object that a cell spells, in JSON or as pandas writes a dictionary; otherwise the cell itself."""
    if cell is None or not cell.lstrip().startswith("{"):
        return cell
    for parse in (json.loads, ast.literal_eval):
        try:
            found = parse(cell.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return found if isinstance(found, dict) else cell
    return cell


def with_fields(table: Table, options: ReadOptions) -> Table:
    """A table of text, with each column of written objects replaced by their fields."""
    fields = {}
    for column in table.written_objects:
        written = column.drop_nulls()
        objects = [cell for cell in map(_parsed, written) if isinstance(cell, dict)]
        if 2 * len(objects) > len(written):
            fields[column.name] = field_names(column.name, objects)
    # Where the true labels are objects, the predictions are too, and are compared whole.
    if options.label_column in fields:
        return table
    whole = named_whole(options)
    fields = {name: names for name, names in fields.items() if names and name not in whole}
    return _WithFields(table, fields) if fields else table


class _WithFields(Table):
    def __init__(self, table: Table, fields: dict[str, list[str]]) -> None:
        """`fields` has the dotted names for each of the table's columns of objects."""
        origins = [(name, key) for name in table.columns for key in fields.get(name, [name])]
        super().__init__(table.name, [cell_text(key) or "" for _, key in origins], table.decimal)
        self.table, self.fields = table, fields
        self.origins = dict(zip(self.columns, origins, strict=True))
        self.nested = {column for column, (name, _) in self.origins.items() if name in fields}
        self.notes, self.how, self.shows_percentages = table.notes, table.how, table.shows_percentages

    def place(self, row: int) -> str:
        return self.table.place(row)

    def chunks(self, columns: Sequence[str], numeric: Collection[str] = (), blanks: bool = False) -> Iterator[Chunk]:
        needed = list(dict.fromkeys(self.origins[column][0] for column in columns))
        for chunk in self.table.chunks(needed, set(numeric) - set(self.nested), blanks):
            found = {name: chunk.frame[name] for name in needed}
            for name in self.fields.keys() & needed:
                cells = [_parsed(cell) for cell in chunk.frame[name]]
                self._check_late_fields(name, cells, chunk.rows)
                found |= {each.name: each for each in field_columns(name, cells, self.fields[name], self.decimal)}
            yield Chunk(pl.DataFrame([found[self.origins[column][1]].alias(column) for column in columns]), chunk.rows)

    def _check_late_fields(self, name: str, cells: Sequence[Any], rows: Sequence[int]) -> None:
        """A number that only later rows have may be a candidate's, and none may be lost."""
        known = set(self.fields[name])
        for cell, row in zip(cells, rows, strict=True):
            for key, value in leaves(cell, f"{name}.") if isinstance(cell, dict) else ():
                if key not in known and is_value(_field_text(value) or ""):
                    raise Question(
                        f"{self.place(row)} has a value under {shown(key)}, which the first rows lack. Give that "
                        "field in the first row too, with null for a gap.",
                        [Answer(f"If {shown(name)} holds no results", {"ignore": [name]})],
                    )
