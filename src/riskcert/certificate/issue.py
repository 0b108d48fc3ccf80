"""The one route from a measurement to a certificate, and the comparison of the two when a model is scored again."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from riskcert.certificate import recipe as recipes
from riskcert.certificate import wording
from riskcert.certificate.evaluator import evaluate, ledger, overspends, problems, total_delta
from riskcert.certificate.facts import Facts
from riskcert.certificate.measurement import Finding, Limit, Measurement
from riskcert.certificate.record import Certificate, Claim, Covers, Step, checksum, freeze
from riskcert.certificate.scale import Scale
from riskcert.errors import InputError


class Call:
    """One call by a user. Its certificates share one failure probability, and so hold together."""

    def __init__(self, confidence_level: float, recipe: recipes.Recipe | None = None) -> None:
        self.delta = total_delta(confidence_level)
        self.confidence_level = float(confidence_level)
        self.recipe = replace(recipe or recipes.CURRENT, call=None)
        self.shares: dict[str, float] = {}
        self._recorded: dict[str, float] | None = None

    @classmethod
    def of(cls, certificates: Sequence[Certificate]) -> "Call":
        """The call that issued these, for measuring again: `share` gives what their steps record."""
        call = cls(certificates[0].confidence_level, recipes.recorded(certificates[0].evidence))
        call._recorded = {line.event: line.delta for line in ledger(certificates)}
        return call

    def share(self, event: str, fraction: float) -> float:
        """Set aside `fraction` of delta for `event`, such as "the single pick", before its losses are looked at."""
        delta = float(self.delta * fraction)
        if self._recorded is not None:
            delta = self._recorded.get(event, delta)
        elif event in self.shares or not delta > 0 or overspends([*self.shares.values(), delta], self.confidence_level):
            raise RuntimeError(f"{event!r} cannot have {delta} of {self.delta}; already spent: {self.shares}")
        self.shares[event] = delta
        return delta

    def default_rule(self, covers: Covers = "single model", *, binary: bool = False) -> str:
        if covers == "random pick":
            return self.recipe.random_rule
        return self.recipe.binary_rule if binary else self.recipe.graded_rule

    def issue(self, finding: Finding) -> Certificate:
        """The certificate of a finding. It has passed every check that `riskcert.verify` makes without the data."""
        steps: list[Step] = []
        for limit in finding.limits:
            steps.append(self._step(limit, finding.covers, steps))
        claim, bound = self._claim(finding), steps[-1].output
        draft = Certificate(claim, self.confidence_level, bound, claim.scale.value(bound), tuple(steps), {}, "")
        if self.recipe.call is None:
            # Taken from the content, so that the same input gives the same certificate.
            self.recipe = replace(self.recipe, call=with_evidence(draft, finding.evidence).checksum[:16])
        facts = Facts(finding.kind, finding.role, finding.unit, finding.payment, finding.topic, finding.slice)
        certificate = with_evidence(draft, {**finding.evidence, "facts": facts, "recipe": self.recipe})
        found = problems([certificate])
        if found:
            raise RuntimeError(f"riskcert built a certificate that does not verify; please report this. {found}")
        return certificate

    def _step(self, limit: Limit, covers: Covers, earlier: Sequence[Step]) -> Step:
        rule = limit.rule or self._rule_for(limit.of, covers)
        inputs = _storable(limit.inputs(rule))
        delta = 0.0 if limit.event is None else self.shares[limit.event]
        return Step(limit.name, rule, inputs, limit.event, delta, evaluate(rule, inputs, delta, earlier))

    def _rule_for(self, measured: Any, covers: Covers) -> str:
        assert isinstance(measured, Measurement)
        if self.recipe.dirichlet and measured.has_histogram and not measured.binary:
            return "dirichlet"
        return self.default_rule(covers, binary=measured.binary)

    def _claim(self, finding: Finding) -> Claim:
        said = (*wording.sample_assumptions(grouped=finding.grouped), *finding.assumptions)
        worded = (wording.as_of(self.recipe.wording, text) for text in said)
        return Claim(
            covers=finding.covers,
            subject=finding.subject,
            scale=Scale(**freeze(finding.scale)),
            n_examples=int(finding.measured.n),
            observed=freeze(finding.measured.loss),
            assumptions=tuple(dict.fromkeys(filter(None, worded))),
            n_candidates=freeze(finding.n_candidates),
            population=finding.population or wording.new_units(grouped=finding.grouped),
            loss_range=freeze(finding.loss_range),
        )


def with_evidence(certificate: Certificate, evidence: Mapping[str, Any]) -> Certificate:
    """A copy with more evidence, such as the hash of a file that only the caller knows."""
    draft = replace(certificate, evidence=freeze({**certificate.evidence, **evidence}))
    return replace(draft, checksum=checksum(freeze(draft)))


def _storable(inputs: Mapping[str, Any]) -> Mapping[str, Any]:
    def finite(value: Any) -> Any:
        # JSON has no infinity. The largest float gives the same, vacuous, bound.
        is_infinite = isinstance(value, float | np.floating) and np.isinf(value)
        return sys.float_info.max / 4 * float(np.sign(value)) if is_infinite else value

    return freeze({name: finite(value) for name, value in inputs.items()})


def differences(certificate: Certificate, finding: Finding) -> Iterator[str]:
    """Where a certificate departs from what its model gives when it is measured again, under the recorded rules."""
    claim, limits = certificate.claim, {limit.name: limit for limit in finding.limits}
    figures: list[tuple[str, Any, Any]] = [
        ("the kind of predictor", claim.covers, finding.covers),
        ("the unit", certificate.facts.unit, finding.unit),
        ("the scale", claim.scale, finding.scale),
        ("the range", claim.loss_range, finding.loss_range),
        ("the population", claim.population, finding.population or wording.new_units(grouped=finding.grouped)),
        ("the number of candidates", claim.n_candidates, finding.n_candidates),
        ("the observed loss", claim.observed, finding.measured.loss),
        ("the number of examples", claim.n_examples, finding.measured.n),
        ("the derivation", ", ".join(step.name for step in certificate.steps), ", ".join(limits)),
    ]
    for step in (step for step in certificate.steps if step.name in limits):
        try:
            inputs = _storable(limits[step.name].inputs(step.rule))
        except InputError:
            yield f"the rule of step {step.name!r} does not hold for these losses"
            continue
        names = sorted({*inputs, *step.inputs})
        figures += [(f"{name} in step {step.name!r}", step.inputs.get(name), inputs.get(name)) for name in names]
    for what, recorded, measured in figures:
        if not same(freeze(recorded), freeze(measured)):
            yield f"{what} is recorded as {recorded}, but scoring the model again gives {measured}"


def same(first: Any, second: Any) -> bool:
    """Whether two pieces of JSON data are equal, but for the noise of summing in another order."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(same(first[key], second[key]) for key in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(same, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return abs(first - second) <= 1e-9 * max(1.0, abs(second))
    return bool(first == second)
