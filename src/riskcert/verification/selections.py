"""Redoing a selection from its certificates and its data, and the figures that stand beside them in its file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from riskcert import priors
from riskcert.certificate import Call, Certificate, recipe, wording
from riskcert.certificate.json_form import headline
from riskcert.comparison import result as verdict
from riskcert.comparison.gains import compared
from riskcert.data.groups import ClassesInDoubt
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.priors.listed import ListedPrior
from riskcert.selection import limits
from riskcert.selection.choose import choose
from riskcert.selection.requirement import Requirement
from riskcert.selection.settings import Settings


def recorded_metric(evidence: Mapping[str, Any]) -> Metric:
    return Metric(**evidence["selection"]["values"])


def replay(evidence: Mapping[str, Any], table: LossTable) -> tuple[Certificate, ...]:
    """The certificates that the recorded options and recipe give on this table."""
    try:
        return _replayed(evidence, table)
    except ClassesInDoubt:
        # Earlier releases asked nothing, and their claims are about the classes as they are spelled.
        return _replayed(evidence, replace(table, spellings="apart"))


def _replayed(evidence: Mapping[str, Any], table: LossTable) -> tuple[Certificate, ...]:
    record, stated = evidence["selection"], None
    settings = Settings(**record["settings"])
    if record["prior"] is not None:
        stated = replace(priors.from_log_weights(evidence["log_prior"]), assumption=record["prior"])
    # The record holds the listed candidates' masses alone. The first release did not say how many more were named.
    named = evidence.get("prior_names", settings.candidates_tried)
    prior = ListedPrior(stated, table.names, settings.candidates_tried, named=named)
    baseline, pick = (None if place is None else table.names[place] for place in (settings.baseline, settings.pick))
    call = Call(settings.confidence_level, recipe.recorded(evidence))
    settings = replace(settings, baseline=baseline, pick=pick)
    if recipe.recorded(evidence).wording < 3:
        # Results that were read today say more about their population than those claims did.
        assumptions = tuple(text for text in table.assumptions if not text.startswith(wording.MIX))
        table = replace(table, like="these", assumptions=assumptions)
    if record.get("verdict"):
        return compared(table, settings, prior, call=call).certificates
    beta = None if record["beta"] is None else float(record["beta"])
    return choose(table, settings, prior, call=call, beta=beta).certificates


def misread_limit(certificate: Certificate) -> str | None:
    """Why an earlier release may have called a limit met that is not."""
    if recipe.recorded(certificate.evidence).wording >= 3:
        return None
    for text in certificate.evidence["selection"]["settings"].get("require", ()):
        if text.rstrip().endswith("%") and not _is_about_fractions(text):
            return f"It read the percentage in the limit {text!r} as a fraction, although its range is not 0 to 1."
    return None


def _is_about_fractions(limit: str) -> bool:
    try:
        return Requirement.parse(limit).scoring.value_range == (0, 1)
    except InputError:
        # Earlier releases took a percentage in any range, and most ranges now allow none.
        return False


def misreading(certificate: Certificate, redone: Certificate, table: LossTable) -> str | None:
    """Why a certificate of an earlier release may no longer follow from its data."""
    if wording.ONE_LABEL in redone.claim.assumptions and wording.ONE_LABEL not in certificate.claim.assumptions:
        return "It took labels that differ only in case or spacing for different ones."
    compares = "baseline" in certificate.evidence or "members" in certificate.evidence
    if not (compares and table.gaps) or recipe.recorded(certificate.evidence).paired:
        return None
    loser = "its baseline" if "baseline" in certificate.evidence else "the candidates that it rules out"
    return f"It counted the gaps (missing results) of {loser} as the worst value, which favours the claim."


def outline(certificates: Sequence[Certificate]) -> dict[str, Any]:
    """Taken from the certificates alone, so that verifying can take them again. Candidates are named as text."""
    first = certificates[0]
    if first.evidence["selection"].get("verdict"):
        return verdict.outline(certificates)
    settings = Settings(**first.evidence["selection"]["settings"])
    figures = {"best": first.evidence.get("pick"), "n_candidates": first.claim.n_candidates, **headline(first)}
    for certificate in certificates:
        evidence = certificate.evidence
        if "baseline" in evidence:
            figures["improvement"] = certificate.guarantee
        if "members" in evidence:
            figures["could_be_best"] = evidence["members"]
        if "slice" in evidence:
            figures.setdefault("slices", {})[evidence["slice"]] = certificate.guarantee
        if "threshold" in evidence:
            figures["threshold"] = evidence["threshold"]
        if "posterior" in evidence:
            figures["posterior"] = evidence["posterior"]
    if settings.target_guarantee is not None:
        figures["meets_target"] = settings.meets_target(first.bound, first.claim.scale)
    if settings.has_limits:
        figures |= limits.outline(certificates)
    return figures | {"beta": first.evidence["selection"]["beta"]}
