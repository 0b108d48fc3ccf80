"""What a certificate records about itself, as data. Verifying and reporting dispatch on these, and on nothing else."""

from dataclasses import dataclass
from typing import Literal, get_args

# What made the certificate, and so what can make it again.
Kind = Literal[
    "selection", "comparison", "race", "fitted models", "search", "estimator", "vote", "particles", "network", "ranking"
]
# Which of a call's questions it answers.
Role = Literal["pick", "improvement", "upper limit", "shortlist", "requirement", "threshold", "further", "ranking"]
# What counts once in the mean that it bounds.
Unit = Literal["example", "group", "distinct row", "group of distinct rows"]
# How the choice of its predictor was paid for.
Payment = Literal["equal prior", "stated prior", "finalists", "learnt prior"]


@dataclass(frozen=True)
class Facts:
    """Recorded in a certificate's evidence under "facts". docs/format.md explains each value.

    Attributes
    ----------
    role : "improvement" is a lower limit on a gain over the baseline, and "upper limit" its mirror image.
        "threshold" is about the rate that a threshold limits, and "further" about another score, a class or a slice.
    topic : which one, if a call can make several claims in that role: a requirement's text, or the name of a score.
    slice : the name of the slice that it is about; None for the whole table.
    """

    kind: Kind
    role: Role
    unit: Unit
    payment: Payment
    topic: str | None = None
    slice: str | None = None

    def __post_init__(self) -> None:
        # The values come from a file, which may be damaged or from a later release.
        for name, known in (("kind", Kind), ("role", Role), ("unit", Unit), ("payment", Payment)):
            if getattr(self, name) not in get_args(known):
                raise ValueError(f"the {name} {getattr(self, name)!r} is unknown; a newer riskcert may know it")
        if not isinstance(self.topic, str | None) or not isinstance(self.slice, str | None):
            raise ValueError("its topic or its slice is not text")

    @property
    def grouped(self) -> bool:
        """Whether the unit is a group of rows."""
        return self.unit in ("group", "group of distinct rows")

    @property
    def distinct_rows(self) -> bool:
        """Whether copies of a row counted once."""
        return self.unit in ("distinct row", "group of distinct rows")

    @property
    def against_baseline(self) -> bool:
        """Whether it limits a challenger's gain over the baseline, from either side."""
        return self.role in ("improvement", "upper limit")


def unit_of(*, grouped: bool, distinct_rows: bool) -> Unit:
    if grouped:
        return "group of distinct rows" if distinct_rows else "group"
    return "distinct row" if distinct_rows else "example"
