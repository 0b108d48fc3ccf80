"""A summary of mean results, with the number of examples."""

import math
from fractions import Fraction

import numpy as np
import polars as pl

from riskcert.certificate.wording import JUDGED
from riskcert.checks import Floats
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.readers.columns import Roles
from riskcert.readers.rows import chosen, joined, required
from riskcert.tables import cells
from riskcert.tables.cells import listed, shown
from riskcert.tables.options import ReadOptions
from riskcert.tables.table import Chunk, Table


def _n_examples(table: Table, chunk: Chunk, column: str | None, stated: int | None) -> int:
    texts = [] if column is None else required(table, chunk, column).unique(maintain_order=True).to_list()
    counts = {cells.exact_number(text, table.decimal or ".") for text in texts} | ({stated} if stated else set())
    n = next(iter(counts))
    if len(counts) > 1 or n is None or not 1 <= n <= 10**15 or n != int(n):
        raise InputError(
            f"{table.name}: column {shown(column)} holds {listed(texts)}"
            + (f" and --n-examples is {stated}" if stated else "")
            + ". Every mean must be over the same whole number of examples: correct it, or give per-example results."
        )
    return int(n)


def _half_digits(texts: list[str | None], scoring: Metric, decimal: str | None) -> list[Fraction]:
    """For each mean, half of its last digit, as a loss."""
    width = Fraction(scoring.value_range[1]) - Fraction(scoring.value_range[0])
    halves: list[Fraction] = []
    for text in texts:
        number = cells.exact_number(text or "", decimal)
        unit = (cells.percent_unit(scoring) or 1) if "%" in (text or "") else 1
        last_digit = 0 if number is None else Fraction(10) ** max(int(number.as_tuple().exponent), -30)
        halves.append(last_digit / (2 * unit * width))
    # A bare 0 or 1 among finer figures has merely lost its zeros.
    finer = max((half for half in halves if 0 < half < Fraction(1, 2)), default=Fraction(1, 2))
    return [finer if half >= Fraction(1, 2) else half for half in halves]


def _error_count(n: int, loss: float, half: Fraction, place: str) -> int:
    """The most errors that round to this mean."""
    slack = half + Fraction(1, 10**15)
    count = min(math.floor((Fraction(loss) + slack) * n), n)
    if count < (Fraction(loss) - slack) * n:
        raise InputError(f"{place} is no mean of {n:,} values of 0 and 1. Check --n-examples, or leave out --binary.")
    return count


def _chosen_rows(table: Table, roles: Roles) -> Chunk:
    chunks = [chosen(table, chunk, roles) for chunk in table.chunks(table.columns)]
    frame = pl.concat(chunk.frame for chunk in chunks)
    return Chunk(frame, np.concatenate([chunk.rows for chunk in chunks]))


def _candidate_names(table: Table, chunk: Chunk, roles: Roles) -> list[str]:
    """The names of the columns, if a single row has a mean in each; otherwise the name in each row."""
    if len(chunk.rows) == 1 and not roles.candidates:
        return roles.values
    naming = roles.candidates or roles.ids
    if not len(chunk.rows) or not naming or len(roles.values) != 1:
        raise InputError(
            f"{table.name} has {len(chunk.rows):,} rows of means. It needs one; or one for each candidate, with its "
            "name (--candidate-column) and a single mean (--metric)."
        )
    return joined([required(table, chunk, name) for name in naming], " / ").to_list()


def _refuse_repeated_names(table: Table, names: list[str]) -> None:
    if len(set(names)) == len(names):
        return
    series = pl.Series(names)
    twice = series.filter(series.is_duplicated())[0]
    raise InputError(
        f"{table.name} has several rows for {shown(twice)}. For per-example results, name the column of example "
        "ids with --id-column: rows are never matched by their order. For means, give each candidate one row."
    )


def _loss_sums(
    table: Table, chunk: Chunk, columns: list[str], scoring: Metric, n: int, binary: bool
) -> tuple[Floats, int]:
    """Each candidate's largest total loss that rounds to its mean; and how many of the means are gaps."""

    def locate(row: int, column: int) -> str:
        return f"{table.place(chunk.rows[row])}, column {shown(columns[column])}"

    frame = pl.DataFrame([cells.as_text(chunk.frame[name]) for name in columns])
    values = cells.values_of(frame, scoring, table.decimal, locate)
    losses, gaps = scoring.losses(values, locate)
    # The frame is one row or one column, so its cells come in the candidates' order either way.
    halves = _half_digits([text for column in frame for text in column], scoring, table.decimal)
    if binary:
        places = [locate(row, column) for row, column in np.ndindex(frame.shape)]
        sums = np.array([_error_count(n, *each) for each in zip(losses.ravel(), halves, places, strict=True)])
    else:
        sums = np.minimum(losses.ravel() + np.array(halves, dtype=np.float64), 1) * n
    n_gaps = 0 if gaps is None else int(gaps.sum())
    return sums.astype(np.float64), n_gaps


def _notes(roles: Roles, n: int) -> tuple[str, ...]:
    notes = [f"Read as means over {n:,} examples. Each was moved half of its last digit towards worse, for rounding."]
    unused = [name for name in roles.unused if name != roles.count]
    if unused:
        notes.append(f"Columns not used: {listed(unused)}.")
    return tuple(notes)


def read_means(table: Table, roles: Roles, options: ReadOptions, scoring: Metric) -> LossTable:
    """From a row for each candidate, or from a single row with a column for each."""
    if roles.groups or roles.by or roles.label or roles.repeats:
        raise InputError(
            f"{table.name} holds means, but --groups, --by, --repeats and --label-column need per-example results."
        )
    chunk = _chosen_rows(table, roles)
    names = _candidate_names(table, chunk, roles)
    _refuse_repeated_names(table, names)
    n = _n_examples(table, chunk, roles.count, options.n_examples)
    sums, absent_means = _loss_sums(table, chunk, roles.values, scoring, n, options.binary)
    assumptions = [f"Every mean is over the same {n:,} examples."]
    if roles.judged:
        assumptions.append(JUDGED)
    return LossTable(
        n,
        sums,
        options.binary,
        absent_means * n,
        names=names,
        scoring=scoring,
        notes=_notes(roles, n),
        evidence={"means": {"n_examples": n}},
        assumptions=tuple(assumptions),
    )
