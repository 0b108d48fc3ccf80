"""The question that a missing result raises. Its answers depend on how many are missing, and on the table's layout."""

from collections.abc import Sequence

import numpy as np

from riskcert.data.loss_table import LossTable
from riskcert.errors import GapError
from riskcert.questions import Answer, Question
from riskcert.tables.cells import listed, shown
from riskcert.tables.column_names import JUDGE, plain
from riskcert.tables.options import ReadOptions

_MOST_JUDGES = 6  # Each column that could be the judge's costs a reading.


def about_gaps(gap: GapError, results: LossTable, options: ReadOptions, *, offers_labels: bool) -> Question:
    """`results` count the gaps as the worst. That suits a few failed runs, but not a column that is mostly empty."""
    missing = dict(zip(map(str, results.names), _gaps_of_each(results), strict=True))
    sparse = [name for name, count in missing.items() if count > max(results.n / 3, 3)]
    if not sparse or gap.is_failure:
        seen = f"{gap.place} Leaving it out would flatter the candidate: fill it in, or count it against the candidate."
        return Question(
            seen, [Answer(f"To count all gaps ({results.gaps:,}) as the worst value", {"missing": "worst"})]
        )
    complete = [name for name in missing if name not in sparse]
    answers = _as_labels(results, options, sparse, complete) if offers_labels else []
    if not complete and (options.metric or len(results.value_columns) == 1):
        answers += _on_filled_rows(results.value_columns)
    elif not options.candidates:
        answers += _fewer_candidates(results, sparse[0], complete)
    present = results.n - missing[sparse[0]]
    units = "groups" if results.grouped else "examples"
    return Question(
        f"{gap.place} {shown(sparse[0])} has results for only {present:,.0f} of {results.n:,} {units}, too few for the "
        "rest to be failed runs. It may be another measure of one system, or have been run on other examples. Every "
        "candidate needs results for the same examples.",
        answers,
    )


def _gaps_of_each(results: LossTable) -> Sequence[float]:
    gaps = np.zeros(len(results.names))
    for block in results.blocks() if results.has_blocks else ():
        if block.gaps is not None:
            gaps += block.gaps.sum(axis=0)
    return gaps.tolist()


def _on_filled_rows(columns: Sequence[str]) -> list[Answer]:
    """For a metric that all the candidates have on only some rows."""
    meaning = f"For only the rows that have a value in {listed(columns, 3)}"
    return [Answer(meaning, {"where": list(columns)}, is_guess=True)]


def _fewer_candidates(results: LossTable, name: str, complete: list[str]) -> list[Answer]:
    """Only in a wide table is a candidate a column, which can also choose the rows."""
    is_column = name in results.value_columns
    alone = {"candidates": [name], "where": [name]} if is_column else {"candidates": [name]}
    answers = [Answer(f"For {shown(name)} alone, on the rows that it has", alone, is_guess=not is_column)]
    if complete:
        meaning = f"If only {listed(complete, 3)} ran on all the examples"
        answers.insert(0, Answer(meaning, {"candidates": complete}, is_guess=not is_column))
    return answers


def _as_labels(results: LossTable, options: ReadOptions, sparse: list[str], complete: list[str]) -> list[Answer]:
    """The readings in which the mostly empty values are human labels, beside a judge's scores."""
    # Labels are drawn for all the candidates. If only some have few results, their runs were cut short.
    if options.metric is not None and not complete:
        human, judges = options.metric, _judges_among(results.unused_columns, len(results.value_columns))
    elif len(sparse) == len(complete) == 1 and sparse[0] in results.value_columns and not options.candidates:
        human, judges = sparse[0], complete
    else:
        return []
    meaning = "If {} holds human labels for rows drawn at random, and {} a judge's scores"
    return [
        Answer(meaning.format(shown(human), shown(judge)), {"metric": judge, "human": human}, is_guess=True)
        for judge in judges[:_MOST_JUDGES]
    ]


def _judges_among(columns: Sequence[str], width: int) -> list[str]:
    """The metrics that could be the judge's: those named so, or else any. The labels stand in `width` columns."""
    mentions = {name: JUDGE.search(plain(name)) for name in columns}
    if width > 1:
        # Each candidate has columns of its own, such as "a_judge", and the metric is the word that they share.
        return list(dict.fromkeys(found[0].strip("_") for found in mentions.values() if found))
    return [name for name, found in mentions.items() if found] or list(columns)
