"""A user's prior, checked against the candidates at hand and against the number that were tried."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp

from riskcert import priors
from riskcert.certificate import wording
from riskcert.certificate.support import PRIOR_ROUNDING
from riskcert.checks import Floats, whole
from riskcert.data.entries import positions
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError, spelled

_LARGE_LOG = 100.0
_LONGEST_RECORDED = 100_000


def parse(prior: Any, log_prior: Any = None) -> priors.Prior | None:
    """The options `prior` and `log_prior`, in any form that users may give them."""
    if log_prior is None:
        return prior if prior is None or isinstance(prior, priors.Prior) else priors.from_weights(prior)
    if prior is not None:
        raise InputError("Give prior or log_prior, not both.")
    return priors.from_log_weights(log_prior)


class ListedPrior:
    """The prior masses of the listed candidates. Together with those of any others they add up to at most 1.

    Attributes
    ----------
    stated : the user's prior; None for the uniform one.
    size : how many candidates were tried, listed or not.
    log_weights : the listed candidates' weights before any scaling.
    """

    def __init__(
        self, prior: Any, names: Sequence[Any], candidates_tried: int | None = None, *, named: int | None = None
    ) -> None:
        """`named` is how many candidates a recorded prior named, since a record keeps only the listed ones."""
        self.stated = stated = parse(prior)
        self._named = len(names) if stated is None else max(len(names), named or len(stated.log_weights))
        self.size = self._named if candidates_tried is None else whole("candidates_tried", candidates_tried)
        if not self._named <= self.size < 2**63:
            raise InputError(
                f"{spelled('candidates_tried')} must be at least the {self._named:,} that are listed (and below 2**63: "
                f"give a log prior for more); got {candidates_tried!r}."
            )
        self.log_weights: Floats = np.broadcast_to(-np.log(float(self.size)), len(names))
        self._log_unlisted = -np.inf
        if stated is None:
            return
        self._places = positions(stated.names, len(stated.log_weights), names, "The prior")
        logs = stated.log_weights
        peak = logs.max()
        if peak > _LARGE_LOG:
            logs = logs - peak  # beside a huge log, rounding would swallow the log of the number of candidates
        self.log_weights = logs[self._places]
        if not isinstance(self._places, slice):
            if len(set(self._places)) < len(self._places):
                raise InputError("Two candidates match one entry of the prior. Give them names that differ as text.")
            self._log_unlisted = float(logsumexp([-np.inf, *np.delete(logs, self._places)]))

    @cached_property
    def log_listed(self) -> float:
        """The log of the listed weights' total. A caller who has it already may set it, and save a pass."""
        return float(logsumexp(self.log_weights))

    @cached_property
    def log_scale(self) -> float:
        """What is taken off every log weight."""
        if self.log_listed == -np.inf:
            raise InputError("The prior gives no weight to any candidate. Give at least one a positive weight.")
        log_total, others = float(np.logaddexp(self.log_listed, self._log_unlisted)), self.size - self._named
        if self.stated is not None and others:
            remedy = "Give each the share that it had among all of them, before their results were seen"
            if log_total > -PRIOR_ROUNDING:
                raise InputError(
                    f"The prior gives all its mass to {self._named:,} of the {self.size:,} candidates tried. {remedy}, "
                    "so that the weights add up to less than 1."
                )
            left = -np.expm1(log_total)
            if left <= 0.101 * others / self.size:
                warnings.warn(
                    f"The prior leaves {left:.2g} of its mass for the {others:,} candidates that were tried but are "
                    f"not listed. If the weights were set after those lost, the guarantee is void. {remedy}.",
                    stacklevel=2,
                )
        return max(log_total, 0.0)

    def log_mass(self, which: Any = slice(None)) -> Floats:
        return np.minimum(self.log_weights[which] - self.log_scale, 0)

    def refuse_reused_pilot(self, n: Any, sums: Floats) -> None:
        """`n` and `sums` are the listed candidates' on the certifying examples."""
        pilot = None if self.stated is None else self.stated.pilot
        if pilot is None or len(pilot.sums) < 2 or np.any(pilot.n != n):
            return
        if np.allclose(np.sort(pilot.sums[self._places]), np.sort(sums), rtol=1e-12, atol=0) and len(sums) > 1:
            raise InputError("The pilot table has the same results as this one. A pilot must use other examples.")

    def refuse_shared_examples(self, table: LossTable) -> None:
        if self.stated is not None and self.stated.pilot is not None:
            self.stated.pilot.refuse_shared_examples(table, self._places)

    @property
    def counting_assumptions(self) -> tuple[str, ...]:
        """What it takes for a count to pay for the candidates that are not listed."""
        return (wording.WRITTEN_BEFORE_RESULTS,) if self.size > self._named else ()

    @property
    def assumptions(self) -> tuple[str, ...]:
        stated = () if self.stated is None else (wording.FIXED_PRIOR, self.stated.assumption)
        return wording.UNTUNED_CANDIDATES, wording.candidates_assumption(self.size), *stated

    @property
    def evidence(self) -> dict[str, Any]:
        if self.stated is None or len(self.log_weights) > _LONGEST_RECORDED:
            return {}
        return {"log_prior": self.log_mass(), "prior_names": self._named}
