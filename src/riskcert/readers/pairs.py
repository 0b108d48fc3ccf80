"""A baseline's results and a challenger's, given apart: two files, two frames or two vectors."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.questions import Question
from riskcert.readers.api import from_frames, is_frame
from riskcert.readers.arguments import table_from_data
from riskcert.readers.reading import read_results
from riskcert.tables.options import ReadOptions


def table_from_pair(old: Any, new: Any, scoring: Metric, *, groups: Any = None, by: Any = None) -> LossTable:
    """The baseline is the first candidate. Files and frames are matched by their ids, and vectors by position."""
    kind = _kind_of(old)
    if kind != _kind_of(new):
        raise InputError(
            f"The baseline's results are a {kind}, and the challenger's a {_kind_of(new)}. Give two alike."
        )
    if kind == "vector":
        table = table_from_data({"old": old, "new": new}, scoring, groups=groups, by=by)
    else:
        table = _matched_by_ids(old, new, scoring, _options(kind, groups, by))
    if len(table.names) != 2:
        raise InputError(
            f"The two {kind}s must hold one candidate each, but together they hold {len(table.names):,}. Read them "
            "with riskcert.read, and give its result to compare with baseline=."
        )
    return table if kind == "file" else replace(table, evidence={**table.evidence, "pair": True})


def _kind_of(results: Any) -> str:
    if isinstance(results, LossTable):
        raise InputError(
            "Read both in one call, which matches their examples: compare(riskcert.read([old, new], ...))."
        )
    if isinstance(results, str | os.PathLike):
        return "file"
    return "frame" if is_frame(results) or isinstance(results, Mapping) else "vector"


def _options(kind: str, groups: Any, by: Any) -> ReadOptions:
    if not (isinstance(groups, str | None) and isinstance(by, str | None)):
        raise InputError(f"The rows of two {kind}s are matched by id, so groups, by and macro must name a column.")
    return ReadOptions(groups=groups, by=by)


def _matched_by_ids(old: Any, new: Any, scoring: Metric, options: ReadOptions) -> LossTable:
    are_files = _kind_of(old) == "file"
    try:
        if are_files:
            return _from_files(old, new, options, scoring)
        return _from_two_frames(old, new, options, scoring)
    except Question as question:
        both = "[old, new]" if are_files else "{'old': old, 'new': new}"
        advice = f" Options of reading go to riskcert.read({both}, ...), whose result compare takes."
        raise Question(question.seen + advice, question.answers) from None


def _from_two_frames(old: Any, new: Any, options: ReadOptions, scoring: Metric) -> LossTable:
    table = from_frames({"old": old, "new": new}, options, scoring)
    # Frames that name their candidates in a column may be two parts of one table, each with both.
    if list(table.names) != ["old", "new"] and len(from_frames({"old": old}, options, scoring).names) > 1:
        raise InputError(
            "The first frame must hold the baseline alone. Otherwise join the two, read them with riskcert.read, and "
            "give its result to compare with baseline=."
        )
    return table


def _from_files(old: Any, new: Any, options: ReadOptions, scoring: Metric) -> LossTable:
    table = read_results([old, new], options, scoring, least_candidates=2)
    if table.read_first is None or len(table.read_first().names) > 1:
        raise InputError(
            f"{old} must hold the baseline alone, and {new} the challenger. Otherwise read them with riskcert.read, "
            "and give its result to compare with baseline=."
        )
    return table
