"""Further claims about a pick: against a baseline, on each slice, and who else could be the best.

Each function takes the pick's own finding as a pattern, and spends `fraction` of the call's failure probability.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from riskcert.bounds import comparison
from riskcert.certificate import Call, Finding, Limit, Measurement, Scale
from riskcert.data.loss_table import LossTable
from riskcert.selection import folds, paired
from riskcert.selection.candidates import ScoredCandidates
from riskcert.selection.claims import ONLY_TWO_VALUES, in_slice, name_of, paired_assumptions
from riskcert.selection.picks import Pick
from riskcert.selection.settings import ANYTIME_RULE, VARIANCE_RULES, Settings

# By the single pick's rule: the rule that counts the unbeaten, and its test.
_PAIRED_TESTS = {
    "occam_binomial": ("unbeaten_by_sign_test", comparison.sign_test_lead),
    ANYTIME_RULE: ("unbeaten_anytime", comparison.anytime_lead),
}


def _rule_for_all(pick: Pick) -> str:
    """The pick's rule, in the form that holds for all candidates at once, however this one was chosen."""
    return pick.rule.removeprefix("drawn_")


def improvement(
    pick: Pick,
    finding: Finding,
    candidates: ScoredCandidates,
    settings: Settings,
    place: int,
    call: Call,
    fraction: float,
) -> Finding:
    if not call.recipe.paired:
        return _unpaired_improvement(pick, finding, candidates.table, place, call, fraction)
    return paired.improvement(
        call,
        fraction,
        candidates.table,
        finding,
        pick=pick.weights if pick.position is None else pick.position,
        baseline=place,
        log_prior=candidates.log_prior(),
        seed=settings.seed,
        anytime=settings.anytime,
        macro=settings.macro is not None,
        evidence=finding.evidence,
    )


def _unpaired_improvement(
    pick: Pick, finding: Finding, table: LossTable, place: int, call: Call, fraction: float
) -> Finding:
    """For replaying the first release's form: the harm from above, and the gain from below."""
    (gain,), (harm,) = folds.gains_and_harms(table, [place], for_references=False)
    rule, baseline, limits = _rule_for_all(pick), name_of(table.names, place), []
    if rule in VARIANCE_RULES.values():
        # Gains and harms lie near 0, where the kl bound is already sensitive to their size.
        rule = "pac_bayes_kl" if pick.position is None else "occam_kl"
    for name, side, sums in (("harm", "worse", harm), ("no_gain", "better", table.n - gain)):
        call.share(event := f"where the pick is {side} than the baseline", fraction / 2)
        limits.append(Limit(pick.on(table.n, sums, binary=table.binary), event, rule, name))
    width = abs(finding.scale.at_one - finding.scale.at_zero)
    return replace(
        finding,
        scale=Scale(f"the improvement over {baseline}", 0.0, -width, finding.scale.percent),
        limits=[*limits, Limit({"harm": "harm", "no_gain": "no_gain"}, rule="excess_loss")],
        shown=Measurement(table.n, pick.take(harm - gain) / table.n),
        assumptions=(*finding.assumptions, paired.NAMED_BASELINE),
        loss_range=(-1.0, 1.0),
        evidence={**finding.evidence, "baseline": baseline},
    )


def on_slices(pick: Pick, finding: Finding, table: LossTable, call: Call, fraction: float) -> dict[Any, Finding]:
    """The pick pays for its selection in every slice."""
    rule, found = _rule_for_all(pick), {}
    if rule == "stratified_mean":
        rule = call.default_rule()
    moments = folds.slice_moments(table) if table.slices and rule in VARIANCE_RULES.values() else {}
    for label, part in table.slices.items():
        call.share(event := f"the slice {label!r}", fraction / len(table.slices))
        measured = pick.on(part.n, part.sums, binary=part.binary, moments=moments.get(label))
        found[label] = replace(in_slice(finding, table, label), limits=[Limit(measured, event, rule)])
    return found


def could_be_best(
    table: LossTable, finding: Finding, single_rule: str, call: Call, fraction: float
) -> tuple[Finding, list[int]]:
    """With the positions of those that no rival is shown to beat, best first. Only the true best's tests matter."""
    size, ranking = len(table.names), np.argsort(table.sums, kind="stable")
    # Testing against the leaders alone can only keep more candidates, and it bounds the work.
    rivals = ranking[: min(256 if table.binary else 64, max(8, 2_000_000 // size))]
    gain, harm = folds.gains_and_harms(table, rivals.tolist(), for_references=True)
    rule, lead = _PAIRED_TESTS.get(single_rule, ("unbeaten_by_kl", comparison.kl_lead))
    delta = call.share(event := "the set that holds the best candidate", fraction)
    # A candidate's harm against a rival is the rival's gain against it.
    leads = lead(gain=harm, harm=gain, n=table.n, delta=delta / max(size - 1, 1))
    strongest = leads.argmax(axis=0), np.arange(size)
    members = ranking[leads[strongest][ranking] <= 0].tolist()
    exact = [ONLY_TWO_VALUES] if single_rule == "occam_binomial" else []
    ties = "If several candidates are equally the best, the set need not hold them all."
    measured = Measurement(table.n, None, further={"gain": harm[strongest], "harm": gain[strongest]})
    shortlist = replace(
        finding,
        covers="set of candidates",
        subject="the truly best candidate",
        scale=Scale("candidates that could be the best"),
        limits=[Limit(measured, event, rule)],
        assumptions=(
            *(paired_assumptions(finding, table) if call.recipe.paired else finding.assumptions),
            *exact,
            ties,
        ),
        loss_range=(1.0, float(size)),
        evidence={**finding.evidence, "members": [str(table.names[i]) for i in members]},
    )
    return shortlist, members


def without_baseline(shortlist: Finding, improvement: Finding, table: LossTable, baseline: int) -> Finding:
    """A baseline that some candidate is shown to improve on is not the best, whatever the shortlist's own tests say."""
    (last,), measured = shortlist.limits, shortlist.measured
    measured = replace(measured, further={**measured.further, "beaten": baseline, "excess": "excess"})
    members = [name for name in shortlist.evidence["members"] if name != str(table.names[baseline])]
    return replace(
        shortlist,
        limits=[replace(improvement.limits[0], name="excess"), replace(last, of=measured)],
        shown=measured,
        assumptions=(*shortlist.assumptions, *improvement.assumptions),
        evidence={**shortlist.evidence, "members": members},
    )
