"""The types of a frame's columns, so that a saved model can be given a file's cells as it first saw them."""

from contextlib import suppress
from typing import Any

import narwhals as nw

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
    return {"pandas": frame.implementation.is_pandas(), "types": types, "texts": texts}
