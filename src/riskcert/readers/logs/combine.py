"""From the runs in some logs to one long table: one metric, and every sample that was due."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from riskcert.certificate.wording import JUDGED
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError, MisreadError
from riskcert.readers.columns import Roles
from riskcert.readers.logs.candidates import name_candidates, standing
from riskcert.readers.logs.choices import check_gaps, chosen_metric, chosen_tasks, gaps_problem
from riskcert.readers.logs.examples import Example, Examples, find_examples
from riskcert.readers.logs.files import Files, sort_files
from riskcert.readers.logs.groups import label_examples
from riskcert.readers.logs.lm_eval import TOOL as HARNESS
from riskcert.readers.logs.run import ABSENT, Findings, Run, grouped
from riskcert.readers.long import entries, long_totals
from riskcert.readers.outcome import results_from_totals
from riskcert.tables.cells import listed, shown
from riskcert.tables.frames import table_of_frame
from riskcert.tables.options import ReadOptions
from riskcert.tables.sources import Source

_FOR_TABLES = ("layout", "label_column", "ignore", "n_examples", "binary", "sheet", "scheduler")
_NAMES = {"acc": "accuracy", "pass": "pass rate"}
Record = Mapping[str, Any]


def _options_for_tables(options: ReadOptions) -> list[str]:
    given = [name for name in _FOR_TABLES if getattr(options, name) != getattr(ReadOptions, name)]
    return given + ["candidate_column"] * (not {"task", "model"}.issuperset(options.candidate_column))


def _sound_as_table(files: Files, options: ReadOptions) -> bool:
    """Whether the columns that the user names in promptfoo's export keep its prompts apart and its repeats together."""
    repeats = any(len(run.ids) < len(run.samples) for run in files.runs)
    by_variables = any("vars." in name for name in options.id_column)
    return files.tabular and (len(files.runs) == 1 or bool(options.candidate_column)) and (by_variables or not repeats)


def _table(examples: Examples, metric: str, scoring: Metric, pooled: bool, notes: list[str]) -> LossTable:
    rows = [(run, sample.id, sample.value(metric)) for run in examples for sample in run.samples]
    rows += [(run, id, ABSENT) for run in examples for id in run.absent]
    of_row = [examples[run][id] for run, id, _ in rows]
    ids: dict[Example, str] = {}
    times: dict[tuple[str, str], int] = {}
    for each in dict.fromkeys(of_row):
        # Runs that number their questions differently can give two of them one id.
        key = each.task * pooled, each.id
        count = times[key] = times.get(key, 0) + 1
        ids[each] = each.id if count == 1 else f"{each.id} ({count})"
    columns = {
        "(task)": [each.task or "-" for each in of_row],
        "(id)": [ids[each] for each in of_row],
        "(candidate)": [run.candidate for run, _, _ in rows],
        "(group)": [each.group for each in of_row],
        "(slice)": [each.slice for each in of_row],
        f"[{metric}]": [value for _, _, value in rows],
    }
    frame = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    table = table_of_frame(frame, name="the logs")
    table.place = lambda row: "The logs"  # type: ignore[method-assign]
    roles = Roles([table.columns[-1]], ["(id)"], ["(candidate)"], pooled="(task)" if pooled else None)
    roles.groups, roles.by = (None if frame[name].has_nulls() else name for name in ("(group)", "(slice)"))
    totals, names = long_totals(lambda: entries(table, roles, scoring), roles, scoring)
    return results_from_totals(totals, names, roles, scoring, notes)


def _disagreements(runs: Sequence[Run], metric: str, table: LossTable) -> list[str]:
    low, high = table.scoring.value_range
    losses = dict(zip(table.names, table.means, strict=True))
    if len(runs) != len(losses) or table.scoring.threshold is not None or table.grouped or table.gaps:
        return []
    notes = []
    for run, loss in ((run, losses[run.candidate]) for run in runs if run.candidate in losses):
        mean = high - (high - low) * loss if table.scoring.higher_is_better else low + (high - low) * loss
        if abs(run.reported.get(metric, mean) - mean) > 1e-6 * (high - low):
            notes.append(
                f"{run.tool} reports {run.reported[metric]:.6g} for {shown(run.candidate)}, but the mean over its "
                f"examples is {mean:.6g}, which is what is used."
            )
    return notes


def _settled(
    found: list[Run], options: ReadOptions, scoring: Metric, findings: Findings
) -> tuple[list[Run], Examples, str]:
    """The runs on the chosen tasks, the examples of those that count, and the metric; or else one refusal."""
    chosen = chosen_tasks(found, options, findings)
    runs = standing(chosen or found, findings)
    findings.misread += [sentence for run in runs for sentence in run.misread]
    metric = chosen_metric(runs, options.metric, scoring, findings)
    by_task, gaps = "task" in options.candidate_column, []
    # While the tasks are not chosen, each is checked as if it were the one.
    for own in [runs] if chosen else grouped(runs, lambda run: run.task):
        name_candidates(own, by_task, findings)
        examples = find_examples(own, options, by_task, findings)
        label_examples(examples, options, findings)
        gaps += check_gaps(examples, metric, scoring, findings)
    findings.problems += gaps_problem(gaps)
    if findings.problems and findings.first_release and findings.misread:
        raise MisreadError(" ".join(dict.fromkeys(findings.misread)))
    findings.refuse_if_unsettled()
    assert chosen is not None
    assert metric is not None
    return chosen, examples, metric


def _as_named(sources: Sequence[Source], recorded: Sequence[Record]) -> list[Source]:
    """Under their recorded names, which may name candidates. The harness's files find each other by today's."""
    times = Counter(file["sha256"] for file in recorded)
    names = {
        f["sha256"]: str(f.get("name")) for f in recorded if times[f["sha256"]] == 1 and f.get("format") != HARNESS
    }
    return [Source(each.path, each.name, names.get(each.sha256(), each.recorded), each.in_folder) for each in sources]


def _resolved(runs: Sequence[Run], options: ReadOptions) -> dict[str, Any]:
    """For the record: what became of the runs in one file."""
    more = {"task": runs[0].task, "clusters": options.groups is None and runs[0].clustered_by} if runs else {}
    return {"candidates": [run.candidate for run in runs], **{key: value for key, value in more.items() if value}}


def read_logs(
    sources: Sequence[Source], options: ReadOptions, scoring: Metric, recorded: Sequence[Record] | None = None
) -> tuple[LossTable, list[Source], list[dict[str, Any]]] | None:
    """The results, the files used and how each was read; None if no file is a log.

    `recorded` is what a certificate says of its files, if it is being redone. If the first release made it, candidates
    are named as they were then, and the evidence has under "misread" whatever that release got wrong.
    """
    # Only the first release left a log's candidates out of the record.
    findings = Findings(first_release=bool(recorded) and not any("candidates" in file for file in recorded or ()))
    files = sort_files(_as_named(sources, recorded) if recorded else sources, options, findings.first_release)
    if not files.runs:
        return None
    for_tables = _options_for_tables(options)
    if recorded and all(file.get("format") in ("csv", "json", "jsonl") for file in recorded):
        if not _sound_as_table(files, options):
            raise MisreadError(f"Results of {files.runs[0].tool} were read as a plain table, which miscounts them.")
        return None
    own_ids = all(name in sample.fields for name in options.id_column for sample in files.runs[0].samples[:1])
    if (for_tables or not own_ids) and _sound_as_table(files, options):
        return None
    spare = [s for s in files.others if not (s.in_folder and (s.suffix == ".json" or s in files.inputs))]
    if spare:
        raise InputError(f"{spare[0].name} is not an evaluation log, but other files are. Give either logs or tables.")
    if for_tables:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in for_tables)
        only = " In logs, --candidate-column can only be task." * ("candidate_column" in for_tables)
        findings.problems.append(f"These are logs, and {flags} is for tables. Leave it out.{only}")
    if recorded:  # the order of the files is that of the candidates
        places = {file["sha256"]: place for place, file in reversed(list(enumerate(recorded)))}
        files.runs.sort(key=lambda run: places.get(run.sources[0].sha256(), len(places)))

    chosen, examples, metric = _settled(files.runs, options, scoring, findings)
    runs, used = list(examples), {source.path.resolve(): (source, run.tool) for run in chosen for source in run.sources}
    tasks = [task for task in dict.fromkeys(run.task for run in runs) if task]
    notes = [f"Read {shown(metric)}{f' on {listed(tasks)}' if tasks else ''} from logs of {runs[0].tool}."]
    if others := [source.name for source in files.others if source.path.resolve() not in used]:
        notes.append(f"Files not used, since they are no logs: {listed(others)}.")
    notes += [*findings.notes, *(note for run in runs for note in run.notes)]
    pooled = len({run.task for run in runs}) > 1 and "task" not in options.candidate_column
    table = _table(examples, metric, scoring, pooled, notes).named(_NAMES.get(metric, metric))
    judged = any(metric in run.judged for run in runs)
    table = replace(
        table,
        notes=(*table.notes, *_disagreements(runs, metric, table)),
        assumptions=(*table.assumptions, *[JUDGED] * judged),
        evidence={"misread": list(dict.fromkeys(findings.misread))} if findings.first_release else {},
    )
    hows = [
        {"format": tool, "metric": metric, **_resolved([r for r in runs if r.sources[0] is source], options)}
        for source, tool in used.values()
    ]
    return table, [source for source, _ in used.values()], hows
