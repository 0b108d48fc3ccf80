"""The area under the ROC curve."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np

from riskcert.bounds.localised.sample import uniform
from riskcert.bounds.pools import Pools
from riskcert.certificate import Limit, Measurement
from riskcert.checks import Floats
from riskcert.data.seeds import Seed
from riskcert.scores import blocks, ratios
from riskcert.scores.score import Ability, Score, Target, rate_scale
from riskcert.scores.terms import Derivation, Terms
from riskcert.scores.units import Labels, Rows, Tally, mean_loss, stepped_down

_MATCHINGS = 8
BETWEEN_GROUPS = "The AUC compares rows of different groups, each weighted by one over the size of its group."


class AreaUnderCurve(Score):
    """The chance that a positive row scores above another row. A tie counts half.

    With groups, the two rows come from different groups, and every group weighs the same.
    """

    name = "roc_auc"
    scale = rate_scale("AUC")
    needs = "scores"
    of_positive = True
    abilities: ClassVar[frozenset[Ability]] = frozenset({"groups", "gap"})

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        if target.grouped:
            self.scale = rate_scale("AUC between groups")
            self.assumptions = (BETWEEN_GROUPS,)

    def observed(self, rows: Rows) -> float:
        return super().observed(rows) if rows.groups is None else float(self._ranked(rows).losses()[0])

    def observed_at_best(self, rows: Rows) -> float:
        return self.observed(self._at_its_best(rows))

    def limit(self, rows: Rows, terms: Terms) -> Derivation | None:
        if rows.groups is not None:
            return self._limit_in_groups(rows, terms)
        is_positive = rows.truth == self.target.positive
        few, many = rows.output[is_positive], rows.output[~is_positive]
        if len(few) > len(many):
            few, many = -many, -few
        if not len(few):
            return None
        observed = self.observed(rows)
        if len(many) < 2 * len(few):
            return Derivation.of(Limit(Measurement(len(few), observed, terms.price), terms.event, "occam_bentkus"))
        return terms.bets(_matched_losses(few, many, terms.seed), observed)

    def limit_from_below(self, rows: Rows, terms: Terms) -> Derivation | None:
        """Reversed scores misrank just the pairs that these rank rightly. A gap stays at the worst for them."""
        reversed_scores = -rows.output if rows.missing is None else np.where(rows.missing, rows.output, -rows.output)
        return self.limit(replace(rows, output=reversed_scores), terms)

    def gap(self, challenger: Rows, baseline: Rows, terms: Terms) -> Derivation | None:
        """Both models rank the same pairs, so (1 + the difference of their losses) / 2 is a share of those pairs."""
        ranked = self._ranked(challenger, self._at_its_best(baseline))
        own_loss, other_loss = ranked.losses().tolist()
        if math.isnan(own_loss):
            return None
        deal = blocks.blocks_of_rows if challenger.groups is None else blocks.blocks_of_groups
        deals = (figures.T for figures in deal(ranked, terms.seed))
        pools = [_pools((all_pairs + own - other) / 2, all_pairs) for own, other, all_pairs in deals]
        excess = own_loss - other_loss
        return ratios.derivation("excess_of_blocks", pools, challenger, excess, terms, empirical_loss=(1 + excess) / 2)

    def tally(self, rows: Rows) -> Tally:
        if rows.groups is not None:
            return self._tally_in_groups(rows)
        is_positive = rows.truth == self.target.positive
        n = int(min(is_positive.sum(), (~is_positive).sum()))
        mean = mean_loss(self._misranked_shares(rows)[is_positive]) if n else math.nan
        return Tally(n, mean, matched=True)

    def blame(self, rows: Rows) -> Floats:
        if rows.groups is not None:
            ranked = self._ranked(rows)
            by_row = ranked.between_groups(ranked.ranks[0], np.zeros_like(ranked.groups))
            return np.bincount(ranked.groups, by_row).astype(np.float64)
        is_positive = rows.truth == self.target.positive
        return self._misranked_shares(rows) / np.where(is_positive, is_positive.sum(), (~is_positive).sum())

    def effective_share(self, truth: Labels) -> float:
        return float(np.unique(truth, return_counts=True)[1].min() / len(truth))

    def _limit_in_groups(self, rows: Rows, terms: Terms) -> Derivation | None:
        ranked = self._ranked(rows)
        (observed,) = ranked.losses().tolist()
        if math.isnan(observed):
            return None
        pools = [_pools(*figures.T) for figures in blocks.blocks_of_groups(ranked, terms.seed)]
        return ratios.derivation("ratio_of_blocks", pools, rows, observed, terms)

    def _tally_in_groups(self, rows: Rows) -> Tally:
        """The totals of disjoint couples of groups, averaged over all ways to couple them. See docs/proofs.md."""
        ranked = self._ranked(rows)
        (observed,) = ranked.losses().tolist()
        if math.isnan(observed):
            return Tally(0, math.nan)
        (weight_of_pairs,) = ranked.all_pairs(np.zeros_like(ranked.groups))
        weight_per_couple = weight_of_pairs / math.comb(ranked.n_groups, 2)
        n_couples = stepped_down(ranked.n_groups // 2)
        return Tally(math.floor(n_couples * weight_per_couple), observed, stepped=True)

    def _ranked(self, *sides: Rows) -> blocks.Ranked:
        is_positive = np.asarray(sides[0].truth == self.target.positive)
        return blocks.Ranked.of(is_positive, [rows.output for rows in sides], ratios.unit_numbers(sides[0]))

    def _at_its_best(self, rows: Rows) -> Rows:
        """The rows with each missing score beyond all those of the other class."""
        if rows.missing is None:
            return rows
        best = np.where(rows.truth == self.target.positive, np.inf, -np.inf)
        return replace(rows, output=np.where(rows.missing, best, rows.output), missing=None)

    def _misranked_shares(self, rows: Rows) -> Floats:
        """For each row, the share of the other class's rows with which it is in the wrong order."""
        shares = np.zeros(len(rows))
        is_positive = rows.truth == self.target.positive
        for side, sign in ((is_positive, 1), (~is_positive, -1)):
            own, others = sign * rows.output[side], np.sort(sign * rows.output[~side])
            under = (np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")) / 2
            shares[side] = 1 - under / max(len(others), 1)
        return shares


def _pools(misranked: Floats, all_pairs: Floats) -> Pools:
    figures = blocks.rounded_outwards(misranked, all_pairs)
    return Pools.of(figures, ratios.direction_of(figures.sum(axis=0)))


def _matched_losses(few: Floats, many: Floats, seed: Seed) -> list[Floats]:
    """For each of several random matchings, the share of its own block of `many` that each of `few` is ranked under."""
    if seed.hashed:  # Earlier certificates matched the rows in the order given.
        few, many = np.sort(few), np.sort(many)
    # Only the ranks are hashed, since a model's scores can round differently on another machine.
    ranks = [np.searchsorted(many, few, end).astype(np.int64) for end in ("left", "right")]
    keys = uniform(seed.for_counts(*ranks), "matchings", (_MATCHINGS, len(many)))
    block = len(many) // len(few)
    orders = np.argsort(keys, kind="stable")[:, : block * len(few)]
    return [_misranked(few, many[order].reshape(block, -1)).mean(axis=0) for order in orders]


def _misranked(high: Floats, low: Floats) -> Floats:
    return np.asarray((high < low) + (high == low) / 2)
