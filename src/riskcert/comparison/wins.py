"""A comparison by wins: the share of units won, minus the share lost.

The sign of a unit's gain is -1, 0 or 1 whatever the results are, so the limits for all-or-nothing results apply.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from riskcert.certificate import Call, Finding
from riskcert.checks import Floats
from riskcert.data.loss_table import LossTable
from riskcert.priors.listed import ListedPrior
from riskcert.scores import gaps
from riskcert.scores.criteria import Criteria
from riskcert.scores.mean import GivenLosses
from riskcert.scores.score import rate_scale
from riskcert.selection import claims
from riskcert.selection.parts import Slice
from riskcert.selection.settings import Settings
from riskcert.selection.table_contest import TableContest

WINS = "wins"
_ANY_SIZE = "Wins were chosen as the measure before the results were seen. They say nothing about the mean gain."


class WinsContest(TableContest):
    """In a pair, each side's loss on a unit is 0 if it wins that unit, and 1 otherwise."""

    @classmethod
    def of(cls, table: LossTable, prior: ListedPrior, settings: Settings, call: Call) -> "WinsContest":
        scale = rate_scale(_won(table))
        # The tolerance is a share, so the table's own range must not be the one that it is checked against.
        request = claims.request_on(table, prior, replace(settings, tolerance=None), call, "comparison")
        # A sign does not depend on the range, except where an end of the range stands in for a gap.
        pattern = request.pattern if table.gaps else claims.pattern_of(table, prior, settings, "comparison")
        pattern = replace(pattern, assumptions=(*pattern.assumptions, _ANY_SIZE))
        request = replace(request, settings=settings, criteria=Criteria(GivenLosses(scale)), pattern=pattern)
        return cls(request, table, prior)

    @property
    def observed(self) -> Floats:
        """One minus each candidate's net share against the baseline, so that the scale gives that share."""
        return 1 - self._net_shares

    @cached_property
    def _net_shares(self) -> Floats:
        everyone = np.arange(len(self.names))
        weights = self._weights_of_slices()
        net = np.zeros(len(self.names))
        for block in self.table.blocks():
            leads = gaps.leads(block, everyone, [self.baseline])
            signs = np.where(np.abs(leads) > gaps.NOISE, np.sign(leads), 0)
            codes = np.zeros(len(signs), np.intp) if block.slices is None else block.slices
            net += weights[codes] @ signs
        # Equal counts must stay equal, in whatever order they were added up.
        return net.round(12)

    def _weights_of_slices(self) -> Floats:
        """The weight of one unit, by the code of its slice."""
        codes = self.table.slice_codes
        weights = np.full(max(codes.values(), default=0) + 1, 1 / self.table.n)
        if self.is_macro:
            for label, code in codes.items():
                weights[code] = 1 / (len(codes) * self.table.slices[label].n)
        return weights

    def lead(self, ahead: int | Floats, behind: int, where: Slice | None = None) -> gaps.Lead:
        graded = super().lead(ahead, behind, where)
        wins, losses = graded.totals["wins"], graded.totals["losses"]
        of_signs = {"gain": wins, "harm": losses, "gain_squares": wins, "harm_squares": losses}
        totals = {**graded.totals, **of_signs, "own_loss": graded.sizes - wins}
        # The table's `binary` chooses the rule, and these totals are those of all-or-nothing results.
        return replace(graded, totals=totals, table=replace(self.table, binary=True))

    def assumptions(self, rule: str) -> tuple[str, ...]:
        return ()


def _won(table: LossTable) -> str:
    return f"share of {'groups' if table.grouped else 'examples'} won"


def named_as_wins(finding: Finding, table: LossTable) -> Finding:
    """A certificate is read without its comparison too, and must not pass for one about the mean."""
    by_metric = "" if table.metric is None or table.scoring.preferences else f" in {table.metric}"
    name = f"the {_won(table)}{by_metric} against {finding.evidence['baseline']} minus the share lost"
    return replace(finding, scale=replace(finding.scale, name=name))
