"""Logs of the UK AI Security Institute's Inspect, as .eval archives or as JSON."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from riskcert.errors import InputError
from riskcert.readers.logs.run import Run, Sample, check_due, digest, leaves, names_a_judge, scalars, text, unnamed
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
_WORDING = 5000  # characters, as many as a summary is sure to hold
_REMOVED = "<base64-data-removed>"  # an image, in a log written with --no-log-images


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


def _sample(record: dict[str, Any], cluster_field: str | None) -> Sample:
    scores: dict[str, str | None] = {}
    for scorer, score in (record.get("scores") or {}).items():
        value = score["value"]
        parts = {f"{scorer}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {scorer: value}
        scores |= {text(name): _GRADES.get(text(each), cell_text(each)) for name, each in parts.items()}
    id, metadata, asked, answers = text(record["id"]), record.get("metadata") or {}, _asked(record), _answers(record)
    question = _question(asked, answers)
    return Sample(
        id,
        scores,
        ({"input": question} if question else {}) | scalars(metadata),
        errored=bool(record.get("error") or record.get("invalidation")),
        question=question,
        wording=" ".join(part for part in asked if isinstance(part, str))[:_WORDING],
        answer=digest(answers),
        variant=id if _REMOVED in asked else None,
        context=digest([metadata, *(record.get(key) for key in ("files", "setup", "sandbox"))]),
        cluster=None if metadata.get(cluster_field) is None else digest(metadata[cluster_field]),
        usage={name: cell_text(record[name]) for name in ("total_time", "working_time") if name in record},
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
    dataset, config = header["eval"].get("dataset") or {}, header["eval"].get("config") or {}
    epochs = int(config.get("epochs") or 1)
    ids = list(dict.fromkeys([*map(text, dataset.get("sample_ids") or []), *(id for id, _ in sorted(present))]))
    due = int((header.get("results") or {}).get("total_samples") or 0) // epochs
    if not due and not dataset.get("sample_ids") and not config.get("sample_id"):
        limit, size = config.get("limit"), int(dataset.get("samples") or 0)
        due = len(range(size)[slice(*map(int, limit)) if isinstance(limit, list) else slice(int(limit or size))])
    check_due(name, len(present), max(due, len(ids)) * epochs)
    ids += unnamed(len(ids), due)
    return [id for id in ids for epoch in range(1, epochs + 1) if (id, epoch) not in present]


def _reported(header: dict[str, Any]) -> Iterator[tuple[str, float]]:
    for score in (header.get("results") or {}).get("scores") or []:
        name = score["name"] if score.get("scorer") in (None, score["name"]) else f"{score['scorer']}.{score['name']}"
        for metric in {"accuracy", "mean"} & (score.get("metrics") or {}).keys():
            if isinstance(mean := score["metrics"][metric]["value"], int | float):
                yield name, mean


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
    if void:
        run.notes.append(f"{source.name} marks some samples as invalidated. They count as errored.")
        run.misread.append("Samples that the log marks as invalidated were counted.")
    if status != "success":
        run.notes.append(f"{source.name}: the run's status is {status!r}, not 'success'.")
    reducers = (spec.get("config") or {}).get("epochs_reducer") or ["mean"]
    if reducers != ["mean"]:
        run.notes.append(f"{source.name}: epochs are averaged here, although the run reduced them by {reducers}.")
    else:
        run.reported = dict(_reported(header))
    return run


def _lacks_question(summary: dict[str, Any]) -> bool:
    """Whether the summary has shortened the question; or, as older ones do, left out its choices."""
    letters = [summary.get("target")] if not isinstance(summary.get("target"), list) else summary["target"]
    has_choices = bool(letters) and all(re.fullmatch("[A-Z]", text(letter)) for letter in letters)
    written = json.dumps([summary.get("input"), summary.get("target")])
    return (has_choices and not summary.get("choices")) or _SHORTENED.search(written) is not None


def read_archive(source: Source, archive: Archive) -> Run:
    def documents(names: list[str]) -> Iterator[Any]:
        if sum(archive.members[name].file_size for name in names) > limits.EXPANSION * source.size:
            archive.check_size(names)
        return (json_text.document(data, f"{source.name}: {name!r}") for name, data in archive.read(names))

    header = next(documents([next(name for name in _HEADERS if name in archive.members)]))
    whole = [name for name in archive.members if name.startswith("samples/") and name.endswith(".json")]
    if "summaries.json" not in archive.members:
        return read(source, header, documents(whole))

    # Transcripts can run to gigabytes, so a sample is opened only for what its summary may leave out: that it is void,
    # its full question, or how it differs from another. The first also shows whether a scorer calls a model.
    summaries = {
        f"samples/{summary['id']}_epoch_{summary.get('epoch', 1)}.json": summary
        for summary in next(documents(["summaries.json"]))
    }
    questions = {summary["id"]: _question(_asked(summary), _answers(summary)) for summary in summaries.values()}
    times = Counter(questions.values())
    every = header.get("invalidated") or _cluster_field(header)  # a summary shortens metadata too
    wanted = [
        name
        for position, (name, summary) in enumerate(summaries.items())
        if position == 0
        or every
        or _lacks_question(summary)
        or (questions[summary["id"]] and times[questions[summary["id"]]] > 1)
    ]
    wanted = [name for name in wanted if name in archive.members]
    opened, names = documents(wanted), set(wanted)
    return read(source, header, (next(opened) if name in names else each for name, each in summaries.items()))
