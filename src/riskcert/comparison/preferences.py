"""Pairwise verdicts as a table that has a baseline, so that they can be compared by wins."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riskcert.data.loss_table import Block, LossTable, Units
from riskcert.errors import InputError

BASELINE, CHALLENGER = "baseline", "challenger"
_TIE = 0.5


def with_baseline(verdicts: LossTable) -> LossTable:
    """The baseline comes first. It ties with itself on every unit, so a challenger leads where it was preferred."""
    names = [CHALLENGER] if len(verdicts.names) == 1 else list(verdicts.names)
    if BASELINE in names:
        raise InputError(
            f"The verdicts include some for {BASELINE!r}, but each is about a challenger, against a baseline that has "
            "none of its own. Leave those out, or rename that challenger."
        )

    def blocks(labelled: bool) -> Iterator[Block]:
        for block in verdicts.blocks(labelled):
            losses = np.insert(block.losses, 0, _TIE, axis=1)
            gaps = None if block.gaps is None else np.insert(block.gaps, 0, 0, axis=1)
            yield replace(block, losses=losses, gaps=gaps)

    low, high = verdicts.scoring.value_range
    note = f"Verdicts are the challenger's: {high:g} is a win, {(low + high) / 2:g} a tie and {low:g} a loss."
    return replace(
        verdicts,
        names=[BASELINE, *names],
        sums=np.insert(verdicts.sums, 0, _TIE * verdicts.n),
        squares=None,
        binary=False,
        notes=(*verdicts.notes, note),
        units=Units(blocks),
        read_other=None,
    )
