"""A labelled table in the form that estimators take, and the checks on whether its rows are independent."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.checks import Floats, Indices
from riskcert.errors import InputError
from riskcert.estimators import leaks
from riskcert.estimators.rows import Fingerprints
from riskcert.tables.cells import shown
from riskcert.tabular.encoding import Encoding
from riskcert.tabular.table import InputTable
from riskcert.tabular.target import Target

_MANY_DUPLICATES = 0.05
_OWNER_NAME = re.compile(r"(?i:(^|[\W_])(uu)?id)$|[a-z]I[dD]$")
_FEWEST_OWNERS = 20  # fewer are more likely kinds of thing, as in status_id


@dataclass(frozen=True, eq=False)
class Examples:
    """`cells` are the columns that were used, before encoding: what the data's hash and the duplicates refer to."""

    name: str
    X: Floats
    y: NDArray[Any]
    groups: NDArray[Any] | None
    by: dict[str, NDArray[Any]] | None
    cells: dict[str, NDArray[Any]]

    @classmethod
    def of(
        cls,
        table: InputTable,
        encoding: Encoding,
        target: Target,
        groups: str | None,
        by: Sequence[str],
        *,
        fitting: bool = False,
    ) -> "Examples":
        X, y = encoding.matrix(table, fitting=fitting), target.values(table)
        cells = dict(zip(encoding.names, X.T, strict=True)) | {target.name: y}
        cells |= {name: _texts(table, name) for name in set(encoding.names) - set(encoding.numeric)}
        table.require(by, "--by names")
        slices = {name: _texts(table, name) for name in by}
        cells |= {name: labels for name, labels in slices.items() if name not in cells}
        return cls(table.name, X, y, group_labels(table, groups), slices or None, cells)

    def rows(self, rows: Indices, name: str) -> "Examples":
        by, cells = ({column: each[column][rows] for column in each} for each in (self.by or {}, self.cells))
        groups = None if self.groups is None else self.groups[rows]
        return Examples(name, self.X[rows], self.y[rows], groups, by or None, cells)

    @cached_property
    def sha256(self) -> str:
        """Of the values and not the file, so that the same table in another format still verifies."""
        digest = hashlib.sha256(json.dumps(None if self.groups is None else self.groups.tolist()).encode())
        for name, values in self.cells.items():
            digest.update(json.dumps([name, values.tolist()]).encode())
        return digest.hexdigest()

    @cached_property
    def fingerprints(self) -> Fingerprints:
        """The hashes are of the `cells`, in which the features come first: the encoding makes rare categories alike."""
        columns = [pl.Series(x.tolist(), dtype=pl.String) if x.dtype == object else x for x in self.cells.values()]
        frame = pl.DataFrame({str(j): column for j, column in enumerate(columns)})
        return Fingerprints(frame[:, : self.X.shape[1]].hash_rows().to_numpy(), frame.hash_rows().to_numpy(), self.X)


def _texts(table: InputTable, name: str) -> NDArray[Any]:
    texts, codes = table.categories(name)
    return np.array([text or None for text in texts], dtype=object)[codes]


def group_labels(table: InputTable, name: str | None) -> NDArray[Any] | None:
    if name is None:
        return None
    table.require([name], "--groups names")
    texts, codes = table.labels(name, "group")
    return np.array(texts, dtype=object)[codes]


def duplicate_warnings(examples: Examples) -> list[str]:
    rows = examples.fingerprints.rows
    # Copies within one group stay on one side of the split, and do no harm.
    units = len(rows) if examples.groups is None else len(set(zip(rows, examples.groups, strict=True)))
    repeats = units - len(np.unique(rows))
    if repeats < _MANY_DUPLICATES * len(examples.y):
        return []
    return [
        f"{repeats:,} of the {len(examples.y):,} rows of {examples.name} ({repeats / len(examples.y):.0%}) are "
        "duplicates of earlier rows. If they are copies, and not separate cases that look alike, the guarantee is too "
        "good: remove them, or tie them together with --groups."
    ]


def grouping_warnings(table: InputTable) -> list[str]:
    """Ignored columns count too: leaving out a patient's id does not make that patient's rows independent."""
    found = []
    for name in filter(_OWNER_NAME.search, table.frame.columns):
        texts, codes = table.categories(name)
        owners, filled = sum(map(bool, texts)), np.take([bool(text) for text in texts], codes).sum()
        if _FEWEST_OWNERS <= owners <= (1 - _MANY_DUPLICATES) * filled:
            found.append(
                f"The column {shown(name)} looks like an identifier, and has {owners:,} values in "
                f"{filled:,} rows. If new rows will have new ones, the guarantee is too good: name it in --groups."
            )
    return found


def overlap_warnings(training: Examples, holdout: Examples) -> list[str]:
    """Refuses a hold-out that shares groups with the training table, or far more rows than chance would."""
    if training.groups is not None and holdout.groups is not None:
        shared = sorted(set(training.groups) & set(holdout.groups))
        if shared:
            raise InputError(
                f"{len(shared):,} of the groups in {holdout.name}, such as {shown(shared[0])}, are also in "
                f"{training.name}. A hold-out must be new to the model: keep each group in one of the files."
            )
    return leaks.overlap_warnings(training.fingerprints, holdout.fingerprints, training.name, holdout.name)
