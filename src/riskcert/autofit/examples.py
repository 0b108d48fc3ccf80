"""A labelled table in the form that estimators take."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.autofit.encoding import Encoding
from riskcert.autofit.table import InputTable
from riskcert.autofit.target import Target
from riskcert.checks import Floats, Indices
from riskcert.data.copies import Hashes
from riskcert.estimators.rows import Fingerprints, LabelledRows


@dataclass(frozen=True, eq=False)
class Examples:
    """`cells` are the columns that were used, before encoding: what the data's hash and the duplicates refer to."""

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
        return cls(X, y, group_labels(table, groups), slices or None, cells)

    def rows(self, rows: Indices) -> "Examples":
        by, cells = ({column: each[column][rows] for column in each} for each in (self.by or {}, self.cells))
        groups = None if self.groups is None else self.groups[rows]
        return Examples(self.X[rows], self.y[rows], groups, by or None, cells)

    @cached_property
    def sha256(self) -> str:
        """Of the values and not the file, so that the same table in another format still verifies."""
        digest = hashlib.sha256(json.dumps(None if self.groups is None else self.groups.tolist()).encode())
        for name, values in self.cells.items():
            digest.update(json.dumps([name, values.tolist()]).encode())
        return digest.hexdigest()

    @property
    def row_hashes(self) -> Hashes:
        """Unlike the `fingerprints`, these are the same in every release of polars, and so can be saved."""
        return LabelledRows(self.X, self.y, None).digests()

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
