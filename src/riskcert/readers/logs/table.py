"""From the examples of some runs to a table of losses: one metric, and every sample that was due."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import polars as pl

from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.readers.columns import Roles
from riskcert.readers.logs.examples import Example, Examples
from riskcert.readers.logs.run import ABSENT
from riskcert.readers.long import entries, long_totals
from riskcert.readers.outcome import results_from_totals
from riskcert.readers.spellings import folded
from riskcert.tables.frames import table_of_frame


def _distinct_ids(examples: list[Example], pooled: bool) -> dict[Example, str]:
    """Runs that number their questions differently can give two of them one id."""
    ids: dict[Example, str] = {}
    times: dict[tuple[str, str], int] = {}
    for each in dict.fromkeys(examples):
        key = each.task if pooled else "", each.id
        times[key] = times.get(key, 0) + 1
        ids[each] = each.id if times[key] == 1 else f"{each.id} ({times[key]})"
    return ids


def table_of(
    examples: Examples, metric: str, scoring: Metric, repeats: str | None, pooled: bool, mix: dict[str, list[str]]
) -> LossTable:
    """`repeats` and `mix` are as in `Roles`, and `pooled` says that several tasks make one mixture."""
    rows: list[tuple[Example, str, str | None, str]] = []
    for run, own in examples.items():
        rows += [(own[sample.id], run.candidate, str(sample.trial), sample.value(metric)) for sample in run.samples]
    for run, own in examples.items():
        rows += [(own[id], run.candidate, None, ABSENT) for id in run.absent]
    of_row, candidates, trials, values = map(list, zip(*rows, strict=True))
    ids = _distinct_ids(of_row, pooled)
    columns = {
        "(task)": [each.task or "-" for each in of_row],
        "(id)": [ids[each] for each in of_row],
        "(candidate)": candidates,
        "(group)": [each.group for each in of_row],
        "(slice)": [each.slice for each in of_row],
        "(trial)": trials,
        f"[{metric}]": values,
    }
    frame = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    table = table_of_frame(frame, name="the logs")
    table.place = lambda row: "The logs"  # type: ignore[method-assign]
    roles = Roles(
        values=[table.columns[-1]],
        ids=["(id)"],
        candidates=["(candidate)"],
        groups=None if frame["(group)"].has_nulls() else "(group)",
        by=None if frame["(slice)"].has_nulls() else "(slice)",
        pooled="(task)" if pooled else None,
        repeats=repeats,
        trial="(trial)",
        mix=mix,
    )
    totals, names = long_totals(lambda: entries(table, roles, scoring), roles, scoring)
    results = results_from_totals(totals, names, roles, scoring)
    return replace(results, read_questions=partial(_questions, ids, pooled))


def _questions(ids: dict[Example, str], pooled: bool, wanted: Collection[str]) -> dict[str, str]:
    """The wording of the wanted examples, where a log has it. They are known by the ids that the table shows."""
    tasks = folded(pl.Series([example.task or "-" for example in ids]))
    texts = {}
    for (example, own_id), task in zip(ids.items(), tasks, strict=True):
        key = f"{task}/{own_id}" if pooled else own_id
        wordings = [sample.wording for _, _, sample in example.seen if sample is not None and sample.wording]
        if key in wanted and wordings:
            texts[key] = wordings[0]
    return texts
