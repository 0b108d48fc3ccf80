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
    names = _field_names(examples)
    matches = _fields_called(given, names)
    if matches == ["task"]:
        return [_tasks(example) for example in examples]
    if matches:
        return [_field_values(example, matches[0]) for example in examples]
    if is_pattern(given):
        return _parts_of_ids(examples, given, option)
    findings.add_problem(
        f"{option} names {shown(given)}, but the samples have {listed(names, 20)}. For a part of the id, give a "
        "pattern such as '^(.*?)__'."
    )
    return [[""] for _ in examples]


def _field_names(examples: Sequence[Example]) -> list[str]:
    samples = [sample for example in examples for _, _, sample in example.seen if sample]
    names = (name for sample in samples for name in sample.fields)
    return list(dict.fromkeys(["task", *names]))


def _fields_called(given: str, names: Sequence[str]) -> list[str]:
    """The field with exactly this name, or else those that differ from it only in case."""
    if given in names:
        return [given]
    return [name for name in names if name.casefold() == given.strip().casefold()]


def _tasks(example: Example) -> list[str]:
    return sorted({run.task for run, _, _ in example.seen})


def _field_values(example: Example, name: str) -> list[str]:
    """Where runs disagree about one sample's field, the last one's value stands."""
    by_sample = {}
    for run, id, sample in example.seen:
        if sample and sample.fields:
            by_sample[run.task, id] = sample.fields.get(name)
    return sorted({value for value in by_sample.values() if value and value.strip()})


def _parts_of_ids(examples: Sequence[Example], pattern: str, option: str) -> list[list[str]]:
    ids = list({id: None for example in examples for _, id, _ in example.seen})
    parts = part_of_id(pl.Series(ids, dtype=pl.String), pattern, option)
    part_of = dict(zip(ids, parts, strict=True))
    return [sorted({part_of[id] for _, id, _ in example.seen}) for example in examples]


def _clusters(examples: Sequence[Example], clustered: set[str]) -> list[list[str]]:
    """In a task that declares no clusters, each example is its own."""
    return [
        sorted({f"{run.task}: {sample.cluster}" for run, _, sample in each.seen if sample and sample.cluster})
        or ([] if each.task in clustered else [f"example {number}"])
        for number, each in enumerate(examples)
    ]


def _joined(labels: list[list[str]]) -> list[str]:
    """One label for each example. Groups that share a question depend on each other, and become one."""
    firsts = [own[0] for own in labels]
    links = [(own[0], other) for own in labels for other in own[1:]]
    if not links:
        return firsts
    # This import takes a tenth of a second, and most logs have no groups to join.
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(label for own in labels for label in own)
    # The names show in messages, so they must not depend on which member SciPy takes for a set's root.
    name_of_root = {label: label for label in groups}
    for first, other in links:
        name = name_of_root[groups[first]]
        groups.merge(first, other)
        name_of_root[groups[first]] = name
    return [name_of_root[groups[first]] for first in firsts]


def label_examples(found: Examples, options: ReadOptions, findings: Findings) -> None:
    """Give each example its group and slice, if it has any. Clusters that a log declares are groups."""
    examples = list(dict.fromkeys(example for own in found.values() for example in own.values()))
    cluster_fields = {run.task: run.clustered_by for run in found if run.clustered_by}
    if options.by is not None:
        _assign_slices(examples, options.by, findings)
    if options.groups is not None:
        _assign_stated_groups(examples, options.groups, cluster_fields, findings)
    elif cluster_fields:
        _assign_clusters(examples, cluster_fields, findings)


def _assign_slices(examples: Sequence[Example], by: str, findings: Findings) -> None:
    labels = _labels(examples, by, "--by", findings)
    if not _all_have_labels(examples, labels, shown(by), findings):
        return
    for example, own in zip(examples, labels, strict=True):
        # No example may be in two slices, so several labels make a slice of their own.
        example.slice = " + ".join(own)


def _assign_stated_groups(
    examples: Sequence[Example], given: str, cluster_fields: dict[str, str], findings: Findings
) -> None:
    labels = _labels(examples, given, "--groups", findings)
    overruled = set(cluster_fields.values()) - {given}
    if overruled:
        findings.notes.append(f"--groups takes the place of the clusters that the log declares: {listed(overruled)}.")
    if _all_have_labels(examples, labels, f"{shown(given)}, so its group is unknown", findings):
        _assign_groups(examples, _joined(labels))


def _assign_clusters(examples: Sequence[Example], cluster_fields: dict[str, str], findings: Findings) -> None:
    """`cluster_fields` has the field that names the clusters, for each task that declares any."""
    labels = _clusters(examples, set(cluster_fields))
    fields = listed(sorted(set(cluster_fields.values())))
    if not _all_have_labels(examples, labels, f"{fields}, so its group is unknown", findings):
        return
    groups = _joined(labels)
    if len(set(groups)) == len(examples):
        return
    findings.notes.append(f"The log declares that its samples are clustered by {fields}, so the cluster is the unit.")
    _assign_groups(examples, groups)


def _assign_groups(examples: Sequence[Example], groups: Sequence[str]) -> None:
    for example, group in zip(examples, groups, strict=True):
        example.group = group


def _all_have_labels(examples: Sequence[Example], labels: list[list[str]], what: str, findings: Findings) -> bool:
    """The first example that has none becomes a problem in the findings."""
    for example, own in zip(examples, labels, strict=True):
        if not own:
            findings.add_problem(f"The sample {shown(example.id)} has no {what}. Give it one, or run it again.")
            return False
    return True
