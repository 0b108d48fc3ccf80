"""Opening a file as a certificate records it. All that records from versions 0.1.0 and 0.2.0 need is here.

Such a record has no "reader_version". Those versions

- read each line that is not UTF-8 as Windows-1252, and in 0.2.0 did so even where that encoding was stated;
- found records only in the one list at the top of a JSON document, and took every line of JSON Lines for one;
- knew a list in JSON only by its length;
- split no struct or written object into columns;
- misread closing rows that bore no known name or stood in Parquet, lists of failures, and formulas that
  were never calculated.
"""

import codecs
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from riskcert.errors import MisreadError
from riskcert.tables import json_text
from riskcert.tables.cells import UNCALCULATED, shown
from riskcert.tables.closing_rows import SummariesAmongRowsError
from riskcert.tables.fields import lengths_of_lists
from riskcert.tables.formats import format_of, open_table
from riskcert.tables.frames import table_of_frame
from riskcert.tables.json_records import ALL, is_list_of
from riskcert.tables.json_summaries import LeftOutError
from riskcert.tables.options import DIALECT, ReadOptions
from riskcert.tables.sources import Source
from riskcert.tables.summary_rows import refuse_summaries_in_frame
from riskcert.tables.table import ColumnarTable, Table
from riskcert.tables.text import Text

_BY_LINE = "riskcert_by_line"
# Windows-1252 on top of Latin-1, which fills its five unassigned bytes.
_WINDOWS = {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 160)}


def open_as_recorded(source: Source, options: ReadOptions, record: Mapping[str, Any]) -> Table:
    """The table that `record`, an entry of a certificate's "files", describes. `options` are its "reading".

    Raises
    ------
    MisreadError
        If an earlier version made the record, and counted the rows of this file wrongly.
    """
    dialect = {name: record[name] for name in DIALECT if name in record}
    if "reader_version" in record:
        table = open_table(source, replace(options, **dialect), known=record.get("format"), parts=record.get("sheets"))
    else:
        table = _open_as_earlier(source, options, record, dialect)
    if record.get("decimal") is None:
        table.decimal = None
    return table


def frame_as_recorded(frame: Any, extra: Mapping[str, Any], columns: Mapping[str, Any]) -> ColumnarTable:
    """The frame as a table that has the columns named in `columns`, a certificate's record of their roles."""
    named = _names_in(columns.values())
    # Version 0.2.0 made one column, "index", of all the levels of an index of which some had no name.
    index = getattr(frame, "index", None)
    if "index" in named and getattr(index, "nlevels", 1) > 1 and "index" not in [*frame.columns, *frame.index.names]:
        extra = {"index": frame.index.to_flat_index().to_series(), **extra}
    return table_of_frame(frame, extra, whole=named)


def check_earlier_frame(frame: Any) -> None:
    """Versions 0.1.0 and 0.2.0 took every row of a frame for an example."""
    try:
        refuse_summaries_in_frame(frame)
    except SummariesAmongRowsError as error:
        raise MisreadError(str(error)) from None


def _names_in(roles: Iterable[Any]) -> set[str]:
    """Each role is one column's name, or several."""
    return {str(name) for role in roles for name in (role if isinstance(role, list | tuple) else [role])}


def open_for_model(source: Source, options: ReadOptions) -> Table:
    """The table as every saved model has seen it: with all its keys, whole structs, and the lengths of its lists."""
    table = open_table(source, options, all_keys=True, flat=True)
    table.counted_lists = set(table.columns)
    return table


def earlier_options(source: Source, options: ReadOptions) -> ReadOptions:
    """Options under which a file's text and records are those that versions 0.1.0 and 0.2.0 found."""
    if Text(source, options.encoding).encoding in ("utf-8", "cp1252") and options.encoding != "utf-8":
        options = replace(options, encoding=_BY_LINE)
    return _with_earlier_records(source, options)


def _with_earlier_records(source: Source, options: ReadOptions) -> ReadOptions:
    if options.records is not None or format_of(source, options) != "json":
        return options
    first = [value for _, value in islice(json_text.values(Text(source, options.encoding)), 2)]
    return replace(options, records=_earlier_path(first[0]) if len(first) == 1 and isinstance(first[0], dict) else ALL)


def _earlier_path(document: dict[str, Any]) -> str:
    lists = [key for key, value in document.items() if is_list_of(value, dict)]
    if len(lists) == 1:
        return f".{lists[0]}"
    columns = list(document.values())
    are_columns = is_list_of(columns, list) and len(set(map(len, columns))) == 1 and columns[0]
    return "." if are_columns and not lists else ALL


def _open_as_earlier(source: Source, given: ReadOptions, record: Mapping[str, Any], dialect: dict[str, Any]) -> Table:
    form = "json" if record.get("format") == "jsonl" else record.get("format")
    options = replace(given, **dialect)
    if form in ("csv", "json"):
        # Only 0.2.0 recorded the closing rows. Version 0.1.0 kept to an encoding that was stated.
        is_strict = given.encoding is not None and "summary_rows" not in record
        options = (_with_earlier_records if is_strict else earlier_options)(source, options)
    try:
        table = open_table(source, options, known=form, flat=True)
        if form in ("csv", "json", "xlsx"):
            _check_closing_rows(open_table(source, replace(options, summary_rows=None), known=form, flat=True), record)
        else:
            _check_closing_rows(open_table(source, options, known=form), {"summary_rows": 0})
    except (LeftOutError, SummariesAmongRowsError) as error:
        raise MisreadError(str(error)) from None
    if form == "xlsx":
        _check_formulas(table, record)
    if form == "json":
        _check_lists_as_classes(table, options, record)
        table.counted_lists = _labelling_columns(options, record)
    # If this table's record is followed in turn, it must come here again.
    del table.how["reader_version"]
    return table


def _roles(options: ReadOptions, record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Version 0.1.0 recorded no roles, so only the options tell of them."""
    roles = record.get("columns")
    return roles if isinstance(roles, Mapping) else options.to_dict()


def _labelling_columns(options: ReadOptions, record: Mapping[str, Any]) -> set[str]:
    """The columns that named examples, groups or slices. Lists of one length were one there, which only lowered n."""
    roles = _roles(options, record)
    return _names_in(roles.get(role, ()) for role in ("id_column", "candidate_column", "groups", "by"))


def _check_lists_as_classes(table: Table, options: ReadOptions, record: Mapping[str, Any]) -> None:
    label = _roles(options, record).get("label_column")
    if label not in table.columns:
        return
    for chunk in table.chunks(table.columns):
        truth = chunk.frame[label]
        lengths = lengths_of_lists(truth)
        if any(((column != truth) & (lengths_of_lists(column) == lengths)).any() for column in chunk.frame):
            raise MisreadError(
                f"{table.name} has lists in {shown(label)}, and any list of their length was called right."
            )


def _check_closing_rows(table: Table, record: Mapping[str, Any]) -> None:
    if "summary_rows" not in table.how:
        deque(table.chunks(table.columns[:1]), maxlen=0)
    found, recorded = table.how.get("summary_rows", 0), record.get("summary_rows")
    if recorded is not None and found > recorded:
        raise MisreadError(f"{table.name} ends in rows that sum up the others, and they were counted as examples.")


def _check_formulas(table: Any, record: Mapping[str, Any]) -> None:
    frame = table.content.frame
    roles = record.get("columns")
    unused = roles.get("ignore", ()) if isinstance(roles, Mapping) else ()
    has_formulas = [column.name for column in frame if (column == UNCALCULATED).any()]
    if not has_formulas:
        return
    if table.had_placeholders and any(name not in unused for name in has_formulas):
        raise MisreadError(f"{table.name} has formulas that were never calculated, and they were read as 0.")
    # Between other rows, one that seemed empty counted as a gap, just as it does now.
    if all(cell in (None, UNCALCULATED) for cell in frame.row(-1)):
        raise MisreadError(f"{table.name} ends in formulas that were never calculated, and their rows were left out.")


def _line(line: bytes) -> str:
    line = line.removeprefix(codecs.BOM_UTF8)
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("latin-1").translate(_WINDOWS)


def _decode_lines(data: Any, errors: str = "strict", final: bool = True) -> tuple[str, int]:
    lines = bytes(data).splitlines(keepends=True)
    if lines and not final and not lines[-1].endswith((b"\n", b"\r")):
        lines.pop()
    return "".join(map(_line, lines)), sum(map(len, lines))


class _LineDecoder(codecs.BufferedIncrementalDecoder):
    def _buffer_decode(self, data: Any, errors: str, final: bool) -> tuple[str, int]:
        return _decode_lines(data, errors, final)


# As a codec, the earlier decoding is just another encoding to today's readers.
_CODEC = codecs.CodecInfo(codecs.utf_8_encode, _decode_lines, incrementaldecoder=_LineDecoder, name=_BY_LINE)
codecs.register({_BY_LINE: _CODEC}.get)
