"""What a reader should be told beside the guarantee: ties, targets, and comparisons in words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from riskcert.certificate import Certificate, Scale, wording
from riskcert.report import view
from riskcert.selection.candidates import ScoredCandidates
from riskcert.selection.claims import name_of
from riskcert.selection.picks import Pick
from riskcert.selection.settings import Settings

_WIDE_MARGIN = 0.15  # of the range
_MEMBERS_SHOWN = 20


def some_names(names: Sequence[Any], total: int, shown: int = 4) -> str:
    return ", ".join(map(str, names[:shown])) + (f" and {total - shown:,} more" if total > shown else "")


def pick_notes(pick: Pick, certificate: Certificate, candidates: ScoredCandidates) -> Iterator[str]:
    yield from _standing_notes(pick, certificate.claim.scale, candidates)
    prior = candidates.prior
    if pick.detail.get("pool_size", 1) > 1:
        yield f"The pick was drawn at random from the best {pick.detail['pool_size']:,}."
    if pick.localised and prior.size > 1:
        if pick.rivals is None:
            yield "The pick was drawn at random, with the better candidates far more likely."
        if not certificate.vacuous:
            yield paid_note(pick.localised.paid_for, prior.size)
    log_listed = 0.0 if prior.stated is None else prior.log_listed - prior.log_scale
    if log_listed < -1e-6:
        yield (
            f"The listed candidates hold {np.exp(log_listed):.3g} of the prior's mass. If there are no "
            "others, weights that add up to 1 give a tighter guarantee."
        )
    if certificate.confidence_level < 0.5:
        yield "At so low a confidence the guarantee may well be wrong. The usual 5% risk is a confidence level of 0.95."
    yield from _weakness_notes(pick, certificate, candidates)


def _standing_notes(pick: Pick, scale: Scale, candidates: ScoredCandidates) -> Iterator[str]:
    """Who ties with the pick, and who did better."""
    means = candidates.means
    leader = int(np.argmin(means))
    shown = leader if pick.position is None else pick.position
    tied = np.flatnonzero(np.abs(means - means[shown]) <= 1e-12 * means[shown])
    if len(tied) > 1:
        names = some_names([name_of(candidates.names, i) for i in tied[:4]], len(tied))
        yield f"Tied at an observed {wording.observed_figure(means[shown], scale)}: {names}."
    if leader not in tied:
        best = wording.observed_figure(means[leader], scale)
        yield f"The best observed result is another's: {name_of(candidates.names, leader)}, at {best}."


def _weakness_notes(pick: Pick, certificate: Certificate, candidates: ScoredCandidates) -> Iterator[str]:
    """Why the guarantee says little, if it does."""
    observed, unit = pick.measured.loss, view.unit(certificate)
    is_wide = observed < 1 and (certificate.vacuous or certificate.bound - observed > _WIDE_MARGIN)
    if pick.measured.divergence == np.inf:
        yield "The prior gives the pick no weight, so nothing can be guaranteed for it."
    elif is_wide and candidates.strata is not None:
        fewest = view.counted(min(part.n for part in candidates.table.slices.values()), unit)
        yield f"The margin is wide: the smallest part of the average has {fewest}, and weighs as much as any other."
    elif is_wide:
        yield (
            f"With only {certificate.n_examples:,}, there are too few {unit}s to guarantee much; "
            "`riskcert plan` tells how many would do."
        )


def paid_note(paid_for: float, size: int) -> str:
    about = max(round(float(f"{paid_for:.2g}") if paid_for >= 100 else paid_for), 1)
    if about < size:
        return f"Those far behind count less, so the {size:,} candidates widen the margin only as much as {about:,}."
    return f"All {size:,} candidates widen the margin in full, as the pick does not stand out among them."


def improvement_note(certificate: Certificate, tolerance: float | None = None, *, beaten: bool = False) -> str:
    """`beaten` says that another claim of the call has ruled the baseline out as the best."""
    note = _improvement_note(certificate, tolerance, beaten)
    threshold = certificate.evidence.get("baseline_threshold")
    return note if threshold is None else f"{note} The baseline's threshold is {threshold:.6g}."


def _improvement_note(certificate: Certificate, tolerance: float | None, beaten: bool) -> str:
    baseline, subject = certificate.evidence["baseline"], certificate.claim.subject
    is_picked = certificate.evidence.get("baseline_picked")
    opening = f"The pick is the baseline itself, {baseline}. " if is_picked else ""
    gain = certificate.guarantee
    is_within = tolerance is not None and gain >= -tolerance
    if beaten and gain <= 0 and not is_within:
        return f"{opening}The baseline, {baseline}, is shown not to be the best, but by no margin that is certified."
    if is_picked and subject == baseline:
        return f"{opening}It has no challenger that has both a score and some prior weight."

    within = ""
    if gain > 0:
        outcome = "is better"
    elif tolerance is None:
        outcome = "is not shown to be better"
    else:
        outcome = "is no worse" if is_within else "is not shown to be no worse"
        if tolerance:
            within = f", within a tolerance of {tolerance_figure(tolerance, certificate.claim.scale)}"
    if is_picked:
        return f"{opening}Its best challenger, {subject}, {outcome} than the baseline{within}."
    return f"The pick {outcome} than the baseline, {baseline}{within}."


def tolerance_figure(tolerance: float, scale: Scale) -> str:
    """As it was given, since it is no measurement."""
    if not scale.percent:
        return f"{tolerance:.12g}"
    return f"{100 * tolerance:.12g} point{'' if tolerance == 0.01 else 's'}"


def shortlist_note(members: Sequence[Any]) -> str:
    return f"Could be the best: {some_names(members, len(members), _MEMBERS_SHOWN)}."


def target_note(met: bool, settings: Settings, *, localised: bool = False) -> str:
    """Under a localised prior, another candidate can have a better guarantee than the pick."""
    target = f"the target of {settings.target_guarantee:g}"
    if met:
        return f"The pick is {'the cheapest candidate ' if settings.by_cost else ''}shown to meet {target}."
    if settings.pick is not None or localised:
        return f"The pick is not shown to meet {target}."
    return f"No candidate is shown to meet {target}; the pick is the one that comes closest."
