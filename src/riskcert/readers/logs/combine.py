"""The way in for logs: which files are logs, their results, and the record of how each was read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError, MisreadError, flag_of
from riskcert.readers.logs import upgrade
from riskcert.readers.logs.fields import field_names
from riskcert.readers.logs.files import Files, sort_files
from riskcert.readers.logs.lm_eval import TOOL as HARNESS
from riskcert.readers.logs.results import Results, results_of
from riskcert.tables.cells import listed
from riskcert.tables.options import ReadOptions
from riskcert.tables.sources import Source

# Recorded with each file. Raise it when logs come to be read otherwise, and extend `upgrade` for the older records.
READER = 3
_FOR_TABLES = (
    "layout",
    "label_column",
    "spellings",
    "where",
    "match_by_order",
    "n_examples",
    "binary",
    "sheet",
    "records",
    "scheduler",
)
Record = Mapping[str, Any]


def _options_for_tables(options: ReadOptions) -> list[str]:
    given = [name for name in _FOR_TABLES if getattr(options, name) != getattr(ReadOptions, name)]
    if not {"task", "model"}.issuperset(options.candidate_column):
        given.append("candidate_column")
    return given


def _sound_as_table(files: Files, options: ReadOptions) -> bool:
    """Whether the columns that the user names in promptfoo's export keep its prompts apart and its repeats together."""
    repeats = any(len(run.ids) < len(run.samples) for run in files.runs)
    by_variables = any("vars." in name for name in options.id_column)
    return files.tabular and (len(files.runs) == 1 or bool(options.candidate_column)) and (by_variables or not repeats)


def _is_meant_as_table(files: Files, options: ReadOptions, recorded: Sequence[Record] | None) -> bool:
    if recorded and all(file.get("format") in ("csv", "json", "jsonl") for file in recorded):
        if not _sound_as_table(files, options):
            raise MisreadError(f"Results of {files.runs[0].tool} were read as a plain table, which miscounts them.")
        return True
    first = files.runs[0]
    own_ids = all(name in (first.id_name, *sample.fields) for name in options.id_column for sample in first.samples[:1])
    own_fields = set(options.ignore) <= set(field_names(files.runs))
    return bool(_options_for_tables(options) or not own_ids or not own_fields) and _sound_as_table(files, options)


def _refuse_tables(files: Files, options: ReadOptions) -> None:
    """Refuse tables among the logs, and options that only tables take."""
    spare = [s for s in files.others if not (s.in_folder and (s.suffix == ".json" or s in files.inputs))]
    if spare:
        raise InputError(f"{spare[0].name} is not an evaluation log, but other files are. Give either logs or tables.")
    for_tables = _options_for_tables(options)
    if for_tables:
        flags = ", ".join(map(flag_of, for_tables))
        only = " In logs, --candidate-column can only be task." if "candidate_column" in for_tables else ""
        raise InputError(f"These are logs, and {flags} is for tables. Leave it out.{only}")


def _as_named(sources: Sequence[Source], recorded: Sequence[Record]) -> list[Source]:
    """Under their recorded names, which may name candidates. The harness's files find each other by today's."""
    times = Counter(file["sha256"] for file in recorded)
    names = {
        f["sha256"]: str(f.get("name")) for f in recorded if times[f["sha256"]] == 1 and f.get("format") != HARNESS
    }
    return [Source(each.path, each.name, names.get(each.sha256(), each.recorded), each.in_folder) for each in sources]


def _record(source: Source, tool: str, results: Results, options: ReadOptions) -> dict[str, Any]:
    """How one file was read, and what became of its runs."""
    runs = [run for run in results.examples if run.sources[0] is source]
    record = {"format": tool, "reader": READER, "metric": results.metric, "candidates": [r.candidate for r in runs]}
    if runs and runs[0].task:
        record["task"] = runs[0].task
    if runs and runs[0].clustered_by and options.groups is None:
        record["clusters"] = runs[0].clustered_by
    return record


def read_logs(
    sources: Sequence[Source], options: ReadOptions, scoring: Metric, recorded: Sequence[Record] | None = None
) -> tuple[LossTable, list[Source], list[dict[str, Any]]] | None:
    """The results, the files used and how each was read; None if the files are to be read as tables.

    `recorded` is what a certificate says of its files, if it is being redone. If an earlier release made it from a
    misreading, either MisreadError is raised or the evidence has the reasons under "misread".
    """
    files = sort_files(_as_named(sources, recorded) if recorded else sources, options)
    if not files.runs or _is_meant_as_table(files, options, recorded):
        return None
    _refuse_tables(files, options)
    if recorded:  # the order of the files is that of the candidates
        places = {file["sha256"]: place for place, file in reversed(list(enumerate(recorded)))}
        files.runs.sort(key=lambda run: places.get(run.sources[0].sha256(), len(places)))
    if recorded and upgrade.is_older(recorded):
        results = upgrade.redo(files.runs, options, scoring, recorded)
    else:
        results = results_of(files.runs, options, scoring)

    table = results.table
    used = {source.path.resolve(): (source, run.tool) for run in results.chosen for source in run.sources}
    others = [source.name for source in files.others if source.path.resolve() not in used]
    if others:
        table = replace(table, notes=(*table.notes, f"Files not used, since they are no logs: {listed(others)}."))
    records = [_record(source, tool, results, options) for source, tool in used.values()]
    return table, [source for source, _ in used.values()], records
