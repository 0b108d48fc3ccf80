"""What the user wants certified, and what that needs of a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Scale
from riskcert.checks import Floats, Indices, flag, number
from riskcert.errors import InputError, spelled
from riskcert.estimators.decisions import LeastCostDecision, positive_scores, predictions_of
from riskcert.estimators.losses import cost_matrix, resolve_score, scoring_names
from riskcert.estimators.rows import count_rows, positions
from riskcert.selection.scores import OF_POSITIVE_CLASS, Labels, Mask, Output, Score, checked_positive, class_rate
from riskcert.selection.thresholds import FIXED_SCORES, LIMITS, RateLimit, first_kept, given_limit

OPTIONS = ("scoring", "loss", "costs", "error_scale", "per_class", "by", "positive_class", *LIMITS, "limit_each_slice")
_METHODS = {
    "predictions": (["predict"], "a certificate"),
    "probabilities": (["predict_proba"], "the Brier score"),
    "scores": (["decision_function", "predict_proba"], "a threshold or the AUC"),
}


@dataclass(frozen=True, eq=False)
class Criteria:
    """The `OPTIONS` of `CertifiedSearch` and `certify`, checked.

    Attributes
    ----------
    scoring, score : the headline's name, if the user gave one, and the headline.
    others : further scores that were asked for.
    classes : None for regression.
    clipped_at : the `error_scale` of a regression error.
    first_release : whether the options were stored by riskcert 0.1.0, which made fewer claims from them.
    """

    score: Score
    classes: Labels | None
    costs: Floats | None
    positive_class: Any
    scoring: str | None = None
    others: tuple[Score, ...] = ()
    clipped_at: float | None = None
    per_class: bool = False
    by: Any = None
    limit: RateLimit | None = None
    first_release: bool = False

    @classmethod
    def checked(cls, given: Mapping[str, Any], classes: Labels | None, *, grouped: bool = False) -> "Criteria":
        options: dict[str, Any] = dict.fromkeys(OPTIONS) | {"limit_each_slice": False} | dict(given)
        names = scoring_names(options["scoring"])
        per_class, each_slice = (flag(key, options[key]) for key in ("per_class", "limit_each_slice"))
        option = given_limit(options)
        if each_slice and (not option or options["by"] is None):
            limits = ", ".join(map(spelled, LIMITS))
            raise InputError(f"{spelled('limit_each_slice')} needs {spelled('by')}, and one of {limits}.")
        if classes is None and (per_class or options["positive_class"] is not None or option):
            raise InputError(
                f"per_class, positive_class and {option or 'thresholds'} are for classifiers. For slices, use by."
            )
        if not names and option not in ("", "max_miss_rate") and options["loss"] is options["costs"] is None:
            names = ["recall"]
        positive = None if classes is None else _positive_class(options, names, option, classes.tolist())
        names[1:] = [name for name in names[1:] if name != FIXED_SCORES.get(option)]  # the limit's claim states it
        score, *others = (resolve_score(name, options, classes, positive) for name in names or (None,))
        limit = None
        if option and classes is not None:
            if score.needs != "predictions":
                remedy = f"Leave out {spelled('scoring')} or {spelled(option)}."
                raise InputError(f"A threshold does not change the {score.scale.name}. {remedy}")
            value = number(option, options[option], 0, 1, strict=True)
            negative = next(label for label in classes.tolist() if label != positive)
            limit = RateLimit(option, value, positive, negative, each_slice)
        for each in (score, *others, *([limit.score] if limit else [])):
            each.check_unit(grouped=grouped)
        return cls(
            scoring=names[0] if names else None,
            score=score,
            others=tuple(others),
            classes=classes,
            costs=None if classes is None or options["costs"] is None else cost_matrix(options["costs"], classes),
            clipped_at=float(options["error_scale"]) if classes is None and options["loss"] is None else None,
            per_class=per_class,
            by=options["by"],
            positive_class=positive,
            limit=limit,
            first_release="min_precision" not in given,
        )

    @property
    def labels(self) -> list[Any]:
        return [] if self.classes is None else self.classes.tolist()

    @property
    def needs(self) -> Output:
        """The output by which models are compared: their scores if a threshold is to come, or what `score` needs."""
        return "scores" if self.limit else self.score.needs

    @property
    def headline_is_limited(self) -> bool:
        """Whether the headline is the very rate that the threshold limits."""
        return self.limit is not None and self.scoring == FIXED_SCORES.get(self.limit.option, "")

    @property
    def ranking(self) -> Score:
        """What tells models apart: the headline or, if that is limited, the other error."""
        if self.limit is None or not self.headline_is_limited:
            return self.score
        return class_rate(self.limit.negative if self.scoring == "recall" else self.positive_class, self.positive_class)

    def require_methods(self, model: Any, name: str, needs: Output | None = None) -> None:
        methods, why = _METHODS[needs or self.needs]
        if not any(hasattr(model, method) for method in methods):
            raise InputError(f"{name} has no {' or '.join(methods)}, which {why} needs. Use a model that has.")

    def deployed(self, model: Any) -> Any:
        """A newly fitted model, deciding by least expected cost where there are costs and probabilities."""
        if self.costs is None or self.needs == "scores" or not hasattr(model, "predict_proba"):
            return model
        known = positions(model.classes_, self.classes)
        return LeastCostDecision(model, self.costs[np.ix_(known, known)])

    def output(self, model: Any, X: Any, needs: Output | None = None) -> NDArray[Any]:
        needs, n_rows = needs or self.needs, count_rows(X)
        self.require_methods(model, type(model).__name__, needs)
        if needs == "predictions":
            output = predictions_of(model, X)
        elif needs == "probabilities":
            output = self._probabilities(model, X)
        elif len(getattr(model, "classes_", ())) == 2:
            output = positive_scores(model, X, self.positive_class)
        else:
            raise InputError("The model needs two classes in its classes_ to order the rows. Train it on both.")
        if output.shape[: 1 if needs == "probabilities" else None] != (n_rows,):
            raise InputError(f"The model must give one value for each of {n_rows:,} rows; its shape is {output.shape}.")
        return output

    def _probabilities(self, model: Any, X: Any) -> Floats:
        """A column for each of `classes`, whichever of them the model knows."""
        assert self.classes is not None
        given = np.asarray(model.predict_proba(X), dtype=np.float64)
        columns = positions(getattr(model, "classes_", self.classes), self.classes)
        if (columns < 0).any():
            raise InputError(f"The model has classes that y lacks: {model.classes_}. Give rows of every class.")
        probabilities = np.zeros((len(given), len(self.classes)))
        probabilities[:, columns] = given
        return probabilities

    def for_workers(self) -> "Criteria":
        """All that `deployed` and `output` depend on, without the user's functions, which may not survive pickling."""
        score = Score(Scale(), needs=self.needs)
        return Criteria(score, self.classes, self.costs, self.positive_class)

    def effective_share(self, y: Labels) -> float:
        """About what share of these rows counts towards the margin: a rate within a class rests on that class alone."""
        score = self.limit.score if self.limit else self.score
        if score.is_mean or self.classes is None:
            return 1.0
        if score.of_class is not None or score.counts is not None:
            return float(np.mean(y == (self.positive_class if score.of_class is None else score.of_class)))
        shares = np.unique(y, return_counts=True)[1] / len(y)
        return float(shares.min() if score.needs == "scores" else len(shares) ** 2 / (1 / shares).sum())

    def ranking_losses(self, y: Labels, output: NDArray[Any], groups: Indices | None) -> Floats:
        """A loss for each unit, for ranking only: a threshold is put where these same rows meet the limit."""
        if self.limit:
            output = np.where(self._flagged_at_limit(self.limit, y, output), self.limit.positive, self.limit.negative)
        return self.ranking.contributions(y, output, groups)

    def _flagged_at_limit(self, limit: RateLimit, y: Labels, scores: Floats) -> Mask:
        if limit.option == "min_precision":
            order = np.argsort(-scores, kind="stable")
            flagged = np.searchsorted(-scores[order], -scores[order], side="right")
            passes = np.cumsum(y[order] != self.positive_class)[flagged - 1] <= limit.most * flagged
            return np.asarray(scores >= scores[order][passes].min(initial=np.inf))
        misses = limit.option == "max_miss_rate"
        oriented = scores if misses else -scores
        own = oriented[y == limit.score.of_class]
        kept = oriented >= (own[first_kept(own, None, limit.most * len(own))] if len(own) else np.inf)
        return np.asarray(kept if misses else ~kept)


def _positive_class(options: Mapping[str, Any], names: list[str], limit: str, classes: list[Any]) -> Any:
    """None if nothing needs one. `names` are the scores, and `limit` is the option that sets a threshold, if any."""
    stated, scores = options["positive_class"], [name for name in names if name in OF_POSITIVE_CLASS]
    if stated is None and not limit and not scores:
        return None
    needed_by = spelled("scoring", scores[0]) if scores and not limit else spelled(limit or "positive_class")
    names_rates = limit or options["per_class"]
    against_several = stated is not None and scores and "roc_auc" not in scores and not names_rates
    if len(classes) != 2 and not against_several:
        raise InputError(
            f"{needed_by} is for two classes, but the target has {len(classes)}. Use "
            f"{spelled('scoring', 'balanced_accuracy')}, {spelled('per_class', True)} or {spelled('costs')}; or name "
            f"the {spelled('positive_class')} of a precision, a recall or an F1."
        )
    if stated is None and scores == ["roc_auc"] and not names_rates:
        return classes[1]  # the AUC is the same for either class
    return checked_positive(stated, classes, needed_by)
