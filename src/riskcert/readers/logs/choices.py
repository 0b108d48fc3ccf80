"""What the user has to settle about some runs: the tasks and the metric."""

from collections.abc import Sequence

from riskcert.data.metric import Metric
from riskcert.questions import Answer
from riskcert.readers.doubts import MOST_OFFERED
from riskcert.readers.logs.examples import share_questions
from riskcert.readers.logs.run import Findings, Run
from riskcert.tables.cells import VERDICTS, exact_number, listed, shown
from riskcert.tables.options import ReadOptions


def _tasks(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(run.task for run in runs))


def _task_groups(runs: Sequence[Run]) -> dict[str, list[str]]:
    return {group: members for run in runs for group, members in run.task_groups.items()}


def _on_offer(runs: Sequence[Run]) -> str:
    """All that --task can name, for a message."""
    tasks = listed(_tasks(runs), 30)
    groups = _task_groups(runs)
    return f"{tasks}, and the groups {listed(groups, 30)}" if groups else tasks


def _ask_for_tasks(runs: list[Run], findings: Findings) -> None:
    groups = _task_groups(runs)
    largest_first = sorted(groups, key=lambda group: -len(groups[group]))
    offered = [*largest_first, *_tasks(runs)][:MOST_OFFERED]
    answers = [Answer(f"For {shown(name)}", {"task": [name]}) for name in offered]
    answers.append(Answer("For their mixture", {"pool_tasks": True}))
    seen = f"The logs have several tasks: {_on_offer(runs)}. Choose one with --task, or pool them with --pool-tasks."
    if share_questions(runs):
        seen += " They ask the same questions: to choose among them, as among prompts, say --candidate-column task."
        answers.insert(0, Answer("If the tasks are the candidates", {"candidate_column": ["task"]}))
    findings.add_problem(seen, answers)


def _tasks_called(name: str, tasks: Sequence[str], groups: dict[str, list[str]]) -> list[str]:
    """A name stands for a task, for the last part of just one task's name, or for a group of tasks."""
    if name in tasks:
        return [name]
    by_last_part = [task for task in tasks if task.rpartition("/")[2] == name]
    if len(by_last_part) == 1:
        return by_last_part
    return groups.get(name, [])


def _runs_on_stated_tasks(runs: list[Run], stated: Sequence[str], findings: Findings) -> list[Run] | None:
    tasks = _tasks(runs)
    groups = _task_groups(runs)
    wanted = []
    for name in stated:
        members = _tasks_called(name, tasks, groups)
        if not members:
            findings.add_problem(f"--task names {shown(name)}, but the logs have {_on_offer(runs)}.")
            return None
        lacking = [task for task in members if task not in tasks]
        if lacking:
            findings.add_problem(f"The group {shown(name)} has no samples of {listed(lacking)}. Give their logs too.")
        wanted += members
    return [run for run in runs if run.task in wanted]


def chosen_tasks(runs: list[Run], options: ReadOptions, findings: Findings) -> list[Run] | None:
    """The runs on the tasks that are wanted; None if it is not clear which those are."""
    if options.task:
        return _runs_on_stated_tasks(runs, options.task, findings)
    wants_all = options.pool_tasks or "task" in (options.by, options.groups, *options.candidate_column)
    if len(_tasks(runs)) > 1 and not wants_all:
        _ask_for_tasks(runs, findings)
        return None
    return list(runs)


def _score_is_pass(runs: Sequence[Run]) -> bool:
    samples = [sample for run in runs for sample in run.samples if not sample.errored]
    pairs = {(sample.scores.get("pass"), sample.scores.get("score") or "") for sample in samples}
    return all(exact_number(score, None) == {"pass": 1, "fail": 0}.get(passed or "", -1) for passed, score in pairs)


def _unfit(run: Run, metric: str, scoring: Metric) -> str | None:
    if metric in run.refused:
        return (
            f"{run.file}: {shown(metric)} cannot be certified, as {run.refused[metric]}. Choose a mean of per-example "
            "values, such as acc or exact_match, with --metric."
        )
    values = dict.fromkeys(sample.value(metric) for sample in run.samples)
    higher = run.higher_is_better.get(metric, not VERDICTS.keys().isdisjoint(values) or scoring.higher_is_better)
    if higher != scoring.higher_is_better:
        better, flag = ("higher", "--scores") if higher else ("lower", "--losses")
        return f"{run.file} says that {better} is better for {shown(metric)}. Use {flag}."
    low, high = scoring.value_range
    if scoring.threshold is not None:
        return None
    for value in values:
        number = None if "%" in value else exact_number(value, None)
        if number is not None and not low <= float(number) <= high:
            return (
                f"{run.file} has {value} for {shown(metric)}, outside the range {low:g} to {high:g}. State the range "
                "that values can take with --value-range LOW HIGH."
            )
    return None


def chosen_metric(runs: Sequence[Run], asked: str | None, scoring: Metric, findings: Findings) -> str | None:
    """The metric that is wanted, as the logs name it; None if it is not clear which that is."""
    scores = list(dict.fromkeys(metric for run in runs for metric in run.metrics))
    if not scores:
        findings.add_problem(f"{runs[0].file} has no scored samples. Score it, with its samples logged.")
        findings.refuse_if_unsettled()
    matches = _default_metrics(scores, runs) if asked is None else _metrics_called(asked, scores, runs, findings)
    if not matches:
        return None
    if len(matches) > 1:
        findings.add_problem(
            f"There are several metrics: {listed(matches, 30)}. Choose one with --metric.",
            [Answer(f"For {shown(metric)}", {"metric": metric}) for metric in matches[:MOST_OFFERED]],
        )
        return None
    for run in runs:
        problem = _unfit(run, matches[0], scoring)
        if problem:
            findings.add_problem(problem)
            break
    return matches[0]


def _default_metrics(scores: list[str], runs: Sequence[Run]) -> list[str]:
    """Every score may be meant, except one that only repeats the verdict."""
    if set(scores) == {"pass", "score"} and _score_is_pass(runs):
        return ["pass"]
    return scores


def _metrics_called(asked: str, scores: list[str], runs: Sequence[Run], findings: Findings) -> list[str]:
    """The scores, times and costs that a name may stand for. If there are none, that is a problem in the findings."""
    # promptfoo's own files call the verdict "success".
    if asked == "success" and asked not in scores and "pass" in scores:
        return ["pass"]
    if not asked and asked not in scores:
        return scores
    usage = (name for run in runs for sample in run.samples for name in sample.usage)
    metrics = list(dict.fromkeys([*scores, *usage]))
    if asked not in metrics:
        asked = asked.removesuffix(",none")
    if asked in metrics:
        return [asked]
    # A name without a filter, such as "exact_match", stands for that metric under each filter.
    matches = [metric for metric in metrics if not asked or asked == metric.partition(",")[0]]
    if not matches:
        findings.add_problem(
            f"There is no metric {shown(asked)}; the logs have: {listed(metrics, 30)}. Choose one with --metric."
        )
    return matches
