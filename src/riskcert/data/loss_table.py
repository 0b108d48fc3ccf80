"""The one checked type that every array, frame, file and log ends in."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate.scale import Scale
from riskcert.certificate.wording import ONE_LABEL
from riskcert.checks import Floats, Indices
from riskcert.data.groups import Twins, group_means, label_codes, merged_codes, straddling
from riskcert.data.histogram import EMPTY, Histogram
from riskcert.data.labels import HumanLabels
from riskcert.data.metric import LOSSES, Metric
from riskcert.data.seeds import priorities
from riskcert.data.sums import Sums, squares_of, sums_of
from riskcert.errors import InputError

_BLOCK_CELLS = 2**18
ONLY_MEANS = (
    "Comparisons and variance-sensitive bounds need each example's result, and only means are known. "
    "Give the table of per-example results, or leave that option out."
)
_CHANGED = "The results changed after they were first read. Try again, on a copy that stays as it is."


@dataclass(frozen=True, eq=False)
class Block:
    """Some consecutive units, a row each. What does not apply to them is None.

    Attributes
    ----------
    losses : a column for each candidate, in [0, 1], with repeats and groups already averaged.
    gaps : the share of each cell that was missing and counted as the worst. `losses - gaps` counts it as the best.
    counted : False where a cell does not count for its candidate. Its loss is then 0.
    slices : each unit's slice, as one of the table's `slice_codes`.
    ids : each unit's id, or its group's label.
    truth, predicted : as text, the true class and each candidate's (None for a gap), if a unit is a single row.
    groups : each one's group, if these are the examples of a table whose units are groups.
    """

    losses: Floats
    gaps: Floats | None = None
    counted: NDArray[np.bool_] | None = None
    slices: Indices | None = None
    ids: NDArray[Any] | None = None
    truth: NDArray[Any] | None = None
    predicted: NDArray[Any] | None = None
    groups: NDArray[Any] | None = None

    def part(self, rows: Any) -> "Block":
        return Block(**{name: each[rows] for name, each in vars(self).items() if each is not None})

    def by_slice(self) -> Iterator[tuple[int, "Block"]]:
        """The code of each slice that occurs, with its units."""
        if self.slices is not None:
            order = np.argsort(self.slices, kind="stable")
            codes, starts = np.unique(self.slices[order], return_index=True)
            yield from zip(codes.tolist(), map(self.part, np.split(order, starts[1:])), strict=True)


@dataclass(frozen=True)
class Units:
    """The ways to a table's cells.

    Attributes
    ----------
    blocks : gives all the units in order; with their ids and classes, if its argument is true.
    rows : gives the losses at some increasing positions without a pass over the blocks, or None if it cannot.
    kept : gives the blocks, without ids and classes, if they are in memory.
    squares : gives some columns' sums of squared losses without a pass over the blocks.
    columns : gives some columns' losses, in pieces of consecutive units, without a look at the others.
    members : if the units are groups, gives their examples in order, with their classes and groups.
    """

    blocks: Callable[[bool], Iterator[Block]]
    rows: Callable[[Indices], NDArray[Any] | None] = lambda positions: None
    kept: Callable[[], Iterator[Block]] | None = None
    squares: Callable[[Indices], Floats] | None = None
    columns: Callable[[Indices], Iterator[Floats]] | None = None
    members: Callable[[], Iterator[Block]] | None = None


@dataclass(frozen=True, eq=False)
class Scatter:
    """How the repeats of an example differed before they were averaged. It serves plans, and no certificate.

    Attributes
    ----------
    variances : each candidate's variance of a single loss around its example's mean; NaN if it has no repeats.
    repeats : the harmonic mean of each candidate's numbers of repeats.
    binary : whether every single loss was 0 or 1.
    """

    variances: Floats
    repeats: Floats
    binary: bool

    def covers(self, columns: Sequence[int]) -> bool:
        return not np.isnan(self.variances[list(columns)]).any()


@dataclass(frozen=True, eq=False, kw_only=True)
class LossTable(Sums):
    """Per-example results of some candidates, checked and turned into losses. Pass it to `riskcert.select`.

    Attributes
    ----------
    names : the candidates, in order; a `range` if they have no names.
    n : the number of independent units: examples, or groups of them.
    sums, means : each candidate's total and mean loss, on a scale from 0 (best) to 1 (worst).
    binary : whether every loss is 0 or 1, and none is a mean.
    averages_binary : whether the losses are means, over repeats or groups, of losses that were all 0 or 1.
    gaps : how many missing values were counted as the worst.
    counts : how many units count for each candidate; None if all do.
    scoring : the direction and range of the values.
    metric : what the values measure, if the source says so.
    slices : n, sums and means for each value of the `by` column. No unit is in two slices.
    sliced_by : the option `by`, if the table was read with it.
    grouped : whether the unit is a group of rows. Its mean is a graded loss.
    notes : what the user should know about the reading, such as which columns were left out.
    assumptions : what the reading adds to a certificate's assumptions.
    like : what the examples to come must be like, as in "new examples like these".
    conditions : each column that chose the examples, as with `where` or `task`, and the values that were wanted.
    pass_rule : such as "pass@3", if that is what an example's repeats count as.
    scatter : how an example's repeats differed, if they were averaged.
    spellings : "apart" or "merged", if the user said what to do with classes that differ only in case or spacing.
    evidence : what a certificate records: for files, their hashes and how they were read.
    labels : a human's losses on some of the units, if these are a judge's and `select` was given both.
    summary : the table itself, as in ``summary.n``.
    """

    names: Sequence[Any]
    scoring: Metric = LOSSES
    counts: Indices | None = None
    slice_codes: Mapping[Any, int] = field(default_factory=dict)
    sliced_by: str | None = None
    grouped: bool = False
    averages_binary: bool = False
    notes: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    like: str = "these"
    conditions: tuple[tuple[str, tuple[str, ...]], ...] = ()
    pass_rule: str | None = None
    scatter: Scatter | None = None
    spellings: str | None = None
    evidence: Mapping[str, Any] = field(default_factory=dict)
    labels: HumanLabels | None = None
    value_columns: tuple[str, ...] = ()  # the source's columns that hold these results
    unused_columns: tuple[str, ...] = ()
    units: Units | None = None
    read_other: Callable[[str | None, Metric], "LossTable"] | None = None
    read_first: Callable[[], "LossTable"] | None = None  # the first of several paths, by itself
    read_questions: Callable[[Collection[str]], Mapping[str, str]] | None = None  # their text, by the ids given

    @classmethod
    def of(
        cls,
        values: NDArray[Any],
        names: Sequence[Any] | None = None,
        scoring: Metric = LOSSES,
        *,
        groups: Any = None,
        by: Any = None,
        counted: NDArray[np.bool_] | None = None,
        notes: Sequence[str] = (),
        assumptions: Sequence[str] = (),
        evidence: Mapping[str, Any] | None = None,
    ) -> "LossTable":
        """From a non-empty matrix of examples x candidates, which is not copied.

        `groups` and `by` hold a label for each row. `counted` is False for cells that do not count for their candidate.
        """
        names = range(values.shape[1]) if names is None else names

        def scored(column: str | None, scoring: Metric) -> "LossTable":
            if column is not None:
                raise InputError(f"A matrix holds one metric, so it has no {column!r}. Give a long table or logs.")
            table = _of_matrix(values, names, scoring, groups, by, counted)
            table = replace(table, notes=(*notes, *table.notes), assumptions=(*assumptions, *table.assumptions))
            return replace(table, evidence=evidence or {}, read_other=scored)

        return scored(None, scoring)

    @property
    def means(self) -> Floats:
        return super().means if self.counts is None else np.clip(self.sums / np.maximum(self.counts, 1), 0, 1)

    @property
    def scale(self) -> Scale:
        return self.scoring.scale(self.binary)

    @property
    def averages_rates(self) -> bool:
        """Whether the results would be shown in percent if they had not been averaged."""
        return self.averages_binary and self.scoring.scale(binary=True).percent

    @property
    def has_blocks(self) -> bool:
        return self.units is not None

    def blocks(self, labelled: bool = False) -> Iterator[Block]:
        """All the units, in the order in which they first appear. Only `labelled` blocks have ids and classes.

        A large source is read again. If it has changed, that may show only after the last block.
        """
        if self.units is None:
            raise InputError(ONLY_MEANS)
        n, sums = 0, np.zeros(len(self.sums))
        for block in self.units.kept() if self.units.kept and not labelled else self.units.blocks(labelled):
            if block.losses.shape[1] != len(sums):
                raise InputError(_CHANGED)
            n, sums = n + len(block.losses), sums + block.losses.sum(axis=0)
            yield block
        if n != self.n or not np.allclose(sums, self.sums, rtol=1e-9, atol=1e-9):
            raise InputError(_CHANGED)

    def examples(self) -> Iterator[Block]:
        """The labelled blocks; but for units that are groups, those of their examples, if the source still has them."""
        if self.units is None or self.units.members is None or not self.grouped:
            yield from self.blocks(labelled=True)
            return
        blocks: list[Any] = list(self.units.members())
        losses = np.concatenate([block.losses for block in blocks])
        groups, _ = label_codes(np.concatenate([block.groups for block in blocks]), len(losses))
        sums = group_means(losses, groups).sum(axis=0)
        if sums.shape != self.sums.shape or not np.allclose(sums, self.sums, rtol=1e-9, atol=1e-9):
            raise InputError(_CHANGED)
        yield from blocks

    def rows(self, positions: Any, columns: Any = slice(None)) -> NDArray[Any]:
        """The losses of the units at `positions`, in that order: as bytes if `binary`, and otherwise as floats."""
        if self.units is None:
            raise InputError(ONLY_MEANS)
        order = np.argsort(positions, kind="stable")
        wanted = np.asarray(positions, np.intp)[order]
        if len(wanted) and not 0 <= wanted[0] <= wanted[-1] < self.n:
            raise IndexError(f"The table has the units 0 to {self.n - 1}.")
        found = np.empty((len(wanted), len(self.sums[columns])), np.uint8 if self.binary else np.float64)
        height = max(2 * _BLOCK_CELLS // len(self.sums), 1)
        for start in range(0, len(wanted), height):
            losses = self.units.rows(wanted[start : start + height])
            if losses is None:
                break
            found[order[start : start + height]] = losses[:, columns]
        else:
            return found
        top = 0
        for block in self.blocks():
            here = slice(*np.searchsorted(wanted, [top, top + len(block.losses)]))
            found[order[here]] = block.losses[wanted[here] - top][:, columns]
            top += len(block.losses)
        return found

    def sums_of_squares(self, columns: Indices) -> Floats:
        if self.binary or self.squares is not None:
            return (self.sums if self.squares is None else self.squares)[columns]
        if self.units is not None and self.units.squares is not None:
            return self.units.squares(columns)
        return np.sum([np.square(block.losses[:, columns]).sum(axis=0) for block in self.blocks()], axis=0)

    def histograms(self, columns: Indices) -> list[Histogram]:
        """Those of some candidates' losses. Graded ones take a pass over the table."""
        sizes = np.broadcast_to(self.n, len(self.sums)) if self.counts is None else self.counts
        if self.binary:
            return [Histogram.of_errors(self.sums[column], sizes[column]) for column in columns]
        found = [EMPTY] * len(columns)
        for pieces in self._column_pieces(columns):
            found = [so_far + Histogram.of(piece) for so_far, piece in zip(found, pieces, strict=True)]
        return found

    def slice_histograms(self, column: int) -> dict[Any, Histogram]:
        """Those of one candidate's losses in each slice."""
        if self.binary:
            return {label: Histogram.of_errors(part.sums[column], part.n) for label, part in self.slices.items()}
        found = dict.fromkeys(self.slice_codes.values(), EMPTY)
        for block in self.blocks():
            for code, part in Block(block.losses[:, column], slices=block.slices).by_slice():
                found[code] += Histogram.of(part.losses)
        return {label: found[code] for label, code in self.slice_codes.items()}

    def _column_pieces(self, columns: Indices) -> Iterator[Iterable[Floats]]:
        """For some units at a time, each column's losses on those that count for it."""
        if self.units is not None and self.units.columns is not None:
            yield from (losses.T for losses in self.units.columns(columns))
            return
        for block in self.blocks():
            counted = np.broadcast_to(True, block.losses.shape) if block.counted is None else block.counted
            yield [block.losses[counted[:, column], column] for column in columns]

    def sample(self, size: int, seed: int = 0) -> Indices:
        """The positions of at most `size` units, in a pseudo-random order that depends on n and the seed alone.

        A reader keeps the first `rows_kept` of those for the seed 0, so that their `rows` need no second reading.
        """
        chosen = np.arange(0)
        for start in range(0, self.n, _BLOCK_CELLS):
            chosen = np.concatenate([chosen, np.arange(start, min(start + _BLOCK_CELLS, self.n))])
            if size < len(chosen):
                chosen = chosen[np.argpartition(priorities(chosen, seed), size)[:size]]
        return chosen[np.argsort(priorities(chosen, seed))]

    def other(self, column: str | None, scoring: Metric) -> "LossTable":
        """The same candidates and units by another column or metric of the source; by the same one, if None.

        Under pass@K, another metric is still that of a single try. `sparse` labels may lack units and candidates.
        """
        if column is None and replace(scoring, name=self.metric) == self.scoring:
            return self
        if self.read_other is None:
            raise InputError(ONLY_MEANS)
        table = self.read_other(column, replace(scoring, per_try=column is not None))
        if not scoring.sparse and (table.n != self.n or list(table.names) != list(self.names)):
            raise InputError(
                _CHANGED
                if column is None
                else f"The metric {column!r} has {table._outline()}, and the first has {self._outline()}. "
                "Give both for the same ones, in the same order."
            )
        return replace(table, like=self.like)

    def _outline(self) -> str:
        return f"{len(self.names):,} candidates ({', '.join(map(repr, self.names[:5]))}) on {self.n:,} examples"

    def named(self, metric: str | None) -> "LossTable":
        """With the name of what the values measure. A rule such as pass@3 is always part of that name."""
        if self.pass_rule is not None and self.pass_rule not in (metric or ""):
            rate = self.pass_rule if self.scoring.higher_is_better else f"the failure rate under {self.pass_rule}"
            metric = rate if metric is None else f"{rate} ({metric})"
        return replace(self, scoring=replace(self.scoring, name=metric))

    def respelled(self, twins: Twins | None) -> "LossTable":
        """With a note and an assumption, if two spellings were read as one label."""
        if twins is None or ONE_LABEL in self.assumptions:
            return self
        note = (
            f"Labels such as {twins[0]!r} and {twins[1]!r} were read as one. If they are two, make their names differ "
            "by more than case or spacing."
        )
        return replace(self, notes=(*self.notes, note), assumptions=(*self.assumptions, ONE_LABEL))

    @cached_property
    def slices(self) -> Mapping[Any, Sums]:
        found: dict[int, Sums] = {}
        for block in self.blocks() if self.slice_codes else ():
            for code, part in block.by_slice():
                more = Sums(len(part.losses), part.losses.sum(axis=0), self.binary)
                found[code] = found[code] + more if code in found else more
        return {label: found[code] for label, code in self.slice_codes.items()}

    metric = property(lambda self: self.scoring.name)
    summary = property(lambda self: self)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the sums, and neither the cells nor the way to them."""
        return vars(self) | dict.fromkeys(("units", "labels", "read_other", "read_first", "read_questions"))

    def __repr__(self) -> str:
        unit = "groups" if self.grouped else "examples"
        return " ".join([f"Results of {len(self.names):,} candidates on {self.n:,} {unit}.", *self.notes])


def _of_matrix(
    values: NDArray[Any], names: Sequence[Any], scoring: Metric, groups: Any, by: Any, counted: Any
) -> LossTable:
    if counted is not None:
        # A cell that does not count gets the value whose loss is 0, so that it adds nothing to the sums.
        values = np.where(counted, values, np.float64(_best_value(scoring)))
    sums = sums_of(values, scoring, lambda row, column: f"Row {row}, column {names[column]!r}")
    slices, slice_labels, twins = (None, [], None) if by is None else merged_codes(by, len(values), "by")

    def block_of_rows(rows: Any) -> Block:
        losses, gaps = scoring.losses(values[rows], lambda row, column: f"A changed cell of {names[column]!r}")
        return Block(
            losses,
            gaps=None if gaps is None else gaps.astype(np.float64),
            counted=None if counted is None else counted[rows],
            slices=None if slices is None else slices[rows],
        )

    block_of_units = block_of_rows
    counted_units = counted
    averages_binary = groups is not None and sums.binary
    if groups is not None:
        codes, group_labels, group_twins = merged_codes(groups, len(values))
        twins = twins or group_twins
        means = _grouped(block_of_rows(slice(None)), codes, group_labels)
        block_of_units = means.part
        counted_units = means.counted
        sums = Sums(len(means.losses), means.losses.sum(axis=0), False, sums.gaps).with_squares(means.losses, LOSSES)
    units = _units_of_matrix(block_of_units, sums.n, values, scoring)
    if groups is None and counted is None:
        units = replace(units, columns=partial(_columns_of_matrix, values, scoring))
    return LossTable(
        **vars(sums),
        names=names,
        scoring=scoring,
        counts=None if counted_units is None else counted_units.sum(axis=0),
        slice_codes={label: code for code, label in enumerate(slice_labels)},
        grouped=groups is not None,
        averages_binary=averages_binary,
        units=units,
    ).respelled(twins)


def _best_value(scoring: Metric) -> float:
    if scoring.threshold is not None:
        return scoring.threshold
    low, high = scoring.value_range
    return high if scoring.higher_is_better else low


def _units_of_matrix(block_of: Callable[[Any], Block], n_units: int, values: NDArray[Any], scoring: Metric) -> Units:
    """`block_of` gives the units at a slice or at some positions."""
    width = values.shape[1]
    # A very wide table still gets 64 rows to a block, unless that takes over 16 times the usual memory.
    fewest_rows = min(64, 16 * _BLOCK_CELLS // width)
    height = max(_BLOCK_CELLS // width, fewest_rows, 1)

    def blocks(labelled: bool) -> Iterator[Block]:
        for top in range(0, n_units, height):
            yield block_of(slice(top, top + height))

    def losses_at(positions: Indices) -> Floats:
        return block_of(positions).losses

    def squares(columns: Any) -> Floats:
        return np.concatenate([squares_of(values[:, column, None], scoring) for column in columns])

    return Units(blocks, losses_at, squares=squares)


def _columns_of_matrix(values: NDArray[Any], scoring: Metric, columns: Indices) -> Iterator[Floats]:
    height = max(_BLOCK_CELLS // len(columns), 2**14)
    for top in range(0, len(values), height):
        yield scoring.losses(values[top : top + height, columns], lambda row, column: "A changed cell")[0]


def _grouped(rows: Block, codes: Indices, labels: Sequence[Any]) -> Block:
    slices = None
    if rows.slices is not None:
        slices = rows.slices[np.unique(codes, return_index=True)[1]]
        strays = slices[codes] != rows.slices
        if strays.any():
            raise straddling(repr(labels[codes[np.argmax(strays)]]))
    losses = group_means(rows.losses, codes, rows.counted)
    gaps = None if rows.gaps is None else group_means(rows.gaps, codes, rows.counted)
    counted = None if rows.counted is None else group_means(rows.counted, codes) > 0
    return Block(losses, gaps, counted, slices, np.fromiter(labels, object))
