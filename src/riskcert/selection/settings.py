"""The options of a selection, checked once. A certificate records them, so that it can be redone from the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from riskcert.certificate import Call, Scale, total_delta
from riskcert.checks import flag, number, one_of
from riskcert.data.loss_table import LossTable
from riskcert.data.seeds import Seed
from riskcert.errors import InputError, spelled
from riskcert.selection.requirement import Requirement
from riskcert.selection.scores import OF_CLASSES, OF_NUMBERS, OF_POSITIVE_CLASS
from riskcert.selection.thresholds import FIXED_SCORES, given_limit

# The inequalities that users name, and their rules.
VARIANCE_RULES = {
    "empirical-bernstein": "empirical_bernstein",
    "unexpected-bernstein": "unexpected_bernstein",
    "split-kl": "split_kl",
}
_SINGLE_RULES = {name: f"occam_{name}" for name in ("binomial", "kl", "hoeffding", "bentkus")} | VARIANCE_RULES
_RANDOM_RULES = {"kl": "pac_bayes_kl", "mcallester": "mcallester"} | VARIANCE_RULES
ANYTIME_RULE = "pac_bayes_kl_anytime"
_MOST_SLICES = 1000
_INEQUALITIES = {
    "auto": tuple(_SINGLE_RULES | _RANDOM_RULES),
    "occam": tuple(_SINGLE_RULES),
    "draw": tuple(_SINGLE_RULES),
    "gibbs": tuple(_RANDOM_RULES),
    "slab": ("kl", "mcallester"),
}


@dataclass(frozen=True)
class Settings:
    """`riskcert.select` describes each option. A record that lacks one is replayed with the default here."""

    confidence_level: float = 0.95
    method: str = "auto"
    inequality: str | None = None
    candidates_tried: int | None = None
    anytime: bool = False
    baseline: Any = None
    could_be_best: bool = False
    comparison_share: float = 0.5
    pick: Any = None
    target_guarantee: float | None = None
    seed: int | None = None
    by_cost: bool = False  # costs are not recorded, so a replay could not tell that they made the pick
    tolerance: float | None = None
    require: tuple[str, ...] = ()
    macro: str | None = None  # what the strata are called; they are the table's slices
    by_stratum: bool = False  # whether each stratum is certified as a slice too
    scoring: str | None = None
    positive_class: str | None = None
    error_scale: float | None = None
    max_miss_rate: float | None = None
    max_false_positive_rate: float | None = None
    min_precision: float | None = None

    def __post_init__(self) -> None:
        total_delta(self.confidence_level)
        flag("anytime", self.anytime)
        flag("could_be_best", self.could_be_best)
        one_of("method", self.method, _INEQUALITIES)
        one_of(f"With method {self.method}, inequality", self.inequality, (None, *_INEQUALITIES[self.method]))
        if self.anytime and (self.method == "draw" or self.inequality not in (None, "kl")):
            culprit = "method draw" if self.method == "draw" else f"inequality {self.inequality}"
            raise InputError(f"anytime cannot go with {culprit}, which holds only for one look. Leave one of them out.")
        if (self.pick is not None or self.target_guarantee is not None) and self.method not in ("auto", "occam"):
            raise InputError(
                f"{spelled('pick')} and {spelled('target_guarantee')} concern one candidate, so use method auto or "
                f"occam, not {self.method}."
            )
        self._check_decisions()
        self._check_scoring()
        # Plain floats: a certificate records these, and shares of delta worked out in float32 would overspend it.
        plain = {
            "confidence_level": float(self.confidence_level),
            "comparison_share": number("comparison_share", self.comparison_share, 1e-15, 1, strict=True),
        }
        if self.target_guarantee is not None:
            name = f"{spelled('target_guarantee')}, in the results' units,"
            plain["target_guarantee"] = number(name, self.target_guarantee)
        if self.tolerance is not None:
            plain["tolerance"] = number("tolerance, in the results' units,", self.tolerance, 0)
        vars(self).update(plain)

    def _check_scoring(self) -> None:
        one_of("scoring", self.scoring, (None, *OF_CLASSES, *OF_NUMBERS))
        if limit := self.rate_limit:
            scoring = self.scoring or ("accuracy" if limit == "max_miss_rate" else "recall")
            choosing = [name for name in OF_CLASSES if name not in ("roc_auc", FIXED_SCORES.get(limit))]
            one_of(f"With {spelled(limit)}, {spelled('scoring')}", scoring, choosing)
            vars(self).update({"scoring": scoring, limit: number(limit, getattr(self, limit), 0, 1, strict=True)})
        for name, suited in (
            ("positive_class", OF_CLASSES if limit else OF_POSITIVE_CLASS),
            ("error_scale", OF_NUMBERS),
        ):
            if getattr(self, name) is not None and self.scoring not in suited:
                scores = ", ".join(suited)
                raise InputError(f"{spelled(name)} goes with a scoring of {scores}. Give one, or leave it out.")
        if self.error_scale is not None:
            vars(self)["error_scale"] = number("error_scale", self.error_scale, 0, 1e150, strict=True)
        if self.positive_class is not None:
            vars(self)["positive_class"] = str(self.positive_class)
        others = ("inequality", "anytime", "could_be_best", "by_cost", "require", "macro")
        given = [name for name in others if getattr(self, name)] + ["baseline"] * (self.baseline is not None)
        clashes = [spelled("candidate_costs" if name == "by_cost" else name) for name in given]
        clashes += [f"method {self.method}"] * (self.method not in ("auto", "occam"))
        if self.by_score and clashes:
            raise InputError(
                f"{spelled(limit) if limit else spelled('scoring', self.scoring)} has a bound of its own, for one "
                f"candidate, and cannot go with {clashes[0]}. Leave one of them out."
            )

    @property
    def by_score(self) -> bool:
        """Whether the choice goes by a score of the predictions, and not by the table's own losses."""
        return self.scoring not in (None, "accuracy") or bool(self.rate_limit)

    @property
    def rate_limit(self) -> str:
        """The option that sets a threshold; empty if none does."""
        return given_limit(vars(self))

    def _check_decisions(self) -> None:
        texts = self.require if isinstance(self.require, list | tuple) else [self.require]
        vars(self)["require"] = tuple(dict.fromkeys(Requirement.parse(text).text for text in texts))
        if self.tolerance is not None and self.baseline is None:
            raise InputError("tolerance says how much worse than a baseline is acceptable. Name the baseline too.")
        if self.macro is not None:
            if clash := next((name for name in ("anytime", "inequality", "could_be_best") if getattr(self, name)), ""):
                raise InputError(
                    f"macro has a bound of its own, which cannot go with {spelled(clash)}. Leave one of them out."
                )
        elif not self.has_limits:
            return
        if self.method not in ("auto", "occam"):
            raise InputError(
                f"require, tolerance and macro concern one candidate, so use method auto or occam, not {self.method}."
            )
        one_of("With require or tolerance, inequality", self.inequality, (None, *_SINGLE_RULES))
        vars(self)["method"] = "occam"

    def check_against(self, table: LossTable) -> None:
        low, high = table.scoring.value_range
        if self.target_guarantee is not None and not low <= self.target_guarantee <= high:
            name = spelled("target_guarantee")
            raise InputError(f"{name} is {self.target_guarantee:g}; give a result, from {low:g} to {high:g}.")
        if self.tolerance is not None and self.tolerance >= high - low:
            raise InputError(
                f"tolerance is {self.tolerance:g}, which would allow anything from {low:g} to {high:g}. Give it in the "
                f"results' units: one point in a hundred is {(high - low) / 100:g}."
            )
        if self.macro is not None and not table.slice_codes:
            raise InputError(f"macro needs each example's {self.macro}. Give per-example results, read with by=.")
        if self.anytime and table.slice_codes:
            raise InputError(
                "by cannot go with anytime, as later batches could bring new slices. Leave one of them out."
            )
        if (size := len(self.slices_of(table))) > _MOST_SLICES:
            raise InputError(f"by gives {size:,} slices; the limit is {_MOST_SLICES:,}. Slice by something coarser.")

    def slices_of(self, table: LossTable) -> Mapping[Any, int]:
        """The codes of the slices that get claims of their own."""
        return table.slice_codes if self.macro is None or self.by_stratum else {}

    @property
    def has_limits(self) -> bool:
        """Whether only candidates that are shown to meet some limits may be picked."""
        return bool(self.require) or self.tolerance is not None

    @property
    def needs_moments(self) -> bool:
        return self.inequality in VARIANCE_RULES

    def seed_in(self, call: Call) -> Seed | None:
        """None if no bound of the call uses random numbers."""
        return None if self.seed is None else Seed(self.seed, call.recipe.hashed_seeds)

    def single_rule(self, call: Call, *, binary: bool) -> str:
        if self.macro is not None:
            return "stratified_mean"
        if self.anytime:
            return ANYTIME_RULE
        return _SINGLE_RULES.get(self.inequality or "") or call.default_rule(binary=binary)

    def random_rule(self, call: Call) -> str:
        if self.anytime:
            return ANYTIME_RULE
        return _RANDOM_RULES.get(self.inequality or "") or call.default_rule("random pick")

    def meets_target(self, bound: Any, scale: Scale) -> Any:
        """Whether a bound, or each of an array of them, guarantees `target_guarantee`."""
        value, target = scale.value(bound), self.target_guarantee
        return value >= target if scale.higher_is_better else value <= target
