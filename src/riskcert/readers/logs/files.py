"""Telling which files are logs, and of which tool."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from riskcert.errors import InputError
from riskcert.readers.logs import evalplus, inspect_ai, lm_eval, may_be_log, promptfoo, swebench
from riskcert.readers.logs.run import Run
from riskcert.tables import json_text
from riskcert.tables.archives import Archive
from riskcert.tables.formats import format_of
from riskcert.tables.options import ReadOptions
from riskcert.tables.sources import Source
from riskcert.tables.text import Text


@dataclass
class Files:
    """The files that were given, by what they hold.

    Attributes
    ----------
    others : those that are no logs.
    inputs : those of the others that a tool was given to score, and that lie beside its logs.
    partial : reports on single instances of SWE-bench.
    tabular : whether every log is a table too, and can be read as one by naming its columns.
    """

    runs: list[Run] = field(default_factory=list)
    others: list[Source] = field(default_factory=list)
    inputs: list[Source] = field(default_factory=list)
    partial: list[Source] = field(default_factory=list)
    tabular: bool = True


def _add(files: Files, source: Source, options: ReadOptions) -> list[Source]:
    """Add one file. A summary stands for other files, which are returned."""
    form, runs, tabular = format_of(source, options), None, False
    with_fields = bool(options.id_column) or options.groups is not None or options.by is not None
    if form == "zip" and inspect_ai.is_archive(archive := Archive(source)):
        runs = [inspect_ai.read_archive(source, archive, with_fields)]
    elif form == "csv" and may_be_log(source, options):
        runs, tabular = promptfoo.read_csv(source, Text(source, options.encoding), options.delimiter), True
    elif form == "json":
        rest = json_text.values(Text(source, options.encoding))
        line, first = next(rest, (0, dict[str, Any]()))
        if lm_eval.is_summary(first):
            return lm_eval.samples_beside(source, first)
        if lm_eval.is_sample(first):
            runs = [lm_eval.read(source, chain([(line, first)], rest))]
        elif promptfoo.is_result(first):
            runs, tabular = promptfoo.read_lines(source, chain([(line, first)], rest)), True
        elif summary := promptfoo.summary_of(first):
            runs = promptfoo.read(source, first, summary)
        elif inspect_ai.is_log(first):
            runs = [inspect_ai.read(source, first, first.get("samples") or [])]
        elif swebench.is_report(first):
            runs = [swebench.read(source, first)]
        elif evalplus.is_results(first):
            runs = [evalplus.read(source, first)]
        elif swebench.is_prediction(first) or evalplus.is_solution(first):
            files.inputs.append(source)
        elif swebench.is_instance_report(first):
            files.partial.append(source)
        if runs and (more := next(rest, None)):
            raise InputError(
                f"{source.name}, line {more[0]} starts a second document. Keep each log in a file of its own."
            )
    if runs is None:
        files.others.append(source)
    else:
        files.runs += runs
        files.tabular &= tabular
    return []


def sort_files(sources: Sequence[Source], options: ReadOptions) -> Files:
    files, waiting, seen = Files(), list(sources)[::-1], set()
    while waiting:
        source = waiting.pop()
        if (path := source.path.resolve()) in seen:
            continue
        seen.add(path)
        try:
            waiting += _add(files, source, options)[::-1]
        except InputError:
            raise
        except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, csv.Error) as error:
            raise InputError(
                f"{source.name} looks like an evaluation log, but a field is absent or of the wrong kind "
                f"({type(error).__name__}: {error}). Give the log as the tool wrote it, or export a table."
            ) from None
    if files.partial and not files.runs:
        raise InputError(
            f"{files.partial[0].name} is SWE-bench's report on one instance, and there is none for an instance whose "
            "patch was empty or failed to apply. Give the report on the whole run, MODEL.RUN_ID.json."
        )
    return files
