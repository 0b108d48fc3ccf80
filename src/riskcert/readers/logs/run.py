"""What the tools' logs have in common."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from riskcert.data.groups import TRUTHS
from riskcert.errors import InputError
from riskcert.questions import Answer, Question
from riskcert.tables import json_table, limits
from riskcert.tables.cells import VERDICTS
from riskcert.tables.column_names import JUDGE, plain
from riskcert.tables.json_table import cell_text
from riskcert.tables.sources import Source

# Stand where a score should be. Each is a word that `cells` counts as a gap.
ERRORED, ABSENT = "errored", "missing"
UNNAMED = "(unnamed "  # starts the id of an absent sample that the log only counts
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+>")  # in the text of a Python object, and new in each process
PLAIN = (str, int, float)  # the JSON values that could name something
_LABELS = (*PLAIN, list)
in_order = json.JSONEncoder(sort_keys=True, check_circular=False).encode


@dataclass(slots=True)
class Sample:
    """One attempt at one example.

    Attributes
    ----------
    fields : what --groups, --by, --id-column and --ignore may name.
    targets : the right answers, as `fields` would hold them.
    errored : whether the attempt failed or was declared void, whatever its scores.
    question : a digest of what was asked, equal in every run; None if the log does not hold it.
    wording, answer : the question's own text and a digest of its target, where the log sets them apart.
    variant : tells apart samples of one run that differ in something that `question` cannot cover, such as an image.
    context : a digest of what came with the question, and may or may not make it another one.
    cluster : the sample's cluster, if the log declares clusters.
    usage : time and cost. They are metrics only when asked for by name.
    trial : orders the attempts at one example as they were planned, whenever each one ended.
    cached : whether an answer came from a cache. Its time and cost then say nothing of a new answer, and are gaps.
    ungraded : the metrics whose grader failed. They are gaps, whatever score the tool put in their place.
    edited : the metrics whose score was changed after the run.
    """

    id: str
    scores: dict[str, str | None]
    fields: dict[str, str | None] = field(default_factory=dict)
    errored: bool = False
    question: str | None = None
    wording: str = ""
    answer: str = ""
    targets: tuple[str, ...] = ()
    variant: str | None = None
    context: str | None = None
    cluster: str | None = None
    usage: dict[str, str | None] = field(default_factory=dict)
    trial: int = 0
    cached: bool = False
    ungraded: frozenset[str] = frozenset()
    edited: frozenset[str] = frozenset()

    def value(self, metric: str) -> str:
        if self.errored or metric in self.ungraded:
            return ERRORED
        value = self.scores.get(metric)
        if value is None and not self.cached:
            value = self.usage.get(metric)
        return ABSENT if value is None or value.lower() == "nan" else value


@dataclass(frozen=True)
class Figure:
    """A score that the tool itself states.

    Attributes
    ----------
    reducer : how the tool made one value of a sample's epochs.
    macro : the field over whose values the tool took an unweighted mean, if it did.
    """

    value: float
    reducer: str = "mean"
    macro: str | None = None


@dataclass(frozen=True)
class Part:
    """Says that a run took only a part of its data set, and that the tool did not draw that part at random.

    Attributes
    ----------
    start : the position, from 0, at which a stretch of rows begins; None if the samples were picked one by one.
    size : of the whole data set, if the log states it.
    """

    start: int | None
    size: int | None


@dataclass(eq=False)
class Run:
    """One model with one set of settings on one task.

    Attributes
    ----------
    sources : the files that it was read from, the log itself first.
    candidate : its name in the table, once runs have been told apart.
    settings : whatever may change the model's answers.
    key : equal for two copies of the same run.
    task_id : equal for a run and its retries.
    finished, started : whether the run came to a sound end, and when it began.
    batch : equal for the tasks that one command ran.
    id_name, question_name : what --id-column calls a sample's id, and what was asked.
    clustered_by : the field by which the log says that samples are clustered.
    task_groups : the tasks in each group of tasks.
    absent : the ids of attempts that the log says were due, but does not hold.
    reported : the tool's own figures for each metric.
    group_figures : the tool's own figure for each group of tasks and metric.
    epochs, reducers : how often each sample was due, and how the tool reduced the results; the first is its headline.
    plans_repeats : whether the tool fixes beforehand how often each sample is run.
    skipped : how many of the absent attempts the tool left out on seeing earlier results.
    added : how many samples were added while the run went on.
    invalidated : whether the log marks some samples as void.
    shards : the names of the logs that were merged into this one.
    higher_is_better : for each metric whose direction the log states.
    refused : metrics that are no mean of per-example values, with the reason.
    judged : metrics whose values a model gave.
    """

    tool: str
    sources: list[Source]
    model: str
    task: str
    samples: list[Sample]
    candidate: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    key: Any = None
    task_id: str | None = None
    finished: bool = True
    started: str = ""
    batch: str = ""
    id_name: str = "id"
    question_name: str = "input"
    clustered_by: str | None = None
    task_groups: dict[str, list[str]] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)
    part: Part | None = None
    reported: dict[str, list[Figure]] = field(default_factory=dict)
    group_figures: dict[tuple[str, str], float] = field(default_factory=dict)
    epochs: int = 1
    reducers: list[str] = field(default_factory=lambda: ["mean"])
    plans_repeats: bool = False
    skipped: int = 0
    added: int = 0
    invalidated: bool = False
    shards: list[str] = field(default_factory=list)
    higher_is_better: dict[str, bool] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    judged: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    @property
    def file(self) -> str:
        return self.sources[0].name

    @cached_property
    def metrics(self) -> list[str]:
        return list({metric: None for sample in self.samples for metric in sample.scores})

    @property
    def ids(self) -> set[str]:
        """Those of the samples that were due."""
        return {sample.id for sample in self.samples} | set(self.absent)

    def attempts(self) -> dict[str, list[Sample]]:
        """The samples of each id, in the order of their trials."""
        found: dict[str, list[Sample]] = {sample.id: [] for sample in self.samples}
        for sample in sorted(self.samples, key=lambda sample: sample.trial):
            found[sample.id].append(sample)
        return found


@dataclass
class Findings:
    """What reading some logs brought up. Problems are collected, so that one refusal can name them all."""

    problems: dict[str, Sequence[Answer]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add_problem(self, seen: str, answers: Sequence[Answer] = ()) -> None:
        self.problems.setdefault(seen, answers)

    def refuse_if_unsettled(self) -> None:
        """The answers on offer are the first problem's, since settling it may change the others."""
        if not self.problems:
            return
        seen, answers = next(iter(self.problems.items()))
        if len(self.problems) > 1:
            lines = [f"{number}. {problem}" for number, problem in enumerate(self.problems, start=1)]
            seen = "\n".join([f"{len(lines)} things need settling.", *lines])
        raise Question(seen, answers) if answers else InputError(seen)


@lru_cache(1024)
def number(value: str | None) -> float:
    """What a score counts as; NaN if it is a gap or no number."""
    word = (value or "").lower()
    try:
        return float(TRUTHS.get(word, VERDICTS.get(word, word)))
    except ValueError:
        return math.nan


def is_figure(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def text(value: Any) -> str:
    return value if type(value) is str and value.isascii() else cell_text(value) or ""


def names_a_judge(name: str) -> bool:
    return JUDGE.search(plain(name)) is not None


def digest(value: Any) -> str:
    written = ADDRESS.sub(">", text(value) if isinstance(value, str) else in_order(value))
    return hashlib.sha256(written.encode()).hexdigest()[:32]


def short_label(value: Any) -> str:
    """A long value, such as a passage, ends in its digest."""
    written = text(value)
    return written if len(written) <= 500 else f"{written[:40]}... {digest(written)}"


def fields_of(record: Any) -> dict[str, str | None]:
    """The plain values and the lists of a record, which could name a group."""
    items = record.items() if isinstance(record, dict) else ()
    return {text(key): short_label(value) for key, value in items if isinstance(value, _LABELS)}


def targets_of(target: Any) -> tuple[str, ...]:
    """A list may stand in a field whole, or by one of its items."""
    forms = [target, *target] if isinstance(target, list) else [target]
    return tuple(short_label(form).strip() for form in forms if isinstance(form, _LABELS))


def leaves(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The values in nested objects that are set, under names such as generation_kwargs.temperature."""
    found = json_table.leaves(record, prefix) if isinstance(record, dict) else ()
    return ((text(key), value) for key, value in found if value is not None)


def grouped(runs: Iterable[Run], key: Callable[[Run], Hashable]) -> list[list[Run]]:
    groups: dict[Hashable, list[Run]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return list(groups.values())


def check_due(name: str, held: int, due: int) -> None:
    if due > limits.ABSENT_SAMPLES + held:
        raise InputError(f"{name} has {held:,} of {due:,} samples. Give the whole log.")


def unnamed(named: int, due: int) -> list[str]:
    return [f"{UNNAMED}{number})" for number in range(named + 1, due + 1)]
