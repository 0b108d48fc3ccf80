"""The option `by` of a model: the forms in which users give it, and the slices that it cuts a table into."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from riskcert.checks import Indices
from riskcert.data.copies import Copies
from riskcert.errors import InputError, in_python, spelled
from riskcert.estimators.columns import as_frame
from riskcert.estimators.rows import LabelledRows
from riskcert.selection.parts import Cut, Slice

_MOST_VALUES = 100
_WHOLE_GROUPS = "In the groups to come too, all the rows of a group lie in one slice."


def without_frames(by: Any) -> Any:
    """`by` with any series or frame as arrays by name, which can be saved."""
    frame = nw.from_native(by, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        by = {name: frame.get_column(name) for name in frame.columns}
    elif isinstance(frame, nw.Series):
        by = {frame.name or "by": frame}
    if not isinstance(by, Mapping):
        return by
    return {name: _array(rule.to_list()) if hasattr(rule, "to_list") else rule for name, rule in by.items()}


def _array(values: list[Any]) -> NDArray[Any]:
    return np.array(values, dtype=None if set(map(type, values)) in ({str}, {int}, {float}, {bool}) else object)


def plain_by(by: Any, n_rows: int) -> Any:
    """`by` with any labels that it holds as arrays of text by name."""
    by = _by_name(by, n_rows)
    if not isinstance(by, Mapping):
        return by
    return {name: rule if callable(rule) else _labels(name, rule, n_rows) for name, rule in by.items()}


def counted_by(by: Any, copies: Copies) -> Any:
    """`by`, with only the labels of the rows that count."""
    named = None if copies.record is None else _by_name(by, copies.n_rows)
    if not isinstance(named, Mapping):
        return by
    return {
        name: rule if callable(rule) else copies.among(_one_a_row(name, rule, copies.n_rows))
        for name, rule in named.items()
    }


def _by_name(by: Any, n_rows: int) -> Any:
    is_labels = isinstance(by, list | tuple | np.ndarray) and len(by) == n_rows > len(set(map(repr, by)))
    return without_frames({"by": by} if is_labels else by)


def with_labels(options: Mapping[str, Any], by: Any, n_rows: int) -> Mapping[str, Any]:
    """Stored options, in which any labels that are given again take the place of the stored ones of their names."""
    stored, given = options["by"], plain_by(by, n_rows)
    if isinstance(stored, Mapping) and isinstance(given, Mapping):
        given = {**stored, **given}
    return options if given is None else {**options, "by": given}


def _one_a_row(name: Any, labels: Any, n_rows: int) -> NDArray[np.object_]:
    if np.shape(labels) != (n_rows,):
        raise InputError(
            f"by[{name!r}] must be a function of X, or hold a label for each of the {n_rows:,} rows (the holdout's, if "
            f"there is one); its shape is {np.shape(labels)}."
        )
    return np.asarray(labels, dtype=object)


def _labels(name: Any, labels: Any, n_rows: int) -> NDArray[np.str_]:
    values = _one_a_row(name, labels, n_rows).tolist()
    return np.array([_text(value.item() if isinstance(value, np.generic) else value) for value in values])


def cuts_of(by: Any, data: LabelledRows, naming_rows: Indices | None) -> list[Cut]:
    """The ways of cutting the table.

    The values of a column are read from the data. That is sound if each unit has one value, since every bound on a
    slice also holds given the column. A group can have several, and then they come from `naming_rows`, which do not
    certify.
    """
    if by is None:
        return []
    if not isinstance(by, Mapping):
        columns = by if isinstance(by, list | tuple) else [by]
        if not all(isinstance(column, str | int | np.integer) for column in columns):
            raise InputError(
                "by must be columns of X, by name or position; a label for each row; or {name: labels, or a function "
                f"of X}}; got {type(by).__name__}."
            )
        by = {column: np.array([_text(value) for value in _column(data.X, column)]) for column in columns}
    return [
        _by_function(name, rule, data) if callable(rule) else _by_values(name, rule, data, naming_rows)
        for name, rule in by.items()
    ]


def _by_function(name: Any, rule: Any, data: LabelledRows) -> Cut:
    members = np.asarray(rule(data.X))
    if members.dtype != bool or members.shape != (len(data),):
        raise InputError(f"by[{name!r}] must be a function of X that gives True or False for each row.")
    return [Slice.of_features(f"in the slice {name!r}", members, grouped=data.groups is not None)]


def _by_values(column: Any, values: NDArray[np.str_], data: LabelledRows, naming_rows: Indices | None) -> Cut:
    if len(values) != len(data):
        raise InputError(f"by[{column!r}] has {len(values):,} labels, but there are {len(data):,} rows. Give one each.")
    grouped = data.groups is not None
    is_read_from_groups = grouped and naming_rows is None
    if is_read_from_groups and _splits_a_group(values, data.groups):
        raise InputError(
            f"With groups, slices must be named in advance, since a group has several values in the column {column!r}. "
            f"Slice by something that a whole group shares{in_python(', or give by={name: function of X}')}."
        )
    names = np.unique(values[naming_rows] if grouped and naming_rows is not None else values).tolist()
    if len(names) > _MOST_VALUES:
        raise InputError(
            f"The column {column!r} has {len(names):,} values, but {spelled('by')} takes at most {_MOST_VALUES}. "
            f"Slice by something coarser{in_python(', or give by={name: function of X}')}."
        )
    cut = [Slice.of_features(f"where column {column!r} is {name}", values == name, grouped=grouped) for name in names]
    return [replace(each, assumptions=(_WHOLE_GROUPS,)) for each in cut] if is_read_from_groups else cut


def _splits_a_group(values: NDArray[np.str_], groups: Any) -> bool:
    _, firsts, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    return bool((values != values[firsts][group_of_row]).any())


def _text(value: Any) -> str:
    # NaN and pandas' NA do not equal themselves.
    return "missing" if value is None or str(value == value) != "True" else repr(value)


def _column(X: Any, column: Any) -> list[Any]:
    frame = as_frame(X)
    if frame is not None:
        if column in frame.columns:
            return frame.get_column(column).to_list()
        if not isinstance(column, str) and 0 <= column < len(frame.columns):
            return frame.get_column(frame.columns[column]).to_list()
        raise InputError(f"by names the column {column!r}, which X lacks. Use one of {frame.columns}.")
    matrix: Any = X if sparse.issparse(X) else np.asarray(X)
    if not isinstance(column, int | np.integer) or matrix.ndim != 2 or not 0 <= column < matrix.shape[1]:
        raise InputError(f"by names the column {column!r}, but X has the shape {matrix.shape}. Give a position.")
    values = matrix[:, [column]]
    return list((values.toarray() if sparse.issparse(X) else values).ravel().tolist())
