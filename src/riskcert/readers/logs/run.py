"""What the tools' logs have in common."""

import hashlib
import json
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from riskcert.errors import InputError
from riskcert.tables import json_table, limits
from riskcert.tables.column_names import JUDGE, plain
from riskcert.tables.json_table import cell_text
from riskcert.tables.sources import Source

# Stand where a score should be. Each is a word that `cells` counts as a gap.
ERRORED, ABSENT = "errored", "missing"
UNNAMED = "(unnamed "  # starts the id of an absent sample that the log only counts
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+>")  # in the text of a Python object, and new in each process
PLAIN = (str, int, float)  # the JSON values that could name something
in_order = json.JSONEncoder(sort_keys=True, check_circular=False).encode


@dataclass(slots=True)
class Sample:
    """One attempt at one example.

    Attributes
    ----------
    fields : what --groups, --by and --id-column may name.
    errored : whether the attempt failed or was declared void, whatever its scores.
    question : a digest of what was asked, equal in every run; None if the log does not hold it.
    wording, answer : the question's own text and a digest of its target, where the log sets them apart.
    variant : tells apart samples of one run that differ in something that `question` cannot cover, such as an image.
    context : a digest of what came with the question, and may or may not make it another one.
    cluster : the sample's cluster, if the log declares clusters.
    usage : time and cost. They are metrics only when asked for by name.
    """

    id: str
    scores: dict[str, str | None]
    fields: dict[str, str | None] = field(default_factory=dict)
    errored: bool = False
    question: str | None = None
    wording: str = ""
    answer: str = ""
    variant: str | None = None
    context: str | None = None
    cluster: str | None = None
    usage: dict[str, str | None] = field(default_factory=dict)

    def value(self, metric: str) -> str:
        value = self.scores.get(metric, self.usage.get(metric))
        return ERRORED if self.errored else ABSENT if value is None or value.lower() == "nan" else value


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
    id_name : what the tool calls a sample's id.
    clustered_by : the field by which the log says that samples are clustered.
    task_groups : the tasks in each group of tasks.
    absent : the ids of attempts that the log says were due, but does not hold.
    reported : the tool's own mean of each metric.
    higher_is_better : for each metric whose direction the log states.
    refused : metrics that are no mean of per-example values, with the reason.
    judged : metrics whose values a model gave.
    misread : what the first release got wrong in this log.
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
    clustered_by: str | None = None
    task_groups: dict[str, list[str]] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)
    reported: dict[str, float] = field(default_factory=dict)
    higher_is_better: dict[str, bool] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    judged: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    misread: list[str] = field(default_factory=list)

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


@dataclass
class Findings:
    """What reading some logs brought up. Problems are collected, so that one refusal can name them all.

    Attributes
    ----------
    first_release : whether a certificate of the first release is being redone, under the names that it used.
    misread : what that release got wrong in these logs.
    """

    first_release: bool = False
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    misread: list[str] = field(default_factory=list)

    def refuse_if_unsettled(self) -> None:
        problems = list(dict.fromkeys(self.problems))
        if len(problems) > 1:
            lines = [f"{number}. {problem}" for number, problem in enumerate(problems, start=1)]
            raise InputError("\n".join([f"{len(problems)} things need settling.", *lines]))
        if problems:
            raise InputError(problems[0])


def text(value: Any) -> str:
    return value if type(value) is str and value.isascii() else cell_text(value) or ""


def names_a_judge(name: str) -> bool:
    return JUDGE.search(plain(name)) is not None


def digest(value: Any) -> str:
    written = ADDRESS.sub(">", text(value) if isinstance(value, str) else in_order(value))
    return hashlib.sha256(written.encode()).hexdigest()[:32]


def scalars(record: Any) -> dict[str, str | None]:
    """The plain values of a record, which could name a group. A long one, such as a passage, ends in its digest."""
    return {
        text(key): written if len(written := text(value)) <= 500 else f"{written[:40]}... {digest(written)}"
        for key, value in (record.items() if isinstance(record, dict) else ())
        if isinstance(value, PLAIN)
    }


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
