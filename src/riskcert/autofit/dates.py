"""Rows that were gathered over time: noticing them, and parting the earlier from the latest."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.stats import mannwhitneyu

from riskcert.autofit.table import InputTable
from riskcert.checks import Floats, Indices
from riskcert.data.groups import label_codes
from riskcert.data.split import Split
from riskcert.errors import InputError
from riskcert.questions import Answer, Question
from riskcert.tables.cells import labels_of, listed, shown

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(?i)^\s*((19|20)\d\d([-/.]\d\d?[-/.]\d\d?|-(0\d|1[0-2]|w\d\d|q\d))|\d\d?[-/.]\d\d?[-/.](19|20)\d\d|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -]\d\d(\d\d)?|{_MONTH}\.? (\d\d?,? )?\d{{4}})([T ,].*)?$"
)
_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datetime|timestamp)([\W_]|$)|ed_at$)|[a-z]Date$")
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%Y-%m", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S%.f", " %H:%M:%S%.f%#z")
_SAMPLE = 100
_DRIFT_LEVEL = 1e-3


def date_columns(table: InputTable) -> list[str]:
    """Ignored columns count too: leaving out the date does not stop the rows from drifting."""
    sample = table.rows(np.unique(np.linspace(0, len(table) - 1, _SAMPLE).astype(np.intp)))
    names, cells = sample.written(table.frame.columns)
    filled, dates = (
        cells.str.contains(pattern).fill_null(False).to_numpy().reshape(-1, len(sample)).sum(axis=1)
        for pattern in (r"\d", _DATE)
    )
    dated = set(compress(names, dates > filled / 2))
    return [name for name in table.frame.columns if name in dated or _DATE_NAME.search(name)]


def date_warnings(table: InputTable, names: Sequence[str]) -> list[str]:
    if not names:
        return []
    return [
        f"{table.name} has dates ({listed(names)}), but its rows were split at random. If they change over time, later "
        "rows can fare far worse than certified. With --time COLUMN, the earlier rows train and the latest certify."
    ]


def refuse_drift(table: InputTable, names: Sequence[str], rows: Indices, losses: Floats) -> None:
    """Asks what is meant if the latest quarter of the independent `rows` has plainly higher `losses` than the rest."""
    for name in names:
        try:
            times = _times(table, name)[rows]
        except InputError:  # --time could not use this column either
            continue
        earlier = times < np.quantile(times, 0.75, method="higher")
        if not earlier.any() or not np.ptp(losses):
            continue
        if mannwhitneyu(losses[~earlier], losses[earlier], alternative="greater").pvalue < _DRIFT_LEVEL:
            raise Question(
                f"The rows of {table.name} change with {shown(name)}: the model's mean loss is "
                f"{losses[~earlier].mean():.3f} on the latest, and {losses[earlier].mean():.3f} on the others. A "
                "guarantee from all of them would be false for rows like the latest.",
                [
                    Answer("If new rows will be like the latest", {"time": name, "model": None}),
                    Answer("If they will be a mixture like the whole table", {"independent": [name]}),
                ],
            )


def split_by_time(
    table: InputTable, name: str, fraction: float, groups: NDArray[Any] | None, seed: int
) -> tuple[Indices, Indices]:
    """The rows that train, and the later ones that certify. With groups, no group has rows in both."""
    earlier = _are_earlier(table, name, _times(table, name), fraction)
    if groups is None:
        return np.flatnonzero(earlier), np.flatnonzero(~earlier)
    held = _held_out(label_codes(groups, len(table))[0], earlier, fraction, seed)
    return np.flatnonzero(earlier & ~held), np.flatnonzero(~earlier & held)


def time_spans(table: InputTable, name: str, *sides: Indices) -> list[tuple[str, str]]:
    """For each list of rows, its earliest time and its latest, as the table has them."""
    times, texts = _times(table, name), labels_of(table.frame[name])
    return [(texts[int(rows[times[rows].argmin()])], texts[int(rows[times[rows].argmax()])]) for rows in sides]


def _held_out(groups: Indices, earlier: NDArray[np.bool_], fraction: float, seed: int) -> NDArray[np.bool_]:
    """The rows of some groups, drawn with equal chances from those that have late rows.

    As many are drawn as leave about `fraction` of the earlier rows to train on.
    """
    has_late = np.isin(groups, groups[~earlier])
    at_stake, to_spare = (earlier & has_late).sum(), (1 - fraction) * earlier.sum()
    training_share = 1 - to_spare / at_stake if at_stake > to_spare else 0.0
    rows = np.flatnonzero(has_late)
    split = Split.draw(len(rows), prior_fraction=training_share, groups=groups[rows], random_state=seed)
    return np.isin(np.arange(len(groups)), rows[split.certifying_rows])


def rows_that_start_last(table: InputTable, name: str, fraction: float, groups: NDArray[Any]) -> Indices:
    """What certified a model of riskcert 0.2.0: all rows of the groups that start last."""
    codes = label_codes(groups, len(table))[0]
    starts = np.full(codes.max() + 1, np.inf)
    np.minimum.at(starts, codes, _times(table, name))
    return np.flatnonzero(~_are_earlier(table, name, starts[codes], fraction))


def _are_earlier(table: InputTable, name: str, times: Floats, fraction: float) -> NDArray[np.bool_]:
    """Marks about the earliest `fraction` of the rows. One time stays on one side."""
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 2:
        raise InputError(
            f"Every row of {table.name} starts at the same {shown(name)}, so none is later than another. Name another "
            "column in --time."
        )
    return times <= moments[np.abs(counts.cumsum()[:-1] - fraction * len(times)).argmin()]


def _times(table: InputTable, name: str) -> Floats:
    table.require([name], "--time names")
    table.labels(name, "time")
    if table.frame[name].dtype.is_temporal():
        return table.frame[name].to_physical().to_numpy().astype(np.float64)
    numbers = table.parsed([name])[0][:, 0]
    if not np.isnan(numbers).any():
        return numbers
    texts = labels_of(table.frame[name]).str.replace(r"(\d)T(\d)", "$1 $2")
    readings = [
        pl.select(pl.coalesce(_moments(texts, day + clock) for clock in _CLOCKS)).to_series().to_numpy()
        for day in _DAYS
    ]
    readings.sort(key=lambda times: np.isnan(times).sum())
    remedy = "Write times as numbers, or with the year first, as in 2024-03-01 or 2024-03-01 14:30."
    unread = np.isnan(readings[0])
    if unread.any():
        row = int(unread.argmax())
        raise InputError(f"{table.place(name, row)} is {shown(texts[row])}, which is not a time. {remedy}")
    if not np.isnan(readings[1]).any():
        raise InputError(f"{table.place(name, 0)} is {shown(texts[0])}: the day or the month may be first. {remedy}")
    return readings[0]


def _moments(texts: pl.Series, pattern: str) -> pl.Series:
    return texts.str.to_datetime(pattern, strict=False, time_unit="us").to_physical().cast(pl.Float64)
