"""Telling which files are logs, and of which tool."""

import csv
from collections.abc import Iterator, Sequence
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

    def add(self, source: Source, runs: list[Run] | None, is_table_too: bool = False) -> None:
        """Add the runs of one file. None stands for a file that is no log."""
        if runs is None:
            self.others.append(source)
            return
        self.runs += runs
        self.tabular &= is_table_too


def _add(files: Files, source: Source, options: ReadOptions) -> list[Source]:
    """Add one file. A summary stands for other files, which are returned."""
    form = format_of(source, options)
    if form == "json":
        return _add_json(files, source, options)
    if form == "zip":
        files.add(source, _runs_in_archive(source, options))
    elif form == "csv" and may_be_log(source, options):
        runs = promptfoo.read_csv(source, Text(source, options.encoding), options.delimiter)
        files.add(source, runs, is_table_too=True)
    else:
        files.others.append(source)
    return []


def _runs_in_archive(source: Source, options: ReadOptions) -> list[Run] | None:
    archive = Archive(source)
    if not inspect_ai.is_archive(archive):
        return None
    with_fields = bool(options.id_column) or options.groups is not None or options.by is not None
    return [inspect_ai.read_archive(source, archive, with_fields)]


def _add_json(files: Files, source: Source, options: ReadOptions) -> list[Source]:
    """As `_add`. The first value in the file tells which tool wrote it."""
    rest = json_text.values(Text(source, options.encoding))
    line, first = next(rest, (0, dict[str, Any]()))
    every_line = chain([(line, first)], rest)
    if lm_eval.is_summary(first):
        return lm_eval.samples_beside(source, first)
    if lm_eval.is_sample(first):
        files.add(source, [lm_eval.read(source, every_line)])
    elif promptfoo.is_result(first):
        files.add(source, promptfoo.read_lines(source, every_line), is_table_too=True)
    else:
        _add_document(files, source, first, rest)
    return []


def _add_document(files: Files, source: Source, document: Any, rest: Iterator[tuple[int, Any]]) -> None:
    """Add a file that is no log with a sample on each line. `rest` is whatever follows its first value."""
    runs = _runs_in_document(source, document)
    if runs:
        _refuse_second_document(source, rest)
    files.add(source, runs)
    if runs is not None:
        return
    if swebench.is_prediction(document) or evalplus.is_solution(document):
        files.inputs.append(source)
    elif swebench.is_instance_report(document):
        files.partial.append(source)


def _runs_in_document(source: Source, document: Any) -> list[Run] | None:
    """None if the document is the log of no known tool."""
    summary = promptfoo.summary_of(document)
    if summary:
        return promptfoo.read(source, document, summary)
    if inspect_ai.is_log(document):
        return [inspect_ai.read(source, document, document.get("samples") or [])]
    if swebench.is_report(document):
        return [swebench.read(source, document)]
    if evalplus.is_results(document):
        return [evalplus.read(source, document)]
    return None


def _refuse_second_document(source: Source, rest: Iterator[tuple[int, Any]]) -> None:
    second = next(rest, None)
    if second is not None:
        line, _ = second
        raise InputError(f"{source.name}, line {line} starts a second document. Keep each log in a file of its own.")


def sort_files(sources: Sequence[Source], options: ReadOptions) -> Files:
    files, waiting, seen = Files(), list(sources)[::-1], set()
    while waiting:
        source = waiting.pop()
        path = source.path.resolve()
        if path in seen:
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
