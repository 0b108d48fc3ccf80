"""Pairwise verdicts that are given in memory, as words or as numbers."""

from typing import Any

import numpy as np
import polars as pl

from riskcert.checks import Floats
from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.tables.cells import values_of


def verdicts_as_numbers(verdicts: Any, scoring: Metric) -> Any:
    """NaN stands for a gap. A pandas series keeps its index, which may tell which verdicts share an example."""
    cells = np.asarray(verdicts, dtype=object)
    if cells.ndim != 1 or not cells.size:
        raise InputError(
            "preferences must list one verdict for each example, such as ['win', 'tie', 'loss']. For a file or a "
            "frame, write compare(riskcert.read(data, higher_is_better=True, preferences=COLUMN))."
        )
    texts = pl.DataFrame({"verdict": [None if cell is None else str(cell) for cell in cells]}, {"verdict": pl.String})
    numbers: Floats = values_of(texts, scoring, ".", lambda row, column: f"The verdict in row {row}")[:, 0]
    return type(verdicts)(numbers, index=verdicts.index) if hasattr(verdicts, "iloc") else numbers
