"""Whether steps that are right in themselves support the claim beside them, and whether claims are of one call.

The checks follow a certificate's facts. Anyone can edit those, so they are first held against what the claim says.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from riskcert.certificate import board, recipe, upgrade, wording
from riskcert.certificate.facts import Kind
from riskcert.certificate.payment import PRIOR_ROUNDING as PRIOR_ROUNDING
from riskcert.certificate.payment import unpaid as _unpaid
from riskcert.certificate.record import Certificate, Covers, Step
from riskcert.certificate.rule import Rule
from riskcert.certificate.rules import all_rules

_SLACK = 1e-9
# Evidence is free-form JSON from a stranger, so using it can fail in any of these ways.
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, AssertionError, RuntimeError)

# These choose among candidates that existed before the certifying rows were seen, and say so.
_KINDS_THAT_LIST: tuple[Kind, ...] = ("selection", "comparison", "race", "fitted models", "ranking")
# The limits whose bound rests on the number of mistakes that was allowed in advance.
_LIMITS_ON_MISTAKES = ("max_miss_rate", "max_false_positive_rate")


def unsupported(certificate: Certificate) -> Iterator[str]:
    """Every reason why the claim does not follow from the steps and the facts."""
    try:
        certificate.facts  # noqa: B018  (reading them checks them)
    except MALFORMED as error:
        yield f"its facts cannot be read: {error}"
        return
    try:
        yield from _contradicted_facts(certificate)
        if certificate.covers == "ranking":
            yield from board.unsupported(certificate)
        else:
            yield from _unsupported_figure(certificate)
            yield from _misstated_range(certificate)
        yield from _uncounted_candidates(certificate)
        yield from _unpaid(certificate)
    except MALFORMED:
        yield "its steps or its record of the prior are damaged"


def _assumes(certificate: Certificate, *sentences: str) -> bool:
    """Whether it states any of today's `sentences`, in the wording that it was issued with."""
    version = recipe.recorded(certificate.evidence).wording
    return any(wording.as_of(version, text) in certificate.claim.assumptions for text in sentences)


def _contradicted_facts(certificate: Certificate) -> Iterator[str]:
    facts, claim = certificate.facts, certificate.claim
    agreements = {
        "kind": _kind_agrees(certificate),
        "role": _role_agrees(certificate),
        "unit": facts.unit == wording.unit_stated_in(claim.assumptions),
        "payment": _payment_agrees(certificate),
        "slice": facts.slice is None or facts.slice in claim.population,
    }
    for name, agrees in agreements.items():
        if not agrees:
            yield f"it records the {name} {getattr(facts, name)!r}, which its claim contradicts"


def _kind_agrees(certificate: Certificate) -> bool:
    kind = certificate.facts.kind
    has_steps_of_ranking = any("ranking" in all_rules()[step.rule].covers for step in certificate.steps)
    if not (kind == "ranking") == (certificate.covers == "ranking") == has_steps_of_ranking:
        return False
    if kind == "vote":
        return certificate.covers in ("vote", "random pick")
    return kind in _KINDS_THAT_LIST or not _assumes(certificate, wording.UNTUNED_CANDIDATES)


def _role_agrees(certificate: Certificate) -> bool:
    facts, claim = certificate.facts, certificate.claim
    if (facts.role == "ranking") != (claim.covers == "ranking"):
        return False
    if facts.against_baseline:
        is_lower_limit = claim.scale.higher_is_better
        return claim.loss_range == (-1, 1) and is_lower_limit == (facts.role == "improvement")
    return (facts.role == "shortlist") == (claim.covers == "set of candidates")


def _payment_agrees(certificate: Certificate) -> bool:
    """A choice among counted candidates assumes that its prior was fixed in advance exactly if the user stated one."""
    facts = certificate.facts
    # A race's prior only shapes its finalists' masses, and a vote has its own sentence for its prior.
    if facts.kind in ("race", "vote") or certificate.claim.n_candidates is None:
        return True
    assumes_stated_prior = _assumes(certificate, wording.FIXED_PRIOR, wording.SEPARATE_PILOT)
    return assumes_stated_prior == (facts.payment == "stated prior")


def _unsupported_figure(certificate: Certificate) -> Iterator[str]:
    """The last step must be about the claim's kind of predictor, and rest on the loss that the claim reports."""
    claim, last = certificate.claim, certificate.steps[-1]
    steps = {step.name: step for step in certificate.steps}
    if claim.covers not in _covered(last, steps, certificate):
        yield f"its steps bound no {claim.covers} on new examples"
        return
    measured = _observed(last, steps)
    if measured is None:
        return
    least = 0 if _rests_on_allowed_mistakes(certificate) else measured
    if claim.observed is None or not least - _SLACK <= claim.observed <= measured + _SLACK:
        yield f"it claims an observed loss of {claim.observed}, but its steps rest on {measured:g}"


def _rests_on_allowed_mistakes(certificate: Certificate) -> bool:
    """If so, tied scores can make the mistakes that were seen fewer than those in the steps."""
    if upgrade.is_older_model_with_threshold(certificate):
        return True
    facts = certificate.facts
    is_limited_rate = facts.role in ("pick", "threshold") and facts.topic in _LIMITS_ON_MISTAKES
    return is_limited_rate and certificate.evidence.get("threshold") is not None


def _covered(step: Step, steps: Mapping[str, Step], certificate: Certificate) -> set[Covers]:
    """The kinds of predictor that a step's output can be a limit for."""
    rule = all_rules()[step.rule]
    if rule.family is not None:
        return _covered_by_bound(rule, certificate)
    # Plain arithmetic covers what all the steps that it combines do.
    sources = [steps[value] for value in step.inputs.values() if isinstance(value, str)]
    common = set.intersection(*(_covered(source, steps, certificate) for source in sources))
    if rule.covers != ("vote",):
        return common
    return {"vote"} if "random pick" in common else set()


def _covered_by_bound(rule: Rule, certificate: Certificate) -> set[Covers]:
    """What the rule covers, and the other names under which this kind of certificate may claim the same predictor."""
    kind, evidence = certificate.facts.kind, certificate.evidence
    for_one_model = rule.covers == ("single model",)
    if for_one_model and kind == "vote" and evidence["inequality"] == "occam":
        return {"vote"}  # A vote with fixed weights is one model.
    if for_one_model and kind == "search":
        return {"single model", "random pick"}  # Its random pick can put all its weight on the single one.
    if rule.covers == ("random pick",) and _has_one_particle(certificate):
        return {"single model", "random pick"}
    if "posterior" in evidence or "beta" in evidence:
        # Some rules serve both picks, but these steps were measured on the posterior that stands beside them.
        return set(rule.covers) - {"single model"}
    return set(rule.covers)


def _has_one_particle(certificate: Certificate) -> bool:
    if certificate.facts.kind not in ("estimator", "particles"):
        return False
    return bool(certificate.evidence.get("particles", {}).get("count") == 1)


def _observed(step: Step, steps: Mapping[str, Step]) -> float | None:
    """The measured value of what a step is a limit on; None if the steps do not show it."""
    inputs = {
        name: _observed(steps[value], steps) if isinstance(value, str) else value for name, value in step.inputs.items()
    }
    observe = all_rules()[step.rule].observed
    return None if None in inputs.values() else observe(inputs)


def _misstated_range(certificate: Certificate) -> Iterator[str]:
    claim = certificate.claim
    if claim.covers != "set of candidates" and claim.loss_range not in ((0, 1), (-1, 1)):
        yield "its steps bound a loss in [0, 1], or the difference of two, and it states another range"


def _uncounted_candidates(certificate: Certificate) -> Iterator[str]:
    """The number of candidates that the steps pay for must be the number that the reader is told of."""
    facts, size = certificate.facts, certificate.claim.n_candidates or 1
    # A vote's count is held against its weights.
    if facts.kind == "vote" or not _assumes(certificate, wording.UNTUNED_CANDIDATES):
        return
    # The baseline was tried, but is no challenger.
    numbers_tried = (size, size + 1) if facts.against_baseline else (size,)
    if not _assumes(certificate, *map(wording.candidates_assumption, numbers_tried)):
        yield f"it counts {size:,} candidates, but does not assume that no more were tried"


def from_one_call(certificates: Sequence[Certificate]) -> bool:
    """Each call spends its own failure probability, although its events have the same names as another's."""
    first = certificates[0]
    if any(_origin(certificate) != _origin(first) for certificate in certificates):
        return False
    # A call's id can be copied, but one call never gives two answers to one question.
    answers: dict[object, Any] = {}
    for certificate in certificates:
        answer = (certificate.claim, certificate.steps)
        if answers.setdefault(_question(certificate), answer) != answer:
            return False
    return True


def _origin(certificate: Certificate) -> object:
    """What all the certificates of one call have in common."""
    if upgrade.is_first_release(certificate):
        return upgrade.first_release_origin(certificate)
    return certificate.facts.kind, certificate.evidence["recipe"]


def _question(certificate: Certificate) -> object:
    """What a certificate is about, and on which events. It leaves out the topic and the slice, which cost no delta."""
    claim, facts = certificate.claim, certificate.facts
    # A call has one pick of each sort, whatever its name. Only particles give several posteriors on one event.
    has_one_subject = facts.role == "pick" or upgrade.is_first_release(certificate)
    subject = None if has_one_subject and facts.kind != "particles" else claim.subject
    steps = tuple((step.event, step.rule) for step in certificate.steps)
    return claim.covers, subject, claim.population, claim.scale, steps
