"""The migration for certificates that riskcert 0.1.0 and 0.2.0 made from logs.

Their runs are changed so that today's reader gives what those releases gave, wherever that may have been right. Where
it was wrong, this module says why. The rest of the reader knows nothing of them.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from riskcert.data.metric import Metric
from riskcert.errors import InputError, MisreadError
from riskcert.questions import without_answers
from riskcert.readers.logs import lm_eval, promptfoo, reducers
from riskcert.readers.logs.candidates import name_candidates, standing
from riskcert.readers.logs.examples import Examples
from riskcert.readers.logs.results import Results, results_of
from riskcert.readers.logs.run import Findings, Run, grouped
from riskcert.tables.options import ReadOptions

Record = Mapping[str, Any]


def is_older(recorded: Sequence[Record]) -> bool:
    return not any("reader" in file for file in recorded)


def _is_first_release(recorded: Sequence[Record]) -> bool:
    return not any("candidates" in file for file in recorded)


# Both releases.


def _average_epochs(runs: Sequence[Run], metric: str) -> None:
    """Epochs were always averaged. That is right if the tool gives their mean too, by that name or in effect."""
    if all("mean" in run.reducers or reducers.gives_the_mean(run, run.reducers[0], metric) for run in runs):
        for run in runs:
            run.reducers = ["mean"]


def _take_for_repeats(run: Run) -> None:
    """Samples that differ only in a system prompt or a hidden variable were merged unasked.

    That is taken for right if it left at least as many questions as any of them has copies.
    """
    copies = Counter(question for _, question in {(sample.id, sample.question) for sample in run.samples})
    unmerged = copies.pop(None, 0)
    if len(copies) + unmerged >= max(copies.values(), default=0):
        for sample in run.samples:
            sample.context = None


def _is_shortened_in_summaries(run: Run, field: str | None) -> bool:
    values = {sample.fields.get(field) or "" for sample in run.samples if field}
    # Today's reader ends a long value in "..." and its digest.
    return run.sources[0].suffix == ".eval" and any("... " in each or each != " ".join(each.split()) for each in values)


def _faults_of_both(run: Run, metric: str, options: ReadOptions) -> Iterator[str]:
    if "mean" not in run.reducers:
        yield f"Epochs were averaged, although the log reduces them by {run.reducers[0]}."
    if run.skipped:
        yield "Epochs that early stopping left out were counted as gaps."
    if run.shards:
        yield "A merged log was not told from its shards."
    if any(sample.ungraded for sample in run.samples):
        yield "Failures of the grader were counted as results."
    if any(sample.cached for sample in run.samples) and run.tool != promptfoo.TOOL:
        yield "Cached answers were not told from new ones, in time and cost."
    if any(metric in sample.edited for sample in run.samples):
        yield "Scores that were edited after the run were taken for the scorer's."
    if run.tool == promptfoo.TOOL and run.clustered_by:
        yield "The turns of a conversation were taken for separate questions."
    if run.tool == promptfoo.TOOL and any(sample.context for sample in run.samples):
        yield "Tests whose variables are hidden were taken for one."
    if any(_is_shortened_in_summaries(run, field) for field in (options.groups, options.by, *options.id_column)):
        yield "Metadata was taken from summaries, which shorten and respace it."


# Only 0.1.0.


def _keep_contexts_apart(run: Run) -> None:
    """Samples were never merged. They are not called wrong for keeping apart what may well be different."""
    for sample in run.samples:
        sample.variant = f"{sample.variant} {sample.context}"


def _trust_ids(runs: Sequence[Run]) -> None:
    """A task's runs were matched by id. Differing inputs may be mere prompts, if each id has the same target in all."""
    targets = {(sample.id, sample.answer) for run in runs for sample in run.samples}
    answers = {answer for _, answer in targets}
    inputs = {frozenset(sample.question for sample in run.samples) for run in runs}
    if len(inputs) == 1 or len(targets) > len(dict(targets)) or len(answers) == 1:
        return
    first = {sample.id: sample for run in reversed(runs) for sample in run.samples}
    for run in runs:
        for sample in run.samples:
            sample.question, sample.variant = first[sample.id].question, first[sample.id].variant


def _forget_unrecorded_summary(run: Run, certified: set[str]) -> None:
    """The harness's summary was found only under its usual name. Without it, a folder or file named the model."""
    if run.tool == lm_eval.TOOL and run.sources[-1].sha256() not in certified:
        run.sources = run.sources[:1]
        run.model = lm_eval.model_name({}, run.sources[0])


def _number_runs(runs: list[Run], certified: set[str]) -> None:
    """A model's runs on each task were numbered in the order of the files. Those names stand if they mix nothing."""
    counted = standing(runs, Findings())
    originals = {run.key or run: run for run in counted}
    if any((run.key or run) not in originals for run in runs):
        raise MisreadError("A run and its retry, or its shards, were taken for several candidates.")
    name_candidates(counted, False, Findings())
    for run in runs:
        _forget_unrecorded_summary(run, certified)
    times = Counter((run.model, run.task) for run in counted)
    several = {model for (model, _), count in times.items() if count > 1}
    so_far: Counter[tuple[str, str]] = Counter()
    for run in counted:
        so_far[run.model, run.task] += 1
        if run.model in several:
            run.model = f"{run.model} (run {so_far[run.model, run.task]})"
    for run in runs:
        run.model = originals[run.key or run].model
    if any(len({run.candidate for run in alike}) > 1 for alike in grouped(counted, lambda run: run.model)):
        raise MisreadError("Runs were paired across tasks by file order, which mixed different settings.")


def _faults_of_first_release(run: Run, metric: str, scoring: Metric) -> Iterator[str]:
    if run.invalidated:
        yield "Samples that the log marks as invalidated were counted."
    if run.tool == lm_eval.TOOL and any(each.startswith(f"{metric},") for each in run.metrics):
        yield "The results of several filters were averaged."
    if run.tool == lm_eval.TOOL and scoring.missing and run.part and run.part.start is None:
        yield "Documents that --samples left out were counted as gaps."


def _miscounts_of_first_release(found: Examples, options: ReadOptions) -> Iterator[str]:
    examples = {example for own in found.values() for example in own.values()}
    if any(example.has_several_ids for example in examples):
        yield "A question that stands under several ids or tasks was counted several times."
    elif any(len({id for _, id, _ in example.seen}) > 1 for example in examples):
        yield "Samples were paired by id, although the runs number their questions differently."
    if options.groups is None and any(example.group for example in examples):
        yield "Samples that the log declares to be clustered were counted as independent."


def _upgrade(runs: list[Run], metric: str, options: ReadOptions, is_first: bool) -> list[str]:
    """Change the certificate's runs, and return what both releases may have got wrong in them."""
    _average_epochs(runs, metric)
    faults: list[str] = []
    for run in runs:
        run.part = None  # Those claims are about examples "like these", which is true of a part too.
        if is_first and run.tool != promptfoo.TOOL:
            _keep_contexts_apart(run)
        else:
            _take_for_repeats(run)
        faults += _faults_of_both(run, metric, options)
    return faults


def redo(found: list[Run], options: ReadOptions, scoring: Metric, recorded: Sequence[Record]) -> Results:
    """The results. Their evidence has under "misread" the reasons why they may not be the certified ones.

    Raises
    ------
    MisreadError
        If these are the certificate's logs, and they are now refused.
    """
    certified = {file["sha256"] for file in recorded}
    runs = [run for run in found if run.sources[0].sha256() in certified]
    is_first = _is_first_release(recorded)
    metric = str(recorded[0].get("metric"))
    faults: list[str] = []
    if is_first:
        faults += [fault for run in runs for fault in _faults_of_first_release(run, metric, scoring)]
    faults += _upgrade(runs, metric, options, is_first)
    if is_first:
        for own in grouped(runs, lambda run: run.task):
            _trust_ids(own)
        _number_runs(runs, certified)
    try:
        results = results_of(found, options, scoring, is_recorded=True)
    except InputError as error:
        if not _are_certified(found, runs, certified):
            raise
        refusal = without_answers(error)
        raise MisreadError(" ".join(dict.fromkeys([*faults, f"They are now refused: {refusal}"]))) from None
    if is_first:
        faults += _miscounts_of_first_release(results.examples, options)
    return replace(results, table=replace(results.table, evidence={"misread": list(dict.fromkeys(faults))}))


def _are_certified(found: Sequence[Run], runs: Sequence[Run], certified: set[str]) -> bool:
    """Whether none of the certificate's files is lacking, and no other log is given for its tasks."""
    given = {source.sha256() for run in runs for source in run.sources}
    tasks = {run.task for run in runs}
    return given == certified and all(run in runs for run in found if run.task in tasks)
