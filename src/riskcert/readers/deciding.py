"""From open tables to results, by roles that are either worked out and checked, or taken from a certificate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.questions import Answer, Question
from riskcert.readers import audit
from riskcert.readers.columns import Roles
from riskcert.readers.doubts import MOST_OFFERED, ask_about_failures
from riskcert.readers.following import results_from_tables
from riskcert.readers.guessing import choose_metric, name_metric
from riskcert.readers.layouts import guess_layout
from riskcert.readers.long import UnsharedIds
from riskcert.readers.question_texts import questions_in
from riskcert.readers.wide import Spread, in_turn
from riskcert.tables.cells import labels_of, listed, shown, tidy
from riskcert.tables.column_names import plain
from riskcert.tables.options import ReadOptions
from riskcert.tables.table import Table


def decided_roles(
    tables: Sequence[Table],
    options: ReadOptions,
    scoring: Metric,
    records: Sequence[Mapping[str, Any]] = (),
    spread: Spread = in_turn,
) -> list[Roles]:
    """The roles in each table; or in the first alone, if they are parts of one. `records` are a certificate's."""
    if not records:
        found = guess_layout(tables, options, scoring)
        audit.ask(audit.WholeTable(tables, found, options, scoring, spread))
    else:
        found = [Roles.recorded(record, table, options) for table, record in zip(tables, records, strict=False)]
        audit.refuse_misreading(audit.WholeTable(tables, found, options, scoring, spread))
    return found


def results_by_roles(
    tables: Sequence[Table], found: Sequence[Roles], options: ReadOptions, scoring: Metric, spread: Spread = in_turn
) -> LossTable:
    """The results, with a way to the other metrics of the same rows."""
    try:
        results = results_from_tables(tables, found, options, scoring, spread)
    except UnsharedIds as error:
        raise Question(str(error), _other_ids(tables, found, options)) from None
    if not results.has_blocks:
        return results
    absent = set(map(tidy, options.candidates)) - set(map(str, results.names))
    if absent:
        raise InputError(f"--candidates names {listed(sorted(absent))}, but there are only {listed(results.names)}.")
    if not options.candidates:
        ask_about_failures(tables[0], found[0], results.means, results.names)

    def read_other(column: str | None, scoring: Metric) -> LossTable:
        if column is None:
            return results_from_tables(tables, found, options, scoring, spread)
        roles = [_for_metric(table, each, options, column) for table, each in zip(tables, found, strict=False)]
        other = results_from_tables(tables, roles, options, scoring, spread)
        audit.ask_about_clusters(audit.WholeTable(tables, roles, options, scoring, spread))
        # In a wide table, the columns "a_correct" and "a_toxic" are one candidate's.
        are_alike = _stems(other, column) == _stems(results, options.metric or "")
        is_the_only = len(other.names) == len(results.names) == 1
        return replace(other, names=results.names) if are_alike or is_the_only else other

    return replace(results, read_other=read_other, read_questions=partial(questions_in, tables, found, options.ignore))


def _other_ids(tables: Sequence[Table], found: Sequence[Roles], options: ReadOptions) -> list[Answer]:
    table, roles = tables[0], found[0]
    # A column of few values, such as a topic, would join the candidates too, but not by example.
    distinct = {name: labels_of(table.head[name]).n_unique() for name in roles.unused}
    others = [name for name, count in distinct.items() if count**2 > table.head.height and not options.id_column]
    answers = [Answer(f"If {shown(name)} names the example", {"id_column": [name]}) for name in others[:MOST_OFFERED]]
    if roles.candidate and options.layout == "auto":
        answers.append(Answer("If the files hold different rows of one candidate", {"layout": "wide"}))
    return answers


def _for_metric(table: Table, roles: Roles, options: ReadOptions, metric: str) -> Roles:
    """The same examples and candidates, by another metric."""
    keep = {name: wanted for name, wanted in roles.keep.items() if tuple(wanted) != (options.metric,)}
    other = replace(roles, keep=keep, label=None, numeric=False)
    choose_metric(table, other, metric)
    other.unused = [name for name in roles.unused if name not in other.values]
    name_metric(table, other, metric)
    return other


def _stems(table: LossTable, metric: str) -> list[str]:
    return [f"_{plain(str(name))}_".replace(f"_{plain(metric)}_", "_", 1) for name in table.names]
