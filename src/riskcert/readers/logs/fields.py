"""The fields of a log's samples, checked as the unused columns of a table are."""

import re
from collections.abc import Sequence

import polars as pl

from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.readers.audit import WholeTable, clusters
from riskcert.readers.columns import Roles
from riskcert.readers.logs.examples import Example, Examples
from riskcert.readers.logs.run import Run, Sample, short_label
from riskcert.tables.cells import listed, shown, tidy
from riskcert.tables.column_names import LABEL, plain
from riskcert.tables.frames import table_of_frame
from riskcert.tables.options import ReadOptions

_ANSWER = re.compile(rf"{LABEL.pattern}|(.+_)?answers?(_key)?|expected_.+")
_KEYS = ("(id)", "(candidate)", "(group)", "(result)")
_COMPARED = 200  # samples that show whether a field restates a part of them


def field_names(runs: Sequence[Run]) -> list[str]:
    return list({name: None for run in runs for sample in run.samples for name in sample.fields})


def _is_target(name: str, samples: Sequence[Sample]) -> bool:
    """Questions that share an answer were still drawn one by one."""
    copies = sum((sample.fields[name] or "").strip() in sample.targets for sample in samples)
    return copies > 0.9 * len(samples) or _ANSWER.fullmatch(plain(name)) is not None


def _is_wording(name: str, samples: Sequence[Sample]) -> bool:
    return all(sample.fields[name] == short_label(sample.wording) for sample in samples)


def _unused(runs: Sequence[Run], options: ReadOptions) -> list[str]:
    """The fields about which neither the options nor the log's own roles say anything."""
    names = field_names(runs)
    unknown = [name for name in options.ignore if name not in names]
    if unknown:
        raise InputError(
            f"--ignore names {shown(unknown[0])}, but the samples have {listed(names, 20) or 'no fields'}."
        )
    settled = {*options.ignore, *options.id_column, options.groups, options.by, runs[0].question_name, *_KEYS}
    unused = {}
    for name in names:
        having = [sample for run in runs for sample in run.samples if name in sample.fields][:_COMPARED]
        # With --id-column, the user has said whether samples in the same words are one question.
        if name in settled or _is_target(name, having) or (options.id_column and _is_wording(name, having)):
            continue
        unused[tidy(name)] = name
    return [name for tidied, name in unused.items() if tidied]


def _makes_sets(values: Sequence[str | None], examples: Sequence[Example]) -> bool:
    """Most fields have one value, or another for each example. Those need no test, which saves time."""
    pairs = {(value, example) for value, example in zip(values, examples, strict=True) if value}
    return 1 < len({value for value, _ in pairs}) < len(pairs)


def _as_table(examples: Examples, metric: str, options: ReadOptions, scoring: Metric) -> WholeTable | None:
    """A long table with a row for each sample; None if no field cuts the examples into sets."""
    rows = [(run, sample) for run in examples for sample in run.samples]
    of_row = [examples[run][sample.id] for run, sample in rows]
    fields = {name: [sample.fields.get(name) for _, sample in rows] for name in _unused(list(examples), options)}
    fields = {name: values for name, values in fields.items() if _makes_sets(values, of_row)}
    if not fields:
        return None
    ids = {example: str(number) for number, example in enumerate(dict.fromkeys(of_row))}
    columns: dict[str, Sequence[str | None]] = {
        "(id)": [ids[example] for example in of_row],
        "(candidate)": [run.candidate for run, _ in rows],
        "(group)": [example.group for example in of_row],
        "(result)": [sample.value(metric) for _, sample in rows],
        **fields,
    }
    typed = {name: pl.Series(values, dtype=pl.String) for name, values in columns.items()}
    table = table_of_frame(typed, name="The logs' samples")
    groups = None if None in columns["(group)"] else "(group)"
    roles = Roles(["(result)"], ["(id)"], ["(candidate)"], groups=groups, unused=table.columns[len(_KEYS) :])
    return WholeTable([table], [roles], ReadOptions(id_column=options.id_column), scoring)


def checked_topics(
    examples: Examples, metric: str, options: ReadOptions, scoring: Metric, is_recorded: bool
) -> dict[str, list[str]]:
    """The fields of topics, each with its first values.

    Raises
    ------
    Question
        If a field may mark clusters. Where a certificate `is_recorded`, only if the results show them.
    """
    whole = _as_table(examples, metric, options, scoring)
    if whole is None:
        return {}
    cuts = clusters.cuts_of(whole)
    clusters.ask_about_agreement(whole, cuts)
    if not is_recorded:
        clusters.ask_if_untestable(whole, cuts)
    return {name: whole.samples.labels[name] for name in clusters.mixes(whole, cuts)}
