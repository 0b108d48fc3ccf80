"""Rows that close a table with figures about the rows above, known by their values whatever they are called.

Such a row has an id unlike the examples' ids, and its numbers are the means or sums of the rows above. In a long table
there is one for each measure or candidate, and each sums up only the rows that agree with it in the other texts.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice, takewhile

import numpy as np
import polars as pl

from riskcert.checks import Floats
from riskcert.errors import InputError
from riskcert.tables import cells, limits
from riskcert.tables.column_names import TOTALS

_STATISTIC = re.compile(
    r"(?i)(all|sum|median|min|max|count|std\.? ?(dev)?|stdev|stderr|sd|se|accuracy|pass rate)[ :.]*"
)
_MOST_COLUMNS = 50  # of each kind that are looked at, since a table may have thousands
_MOST_ROWS = 64  # whose figures are checked
_FEWEST_ABOVE = 3


class SummariesAmongRowsError(InputError):
    """Rows that sum up others stand where they cannot be left out: among them, or in a frame."""


def sounds_like_summary(text: str) -> bool:
    return bool(re.match(TOTALS, text) or _STATISTIC.fullmatch(text))


@dataclass
class _Figure:
    """A number in a closing row, with running statistics of the numbers that it may sum up."""

    value: float
    count: int = 0
    equal: int = 0
    total: float = 0
    squares: float = 0
    least: float = math.inf
    most: float = -math.inf

    def add(self, numbers: Floats) -> None:
        numbers = numbers[np.abs(numbers) < 1e100]
        self.count += len(numbers)
        self.equal += int((numbers == self.value).sum())
        self.total += float(numbers.sum())
        self.squares += float(numbers @ numbers)
        self.least = float(numbers.min(initial=self.least))
        self.most = float(numbers.max(initial=self.most))

    def _rounds(self, statistic: float) -> bool:
        """A whole last digit is allowed, since the rows above are rounded too; but never much of their range."""
        last_digit = 10.0 ** int(Decimal(f"{self.value:.10g}").normalize().as_tuple().exponent)
        tolerance = min(last_digit, 0.0051 * max(self.most - self.least, 1))
        return math.isclose(self.value, statistic, rel_tol=1e-6, abs_tol=tolerance)

    def says_something(self) -> bool:
        """A number that every row above has too fits an example as well as a summary."""
        return self.count >= _FEWEST_ABOVE and self.equal < self.count

    def is_mean_or_sum(self) -> bool:
        return self.count >= _FEWEST_ABOVE and (self._rounds(self.total / self.count) or self._rounds(self.total))

    def is_beyond_chance(self) -> bool:
        """An example may hit the mean by chance if it has a common value, such as a rating of 3."""
        spread = self.most - self.least
        is_fine_enough = spread == 0 or spread >= 0.1 or math.isclose(self.value * self.count, self.total, rel_tol=1e-3)
        is_rare = self.value not in (0, 1) and self.equal <= 0.15 * self.count
        return self.is_mean_or_sum() and is_rare and is_fine_enough

    def is_statistic(self) -> bool:
        deviations = max(self.squares - self.total**2 / self.count, 0)
        spreads = [math.sqrt(deviations / divisor) for divisor in (self.count, self.count - 1)]
        standard_error = spreads[1] / math.sqrt(self.count)
        return self.is_mean_or_sum() or any(map(self._rounds, [*spreads, standard_error, self.count]))


@dataclass
class _Row:
    """A row that may close the table. `group` holds its other texts, such as the measure."""

    label: str
    group: tuple[str | None, ...]
    figures: dict[str, _Figure] = field(default_factory=dict)


@dataclass
class _Verdict:
    """What the figures under one label show.

    Attributes
    ----------
    proves : whether they show that the label's rows sum up the others.
    fits : whether those rows could be summaries, if a row above them is proved to be one.
    """

    proves: bool
    fits: bool


def count_closing_rows(last: pl.DataFrame, every_row: Callable[[], Iterable[pl.DataFrame]], decimal: str | None) -> int:
    """How many of the `last` rows sum up the table. `every_row` is read only if the last id is unlike the others."""
    if last.height <= _FEWEST_ABOVE:
        return 0
    tail = last.tail(2 * limits.CLOSING_ROWS)
    texts = _possible_ids(tail)
    for name in texts:
        suspects = _count_suspects(texts, name, is_first=name == tail.columns[0])
        if not suspects:
            continue
        confirmed = _confirmed(tail, name, suspects, every_row, decimal)
        if confirmed:
            return confirmed
    return 0


def _possible_ids(tail: pl.DataFrame) -> dict[str, pl.Series]:
    """The columns that end in no number, as text. There are none if the last row is plainly like the first."""
    first = tail.row(0, named=True)
    final = tail.row(-1, named=True)
    worded = [name for name, cell in final.items() if not _is_number(cell)]
    # Most tables end in an id like their first, which is quick to see.
    if all(_has_digit(first[name]) and _has_digit(final[name]) for name in worded):
        return {}
    return {name: cells.labels_of(tail[name]) for name in worded[:_MOST_COLUMNS]}


def _count_suspects(texts: dict[str, pl.Series], name: str, is_first: bool) -> int:
    """How many rows at the end seem to be no examples, if the column `name` holds the ids."""
    count = _unlike_at_end(texts[name])
    if not 0 < count <= limits.CLOSING_ROWS or _is_gap_in_results(texts[name], is_first):
        return 0
    if any(_goes_on_naming_examples(column, count) for other, column in texts.items() if other != name):
        return 0
    return count


def _is_number(cell: object) -> bool:
    return cell is not None and (not isinstance(cell, str) or cells.is_value(cell))


def _has_digit(cell: object) -> bool:
    return any(map(str.isdigit, str(cell)))


def _unlike_at_end(ids: pl.Series) -> int:
    """How many ids at the end lack the digits, or the several words, that the ids above have."""
    for usual in (r"\d", r"\S\s+\S+\s+\S"):
        is_usual = ids.str.contains(usual).fill_null(False)
        if not is_usual.any():
            continue
        above = ids.head(int(is_usual.arg_true()[-1]) + 1)
        # The last label may close each earlier block of rows too.
        if set(above.filter(~is_usual.head(len(above)))) <= {ids[-1]}:
            return len(ids) - len(above) if _could_be_ids(above) else 0
    # Among ids that are plain words, only its name can suggest that a row is none.
    named = list(takewhile(lambda label: label is not None and sounds_like_summary(label), ids.reverse()))
    return len(named) if _could_be_ids(ids.head(len(ids) - len(named))) else 0


def _could_be_ids(texts: pl.Series) -> bool:
    are_fractions = texts.str.contains(r"^[+-]?\d*[.,]\d+([eE].*)?$|%$").any()
    return texts.n_unique() >= _FEWEST_ABOVE and not are_fractions


def _is_gap_in_results(texts: pl.Series, is_first: bool) -> bool:
    """Whether the last cell is a result that is missing, and no label. A summary may leave its id blank."""
    if texts[-1] is not None:
        return cells.is_gap(texts[-1]) or cells.is_failure(texts[-1])
    filled = texts.drop_nulls()
    return not is_first or (cells.is_value(filled[0]) and not filled.is_unique().all())


def _goes_on_naming_examples(texts: pl.Series, count: int) -> bool:
    """Whether the closing rows have ordinary ids in this column, and so are examples."""
    above, closing = texts.head(len(texts) - count), texts.tail(count)
    is_numbered = texts.str.contains(r"\d").fill_null(False)
    return bool(is_numbered.all()) and not closing.is_in(above.implode()).any()


def _confirmed(
    tail: pl.DataFrame, ids: str, count: int, every_row: Callable[[], Iterable[pl.DataFrame]], decimal: str | None
) -> int:
    """How many of the last `count` rows, whose `ids` are unlike the others, have figures that sum up the rest."""
    labels = cells.labels_of(tail[ids]).fill_null("")
    closing_labels = labels.tail(count).to_list()
    is_labelled = labels.is_in(closing_labels)
    closing = tail.filter(is_labelled).tail(_MOST_ROWS)
    figures, grouping = _kinds_of_columns(tail, tail.filter(~is_labelled), closing, ids, decimal)
    rows = _closing(closing, ids, grouping, figures, decimal)
    if _are_zeros_and_ones(_figures_in(rows)) and not any(map(sounds_like_summary, closing_labels)):
        return 0
    n_labelled = sum(_add_up(frame, rows, ids, grouping, decimal) for frame in every_row())

    found = _count_proved(closing_labels, rows)
    if not found or n_labelled <= count:
        return found
    # A candidate's name recurs too, and one of its many rows may hit a mean by chance.
    if len(rows) == 1 and not sounds_like_summary(rows[0].label):
        return 0
    raise SummariesAmongRowsError(
        f"has rows called {cells.shown(rows[-1].label)} in column {cells.shown(ids)} that sum up other rows, and some "
        "stand among the examples. Give each candidate's results as a file of its own, or put those rows last."
    )


def _kinds_of_columns(
    tail: pl.DataFrame, examples: pl.DataFrame, closing: pl.DataFrame, ids: str, decimal: str | None
) -> tuple[list[str], list[str]]:
    """The columns of figures, and those of texts that tell which examples a closing row sums up."""
    figures, grouping = [], []
    for name in islice(tail.columns, 2 * _MOST_COLUMNS):
        # A column's kind shows in the examples, since a closing row may hold a run's name in place of a figure.
        filled = examples[name].drop_nulls()
        if name == ids or filled.is_empty():
            continue
        if any(map(_is_number, filled.head(5))):
            if not _counts_rows(tail[name], decimal):
                figures.append(name)
        elif _names_groups(filled, closing[name]):
            grouping.append(name)
    return figures, grouping


def _counts_rows(column: pl.Series, decimal: str | None) -> bool:
    return bool((cells.numbers_of(column, decimal).diff().tail(-1) == 1).fill_null(False).all())


def _names_groups(above: pl.Series, closing: pl.Series) -> bool:
    return bool(cells.labels_of(closing).is_in(cells.labels_of(above).drop_nulls().implode()).any())


def _closing(
    closing: pl.DataFrame, ids: str, grouping: Sequence[str], figures: Sequence[str], decimal: str | None
) -> list[_Row]:
    texts = pl.DataFrame([cells.labels_of(closing[name]) for name in [ids, *grouping]])
    rows = [_Row(label or "", tuple(group)) for label, *group in texts.rows()]
    for name in figures:
        for row, value in zip(rows, cells.numbers_of(closing[name], decimal), strict=True):
            if value is not None and abs(value) < 1e100:
                row.figures[name] = _Figure(value)
    return rows


def _add_up(frame: pl.DataFrame, rows: Sequence[_Row], ids: str, grouping: Sequence[str], decimal: str | None) -> int:
    """Add the frame's examples to the statistics of the `rows`. Returns how many of its rows have a closing label."""
    is_closing = cells.labels_of(frame[ids]).fill_null("").is_in([row.label for row in rows])
    examples = frame.filter(~is_closing)
    for position, name in enumerate(grouping):
        wanted = [row.group[position] for row in rows]
        if None not in wanted:
            examples = examples.filter(cells.labels_of(examples[name]).is_in(wanted))
    texts = [cells.labels_of(examples[name]) for name in grouping]
    names = {name for row in rows for name in row.figures}
    numbers = {name: cells.numbers_of(examples[name], decimal).to_numpy() for name in names}
    for row in rows:
        belongs = np.ones(examples.height, bool)
        for column, text in zip(texts, row.group, strict=True):
            if text is not None:
                belongs &= (column == text).fill_null(False).to_numpy()
        for name, figure in row.figures.items():
            figure.add(numbers[name][belongs])
    return int(is_closing.sum())


def _figures_in(rows: Sequence[_Row]) -> list[_Figure]:
    return [figure for row in rows for figure in row.figures.values()]


def _are_zeros_and_ones(figures: Sequence[_Figure]) -> bool:
    return all(figure.value in (0, 1) for figure in figures)


def _count_proved(labels: Sequence[str], rows: Sequence[_Row]) -> int:
    """How many of the last rows, which have these labels, are summaries: the top one is proved, and the rest fit."""
    verdicts = {label: _judge(label, [row for row in rows if row.label == label]) for label in set(labels)}
    count = 0
    for depth, label in enumerate(reversed(labels), 1):
        if not verdicts[label].fits:
            break
        if verdicts[label].proves:
            count = depth
    return count


def _judge(label: str, rows: Sequence[_Row]) -> _Verdict:
    """Rows under one label stand or fall together: a tool may add figures of other kinds, such as a geometric mean."""
    figures = _figures_in(rows)
    telling = [figure for figure in figures if figure.says_something()]
    is_named = sounds_like_summary(label)
    if is_named and figures and all(figure.is_mean_or_sum() for figure in figures):
        # An example may be called "sum", so a row of only zeros and ones needs more than its name.
        proves = len(rows) > 1 or not _are_zeros_and_ones(figures)
    else:
        proves = _match_beyond_chance(telling)
    return _Verdict(proves, fits=proves or is_named or _are_statistics(telling))


def _match_beyond_chance(figures: Sequence[_Figure]) -> bool:
    """Whether most are means or sums of the rows above, and at least one could hardly be so by chance."""
    matching = [figure for figure in figures if figure.is_mean_or_sum()]
    return 2 * len(matching) > len(figures) and any(figure.is_beyond_chance() for figure in matching)


def _are_statistics(figures: Sequence[_Figure]) -> bool:
    """Whether each is a statistic of the rows above, such as their spread, and is the value of none of them."""
    return bool(figures) and all(figure.is_statistic() and not figure.equal for figure in figures)
