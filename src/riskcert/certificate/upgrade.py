"""The facts of a certificate from release 0.1.0 or 0.2.0, which recorded none, and what else sets those apart.

This is the only module that infers what a certificate is from its sentences, or from which keys its evidence has. It
describes files that exist, so it spells out their keys and events, and does not follow today's code.
"""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from riskcert.certificate import wording
from riskcert.certificate.facts import Facts, Kind, Payment, Role

if TYPE_CHECKING:
    from riskcert.certificate.record import Certificate, Claim

# The first of these keys that the evidence has gives the kind.
_KIND_BY_KEY: dict[str, Kind] = {
    "voters": "vote",
    "race": "race",
    "selection": "selection",
    "strategy": "search",
    "bag_fraction": "vote",
    "n_particles": "particles",
    "weights_sha256": "network",
}
_OPTION_BY_EVENT = {
    "the limit on misses": "max_miss_rate",
    "the limit on false positives": "max_false_positive_rate",
    "the limit on precision": "min_precision",
}
_PICK_EVENTS = ("the single pick", "the random pick")
_PER_DISTINCT_ROW = ", per distinct row"
_SLICE_PHRASE = re.compile(r" ((?:where column|in the slice) .*)", re.DOTALL)


def is_older(certificate: "Certificate") -> bool:
    """Whether it is from a release that recorded no facts."""
    return "facts" not in certificate.evidence


def is_first_release(certificate: "Certificate") -> bool:
    """Whether it is from 0.1.0, which recorded no recipe either, and so no id of its call."""
    return "recipe" not in certificate.evidence


def first_release_origin(certificate: "Certificate") -> list[Any]:
    """In place of an id, the evidence that all the certificates of one call had in common."""
    evidence = certificate.evidence
    keys = ["selection", "files", "seed", "labels_sha256", "weights_sha256"]
    # Each of a search's models could have a split of its own.
    keys.append("strategy" if "strategy" in evidence else "split")
    return [evidence.get(key) for key in keys]


def is_older_model_with_threshold(certificate: "Certificate") -> bool:
    """Any claim about such a model may report fewer mistakes than its steps rest on."""
    is_model = certificate.facts.kind in ("fitted models", "search")
    return is_older(certificate) and is_model and "threshold" in certificate.evidence


def inferred_facts(certificate: "Certificate") -> Facts:
    """What an older certificate would record if it were issued today. The certificate stays as it is."""
    claim, evidence = certificate.claim, certificate.evidence
    kind = _kind(claim, evidence)
    if kind in ("fitted models", "search"):
        role, topic = _role_by_event(certificate)
        slice_name = _slice_phrase(claim)
    else:
        role, topic = _role_by_keys(claim, evidence), evidence.get("limit")
        slice_name = evidence.get("slice")
    unit = wording.unit_stated_in(claim.assumptions)
    return Facts(kind, role, unit, _payment(kind, claim, evidence), topic, slice_name)


def _kind(claim: "Claim", evidence: Mapping[str, Any]) -> Kind:
    if "selection" in evidence and evidence["selection"].get("verdict"):
        return "comparison"
    for key, kind in _KIND_BY_KEY.items():
        if key in evidence:
            return kind
    return "fitted models" if wording.UNTUNED_CANDIDATES in claim.assumptions else "estimator"


def _role_by_keys(claim: "Claim", evidence: Mapping[str, Any]) -> Role:
    if claim.covers == "set of candidates":
        return "shortlist"
    if "baseline" in evidence:
        return "improvement" if claim.scale.higher_is_better else "upper limit"
    if "limit" in evidence:
        return "threshold" if "threshold" in evidence else "requirement"
    return "further" if "slice" in evidence else "pick"


def _role_by_event(certificate: "Certificate") -> tuple[Role, str | None]:
    """The role and the topic of a claim about a fitted model, which only its line of the ledger tells."""
    event = certificate.steps[0].event or ""
    if "baseline" in certificate.evidence:
        return "improvement", None
    if event in _PICK_EVENTS:
        return "pick", None
    for limit_event, option in _OPTION_BY_EVENT.items():
        if event.startswith(limit_event):
            return ("pick" if _is_limited_headline(certificate, option) else "threshold"), option
    return "further", None


def _is_limited_headline(certificate: "Certificate", option: str) -> bool:
    """A headline can be the limited rate itself. It then shares the limit's event, but names no class or slice."""
    if option == "min_precision":
        # No claim on precision names a class, so only the marks of a pick tell.
        return certificate.covers == "random pick" or "threshold_nats" in certificate.evidence
    return " like these" in certificate.claim.population


def _slice_phrase(claim: "Claim") -> str | None:
    found = _SLICE_PHRASE.search(claim.population.removesuffix(_PER_DISTINCT_ROW))
    return found[1] if found else None


def _payment(kind: Kind, claim: "Claim", evidence: Mapping[str, Any]) -> Payment:
    if kind == "race":
        return "finalists"
    if kind == "search":
        return "learnt prior"
    if kind == "vote":
        return _payment_of_vote(evidence)
    if kind == "network":
        # Only a hold-out bound has no prior over the weights. It pays for the modules that were tried.
        return "equal prior" if claim.subject == "the network" else "learnt prior"
    if kind == "particles" or wording.FIXED_PRIOR in claim.assumptions or wording.SEPARATE_PILOT in claim.assumptions:
        return "stated prior"
    if kind == "estimator" and "split" in evidence:
        return "learnt prior" if evidence["split"]["prior_fraction"] else "stated prior"
    return "equal prior"


def _payment_of_vote(evidence: Mapping[str, Any]) -> Payment:
    # Only `certify_vote` lists its voters, and only it takes or learns a prior.
    if "voters" not in evidence:
        return "equal prior"
    if evidence["split"]["prior_fraction"]:
        return "learnt prior"
    return "equal prior" if evidence["stated_prior"] is None else "stated prior"
