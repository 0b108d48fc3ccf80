"""Which pairs are told apart. A pair that follows from two others is not tested, which keeps the certificate small."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from riskcert.bounds import ranks
from riskcert.bounds.ranks import Relation
from riskcert.certificate import Call, Limit, Measurement, board
from riskcert.checks import Indices
from riskcert.data.histogram import EMPTY, Histogram
from riskcert.data.sums import is_binary
from riskcert.progress import tracked
from riskcert.ranking.cells import Cells
from riskcert.ranking.limits import labelled
from riskcert.scores import gaps
from riskcert.selection.contest import Contest

# Stored certificates are redone from their data, so these are part of the format.
_LEVELS_OF_A_PAIR = 256
_LEVELS_OF_ALL_PAIRS = 2**17
_HOPEFUL_SHARE = 0.8  # A pair gets the full test if it has this share of the normal score that it would need.

_QUICKLY_COMPARED = 10
_TESTS_EVENT = "the tests of all pairs"
Pair = tuple[int, int]


def _extend(shown: Relation, order: Indices, passes: Callable[[int, int], bool], *, progress: bool = False) -> None:
    """Add the pairs that pass, and all that follow from them. Only the better observed of two can be ahead."""
    # Those further down come first, so that all whom they beat are known when they are beaten themselves.
    for place in tracked(reversed(range(len(order))), len(order), "Comparing pairs", progress=progress):
        ahead = int(order[place])
        for behind in order[place + 1 :].tolist():
            if shown[ahead, behind] or passes(ahead, behind):
                shown[ahead, behind] = True
                shown[ahead] |= shown[behind]


def by_tests(cells: Cells, order: Indices, call: Call, fraction: float, tried: int) -> tuple[list[Limit], Relation]:
    """Holm's procedure, for losses on the same units. It spends `fraction` of the failure probability."""
    tests = _Tests(cells, call.share(_TESTS_EVENT, fraction), tried)
    shown = np.zeros((len(order), len(order)), bool)
    while True:
        _extend(shown, order, tests.passes)
        if shown.sum() == tests.n_shown:
            return [tests.step()], shown
        tests.n_shown = int(shown.sum())


@dataclass(eq=False)
class _Test:
    """What is known of one pair. The histogram and its p-value are taken only where the sums leave a doubt."""

    sums: dict[str, Any]
    log_p: float
    histogram: Histogram | None = None
    full_log_p: float = 0.0


class _Tests:
    """The paired tests that have been taken so far. Their level rises with `n_shown`."""

    def __init__(self, cells: Cells, delta: float, tried: int) -> None:
        self.cells, self.delta, self.tried = cells, delta, tried
        self.binary = all(map(is_binary, (*cells.worst, *cells.best)))
        self.n_shown = 0
        self._taken: dict[Pair, _Test] = {}
        self._passed: dict[Pair, Histogram | None] = {}
        self._room = _LEVELS_OF_ALL_PAIRS

    def passes(self, ahead: int, behind: int) -> bool:
        pair, level = (ahead, behind), ranks.holm_level(delta=self.delta, n_candidates=self.tried, n_shown=self.n_shown)
        if pair not in self._taken:
            self._taken[pair] = self._from_sums(pair)
        test = self._taken[pair]
        if test.log_p <= math.log(level):
            self._passed[pair] = None
            return True
        if self.binary or self._room < _LEVELS_OF_A_PAIR or not self._is_hopeful(test, level):
            return False
        histogram = self._look_closely(pair, test)
        if test.full_log_p > math.log(level):
            return False
        self._passed[pair] = histogram
        self._room -= len(histogram.values)
        return True

    def _from_sums(self, pair: Pair) -> _Test:
        leads = self.cells.leads(*pair)
        if self.binary:
            signs = {"gain": int(np.count_nonzero(leads > 0)), "harm": int(np.count_nonzero(leads < 0))}
            return _Test(signs, ranks.log_p_of_signs(**signs, n=self.cells.n))
        gain, harm = np.maximum(leads, 0), np.maximum(-leads, 0)
        totals = {"gain": gain.sum(), "harm": harm.sum(), "gain_squares": gain @ gain, "harm_squares": harm @ harm}
        sums = {name: float(total) for name, total in totals.items()}
        return _Test(sums, ranks.log_p_from_sums(**sums, n=self.cells.n))

    def _is_hopeful(self, test: _Test, level: float) -> bool:
        """To leave a test out can only tell fewer pairs apart. The ones are the added example's."""
        lead = test.sums["gain"] - test.sums["harm"]
        spread = max(test.sums["gain_squares"] + test.sums["harm_squares"] - lead**2 / self.cells.n, 0)
        return bool((lead - 1) / math.sqrt(spread + 1) >= -_HOPEFUL_SHARE * ndtri(level))

    def _look_closely(self, pair: Pair, test: _Test) -> Histogram:
        if test.histogram is None:
            test.histogram = gaps.histogram_of(self.cells.leads(*pair)).coarsened(_LEVELS_OF_A_PAIR)
            test.full_log_p = ranks.log_p_from_histogram(
                **test.histogram.inputs,
                n=self.cells.n,
                mean_lead=(test.sums["gain"] - test.sums["harm"]) / self.cells.n,
                first_level=ranks.holm_level(delta=self.delta, n_candidates=self.tried),
            )
        return test.histogram

    def step(self) -> Limit:
        """The tests that passed. A step's inputs are flat lists, so the histograms stand end to end."""
        pairs = sorted(self._passed)
        inputs: dict[str, Any] = {
            "ahead": [ahead for ahead, _ in pairs],
            "behind": [behind for _, behind in pairs],
            "n_candidates": self.tried,
        }
        for name in ("gain", "harm") if self.binary else ("gain", "harm", "gain_squares", "harm_squares"):
            inputs[name] = [self._taken[pair].sums[name] for pair in pairs]
        of_each = [self._passed[pair] for pair in pairs]
        histograms = {number: each for number, each in enumerate(of_each) if each is not None}
        inputs |= {
            "tested": list(histograms),
            "levels": [len(each.values) for each in histograms.values()],
            "roundings": [each.rounding for each in histograms.values()],
            "values": np.concatenate([each.values for each in (EMPTY, *histograms.values())]),
            "counts": np.concatenate([each.counts for each in (EMPTY, *histograms.values())]),
        }
        rule = "holm_sign_tests" if self.binary else "holm_dirichlet_tests"
        return Limit(Measurement(self.cells.n, None, further=inputs), _TESTS_EVENT, rule, board.TESTS)


def by_gaps(contest: Contest, known: Relation, fraction: float, tried: int) -> tuple[list[Limit], Relation]:
    """The score's own limit on each gap that is not `known`. Every ordered pair has an equal part of `fraction`."""
    call, observed = contest.call, contest.observed
    of_each = fraction / (2 * board.n_pairs(tried))
    steps: dict[Pair, list[Limit]] = {}

    def passes(ahead: int, behind: int) -> bool:
        if not observed[ahead] < observed[behind] - gaps.NOISE:
            return False
        event = f"the gap between candidates {ahead} and {behind}"
        parts = contest.request.criteria.score.gap_events(event)
        # The call's ledger gets only the pairs that pass, but verifying counts the shares of all.
        trial = Call(call.confidence_level, call.recipe)
        for name, part in parts.items():
            trial.share(name, of_each * part)
        derivation = contest.gap(ahead, behind, replace(contest.request.terms(event, 0.0), call=trial))
        if derivation is None or not derivation.bound(trial) < 0:
            return False
        for name, part in parts.items():
            call.share(name, of_each * part)
        steps[ahead, behind] = labelled(derivation, board.label(board.GAP, ahead, behind))
        return True

    shown = known.copy()
    _extend(shown, board.best_first(observed), passes, progress=len(observed) > _QUICKLY_COMPARED)
    return [step for pair in sorted(steps) for step in steps[pair]], shown
