"""A table's rows as checked values, each with the labels of its example, group and slice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from riskcert.data import groups
from riskcert.data.groups import TRUTHS, Twins
from riskcert.data.metric import Metric, UnitsInDoubt
from riskcert.errors import InputError, spelled
from riskcert.questions import Answer, Question
from riskcert.readers.columns import Roles
from riskcert.readers.repeats import PassRule
from riskcert.readers.spellings import ClassMatcher, folded
from riskcert.tables import cells
from riskcert.tables.buckets import through_disk
from riskcert.tables.cells import labels_of, shown
from riskcert.tables.column_names import TOTALS
from riskcert.tables.numbering import number_rows
from riskcert.tables.table import CHUNK_CELLS, Chunk, ColumnarTable, Table

JOINT = "\x1f"  # between the parts of an id; a visible mark could make two ids one
_TALL = 1000  # rows for which a call to polars for each column is worth it
_ROW_GROUP = 2**20  # the most rows that writers of Parquet usually put together


@dataclass(frozen=True)
class Rows:
    """A piece of a table.

    Attributes
    ----------
    numbers, columns : the rows and columns, as the user knows them.
    keys : those of the columns id, task, group and slice that apply. A long table's piece lists an example once.
    example : each row's position in `keys`.
    names, candidate : in a long table, the candidates, and each row's position among them.
    values : a matrix with NaN for gaps; or, if the caller takes them, perhaps a frame of flags.
    classes : for predictions, the true classes and then each column's.
    trials : each row's number among its example's repeats, or NaN; None if the order does not matter.
    twins : two spellings that were read as one, in choosing these rows or in scoring their predictions.
    """

    table: Table
    numbers: Any
    columns: Sequence[str]
    keys: pl.DataFrame
    example: Any
    names: Sequence[str]
    candidate: Any
    values: Any = None
    classes: Sequence[pl.Series] = ()
    trials: NDArray[np.float64] | None = None
    twins: Twins | None = None

    def locate(self, row: int, column: int) -> str:
        about = [shown_id(self.keys["id"][int(self.example[row])])] if "id" in self.keys.columns else []
        about += [shown(self.names[self.candidate[row]])] if self.names else []
        who = f" ({', '.join(about)})" if about else ""
        return f"{self.table.place(self.numbers[row])}{who}, column {shown(self.columns[column])}"


def shown_id(key: str) -> str:
    return shown(key.replace(JOINT, "/"))


def part_of_id(ids: pl.Series, pattern: str, option: str) -> pl.Series:
    """What the pattern's first bracket matches in each id, or the whole pattern if it has none."""
    try:
        captures = len(ids.head(1).str.extract_groups(pattern).struct.fields)
        parts = ids.str.extract(pattern, min(captures, 1))
    except (pl.exceptions.PolarsError, ValueError):
        raise InputError(
            f"{option} {shown(pattern)} is neither a column nor a regular expression (without look-around)."
        ) from None
    unmatched = parts.fill_null("") == ""
    if unmatched.any():
        raise InputError(
            f"{option} {shown(pattern)} finds nothing in the id {shown_id(ids.filter(unmatched)[0])}. Every example "
            "needs a match: correct the pattern."
        )
    return parts


def required(table: Table, chunk: Chunk, name: str) -> pl.Series:
    labels = labels_of(chunk.frame[name])
    if labels.has_nulls():
        place = table.place(chunk.rows[labels.is_null().arg_true()[0]])
        raise Question(
            f"{place} has nothing in column {shown(name)}. Fill it in, if the row is an example.",
            [Answer("If such rows are no examples", {"where": [name]})],
        )
    return labels


def joined(parts: Sequence[pl.Series], mark: str) -> pl.Series:
    return parts[0] if len(parts) == 1 else joined([parts[0] + mark + parts[1], *parts[2:]], mark)


def chosen(table: Table, chunk: Chunk, roles: Roles) -> Chunk:
    """The rows with a wanted value in each column that chooses rows; with any value, where none is named."""
    for name, wanted in roles.keep.items():
        labels = labels_of(chunk.frame[name])
        if not wanted:
            is_wanted = labels.is_not_null()
        elif name in roles.candidates:
            is_wanted = labels.is_in(wanted)
        else:
            is_wanted = folded(labels).is_in(folded(pl.Series(wanted)).implode())
        chunk = chunk.filter(is_wanted.fill_null(False))
    return chunk


def _chosen_twins(chunk: Chunk, roles: Roles) -> Twins | None:
    """A value that was asked for, and another spelling of it by which one of these rows was chosen."""
    for name, wanted in roles.keep.items():
        others = set(labels_of(chunk.frame[name]).unique()) - set(wanted) if wanted else ()
        if others:
            found = min(others)
            return next((each for each in wanted if groups.folded(each) == groups.folded(found)), wanted[0]), found
    return None


def _keys(table: Table, chunk: Chunk, roles: Roles) -> pl.DataFrame:
    keys = {}
    if roles.ids:
        keys["id"] = joined([required(table, chunk, name) for name in roles.ids], JOINT)
    for key, given, option in (("group", roles.groups, "--groups"), ("slice", roles.by, "--by")):
        if given in chunk.frame.columns:
            keys[key] = required(table, chunk, given)
        elif given is not None and not roles.ids:
            raise InputError(f"{option} {shown(given)} is a pattern, but {table.name} has no ids. Use --id-column.")
        elif given is not None:
            keys[key] = part_of_id(keys["id"], given, option)
    if roles.pooled and roles.ids and roles.pooled not in roles.ids:
        keys["task"] = required(table, chunk, roles.pooled)
        keys["id"] = folded(keys["task"]) + JOINT + keys["id"]
    return pl.DataFrame(keys)


def ids_of(table: Table, chunk: Chunk, roles: Roles) -> pl.Series:
    """Each row's example, in a table that has ids."""
    return _keys(table, chunk, roles)["id"]


def _distinct(chunk: Chunk, columns: Sequence[str]) -> tuple[Chunk, NDArray[np.uint32]]:
    """Those columns of the first row with each combination of them, and each row's position among these."""
    frame = chunk.frame[list(columns)].rechunk()
    labels = pl.DataFrame([column if column.dtype.is_integer() else cells.as_text(column) for column in frame])
    firsts, numbers = number_rows(labels)
    return Chunk(frame[firsts], np.asarray(chunk.rows)[firsts]), numbers


def _classes(column: pl.Series, decimal: str | None) -> tuple[pl.Series, pl.Series]:
    """Classes as text in which 1, 1.0 and TRUE agree; and as numbers, where they are."""
    text = labels_of(column)
    numbers = cells.plain_numbers(text, decimal)
    truths = text.str.to_lowercase().replace_strict(TRUTHS, default=None, return_dtype=pl.Float64)
    # Long whole numbers stay text, since floats would merge them.
    numbers = numbers.set(numbers.abs() > 2**53, None).fill_null(truths)
    return cells.as_text(numbers).fill_null(text).set(numbers.is_nan().fill_null(False), None), numbers


def _refuse_fractions(rows: Rows, column: int, numbers: pl.Series, unknown: pl.Series) -> None:
    """A predicted fraction that is none of the true classes is more likely a probability or an amount."""
    fractional = unknown & (numbers != numbers.round()).fill_null(False)
    if fractional.any():
        row = fractional.arg_true()[0]
        raise InputError(
            f"{rows.locate(row, column)} is {numbers[row]}, which is not a class. --label-column compares predicted "
            "classes with true ones. For probabilities or amounts, give --scoring roc_auc or an error such as "
            "neg_mean_absolute_error (in Python, also numeric_predictions=True); or turn them into losses first."
        )


def _scored(
    rows: Rows, chunk: Chunk, label: str, scoring: Metric, numeric: bool, matcher: ClassMatcher
) -> tuple[NDArray[Any], list[pl.Series]]:
    """Predictions as the best value where they equal the label, and the worst where they do not; and the classes."""
    table, columns = rows.table, rows.columns
    truth, true_numbers = _classes(required(table, chunk, label), table.decimal)
    if truth.has_nulls():
        raise InputError(f"{table.place(chunk.rows[truth.is_null().arg_true()[0]])} has no true label. Fill it in.")
    worst, best = scoring.value_range if scoring.higher_is_better else scoring.value_range[::-1]
    values = np.empty((len(truth), len(columns)), order="F")
    # Numbers have one spelling by now, and may be too many to remember.
    in_words = true_numbers.has_nulls()
    if in_words:
        matcher.add_truth(truth)
    classes = truth.unique()
    keys = folded(classes) if in_words else classes
    has_twins = keys.is_duplicated().any()
    found = [truth.alias("truth")]
    for j, name in enumerate(columns):
        predicted, numbers = _classes(chunk.frame[name], table.decimal)
        unknown = ~predicted.is_in(classes.implode()).fill_null(True)
        may_be_respelled = in_words and (has_twins or unknown.any())
        if may_be_respelled:
            unknown = ~folded(predicted).is_in(keys.implode()).fill_null(True)
        if not numeric:
            _refuse_fractions(rows, j, numbers, unknown)
        gaps = [text for text in predicted.filter(unknown).unique() if cells.is_gap(text)]
        if gaps:
            predicted = predicted.set(predicted.is_in(gaps).fill_null(False), None)
        right = (
            (matcher.agree(predicted, truth) if may_be_respelled else predicted == truth).cast(pl.Float64).to_numpy()
        )
        values[:, j] = np.where(np.isnan(right), np.nan, np.where(right == 1, best, worst))
        found.append(predicted.alias("predicted"))
    return values, found


def _refuse_totals(
    table: Table, chunk: Chunk, firsts: Chunk, roles: Roles, values: NDArray[Any], scoring: Metric
) -> None:
    """A row called "Mean" amid the examples is one of them only if its values could be nothing else."""
    low, high = scoring.value_range
    if values.shape[1] == 1 and ((values == low) | (values == high)).all():
        return
    for name in roles.ids:
        if chunk.frame[name].dtype == pl.String and firsts.frame[name].str.contains(TOTALS).any():
            for row in chunk.frame[name].str.contains(TOTALS).arg_true():
                if not np.isin(values[row], scoring.value_range).all():
                    raise InputError(
                        f"{table.place(chunk.rows[row])} is called {shown(chunk.frame[name][row])}, like a summary of "
                        "other rows, so the rows of this table are not all examples. Give a table with one result for "
                        "every example that was run; or, if this row is an example, give it another id."
                    )


def _refuse_blanks(table: Table, chunk: Chunk, values: NDArray[Any]) -> None:
    if not np.isnan(values[:, 0]).any():
        return
    blank = np.isnan(values).all(axis=1)
    if blank.any():
        raise InputError(
            f"{table.place(chunk.rows[np.argmax(blank)])} has no value. Without ids, an empty row may be an example "
            "that failed: count it as the worst value with --missing worst, or delete it if it is only a spacer."
        )


def _refuse_grades(rows: Rows, rule: PassRule, scoring: Metric) -> None:
    low, high = scoring.value_range
    graded = (rows.values > low) & (rows.values < high)
    if graded.any():
        row, column = map(int, np.unravel_index(np.argmax(graded), graded.shape))
        raise InputError(
            f"{rows.locate(row, column)} is {rows.values[row, column]:g}, but {rule} needs trials that pass or fail: "
            f"{low:g} or {high:g}. Turn the grades into those, or average them with {spelled('repeats', 'mean')}."
        )


def _refuse_stored_fractions(rows: Rows, scoring: Metric) -> None:
    """A workbook stores 27% as 0.27, so a limit of 5 on such cells would always be met."""
    is_plain = scoring.threshold_written == "plain" or scoring.value_range != (0, 1)
    if is_plain and (scoring.threshold or 0) >= 1 and not (rows.values > 1).any():
        raise UnitsInDoubt(f"{rows.table.name} shows percentages, and stores them as fractions.")


def _trial_numbers(table: Table, chunk: Chunk, name: str | None) -> NDArray[np.float64]:
    """Numbers, also from names such as "run 10". Rows without one are taken in the table's order."""
    if name is None:
        return np.full(chunk.frame.height, np.nan)
    column = chunk.frame[name]
    numbers = cells.numbers_of(column.to_physical() if column.dtype.is_temporal() else column, table.decimal)
    if numbers.has_nulls():
        numbers = numbers.fill_null(cells.as_text(column).str.extract(r"^\D*([0-9]+)\D*$").cast(pl.Float64))
    return numbers.to_numpy()


def _as_flags(frame: pl.DataFrame) -> pl.DataFrame | None:
    """Flags and whole numbers stay in polars, which packs them far more tightly than a matrix does."""
    flags = []
    for column in frame:
        if column.has_nulls() or not (column.dtype == pl.Boolean or column.dtype.is_integer()):
            return None
        if column.dtype != pl.Boolean and column.bitwise_or() not in (0, 1):
            return None
        flags.append(column.cast(pl.Boolean))
    return pl.DataFrame(flags)


def _by_rows(table: ColumnarTable, columns: Sequence[str]) -> Iterator[Chunk]:
    """Parquet decodes whole row groups, so a wide file is copied a few columns at a time, and handed on by rows."""
    width, height = table.stripe_width, max(CHUNK_CELLS // len(columns), 1)
    for top in range(0, table.height, _ROW_GROUP):
        end = min(top + _ROW_GROUP, table.height)
        stripes = (table.rectangle(columns[left : left + width], top, end) for left in range(0, len(columns), width))
        tiles = (tile for stripe in stripes for tile in enumerate(stripe.iter_slices(height)))
        for start, parts in zip(count(top + table.first_row, height), through_disk(tiles)):
            frame = pl.DataFrame([column for part in parts for column in part])
            yield Chunk(frame, range(start, start + frame.height))


def _chunks(table: Table, roles: Roles, columns: Sequence[str], with_trials: bool) -> Iterator[Chunk]:
    """The table in pieces, with `columns` and those that say what each row is about."""
    key_columns = roles.key_columns(table)
    trial = [roles.trial] if roles.trial and with_trials else []
    wanted = list(dict.fromkeys([*key_columns, *trial, *columns]))
    is_parquet = table.how.get("format") == "parquet"
    if is_parquet and isinstance(table, ColumnarTable) and len(columns) > 8 * table.stripe_width:
        return _by_rows(table, wanted)
    numeric = set() if roles.label else set(columns) - set(key_columns)
    return table.chunks(wanted, numeric, blanks=not roles.ids and not roles.candidates)


def _without_values(
    table: Table, chunk: Chunk, roles: Roles, columns: Sequence[str], with_trials: bool
) -> tuple[Rows, Chunk]:
    """The rows with their examples, candidates and trials; and the rows from which their `keys` were taken."""
    keyed = chunk
    example: Any = range(chunk.frame.height)
    names: list[str] = []
    candidate = None
    if roles.candidates:
        # Names repeat in a long table, so each is checked and tidied only once.
        naming, candidate = _distinct(chunk, roles.candidates)
        names = joined([required(table, naming, name) for name in roles.candidates], " / ").to_list()
        if roles.ids:
            keyed, example = _distinct(chunk, _columns_about_examples(table, roles))
    keys = _keys(table, keyed, roles)
    twins = _chosen_twins(chunk, roles)
    trials = _trial_numbers(table, chunk, roles.trial) if with_trials else None
    return Rows(table, chunk.rows, columns, keys, example, names, candidate, trials=trials, twins=twins), keyed


def _columns_about_examples(table: Table, roles: Roles) -> list[str]:
    about = {*roles.ids, roles.groups, roles.by, roles.pooled, roles.label}
    return [name for name in roles.key_columns(table) if name in about]


def _with_values(rows: Rows, chunk: Chunk, roles: Roles, scoring: Metric, matcher: ClassMatcher) -> Rows:
    if roles.label:
        values, classes = _scored(rows, chunk, roles.label, scoring, roles.numeric, matcher)
        return replace(rows, values=values, classes=classes, twins=rows.twins or matcher.twins)
    values = cells.values_of(chunk.frame[list(rows.columns)], scoring, rows.table.decimal, rows.locate)
    return replace(rows, values=values)


def _check_values(rows: Rows, chunk: Chunk, keyed: Chunk, roles: Roles, scoring: Metric, rule: PassRule | None) -> None:
    table = rows.table
    if not (roles.ids or scoring.missing or isinstance(table, ColumnarTable)):
        _refuse_blanks(table, chunk, rows.values)
    _refuse_totals(table, chunk, keyed, roles, rows.values, scoring)
    if rule and not scoring.per_try:
        _refuse_grades(rows, rule, scoring)
    if table.shows_percentages:
        _refuse_stored_fractions(rows, scoring)


def checked_rows(
    table: Table, roles: Roles, columns: Sequence[str], scoring: Metric, flags: bool = False
) -> Iterator[Rows]:
    """The chosen rows of `columns`, which are among the roles' values. With `flags`, they may come as flags."""
    rule = PassRule.of(roles.repeats, scoring)
    order_matters = rule is not None or roles.by_order
    matcher = ClassMatcher(roles.spellings)
    for whole in _chunks(table, roles, columns, with_trials=order_matters):
        chunk = chosen(table, whole, roles)
        if not chunk.frame.height:
            continue
        rows, keyed = _without_values(table, chunk, roles, columns, with_trials=order_matters)
        if flags and len(chunk.rows) > _TALL and not roles.label:
            as_flags = _as_flags(chunk.frame[list(columns)])
            if as_flags is not None:
                yield replace(rows, values=as_flags)
                continue
        rows = _with_values(rows, chunk, roles, scoring, matcher)
        _check_values(rows, chunk, keyed, roles, scoring, rule)
        yield rows
    matcher.check()
