"""Which rows of a table train and which certify, so that rows that belong together are never on both sides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskcert.autofit.dates import split_by_time
from riskcert.autofit.examples import group_labels
from riskcert.autofit.options import FitOptions
from riskcert.autofit.table import InputTable
from riskcert.checks import Indices
from riskcert.data.copies import Copies, shared_copies
from riskcert.data.groups import label_codes
from riskcert.data.split import Split
from riskcert.errors import InputError
from riskcert.estimators.leaks import shared_warnings
from riskcert.tables.cells import shown


@dataclass(frozen=True, eq=False)
class Partition:
    """Row numbers, each list in increasing order.

    Attributes
    ----------
    given : the rows that the estimator gets to fit.
    prior_rows : those of them that train.
    tested : the rows of the hold-out, or the latest ones, that certify; otherwise `given` again.
    split : how the estimator must split `given`.
    copies : what a certificate records of the copies that did not count; None if all rows did.
    warnings : of rows that may not train, since they are copies of `tested` ones.
    """

    given: Indices
    prior_rows: Indices
    tested: Indices
    split: Split
    copies: dict[str, Any] | None
    warnings: Sequence[str] = ()


def partition(
    table: InputTable, held: InputTable | None, features: Sequence[str], options: FitOptions, fraction: float, seed: int
) -> Partition:
    """`held` is the table of --holdout, and `fraction` is the share of the rows that trains if there is none."""
    groups, everything = group_labels(table, options.groups), np.arange(len(table))
    if held is not None:
        _refuse_shared_groups(table, held, options.groups)
        sides = everything, np.arange(len(held))
    elif options.time is not None:
        sides = split_by_time(table, options.time, fraction, groups, seed)
    else:
        given, copies = _counted(table, everything, [*features, options.target], options)
        own_groups = None if groups is None else groups[given]
        split = Split.draw(len(given), prior_fraction=fraction, groups=own_groups, random_state=seed)
        return Partition(given, given[np.sort(split.prior_rows)], given, split, copies)

    source = table if held is None else held
    # A hold-out need not have the columns that turn out to be of no use.
    names = [*(name for name in features if name in source.frame.columns), options.target]
    source.require([options.target], "the model needs")
    tested, copies = _counted(source, sides[1], names, options)
    given, n_shared = sides[0], 0
    if not options.real_repeats:
        kept, n_shared = shared_copies(table.rows(given).cells(names)[0], source.rows(sides[1]).cells(names)[0])
        given = given[kept]
    doubts = shared_warnings(n_shared, len(sides[1]), *side_names(table, held))
    return Partition(given, given, tested, Split.draw(len(given), prior_fraction=0, random_state=seed), copies, doubts)


def side_names(table: InputTable, held: InputTable | None) -> tuple[str, str]:
    """What messages call the rows that train and those that certify, under --holdout or else --time."""
    return ("its earlier part", f"the latest part of {table.name}") if held is None else (table.name, held.name)


def recorded_rows(table: InputTable, rows: Indices, record: Mapping[str, Any] | None, groups: str | None) -> Indices:
    """Those of `rows` that counted, by a `Partition`'s record of its copies."""
    if record is None:
        return rows
    table.require(record["columns"], "fit compared")
    cells = table.rows(rows).cells(record["columns"])[0]
    return rows[Copies.recorded(record, cells, _group_codes(table, rows, groups)).kept]


def _refuse_shared_groups(table: InputTable, held: InputTable, name: str | None) -> None:
    trained, tested = group_labels(table, name), group_labels(held, name)
    if trained is None or tested is None:
        return
    shared = sorted(set(trained) & set(tested))
    if shared:
        raise InputError(
            f"{len(shared):,} of the groups in {held.name}, such as {shown(shared[0])}, are also in {table.name}. A "
            "hold-out must be new to the model: keep each group in one of the files."
        )


def _counted(
    table: InputTable, rows: Indices, names: list[str], options: FitOptions
) -> tuple[Indices, dict[str, Any] | None]:
    if options.real_repeats:
        return rows, None
    copies = Copies.find(table.rows(rows).cells(names)[0], _group_codes(table, rows, options.groups))
    return rows[copies.kept], copies.record and copies.record | {"columns": names}


def _group_codes(table: InputTable, rows: Indices, name: str | None) -> Indices | None:
    labels = group_labels(table, name)
    return None if labels is None else label_codes(labels[rows], len(rows))[0]
