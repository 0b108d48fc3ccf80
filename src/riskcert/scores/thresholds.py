"""Decision thresholds that meet a limit on misses, false positives or precision. docs/proofs.md has the proofs."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr

from riskcert.certificate import Measurement
from riskcert.checks import Floats, Indices
from riskcert.errors import InputError, spelled
from riskcert.scores.rates import ClassErrorRate, Precision
from riskcert.scores.score import Score, Target
from riskcert.scores.units import Labels, Mask, Rows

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


class Region(NamedTuple):
    """Some rows on which a limit must hold, with its failure probability there. `name` completes "rows ..."."""

    members: Mask
    delta: float
    name: str = ""


@dataclass(frozen=True, eq=False)
class RateLimit:
    """The limit that a threshold for the positive class must meet: `option` was given as `value`."""

    option: str
    value: float
    target: Target
    each_slice: bool = False

    @property
    def positive(self) -> Any:
        return self.target.positive

    @property
    def negative(self) -> Any:
        assert self.target.classes is not None
        return next(label for label in self.target.classes.tolist() if label != self.positive)

    @property
    def score(self) -> Score:
        """What it limits."""
        if self.option == "min_precision":
            return Precision(self.target)
        return ClassErrorRate(self.target, self.positive if self.option == "max_miss_rate" else self.negative)

    @property
    def most(self) -> float:
        """The limit as a loss."""
        return 1 - self.value if self.option == "min_precision" else self.value

    @property
    def event(self) -> str:
        return f"the limit on {LIMITS[self.option]}"

    @property
    def weight(self) -> float:
        """How many times the pick's failure probability it gets. A margin on precision costs true positives."""
        return 8 if self.option == "min_precision" else 1

    def threshold(self, scored: Rows, regions: Sequence[Region], price: float) -> Threshold | None:
        """One that meets the limit in all these regions; None if none is shown to."""
        if self.option == "min_precision":
            return for_precision(scored.output, scored.truth != self.positive, regions, self.most, price)
        find = for_class_rate if self.option == "max_miss_rate" else for_false_positives
        return find(scored.output, scored.groups, self._of_class(scored, regions), self.most, price)

    def predictions(self, flagged: Mask) -> Labels:
        """The positive class where a row is flagged, and the other one elsewhere."""
        classes = self.target.classes
        assert classes is not None
        place = classes.tolist().index(self.positive)
        return classes[np.where(flagged, place, 1 - place)]

    def applied(self, threshold: Threshold, scored: Rows) -> Rows:
        """The rows with predictions in place of their scores."""
        return replace(scored, output=self.predictions(scored.output >= threshold.value))

    def price(self, threshold: Threshold, score: Score, scored: Rows) -> tuple[Mask, float]:
        """For another claim about the model with this threshold: the rows to set aside, and the price to add."""
        # A threshold that limits one class's rate depends on no independent row of the other class.
        classes = (score.of_class, self.score.of_class)
        is_of_other_class = None not in classes and classes[0] != classes[1] and scored.groups is None
        if score.needs != "predictions" or is_of_other_class:
            return np.zeros(len(scored), bool), 0.0
        # Any row could have been the pivot: share the prior among them, and set the pivot's unit aside.
        units = np.arange(len(scored)) if scored.groups is None else scored.groups
        left_out = units == units[threshold.pivot]
        return left_out, math.log(len(np.unique(units)) * left_out.sum())

    def unreachable(self, scored: Rows, regions: Sequence[Region], price: float, whose: str = "") -> InputError:
        """Why this model has no threshold."""
        where = " in every slice" if self.each_slice else ""
        goal = f"{spelled(self.option, self.value)}{where}"
        if self.threshold(scored, regions, price) is not None:
            reason = self._too_many_infinite()
        elif self.option == "min_precision":
            reason = (
                "That takes dozens of rows above it, at a precision well over the limit. Lower the limit, or give more "
                "rows or a better model."
            )
        else:
            reason = self._too_few_rows(scored, regions, price)
        return InputError(
            f"No threshold{whose} is shown to reach {goal} on the {len(scored):,} certifying rows. {reason}"
        )

    def _of_class(self, scored: Rows, regions: Sequence[Region]) -> list[Region]:
        is_limited = scored.truth == self.score.of_class
        return [region._replace(members=region.members & is_limited) for region in regions]

    def _too_many_infinite(self) -> str:
        label, end = (self.positive, "-inf") if self.option == "max_miss_rate" else (self.negative, "+inf")
        return (
            f"Too many rows of class {label!r} score {end} or have no score, and any threshold gets those wrong. "
            "Give them finite scores, or loosen the limit."
        )

    def _too_few_rows(self, scored: Rows, regions: Sequence[Region], price: float) -> str:
        shortfalls = []
        for members, delta, name in self._of_class(scored, regions):
            needed = max(math.ceil((math.log(delta) - price) / math.log1p(-self.most)), 2)
            shortfalls.append((_count_units(members, scored.groups), needed, name))
        found, needed, name = min(shortfalls, key=lambda each: each[0] - each[1])
        units = "rows" if scored.groups is None else "groups with rows"
        return (
            f"It needs at least {needed:,} certifying {units} {name}, but there are {found:,}. Raise the limit, or "
            "give more such rows."
        )


def _count_units(members: Mask, groups: Indices | None) -> int:
    return int(members.sum()) if groups is None else len(np.unique(groups[members]))


def for_class_rate(
    scores: Floats, groups: Indices | None, regions: Sequence[Region], most: float, divergence: float
) -> Threshold | None:
    """The highest threshold under which at most the share `most` of a class falls, in every region.

    Each region holds the rows of that class in some slice. It is None if one has too few.
    """
    pivots, limits = [], []
    for members, delta, _ in regions:
        places = np.flatnonzero(members)
        own = None if groups is None else groups[places]
        n = _count_units(members, groups)
        misses = allowed_misses(most, n, divergence, delta, grouped=own is not None)
        if misses < 0:
            return None
        pivots.append(int(places[first_kept(scores[places], own, misses)]))
        # The bound rests on the misses allowed in advance. Ties can make those seen fewer, which proves nothing.
        limits.append(Measurement(n, misses / n, divergence, binary=own is None))
    pivot = min(pivots, key=scores.__getitem__)
    return Threshold(float(scores[pivot] - _rounding(scores[pivot])), pivot, limits)


def for_false_positives(
    scores: Floats, groups: Indices | None, regions: Sequence[Region], most: float, divergence: float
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
    scores: Floats, negative: Mask, regions: Sequence[Region], most: float, divergence: float
) -> Threshold | None:
    """The threshold that finds the most positives while at most the share `most` of its alarms are false.

    It lies just above the score at one of a fixed grid of ranks, and pays for the choice of the rank.
    """
    order = np.argsort(-scores, kind="stable")
    ranks, weights = _grid_of_ranks(len(scores), most, regions[0].delta, divergence)
    # Ranks that fall on tied scores give one threshold, which gets all their mass.
    levels, first, tie = np.unique(scores[order[ranks]], return_index=True, return_inverse=True)
    prices = divergence - np.log(np.minimum(np.bincount(tie, weights) / (math.fsum(weights) or 1), 1))
    values = levels + np.array([_rounding(level) for level in levels])
    flagged = np.searchsorted(-scores[order], -values, side="right")

    def among_flagged(rows: Mask) -> Indices:
        return np.cumsum(np.append(0, rows[order]))[flagged]

    counts = [(among_flagged(each.members & negative), among_flagged(each.members)) for each in regions]
    passes = np.ones(len(levels), bool)
    for (wrong, n), region in zip(counts, regions, strict=True):
        passes &= bdtr(wrong, n, most * (1 - 1e-6)) < region.delta * np.exp(-prices)
    if not passes.any():
        return None
    # Of those that find equally many, the highest has the fewest false alarms.
    best = np.lexsort((values, np.where(passes, among_flagged(~negative), -1)))[-1]
    limits = [Measurement(int(n[best]), wrong[best] / n[best], prices[best], binary=True) for wrong, n in counts]
    return Threshold(float(values[best]), int(order[ranks[first[best]]]), limits)


def _grid_of_ranks(n_rows: int, most: float, delta: float, divergence: float) -> tuple[list[int], list[float]]:
    """The ranks that a threshold on precision may lie at, with weights that are even in the log of the rank."""
    rank = max(math.ceil((math.log(delta / _FEWEST_RANKS) - divergence) / math.log1p(-most)), 1)
    ranks, weights = [], []
    while rank < n_rows:
        step = math.ceil(math.sqrt(rank))
        ranks.append(rank)
        weights.append(step / rank)
        rank += step
    return ranks, weights


def _rounding(score: float) -> float:
    """How far another batch may round this score. Rows that tie with it must stay on their side of the threshold."""
    single_precision = (math.frexp(score)[0] * 2**24).is_integer()
    return 1e-4 * abs(score) + 1e-6 if single_precision else 1e-9 * abs(score) + 1e-300
