"""Redoing a selection or a comparison from its data, and the figures that stand beside its certificates in a file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from riskcert import priors
from riskcert.certificate import Call, Certificate, recipe, upgrade
from riskcert.certificate.json_form import headline
from riskcert.comparison import result as comparison
from riskcert.comparison.gains import compared
from riskcert.comparison.gate import Gate
from riskcert.comparison.preferences import with_baseline
from riskcert.data.groups import ClassesInDoubt
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.priors.listed import ListedPrior
from riskcert.ranking import result as ranking
from riskcert.ranking.measuring import ranked
from riskcert.selection import gate
from riskcert.selection.chooser import choose
from riskcert.selection.selecting import Selection
from riskcert.selection.settings import Settings
from riskcert.verification import older_selections


def recorded_metric(evidence: Mapping[str, Any]) -> Metric:
    return Metric(**evidence["selection"]["values"])


def replay(certificate: Certificate, table: LossTable) -> tuple[Certificate, ...]:
    """The certificates that the recorded options and recipe give on this table."""
    try:
        return _replayed(certificate, table)
    except ClassesInDoubt:
        # Earlier releases asked nothing, and their claims are about the classes as they are spelled.
        return _replayed(certificate, replace(table, spellings="apart"))


def replayed_t_limits(certificate: Certificate, table: LossTable) -> dict[str, Any]:
    """The approximate limits that the table gives, under the keys that a comparison's file has for them."""
    table, settings, prior, call = _as_recorded(certificate, table)
    record = compared(table, settings, prior, call=call)._gate.record()
    return {key: figures for key, figures in record.items() if key.startswith("approximate_")}


def _as_recorded(certificate: Certificate, table: LossTable) -> tuple[LossTable, Settings, ListedPrior, Call]:
    if certificate.facts.kind == "comparison" and table.scoring.preferences:
        table = with_baseline(table)
    settings = _named_in(table, gate.recorded_settings(certificate))
    prior = _recorded_prior(certificate.evidence, table, settings)
    call = Call(settings.confidence_level, recipe.recorded(certificate.evidence))
    return older_selections.as_worded(table, call.recipe), settings, prior, call


def _replayed(certificate: Certificate, table: LossTable) -> tuple[Certificate, ...]:
    evidence = certificate.evidence
    table, settings, prior, call = _as_recorded(certificate, table)
    if certificate.facts.kind == "comparison":
        return compared(table, settings, prior, call=call).certificates
    if certificate.facts.kind == "ranking":
        return ranked(table, prior, settings, call, evidence["board"]["route"]).certificates
    recorded_beta = evidence["selection"]["beta"]
    beta = None if recorded_beta is None else float(recorded_beta)
    if upgrade.is_older(certificate):
        return older_selections.replay(certificate, table, prior, settings, call, beta)
    selection = Selection.of(table, prior, settings, call, beta)
    return selection.issue(choose(selection.contest, selection.screens()))


def _named_in(table: LossTable, settings: Settings) -> Settings:
    """A record gives candidates by their positions."""
    baseline, pick = (None if place is None else table.names[place] for place in (settings.baseline, settings.pick))
    return replace(settings, baseline=baseline, pick=pick)


def _recorded_prior(evidence: Mapping[str, Any], table: LossTable, settings: Settings) -> ListedPrior:
    assumption, stated = evidence["selection"]["prior"], None
    if assumption is not None:
        stated = replace(priors.from_log_weights(evidence["log_prior"]), assumption=assumption)
    # The record holds the listed candidates' masses alone. The first release did not say how many more were named.
    named = evidence.get("prior_names", settings.candidates_tried)
    return ListedPrior(stated, table.names, settings.candidates_tried, named=named)


def outline(certificates: Sequence[Certificate], summary: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Taken from the certificates, so that verifying can take them again. Candidates are named as text.

    A comparison's `summary` says how its gate was set.
    """
    first = certificates[0]
    if first.facts.kind == "comparison":
        return comparison.outline(certificates, Gate.recorded(summary or {}))
    if first.facts.kind == "ranking":
        return ranking.outline(first)
    figures = {"best": first.evidence.get("pick"), "n_candidates": first.claim.n_candidates, **headline(first)}
    for certificate in certificates:
        figures |= _figures_of(certificate)
    on_slices = [each for each in certificates if _is_headline_on_slice(each)]
    if on_slices:
        figures["slices"] = {each.facts.slice: each.guarantee for each in on_slices}
    settings = gate.recorded_settings(first)
    if settings.target_guarantee is not None:
        figures["meets_target"] = settings.meets_target(first.bound, first.claim.scale)
    if settings.has_limits:
        figures |= gate.outline(certificates)
    return figures | {"beta": first.evidence["selection"]["beta"]}


def _figures_of(certificate: Certificate) -> dict[str, Any]:
    role, evidence = certificate.facts.role, certificate.evidence
    if role == "improvement":
        return {"improvement": certificate.guarantee}
    if role == "shortlist":
        return {"could_be_best": evidence["members"]}
    if role == "pick":
        return {key: evidence[key] for key in ("threshold", "posterior") if key in evidence}
    return {}


def _is_headline_on_slice(certificate: Certificate) -> bool:
    facts = certificate.facts
    return facts.role == "further" and facts.topic is None and facts.slice is not None
