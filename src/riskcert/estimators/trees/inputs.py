"""Checking what the tree and the votes are given."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted, validate_data

from riskcert.data.split import Split
from riskcert.errors import InputError
from riskcert.estimators.base import as_input_errors
from riskcert.estimators.rows import LabelledRows

# What scikit-learn's trees need if their own checks are skipped.
_FEATURES = {
    "dtype": np.float32,
    "accept_sparse": "csr",
    "accept_large_sparse": False,
    "ensure_all_finite": "allow-nan",
}


def checked_table(estimator: Any, X: Any, y: Any, *, reset: bool) -> tuple[Any, NDArray[Any]]:
    with as_input_errors():
        table = LabelledRows.checked(
            validate_data(estimator, X, reset=reset, **_FEATURES), labels_as_given(y), None, classes=True
        )
    return table.X, table.y


def labels_as_given(y: Any) -> Any:
    """NumPy would turn a number or a gap in a list of text into text."""
    mixed = isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) == 2
    return np.array(y, dtype=object) if mixed else y


def checked_features(estimator: Any, X: Any) -> Any:
    check_is_fitted(estimator)
    with as_input_errors():
        return validate_data(estimator, X, reset=False, **_FEATURES)


def training_split(n_rows: int, prior_fraction: float, groups: Any, seed: int) -> Split:
    split = Split.draw(n_rows, prior_fraction=prior_fraction, groups=groups, random_state=seed)
    if not len(split.prior_rows):
        raise InputError("prior_fraction is 0, which leaves no rows to train on. Give a share such as 0.5.")
    return split
