"""The migration for selections of riskcert 0.1.0 and 0.2.0: today's parts, put together as those releases had them."""

from collections.abc import Sequence
from dataclasses import replace

from riskcert.certificate import Call, Certificate, Finding, Limit, Measurement, Scale, recipe, wording
from riskcert.data.entries import position_of
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError
from riskcert.priors.listed import ListedPrior
from riskcert.scores import gaps
from riskcert.selection import claims, prediction_table, questions
from riskcert.selection.chooser import Answers, choose, set_shares_aside
from riskcert.selection.contest import Request
from riskcert.selection.output_contest import OutputContest
from riskcert.selection.parts import Part
from riskcert.selection.picks import Pick
from riskcert.selection.requirement import Requirement
from riskcert.selection.selecting import Selection
from riskcert.selection.settings import VARIANCE_RULES, Settings
from riskcert.selection.shares import Plan
from riskcert.selection.shortlist import Shortlist, shortlist
from riskcert.selection.table_contest import TableContest

_LAST_OLD_WORDING = 2
_WORSE, _BETTER = "where the pick is worse than the baseline", "where the pick is better than the baseline"


def as_worded(table: LossTable, used: recipe.Recipe) -> LossTable:
    """Results that are read today say more about their population than the older claims did."""
    if used.wording > _LAST_OLD_WORDING:
        return table
    assumptions = tuple(text for text in table.assumptions if not text.startswith(wording.MIX))
    return replace(table, like="these", assumptions=assumptions)


def replay(
    certificate: Certificate, table: LossTable, prior: ListedPrior, settings: Settings, call: Call, beta: float | None
) -> tuple[Certificate, ...]:
    if prediction_table.asks_for_scores(settings):
        selection = _by_score(certificate, table, prior, settings, call)
        return selection.issue(choose(selection.contest))
    # Accuracy was always taken from the table's own results.
    request = claims.request_on(table, prior, replace(settings, scoring=None), call)
    if not call.recipe.paired:
        contest = _Unpaired(request, table, prior, beta)
        return Selection(table, prior, contest).issue(_unpaired_answers(contest))
    selection = Selection(table, prior, TableContest(request, table, prior, beta))
    requirements = [_as_read(Requirement.parse(text), call.recipe) for text in settings.require]
    return selection.issue(choose(selection.contest, selection.screens(requirements)))


def _as_read(wanted: Requirement, used: recipe.Recipe) -> Requirement:
    """A plain threshold below 1 was rightly taken for a fraction, without a question."""
    scoring = wanted.scoring
    if used.wording > _LAST_OLD_WORDING or scoring.threshold_written != "plain" or (scoring.threshold or 0) >= 1:
        return wanted
    return replace(wanted, scoring=replace(scoring, threshold_written=None))


class _OnlySlices(Request):
    """A selection by a score made no claim on the rates that a threshold does not limit."""

    @property
    def further_parts(self) -> list[Part]:
        slices = [where for cut in self.cuts for where in cut]
        return [replace(Part.of(self.criteria.score, where), fraction=1 / len(slices)) for where in slices]


class _OwnBounds(OutputContest):
    """It gave every score the bound of one candidate's own rows, and had no random pick."""

    @property
    def random_share(self) -> float:
        return 0.0

    def plan(self) -> Plan:
        """A threshold's weight was set against the pick and the slices together."""
        plan = super().plan()
        for_pick = 1 - self.settings.comparison_share if plan.further else 1
        return replace(plan, threshold_weight=plan.threshold_weight / for_pick)


def _by_score(
    certificate: Certificate, table: LossTable, prior: ListedPrior, settings: Settings, call: Call
) -> Selection:
    rows = prediction_table.Predictions.of(table)
    if rows is None:
        raise prediction_table.not_predictions(settings)
    # Ties were broken in another way, and any candidate's bound holds. The user's seed was not used.
    recorded = certificate.evidence.get("pick")
    pick = next((name for name in table.names if str(name) == recorded), settings.pick)
    request, entrants, table = rows.entered(prior, replace(settings, pick=pick, seed=None), call)
    contest = _OwnBounds(_OnlySlices(**vars(request)), table.names, entrants)
    return Selection(table, prior, contest, contest)


class _Unpaired(TableContest):
    """The first release limited an improvement's harm and its gain separately."""

    def plan(self) -> Plan:
        return replace(super().plan(), gap={_WORSE: 0.5, _BETTER: 0.5})


def _unpaired_answers(contest: _Unpaired) -> Answers:
    settings, could_be_best = contest.settings, None
    set_shares_aside(contest)
    picks = contest.picks(None if settings.pick is None else position_of(settings.pick, contest.names, "pick"))
    headlines = [questions.headline(contest, pick) for pick in picks]
    if settings.could_be_best:
        finding, members = shortlist(contest, picks[0], None)
        kept = [text for text in finding.assumptions if text != claims.GAPS_AGAINST]
        could_be_best = Shortlist(replace(finding, assumptions=kept), members)
    return Answers(
        picks,
        headlines,
        improvement=None if contest.baseline is None else _unpaired_improvement(contest, picks[0], headlines[0]),
        shortlist=could_be_best,
        further=questions.further(contest, picks[0]),
    )


def _unpaired_improvement(contest: _Unpaired, pick: Pick, like: Finding) -> Finding:
    """The harm from above, and the gain from below."""
    table, place = contest.table, contest.baseline or 0
    (gain,), (harm,) = gaps.gains_and_harms(table, [place], for_references=False)
    rule, baseline = pick.rule.removeprefix("drawn_"), contest.subject(place)
    if rule in VARIANCE_RULES.values():
        # Gains and harms lie near 0, where the kl bound is already sensitive to their size.
        rule = "pac_bayes_kl" if pick.position is None else "occam_kl"
    limits: Sequence[Limit] = [
        Limit(pick.on(table.n, harm, binary=table.binary), _WORSE, rule, "harm"),
        Limit(pick.on(table.n, table.n - gain, binary=table.binary), _BETTER, rule, "no_gain"),
        Limit({"harm": "harm", "no_gain": "no_gain"}, rule="excess_loss"),
    ]
    width = abs(like.scale.at_one - like.scale.at_zero)
    return replace(
        like,
        role="improvement",
        scale=Scale(f"the improvement over {baseline}", 0.0, -width, like.scale.percent),
        limits=limits,
        shown=Measurement(table.n, pick.take(harm - gain) / table.n),
        assumptions=(*like.assumptions, claims.NAMED_BASELINE),
        loss_range=(-1.0, 1.0),
        evidence={**like.evidence, "baseline": baseline},
    )


def misread_limit(certificate: Certificate) -> str | None:
    """Why an earlier release may have called a limit met that is not."""
    if recipe.recorded(certificate.evidence).wording > _LAST_OLD_WORDING:
        return None
    for text in certificate.evidence["selection"]["settings"].get("require", ()):
        if text.rstrip().endswith("%") and not _is_about_fractions(text):
            return f"It read the percentage in the limit {text!r} as a fraction, although its range is not 0 to 1."
    return None


def _is_about_fractions(limit: str) -> bool:
    try:
        return Requirement.parse(limit).scoring.value_range == (0, 1)
    except InputError:
        # Earlier releases took a percentage in any range, and most ranges now allow none.
        return False


def misreading(certificate: Certificate, redone: Certificate, table: LossTable) -> str | None:
    """Why a certificate of an earlier release may no longer follow from its data."""
    if wording.ONE_LABEL in redone.claim.assumptions and wording.ONE_LABEL not in certificate.claim.assumptions:
        return "It took labels that differ only in case or spacing for different ones."
    losers = {"improvement": "its baseline", "shortlist": "the candidates that it rules out"}
    loser = losers.get(certificate.facts.role)
    if loser is None or not table.gaps or recipe.recorded(certificate.evidence).paired:
        return None
    return f"It counted the gaps (missing results) of {loser} as the worst value, which favours the claim."
