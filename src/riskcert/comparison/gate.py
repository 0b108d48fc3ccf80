"""How limits become a verdict, and the options that say which verdicts pass."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from riskcert.comparison.approximate import Interval

Word = Literal["better", "no worse", "worse", "undecided"]
NO_GUARANTEE = "This verdict follows the approximate limits, and is no guarantee."


def word_for(limits: Interval, tolerance: float) -> Word:
    if limits.lower > 0:
        return "better"
    if limits.lower >= -tolerance:
        return "no worse"
    return "worse" if limits.upper < 0 else "undecided"


@dataclass(frozen=True)
class Gate:
    """What a verdict rests on besides the certificates, which are the same whatever stands here.

    Attributes
    ----------
    approximate, allow_undecided : the options of `compare`.
    t_limits : the approximate limits that exist: by each slice's label as text, and under None for the whole.
    """

    approximate: bool = False
    allow_undecided: bool = False
    t_limits: Mapping[str | None, Interval] = field(default_factory=dict)

    @classmethod
    def recorded(cls, summary: Mapping[str, Any]) -> "Gate":
        """The inverse of `record`. Files that have none of its keys get the default."""
        of_slices = dict(summary.get("approximate_slices", {}))
        t_limits: dict[str | None, Interval] = {label: Interval(*ends) for label, ends in of_slices.items()}
        if summary.get("approximate_lower") is not None:
            t_limits[None] = Interval(summary["approximate_lower"], summary["approximate_upper"])
        return cls(summary.get("approximate") is True, summary.get("allow_undecided") is True, t_limits)

    def record(self) -> dict[str, Any]:
        lower, upper = self.t_limits.get(None, (None, None))
        return {
            "approximate": self.approximate,
            "caveat": NO_GUARANTEE if self.is_approximate else None,
            "allow_undecided": self.allow_undecided,
            "approximate_lower": lower,
            "approximate_upper": upper,
            "approximate_slices": {label: list(ends) for label, ends in self.t_limits.items() if label is not None},
        }

    @property
    def is_approximate(self) -> bool:
        """Whether approximate limits decide anything."""
        return self.approximate and bool(self.t_limits)

    def deciding(self, label: str | None, guaranteed: Interval) -> Interval:
        """The limits that a verdict follows. Where there are no approximate ones, the guarantee decides."""
        return self.t_limits.get(label, guaranteed) if self.approximate else guaranteed
