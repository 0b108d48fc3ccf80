"""Pairs of a positive and a negative row, dealt at random into blocks. The blocks are independent, unlike the pairs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskcert.bounds.localised.sample import uniform
from riskcert.checks import Floats, Indices
from riskcert.data.seeds import Seed, priorities
from riskcert.scores.units import Mask

_DIGITS = 1e9  # Figures that differ only by the rounding of their sums fall on one level.
_NOISE = 1e-3  # of the last of those digits


@dataclass(frozen=True, eq=False)
class Ranked:
    """Rows as an AUC sees them.

    Attributes
    ----------
    ranks : for each model, whole numbers that order a positive and a negative row as its scores do.
    groups : each row's group, numbered from 0 without holes.
    """

    is_positive: Mask
    ranks: Sequence[Indices]
    groups: Indices

    @classmethod
    def of(cls, is_positive: Mask, scores: Sequence[Floats], groups: Indices | None) -> "Ranked":
        units = np.arange(len(is_positive)) if groups is None else groups
        return cls(is_positive, [_ranks(each, is_positive) for each in scores], units)

    @property
    def n_groups(self) -> int:
        return int(self.groups.max(initial=-1)) + 1

    def between_groups(self, ranks: Indices, blocks: Indices) -> Floats:
        """For each row, the weight of its misranked pairs with rows of the other groups in its block."""
        weights = 1 / np.bincount(self.groups)[self.groups]
        in_block = _misranked_weight(self.is_positive, ranks, weights, blocks)
        in_group = _misranked_weight(self.is_positive, ranks, weights, self.groups)
        return np.asarray(weights * np.maximum(in_block - in_group, 0))

    def figures(self, blocks: Indices) -> Floats:
        """For each block, the weight of each model's misranked pairs, and then that of all its pairs."""
        # A model that ties all rows misranks half of every pair. Each pair is counted from both of its rows.
        all_pairs = np.bincount(blocks, self.between_groups(np.zeros_like(blocks), blocks))
        misranked = [np.bincount(blocks, self.between_groups(ranks, blocks)) / 2 for ranks in self.ranks]
        return np.column_stack([*misranked, all_pairs])

    def losses(self) -> Floats:
        """Each model's share of misranked pairs among all pairs from different groups; NaN if there are none."""
        n_positive, n_negative = (len(np.unique(self.groups[side])) for side in (self.is_positive, ~self.is_positive))
        if not n_positive or not n_negative or self.n_groups < 2:
            return np.full(len(self.ranks), np.nan)
        (totals,) = self.figures(np.zeros_like(self.groups))
        return np.minimum(totals[:-1] / totals[-1], 1.0)

    def shuffled(self, seed: Seed) -> "Ranked":
        """The rows with their groups numbered at random. The result does not depend on their order or their numbers."""
        keys = priorities(self.is_positive.astype(np.intp))
        for ranks in self.ranks:
            keys = priorities((keys + ranks.astype(np.uint64)).view(np.intp))
        group_keys = np.zeros(self.n_groups, np.uint64)
        np.add.at(group_keys, self.groups, keys)
        by_content = np.argsort(group_keys)
        draws = uniform(seed.for_counts(group_keys[by_content]), "blocks", self.n_groups)
        numbers = np.empty(self.n_groups, np.intp)
        numbers[by_content] = np.argsort(draws, kind="stable")
        groups = numbers[self.groups]
        order = np.lexsort((keys, groups))
        return Ranked(self.is_positive[order], [ranks[order] for ranks in self.ranks], groups[order])


def blocks_of_groups(ranked: Ranked, seed: Seed) -> Floats:
    """The `figures` of equal blocks of whole groups, each as a share of the most that a block can hold."""
    ranked, size = ranked.shuffled(seed), groups_in_block(ranked.n_groups)
    figures = ranked.figures(ranked.groups // size)[: ranked.n_groups // size]
    return figures / (size**2 // 4)


def blocks_of_rows(ranked: Ranked, seed: Seed) -> Floats:
    """The same for independent rows. Given the classes' sizes, every block can get as many of each class."""
    ranked = ranked.shuffled(seed)
    sides = ranked.is_positive, ~ranked.is_positive
    n_rarer = int(min(side.sum() for side in sides))
    n_blocks = n_rarer // rarer_rows_in_block(n_rarer)
    blocks, n_pairs = np.zeros_like(ranked.groups), 1
    for side in sides:
        size = int(side.sum()) // n_blocks
        # The rows that are left over go into one more block, which is dropped.
        blocks[side] = np.minimum(np.arange(side.sum()) // size, n_blocks)
        n_pairs *= size
    return ranked.figures(blocks)[:n_blocks] / n_pairs


def groups_in_block(n_groups: int) -> int:
    """Larger blocks hold more pairs, but give more weight to the worst block, which the limit adds.

    An odd size is best: a block of three has no more room for pairs, group for group, than a block of two.
    """
    odd = 2 * math.isqrt(math.isqrt(n_groups // 30)) + 1
    return min(max(odd, 3), n_groups)


def rarer_rows_in_block(n_rarer: int) -> int:
    return max(math.isqrt(math.isqrt(n_rarer // 30)), 1)


def rounded_outwards(above: Floats, below: Floats) -> Floats:
    """Each block's A rounded up and its B - A rounded down, as the two columns A and B."""
    wrong = np.clip(np.ceil(above * _DIGITS - _NOISE), 0, _DIGITS)
    right = np.clip(np.floor((below - above) * _DIGITS + _NOISE), 0, _DIGITS - wrong)
    return np.column_stack([wrong, wrong + right]) / _DIGITS + 0.0  # Adding 0 mends a -0.


def _ranks(scores: Floats, is_positive: Mask) -> Indices:
    """Neighbours of one class share a rank, since their scores can round into another order on another machine."""
    levels, places = np.unique(scores, return_inverse=True)
    has_positive, has_negative = (np.bincount(places, side, len(levels)) > 0 for side in (is_positive, ~is_positive))
    is_tie = has_positive & has_negative
    starts_run = is_tie[1:] | is_tie[:-1] | (has_positive[1:] != has_positive[:-1])
    return np.asarray(np.concatenate([[0], np.cumsum(starts_run)])[places])


def _misranked_weight(is_positive: Mask, ranks: Indices, weights: Floats, cells: Indices) -> Floats:
    """For each row, the weight of the other class's rows in its cell with which it is in the wrong order."""
    found, span = np.zeros(len(ranks)), int(ranks.max(initial=0)) + 1
    # Seen from a negative row, the order is reversed.
    for side, oriented in ((is_positive, ranks), (~is_positive, span - 1 - ranks)):
        keys = cells * span + oriented
        order = np.argsort(keys[~side], kind="stable")
        others = keys[~side][order]
        # The wider type keeps the differences of a long running sum accurate, where the platform has it.
        running = np.concatenate([[0], np.cumsum(weights[~side][order], dtype=np.longdouble)])
        under, not_over = (running[np.searchsorted(others, keys[side], end)] for end in ("left", "right"))
        found[side] = running[np.searchsorted(others, (cells[side] + 1) * span)] - (under + not_over) / 2
    return found
