"""Guessing which columns hold ids, candidates and results. Files and frames are judged by the same rules."""

import re
from collections.abc import Sequence

import numpy as np

from riskcert.errors import InputError
from riskcert.readers import questions
from riskcert.readers.columns import Roles, column_named, column_or_pattern
from riskcert.readers.questions import holds_objects
from riskcert.readers.survey import Survey, could_be_results, is_counter, numbers_repeats
from riskcert.tables import column_names as names
from riskcert.tables.cells import labels_of, listed, shown

_BOOKKEEPING = (names.REPEAT, names.CATEGORY, names.REMARK, names.INDEX)


def find_roles(survey: Survey) -> Roles:
    """Give each column its role, from the options, its name and the first rows. Open questions go to the survey."""
    table, options = survey.table, survey.options
    ignored = survey.given(options.ignore, "--ignore")
    roles = Roles([], survey.given(options.id_column, "--id-column"))
    roles.candidates = survey.given(options.candidate_column, "--candidate-column")
    roles.label = next(iter(survey.given([options.label_column], "--label-column")), None)
    roles.numeric = options.numeric_predictions
    roles.repeats = options.repeats
    roles.groups = column_or_pattern(table, options.groups, "--groups")
    roles.by = column_or_pattern(table, options.by, "--by")
    survey.take(n for n in (roles.groups, roles.by) if n in survey.data and not names.ID.fullmatch(survey.words[n]))
    # Whatever it is called, a column of the label's classes is a candidate: no other role may take it.
    predicted = survey.take(_classes_only(survey, roles.label) if roles.label else [])
    if not roles.candidates and options.layout != "wide":
        roles.candidates = survey.take([n for n in survey.called(names.CANDIDATE) if _names_candidates(survey, n)])
    if roles.label:
        folded = {n: set(labels_of(survey.data[n]).str.to_lowercase()) for n in {roles.label, *survey.text}}
        survey.text -= {n for n in survey.text if n in survey.free and not folded[roles.label].isdisjoint(folded[n])}
    for name in survey.text & survey.free.keys():
        # Whatever it is called, a column that lists "accuracy" and "recall" says which metric a row is about.
        labels = labels_of(survey.data[name].head(1000)).drop_nulls().unique().head(50)
        listing = 2 * sum(bool(names.metric_named(names.plain(x[:50]))) for x in labels) > len(labels) > 1
        if listing and not holds_objects(survey, name):
            survey.free[name] = survey.words[name] = "metric"
    roles.layout = "long" if roles.candidates or options.layout == "long" else "wide"
    roles.ids += _find_ids(survey, roles)
    _keep_tasks_and_metrics_apart(survey, roles)
    survey.take(n for n in survey.called(names.STAND_IN, names.FREE_TEXT, names.REMARK) if survey.only_gaps(n))
    questions.ask_about_copies(survey, roles)
    survey.take([n for n in survey.called(*_BOOKKEEPING) if _is_bookkeeping(survey, roles, n)])
    chosen = {*predicted, *(survey.free.keys() - survey.text)}
    roles.values = _find_values(survey, roles, [name for name in table.columns if name in chosen])
    _name_metric(survey, roles)
    _sort_unused(survey, roles, ignored)
    if not roles.label:
        questions.ask_about_results(survey, roles)
    return roles


def _sort_unused(survey: Survey, roles: Roles, ignored: Sequence[str]) -> None:
    """List the columns without a role, and those among them that could tell apart rows which share an id."""
    table, keys = survey.table, roles.key_columns(survey.table)
    harmless = survey.called(names.REPEAT, names.REMARK, names.FREE_TEXT, names.LABEL)
    used = {*roles.values, *keys}
    roles.unused = [name for name in table.columns if name not in used]
    roles.blank = [name for name in roles.unused if name.startswith("Unnamed: ") and survey.blank(name)]
    suspects = [n for n in roles.unused if n not in ignored and not numbers_repeats(survey.data[n])]
    for repeat in [n for n in roles.unused if numbers_repeats(survey.data[n]) and survey.splits(n, keys)][:1]:
        # Numbered trials explain the repeats. What then varies freely, such as how each ended, is no candidate.
        if survey.distinct(*keys, repeat) == table.head.height:
            suspects = [name for name in suspects if not survey.splits(name, [repeat])]
    roles.spare = [n for n in suspects if n in survey.free and n in survey.text and n not in harmless]
    roles.settings = [name for name in suspects if name not in roles.spare]


def _classes_only(survey: Survey, label: str) -> list[str]:
    """The free columns that hold several of the label's classes and nothing else."""
    classes = set(labels_of(survey.data[label]))
    numbering = set(survey.called(names.CANDIDATE, names.STAND_IN, names.LOOSE_ID, names.CATEGORY)) - survey.text
    others = {*survey.called(names.ID, names.INDEX, names.LABEL), *numbering}
    found = {name: set(labels_of(survey.data[name])) for name in survey.free if name not in others}
    return [name for name, values in found.items() if len(values) > 1 and values <= classes]


def _names_candidates(survey: Survey, name: str) -> bool:
    """For a column called "model" or the like: whether it lists candidates, or is itself one."""
    if name in survey.text:
        return True
    numbers = survey.numbers(name)
    if ((numbers > 1) & (numbers % 1 == 0)).any():
        return not (numbers % 1 > 0).any()
    # Candidates numbered 0 and 1 show by telling apart the rows of one example.
    ids = [n for n in (*survey.options.id_column, *survey.called(names.ID)) if n in survey.data]
    return any(survey.distinct(n) < survey.distinct(n, name) == survey.table.head.height for n in ids)


def _find_ids(survey: Survey, roles: Roles) -> list[str]:
    """The column that names the example. It takes every other that counts or names rows out of the running."""
    table, data, long = survey.table, survey.data, bool(roles.candidates)
    bookkeeping = survey.called(names.REPEAT, names.CATEGORY, names.CANDIDATE)
    loose = [n for n in survey.called(names.LOOSE_ID) if n not in bookkeeping and not could_be_results(data[n])]
    indexes = [n for n in survey.called(names.INDEX) if not survey.blank(n)]
    # An unnamed column of results, away from the edge, has lost its header: it is not an index.
    indexes = [n for n in indexes if n == table.columns[0] or not could_be_results(data[n])]
    named = [n for n in dict.fromkeys(survey.called(names.ID) + loose) if n not in indexes and not survey.blank(n)]
    counters = [n for n in survey.free if n not in bookkeeping and is_counter(data[n])]
    counters = [n for n in counters if not names.mentions(n, survey.options.metric)]
    stand_ins = [n for n in survey.called(names.STAND_IN) if n in survey.text or not could_be_results(data[n])]
    explained = survey.called(
        *(names.CATEGORY, names.REPEAT, names.REMARK, names.FREE_TEXT, names.LABEL),
        *(names.TASK, names.METRIC, names.CANDIDATE),
    )
    texts = [n for n in survey.free if n in survey.text and n not in explained]
    survey.take(n for n in named + indexes + counters + stand_ins if n not in survey.text)
    if survey.options.id_column:
        return []
    if any(survey.distinct(n) > 1 for n in named + stand_ins):
        # An id that never changes names the whole file, and one of a call or a user names something else.
        constant = [n for n in named if survey.distinct(n) == 1]
        for name in (n for n in constant if not names.TASK.fullmatch(survey.words[n])):
            roles.single[name] = survey.first(name), "Name all the columns that identify an example with --id-column."
        named = [n for n in named if n not in constant]
    own = [n for n in named if not any(p.fullmatch(survey.leaf(n)) for p in (names.CALL_ID, names.TASK, *_BOOKKEEPING))]
    named = own or named
    if any(survey.distinct(n) != survey.distinct(*named) for n in named):
        survey.ask(
            f"{table.name} has several columns that look like ids and disagree: {listed(named)}.",
            "Name the one that identifies an example with --id-column (more than once, if it takes several).",
        )
        return [min(survey.take(named), key=survey.distinct)]
    if named or stand_ins:
        return survey.take(named[:1] or [max(stand_ins, key=survey.distinct)])
    if texts:
        best = max(texts, key=survey.distinct)
        if long or survey.distinct(best) == table.head.height:
            return survey.take([best])
        if survey.distinct(best) > 1 and not indexes + counters:
            survey.ask(
                f"{table.name}: the text in column {shown(best)} repeats.",
                f"If it names the example, say --id-column {shown(best)} and repeats are averaged; if it names the "
                f"candidate, --candidate-column {shown(best)}; if neither, --ignore {shown(best)}.",
            )
    # In a long table a row number says nothing about which rows share an example.
    return survey.take([n for n in indexes + counters if not long or survey.distinct(n) < table.head.height][:1])


def _keep_tasks_and_metrics_apart(survey: Survey, roles: Roles) -> None:
    options, table = survey.options, survey.table
    apart = [n for n in (roles.groups, roles.by) if n in survey.data and names.TASK.fullmatch(survey.words[n])]
    tasks = apart or survey.take([n for n in survey.called(names.TASK) if n in survey.text][:1])
    if options.task and not tasks:
        raise InputError(f"--task needs a column named task, dataset or benchmark, and {table.name} has none.")
    for task in tasks[:1]:
        if options.task:
            roles.keep[task] = options.task
            _note_absent_tasks(survey, task, options.task)
        if apart or options.pool_tasks or len(options.task) > 1:
            roles.pooled = task
        elif not options.task:
            roles.single[task] = survey.first(task), "Choose one with --task, or pool them with --pool-tasks."
    for metric in survey.take(
        [n for n in survey.called(names.METRIC) if n in survey.text and not holds_objects(survey, n)][:1]
    ):
        if options.metric is not None and options.metric not in survey.data:
            roles.keep[metric] = (options.metric,)
        else:
            roles.single[metric] = survey.first(metric), "Choose one with --metric."
    for name, (_, remedy) in roles.single.items():
        if survey.distinct(name) > 1:
            found = labels_of(survey.data[name]).fill_null("").unique(maintain_order=True)
            survey.ask(f"{table.name} has several values in column {shown(name)}: {listed(found)}.", remedy)


def _note_absent_tasks(survey: Survey, column: str, wanted: Sequence[str]) -> None:
    """A misspelt task among several would otherwise go unnoticed."""
    found: set[str] = set()
    for chunk in survey.table.chunks([column]):
        found.update(labels_of(chunk.frame[column]).unique())
        if found >= set(wanted):
            return
    survey.table.note(f"{survey.table.name} has no rows for {listed(n for n in wanted if n not in found)}.")


def _is_bookkeeping(survey: Survey, roles: Roles, name: str) -> bool:
    """For a column with a name such as "seed" or "notes": whether its cells agree that it is no candidate."""
    word, column = survey.free[name], survey.data[name]
    if name in survey.text:
        return False
    if survey.blank(name):
        return True
    if name.startswith("Unnamed: "):
        survey.ask(
            f"{survey.table.name}: column {survey.table.columns.index(name) + 1} has values but no name.",
            f"Name it in the header, or leave it out with --ignore {shown(name)}.",
        )
        return True
    if not (names.REPEAT.fullmatch(word) or names.CATEGORY.fullmatch(word)):
        return not could_be_results(column)
    numbers = survey.numbers(name)
    if np.isnan(numbers).all() or (numbers % 1 > 0).any():
        return False
    # "run" holding 0, 1, 0, 1 numbers the repeats if it tells apart the rows of an example.
    plausible = len(column) > 2 and survey.distinct(name) > 1 and not survey.splits(name, roles.ids)
    if not (plausible and names.REPEAT.fullmatch(word)) or roles.candidates or survey.options.metric is not None:
        return True
    return survey.share_outside(name) > 0 or not questions.is_candidate(survey, name, could_be_results(column))


def _find_values(survey: Survey, roles: Roles, values: list[str]) -> list[str]:
    table, metric = survey.table, survey.options.metric
    if metric is not None and metric not in {value for kept in roles.keep.values() for value in kept}:
        # "acc" also stands for the columns "a_acc" and "b_acc" of two candidates.
        sharing = [n for n in values if names.mentions(n, metric) and not names.metric_named(survey.words[n])]
        whole = names.plain(metric) in survey.words.values() or roles.candidates or not sharing
        return [column_named(table, metric, "--metric")] if whole else sharing
    # A column called "y" is a label only if there is no "x" beside it.
    labels = [n for n in survey.called(names.LABEL) + ["y"] * ("x" not in survey.data) if n in values]
    if labels and not roles.label:
        survey.ask(
            f"{table.name} has a column {shown(labels[0])}, which looks like the true labels.",
            f"If the other columns are predictions, say --label-column {shown(labels[0])}; if they are results "
            f"already, --ignore {shown(labels[0])}; if it is a candidate, rename it.",
        )
        values = [name for name in values if name != labels[0]]
    values = _without_row_totals(survey, values)
    # Beside a column called "score", or in a long table, the user is asked for the metric in any case.
    if not (survey.called(names.RESULT) or roles.candidates) or len(values) == 1:
        values = _without_measures(survey, roles, values)
    return values


def _without_row_totals(survey: Survey, values: list[str]) -> list[str]:
    """A column called "Mean" may be a candidate; not if it is the mean or the sum of the others."""
    totals = [name for name in values if re.match(names.TOTALS, name) or survey.words[name] == "sum"]
    others = [name for name in values if name not in totals]
    if not totals or len(others) < 2:
        return values
    sums = sum(map(survey.numbers, others))
    derived = [
        n
        for n in totals
        if any(np.allclose(survey.numbers(n), sums / k, rtol=0, atol=0.0051) for k in (1, len(others)))
    ]
    return [name for name in values if name not in derived]


def _without_measures(survey: Survey, roles: Roles, values: list[str]) -> list[str]:
    """Without costs, counters and inputs. A name alone never drops a column that could be a candidate's results."""
    stems = {survey.words[name] for name in values}
    tails = {tail for first, _, tail in (word.partition("_") for word in stems) if names.measured_in(first)}
    stems |= {stem for stem, _, last in (word.rpartition("_") for word in stems) if names.measured_in(last)}
    dropped, labelled = set(), roles.label or survey.called(names.LABEL)
    for name in (name for name in values if name in survey.free):
        word, column = survey.words[name], survey.data[name]
        endings = [word[j + 1 :] for j, mark in enumerate(word) if mark == "_" and word[:j] in stems]
        endings += [word.partition("_")[0]] * ("_" in word and word.partition("_")[2] in tails)
        attached, measure = any(map(names.MEASURE.fullmatch, endings)), names.MEASURE.fullmatch(word) is not None
        counter = names.COUNTER.fullmatch(survey.leaf(name)) is not None
        inner = name in survey.table.nested and names.NESTED_INPUTS.fullmatch(names.plain(name.partition(".")[0]))
        spent = names.names_a_cost(survey.leaf(name))
        beside = names.FLAG.fullmatch(word) or (names.PREDICTION.fullmatch(word) and not labelled)
        given = names.INPUT.fullmatch(word) or (inner and not names.metric_named(survey.leaf(name)))
        if not (attached or measure or spent or counter or given or (beside and len(values) > 1)):
            continue
        has_unit = measure and word.endswith(("_ms", "_s", "_sec", "_usd")) and (survey.numbers(name) % 1 > 0).any()
        if len(values) == 1:
            # A cost is a loss in its own right, unless the scores are elsewhere.
            if not (measure or (spent and not counter)) or survey.scoring.higher_is_better or survey.table.lists:
                questions.ask_about_lone_column(survey, name, sure=counter)
        elif survey.share_outside(name) > 0.05 or ((attached or has_unit) and survey.options.layout != "wide"):
            dropped.add(name)
        elif measure or attached:
            if not questions.is_candidate(survey, name, at_first=could_be_results(column)):
                dropped.add(name)
        elif not questions.is_candidate(survey, name, at_first=True, sure=counter) and not survey.lenient:
            dropped.add(name)
    return [name for name in values if name not in dropped]


def _name_metric(survey: Survey, roles: Roles) -> None:
    """A score that has a name of its own is not called accuracy, and a judge's is said to be one."""
    stated = [first for name, (first, _) in roles.single.items() if names.METRIC.fullmatch(survey.words[name])]
    about = [*filter(None, [survey.options.metric]), *stated, *roles.values]
    judged = all if len(roles.values) > 1 else any  # one candidate among several may be called "judge"
    roles.judged = judged(names.JUDGE.search(names.plain(name)) for name in about)
    roles.judged |= any(names.OF_JUDGE.fullmatch(survey.words[name]) for name in survey.text)
    roles.judged &= not survey.lenient
    word = names.plain(about[0]) if about and (stated or len(roles.values) == 1) else ""
    own = (names.metric_named(word) or names.JUDGE.search(word)) and not names.RESULT.fullmatch(word)
    roles.metric = survey.options.metric or (about[0] if own and not survey.lenient else None)
