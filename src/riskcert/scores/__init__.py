"""Scores: how a candidate's outputs become an observed figure, a limit, and a limit on a gap. Arrays in, limits out.

docs/proofs.md has the proofs. Importing this package defines every score that `scoring` can name.
"""

from riskcert.scores.auc import AreaUnderCurve
from riskcert.scores.balanced import BalancedAccuracy
from riskcert.scores.errors import AbsoluteError
from riskcert.scores.macro_f1 import MacroF1
from riskcert.scores.mean import Mean
from riskcert.scores.rates import Accuracy
from riskcert.scores.score import Score, Target
from riskcert.scores.terms import Derivation, Terms
from riskcert.scores.units import Rows, Tally

__all__ = [
    "AbsoluteError",
    "Accuracy",
    "AreaUnderCurve",
    "BalancedAccuracy",
    "Derivation",
    "MacroF1",
    "Mean",
    "Rows",
    "Score",
    "Tally",
    "Target",
    "Terms",
]
