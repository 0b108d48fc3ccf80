"""From the arguments of a call (a table or means, as losses or as scores) to a table of losses."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Certificate
from riskcert.checks import flag
from riskcert.data.alignment import refuse_other_order
from riskcert.data.entries import named, numbers
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError, spelled

_BLOCK = 2**15


def _one_of(losses: Any, scores: Any) -> Any:
    if (losses is None) == (scores is None):
        raise InputError("Give exactly one of losses= (lower is better) and scores= (higher is better).")
    return scores if losses is None else losses


def table_from_arguments(
    results: LossTable | None,
    *,
    losses: Any,
    scores: Any,
    value_range: tuple[float, float] | None,
    missing: Literal["worst"] | None = None,
    groups: Any = None,
    by: Any = None,
) -> LossTable:
    if results is None:
        table = _one_of(losses, scores)
        if isinstance(table, str | os.PathLike | LossTable):
            raise InputError("For a file, write rc.select(rc.read(path, higher_is_better=...)).")
        limits = (0.0, 1.0) if value_range is None else value_range
        return table_from_data(table, Metric(losses is None, limits, missing), groups=groups, by=by)
    if not isinstance(results, LossTable):
        raise InputError("Say which way is better: give the table as losses=... (lower) or as scores=... (higher).")
    settled = {
        "losses": losses,
        "scores": scores,
        "value_range": value_range,
        "missing": missing,
        "groups": groups,
        "by": by,
    }
    if given := [name for name, value in settled.items() if value is not None]:
        raise InputError(f"{given[0]} was settled when these results were read. Leave it out, or give it to rc.read.")
    return results


def table_from_data(
    data: Any, scoring: Metric, *, groups: Any = None, by: Any = None, certificates: Sequence[Certificate] = ()
) -> LossTable:
    """From examples x candidates. `groups` and `by` give each row's label, or name a frame's column that does.

    If `certificates` are being redone, a frame's columns have the roles that they record.
    """
    refuse_other_order(data, groups=groups, by=by)
    if scoring.preferences:
        from riskcert.readers.preferences import verdicts_as_numbers  # only here, as plain arrays need no polars

        data = verdicts_as_numbers(data, scoring)
    is_lazy = hasattr(data, "__dask_graph__")
    is_series = hasattr(data, "to_frame") and getattr(data, "ndim", None) == 1
    if is_series and (is_lazy or (hasattr(data, "iloc") and (data.index.nlevels > 1 or not data.index.is_unique))):
        data = data.to_frame(0)  # its index may tell which rows share an example
    if is_lazy or isinstance(data, Mapping) or hasattr(data, "collect_schema") or hasattr(data, "columns"):
        from riskcert.readers import labelled  # only here, so that plain arrays need no polars

        read = labelled.results_from_dask if is_lazy else labelled.results_from_frame
        return read(data, scoring, groups, by, certificates)
    return LossTable.of(_matrix(data), scoring=scoring, groups=groups, by=by)


def with_metrics(table: LossTable, metrics: Any, data: Any, *, groups: Any = None, by: Any = None) -> LossTable:
    """The table, with further metrics that are given in memory: a table for each, by its name.

    `data` is what the table itself was made from.
    """
    if metrics is None:
        return table
    if not isinstance(metrics, Mapping):
        raise InputError("metrics must give a table for each name, as in metrics={'toxic': table}.")
    # The order of a metric's rows matters only where labels are matched with them by position.
    if not (isinstance(groups, str | None) and isinstance(by, str | None)):
        refuse_other_order(data, metrics=metrics)

    def read(column: str | None, scoring: Metric) -> LossTable:
        if column not in metrics:
            raise InputError(f"metrics has no {column!r}, only {list(metrics)}.")
        other = table_from_data(metrics[column], scoring, groups=groups, by=by)
        unnamed = other.names == range(len(table.names))
        return replace(other, names=table.names) if unnamed else other

    return replace(table, read_other=read)


def with_labels(table: LossTable, human: Any, human_file: Any, data: Any, *, groups: Any = None) -> LossTable:
    """The table, with any human labels. `data` is what the table itself was made from."""
    if human is None and human_file is None:
        return table
    from riskcert.readers.human import with_human  # only here, so that plain arrays need no polars

    return with_human(table, human, human_file, data=data, groups=groups)


def _matrix(data: Any) -> NDArray[Any]:
    try:
        values = np.ma.filled(data.astype(float), np.nan) if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
        if values.dtype.kind == "O":
            values = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The results must be a table of numbers with rows of equal length ({error}).") from None
    if values.dtype.kind not in "biuf" or values.ndim not in (1, 2) or not values.size:
        raise InputError(
            "The results must be a table of numbers with a row for each example and a column for each candidate; "
            f"got shape {values.shape} and type {values.dtype}."
        )
    return values.reshape(len(values), -1)


def table_from_means(
    *, losses: Any, scores: Any, n_examples: int, value_range: tuple[float, float] | None, binary: bool
) -> LossTable:
    given, values = named(_one_of(losses, scores))
    means = numbers(values, "scores" if losses is None else "losses", given)
    names = range(len(means)) if given is None else given
    scoring = Metric(losses is None, (0.0, 1.0) if value_range is None else value_range)
    if (
        isinstance(n_examples, bool)
        or not isinstance(n_examples, Real)
        or not 1 <= n_examples <= 2**53
        or n_examples % 1
    ):
        raise InputError(f"{spelled('n_examples')} must be a whole number, at least 1; got {n_examples!r}.")
    binary = flag("binary", binary)
    n, (low, high) = int(n_examples), scoring.value_range
    # How far rounding to a float may have moved a mean, in examples.
    blur = n * float(np.finfo(means.dtype).eps) * max(abs(low), abs(high)) / (high - low)
    sums = np.empty(len(means))
    for start in range(0, len(means), _BLOCK):
        block = means[start : start + _BLOCK]
        if not (block.min() >= low and block.max() <= high):
            place = start + int(np.argmin((block >= low) & (block <= high)))
            raise InputError(
                f"The mean of candidate {names[place]!r} is {means[place]}, not in the range {low:g} to {high:g}. "
                f"Correct it (a failed candidate has the worst value), or state the {spelled('value_range')}."
            )
        total = scoring.as_loss(block) * n
        if binary and blur < 0.2:
            whole = np.rint(total)
            if (off := np.abs(total - whole)).max() > 2 * blur + 1e-6:
                place = start + int(np.argmax(off))
                raise InputError(
                    f"The mean of candidate {names[place]!r}, {means[place]}, is not a whole number of {n:,} examples, "
                    "so its values were not all 0 or 1. Give the unrounded mean, or leave out binary=True."
                )
            total = whole
        elif binary:
            total = np.minimum(np.ceil(total + blur), n)
        sums[start : start + _BLOCK] = total
    evidence = {"from_means": {"n_examples": n, "binary": binary}}
    return LossTable(n, sums, binary, names=names, scoring=scoring, evidence=evidence)
