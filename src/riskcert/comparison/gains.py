"""From a table of losses to a verdict: share out delta, and take both limits overall and on each slice."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from riskcert.certificate import Call, Certificate, Finding
from riskcert.comparison.result import Comparison, gain_of, outline
from riskcert.data.entries import position_of
from riskcert.data.loss_table import LossTable
from riskcert.priors.listed import ListedPrior
from riskcert.selection import claims, paired
from riskcert.selection.candidates import ScoredCandidates
from riskcert.selection.picks import named_pick
from riskcert.selection.settings import Settings

LOWER_SHARE = 0.8  # overall. On a slice it goes to the upper limit, which is the one that can fail the gate.
_MOST_IDS = 10_000
_OTHERS_SHOWN = 200


def compared(table: LossTable, settings: Settings, prior: ListedPrior, *, call: Call | None = None) -> Comparison:
    """A replay gives the `call` with its recorded recipe."""
    call, names = call or Call(settings.confidence_level), table.names
    settings.check_against(table)
    candidates = ScoredCandidates(table, prior, macro=settings.macro is not None)
    baseline, prices = position_of(settings.baseline, names, "baseline"), np.full(len(names), math.log(prior.size - 1))
    challenger = paired.best_challenger(candidates.means, prices, baseline)
    pick = named_pick(candidates, call.default_rule(), challenger)
    record = claims.record(candidates, settings, [pick])
    record["selection"]["verdict"] = True
    like = replace(claims.finding_for(pick, candidates, settings, call, record), n_candidates=prior.size - 1)
    both = [paired.measure(table, challenger, baseline, reverse=reverse) for reverse in (False, True)]

    def limit(lead: paired.Lead, reverse: bool, fraction: float, about: Finding, where: str = "") -> Certificate:
        delta = call.share(event := f"the {'upper' if reverse else 'lower'} limit on the gain{where}", fraction)
        step = paired.limit_on(lead, prices[0], event, delta, anytime=settings.anytime, seed=settings.seed_in(call))
        # Reversed, the lead is the baseline's.
        order = slice(None, None, -1 if reverse else 1)
        scores = like.scale.value(np.clip(lead.mean(lead.scores), 0, 1))[order]
        counted = dict(zip(("challenger_score", "baseline_score"), scores, strict=True))
        counted |= zip(("wins", "losses"), lead.sums[4:].sum(axis=1).astype(int)[order], strict=True)
        if table.gaps and call.recipe.wording >= 3:  # earlier certificates counted these among the losses and ties
            counted["unknown"] = int(lead.unknown.sum())
        finding = paired.finding_for(step, about, table, baseline, settings.seed, reverse=reverse)
        return call.issue(replace(finding, evidence={**finding.evidence, "counted": counted}))

    labels = settings.slices_of(table)
    whole = [lead if settings.macro is not None else lead.pooled() for lead in both]
    share = 1 - settings.comparison_share if labels else 1.0
    listed = {**record, "slices": list(map(str, labels))}
    lower = limit(whole[0], False, share * LOWER_SHARE, replace(like, evidence=listed))
    upper = limit(whole[1], True, share * (1 - LOWER_SHARE), like)
    by_slice = {}
    for label, code in labels.items():
        each, about = settings.comparison_share / len(labels), claims.in_slice(like, table, label)
        by_slice[label] = [
            limit(lead.part(code), reverse, each * part, about, f" in the slice {label!r}")
            for lead, reverse, part in zip(both, (False, True), (1 - LOWER_SHARE, LOWER_SHARE), strict=True)
        ]

    certificates = (lower, upper, *(certificate for pair in by_slice.values() for certificate in pair))
    tolerance = settings.tolerance or 0.0
    gain, decided = gain_of(lower, upper, tolerance), outline(certificates)
    won, lost, has_ids = _flipped(table, challenger, baseline)
    ranking = np.argsort(candidates.means, kind="stable")[:_OTHERS_SHOWN].tolist()
    return Comparison(
        **vars(gain),
        baseline=names[baseline],
        challenger=names[challenger],
        tolerance=tolerance,
        passed=decided["passed"],
        slices={label: gain_of(low, high, tolerance) for label, (low, high) in by_slice.items()},
        failed_slices=[label for label in labels if str(label) in decided["failed_slices"]],
        won=won,
        lost=lost,
        more_examples=_more_examples(whole, (lower, upper), tolerance) if gain.verdict == "undecided" else None,
        certificate=lower,
        certificates=certificates,
        _scale=like.scale,
        _has_ids=has_ids,
        _others=[
            (claims.name_of(names, i), float(like.scale.value(candidates.means[i])))
            for i in ranking
            if i not in (baseline, challenger)
        ],
        _notes=table.notes,
        _like=table.like,
    )


def _flipped(table: LossTable, challenger: int, baseline: int) -> tuple[list[Any], list[Any], bool]:
    """The ids of the wins and of the losses, the largest first, and whether they are more than row numbers."""
    from riskcert.readers.rows import JOINT  # only here, so that `select` on plain arrays needs no polars

    sizes, ids, top, has_ids = [np.empty(0)] * 2, [np.empty(0, object)] * 2, 0, False
    for block in table.blocks(labelled=True):
        lead, has_ids = paired.leads(block, [challenger], [baseline])[:, 0], block.ids is not None
        lag = paired.leads(block, [baseline], [challenger])[:, 0]
        labels, top = top + np.arange(len(lead)) if block.ids is None else block.ids, top + len(lead)
        for side, size in enumerate((lead, lag)):
            moved = size > paired.NOISE
            so_far = np.concatenate([sizes[side], size[moved]])
            kept = np.argsort(-so_far.round(9), kind="stable")[:_MOST_IDS]
            sizes[side], ids[side] = so_far[kept], np.concatenate([ids[side], labels[moved].astype(object)])[kept]
    won, lost = ([x.replace(JOINT, "/") if isinstance(x, str) else x for x in side.tolist()] for side in ids)
    return won, lost, has_ids


def _more_examples(leads: list[paired.Lead], limits: tuple[Certificate, Certificate], tolerance: float) -> int | None:
    """How many more units would bring either limit past its mark, if the rates stayed as they were observed."""
    n, needed = limits[0].n_examples, math.inf
    for lead, certificate, slack in zip(leads, limits, (tolerance, 0), strict=True):
        room = lead.observed + slack / abs(certificate.claim.scale.at_one)
        if room <= paired.NOISE:
            continue
        # A margin goes like sqrt(a / n + (b / n)^2): the limit for a large n, and that for no disagreement at all.
        gain, harm, gain_squares, harm_squares = lead.sums[:4] / lead.sizes
        variance = n * np.mean(np.maximum(gain_squares + harm_squares - (gain - harm) ** 2, 0) / lead.sizes)
        level = certificate.steps[-1].delta / (certificate.claim.n_candidates or 1)
        b, is_exact = -math.log(level), certificate.steps[-1].rule == "exact_excess"
        # The exact limit tends to the normal one, and the others to Chernoff's.
        a = (ndtri(level) ** 2 if is_exact else 2 * b + 2) * variance / len(lead.sizes)
        # It is scaled to the margin at hand, unless the range has cut that short.
        ratio = max((lead.observed + certificate.bound) / math.sqrt(a / n + (b / n) ** 2), 0.85)
        aim = (room / ratio) ** 2
        needed = min(needed, (a + math.sqrt(a**2 + 4 * b**2 * aim)) / (2 * aim))
    if needed == math.inf:
        return None
    more = max(math.ceil(needed) - n, 1)
    step = 10 ** max(len(str(more)) - 2, 0)
    return -(-more // step) * step
