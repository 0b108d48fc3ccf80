"""A selection from start to end: from a table to a contest, and from the chooser's answers to certificates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from riskcert.certificate import Call, Certificate, Finding
from riskcert.certificate.facts import Kind
from riskcert.data.loss_table import LossTable
from riskcert.priors.listed import ListedPrior
from riskcert.selection import claims, prediction_table
from riskcert.selection.chooser import Answers
from riskcert.selection.contest import Contest
from riskcert.selection.judge_contest import JudgeContest
from riskcert.selection.mean_contest import best_contest
from riskcert.selection.output_contest import OutputContest
from riskcert.selection.picks import Pick
from riskcert.selection.prediction_table import Predictions
from riskcert.selection.requirement import Requirement
from riskcert.selection.screen import Screen
from riskcert.selection.settings import Settings
from riskcert.selection.table_contest import TableContest

_LONGEST_RECORDED_POSTERIOR = 1000


@dataclass(frozen=True, eq=False)
class Selection:
    """A table, ready for the chooser. `outputs` are there if a score judges its predictions."""

    table: LossTable
    prior: ListedPrior
    contest: Contest
    outputs: OutputContest | None = None

    @classmethod
    def of(
        cls,
        table: LossTable,
        prior: ListedPrior,
        settings: Settings,
        call: Call,
        beta: float | None = None,
        kind: Kind = "selection",
    ) -> "Selection":
        """A replay gives the `call` with its recorded recipe, and the recorded `beta`."""
        if settings.human:
            return cls(table, prior, JudgeContest(table, prior, settings, call, kind))
        if not prediction_table.asks_for_scores(settings):
            request = claims.request_on(table, prior, settings, call, kind)
            return cls(table, prior, TableContest(request, table, prior, beta))
        rows = Predictions.of(table)
        if rows is None:
            raise prediction_table.not_predictions(settings)
        request, entrants, table = rows.entered(prior, settings, call, kind)
        outputs = OutputContest(request, table.names, entrants, beta)
        strata = None if settings.macro is None else rows.slice_labels
        return cls(table, prior, best_contest(outputs, prior, strata, beta), outputs)

    def screens(self, requirements: Sequence[Requirement] | None = None) -> list[Screen]:
        """By default, for the requirements that the settings state."""
        settings, call = self.contest.settings, self.contest.call
        if requirements is None:
            requirements = [Requirement.parse(text) for text in settings.require]
        return [Screen(wanted, self.table, self.prior, settings, call) for wanted in requirements]

    def issue(self, answers: Answers) -> tuple[Certificate, ...]:
        """The certificates, the pick's first, each with the record from which `verify` redoes them."""
        findings = [
            _with(finding, self.prior.evidence | self._pick_evidence(pick))
            for pick, finding in zip(answers.picks, answers.headlines, strict=True)
        ]
        findings += [*answers.thresholds, *answers.required.values()]
        if answers.improvement is not None:
            findings.append(answers.improvement)
        if answers.shortlist is not None:
            findings.append(answers.shortlist.finding)
        findings += answers.further.values()
        record = self.record(answers.picks)
        return tuple(self.contest.call.issue(_with(finding, record)) for finding in findings)

    def record(self, picks: Sequence[Pick] = ()) -> dict[str, Any]:
        """What a replay needs besides the data, the prior's masses and the recipe."""
        settings, scoring, prior = self.contest.settings, self.table.scoring, self.prior
        # Candidates are recorded by position, since names need not be JSON. A pick by costs is redone as a named one.
        is_named = settings.pick is not None or settings.target_guarantee is not None or settings.has_limits
        pick = picks[0].position if picks and is_named else None
        selection: dict[str, Any] = {
            "settings": replace(settings, candidates_tried=prior.size, baseline=self.contest.baseline, pick=pick),
            "values": {name: getattr(scoring, name) for name in ("higher_is_better", "value_range", "missing")},
            "beta": picks[-1].detail.get("beta") if picks else None,
            "prior": prior.stated and prior.stated.assumption,
        }
        if scoring.preferences:
            selection["values"] |= {"preferences": True}
        return {**self.table.evidence, "selection": selection}

    def _pick_evidence(self, pick: Pick) -> dict[str, Any]:
        names = self.table.names
        if pick.position is not None:
            return pick.detail | {"pick": str(names[pick.position])}
        evidence = pick.detail | self._thresholds(pick)
        # For millions of candidates the weights cost as much as the whole choice, so they wait until asked for.
        if len(names) > _LONGEST_RECORDED_POSTERIOR:
            return evidence
        return evidence | {"posterior": dict(zip(names, pick.weights, strict=True))}

    def _thresholds(self, pick: Pick) -> dict[str, Any]:
        """Under a limit, each candidate that can be drawn has a threshold of its own."""
        if self.outputs is None or not self.outputs.thresholds:
            return {}
        found = self.outputs.thresholds.items()
        return {"thresholds": {self.table.names[place]: each.value for place, each in found if pick.weights[place]}}


def _with(finding: Finding, evidence: dict[str, Any]) -> Finding:
    return replace(finding, evidence={**evidence, **finding.evidence})
