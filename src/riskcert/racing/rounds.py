"""What every version of the schedule shares: the accounts, the rounds, and the odds that order the field.

Stored races are replayed, so all that is here is part of the format.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from riskcert.checks import Floats, Indices
from riskcert.errors import InputError
from riskcert.scores.units import Mask

ENOUGH_EACH = 50  # units a candidate, below which the pick fell measurably short on real tables
BEATEN = 3.5  # paired standard errors behind the leader
_RANKING_SHARE = 0.2  # of the units
_FEWEST_CERTIFYING = 10
_GROWTH = 1.25  # of the units seen, from one round to the next
_DECAY = 0.85  # the field shrinks as this power of the units seen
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


class Rounds(ABC):
    """Making one refuses a budget that is too small; `run` then spends it.

    Attributes
    ----------
    cut, stop : the certifying units are those from `cut` to `stop`.
    taken : how many of each unit's examples are scored. It is final for a unit by the time that the unit is scored.
    rows : how many scored examples come before each unit, and then their total.
    field : the challengers that are still being scored, the leader first.
    log_mass : the prior of the certifying phase; minus infinity for all but the finalists and the baseline.
    seen, totals : for each candidate, the units that it was scored on, and its total loss on them.
    """

    cut: int
    stop: int
    log_mass: Floats

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.spent = 0.0
        self.calls = 0
        self.field = _challengers(terms)
        self.seen = np.zeros(len(terms.prices), np.intp)
        self.totals = np.zeros(len(terms.prices))
        self._ranked = np.empty((0, len(self.field)))
        self._price_to_try_each = float(terms.prices[self.field].sum()) if self._is_contested else 0.0
        self._refuse_too_little()

    @abstractmethod
    def run(self, score: Score) -> None:
        """Rank the field, fix the certifying units and the finalists' prior, and then score the finalists."""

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

    @property
    def _is_contested(self) -> bool:
        return len(self.field) > 1

    @property
    def _most_ranking_units(self) -> int:
        return max(round(_RANKING_SHARE * len(self.terms.sizes)), 1) if self._is_contested else 0

    @property
    def _fewest_certifying(self) -> int:
        return min(_FEWEST_CERTIFYING, len(self.terms.sizes) - self._most_ranking_units)

    def _refuse_too_little(self) -> None:
        if self._most_ranking_units >= len(self.terms.sizes):
            raise InputError("One example or group cannot both rank the candidates and certify the pick. Give more.")
        least_budget = self._price_to_try_each + self._fewest_certifying * self._price_to_finish(self.field)
        if self._left < least_budget:
            raise InputError(
                f"A budget of {self.terms.budget:,.13g} is too small to try each candidate and certify one. The least "
                f"that would do is {least_budget:,.13g}."
            )

    @property
    def _for_certifying(self) -> float:
        """The part of the budget that is set aside for the certifying units before the first call."""
        budget = self.terms.budget + self._noise
        if not self._is_contested:
            return budget
        return min(budget - self._price_to_try_each, budget / 2)

    def _planned_units(self) -> tuple[int, int]:
        """`cut` and `stop`, if the costliest in the field is certified with what is set aside."""
        cut = self._most_ranking_units
        available = len(self.terms.sizes) - cut
        affordable = max(self._for_certifying / self._price_to_finish(self.field), self._fewest_certifying)
        n_certifying = int(min(affordable, available))
        if self._is_contested and n_certifying < available:
            # The budget reaches only some of the units. The ranking is paced over its share of those, not of all.
            share_of_reached = round(n_certifying * _RANKING_SHARE / (1 - _RANKING_SHARE))
            cut = min(cut, max(share_of_reached, 1))
        return cut, cut + n_certifying

    def _take_at_most(self, most_per_unit: Any) -> None:
        self.taken = np.minimum(self.terms.sizes, most_per_unit).astype(int)
        self.rows = np.concatenate([[0], np.cumsum(self.taken)])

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

    def _count_within(self, standard_errors: float) -> int:
        """How many are at most so far behind the leader, with their prior taken into account."""
        odds = self._log_odds()
        return int(np.count_nonzero(odds >= odds[0] - _nats_behind(standard_errors)))

    def _paced(self, done: int, end: int, rows: Floats | Indices) -> int:
        """How many to keep for the next round, so that a steadily shrinking field uses up the budget at the end.

        `rows` is like the attribute, but may hold guesses for the units whose sizes must not be read yet.
        """
        ends = [end]
        while ends[-1] < self.stop:
            ends.append(min(self._next(ends[-1]), self.stop))
        rows_per_round = np.diff(rows[[done, *ends]])
        shrinking = (end / np.array(ends)) ** _DECAY
        prices, baseline = self.terms.prices, self.terms.baseline
        left = self._left
        if baseline is not None:
            left -= prices[baseline] * (rows[self.stop] - rows[max(done, self.cut)])
        sizes = np.arange(1, len(self.field) + 1)
        mean_prices = np.cumsum(prices[self.field]) / sizes
        costs = np.maximum(np.rint(sizes[:, None] * shrinking), 1) @ rows_per_round * mean_prices
        return int(min(sizes[costs <= left].max(initial=1), self._count_within(BEATEN)))

    def _can_finish(self, done: int, end: int) -> bool:
        now = self.terms.prices[self.scored].sum() * (self.rows[end] - self.rows[done])
        later = self._price_to_finish(self.field) * (self.rows[self.stop] - self.rows[end])
        return bool(now + later <= self._left)

    def _keep(self, count: int) -> None:
        self.field, self._ranked = self.field[:count], self._ranked[:, :count]

    def _keep_only(self, stays: Mask) -> None:
        self.field, self._ranked = self.field[stays], self._ranked[:, stays]

    def _finalists_prior(self) -> Floats:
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
