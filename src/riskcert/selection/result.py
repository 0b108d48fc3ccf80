"""The result of a selection."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Certificate
from riskcert.checks import Floats, whole
from riskcert.data.loss_table import LossTable
from riskcert.data.seeds import RandomState, resolve_seed, stream
from riskcert.posteriors import objective
from riskcert.report import Candidates, Content, Curve, Result, view
from riskcert.report.diagnostics import CertifyingRows
from riskcert.report.markdown import render_markdown
from riskcert.report.verdict import Verdict
from riskcert.scores.units import Mask
from riskcert.selection import gate, notes
from riskcert.selection.candidates import ScoredCandidates
from riskcert.selection.chooser import Answers, meeting_target
from riskcert.selection.contest import Contest
from riskcert.selection.judge_contest import JudgeContest
from riskcert.selection.judge_notes import judge_notes, unlabelled_slice_notes
from riskcert.selection.picks import Pick, candidate_bounds, gibbs_pick
from riskcert.selection.requirement import Requirement
from riskcert.selection.score_notes import certifying_rows, idle_notes, rates_note, score_notes
from riskcert.selection.screen import Screen
from riskcert.selection.selecting import Selection
from riskcert.selection.settings import VARIANCE_RULES, Settings
from riskcert.selection.table_contest import TableContest


@dataclass(frozen=True, eq=False, repr=False)
class Choice(Result):
    """A pick with its guarantee. All its certificates hold together at the stated confidence.

    It is true unless something is `unmet`, so ``assert riskcert.select(...)`` is the gate that ``--gate`` is.

    Attributes
    ----------
    best : the name, or column number, of the single pick; None under methods gibbs and slab, and if no candidate is
        shown to meet `require` and `tolerance`. The certificates are then about the one that comes closest.
    certificate : covers `best`; under gibbs and slab, the random pick.
    gibbs_certificate : covers `sample`. Under occam and draw, `sample` always gives `best`, and this is `certificate`.
    improvement : the certificate against the baseline, if one was named. A positive `guarantee` means better.
        If the pick is the baseline, it is about the best challenger.
    could_be_best : the candidates among which the truly best one is, best observed first, if asked for.
    slices : the certificate of the pick's headline score on each slice, if `by` was given.
    meets_target : whether the pick's guarantee meets `target_guarantee`, if one was given.
    limits : the certificate for each limit in `require`.
    unmet : the limits that are not shown to hold, with "baseline" for `tolerance` and "target" for the target.
    certificates : all of the call's certificates, `certificate` first.
    """

    best: Any
    certificate: Certificate
    gibbs_certificate: Certificate
    improvement: Certificate | None
    could_be_best: list[Any] | None
    slices: Mapping[Any, Certificate]
    meets_target: bool | None
    limits: Mapping[str, Certificate]
    unmet: list[str]
    certificates: tuple[Certificate, ...]
    _candidates: ScoredCandidates | Candidates  # A table of losses works out its figures only if they are shown.
    _pick: Pick
    _random_pick: Pick
    _columns: Mapping[str, Any]
    _notes: tuple[str, ...]
    _verdict: Verdict | None
    _certifying_rows: CertifyingRows | None

    def __bool__(self) -> bool:
        return not self.unmet

    @property
    def names(self) -> Sequence[Any]:
        """The candidates, in the order of `posterior`."""
        return self._candidates.names

    @property
    def posterior(self) -> Floats:
        """The weights of the random pick."""
        return self._random_pick.weights

    @property
    def threshold(self) -> float | None:
        """Under a limit such as `min_precision`, the least score of `best` that counts as positive; otherwise None."""
        return self.certificate.evidence.get("threshold")

    @property
    def beta(self) -> float | None:
        """The Gibbs parameter, which multiplies the mean loss; None if the posterior is not a Gibbs distribution."""
        return self._random_pick.detail.get("beta")

    def sample(self, size: int = 1, random_state: RandomState = None) -> NDArray[Any]:
        """Names drawn from the posterior. `gibbs_certificate` covers using a fresh draw for each new example.

        Under a limit such as `max_miss_rate`, each comes with its own of ``gibbs_certificate.evidence["thresholds"]``.
        """
        size = whole("size", int(size) if isinstance(size, bool) else size, 0)
        drawn = stream(resolve_seed(random_state), "sample").choice(len(self.names), size, p=self.posterior)
        return drawn if isinstance(self.names, range) else np.fromiter(self.names, object)[drawn]

    def to_markdown(self, *, details: bool = False) -> str:
        """The pick, its guarantee and the leading candidates as GitHub-flavoured Markdown, for a pull request."""
        return render_markdown(self._content(detailed=False), details=details)

    def _failure(self) -> str | None:
        return gate.failure(self.certificates, self.unmet) if self.unmet else None

    def _certificates(self) -> tuple[Certificate, ...]:
        return self.certificates

    def _content(self, *, detailed: bool) -> Content:
        pick, candidates, said, curve = self._pick, self._candidates, self._notes, None
        if isinstance(candidates, ScoredCandidates):
            said = (*notes.pick_notes(pick, self.certificate, candidates), *said)
            bounds = self._candidate_bounds(candidates) if detailed else None
            curve = self._curve(candidates) if detailed else None
            candidates = Candidates(self.names, candidates.means, bounds)
        return Content(
            title="Certified selection",
            certificates=self.certificates,
            notes=said,
            margin=view.margin_parts(
                self.certificate, pick.localised.unshared if pick.localised else None, self._certifying_rows
            ),
            candidates=replace(
                candidates,
                weights=self.posterior if self._random_pick.position is None else None,
                pick=None if self.best is None else pick.position,
                extra={**candidates.extra, **self._columns},
            ),
            curve=curve,
            verdict=self._verdict,
            unasked=(self.gibbs_certificate,) if pick is not self._random_pick else (),
            tested=self._certifying_rows,
            idle_notes=idle_notes(said),
            leads_with_pick=self.best is not None and len(self.names) > 1,
            target_outcome=self._target_outcome(),
        )

    def _target_outcome(self) -> str:
        """A verdict on limits covers the target too."""
        if self.meets_target is None or self._verdict is not None:
            return ""
        return "The target is met." if self.meets_target else "The target is not shown to be met."

    def _candidate_bounds(self, candidates: ScoredCandidates) -> Floats | None:
        if self._pick.position is None:
            return None
        if self._pick.rivals is not None:
            return self._pick.rivals.bounds
        if self._pick.localised or "pool_size" in self._pick.detail:
            return np.where(self._pick.weights > 0, self.certificate.bound, np.nan)
        return candidate_bounds(candidates, self._pick.rule, self.certificate.steps[-1].delta)

    def _curve(self, candidates: ScoredCandidates) -> Curve | None:
        if self.beta is None:
            return None
        rule, delta, n = self._random_pick.rule, self.gibbs_certificate.steps[-1].delta, candidates.n
        betas = np.union1d(np.geomspace(1, max(10 * n, 3 * self.beta), 120), [self.beta])
        if rule in VARIANCE_RULES.values():
            values = [gibbs_pick(candidates, rule, delta, beta).measured.bound(rule, delta) for beta in betas]
        else:
            bound = objective(rule, n, delta)
            values = [bound(point.empirical_loss, point.kl) for point in map(candidates.pooled.at, betas)]
        return Curve(betas, np.minimum(values, 1), self.beta)


def choice_of(selection: Selection, answers: Answers, screens: Sequence[Screen], costs: Floats | None) -> Choice:
    contest, settings, names = selection.contest, selection.contest.settings, selection.table.names
    certificates, pick = selection.issue(answers), answers.picks[0]
    unmet = gate.unmet(certificates)
    has_pick = pick.position is not None and not (unmet and settings.has_limits)
    further = [each for each in certificates if each.facts.role == "further"]
    slices = {
        part.slice.label: certificate
        for part, certificate in zip(answers.further, further, strict=True)
        if part.slice is not None and part.score is contest.request.criteria.score
    }
    choice = Choice(
        best=names[pick.position or 0] if has_pick else None,
        certificate=certificates[0],
        gibbs_certificate=certificates[len(answers.picks) - 1],
        improvement=next((each for each in certificates if each.facts.role == "improvement"), None),
        could_be_best=answers.shortlist and [names[position] for position in answers.shortlist.members],
        slices=slices,
        meets_target=None if settings.target_guarantee is None else "target" not in unmet,
        limits=gate.requirements(certificates),
        unmet=unmet,
        certificates=certificates,
        _candidates=contest.candidates if isinstance(contest, TableContest) else contest.standings(answers.picks),
        _pick=pick,
        _random_pick=answers.picks[-1],
        _columns=_columns(len(names), answers, screens, costs),
        _notes=(),
        _verdict=gate.verdict(certificates, settings, _tested(contest, screens)) if settings.has_limits else None,
        _certifying_rows=None if selection.outputs is None else certifying_rows(selection.outputs),
    )
    said = (*_answer_notes(choice, selection), *_output_notes(choice, selection))
    return replace(choice, _notes=(*said, *_reading_notes(selection.table, screens), *_limit_notes(settings)))


def _columns(size: int, answers: Answers, screens: Sequence[Screen], costs: Floats | None) -> dict[str, Any]:
    columns: dict[str, Any] = {} if costs is None else {"cost": costs}
    if answers.shortlist is not None:
        columns["could be best"] = np.isin(np.arange(size), answers.shortlist.members)
    return columns | {screen.text: screen.met for screen in screens}


def _tested(contest: Contest, screens: Sequence[Screen]) -> dict[str, Mask]:
    """Who meets each demand on which all candidates were tested."""
    met = {screen.text: screen.met for screen in screens}
    if contest.settings.target_guarantee is not None and contest.settings.pick is None:
        met["target"] = meeting_target(contest)
    return met


def _answer_notes(choice: Choice, selection: Selection) -> Iterator[str]:
    contest, settings = selection.contest, selection.contest.settings
    if choice.meets_target is not None and not settings.has_limits:
        yield notes.target_note(choice.meets_target, settings, localised=choice._pick.localised is not None)
    if choice.improvement is not None and not (choice.unmet and settings.has_limits):
        members = choice.could_be_best
        is_beaten = members is not None and contest.names[contest.baseline or 0] not in members
        yield notes.improvement_note(choice.improvement, settings.tolerance, beaten=is_beaten)
    if choice.could_be_best is not None:
        yield notes.shortlist_note(choice.could_be_best)
    if isinstance(contest, JudgeContest):
        position = choice._pick.position or 0
        yield from judge_notes(contest, [position], choice.certificate)
        yield from unlabelled_slice_notes(contest, position)


def _output_notes(choice: Choice, selection: Selection) -> Iterator[str]:
    outputs, position = selection.outputs, choice._pick.position
    if outputs is None or position is None:
        return
    if outputs.criteria.limit is not None:
        rule = f"Predict {outputs.criteria.limit.positive!r} where that column is at least {choice.threshold!r}."
        yield f"{rule} {rates_note(outputs, position)}"
    if selection.contest.settings.macro is None:  # These figures pool the rows.
        yield from score_notes(outputs, position, choice.certificates)


def _reading_notes(table: LossTable, screens: Sequence[Screen]) -> tuple[str, ...]:
    if not table.unused_columns:
        return table.notes
    from riskcert.readers.columns import also_using  # It is imported late, so that plain arrays need no polars.

    return also_using(table, [screen.table for screen in screens]).notes


def _limit_notes(settings: Settings) -> list[str]:
    columns = dict.fromkeys(repr(Requirement.parse(text).column) for text in settings.require)
    return [f"Read for the limits: {', '.join(columns)}."] if columns else []
