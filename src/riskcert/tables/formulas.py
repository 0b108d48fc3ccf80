"""Formulas that no spreadsheet program has calculated. The library reads them as empty, so their rows would vanish."""

import re

from riskcert.tables.cells import UNCALCULATED

_CELL = re.compile(
    rb"<(?P<prefix>(?:\w+:)?)c\b(?P<attributes>[^>]*)>\s*<(?P=prefix)f\b[^>]*?(?:/>|>(?P<formula>[^<]*)</(?P=prefix)f>)"
    rb"\s*(?:<(?P=prefix)v\b[^>]*?(?:/>|>(?P<value>[^<]*)</(?P=prefix)v>))?\s*</(?P=prefix)c>"
)
_TYPE = re.compile(rb"""\st=["'](\w+)["']""")
_ADDRESS = re.compile(rb"""\br=["']([A-Z]+)\d+["']""")
_ASKS_FOR_CALCULATION = re.compile(rb"""fullCalcOnLoad=["'](1|true)["']""")


def has_placeholders(workbook: bytes, sheet: bytes) -> bool:
    """Whether the formulas' values are stand-ins: XlsxWriter stores 0 for each, and asks for a calculation."""
    if not _ASKS_FOR_CALCULATION.search(workbook):
        return False
    return {cell["value"] for cell in _CELL.finditer(sheet)} == {b"0"}


def with_gaps_marked(sheet: bytes, placeholders: bool) -> bytes:
    """A sheet's XML, with a text that means a gap in place of each formula that has no value."""

    def marked(cell: re.Match[bytes]) -> bytes:
        kind = _TYPE.search(cell["attributes"])
        gave_empty_text = kind is not None and kind[1] == b"str" and cell[0].count(b"<" + cell["prefix"] + b"v") > 0
        if (cell["value"] and not placeholders) or gave_empty_text:
            return cell[0]
        prefix, attributes = cell["prefix"], _TYPE.sub(b"", cell["attributes"])
        if _sums_up_its_column(cell):
            return b"<%sc%s/>" % (prefix, attributes)
        return b'<%sc%s t="str"><%sv>%s</%sv></%sc>' % (
            prefix,
            attributes,
            prefix,
            UNCALCULATED.encode(),
            prefix,
            prefix,
        )

    return _CELL.sub(marked, sheet)


def _sums_up_its_column(cell: re.Match[bytes]) -> bool:
    """Whether it is like AVERAGE(B2:B25) in column B, which is no example's result."""
    address = _ADDRESS.search(cell["attributes"])
    if address is None or b"!" in (cell["formula"] or b"!"):
        return False
    return re.search(rb"\(\$?%s\$?\d+:\$?%s\$?\d+\)" % (address[1], address[1]), cell["formula"]) is not None
