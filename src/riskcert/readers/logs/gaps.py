"""The results that some runs lack, and what the user can do about them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from riskcert.data.metric import Metric
from riskcert.questions import Answer
from riskcert.readers.logs.examples import Example, Examples
from riskcert.readers.logs.run import ABSENT, Findings, Run, Sample
from riskcert.tables.cells import listed, shown

_FEW = 1 / 3  # Beyond this share, a bound that counts gaps as the worst value is mostly about the gaps.


@dataclass(frozen=True)
class Gaps:
    """An account of `count` gaps, among the `due` results of a candidate."""

    account: str
    candidate: str
    count: int
    due: int


def _kind_of_gap(sample: Sample, metric: str | None) -> str | None:
    """None if the sample has a result. Without a metric, only a gap that every metric has counts."""
    if sample.errored:
        return "errored"
    if metric is None:
        return "without a score" if set(map(sample.value, sample.scores)) <= {ABSENT} else None
    if metric in sample.ungraded:
        return "without a grade, since the grader failed"
    if sample.value(metric) != ABSENT:
        return None
    if sample.cached and metric in sample.usage:
        return f"without {shown(metric)}, since the answer came from a cache"
    return f"without {shown(metric)}"


def _gaps_in(run: Run, metric: str | None) -> list[tuple[str, str]]:
    """The id and the kind of each gap."""
    held = [(sample.id, _kind_of_gap(sample, metric)) for sample in run.samples]
    absent = "absent, since the run stopped early on seeing results" if run.skipped else "absent"
    return [(id, kind) for id, kind in held if kind] + [(id, absent) for id in run.absent]


def _account(run: Run, gaps: Sequence[tuple[str, str]]) -> str:
    kinds = Counter(kind for _, kind in gaps)
    counts = [f"{count:,} {'is' if count == 1 else 'are'} {kind}" for kind, count in kinds.items()]
    size = len(run.samples) + len(run.absent)
    return f"{run.file}: of the {size:,} samples of {shown(run.candidate)}, {' and '.join(counts)}"


def _within_runs(examples: Examples, metric: str | None, scoring: Metric, findings: Findings) -> list[Gaps]:
    due: Counter[str] = Counter()
    for run in examples:
        due[run.candidate] += len(run.samples) + len(run.absent)
    found = []
    for run in examples:
        if not run.ids:
            findings.add_problem(f"{run.file} has no samples of {shown(run.candidate)}. Log them, and run again.")
        gaps = _gaps_in(run, metric)
        if not gaps:
            continue
        if scoring.missing:
            findings.notes.append(f"{_account(run, gaps)}; they count as the worst value.")
        account = f"{_account(run, gaps)} (the first is {shown(gaps[0][0])})."
        is_usage = any(metric in sample.usage for sample in run.samples)
        if metric and run.metrics and metric not in run.metrics and not is_usage:
            account += f" It has only {listed(run.metrics)}: did you mean other tasks, or another --metric?"
        found.append(Gaps(account, run.candidate, len(gaps), due[run.candidate]))
    return found


def _between_candidates(examples: Examples) -> list[Gaps]:
    held: dict[str, set[Example]] = {}
    for run, own in examples.items():
        held.setdefault(run.candidate, set()).update(own.values())
    every = set[Example]().union(*held.values())
    found = []
    for candidate, own_examples in held.items():
        lacking = sorted(every - own_examples, key=lambda example: (example.task, example.id))
        if lacking:
            where = f" of {shown(lacking[0].task)}" if lacking[0].task else ""
            more = f", nor for {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
            example = f"the example {shown(lacking[0].id)}{where}"
            account = f"{shown(candidate)} has no result for {example}{more}, which others have."
            found.append(Gaps(account, candidate, len(lacking), len(every)))
    return found


def find_gaps(examples: Examples, metric: str | None, scoring: Metric, findings: Findings) -> list[Gaps]:
    """The gaps that have to be refused. Those that count as the worst value are noted instead."""
    found = _within_runs(examples, metric, scoring, findings) + _between_candidates(examples)
    return [] if scoring.missing else found


def _are_few(found: Sequence[Gaps]) -> bool:
    shares: dict[str, float] = {}
    for gaps in found:
        shares[gaps.candidate] = shares.get(gaps.candidate, 0) + gaps.count / gaps.due
    return sum(gaps.count for gaps in found) == 1 or max(shares.values()) <= _FEW


def refuse_gaps(found: Sequence[Gaps], findings: Findings) -> None:
    if not found:
        return
    sentences = [gaps.account for gaps in found[:3]]
    if len(found) > 3:
        sentences.append(f"There are gaps in {len(found) - 3:,} more places.")
    sentences.append("Leaving them out would flatter the candidate: run them again")
    seen = " ".join(sentences)
    if not _are_few(found):
        findings.add_problem(f"{seen}.")
        return
    worst = Answer("To count them as the worst value", {"missing": "worst"})
    findings.add_problem(f"{seen}, or count them as the worst value with --missing worst.", [worst])
