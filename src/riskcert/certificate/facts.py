"""What a certificate records about itself, as data. Verifying and reporting dispatch on these, and on nothing else."""

from dataclasses import dataclass
from typing import Literal

# What made the certificate, and so what can make it again.
Kind = Literal[
    "selection", "comparison", "race", "fitted models", "search", "estimator", "vote", "particles", "network"
]
# Which of a call's questions it answers.
Role = Literal["pick", "improvement", "upper limit", "shortlist", "requirement", "threshold", "further"]
Unit = Literal["example", "group", "distinct row"]
# How the choice of its predictor was paid for.
Payment = Literal["equal prior", "stated prior", "finalists", "learnt prior"]


@dataclass(frozen=True)
class Facts:
    """Recorded in a certificate's evidence under "facts".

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
