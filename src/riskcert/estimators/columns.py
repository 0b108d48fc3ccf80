"""What a model records of a frame's columns: their types, by which to read a file, and the ranges of their numbers."""

from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np

from riskcert.checks import Floats
from riskcert.estimators.ranges import far_outside, ranges_of

# Fewer than for results: in a table of data, "none" and "error" are ordinary categories.
GAP_WORDS = ("?", "N/A", "n/a", "NA", "<NA>", "NaN", "nan", "NULL", "null", "#N/A")


def as_frame(X: Any) -> "nw.DataFrame[Any] | None":
    """None unless `X` is a frame whose columns have distinct names."""
    with suppress(nw.exceptions.DuplicateError):
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return frame
    return None


def describe_columns(X: Any) -> dict[str, Any] | None:
    """Plain data about a pandas or polars frame; None for other input.

    `types` has the type of each column that does not hold numbers. `texts` has a categorical column's categories, and
    those values of a text column that a file's reader would change: padded ones, and any that look like gaps.
    `ranges` has a row for each of `names`.
    """
    frame = as_frame(X)
    if frame is None:
        return None
    types, texts = {}, {}
    for name, dtype in frame.schema.items():
        if dtype in (nw.Categorical, nw.Enum):
            column = frame.get_column(name)
            is_pandas = frame.implementation.is_pandas()
            known = column.to_native().cat.categories if is_pandas else column.drop_nulls().unique()
            types[str(name)], texts[str(name)] = "category", known.to_list()
        elif dtype in (nw.String, nw.Object):
            seen = {value for value in frame.get_column(name).to_list() if isinstance(value, str | bool)}
            types[str(name)] = "boolean" if seen and seen <= {True, False} else "text"
            padded = {text for text in seen if isinstance(text, str) and len(text) < 60 and text != text.strip()}
            texts[str(name)] = sorted(seen & {"", *GAP_WORDS, *padded, *map(str.strip, padded)})
        elif not dtype.is_numeric():
            types[str(name)] = "boolean" if dtype == nw.Boolean else "time"
    return {
        "pandas": frame.implementation.is_pandas(),
        "types": types,
        "texts": texts,
        "names": np.array(list(map(str, frame.columns)), dtype=str),
        "ranges": ranges_of(_numbers(frame)),
    }


def far_columns(model: Any, X: Any) -> list[str]:
    """Remarks on the columns of `X` that lie far outside those that the model recorded, if it recorded any."""
    seen = getattr(model, "_columns", None) or {}
    if "ranges" not in seen:
        return []
    names = seen["names"].tolist()
    frame = as_frame(X)
    if frame is not None:
        given = dict(zip(map(str, frame.columns), _numbers(frame).T, strict=True))
        absent = np.full(len(frame), np.nan)
        return far_outside(names, seen["ranges"], np.column_stack([given.get(name, absent) for name in names]))
    # A model that knows no names takes its columns by position.
    if isinstance(X, np.ndarray) and X.dtype.kind in "iuf" and X.shape[1:] == (len(names),):
        return far_outside(names, seen["ranges"], X.astype(np.float64))
    return []


def _numbers(frame: "nw.DataFrame[Any]") -> Floats:
    """The frame as a matrix, in which a column of anything but numbers is all NaN."""
    matrix = np.full(frame.shape, np.nan, order="F")
    for place, (name, dtype) in enumerate(frame.schema.items()):
        if dtype.is_numeric():
            matrix[:, place] = frame.get_column(name).cast(nw.Float64).to_numpy()
    return matrix
