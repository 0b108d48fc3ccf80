"""The one evaluator: it computes a step when a certificate is built, and again when it is verified."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real

from riskcert.certificate.record import Certificate, Input, Step, checksum, freeze
from riskcert.certificate.rules import all_rules
from riskcert.certificate.support import MALFORMED, from_one_call, unsupported
from riskcert.checks import refusal
from riskcert.errors import InputError

# Another platform's mathematical library may differ in the last digits.
_TOLERANCE = 1e-11


def total_delta(confidence_level: float) -> float:
    """1 - confidence_level, taken in decimal so that 0.95 gives exactly 0.05."""
    # The complement is tested, since that of a tiny level rounds to 1.
    if not isinstance(confidence_level, Real) or not 0 < 1 - float(confidence_level) < 1:
        raise refusal("confidence_level", "above 0 and below 1, such as 0.95", confidence_level)
    return float(1 - Fraction(repr(float(confidence_level))))


def overspends(deltas: Iterable[float], confidence_level: float) -> bool:
    return not math.fsum(deltas) <= total_delta(confidence_level) * (1 + 1e-14)


def evaluate(rule_id: str, inputs: Mapping[str, Input], delta: float, earlier: Sequence[Step]) -> float:
    rules = all_rules()
    if rule_id not in rules:
        raise InputError(f"the rule {rule_id!r} is unknown; a newer riskcert may know it")
    rule = rules[rule_id]
    arguments = dict(inputs)
    for name, value in inputs.items():
        if isinstance(value, str):
            source = next((step for step in earlier if step.name == value), None)
            if source is None:
                raise InputError(f"its input {name} names {value!r}, which is not an earlier step")
            if name not in (rule.lower_inputs if rules[source.rule].gives_lower else rule.upper_inputs):
                raise InputError(f"the limit from {value!r} does not lie on the safe side for its input {name}")
            arguments[name] = source.output
    if rule.family is not None:
        arguments["delta"] = delta
    elif delta != 0 or not all(isinstance(inputs.get(name), str) for name in rule.upper_inputs + rule.lower_inputs):
        raise InputError(f"{rule_id} only combines earlier steps, and spends no delta")
    output = float(rule.function(**arguments))
    if not math.isfinite(output):
        raise InputError(f"{rule_id} gave {output}")
    return output


@dataclass(frozen=True)
class LedgerLine:
    """One event that the certificates rest on, and the probability `delta` that it fails."""

    event: str
    delta: float
    rule_title: str


def ledger(certificates: Sequence[Certificate]) -> list[LedgerLine]:
    """Where the failure probability of certificates from one call went."""
    lines: dict[str, LedgerLine] = {}
    for certificate in certificates:
        for step in certificate.steps:
            if step.event is not None:
                lines.setdefault(step.event, LedgerLine(step.event, step.delta, all_rules()[step.rule].title))
    return list(lines.values())


def problems(certificates: Sequence[Certificate]) -> list[str]:
    """Every reason why these certificates do not hold together as they stand; empty if they do."""
    if not certificates:
        return ["There is no certificate."]
    found = [
        f"Certificate {number}: {problem}."
        for number, certificate in enumerate(certificates, start=1)
        for problem in _own_problems(certificate)
    ]
    return found or list(_joint_problems(certificates))


def _own_problems(certificate: Certificate) -> Iterator[str]:
    if certificate.checksum != checksum(freeze(certificate)):
        yield "its checksum does not match, so it was changed after it was issued"
    steps, claim = certificate.steps, certificate.claim
    if not steps or len({step.name for step in steps}) < len(steps):
        yield "its steps are missing, or two have one name"
        return
    for position, step in enumerate(steps):
        try:
            output = evaluate(step.rule, step.inputs, step.delta, steps[:position])
        except MALFORMED as error:
            yield f"step {step.name!r} cannot be redone: {str(error).rstrip('.')}"
            return
        if not abs(output - step.output) <= _TOLERANCE:
            yield f"step {step.name!r} gives {output!r}, not the recorded {step.output!r}"
        if (step.event is None) != (all_rules()[step.rule].family is None):
            yield f"step {step.name!r} must name an event exactly when it spends delta"
        sizes = step.inputs.get("sizes")
        n = sum(sizes) if isinstance(sizes, tuple) else step.inputs.get("n", 0)
        if not isinstance(n, int | float) or n > claim.n_examples:
            yield f"step {step.name!r} counts {n} examples, but the claim has {claim.n_examples}"
    if all_rules()[steps[-1].rule].gives_lower or certificate.bound != steps[-1].output:
        yield f"its steps do not support the bound {certificate.bound!r}"
    if not 0 < abs(claim.scale.at_one - claim.scale.at_zero) < math.inf:
        yield "its scale has no range"
    elif certificate.guarantee != claim.scale.value(certificate.bound):
        yield f"the guarantee {certificate.guarantee!r} is not the bound in the claim's units"
    yield from unsupported(certificate)


def _joint_problems(certificates: Sequence[Certificate]) -> Iterator[str]:
    events: dict[str, object] = {}
    for certificate in certificates:
        for step in certificate.steps:
            nature = (all_rules()[step.rule].family, step.delta, step.inputs.get("n"))
            if step.event is not None and events.setdefault(step.event, nature) != nature:
                yield f"The steps that share the event {step.event!r} differ in their inequality, delta or n."
    deltas = [line.delta for line in ledger(certificates)]
    level = max(certificate.confidence_level for certificate in certificates)
    if not all(0 < 1 - certificate.confidence_level < 1 for certificate in certificates) or overspends(deltas, level):
        yield f"The steps spend a failure probability of {sum(deltas):g}, too much for a confidence level of {level:g}."
    if not from_one_call(certificates):
        yield "These certificates come from separate calls, so they do not hold together. Verify each call's by itself."
