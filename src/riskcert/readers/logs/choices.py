"""What the user has to settle about some runs: the tasks and the metric."""

from collections.abc import Sequence

from riskcert.data.metric import Metric
from riskcert.questions import Answer
from riskcert.readers.doubts import MOST_OFFERED
from riskcert.readers.logs.examples import share_questions
from riskcert.readers.logs.run import Findings, Run
from riskcert.tables.cells import VERDICTS, exact_number, listed, shown
from riskcert.tables.options import ReadOptions


def _ask_for_tasks(runs: list[Run], on_offer: str, findings: Findings) -> None:
    tasks = list(dict.fromkeys(run.task for run in runs))
    groups = {group: members for run in runs for group, members in run.task_groups.items()}
    largest_first = sorted(groups, key=lambda group: -len(groups[group]))
    answers = [Answer(f"For {shown(name)}", {"task": [name]}) for name in [*largest_first, *tasks][:MOST_OFFERED]]
    answers.append(Answer("For their mixture", {"pool_tasks": True}))
    seen = f"The logs have several tasks: {on_offer}. Choose one with --task, or pool them with --pool-tasks."
    if share_questions(runs):
        seen += " They ask the same questions: to choose among them, as among prompts, say --candidate-column task."
        answers.insert(0, Answer("If the tasks are the candidates", {"candidate_column": ["task"]}))
    findings.add_problem(seen, answers)


def chosen_tasks(runs: list[Run], options: ReadOptions, findings: Findings) -> list[Run] | None:
    """The runs on the tasks that are wanted; None if it is not clear which those are."""
    tasks = list(dict.fromkeys(run.task for run in runs))
    groups = {group: members for run in runs for group, members in run.task_groups.items()}
    on_offer = listed(tasks, 30) + (f", and the groups {listed(groups, 30)}" if groups else "")
    wanted = []
    for name in options.task:
        matches = [name] if name in tasks else [task for task in tasks if task.rpartition("/")[2] == name]
        members = matches if len(matches) == 1 else groups.get(name)
        if not members:
            findings.add_problem(f"--task names {shown(name)}, but the logs have {on_offer}.")
            return None
        if lacking := [task for task in members if task not in tasks]:
            findings.add_problem(f"The group {shown(name)} has no samples of {listed(lacking)}. Give their logs too.")
        wanted += members
    settled = wanted or options.pool_tasks or "task" in (options.by, options.groups, *options.candidate_column)
    if len(tasks) > 1 and not settled:
        _ask_for_tasks(runs, on_offer, findings)
        return None
    return [run for run in runs if not wanted or run.task in wanted]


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
    for value in values if scoring.threshold is None else ():
        if "%" not in value and (number := exact_number(value, None)) is not None and not low <= float(number) <= high:
            return (
                f"{run.file} has {value} for {shown(metric)}, outside the range {low:g} to {high:g}. State the range "
                "that values can take with --value-range LOW HIGH."
            )
    return None


def chosen_metric(runs: Sequence[Run], asked: str | None, scoring: Metric, findings: Findings) -> str | None:
    metrics = list(dict.fromkeys(metric for run in runs for metric in run.metrics))
    if not metrics:
        findings.add_problem(f"{runs[0].file} has no scored samples. Score it, with its samples logged.")
        findings.refuse_if_unsettled()
    if asked is None and set(metrics) == {"pass", "score"} and _score_is_pass(runs):
        metrics = ["pass"]
    if asked == "success" and asked not in metrics and "pass" in metrics:  # as promptfoo's files spell it
        asked = "pass"
    if asked:
        metrics = list(dict.fromkeys([*metrics, *(name for run in runs for s in run.samples for name in s.usage)]))
    if asked and asked not in metrics:
        asked = asked.removesuffix(",none")
    matches = [asked] if asked in metrics else [m for m in metrics if not asked or asked == m.partition(",")[0]]
    if not matches:
        findings.add_problem(
            f"There is no metric {shown(asked)}; the logs have: {listed(metrics, 30)}. Choose one with --metric."
        )
        return None
    if len(matches) > 1:
        findings.add_problem(
            f"There are several metrics: {listed(matches, 30)}. Choose one with --metric.",
            [Answer(f"For {shown(metric)}", {"metric": metric}) for metric in matches[:MOST_OFFERED]],
        )
        return None
    for run in runs:
        if problem := _unfit(run, matches[0], scoring):
            findings.add_problem(problem)
            break
    return matches[0]
