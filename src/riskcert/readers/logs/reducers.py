"""What a sample's epochs count as: what the log declares, unless --repeats says otherwise."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from riskcert.questions import Answer
from riskcert.readers.logs.run import Findings, Run, Sample, number
from riskcert.readers.repeats import chance_of_only
from riskcert.tables.cells import listed, shown

Reduce = Callable[[Sequence[float]], float]


def _passes(values: Sequence[float]) -> int:
    return sum(value >= 1 for value in values)


def _at_least(k: int, values: Sequence[float]) -> float:
    return float(_passes(values) >= k)


def _any_of(k: int, values: Sequence[float]) -> float:
    if len(values) < k:
        return math.nan
    failures = len(values) - _passes(values)
    return 1 - chance_of_only(failures, len(values), k)


def _all_of(k: int, values: Sequence[float]) -> float:
    if len(values) < k:
        return math.nan
    return chance_of_only(_passes(values), len(values), k)


def _majority(values: Sequence[float]) -> float:
    value, votes = Counter(values).most_common(1)[0]
    return value if 2 * votes > len(values) else math.nan


def mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


# Inspect's reducers. Of several modes, it takes the earliest, as `statistics.mode` does.
_PLAIN: dict[str, Reduce] = {
    "mean": mean,
    "median": statistics.median,
    "mode": statistics.mode,
    "majority": _majority,
    "max": max,
    "min": min,
}
_WITH_K = {"at_least": _at_least, "pass_at": _any_of, "pass_k": _all_of}
_NUMBERED = re.compile(r"(at_least|pass_at|pass_k)_([1-9]\d{0,5})")
_PASS_RULE = re.compile(r"pass(@|\^|_at_|_k_)([1-9]\d{0,5})")  # as --repeats or Inspect spells it


def function_of(reducer: str) -> Reduce | None:
    """None if the reducer is the task's own."""
    numbered = _NUMBERED.fullmatch(reducer)
    if numbered:
        return partial(_WITH_K[numbered[1]], int(numbered[2]))
    return _PLAIN.get(reducer)


def split_reducer(asked: str | None, runs: Sequence[Run]) -> tuple[str | None, str | None]:
    """The metric and the reducer, since a metric such as "match,max" chooses among the reducers of a log."""
    metric, _, reducer = (asked or "").rpartition(",")
    if metric and all(reducer in run.reducers and len(run.reducers) > 1 for run in runs):
        return metric, reducer
    return asked, None


def gives_the_mean(run: Run, reducer: str, metric: str) -> bool:
    """Whether each sample's reduced value is the mean of its epochs, in this run."""
    reduce = function_of(reducer)
    if reduce is None:
        return run.epochs == 1
    for samples in run.attempts().values():
        values = [number(sample.value(metric)) for sample in samples]
        if not any(map(math.isnan, values)) and not math.isclose(reduce(values), mean(values), abs_tol=1e-12):
            return False
    return True


@dataclass(frozen=True)
class Rule:
    """One quantity that a reducer makes of a sample's epochs.

    Attributes
    ----------
    name : as a claim states it. It has the number of epochs, if the quantity depends on that.
    reducer : as the log names it.
    """

    name: str
    reducer: str


MEAN = Rule("mean", "mean")


def _rule_of(run: Run, reducer: str, metric: str) -> Rule:
    may_be_mean = run.epochs == 1 or reducer in ("pass_at_1", "pass_k_1")
    if reducer == "mean" or (may_be_mean and gives_the_mean(run, reducer, metric)):
        return MEAN
    passing = _PASS_RULE.fullmatch(reducer)
    if passing:
        return Rule(f"pass{'@' if passing[1] == '_at_' else '^'}{passing[2]}", reducer)
    return Rule(f"{reducer} of {run.epochs} epochs", reducer)


def _answers(runs: Sequence[Run]) -> list[Answer]:
    epochs = min(run.epochs for run in runs)
    answers = [Answer("For the mean result of one try", {"repeats": "mean"})]
    if epochs > 1:
        answers.append(Answer(f"For whether any of {epochs} tries passes", {"repeats": f"pass@{epochs}"}))
        answers.append(Answer(f"For whether all of {epochs} tries pass", {"repeats": f"pass^{epochs}"}))
    return answers


def declared_rule(runs: Sequence[Run], metric: str, chosen: str | None, findings: Findings) -> Rule:
    """The rule that all the runs declare: the `chosen` reducer, or else their first."""
    rules = {run: _rule_of(run, chosen or run.reducers[0], metric) for run in runs}
    names = list(dict.fromkeys(rule.name for rule in rules.values()))
    if len(names) > 1:
        seen = f"The logs reduce a sample's epochs in different ways: {listed(names)}. Choose one with --repeats."
        findings.add_problem(seen, _answers(runs))
        return MEAN
    first = runs[0]
    rule = rules[first]
    if function_of(rule.reducer) is None:
        seen = f"{first.file} reduces epochs by {shown(rule.reducer)}, which is not built into {first.tool}."
        findings.add_problem(f"{seen} Choose a rule with --repeats.", _answers(runs))
        return MEAN
    if rule != MEAN:
        findings.notes.append(f"A sample's epochs are reduced by {shown(rule.reducer)}, as the log declares.")
    if chosen is None and len(first.reducers) > 1:
        others = listed(f"{metric},{reducer}" for reducer in first.reducers[1:])
        findings.notes.append(f"The log has other reducers too, which --metric can name: {others}.")
    return rule


def keep_first_epochs(run: Run, rule: Rule, repeats: str | None, findings: Findings) -> None:
    """For a run that stopped early. Later epochs were run or not according to results, so they would bias the mean."""
    passing = _PASS_RULE.fullmatch(repeats or rule.reducer)
    if passing:
        needed = min(int(passing[2]), run.epochs)
    elif rule == MEAN:
        needed = 1
    else:
        needed = run.epochs
    ids = list(dict.fromkeys([*(sample.id for sample in run.samples), *run.absent]))
    run.samples = [sample for sample in run.samples if sample.trial <= needed]
    held = Counter(sample.id for sample in run.samples)
    # Under --repeats, the table itself counts a trial that was not run against the claim.
    due = 1 if repeats else needed
    run.absent = [id for id in ids for _ in range(due - held[id])]
    used = "first epoch is" if needed == 1 else f"first {needed} epochs are"
    findings.notes.append(f"{run.file} stopped early on seeing results, so only each sample's {used} used.")


def _reduced(samples: list[Sample], metric: str, reduce: Reduce) -> Sample:
    values = [number(sample.value(metric)) for sample in samples]
    for sample, value in zip(samples, values, strict=True):
        if math.isnan(value):
            return sample  # The tool would leave this epoch out, which could flatter the candidate.
    return replace(samples[0], scores={metric: repr(reduce(values))})


def reduce_epochs(run: Run, metric: str, rule: Rule) -> None:
    """Leave one sample for each id, with the reduced score. It is a gap if any of its epochs is."""
    reduce = function_of(rule.reducer)
    assert reduce is not None
    incomplete = dict.fromkeys(run.absent)
    attempts = run.attempts()
    run.samples = [
        replace(samples[0], scores={}) if id in incomplete else _reduced(samples, metric, reduce)
        for id, samples in attempts.items()
    ]
    run.absent = [id for id in incomplete if id not in attempts]


def can_give_fractions(rule: Rule, runs: Sequence[Run]) -> bool:
    """Whether epochs that are each 0 or 1 can be reduced to a value in between."""
    passing = _PASS_RULE.fullmatch(rule.reducer)
    if passing:
        return any(run.epochs > int(passing[2]) for run in runs)
    return rule.reducer == "median" and any(run.epochs % 2 == 0 for run in runs)
