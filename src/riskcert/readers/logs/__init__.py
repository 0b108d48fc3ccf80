"""Logs of evaluation tools. A module for each tool gives runs, and `combine.read_logs` turns runs into a table."""

import re

from riskcert.tables.formats import format_of
from riskcert.tables.options import ReadOptions
from riskcert.tables.sources import Source

_PROMPTFOO_CSV = re.compile(rb"\[(?:PASS|FAIL|ERROR)\]|Named Scores|named scores|NAMED SCORES")


def may_be_log(source: Source, options: ReadOptions) -> bool:
    """A quick look, so that plain tables do not wait for the tools' readers to load."""
    form = format_of(source, options)
    if form == "csv":
        return _PROMPTFOO_CSV.search(source.start(2**18).replace(b"\0", b"")) is not None  # UTF-16 has zeros
    return form in ("json", "zip")
