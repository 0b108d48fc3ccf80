"""What the user has to settle about some runs: the tasks, the metric, and what becomes of gaps."""

from collections.abc import Sequence
from itertools import islice

from riskcert.data.metric import Metric
from riskcert.readers.logs.examples import Example, Examples, share_questions
from riskcert.readers.logs.run import ABSENT, Findings, Run
from riskcert.tables.cells import VERDICTS, exact_number, listed, shown
from riskcert.tables.options import ReadOptions

_WORST = (
    "Leaving them out would flatter the candidate: run them again, or count them as the worst value with "
    "--missing worst."
)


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
            findings.problems.append(f"--task names {shown(name)}, but the logs have {on_offer}.")
            return None
        if lacking := [task for task in members if task not in tasks]:
            findings.problems.append(
                f"The group {shown(name)} has no samples of {listed(lacking)}. Give their logs too."
            )
        wanted += members
    settled = wanted or options.pool_tasks or "task" in (options.by, options.groups, *options.candidate_column)
    if len(tasks) > 1 and not settled:
        prompts = " They ask the same questions: to choose among them, as among prompts, say --candidate-column task."
        findings.problems.append(
            f"The logs have several tasks: {on_offer}.{prompts * share_questions(runs)} Choose one with --task, or "
            "pool them with --pool-tasks."
        )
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
        findings.problems.append(f"{runs[0].file} has no scored samples. Score it, with its samples logged.")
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
    if len(matches) != 1:
        problem = "There are several metrics" if matches else f"There is no metric {shown(asked)}; the logs have"
        findings.problems.append(f"{problem}: {listed(matches or metrics, 30)}. Choose one with --metric.")
        return None
    findings.problems += islice(filter(None, (_unfit(run, matches[0], scoring) for run in runs)), 1)
    return matches[0]


def _gaps_in(run: Run, metric: str | None) -> tuple[str, str] | None:
    """An account of the run's gaps, and the first one's id. Without a metric, of those that every metric has."""
    errored = [sample.id for sample in run.samples if sample.errored]
    if metric:
        unscored = [sample.id for sample in run.samples if sample.value(metric) == ABSENT]
    else:
        unscored = [s.id for s in run.samples if not s.errored and set(map(s.value, s.scores)) <= {ABSENT}]
    kinds = {"errored": errored, f"without {shown(metric) if metric else 'a score'}": unscored, "absent": run.absent}
    counts = [f"{len(ids):,} {'is' if len(ids) == 1 else 'are'} {kind}" for kind, ids in kinds.items() if ids]
    if not counts:
        return None
    size = len(run.samples) + len(run.absent)
    account = f"{run.file}: of the {size:,} samples of {shown(run.candidate)}, {' and '.join(counts)}"
    return account, [*errored, *unscored, *run.absent][0]


def check_gaps(examples: Examples, metric: str | None, scoring: Metric, findings: Findings) -> list[str]:
    """What has to be said if gaps are refused; otherwise they are noted."""
    found = []
    held: dict[str, set[Example]] = {}
    for run, own in examples.items():
        held.setdefault(run.candidate, set()).update(own.values())
        if gaps := _gaps_in(run, metric):
            found.append(f"{gaps[0]} (the first is {shown(gaps[1])}).")
            if metric and run.metrics and metric not in run.metrics:
                found[-1] += f" It has only {listed(run.metrics)}: did you mean other tasks, or another --metric?"
            findings.notes += [f"{gaps[0]}; they count as the worst value."] * bool(scoring.missing)
        if not own:
            findings.problems.append(f"{run.file} has no samples of {shown(run.candidate)}. Log them, and run again.")
    every = set[Example]().union(*held.values())
    for candidate, own_examples in held.items():
        if lacking := sorted(every - own_examples, key=lambda example: (example.task, example.id)):
            where = f" of {shown(lacking[0].task)}" if lacking[0].task else ""
            more = f", nor for {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
            example = f"the example {shown(lacking[0].id)}{where}"
            found.append(f"{shown(candidate)} has no result for {example}{more}, which others have.")
    return [] if scoring.missing else found


def gaps_problem(accounts: Sequence[str]) -> list[str]:
    more = [f"There are gaps in {len(accounts) - 3:,} more places."] if len(accounts) > 3 else []
    return [" ".join([*accounts[:3], *more, _WORST])] if accounts else []
