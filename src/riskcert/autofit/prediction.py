"""A table's rows as a saved model's inputs, and its predictions for them."""

from ast import literal_eval
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from riskcert.autofit.examples import group_labels
from riskcert.autofit.table import InputTable, key
from riskcert.autofit.table_model import TableModel
from riskcert.autofit.target import Target
from riskcert.data.alignment import refuse_other_order
from riskcert.data.groups import TRUTHS
from riskcert.errors import InputError, spelled
from riskcert.estimators.columns import GAP_WORDS, far_columns
from riskcert.store.graph import parts
from riskcert.tables.cells import as_text, listed, shown, tidy
from riskcert.tables.options import ReadOptions

_FLAGS = ({"true"}, {"false"}, {"true", "false"})


def predict_table(
    model: Any, data: Any, keep: Sequence[str], reading: ReadOptions, *, probabilities: bool = False
) -> tuple[pl.DataFrame, list[str]]:
    """The columns `keep`, the predictions and any probabilities; and remarks on what was unusual in the table."""
    if isinstance(model, TableModel):
        table = model._read(data, reading, also=keep, blank_rows=True)
        estimator, X = model.estimator_, model.encoding.matrix(table)
        remarks = model.encoding.unfamiliar(table, X)
    else:
        names = feature_names(model)
        table = InputTable.read(data, reading, names=[*names, *keep], blank_rows=True)
        unnamed = table.frame.columns
        if len(unnamed) != getattr(_predictor(model), "n_features_in_", 0):
            unnamed = [name for name in unnamed if name not in keep]
        estimator, X = model, _features(model, table, names or unnamed, reading)
        remarks = far_columns(model, X)
    table.require(keep, "--keep names")
    scorer = _predictor(estimator)
    if probabilities and not hasattr(scorer, "predict_proba"):
        raise InputError(
            "This model gives no probabilities. Leave out --probabilities, or fit one that does: riskcert fit tries "
            "only those if one --scoring is neg_brier_score or neg_log_loss."
        )
    try:
        outputs = {"prediction": np.asarray(estimator.predict(X)).tolist()}
        if probabilities:
            headings = (f"probability_{label}" for label in np.asarray(scorer.classes_).tolist())
            outputs |= dict(zip(headings, np.asarray(scorer.predict_proba(X)).T, strict=True))
    except (ValueError, TypeError) as error:
        raise InputError(f"The model cannot predict {table.name}: {error}") from error
    kept = (table.frame[name] for name in dict.fromkeys(keep))
    columns = [column if column.dtype.is_numeric() else as_text(column).replace("", None) for column in kept]
    for name, values in outputs.items():
        while name in keep:
            name += "_"
        columns.append(pl.Series(name, values))
    return pl.DataFrame(columns), [*table.notes, *remarks]


def _predictor(model: Any) -> Any:
    return getattr(model, "best_estimator", model)


def feature_names(model: Any) -> list[str]:
    return list(getattr(_predictor(model), "feature_names_in_", ()))


def labelled_rows(
    model: Any, data: Any, reading: ReadOptions, groups: Any, by: Any, target: str | None = None
) -> tuple[Any, Any, Any, Any]:
    """X, y, groups and the slices' labels for an estimator that was fitted in Python.

    Unless `target` names its column, the table holds the features, then the target, then any groups.
    """
    if by is not None and _certified_slices(model) is None:
        raise InputError("The model was certified without slices. Leave out by.")
    if not isinstance(data, tuple | list):
        refuse_other_order(data, groups=groups, by=by)
        return _rows_of_table(model, data, reading, groups, by, target)
    refuse_other_order(*data, groups=groups, by=by)
    if len(data) != 2:
        raise InputError("data must be one table or file, or the pair (X, y) that fit got. Groups go in groups.")
    X, y = data
    return X, y, groups, by


def _certified_slices(model: Any) -> Any:
    """What the model keeps of the `by` that its fit got, or None if it got none."""
    return getattr(model, "_options", {}).get("by")


def _rows_of_table(
    model: Any, data: Any, reading: ReadOptions, groups: Any, by: Any, target: str | None
) -> tuple[Any, Any, Any, Any]:
    """Columns that no option names are told apart by position: the features, then the target, then the groups."""
    features = feature_names(model)
    table = InputTable.read(data, reading, names=features)
    slices = _slices_in(table, model) if by is None else {}
    named = [name for name in (target, groups, *slices) if isinstance(name, str)]
    table.require(named, "an option names")

    groups_come_last = groups is None and model._certificates()[0].facts.grouped
    n_trailing = sum([target is None, groups_come_last])
    unnamed = [name for name in table.frame.columns if name not in named]
    if not features:
        features = unnamed[: len(unnamed) - n_trailing]
    X = _features(model, table, features, reading)
    trailing = [name for name in unnamed if name not in features]
    if n_trailing and len(trailing) != n_trailing:
        raise _wrong_columns(table, trailing, groups_come_last)

    target_column = _target_of(model, target or trailing[0])
    # The estimator was given no gaps among its labels, so NA is a class or a group like any other.
    labels = replace(table, gaps=())
    if groups_come_last or isinstance(groups, str):
        groups = group_labels(labels, groups or trailing[-1])
    if slices:
        by = _slice_rules(model) | slices
    y = target_column.values(table if target_column.classes is None else labels)
    return X, y, groups, by


def _wrong_columns(table: InputTable, found: Sequence[str], groups_come_last: bool) -> InputError:
    expected = "the target, then the groups," if groups_come_last else "the target"
    return InputError(
        f"Besides the model's features, {table.name} must hold {expected} and nothing else. "
        f"It has {listed(found) or 'no other column'}. Leave out the others; for check, "
        f"{spelled('target')} and {spelled('groups')} can name the columns instead."
    )


def _target_of(model: Any, name: str) -> Target:
    # A search knows the classes that only its certifying rows had, which its model does not.
    classes = getattr(model, "_labels", getattr(model, "classes_", None))
    if classes is None:
        return Target(name, None)
    return Target(name, tuple(np.asarray(classes).tolist()))


def _slice_rules(model: Any) -> dict[str, Any]:
    """The slices that are computed from the features, and so need no column."""
    return {name: rule for name, rule in _certified_slices(model).items() if callable(rule)}


def _slices_in(table: InputTable, model: Any) -> dict[str, list[Any]]:
    """The labels of those of the model's slices that the table has a column for."""
    certified = _certified_slices(model)
    if not isinstance(certified, Mapping):
        return {}
    slices = {}
    for name, known in certified.items():
        if callable(known):
            continue
        labels = _slice_labels(table, name, known)
        if labels:
            slices[name] = labels
    return slices


def _slice_labels(table: InputTable, name: str, known: Any) -> list[Any]:
    """A column's cells as the labels that fit got, which the model keeps as their `repr`.

    Empty if the table has no such column, or one of other things: `age > 50` is named like the ages.
    """
    if name not in table.frame:
        return []
    typed: dict[str, Any] = {"": None}
    for text in np.unique(known).tolist():
        with suppress(ValueError, SyntaxError):
            value = literal_eval(text)
            typed[key(str(value))] = value
    texts, codes = replace(table, gaps=tuple(set(table.gaps) - set(typed))).categories(name)
    return [typed.get(texts[code], texts[code]) for code in codes] if typed.keys() & filter(None, texts) else []


def _features(model: Any, table: InputTable, names: Sequence[str], reading: ReadOptions) -> Any:
    """X for an estimator that was fitted in Python. Typed columns pass as they are, and text as the model saw it."""
    table.require(names, "the model needs")
    needed = getattr(_predictor(model), "n_features_in_", len(names))
    if len(names) != needed:
        raise InputError(
            f"The model was fitted on {needed:,} columns without names, but {table.name} has {len(names):,} for it. "
            "Give exactly those, in their order."
        )
    seen = getattr(model, "_columns", None) or _inferred_columns(model, table, names)
    numeric = [name for name in names if name not in seen["types"]]
    table = table if reading.decimal else table.with_mark(numeric, None, thousands=False)
    if not feature_names(model) and len(numeric) == len(names):
        return table.numbers(numeric)
    written = table.written(numeric)[0]
    columns = dict(zip(written, table.numbers(written).T, strict=True))
    frame = pl.DataFrame(
        [_whole_if_possible(name, columns[name]) if name in columns else _as_seen(table, name, seen) for name in names]
    )
    if not feature_names(model):
        return np.array(frame.rows(), dtype=object)
    return _to_pandas(frame, seen) if seen["pandas"] else frame


def _inferred_columns(model: Any, table: InputTable, names: Sequence[str]) -> dict[str, Any]:
    """For a model that does not record its columns: they are text if they look it, or if its encoder has text there."""
    known: set[str] = set()
    types = {name: "boolean" for name in table.written(names)[0] if {*table.categories(name)[0]} - {""} in _FLAGS}
    for state in (vars(part) for part in parts(model) if hasattr(part, "get_params")):
        texts = [[cell for cell in column if isinstance(cell, str)] for column in state.get("categories_", ())]
        types |= dict.fromkeys(compress(state.get("feature_names_in_", ()), texts), "text")
        known.update(*texts, [word for word in GAP_WORDS if word == state.get("missing_values")])
    if hasattr(model, "best_estimator_") or hasattr(model, "best_estimator"):  # riskcert's other models take no text
        for name, stray in zip(names, replace(table, decimal=None).parsed(names)[1].T, strict=True):
            cells = as_text(table.frame[name])
            if cells.filter(stray).str.contains(r"[^\d\s.,%]").any() or cells.str.contains(r"^0\d+$").any():
                types.setdefault(name, "text")
    return {"pandas": False, "types": types, "texts": dict.fromkeys(types, known)}


def _as_seen(table: InputTable, name: str, seen: Mapping[str, Any]) -> pl.Series:
    """A column in the type and the spelling that it had when the model was fitted."""
    column = table.frame[name]
    kind = seen["types"].get(name)
    if kind == "text" and column.dtype.is_integer():
        return as_text(column)
    if kind is None or column.dtype != pl.String:
        return column
    known = seen["texts"].get(name, ())
    # The other formats have no type for a gap, and may lose a cell's padding.
    if table.format not in ("parquet", "frame"):
        column = _respelled(column, known)
    if kind == "category":
        return _as_categories(column, known)
    if kind not in ("time", "boolean"):
        return column
    values = _as_times(column) if kind == "time" else _as_booleans(column)
    unread = (values.is_null() & column.is_not_null()).arg_true()
    if len(unread):
        raise InputError(f"{table.place(name, unread[0])} is {shown(column[unread[0]])}, not a {kind}. Correct it.")
    return values


def _respelled(column: pl.Series, known: Collection[Any]) -> pl.Series:
    """Each cell as the `known` text that it stands for. Any other is tidied, or is a gap if it looks like one."""
    exact = {text: text for text in known if isinstance(text, str)}
    tidied = {tidy(text): text for text in exact}
    gaps = dict.fromkeys(("", *GAP_WORDS))
    meanings = gaps | tidied | exact
    cells = column.fill_null("")
    texts = {cell: meanings.get(cell, meanings.get(tidy(cell), tidy(cell))) for cell in cells.unique()}
    return cells.replace_strict(texts, return_dtype=pl.String)


def _as_categories(column: pl.Series, known: Collection[Any]) -> pl.Series:
    """Categories that were not text, such as numbers, get their type back."""
    if all(isinstance(category, str) for category in known):
        return column
    typed = {key(str(category)): category for category in known}
    return pl.Series(column.name, [typed.get(key(text or "")) for text in column])


def _as_times(column: pl.Series) -> pl.Series:
    if column.null_count() == len(column):
        return column.cast(pl.Datetime)
    return column.str.to_datetime(strict=False)


def _as_booleans(column: pl.Series) -> pl.Series:
    spellings = TRUTHS | {"0": 0, "1": 1}
    truths = {text: spellings.get(key(text).lower()) for text in column.drop_nulls().unique()}
    return pl.Series(column.name, list(map(truths.get, column)), pl.Int8).cast(pl.Boolean)


def _whole_if_possible(name: str, values: Any) -> pl.Series:
    whole = (np.abs(values) < 2**53).all() and (values % 1 == 0).all()
    return pl.Series(name, values.astype(np.int64) if whole else values, nan_to_null=True)


def _to_pandas(frame: pl.DataFrame, seen: Mapping[str, Any]) -> Any:
    """polars' own conversion needs pyarrow, and marks a gap in text by None, where pandas' readers put NaN."""
    import pandas as pd

    columns = {}
    for column in frame:
        values = column.to_numpy()
        values = np.where(column.is_null().to_numpy(), np.nan, values) if values.dtype == object else values
        is_category = seen["types"].get(column.name) == "category"
        known = seen["texts"].get(column.name)
        columns[column.name] = pd.Series(values).astype("category").cat.set_categories(known) if is_category else values
    return pd.DataFrame(columns)
