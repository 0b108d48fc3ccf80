"""Which columns hold the ids, the candidates and the results, as the options and the first rows show it.

What the first rows cannot show is checked over the whole table by `readers.audit`.
"""

from collections.abc import Collection, Sequence
from enum import IntEnum

import numpy as np
import polars as pl

from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.readers.columns import Roles, column_named, column_or_pattern, rows_wanted
from riskcert.readers.rows import chosen
from riskcert.readers.survey import Column, Survey, are_numbered, is_text
from riskcert.tables import column_names as names
from riskcert.tables.cells import is_failure, is_gap, is_value, labels_of, listed, tidy
from riskcert.tables.options import ReadOptions
from riskcert.tables.table import Table

FEW_ROWS = 20  # fewer show too little for a column to be passed over on its values alone


def find_roles(
    table: Table, options: ReadOptions, scoring: Metric, unshared: Collection[str] = ()
) -> tuple[Survey, Roles]:
    """The first rows that are read, and each column's role. `unshared` columns have other values in another file."""
    roles = _stated_roles(table, options)
    survey = Survey(table, _first_rows(table, roles), options, scoring)
    _take_stated_columns(survey, roles)

    predictions = _predictions(survey, roles) if roles.label and not roles.values else []
    survey.take(predictions)
    if not roles.candidates and options.layout != "wide" and not options.candidates:
        roles.candidates = _find_candidates(survey)
        survey.take(roles.candidates)
    if not roles.ids and not roles.by_order:
        roles.ids = _find_id(survey, roles, unshared)
        survey.take(roles.ids)
    survey.take([roles.groups, roles.by])
    if not roles.values:
        roles.values = _find_values(survey, roles, predictions)

    roles.layout = "long" if roles.candidates or options.layout == "long" else "wide"
    _list_unused_columns(survey, roles)
    name_metric(table, roles, options.metric)
    return survey, roles


def _take_stated_columns(survey: Survey, roles: Roles) -> None:
    """Keep the columns that the options account for from being given another role."""
    table = survey.table
    ignored = [column_named(table, name, "--ignore") for name in survey.options.ignore]
    survey.take([*ignored, *roles.ids, *roles.candidates, *roles.values, roles.label, roles.pooled])
    survey.take(name for name, wanted in roles.keep.items() if wanted)
    # The ids may serve as the groups or the slices too.
    survey.take(name for name in (roles.groups, roles.by) if name and not names.ID.fullmatch(names.plain(name)))
    if roles.keep:
        survey.take(name for name, column in survey.columns.items() if _is_for_other_rows(column, table))


def _list_unused_columns(survey: Survey, roles: Roles) -> None:
    used = {*roles.values, *roles.key_columns(survey.table)}
    roles.unused = [name for name in survey.table.columns if name not in used]
    roles.blank = [name for name in roles.unused if name.startswith("Unnamed: ") and survey.columns[name].is_blank]


def _stated_roles(table: Table, options: ReadOptions) -> Roles:
    roles = Roles([], numeric=options.numeric_predictions, repeats=options.repeats, by_order=options.match_by_order)
    roles.ids = [column_named(table, name, "--id-column") for name in options.id_column]
    roles.candidates = [column_named(table, name, "--candidate-column") for name in options.candidate_column]
    if options.label_column is not None:
        roles.label = column_named(table, options.label_column, "--label-column")
    roles.groups = column_or_pattern(table, options.groups, "--groups")
    roles.by = column_or_pattern(table, options.by, "--by")
    roles.keep = rows_wanted(table, options.where)
    _choose_tasks(table, roles, options)
    if options.candidates:
        _choose_candidates(table, roles, options.candidates)
    if options.metric is not None and not roles.values:
        choose_metric(table, roles, options.metric)
    return roles


def _choose_tasks(table: Table, roles: Roles, options: ReadOptions) -> None:
    named = [name for name in table.columns if names.TASK.fullmatch(names.plain(name)) and name not in roles.ids]
    if options.task:
        column = _column_holding(table, options.task, "--task", preferred=named)
        roles.keep[column] = options.task
        roles.pooled = column if len(options.task) > 1 else None
        _note_absent(table, column, options.task)
    elif options.pool_tasks:
        roles.pooled = next((name for name in named if is_text(table.head[name])), None)
    # Tasks often number their examples alike, so the task is a part of the id.
    roles.pooled = next((name for name in (roles.groups, roles.by) if name in named), roles.pooled)


def _choose_candidates(table: Table, roles: Roles, stated: Sequence[str]) -> None:
    """Stated candidates are columns, or else names in one column."""
    wanted = tuple(map(tidy, stated))
    if not roles.candidates:
        roles.values = [name for name in table.columns if name in wanted]
    if not roles.values:
        named = [name for name in table.columns if names.CANDIDATE.fullmatch(names.plain(name))]
        roles.candidates = roles.candidates or [_column_holding(table, wanted, "--candidates", preferred=named)]
        roles.keep[roles.candidates[0]] = wanted


def choose_metric(table: Table, roles: Roles, metric: str) -> None:
    """A metric is a column; a part of each candidate's column, as "acc" is of "a_acc"; or a name in a column."""
    mentioning = [name for name in table.columns if names.mentions(name, metric)]
    if any(names.plain(name) == names.plain(metric) for name in mentioning):
        roles.values = [column_named(table, metric, "--metric")]
        return
    of_each = [n for n in mentioning if not names.metric_named(names.plain(n)) and not is_text(table.head[n])]
    if of_each and not roles.candidates:
        roles.values = of_each
    else:
        roles.keep[_column_holding(table, [metric], "--metric")] = (metric,)


def _column_holding(table: Table, wanted: Sequence[str], option: str, preferred: Sequence[str] = ()) -> str:
    """The first column in which one of these names stands."""
    columns = list(dict.fromkeys([*preferred, *(column.name for column in table.head if _has_words(column))]))
    for chunk in table.chunks(columns) if columns else ():
        for column in chunk.frame:
            if labels_of(column).is_in(wanted).any():
                return column.name
    raise InputError(
        f"{option} names {listed(wanted)}, which is no column of {table.name}, and stands in none. It has "
        f"{listed(table.columns)}."
    )


def _has_words(column: pl.Series) -> bool:
    """Whether it has any text at all. A metric may well be called "correct", which is also a verdict."""
    return is_text(column) or (column.dtype == pl.String and bool(column.str.contains(r"^\s*\p{L}").all()))


def _note_absent(table: Table, column: str, wanted: Sequence[str]) -> None:
    """A misspelt task among several would otherwise go unnoticed."""
    absent = set(wanted)
    for chunk in table.chunks([column]):
        absent -= set(labels_of(chunk.frame[column]).unique())
        if not absent:
            return
    table.note(f"{table.name} has no rows for {listed(sorted(absent))}.")


def _first_rows(table: Table, roles: Roles) -> pl.DataFrame:
    for chunk in table.chunks(table.columns) if roles.keep else ():
        rows = chosen(table, chunk, roles).frame
        if rows.height:
            return rows.head(table.head_rows)
    return table.head


def _is_for_other_rows(column: Column, table: Table) -> bool:
    """Whether only rows that were not chosen have something in it, as the other events of a log do."""
    return column.labels.is_empty() and not labels_of(table.head[column.name]).is_null().all()


def _predictions(survey: Survey, roles: Roles) -> list[str]:
    """The columns that hold the label's classes, whatever they are called."""
    assert roles.label is not None
    truth = survey.columns[roles.label]
    classes = truth.labels.str.to_lowercase().unique().implode()

    def predicts(column: Column) -> bool:
        if column.is_text:
            return bool(column.labels.str.to_lowercase().is_in(classes).any())
        # Ids and numbered candidates may happen to be classes too, but they do not follow the label.
        if column.is_blank or not (column.word and _may_name_rows(column)):
            return False
        return 2 * (labels_of(column.cells) == labels_of(truth.cells)).sum() > survey.height

    return [name for name, column in survey.free.items() if predicts(column)]


def _may_name_rows(column: Column) -> bool:
    patterns = (names.ID, names.LOOSE_ID, names.INDEX, names.CANDIDATE, names.REPEAT)
    return column.is_counter or any(pattern.fullmatch(column.word) for pattern in patterns)


def _find_candidates(survey: Survey) -> list[str]:
    return [name for name, column in survey.free.items() if _lists_candidates(column)]


def _lists_candidates(column: Column) -> bool:
    """Whether a column called "model" or the like holds names. Numbers from 0 or 1 upwards could number repeats."""
    if not names.CANDIDATE.fullmatch(column.word):
        return False
    return column.is_text or (column.is_whole and column.share_outside == 1 and column.numbers.max() > column.distinct)


class Naming(IntEnum):
    """How well a column's name confirms that it names examples, from best to worst."""

    ID = 0
    LOOSE = 1
    INDEX = 2
    NONE = 3


def naming_of(table: Table, name: str) -> Naming:
    word = names.plain(name)
    if names.ID.fullmatch(word):
        return Naming.ID
    if names.REPEAT.fullmatch(word):
        return Naming.NONE
    if names.LOOSE_ID.fullmatch(word) and not names.INDEX.fullmatch(word):
        return Naming.LOOSE
    return Naming.INDEX if names.INDEX.fullmatch(word) or name in table.index_columns else Naming.NONE


def possible_ids(survey: Survey) -> list[Column]:
    """The free columns whose values could name examples, the likeliest first."""

    def likelihood(column: Column) -> tuple[Naming, bool, int]:
        naming = min(naming_of(survey.table, column.name), Naming.INDEX)
        return naming, _only_counts_rows(survey.table, column), -column.distinct

    return sorted((column for column in survey.free.values() if _could_be_id(survey, column)), key=likelihood)


def _only_counts_rows(table: Table, column: Column) -> bool:
    return not column.is_text and naming_of(table, column.name) >= Naming.INDEX


def _could_be_id(survey: Survey, column: Column) -> bool:
    # In a handful of rows, ids such as 0 and 1 lie within the range.
    is_tiny = survey.height == 1 or (survey.height <= 4 and column.is_whole and np.ptp(column.numbers) > 0)
    if not (column.is_text or column.share_outside or is_tiny or column.is_counter):
        return False
    is_named = naming_of(survey.table, column.name) is not Naming.NONE
    if column.is_text:
        return is_named or (len(column.labels) == survey.height and not names.REMARK.fullmatch(column.word))
    if not column.is_whole or names.REPEAT.fullmatch(column.word):
        return False
    if column.is_counter:
        return is_named or column.is_unique or column.share_outside > 0
    # Away from the edge, a column without a name has lost its header and is no index.
    has_lost_header = column.name.startswith("Unnamed: ") and column.name != survey.table.columns[0]
    return is_named and not has_lost_header


def _find_id(survey: Survey, roles: Roles, unshared: Collection[str]) -> list[str]:
    """The column that names the examples, as a list of one; or no column."""
    possible = possible_ids(survey)
    named = [column for column in possible if naming_of(survey.table, column.name) is Naming.ID]
    # An id that never changes names the whole file, if another column can name its rows.
    varying = [column for column in possible if column.distinct > 1 or survey.height == 1]
    rivals = _preferring_shared(survey.table, varying or named, unshared)
    fitting = [column for column in rivals if _is_enough_as_id(survey.table, roles, column, len(rivals) == 1)]
    if roles.candidates and survey.distinct(*roles.candidates) > 1:
        fitting = _repeating(fitting) or named
    return [fitting[0].name] if fitting else []


def _repeating(columns: list[Column]) -> list[Column]:
    """The candidates of a long table share their examples, so a column that differs in every row is not the id."""
    return [column for column in columns if not column.is_unique]


def _preferring_shared(table: Table, columns: list[Column], unshared: Collection[str]) -> list[Column]:
    """If the likeliest id has other values in another file, those columns that could match the files' rows instead."""
    if not columns or columns[0].name not in unshared:
        return columns
    shared = [column for column in columns if column.name not in unshared and column.has_small_sets]
    return [column for column in shared if not _only_counts_rows(table, column)] or columns


def _is_enough_as_id(table: Table, roles: Roles, column: Column, has_no_rival: bool) -> bool:
    """Rows that share a value count as one example only if a name or the candidates' column explains it."""
    naming = naming_of(table, column.name)
    if naming is Naming.ID or column.is_unique:
        return True
    is_explained = naming is not Naming.NONE or bool(roles.candidates)
    return is_explained and (column.has_small_sets or has_no_rival)


def _find_values(survey: Survey, roles: Roles, predictions: Sequence[str]) -> list[str]:
    """Every column of numbers that could be results. Those that are put aside for now go to `roles.pending`."""
    numeric = [column for column in survey.free.values() if _could_hold_results(survey, roles, column)]
    roles.pending = [column.name for column in numeric if _awaits_more_rows(survey, roles, column)]
    settled = [column for column in numeric if column.name not in roles.pending]
    if roles.label:
        return _all_predictions(survey, roles, settled, predictions)
    return _without_measurements(survey, settled)


def _could_hold_results(survey: Survey, roles: Roles, column: Column) -> bool:
    return not (column.is_text or _numbers_rows(survey, column) or _lists_settings(survey, roles, column))


def _all_predictions(survey: Survey, roles: Roles, numeric: Sequence[Column], known: Sequence[str]) -> list[str]:
    """The `known` columns of predictions and those of numbers that could be more, in the table's order."""
    others = {column.name for column in numeric if _could_predict(survey, roles, column)}
    return [name for name in survey.table.columns if name in known or name in others]


def _without_measurements(survey: Survey, numeric: Sequence[Column]) -> list[str]:
    inside = [column for column in numeric if not column.share_outside]
    kept = [column for column in numeric if not _is_measurement(survey, column, inside)]
    # With nothing else to read, the range is more likely wrong than the table empty.
    return [column.name for column in kept or numeric]


def _numbers_rows(survey: Survey, column: Column) -> bool:
    if column.name in survey.table.index_columns:
        return True
    is_first_index = column.name == survey.table.columns[0] == "Unnamed: 0" and column.is_whole and column.is_unique
    return is_first_index or (column.is_counter and column.is_unique)


def _lists_settings(survey: Survey, roles: Roles, column: Column) -> bool:
    """Whether words such as "correct" and "toxic", of which only some are verdicts, tell each example's rows apart."""
    if len(column.numbers) == len(column.values) or not _has_words(column.cells):
        return False
    if all(is_value(word) or is_gap(word) or is_failure(word) for word in column.labels.unique()):
        return False
    return survey.tells_apart(column.name, roles.ids and [*roles.ids, *roles.candidates])


def _awaits_more_rows(survey: Survey, roles: Roles, column: Column) -> bool:
    """Whether the first rows fit the name of a remark or of the repeats' numbers, so that the rest must decide."""
    if column.is_blank:
        is_remark = names.REMARK.fullmatch(column.word) or names.LOOSE_ID.fullmatch(column.word)
        return bool(is_remark or roles.candidates) or names.names_no_result(column.word)
    if survey.options.layout == "wide" or not (names.REPEAT.fullmatch(column.word) and column.is_whole):
        return False
    return column.distinct == 1 or survey.tells_apart(column.name, roles.ids and [*roles.ids, *roles.candidates])


def _could_predict(survey: Survey, roles: Roles, column: Column) -> bool:
    assert roles.label is not None
    if roles.numeric or column.is_blank:
        return True
    if column.has_fractions:
        return not column.share_outside
    classes = survey.columns[roles.label].numbers
    return 2 * pl.Series(column.numbers).is_in(pl.Series(classes).implode()).sum() >= len(column.numbers)


def _is_measurement(survey: Survey, column: Column, inside: Sequence[Column]) -> bool:
    """Whether numbers outside the range are something else than results, and not results in other units or mistyped."""
    if column.share_outside > 0.05 and (names.names_no_result(column.leaf) or names.REMARK.fullmatch(column.leaf)):
        return True
    if column.share_outside <= 0.5 or survey.height < FEW_ROWS or _is_named_as_result(column, inside):
        return False
    could_be_percentages = column.numbers.min() >= 0 and column.numbers.max() <= 100
    # As percentages, graded results may be any whole numbers, but verdicts only 0 and 100.
    are_like_the_others = any(other.has_fractions for other in inside) and np.median(column.numbers) > 20
    counts_something = column.is_whole and column.distinct > 1 and set(column.numbers) != {0, 100}
    return (counts_something and not are_like_the_others) or not could_be_percentages


def _is_named_as_result(column: Column, inside: Sequence[Column]) -> bool:
    has_sibling = any(are_numbered([column.word, other.word]) or _stem(column) == _stem(other) for other in inside[:50])
    return has_sibling or bool(names.measured_in(column.leaf) or names.MODEL.search(column.word))


def _stem(column: Column) -> str:
    """What "model_a" and "model_b" share."""
    return column.leaf.rpartition("_")[0] or column.name


def name_metric(table: Table, roles: Roles, metric: str | None) -> None:
    """A score that has a name of its own is not called accuracy, and a judge's is said to be one."""
    texts = [name for name in roles.unused if is_text(table.head[name])]
    naming = [labels_of(table.head[name])[0] for name in texts if names.METRIC.fullmatch(names.plain(name))]
    stated = [name for name in [metric, *naming] if name]
    about = [*stated, *roles.values]
    # One candidate among several may be called "judge".
    judged = all if len(roles.values) > 1 else any
    roles.judged = judged(names.JUDGE.search(names.plain(name)) for name in about)
    roles.judged |= any(names.JUDGE.search(names.plain(name)) for name in texts)
    word = names.plain(about[0]) if stated or len(roles.values) == 1 else ""
    has_own_name = (names.metric_named(word) or names.JUDGE.search(word)) and not names.RESULT.fullmatch(word)
    roles.metric = metric or (about[0] if has_own_name else None)
