"""From open tables and the roles of their columns to results. Nothing is guessed here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np
import polars as pl

from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric, OutOfRangeError
from riskcert.errors import InputError
from riskcert.readers.columns import Roles, condition, describe, rows_wanted
from riskcert.readers.long import Entries, cells_of, entries, long_totals
from riskcert.readers.outcome import results_from_totals
from riskcert.readers.rows import checked_rows, part_of_id
from riskcert.readers.wide import Spread, in_turn, wide_totals
from riskcert.tables.cells import listed, shown
from riskcert.tables.options import ReadOptions
from riskcert.tables.table import Table


def results_from_tables(
    tables: Sequence[Table], found: Sequence[Roles], options: ReadOptions, scoring: Metric, spread: Spread = in_turn
) -> LossTable:
    """`found` has the roles in each table; or in the first alone, if they are parts of one."""
    found = [replace(roles, spellings=options.spellings) for roles in found]
    first = found[0]
    if first.layout == "means":
        from riskcert.readers.means import read_means

        results = read_means(tables[0], first, options, scoring)
    elif len(found) > 1 or first.layout == "transposed":
        results = _joined(tables, found, options, scoring)
    else:
        results = _one_table(tables, first, scoring, spread)
    if options.where:
        conditions = (condition(*each) for each in rows_wanted(tables[0], options.where).items())
        results = replace(results, like=f"those {' and '.join(conditions)}")
    metrics = {roles.metric for roles in found}
    return replace(results, spellings=options.spellings).named(first.metric if len(metrics) == 1 else None)


def _one_table(parts: Sequence[Table], roles: Roles, scoring: Metric, spread: Spread) -> LossTable:
    if roles.candidates:
        totals, names = long_totals(
            lambda: spread(partial(entries, roles=roles, scoring=scoring), parts), roles, scoring
        )
    else:
        try:
            totals, names = wide_totals(parts, roles, scoring, spread), roles.values
        except OutOfRangeError as error:
            if len(roles.values) == 1:
                raise
            raise InputError(f"{error} If the column is no candidate, name it with --id-column or --ignore.") from None
    notes = describe(roles, names)
    if len(parts) > 1:
        notes.append(f"The {len(parts):,} files were read as one table.")
    return results_from_totals(totals, names, roles, scoring, notes)


def _joined(tables: Sequence[Table], found: Sequence[Roles], options: ReadOptions, scoring: Metric) -> LossTable:
    def entries_of(table: Table, roles: Roles) -> Iterator[Entries]:
        if roles.layout == "transposed":
            pieces = _transposed_entries(table, roles, options, scoring)
        else:
            pieces = entries(table, roles, scoring, [roles.candidate] if roles.candidate else roles.values)
        first = list(islice(pieces, 1))
        if not first and not roles.keep:
            raise table.empty()  # passing over it would lose a candidate
        return chain(first, pieces)

    totals, names = long_totals(lambda: chain.from_iterable(map(entries_of, tables, found)), found[0], scoring)
    shared = replace(found[0], unused=list(dict.fromkeys(name for roles in found for name in roles.unused)))
    notes = describe(shared, names)
    if shared.layout == "transposed":
        shared.groups = options.groups
        notes[0] = f"Columns used: candidates in {listed(shared.candidates)}; examples {listed(shared.values, 3)}."
    elif shared.candidate:
        files = "Each file is one candidate" if len(names) == len(tables) else "Each file is a run of one candidate"
        notes.insert(0, f"{files}, with its results in {shown(shared.values[0])}.")
    return results_from_totals(totals, names, shared, scoring, notes)


def _transposed_entries(table: Table, roles: Roles, options: ReadOptions, scoring: Metric) -> Iterator[Entries]:
    ids = pl.Series("id", roles.values)
    parts = (("group", options.groups, "--groups"), ("slice", options.by, "--by"))
    keys = pl.DataFrame([ids, *(part_of_id(ids, given, option).alias(key) for key, given, option in parts if given)])
    for rows in checked_rows(table, roles, roles.values, scoring):
        yield Entries(keys, rows.names, cells_of(rows, scoring, np.arange(len(ids)), rows.candidate[:, None]))
