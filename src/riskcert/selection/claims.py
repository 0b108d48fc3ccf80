"""What the claims about a table of results assume, and the request that such a table makes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from riskcert.certificate import Call, Finding, Scale, wording
from riskcert.certificate.facts import Kind, Payment
from riskcert.data.loss_table import LossTable
from riskcert.priors.listed import ListedPrior
from riskcert.scores.criteria import Criteria
from riskcert.scores.mean import GivenLosses
from riskcert.selection.contest import Request
from riskcert.selection.parts import Slice
from riskcert.selection.settings import Settings

ONLY_TWO_VALUES = "Results not yet seen are, like these, all-or-nothing."
RANDOM_PICK = "a candidate drawn afresh for each example"
ONE_SEED = "The seed was chosen before the results were seen."
NAMED_BASELINE = "The baseline was named before the results were seen."
EQUAL_WEIGHT = "The mean gives equal weight to"
_ANYTIME = "Each look only adds new {}: the candidates, the prior and the options stay the same."
GAPS_AGAINST = "In a comparison, a missing result counts against the limit: as the worst value, or as the best."
_ONE_DRAW = "The pick was drawn once; drawing again until it pleases voids the guarantee."


def name_of(names: Sequence[Any], position: int) -> str:
    """A candidate as a sentence names it."""
    return f"candidate {position}" if isinstance(names, range) else str(names[position])


def request_on(
    table: LossTable, prior: ListedPrior, settings: Settings, call: Call, kind: Kind = "selection"
) -> Request:
    """The request to choose by the mean of the table's own results."""
    scale = in_unit_of_rows(table.scale, table, call)
    if table.metric is None:
        scale = replace(scale, name=wording.as_of(call.recipe.wording, scale.name))
    pattern = replace(pattern_of(table, prior, settings, kind, _range_assumptions(table)), scale=scale)
    units = wording.new_units(grouped=table.grouped, like=table.like)
    cut = [Slice.of_results(label, units) for label in settings.slices_of(table)]
    return Request(settings, call, Criteria(GivenLosses(scale)), pattern, [cut] if cut else [], table.like, table.gaps)


def in_unit_of_rows(scale: Scale, table: LossTable, call: Call) -> Scale:
    """Rates stay in percent when their repeats or groups are averaged."""
    return replace(scale, percent=True) if call.recipe.means_in_percent and table.averages_rates else scale


def pattern_of(
    table: LossTable, prior: ListedPrior, settings: Settings, kind: Kind, of_values: Sequence[str] = ()
) -> Finding:
    """What all the findings about a table have in common. `of_values` are the assumptions about its values."""
    assumptions = [*prior.assumptions, *prior.counting_assumptions, *of_values]
    if settings.anytime:
        assumptions.append(_ANYTIME.format("groups" if table.grouped else "examples"))
    if settings.method == "draw":
        assumptions.append(_ONE_DRAW)
    if table.gaps:
        assumptions.append(gaps_assumption(table.gaps))
    population = wording.new_units(grouped=table.grouped, like=table.like)
    if settings.macro is not None:
        strata = f"the {len(table.slice_codes):,} values of {settings.macro}"
        assumptions.append(f"{EQUAL_WEIGHT} {strata} that were seen, and says nothing about others.")
        population += f", averaged equally over {strata}"
    return Finding(
        "single model",
        "",
        table.scale,
        [],
        kind=kind,
        payment=payment_of(prior),
        assumptions=(*assumptions, *reading_assumptions(table, settings)),
        grouped=table.grouped,
        n_candidates=prior.size,
        population=population,
    )


def payment_of(prior: ListedPrior) -> Payment:
    return "equal prior" if prior.stated is None else "stated prior"


def _range_assumptions(table: LossTable) -> list[str]:
    """The range is the user's word, and a narrower one would give a tighter bound on the same data."""
    if table.binary and table.scoring.value_range == (0, 1):
        return []
    return [range_assumption(table)]


def range_assumption(table: LossTable) -> str:
    low, high = table.scoring.value_range
    return f"Results not yet seen also lie between {low:.15g} and {high:.15g}."


def reading_assumptions(table: LossTable, settings: Settings) -> list[str]:
    """A macro average weights the tasks itself, so it is not about their pooled mixture."""
    return [text for text in table.assumptions if settings.macro is None or text != wording.POOLED]


def gaps_assumption(gaps: int) -> str:
    return f"Missing results ({gaps:,}) count as the worst value."


def paired_assumptions(finding: Finding, gaps: int) -> list[str]:
    """The finding's, for a claim that sets one candidate against another."""
    return [GAPS_AGAINST if text == gaps_assumption(gaps) else text for text in finding.assumptions]
