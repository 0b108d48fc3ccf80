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
    labels = labels.rechunk()
    period = max(1 + (each[1:].index_of(each[0]) or 0) for each in labels) if labels.height > 1 else 1
    later = labels.slice(period, 100)
    is_periodic = _differ(later, labels.head(later.height)).sum() < 0.6 * later.height
    return _by_period(labels, period) if is_periodic else _by_hash(labels)


def _differ(labels: pl.DataFrame, others: Iterable[pl.Series]) -> pl.Series:
    return reduce(or_, map(pl.Series.ne_missing, labels, others))


def _by_hash(labels: pl.DataFrame) -> Numbering:
    earliest = _earliest(labels)
    firsts = np.flatnonzero(earliest == np.arange(labels.height, dtype=np.uint32)).astype(np.uint32)
    number_at = np.empty(labels.height, np.uint32)
    number_at[firsts] = np.arange(len(firsts), dtype=np.uint32)
    return firsts, number_at.take(earliest)


def _earliest(labels: pl.DataFrame, seed: int = 0) -> NDArray[np.uint32]:
    """For each row, the first that equals it. Rows that merely share a short hash go round again, with another."""
    bits = max(labels.height, min(16 * labels.height, 2**19 - 1)).bit_length()  # roomy, while it fits the cache
    slots = (labels.hash_rows(seed).to_numpy() >> np.uint64(64 - bits)).view(np.int64)
    table = np.full(2**bits, labels.height, np.uint32)
    np.minimum.at(table, slots, np.arange(labels.height, dtype=np.uint32))
    earliest = table.take(slots)
    clashes = _differ(labels, (each.gather(earliest) for each in labels)).arg_true().to_numpy()
    if len(clashes):
        earliest[clashes] = clashes[_earliest(labels[clashes], seed + 1)]
    return earliest


def _all_distinct(labels: pl.DataFrame) -> Numbering | None:
    """The numbering, if no two rows share a hash. Such rows differ, so they need not be compared."""
    hashes = np.sort(labels.hash_rows().to_numpy())
    if (hashes[1:] == hashes[:-1]).any():
        return None
    positions = np.arange(labels.height, dtype=np.uint32)
    return positions, positions


def _by_period(labels: pl.DataFrame, period: int) -> Numbering:
    """Rows that equal the row one period earlier need no hashing."""
    changes = _differ(labels.slice(period), labels.head(-period)).arg_true().to_numpy()
    rows = np.concatenate([np.arange(period, dtype=np.uint32), changes + np.uint32(period)])
    fresh = labels[rows] if len(changes) else labels.head(period)
    firsts, numbers = _all_distinct(fresh) or _by_hash(fresh)
    if not len(changes):
        return firsts, np.resize(numbers, labels.height)
    if period == 1:
        return rows[firsts], np.repeat(numbers, np.diff(rows, append=labels.height))
    # Each row takes the number of the last new row that lies a whole number of periods before it.
    last = np.zeros((-(-labels.height // period), period), np.uint32)
    last.ravel()[rows] = np.arange(len(rows), dtype=np.uint32)
    return rows[firsts], numbers.take(np.maximum.accumulate(last, out=last).ravel()[: labels.height])
