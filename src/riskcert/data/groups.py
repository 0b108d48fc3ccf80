"""Groups of rows as the independent unit."""

import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.checks import Indices
from riskcert.errors import InputError
from riskcert.questions import Answer, Question

Twins = tuple[str, str]  # two spellings that were read as one label
# Words that are read as the labels, or the results, 1 and 0.
TRUTHS = {"true": 1, "false": 0, "yes": 1, "no": 0, "wahr": 1, "falsch": 0, "vrai": 1, "faux": 0}


class ClassesInDoubt(Question):
    """Two true labels may be one class or two."""


def label_codes(labels: Any, n_rows: int, name: str = "groups") -> tuple[Indices, list[Any]]:
    """Each row's label as a number 0, 1, ..., and the labels in that order, which is that of first appearance."""
    if isinstance(labels, str):
        raise InputError(f"{name} is {labels!r}, but there are no named columns. Give a list of each row's label.")
    if np.ma.is_masked(labels):
        raise InputError(f"{name} has no label in row {np.argmax(labels.mask)}. Give every row one.")
    # As objects, since NumPy would merge the number 7 with the text "7".
    values = np.asarray(labels, dtype=object) if isinstance(labels, list | tuple) else np.asarray(labels)
    if values.shape != (n_rows,):
        raise InputError(f"{name} must have one label for each of the {n_rows:,} rows; its shape is {values.shape}.")
    numbers: dict[Any, int] = {}
    try:
        codes = np.fromiter((numbers.setdefault(label, len(numbers)) for label in values.tolist()), np.intp, n_rows)
    except TypeError as error:
        raise InputError(f"{name} must hold plain labels, such as text or numbers ({error}).") from None
    for label, code in numbers.items():
        # NaN and pandas' NA do not equal themselves.
        if label is None or str(label == label) != "True":
            raise InputError(f"{name} has no label in row {np.argmax(codes == code)}. Give every row one.")
    return codes, list(numbers)


def folded(label: str) -> str:
    """What is left of a label without its case and its spacing."""
    return "".join(unicodedata.normalize("NFKC", label).lower().split())


def merged_codes(labels: Any, n_rows: int, name: str = "groups") -> tuple[Indices, list[Any], Twins | None]:
    """As `label_codes`, but labels that fold alike are one, named by the spelling that sorts first; and one pair."""
    codes, distinct = label_codes(labels, n_rows, name)
    alike: dict[Any, list[int]] = {}
    for code, label in enumerate(distinct):
        alike.setdefault(folded(label) if isinstance(label, str) else label, []).append(code)
    if len(alike) == len(distinct):
        return codes, distinct, None
    merged = np.empty(len(distinct), np.intp)
    for number, members in enumerate(alike.values()):
        merged[members] = number
    spellings = [sorted(distinct[code] for code in members) for members in alike.values()]
    first, second, *_ = min(each for each in spellings if len(each) > 1)
    return merged[codes], [each[0] for each in spellings], (first, second)


def two_true_spellings(first: str, second: str) -> ClassesInDoubt:
    return ClassesInDoubt(
        f"The true labels hold both {first!r} and {second!r}, which may be one class or two.",
        [
            Answer("If they are two, so that a prediction must be spelled as its label is", {"spellings": "apart"}),
            Answer("If case and spacing never make another class", {"spellings": "merged"}),
        ],
    )


def group_sums(values: NDArray[Any], codes: Indices) -> NDArray[np.float64]:
    """The sum of the rows of `values` in each group that occurs, by increasing code."""
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    return np.add.reduceat(values[order], starts, axis=0, dtype=np.float64)


def group_means(values: NDArray[Any], codes: Indices, counted: NDArray[np.bool_] | None = None) -> NDArray[np.float64]:
    """As `group_sums`, but means. With `counted`, they are over the marked cells, and 0 where a group has none."""
    if counted is None:
        counted = np.ones((len(values), *[1] * (values.ndim - 1)), bool)
    else:
        values = np.where(counted, values, 0)
    return group_sums(values, codes) / np.maximum(group_sums(counted, codes), 1)


def straddling(group: str) -> InputError:
    return InputError(
        f"The group {group} has rows in several slices. Slice by something that a whole group shares, or certify each "
        "slice's rows on their own."
    )
