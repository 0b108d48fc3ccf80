"""A limit on another metric, tested on every candidate."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from riskcert.certificate import Call, Finding, Limit
from riskcert.checks import Floats
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import OutOfRangeError, UnitsInDoubt
from riskcert.errors import InputError, MisreadError
from riskcert.priors.listed import ListedPrior
from riskcert.scores.units import Mask
from riskcert.selection import claims, questions, shares
from riskcert.selection.candidates import ScoredCandidates
from riskcert.selection.claims import in_unit_of_rows
from riskcert.selection.contest import Contest
from riskcert.selection.picks import Pick, candidate_bounds, prepare_bounds
from riskcert.selection.requirement import Requirement
from riskcert.selection.settings import Settings


class Screen:
    """Every candidate against one requirement. The limits hold for all at once, so the pick may depend on them."""

    def __init__(
        self, wanted: Requirement, results: LossTable, prior: ListedPrior, settings: Settings, call: Call
    ) -> None:
        self.text, self._wanted, self._settings, self._call = wanted.text, wanted, settings, call
        self.table = _table_for(wanted, results)
        self._candidates = ScoredCandidates(self.table, prior, macro=settings.macro is not None)
        # A named inequality is the headline's, and need not suit this metric.
        self._rule = replace(settings, inequality=None).single_rule(call, self.table)
        self._event = shares.requirement_event(wanted.text)
        self._scale = in_unit_of_rows(wanted.scale(self.table.binary), self.table, call)

    @cached_property
    def _bounds(self) -> Floats:
        delta = self._call.shares[self._event]
        prepare_bounds(self._candidates, self._rule, delta, self._scale.loss(self._wanted.allowed))
        return candidate_bounds(self._candidates, self._rule, delta)

    @property
    def met(self) -> Mask:
        """Which candidates are shown to meet it."""
        return np.asarray(self._wanted.is_met(self._bounds, self._scale))

    @property
    def shortfall(self) -> Floats:
        """By how much each candidate's bound misses it, as a loss."""
        return np.maximum(self._bounds - self._scale.loss(self._wanted.allowed), 0)

    def finding(self, contest: Contest, pick: Pick) -> Finding:
        """Is the pick within the limit?"""
        assert pick.position is not None
        like = questions.about(contest, pick.position)
        inherited = [text for text in like.assumptions if text != claims.gaps_assumption(contest.request.gaps)]
        return replace(
            like,
            role="requirement",
            topic=self.text,
            scale=self._scale,
            limits=[Limit(self._candidates.measure_for(self._rule, pick.position), self._event, self._rule)],
            assumptions=(*inherited, *self._assumptions()),
            evidence={**like.evidence, "limit": self.text},
        )

    def _assumptions(self) -> list[str]:
        column, scoring, said = self._wanted.column, self._wanted.scoring, []
        if scoring.threshold is None:
            low, high = (f"{end:.15g}" for end in scoring.value_range)
            values = f"{low} or {high}" if self._rule == "occam_binomial" else f"from {low} to {high}"
            said.append(f"Values of {column} not yet seen are also {values}.")
        if self.table.gaps:
            said.append(f"Missing values of {column} ({self.table.gaps:,}) count as the worst.")
        return [*said, *claims.reading_assumptions(self.table, self._settings)]


def _table_for(wanted: Requirement, results: LossTable) -> LossTable:
    try:
        return results.other(wanted.column, replace(wanted.scoring, missing=results.scoring.missing))
    except OutOfRangeError as error:
        raise InputError(
            f"For the limit {wanted.text!r}: {error.cause} State the range in the limit, as in "
            f"'{wanted.column}[LOW,HIGH]', or limit a quantile, as in 'p95({wanted.column})'."
        ) from None
    except UnitsInDoubt as error:
        raise wanted.units_question(str(error)) from None
    except MisreadError:
        raise
    except InputError as error:
        raise InputError(f"The limit {wanted.text!r} cannot be read from these results. {error}") from None
