"""What the terminal, the page and the plots all show: which rows, in which order, with which figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Certificate, Scale, total_delta
from riskcert.certificate.rules import all_rules
from riskcert.certificate.wording import (
    PER_GROUP,
    in_points,
    observed_figure,
    printable,
    safe_figure,
    width_figure,
)
from riskcert.checks import Floats
from riskcert.report.content import Candidates, Content, Curve

# The inputs of a rule for a model that was not chosen among others.
_UNCHOSEN = {"kl": 0.0, "log_prior": 0.0, "n_candidates": 1}
COVERS = {
    "single model": "this one model, as it is",
    "random pick": "a fresh random draw for each example, on average; not any one draw kept for good",
    "vote": "the combined vote; not its members one by one",
    "set of candidates": "the set as a whole",
}


@dataclass(frozen=True)
class Arrangement:
    """Certificates for reading: the headline, those that need a sentence each, and tables of slices."""

    headline: Certificate
    others: list[Certificate]
    slices: list[list[Certificate]]


def arrange(certificates: Sequence[Certificate]) -> Arrangement:
    headline, *rest = certificates
    alike: dict[object, list[Certificate]] = {}
    for position, certificate in enumerate(rest):
        claim = certificate.claim
        is_slice = claim.population != headline.claim.population and claim.covers != "set of candidates"
        alike.setdefault((claim.subject, claim.covers, claim.scale) if is_slice else position, []).append(certificate)
    groups = list(alike.values())
    return Arrangement(headline, [group[0] for group in groups if len(group) == 1], [g for g in groups if len(g) > 1])


def slice_heading(group: Sequence[Certificate]) -> tuple[str, list[str]]:
    """The start of a sentence about all the slices, and the words with which each completes it."""
    claim = group[0].claim
    start = f"For {claim.subject} ({claim.covers}), {claim.scale.name} on"
    if all("slice" in certificate.evidence for certificate in group):
        units = claim.population.removesuffix(f" in the slice {group[0].evidence['slice']}")
        return f"{start} {units} in the slice:", [certificate.evidence["slice"] for certificate in group]
    return f"{start}:", [certificate.claim.population for certificate in group]


def side(certificate: Certificate) -> str:
    return "at least" if certificate.claim.scale.higher_is_better else "at most"


def observed_text(certificate: Certificate) -> str:
    claim = certificate.claim
    if claim.observed is None or claim.covers == "set of candidates":
        return ""
    return in_points(observed_figure(claim.observed, claim.scale), claim)


def bound_text(certificate: Certificate) -> str:
    return in_points(safe_figure(certificate.bound, certificate.claim.scale), certificate.claim)


def basis(certificate: Certificate) -> str:
    """Such as "500 examples, 134 candidates"."""
    claim = certificate.claim
    text = counted(claim.n_examples, unit(certificate))
    kind = "challenger" if "baseline" in certificate.evidence else "candidate"
    return f"{text}, {counted(claim.n_candidates, kind)}" if (claim.n_candidates or 0) > 1 else text


def unit(certificate: Certificate) -> str:
    return "group" if PER_GROUP in certificate.claim.assumptions else "example"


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


def share_figure(share: float) -> str:
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 - 1e-12 else f"{share:.1%}"


def leaders(candidates: Candidates, count: int) -> NDArray[np.intp]:
    """The positions of the best observed candidates, best first. The pick is always among them."""
    # A search or a race ranks even those that have no observed figure.
    ranks = np.array(candidates.extra.get("rank", np.zeros(len(candidates.observed))), dtype=float)
    order = np.lexsort((ranks, candidates.observed))[:count]
    if candidates.pick is not None and candidates.pick not in order:
        order[-1] = candidates.pick
    return order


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


def margin_parts(certificate: Certificate, limits: tuple[float, float] | None = None) -> tuple[tuple[str, float], ...]:
    """A bound's margin: what a lone model would pay, the choice, any threshold, and the call's other claims.

    `limits` are the bounds at the whole failure probability, without the choice and with it, if the rule cannot tell.
    """
    claim, (step, *arithmetic) = certificate.claim, certificate.steps
    if any(each.event or len(each.inputs) > 1 for each in arithmetic) or claim.observed is None:
        return ()
    inputs: Mapping[str, Any] = step.inputs
    if step.rule in ("occam_binomial", "occam_bentkus") and not arithmetic:
        loss = inputs["errors"] / inputs["n"] if "errors" in inputs else inputs["empirical_loss"]
        if loss > claim.observed + 1e-9:  # a limit's bound rests on the misses that it allows, not on those seen
            return ()

    def bound(**changes: float) -> float:
        value = all_rules()[step.rule].function(
            **{**step.inputs, **changes}, delta=total_delta(certificate.confidence_level)
        )
        for each in arithmetic:
            value = all_rules()[each.rule].function(**dict.fromkeys(each.inputs, value))
        return value

    size, free = claim.n_candidates or 1, {name: value for name, value in _UNCHOSEN.items() if name in step.inputs}
    alone, placed = limits or (bound(**free), bound())
    nats = certificate.evidence.get("threshold_nats")
    chosen = bound(log_prior=min(step.inputs["log_prior"] + nats, 0)) if nats else placed
    # Below a confidence of a half, a bound can lie under the observed loss.
    ends = np.minimum.accumulate([certificate.bound, *np.maximum([placed, chosen, alone], claim.observed)])[::-1]
    causes = (
        f"having only {counted(claim.n_examples, unit(certificate))}",
        f"having compared {size:,} candidates" if size > 1 else "the prior's weight on others",
        "having set the threshold on these rows",
        "the other claims made here",
    )
    parts = zip(causes, np.diff(ends, prepend=claim.observed).tolist(), strict=True)
    return tuple((cause, part) for cause, part in parts if part > 1e-12)


def signed_width(loss: float, scale: Scale) -> str:
    """A part of a margin. One that narrows the margin is negative."""
    return ("-" if loss < -1e-12 else "") + width_figure(loss if abs(loss) > 1e-12 else 0.0, scale)


def curve_scale(content: Content) -> Scale:
    """The curve is the random pick's, which need not be the headline."""
    return next((c for c in content.certificates if c.covers == "random pick"), content.certificates[0]).claim.scale
