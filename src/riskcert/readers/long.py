"""Results that come as (example, candidate, value), matched by id, or by their order if the user asks."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.checks import Floats, Indices
from riskcert.data.groups import Twins
from riskcert.data.metric import Metric
from riskcert.errors import GapError, InputError, spelled
from riskcert.readers.columns import Roles
from riskcert.readers.repeats import PassRule, Schedule
from riskcert.readers.rows import Rows, checked_rows, shown_id
from riskcert.readers.spellings import disagree
from riskcert.readers.units import Totals, as_frame, number_keys, totals_of
from riskcert.tables import buckets, limits
from riskcert.tables.cells import shown
from riskcert.tables.table import CHUNK_CELLS, Table

_DECORATION = r"\x1b\[[\d;]*m|</?\w+>|&nbsp;|[\s_*`'\"-]|\.$"  # colours, HTML, Markdown, spacing
_SLICE = 2**17  # cells that are placed together, so that the work stays in the cache

_Piece = tuple[pl.DataFrame, pl.DataFrame]  # examples and cells


class UnsharedIds(InputError):
    """Some candidate has no id in common with any other, so the ids name something else than the example."""


@dataclass(frozen=True)
class Entries:
    """A piece of a table, as single results.

    Attributes
    ----------
    examples : an id, and perhaps a group, a slice and a true class.
    cells : `example` and `candidate`, as positions in `examples` and `names`; `loss`; and perhaps `gap`, `trial`
        and `predicted`.
    twins : as for `Rows`.
    """

    examples: pl.DataFrame
    names: Sequence[str]
    cells: pl.DataFrame
    twins: Twins | None = None


def cells_of(rows: Rows, scoring: Metric, example: Any, candidate: Any) -> pl.DataFrame:
    """`example` and `candidate` are positions, each for the rows (as a column vector) or for the columns."""
    losses, gaps = scoring.losses(rows.values, rows.locate)
    found: dict[str, Any] = {
        "example": np.asarray(example, np.uint32),
        "candidate": np.asarray(candidate, np.uint32),
        "loss": losses,
    }
    if scoring.missing:
        found["gap"] = False if gaps is None else gaps
    if rows.trials is not None:
        found["trial"] = rows.trials[:, None]
    return pl.DataFrame(
        [pl.Series(name, np.broadcast_to(each, losses.shape).ravel("F")) for name, each in found.items()]
    )


def _positions(rows: Rows, before: Counter[Any]) -> pl.Series:
    """As an id, each row's position among those of its candidate and trial. `before` counts the earlier pieces'."""
    height = len(rows.values)
    owners = pl.DataFrame(
        {
            "name": pl.Series(rows.names).gather(rows.candidate) if rows.names else [""] * height,
            "trial": pl.Series(rows.trials, nan_to_null=True),
        }
    )
    positions = np.empty(height, np.int64)
    for owner, own in owners.with_row_index().partition_by("name", "trial", as_dict=True).items():
        positions[own["index"].to_numpy()] = before[owner] + 1 + np.arange(own.height)
        before[owner] += own.height
    return pl.Series("id", positions).cast(pl.String)


def entries(table: Table, roles: Roles, scoring: Metric, names: Sequence[str] = ()) -> Iterator[Entries]:
    """A long table's rows; or a wide table's cells, with `names` for its candidates."""
    before = Counter[Any]()
    for rows in checked_rows(table, roles, roles.values, scoring):
        if roles.by_order and not roles.ids:
            rows = replace(rows, keys=pl.DataFrame([_positions(rows, before), *rows.keys]))
        example = np.arange(len(rows.values)) if isinstance(rows.example, range) else rows.example
        candidate = rows.candidate[:, None] if roles.candidates else np.arange(len(names))
        examples, cells = rows.keys, cells_of(rows, scoring, example[:, None], candidate)
        if rows.classes:
            examples = examples.with_columns(rows.classes[0].gather(np.unique(example, return_index=True)[1]))
            cells = cells.with_columns(pl.concat(rows.classes[1:]))
        yield Entries(examples, rows.names or names, cells, rows.twins)


def _renumbered(found: Iterable[Entries], numbers: dict[str, int], unwanted: Sequence[str]) -> Iterator[_Piece]:
    """The examples with their order, and the cells with candidates by their `numbers` in the whole table."""
    top = 0
    for piece in found:
        own = np.array([numbers.setdefault(name, len(numbers)) for name in piece.names], np.uint32)
        if len(numbers) > limits.CANDIDATES:
            raise InputError(f"There are over {limits.CANDIDATES:,} candidates, the limit. Check their column.")
        examples, cells = ([c for c in frame if c.name not in unwanted] for frame in (piece.examples, piece.cells))
        examples.append(pl.Series("row", np.arange(top, top + piece.examples.height)))
        top += piece.examples.height
        cells[1] = pl.Series("candidate", own[cells[1].to_numpy()])
        yield pl.DataFrame(examples), pl.DataFrame(cells)


def _refuse_two_spellings(kind: str, names: Any, unheeded: str, counts: Any) -> None:
    """Names that differ only in case and in what is `unheeded`, and fill each other's gaps, are one.

    `counts` has a row for each name, with its numbers of results.
    """
    most = counts.max()
    incomplete = np.flatnonzero(counts.min(axis=1) < most)
    keys = pl.Series(names).gather(incomplete).str.normalize("NFKC").str.to_lowercase().str.replace_all(unheeded, "")
    first: dict[str, int] = {}
    for key, j in zip(keys.filter(keys.is_duplicated()), incomplete[keys.is_duplicated()].tolist(), strict=True):
        i = first.setdefault(key, j)
        if i != j and not counts[[i, j]].all() and (counts[i] + counts[j]).max() <= most:
            raise InputError(
                f"{shown_id(names[i])} and {shown_id(names[j])} look like two spellings of one {kind}: each has "
                "results that the other lacks. Spell them alike; or, if they are two, make their names differ more."
            )


def _by_example(pieces: Iterator[_Piece]) -> Iterator[_Piece]:
    """The same, arranged so that no id is in two pieces. Only if they are many does each cell take its id along."""
    held, size = list[_Piece](), 0.0
    for examples, cells in pieces:
        held.append((examples, cells))
        size += examples.estimated_size() + 16 * examples.height + cells.estimated_size()
        if size > buckets.MEMORY:
            pieces = chain(buckets.emptying(held), pieces)
            with_ids = (keys[each["example"]].hstack(each.drop("example")) for keys, each in pieces)
            for bucket in buckets.buckets(with_ids, "id"):
                yield bucket[examples.columns], bucket.drop(examples.columns).with_row_index("example")
            return
    if held:
        tops = accumulate((examples.height for examples, _ in held), initial=0)
        moved = [cells.replace_column(0, cells["example"] + top) for (_, cells), top in zip(held, tops, strict=False)]
        yield pl.concat(examples for examples, _ in held), pl.concat(moved)


class _Coverage:
    """Which examples each candidate has. Only the whole table shows whether one that is absent is a mere gap."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.examples = np.zeros(len(names), np.int64)
        self.shares_some = np.zeros(len(names), bool)
        self.first_gap: str | None = None

    def add_complete(self, examples: int) -> None:
        """That many examples, which every candidate has."""
        self.examples += examples
        self.shares_some[:] = True

    def add(self, ids: pl.Series, counts: NDArray[np.uint32]) -> None:
        """`counts` has the number of results for each of those ids, in a column for each candidate."""
        if counts.all():
            self.add_complete(len(counts))
            return
        _refuse_two_spellings("candidate", self.names, _DECORATION, counts.T)
        _refuse_two_spellings("example", ids, r"\s", counts)
        present = counts > 0
        self.examples += present.sum(axis=0)
        self.shares_some |= present[present.sum(axis=1) > 1].any(axis=0)
        row, column = divmod(int(np.argmin(present)), len(self.names))
        self.first_gap = self.first_gap or (
            f"The candidate {shown(self.names[column])} has no result for the example {shown_id(ids[row])}, which "
            "others have."
        )

    def check(self, roles: Roles, scoring: Metric, totals: Totals) -> None:
        if roles.by_order and not roles.ids:
            self._check_equal_rows(totals)
        if not self.shares_some.all():
            alone = shown(self.names[int(np.argmin(self.shares_some))])
            raise UnsharedIds(
                f"The candidate {alone} has no id in common with any other, so that id is not the example. Name the "
                f"column that says which example a row is about with {spelled('id_column')}."
            )
        if self.first_gap and not scoring.missing:
            raise GapError(self.first_gap)

    def _check_equal_rows(self, totals: Totals) -> None:
        remedy = f"Matching by order needs every row. Add ids, and name them with {spelled('id_column')}."
        longest, shortest = int(self.examples.argmax()), int(self.examples.argmin())
        if longest != shortest:
            raise InputError(
                f"{shown(self.names[longest])} has {self.examples[longest]:,} rows, and {shown(self.names[shortest])} "
                f"has {self.examples[shortest]:,}. {remedy}"
            )
        uneven = ~totals.schedule.is_even if totals.schedule else totals.tally.uneven()
        if uneven.any():
            raise InputError(f"The runs of {shown(self.names[int(uneven.argmax())])} differ in length. {remedy}")


def _distinct_examples(examples: pl.DataFrame, roles: Roles) -> tuple[Indices, pl.DataFrame]:
    """As `number_keys`, but an example must also have one true label."""
    codes, keys = number_keys(examples, "id")
    if "truth" not in keys.columns:
        return codes, keys
    strays = disagree(keys["truth"].gather(codes), examples["truth"])
    if strays.any():
        name = examples["id"].filter(strays)[0]
        if roles.by_order and not roles.ids:
            raise InputError(
                f"The candidates' rows number {name} have different true labels, so the rows are not in the same "
                f"order. Add ids, and name them with {spelled('id_column')}."
            )
        raise InputError(
            f"The example {shown_id(name)} has several true labels. Give it one; or, if that id is not the example, "
            f"name the column that is with {spelled('id_column')}."
        )
    return codes, keys


def _summed(cells: pl.DataFrame, rows: Indices, height: int, width: int) -> tuple[Any, list[Floats], Floats, pl.Series]:
    """Matrices of counts, and of the sums of losses and any gaps; each column's sum of squares; and any predictions.

    `rows` has each example's row in them. An example whose row lies outside is passed over.
    """
    counts = np.zeros(height * width, np.uint32)
    sums = {name: np.zeros(len(counts)) for name in ("loss", "gap") if name in cells.columns}
    predicted = pl.Series("predicted", dtype=pl.String).clear(len(counts) if "predicted" in cells.columns else 0)
    squares = np.zeros(width)
    starts = rows * width
    takes_all = rows.min() >= 0 and rows.max() < height
    for some in cells.iter_slices(_SLICE):
        places = starts[some["example"].to_numpy()] + some["candidate"].to_numpy()
        if not takes_all:
            inside = (places >= 0) & (places < len(counts))
            some, places = some.filter(inside), places[inside]
        np.add.at(counts, places, np.uint32(1))
        for name, total in sums.items():
            np.add.at(total, places, some[name].cast(pl.Float64).to_numpy())
        squares += np.bincount(some["candidate"].to_numpy(), np.square(some["loss"].to_numpy()), width)
        if len(predicted):
            predicted.scatter(places, some["predicted"])
    return counts.reshape(-1, width), [total.reshape(-1, width) for total in sums.values()], squares, predicted


def _placed(cells: pl.DataFrame, rows: Indices, height: int, width: int) -> Floats | None:
    """The matrix of losses, if the cells are nothing but exactly one loss for each place. That needs no counting."""
    if cells.height != height * width or rows.min() < 0 or rows.max() >= height:
        return None
    if "gap" in cells.columns or "predicted" in cells.columns:
        return None
    losses = np.full(cells.height, np.nan)
    starts = rows * width
    for some in cells.iter_slices(_SLICE):
        losses[starts.take(some["example"].to_numpy()) + some["candidate"].to_numpy()] = some["loss"].to_numpy()
    # With as many cells as places, a place that is taken twice leaves another empty.
    return None if np.isnan(losses.sum()) else losses.reshape(height, width)


def _pivoted(
    keys: pl.DataFrame, codes: Indices, cells: pl.DataFrame, totals: Totals, coverage: _Coverage
) -> Iterator[pl.DataFrame]:
    """A row for each example, with each candidate's mean loss. An absent result is the worst, and a gap."""
    width = len(coverage.names)
    height = max(CHUNK_CELLS // width, 1)
    if "gap" in cells.columns:
        totals.gaps += int(np.count_nonzero(cells["gap"].to_numpy()))
    for top in range(0, keys.height, height):
        part = keys.slice(top, height)
        losses = _placed(cells, codes - top, part.height, width)
        if losses is not None:
            coverage.add_complete(part.height)
            totals.repeats.add(1)
            totals.tally.add_singles(losses)
            totals.scatter.add_singles(losses)
            yield as_frame(part, losses)
            continue
        counts, means, squares, predicted = _summed(cells, codes - top, part.height, width)
        coverage.add(part["id"], counts)
        totals.scatter.add_trials(squares)
        absent = counts == 0
        most = int(counts.max())
        totals.gaps += int(np.count_nonzero(absent))
        totals.repeats |= {int(counts.min(where=~absent, initial=most)), most}
        if most > 1:
            means = [total / np.maximum(counts, 1) for total in means]
        totals.tally.add(counts, means[0])
        totals.scatter.add_means(counts, means[0])
        for each in means:
            each[absent] = 1
        if len(predicted):
            part = part.with_columns(predicted.reshape((-1, width)))
        yield as_frame(part, np.hstack(means) if len(means) > 1 else means[0])


def _as_trials(cells: pl.DataFrame, codes: Indices) -> pl.DataFrame:
    return cells.with_columns(pl.col("trial").fill_nan(None), unit=codes[cells["example"].to_numpy()])


def long_totals(found: Callable[[], Iterable[Entries]], roles: Roles, scoring: Metric) -> tuple[Totals, list[str]]:
    """The totals and the candidates, in the order of their first appearance. `found` gives the entries afresh."""
    numbers: dict[str, int] = {}
    twins: Twins | None = None

    def noted() -> Iterator[Entries]:
        nonlocal twins
        for piece in found():
            twins = twins or piece.twins
            yield piece

    def pieces(labelled: bool) -> Iterator[tuple[Indices, pl.DataFrame, pl.DataFrame]]:
        # True labels that disagree show that rows are matched wrongly, so they are always compared.
        unwanted = [] if labelled else ["predicted"]
        for examples, cells in _by_example(_renumbered(noted(), numbers, unwanted)):
            yield *_distinct_examples(examples, roles), cells

    schedule = None
    rule = PassRule.of(roles.repeats, scoring)
    if rule:
        schedule = Schedule.of((_as_trials(cells, codes) for codes, _, cells in pieces(labelled=False)), rule)

    def examples(totals: Totals, labelled: bool) -> Iterator[pl.DataFrame]:
        coverage = None
        totals.schedule = schedule
        for codes, keys, cells in pieces(labelled):
            # The first piece comes only once all the input is read, so every candidate is known by then.
            coverage = coverage or _Coverage(list(numbers))
            if schedule and schedule.most.max() > 1:
                totals.repeats.add(int(schedule.most.max()))
                cells = schedule.outcomes(_as_trials(cells, codes), coverage.names)
            elif schedule and "gap" not in cells.columns:
                cells = cells.with_columns(gap=False)
            yield from _pivoted(keys, codes, cells, totals, coverage)
        if coverage:
            coverage.check(roles, scoring, totals)
        totals.twins = totals.twins or twins

    # A trial that was not run is a gap, whether or not the user allows others.
    with_gaps = replace(scoring, missing="worst") if schedule else scoring
    return totals_of(examples, with_gaps, ordered=False), list(numbers)
