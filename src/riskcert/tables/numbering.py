"""Numbering the distinct rows of a frame, a few times quicker than by polars' joins and windows."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

import numpy as np
import polars as pl
from numpy.typing import NDArray

Numbering = tuple[NDArray[np.uint32], NDArray[np.uint32]]


def number_rows(labels: pl.DataFrame) -> Numbering:
    """The positions of the rows that equal no earlier one, in order; and for each row, which of those it equals."""
    # A long table is mostly written by two loops, so that its labels come round with some period.
    period = max(1 + (each[1:].index_of(each[0]) or 0) for each in labels) if labels.height > 1 else 1
    later = labels.slice(period, 100)
    is_periodic = _differ(later, labels.head(later.height)).sum() < 0.6 * later.height
    return _by_period(labels, period) if is_periodic else _by_hash(labels.rechunk())


def _differ(labels: pl.DataFrame, others: Iterable[pl.Series]) -> pl.Series:
    return reduce(or_, map(pl.Series.ne_missing, labels, others))


def _by_hash(labels: pl.DataFrame, seed: int = 0) -> Numbering:
    """Rows that merely share a short hash go round again, with another."""
    bits = max(labels.height, min(16 * labels.height, 2**19 - 1)).bit_length()  # roomy, while it fits the cache
    slots = (labels.hash_rows(seed).to_numpy() >> np.uint64(64 - bits)).view(np.int64)
    table = np.full(2**bits, labels.height, np.uint32)
    np.minimum.at(table, slots, np.arange(labels.height, dtype=np.uint32))
    firsts = np.sort(table[table < labels.height])
    table[slots[firsts]] = np.arange(len(firsts))
    numbers = table.take(slots)
    clashes = _differ(labels, labels[firsts][numbers]).arg_true().to_numpy()
    if not len(clashes):
        return firsts, numbers
    more, their_numbers = _by_hash(labels[clashes], seed + 1)
    numbers[clashes] = len(firsts) + their_numbers
    firsts, ranks = np.unique(np.concatenate([firsts, clashes[more]]), return_inverse=True)
    return firsts, ranks.astype(np.uint32).take(numbers)


def _by_period(labels: pl.DataFrame, period: int) -> Numbering:
    """Rows that equal the row one period earlier need no hashing."""
    is_new = _differ(labels, (each.shift(period) for each in labels)).scatter(range(period), True)
    rows = is_new.arg_true().to_numpy()
    firsts, numbers = _by_hash(labels[rows].rechunk())
    # Each row takes the number of the last new row that lies a whole number of periods before it.
    last = np.zeros((-(-labels.height // period), period), np.uint32)
    last.ravel()[rows] = np.arange(len(rows), dtype=np.uint32)
    return rows[firsts], numbers.take(np.maximum.accumulate(last, out=last).ravel()[: labels.height])
