"""Results that come as (example, candidate, value), matched by id and never by order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any

import numpy as np
import polars as pl

from riskcert.data.metric import Metric
from riskcert.errors import GapError, InputError
from riskcert.readers.columns import Roles
from riskcert.readers.rows import Rows, checked_rows, shown_id
from riskcert.readers.units import Totals, as_frame, number_keys, totals_of
from riskcert.tables import buckets, limits
from riskcert.tables.cells import shown
from riskcert.tables.table import CHUNK_CELLS, Table

_DECORATION = r"\x1b\[[\d;]*m|</?\w+>|&nbsp;|[\s_*`'\"-]|\.$"  # colours, HTML, Markdown, spacing

_Piece = tuple[pl.DataFrame, pl.DataFrame]  # examples and cells


@dataclass(frozen=True)
class Entries:
    """A piece of a table, as single results.

    Attributes
    ----------
    examples : an id, and perhaps a group, a slice and a true class.
    cells : `example` and `candidate`, as positions in `examples` and `names`; `loss`; perhaps `gap` and `predicted`.
    """

    examples: pl.DataFrame
    names: Sequence[str]
    cells: pl.DataFrame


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
    return pl.DataFrame(
        [pl.Series(name, np.broadcast_to(each, losses.shape).ravel("F")) for name, each in found.items()]
    )


def entries(table: Table, roles: Roles, scoring: Metric, names: Sequence[str] = ()) -> Iterator[Entries]:
    """A long table's rows; or a wide table's cells, with `names` for its candidates."""
    for rows in checked_rows(table, roles, roles.values, scoring):
        example = rows.example if roles.candidates else np.arange(len(rows.values))
        candidate = rows.candidate[:, None] if roles.candidates else np.arange(len(names))
        examples, cells = rows.keys, cells_of(rows, scoring, example[:, None], candidate)
        if rows.classes:
            examples = examples.with_columns(rows.classes[0].gather(np.unique(example, return_index=True)[1]))
            cells = cells.with_columns(pl.concat(rows.classes[1:]))
        yield Entries(examples, rows.names or names, cells)


def _renumbered(found: Iterable[Entries], numbers: dict[str, int], labelled: bool) -> Iterator[_Piece]:
    """The examples with their order, and the cells with candidates by their `numbers` in the whole table."""
    top = 0
    for piece in found:
        own = np.array([numbers.setdefault(name, len(numbers)) for name in piece.names], np.uint32)
        if len(numbers) > limits.CANDIDATES:
            raise InputError(f"There are over {limits.CANDIDATES:,} candidates, the limit. Check their column.")
        unwanted = () if labelled else ("truth", "predicted")
        examples, cells = ([c for c in frame if c.name not in unwanted] for frame in (piece.examples, piece.cells))
        examples.append(pl.Series("row", np.arange(top, top := top + piece.examples.height)))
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
        if (i := first.setdefault(key, j)) != j and not counts[[i, j]].all() and (counts[i] + counts[j]).max() <= most:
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


def _pivoted(
    examples: pl.DataFrame, cells: pl.DataFrame, names: Sequence[str], totals: Totals, scoring: Metric
) -> Iterator[pl.DataFrame]:
    """A row for each example, with each candidate's mean loss."""
    codes, keys = number_keys(examples, "id")
    if "truth" in keys.columns and (strays := keys["truth"].gather(codes) != examples["truth"]).any():
        name = shown_id(examples["id"].filter(strays)[0])
        raise InputError(f"The example {name} has several true labels. Give it one.")
    width, height = len(names), max(CHUNK_CELLS // len(names), 1)
    for top in range(0, keys.height, height):
        part, starts = keys.slice(top, height), (codes - top) * width
        counts = np.zeros(part.height * width, np.uint32)
        sums = {name: np.zeros(len(counts)) for name in ("loss", "gap") if name in cells.columns}
        predicted = pl.Series("predicted", dtype=pl.String).clear(len(counts) * ("predicted" in cells.columns))
        for rows in cells.iter_slices(2**17):
            places = starts[rows["example"].to_numpy()] + rows["candidate"].to_numpy()
            if keys.height > height:
                inside = (places >= 0) & (places < len(counts))
                rows, places = rows.filter(inside), places[inside]
            np.add.at(counts, places, np.uint32(1))
            for name, total in sums.items():
                np.add.at(total, places, rows[name].cast(pl.Float64).to_numpy())
            if len(predicted):
                predicted.scatter(places, rows["predicted"])
        absent = counts == 0
        if absent.any():
            _refuse_two_spellings("candidate", names, _DECORATION, counts.reshape(-1, width).T)
            _refuse_two_spellings("example", part["id"], r"\s", counts.reshape(-1, width))
        if absent.any() and not scoring.missing:
            row, column = divmod(int(np.argmax(absent)), width)
            raise GapError(
                f"The candidate {shown(names[column])} has no result for the example {shown_id(part['id'][row])}, "
                "which others have."
            )
        totals.gaps += int(absent.sum() + sums["gap"].sum()) if scoring.missing else 0
        totals.repeats |= {int(counts.min(where=~absent, initial=counts.max())), int(counts.max())}
        for total in sums.values():
            if totals.repeated:
                total /= np.maximum(counts, 1)
            total[absent] = 1
        means = [total.reshape(-1, width) for total in sums.values()]
        part = part.with_columns(predicted.reshape((-1, width))) if len(predicted) else part
        yield as_frame(part, np.hstack(means) if scoring.missing else means[0])


def long_totals(found: Callable[[], Iterable[Entries]], scoring: Metric) -> tuple[Totals, list[str]]:
    """The totals and the candidates, in the order of their first appearance. `found` gives the entries afresh."""
    numbers: dict[str, int] = {}

    def examples(totals: Totals, labelled: bool) -> Iterator[pl.DataFrame]:
        # The first piece comes only once all the input is read, so every candidate is known by then.
        for piece in _by_example(_renumbered(found(), numbers, labelled)):
            yield from _pivoted(*piece, list(numbers), totals, scoring)

    return totals_of(examples, scoring, ordered=False), list(numbers)
