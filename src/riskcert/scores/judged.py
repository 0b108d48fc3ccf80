"""A human's score, from a judge's on all units and the human's on a random few. docs/proofs.md has the proof."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from riskcert.bounds.judged import overhang, unsqueezed
from riskcert.certificate import Limit, Measurement, Scale
from riskcert.checks import Floats, Indices
from riskcert.data.histogram import Histogram
from riskcert.data.seeds import Seed, priorities
from riskcert.scores.score import Ability, Score, Target
from riskcert.scores.terms import Derivation, Terms
from riskcert.scores.units import Rows, mean_loss

MEAN_RULE = "corrected_judge"
GAP_RULE = "corrected_judge_excess"

# Stored certificates are redone from their data, so these are part of the format.
FEWEST_DEALT = 30  # Smaller samples are too few for a hashed seed to count as random.
_FULL_WEIGHT = 0.5
_PILOT_PART, _LARGEST_PILOT = 5, 400  # A fifth of the unlabelled units sets the default weight, but at most so many.
# The judge's variance times the number of labels: up to the first it gets no weight, and from the second its full one.
_LEAST_SPREAD, _FULL_SPREAD = 4.0, 20.0
_DIGITS = 9  # Losses that differ only by the order of a sum must sort alike.


class CorrectedJudge(Score):
    """Each of its rows is a unit: `output` is the judge's loss, and `truth` the human's, or NaN without a label.

    `weight` is the user's, fixed in advance. Without one, it follows from a pilot of unlabelled units.
    """

    abilities: ClassVar[frozenset[Ability]] = frozenset({"groups", "gap"})

    def __init__(self, scale: Scale, weight: float | None = None) -> None:
        super().__init__(Target())
        self.scale, self.weight = scale, weight

    def limit(self, rows: Rows, terms: Terms) -> Derivation | None:
        if np.isnan(rows.truth).all():
            return None
        measured = corrected(rows, self.weight, terms.seed).measurement(terms.price)
        shown = replace(measured, loss=_estimate(measured))
        return Derivation([Limit(measured, terms.event, MEAN_RULE)], shown)

    def gap(self, challenger: Rows, baseline: Rows, terms: Terms) -> Derivation | None:
        """A unit counts as labelled only if both candidates have a label on it."""
        excess = differences(challenger, baseline)
        if np.isnan(excess.truth).all():
            return None
        # Both limits on one gain take the same deal, so that they lie around the same estimate.
        if _leans_up(excess):
            blocks = corrected(excess, self.weight, terms.seed)
        else:
            blocks = corrected(differences(baseline, challenger), self.weight, terms.seed).mirrored()
        measured = blocks.measurement(terms.price)
        shown = replace(measured, loss=2 * _estimate(measured) - 1)
        return Derivation([Limit(measured, terms.event, GAP_RULE)], shown)


def differences(first: Rows, second: Rows) -> Rows:
    """The first one's losses minus the second's, rescaled to [0, 1]."""
    return Rows((1 + first.truth - second.truth) / 2, (1 + first.output - second.output) / 2)


def _leans_up(excess: Rows) -> bool:
    """Exchanging the two candidates changes the answer, unless both means are level."""
    by_judge = round(mean_loss(excess.output), _DIGITS)
    by_human = round(mean_loss(excess.truth[~np.isnan(excess.truth)]), _DIGITS)
    return (by_judge, by_human) >= (0.5, 0.5)


def _estimate(measured: Measurement) -> float:
    return unsqueezed(measured.loss, measured.further["weight"], measured.further["largest_block"])


@dataclass(frozen=True, eq=False)
class Blocks:
    """One corrected loss for each labelled unit. They are independent, and each has the human's mean."""

    losses: Floats
    weight: float = 0.0
    largest: int = 1

    def mirrored(self) -> "Blocks":
        return replace(self, losses=1 - self.losses)

    def measurement(self, price: float) -> Measurement:
        beyond = overhang(self.weight, self.largest)
        squeezed = np.clip((self.losses + beyond) / (1 + 2 * beyond), 0, 1)
        measured = Histogram.of(squeezed).measurement(price)
        return replace(measured, further={**measured.further, "weight": self.weight, "largest_block": self.largest})


def corrected(rows: Rows, weight: float | None, seed: Seed) -> Blocks:
    """Deal the unlabelled units at random among the labelled ones. The order of the rows has no effect."""
    is_labelled = ~np.isnan(rows.truth)
    human, judge, others = rows.truth[is_labelled], rows.output[is_labelled], rows.output[~is_labelled]
    if min(len(human), len(others)) < FEWEST_DEALT:
        return Blocks(np.sort(human))

    hashed = _hashed(seed, human, judge, others)
    order = np.lexsort((human.round(_DIGITS), judge.round(_DIGITS)))
    # Some blocks are larger than others, so the labelled units must be shuffled too.
    order = order[_shuffled(np.arange(len(human)), hashed)]
    others = np.sort(others)[_shuffled(len(human) + np.arange(len(others)), hashed)]
    if weight is None:
        n_pilot = min(len(others) // _PILOT_PART, _LARGEST_PILOT)
        pilot, others = others[:n_pilot], others[n_pilot:]
        weight = default_weight(pilot, n_labelled=len(human), n_dealt=len(others))
    return _dealt(human[order], judge[order], others, weight)


def default_weight(pilot: Floats, *, n_labelled: int, n_dealt: int) -> float:
    """The weight that the judge's losses on some units suggest. Those units must enter no block.

    Weight widens the range, which costs like 1 / n, and lowers the variance, which gains like sqrt(variance / n). So it
    pays only if n times the variance is large. For verdicts, that is about the number of failures among the labels.
    """
    if n_dealt < n_labelled:
        return 0.0
    spread = n_labelled * float(np.var(pilot))
    part = (spread - _LEAST_SPREAD) / (_FULL_SPREAD - _LEAST_SPREAD)
    return round(_FULL_WEIGHT * min(max(part, 0.0), 1.0), 3)


def _hashed(seed: Seed, human: Floats, judge: Floats, others: Floats) -> int:
    parts = [seed.for_losses(losses) for losses in (human, judge, human * judge, others)]
    return seed.for_counts(np.array([len(human), len(others), *parts], np.int64))


def _shuffled(positions: Indices, seed: int) -> Indices:
    """A random order for so many items. Unlike NumPy's shuffles, it stays the same in later releases."""
    return np.argsort(priorities(positions, seed))


def _dealt(human: Floats, judge: Floats, others: Floats, weight: float) -> Blocks:
    block = np.arange(len(others)) % len(human)
    sizes = 1 + np.bincount(block, minlength=len(human))
    block_means = (judge + np.bincount(block, others, len(human))) / sizes
    return Blocks(human + weight * (block_means - judge), weight, int(sizes.max()))
