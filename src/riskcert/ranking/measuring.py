"""A ranking from start to end: the shares of the failure probability, the limits, the pairs, and the certificate."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from riskcert.bounds.ranks import Relation, rank_ranges, with_chains
from riskcert.certificate import Call, Finding, Limit, Measurement, board
from riskcert.certificate.rules.ranks import MOST_RANKED
from riskcert.checks import Floats
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError, spelled
from riskcert.priors.listed import ListedPrior
from riskcert.ranking import limits, pairs
from riskcert.ranking.cells import Cells
from riskcert.ranking.result import Ranking
from riskcert.scores import Derivation
from riskcert.selection import claims
from riskcert.selection.contest import Contest
from riskcert.selection.output_contest import OutputContest
from riskcert.selection.score_notes import certifying_rows
from riskcert.selection.selecting import Selection
from riskcert.selection.settings import Settings

# Stored certificates are redone from their data, so these are part of the format.
_PAIRS_SHARE = 0.5
# Limits on the gaps between more candidates would take many minutes. A macro average's are the quickest.
_MOST_BY_GAPS = 50
_MOST_BY_MACRO_GAPS = 200

_MOST_RESULTS = 50_000_000

# What tells pairs apart: paired tests, the score's limit on a gap, or nothing but each candidate's own limits.
Route = Literal["tests", "gaps", "limits"]


class _Limits(NamedTuple):
    """The steps of every candidate's limits, and the least and the most that they leave for each loss."""

    steps: list[Limit]
    least: Floats
    most: Floats


def ranked(table: LossTable, prior: ListedPrior, settings: Settings, call: Call, route: Route | None = None) -> Ranking:
    """A replay gives the `call` with its recorded recipe, and the recorded `route`, as a score may gain abilities."""
    _check_table(table)
    _check_score(settings)
    selection = Selection.of(table, prior, settings, call, kind="ranking")
    contest = selection.contest
    route = _route(contest) if route is None else _checked_route(route, contest)
    _check_contest(contest)
    has_table = route == "tests" or not isinstance(contest, OutputContest)
    cells = Cells.of(contest.loss_table()) if has_table else None

    for_pairs = 0.0 if route == "limits" else _PAIRS_SHARE
    own = _own_limits(contest, cells, (1 - for_pairs) / (2 * prior.size))
    apart = board.limits_apart(own.least, own.most)
    steps: list[Limit] = []
    shown = apart
    if route == "tests":
        assert cells is not None
        steps, shown = pairs.by_tests(cells, board.best_first(contest.observed), call, for_pairs, prior.size)
    elif route == "gaps":
        steps, shown = pairs.by_gaps(contest, apart, for_pairs, prior.size)
    finding = _finding(selection, [*own.steps, *steps], with_chains(shown | apart), route)
    tested = None if selection.outputs is None else certifying_rows(selection.outputs)
    return Ranking(call.issue(finding), table.names, selection.table.notes, tested)


def _route(contest: Contest) -> Route:
    """It depends on the options and the number of candidates alone, never on the results."""
    abilities = contest.request.criteria.score.abilities
    is_macro = contest.settings.macro is not None
    if "same units" in abilities and not is_macro:
        return "tests"
    most = _MOST_BY_MACRO_GAPS if is_macro else _MOST_BY_GAPS
    return "gaps" if "gap" in abilities and len(contest.names) <= most else "limits"


def _checked_route(recorded: Route, contest: Contest) -> Route:
    if recorded not in (_route(contest), "limits"):
        raise InputError(f"Pairs cannot be told apart by {recorded!r} under this score.")
    return recorded


def _check_table(table: LossTable) -> None:
    size = len(table.names)
    if size < 2:
        raise InputError(f"There is only one candidate, {table.names[0]!r}. Give at least two to rank, or use select.")
    if size > MOST_RANKED:
        raise InputError(
            f"There are {size:,} candidates, and a ranking takes at most {MOST_RANKED:,}. Keep those of interest, and "
            f"give {spelled('candidates_tried', size)} if their results helped to choose them; or use select with "
            f"{spelled('could_be_best')}."
        )
    if not table.has_blocks or table.counts is not None:
        raise InputError(
            "A ranking needs every candidate's result on each of the same examples, and only means are known. Give the "
            "table of per-example results, or use select."
        )
    if size * table.n > _MOST_RESULTS:
        raise InputError(
            f"There are {size * table.n:,} results, and a ranking holds at most {_MOST_RESULTS:,} in memory. Rank "
            "fewer candidates, or a random sample of the examples."
        )


def _check_score(settings: Settings) -> None:
    for score in settings.named_scores:
        if not score.has_limit_from_below():
            raise InputError(
                f"{spelled('scoring', score.name)} cannot be ranked: riskcert limits that score from one side only. "
                "Rank by another score, or use select."
            )


def _check_contest(contest: Contest) -> None:
    if np.isnan(contest.observed).all():
        raise InputError(
            f"The {contest.request.criteria.score.scale.name} is undefined for every candidate: the rows lack a class "
            "that it needs, or no candidate predicts the positive class. Give more such rows, or rank by another score."
        )


def _own_limits(contest: Contest, cells: Cells | None, fraction: float) -> _Limits:
    """Each end of each candidate's limits spends `fraction` of the failure probability."""
    size = len(contest.names)
    found = _Limits([], np.zeros(size), np.ones(size))
    for position in range(size):
        from_above = _one_limit(contest, cells, position, fraction, from_below=False)
        if from_above is not None:
            found.steps.extend(limits.labelled(from_above, board.label(board.LOSS, position)))
            found.most[position] = from_above.bound(contest.call)
        from_below = _one_limit(contest, cells, position, fraction, from_below=True)
        if from_below is not None:
            found.steps.extend(limits.labelled(from_below, board.label(board.COMPLEMENT, position)))
            found.least[position] = board.least_loss(from_below.bound(contest.call))
    return found


def _one_limit(
    contest: Contest, cells: Cells | None, position: int, fraction: float, *, from_below: bool
) -> Derivation | None:
    event = f"the loss of candidate {position}, from {'below' if from_below else 'above'}"
    contest.call.share(event, fraction)
    terms = contest.request.terms(event, 0.0)
    if isinstance(contest, OutputContest):
        return limits.of_outputs(contest, position, terms, from_below=from_below)
    assert cells is not None
    return limits.of_table(cells, position, terms, from_below=from_below, macro=contest.settings.macro is not None)


def _finding(selection: Selection, steps: list[Limit], shown: Relation, route: Route) -> Finding:
    contest = selection.contest
    pattern, score = contest.request.pattern, contest.request.criteria.score
    best, worst = rank_ranges(shown)
    for_rules = [text for step in steps for text in contest.assumptions(step.rule or "")]
    columns = {
        "names": [str(name) for name in contest.names],
        "route": route,
        "scale": score.scale,
        "observed": [None if np.isnan(loss) else loss for loss in contest.observed.tolist()],
    }
    return replace(
        pattern,
        role="ranking",
        covers="ranking",
        subject=f"the {len(contest.names):,} candidates",
        scale=board.SCALE,
        limits=[*steps, Limit({"best_ranks": best, "worst_ranks": worst}, None, "open_pairs", board.RANKS)],
        shown=Measurement(selection.table.n, None),
        assumptions=(*claims.paired_assumptions(pattern, contest.request.gaps), *score.assumptions, *for_rules),
        loss_range=(0.0, float(board.n_pairs(len(contest.names)))),
        evidence={**selection.record(), **pattern.evidence, "board": columns},
    )
