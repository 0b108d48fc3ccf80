"""What a race's claim says about how its results came about: the retries, and what the user stated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from riskcert.certificate import Finding, wording
from riskcert.checks import Indices
from riskcert.racing.journal import UNCOUNTED

Stated = Literal["copies", "real repeats", "harmless edit", "other terms"]
_STATED: dict[Stated, str] = {
    "copies": "Equal examples are copies, and each set of them is one group.",
    "real repeats": "Equal examples are separate cases, and not copies.",
    "harmless edit": "Some results are from before a change to evaluate, which does not affect them.",
    "other terms": "Some results are from a race with other options; they played no part in choosing these options.",
}


@dataclass(frozen=True)
class Conduct:
    """`riskcert.race` describes `retries` and `timeout`."""

    retries: int
    timeout: float | None
    stated: Sequence[Stated]

    @classmethod
    def recorded(cls, evidence: Mapping[str, Any]) -> "Conduct":
        retries = evidence.get("retries", {})
        return cls(retries.get("allowed", 0), retries.get("timeout"), evidence.get("stated", ()))


class Tally:
    """Counts the attempts that a race's results took.

    Attributes
    ----------
    retried : for each candidate, how many of its results took more than one.
    retries : all the attempts that were not a result's first.
    """

    def __init__(self, n_candidates: int) -> None:
        self._results = np.zeros(n_candidates, np.intp)
        self.retried = np.zeros(n_candidates, np.intp)
        self.retries = 0
        self._most_retries = 0
        self._has_uncounted = False

    def add(self, candidates: Indices, attempts: Indices) -> None:
        """`attempts` has a row for each example, and a column for each of the `candidates`."""
        retries = np.maximum(attempts - 1, 0)
        self._results[candidates] += len(attempts)
        self.retried[candidates] += np.count_nonzero(retries, axis=0)
        self.retries += int(retries.sum())
        self._most_retries = max(self._most_retries, int(retries.max(initial=0)))
        self._has_uncounted |= bool((attempts == UNCOUNTED).any())

    def qualified(self, finding: Finding, conduct: Conduct, pick: int) -> Finding:
        """The finding with all that bears on it.

        Retries that were allowed are in the claim even if none was needed. To claim more after a lucky run would give
        the race two chances to be wrong.
        """
        assumptions = [*finding.assumptions, *(_STATED[each] for each in conduct.stated)]
        population, evidence = finding.population, dict(finding.evidence)
        if conduct.stated:
            evidence["stated"] = list(conduct.stated)
        if self._has_uncounted:
            assumptions.append(wording.UNCOUNTED_RETRIES)
        if conduct.retries or self.retries:
            # A resumed race tries a failed call again, which may take it beyond the option.
            allowed = max(conduct.retries, self._most_retries)
            population = f"{population}, with up to {allowed:,} {'retry' if allowed == 1 else 'retries'} a call"
            assumptions.append(self._sentence(conduct.timeout, pick))
            evidence["retries"] = {"allowed": allowed, "timeout": conduct.timeout, "made": self.retries}
        return replace(finding, assumptions=tuple(assumptions), population=population, evidence=evidence)

    def _sentence(self, timeout: float | None, pick: int) -> str:
        cause = "fails" if timeout is None else f"fails or takes over {timeout:g} s"
        rule = f"In use too, a call that {cause} is made again: the guarantee is about the candidate with its retries."
        if self._has_uncounted:
            return rule
        return (
            f"{rule} They were needed for {self.retried.sum():,} of the race's {self._results.sum():,} results, and "
            f"for {self.retried[pick]:,} of the pick's {self._results[pick]:,}."
        )
