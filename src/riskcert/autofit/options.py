"""What a user can ask of `riskcert fit`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Literal

from riskcert.certificate import total_delta
from riskcert.errors import InputError, flag_of
from riskcert.scores.options import asks_for_regression, is_of_numbers, scoring_names
from riskcert.scores.thresholds import LIMITS

Model = Literal["search", "tree", "forest"]
_CLASSES_ONLY = ("costs", "positive_class", *LIMITS, "per_class", "tune_threshold")
_SEARCH_ONLY = ("holdout", "time", "by", "scoring", "error_scale", *_CLASSES_ONLY, "limit_each_slice")


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The command's options, under the same names; `riskcert.cli.fit` describes them."""

    target: str
    model: Model = "search"
    holdout: object = None
    groups: str | None = None
    time: str | None = None
    gaps: Sequence[str] | None = None
    by: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    independent: Sequence[str] = ()
    real_repeats: bool = False
    scoring: Sequence[str] = ()
    error_scale: float | None = None
    costs: Sequence[str] = ()
    positive_class: str | None = None
    max_miss_rate: float | None = None
    max_false_positive_rate: float | None = None
    min_precision: float | None = None
    limit_each_slice: bool = False
    tune_threshold: bool | None = None
    per_class: bool = False
    confidence_level: float = 0.95
    prior_fraction: float | None = None
    random_state: int | None = None
    n_jobs: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        total_delta(self.confidence_level)
        if self.model != "search":
            self._refuse(_SEARCH_ONLY, f"works only with --model search, not {self.model}")
        if self.error_scale is None:
            self._refuse_regression_scores()
        if self.is_regression:
            self._refuse(_CLASSES_ONLY, "is for classes, but --error-scale asks for regression")
        if self.holdout is not None:
            self._refuse(["prior_fraction", "time"], "has no use with --holdout, where every row of DATA trains")
        if self.prior_fraction is not None and not 0 < self.prior_fraction < 1:
            raise InputError(f"--prior-fraction must be above 0 and below 1, such as 0.6; got {self.prior_fraction}.")
        if self.n_jobs == 0:
            raise InputError("--n-jobs cannot be 0. Give a number of processes, or -1 for one on each core.")
        if self.target in (self.groups, self.time, *self.ignore):
            raise InputError(f"The target {self.target!r} is also named in --groups, --time or --ignore. Name it once.")

    @property
    def score_names(self) -> list[str]:
        """The scores that are asked for, the headline first, under riskcert's own names."""
        return scoring_names(list(self.scoring) or None)

    @property
    def is_regression(self) -> bool:
        return asks_for_regression(list(self.scoring) or None, self.error_scale)

    def given(self, names: Iterable[str]) -> list[str]:
        """The flags of those options that were set."""
        unset = {field.name for field in fields(self) if getattr(self, field.name) is field.default}
        if not self.tune_threshold:  # Turning it off suits every model and every score.
            unset.add("tune_threshold")
        return [flag_of(name) for name in names if name not in unset]

    def _refuse_regression_scores(self) -> None:
        regression = [name for name in self.scoring if is_of_numbers(name)]
        if regression:
            raise InputError(f"--scoring {regression[0]} needs --error-scale: the error beyond which all count alike.")

    def _refuse(self, names: Sequence[str], reason: str) -> None:
        flags = self.given(names)
        if flags:
            raise InputError(f"{flags[0]} {reason}. Leave one of them out.")
