"""What the terminal, the page and the plots all show: which rows, in which order, with which figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Certificate, Scale, total_delta
from riskcert.certificate.rules import all_rules
from riskcert.certificate.wording import in_points, observed_figure, plain_number, printable, safe_figure, width_figure
from riskcert.checks import Floats
from riskcert.report.content import Candidates, Content, Curve
from riskcert.report.diagnostics import CertifyingRows, Tradeoff

# The inputs of a rule for a model that was not chosen among others.
_UNCHOSEN = {"kl": 0.0, "log_prior": 0.0, "n_candidates": 1}
LIMIT_MET = "The threshold meets the limit that was set:"
COVERS = {
    "single model": "this one model, as it is",
    "random pick": "a fresh random draw for each example, on average; not any one draw kept for good",
    "vote": "the combined vote; not its members one by one",
    "set of candidates": "the set as a whole",
}


@dataclass(frozen=True)
class Arrangement:
    """Certificates for reading: the headline, those that need a sentence each, and tables of slices.

    `limit` is the claim on the rate that a threshold was asked to limit. It stands beside the headline.
    """

    headline: Certificate
    limit: Certificate | None
    others: list[Certificate]
    slices: list[list[Certificate]]


def arrange(certificates: Sequence[Certificate]) -> Arrangement:
    """Claims on parts of the examples share a table if they are about the same predictor and quantity."""
    headline, *rest = certificates
    limit = next((each for each in rest if each.facts.role == "threshold" and each.facts.slice is None), None)
    rest = [each for each in rest if each is not limit]
    groups: dict[object, list[Certificate]] = {}
    for position, certificate in enumerate(rest):
        claim = certificate.claim
        key = (claim.subject, claim.covers, claim.scale) if _is_about_a_part(certificate, headline) else position
        groups.setdefault(key, []).append(certificate)
    alone = [group[0] for group in groups.values() if len(group) == 1]
    tables = [group for group in groups.values() if len(group) > 1]
    return Arrangement(headline, limit, alone, tables)


def _is_about_a_part(certificate: Certificate, headline: Certificate) -> bool:
    """Whether it is about a slice or a class of the examples that the headline is about."""
    facts = certificate.facts
    if facts.slice is not None:
        return True
    return facts.role in ("further", "threshold") and certificate.claim.population != headline.claim.population


def slice_heading(group: Sequence[Certificate]) -> tuple[str, list[str]]:
    """The start of a sentence about all the slices, and the words with which each completes it."""
    claim = group[0].claim
    start = f"For {claim.subject} ({claim.covers}), {claim.scale.label} on"
    wholes = {_sliced_population(certificate) for certificate in group}
    if len(wholes) == 1 and None not in wholes:
        return f"{start} {wholes.pop()} in the slice:", [str(certificate.facts.slice) for certificate in group]
    return f"{start}:", [certificate.claim.population for certificate in group]


def _sliced_population(certificate: Certificate) -> str | None:
    """The examples that a labelled slice was cut from. None for any other claim: a model's slices are phrases."""
    facts = certificate.facts
    if facts.slice is None or facts.kind not in ("selection", "comparison"):
        return None
    return certificate.claim.population.removesuffix(f" in the slice {facts.slice}")


def side(certificate: Certificate) -> str:
    return "at least" if certificate.claim.scale.higher_is_better else "at most"


def observed_text(certificate: Certificate) -> str:
    claim = certificate.claim
    if claim.observed is None or claim.covers == "set of candidates":
        return ""
    return in_points(observed_figure(claim.observed, claim.scale), claim)


def bound_text(certificate: Certificate) -> str:
    return in_points(safe_figure(certificate.bound, certificate.claim.scale), certificate.claim)


def basis(certificate: Certificate, tested: CertifyingRows | None = None) -> str:
    """Such as "500 examples, 134 candidates", or "4,200 test rows, 218 positive, 9 candidates"."""
    claim = certificate.claim
    text = counted(claim.n_examples, unit(certificate)) if tested is None else rows_text(tested, "test row")
    noun = "challenger" if certificate.facts.against_baseline else "candidate"
    return f"{text}, {counted(claim.n_candidates, noun)}" if (claim.n_candidates or 0) > 1 else text


def rows_text(tested: CertifyingRows, noun: str = "row") -> str:
    """Such as "4,200 rows in 800 groups, 218 positive"."""
    text = counted(tested.n_rows, noun)
    if tested.n_groups is not None:
        text += f" in {counted(tested.n_groups, 'group')}"
    if tested.n_of_class is not None:
        text += f", {tested.n_of_class:,} {shortened(tested.class_words, 50)}"
    return text


def count_heading(certificate: Certificate, tested: CertifyingRows | None) -> str:
    """What a table of slices calls their sizes. Under a score such as F1, only some of a slice's rows count."""
    return f"{unit(certificate)}s" if tested is None or certificate.facts.grouped else "rows counted"


def unit(certificate: Certificate) -> str:
    return "group" if certificate.facts.grouped else "example"


def counted(number: int | None, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def more(total: int, shown: int) -> str:
    return f" and {total - shown:,} more" if total > shown else ""


def assumptions(certificates: Sequence[Certificate]) -> list[str]:
    return list(dict.fromkeys(text for certificate in certificates for text in certificate.claim.assumptions))


def shortened(name: object, length: int) -> str:
    """A name that fits. Both ends stay, since names often differ only at one of them."""
    text = printable(name)
    return text if len(text) <= length else f"{text[: (length - 2) // 2]}...{text[-((length - 3) // 2) :]}"


def opening(text: str, length: int) -> str:
    """The start of a longer text, on one line."""
    line = printable(" ".join(text.split()))
    return line if len(line) <= length else f"{line[: length - 3]}..."


def cell(value: object) -> str:
    """A value of any type, as a table shows it."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else plain_number(float(value))
    if isinstance(value, tuple):
        return ", ".join(map(cell, value[:6])) + (f", ... ({len(value):,} values)" if len(value) > 6 else "")
    return "" if value is None else str(value)


def extra_cell(candidates: Candidates, heading: str, value: Any) -> str:
    """A value in one of the candidates' further columns."""
    if heading in candidates.extra_in_percent and np.isfinite(value):
        return f"{value:.1%}"
    return cell(value)


def share_figure(share: float) -> str:
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 - 1e-12 else f"{share:.1%}"


def operating_rates(tradeoff: Tradeoff) -> dict[str, str]:
    """The rates of a model's own predictions, if it makes any. The precision is empty if it flags no row."""
    if tradeoff.operating_point is None:
        return {}
    hits, false_alarms = tradeoff.operating_point
    return {
        "recall": share_figure(hits / tradeoff.hits[-1]),
        "false_positive_rate": share_figure(false_alarms / tradeoff.false_alarms[-1]),
        "precision": share_figure(hits / (hits + false_alarms)) if hits + false_alarms else "",
    }


def leaders(candidates: Candidates, count: int) -> NDArray[np.intp]:
    """The positions of the best observed candidates, best first. The pick is always among them."""
    contenders = _contenders(candidates.observed, count)
    # A search or a race ranks even those that have no observed figure.
    ranks = np.array(candidates.extra.get("rank", np.zeros(len(candidates.observed))), dtype=float)
    order = contenders[np.lexsort((ranks[contenders], candidates.observed[contenders]))[:count]]
    if candidates.pick is not None and candidates.pick not in order:
        order[-1] = candidates.pick
    return order


def _contenders(losses: Floats, count: int) -> NDArray[np.intp]:
    """The positions that can be among the best `count`, so that a million candidates need not be sorted."""
    last = min(count, len(losses)) - 1
    worst_shown = np.partition(losses, last)[last]
    return np.arange(len(losses)) if np.isnan(worst_shown) else np.flatnonzero(losses <= worst_shown)


@dataclass(frozen=True)
class Weights:
    """The heaviest candidates by name, then all others together, and whose weights they are."""

    owner: str
    listed: list[tuple[str, float]]


def main_weights(content: Content, count: int) -> Weights | None:
    candidates = content.candidates
    if candidates is None or candidates.weights is None or len(candidates.weights) < 2:
        return None
    weights = np.nan_to_num(candidates.weights)
    order = np.argsort(-weights, kind="stable")[:count]
    order = order[(weights[order] >= 0.0005) | (order == order[0])]
    rest = np.delete(weights, order)
    is_vote = content.certificates[0].covers == "vote"
    rows = [(printable(candidates.names[i]), float(weights[i])) for i in order.tolist()]
    if rest.sum() > 0:
        rows.append((f"({counted(len(rest), 'other')})", float(rest.sum())))
    return Weights("the vote" if is_vote else "the random pick", rows)


def local_minima(curve: Curve) -> NDArray[np.intp]:
    """The positions of the curve's dips. A flat bottom counts once, and rounding noise not at all."""
    bounds: Floats = np.round(curve.bounds, 9)
    starts = np.flatnonzero(np.diff(bounds, prepend=np.inf) != 0)
    levels = np.concatenate([[np.inf], bounds[starts], [np.inf]])
    return starts[(levels[1:-1] < levels[:-2]) & (levels[1:-1] < levels[2:])]


def margin_parts(
    certificate: Certificate, limits: tuple[float, float] | None = None, tested: CertifyingRows | None = None
) -> tuple[tuple[str, float], ...]:
    """The gap between the observed loss and the bound, as (cause, loss) parts; none if it cannot be taken apart.

    The bound is taken again with one cause added at a time, and each part is the rise that its cause brings.
    `limits` are the bounds at the whole failure probability, without the choice and with it, if the rule cannot tell.
    """
    claim = certificate.claim
    if claim.observed is None or not _is_one_bound(certificate) or _rests_on_more_than(claim.observed, certificate):
        return ()
    alone, with_threshold = limits or (_bound_without_choice(certificate), _bound_at_whole_delta(certificate))
    threshold_nats = certificate.evidence.get("threshold_nats")
    chosen = _bound_with_refund(certificate, threshold_nats) if threshold_nats else with_threshold
    size = claim.n_candidates or 1
    bound_after = {
        f"having only {_units_that_count(certificate, tested)}": alone,
        f"having compared {size:,} candidates" if size > 1 else "the prior's weight on others": chosen,
        "having set the threshold on these rows": with_threshold,
        "the other claims made here": certificate.bound,
    }
    rises = _rises(claim.observed, list(bound_after.values()))
    return tuple((cause, rise) for cause, rise in zip(bound_after, rises, strict=True) if rise > 1e-12)


def _units_that_count(certificate: Certificate, tested: CertifyingRows | None) -> str:
    n_units = certificate.n_examples
    if tested is None or certificate.facts.grouped:
        return counted(n_units, unit(certificate))
    if n_units < tested.n_rows:
        return f"{counted(n_units, 'row')} to rest this score on"
    return counted(n_units, "test row")


def _is_one_bound(certificate: Certificate) -> bool:
    """Whether any steps after the first only turn its output into another figure, such as F1."""
    return all(step.event is None and len(step.inputs) <= 1 for step in certificate.steps[1:])


def _rests_on_more_than(observed: float, certificate: Certificate) -> bool:
    """A limit's bound rests on the misses that it allows, which can be more than those seen."""
    step = certificate.steps[0]
    if len(certificate.steps) > 1 or step.rule not in ("occam_binomial", "occam_bentkus"):
        return False
    measured = all_rules()[step.rule].observed(step.inputs)
    return measured is not None and measured > observed + 1e-9


def _bound_at_whole_delta(certificate: Certificate, **changed_inputs: float) -> float:
    """The bound if the call had made no other claim, with any of the first step's inputs changed."""
    first, *arithmetic = certificate.steps
    inputs = {**first.inputs, **changed_inputs}
    bound = all_rules()[first.rule].function(**inputs, delta=total_delta(certificate.confidence_level))
    for step in arithmetic:
        bound = all_rules()[step.rule].function(**dict.fromkeys(step.inputs, bound))
    return bound


def _bound_without_choice(certificate: Certificate) -> float:
    free = {name: value for name, value in _UNCHOSEN.items() if name in certificate.steps[0].inputs}
    return _bound_at_whole_delta(certificate, **free)


def _bound_with_refund(certificate: Certificate, nats: float) -> float:
    inputs: Mapping[str, Any] = certificate.steps[0].inputs
    if "kl" in inputs:
        return _bound_at_whole_delta(certificate, kl=max(inputs["kl"] - nats, 0))
    return _bound_at_whole_delta(certificate, log_prior=min(inputs["log_prior"] + nats, 0))


def _rises(observed: float, bounds: Sequence[float]) -> list[float]:
    """From the observed loss to each bound in turn. The last bound is the certified one, and none may pass it."""
    *earlier, certified = bounds
    # Below a confidence of a half, a bound can lie under the observed loss.
    ends = [max(bound, observed) for bound in earlier] + [certified]
    rising = [min(ends[place:]) for place in range(len(ends))]
    return [float(rise) for rise in np.diff(rising, prepend=observed)]


def signed_width(loss: float, scale: Scale) -> str:
    """A part of a margin. One that narrows the margin is negative."""
    return ("-" if loss < -1e-12 else "") + width_figure(loss if abs(loss) > 1e-12 else 0.0, scale)


def curve_scale(content: Content) -> Scale:
    """The curve is the random pick's, which need not be the headline."""
    return next((c for c in content.certificates if c.covers == "random pick"), content.certificates[0]).claim.scale
