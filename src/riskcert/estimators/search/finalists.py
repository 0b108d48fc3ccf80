"""A search's finalists before the chooser."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from riskcert.certificate import Finding
from riskcert.checks import Floats
from riskcert.posteriors import FiniteClass
from riskcert.selection.chooser import Answers
from riskcert.selection.claims import RANDOM_PICK
from riskcert.selection.contest import Request
from riskcert.selection.output_contest import Entrant, OutputContest


class Finalists(OutputContest):
    """Each has the prior mass that the search gave it, and may have certifying rows of its own.

    Parameters
    ----------
    random_share : as the search's strategy has it.
    weights : those of the random pick, if it is deployed already.
    """

    most_bounded = None  # `cv_results_` gives every finalist's bound.

    def __init__(
        self, request: Request, entrants: Sequence[Entrant], random_share: float, weights: Floats | None = None
    ) -> None:
        super().__init__(request, range(len(entrants)), entrants)
        self._random_share, self._weights = random_share, weights

    @property
    def random_share(self) -> float:
        return self._random_share

    def posterior(self, curve: FiniteClass, rule: str, n: int) -> tuple[Floats, dict[str, Any]]:
        return super().posterior(curve, rule, n) if self._weights is None else (self._weights, {})


def findings_of(answers: Answers) -> list[Finding]:
    """The second is always about `sample_predict`, which uses the single pick if there is no random one."""
    single, last = answers.headlines[0], answers.headlines[-1]
    if last is single:
        drawn = replace(single, covers="random pick", subject=RANDOM_PICK)
    else:
        weights = answers.picks[-1].weights
        drawn = replace(last, evidence={**last.evidence, "weights": weights[weights > 0]})
    return [single, drawn, *answers.thresholds, *answers.further.values()]
