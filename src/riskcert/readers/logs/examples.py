"""Which samples are one example. Where a log holds the question, that decides."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import chain, takewhile

from riskcert.questions import Answer
from riskcert.readers.logs.run import UNNAMED, Findings, Run, Sample, grouped
from riskcert.tables.cells import listed, shown
from riskcert.tables.options import ReadOptions

_TELLING_WORDS = 5  # fewer could be the same in two different questions


@dataclass(eq=False, slots=True)
class Example:
    """One question, under the task and id with which it first appears; and each run's sample of it, if it has one."""

    task: str
    id: str
    seen: list[tuple[Run, str, Sample | None]] = field(default_factory=list)
    group: str | None = None
    slice: str | None = None

    @property
    def has_several_ids(self) -> bool:
        """Whether some candidate was asked it under more than one id or task."""
        if len(self.seen) == 1:
            return False
        places = {(run.candidate, run.task, id) for run, id, _ in self.seen}
        return len(places) > len({candidate for candidate, _, _ in places})


# For each run, the example of each of its ids.
Examples = dict[Run, dict[str, Example]]
# For each run, a key for each of its ids. Keys are equal where the questions are.
Questions = dict[Run, dict[str, Hashable]]


@dataclass(frozen=True, slots=True)
class _Clash:
    """An id under which a later run asks another question than the first run that has it."""

    id: str
    first: Run
    later: Run


def _questions(run: Run) -> dict[str, Hashable]:
    """The question of each id that has one. Samples that differ in what their digests cannot cover are numbered."""
    samples = {sample.id: sample for sample in run.samples if sample.question is not None}
    variants: dict[str | None, dict[Hashable, int]] = {}
    questions: dict[str, Hashable] = {}
    for id in sorted(samples):
        sample = samples[id]
        known = variants.setdefault(sample.question, {})
        questions[id] = sample.question, known.setdefault(sample.variant, len(known))
    return questions


def _ask_if_in_doubt(run: Run, questions: dict[str, Hashable], findings: Findings) -> None:
    """A few samples that differ only in their context are taken for repeats, which is safe. Many may not be."""
    distinct = len(set(questions.values()))
    if distinct == len(questions):
        return
    contexts = {sample.id: sample.context for sample in run.samples}
    apart = len({(question, contexts[id]) for id, question in questions.items()})
    if apart - distinct <= len(run.ids) / 10:
        return
    of_task = f" of the task {shown(run.task)}" if run.task else ""
    findings.add_problem(
        f"{len(questions):,} samples{of_task} count as {distinct:,} by their inputs, but they differ in metadata or "
        "system prompts, or have variables that the log hides. If they are different questions, say --id-column "
        f"{run.id_name}; if they repeat one, --id-column {run.question_name}.",
        [
            Answer("If they are different questions", {"id_column": [run.id_name]}),
            Answer("If they are repeats", {"id_column": [run.question_name]}),
        ],
    )


def _stated_questions(runs: Sequence[Run], columns: Sequence[str], findings: Findings) -> Questions:
    """Where the user says what identifies a question among these runs. Its content still joins it to other tasks'."""
    found: Questions = {run: {} for run in runs}
    known: dict[Hashable, Hashable] = {}
    times: Counter[Hashable] = Counter()
    for run in runs:
        for sample in run.samples:
            fields = {"id": sample.id} | sample.fields | {run.id_name: sample.id}
            lacking = [name for name in columns if name not in fields]
            if lacking:
                findings.add_problem(
                    f"--id-column names {shown(lacking[0])}, but a sample of {run.file} has only {listed(fields, 20)}."
                )
                return found
            label = tuple(fields[name] for name in columns)
            if label not in known:
                content = sample.question or (run.task, label)
                known[label] = content, times[content]
                times[content] += 1
            found[run][sample.id] = known[label]
    return found


def _conflict(questions: Questions, ids_stated: bool) -> tuple[str, list[Answer]] | None:
    """Runs may number the same questions differently. They may not ask different ones under one id.

    If the user states that ids mean questions, only a question that stands under another id contradicts that.
    """
    if len(questions) == 1:
        return None
    times_asked = {run: Counter(own.values()) for run, own in questions.items()}
    every_question = set[Hashable]().union(*times_asked.values())
    one_run_asks_all = len(every_question) in map(len, times_asked.values())
    if one_run_asks_all and not ids_stated and _all_ids_have_questions(questions):
        return None
    clashes = _clashes(questions)
    # In these, the later run does ask the first one's question, but under another id.
    moved = [clash for clash in clashes if times_asked[clash.later][questions[clash.first][clash.id]] == 1]
    if not clashes or (ids_stated and not moved):
        return None

    clash = (moved or clashes)[0]
    problem = (
        f"Different questions share an id: {shown(clash.id)} is one question in {clash.first.file} and another in "
        f"{clash.later.file}."
    )
    if one_run_asks_all and ids_stated:
        by_content = Answer("To match them by content", {"id_column": None})
        return f"{problem} Leave out --id-column, so that questions are matched by their content.", [by_content]
    problem += " Run every candidate on the same version of the data, and give any shuffle a seed."
    if moved or _targets_differ(clashes, questions):
        return problem, []
    meaning = "Only if the questions are the same, and differ just in wording or in how an image was logged"
    return problem, [Answer(meaning, {"id_column": [clash.later.id_name]})]


def _all_ids_have_questions(questions: Questions) -> bool:
    return all(run.ids == set(own) for run, own in questions.items())


def _clashes(questions: Questions) -> list[_Clash]:
    first_with_id: dict[str, Run] = {}
    clashes = []
    for run, own in questions.items():
        for id, question in own.items():
            first = first_with_id.setdefault(id, run)
            if questions[first][id] != question:
                clashes.append(_Clash(id, first, run))
    return clashes


def _targets_differ(clashes: Sequence[_Clash], runs: Iterable[Run]) -> bool:
    targets = {run: {sample.id: sample.answer for sample in run.samples} for run in runs}
    return any(targets[clash.first][clash.id] != targets[clash.later][clash.id] for clash in clashes)


def _without_template(wordings: dict[Hashable, str]) -> dict[Hashable, str]:
    """Without the words with which all of them begin and end."""
    words = [wording.split() for wording in wordings.values()]
    ends = zip(*words, strict=False), zip(*map(reversed, words), strict=False)
    start, end = (len(list(takewhile(lambda column: len(set(column)) == 1, each))) for each in ends)
    return {key: " ".join(each[start : len(each) - end]) for key, each in zip(wordings, words, strict=True)}


def _only_prompts_differ(runs: Sequence[Run]) -> bool:
    """Whether each id has one target, and one text inside each run's prompt."""
    cores: dict[Hashable, set[str]] = {}
    answers: dict[str, set[str]] = {}
    for run in runs:
        for id, core in _without_template({sample.id: sample.wording for sample in run.samples}).items():
            cores.setdefault(id, set()).add(core)
        for sample in run.samples:
            answers.setdefault(sample.id, set()).add(sample.answer)
    if any(len(each) > 1 or "" in each for each in answers.values()):
        return False
    alike = all(len(each) == 1 for each in cores.values())
    return alike and sum(len(min(each).split()) >= _TELLING_WORDS for each in cores.values()) >= len(cores) / 2


def _share_a_phrase(one: Sample, other: Sample) -> bool:
    """Whether they have one target, and one text stands whole in the other or three words in a row do."""
    words = one.wording.split(), other.wording.split()
    enough = min(3, *map(len, words))
    return one.answer == other.answer != "" and SequenceMatcher(None, *words).find_longest_match().size >= enough


def _reworded(tasks: Iterable[Sequence[Run]], keys: Questions) -> dict[Hashable, Hashable]:
    """The questions that an earlier task asks too, inside another prompt or beside other fields.

    A short or lone match can be chance, as with "Which of these is true?". Half of a task cannot. Nor is a short match
    chance if the target and the words around it match too.
    """
    first: dict[str, tuple[int, Hashable]] = {}
    sizes: list[int] = []
    whole: dict[Hashable, Sample] = {}
    same: dict[Hashable, Hashable] = {}
    for number, runs in enumerate(tasks):
        own = {keys[run][sample.id]: sample for run in runs for sample in run.samples if sample.wording}
        whole |= own
        wordings = {key: sample.wording for key, sample in own.items()}
        sizes.append(len(wordings))
        matches: dict[int, dict[Hashable, Hashable]] = {}
        telling: dict[int, set[Hashable]] = {}
        for form in (wordings, _without_template(wordings)):
            times = Counter(form.values())
            for key, wording in form.items():
                if wording and times[wording] == 1:
                    earlier, twin = first.setdefault(wording, (number, key))
                    matches.setdefault(earlier, {})[key] = same.get(twin, twin)
                    long = len(wording.split()) >= _TELLING_WORDS
                    if earlier != number and (long or _share_a_phrase(own[key], whole[twin])):
                        telling.setdefault(earlier, set()).add(key)
        for earlier, found in telling.items():
            if len(found) >= max(min(sizes[earlier], len(wordings)) / 2, 2):
                same = matches[earlier] | same
    return same


def _name_the_unnamed(runs: Sequence[Run]) -> None:
    """Give ids to the absent samples that a log counts but does not name.

    Each takes an id that another run has and its own run lacks, while there are any. It is most likely that example,
    which would otherwise be counted twice.
    """
    if not any(run.absent for run in runs):
        return
    named = sorted({id for run in runs for id in run.ids if not id.startswith(UNNAMED)})
    for run in runs:
        own = run.ids
        nameless = dict.fromkeys(id for id in run.absent if id.startswith(UNNAMED))
        names = dict(zip(nameless, (id for id in named if id not in own), strict=False))
        run.absent = [names.get(id, id) for id in run.absent]


def _keys(runs: Sequence[Run], options: ReadOptions, findings: Findings) -> Questions:
    """For runs that must agree on their ids: a key for each id, which is equal where the question is."""
    _name_the_unnamed(runs)
    questions = _settled_questions(runs, options.id_column, findings)
    usual = _by_id(questions.values())
    if any(usual[id] != question for own in questions.values() for id, question in own.items()):
        findings.notes.append("The runs number their questions differently, so they were matched by content.")
    task = runs[0].task
    keys: Questions = {}
    for run in runs:
        own = questions[run]
        # An id whose question this run lacks has that of another run, or else is known by the id alone.
        keys[run] = {id: own.get(id) or usual.get(id) or (task, id, None) for id in run.ids}
    return keys


def _by_id(of_runs: Iterable[dict[str, Hashable]]) -> dict[str, Hashable]:
    """The question of each id. Where the runs differ, the last one's stands."""
    return {id: question for own in of_runs for id, question in own.items()}


def _settled_questions(runs: Sequence[Run], id_columns: Sequence[str], findings: Findings) -> Questions:
    """The questions of the ids that have one: by the samples' content, or by the fields that the user states."""
    questions = {run: _questions(run) for run in runs}
    # Other fields than the id may well mean a question, however the runs number theirs.
    must_agree_on_ids = all(name in ("id", runs[0].id_name) for name in id_columns)
    conflict = _conflict(questions, ids_stated=bool(id_columns)) if must_agree_on_ids else None
    if conflict:
        return _despite_conflict(questions, conflict, findings)
    if id_columns:
        return _stated_questions(runs, id_columns, findings)
    for run in runs:
        _ask_if_in_doubt(run, questions[run], findings)
    return questions


def _despite_conflict(questions: Questions, conflict: tuple[str, list[Answer]], findings: Findings) -> Questions:
    """Runs that differ only in their prompts are matched by id. Any other conflict is a problem in the findings."""
    runs = list(questions)
    if not _conflict(questions, ids_stated=True) and _only_prompts_differ(runs):
        findings.notes.append("The runs put the same questions in different prompts, so they were matched by id.")
        as_first_asked = _by_id(reversed(questions.values()))
        return dict.fromkeys(runs, as_first_asked)
    findings.add_problem(*conflict)
    return {run: {} for run in runs}


def find_examples(runs: Sequence[Run], options: ReadOptions, by_task: bool, findings: Findings) -> Examples:
    """With `by_task` the tasks are candidates, so they must agree on their ids as the runs of one task must."""
    tasks = [list(runs)] if by_task else grouped(runs, lambda run: run.task)
    keys: Questions = {}
    for own in tasks:
        keys |= _keys(own, options, findings)
    same = _reworded(tasks, keys) if len(tasks) > 1 else {}
    examples: dict[Hashable, Example] = {}
    found: Examples = {run: {} for run in runs}
    held = ((run, sample.id, sample) for run in runs for sample in run.samples)
    absent = ((run, id, None) for run in runs for id in run.absent)
    for run, id, sample in chain(held, absent):
        key = same.get(keys[run][id], keys[run][id]) if same else keys[run][id]
        example = examples.get(key)
        if example is None:
            example = examples[key] = Example(run.task, id)
        found[run][id] = example
        example.seen.append((run, id, sample))
    repeated = sum(example.has_several_ids for example in examples.values())
    if repeated:
        note = f"{repeated:,} of the {len(examples):,} questions stand under several ids or tasks. Each counts once."
        if share_questions(runs):
            note += " If the tasks are prompts to choose from, say --candidate-column task."
        findings.notes.append(note)
    return found


def share_questions(runs: Iterable[Run]) -> bool:
    """Whether there are several tasks, and they ask much the same questions."""
    asked = {(run.task, sample.question) for run in runs for sample in run.samples if sample.question}
    return len({task for task, _ in asked}) > 1 and len({question for _, question in asked}) <= 0.6 * len(asked)
