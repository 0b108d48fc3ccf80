"""What every score can be asked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Scale
from riskcert.certificate.wording import plain_number
from riskcert.checks import Floats
from riskcert.data.loss_table import LossTable
from riskcert.scores.terms import Derivation, Terms
from riskcert.scores.units import Labels, Rows, Tally

Output = Literal["predictions", "probabilities", "scores"]
# What the mathematics offers for a score, beyond a limit for one candidate on independent rows:
#   groups      that limit when the group is the unit
#   gap         a limit on the difference between two candidates
#   any rule    the limit under a named inequality, or at any time
#   same units  a loss for every candidate on the same units, whose means put the candidates in the score's order
#   averaging   the score is the mean of those losses, so it can be averaged over a random pick, or over tasks
Ability = Literal["groups", "gap", "any rule", "same units", "averaging"]

ALL_CLASSES_SEEN = "Every class that can occur is present in the data."
IMPROVEMENT = "the improvement over the baseline"
NAMED: dict[str, type["Score"]] = {}
_MOST_CONSTANTS = 100


@dataclass(frozen=True, eq=False)
class Target:
    """What a score may need to know about the true values. `classes` is None if they are numbers."""

    classes: Labels | None = None
    positive: Any = None
    error_scale: float | None = None
    grouped: bool = False


class Score:
    """A figure of merit, as a loss from 0 to 1 on a `scale` that is fixed in advance.

    A subclass that sets `name` can be asked for by `scoring`, in `select`, `certify`, the search and `fit` alike.

    Attributes
    ----------
    needs : the output that it judges: predictions, each class's probability, or a score for the positive class.
    of_numbers, of_positive : whether the true values are numbers; and whether it needs a positive class.
    binary : whether each row's loss is 0 or 1 by definition, so that the binomial tail applies.
    of_class : if given, only the rows of this class count.
    is_plain_mean : whether it is the mean of a loss over all the rows.
    why_undefined : the cause, if it has no value on some rows.
    """

    name: ClassVar[str | None] = None
    abilities: ClassVar[frozenset[Ability]] = frozenset()
    needs: ClassVar[Output] = "predictions"
    of_numbers: ClassVar[bool] = False
    of_positive: ClassVar[bool] = False
    binary: ClassVar[bool] = False
    is_plain_mean: ClassVar[bool] = False
    why_undefined: ClassVar[str] = "the rows lack a class that it needs"
    assumptions: tuple[str, ...] = ()
    scale: Scale
    of_class: Any = None

    def __init_subclass__(cls) -> None:
        name = vars(cls).get("name")
        if name is None:
            return
        # Certificates record the name, so it must keep its meaning. Defining the same class again is harmless.
        known = NAMED.get(name, cls)
        if (known.__module__, known.__qualname__) != (cls.__module__, cls.__qualname__):
            raise ValueError(f"The name {name!r} belongs to {known.__qualname__}. Give {cls.__qualname__} another.")
        NAMED[name] = cls

    def __init__(self, target: Target) -> None:
        self.target = target

    def observed(self, rows: Rows) -> float:
        """The score on these rows, as a loss; NaN if none of them counts."""
        return self.tally(rows).mean

    def observed_at_best(self, rows: Rows) -> float:
        """The same with every missing output at its best, as in a `gap`'s baseline. This default is for predictions."""
        return self.observed(rows.with_gaps_right())

    def limit(self, rows: Rows, terms: Terms) -> Derivation | None:
        """An upper limit on the loss on new units; None if no row counts."""
        raise NotImplementedError

    def limit_from_below(self, rows: Rows, terms: Terms) -> Derivation | None:
        """An upper limit on one minus the loss, in which a missing output counts as the best; None if no row counts."""
        raise NotImplementedError

    @classmethod
    def has_limit_from_below(cls) -> bool:
        """One that is inherited does not count if the score has changed since, for it would limit another figure."""
        defining = {"observed", "unit_losses", "limit", "limit_from_below"}
        nearest = next(each for each in cls.__mro__ if vars(each).keys() & defining)
        return nearest is not Score and "limit_from_below" in vars(nearest)

    def gap(self, challenger: Rows, baseline: Rows, terms: Terms) -> Derivation | None:
        """With the ability "gap": an upper limit on the challenger's loss minus the baseline's, from the same rows."""
        raise NotImplementedError

    def gap_events(self, event: str) -> Mapping[str, float]:
        """The events that a `gap` on the terms of `event` rests on, each with its part of the failure probability."""
        return {event: 1.0}

    def loss_table(self, candidates: Sequence[Rows | None], strata: Labels | None = None) -> LossTable | None:
        """With the ability "same units": the losses of candidates on the same rows; None if no row counts.

        A candidate without outputs, given as None, counts as flawless. That can only raise the others' bounds.
        """
        raise NotImplementedError

    def tally(self, rows: Rows) -> Tally:
        """A mean whose expectation is what the first step of `limit` bounds. `check` holds new rows against it."""
        raise NotImplementedError

    def blame(self, rows: Rows) -> Floats:
        """For each unit, a number in proportion to its part in the observed loss."""
        raise NotImplementedError

    def effective_share(self, truth: Labels) -> float:
        """About what share of such rows counts towards the margin."""
        return 1.0

    def contributions(self, rows: Rows) -> Floats:
        """For ranking models: a number for every unit, so that their mean is the observed loss."""
        blame = self.blame(rows)
        if self.is_plain_mean:
            return blame
        observed = self.observed(rows)
        if math.isnan(observed):
            return np.ones(len(blame))
        return blame * (observed / (blame.mean() or 1))

    def signed(self, loss: Any) -> Any:
        """A loss as scikit-learn scores it, higher being better: a rate of success, or minus an error."""
        if self.scale.higher_is_better:
            return self.scale.value(loss)
        return 1 - loss if self.binary else -self.scale.value(loss)

    def trivial(self, rows: Rows) -> tuple[str, float]:
        """The best answer that ignores the features, in words, and its loss on these rows."""
        losses = {}
        for words, answer in self._constant_answers(rows.truth).items():
            always = np.repeat(answer, len(rows), axis=0)
            losses[words] = self.observed(replace(rows, output=always, missing=None))
        return min(losses.items(), key=lambda pair: (math.isnan(pair[1]), pair[1]))

    def _constant_answers(self, truth: Labels) -> dict[str, NDArray[Any]]:
        classes = self.target.classes
        if self.needs == "scores":
            return {"the same score": np.zeros(1)}
        if classes is None:
            return {plain_number(float(value)): np.array([value]) for value in (np.median(truth), np.mean(truth))}
        if self.needs == "probabilities":
            return {"the classes' frequencies": np.array([[np.mean(truth == label) for label in classes.tolist()]])}
        labels, counts = np.unique(truth, return_counts=True)
        common = labels[np.argsort(-counts, kind="stable")[:_MOST_CONSTANTS]]
        names = [repr(label) for label in common.tolist()]
        names[0] = f"the majority class, {names[0]},"
        return dict(zip(names, common[:, None], strict=True))


def rate_scale(name: str) -> Scale:
    """The scale of a share that is best at 100%."""
    return Scale(name, 1.0, 0.0, percent=True)
