"""Who could be the best? Those that no rival is shown to beat. Only the tests of the truly best one matter."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from riskcert.bounds import comparison
from riskcert.certificate import Finding, Limit, Measurement, Scale
from riskcert.certificate.rules.dirichlet import beats
from riskcert.checks import Floats, Indices
from riskcert.data.histogram import EMPTY, MOST_LEVELS, Histogram
from riskcert.data.loss_table import LossTable
from riskcert.scores import Derivation, gaps
from riskcert.scores.score import IMPROVEMENT
from riskcert.scores.terms import ANYTIME_RULE, DIRICHLET
from riskcert.selection import claims, questions
from riskcert.selection.contest import Contest
from riskcert.selection.picks import Pick
from riskcert.selection.shares import SHORTLIST_EVENT

_SIGN_TEST = "unbeaten_by_sign_test", comparison.sign_test_lead
_DIRICHLET_TEST = "unbeaten_by_dirichlet", comparison.dirichlet_lead
_KL_TEST = "unbeaten_by_kl", comparison.kl_lead
# By the rule for one candidate: the rule that counts the unbeaten, and its test on the sums of gains and harms.
_TESTS = {
    DIRICHLET: _DIRICHLET_TEST,
    "occam_binomial": _SIGN_TEST,
    ANYTIME_RULE: ("unbeaten_anytime", comparison.anytime_lead),
}
_MOST_TESTED = 128
_MOST_RECORDED_LEVELS = 16 * MOST_LEVELS
_TIES = "If several candidates are equally the best, the set need not hold them all."


class Shortlist(NamedTuple):
    """`members` are the positions of those that could be the best, the best observed first."""

    finding: Finding
    members: list[int]


class _Duels(NamedTuple):
    """For each candidate: its strongest rival, that rival's gain and harm, and by how much it passes the test."""

    rivals: Indices
    gain: Floats
    harm: Floats
    leads: Floats


def shortlist(contest: Contest, pick: Pick, improved: Finding | None) -> Shortlist:
    table = contest.loss_table()
    single_rule = contest.settings.single_rule(contest.call, table)
    # On results of 0 or 1, the Dirichlet test is the sign test.
    rule, test = _SIGN_TEST if single_rule == DIRICHLET and table.binary else _TESTS.get(single_rule, _KL_TEST)
    size, ranking = len(table.names), np.argsort(table.sums, kind="stable")
    delta = contest.call.shares[SHORTLIST_EVENT] / max(size - 1, 1)
    duels = _duels(table, ranking, test, delta)
    inputs: dict[str, Any] = {"gain": duels.gain, "harm": duels.harm}
    is_out = duels.leads > 0
    if (rule, test) == _DIRICHLET_TEST:
        beaten = _beaten_by_histograms(table, duels, delta)
        inputs |= _as_inputs(beaten)
        is_out[list(beaten)] = True
    members = ranking[~is_out[ranking]].tolist()

    measured, like = Measurement(table.n, None, further=inputs), questions.about(contest, pick.position)
    assumptions = (*claims.paired_assumptions(like, contest.request.gaps), *contest.assumptions(single_rule), _TIES)
    finding = replace(
        like,
        role="shortlist",
        covers="set of candidates",
        subject="the truly best candidate",
        scale=Scale("candidates that could be the best"),
        limits=[Limit(measured, SHORTLIST_EVENT, rule)],
        shown=measured,
        assumptions=assumptions,
        loss_range=(1.0, float(size)),
    )
    baseline = contest.baseline
    if baseline is not None and improved is not None and baseline in members and _shows_a_gain(contest, improved):
        finding = _without_baseline(finding, improved, baseline)
        members.remove(baseline)
    evidence = {**finding.evidence, "members": [str(contest.names[position]) for position in members]}
    return Shortlist(replace(finding, evidence=evidence), members)


def _duels(table: LossTable, ranking: Indices, test: Any, delta: float) -> _Duels:
    # Testing against the leaders alone can only keep more candidates, and it bounds the work.
    rivals = ranking[: min(256 if table.binary else 64, max(8, 2_000_000 // len(ranking)))]
    # A candidate's harm against a rival is the rival's gain against it.
    harm, gain = gaps.gains_and_harms(table, rivals.tolist(), for_references=True)
    leads = test(gain=gain, harm=harm, n=table.n, delta=delta)
    strongest = leads.argmax(axis=0), np.arange(len(ranking))
    return _Duels(rivals[strongest[0]], gain[strongest], harm[strongest], leads[strongest])


def _beaten_by_histograms(table: LossTable, duels: _Duels, delta: float) -> dict[int, Histogram]:
    """The sums make a weak test. Those that it nearly rules out get the full one, as far as a certificate has room."""
    in_doubt = np.flatnonzero((duels.leads <= 0) & (duels.gain > duels.harm))
    tested = in_doubt[np.argsort(-duels.leads[in_doubt], kind="stable")[:_MOST_TESTED]]
    histograms = [EMPTY] * len(tested)
    for block in table.blocks() if len(tested) else ():
        leads = gaps.leads(block, duels.rivals[tested], tested)
        histograms = [so_far + gaps.histogram_of(lead) for so_far, lead in zip(histograms, leads.T, strict=True)]
    beaten, room = {}, _MOST_RECORDED_LEVELS
    for position, histogram in zip(tested.tolist(), histograms, strict=True):
        gain, harm = duels.gain[position], duels.harm[position]
        if len(histogram.values) <= room and beats(histogram.inputs, gain, harm, table.n, delta):
            beaten[position] = histogram
            room -= len(histogram.values)
    return beaten


def _as_inputs(beaten: dict[int, Histogram]) -> dict[str, Any]:
    """A step's inputs are flat lists, so the histograms stand end to end."""
    histograms = [EMPTY, *beaten.values()]
    return {
        "tested": list(beaten),
        "levels": [len(each.values) for each in beaten.values()],
        "roundings": [each.rounding for each in beaten.values()],
        "values": np.concatenate([each.values for each in histograms]),
        "counts": np.concatenate([each.counts for each in histograms]),
    }


def _shows_a_gain(contest: Contest, improved: Finding) -> bool:
    """The first step of every improvement limits a difference of mean losses, whose sign is that of the score's."""
    assert improved.limits[0].event == IMPROVEMENT
    return Derivation.of(improved.limits[0]).bound(contest.call) < 0


def _without_baseline(finding: Finding, improved: Finding, baseline: int) -> Finding:
    """A baseline that some candidate is shown to improve on is not the best, whatever the shortlist's own tests say."""
    (tests,), measured = finding.limits, finding.measured
    measured = replace(measured, further={**measured.further, "beaten": baseline, "excess": "excess"})
    return replace(
        finding,
        limits=[replace(improved.limits[0], name="excess"), replace(tests, of=measured)],
        assumptions=(*finding.assumptions, *improved.assumptions),
    )
