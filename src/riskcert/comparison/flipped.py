"""The units that a challenger won and lost, by their ids."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskcert.checks import Floats
from riskcert.data.groups import label_codes
from riskcert.data.loss_table import Block
from riskcert.scores import gaps
from riskcert.scores.gaps import NOISE, Lead
from riskcert.scores.mean import Mean
from riskcert.selection.selecting import Selection

_MOST_IDS = 10_000


class Flipped(NamedTuple):
    """The ids of the wins and of the losses, the largest first, and whether they are more than row numbers."""

    won: list[Any]
    lost: list[Any]
    has_ids: bool


class _Largest:
    """The ids of the units on which one side led by the most, kept while a table streams past."""

    def __init__(self) -> None:
        self.sizes = np.empty(0)
        self.ids = np.empty(0, object)

    def add(self, leads: Floats, ids: NDArray[Any]) -> None:
        is_ahead = leads > NOISE
        sizes = np.concatenate([self.sizes, leads[is_ahead]])
        kept = np.argsort(-sizes.round(9), kind="stable")[:_MOST_IDS]
        self.sizes = sizes[kept]
        self.ids = np.concatenate([self.ids, ids[is_ahead].astype(object)])[kept]

    def shown(self) -> list[Any]:
        return [shown_id(each) for each in self.ids.tolist()]


def shown_id(key: Any) -> Any:
    """The parts of an id, such as a task and a number, are joined by a slash."""
    from riskcert.readers.rows import JOINT  # only here, so that `select` on plain arrays needs no polars

    return key.replace(JOINT, "/") if isinstance(key, str) else key


def flipped(selection: Selection, lead: Lead) -> Flipped:
    """`lead` is the challenger's, on the whole table."""
    won, lost = _Largest(), _Largest()
    has_ids = False
    blocks = _with_own_ids(lead) if selection.outputs is None else _with_ids_of_rows(selection, lead)
    for block, ids, are_named in blocks:
        has_ids = are_named
        won.add(gaps.leads(block, lead.first, lead.second)[:, 0], ids)
        lost.add(gaps.leads(block, lead.second, lead.first)[:, 0], ids)
    return Flipped(won.shown(), lost.shown(), has_ids)


def _with_own_ids(lead: Lead) -> Iterator[tuple[Block, NDArray[Any], bool]]:
    top = 0
    for block in lead.table.blocks(labelled=True):
        if block.ids is None:
            yield block, top + np.arange(len(block.losses)), False
        else:
            yield block, block.ids, True
        top += len(block.losses)


def _with_ids_of_rows(selection: Selection, lead: Lead) -> Iterator[tuple[Block, NDArray[Any], bool]]:
    """A score makes its own table, of the rows that count. That knows a row by its place, and a group by its code."""
    names, are_named = _names_of_units(selection)
    for block, places, _ in _with_own_ids(lead):
        yield block, names[places.astype(np.intp)], are_named


def _names_of_units(selection: Selection) -> tuple[NDArray[Any], bool]:
    outputs = selection.outputs
    assert outputs is not None
    blocks: list[Any] = list(selection.table.examples())
    if selection.table.grouped:
        groups = np.concatenate([block.groups for block in blocks])
        return np.fromiter(label_codes(groups, len(groups))[1], object), True
    score = outputs.criteria.score
    assert isinstance(score, Mean)
    counted = score.counted(outputs.rows(0, score))
    if blocks[0].ids is None:
        return np.flatnonzero(counted), False
    return np.concatenate([block.ids for block in blocks])[counted], True
