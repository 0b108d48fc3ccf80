"""What each column of a table is for, and the record of it that a certificate keeps."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError
from riskcert.tables import cells
from riskcert.tables.cells import listed, shown
from riskcert.tables.column_names import plain
from riskcert.tables.options import ReadOptions
from riskcert.tables.table import Table

# A record names each role as the option that states it, where there is one.
_RECORDED = {"layout": "layout", "id_column": "ids", "candidate_column": "candidates", "label_column": "label"}
_RECORDED |= {"ignore": "unused", "groups": "groups", "by": "by", "rows": "keep", "task_column": "pooled"}
_RECORDED |= {"n_column": "count", "candidate": "candidate", "part": "part", "metric": "metric", "judged": "judged"}
_RECORDED |= {"numeric_predictions": "numeric", "trial": "trial", "mix": "mix"}


@dataclass
class Roles:
    """What each column is for. With `candidates` the table is long; without, each of `values` is a candidate.

    Attributes
    ----------
    keep : for each column that chooses rows, such as a task's, the values wanted; none stands for any value.
    pending : unused columns that the first rows let pass as remarks or as numbers of repeats, until all rows are seen.
    mix : the unused columns of topics, each with its first values. The claim names them.
    blank : the unused columns that have neither a name nor a value.
    count : for means, the column that gives the number of examples.
    candidate : the name of the one candidate, if it comes from the file's name.
    part : whether the table is one of several that hold different rows of the same columns.
    metric, judged : the name of what the values measure, if it is known; and whether a model gave them as a judge.
    numeric : whether predictions may be numbers that are no classes.
    spellings : the option of that name: whether classes that differ only in case or spacing are two.
    repeats : the option of that name: what an example's repeated results count as.
    trial : the column that numbers an example's repeats, if one does. Otherwise they are in the order of the rows.
    by_order : whether a row's position among its candidate's rows is its id.
    """

    values: list[str]
    ids: list[str] = field(default_factory=list)
    candidates: list[str] = field(default_factory=list)
    label: str | None = None
    groups: str | None = None
    by: str | None = None
    keep: dict[str, tuple[str, ...]] = field(default_factory=dict)
    pending: list[str] = field(default_factory=list)
    mix: dict[str, list[str]] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    blank: list[str] = field(default_factory=list)
    pooled: str | None = None
    layout: str = "wide"
    count: str | None = None
    candidate: str | None = None
    part: bool = False
    metric: str | None = None
    judged: bool = False
    numeric: bool = False
    spellings: str | None = None
    repeats: str | None = None
    trial: str | None = None
    by_order: bool = False

    def key_columns(self, table: Table) -> list[str]:
        named = [*self.ids, *self.candidates, self.label, self.groups, self.by, self.pooled, *self.keep]
        return [name for name in dict.fromkeys(named) if name is not None and name in table.columns]

    @property
    def orders_trials(self) -> bool:
        """Whether the numbers in `trial` have a bearing on the results. A mean of repeats needs none."""
        return self.trial is not None and (self.repeats not in (None, "mean") or self.by_order)

    def left_out(self) -> tuple[str, ...]:
        """The columns that the user is told were not used."""
        unlisted = {*self.blank, self.trial if self.orders_trials else None}
        return tuple(name for name in self.unused if name not in unlisted)

    def record(self, table: Table) -> dict[str, Any]:
        """The roles as JSON values. The columns of values, which may be very many, are those that it does not name."""
        found = {key: getattr(self, role) for key, role in _RECORDED.items()}
        found["mix"] = list(self.mix)
        found["rows"] = {name: list(wanted) for name, wanted in self.keep.items()}
        found["values"] = self.values if set(self.values) & set(self.key_columns(table)) else None
        return {key: value for key, value in found.items() if value}

    @staticmethod
    def recorded(record: Mapping[str, Any], table: Table, options: ReadOptions) -> "Roles":
        """The inverse of `record`. A certificate is a stranger's file: it may say no more than options could."""
        try:
            roles = Roles([], **{_RECORDED[key]: value for key, value in record.items() if key != "values"})
            roles.mix = {name: [] for name in roles.mix}
            roles.repeats, roles.by_order = options.repeats, options.match_by_order
            # Levels of an index are never results, and an earlier record may not know them.
            keys = roles.key_columns(table)
            others = {*keys, *roles.unused, *table.index_columns, roles.count}
            roles.unused = [name for name in table.columns if name in others and name not in keys]
            roles.values = list(record.get("values") or (name for name in table.columns if name not in others))
            fits = _fits(roles, table, options)
        except (LookupError, TypeError, AttributeError, pl.exceptions.ColumnNotFoundError):
            fits = False
        if not fits:
            raise InputError(f"The certificate's record of the columns does not fit {table.name}.")
        return roles


def _fits(roles: Roles, table: Table, options: ReadOptions) -> bool:
    named = {*roles.values, *roles.ids, *roles.candidates, *roles.keep, roles.label, roles.count, roles.pooled}
    if not roles.values or not named | {roles.trial} <= {*table.columns, None}:
        return False
    stated = rows_wanted(table, options.where)
    choices = [each for each in (options.task, options.candidates, (options.metric,)) if each]
    if any(tuple(wanted) not in (stated.get(name), *choices) for name, wanted in roles.keep.items()):
        return False
    labels = (cells.labels_of(table.head[name])[0] for name in roles.unused)
    return roles.metric in (None, options.metric, *roles.values) or roles.metric in labels


def rows_wanted(table: Table, where: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The conditions of `where`, as `Roles.keep` holds them."""
    wanted: dict[str, tuple[str, ...]] = {}
    for condition in where:
        name, equals, value = (condition, "", "") if condition in table.columns else condition.partition("=")
        name = column_named(table, name, "--where")
        wanted[name] = (*wanted.get(name, ()), cells.tidy(value)) if equals else ()
    return wanted


def column_named(table: Table, name: str, option: str) -> str:
    name = cells.tidy(name)
    found = [name] if name in table.columns else [c for c in table.columns if plain(c) == plain(name)]
    if len(found) != 1:
        near = difflib.get_close_matches(name, table.columns[:10_000]) or table.columns
        raise InputError(f"{option} names {shown(name)}, which is no column of {table.name}. It has {listed(near)}.")
    return found[0]


def is_pattern(given: str) -> bool:
    return re.search(r"[\^$(\[*+\\]", given) is not None


def column_or_pattern(table: Table, given: str | None, option: str) -> str | None:
    if given is None or (given not in table.columns and is_pattern(given)):
        return given
    try:
        return column_named(table, given, option)
    except InputError as error:
        raise InputError(f"{error} For a part of the id, give a pattern such as '^(.*?)__'.") from None


def condition(name: str, wanted: Sequence[str]) -> str:
    return f"whose {shown(name)} is {listed(wanted)}" if wanted else f"that have a value in {shown(name)}"


def describe(roles: Roles, candidates: Sequence[object]) -> list[str]:
    """Which columns were used, and which were not."""
    without_ids = "rows matched by their order" if roles.by_order else "no ids, so each row is one example"
    parts = [f"example ids in {listed(roles.ids)}" if roles.ids else without_ids]
    if roles.candidates:
        parts += [f"candidates in {listed(roles.candidates)}", f"values in {listed(roles.values)}"]
    else:
        parts.append(f"candidates {listed(candidates, 3)}")
    if roles.orders_trials:
        parts.append(f"trials numbered in {shown(roles.trial)}")
    if roles.label:
        parts.append(f"predictions compared with {shown(roles.label)}")
    parts += [f"only rows {condition(name, wanted)}" for name, wanted in roles.keep.items()]
    return [f"Columns used: {'; '.join(parts)}.", *_unused_notes(roles.left_out())]


def _unused_notes(columns: Sequence[str]) -> list[str]:
    return [f"Columns not used: {listed(columns, 20)}."] if columns else []


def also_using(table: LossTable, others: Iterable[LossTable]) -> LossTable:
    """The table, whose notes no longer call the columns unused that hold `others`, such as labels or a limit's."""
    used = {name for other in others for name in other.value_columns}
    unused = tuple(name for name in table.unused_columns if name not in used)
    outdated = _unused_notes(table.unused_columns)
    notes: list[str] = []
    for note in table.notes:
        notes += _unused_notes(unused) if note in outdated else [note]
    return replace(table, notes=tuple(notes), unused_columns=unused)
