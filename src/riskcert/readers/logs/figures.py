"""The tool's own figure as a check: the samples must give it, before gaps, merging or any option."""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal

from riskcert.errors import command_typed
from riskcert.questions import Answer
from riskcert.readers.logs.reducers import function_of, mean
from riskcert.readers.logs.run import Figure, Findings, Run, Sample, grouped, number
from riskcert.tables.cells import shown
from riskcert.tables.options import ReadOptions

_SAMPLES_MEAN = Answer("For the plain mean of the samples' scores", {"repeats": "mean"})


def _matches(ours: float, stated: float) -> bool:
    """To the printed precision. JSON drops trailing zeros, so 0.6 is taken for 0.60; and tools may sum in 32 bits."""
    decimals = max(-int(Decimal(repr(stated)).as_tuple().exponent), 2)
    return math.isclose(ours, stated, rel_tol=1e-6, abs_tol=0.5 * 10.0**-decimals + 1e-9)


def _figures_of(samples: Sequence[Sample], metric: str, reducer: str) -> Iterator[float]:
    """The mean over the ids of their reduced scores; and, for plain means, that over the attempts."""
    reduce = function_of(reducer) or mean
    epochs: dict[str, list[float]] = {}
    for sample in sorted(samples, key=lambda sample: sample.trial):
        value = number(sample.scores.get(metric))
        epochs.setdefault(sample.id, []).append(0 if math.isnan(value) else value)
    reduced = [value for value in map(reduce, epochs.values()) if not math.isnan(value)]
    if reduced:
        yield mean(reduced)
    if reduced and reducer == "mean":
        yield mean([value for values in epochs.values() for value in values])


def _as_tools_count(run: Run, metric: str, reducer: str) -> Iterator[float]:
    """The run's figure in each way that tools treat errors: as they were scored, left out, or as zeros."""
    scored = [sample for sample in run.samples if not math.isnan(number(sample.scores.get(metric)))]
    if scored:
        yield from _figures_of(scored, metric, reducer)
        yield from _figures_of([sample for sample in scored if not sample.errored], metric, reducer)
        yield from _figures_of(run.samples, metric, reducer)


def _unreproduced(run: Run, metric: str, reducer: str) -> tuple[Figure, float] | None:
    """The tool's figure and ours, if they differ by more than being a percentage.

    A log that was cut short cannot give its figure, and has gaps instead.
    """
    figures = [figure for figure in run.reported.get(metric, []) if figure.reducer == reducer]
    if not figures or len(run.absent) > run.skipped:
        return None
    if function_of(reducer) is None and run.epochs > 1:
        return None  # The task's own reducer is asked about in its own right.
    ours = []
    for value in _as_tools_count(run, metric, reducer):
        if any(_matches(value, figure.value) or _matches(100 * value, figure.value) for figure in figures):
            return None
        ours.append(value)
    return (figures[0], ours[0]) if ours else None


def _macro_answer(field: str) -> Answer:
    meaning = f"For a macro average, which weights each {field} equally"
    if command_typed() is None:
        return Answer(f"{meaning}; then select with macro={field!r}", {"by": field})
    return Answer(meaning, {"macro": field, "by": None})


def check_run(run: Run, metric: str, reducer: str, options: ReadOptions, findings: Findings) -> None:
    """Refuse a run whose samples do not give its figure, unless the options say which quantity is wanted."""
    difference = _unreproduced(run, metric, reducer)
    if difference is None:
        return
    figure, ours = difference
    seen = f"{run.file} states {figure.value:.6g} for {shown(metric)} of {shown(run.candidate)}"
    if figure.macro:
        seen += f", which weights each {shown(figure.macro)} equally. Weighted equally, its samples give {ours:.6g}."
    else:
        seen += f", but its samples give {ours:.6g}. The task has a metric of its own, or the log was changed."
    if options.repeats is not None or (figure.macro and figure.macro in (options.by, options.groups)):
        findings.notes.append(seen)
    elif figure.macro:
        findings.add_problem(seen, [_macro_answer(figure.macro), _SAMPLES_MEAN])
    else:
        findings.add_problem(seen, [_SAMPLES_MEAN])


def _check_group(group: str, runs: Sequence[Run], metric: str, options: ReadOptions, findings: Findings) -> None:
    """`runs` are those of one command on the tasks of the group."""
    stated = runs[0].group_figures[group, metric]
    means = [run.reported[metric][0].value for run in runs]
    sizes = [len(run.ids) for run in runs]
    pooled = sum(size * value for size, value in zip(sizes, means, strict=True)) / sum(sizes)
    if _matches(pooled, stated):
        return
    how = "weights its tasks equally" if _matches(mean(means), stated) else "weights its tasks in its own way"
    seen = (
        f"{runs[0].tool} states {stated:.6g} for the group {shown(group)} of {shown(runs[0].candidate)}, which {how}. "
        f"Pooled, its {sum(sizes):,} samples give {pooled:.6g}."
    )
    if options.pool_tasks or "task" in (options.by, options.groups):
        findings.notes.append(seen)
    else:
        findings.add_problem(
            seen, [_macro_answer("task"), Answer("To weight each sample equally", {"pool_tasks": True})]
        )


def check_groups(runs: Sequence[Run], metric: str, options: ReadOptions, findings: Findings) -> None:
    """A group of tasks that --task names is read as their mixture, so that must be the tool's figure for it."""
    for group in options.task:
        stating = [run for run in runs if (group, metric) in run.group_figures and metric in run.reported]
        members = [run for run in stating if run.task in run.task_groups[group]]
        for own in grouped(members, lambda run: run.sources[-1].path):
            if {run.task for run in own} == set(own[0].task_groups[group]):
                _check_group(group, own, metric, options, findings)
