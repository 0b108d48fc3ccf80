"""Human labels for some of a table's examples: from another column of its source, from a file, or from memory."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskcert.certificate.wording import POOLED
from riskcert.checks import Floats, Indices
from riskcert.data.alignment import refuse_other_order
from riskcert.data.groups import group_means, label_codes, merged_codes
from riskcert.data.labels import HumanLabels
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError, in_python, spelled
from riskcert.questions import without_answers
from riskcert.readers import human_tables
from riskcert.readers.columns import also_using
from riskcert.readers.rows import JOINT
from riskcert.tables.cells import listed, shown
from riskcert.tables.column_names import plain

_NOISE = 1e-9  # A share of gaps is a mean, so it need not be exactly 0 or 1.


@dataclass(frozen=True, eq=False)
class _Examples:
    """A whole table in memory, with a row for each example.

    Attributes
    ----------
    gaps : the share of each cell that had no value.
    plain_ids : if the ids begin with a task, each one without it.
    """

    losses: Floats
    gaps: Floats
    ids: list[str] | None = None
    groups: Any = None
    slices: Indices | None = None
    plain_ids: list[str] | None = None

    @classmethod
    def of(cls, table: LossTable) -> "_Examples":
        blocks = list(table.examples())

        def joined(name: str) -> Any:
            parts = [getattr(block, name) for block in blocks]
            return None if parts[0] is None else np.concatenate(parts)

        gaps = [np.zeros_like(block.losses) if block.gaps is None else block.gaps for block in blocks]
        ids = joined("ids")
        written = None if ids is None else [_written(each) for each in ids.tolist()]
        plain_ids = None
        if ids is not None and POOLED in table.assumptions:
            plain_ids = [_written(str(each).partition(JOINT)[2]) for each in ids.tolist()]
        return cls(joined("losses"), np.concatenate(gaps), written, joined("groups"), joined("slices"), plain_ids)

    def by_group(self, codes: Indices, names: Sequence[Any]) -> "_Examples":
        """Each group as one example. `codes` number the groups in the order in which they first appear."""
        firsts = np.unique(codes, return_index=True)[1]
        slices = None if self.slices is None else self.slices[firsts]
        ids = [str(name) for name in names]
        return _Examples(group_means(self.losses, codes), group_means(self.gaps, codes), ids, slices=slices)


def _written(key: object) -> str:
    return str(key).replace(JOINT, "/")


def with_human(
    table: LossTable,
    human: Any,
    human_file: Any = None,
    *,
    data: Any = None,
    groups: Any = None,
    recorded: Mapping[str, Any] | None = None,
) -> LossTable:
    """The judge's table, with the human's labels beside its losses.

    Parameters
    ----------
    human : the labels' column, in the table's source or in `human_file`; or a table of them in memory.
    data, groups : what the table itself was made from, if it was given in memory.
    recorded : a certificate's record of the labels' file, which is followed.
    """
    _check_arguments(table, human, human_file)
    scoring = replace(table.scoring, missing="worst", name=None, sparse=True)
    column = human if isinstance(human, str) else None
    record: dict[str, Any] = {"column": column}
    if human_file is not None:
        labels, record["file"] = human_tables.from_file(human_file, column, table, scoring, recorded)
    elif column is not None:
        labels = _from_source(table, column, scoring)
        table = also_using(table, [labels])
    else:
        refuse_other_order(data, human=human)
        labels = _from_memory(human, table, scoring)

    judged = _Examples.of(table)
    given = _by_candidate(labels, table, column)
    if table.grouped and judged.groups is None:
        # A matrix keeps only its groups' means, so the labels are averaged in the same way.
        codes, names, _ = merged_codes(groups, len(given.losses), "groups, which also goes with the rows of human,")
        given = given.by_group(codes, names)
    given = _by_example(given, judged, table, is_list=human_file is not None)
    if judged.groups is not None:
        codes, names = label_codes(judged.groups, len(judged.losses))
        judged, given = judged.by_group(codes, names), given.by_group(codes, names)
    _refuse_partly_labelled(given, table)

    losses = np.where(given.gaps > _NOISE, np.nan, np.clip(given.losses, 0, 1))
    are_verdicts = labels.binary or labels.averages_binary
    found = HumanLabels(losses, judged.losses, judged.gaps > _NOISE, judged.slices, column, are_verdicts)
    notes = (*table.notes, *_notes(labels, column, human_file))
    return replace(table, labels=found, notes=notes, evidence={**table.evidence, "human": record})


def _check_arguments(table: LossTable, human: Any, human_file: Any) -> None:
    if isinstance(human, os.PathLike):
        raise InputError("human takes the labels, or the name of their column. Give their file as human_file.")
    if human_file is not None and not (isinstance(human, str | None) and isinstance(human_file, str | os.PathLike)):
        raise InputError("human_file takes the path of a table of labels, and human then names their column in it.")
    if not table.has_blocks:
        raise InputError("Human labels need the judge's score on each example, and only means are known. Give those.")
    if table.pass_rule is not None:
        raise InputError(
            f"{spelled('human')} cannot go with {table.pass_rule}: labels on repeats are averaged. Use "
            f"{spelled('repeats', 'mean')}, or give one row for each example."
        )


def _from_source(table: LossTable, column: str, scoring: Metric) -> LossTable:
    if plain(column) in [plain(str(name)) for name in (*table.names, table.metric)]:
        raise InputError(
            f"{shown(column)} was read as the judge's scores, so it cannot hold the human labels too. Name the "
            f"judge's column with {spelled('metric')}{in_python(', in riskcert.read')}."
        )
    try:
        return table.other(column, scoring)
    except InputError as error:
        # The reader takes the labels for another metric, and would blame that option.
        cause = without_answers(error).replace("--metric names", f"{spelled('human')} names")
        raise InputError(f"The human labels cannot be read from {shown(column)}. {cause}") from None


def _from_memory(human: Any, table: LossTable, scoring: Metric) -> LossTable:
    try:
        if isinstance(human, Mapping) or hasattr(human, "columns"):
            return human_tables.from_frame(human, table, scoring)
        return LossTable.of(_label_matrix(human), scoring=scoring)
    except InputError as error:
        raise InputError(f"The labels in human cannot be read. {without_answers(error)}") from None


def _label_matrix(human: Any) -> Floats:
    """None, a masked cell and pandas' NA all become NaN."""
    try:
        if isinstance(human, np.ma.MaskedArray):
            human = np.ma.filled(human.astype(np.float64), np.nan)
        values = np.asarray(human.astype(np.float64) if hasattr(human, "iloc") else human, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Give numbers in rows of equal length, with NaN where nobody labelled ({error}).") from None
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(f"Give a row for each example and a column for each candidate; got the shape {values.shape}.")
    return values.reshape(len(values), -1)


def _notes(labels: LossTable, column: str | None, human_file: Any) -> list[str]:
    if human_file is not None:
        return list(labels.notes)
    return [] if column is None else [f"Read for the human labels: {shown(column)}."]


def _by_candidate(labels: LossTable, table: LossTable, column: str | None) -> _Examples:
    """The labels with the table's columns. A candidate that they lack has only gaps."""
    given = _Examples.of(labels)
    if isinstance(labels.names, range):
        if len(labels.names) != len(table.names):
            raise InputError(
                f"human has {len(labels.names):,} columns, and the judge's scores have {len(table.names):,}. Give it "
                "the same shape, with NaN where nobody labelled."
            )
        return given
    losses = np.ones((len(given.losses), len(table.names)))
    gaps = np.ones_like(losses)
    taken: dict[int, Any] = {}
    for source, name in enumerate(labels.names):
        position = _candidate_named(name, table, column)
        if position is None:
            continue
        if position in taken:
            raise InputError(
                f"The human labels for {shown(taken[position])} and for {shown(name)} both seem to be for "
                f"{shown(table.names[position])}. Spell each candidate's name as the judge's scores do."
            )
        taken[position] = name
        losses[:, position], gaps[:, position] = given.losses[:, source], given.gaps[:, source]
    return replace(given, losses=losses, gaps=gaps)


def _candidate_named(name: Any, table: LossTable, column: str | None) -> int | None:
    """The position of the candidate that some labels are for; None if the user left it out."""
    names = [str(each) for each in table.names]
    if str(name) in names:
        return names.index(str(name))
    # The columns "a_human" and "a_judge" are one candidate's, and so are "a_human" and "a".
    stems = [_stem(each, table.metric) for each in names]
    if stems.count(_stem(str(name), column)) == 1:
        return stems.index(_stem(str(name), column))
    if table.evidence.get("reading", {}).get("candidates"):
        return None
    raise InputError(
        f"There are human labels for {shown(name)}, but the judge's scores are for {listed(names)}. Give each label "
        "its candidate's name: in a column such as 'model', or as the name of its own column."
    )


def _stem(name: str, metric: str | None) -> str:
    padded = f"_{plain(name)}_"
    return padded if metric is None else padded.replace(f"_{plain(metric)}_", "_", 1)


def _by_example(given: _Examples, judged: _Examples, table: LossTable, *, is_list: bool) -> _Examples:
    """The labels with the table's rows. `is_list` says that they come from a file, whose order means nothing."""
    if given.ids is not None and given.ids == judged.ids:
        return given
    if given.ids is not None and judged.ids is not None:
        return _by_id(_with_tasks(given, judged), judged.ids, table, is_list=is_list)
    if is_list:
        lacking = "The labels' file has" if given.ids is None else "The judge's scores have"
        raise InputError(f"{lacking} no column of ids. Give both the same one, such as 'id', to match their rows by.")
    if len(given.losses) != len(judged.losses):
        raise InputError(
            f"human has {len(given.losses):,} rows, and the judge's scores have {len(judged.losses):,} examples. Give "
            "it a row for each, with NaN where nobody labelled; or give both a column of ids."
        )
    return replace(given, ids=judged.ids)


def _with_tasks(given: _Examples, judged: _Examples) -> _Examples:
    """Labels that name no task get that of the one example with their id."""
    assert given.ids is not None
    assert judged.ids is not None
    if judged.plain_ids is None or not set(given.ids).isdisjoint(judged.ids):
        return given
    in_full: dict[str, list[str]] = {}
    for plain_id, full_id in zip(judged.plain_ids, judged.ids, strict=True):
        in_full.setdefault(plain_id, []).append(full_id)
    ids = []
    for key in given.ids:
        matches = in_full.get(key, [key])
        if len(matches) > 1:
            raise InputError(
                f"There is a human label for the example {shown(key)}, but several tasks have one of that id: "
                f"{listed(matches, 3)}. Give the labels the results' column of tasks, or write their ids in that form."
            )
        ids.append(matches[0])
    return replace(given, ids=ids)


def _by_id(given: _Examples, ids: list[str], table: LossTable, *, is_list: bool) -> _Examples:
    assert given.ids is not None
    row_of = {key: row for row, key in enumerate(ids)}
    if len(row_of) < len(ids):
        raise InputError("Two examples have the same id once its parts are joined by '/'. Give them ids that differ.")
    rows = np.array([row_of.get(key, -1) for key in given.ids])
    is_known = rows >= 0
    reading = table.evidence.get("reading", {})
    is_part = bool(table.conditions or reading.get("where") or reading.get("task"))
    if not is_known.all() and not (is_known.any() and is_part):
        raise InputError(
            f"There is a human label for the example {shown(given.ids[int(np.argmin(is_known))])}, which has no "
            f"judge's score; their ids are such as {listed(ids[:3])}. Correct the id, or add that example's scores."
        )
    is_blank = is_known & (given.gaps > 1 - _NOISE).all(axis=1)
    if is_list and is_blank.any() and is_known.sum() < len(ids):
        raise InputError(
            f"The labels' file lists the example {shown(given.ids[int(np.argmax(is_blank))])} without a label. Leaving "
            "out examples that were drawn, such as the hard ones, would bias the result. Label it, if need be with the "
            "worst value; delete its row only if nobody has looked at it."
        )
    losses = np.ones((len(ids), given.losses.shape[1]))
    gaps = np.ones_like(losses)
    losses[rows[is_known]], gaps[rows[is_known]] = given.losses[is_known], given.gaps[is_known]
    return _Examples(losses, gaps, ids)


def _refuse_partly_labelled(given: _Examples, table: LossTable) -> None:
    """If rows are drawn one by one, a large unit is more likely to get a label, although it weighs no more."""
    is_partial = (given.gaps > _NOISE) & (given.gaps < 1 - _NOISE)
    if not is_partial.any():
        return
    row, position = map(int, np.argwhere(is_partial)[0])
    unit, parts = ("group", "rows") if table.grouped else ("example", "repeats")
    name = f"number {row}" if given.ids is None else shown(given.ids[row])
    whose = f" for {shown(table.names[position])}" if len(table.names) > 1 else ""
    raise InputError(
        f"The {unit} {name} has human labels{whose} on only some of its {parts}. The {unit} is the unit, so draw whole "
        f"{unit}s at random, and label all their {parts}."
    )
