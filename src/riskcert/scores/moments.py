"""What the variance-sensitive rules need besides a mean, each a fold over a table's blocks."""

from typing import Any

import numpy as np

from riskcert.checks import Floats
from riskcert.data.loss_table import Block, LossTable
from riskcert.data.sums import Sums

_CENTRE = 0.5  # where losses are split and squared; fixed in advance, as the bounds require
# The further inputs of the variance-sensitive rules, by name, with an entry for each candidate.
Moments = dict[str, Floats]


def _centred_sums(block: Block) -> Floats:
    centred = block.losses - _CENTRE
    return np.stack([np.einsum("ij,ij->j", centred, centred), np.maximum(centred, 0).sum(axis=0)])


def _as_inputs(sums: Sums, centred_sums: Any) -> Moments:
    n, (squares, above) = sums.n, centred_sums
    # The subtraction cancels; the last term covers what it can lose.
    spread = np.maximum(squares - n * (sums.means - _CENTRE) ** 2, 0) + 1e-12 * squares
    above = np.minimum(above / n, 1 - _CENTRE)
    return {
        "variance": spread / max(n - 1, 1),
        "second_moment": squares / n,
        "above": above,
        "below": np.clip(above + _CENTRE - sums.means, 0, _CENTRE),
        "centre": np.full(len(above), _CENTRE),
    }


def of_table(table: LossTable) -> Moments:
    assert table.counts is None
    return _as_inputs(table, sum(map(_centred_sums, table.blocks())))


def of_slices(table: LossTable) -> dict[Any, Moments]:
    found: dict[int, Any] = {}
    for block in table.blocks():
        for code, part in block.by_slice():
            found[code] = found.get(code, 0) + _centred_sums(part)
    return {label: _as_inputs(sums, found[table.slice_codes[label]]) for label, sums in table.slices.items()}


def of_losses(losses: Floats) -> dict[str, float]:
    """For one candidate."""
    column = losses[:, None]
    inputs = _as_inputs(Sums(len(losses), column.sum(axis=0), False), _centred_sums(Block(column)))
    return {name: float(values[0]) for name, values in inputs.items()}
