"""The further claims about a model: other scores, each class, each slice of the rows, and each class in each slice."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from riskcert.checks import Indices
from riskcert.data.copies import Copies
from riskcert.errors import InputError, in_python, spelled
from riskcert.estimators.columns import as_frame
from riskcert.estimators.criteria import Criteria
from riskcert.estimators.rows import LabelledRows
from riskcert.selection.scores import Mask, Score, class_rate, class_score

_MOST_VALUES = 100


@dataclass(frozen=True, eq=False)
class Part:
    """A score on some rows of a table.

    Attributes
    ----------
    event : the line of the ledger that pays for it.
    name : completes "examples ...": "of class 'bad'". It is empty for the whole table.
    members : which rows; None for all. The score may count only some of them.
    fraction : its share of the failure probability that its list has.
    """

    score: Score
    event: str
    name: str = ""
    members: Mask | None = None
    fraction: float = 1.0


def further_claims(
    criteria: Criteria, data: LabelledRows, naming_rows: Indices | None
) -> tuple[list[Part], list[Part]]:
    """The rates that the threshold must limit, and all other claims but the headline.

    Each way of cutting the table gets an equal share, which is divided among its parts. The values of a column are read
    from the data. For independent rows that is sound, since every bound on a slice also holds given the column. For
    groups it is not, so there the values come from `naming_rows`, which do not certify.
    """
    score, limit, cuts = criteria.score, criteria.limit, _cuts(criteria.by, data, naming_rows)

    def part(score: Score, where: str = "", members: Mask | None = None) -> Part:
        is_rate = score.of_class is not None and not score.scale.higher_is_better
        name = f"of class {score.of_class!r} {where}".rstrip() if is_rate else where
        return Part(score, f"examples {name}" if name else f"the {score.scale.name}", name, members)

    def each_class(*known: Score | None) -> list[Score]:
        labels = criteria.labels if criteria.per_class or limit else []
        return [
            class_rate(label, criteria.positive_class)
            for label in labels
            if label not in [each.of_class for each in known if each]
        ]

    limits, companions = [], each_class(limit.score, score) if limit else each_class()
    if limit:
        limited = [[part(limit.score, *each) for each in cut.items()] for cut in cuts if limit.each_slice]
        whole = replace(part(limit.score), event=limit.event, fraction=0.5 if limited else 1)
        limits = [whole, *(replace(p, event=f"{limit.event} on {p.event}") for p in _shared(limited, 0.5))]
        precision = class_score("precision", (), limit.positive)
        shown = precision.scale in [each.scale for each in (score, limit.score, *criteria.others)]
        if not (shown or criteria.first_release or data.groups is not None):
            companions.append(precision)
    lists = [[part(each) for each in companions], [part(each) for each in criteria.others]]
    if not (limit and limit.each_slice and criteria.headline_is_limited):  # or the limits state it already
        lists += [[part(score, *each) for each in cut.items()] for cut in cuts]
    if not criteria.first_release:
        rates = each_class(limit.score if limit and limit.each_slice else None, score)
        lists += [[part(rate, *each) for rate in rates for each in cut.items()] for cut in cuts]
    return limits, _shared(lists, 1)


def _shared(lists: list[list[Part]], total: float) -> list[Part]:
    lists = [parts for parts in lists if parts]
    return [replace(part, fraction=total / len(parts) / len(lists)) for parts in lists for part in parts]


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
    if not isinstance(by := _by_name(by, n_rows), Mapping):
        return by
    return {name: rule if callable(rule) else _labels(name, rule, n_rows) for name, rule in by.items()}


def counted_by(by: Any, copies: Copies) -> Any:
    """`by`, with only the labels of the rows that count."""
    if copies.record is None or not isinstance(named := _by_name(by, copies.n_rows), Mapping):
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


def _cuts(by: Any, data: LabelledRows, naming_rows: Indices | None) -> list[dict[str, Mask]]:
    """For each way of cutting the table, the rows of its slices by their names."""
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


def _by_function(name: Any, rule: Any, data: LabelledRows) -> dict[str, Mask]:
    members = np.asarray(rule(data.X))
    if members.dtype != bool or members.shape != (len(data),):
        raise InputError(f"by[{name!r}] must be a function of X that gives True or False for each row.")
    return {f"in the slice {name!r}": members}


def _by_values(
    column: Any, values: NDArray[np.str_], data: LabelledRows, naming_rows: Indices | None
) -> dict[str, Mask]:
    if len(values) != len(data):
        raise InputError(f"by[{column!r}] has {len(values):,} labels, but there are {len(data):,} rows. Give one each.")
    if data.groups is not None and naming_rows is None:
        raise InputError(
            f"With groups, slices must be named in advance, not read from the column {column!r} of the rows that "
            f"certify. Leave out {spelled('by')}{in_python(', or give by={name: function of X}')}."
        )
    names = np.unique(values if data.groups is None else values[naming_rows]).tolist()
    if len(names) > _MOST_VALUES:
        raise InputError(
            f"The column {column!r} has {len(names):,} values, but {spelled('by')} takes at most {_MOST_VALUES}. "
            f"Slice by something coarser{in_python(', or give by={name: function of X}')}."
        )
    return {f"where column {column!r} is {name}": values == name for name in names}


def _text(value: Any) -> str:
    # NaN and pandas' NA do not equal themselves.
    return "missing" if value is None or str(value == value) != "True" else repr(value)


def _column(X: Any, column: Any) -> list[Any]:
    if (frame := as_frame(X)) is not None:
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
