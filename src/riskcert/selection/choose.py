"""From a table of losses to a choice: share out delta, find the picks, and certify them."""

from dataclasses import replace
from typing import Any

import numpy as np

from riskcert.certificate import Call
from riskcert.data.entries import position_of, prices_of
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError, spelled
from riskcert.priors.listed import ListedPrior
from riskcert.selection import claims, comparisons, limits, notes, paired
from riskcert.selection.candidates import ScoredCandidates
from riskcert.selection.choice import Choice
from riskcert.selection.picks import candidate_bounds, find_picks
from riskcert.selection.predictions import choose_by_score
from riskcert.selection.settings import Settings


def choose(
    table: LossTable,
    settings: Settings,
    prior: ListedPrior,
    costs: Any = None,
    *,
    call: Call | None = None,
    beta: float | None = None,
) -> Choice:
    """A replay gives the `call` with its recorded recipe, and the recorded `beta`."""
    call, names = call or Call(settings.confidence_level), table.names
    settings = replace(settings, by_cost=settings.by_cost or costs is not None)
    if costs is not None and settings.baseline is not None and (settings.target_guarantee is None or settings.require):
        settings = replace(settings, tolerance=settings.tolerance or 0.0)
    if settings.by_score:
        return choose_by_score(table, settings, prior, call)
    _check(table, settings, prior, costs)
    macro, labels = settings.macro is not None, settings.slices_of(table)
    candidates = ScoredCandidates(table, prior, moments=settings.needs_moments, macro=macro)
    prices = None if costs is None else prices_of(costs, names)
    place = None if settings.baseline is None else position_of(settings.baseline, names, "baseline")
    n_comparisons = (place is not None) + bool(settings.could_be_best) + bool(labels) + len(settings.require)
    each_comparison = settings.comparison_share / max(n_comparisons, 1)
    for_picks = 1 - settings.comparison_share if n_comparisons else 1
    screens = {text: limits.Screen(text, candidates, settings, call, each_comparison) for text in settings.require}
    met, picking = {text: screen.met for text, screen in screens.items()}, settings
    if settings.has_limits and settings.pick is None:
        bounds = candidate_bounds(candidates, settings.single_rule(call, binary=table.binary), call.delta * for_picks)
        if settings.target_guarantee is not None:
            met["target"] = settings.meets_target(bounds, table.scale)
        no_worse = None
        if settings.tolerance is not None and place is not None:
            delta = call.delta * each_comparison
            no_worse = paired.no_worse_test(candidates, settings, place, delta, settings.seed_in(call))
        position = limits.preferred(candidates, bounds, prices, [*screens.values()], met.get("target", True), no_worse)
        picking = replace(settings, pick=names[position])
    picks = find_picks(candidates, picking, call, for_picks, prices=prices, beta=beta)

    pick, record = picks[0], claims.record(candidates, settings, picks)
    main = [
        call.issue(
            claims.finding_for(
                each, candidates, settings, call, record | prior.evidence | claims.pick_evidence(each, names)
            )
        )
        for each in picks
    ]
    finding = claims.finding_for(pick, candidates, settings, call, record)
    said, further = [], []
    improvement = members = meets_target = None
    columns: dict[str, Any] = {} if prices is None else {"cost": prices}
    if settings.target_guarantee is not None:
        meets_target = bool(settings.meets_target(main[0].bound, table.scale))
        if not settings.has_limits:
            said.append(
                notes.target_note(meets_target, settings, by_cost=costs is not None, localised=bool(pick.localised))
            )
    if place is not None:
        gain = comparisons.improvement(pick, finding, candidates, settings, place, call, each_comparison)
        further.append(improvement := call.issue(gain))
    if settings.could_be_best:
        rule = settings.single_rule(call, binary=table.binary)
        shortlist, kept = comparisons.could_be_best(table, finding, rule, call, each_comparison)
        if call.recipe.paired and improvement is not None and improvement.bound < 0 and place in kept:
            shortlist = comparisons.without_baseline(shortlist, gain, table, place)
            kept.remove(place)
        further.append(call.issue(shortlist))
        members = [names[i] for i in kept]
        columns["could be best"] = np.isin(np.arange(len(names)), kept)
    required = {text: call.issue(screen.finding(pick, finding, table)) for text, screen in screens.items()}
    columns |= {text: screen.met for text, screen in screens.items()}
    sliced = comparisons.on_slices(pick, finding, table, call, each_comparison) if labels else {}
    slices = {label: call.issue(each) for label, each in sliced.items()}
    certificates = (*main, *required.values(), *further, *slices.values())
    unmet = limits.unmet(certificates)
    no_pick = bool(unmet) and settings.has_limits
    if improvement is not None and not no_pick:
        said.append(notes.improvement_note(improvement, settings.tolerance, beaten=bool(members) and place not in kept))
    if members is not None:
        said.append(notes.shortlist_note(members))
    return Choice(
        best=None if pick.position is None or no_pick else names[pick.position],
        certificate=main[0],
        gibbs_certificate=main[-1],
        improvement=improvement,
        could_be_best=members,
        slices=slices,
        meets_target=meets_target,
        limits=required,
        unmet=unmet,
        certificates=certificates,
        _candidates=candidates,
        _pick=pick,
        _random_pick=picks[-1],
        _columns=columns,
        _notes=(*said, *table.notes, *limits.reading_notes(settings)),
        _verdict=limits.verdict(certificates, settings, met, by_cost=costs is not None)
        if settings.has_limits
        else None,
    )


def _check(table: LossTable, settings: Settings, prior: ListedPrior, costs: Any) -> None:
    if costs is not None and (
        settings.pick is not None or (settings.target_guarantee is None and not settings.has_limits)
    ):
        raise InputError(
            f"{spelled('candidate_costs')} pick the cheapest that is good enough: give {spelled('target_guarantee')}, "
            f"{spelled('require')} or a baseline, and no {spelled('pick')}."
        )
    settings.check_against(table)
    if settings.could_be_best and prior.size > len(table.names):
        raise InputError(
            f"{spelled('could_be_best')} needs the results of every candidate tried: an unlisted one may be the best."
        )
