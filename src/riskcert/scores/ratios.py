"""What the scores that are ratios of two means have in common, or averages of such ratios over the classes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from riskcert.bounds.pools import Pools, packed
from riskcert.bounds.ratios import observed_ratio, paired_rows
from riskcert.certificate import Limit, Measurement
from riskcert.checks import Floats, Indices
from riskcert.scores.terms import Derivation, Terms
from riskcert.scores.units import Mask, Rows, Tally

ROW_WEIGHTS = "The score pools the groups' rows, each weighted by one over the size of its group."


@dataclass(frozen=True, eq=False)
class Ratio:
    """A loss E A / E B, where each unit's A and B are means over its rows. For a gap, a row has both models' figures.

    Attributes
    ----------
    table : the figures of each kind of row.
    kinds : each row's kind.
    units : each row's group, numbered from 0 without holes; None if the row is the unit.
    """

    table: Floats
    kinds: Indices
    units: Indices | None

    @cached_property
    def by_unit(self) -> Floats:
        """Each unit's figures. They come from counts, so the order of the rows does not affect even a last digit."""
        if self.units is None:
            return self.table[self.kinds]
        n_kinds, n_units = len(self.table), self.units.max(initial=-1) + 1
        counts = np.bincount(self.units * n_kinds + self.kinds, minlength=n_units * n_kinds).reshape(-1, n_kinds)
        return np.asarray(counts @ self.table / counts.sum(axis=1, keepdims=True))

    @cached_property
    def totals(self) -> Floats:
        """Each figure's sum over the units."""
        if self.units is None:
            return self._kind_counts() @ self.table
        return np.array([math.fsum(column) for column in self.by_unit.T.tolist()])

    def pools(self) -> Pools:
        if self.units is None:
            return Pools.of(self.table, direction_of(self.totals), self._kind_counts())
        return Pools.of(self.by_unit, direction_of(self.totals))

    def tally(self) -> Tally:
        """The units count as the sum of their B, rounded down. docs/proofs.md shows why `check` may take them so."""
        return Tally(math.floor(self.totals[1]), observed_ratio([self.totals]))

    def complement(self) -> "Ratio":
        """One minus this loss, which is the ratio of B - A to B."""
        wrong, counted = self.table.T
        return replace(self, table=np.column_stack([counted - wrong, counted]))

    def _kind_counts(self) -> Indices:
        return np.bincount(self.kinds, minlength=len(self.table))


def direction_of(totals: Floats) -> Floats:
    """The combination of the figures that is tested at the observed losses: A - u B, less the same for a baseline."""
    losses = np.nan_to_num([observed_ratio([pair]) for pair in totals.reshape(-1, 2)])
    return np.array([[sign, -sign * loss] for sign, loss in zip((1, -1), losses, strict=False)]).ravel()


def unit_numbers(rows: Rows) -> Indices | None:
    """Each row's group, numbered from 0 without holes and in the same order."""
    return None if rows.groups is None else np.unique(rows.groups, return_inverse=True)[1]


def n_units(rows: Rows) -> int:
    return len(rows) if rows.groups is None else len(np.unique(rows.groups))


def class_ratios(table: Floats, labels: Sequence[Any], *sides: Rows) -> list[Ratio]:
    """For each of the classes, the ratio of one model or of two. `table` is such as `bounds.ratios.F1_ROWS`."""
    units, found = unit_numbers(sides[0]), []
    for label in labels:
        kinds = (sides[0].truth == label).astype(np.intp)
        for rows in sides:
            kinds = 2 * kinds + flagged(rows, label)
        found.append(Ratio(table if len(sides) == 1 else paired_rows(table), kinds, units))
    return found


def flagged(rows: Rows, label: Any) -> Mask:
    """The rows that are predicted to be of a class. A missing prediction is wrong about every class."""
    if rows.missing is None:
        return np.asarray(rows.output == label)
    return np.where(rows.missing, rows.truth != label, rows.output == label)


def observed_loss(parts: Sequence[Ratio]) -> float:
    return observed_ratio([part.totals for part in parts])


def observed_gap(parts: Sequence[Ratio]) -> float:
    return observed_ratio([part.totals[:2] for part in parts]) - observed_ratio([part.totals[2:] for part in parts])


def tally_of_mean(parts: Sequence[Ratio]) -> Tally:
    tallies = tuple(part.tally() for part in parts)
    return Tally(sum(tally.n for tally in tallies), observed_loss(parts), parts=tallies)


def blame_of_mean(parts: Sequence[Ratio]) -> Floats:
    return np.asarray(sum(part.by_unit[:, 0] / (part.totals[1] or 1) for part in parts))


def derivation(
    rule: str, pools: Sequence[Pools], rows: Rows, observed: float, terms: Terms, **further: Any
) -> Derivation | None:
    """The one step of a rule in `certificate.rules.ratios`; None if nothing was observed."""
    if math.isnan(observed):
        return None
    measured = Measurement(n_units(rows), observed, terms.price, further=packed(pools) | further)
    return Derivation.of(Limit(measured, terms.event, rule))


def limit_on(rule: str, parts: Sequence[Ratio], rows: Rows, terms: Terms, **further: Any) -> Derivation | None:
    return derivation(rule, [part.pools() for part in parts], rows, observed_loss(parts), terms, **further)


def limit_from_below(parts: Sequence[Ratio], rows: Rows, terms: Terms) -> Derivation | None:
    """The limit on one minus the mean of the ratios. B - A can reach 1, so F1's own rule does not apply to it."""
    return limit_on("ratios", [part.complement() for part in parts], rows, terms)


def limit_on_gap(rule: str, parts: Sequence[Ratio], rows: Rows, terms: Terms) -> Derivation | None:
    return derivation(rule, [part.pools() for part in parts], rows, observed_gap(parts), terms)
