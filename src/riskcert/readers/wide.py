"""Tables with a column for each candidate, streamed into sums."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from riskcert.checks import Floats
from riskcert.data.groups import Twins
from riskcert.data.loss_table import Block, Units
from riskcert.data.metric import LOSSES, Metric
from riskcert.data.sums import Sums, sums_of
from riskcert.readers.columns import Roles
from riskcert.readers.kept import Kept
from riskcert.readers.long import entries, long_totals
from riskcert.readers.repeats import PassRule, too_few_trials
from riskcert.readers.rows import Rows, checked_rows
from riskcert.readers.units import Totals, as_frame, averaged, blocks_of, collapse, numbered, totals_of
from riskcert.tables.buckets import buckets
from riskcert.tables.table import ColumnarTable, Table, prefetched

# Runs a generator function on each part of a table, here or on a cluster, and gives all that they yield, in order.
Spread = Callable[[Callable[[Any], Iterable[Any]], Sequence[Any]], Iterable[Any]]
_Summed = Sums | pl.Series | Twins | int


def in_turn(work: Callable[[Any], Iterable[Any]], parts: Sequence[Any]) -> Iterable[Any]:
    return chain.from_iterable(map(work, parts))


def _hash_sample() -> int:
    """Hashes from two machines compare only if this does: polars may change its hash with its version."""
    return int(pl.Series(["an id"]).hash()[0])


def _stripes(table: Table, roles: Roles, scoring: Metric) -> Iterator[tuple[int, Rows]]:
    """All rows of a few columns at a time, with the position of the first. Only the first stripe reads the ids."""
    width = table.stripe_width if isinstance(table, ColumnarTable) else len(roles.values)
    for left in range(0, len(roles.values), width):
        columns = roles.values[left : left + width]
        flags = scoring.value_range == (0, 1) and scoring.threshold is None
        for rows in checked_rows(table, replace(roles, ids=[]) if left else roles, columns, scoring, flags):
            yield left, rows


def _sums(table: Table, roles: Roles, scoring: Metric, kept: Kept | None) -> Iterator[_Summed]:
    """The hashes of the ids and any twin spellings, a piece at a time; then the sums, as if no id repeated."""
    yield _hash_sample()
    stripes: dict[int, Sums] = {}
    for left, rows in prefetched(_stripes(table, roles, scoring)):
        if isinstance(rows.values, pl.DataFrame):
            n, ones = rows.values.height, np.array([column.sum() for column in rows.values], np.float64)
            more = Sums(n, n - ones if scoring.higher_is_better else ones, True)
        else:
            more = sums_of(rows.values, scoring, rows.locate)
        more = more.with_squares(rows.values, scoring)
        stripes[left] = stripes[left] + more if left in stripes else more
        if kept and (more.gaps or scoring.threshold is not None):
            losses, gaps = scoring.losses(rows.values, rows.locate)
            kept.add(losses, LOSSES, more.binary, left, gaps=gaps)
        elif kept:
            kept.add(rows.values, scoring, more.binary, left)
        if "id" in rows.keys.columns:
            yield rows.keys["id"].hash()
        if rows.twins:
            yield rows.twins
    parts = list(stripes.values())
    if parts:
        sums, squares = np.hstack([np.array([part.sums, part.squares]) for part in parts])
        yield Sums(parts[0].n, sums, all(part.binary for part in parts), sum(part.gaps for part in parts), squares)


def _has_twins(hashes: pl.Series) -> bool:
    ordered = np.sort(hashes.to_numpy())
    return bool((ordered[1:] == ordered[:-1]).any())


class _IdCheck:
    """Adds up what `_sums` yields, and stops at the first sign that an id may repeat."""

    def __init__(self) -> None:
        self.totals = Totals()
        self.may_repeat = False

    def hashes(self, found: Iterable[_Summed]) -> Iterator[pl.DataFrame]:
        """The hashes of the ids among `found`. All else is taken in as they are read."""
        totals = self.totals
        for item in found:
            if isinstance(item, Sums):
                totals.sums = item if totals.sums is None else totals.sums + item
                totals.gaps += item.gaps
            elif isinstance(item, tuple):
                totals.twins = totals.twins or item
            elif isinstance(item, int):
                # A machine that hashes otherwise could hide a repeat.
                self.may_repeat = item != _hash_sample()
            else:
                # Repeats tend to be close together, so a look at the first ids often saves the rest of the pass.
                self.may_repeat = _has_twins(item.head(10_000))
                yield item.to_frame("id")
            if self.may_repeat:
                return


def _if_distinct(found: Iterable[_Summed]) -> Totals | None:
    """The totals; None if some id may repeat."""
    check = _IdCheck()
    for bucket in buckets(check.hashes(found), "id"):
        if _has_twins(bucket["id"]):
            return None
    return None if check.may_repeat else check.totals


def _losses(
    table: Table, roles: Roles, scoring: Metric, merged: bool, labelled: bool
) -> Iterator[tuple[pl.DataFrame, int, Twins | None, Floats]]:
    """Frames of rows, with their numbers of gaps, twins and sums of squares. `merged` joins rows that share an id."""
    for rows in prefetched(checked_rows(table, roles, roles.values, scoring)):
        losses, gaps = scoring.losses(rows.values, rows.locate)
        squares = np.einsum("ij,ij->j", losses, losses)
        if scoring.missing:
            losses = np.hstack([losses, np.zeros_like(losses) if gaps is None else gaps])
        frame = as_frame(rows.keys, losses)
        if labelled and rows.classes:
            truth, *predicted = (each.alias(str(j)) for j, each in enumerate(rows.classes))
            frame = frame.with_columns(truth=truth, predicted=pl.concat_arr(predicted))
        yield collapse(frame, "id") if merged else frame, 0 if gaps is None else int(gaps.sum()), rows.twins, squares


@dataclass(frozen=True)
class _WideTable:
    """The passes that can be made over a table's `parts`."""

    parts: Sequence[Any]
    roles: Roles
    scoring: Metric
    spread: Spread

    def totals_of_trials(self) -> Totals:
        """A pass rule looks at single trials in their order, which is how a long table is read."""
        work = partial(entries, roles=self.roles, scoring=self.scoring, names=self.roles.values)
        totals, _ = long_totals(lambda: self.spread(work, self.parts), self.roles, self.scoring)
        return totals

    def totals_if_distinct(self) -> Totals | None:
        """The fast pass, which only sums the columns. It gives None if some id may repeat."""
        kept = Kept(len(self.roles.values)) if self.spread is in_turn else None
        totals = _if_distinct(self._summed(self.roles, kept))
        if totals is None:
            return None

        def read_again(labelled: bool) -> Iterator[Block]:
            return blocks_of(self.single_rows, Totals(), self.scoring, ordered=True, labelled=labelled)

        totals.units = kept.units(read_again) if kept else Units(read_again)
        return totals

    def ids_may_repeat(self) -> bool:
        roles = self.roles
        if not roles.ids:
            return False
        if len(roles.values) > 8 and (roles.groups or roles.by):
            # Looking at the ids alone costs less than bringing wide rows together by id.
            narrow = replace(roles, values=roles.values[:1], groups=None, by=None)
            return _if_distinct(self._summed(narrow, kept=None)) is None
        return True

    def single_rows(self, totals: Totals, labelled: bool) -> Iterator[pl.DataFrame]:
        """Each row as an example, in the order of the source."""
        yield from numbered(self._frames(totals, labelled, merged=False))

    def merged_rows(self, totals: Totals, labelled: bool) -> Iterator[pl.DataFrame]:
        """The mean of the rows that share an id as an example, in no particular order."""
        frames = numbered(self._frames(totals, labelled, merged=True))
        for frame, counts in averaged(frames, "id"):
            totals.repeats |= {int(counts.min()), int(counts.max())}
            means = frame["losses"].to_numpy()[:, : len(self.roles.values)]
            totals.tally.add(counts[:, None], means)
            totals.scatter.add_means(counts[:, None], means)
            yield frame

    def _summed(self, roles: Roles, kept: Kept | None) -> Iterable[_Summed]:
        work = partial(_sums, roles=roles, scoring=self.scoring, kept=kept)
        return self.spread(work, self.parts)

    def _frames(self, totals: Totals, labelled: bool, *, merged: bool) -> Iterator[pl.DataFrame]:
        work = partial(_losses, roles=self.roles, scoring=self.scoring, merged=merged, labelled=labelled)
        for frame, gaps, twins, squares in self.spread(work, self.parts):
            totals.scatter.add_trials(squares)
            totals.twins = totals.twins or twins
            totals.gaps += gaps
            yield frame


def wide_totals(parts: Sequence[Any], roles: Roles, scoring: Metric, spread: Spread = in_turn) -> Totals:
    """The first pass over a table whose `parts` hold different rows of the same columns."""
    table = _WideTable(parts, roles, scoring, spread)
    rule = PassRule.of(roles.repeats, scoring)
    if rule and roles.ids:
        return table.totals_of_trials()
    if rule and rule.k > 1:
        raise too_few_trials(rule, 1)
    if roles.groups is None and roles.by is None:
        totals = table.totals_if_distinct()
        if totals is not None:
            return totals
    if table.ids_may_repeat():
        return totals_of(table.merged_rows, scoring, ordered=False)
    return totals_of(table.single_rows, scoring, ordered=True)
