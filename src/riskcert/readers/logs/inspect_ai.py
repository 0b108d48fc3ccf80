"""Logs of the UK AI Security Institute's Inspect, as .eval archives or as JSON."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from riskcert.errors import InputError
from riskcert.readers.logs.run import (
    Figure,
    Part,
    Run,
    Sample,
    check_due,
    digest,
    fields_of,
    is_figure,
    leaves,
    names_a_judge,
    targets_of,
    text,
    unnamed,
)
from riskcert.tables import json_text, limits
from riskcert.tables.archives import Archive
from riskcert.tables.json_table import cell_text
from riskcert.tables.sources import Source

TOOL = "Inspect"
_HEADERS = ("header.json", "_journal/start.json")  # an unfinished log has only the second
_GRADES = {"C": "correct", "I": "incorrect", "P": "0.5", "N": "incorrect"}
_BY_RULE = re.compile(r"(inspect_ai/)?(match|includes|pattern|answer|exact|f1|choice|math)\d*")
_LIMITS = ("message_limit", "token_limit", "turn_limit", "time_limit", "working_limit", "cost_limit")
# What a summary has in place of a long text or of media.
_SHORTENED = re.compile(r'\(content truncated\)|"\((Image|Audio|Video|Data|Document)\)"')
_LEFT_OUT = "Key removed from summary"  # starts what a summary has in place of a large value of the metadata
_WORDING = 5000  # characters, as many as a summary is sure to hold
_REMOVED = "<base64-data-removed>"  # an image, in a log written with --no-log-images
_GRADER_FAILED = ("grader_failed", "scoring_failed")  # reasons for a score
_NO_GRADE = "Grade not found in model output"  # starts the explanation, in older releases of an "incorrect"
_MEANS = ("accuracy", "mean")
_SPREAD = re.compile(r"stderr|std|(^|_)(var|ci)($|_|\d)")  # metrics that are no score
# Signs, in a whole sample's bytes, of an edited score or a cached answer. A summary shows neither.
_EDITED_OR_CACHED = (re.compile(rb'"history":\s*\[\s*\{'), re.compile(rb'"cache":\s*"read"'))


def is_log(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("eval"), dict) and {"task", "model"} <= value["eval"].keys()


def is_archive(archive: Archive) -> bool:
    return any(name in archive.members for name in _HEADERS)


def _asked(record: dict[str, Any]) -> list[Any]:
    """The input's texts and media. A system prompt is part of the candidate, and messages have random ids."""
    messages, parts = record.get("input") or [], []
    for message in [{"content": messages}] if isinstance(messages, str) else messages:
        content = [] if message.get("role") == "system" else message.get("content") or []
        for part in [{"text": content}] if isinstance(content, str) else content:
            value = part.get("text", part.get(text(part.get("type"))))
            if isinstance(value, str) and value.startswith("attachment://"):
                value = (record.get("attachments") or {}).get(value.removeprefix("attachment://"), value)
            parts.append(value)
    return parts


def _system_prompts(record: dict[str, Any]) -> list[Any]:
    messages = record.get("input")
    if not isinstance(messages, list):
        return []
    return [message.get("content") for message in messages if message.get("role") == "system"]


def _answers(record: dict[str, Any]) -> list[Any]:
    """Choices may be shuffled, and the target is then another letter for the same question."""
    answers = record.get("choices") or record.get("target") or []
    return sorted(answers) if isinstance(answers, list) else [answers]


def _question(asked: list[Any], answers: list[Any]) -> str | None:
    return digest([asked, answers]) if any(asked) else None


def _cluster_field(header: dict[str, Any]) -> str | None:
    """The metadata by which a metric, as a rule stderr(cluster=...), clusters the samples."""

    def declared(value: Any) -> Iterator[str]:
        if isinstance(value, dict) and isinstance(value.get("cluster"), str):
            yield value["cluster"]
        for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            yield from declared(each)

    scorers = [*(header["eval"].get("scorers") or []), *((header.get("results") or {}).get("scores") or [])]
    return next(declared([header["eval"].get("metrics"), *(scorer.get("metrics") for scorer in scorers)]), None)


def _values(scorer: str, score: dict[str, Any]) -> dict[str, str | None]:
    """One metric, or one for each key of a dictionary."""
    value = score["value"]
    parts = {f"{scorer}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {scorer: value}
    return {text(name): _GRADES.get(text(each), cell_text(each)) for name, each in parts.items()}


def _grader_failed(score: dict[str, Any]) -> bool:
    return score.get("reason") in _GRADER_FAILED or text(score.get("explanation")).startswith(_NO_GRADE)


def _was_edited(score: dict[str, Any]) -> bool:
    """A history begins with the scorer's own value, unless the score itself was added by an edit."""
    history = score.get("history") or []
    if len(history) == 1:
        return bool(history[0].get("provenance")) or "UNCHANGED" in history[0].values()
    return bool(history) and history[0].get("value") != score["value"]


def _is_cached(record: dict[str, Any]) -> bool:
    return any(event.get("event") == "model" and event.get("cache") == "read" for event in record.get("events") or [])


def _sample(record: dict[str, Any], cluster_field: str | None) -> Sample:
    scores: dict[str, str | None] = {}
    ungraded: set[str] = set()
    edited: set[str] = set()
    for scorer, score in (record.get("scores") or {}).items():
        values = _values(scorer, score)
        scores |= values
        if _was_edited(score):
            edited.update(values)
        elif _grader_failed(score):
            ungraded.update(values)
    surroundings = [record.get(key) for key in ("files", "setup", "sandbox")]
    id, metadata, asked, answers = text(record["id"]), record.get("metadata") or {}, _asked(record), _answers(record)
    question = _question(asked, answers)
    return Sample(
        id,
        scores,
        ({"input": question} if question else {}) | fields_of(metadata),
        errored=bool(record.get("error") or record.get("invalidation")),
        question=question,
        wording=" ".join(part for part in asked if isinstance(part, str))[:_WORDING],
        answer=digest(answers),
        targets=targets_of(record.get("target")),
        variant=id if _REMOVED in asked else None,
        context=digest([metadata, _system_prompts(record), *surroundings]),
        cluster=None if metadata.get(cluster_field) is None else digest(metadata[cluster_field]),
        usage={name: cell_text(record[name]) for name in ("total_time", "working_time") if name in record},
        trial=int(record.get("epoch", 1)),
        cached=_is_cached(record),
        ungraded=frozenset(ungraded),
        edited=frozenset(edited),
    )


def _judges(record: dict[str, Any]) -> Iterator[str]:
    """The scorers that called a model on this sample."""
    yield from (
        name for name, score in (record.get("scores") or {}).items() if "grading" in (score.get("metadata") or ())
    )
    scorer = None
    for event in record.get("events") or []:
        if event.get("type") == "scorer" and event.get("event") in ("span_begin", "step"):
            scorer = event.get("name")
        elif event.get("event") == "model" and scorer:
            yield scorer


def _judged(header: dict[str, Any], metrics: list[str], judges: set[str]) -> set[str]:
    spec = header["eval"]
    judges = judges | {
        scorer["name"].rpartition("/")[2]
        for scorer in spec.get("scorers") or []
        if any(value and ("model" in key or names_a_judge(key)) for key, value in (scorer.get("options") or {}).items())
    }
    # Where a second model took part, only the built-in rules are known not to have asked it.
    graded = any(map(names_a_judge, spec.get("model_roles") or ()))
    graded |= len((header.get("stats") or {}).get("model_usage") or ()) > 1
    scorers = {metric: metric.partition(".")[0] for metric in metrics}
    return {m for m, s in scorers.items() if s in judges or names_a_judge(s) or (graded and not _BY_RULE.fullmatch(s))}


def _settings(header: dict[str, Any]) -> dict[str, Any]:
    spec, plan = header["eval"], header.get("plan") or {}
    steps = plan.get("steps") or []
    settings: dict[str, Any] = {}
    for part in (spec.get("task_args"), spec.get("model_generate_config"), plan.get("config"), spec.get("model_args")):
        for key, value in leaves(part):
            settings[key if settings.get(key, value) == value else f"model.{key}"] = value
    settings["solver"] = "+".join(text(step.get("solver")) for step in steps) or spec.get("solver")
    for number, step in enumerate(steps, start=1):
        for key, value in leaves(step.get("params"), f"{step.get('solver')}."):
            settings[f"{key}.{number}" if key in settings else key] = value
    others = {key: spec.get(key) for key in ("task_version", "solver_args", "model_roles", "model_base_url")}
    return settings | dict(leaves(others | {key: (spec.get("config") or {}).get(key) for key in _LIMITS}))


def _absent(header: dict[str, Any], present: set[tuple[str, int]], name: str) -> list[str]:
    """An id for each epoch of a sample that was due, and that the log does not hold."""
    dataset = header["eval"].get("dataset") or {}
    config = header["eval"].get("config") or {}
    epochs = int(config.get("epochs") or 1)
    planned_ids = [text(id) for id in dataset.get("sample_ids") or []]
    held_ids = [id for id, _ in sorted(present)]
    ids = list(dict.fromkeys(planned_ids + held_ids))
    due = _samples_due(header, dataset, config, epochs)
    check_due(name, len(present), max(due, len(ids)) * epochs)
    ids += unnamed(len(ids), due)
    return [id for id in ids for epoch in range(1, epochs + 1) if (id, epoch) not in present]


def _samples_due(header: dict[str, Any], dataset: dict[str, Any], config: dict[str, Any], epochs: int) -> int:
    """How many samples the header counts, without their epochs. It is 0 if the header only lists their ids."""
    results = header.get("results") or {}
    due = int(results.get("total_samples") or 0) // epochs
    lists_ids = dataset.get("sample_ids") or config.get("sample_id")
    if not due and not lists_ids:
        due = _rows_within(config.get("limit"), int(dataset.get("samples") or 0))
    shards = header["eval"].get("shards") or {}
    return max(due, int(shards.get("sample_count") or 0))


def _rows_within(limit: Any, size: int) -> int:
    """How many of a data set's rows a limit takes. It is a count, a list of a start and an end, or None."""
    taken = slice(*map(int, limit)) if isinstance(limit, list) else slice(int(limit or size))
    return len(range(size)[taken])


def _added(spec: dict[str, Any], ids: set[str]) -> int:
    """The header is written before the run, so a sample beyond its data set was made while results came in."""
    dataset = spec.get("dataset") or {}
    if dataset.get("sample_ids") is not None:
        return len(ids - set(map(text, dataset["sample_ids"])))
    return max(len(ids) - int(dataset.get("samples") or len(ids)), 0)


def _part(spec: dict[str, Any], due: int) -> Part | None:
    dataset, config = spec.get("dataset") or {}, spec.get("config") or {}
    size, limit = int(dataset.get("samples") or 0), config.get("limit")
    if due >= size:
        return None
    if not limit or config.get("sample_id"):
        return Part(None, size)
    if dataset.get("shuffled") or config.get("sample_shuffle"):
        return None
    return Part(int(limit[0]) if isinstance(limit, list) else 0, size)


def _figures(metrics: dict[str, Any], reducer: str) -> list[Figure]:
    """The figures that sum up a scorer: its means, or else whatever other score it states for all the samples."""
    figures = {}
    for name, metric in metrics.items():
        options = metric.get("params") or metric.get("options") or {}
        is_of_one_group = "group_key" in options and metric.get("name", name) != options.get("all_label", "all")
        if is_figure(metric["value"]) and not is_of_one_group and not _SPREAD.search(name):
            macro = text(options["group_key"]) if options.get("all") == "groups" else None
            figures[name] = Figure(metric["value"], reducer, macro)
    return [figures[name] for name in _MEANS if name in figures] or list(figures.values())


def _reducers(header: dict[str, Any]) -> list[str]:
    declared = (header["eval"].get("config") or {}).get("epochs_reducer") or []
    used = [score.get("reducer") for score in (header.get("results") or {}).get("scores") or []]
    return list(dict.fromkeys(text(name) for name in [*declared, *used] if name)) or ["mean"]


def _reported(header: dict[str, Any], headline_reducer: str) -> dict[str, list[Figure]]:
    reported: dict[str, list[Figure]] = {}
    for score in (header.get("results") or {}).get("scores") or []:
        name = score["name"] if score.get("scorer") in (None, score["name"]) else f"{score['scorer']}.{score['name']}"
        figures = _figures(score.get("metrics") or {}, text(score.get("reducer")) or headline_reducer)
        reported.setdefault(name, []).extend(figures)
    return reported


def _skipped(header: dict[str, Any]) -> int:
    stopping = (header.get("results") or {}).get("early_stopping") or {}
    return len(stopping.get("early_stops") or [])


def read(source: Source, header: dict[str, Any], records: Iterable[dict[str, Any]]) -> Run:
    spec, cluster_field, status = header["eval"], _cluster_field(header), header.get("status", "started")
    samples, judges, void = {}, set[str](), False
    for record in records:
        # A sample that was run again is logged again, and the later entry stands.
        samples[text(record["id"]), int(record.get("epoch", 1))] = _sample(record, cluster_field)
        judges.update(_judges(record))
        void |= bool(record.get("invalidation"))
    if header.get("invalidated") and not void:
        raise InputError(f"{source.name} says that some samples are void, but not which. Give the whole log.")
    run = Run(TOOL, [source], text(spec["model"]), text(spec["task"]), list(samples.values()))
    scores = sorted(repr((key, sorted(sample.scores.items()))) for key, sample in samples.items())
    run.key = (run.model, run.task, spec.get("run_id"), spec.get("task_id"), *scores)
    run.settings, run.clustered_by = _settings(header), cluster_field
    run.task_id, run.batch, run.started = text(spec.get("task_id")), text(spec.get("run_id")), text(spec.get("created"))
    run.finished = status == "success" and not void and bool(run.metrics)
    run.absent = _absent(header, set(samples), source.name)
    run.judged = _judged(header, run.metrics, judges)
    run.epochs = int((spec.get("config") or {}).get("epochs") or 1)
    run.plans_repeats = True
    run.reducers = _reducers(header)
    run.reported = _reported(header, run.reducers[0])
    run.skipped = _skipped(header)
    run.added = _added(spec, {sample.id for sample in run.samples})
    run.part = _part(spec, len(run.ids))
    run.shards = [text(shard["log"]) for shard in (spec.get("shards") or {}).get("ledger") or []]
    run.invalidated = void
    if void:
        run.notes.append(f"{source.name} marks some samples as invalidated. They count as errored.")
    if status != "success":
        run.notes.append(f"{source.name}: the run's status is {status!r}, not 'success'.")
    return run


def _lacks_question(summary: dict[str, Any]) -> bool:
    """Whether the summary has shortened the question; or, as older ones do, left out its choices."""
    letters = [summary.get("target")] if not isinstance(summary.get("target"), list) else summary["target"]
    has_choices = bool(letters) and all(re.fullmatch("[A-Z]", text(letter)) for letter in letters)
    written = json.dumps([summary.get("input"), summary.get("target")])
    return (has_choices and not summary.get("choices")) or _SHORTENED.search(written) is not None


def _lacks_metadata(summary: dict[str, Any]) -> bool:
    values = (summary.get("metadata") or {}).values()
    return any(isinstance(value, str) and value.startswith(_LEFT_OUT) for value in values)


def _contents(archive: Archive, names: list[str]) -> Iterator[tuple[str, bytes]]:
    if sum(archive.members[name].file_size for name in names) > limits.EXPANSION * archive.source.size:
        archive.check_size(names)
    return archive.read(names)


def _too_thin(summaries: dict[str, dict[str, Any]]) -> set[str]:
    """The samples whose summary lacks the full question, or what may tell it from another's or show its cluster."""
    questions = {summary["id"]: _question(_asked(summary), _answers(summary)) for summary in summaries.values()}
    times = Counter[str | None](filter(None, questions.values()))
    return {
        name
        for name, each in summaries.items()
        if _lacks_question(each) or _lacks_metadata(each) or times[questions[each["id"]]] > 1
    }


def read_archive(source: Source, archive: Archive, with_fields: bool) -> Run:
    """`with_fields` says that options name some of the metadata, which a summary shortens and respaces."""

    def parsed(name: str, content: bytes) -> Any:
        return json_text.document(content, f"{source.name}: {name!r}")

    header_name = next(name for name in _HEADERS if name in archive.members)
    header = parsed(*next(_contents(archive, [header_name])))
    if "summaries.json" not in archive.members:
        names = [name for name in archive.members if name.startswith("samples/") and name.endswith(".json")]
        return read(source, header, (parsed(*member) for member in _contents(archive, names)))

    summaries = {
        f"samples/{summary['id']}_epoch_{summary.get('epoch', 1)}.json": summary
        for summary in parsed(*next(_contents(archive, ["summaries.json"])))
    }
    # Transcripts can run to gigabytes, so a sample is parsed only for what its summary leaves out. The first also shows
    # whether a scorer calls a model.
    if with_fields or header.get("invalidated") or _cluster_field(header):
        wanted = set(summaries)
    else:
        wanted = _too_thin(summaries) | set(islice(summaries, 1))

    def records() -> Iterator[dict[str, Any]]:
        contents = _contents(archive, [name for name in summaries if name in archive.members])
        for name, summary in summaries.items():
            content = next(contents)[1] if name in archive.members else b""
            is_needed = name in wanted or any(sign.search(content) for sign in _EDITED_OR_CACHED)
            yield parsed(name, content) if content and is_needed else summary

    return read(source, header, records())
