"""From rows to independent units: repeats are averaged within an example, and examples within a group.

Rows travel as frames with some of `KEYS`, perhaps `task`, `truth` and `predicted`, and these columns: `row`, where they
first appear; `count`, how many they stand for; and `losses`, a vector that the gaps' shares follow if gaps are allowed.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np
import polars as pl

from riskcert.checks import Floats, Indices
from riskcert.data.groups import Twins, group_sums, straddling
from riskcert.data.loss_table import Block, Units
from riskcert.data.metric import LOSSES, Metric
from riskcert.data.sums import Sums, is_binary
from riskcert.errors import InputError
from riskcert.readers.kept import Kept
from riskcert.readers.repeats import RepeatTally, ScatterTally, Schedule
from riskcert.readers.rows import JOINT, shown_id
from riskcert.readers.spellings import Spellings, disagree, folded
from riskcert.tables import table
from riskcert.tables.buckets import MEMORY, buckets, emptying
from riskcert.tables.numbering import number_rows

KEYS = ("id", "group", "slice")


@dataclass
class Totals:
    """What a pass over the rows found.

    Attributes
    ----------
    binary_members : how many examples of groups came in frames whose losses were all 0 or 1.
    repeats : holds the fewest and the most rows behind a result.
    slice_names : for each slice's folded label, the spelling that sorts first.
    tally : how the results go with their numbers of repeats.
    scatter : how the repeats of an example differ.
    schedule : which trials were used, under pass@K or pass^K.
    twins : two spellings that were read as one label, if any were.
    """

    sums: Sums | None = None
    units: Units | None = None
    examples: int = 0
    binary_members: int = 0
    gaps: int = 0
    repeats: set[int] = field(default_factory=set)
    slice_codes: dict[str, int] = field(default_factory=dict)
    slice_names: dict[str, str] = field(default_factory=dict)
    tally: RepeatTally = field(default_factory=RepeatTally)
    scatter: ScatterTally = field(default_factory=ScatterTally)
    schedule: Schedule | None = None
    twins: Twins | None = None

    @property
    def repeated(self) -> bool:
        return max(self.repeats, default=1) > 1


# Reads the source as frames with a row for each example, and notes its gaps and repeats; with classes, if asked.
Examples = Callable[[Totals, bool], Iterator[pl.DataFrame]]


def as_frame(keys: pl.DataFrame, losses: Floats, counts: Any = None) -> pl.DataFrame:
    counts = np.ones(len(losses), np.int64) if counts is None else counts
    return pl.DataFrame([*keys, pl.Series("losses", np.ascontiguousarray(losses)), pl.Series("count", counts)])


def numbered(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    top = 0
    for frame in frames:
        yield frame.with_columns(pl.int_range(top, top + frame.height, eager=True).alias("row"))
        top += frame.height


def number_keys(frame: pl.DataFrame, key: str) -> tuple[Indices, pl.DataFrame]:
    """A number for each row's key, in the order of first appearance, and the first row of each key."""
    rows, codes = number_rows(frame[[key]])
    firsts = frame if len(rows) == frame.height else frame[rows]
    for wider in KEYS[KEYS.index(key) + 1 :]:
        if wider not in frame.columns:
            continue
        strays = disagree(firsts[wider].gather(codes), frame[wider])
        if strays.any():
            first = shown_id(frame["id"].filter(strays)[0])
            if key == "group":
                raise straddling(first)
            raise InputError(
                f"The example {first} has rows in several groups or slices. Correct them; or, if they are different "
                "examples, name all the columns that identify one with --id-column."
            )
    return codes.astype(np.intp), firsts


def collapse(frame: pl.DataFrame, key: str) -> pl.DataFrame:
    """One row for each key, with the sums of its losses and counts."""
    codes, firsts = number_keys(frame, key)
    if firsts.height == frame.height:
        return frame
    if "row" in frame.columns:
        rows = firsts["row"].to_numpy(writable=True)
        np.minimum.at(rows, codes, frame["row"].to_numpy())
        firsts = firsts.with_columns(row=rows)
    losses, counts = (group_sums(frame[name].to_numpy(), codes) for name in ("losses", "count"))
    return as_frame(firsts.drop("losses", "count"), losses, counts.astype(np.int64)).select(frame.columns)


def averaged(frames: Iterable[pl.DataFrame], key: str) -> Iterator[tuple[pl.DataFrame, Indices]]:
    """Frames with one row for each key, holding its mean losses; and how many rows each of those stands for."""
    for bucket in buckets((collapse(frame, key) for frame in frames), key):
        unit = collapse(bucket, key)
        counts = unit["count"].to_numpy()
        yield as_frame(unit.drop("losses", "count"), unit["losses"].to_numpy() / counts[:, None]), counts


def _in_source_order(frames: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, Floats]]:
    """Undo the order of the buckets. The losses wait on disk if they are many."""
    frames = iter(frames)
    start = list(islice(frames, 2))
    if len(start) == 1 and start[0]["row"].is_sorted():
        yield start[0], start[0]["losses"].to_numpy()
        return
    with SpooledTemporaryFile(MEMORY) as file:
        parts = []
        for frame in chain(emptying(start), frames):
            losses = np.ascontiguousarray(frame["losses"].to_numpy())
            file.write(losses.data)
            parts.append(frame.drop("losses", "count"))
        if not parts:
            return
        keys, width = pl.concat(parts), losses.shape[1]

        def stored(run: Indices) -> bytes:
            file.seek(int(run[0]) * width * 8)
            return file.read(len(run) * width * 8)

        order, height = np.argsort(keys["row"].to_numpy(), kind="stable"), max(table.CHUNK_CELLS // 2 // width, 1)
        for top in range(0, len(order), height):
            chosen = order[top : top + height]
            places = np.sort(chosen)
            data = b"".join(map(stored, np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)))
            yield keys[chosen], np.frombuffer(data).reshape(-1, width)[places.searchsorted(chosen)]


def _respelled(frames: Iterable[pl.DataFrame], totals: Totals, *, as_members: bool = False) -> Iterator[pl.DataFrame]:
    """The examples, counted, with their groups and slices folded. `id` becomes the unit's name, as it is written.

    Examples that are wanted `as_members` of their groups keep their own ids.
    """
    seen = {name: Spellings() for name in ("task", "group", "slice")}
    for frame in frames:
        totals.examples += frame.height
        for name in seen.keys() & frame.columns:
            seen[name].add(frame[name])
        if "group" in frame.columns:
            if is_binary(frame["losses"].to_numpy()):
                totals.binary_members += frame.height
            own_name = {} if as_members else {"id": frame["group"]}
            frame = frame.with_columns(**own_name, group=folded(frame["group"]))
        if "task" in frame.columns and (as_members or "group" not in frame.columns):
            frame = frame.with_columns(id=pl.col("task") + JOINT + pl.col("id").str.splitn(JOINT, 2).struct[1])
        if "slice" in frame.columns:
            frame = frame.with_columns(slice=folded(frame["slice"]))
        yield frame.drop("task", strict=False)
    totals.twins = totals.twins or seen["slice"].twins() or seen["group"].twins() or seen["task"].twins()
    totals.slice_names = seen["slice"].names()


def blocks_of(examples: Examples, totals: Totals, scoring: Metric, ordered: bool, labelled: bool) -> Iterator[Block]:
    """The units: examples, or their groups if they have any. `ordered` says that the examples come in source order."""
    frames = _respelled(examples(totals, labelled), totals)
    first = next(frames, None)
    if first is None:
        return
    frames = chain([first], frames)
    if "group" in first.columns:
        members = (frame.drop("truth", "predicted", strict=False) for frame in frames)
        frames = (frame for frame, _ in averaged(members, "group"))
        ordered = False
    unwanted = ["group"] if labelled else ["group", "id", "truth", "predicted"]
    yield from _as_blocks((frame.drop(unwanted, strict=False) for frame in frames), totals, scoring, ordered)


def _as_blocks(frames: Iterable[pl.DataFrame], totals: Totals, scoring: Metric, ordered: bool) -> Iterator[Block]:
    slice_codes: dict[str, int] = {}
    in_order = ((frame, frame["losses"].to_numpy()) for frame in frames) if ordered else _in_source_order(frames)
    for keys, losses in in_order:
        about: dict[str, Any] = {}
        if scoring.missing:
            losses, gaps = np.hsplit(losses, 2)
            about["gaps"] = gaps if gaps.any() else None
        if "slice" in keys.columns:
            labels = keys["slice"].unique(maintain_order=True)
            codes = [slice_codes.setdefault(label, len(slice_codes)) for label in labels]
            about["slices"] = keys["slice"].replace_strict(labels, codes, return_dtype=pl.Int64).to_numpy()
        for name, column in {"ids": "id", "truth": "truth", "predicted": "predicted", "groups": "group"}.items():
            if column in keys.columns:
                about[name] = keys[column].to_numpy()
        yield Block(losses, **about)
    totals.slice_codes = {name: slice_codes[key] for key, name in totals.slice_names.items()}


def totals_of(examples: Examples, scoring: Metric, ordered: bool) -> Totals:
    """The first pass over a source whose rows must be brought together."""
    totals, kept = Totals(), None
    for block in blocks_of(examples, totals, scoring, ordered, labelled=False):
        more = Sums(len(block.losses), block.losses.sum(axis=0), is_binary(block.losses))
        more = more.with_squares(block.losses, LOSSES)
        totals.sums = more if totals.sums is None else totals.sums + more
        kept = kept or Kept(len(more.sums))
        kept.add(block.losses, LOSSES, more.binary, gaps=block.gaps, slices=block.slices)

    def without_classes(block: Block) -> Block:
        """An example that was repeated has no one prediction."""
        return replace(block, truth=None, predicted=None) if totals.repeated else block

    def read_again(labelled: bool) -> Iterator[Block]:
        return map(without_classes, blocks_of(examples, Totals(), scoring, ordered, labelled))

    def members() -> Iterator[Block]:
        again = Totals()
        frames = _respelled(examples(again, True), again, as_members=True)
        return map(without_classes, _as_blocks(frames, again, scoring, ordered))

    totals.units = replace(kept.units(read_again), members=members) if kept else None
    return totals
