"""How a loss in [0, 1] is shown to the user."""

import re
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Scale:
    """The user's units: a quantity's name, and its value at a loss of 0 and at a loss of 1.

    Accuracy is ``Scale("accuracy", 1, 0, percent=True)``; a mark out of ten is ``Scale("mean mark", 10, 0)``.
    """

    name: str = "expected loss"
    at_zero: float = 0.0
    at_one: float = 1.0
    percent: bool = False

    @property
    def label(self) -> str:
        """The name for readers. The name itself keeps a large clip's exponent, since `verify` matches its words."""
        return re.sub(r"(?<=clipped at )[\d.]+e\+\d+", lambda clip: f"{float(clip[0]):,.0f}", self.name)

    @property
    def higher_is_better(self) -> bool:
        return self.at_one < self.at_zero

    def value(self, loss: Any) -> Any:
        """A loss, or an array of them, in the user's units."""
        return self.at_zero + loss * (self.at_one - self.at_zero)

    def loss(self, value: float) -> float:
        """A figure in the user's units, as a loss."""
        return (value - self.at_zero) / (self.at_one - self.at_zero)
