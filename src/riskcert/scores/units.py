"""One candidate's rows, and the independent units that they form."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskcert.checks import Floats, Indices
from riskcert.data.groups import group_means

Labels = NDArray[Any]
Mask = NDArray[np.bool_]

STEPS_OF_SIZE = 128  # more than there are numbers below 2**32 with three significant bits


@dataclass(frozen=True, eq=False)
class Rows:
    """The true values of some rows, and what one candidate gave for them.

    Attributes
    ----------
    groups : each row's group, if the group is the independent unit.
    missing : the rows for which the candidate gave nothing. `output` holds the worst answer there.
    """

    truth: Labels
    output: NDArray[Any]
    groups: Indices | None = None
    missing: Mask | None = None

    def __len__(self) -> int:
        return len(self.truth)

    def only(self, kept: Mask) -> "Rows":
        return Rows(**{name: column[kept] for name, column in vars(self).items() if column is not None})

    def with_gaps_right(self) -> "Rows":
        """For predictions: the rows with the true value wherever the candidate gave nothing."""
        if self.missing is None:
            return self
        return Rows(self.truth, np.where(self.missing, self.truth, self.output), self.groups)

    def weights(self) -> Floats:
        """A weight for each row, so that every unit weighs 1."""
        if self.groups is None:
            return np.ones(len(self))
        return np.asarray(1 / np.bincount(self.groups)[self.groups])

    def by_unit(self, losses: Floats) -> Floats:
        """The rows' losses as those of independent units: a group's is the mean of its rows'."""
        if self.groups is None or not len(self):
            return losses
        return group_means(losses, self.groups)


class Tally(NamedTuple):
    """The mean of `n` independent losses. If `matched`, it is averaged over all ways to match the classes' rows.

    With `parts`, it is the mean of theirs, and they need not be independent of each other.
    If `stepped`, its size comes from `stepped_down`, and each step needs its own share of the failure probability.
    """

    n: int
    mean: float
    matched: bool = False
    parts: tuple["Tally", ...] = ()
    stepped: bool = False

    @classmethod
    def of(cls, losses: Floats) -> "Tally":
        return cls(len(losses), mean_loss(losses))


def stepped_down(size: int) -> int:
    """To three significant bits, so that a growing sample passes through few sizes."""
    dropped = max(size.bit_length() - 3, 0)
    return size >> dropped << dropped


def mean_loss(losses: NDArray[Any]) -> float:
    """The mean, which the order of the losses does not affect even in its last digit; NaN if there are none."""
    if not len(losses):
        return math.nan
    return min(math.fsum(losses.tolist()) / len(losses), 1.0)
