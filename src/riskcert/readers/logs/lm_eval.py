"""Logs of EleutherAI's lm-evaluation-harness, run with --log_samples."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, permutations
from pathlib import PurePosixPath
from typing import Any

from riskcert.errors import InputError
from riskcert.readers.logs.run import (
    ADDRESS,
    PLAIN,
    Figure,
    Part,
    Run,
    Sample,
    check_due,
    digest,
    fields_of,
    in_order,
    is_figure,
    leaves,
    names_a_judge,
    number,
    targets_of,
    text,
)
from riskcert.tables import json_text
from riskcert.tables.json_table import cell_text
from riskcert.tables.sources import Source
from riskcert.tables.text import Text

TOOL = "lm-evaluation-harness"
_STAMP = r"_(\d{4}-\d\d-\d\dT[\d.-]+)"
_NAME = re.compile(rf"samples_(.+){_STAMP}")
_NOT_METRICS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}
_QUESTIONS = ("question", "problem", "sentence", "text", "ctx", "goal", "query", "prompt", "input", "instruction")
_NUMBERING = ("id", "idx", "index", "uid", "uuid", "sample_id")
_MODEL_NAMES = ("pretrained", "model", "model_id", "path", "engine")
_OF_COMMAND = ("model", "model_sha", "gen_kwargs", "random_seed", "numpy_seed", "torch_seed", "fewshot_seed")
_OF_PROMPT = ("system_instruction", "chat_template_sha", "fewshot_as_multiturn")


def is_sample(value: Any) -> bool:
    return isinstance(value, dict) and "doc_id" in value and ("resps" in value or "filtered_resps" in value)


def is_summary(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("results"), dict) and {"versions", "config"} <= value.keys()


def _beside(source: Source, name: str) -> Source:
    def renamed(path: str) -> str:
        return str(PurePosixPath(path.replace("\\", "/")).with_name(name))

    return Source(source.path.with_name(name), renamed(source.name), renamed(source.recorded))


def _unstamped_names(summary: dict[str, Any]) -> dict[str, str]:
    """The task of each file's stem. Before 0.4.3, files were named after the model's arguments."""
    arguments = re.sub("[/=]", "__", text(summary["config"].get("model_args")))
    return {f"{arguments}_{task}": task for task in summary.get("configs") or summary["results"]}


def samples_beside(source: Source, summary: dict[str, Any]) -> list[Source]:
    stamp, stems = re.search(f"{_STAMP}$", source.stem), _unstamped_names(summary)
    names = sorted(
        path.name
        for path in source.path.parent.glob("*.jsonl*")
        if (path.name.startswith("samples_") and f"{stamp[0]}.jsonl" in path.name if stamp else path.stem in stems)
    )
    if not names:
        raise InputError(
            f"{source.name} is a summary of {TOOL}, with no samples_*{stamp[0] if stamp else ''}.jsonl beside it. "
            "Per-example results are needed: run it with --log_samples."
        )
    return [_beside(source, name) for name in names]


def _summary_beside(source: Source) -> tuple[str, list[Source], dict[str, Any]]:
    """The task, the files and the summary. It is results_STAMP.json, unless --output_path gave it a name."""
    named = _NAME.fullmatch(source.stem)
    pattern = f"*_{named[2]}.json" if named else "*.json"
    for path in sorted(source.path.parent.glob(pattern)):
        if path == source.path:
            continue
        beside = _beside(source, path.name)
        summary: Any = next(json_text.values(Text(beside, None)), (0, {}))[1]
        if not is_summary(summary):
            continue
        task = named[1] if named else _unstamped_names(summary).get(source.stem)
        if task:
            return task, [source, beside], summary
    return named[1] if named else "(unnamed)", [source], {}


def _arguments(given: Any) -> dict[str, Any]:
    return (
        dict(part.partition("=")[::2] for part in given.split(",") if part) if isinstance(given, str) else given or {}
    )


def model_name(summary: dict[str, Any], source: Source) -> str:
    arguments = _arguments(summary.get("config", {}).get("model_args"))
    folder = source.path.parent.name.replace("__", "/") if _NAME.fullmatch(source.stem) else source.stem
    return text(next(filter(None, [summary.get("model_name"), *map(arguments.get, _MODEL_NAMES)]), folder))


def _settings(summary: dict[str, Any], task: str) -> dict[str, Any]:
    config, of_task = summary.get("config", {}), summary.get("configs", {}).get(task, {})
    settings = _arguments(config.get("model_args")) | {key: summary.get(key) for key in _OF_PROMPT}
    settings |= {"command": {key: config.get(key) for key in _OF_COMMAND}} | _arguments(config.get("gen_kwargs"))
    # A task's metadata repeats the model's arguments.
    settings |= of_task | {"metadata": None, "version": summary.get("versions", {}).get(task)}
    return {key.removeprefix("command."): value for key, value in leaves(settings)}


@lru_cache(64)  # a task's documents all have the same keys
def _telling_keys(keys: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Those that may hold the question, the likeliest first; and those that may number the document."""
    spelt = {key.lower(): key for key in keys}
    return [spelt[name] for name in _QUESTIONS if name in spelt], [key for key in keys if key.lower() in _NUMBERING]


@lru_cache(64)
def _metric_keys(keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if key not in _NOT_METRICS and not key.endswith("_hash")]


def _sample(record: dict[str, Any]) -> Sample:
    metrics = record.get("metrics") or _metric_keys(tuple(record))
    id, doc, doc_hash = text(record["doc_id"]), record.get("doc") or {}, cell_text(record.get("doc_hash"))
    asking, numbering = _telling_keys(tuple(doc) if isinstance(doc, dict) else ())
    wording = next((doc[key] for key in asking if type(doc[key]) is str and doc[key]), "")
    fields = fields_of(doc)
    # A data set that repeats its questions gives each copy a number of its own.
    numbers = [text(doc.pop(key)) for key in numbering if wording and isinstance(doc[key], PLAIN)]
    written = in_order(doc)
    # The harness's own hash covers the memory address of any image, so the document itself is the better witness.
    question = digest(written) if doc else doc_hash
    return Sample(
        id,
        {text(metric): cell_text(record.get(metric)) for metric in metrics},
        {"input": question} | fields if numbers else fields,
        question=question,
        wording=wording,
        targets=targets_of(record.get("target")),
        variant=id if ADDRESS.search(written) else None if numbers else doc_hash,
        context=repr(numbers) if numbers else None,
    )


def _mean(samples: list[Sample], metric: str) -> float:
    return sum(number(sample.value(metric)) for sample in samples) / len(samples)


def _agree(filters: dict[str, list[Sample]], reported: dict[str, Any]) -> bool:
    """Whether the summary reports means, and they are those of these samples."""
    pairs = [
        (_mean(samples, metric), reported[f"{metric},{name}"])
        for name, samples in filters.items()
        for metric in samples[0].scores
        if isinstance(reported.get(f"{metric},{name}"), int | float)
    ]
    known = [math.isclose(mean, stated, abs_tol=1e-9) for mean, stated in pairs if not math.isnan(mean)]
    return bool(known) and all(known)


def _unlabelled(samples: list[Sample], reported: dict[str, Any]) -> dict[str, list[Sample]]:
    """Before 0.4.7, lines did not name their filter. A document has one for each filter, in the summary's order."""
    names = list(dict.fromkeys(text(key.partition(",")[2]) for key in reported if "," in key))
    if len(names) == 1:
        return {names[0]: samples}
    rounds: dict[int, list[Sample]] = {}
    seen: Counter[str] = Counter()
    for sample in samples:
        rounds.setdefault(seen[sample.id], []).append(sample)
        seen[sample.id] += 1
    if len(rounds) == 1:
        return {names[0] if names else "none": samples}
    if len(names) < len(rounds):
        names = [f"filter {position + 1}" for position in rounds]
    # A summary that was saved again may have its keys in another order.
    orders = [dict(zip(order, rounds.values(), strict=False)) for order in islice(permutations(names), 24)]
    return next((order for order in orders if _agree(order, reported)), orders[0])


def _merged(filters: dict[str, list[Sample]]) -> list[Sample]:
    """A document's lines become one sample, with metrics such as "exact_match,strict" if there are several filters."""
    if len(filters) == 1:
        return next(iter(filters.values()))
    merged: dict[tuple[str, int], Sample] = {}
    for name, samples in filters.items():
        seen: Counter[str] = Counter()
        for sample in samples:
            seen[sample.id] += 1
            scores = {f"{m},{name}": value for m, value in sample.scores.items()}
            sample.scores = {}
            merged.setdefault((sample.id, seen[sample.id]), sample).scores.update(scores)
    return list(merged.values())


def _tasks_in(group: str, members: dict[str, list[str]]) -> Iterator[str]:
    others = {name: tasks for name, tasks in members.items() if name != group}
    for member in members[group]:
        yield from _tasks_in(member, others) if others.get(member) else [text(member)]


def _due(summary: dict[str, Any], task: str, filters: dict[str, list[Sample]], samples_hash: str) -> int:
    """How many documents the run was to have."""
    ids = {sample.id for samples in filters.values() for sample in samples}
    numbered = max(map(int, ids)) + 1 if all(map(str.isdecimal, ids)) else 0
    stated = summary.get("n-samples", {}).get(task, {}).get("effective")
    due = numbered if stated is None else int(stated)  # documents are numbered from 0, so holes show in any case
    # With --samples, some releases state the whole task's size. The summary's hash or means show that nothing is lost.
    task_hash = summary.get("task_hashes", {}).get(task)
    if task_hash:
        is_whole = samples_hash == task_hash
    else:
        is_whole = numbered > len(ids) and _agree(filters, summary.get("results", {}).get(task, {}))
    return min(due, len(ids)) if is_whole else due


def _part(summary: dict[str, Any], task: str, ids: set[str]) -> Part | None:
    """The harness never shuffles: --limit takes the first documents, and --samples those that it lists."""
    size = summary.get("n-samples", {}).get(task, {}).get("original")
    limit = summary.get("config", {}).get("limit")
    if size is not None and len(ids) >= size:
        return None
    # Older summaries state only the limit. One below 1 is a share of the task, and one not reached has cut nothing off.
    if size is None and not (is_figure(limit) and 0 < limit <= len(ids)):
        return None
    are_first = all(str(position) in ids for position in range(len(ids)))
    return Part(0 if are_first else None, size)


def _describe_metrics(run: Run, summary: dict[str, Any], suffix: str) -> None:
    """Add what the summary says of each metric. `suffix` is the filter's name, where the run's metrics leave it out."""
    results = summary.get("results", {})
    listed = {
        each.get("metric"): each for each in summary.get("configs", {}).get(run.task, {}).get("metric_list") or []
    }
    for metric in run.metrics:
        bare = metric.partition(",")[0]
        mean = results.get(run.task, {}).get(metric + suffix)
        if is_figure(mean):
            run.reported[metric] = [Figure(mean)]
        for group in run.task_groups:
            figures = summary.get("groups", {}).get(group, {}) | results.get(group, {})
            if is_figure(figures.get(metric + suffix)):
                run.group_figures[group, metric] = figures[metric + suffix]
        higher = summary.get("higher_is_better", {}).get(run.task, {}).get(bare)
        if isinstance(higher, bool):
            run.higher_is_better[metric] = higher
        if listed.get(bare, {}).get("aggregation") not in (None, "mean", "nanmean"):
            run.refused[metric] = "the harness does not aggregate it as a mean"
        if names_a_judge(metric):
            run.judged.add(metric)


def read(source: Source, records: Iterable[tuple[int, Any]]) -> Run:
    task, sources, summary = _summary_beside(source)
    filters: dict[str, list[Sample]] = {}
    hashes = hashlib.sha256()
    for line, record in records:
        if not is_sample(record) or record["doc_id"] is None:
            raise InputError(f"{source.name}, line {line} is not a sample of {TOOL}: it needs a doc_id and responses.")
        filters.setdefault(text(record.get("filter")), []).append(_sample(record))
        hashes.update(f"{record.get('doc_hash')}{record.get('prompt_hash')}{record.get('target_hash')}".encode())
    if "" in filters:
        filters |= _unlabelled(filters.pop(""), summary.get("results", {}).get(task, {}))
    due = _due(summary, task, filters, hashes.hexdigest())

    run = Run(TOOL, sources, model_name(summary, source), task, _merged(filters), id_name="doc_id", plans_repeats=True)
    ids = run.ids
    check_due(source.name, len(ids), due)
    named = _NAME.fullmatch(source.stem)
    if named:
        run.key, run.batch = (run.model, task, named[2]), named[2]
    run.settings = _settings(summary, task)
    run.absent = [str(i) for i in range(due) if str(i) not in ids][: max(due - len(ids), 0)]
    run.part = _part(summary, task, run.ids)
    if summary.get("n-samples", {}).get(task, {}).get("effective") is None:
        run.notes.append(f"{source.name} has no results file beside it that says how many samples were due.")
    members = summary.get("group_subtasks") or {}
    run.task_groups = {text(group): list(_tasks_in(group, members)) for group in members if members[group]}
    _describe_metrics(run, summary, "" if len(filters) > 1 else f",{next(iter(filters))}")
    return run
