"""From a contest to a verdict: share out delta, and take both limits overall and on each slice."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskcert.certificate import Call, Certificate, Finding
from riskcert.comparison.approximate import Interval, judged_t_limits, t_limits
from riskcert.comparison.flipped import Flipped, flipped
from riskcert.comparison.forecast import more_units
from riskcert.comparison.gate import Gate
from riskcert.comparison.result import Comparison, gain_of, outline
from riskcert.comparison.wins import WinsContest, named_as_wins
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError, spelled
from riskcert.priors.listed import ListedPrior
from riskcert.scores import Derivation
from riskcert.scores.gaps import Lead
from riskcert.selection import questions
from riskcert.selection.contest import Contest
from riskcert.selection.judge_contest import JudgeContest
from riskcert.selection.judge_notes import judge_notes
from riskcert.selection.parts import Slice
from riskcert.selection.score_notes import certifying_rows
from riskcert.selection.selecting import Selection
from riskcert.selection.settings import Settings

LOWER_SHARE = 0.8  # overall. On a slice it goes to the upper limit, which is the one that can fail the gate.
_OTHERS_SHOWN = 200

Limits = tuple[Certificate, Certificate]
Gaps = tuple[Derivation, Derivation]


@dataclass(frozen=True, eq=False)
class Duel:
    """A challenger and the baseline. The lower limit puts the challenger ahead, and the upper one the baseline.

    The challenger was chosen from `n_challengers` on these same units, and every limit pays for that.
    """

    selection: Selection
    challenger: int
    baseline: int
    n_challengers: int

    @classmethod
    def of(cls, selection: Selection) -> "Duel":
        contest = selection.contest
        assert contest.baseline is not None
        # A challenger without a score comes last, but the baseline must never take its place.
        losses = np.nan_to_num(contest.observed, nan=np.inf)
        challenger = questions.best_challenger(losses, np.zeros(len(losses)), contest.baseline)
        return cls(selection, challenger, contest.baseline, selection.prior.size - 1)

    @property
    def contest(self) -> Contest:
        return self.selection.contest

    def gaps(self, where: Slice | None, fraction: float) -> Gaps | None:
        """Both limits, which spend `fraction` of delta together; None if the score is undefined on those rows."""
        for_lower = LOWER_SHARE if where is None else 1 - LOWER_SHARE
        lower = self._gap("lower", where, fraction * for_lower)
        upper = self._gap("upper", where, fraction * (1 - for_lower))
        return None if lower is None or upper is None else (lower, upper)

    def _gap(self, side: str, where: Slice | None, fraction: float) -> Derivation | None:
        request = self.contest.request
        event = f"the {side} limit on the gain" + ("" if where is None else f" in {where.event}")
        for name, part in request.criteria.score.gap_events(event).items():
            request.call.share(name, fraction * part)
        terms = request.terms(event, math.log(self.n_challengers))
        return self.contest.gap(*self._in_order(side), terms, where)

    def _in_order(self, side: str) -> tuple[int, int]:
        return (self.challenger, self.baseline) if side == "lower" else (self.baseline, self.challenger)

    def leads(self, where: Slice | None = None) -> tuple[Lead, Lead] | None:
        """The challenger's lead and the baseline's, if the contest has a loss for each unit."""
        own = self.contest.lead(self.challenger, self.baseline, where)
        theirs = self.contest.lead(self.baseline, self.challenger, where)
        return None if own is None or theirs is None else (own, theirs)

    @property
    def is_of_means(self) -> bool:
        """Whether the gain is a mean of the units' own differences."""
        return "averaging" in self.contest.request.criteria.score.abilities and self.leads() is not None

    @property
    def has_t_limits(self) -> bool:
        """They are for one look at a mean. Wins have exact limits already."""
        settings = self.contest.settings
        if settings.anytime or settings.wins:
            return False
        return isinstance(self.contest, JudgeContest) or self.is_of_means

    def t_limits(self, limits: Limits, where: Slice | None) -> Interval | None:
        if isinstance(self.contest, JudgeContest):
            return judged_t_limits(limits)
        leads = self.leads(where)
        return None if leads is None else t_limits(leads, limits)

    def issue(self, gaps: Gaps, where: Slice | None, evidence: Mapping[str, Any]) -> Limits:
        """The lower limit's certificate also records `evidence`."""
        lower = self._finding("lower", gaps[0], where, evidence)
        upper = self._finding("upper", gaps[1], where, {})
        return self.contest.call.issue(lower), self.contest.call.issue(upper)

    def _finding(self, side: str, gap: Derivation, where: Slice | None, evidence: Mapping[str, Any]) -> Finding:
        about = questions.about(self.contest, self.challenger)
        about = replace(about, n_candidates=self.n_challengers, evidence={**self.selection.record(), **about.evidence})
        if where is not None:
            about = questions.in_slice(about, where)
        finding = questions.gain(self.contest, about, gap, upper=side == "upper")
        if self.contest.settings.wins:
            finding = named_as_wins(finding, self.selection.table)
        return replace(finding, evidence={**finding.evidence, **evidence, "counted": self._counted(side, where)})

    def _counted(self, side: str, where: Slice | None) -> dict[str, Any]:
        """Both scores, and the challenger's wins and losses if units have any, as this limit counts the gaps."""
        request, in_order = self.contest.request, self._in_order(side)
        own, other = request.criteria.score.scale.value(self.contest.pair_losses(*in_order, where))
        if side == "upper":
            own, other = other, own
        counted = {"challenger_score": own, "baseline_score": other}
        lead = self.contest.lead(*in_order, where)
        if lead is None:
            return counted
        wins, losses = (int(lead.totals[name].sum()) for name in ("wins", "losses"))
        if side == "upper":
            wins, losses = losses, wins
        counted |= {"wins": wins, "losses": losses}
        if request.gaps and request.call.recipe.counts_unknown:
            counted["unknown"] = int(lead.totals["unknown"].sum())
        return counted


def compared(
    table: LossTable, settings: Settings, prior: ListedPrior, *, gate: Gate | None = None, call: Call | None = None
) -> Comparison:
    """`gate` has the user's options. A replay gives the `call` with its recorded recipe."""
    gate = gate or Gate()
    duel = Duel.of(_selection(table, prior, settings, call or Call(settings.confidence_level)))
    overall, by_slice = _limits(duel)
    if gate.approximate:
        _check_approximate(duel)
    gate = replace(gate, t_limits=_t_limits(duel, overall, by_slice))
    return _comparison(duel, gate, overall, {where.label: limits for where, limits in by_slice.items()})


def _selection(table: LossTable, prior: ListedPrior, settings: Settings, call: Call) -> Selection:
    if settings.wins:
        return Selection(table, prior, WinsContest.of(table, prior, settings, call))
    return Selection.of(table, prior, settings, call, kind="comparison")


def _limits(duel: Duel) -> tuple[Limits, dict[Slice, Limits]]:
    """The certificates overall, and those of each slice in which the score is defined."""
    request = duel.contest.request
    slices = [where for cut in request.cuts for where in cut]
    for_slices = request.settings.comparison_share if slices else 0.0
    whole = duel.gaps(None, 1 - for_slices)
    if whole is None:
        challenger = duel.contest.subject(duel.challenger)
        raise questions.undefined_gain(duel.contest, challenger, remedy=f"another {spelled('scoring')}")
    parts = {where: duel.gaps(where, for_slices / len(slices)) for where in slices}
    defined = {where: gaps for where, gaps in parts.items() if gaps is not None}

    listed = {"slices": [str(where.label) for where in defined]}
    if len(defined) < len(slices):
        listed["undefined_slices"] = [str(where.label) for where in slices if where not in defined]
    overall = duel.issue(whole, None, listed)
    return overall, {where: duel.issue(gaps, where, {}) for where, gaps in defined.items()}


def _check_approximate(duel: Duel) -> None:
    if not duel.has_t_limits:
        name = duel.contest.request.criteria.score.scale.name
        raise InputError(
            f"{spelled('approximate')} follows t limits on a mean gain, and this comparison by {name} has none. "
            "Leave it out."
        )


def _t_limits(duel: Duel, overall: Limits, by_slice: Mapping[Slice, Limits]) -> dict[str | None, Interval]:
    """Those that exist, as a `Gate` holds them."""
    if not duel.has_t_limits:
        return {}
    found: dict[str | None, Interval] = {}
    for where, limits in [(None, overall), *by_slice.items()]:
        interval = duel.t_limits(limits, where)
        if interval is not None:
            found[None if where is None else str(where.label)] = interval
    return found


def _comparison(duel: Duel, gate: Gate, overall: Limits, by_slice: dict[Any, Limits]) -> Comparison:
    table, tolerance = duel.selection.table, duel.contest.settings.tolerance or 0.0
    certificates = (*overall, *(certificate for pair in by_slice.values() for certificate in pair))
    gain, decided = gain_of(*overall, tolerance, gate), outline(certificates, gate)
    leads = duel.leads()
    units = Flipped([], [], has_ids=False) if leads is None else flipped(duel.selection, leads[0])
    more = None
    if leads is not None and duel.is_of_means and gain.guaranteed_verdict == "undecided":
        more = more_units(leads, overall, tolerance)
    outputs = duel.selection.outputs
    return Comparison(
        **vars(gain),
        baseline=table.names[duel.baseline],
        challenger=table.names[duel.challenger],
        tolerance=tolerance,
        passed=decided["passed"],
        slices={label: gain_of(*pair, tolerance, gate) for label, pair in by_slice.items()},
        failed_slices=[label for label in by_slice if str(label) in decided["failed_slices"]],
        won=units.won,
        lost=units.lost,
        more_examples=more,
        certificate=overall[0],
        certificates=certificates,
        _scale=duel.contest.request.criteria.score.scale,
        _gate=gate,
        _has_ids=units.has_ids,
        _has_estimate=duel.is_of_means,
        _others=_others(duel),
        _notes=(*_judge_notes(duel, overall[0]), *table.notes),
        _like=table.like,
        _certifying_rows=None if outputs is None else certifying_rows(outputs),
    )


def _judge_notes(duel: Duel, lower: Certificate) -> list[str]:
    if not isinstance(duel.contest, JudgeContest):
        return []
    return list(judge_notes(duel.contest, [duel.baseline, duel.challenger], lower))


def _others(duel: Duel) -> list[tuple[str, float]]:
    """The other challengers with their observed scores, the best first."""
    contest = duel.contest
    scale = contest.request.criteria.score.scale
    ranking = np.argsort(contest.observed, kind="stable")[:_OTHERS_SHOWN].tolist()
    ranking = [position for position in ranking if not np.isnan(contest.observed[position])]
    others = [position for position in ranking if position not in (duel.baseline, duel.challenger)]
    return [(contest.subject(other), float(scale.value(contest.observed[other]))) for other in others]
