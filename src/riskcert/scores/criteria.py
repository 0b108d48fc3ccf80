"""What is to be certified, once the true values are known: the scores, and any limit that a threshold must meet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from riskcert.errors import InputError, in_python, spelled
from riskcert.scores.errors import AbsoluteError
from riskcert.scores.losses import Cost, LogLoss, OwnLoss, OwnLossOfProbabilities
from riskcert.scores.options import ScoreOptions
from riskcert.scores.rates import ClassErrorRate, ErrorRate, Recall
from riskcert.scores.score import Output, Score, Target
from riskcert.scores.thresholds import FIXED_SCORES, RateLimit
from riskcert.scores.units import Labels

_ZERO_AND_ONE = ([0, 1], [-1, 1], ["0", "1"], ["-1", "1"])


@dataclass(frozen=True, eq=False)
class Criteria:
    """The headline `score`, the `others` that were asked for, and the `limit` that a threshold must meet."""

    score: Score
    others: tuple[Score, ...] = ()
    limit: RateLimit | None = None

    @classmethod
    def checked(
        cls, options: ScoreOptions, classes: Labels | None, *, grouped: bool = False, default: type[Score] = ErrorRate
    ) -> "Criteria":
        """`classes` is None for regression. `default` judges predicted classes, unless the options name a score."""
        if classes is None:
            _refuse_options_for_classes(options)
            target = Target(error_scale=options.error_scale)
        else:
            _refuse_options_for_numbers(options)
            target = Target(classes, _positive_class(options, classes.tolist()), options.error_scale, grouped)
        score, *others = [kind(target) for kind in options.named_scores] or [_unnamed_score(options, target, default)]
        option, limit = options.threshold_option, None
        if option is not None:
            limit = RateLimit(option, getattr(options, option), target, options.limit_each_slice)
        criteria = cls(score, tuple(others), limit)
        if grouped:
            criteria._refuse_groups()
        return criteria

    @property
    def target(self) -> Target:
        return self.score.target

    @property
    def needs(self) -> Output:
        """The output by which candidates are compared: their scores if a threshold is to come."""
        return "scores" if self.limit else self.score.needs

    @property
    def headline_is_limited(self) -> bool:
        """Whether the headline is the very rate that the threshold limits."""
        return self.limit is not None and self.score.name == FIXED_SCORES.get(self.limit.option, "")

    @property
    def ranking(self) -> Score:
        """What tells candidates apart: the headline or, if that is limited and so the same for all, the other error."""
        if self.limit is None or not self.headline_is_limited:
            return self.score
        other_class = self.limit.negative if isinstance(self.score, Recall) else self.limit.positive
        return ClassErrorRate(self.target, other_class)

    def _refuse_groups(self) -> None:
        if self.limit is not None and self.limit.option == "min_precision":
            raise InputError(
                f"{spelled('min_precision')} cannot be certified with groups: its proof needs independent rows. Set "
                f"the threshold by {spelled('max_false_positive_rate')} or {spelled('max_miss_rate')}, and certify "
                f"{spelled('scoring', 'precision')} there."
            )
        for score in (self.score, *self.others):
            if "groups" not in score.abilities:
                raise InputError(
                    f"The {score.scale.name} cannot be certified with groups: it is not a mean of the groups' own "
                    f"figures. Certify recall, each class's error rate ({spelled('per_class')}) or accuracy, which are "
                    "averaged within each group."
                )


def _unnamed_score(options: ScoreOptions, target: Target, default: type[Score]) -> Score:
    if options.loss is not None:
        kind = OwnLossOfProbabilities if options.loss_takes_probabilities else OwnLoss
        return kind(target, options.loss)
    if options.costs is not None:
        return Cost(target, options.costs)
    return AbsoluteError(target) if target.classes is None else default(target)


def _refuse_options_for_classes(options: ScoreOptions) -> None:
    threshold = options.threshold_option
    if options.per_class or options.positive_class is not None or threshold:
        raise InputError(
            f"per_class, positive_class and {threshold or 'thresholds'} are for classifiers. For slices, use by."
        )
    unsuited = [spelled("scoring", kind.name) for kind in options.named_scores if not kind.of_numbers]
    if options.costs is not None:
        unsuited.append(spelled("costs"))
    if options.loss_takes_probabilities:
        unsuited.append(spelled("response_method", options.response_method))
    if unsuited:
        raise InputError(
            f"{unsuited[0]} is for classifiers. For a regressor, use "
            f"{spelled('scoring', AbsoluteError.name)} with {spelled('error_scale')}."
        )


def _refuse_options_for_numbers(options: ScoreOptions) -> None:
    unsuited = [spelled("scoring", kind.name) for kind in options.named_scores if kind.of_numbers]
    if options.error_scale is not None and options.loss is None and LogLoss not in options.named_scores:
        unsuited.insert(0, spelled("error_scale"))
    if unsuited:
        raise InputError(
            f"{unsuited[0]} is for regressors. For a classifier, leave it out"
            f"{in_python(', or give costs or your own loss')}."
        )


def _positive_class(options: ScoreOptions, classes: list[Any]) -> Any:
    """None if nothing needs one."""
    stated, threshold = options.positive_class, options.threshold_option
    scores = [kind for kind in options.named_scores if kind.of_positive]
    if threshold is not None:
        needed_by = spelled(threshold)
    elif scores:
        needed_by = spelled("scoring", scores[0].name)
    elif stated is not None:
        needed_by = spelled("positive_class")
    else:
        return None
    # Without a threshold or the classes' rates, only the scores refer to it.
    outputs = set() if threshold or options.per_class else {kind.needs for kind in scores}
    is_against_several = stated is not None and outputs == {"predictions"}
    if len(classes) != 2 and not is_against_several:
        raise InputError(
            f"{needed_by} is for two classes, but the target has {len(classes)}. Use "
            f"{spelled('scoring', 'balanced_accuracy')}, {spelled('per_class', True)} or {spelled('costs')}; or name "
            f"the {spelled('positive_class')} of a precision, a recall or an F1."
        )
    if stated is None and outputs == {"scores"}:
        return classes[1]  # A model's AUC is the same for either class.
    return checked_positive(stated, classes, needed_by)


def checked_positive(positive: Any, classes: Sequence[Any], needed_by: str) -> Any:
    """The positive class as `classes` has it. By default it is 1, if the only other is 0 or -1."""
    option = spelled("positive_class")
    if positive is None and list(classes) not in _ZERO_AND_ONE:
        raise InputError(f"{needed_by} needs {option}, the class that is to be found: one of {list(classes[:20])}.")
    if positive is not None and positive not in classes:
        labels = in_python("y") or "the table"
        raise InputError(f"{option} is {positive!r}, which is not in {labels}. Use one of {list(classes[:20])}.")
    return classes[1 if positive is None else classes.index(positive)]
