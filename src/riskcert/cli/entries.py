"""The small tables that state a prior or costs: a column of candidates' names, and one of entries."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from riskcert import priors
from riskcert.errors import InputError
from riskcert.questions import Question
from riskcert.tables.cells import labels_of, numbers_of
from riskcert.tables.formats import open_table
from riskcert.tables.options import ReadOptions
from riskcert.tables.sources import find_sources

_PRIORS: dict[str, Callable[[Any], priors.Prior]] = {
    "weight": priors.from_weights,
    "log_weight": priors.from_log_weights,
    "bits": priors.from_description_lengths,
    "size": priors.from_sizes,
    "family": priors.from_families,
}


def read_prior(path: Path) -> priors.Prior:
    kind, entries = _entries(path, _PRIORS)
    try:
        return _PRIORS[kind](entries)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_costs(path: Path) -> dict[str, Any]:
    return _entries(path, ["cost"])[1]


def _entries(path: Path, kinds: Collection[str]) -> tuple[str, dict[str, Any]]:
    try:
        table = open_table(find_sources([path])[0], ReadOptions(), all_keys=True, flat=True)
        chunks = list(table.chunks(table.columns))
    except Question as error:  # the command's reading options are for the results, not for this file
        raise InputError(f"{error.seen} Save it as CSV: a header that names the columns, then the rows.") from None
    found = [column for column in table.columns[1:] if column.lower() in kinds]
    if len(found) != 1:
        raise InputError(
            f"{path} must have the candidates' names in its first column, and exactly one column called "
            f"{' or '.join(kinds)}; its columns are {table.columns}."
        )
    kind, entries = found[0].lower(), {}
    for chunk in chunks:
        column = chunk.frame[found[0]]
        values = labels_of(column) if kind == "family" else numbers_of(column, table.decimal)
        for name, entry, row in zip(labels_of(chunk.frame.to_series(0)), values, chunk.rows, strict=True):
            if name is None or entry is None or name in entries:
                raise InputError(f"{table.place(row)} ({name!r}): give each candidate one name and one {kind}.")
            entries[name] = entry
    return kind, entries
