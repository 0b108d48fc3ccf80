"""What a selection's certificates claim, on which assumptions, and what they record for replay."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from riskcert.certificate import Call, Finding, wording
from riskcert.data.entries import position_of
from riskcert.data.loss_table import LossTable
from riskcert.selection.candidates import ScoredCandidates
from riskcert.selection.localising import DEFAULT_SEED
from riskcert.selection.picks import Pick
from riskcert.selection.settings import Settings

ONLY_TWO_VALUES = "Results not yet seen are, like these, all-or-nothing."
RANDOM_PICK = "a candidate drawn afresh for each example"
_ANYTIME = "Each look only adds new {}: the candidates, the prior and the options stay the same."
_GAPS_AGAINST = "In a comparison, a missing result counts against the limit: as the worst value, or as the best."
_ONE_DRAW = "The pick was drawn once; drawing again until it pleases voids the guarantee."
ONE_SEED = "The seed was chosen before the results were seen."
_LONGEST_RECORDED_POSTERIOR = 1000


def name_of(names: Sequence[Any], position: int) -> str:
    """A candidate as a sentence names it."""
    return f"candidate {position}" if isinstance(names, range) else str(names[position])


def finding_for(
    pick: Pick, candidates: ScoredCandidates, settings: Settings, call: Call, evidence: dict[str, Any]
) -> Finding:
    table, scale = candidates.table, candidates.table.scale
    if table.metric is None:
        scale = replace(scale, name=wording.as_of(call.recipe.wording, scale.name))
    assumptions = list(candidates.prior.assumptions)
    if settings.candidates_tried is not None:
        assumptions += candidates.prior.counting_assumptions
    if pick.rule.endswith("binomial"):
        assumptions.append(ONLY_TWO_VALUES)
    # The range is the user's word, and a narrower one would give a tighter bound on the same data.
    low, high = table.scoring.value_range
    if not table.binary or (low, high) != (0, 1):
        assumptions.append(f"Results not yet seen also lie between {low:.15g} and {high:.15g}.")
    if settings.anytime:
        assumptions.append(_ANYTIME.format("groups" if table.grouped else "examples"))
    if settings.method == "draw":
        assumptions.append(_ONE_DRAW)
    elif pick.localised and settings.seed != DEFAULT_SEED:
        assumptions.append(ONE_SEED)
    if table.gaps:
        assumptions.append(gaps_assumption(table))
    population = wording.new_units(grouped=table.grouped, like=table.like)
    if settings.macro is not None:
        strata = f"the {len(table.slice_codes):,} values of {settings.macro}"
        assumptions.append(f"The mean gives equal weight to {strata} that were seen, and says nothing about others.")
        population += f", averaged equally over {strata}"
    return Finding(
        "random pick" if pick.position is None else "single model",
        RANDOM_PICK if pick.position is None else name_of(table.names, pick.position),
        scale,
        [pick.limit],
        assumptions=(*assumptions, *reading_assumptions(table, macro=settings.macro is not None)),
        grouped=table.grouped,
        n_candidates=candidates.prior.size,
        population=population,
        evidence=evidence,
    )


def reading_assumptions(table: LossTable, *, macro: bool) -> list[str]:
    """A macro average weights the tasks itself, so it is not about their pooled mixture."""
    return [text for text in table.assumptions if not (macro and text == wording.POOLED)]


def gaps_assumption(table: LossTable) -> str:
    return f"Missing results ({table.gaps:,}) count as the worst value."


def paired_assumptions(finding: Finding, table: LossTable) -> list[str]:
    """The finding's, for a claim that sets one candidate against another."""
    return [_GAPS_AGAINST if text == gaps_assumption(table) else text for text in finding.assumptions]


def in_slice(finding: Finding, table: LossTable, label: Any) -> Finding:
    return replace(
        finding,
        population=f"{wording.new_units(grouped=finding.grouped, like=table.like)} in the slice {label}",
        assumptions=(*finding.assumptions, "The slices were defined before the results were seen."),
        evidence={**finding.evidence, "slice": str(label)},
    )


def record(candidates: ScoredCandidates, settings: Settings, picks: Sequence[Pick]) -> dict[str, Any]:
    """What `replay` needs besides the data, the prior's masses and the recipe."""
    table, prior = candidates.table, candidates.prior
    # Positions, since names need not be JSON. A pick made by costs is redone as a named one.
    baseline = None if settings.baseline is None else position_of(settings.baseline, table.names, "baseline")
    named = settings.pick is not None or settings.target_guarantee is not None or settings.has_limits
    pick = picks[0].position if named else None
    selection = {
        "settings": replace(settings, candidates_tried=prior.size, baseline=baseline, pick=pick),
        "values": {name: getattr(table.scoring, name) for name in ("higher_is_better", "value_range", "missing")},
        "beta": picks[-1].detail.get("beta"),
        "prior": prior.stated and prior.stated.assumption,
    }
    return {**table.evidence, "selection": selection}


def pick_evidence(pick: Pick, names: Sequence[Any]) -> dict[str, Any]:
    if pick.position is not None:
        return pick.detail | {"pick": str(names[pick.position])}
    if len(names) > _LONGEST_RECORDED_POSTERIOR:
        return pick.detail
    return pick.detail | {"posterior": dict(zip(names, pick.weights, strict=True))}
