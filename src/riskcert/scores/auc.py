"""The area under the ROC curve."""

import math
from dataclasses import replace

import numpy as np

from riskcert.bounds.localised.sample import uniform
from riskcert.certificate import Limit, Measurement
from riskcert.checks import Floats
from riskcert.data.seeds import Seed
from riskcert.scores.score import Score, rate_scale
from riskcert.scores.terms import Derivation, Terms
from riskcert.scores.units import Labels, Rows, Tally, mean_loss

_MATCHINGS = 8


class AreaUnderCurve(Score):
    """The chance that a positive row scores above another row. A tie counts half."""

    name = "roc_auc"
    scale = rate_scale("AUC")
    needs = "scores"
    of_positive = True

    def limit(self, rows: Rows, terms: Terms) -> Derivation | None:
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

    def tally(self, rows: Rows) -> Tally:
        is_positive = rows.truth == self.target.positive
        n = int(min(is_positive.sum(), (~is_positive).sum()))
        mean = mean_loss(self._misranked_shares(rows)[is_positive]) if n else math.nan
        return Tally(n, mean, matched=True)

    def blame(self, rows: Rows) -> Floats:
        is_positive = rows.truth == self.target.positive
        return self._misranked_shares(rows) / np.where(is_positive, is_positive.sum(), (~is_positive).sum())

    def effective_share(self, truth: Labels) -> float:
        return float(np.unique(truth, return_counts=True)[1].min() / len(truth))

    def _misranked_shares(self, rows: Rows) -> Floats:
        """For each row, the share of the other class's rows with which it is in the wrong order."""
        shares = np.zeros(len(rows))
        is_positive = rows.truth == self.target.positive
        for side, sign in ((is_positive, 1), (~is_positive, -1)):
            own, others = sign * rows.output[side], np.sort(sign * rows.output[~side])
            under = (np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")) / 2
            shares[side] = 1 - under / max(len(others), 1)
        return shares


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
