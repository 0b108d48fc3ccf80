"""Which runs count, and which of them are one candidate. The order of the files never decides."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import Any

from riskcert.questions import Answer
from riskcert.readers.logs.run import ADDRESS, Findings, Run, digest, grouped, text
from riskcert.tables.cells import listed, shown

# Settings that say how a model was reached, not how it answered; and secrets, which must not end up in a name.
_NOT_SETTINGS = re.compile(
    r"(^|\.)(max_retries|\w*timeout|\w*_connections|num_concurrent|(max_)?batch(_size)?|cache\w*|device\w*|token)$"
    r"|api.?key|_token$|secret|password|credential|auth|header",
    re.IGNORECASE,
)
Label = Callable[[Run], str]
Settings = dict[Run, dict[str, str]]


def _settings(run: Run) -> dict[str, str]:
    def short(value: Any) -> str:
        written = text(value) if isinstance(value, str) else text(json.dumps(value, ensure_ascii=False))
        written = ADDRESS.sub(">", written)
        if "://" in written:  # an address may hold a password
            return digest(written)[:6]
        plain = " ".join(written.split())
        return written if plain == written and len(plain) <= 30 else f"{plain[:24]}...{digest(written)[:6]}"

    return {key: short(value) for key, value in run.settings.items() if not _NOT_SETTINGS.search(key)}


def _errors(run: Run) -> int:
    return sum(sample.errored for sample in run.samples)


def _progress(run: Run) -> tuple[str, bool, int, str]:
    return run.started, run.finished, len(run.samples) - _errors(run), run.sources[0].stem


def standing(runs: list[Run], findings: Findings) -> list[Run]:
    """Without copies, attempts that broke off and were retried, and the shards of a merged log."""
    copies = grouped(runs, lambda run: run.key or run)
    # Of two copies, one may have been marked void since.
    distinct = [min(each, key=lambda run: (run.finished, run.sources[0].stem)) for each in copies]
    if len(distinct) < len(runs):
        findings.notes.append("Copies of the same run were counted once.")
    replaced = []
    for attempts in grouped(distinct, lambda run: (run.model, run.task, run.task_id or run, digest(_settings(run)))):
        last = max(attempts, key=_progress)
        replaced += [run for run in attempts if run is not last and (not run.finished or _errors(run))]
    if replaced:
        findings.notes.append(f"Not used, since a retry replaced them: {listed(run.file for run in replaced)}.")
    return _without_shards([run for run in distinct if run not in replaced], findings)


def _without_shards(runs: list[Run], findings: Findings) -> list[Run]:
    merged = {(run.model, run.task, name) for run in runs for name in run.shards}
    shards = [run for run in runs if (run.model, run.task, PurePosixPath(run.sources[0].recorded).name) in merged]
    if shards:
        findings.notes.append(f"Not used, since a merged log holds their samples: {listed(r.file for r in shards)}.")
    return [run for run in runs if run not in shards]


def _tells_apart(label: Label, tasks: Sequence[list[Run]]) -> bool:
    """Whether runs that share a task and a label are only parts of one run, and one task has every label."""
    for runs in tasks:
        for alike in grouped(runs, label):
            ids = [run.ids for run in alike]
            if sum(map(len, ids)) > len(set[str]().union(*ids)) or len({digest(_settings(run)) for run in alike}) > 1:
                return False
    labels = [set(map(label, runs)) for runs in tasks]
    return set[str]().union(*labels) in labels


def _label(tasks: Sequence[list[Run]]) -> Label | None:
    """What tells one model's runs apart, alike in all its tasks: the settings that differ, or else the files."""
    settings = {run: _settings(run) for runs in tasks for run in runs}
    keys = _fewest_keys(settings, _varied_keys(settings, tasks), tasks)
    for place in [None, *_places(len(tasks))]:
        label = _label_by(settings, keys, place)
        if _tells_apart(label, tasks):
            return label
    return None


def _label_by(settings: Settings, keys: Sequence[str], place: Label | None = None) -> Label:
    """Labels such as "temperature=0.5, top_p=unset", perhaps followed by the run's place."""

    def label(run: Run) -> str:
        parts = [f"{key}={settings[run].get(key, 'unset')}" for key in keys]
        if place and place(run):
            parts.append(place(run))
        return ", ".join(parts)

    return label


def _varied_keys(settings: Settings, tasks: Sequence[list[Run]]) -> list[str]:
    """The settings that differ within a task, and of which one task has every value.

    The temperature may be such a setting, but not the prompt's template, which is another in each task.
    """
    varied = []
    for key in sorted(set[str]().union(*settings.values())):
        values_by_task = [{settings[run].get(key) for run in runs} for runs in tasks]
        every_value = set[str | None]().union(*values_by_task)
        if len(every_value) > 1 and every_value in values_by_task:
            varied.append(key)
    return varied


def _fewest_keys(settings: Settings, keys: list[str], tasks: Sequence[list[Run]]) -> list[str]:
    """Without the keys that tell no further runs apart. The longest are dropped first, to keep the names short."""

    def labels_in_each_task(keys: Sequence[str]) -> list[int]:
        label = _label_by(settings, keys)
        return [len(set(map(label, runs))) for runs in tasks]

    for key in sorted(keys, key=lambda key: (-len(key), key)):
        others = [other for other in keys if other != key]
        if labels_in_each_task(others) == labels_in_each_task(keys):
            keys = others
    return keys


def _places(n_tasks: int) -> list[Label]:
    """Ways to tell runs apart by where they come from, the best first."""

    def stem(run: Run) -> str:
        return run.sources[0].stem

    def folder(run: Run) -> str:
        return run.sources[0].path.parent.name

    def batch(run: Run) -> str:
        return run.batch

    def end_of_path(run: Run) -> str:
        return "/".join(run.sources[0].path.parts[-3:])

    # Each task has files of its own, so a file's name cannot label runs on several.
    return [stem, folder, batch, end_of_path] if n_tasks == 1 else [folder, batch]


def name_candidates(runs: list[Run], by_task: bool, findings: Findings) -> None:
    """Give each run its candidate. With `by_task`, each task is a candidate, or one for each model."""
    one_model = len({run.model for run in runs}) == 1
    for own in grouped(runs, lambda run: (run.model, run.task if by_task else "")):
        first = own[0]
        name = first.model if not by_task else first.task if one_model else f"{first.model} / {first.task}"
        label = _label(grouped(own, lambda run: run.task))
        if label is None:
            findings.add_problem(
                f"{shown(name)} has several runs on a task, and neither their settings nor their folders show which "
                "belong together across the tasks. Put each candidate's logs in a folder of its own."
            )
        for run in own:
            run.candidate = f"{name} ({label(run)})" if label and label(run) else name
        names = dict.fromkeys(run.candidate for run in own)
        if len(names) > 1:
            findings.notes.append(f"The runs of {shown(name)} are {len(names):,} candidates, named by what differs.")


def chosen_candidates(runs: list[Run], wanted: Sequence[str], findings: Findings) -> list[Run]:
    """The runs of the candidates that --candidates names, or all."""
    names = list(dict.fromkeys(run.candidate for run in runs))
    unknown = [name for name in wanted if name not in names]
    if unknown:
        findings.add_problem(
            f"--candidates names {shown(unknown[0])}, but the logs have {listed(names, 30)}.",
            [Answer("To use them all", {"candidates": None})],
        )
    if unknown or not wanted:
        return runs
    others = [name for name in names if name not in wanted]
    if others:
        findings.notes.append(
            f"Not used, since --candidates leaves them out: {listed(others)}. If they were compared too, count them "
            "in --candidates-tried."
        )
    return [run for run in runs if run.candidate in wanted]
