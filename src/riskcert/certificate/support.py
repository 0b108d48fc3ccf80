"""Whether steps that are right in themselves support the claim beside them, and whether claims are of one call."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp, rel_entr

from riskcert.certificate import recipe, wording
from riskcert.certificate.record import Certificate, Step
from riskcert.certificate.rules import all_rules

_SLACK = 1e-9
# A log total this close to 0 is a prior that was meant to add up to 1.
PRIOR_ROUNDING = 1e-6
# Evidence is free-form JSON from a stranger, so using it can fail in any of these ways.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, AssertionError, RuntimeError)


def unsupported(certificate: Certificate) -> Iterator[str]:
    try:
        yield from _misstated(certificate)
        yield from _unpaid(certificate)
    except MALFORMED:
        yield "its steps or its record of the prior are damaged"


def _misstated(certificate: Certificate) -> Iterator[str]:
    claim, evidence = certificate.claim, certificate.evidence
    steps, last = {step.name: step for step in certificate.steps}, certificate.steps[-1]
    if claim.covers not in _covered(last, steps, evidence):
        yield f"its steps bound no {claim.covers} on new examples"
    elif (measured := _observed(last, steps)) is not None:
        # A limit on misses rests on the number allowed in advance, and ties can make those seen fewer.
        on_misses = "selection" not in evidence or evidence.get("limit") in ("max_miss_rate", "max_false_positive_rate")
        low = 0 if "threshold" in evidence and on_misses else measured
        if claim.observed is None or not low - _SLACK <= claim.observed <= measured + _SLACK:
            yield f"it claims an observed loss of {claim.observed}, but its steps rest on {measured:g}"
    if claim.covers != "set of candidates" and claim.loss_range not in ((0, 1), (-1, 1)):
        yield "its steps bound a loss in [0, 1], or the difference of two, and it states another range"
    if _lists_candidates(certificate):
        size = claim.n_candidates or 1
        # The baseline was tried, but is no challenger.
        if not _assumes(certificate, *map(wording.candidates_assumption, (size, size + ("baseline" in evidence)))):
            yield f"it counts {size:,} candidates, but does not assume that no more were tried"


def _assumes(certificate: Certificate, *sentences: str) -> bool:
    """Whether it states any of today's `sentences`, in the wording that it was issued with."""
    version = recipe.recorded(certificate.evidence).wording
    return any(wording.as_of(version, text) in certificate.claim.assumptions for text in sentences)


def _lists_candidates(certificate: Certificate) -> bool:
    return _assumes(certificate, wording.UNTUNED_CANDIDATES) and "voters" not in certificate.evidence


def _sources(step: Step, steps: Mapping[str, Step]) -> list[Step]:
    return [steps[value] for value in step.inputs.values() if isinstance(value, str)]


def _covered(step: Step, steps: Mapping[str, Step], evidence: Mapping[str, Any]) -> set[str]:
    """The kinds of predictor that a step's output can be a limit for."""
    rule = all_rules()[step.rule]
    if rule.family is None:
        common = set.intersection(*(_covered(source, steps, evidence) for source in _sources(step, steps)))
        if rule.covers == ("vote",):
            return {"vote"} if "random pick" in common else set()
        return common
    kinds = set[str](rule.covers)
    # One fixed predictor can go by another name, and a posterior can be a point mass, where the evidence shows it.
    if kinds == {"single model"} and evidence.get("inequality") == "occam":
        return {"vote"}
    if kinds == {"single model"} and "strategy" in evidence:
        return {"single model", "random pick"}
    if kinds == {"random pick"}:
        particles = evidence.get("particles")
        if isinstance(particles, Mapping) and particles.get("count") == 1:
            return {"single model", "random pick"}
    if "posterior" in evidence or "beta" in evidence:
        kinds.discard("single model")
    return kinds


def _observed(step: Step, steps: Mapping[str, Step]) -> float | None:
    """The measured value of what a step is a limit on; None if the steps do not show it."""
    inputs = {
        name: _observed(steps[value], steps) if isinstance(value, str) else value for name, value in step.inputs.items()
    }
    observe = all_rules()[step.rule].observed
    return None if None in inputs.values() else observe(inputs)


def _unpaid(certificate: Certificate) -> Iterator[str]:
    """A choice among K candidates on the certifying rows costs ln K, unless a recorded prior says otherwise."""
    claim, evidence = certificate.claim, certificate.evidence
    size, stated = claim.n_candidates or 1, _assumes(certificate, wording.FIXED_PRIOR, wording.SEPARATE_PILOT)
    if size == 1 or claim.covers == "set of candidates":
        return
    if "voters" in evidence:
        # Under "occam" the vote is one of several committees, which have a prior of their own.
        committee = claim.covers == "vote" and evidence["inequality"] == "occam"
        price = 0.0 if committee else _kl(evidence["weights"], evidence["prior"])
    elif "finalists" in evidence or (stated and "log_prior" in evidence):
        masses = np.log([*evidence["finalists"].values()]) if "finalists" in evidence else evidence["log_prior"]
        masses = np.array(masses, dtype=float)
        # Candidates that the prior names and gives no weight are not among those tried but left out.
        named = evidence.get("prior_names", len(masses) if "recipe" in evidence and stated else size)
        if not logsumexp(masses) <= (_SLACK if named >= size else -PRIOR_ROUNDING):
            yield f"its prior has more mass than {len(masses):,} of {size:,} candidates can hold"
        # A baseline's mass goes to its challengers.
        price = -float(masses.max()) if claim.covers == "single model" and "baseline" not in evidence else 0.0
    elif stated or ("split" in evidence and "selection" not in evidence and not _lists_candidates(certificate)):
        return  # a prior that is too long to record, or learnt from other rows: only the data can show what it was
    else:
        posterior = [*evidence.get("posterior", {}).values()]
        price = math.log(size) if claim.covers == "single model" else _kl(posterior, 1 / size)
    for step in certificate.steps:
        inputs: Mapping[str, Any] = step.inputs
        paid = inputs["kl"] if "kl" in inputs else 0.0 - inputs.get("log_prior", 0.0)
        if step.event is not None and not paid >= min(price, 1e300) - 1e-6:
            yield f"step {step.name!r} pays {paid:g} nats, but the choice among {size:,} candidates costs {price:g}"


def _kl(weights: Any, prior: Any) -> float:
    return float(rel_entr(np.array(weights, dtype=float), np.array(prior, dtype=float)).sum())


def from_one_call(certificates: Sequence[Certificate]) -> bool:
    """Each call spends its own failure probability, although its events have the same names as another's."""
    seen: dict[object, Any] = {}
    for certificate in certificates:
        claim, evidence = certificate.claim, certificate.evidence
        # Files of the first release have no id. In them only particles make two claims of a kind on one event.
        # A selection has one pick, whatever its name.
        subject = claim.subject if {"recipe", "particles"} & {*evidence} and "pick" not in evidence else None
        steps = tuple((step.event, step.rule) for step in certificate.steps)
        role = (claim.covers, subject, claim.population, claim.scale, steps)
        if seen.setdefault(role, (claim, certificate.steps)) != (claim, certificate.steps):
            return False
    return all(_origin(certificate.evidence) == _origin(certificates[0].evidence) for certificate in certificates)


def _origin(evidence: Mapping[str, Any]) -> object:
    if "recipe" in evidence:
        return evidence["recipe"]
    keys = "selection", "files", "seed", "labels_sha256", "weights_sha256"
    return [evidence.get(key) for key in (*keys, "strategy" if "strategy" in evidence else "split")]
