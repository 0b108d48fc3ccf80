"""From runs to results: settle what counts, check it against the tool, and say what the claim is about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from riskcert.certificate.wording import JUDGED
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.readers.logs import figures, reducers
from riskcert.readers.logs.candidates import chosen_candidates, name_candidates, standing
from riskcert.readers.logs.choices import chosen_metric, chosen_tasks
from riskcert.readers.logs.examples import Examples, find_examples
from riskcert.readers.logs.fields import checked_topics
from riskcert.readers.logs.gaps import find_gaps, refuse_gaps
from riskcert.readers.logs.groups import label_examples
from riskcert.readers.logs.parts import examples_like
from riskcert.readers.logs.reducers import MEAN, Rule
from riskcert.readers.logs.run import Findings, Run, grouped
from riskcert.readers.logs.table import table_of
from riskcert.readers.outcome import INDEPENDENT_TRIALS
from riskcert.tables.cells import listed, shown
from riskcert.tables.options import ReadOptions

_NAMES = {"acc": "accuracy", "pass": "pass rate"}


@dataclass(frozen=True)
class Results:
    """A table, and what it was made from.

    Attributes
    ----------
    chosen : the runs on the chosen tasks, with any copies and others that do not count.
    examples : those of the runs that count.
    """

    table: LossTable
    metric: str
    chosen: list[Run]
    examples: Examples


def _refuse_added_samples(runs: Sequence[Run], findings: Findings) -> None:
    for run in runs:
        if run.added:
            findings.add_problem(
                f"{run.file}: {run.added:,} of its {len(run.ids):,} samples are not in its data set, but were added "
                "while it ran. Samples that follow from results are no random draw, so nothing can be certified from "
                "them. Run a fixed data set."
            )


def _settle_epochs(
    runs: Sequence[Run], metric: str, reducer: str | None, options: ReadOptions, scoring: Metric, findings: Findings
) -> Rule:
    """Check each run against its tool's figure; then leave in it the samples, or their reductions, that count."""
    for run in runs:
        figures.check_run(run, metric, reducer or run.reducers[0], options, findings)
    # Time, cost and the metric of a limit are those of a single try.
    is_per_try = scoring.per_try or not any(metric in run.metrics for run in runs)
    rule = MEAN if options.repeats or is_per_try else reducers.declared_rule(runs, metric, reducer, findings)
    for run in runs:
        if run.skipped:
            reducers.keep_first_epochs(run, rule, None if is_per_try else options.repeats, findings)
        if rule != MEAN:
            reducers.reduce_epochs(run, metric, rule)
    return rule


def _edits(runs: Sequence[Run], metric: str | None) -> list[str]:
    """The assumption that edited scores add, if there are any."""
    edited = sum(metric in sample.edited for run in runs for sample in run.samples)
    if not edited:
        return []
    return [f"Scores ({edited:,}) were edited after the run: the guarantee is about scores edited in the same way."]


def _repeats(runs: Sequence[Run], options: ReadOptions) -> str | None:
    """Where the tool fixes the number of tries beforehand, the user need not be asked whether results decided it."""
    return options.repeats or ("mean" if all(run.plans_repeats for run in runs) else None)


def _notes(runs: Sequence[Run], metric: str, findings: Findings) -> list[str]:
    tasks = [task for task in dict.fromkeys(run.task for run in runs) if task]
    first = f"Read {shown(metric)}{f' on {listed(tasks)}' if tasks else ''} from logs of {runs[0].tool}."
    return [first, *findings.notes, *(note for run in runs for note in run.notes)]


def results_of(found: list[Run], options: ReadOptions, scoring: Metric, is_recorded: bool = False) -> Results:
    """The results, or else one refusal that names all that needs settling. The runs are changed on the way."""
    findings = Findings()
    by_task = "task" in options.candidate_column
    chosen = chosen_tasks(found, options, findings)
    runs = standing(chosen or found, findings)
    # While the tasks are not chosen, each is checked as if it were the one.
    sets = [runs] if chosen else grouped(runs, lambda run: run.task)
    for own in sets:
        name_candidates(own, by_task, findings)
    if chosen:
        runs = chosen_candidates(runs, options.candidates, findings)
        sets = [runs]
    _refuse_added_samples(runs, findings)

    asked, reducer = reducers.split_reducer(options.metric, runs)
    metric = chosen_metric(runs, asked, scoring, findings)
    edits = _edits(runs, metric)
    rule = MEAN
    if chosen and metric:
        rule = _settle_epochs(runs, metric, reducer, options, scoring, findings)
    if metric and not by_task:
        figures.check_groups(runs, metric, options, findings)
    gaps = []
    for own in sets:
        examples = find_examples(own, options, by_task, findings)
        label_examples(examples, options, findings)
        gaps += find_gaps(examples, metric, scoring, findings)
    refuse_gaps(gaps, findings)
    findings.refuse_if_unsettled()
    assert chosen is not None
    assert metric is not None

    pooled = len({run.task for run in runs}) > 1 and not by_task
    mix = checked_topics(examples, metric, options, scoring, is_recorded)
    table = table_of(examples, metric, scoring, _repeats(runs, options), pooled, mix)
    judged = [JUDGED] if any(metric in run.judged for run in runs) else []
    trials = [] if rule == MEAN else [INDEPENDENT_TRIALS]
    table = replace(
        table.named(_NAMES.get(metric, metric) if rule == MEAN else f"{rule.name} ({metric})"),
        binary=table.binary and not reducers.can_give_fractions(rule, runs),
        like=examples_like(runs, by_task),
        notes=tuple(dict.fromkeys([*_notes(runs, metric, findings), *table.notes])),
        assumptions=(*table.assumptions, *trials, *judged, *edits),
    )
    return Results(table, metric, chosen, examples)
