"""Whether a selection meets what was demanded of it: a target, limits on other metrics, and a tolerance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from riskcert.certificate import Certificate
from riskcert.report import view
from riskcert.report.verdict import Line, Name, Sentence, Sheet, Verdict
from riskcert.scores.units import Mask
from riskcert.selection.notes import tolerance_figure
from riskcert.selection.requirement import Requirement
from riskcert.selection.settings import Settings


@dataclass(frozen=True)
class Demand:
    """One condition, and how the pick did.

    Attributes
    ----------
    key : a limit's text, "target" or "baseline".
    verb, label : complete "is not shown to ...".
    figures : the observed one and the guaranteed one.
    """

    key: str
    verb: str
    label: str
    figures: tuple[str, str]
    is_met: bool


def demands(certificates: Sequence[Certificate]) -> list[Demand]:
    """They are taken from the certificates alone, so that verifying can take them again."""
    first, found = certificates[0], []
    settings, pick = recorded_settings(first), first.claim.subject
    if settings.target_guarantee is not None:
        is_met = bool(settings.meets_target(first.bound, first.claim.scale))
        found.append(
            Demand("target", "reach", f"a guarantee of {settings.target_guarantee:g}", _figures(first), is_met)
        )
    required = requirements(certificates)
    for text in settings.require:
        wanted, certificate = Requirement.parse(text), required[text]
        is_met = certificate.claim.subject == pick and bool(wanted.is_met(certificate.bound, certificate.claim.scale))
        found.append(Demand(text, "meet the limit", wanted.label, _figures(certificate), is_met))
    if settings.tolerance is not None:
        (gain,) = (each for each in certificates if each.facts.role == "improvement")
        found.append(_no_worse(gain, pick, settings.tolerance))
    return found


def recorded_settings(certificate: Certificate) -> Settings:
    return Settings(**certificate.evidence["selection"]["settings"])


def requirements(certificates: Sequence[Certificate]) -> dict[str, Certificate]:
    """The certificate for each limit in `require`."""
    return {str(each.facts.topic): each for each in certificates if each.facts.role == "requirement"}


def _no_worse(gain: Certificate, pick: str, tolerance: float) -> Demand:
    baseline = gain.evidence["baseline"]
    label = f"no worse than {baseline}"
    if tolerance:
        label += f", within {tolerance_figure(tolerance, gain.claim.scale)}"
    if gain.evidence["baseline_picked"]:
        return Demand("baseline", "be", label, ("", "is the baseline"), baseline == pick)
    return Demand("baseline", "be", label, _figures(gain), gain.claim.subject == pick and gain.guarantee >= -tolerance)


def _figures(certificate: Certificate) -> tuple[str, str]:
    return view.observed_text(certificate), f"{view.side(certificate)} {view.bound_text(certificate)}"


def unmet(certificates: Sequence[Certificate]) -> list[str]:
    return [demand.key for demand in demands(certificates) if not demand.is_met]


def failure(certificates: Sequence[Certificate], missed: Sequence[str]) -> str:
    """What the pick, or the candidate that comes closest, is not shown to do."""
    name = view.shortened(certificates[0].claim.subject, 40)
    misses = []
    for demand in demands(certificates):
        if demand.key in missed:
            observed = demand.figures[0]
            misses.append(f"{demand.verb} {demand.label}" + (f" (observed: {observed})" if observed else ""))
    return f"Not met: {name} is not shown to {', nor to '.join(misses)}."


def outline(certificates: Sequence[Certificate]) -> dict[str, Any]:
    """What a selection's file says of its limits. A script must not take a candidate that misses one for the best."""
    missed = unmet(certificates)
    figures = {"limits": {text: each.guarantee for text, each in requirements(certificates).items()}, "unmet": missed}
    if missed:
        return {**figures, "best": None, "closest": certificates[0].evidence["pick"]}
    return figures


def verdict(certificates: Sequence[Certificate], settings: Settings, met: Mapping[str, Mask]) -> Verdict:
    """`met` has each candidate's outcome for the demands on which all were tested."""
    claim, asked = certificates[0].claim, demands(certificates)
    pick = Name(claim.subject)
    lines = [_line(demand, met.get(demand.key), claim.n_candidates) for demand in asked]
    sheets = [Sheet("The limits", ("Limit", "Observed", "Guaranteed", "Outcome", "Met by"), lines)]
    misses = [_miss(pick, demand, met.get(demand.key)) for demand in asked if not demand.is_met]
    if not misses:
        merit = "cheapest" if settings.by_cost else "best"
        shown = f"the {merit} candidate that is shown" if settings.pick is None else "shown"
        return Verdict("Every limit is met", "passed", [(pick, f" is {shown} to meet them all.")], sheets)
    if settings.pick is not None:
        return Verdict("The named candidate is not shown to meet every limit", "open", misses, sheets)
    closest = ("There is no pick. The figures below are for ", pick, ", which comes closest.")
    return Verdict("No candidate is shown to meet every limit", "open", [closest, *misses], sheets)


def _line(demand: Demand, met: Mask | None, n_candidates: int | None) -> Line:
    met_by = "" if met is None else f"{met.sum():,} of {n_candidates:,}"
    if demand.is_met:
        return Line((Name(demand.label), *demand.figures, "met", met_by), "passed")
    return Line((Name(demand.label), *demand.figures, "not shown", met_by), "open")


def _miss(pick: Name, demand: Demand, met: Mask | None) -> Sentence:
    ending = ", nor is any other candidate." if met is not None and not met.any() else "."
    return pick, f" is not shown to {demand.verb} ", Name(demand.label), ending
