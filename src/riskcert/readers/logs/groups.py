"""The group and the slice of each example in some logs."""

from collections.abc import Sequence

import polars as pl

from riskcert.readers.columns import is_pattern
from riskcert.readers.logs.examples import Example, Examples
from riskcert.readers.logs.run import Findings
from riskcert.readers.rows import part_of_id
from riskcert.tables.cells import listed, shown
from riskcert.tables.options import ReadOptions


def _labels(examples: Sequence[Example], given: str, option: str, findings: Findings) -> list[list[str]]:
    """Each example's values of a field, or of a pattern in its ids."""
    samples = [sample for each in examples for _, _, sample in each.seen if sample]
    names = list(dict.fromkeys(["task", *(name for sample in samples for name in sample.fields)]))
    matches = [given] if given in names else [name for name in names if name.casefold() == given.strip().casefold()]
    if matches == ["task"]:
        return [sorted({run.task for run, _, _ in each.seen}) for each in examples]
    if not matches and is_pattern(given):
        ids = list({id: None for each in examples for _, id, _ in each.seen})
        parts = dict(zip(ids, part_of_id(pl.Series(ids, dtype=pl.String), given, option), strict=True))
        return [sorted({parts[id] for _, id, _ in each.seen}) for each in examples]
    if not matches:
        findings.add_problem(
            f"{option} names {shown(given)}, but the samples have {listed(names, 20)}. For a part of the id, give a "
            "pattern such as '^(.*?)__'."
        )
        return [[""] for _ in examples]
    # Where runs disagree about one sample's field, the last one's stands.
    values = [{(r.task, id): s.fields.get(matches[0]) for r, id, s in each.seen if s and s.fields} for each in examples]
    return [sorted({value for value in each.values() if value and value.strip()}) for each in values]


def _clusters(examples: Sequence[Example], clustered: set[str]) -> list[list[str]]:
    """In a task that declares no clusters, each example is its own."""
    return [
        sorted({f"{run.task}: {sample.cluster}" for run, _, sample in each.seen if sample and sample.cluster})
        or ([] if each.task in clustered else [f"example {number}"])
        for number, each in enumerate(examples)
    ]


def _joined(labels: list[list[str]]) -> list[str]:
    """One label for each example. Groups that share a question depend on each other, and become one."""
    parents: dict[str, str] = {}

    def root(label: str) -> str:
        while parents.setdefault(label, label) != label:
            parents[label] = parents[parents[label]]
            label = parents[label]
        return label

    for first, *others in labels:
        for other in others:
            parents[root(other)] = root(first)
    return [root(each[0]) for each in labels]


def label_examples(found: Examples, options: ReadOptions, findings: Findings) -> None:
    """Give each example its group and slice, if it has any. Clusters that a log declares are groups."""
    examples = list(dict.fromkeys(example for own in found.values() for example in own.values()))
    clustered = {run.task: run.clustered_by for run in found if run.clustered_by}

    def complete(labels: list[list[str]], what: str) -> bool:
        if lacking := next((each for each, own in zip(examples, labels, strict=True) if not own), None):
            findings.add_problem(f"The sample {shown(lacking.id)} has no {what}. Give it one, or run it again.")
        return lacking is None

    if options.by is not None:
        labels = _labels(examples, options.by, "--by", findings)
        if complete(labels, shown(options.by)):
            for example, own in zip(examples, labels, strict=True):
                example.slice = " + ".join(own)  # no example may be in two slices
    if options.groups is not None:
        labels, what = _labels(examples, options.groups, "--groups", findings), shown(options.groups)
        if others := set(clustered.values()) - {options.groups}:
            findings.notes.append(f"--groups takes the place of the clusters that the log declares: {listed(others)}.")
    elif clustered:
        labels, what = _clusters(examples, set(clustered)), listed(sorted(set(clustered.values())))
    else:
        return
    if not complete(labels, f"{what}, so its group is unknown"):
        return
    groups = _joined(labels)
    if options.groups is None:
        if len(set(groups)) == len(examples):
            return
        findings.notes.append(f"The log declares that its samples are clustered by {what}, so the cluster is the unit.")
    for example, group in zip(examples, groups, strict=True):
        example.group = group
