"""The options that say what is certified, checked as far as they can be without the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from riskcert.checks import flag, number, one_of
from riskcert.errors import InputError, in_python, spelled
from riskcert.scores.losses import LogLoss
from riskcert.scores.score import NAMED, Score
from riskcert.scores.thresholds import FIXED_SCORES, LIMITS

# scikit-learn's other names for the same figures.
_ALIASES = {"recall_macro": "balanced_accuracy"} | dict.fromkeys(
    ("f1_micro", "precision_micro", "recall_micro", "recall_weighted"), "accuracy"
)
_AVERAGED = "riskcert has no bound for this average of several classes' ratios"
# By the start of a scorer's name: why it is refused, and the nearest score that is not.
_REFUSED = {
    ("f1_",): (_AVERAGED, "f1_macro"),
    ("precision_", "recall_", "jaccard_", "roc_auc_"): (_AVERAGED, "balanced_accuracy"),
    ("jaccard",): ("it is certified in the form of F1, from which it follows as F1 / (2 - F1)", "f1"),
    ("average_precision",): (
        "it averages the precision over all thresholds, for which riskcert has no bound",
        "roc_auc",
    ),
    ("matthews",): ("it mixes all four counts of the confusion table in one ratio", "balanced_accuracy"),
    ("r2", "explained_variance", "d2_"): (
        "it divides an unbounded error by the target's unknown spread",
        "neg_mean_squared_error",
    ),
    ("neg_median_absolute_error", "neg_max_error"): ("it is no mean over examples", "neg_mean_absolute_error"),
    ("neg_mean_", "neg_root_mean_"): ("it is unbounded", "neg_mean_absolute_error"),
}


@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """`CertifiedSearch` describes each option.

    Attributes
    ----------
    cross_rates : whether to certify the classes' rates in each slice too, and the precision at a threshold.
    """

    scoring: Any = None
    loss: Any = None
    response_method: str = "predict"
    costs: Any = None
    error_scale: float | None = None
    per_class: bool = False
    positive_class: Any = None
    max_miss_rate: float | None = None
    max_false_positive_rate: float | None = None
    min_precision: float | None = None
    limit_each_slice: bool = False
    cross_rates: bool = True

    def __post_init__(self) -> None:
        self._refuse_several(("scoring", "loss", "costs"), "each name what is certified. Give one of them.")
        self._refuse_several(tuple(LIMITS), "each set the threshold. Give one: the other rates are shown too.")
        self._store("per_class", flag("per_class", self.per_class))
        self._store("limit_each_slice", flag("limit_each_slice", self.limit_each_slice))
        if self.error_scale is not None:
            self._store("error_scale", number("error_scale", self.error_scale, 0, 1e150, strict=True))
        option = self.threshold_option
        if option is not None:
            self._store(option, number(option, getattr(self, option), 0, 1, strict=True))
        self._check_response_method()
        kinds = self.named_scores
        if option is not None and kinds and kinds[0].needs != "predictions":
            raise InputError(
                f"A threshold does not change {spelled('scoring', kinds[0].name)}. Leave out {spelled('scoring')} or "
                f"{spelled(option)}."
            )

    @property
    def threshold_option(self) -> str | None:
        """The option that sets a threshold, if any does."""
        return next((option for option in LIMITS if getattr(self, option) is not None), None)

    @property
    def named_scores(self) -> list[type[Score]]:
        """The scores that are asked for by name, the headline first."""
        names, option = scoring_names(self.scoring), self.threshold_option
        if option is None:
            return [NAMED[name] for name in names]
        if not names and option != "max_miss_rate" and self.loss is None and self.costs is None:
            names = ["recall"]
        # The claim about the limit states the score that it fixes.
        further = [name for name in names[1:] if name != FIXED_SCORES.get(option)]
        return [NAMED[name] for name in (*names[:1], *further)]

    @property
    def loss_takes_probabilities(self) -> bool:
        return self.response_method == "predict_proba"

    def _check_response_method(self) -> None:
        one_of("response_method", self.response_method, ("predict", "predict_proba"))
        if not self.loss_takes_probabilities:
            return
        if self.loss is None:
            raise InputError("response_method says what your own loss gets. Give loss too, or leave it out.")
        if self.threshold_option is not None:
            raise InputError(
                f"A threshold does not change a loss of probabilities. Leave out response_method or "
                f"{self.threshold_option}."
            )

    def _refuse_several(self, options: tuple[str, ...], reason: str) -> None:
        given = [spelled(option) for option in options if getattr(self, option) is not None]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} {reason}")

    def _store(self, option: str, value: Any) -> None:
        """Keep an option in its checked form, which a certificate can record."""
        object.__setattr__(self, option, value)


def scoring_names(scoring: Any) -> list[str]:
    """The scores that `scoring` asks for, the headline first; none if it is None."""
    if scoring is None:
        return []
    if isinstance(scoring, Mapping):
        scoring = list(scoring.values())
    names = scoring if isinstance(scoring, list | tuple) and scoring else [scoring]
    return list(dict.fromkeys(map(_checked_name, names)))


def is_certifiable(name: Any, error_scale: float | None) -> bool:
    """Whether this names a score that can be certified. The log loss is one only if it is clipped."""
    return _is_known(name) and (name != LogLoss.name or error_scale is not None)


def asks_for_regression(scoring: Any, error_scale: float | None) -> bool:
    """Whether these options say that the true values are numbers. `error_scale` does, unless it clips the log loss."""
    names = scoring_names(scoring)
    if any(map(is_of_numbers, names)):
        return True
    return error_scale is not None and LogLoss.name not in names


def is_of_numbers(name: Any) -> bool:
    """Whether this names a score for regression."""
    return name in NAMED and NAMED[name].of_numbers


def _is_known(name: Any) -> bool:
    return isinstance(name, str) and _ALIASES.get(name, name) in NAMED


def _checked_name(name: Any) -> str:
    if _is_known(name):
        return str(_ALIASES.get(name, name))
    for prefixes, (reason, nearest) in _REFUSED.items():
        if isinstance(name, str) and name.startswith(prefixes):
            raise InputError(
                f"{spelled('scoring', name)} cannot be certified: {reason}. Use {spelled('scoring', nearest)}."
                + in_python(f" In certify or a search, rank_by={name!r} then still chooses the model.")
            )
    raise InputError(
        f"{spelled('scoring')} must be one of {', '.join(map(repr, sorted(NAMED)))}; got {name!r}."
        " Only compare also takes 'wins'."
        + in_python(
            " A certificate needs each example's loss, which a scorer does not give. In certify or a search, pass "
            "loss=function(y_true, y_pred), or let the scorer choose the model as rank_by."
        )
    )
