"""Pairs of a positive and a negative row, dealt at random into blocks. The blocks are independent, unlike the pairs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskcert.bounds.localised.sample import uniform
from riskcert.checks import Floats, Indices
from riskcert.data.seeds import Seed, priorities
from riskcert.scores.units import Mask

# The limit adds a worst block, whose weight is the same for three groups as for two, and greater for more.
_GROUPS_IN_BLOCK = 3
# One deal would do with a fresh seed. With a hashed one, it fails too often on small samples of a few values.
_DEALS = 9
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

    def all_pairs(self, blocks: Indices) -> Floats:
        """For each block, the weight of its pairs of a positive and a negative row from different groups."""
        positive = np.bincount(self.groups, self.is_positive) / np.bincount(self.groups)
        block_of_group = np.empty(self.n_groups, np.intp)
        block_of_group[self.groups] = blocks
        negative_in_block = np.bincount(block_of_group, 1 - positive)[block_of_group]
        return np.asarray(np.bincount(block_of_group, positive * (negative_in_block - (1 - positive))), np.float64)

    def figures(self, blocks: Indices) -> Floats:
        """For each block, the weight of each model's misranked pairs, and then that of all its pairs."""
        # Each pair is counted from both of its rows.
        misranked = [np.bincount(blocks, self.between_groups(ranks, blocks)) / 2 for ranks in self.ranks]
        return np.column_stack([*misranked, self.all_pairs(blocks)])

    def losses(self) -> Floats:
        """Each model's share of misranked pairs among all pairs from different groups; NaN if there are none."""
        n_positive, n_negative = (len(np.unique(self.groups[side])) for side in (self.is_positive, ~self.is_positive))
        if not n_positive or not n_negative or self.n_groups < 2:
            return np.full(len(self.ranks), np.nan)
        (totals,) = self.figures(np.zeros_like(self.groups))
        return np.minimum(totals[:-1] / totals[-1], 1.0)

    def in_canonical_order(self) -> "Ranked":
        """The rows sorted, and the groups numbered, by their content alone."""
        keys = priorities(self.is_positive.astype(np.intp))
        for ranks in self.ranks:
            keys = priorities((keys + ranks.astype(np.uint64)).view(np.intp))
        group_keys = np.zeros(self.n_groups, np.uint64)
        np.add.at(group_keys, self.groups, keys)
        groups = np.argsort(np.argsort(group_keys))[self.groups]
        order = np.lexsort((keys, groups))
        return Ranked(self.is_positive[order], [ranks[order] for ranks in self.ranks], groups[order])

    def shuffles(self, seed: Seed, size: int) -> list[Indices]:
        """For each deal, a random order of `size` things. The seed is a hash of these rows."""
        content = (each.astype(np.int64) for each in (self.is_positive, self.groups, *self.ranks))
        return list(np.argsort(uniform(seed.for_counts(*content), "blocks", (_DEALS, size)), kind="stable"))


def blocks_of_groups(ranked: Ranked, seed: Seed) -> list[Floats]:
    """For each deal, the `figures` of equal blocks of whole groups, as shares of the most that a block can hold."""
    ranked, size = ranked.in_canonical_order(), min(_GROUPS_IN_BLOCK, ranked.n_groups)
    deals = [ranked.figures(places[ranked.groups] // size) for places in ranked.shuffles(seed, ranked.n_groups)]
    # The groups that are left over fill part of one more block, which is dropped.
    return [figures[: ranked.n_groups // size] / (size**2 // 4) for figures in deals]


def blocks_of_rows(ranked: Ranked, seed: Seed) -> list[Floats]:
    """The same for independent rows. Each row of the rarer class gets a block, and the others are dealt among those."""
    ranked = ranked.in_canonical_order()
    sign = 1 if 2 * ranked.is_positive.sum() <= len(ranked.is_positive) else -1
    is_rarer = ranked.is_positive if sign == 1 else ~ranked.is_positive
    deals = []
    for places in ranked.shuffles(seed, int((~is_rarer).sum())):
        blocks = places % is_rarer.sum()
        leads = [sign * (ranks[is_rarer][blocks] - ranks[~is_rarer]) for ranks in ranked.ranks]
        shares = [np.bincount(blocks, (1 - np.sign(lead)) / 2) / np.bincount(blocks) for lead in leads]
        deals.append(np.column_stack([*shares, np.ones(is_rarer.sum())]))
    return deals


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
