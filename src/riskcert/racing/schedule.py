"""Which candidates are scored on which units. The same results always give the same schedule.

The units are taken in shuffled order. The first ones rank the candidates; then the finalists, their prior and n are
fixed, and the later ones certify. Stored races are replayed, so the constants here are part of the format.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from riskcert.checks import Floats, Indices
from riskcert.errors import InputError

ENOUGH_EACH = 50  # units a candidate, below which the pick fell measurably short on real tables
_RANKING_SHARE = 0.2  # of the units
_MOST_FOR_RANKING = 0.75  # of the budget
_FEWEST_CERTIFYING = 10
_LEADERS = 3  # for whom the ranking's budget must last
_GROWTH = 1.25  # of the units seen, from one round to the next
_DECAY = 0.85  # the field shrinks as this power of the units seen
_BEATEN = 3.5  # paired standard errors behind the leader
_SHARPNESS = 1.5  # of the odds
_OWN_SPREAD, _TYPICAL_SPREAD = 20, 8  # examples' worth of trust in what stands in for each
_EVEN_SHARE = 0.1  # of the finalists' prior, so that a late winner does not pay much
_BASELINE_MASS = 0.25

# The losses of some candidates, the leader first, on the units from a start to a stop: a row for each unit.
Score = Callable[[Indices, int, int], Floats]


@dataclass(frozen=True, eq=False)
class Terms:
    """All that is known before the first call.

    Attributes
    ----------
    sizes : the examples in each unit, in shuffled order.
    prices, log_prior : for each candidate, the cost of one call and its prior mass.
    baseline : a candidate that takes no part in the ranking, and is scored on every certifying unit.
    """

    sizes: Indices
    grouped: bool
    prices: Floats
    log_prior: Floats
    baseline: int | None
    budget: float


@dataclass(eq=False)
class Schedule:
    """Making one refuses a budget that is too small; `run` then spends it.

    Attributes
    ----------
    cut, stop : the certifying units are those from `cut` to `stop`.
    taken : how many of each unit's examples are scored.
    rows : how many scored examples come before each unit, and then their total.
    field : the challengers that are still being scored, the leader first.
    log_mass : the prior of the certifying phase; minus infinity for all but the finalists and the baseline.
    seen, totals : for each candidate, the units that it was scored on, and its total loss on them.
    """

    terms: Terms
    spent: float = 0.0
    calls: int = 0

    def __post_init__(self) -> None:
        n_candidates = len(self.terms.prices)
        self.field = _challengers(self.terms)
        self.seen = np.zeros(n_candidates, np.intp)
        self.totals = np.zeros(n_candidates)
        self._ranked = np.empty((0, len(self.field)))
        self.cut, self.stop = self._planned_units()

        # A group's size can tell of its results, so nothing that fixes n or the prior may read a certifying one's.
        # The budget sets the most examples that a group may cost, and a larger group gives a sample of that many.
        price_of_one_per_unit = self._price_to_finish(self.field) * (self.stop - self.cut)
        self._most = max(np.floor(self._for_certifying() / price_of_one_per_unit), 1.0) if self.terms.grouped else 1.0
        spare = min(self.terms.budget - price_of_one_per_unit * self._most, _MOST_FOR_RANKING * self.terms.budget)
        self._for_ranking = max(spare, self._price_to_try_each())

        is_ranking_unit = np.arange(len(self.terms.sizes)) < self.cut
        most_per_unit = np.where(is_ranking_unit, self._most_per_ranking_unit(spare), self._most)
        self.taken = np.minimum(self.terms.sizes, most_per_unit).astype(int)
        self.rows = np.concatenate([[0], np.cumsum(self.taken)])
        self._expected_rows = self._rows_without_reading_certifying_sizes()

    @property
    def _is_contested(self) -> bool:
        return len(self.field) > 1

    def _price_to_try_each(self) -> float:
        """What one row costs for the whole field. A lone challenger is not ranked, so it needs no try."""
        return float(self.terms.prices[self.field].sum()) if self._is_contested else 0.0

    def _for_certifying(self) -> float:
        """The part of the budget that is set aside for the certifying units before the first call."""
        if not self._is_contested:
            return self._left
        return min(self._left - self._price_to_try_each(), self._left / 2)

    def _planned_units(self) -> tuple[int, int]:
        """The first values of `cut` and `stop`. `run` revises them once it knows what the ranking has spent."""
        n = len(self.terms.sizes)
        cut = max(round(_RANKING_SHARE * n), 1) if self._is_contested else 0
        if cut >= n:
            raise InputError("One example or group cannot both rank the candidates and certify the pick. Give more.")
        price = self._price_to_finish(self.field)
        fewest = min(_FEWEST_CERTIFYING, n - cut)
        least_budget = self._price_to_try_each() + fewest * price
        if self._left < least_budget:
            raise InputError(
                f"A budget of {self.terms.budget:,.13g} is too small to try each candidate and certify one. The least "
                f"that would do is {least_budget:,.13g}."
            )
        affordable = max(self._for_certifying() / price, fewest)
        n_certifying = int(min(affordable, n - cut))
        if self._is_contested and n_certifying < n - cut:
            # The budget reaches only some of the units. The ranking is paced over its share of those, not of all.
            share_of_reached = round(n_certifying * _RANKING_SHARE / (1 - _RANKING_SHARE))
            cut = min(cut, max(share_of_reached, 1))
        return cut, cut + n_certifying

    def _most_per_ranking_unit(self, spare: float) -> float:
        """Few enough examples that everyone can be tried on several groups, and the leaders on all those that rank."""
        if not self._is_contested:
            return 1.0
        budget_per_unit = self.terms.budget / min(len(self.terms.sizes), ENOUGH_EACH)
        for_everyone = min(budget_per_unit, spare) // self._price_to_try_each()
        highest_price = self.terms.prices[self.field].max()
        for_leaders = spare // (_LEADERS * highest_price * self.cut)
        return max(min(for_everyone, for_leaders), 1)

    def _rows_without_reading_certifying_sizes(self) -> Floats:
        """Like `rows`, but each unit after `cut` counts as a typical one of those before it."""
        sizes = self.terms.sizes
        typical = np.minimum(sizes[: self.cut], self._most).mean() if self._is_contested else 1.0
        guessed = np.full(len(sizes) - self.cut, typical)
        return np.cumsum(np.concatenate([[0], self.taken[: self.cut], guessed]))

    @property
    def scored(self) -> Indices:
        """The field, and then any baseline. After `run`, these have a result on every certifying unit."""
        return self.field if self.terms.baseline is None else np.append(self.field, self.terms.baseline)

    @property
    def _noise(self) -> float:
        return 1e-12 * self.terms.budget

    @property
    def _left(self) -> float:
        return self.terms.budget - self.spent + self._noise

    def _price_to_finish(self, field: Indices) -> float:
        """What one more row costs at most, if only one of these is kept."""
        prices, baseline = self.terms.prices, self.terms.baseline
        return float(prices[field].max() + (0 if baseline is None else prices[baseline]))

    def run(self, score: Score) -> None:
        """Rank the field, fix the certifying units and the finalists' prior, and then score the finalists."""
        n_ranked = self._rank(score)
        self._fix_certifying_units(n_ranked)
        self.log_mass = self._finalists_prior()
        self._score_finalists(score)

    def _rank(self, score: Score) -> int:
        """Run the ranking rounds, and say how many units they took."""
        done = 0
        while done < self.cut and self._is_contested:
            end = min(self._next(done), self.cut)
            # Everyone takes part in the first round.
            if done > 0:
                affordable = self._affordable_to_rank(done, end)
                if affordable < 2:
                    break
                self._keep(min(self._paced(done, end), affordable))
            if self._is_contested:
                self._round(score, self.field, done, end)
                done = end
        return done

    def _affordable_to_rank(self, start: int, end: int) -> int:
        """How many of the leaders the ranking's budget can still score on these units."""
        costs = np.cumsum(self.terms.prices[self.field]) * (self.rows[end] - self.rows[start])
        left = self._for_ranking - self.spent + self._noise
        return int(np.searchsorted(costs, left, "right"))

    def _fix_certifying_units(self, n_ranked: int) -> None:
        """Examples that the ranking did not reach go to certifying, as does what it did not spend."""
        # Groups that it did not reach stay out, as their sizes have been read.
        if not self.terms.grouped:
            self.cut = n_ranked
        affordable = self._left / (self._price_to_finish(self.field) * self._most)
        self.stop = self.cut + int(min(affordable, len(self.taken) - self.cut))

    def _score_finalists(self, score: Score) -> None:
        """Run the certifying rounds. Those behind drop out, so that the budget takes at least one to the last unit."""
        done = self.cut
        while done < self.stop:
            end = min(self._next(done), self.stop) if self._is_contested else self.stop
            self._keep(self._paced(done, end))
            while self._is_contested and not self._can_finish(done, end):
                self._keep(len(self.field) - 1)
            self._round(score, self.scored, done, end)
            done = end

    def _next(self, done: int) -> int:
        return max(done + 1, round(done * _GROWTH))

    def _round(self, score: Score, candidates: Indices, start: int, end: int) -> None:
        """Score the field, and any baseline after it, on the units from `start` to `end`. Then put the leader first."""
        losses = score(candidates, start, end)
        rows = int(self.rows[end] - self.rows[start])
        self.spent += rows * self.terms.prices[candidates].sum()
        self.calls += rows * len(candidates)
        self.seen[candidates] += end - start
        self.totals[candidates] += losses.sum(axis=0)
        self._ranked = np.concatenate([self._ranked, losses[:, : len(self.field)]])
        order = np.argsort(-self._log_odds(), kind="stable")
        self.field = self.field[order]
        self._ranked = self._ranked[:, order]

    def _behind(self) -> Floats:
        """How many standard errors each is behind the best so far. Examples are shared, so the errors are paired."""
        losses, n = self._ranked, len(self._ranked)
        gaps = losses - losses[:, [np.argmin(losses.sum(axis=0).round(9))]]
        spreads = gaps.var(axis=0) * n
        # Few examples show a spread poorly, so each leans on the field's, and that on the spread of coin flips.
        typical = (spreads.mean() + _TYPICAL_SPREAD / 4) / (n + _TYPICAL_SPREAD)
        return gaps.sum(axis=0) / np.sqrt(n * (spreads + _OWN_SPREAD * typical) / (n + _OWN_SPREAD))

    def _log_odds(self) -> Floats:
        """Roughly, of being the best. Rounded, so that another machine's last digits do not reorder ties."""
        z = self._behind() if len(self._ranked) else 0.0
        return np.round(self.terms.log_prior[self.field] - _nats_behind(z), 6)

    def _paced(self, done: int, end: int) -> int:
        """How many to keep for the next round, so that a steadily shrinking field uses up the budget at the end."""
        ends = [end]
        while ends[-1] < self.stop:
            ends.append(min(self._next(ends[-1]), self.stop))
        rows, shrinking = np.diff(self._expected_rows[[done, *ends]]), (end / np.array(ends)) ** _DECAY
        prices, baseline = self.terms.prices, self.terms.baseline
        left = self._left
        if baseline is not None:
            left -= prices[baseline] * (self._expected_rows[self.stop] - self._expected_rows[max(done, self.cut)])
        sizes = np.arange(1, len(self.field) + 1)
        mean_prices = np.cumsum(prices[self.field]) / sizes
        costs = np.maximum(np.rint(sizes[:, None] * shrinking), 1) @ rows * mean_prices
        odds = self._log_odds()
        in_reach = np.count_nonzero(odds >= odds[0] - _nats_behind(_BEATEN))
        return int(min(sizes[costs <= left].max(initial=1), in_reach))

    def _can_finish(self, done: int, end: int) -> bool:
        now = self.terms.prices[self.scored].sum() * (self.rows[end] - self.rows[done])
        later = self._price_to_finish(self.field) * (self.rows[self.stop] - self.rows[end])
        return bool(now + later <= self._left)

    def _keep(self, count: int) -> None:
        self.field, self._ranked = self.field[:count], self._ranked[:, :count]

    def _finalists_prior(self) -> Floats:
        self._keep(self._paced(self.cut, min(self._next(self.cut), self.stop)))
        odds, log_mass = self._log_odds(), np.full(len(self.seen), -np.inf)
        masses = (1 - _EVEN_SHARE) * np.exp(odds - logsumexp(odds)) + _EVEN_SHARE / len(odds)
        if self.terms.baseline is not None:
            masses, log_mass[self.terms.baseline] = masses * (1 - _BASELINE_MASS), math.log(_BASELINE_MASS)
        log_mass[self.field] = np.minimum(np.log(masses), 0)
        return log_mass


def _challengers(terms: Terms) -> Indices:
    positions = np.arange(len(terms.prices))
    challengers = positions[(terms.log_prior > -np.inf) & (positions != terms.baseline)]
    if not len(challengers):
        raise InputError("There is no candidate to race. Give one besides the baseline, with some prior mass.")
    return challengers


def _nats_behind(z: Any) -> Any:
    """About minus the log of the normal tail, made sharper because a beaten finalist is dropped later."""
    return _SHARPNESS * (z + z**2 / 2)
