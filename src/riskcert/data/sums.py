"""Each candidate's total loss: all that the first pass over a table of any size accumulates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.checks import Floats
from riskcert.data.metric import Locate, Metric

_TILE = 2**17  # cells handled together, so that later passes over them hit the cache


@dataclass(frozen=True, eq=False)
class Sums:
    """Sums of losses over n independent units, with an entry for each candidate.

    Attributes
    ----------
    binary : whether every loss is 0 or 1, and none is a mean.
    gaps : how many missing values were counted as the worst.
    squares : the sums of the squared losses, if they were taken too.
    """

    n: int
    sums: Floats
    binary: bool
    gaps: int = 0
    squares: Floats | None = None

    @property
    def means(self) -> Floats:
        return np.clip(self.sums / self.n, 0, 1)

    def __add__(self, other: "Sums") -> "Sums":
        squares = None if self.squares is None or other.squares is None else self.squares + other.squares
        binary = self.binary and other.binary
        return Sums(self.n + other.n, self.sums + other.sums, binary, self.gaps + other.gaps, squares)

    def with_squares(self, values: NDArray[Any], scoring: Metric) -> "Sums":
        """From the values that were summed. For a source that is too costly to go through twice."""
        return replace(self, squares=self.sums if self.binary else squares_of(values, scoring))


def sums_of(values: NDArray[Any], scoring: Metric, locate: Locate) -> Sums:
    """From a non-empty block of the user's values, NaN for a gap. It checks every cell and copies no large part."""
    height = max(_TILE // values.shape[1], 1)

    def part(start: int) -> Sums:
        losses, gaps = scoring.losses(values[start : start + height], lambda row, column: locate(start + row, column))
        return Sums(len(losses), losses.sum(axis=0), is_binary(losses), 0 if gaps is None else int(gaps.sum()))

    plain = _plain_sums(values, scoring) if scoring.threshold is None else None
    return plain or reduce(Sums.__add__, map(part, range(0, len(values), height)))


def squares_of(values: NDArray[Any], scoring: Metric) -> Floats:
    """Each column's sum of squared losses, from values that `sums_of` has checked."""
    totals = np.zeros(values.shape[1])
    for columns, tile in _tiles(values):
        losses = scoring.as_loss(tile)
        if scoring.missing:
            losses[np.isnan(losses)] = 1
        totals[columns] += np.einsum("ij,ij->j", losses, losses)
    return totals


def is_binary(losses: NDArray[Any]) -> bool:
    return bool(np.count_nonzero(losses == 0) + np.count_nonzero(losses == 1) == losses.size)


def _plain_sums(values: NDArray[Any], scoring: Metric) -> Sums | None:
    """Check and sum in one trip through memory; None if some cell needs a closer look."""
    low, high = scoring.value_range
    n = len(values)
    totals, binary = np.zeros(values.shape[1]), True
    for columns, tile in _tiles(values):
        if binary:
            at_high = tile == high
            binary = np.count_nonzero(at_high) + np.count_nonzero(tile == low) == tile.size
            if binary:
                totals[columns] += at_high.view(np.uint8).sum(axis=0, dtype=np.uint8 if len(tile) < 256 else np.uint32)
                continue
            # Counts so far become sums of value - low.
            totals *= high - low
        # The sum goes first, since its arithmetic hides the wait for memory. If the check then fails, it is dropped.
        with np.errstate(over="ignore", invalid="ignore"):
            totals[columns] += (tile if low == 0 else tile - np.float64(low)).sum(axis=0, dtype=np.float64)
        if not _in_range(tile, low, high):
            return None
    if not binary:
        totals = np.clip(totals / (high - low), 0, n)
    return Sums(n, n - totals if scoring.higher_is_better else totals, bool(binary))


def _tiles(values: NDArray[Any]) -> Iterator[tuple[slice, NDArray[Any]]]:
    rows, columns = values.shape
    if abs(values.strides[0]) < abs(values.strides[1]):
        height = min(rows, _TILE)
        width = _TILE // height
    else:
        width = min(columns, _TILE // 8)
        height = _TILE // width
    for left in range(0, columns, width):
        for top in range(0, rows, height):
            yield slice(left, left + width), values[top : top + height, left : left + width]


def _in_range(tile: NDArray[Any], low: float, high: float) -> bool:
    if low == 0 and tile.dtype in (np.float32, np.float64):
        # As unsigned integers, non-negative floats keep their order, and negative ones and NaN lie above them all.
        bits = f"u{tile.itemsize}"
        if tile.view(bits).max() <= np.array(high, tile.dtype).view(bits):
            return True
    return bool(tile.min() >= low and tile.max() <= high)
