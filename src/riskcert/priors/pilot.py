"""What a prior remembers of its pilot table, so that the same examples cannot certify too."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from riskcert.checks import Floats, Indices
from riskcert.data.agreement import agree_beyond_chance
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError

_MOST_EXAMPLES, _MOST_CANDIDATES = 2000, 64
_FALSE_ALARM = 1e-3


@dataclass(frozen=True, eq=False)
class Pilot:
    """A pilot table's totals, and a sample of its examples.

    Attributes
    ----------
    examples : by id, the losses of the first few candidates. It is empty if the table has no ids.
    """

    n: int
    sums: Floats
    examples: dict[str, Floats]

    @classmethod
    def of(cls, table: LossTable) -> "Pilot":
        examples: dict[str, Floats] = {}
        step = 1 + table.n // _MOST_EXAMPLES
        for block in table.blocks(labelled=True) if table.has_blocks else ():
            if block.ids is None:
                break
            losses = block.losses[::step, :_MOST_CANDIDATES].copy()
            examples.update(zip(map(str, block.ids[::step]), losses, strict=True))
        return cls(table.n, table.sums, examples)

    def refuse_shared_examples(self, table: LossTable, places: Any) -> None:
        """`places` are the positions of the table's candidates in the pilot.

        Equal ids alone show nothing, since two files may both number their rows. Their results must agree too.
        """
        if not self.examples or not table.has_blocks:
            return
        in_pilot = np.arange(len(self.sums))[places]
        columns = np.flatnonzero(in_pilot < _MOST_CANDIDATES)
        shared = self._shared(table, columns)
        if len(shared) < 2 or not len(columns):
            return
        earlier = [self.examples[name][in_pilot[columns]] for name in shared]
        results = np.array([*earlier, *shared.values()])
        if agree_beyond_chance(results, np.tile(np.arange(len(shared)), 2), _FALSE_ALARM):
            raise InputError(
                f"The pilot table shares examples with this one, such as {next(iter(shared))!r}: the same ids have "
                "results that agree. Remove them from one of the two. If they are other examples, give them other ids."
            )

    def _shared(self, table: LossTable, columns: Indices) -> dict[str, Floats]:
        """The table's losses on the examples whose ids the pilot has too."""
        shared = {}
        for block in table.blocks(labelled=True):
            if block.ids is None:
                break
            for row, name in enumerate(map(str, block.ids)):
                if name in self.examples:
                    shared[name] = block.losses[row, columns]
        return shared
