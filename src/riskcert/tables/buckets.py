"""Bringing together the rows that share a key, in bounded memory."""

from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import TemporaryFile
from typing import TypeVar

import polars as pl

T = TypeVar("T")
MEMORY = 2**26  # bytes held before rows go to disk
_FAN_OUT = 64
_MAX_DEPTH = 3


def buckets(frames: Iterable[pl.DataFrame], key: str, depth: int = 0) -> Iterator[pl.DataFrame]:
    """The same rows, arranged so that no key is in two frames. All the input is read before any output is given."""
    frames, held, size = iter(frames), [], 0.0
    for frame in frames:
        held.append(frame)
        size += frame.estimated_size() + 16 * frame.height * frame.dtypes.count(pl.String())
        if size > MEMORY and depth < _MAX_DEPTH:
            for part in through_disk(_by_hash(chain(emptying(held), frames), key, depth)):
                yield from buckets(part, key, depth + 1)
            return
    if held:
        yield pl.concat(held)


def emptying(items: list[T]) -> Iterator[T]:
    """The items, each taken out of the list so that its memory can be freed."""
    while items:
        yield items.pop(0)


def _by_hash(frames: Iterable[pl.DataFrame], key: str, seed: int) -> Iterator[tuple[int, pl.DataFrame]]:
    for frame in frames:
        numbered = frame.with_columns(bucket=(pl.col(key).hash(seed) % _FAN_OUT).cast(pl.UInt8))
        for (number,), part in numbered.partition_by("bucket", as_dict=True, include_key=False).items():
            yield number, part


def through_disk(numbered: Iterable[tuple[int, pl.DataFrame]]) -> Iterator[Iterator[pl.DataFrame]]:
    """For each number, from the lowest, the frames that came with it. Meanwhile they wait on disk."""
    # A file without a name is gone when the process is, however that ends.
    with TemporaryFile() as file:

        def stored(offset: int, length: int) -> pl.DataFrame:
            file.seek(offset)
            return pl.DataFrame.deserialize(file.read(length))

        places: dict[int, list[tuple[int, int]]] = {}
        for number, frame in numbered:
            places.setdefault(number, []).append((file.tell(), file.write(frame.serialize())))
        for number in sorted(places):
            yield (stored(*place) for place in places[number])
