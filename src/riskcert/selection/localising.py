"""Applying the localised priors to a table: which rows are kept, which bound suits them, and what was paid."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from riskcert import bounds
from riskcert.bounds import localised
from riskcert.bounds.localised.sample import CELLS, Sample, by_content, rows_kept, shuffled
from riskcert.certificate import Limit, Measurement
from riskcert.checks import Floats, Indices
from riskcert.data.loss_table import LossTable
from riskcert.data.order import order_follows_values
from riskcert.data.seeds import Seed

_MOST_WEIGHED = 256
_MOST_DRAW_CELLS, _MOST_DRAW_ROWS = 2**27, 2**18
# A reader holds tables of this many cells whole. Stored certificates depend on these sizes.
_HELD_BINARY_CELLS, _HELD_GRADED_CELLS = 2**29, 2**23


@dataclass(frozen=True, eq=False)
class LocalisedBound:
    """One candidate's bound under a localised prior.

    Attributes
    ----------
    paid_for : the number of equally likely candidates that would cost as much under a plain prior.
    unshared : about what it would be at the call's whole failure probability: for a lone candidate, and as it is.
        They explain the margin, and certify nothing.
    """

    position: int
    rule: str
    measured: Measurement
    value: float
    paid_for: float
    unshared: tuple[float, float]

    def limit(self, event: str) -> Limit:
        return Limit(self.measured, event, self.rule)


class LocalisedPrior:
    """One event, on which every candidate's `bound` holds. The table must list all that were tried.

    Parameters
    ----------
    log_prior : each candidate's mass. The rivals of a candidate share all the mass, even if these add up to less.
    delta, whole_delta : the failure probability of this event, and that of the call.
    named : a candidate that is to be bounded, whether or not it is among the best.
    """

    def __init__(
        self, table: LossTable, log_prior: Floats, delta: float, whole_delta: float, seed: Seed, named: int
    ) -> None:
        self.binary, self.whole_delta = table.binary, whole_delta
        # A graded cell takes eight bytes.
        most = rows_kept(len(table.names), CELLS if table.binary else CELLS // 2)
        rows, own_seed = _shuffled_rows(table, min(table.n, most), seed)
        self.options: dict[str, Any] = {"delta": delta, "seed": own_seed, "log_prior": log_prior}
        # Working out a weight costs time, and gains little for a candidate that is far behind.
        leaders = np.argsort(table.sums, kind="stable")[: np.clip(2**25 // rows.size, 8, _MOST_WEIGHED)]
        self.weighed: Indices = np.union1d(leaders, [named])
        squares = table.sums.copy()
        squares[self.weighed] = table.sums_of_squares(self.weighed)
        self.sample = Sample(rows, table.n, table.sums, squares)

    def bound(self, position: int) -> LocalisedBound:
        delta = self.options["delta"]
        if self.binary:
            inputs = localised.tail_inputs(self.sample, position, **self.options)
            value = localised.localised_binomial(**inputs, delta=delta)
            return _of_tail(position, "localised_binomial", inputs, value, delta, self.whole_delta)
        bets = localised.split_bets(self.sample, position, **self.options)
        inputs = bets.inputs(delta)
        value = localised.localised_bet(**inputs, delta=delta)
        measured = Measurement(bets.n, bets.empirical_loss, -bets.log_prior, further=inputs)
        paid_for = math.exp(min(-bets.log_weight(value), 700))
        alone = replace(bets, log_weights=np.zeros_like(bets.log_weights), log_prior=0.0)
        unshared = alone.bound(self.whole_delta), bets.bound(self.whole_delta)
        return LocalisedBound(position, "localised_bet", measured, value, paid_for, unshared)

    @cached_property
    def bounds(self) -> Floats:
        """Every candidate's. Those far behind in a wide table get only the part of the prior that stays as given."""
        plain = localised.plain_tail_bounds if self.binary else localised.plain_bet_bounds
        found = plain(self.sample, delta=self.options["delta"], log_prior=self.options["log_prior"])
        found[self.weighed] = [self.bound(int(position)).value for position in self.weighed]
        return found

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the bounds, and none of the rows."""
        return {"bounds": self.bounds}


def can_draw(table: LossTable) -> bool:
    """A draw from the Gibbs posterior is bounded for 0-1 results, and needs all of them in memory."""
    return table.binary and table.n <= _MOST_DRAW_ROWS and table.n * len(table.names) <= _MOST_DRAW_CELLS


def gibbs_draw(table: LossTable, log_prior: Floats, delta: float, whole_delta: float, seed: Seed) -> LocalisedBound:
    rows, own_seed = _shuffled_rows(table, table.n, seed)
    sample = Sample(rows, table.n, table.sums, table.sums)
    position, inputs = localised.draw_inputs(sample, delta=delta, seed=own_seed, log_prior=log_prior)
    value = localised.localised_draw(**inputs, delta=delta)
    return _of_tail(position, "localised_draw", inputs, value, delta, whole_delta)


def _shuffled_rows(table: LossTable, count: int, seed: Seed) -> tuple[NDArray[Any], int]:
    """`count` rows of the table in random order, and the seed of all further random numbers that are used on them."""
    if count < table.n and seed.hashed:
        rows = _random_rows(table, count, seed.for_sums(table.sums, table.n))
        return _as_flags(rows, table), seed.for_table(rows, table.sums, table.n)
    if count == table.n and count * len(table.names) <= CELLS:
        rows = by_content(table.rows(np.arange(count)))
    else:
        rows = table.rows(table.sample(count))
    own_seed = seed.for_table(rows, table.sums, table.n)
    return _as_flags(shuffled(rows, own_seed), table), own_seed


def _as_flags(rows: NDArray[Any], table: LossTable) -> NDArray[Any]:
    """The rows as booleans, if the table's results are 0 or 1."""
    return rows.view(bool) if table.binary else rows


def _random_rows(table: LossTable, count: int, seed: int) -> NDArray[Any]:
    """A uniform sample of the rows, in random order. The table's size decides how, so that every route agrees."""
    most_held = _HELD_BINARY_CELLS if table.binary else _HELD_GRADED_CELLS
    if table.n * len(table.names) > most_held:
        # A reader keeps these fixed positions, which saves a second pass. On sorted rows they would be fixed ranks.
        kept = table.rows(np.sort(table.sample(count)))
        if not order_follows_values(kept):
            return shuffled(kept, seed)
    return table.rows(table.sample(count, seed))


def _of_tail(
    position: int, rule: str, inputs: dict[str, Any], value: float, delta: float, whole_delta: float
) -> LocalisedBound:
    errors, n = inputs["errors"], inputs["n"]
    mass = min(max(bdtr(errors, n, value) / delta, 1e-300), 1)
    alone, chosen = bounds.occam_binomial(errors=errors, n=n, delta=whole_delta, log_prior=[0, math.log(mass)])
    measured = Measurement(n, errors / n, -inputs["log_prior"], binary=True, further=inputs)
    return LocalisedBound(position, rule, measured, value, 1 / mass, (alone, chosen))
