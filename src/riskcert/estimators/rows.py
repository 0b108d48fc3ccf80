"""A labelled table whose features are never converted, so that a pipeline gets what the user gave."""

import hashlib
import pickle
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from numbers import Number
from typing import Any, NamedTuple

import joblib
import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from riskcert.certificate import Certificate
from riskcert.checks import Floats, Indices, flag
from riskcert.data.alignment import refuse_other_order
from riskcert.data.copies import Copies, Hashes
from riskcert.data.entries import class_positions
from riskcert.data.groups import label_codes
from riskcert.data.seeds import priorities
from riskcert.errors import InputError
from riskcert.estimators.columns import as_frame

_SPARSE_COLUMNS = 64


def count_rows(X: Any) -> int:
    try:
        return int(X.shape[0] if hasattr(X, "shape") else len(X))
    except (TypeError, IndexError):
        raise InputError(f"X must have one row for each example; got {type(X).__name__}. Give a table.") from None


def sliceable(X: Any) -> Any:
    """`X` itself, unless its rows cannot be taken: COO matrices become CSR, and bare array-likes arrays."""
    return X.tocsr() if sparse.issparse(X) and X.format != "csc" else indexable(X)[0]


def take(X: Any, rows: Indices) -> Any:
    return X[rows] if isinstance(X, np.ndarray) else _safe_indexing(X, rows)


def class_codes(classes: NDArray[Any], labels: Any) -> Indices:
    """The positions of labels that must all be classes."""
    found, inverse = np.unique(np.asarray(labels), return_inverse=True)
    codes = class_positions(found, classes)
    if codes.min(initial=0) < 0:
        unknown, known = found.tolist()[codes.argmin()], classes.tolist()[:20]
        raise InputError(f"The label {unknown!r} is not among the classes that fit saw, {known}. Spell it alike.")
    return codes[inverse]


class Fingerprints(NamedTuple):
    """For finding copies of rows: a hash of each row's features, one of those with its target, and a row of numbers."""

    features: NDArray[np.uint64]
    rows: NDArray[np.uint64]
    points: Floats


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """Features, one target a row, and each row's group as a number (None if rows are independent)."""

    X: Any
    y: NDArray[Any]
    groups: Indices | None

    @classmethod
    def checked(cls, X: Any, y: Any, groups: Any, *, classes: bool) -> "LabelledRows":
        """`classes` says whether the targets are class labels, and not numbers."""
        if y is None:
            raise InputError("A certificate requires y to be passed, but the target y is None. Give the targets.")
        if X is None:
            raise InputError("X is None. Give a table with one row for each example.")
        if not hasattr(X, "__len__") and hasattr(X, "__array__"):
            X = np.asarray(X)
        n_rows = count_rows(X)
        targets = _checked_targets(y, classes=classes)
        if len(targets) != n_rows:
            raise InputError(f"X has {n_rows:,} rows, but y has {len(targets):,}. Give one target for each row.")
        if not n_rows:
            raise InputError("Found 0 sample(s). Give a table with rows in it.")
        refuse_other_order(X, y, groups=groups)
        return cls(sliceable(X), targets, None if groups is None else label_codes(groups, n_rows)[0])

    def __len__(self) -> int:
        return len(self.y)

    def groups_of(self, rows: Indices) -> Indices | None:
        return None if self.groups is None else self.groups[rows]

    def only(self, rows: Indices) -> "LabelledRows":
        """These rows, which are in increasing order."""
        if len(rows) == len(self):
            return self
        return LabelledRows(take(self.X, rows), self.y[rows], self.groups_of(rows))

    def copies(self, *, real_repeats: bool) -> Copies:
        """Which rows count: all of them, unless some are copies beyond chance that were not declared real."""
        return Copies.none(len(self)) if flag("real_repeats", real_repeats) else Copies.find(self.cells(), self.groups)

    def recorded_copies(self, certificate: Certificate) -> Copies:
        """Which rows counted for a certificate that was made from this table."""
        record = certificate.evidence.get("copies")
        return Copies.none(len(self)) if record is None else Copies.recorded(record, self.cells(), self.groups)

    def cells(self, like: Any = None) -> Floats:
        """The features and then the target, as `riskcert.data.copies` takes them. `like` orders the columns."""
        features = _folded(self.X) if sparse.issparse(self.X) else _cell_codes(self.X, like, as_numbers)
        return np.column_stack([features, as_numbers(self.y)])

    def fingerprints(self, like: Any = None) -> Fingerprints:
        """The same in any container and precision. `like` orders the columns."""
        cells = _cell_codes(self.X, like, _codes)
        points = np.zeros((len(self), 0))
        if not sparse.issparse(cells):  # a number is itself, and the high bits of its hash stand for anything else
            points = np.where(cells >> 32, cells >> 32, cells.astype(np.uint32).view(np.float32))
        features, rows = _linear_hashes(cells, self.y)
        return Fingerprints(features, rows, points)

    def digests(self, like: Any = None) -> Hashes:
        """A hash of each row that may be saved. A fingerprint is linear, so a short row could be solved from it."""
        _, rows = _linear_hashes(_cell_codes(self.X, like, _codes), self.y)
        words = rows.astype("<u8").view("V8").tolist()
        whole = np.frombuffer(b"".join([hashlib.sha256(word).digest() for word in words]), "<u8")
        return whole[::4].copy()  # the first eight bytes of each

    def sha256(self) -> str:
        """Of the values, with numbers in single precision, so that the same table read from a file has the same."""
        cells, groups = _cell_codes(self.X, None, _codes), np.zeros(0) if self.groups is None else self.groups
        if sparse.issparse(cells):
            entries = cells.tocsr(copy=True)
            entries.sum_duplicates()
            entries.eliminate_zeros()
            columns = [entries.indptr, entries.indices, entries.data]
        else:
            columns = list(cells.T)
        digests = [hashlib.sha256(each.astype("<u8").tobytes()).digest() for each in (_codes(self.y), groups, *columns)]
        return hashlib.sha256(b"".join([*digests[:2], *sorted(digests[2:])])).hexdigest()


def _linear_hashes(cells: Any, y: NDArray[Any]) -> tuple[Hashes, Hashes]:
    """Of each row's features, and of those with its target."""
    # A random linear function modulo 2**64, to which the zeros that a sparse matrix leaves out add nothing.
    factors = np.random.default_rng(0).bit_generator.random_raw(cells.shape[1] + 1)
    features = cells @ factors[1:]
    return features, features + _codes(y) * factors[0]


def _cell_codes(X: Any, like: Any, code: Callable[[NDArray[Any]], NDArray[Any]]) -> Any:
    frame = as_frame(X)
    if frame is not None:
        model = as_frame(like)
        names = model.columns if model is not None and set(model.columns) == set(frame.columns) else frame.columns
        return np.column_stack([code(_values(frame.get_column(name))) for name in names])
    if sparse.issparse(X):
        matrix = X.tocsr()
        return sparse.csr_array((code(matrix.data), matrix.indices, matrix.indptr), shape=matrix.shape)
    try:
        cells = np.asarray(X) if hasattr(X, "__array__") else np.array(X, dtype=object)
    except ValueError:  # rows of different shapes
        cells = np.fromiter(X, object)
    cells = cells.reshape(len(cells), -1)
    return code(cells) if cells.dtype.kind in "biuf" else np.column_stack([code(column) for column in cells.T])


def _folded(X: Any) -> Floats:
    """A sparse matrix as a narrow dense one. Further columns are added to the first, with unrelated weights."""
    columns = np.arange(X.shape[1])
    weights = np.where(columns < _SPARSE_COLUMNS, 1.0, 1 + priorities(columns) / 2.0**64)
    folding = sparse.csr_array((weights, (columns, columns % _SPARSE_COLUMNS)))
    return (sparse.csr_array(X).sorted_indices() @ folding).toarray()


def as_numbers(values: NDArray[Any]) -> Floats:
    """Numbers as they are, and anything else as a large whole number that is made from its text."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of imaginary parts
            return values.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        return text_numbers(values)


def text_numbers(values: NDArray[Any]) -> Floats:
    return (text_hashes(values) >> np.uint64(12)).astype(np.float64)


def _values(column: nw.Series[Any]) -> NDArray[Any]:
    if column.dtype.is_numeric():
        return column.cast(nw.Float64).to_numpy()
    values = np.fromiter(column.to_list(), object)
    values[column.is_null().to_numpy()] = np.nan
    return values


def _codes(values: NDArray[Any]) -> NDArray[np.uint64]:
    """A number's bits, or a hash of anything else."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of overflow, and of imaginary parts
            numbers = values.astype(np.float32) + np.float32(0)  # the sum drops the sign of a negative zero
        return np.where(np.isnan(numbers), np.float32("nan"), numbers).view(np.uint32).astype(np.uint64)
    except (TypeError, ValueError):
        return text_hashes(values)


def text_hashes(values: NDArray[Any]) -> NDArray[np.uint64]:
    texts = list(map(_text, values.tolist()))
    digests = {text: hashlib.sha256(text.encode(errors="backslashreplace")).digest()[:8] for text in set(texts)}
    return np.frombuffer(b"".join(map(digests.__getitem__, texts)), "<u8")


def _text(cell: Any) -> str:
    # Other objects' own text may hold an address in memory, or leave values out.
    if not isinstance(cell, str | Number | date | None):
        with suppress(pickle.PicklingError, TypeError, AttributeError):
            return str(joblib.hash(cell))
    return str(cell)


def _checked_targets(y: Any, *, classes: bool) -> NDArray[Any]:
    try:
        targets = column_or_1d(y, warn=True)
    except (ValueError, TypeError) as error:
        raise InputError(f"y must hold one target for each row. {error}") from None
    if targets.dtype.kind in "OUS" and classes:
        label_codes(targets, len(targets), "y")
    elif targets.dtype.kind not in "iub":
        try:
            numbers = targets.astype(np.float64)
        except (ValueError, TypeError) as error:
            raise InputError(f"y must hold numbers, since the loss is an error in them; {error}.") from None
        finite = np.isfinite(numbers)
        if not finite.all():
            row = int(np.argmin(finite))
            raise InputError(
                f"y has {numbers[row]} in row {row}: NaN and infinity are not targets. Give every row one."
            )
        targets = targets if classes else numbers
    if classes:
        try:
            check_classification_targets(targets)
        except (ValueError, TypeError) as error:
            raise InputError(f"y must hold class labels of one type; a regression needs error_scale. {error}") from None
    return targets
