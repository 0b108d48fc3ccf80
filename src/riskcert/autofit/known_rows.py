"""Telling new rows from those that a model was made from, of which it keeps only hashes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import poisson

from riskcert.data.copies import Hashes, occurrence_numbers
from riskcert.errors import InputError
from riskcert.estimators.leaks import shared_rows
from riskcert.estimators.rows import text_hashes

_LEVEL = 1e-6


def are_new(known: Hashes, given: Hashes, *, per_distinct_row: bool) -> NDArray[np.bool_]:
    """Which of the `given` rows count. One that equals a known row by chance does, unless copies counted once."""
    matched, earlier = np.isin(given, known), occurrence_numbers(given)
    if per_distinct_row:
        return ~matched & (earlier == 0)
    ordered = np.sort(known)
    times_known = np.searchsorted(ordered, given, side="right") - np.searchsorted(ordered, given)
    is_old = earlier < times_known
    if is_old.sum() == len(known) and _holds_all_by_design(known, given):
        return ~is_old
    seen, by_chance = shared_rows(known, given)
    if by_chance >= _LEVEL:
        return np.ones(len(given), bool)
    twins = len(known) - len(np.unique(known))
    if 2 * twins / len(known) * (~matched).sum() >= 1:  # about so many new rows match by chance
        raise InputError(
            f"{seen:,} of these {len(given):,} rows equal rows that the model was made from: too many for chance, but "
            "some may be new ones that look alike. Give only rows that came later."
        )
    return ~matched


def of_new_groups(trained: Hashes, groups: NDArray[Any]) -> NDArray[np.bool_]:
    """Which rows are of groups that did not train. The model may recognise the others, which would hide a breach."""
    is_new = ~np.isin(text_hashes(groups), trained)
    if not is_new.any():
        raise InputError(
            "All these rows are of groups that the model was made from, but its guarantee is about new groups. Give "
            "rows of new ones, under names of their own."
        )
    return is_new


def _holds_all_by_design(known: Hashes, given: Hashes) -> bool:
    """Whether it is no chance that every known row is among the given ones, as often as it was known."""
    in_order = any(np.array_equal(known, end) for end in (given[: len(known)], given[-len(known) :]))
    counts = np.unique(known, return_counts=True)[1]
    log_chance = poisson.logsf(counts - 1, counts * len(given) / len(known)).sum()
    return in_order or len(given) == len(known) or bool(log_chance < np.log(_LEVEL))
