"""Decision thresholds that meet a limit on misses, false positives or precision. docs/scores.md has the proofs."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtr

from riskcert.certificate import Measurement
from riskcert.checks import Floats, Indices
from riskcert.errors import InputError, spelled
from riskcert.selection.scores import Labels, Mask, Score, class_rate, class_score

LIMITS = {"max_miss_rate": "misses", "max_false_positive_rate": "false positives", "min_precision": "precision"}
# The score that a limit makes about the same for every model.
FIXED_SCORES = {"max_miss_rate": "recall", "min_precision": "precision"}
# The grid of ranks is part of the format: a stored threshold is found again when it is verified.
_FEWEST_RANKS = 20  # the grid starts where a flawless model would pass if it paid for so many
# What stands for an infinite score, or for a missing one, so that arithmetic on scores stays finite.
INFINITE_SCORE = 1e300


@dataclass(frozen=True)
class Threshold:
    """A row is predicted positive if it scores at least `value`.

    Attributes
    ----------
    pivot : the position of the one score that `value` is a function of.
    limits : what the bound on each limited rate rests on.
    """

    value: float
    pivot: int
    limits: Sequence[Measurement]

    @property
    def is_finite(self) -> bool:
        """If not, it would have to flag scores of minus infinity, or pass those of plus infinity, and missing ones."""
        return abs(self.value) <= INFINITE_SCORE


def given_limit(options: Mapping[str, Any]) -> str:
    """Which of the `LIMITS` is set; empty if none."""
    option, *more = [key for key in LIMITS if options[key] is not None] or [""]
    if more:
        both = f"{spelled(option)} and {spelled(more[0])}"
        raise InputError(f"{both} each set the threshold. Give one: the other rates are shown too.")
    return option


@dataclass(frozen=True, eq=False)
class RateLimit:
    """The limit that a threshold for the class `positive` must meet: `option` was given as `value`."""

    option: str
    value: float
    positive: Any
    negative: Any
    each_slice: bool = False

    @property
    def score(self) -> Score:
        """What it limits."""
        if self.option == "min_precision":
            return class_score("precision", (), self.positive)
        return class_rate(self.positive if self.option == "max_miss_rate" else self.negative, self.positive)

    @property
    def most(self) -> float:
        """The limit as a loss."""
        return 1 - self.value if self.option == "min_precision" else self.value

    @property
    def event(self) -> str:
        return f"the limit on {LIMITS[self.option]}"

    @property
    def shares(self) -> int:
        """Of the failure probability, beside the headline's one. A margin on precision costs true positives."""
        return 8 if self.option == "min_precision" else 1

    def threshold(
        self, scores: Floats, y: Labels, groups: Indices | None, slices: Sequence[tuple[Mask, float]], divergence: float
    ) -> Threshold | None:
        """One that meets the limit in all these slices, at their failure probabilities; None if none is shown to."""
        if self.option == "min_precision":
            return for_precision(scores, y != self.positive, slices, self.most, divergence)
        regions = [(members & (y == self.score.of_class), delta) for members, delta in slices]
        find = for_class_rate if self.option == "max_miss_rate" else for_false_positives
        return find(scores, groups, regions, self.most, divergence)

    def price(self, threshold: Threshold, score: Score, units: Indices, *, grouped: bool) -> tuple[Mask, float]:
        """For another claim about the model with this threshold: the rows to set aside, and the divergence to add."""
        # A threshold that limits one class's rate depends on no independent row of the other class.
        classes = (score.of_class, self.score.of_class)
        if score.needs != "predictions" or (None not in classes and classes[0] != classes[1] and not grouped):
            return np.zeros(len(units), bool), 0.0
        # Any row could have been the pivot: share the prior among them, and set the pivot's unit aside.
        left_out = units == units[threshold.pivot]
        return left_out, math.log(len(np.unique(units)) * left_out.sum())

    def unreachable(self, n_rows: int) -> str:
        return (
            f"No threshold is shown to reach {spelled(self.option, self.value)}{' in every slice' * self.each_slice} "
            f"on the {n_rows:,} certifying rows."
        )

    def too_many_infinite(self) -> str:
        """Why a threshold that is not finite meets no limit."""
        label, end = (self.positive, "-inf") if self.option == "max_miss_rate" else (self.negative, "+inf")
        return (
            f"Too many rows of class {label!r} score {end} or have no score, and any threshold gets those wrong. "
            "Give them finite scores, or loosen the limit."
        )


def for_class_rate(
    scores: Floats, groups: Indices | None, regions: Sequence[tuple[Mask, float]], most: float, divergence: float
) -> Threshold | None:
    """The highest threshold under which at most the share `most` of a class falls, in every region.

    A region is the rows of that class in some slice, with its failure probability. None if one has too few.
    """
    pivots, limits = [], []
    for members, delta in regions:
        places = np.flatnonzero(members)
        own = None if groups is None else groups[places]
        n = len(places if own is None else np.unique(own))
        if (misses := allowed_misses(most, n, divergence, delta, grouped=own is not None)) < 0:
            return None
        pivots.append(int(places[first_kept(scores[places], own, misses)]))
        # The bound rests on the misses allowed in advance. Ties can make those seen fewer, which proves nothing.
        limits.append(Measurement(n, misses / n, divergence, binary=own is None))
    pivot = min(pivots, key=scores.__getitem__)
    return Threshold(float(scores[pivot] - _rounding(scores[pivot])), pivot, limits)


def for_false_positives(
    scores: Floats, groups: Indices | None, regions: Sequence[tuple[Mask, float]], most: float, divergence: float
) -> Threshold | None:
    """The lowest threshold that at most the share `most` of the negative rows reach: their misses, in a mirror."""
    found = for_class_rate(-scores, groups, regions, most, divergence)
    return found and Threshold(math.nextafter(-found.value, math.inf), found.pivot, found.limits)


def limit_rule(*, grouped: bool) -> str:
    """Not the call's default: a threshold depends on this rule, and must come out the same when it is verified."""
    return "occam_bentkus" if grouped else "occam_binomial"


def allowed_misses(most: float, n: int, divergence: float, delta: float, *, grouped: bool) -> int:
    """The most misses among n units that still certify the rate `most`, or -1. It does not depend on any score."""

    def too_many(misses: int) -> bool:
        return bool(
            Measurement(n, misses / n, divergence, binary=True).bound(limit_rule(grouped=grouped), delta) > most
        )

    return bisect_left(range(n), True, key=too_many) - 1


def first_kept(scores: Floats, groups: Indices | None, misses: float) -> int:
    """The position of the lowest score that must pass, if at most `misses` may fail. A group's rows weigh 1 in all."""
    order = np.argsort(scores, kind="stable")
    if groups is None:
        missed = int(misses)
    else:
        weights = 1 / np.bincount(groups)[groups[order]]
        missed = int(np.searchsorted(np.cumsum(weights), misses - 1e-9, side="right"))
    return int(order[min(missed, len(scores) - 1)])


def for_precision(
    scores: Floats, negative: Mask, regions: Sequence[tuple[Mask, float]], most: float, divergence: float
) -> Threshold | None:
    """The threshold that finds the most positives while at most the share `most` of its alarms are false.

    It lies just above the score at one of a fixed grid of ranks, and pays for the choice of the rank.
    """
    order = np.argsort(-scores, kind="stable")
    rank = max(math.ceil((math.log(regions[0][1] / _FEWEST_RANKS) - divergence) / math.log1p(-most)), 1)
    ranks, weights = [], []
    while rank < len(scores):
        step = math.ceil(math.sqrt(rank))
        ranks.append(rank)
        weights.append(step / rank)
        rank += step
    # Ranks that fall on tied scores give one threshold, which gets all their mass.
    levels, first, tie = np.unique(scores[order[ranks]], return_index=True, return_inverse=True)
    prices = divergence - np.log(np.minimum(np.bincount(tie, weights) / (math.fsum(weights) or 1), 1))
    values = levels + np.array([_rounding(level) for level in levels])
    flagged = np.searchsorted(-scores[order], -values, side="right")

    def among_flagged(rows: Mask) -> Indices:
        return np.cumsum(np.append(0, rows[order]))[flagged]

    counts = [(among_flagged(members & negative), among_flagged(members)) for members, _ in regions]
    passes = np.ones(len(levels), bool)
    for (wrong, n), (_, delta) in zip(counts, regions, strict=True):
        passes &= bdtr(wrong, n, most * (1 - 1e-6)) < delta * np.exp(-prices)
    if not passes.any():
        return None
    # Of those that find equally many, the highest has the fewest false alarms.
    best = np.lexsort((values, np.where(passes, among_flagged(~negative), -1)))[-1]
    limits = [Measurement(int(n[best]), wrong[best] / n[best], prices[best], binary=True) for wrong, n in counts]
    return Threshold(float(values[best]), int(order[ranks[first[best]]]), limits)


def _rounding(score: float) -> float:
    """How far another batch may round this score. Rows that tie with it must stay on their side of the threshold."""
    single_precision = (math.frexp(score)[0] * 2**24).is_integer()
    return 1e-4 * abs(score) + 1e-6 if single_precision else 1e-9 * abs(score) + 1e-300
