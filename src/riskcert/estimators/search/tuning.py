"""Tuning a decision threshold for F1 or balanced accuracy, on rows that certify nothing.

The threshold is part of the model before any certifying row is read. So a poor one lowers a certificate, and cannot
make it false.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskcert.checks import Floats, Indices
from riskcert.errors import InputError, command_typed, spelled
from riskcert.estimators.outputs import OutputRule
from riskcert.estimators.rows import LabelledRows
from riskcert.scores import Rows
from riskcert.scores.criteria import Criteria
from riskcert.scores.units import Labels

_FOLDS = 5
# A threshold's weight falls by the factor e for each such part of a standard error that it is behind the best.
_SMOOTHING = 0.25
# How far across the gap between two scores a threshold lies. Half way is often another score of a forest's, and
# rounding would then decide that row's class. No simple fraction is close to this one.
_WAY_ACROSS = 1 / math.sqrt(5)


def _f1(found: Floats, false_alarms: Floats, positives: float, negatives: float) -> Floats:
    return 2 * found / (positives + found + false_alarms)


def _balanced_accuracy(found: Floats, false_alarms: Floats, positives: float, negatives: float) -> Floats:
    return (found / positives + 1 - false_alarms / negatives) / 2


TUNABLE: dict[str | None, Callable[[Floats, Floats, float, float], Floats]] = {
    "f1": _f1,
    "balanced_accuracy": _balanced_accuracy,
}


@dataclass(frozen=True, eq=False)
class Tuner:
    """Finds thresholds for the score that is called `scoring`. `classes` has the negative class, then the positive."""

    scoring: str | None
    classes: Labels

    @classmethod
    def checked(cls, criteria: Criteria) -> "Tuner":
        option, score, classes = spelled("tune_threshold", True), criteria.score, criteria.target.classes
        if criteria.limit is not None:
            raise InputError(f"{option} and {spelled(criteria.limit.option)} each set the threshold. Give one of them.")
        if score.name not in TUNABLE or classes is None:
            choices = " or ".join(spelled("scoring", name) for name in TUNABLE)
            raise InputError(f"{option} needs {choices} as the first score. Give that, or leave it out.")
        if len(classes) != 2:
            remedy = "Leave out tune_threshold" if command_typed() is None else "Give --no-tune-threshold"
            raise InputError(f"A threshold is tuned between two classes, but the target has {len(classes)}. {remedy}.")
        is_positive_first = criteria.target.positive == classes.tolist()[0]
        return cls(score.name, classes[::-1] if is_positive_first else classes)

    @property
    def positive(self) -> Any:
        return self.classes.tolist()[1]

    def asking_for_scores(self, rule: OutputRule) -> OutputRule:
        return replace(rule, needs="scores", positive_class=self.positive)

    def folds(self, data: LabelledRows, rows: Indices) -> list[tuple[Indices, Indices]]:
        """Pairs of training and test rows among `rows`, in their order. Every training side has both classes.

        Whole groups are dealt out in turn, those with positives first, so that each fold gets its share of them.
        """
        groups = data.groups_of(rows)
        units = np.arange(len(rows)) if groups is None else np.cumsum(np.diff(groups, prepend=groups[0]) != 0)
        is_positive = data.y[rows] == self.positive
        has_positive = np.bincount(units, is_positive) > 0
        turns = np.argsort(np.argsort(~has_positive, kind="stable"))
        fold_of_row = turns[units] % _FOLDS
        folds = []
        for fold in np.unique(fold_of_row):
            is_tested = fold_of_row == fold
            if _has_both(is_positive[~is_tested]):
                folds.append((rows[~is_tested], rows[is_tested]))
        return folds

    def threshold(self, scored: Rows) -> float | None:
        """A threshold at which these scores do about best; None unless the rows hold both classes.

        The very best one chases single rows. This is the median of all, each weighted by how close it comes to that.
        """
        is_positive = scored.truth == self.positive
        if not _has_both(is_positive):
            return None
        levels, level_of_row = np.unique(scored.output, return_inverse=True)
        weights = scored.weights()
        found = _from_each_level_up(level_of_row, weights * is_positive)
        false_alarms = _from_each_level_up(level_of_row, weights * ~is_positive)
        merits = TUNABLE[self.scoring](found, false_alarms, found[0], false_alarms[0])
        n_rarer = min(is_positive.sum(), (~is_positive).sum())
        return _just_below(levels, _median_of_best(merits, n_rarer))

    def at_own_threshold(self, scored: Rows) -> Rows:
        """For ranking: the predictions at the threshold that these same rows give. It flatters every candidate."""
        threshold = self.threshold(scored)
        is_flagged = scored.output >= (math.inf if threshold is None else threshold)
        return replace(scored, output=self.classes[is_flagged.astype(int)])

    def pooled_threshold(self, data: LabelledRows, folds: Sequence[tuple[Indices, Floats]]) -> float | None:
        """From each fold's test rows, with the scores that they got from a model which had not seen them."""
        if not folds:
            return None
        rows = np.concatenate([tested for tested, _ in folds])
        scores = np.concatenate([scores for _, scores in folds])
        return self.threshold(Rows(data.y[rows], scores, data.groups_of(rows)))


def usual_threshold(model: Any) -> float:
    """Where an untuned model decides, on the scale of `positive_scores`."""
    return 0.0 if hasattr(model, "decision_function") else 0.5


def _has_both(is_positive: Labels) -> bool:
    return bool(is_positive.any() and not is_positive.all())


def _from_each_level_up(level_of_row: Indices, weights: Floats) -> Floats:
    """For each level of score, the weight of the rows that reach it."""
    return np.cumsum(np.bincount(level_of_row, weights)[::-1], dtype=np.float64)[::-1]


def _median_of_best(merits: Floats, n_rows: int) -> int:
    """The weighted median position of some shares, each of which rests on about `n_rows` rows."""
    best = float(merits.max())
    standard_error = math.sqrt(max(best * (1 - best), 1e-6) / n_rows)
    cumulative = np.cumsum(np.exp((merits - best) / (_SMOOTHING * standard_error)))
    return int(np.searchsorted(cumulative, cumulative[-1] / 2))


def _just_below(levels: Floats, place: int) -> float:
    """A threshold that flags the level at `place`, and none of the lower ones."""
    level = float(levels[place])
    lower = float(levels[place - 1]) if place else level - max(abs(level), 1.0)
    return level - _WAY_ACROSS * (level - lower)
