"""The options of a choice, checked once. A selection records them, so that it can be redone from the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from riskcert.certificate import Call, Scale, total_delta
from riskcert.checks import flag, number, one_of
from riskcert.data.loss_table import LossTable
from riskcert.data.seeds import DEFAULT_SEED, Seed
from riskcert.errors import InputError, spelled
from riskcert.scores.options import ScoreOptions
from riskcert.scores.terms import ANYTIME_RULE, DIRICHLET
from riskcert.selection.pairs import refuse_pairs
from riskcert.selection.requirement import Requirement

# The inequalities that users name, and their rules.
VARIANCE_RULES = {
    "empirical-bernstein": "empirical_bernstein",
    "unexpected-bernstein": "unexpected_bernstein",
    "split-kl": "split_kl",
}
_SINGLE_RULES = {name: f"occam_{name}" for name in ("binomial", "kl", "hoeffding", "bentkus")} | VARIANCE_RULES
_RANDOM_RULES = {"kl": "pac_bayes_kl", "mcallester": "mcallester"} | VARIANCE_RULES
_MOST_SLICES = 1000
_INEQUALITIES = {
    "auto": tuple(_SINGLE_RULES | _RANDOM_RULES),
    "occam": tuple(_SINGLE_RULES),
    "draw": tuple(_SINGLE_RULES),
    "gibbs": tuple(_RANDOM_RULES),
    "slab": ("kl", "mcallester"),
}


@dataclass(frozen=True)
class Settings(ScoreOptions):
    """`riskcert.select` describes each option. A record that lacks one is replayed with the default here.

    Attributes
    ----------
    by_cost : whether costs made the pick. They are not recorded, so a replay could not tell otherwise.
    macro : what the strata are called. They are the table's slices.
    by_stratum : whether each stratum is certified as a slice too.
    wins : whether a comparison is by the share of units won minus the share lost.
    human : whether the claims are about human labels, which the table then holds.
    """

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
    by_cost: bool = False
    tolerance: float | None = None
    require: tuple[str, ...] = ()
    macro: str | None = None
    by_stratum: bool = False
    wins: bool = False
    human: bool = False
    judge_weight: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_each()
        refuse_pairs(self)
        self._check_conditions()
        if self.macro is not None or self.has_limits:
            one_of("With require or tolerance, inequality", self.inequality, (None, *_SINGLE_RULES))
            # These are about one candidate under the plain prior, so no share goes to a random pick.
            self._store("method", "occam")

    def _check_each(self) -> None:
        total_delta(self.confidence_level)
        flag("anytime", self.anytime)
        flag("could_be_best", self.could_be_best)
        one_of("method", self.method, _INEQUALITIES)
        one_of(f"With method {self.method}, inequality", self.inequality, (None, *_INEQUALITIES[self.method]))
        # These become plain floats, since shares of delta that were worked out in float32 would overspend it.
        self._store("confidence_level", float(self.confidence_level))
        self._store("comparison_share", number("comparison_share", self.comparison_share, 1e-15, 1, strict=True))
        if self.target_guarantee is not None:
            name = f"{spelled('target_guarantee')}, in the results' units,"
            self._store("target_guarantee", number(name, self.target_guarantee))
        if self.tolerance is not None:
            self._store("tolerance", number("tolerance, in the results' units,", self.tolerance, 0))
        if self.judge_weight is not None:
            self._store("judge_weight", number("judge_weight", self.judge_weight, 0, 1))
        texts = self.require if isinstance(self.require, list | tuple) else [self.require]
        self._store("require", tuple(dict.fromkeys(Requirement.parse(text).text for text in texts)))

    def _check_conditions(self) -> None:
        if self.tolerance is not None and self.baseline is None:
            raise InputError("tolerance says how much worse than a baseline is acceptable. Name the baseline too.")
        if self.judge_weight is not None and not self.human:
            raise InputError(
                f"{spelled('judge_weight')} weighs a judge against human labels. Give those with {spelled('human')}."
            )

    def check_scale(self, scale: Scale) -> None:
        """The options that are in the results' units must suit them."""
        low, high = sorted((scale.at_zero, scale.at_one))
        if self.target_guarantee is not None and not low <= self.target_guarantee <= high:
            name = spelled("target_guarantee")
            raise InputError(f"{name} is {self.target_guarantee:g}; give a result, from {low:g} to {high:g}.")
        if self.tolerance is not None and self.tolerance >= high - low:
            raise InputError(
                f"tolerance is {self.tolerance:g}, which would allow anything from {low:g} to {high:g}. Give it in the "
                f"results' units: one point in a hundred is {(high - low) / 100:g}."
            )

    def slices_of(self, table: LossTable) -> Mapping[Any, int]:
        """The codes of the table's slices that get claims of their own."""
        if self.macro is not None and not table.slice_codes:
            raise InputError(f"macro needs each example's {self.macro}. Give per-example results, read with by=.")
        if self.anytime and table.slice_codes:
            raise InputError(
                "by cannot go with anytime, as later batches could bring new slices. Leave one of them out."
            )
        codes = table.slice_codes if self.macro is None or self.by_stratum else {}
        if len(codes) > _MOST_SLICES:
            raise InputError(
                f"by gives {len(codes):,} slices; the limit is {_MOST_SLICES:,}. Slice by something coarser."
            )
        return codes

    @property
    def has_limits(self) -> bool:
        """Whether only candidates that are shown to meet some limits may be picked."""
        return bool(self.require) or self.tolerance is not None

    @property
    def needs_moments(self) -> bool:
        return self.inequality in VARIANCE_RULES

    @property
    def named_rule(self) -> str | None:
        """The rule for one candidate that `anytime` or `inequality` asks for."""
        return ANYTIME_RULE if self.anytime else _SINGLE_RULES.get(self.inequality or "")

    def seed_in(self, call: Call) -> Seed:
        return Seed(DEFAULT_SEED if self.seed is None else self.seed, call.recipe.hashed_seeds)

    def single_rule(self, call: Call, table: LossTable) -> str:
        """The rule for one of the table's candidates, under the plain prior."""
        return "stratified_mean" if self.macro is not None else self.rule_for_mean(call, table)

    def rule_for_mean(self, call: Call, table: LossTable) -> str:
        if self.named_rule is not None:
            return self.named_rule
        return DIRICHLET if call.recipe.dirichlet and table.has_blocks else call.default_rule(binary=table.binary)

    def random_rule(self, call: Call) -> str:
        if self.anytime:
            return ANYTIME_RULE
        return _RANDOM_RULES.get(self.inequality or "") or call.default_rule("random pick")

    def meets_target(self, bound: Any, scale: Scale) -> Any:
        """Whether a bound, or each of an array of them, guarantees `target_guarantee`."""
        value, target = scale.value(bound), self.target_guarantee
        return value >= target if scale.higher_is_better else value <= target
