"""Telling a file's format from its content."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from riskcert.errors import InputError
from riskcert.tables.fields import named_whole, with_fields
from riskcert.tables.options import ReadOptions
from riskcert.tables.sources import Source
from riskcert.tables.summary_rows import leave_out_closing_rows
from riskcert.tables.table import ColumnarTable, Table
from riskcert.tables.text import Text

Format = Literal["csv", "json", "zip", "parquet", "npy"]
READER_VERSION = 2  # in each file's record, so that `recorded` knows by which rules the file was read
_SIGNATURES: dict[bytes, Format] = {b"PK\3\4": "zip", b"PK\5\6": "zip", b"PAR1\x15": "parquet", b"\x93NUMPY": "npy"}
_OTHERS = {
    b"\xd0\xcf\x11\xe0": "an old (xls) or encrypted workbook. Save it as xlsx or CSV",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard. Unpack it, or pipe it in: zstd -dc FILE | riskcert select -",
    b"\xfd7zXZ": "packed with xz. Unpack it, or pipe it in: xz -dc FILE | riskcert select -",
    b"BZh91AY": "packed with bzip2. Unpack it, or pipe it in: bzip2 -dc FILE | riskcert select -",
    b"ARROW1": "an Arrow file. Write it as Parquet",
    b"%PDF": "a PDF. Export the table as CSV",
    b"version https://git-lfs": "a Git LFS pointer, not the data. Fetch it with git lfs pull",
}
_JSON_START = re.compile(r'(?:\s|```\w*|//[^\n]*\n)*+(\{\s*["}]|\[\s*[{\[\]])')


def format_of(source: Source, options: ReadOptions) -> Format:
    start = source.start(4096)
    for signature, found in _SIGNATURES.items():
        if start.startswith(signature):
            return found
    for signature, remedy in _OTHERS.items():
        if start.startswith(signature):
            raise InputError(f"{source.name} is {remedy}.")
    if source.suffix in (".parquet", ".pq") and start.startswith(b"PAR"):
        return "parquet"
    text = start.decode(Text(source, options.encoding).encoding, "ignore").lstrip("\ufeff")
    named_json = source.suffix in (".json", ".jsonl", ".ndjson") and text.lstrip()[:1] in ("{", "[")
    return "json" if named_json or _JSON_START.match(text) else "csv"


def open_table(
    source: Source,
    options: ReadOptions,
    all_keys: bool = False,
    known: str | None = None,
    *,
    flat: bool = False,
    parts: Sequence[Mapping[str, Any]] | None = None,
) -> Table:
    """A file as a table.

    Parameters
    ----------
    all_keys : whether a key of JSON records is a column even if only late records have it.
    known, parts : the format, and the dialect of each stacked sheet, if a certificate records them.
    flat : whether structs, and objects that are written in cells, stay whole, and a typed table keeps its last rows.
    """
    # Readers are imported as they are needed, to keep the start of the command quick.
    table: Table
    match known or format_of(source, options):
        case "csv":
            from riskcert.tables.delimited import DelimitedTable

            table = DelimitedTable(source, options)
        case "json":
            from riskcert.tables.json_table import JsonTable

            table = JsonTable(source, options, all_keys)
        case "parquet":
            from riskcert.tables.columnar import parquet_table

            table = parquet_table(source, whole=None if flat else named_whole(options))
        case "npy":
            from riskcert.tables.columnar import npy_table

            table = npy_table(source, options.layout == "transposed")
        case _:
            from riskcert.tables.workbook import workbook_table

            table = workbook_table(source, options, parts)
    table.how["reader_version"] = READER_VERSION
    if flat:
        return table
    if isinstance(table, ColumnarTable):
        leave_out_closing_rows(table, options.summary_rows)
    return with_fields(table, options)
