"""Scores of a model: how true values and predictions become the measurement that a certificate rests on.

Each is a mean loss over some independent units, perhaps followed by arithmetic. docs/scores.md has the proofs.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskcert.bounds.localised.sample import uniform
from riskcert.certificate import Call, Finding, Limit, Measurement, Scale, wording
from riskcert.certificate.rules import all_rules
from riskcert.checks import Floats, Indices
from riskcert.data.groups import group_means
from riskcert.data.metric import Metric
from riskcert.data.seeds import Seed
from riskcert.errors import InputError, in_python, spelled
from riskcert.report.view import share_figure
from riskcert.selection.localising import DEFAULT_SEED, own_bets

Labels = NDArray[Any]
Mask = NDArray[np.bool_]
Output = Literal["predictions", "probabilities", "scores"]

ALL_CLASSES_SEEN = "Every class that can occur is present in the data."
OF_POSITIVE_CLASS = ("precision", "recall", "f1", "roc_auc")
OF_CLASSES = ("accuracy", "balanced_accuracy", *OF_POSITIVE_CLASS)
OF_NUMBERS = ("neg_mean_absolute_error", "neg_mean_squared_error", "neg_root_mean_squared_error")
_MATCHINGS = 8
_MOST_CONSTANTS = 100


def mistakes(y: Labels, predictions: Labels) -> Mask:
    return np.asarray(y != predictions)


class Tally(NamedTuple):
    """The mean of `n` independent losses. If `matched`, it is averaged over all ways to match the classes' rows."""

    n: int
    mean: float
    matched: bool = False

    @classmethod
    def of(cls, losses: Floats) -> "Tally":
        return cls(len(losses), _mean(losses) if len(losses) else math.nan)


@dataclass(frozen=True, eq=False)
class Score:
    """The mean of a loss in [0, 1] over the rows that count, on a scale fixed in advance.

    Attributes
    ----------
    function : from the true values and a model's output to each row's loss.
    binary : whether that is 0 or 1 by definition, so that the binomial tail applies.
    needs : the output: the model's predictions, each class's probability, or a score for the positive class.
    of_class : if given, only the rows of this class count.
    counts : if given, it says from the true values and the output which rows count.
    last_rule : the arithmetic that turns the mean into the score, if they differ.
    """

    scale: Scale
    function: Callable[[Labels, Any], NDArray[Any]] = mistakes
    binary: bool = False
    needs: Output = "predictions"
    assumptions: tuple[str, ...] = ()
    of_class: Any = None
    counts: Callable[[Labels, Any], Mask] | None = None
    last_rule: str | None = None

    @property
    def is_mean(self) -> bool:
        """Whether it is a plain mean over all rows, so that a random pick's score is the mean of its models'."""
        return type(self) is Score and self.of_class is None and self.counts is None and self.last_rule is None

    def check_unit(self, *, grouped: bool) -> None:
        if grouped and (type(self) is not Score or self.counts is not None):
            raise InputError(
                f"The {self.scale.name} cannot be certified with groups: it is not a mean of the groups' own figures. "
                f"Certify recall, each class's error rate ({spelled('per_class')}) or accuracy, which are averaged "
                "within each group."
            )

    def counted(self, y: Labels, output: NDArray[Any]) -> Mask:
        if self.counts is not None:
            return self.counts(y, output)
        return np.ones(len(y), bool) if self.of_class is None else np.asarray(y == self.of_class)

    def draws(self, y: Labels, output: NDArray[Any], groups: Indices | None = None) -> Floats:
        """The loss of each independent unit that counts."""
        if not (counted := self.counted(y, output)).any():
            return np.zeros(0)
        losses = np.asarray(self.function(y[counted], output[counted]), dtype=np.float64)
        return losses if groups is None else group_means(losses, groups[counted])

    def tally(self, y: Labels, output: NDArray[Any], groups: Indices | None = None) -> Tally:
        """Its expectation is what the first step bounds. The order of the rows does not affect it."""
        return Tally.of(self.draws(y, output, groups))

    def figure(self, mean: float) -> float:
        """The score, as a loss, from the mean of `draws` or from a limit on it."""
        return float(mean if self.last_rule is None else all_rules()[self.last_rule].function(loss=mean))

    def observed(self, y: Labels, output: NDArray[Any], groups: Indices | None = None) -> float:
        """As a loss; NaN if no row counts."""
        tally = self.tally(y, output, groups)
        return self.figure(tally.mean) if tally.n else math.nan

    def limit(
        self, y: Labels, output: NDArray[Any], groups: Indices | None, divergence: float, call: Call, event: str
    ) -> Limit | None:
        """The first step; None if no row counts. `divergence` is the price of having chosen the model on these rows."""
        if not len(losses := self.draws(y, output, groups)):
            return None
        if not (self.binary and groups is None):
            return _bets([losses], _mean(losses), divergence, call, event)
        measured = Measurement(len(losses), _mean(losses), divergence, binary=True)
        return Limit(measured, event, call.default_rule(binary=True))

    def bound(self, limit: Limit, call: Call) -> float:
        """What the certificate would say, as a loss."""
        assert limit.rule is not None
        return self.figure(measurement(limit).bound(limit.rule, call.shares[limit.event or ""]))

    def finding(self, like: Finding, limit: Limit) -> Finding:
        """`like`, about this score."""
        found = replace(like, scale=self.scale, limits=[limit], assumptions=(*like.assumptions, *self.assumptions))
        if self.last_rule is None:
            return found
        shown = replace(measurement(limit), loss=self.figure(measurement(limit).loss))
        return replace(
            found, limits=[replace(limit, name="mean"), Limit({"loss": "mean"}, None, self.last_rule)], shown=shown
        )

    def contributions(self, y: Labels, output: NDArray[Any], groups: Indices | None) -> Floats:
        """For ranking models: a number for every unit, so that their mean is the observed loss."""
        parts = self._parts(y, output, groups)
        if self.is_mean:
            return parts
        observed = self.observed(y, output, groups)
        return np.ones(len(parts)) if math.isnan(observed) else parts * (observed / (parts.mean() or 1))

    def _parts(self, y: Labels, output: NDArray[Any], groups: Indices | None) -> Floats:
        counted, losses = self.counted(y, output), np.asarray(self.function(y, output), dtype=np.float64)
        return losses * counted if groups is None else group_means(losses * counted, groups, counted)

    def signed(self, loss: Any) -> Any:
        """A loss as scikit-learn scores it, higher being better: a rate of success, or minus an error."""
        return 1 - loss if self.binary or self.scale.higher_is_better else -self.scale.value(loss)

    def trivial(self, y: Labels, groups: Indices | None, classes: Labels | None) -> tuple[str, float]:
        """The best answer that ignores the features, in words, and its loss on these rows."""
        answers: dict[str, NDArray[Any]]
        if self.needs == "scores":
            answers = {"the same score": np.zeros(1)}
        elif classes is None:
            answers = {f"{value:,.6g}": np.array([value]) for value in (np.median(y), np.mean(y))}
        elif self.needs == "probabilities":
            answers = {"the classes' frequencies": np.array([[np.mean(y == label) for label in classes.tolist()]])}
        else:
            labels, counts = np.unique(y, return_counts=True)
            common = np.argsort(-counts, kind="stable")[:_MOST_CONSTANTS]
            names = [repr(label) for label in labels[common].tolist()]
            names[0] = f"the majority class, {names[0]},"
            answers = dict(zip(names, labels[common, None], strict=True))
        losses = {text: self.observed(y, np.repeat(answer, len(y), axis=0), groups) for text, answer in answers.items()}
        return min(losses.items(), key=lambda pair: (math.isnan(pair[1]), pair[1]))


@dataclass(frozen=True, eq=False)
class BalancedAccuracy(Score):
    """The mean of the recalls of `classes`. One that has no rows counts as never right in the bound."""

    classes: Sequence[Any] = ()

    def _by_class(self, y: Labels, output: NDArray[Any]) -> list[Mask]:
        wrong = mistakes(y, output)
        return [wrong[y == label] for label in self.classes]

    def tally(self, y: Labels, output: NDArray[Any], groups: Indices | None = None) -> Tally:
        return Tally(min(map(len, self._by_class(y, output))), self.observed(y, output), matched=True)

    def observed(self, y: Labels, output: NDArray[Any], groups: Indices | None = None) -> float:
        rates = [each.mean() for each in self._by_class(y, output) if len(each)]
        return float(np.mean(rates)) if rates else math.nan

    def limit(
        self, y: Labels, output: NDArray[Any], groups: Indices | None, divergence: float, call: Call, event: str
    ) -> Limit | None:
        wrong = self._by_class(y, output)
        strata = {
            "empirical_losses": [_mean(each) if len(each) else 1.0 for each in wrong],
            "sizes": list(map(len, wrong)),
        }
        measured = Measurement(len(y), self.observed(y, output), divergence, further=strata)
        return Limit(measured, event, "stratified_mean") if len(y) else None

    def _parts(self, y: Labels, output: NDArray[Any], groups: Indices | None) -> Floats:
        _, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
        return np.asarray(mistakes(y, output) / sizes[codes])


@dataclass(frozen=True, eq=False)
class AreaUnderCurve(Score):
    """The chance that a row of `positive` scores above another row. A tie counts half."""

    positive: Any = None

    def _shares(self, y: Labels, output: NDArray[Any]) -> Floats:
        """For each row, the share of the other class's rows with which it is in the wrong order."""
        shares, positive = np.zeros(len(y)), y == self.positive
        for side, sign in ((positive, 1), (~positive, -1)):
            others = np.sort(sign * output[~side])
            under = sum(np.searchsorted(others, sign * output[side], end) for end in ("left", "right")) / 2
            shares[side] = 1 - under / max(len(others), 1)
        return shares

    def tally(self, y: Labels, output: NDArray[Any], groups: Indices | None = None) -> Tally:
        positive = y == self.positive
        n = int(min(positive.sum(), (~positive).sum()))
        return Tally(n, _mean(self._shares(y, output)[positive]) if n else math.nan, matched=True)

    def limit(
        self, y: Labels, output: NDArray[Any], groups: Indices | None, divergence: float, call: Call, event: str
    ) -> Limit | None:
        few, many = output[y == self.positive], output[y != self.positive]
        if len(few) > len(many):
            few, many = -many, -few
        if not len(few):
            return None
        observed, block = self.observed(y, output), len(many) // len(few)
        if block < 2:
            return Limit(Measurement(len(few), observed, divergence), event, "occam_bentkus")
        return _bets(_matched_losses(few, many, _seed_of(call)), observed, divergence, call, event)

    def _parts(self, y: Labels, output: NDArray[Any], groups: Indices | None) -> Floats:
        positive = y == self.positive
        return self._shares(y, output) / np.where(positive, positive.sum(), (~positive).sum())


def measurement(limit: Limit) -> Measurement:
    assert isinstance(limit.of, Measurement)
    return limit.of


def _mean(losses: NDArray[Any]) -> float:
    return min(math.fsum(losses.tolist()) / len(losses), 1.0)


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


def _seed_of(call: Call) -> Seed:
    return Seed(DEFAULT_SEED, call.recipe.hashed_seeds)


def _misranked(high: Floats, low: Floats) -> Floats:
    return np.asarray((high < low) + (high == low) / 2)


def _bets(samples: Sequence[Floats], observed: float, divergence: float, call: Call, event: str) -> Limit:
    further = own_bets(samples, call.shares[event], 0.0 - divergence, _seed_of(call)) | {"empirical_loss": observed}
    return Limit(Measurement(int(further["n"]), observed, divergence, further=further), event, "localised_bet")


def class_score(name: str, classes: Sequence[Any], positive: Any) -> Score:
    """One of `OF_CLASSES`. Those in `OF_POSITIVE_CLASS` set `positive` against all other classes."""

    def rate(title: str) -> Scale:
        return Metric(higher_is_better=True, name=title).scale(binary=True)

    match name:
        case "precision":
            return Score(rate(f"precision for class {positive!r}"), binary=True, counts=partial(_flagged, positive))
        case "recall":
            return Score(rate(f"recall for class {positive!r}"), binary=True, of_class=positive)
        case "f1":
            scale = rate(f"F1 score for class {positive!r}")
            return Score(scale, binary=True, counts=partial(_either, positive), last_rule="f1_loss")
        case "roc_auc":
            return AreaUnderCurve(rate("AUC"), needs="scores", positive=positive)
        case "balanced_accuracy":
            return BalancedAccuracy(rate("balanced accuracy"), assumptions=(ALL_CLASSES_SEEN,), classes=classes)
    return Score(wording.ACCURACY, binary=True)


def class_rate(label: Any, positive: Any) -> Score:
    kind = "false-negative" if label == positive else "false-positive"
    return Score(Scale("error rate" if positive is None else f"{kind} rate", percent=True), binary=True, of_class=label)


def rates_note(y: Labels, predictions: Labels, positive: Any) -> str:
    scores = [class_score(name, (), positive) for name in ("precision", "recall")]
    losses = [score.observed(y, predictions) for score in scores]
    precision, recall = ("undefined" if math.isnan(x) else wording.observed_figure(x, scores[0].scale) for x in losses)
    return f"On the certifying rows that gives a precision of {precision} and a recall of {recall}."


def _flagged(positive: Any, y: Labels, predictions: Labels) -> Mask:
    return np.asarray(predictions == positive)


def _either(positive: Any, y: Labels, predictions: Labels) -> Mask:
    return np.asarray((predictions == positive) | (y == positive))


def checked_positive(positive: Any, classes: Sequence[Any], needed_by: str) -> Any:
    """The positive class as `classes` has it. By default it is 1, if the only other is 0 or -1."""
    option = spelled("positive_class")
    if positive is None and list(classes) not in ([0, 1], [-1, 1], ["0", "1"], ["-1", "1"]):
        raise InputError(f"{needed_by} needs {option}, the class that is to be found: one of {list(classes[:20])}.")
    if positive is not None and positive not in classes:
        labels = in_python("y") or "the table"
        raise InputError(f"{option} is {positive!r}, which is not in {labels}. Use one of {list(classes[:20])}.")
    return classes[1 if positive is None else classes.index(positive)]


def clipped_error(name: str | None, error_scale: Any) -> Score:
    if error_scale is None:
        raise InputError(
            f"Regression errors are unbounded, and so cannot be certified. Give {spelled('error_scale')}, in the "
            "target's units: a larger error counts as that much. Choose it from what you know, not from these rows."
        )
    limit = float(error_scale)
    title, power, top, last_rule = {
        "neg_mean_squared_error": ("mean squared", 2, limit**2, None),
        "neg_root_mean_squared_error": ("root mean squared", 2, limit, "square_root"),
    }.get(name or "", ("mean absolute", 1, limit, None))
    scale = Scale(f"{title} error (errors clipped at {limit:g})", 0.0, top)
    return Score(scale, partial(_error, limit, power), last_rule=last_rule)


def clipping_note(name: str | None, limit: float, y: Labels, predictions: Labels) -> str:
    errors = np.abs(predictions.astype(np.float64) - y)
    squared = float(np.mean(errors**2))
    unclipped = {"neg_mean_squared_error": squared, "neg_root_mean_squared_error": squared**0.5}.get(
        name or "", errors.mean()
    )
    clipped = share_figure(1 - float(np.mean(errors <= limit)))
    return (
        f"The errors of {clipped} of the certifying rows were clipped at {limit:g}. "
        f"Unclipped, the observed figure is {unclipped:,.4g}, which has no guarantee."
    )


def _error(limit: float, power: int, y: Labels, predictions: Labels) -> Floats:
    # fmin gives a prediction of NaN the worst loss.
    return np.fmin(np.abs(predictions.astype(np.float64) - y) / limit, 1.0) ** power


def trivial_note(score: Score, y: Labels, groups: Indices | None, classes: Labels | None, bound: float | None) -> str:
    answer, loss = score.trivial(y, groups, classes)
    note = f"Always answering {answer} gives {wording.observed_figure(loss, score.scale)} on the same rows."
    return note + " The guarantee is no better than that." * (bound is not None and bound >= loss)
