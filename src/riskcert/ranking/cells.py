"""A table's losses in memory, with its gaps counted both ways."""

from dataclasses import dataclass

import numpy as np

from riskcert.checks import Floats, Indices
from riskcert.data.loss_table import LossTable


@dataclass(frozen=True, eq=False)
class Cells:
    """Candidates x units. `worst` counts a gap as a loss of 1, and `best` as a loss of 0.

    Attributes
    ----------
    slices : each unit's slice, as a number from 0.
    """

    worst: Floats
    best: Floats
    slices: Indices

    @classmethod
    def of(cls, table: LossTable) -> "Cells":
        worst = np.empty((len(table.names), table.n))
        gaps: list[tuple[slice, Floats]] = []
        slices = np.zeros(table.n, np.intp)
        top = 0
        for block in table.blocks():
            units = slice(top, top + len(block.losses))
            top = units.stop
            if top > table.n:
                continue  # The source has grown, which the table reports after its last block.
            worst[:, units] = block.losses.T
            if block.gaps is not None:
                gaps.append((units, block.gaps.T))
            if block.slices is not None:
                slices[units] = block.slices
        best = worst.copy() if gaps else worst
        for units, shares in gaps:
            best[:, units] = np.maximum(worst[:, units] - shares, 0)
        return cls(worst, best, slices)

    @property
    def n(self) -> int:
        return int(self.worst.shape[1])

    def leads(self, ahead: int, behind: int) -> Floats:
        """How much less `ahead` lost than `behind` on each unit. A gap on either side counts against `ahead`."""
        return np.asarray(self.best[behind] - self.worst[ahead])
