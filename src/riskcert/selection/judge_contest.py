"""Candidates that a judge scored on all units, and a human on a random few. The claims are about the human's score."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from riskcert.certificate import Call, wording
from riskcert.certificate.facts import Kind
from riskcert.checks import Floats
from riskcert.data.labels import HumanLabels
from riskcert.data.loss_table import LossTable
from riskcert.data.sums import is_binary
from riskcert.errors import InputError, spelled
from riskcert.priors.listed import ListedPrior
from riskcert.report import Candidates
from riskcert.scores import Derivation, Rows, Terms
from riskcert.scores.criteria import Criteria
from riskcert.scores.judged import GAP_RULE, MEAN_RULE, CorrectedJudge
from riskcert.scores.units import mean_loss
from riskcert.selection import claims
from riskcert.selection.candidates import ScoredCandidates
from riskcert.selection.contest import Contest, Request
from riskcert.selection.judge_checks import check_labels
from riskcert.selection.parts import Part, Slice
from riskcert.selection.picks import Pick
from riskcert.selection.settings import Settings
from riskcert.selection.shares import SINGLE_EVENT

_FIXED_WEIGHT = "The judge's weight was fixed before the labels were seen."


class JudgeContest(Contest):
    """A candidate without labels keeps its prior mass, and cannot be picked."""

    seeded_rules: ClassVar[tuple[str, ...]] = (MEAN_RULE, GAP_RULE)

    def __init__(
        self, table: LossTable, prior: ListedPrior, settings: Settings, call: Call, kind: Kind = "selection"
    ) -> None:
        if table.labels is None:
            raise InputError(f"The human labels are missing. Give them with {spelled('human')}.")
        super().__init__(_request_on(table, table.labels, prior, settings, call, kind), table.names)
        self.table, self.prior, self.labels = table, prior, table.labels
        self.score = self.request.criteria.score
        self._log_prior = ScoredCandidates(table, prior).log_prior()
        check_labels(self.labels, self.names, self.baseline, self.unit)

    @property
    def unit(self) -> str:
        return "group" if self.table.grouped else "example"

    @property
    def random_share(self) -> float:
        return 0.0

    def log_prior(self) -> Floats:
        return self._log_prior

    def subject(self, position: int) -> str:
        # A lone column of scores is named after the judge, and the claim is not about the judge.
        if len(self.names) == 1 and self.names[0] == self.table.metric:
            return "the judged system"
        return claims.name_of(self.names, position)

    def rows(self, position: int, where: Slice | None = None) -> Rows:
        rows = Rows(self.labels.human[:, position], self.labels.judge[:, position])
        if where is None:
            return rows
        assert self.labels.slices is not None
        return rows.only(self.labels.slices == self.table.slice_codes[where.label])

    def _limit(self, position: int, event: str, where: Slice | None = None) -> Derivation | None:
        terms = self.request.terms(event, 0.0 - self._log_prior[position])
        return self.score.limit(self.rows(position, where), terms)

    @cached_property
    def _headlines(self) -> list[Derivation | None]:
        return [self._limit(position, SINGLE_EVENT) for position in range(len(self.names))]

    @cached_property
    def observed(self) -> Floats:
        return np.array([np.nan if each is None else each.shown.loss for each in self._headlines])

    def bounds(self) -> Floats:
        return self._bounds

    @cached_property
    def _bounds(self) -> Floats:
        return np.array([np.nan if each is None else each.bound(self.call) for each in self._headlines])

    def picks(self, named: int | None) -> list[Pick]:
        # NaN sorts last.
        position = int(np.lexsort((self.observed, self.bounds()))[0]) if named is None else named
        derivation = self._headlines[position]
        if derivation is None:
            raise InputError(
                f"The pick, {self.subject(position)}, has no human label. Label a random part of its {self.unit}s."
            )
        return [Pick.of(position, derivation, len(self.names))]

    def headline(self, pick: Pick) -> Derivation:
        assert pick.position is not None
        derivation = self._headlines[pick.position]
        assert derivation is not None
        return derivation

    def on_part(self, pick: Pick, part: Part) -> Derivation | None:
        assert pick.position is not None
        return self._limit(pick.position, part.event, part.slice)

    def gap(self, ahead: int | Floats, behind: int, terms: Terms, where: Slice | None = None) -> Derivation | None:
        return self.score.gap(self.rows(int(ahead), where), self.rows(behind, where), terms)

    def pair_losses(self, ahead: int, behind: int, where: Slice | None = None) -> Floats:
        """Each rests on its own labels and its own deal, so their difference need not be the observed gain."""
        limits = [self._limit(position, SINGLE_EVENT, where) for position in (ahead, behind)]
        return np.array([np.nan if each is None else each.shown.loss for each in limits])

    def least_gaps(self, prices: Floats) -> Floats:
        """A gain rests on other labels and another deal than the two scores, so those say nothing sure about it."""
        return np.full(len(prices), -np.inf)

    def loss_table(self) -> LossTable:
        raise InputError(f"That needs a human label on every {self.unit}. Use the labels as the results themselves.")

    def _figures(self, pick: Pick) -> tuple[Floats, Floats | None]:
        return self.observed, self.bounds()

    def standings(self, picks: Any) -> Candidates:
        figures = [self.judge_figures(position) for position in range(len(self.names))]
        headings = {"labelled": "labels", "bias": "judge bias", "agreement": "judge agreement"}
        extra = {heading: np.array([each[key] for each in figures]).round(4) for key, heading in headings.items()}
        in_percent = (headings["bias"], headings["agreement"]) if self.score.scale.percent else ()
        return replace(super().standings(picks), extra=extra, extra_in_percent=in_percent)

    def judge_figures(self, position: int) -> dict[str, Any]:
        """How the judge did on one candidate's labelled units. The bias is in the user's units."""
        rows, scale = self.rows(position), self.score.scale
        labelled = rows.only(~np.isnan(rows.truth))
        excess = mean_loss(labelled.output) - mean_loss(labelled.truth)
        return {
            "labelled": len(labelled),
            "judged": len(rows),
            "score": float(scale.value(mean_loss(rows.output))),
            "bias": excess * (scale.at_one - scale.at_zero) + 0.0,
            "agreement": 1 - mean_loss(np.abs(labelled.output - labelled.truth)),
            "verdicts": is_binary(labelled.output) and is_binary(labelled.truth),
        }

    def evidence(self, position: int) -> Mapping[str, Any]:
        return {"judge": self.judge_figures(position)}

    def assumptions(self, rule: str) -> tuple[str, ...]:
        source = "" if self.labels.column is None else f" in {self.labels.column!r}"
        said = (
            claims.range_assumption(self.table),
            f"The guarantee is about the human labels{source}, as if every {self.unit} had one; the judge only narrows "
            "the margin, and need not be right.",
            f"The labelled {self.unit}s were chosen at random, each with the same chance and without looking at any "
            "result, and every one that was chosen has its label.",
        )
        return said if self.settings.judge_weight is None else (*said, _FIXED_WEIGHT)


def _request_on(
    table: LossTable, labels: HumanLabels, prior: ListedPrior, settings: Settings, call: Call, kind: Kind
) -> Request:
    """The request on the judge's table, less what it says of the judge's scores alone."""
    binary = is_binary(labels.human[labels.is_labelled]) and not table.grouped
    name = replace(table.scoring, name=None).scale(binary).name
    assumptions = tuple(text for text in table.assumptions if text != wording.JUDGED)
    as_human = replace(table, binary=binary, averages_binary=labels.averages_binary, gaps=0, assumptions=assumptions)
    as_human = as_human.named(f"{name} by human labels")
    request = claims.request_on(as_human, prior, settings, call, kind)
    score = CorrectedJudge(request.criteria.score.scale, settings.judge_weight)
    return replace(request, criteria=Criteria(score))
