"""From a table of losses to a verdict: share out delta, and take both limits overall and on each slice."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from riskcert.certificate import Call, Certificate, Finding
from riskcert.comparison.result import Comparison, gain_of, outline
from riskcert.data.loss_table import LossTable
from riskcert.priors.listed import ListedPrior
from riskcert.scores import gaps
from riskcert.scores.gaps import NOISE, Lead
from riskcert.selection import claims, questions
from riskcert.selection.selecting import Selection
from riskcert.selection.settings import Settings
from riskcert.selection.table_contest import TableContest

LOWER_SHARE = 0.8  # overall. On a slice it goes to the upper limit, which is the one that can fail the gate.
_MOST_IDS = 10_000
_OTHERS_SHOWN = 200


class Leads(NamedTuple):
    """The challenger's lead, for the lower limit; and the baseline's, for the upper one. Gaps count against each."""

    challenger: Lead
    baseline: Lead


def compared(table: LossTable, settings: Settings, prior: ListedPrior, *, call: Call | None = None) -> Comparison:
    """A replay gives the `call` with its recorded recipe."""
    request = claims.request_on(table, prior, settings, call or Call(settings.confidence_level), "comparison")
    contest = TableContest(request, table, prior)
    baseline = contest.baseline
    assert baseline is not None
    challenger = questions.best_challenger(contest.observed, np.zeros(len(table.names)), baseline)
    whole = Leads(contest.lead(challenger, baseline), contest.lead(baseline, challenger))

    slices = [where for cut in request.cuts for where in cut]
    for_slices = settings.comparison_share if slices else 0.0
    like = replace(
        questions.about(contest, challenger),
        n_candidates=prior.size - 1,
        evidence=Selection(table, prior, contest).record(),
    )
    listed = [str(where.label) for where in slices]
    lower, upper = _both_limits(contest, like, whole, 1 - for_slices, LOWER_SHARE, "", {"slices": listed})
    by_slice = {}
    for where in slices:
        own = Leads(contest.lead(challenger, baseline, where), contest.lead(baseline, challenger, where))
        about, share = questions.in_slice(like, where), for_slices / len(slices)
        by_slice[where.label] = _both_limits(contest, about, own, share, 1 - LOWER_SHARE, f" in {where.event}", {})
    return _comparison(contest, challenger, whole, (lower, upper), by_slice)


def _both_limits(
    contest: TableContest,
    like: Finding,
    leads: Leads,
    fraction: float,
    for_lower: float,
    where: str,
    first: dict[str, Any],
) -> tuple[Certificate, Certificate]:
    """They spend `fraction` of delta together, the lower one `for_lower` of that. It records the evidence `first`."""
    certificates = []
    for side, lead, part in (("lower", leads.challenger, for_lower), ("upper", leads.baseline, 1 - for_lower)):
        event, is_upper = f"the {side} limit on the gain{where}", side == "upper"
        contest.call.share(event, fraction * part)
        terms = contest.request.terms(event, math.log(contest.prior.size - 1))
        finding = questions.gain(contest, like, gaps.limit_on(lead, terms), upper=is_upper)
        evidence = {**finding.evidence, **({} if is_upper else first), "counted": _counted(contest, lead, is_upper)}
        certificates.append(contest.call.issue(replace(finding, evidence=evidence)))
    return certificates[0], certificates[1]


def _counted(contest: TableContest, lead: Lead, is_baselines: bool) -> dict[str, Any]:
    """Both scores, and the challenger's wins and losses, as this limit counts the gaps."""
    scale = contest.request.criteria.score.scale
    own, other = scale.value(np.clip([lead.own_loss, lead.own_loss + lead.observed], 0, 1))
    wins, losses = (int(lead.totals[name].sum()) for name in ("wins", "losses"))
    if is_baselines:
        own, other, wins, losses = other, own, losses, wins
    counted = {"challenger_score": own, "baseline_score": other, "wins": wins, "losses": losses}
    if contest.table.gaps and contest.call.recipe.counts_unknown:
        counted["unknown"] = int(lead.totals["unknown"].sum())
    return counted


def _comparison(
    contest: TableContest,
    challenger: int,
    whole: Leads,
    overall: tuple[Certificate, Certificate],
    by_slice: dict[Any, tuple[Certificate, Certificate]],
) -> Comparison:
    table, baseline, scale = contest.table, contest.baseline or 0, contest.request.criteria.score.scale
    certificates = (*overall, *(certificate for pair in by_slice.values() for certificate in pair))
    tolerance = contest.settings.tolerance or 0.0
    gain, decided = gain_of(*overall, tolerance), outline(certificates)
    won, lost, has_ids = _flipped(table, challenger, baseline)
    ranking = np.argsort(contest.observed, kind="stable")[:_OTHERS_SHOWN].tolist()
    others = [position for position in ranking if position not in (baseline, challenger)]
    return Comparison(
        **vars(gain),
        baseline=table.names[baseline],
        challenger=table.names[challenger],
        tolerance=tolerance,
        passed=decided["passed"],
        slices={label: gain_of(*pair, tolerance) for label, pair in by_slice.items()},
        failed_slices=[label for label in by_slice if str(label) in decided["failed_slices"]],
        won=won,
        lost=lost,
        more_examples=_more_examples(whole, overall, tolerance) if gain.verdict == "undecided" else None,
        certificate=overall[0],
        certificates=certificates,
        _scale=scale,
        _has_ids=has_ids,
        _others=[(contest.subject(other), float(scale.value(contest.observed[other]))) for other in others],
        _notes=table.notes,
        _like=table.like,
    )


class _Largest:
    """The ids of the units on which one side led by the most, kept while a table streams past."""

    def __init__(self) -> None:
        self.sizes = np.empty(0)
        self.ids = np.empty(0, object)

    def add(self, leads: Any, ids: Any) -> None:
        is_ahead = leads > NOISE
        sizes = np.concatenate([self.sizes, leads[is_ahead]])
        kept = np.argsort(-sizes.round(9), kind="stable")[:_MOST_IDS]
        self.sizes = sizes[kept]
        self.ids = np.concatenate([self.ids, ids[is_ahead].astype(object)])[kept]

    def shown(self) -> list[Any]:
        from riskcert.readers.rows import JOINT  # only here, so that `select` on plain arrays needs no polars

        return [each.replace(JOINT, "/") if isinstance(each, str) else each for each in self.ids.tolist()]


def _flipped(table: LossTable, challenger: int, baseline: int) -> tuple[list[Any], list[Any], bool]:
    """The ids of the wins and of the losses, the largest first, and whether they are more than row numbers."""
    won, lost = _Largest(), _Largest()
    top, has_ids = 0, False
    for block in table.blocks(labelled=True):
        has_ids = block.ids is not None
        ids = block.ids if has_ids else top + np.arange(len(block.losses))
        top += len(block.losses)
        won.add(gaps.leads(block, [challenger], [baseline])[:, 0], ids)
        lost.add(gaps.leads(block, [baseline], [challenger])[:, 0], ids)
    return won.shown(), lost.shown(), has_ids


def _more_examples(leads: Leads, limits: tuple[Certificate, Certificate], tolerance: float) -> int | None:
    """How many more units would bring either limit past its mark, if the rates stayed as they were observed."""
    needed = min(_units_needed(leads.challenger, limits[0], tolerance), _units_needed(leads.baseline, limits[1], 0))
    if needed == math.inf:
        return None
    more = max(math.ceil(needed) - limits[0].n_examples, 1)
    step = 10 ** max(len(str(more)) - 2, 0)
    return math.ceil(more / step) * step


def _units_needed(lead: Lead, certificate: Certificate, slack: float) -> float:
    n = certificate.n_examples
    room = lead.observed + slack / abs(certificate.claim.scale.at_one)
    if room <= NOISE:
        return math.inf
    # A margin goes like sqrt(a / n + (b / n)^2): the limit for a large n, and that for no disagreement at all.
    mean_squares = (lead.totals["gain_squares"] + lead.totals["harm_squares"]) / lead.sizes
    variance = n * np.mean(np.maximum(mean_squares - lead.net**2, 0) / lead.sizes)
    level = certificate.steps[-1].delta / (certificate.claim.n_candidates or 1)
    b = -math.log(level)
    # The exact limit tends to the normal one, and the others to Chernoff's.
    is_exact = certificate.steps[-1].rule == "exact_excess"
    a = (ndtri(level) ** 2 if is_exact else 2 * b + 2) * variance / len(lead.sizes)
    # It is scaled to the margin at hand, unless the range has cut that short.
    ratio = max((lead.observed + certificate.bound) / math.sqrt(a / n + (b / n) ** 2), 0.85)
    aim = (room / ratio) ** 2
    return float((a + math.sqrt(a**2 + 4 * b**2 * aim)) / (2 * aim))
