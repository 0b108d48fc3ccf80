"""Counting votes, and how often voters err alone and in pairs.

`votes[voter, row]` is the position of a label among the sorted labels.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.checks import Floats
from riskcert.data.groups import group_means
from riskcert.data.histogram import Histogram

Codes = NDArray[Any]
Mask = NDArray[np.bool_]

_CELLS = 2**20  # rows x labels counted at a time
_BLOCK = 2**14  # columns multiplied at a time, few enough for single precision to count exactly


def shares(votes: Codes, weights: Floats, n_labels: int, present: Mask | None = None) -> Floats:
    """(rows, labels): the weight behind each label. A row's sums do not depend on the other rows."""
    totals = np.zeros(votes.shape[1] * n_labels)
    starts = np.arange(votes.shape[1]) * n_labels
    for voter in np.flatnonzero(weights):
        cells = starts + votes[voter]
        totals[cells if present is None else cells[present[voter]]] += weights[voter]
    return totals.reshape(-1, n_labels)


def plurality(votes: Codes, weights: Floats, present: Mask | None = None) -> Codes:
    """Each row's label with the most weight; among equals, the first."""
    n_labels = int(votes.max(initial=0)) + 1
    step = max(_CELLS // n_labels, 1)
    winners = np.empty(votes.shape[1], dtype=np.intp)
    for start in range(0, len(winners), step):
        rows = np.s_[..., start : start + step]
        winners[rows] = shares(votes[rows], weights, n_labels, None if present is None else present[rows]).argmax(1)
    return winners


def drawn(votes: Codes, weights: Floats, generator: np.random.Generator) -> Codes:
    """Each row's label by its own fresh draw of a voter."""
    return votes[generator.choice(len(weights), votes.shape[1], p=weights), np.arange(votes.shape[1])]


class Ballots:
    """Votes and true labels. The unit is the row, or the group if `groups` gives each row's.

    `scored[voter, unit]` says which units a voter never trained on; None means all. Units are then numbered as
    `groups` numbers them. A voter is scored on its own units and a pair on those they share, and the bounds count the
    smallest such set.
    """

    def __init__(self, votes: Codes, truth: Codes, groups: Codes | None = None, scored: Mask | None = None) -> None:
        self.votes, self.truth, self.scored, self.grouped = votes, truth, scored, groups is not None
        self._groups = groups
        if groups is None:
            self.n_units, self.row_weights, self._present = len(truth), np.ones(len(truth)), scored
        else:
            sizes = np.bincount(groups)
            self.n_units, self.row_weights = int(np.count_nonzero(sizes)), 1 / sizes[groups]
            self._present = None if scored is None else scored[:, groups]
        self._wrong = votes != truth if self._present is None else (votes != truth) & self._present
        sizes = np.full(len(votes), self.n_units) if scored is None else np.count_nonzero(scored, axis=1)
        self.n = int(sizes.min())
        self.losses: Floats = np.minimum([self.row_weights[wrong].sum() for wrong in self._wrong] / sizes, 1.0)

    @property
    def n_pairs(self) -> int:
        """The fewest units that any pair shares. With none, the pair terms say the worst and count one."""
        return max(int(self._shared.min()), 1)

    @cached_property
    def tandem(self) -> Floats:
        """How often both of a pair err. The diagonal is `losses`."""
        return self._per_pair(self._both_wrong, worst=1.0)

    @cached_property
    def plurality(self) -> Floats:
        """`tandem`, with two different wrong labels counted as a half: they do not add up against the right one."""
        from scipy.sparse import csr_array

        voters, rows = np.nonzero(self._wrong)
        # A column for each wrong label that was given on a row.
        cells = rows * (int(self.votes.max()) + 1) + self.votes[voters, rows]
        distinct, columns = np.unique(cells, return_inverse=True)
        gave, weighted = (
            csr_array((entries, (voters, columns)), shape=(len(self.votes), len(distinct)))
            for entries in (np.ones(len(rows)), self.row_weights[rows])
        )
        return self._per_pair((self._both_wrong + (weighted @ gave.T).toarray()) / 2, worst=1.0)

    @cached_property
    def disagreement(self) -> Floats:
        """How often exactly one of a pair errs."""
        first_wrong = self._weighted_products(np.ones_like(self._wrong) if self._present is None else self._present)
        return self._per_pair(first_wrong + first_wrong.T - 2 * self._both_wrong, worst=0.0)

    def vote_loss(self, weights: Floats) -> float:
        """The vote's error rate; with `scored`, that of each row's vote among the voters that did not train on it."""
        wrong = plurality(self.votes, weights, self._present) != self.truth
        counted = slice(None) if self._present is None else self._present[weights > 0].any(axis=0)
        return min(float(np.average(wrong[counted], weights=self.row_weights[counted])), 1.0)

    def vote_histogram(self, weights: Floats) -> Histogram | None:
        """That of the vote's losses on the groups, if there are groups and every voter is scored on them all."""
        if self._groups is None or self.scored is not None:
            return None
        return Histogram.of(group_means(plurality(self.votes, weights, None) != self.truth, self._groups))

    @cached_property
    def _shared(self) -> Floats:
        if self.scored is None:
            return np.full((len(self.votes),) * 2, float(self.n_units))
        return _products(self.scored, self.scored, np.ones(self.n_units, np.float32))

    @cached_property
    def _both_wrong(self) -> Floats:
        return self._weighted_products(self._wrong)

    def _weighted_products(self, other: Mask) -> Floats:
        rows = np.flatnonzero(self._wrong.any(axis=0))
        weights = self.row_weights[rows].astype(np.float64 if self.grouped else np.float32)
        return _products(self._wrong.take(rows, axis=1), other.take(rows, axis=1), weights)

    def _per_pair(self, sums: Floats, worst: float) -> Floats:
        return np.clip(sums / self._shared, 0, 1) if self._shared.all() else np.full_like(sums, worst)


def _products(first: Mask, second: Mask, weights: Codes) -> Floats:
    """Entry (i, j) sums the weights of the columns where first[i] and second[j] both hold."""
    total = np.zeros((len(first), len(second)))
    for start in range(0, len(weights), _BLOCK):
        block = slice(start, start + _BLOCK)
        total += (first[:, block] * weights[block]) @ second[:, block].T.astype(weights.dtype)
    return total
