"""What the first pass keeps in memory: a whole table if that is small, and otherwise a sample of its rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.bounds.localised.sample import rows_kept
from riskcert.checks import Floats, Indices
from riskcert.data.loss_table import Block, Units
from riskcert.data.metric import LOSSES, Metric
from riskcert.data.seeds import priorities

MEMORY = 2**27  # bytes of 0-1 results, which is 10^9 of them; half as many bytes of graded ones
_BLOCK_CELLS = 2**21


@dataclass(frozen=True)
class _Tile:
    """A rectangle of the table. `read` gives chosen rows of what is stored: all rows, or those that `sampled` lists."""

    rows: range
    columns: slice
    size: float
    read: Callable[[Indices], NDArray[Any]]
    scoring: Metric = LOSSES
    sampled: Indices | None = None


class Kept:
    """Rectangles are added from the top down, for any stripe of columns."""

    def __init__(self, width: int) -> None:
        self.heights, self.size, self.whole = np.zeros(width, np.int64), 0.0, True
        self.tiles: dict[str, list[_Tile]] | None = {"losses": [], "gaps": [], "slices": []}

    def add(self, values: Any, scoring: Metric, binary: bool, left: int = 0, **others: NDArray[Any] | None) -> None:
        """`values` have no gaps. They are a matrix, or a frame of flags, which polars has packed already."""
        top, (height, width) = int(self.heights[left]), values.shape
        rows, columns = range(top, top + height), slice(left, left + width)
        self.heights[columns] += height
        if self.tiles is None:
            return
        if isinstance(values, pl.DataFrame):
            tile = _Tile(rows, columns, height * width / 8, lambda chosen: values[chosen].to_numpy(), scoring)
        elif binary and self.whole:
            tile = _packed(rows, columns, values == scoring.value_range[not scoring.higher_is_better])
        else:
            tile = _Tile(rows, columns, 2 * values.nbytes, values.__getitem__, scoring)
        added = {"losses": tile if self.whole else self._thinned(tile)}
        for name, more in others.items() if self.whole else ():
            if more is not None and more.dtype == bool:
                added[name] = _packed(rows, columns, more)
            elif more is not None:
                added[name] = _Tile(rows, columns if more.ndim > 1 else slice(1), 2 * more.nbytes, more.__getitem__)
        for name, tile in added.items():
            self.tiles[name].append(tile)
            self.size += tile.size
        if self.size > MEMORY:
            thinned = [self._thinned(tile) for tile in self.tiles["losses"]]
            self.size, self.whole = sum(tile.size for tile in thinned), False
            self.tiles = {"losses": thinned} if self.size < 0.9 * MEMORY else None

    def _thinned(self, tile: _Tile) -> _Tile:
        """Only the rows that may yet be in the table's sample."""
        size = rows_kept(len(self.heights))
        positions = _sampled(tile.rows, (size + 6 * size**0.5) / int(self.heights[0]))
        chosen = positions - tile.rows.start if tile.sampled is None else tile.sampled.searchsorted(positions)
        values = tile.read(chosen)
        return replace(tile, size=2 * values.nbytes, read=values.__getitem__, sampled=positions)

    def _take(self, name: str, positions: Indices) -> Floats | None:
        if not self.tiles or not self.tiles[name]:
            return None
        found = np.zeros((len(positions), 1 if name == "slices" else len(self.heights)), order="F")
        for tile in self.tiles[name]:
            here = slice(*positions.searchsorted([tile.rows.start, tile.rows.stop]))
            wanted = positions[here]
            if not len(wanted):
                continue
            if tile.sampled is not None and not np.isin(wanted, tile.sampled).all():
                return None
            values = tile.read(wanted - tile.rows.start if tile.sampled is None else tile.sampled.searchsorted(wanted))
            found[here, tile.columns] = (
                values.reshape(len(wanted), -1) if tile.scoring == LOSSES else tile.scoring.as_loss(values)
            )
        return found

    def _blocks(self) -> Iterator[Block]:
        n, height = int(self.heights[0]), max(_BLOCK_CELLS // len(self.heights), 1)
        for top in range(0, n, height):
            positions = np.arange(top, min(top + height, n))
            losses, gaps, slices = (self._take(name, positions) for name in ("losses", "gaps", "slices"))
            assert losses is not None
            yield Block(losses, gaps, slices=None if slices is None else slices[:, 0].astype(np.intp))

    def units(self, read_again: Callable[[bool], Iterator[Block]]) -> Units:
        return Units(
            read_again, lambda positions: self._take("losses", positions), self._blocks if self.whole else None
        )


@lru_cache(16)  # every stripe of columns asks the same
def _sampled(rows: range, share: float) -> Indices:
    positions = np.arange(rows.start, rows.stop)
    return positions[priorities(positions) / 2.0**64 < share]


def _packed(rows: range, columns: slice, flags: NDArray[np.bool_]) -> _Tile:
    bits = np.packbits(flags.T, axis=1, bitorder="little")
    return _Tile(rows, columns, bits.nbytes, lambda at: (bits[:, at >> 3] >> (at & 7).astype(np.uint8) & 1).T)
