"""Limits that lie well above real use, so that a damaged or hostile file is refused quickly."""

LINE_BYTES = 2**26  # one line of text, or one record with line breaks inside quotes
JSON_DEPTH = 200
DOCUMENT_BYTES = 2**31  # what must be held whole: one JSON document, or the members read from an archive
EXPANSION = 500  # unpacked over packed size, for gzip streams beyond DOCUMENT_BYTES
SHEET_CELLS = 2**26
EMPTY_CELLS = 2**22  # in a sheet that is nearly all empty
ABSENT_SAMPLES = 10**7  # that a log says were due
CANDIDATES = 10**7
CLOSING_ROWS = 1000  # that sum up a table, as with one row for each measure
