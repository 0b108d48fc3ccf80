"""Questions about columns that could be results: are they candidates, metrics of one system, or neither?

Structure and names may both raise a question here. Neither drops a column.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from riskcert.errors import InputError
from riskcert.questions import Answer, Question
from riskcert.readers.columns import Roles
from riskcert.readers.guessing import FEW_ROWS, Naming, naming_of
from riskcert.readers.spellings import folded
from riskcert.readers.survey import Column, Survey, are_numbered
from riskcert.tables import cells
from riskcert.tables import column_names as names
from riskcert.tables.cells import listed, shown
from riskcert.tables.table import Table

MOST_OFFERED = 6  # of many like answers
_OBJECT_WITH_NUMBERS = r"""(?i)^\s*[\[{].*["']\s*:\s*(-?\d|true|false)"""


def refuse_search_results(table: Table) -> None:
    """No option makes scikit-learn's cv_results_ readable: its folds share their training rows."""
    words = [names.plain(name) for name in table.columns[:1000]]
    scores = sum(names.SEARCH.fullmatch(word) is not None for word in words)
    if scores and scores + any(map(names.SETTING.fullmatch, words)) > 1:
        raise InputError(
            f"{table.name} holds scores from cross-validation, not results on single examples. They are averages "
            "over folds that share their training rows, so no guarantee follows from them. Run the search with "
            "riskcert.CertifiedSearch in place of GridSearchCV or cross_validate."
        )


def ask_about_topics(table_name: str, column: str, labels: Sequence[str]) -> None:
    """Rows of several metrics are never one result, and rows of several tasks only on request."""
    word = names.plain(column)
    metrics = [label for label in labels if label[0].isalpha() and names.metric_named(names.plain(label[:50]))]
    lists_metrics = 2 * len(metrics) > len(labels)
    offered = labels[:MOST_OFFERED]
    if folded(pl.Series(labels, dtype=pl.String)).n_unique() < 2:
        return
    if names.METRIC.fullmatch(word) or lists_metrics:
        remedy = "Choose one with --metric."
        answers = [Answer(f"For {shown(label)}", {"metric": label}) for label in offered]
    elif names.TASK.fullmatch(word):
        remedy = "Choose one with --task, or pool them with --pool-tasks."
        answers = [Answer("For all of them together", {"pool_tasks": True})]
        answers += [Answer(f"For {shown(label)}", {"task": [label]}) for label in offered]
    else:
        return
    answers.append(Answer("If it does not matter", {"ignore": [column]}))
    raise Question(f"{table_name} has several values in column {shown(column)}: {listed(labels)}. {remedy}", answers)


def ask_about_results(survey: Survey, roles: Roles, are_candidates: bool = False) -> None:
    """Ask, unless the options state the results or nothing speaks against the columns that were found.

    `are_candidates` says that the caller takes a column for each, so that only plain names of metrics raise a doubt.
    """
    options = survey.options
    values = [survey.columns[name] for name in roles.values]
    is_metric_a_column = options.metric is not None and (options.metric,) not in roles.keep.values()
    if values and (is_metric_a_column or set(options.candidates) & set(roles.values)):
        return
    if not roles.label:
        _ask_about_labels(survey, values)
    if options.layout == "wide" and values:
        return
    _ask_about_objects(survey, values)
    if not values and roles.label:
        classes = survey.columns[roles.label].labels.unique(maintain_order=True).to_list()
        raise InputError(
            f"{survey.table.name} has no column that seems to predict {shown(roles.label)}, whose first rows hold "
            f"only {listed(classes, 3)}. Check those labels, or name each column of predictions with --candidates."
        )
    if not values:
        raise InputError(
            f"{survey.table.name} has no column of results; its columns are {listed(survey.table.columns)}. Results "
            "are numbers, true/false, pass/fail or yes/no. For predicted classes, name the true ones with "
            "--label-column."
        )
    if roles.candidates:
        _ask_about_long_table(survey, roles, values)
    elif len(values) > 1:
        _ask_about_metrics(survey, roles, values, are_candidates)
    _ask_about_bystanders(survey, roles, values)
    _ask_about_grades(survey)


def _one_of_each(values: Sequence[Column]) -> list[Answer]:
    """An answer for each column, the likeliest results first."""
    ordered = sorted(values, key=lambda c: (names.names_no_result(c.leaf), not names.measured_in(c.word)))
    return [Answer(f"If {shown(c.name)} holds the results", {"metric": c.name}) for c in ordered[:MOST_OFFERED]]


def _all_candidates() -> Answer:
    return Answer("If each of these columns is a candidate", {"layout": "wide"})


def _ask_about_labels(survey: Survey, values: Sequence[Column]) -> None:
    # A column called "y" is a label only if there is no "x" beside it.
    has_x = "x" in survey.columns
    are_results = values and not any(column.share_outside for column in values)
    for column in values if are_results else survey.free.values():
        if names.LABEL.fullmatch(column.word) or (column.name == "y" and not has_x):
            answers = [
                Answer("If the other columns are predictions of it", {"label_column": column.name}),
                Answer("If they are results already", {"ignore": [column.name]}),
                Answer("If it is a candidate", {"candidates": [each.name for each in values]}),
            ]
            seen = f"{survey.table.name} has a column {shown(column.name)}, which looks like the true labels."
            raise Question(seen, answers if are_results and len(values) <= MOST_OFFERED else answers[:2])


def unread_objects(survey: Survey) -> list[Column]:
    """Columns whose lists or objects hold numbers, and inner keys such as "grading.verdict" that hold words."""

    def is_unread(column: Column) -> bool:
        is_grade = column.name in survey.table.nested and names.measured_in(column.leaf) not in (None, "error")
        holds_objects = cells.as_text(column.cells.head(20)).str.contains(_OBJECT_WITH_NUMBERS).any()
        return column.name in survey.table.lists or is_grade or bool(holds_objects)

    return [column for column in survey.free.values() if column.is_text and is_unread(column)]


def _sounds_like_result(column: Column) -> bool:
    return names.measured_in(column.word) not in (None, "error") and not names.names_no_result(column.leaf)


def _ask_about_objects(survey: Survey, values: Sequence[Column]) -> None:
    """Numbers are not the results merely because the true ones are out of reach."""
    unread = unread_objects(survey)
    scored = [column for column in unread if names.measured_in(column.word) or column.word == "stats"]
    are_several_candidates = len(values) > 1 and not scored
    if not unread or are_several_candidates or any(map(_sounds_like_result, values)):
        return
    plausible = [column for column in values if not names.names_no_result(column.leaf)]
    raise Question(
        f"{survey.table.name} is from no tool that riskcert knows, and its scores may be inside "
        f"{listed(column.name for column in scored or unread)}. If so, write a table with a row for each example, and "
        "each score in a column or key of its own.",
        _one_of_each(plausible),
    )


def _ask_about_long_table(survey: Survey, roles: Roles, values: Sequence[Column]) -> None:
    if len(values) > 1:
        raise Question(
            f"{survey.table.name} names candidates in {listed(roles.candidates)} and has several columns of values: "
            f"{listed(roles.values)}.",
            [*_one_of_each(values), _all_candidates(), Answer("If each is an example", {"layout": "transposed"})],
        )


def _ask_about_metrics(survey: Survey, roles: Roles, values: Sequence[Column], are_candidates: bool) -> None:
    seen = f"{survey.table.name} has the columns {listed(roles.values)}"
    shared = _metrics_of_each_candidate(values)
    if shared:
        answers = [Answer(f"For each candidate's {shown(kind)}", {"metric": kind}) for kind in shared[:MOST_OFFERED]]
        raise Question(f"{seen}, which look like several metrics for each candidate.", [*answers, _all_candidates()])
    if are_candidates and not name_several_metrics(roles.values):
        return
    reason = _unlike_kinds(survey, roles, values)
    if not reason and not roles.label:
        reason = _named_as_metrics(survey, values)
    if reason:
        raise Question(f"{seen}, and {reason}.", [*_only_rivals(values), *_one_of_each(values), _all_candidates()])


def _metrics_of_each_candidate(values: Sequence[Column]) -> list[str]:
    """The metrics in names such as a_acc, a_f1, b_acc and b_f1, if most names are so and each metric recurs."""
    kinds = [names.measured_in(column.word) for column in values]
    times = Counter(kind for kind in kinds if kind)
    if len(times) > 1 and min(times.values()) > 1 and 2 * times.total() > len(values):
        return list(times)
    return []


def _only_rivals(values: Sequence[Column]) -> list[Answer]:
    """The answer that leaves out the columns whose names are no result's, if that leaves several candidates."""
    rivals = [column.name for column in values if not names.names_no_result(column.leaf)]
    others = [column.name for column in values if column.name not in rivals]
    if not others or len(rivals) < 2:
        return []
    return [Answer(f"If only {listed(rivals, 3)} are candidates", {"ignore": others})]


def name_several_metrics(columns: Sequence[str]) -> bool:
    named = [names.metric_named(names.plain(name)) for name in columns]
    metrics = [metric for metric in named if metric]
    return len(set(metrics)) > 1 and 2 * len(metrics) >= len(columns)


def _unlike_kinds(survey: Survey, roles: Roles, values: Sequence[Column]) -> str | None:
    """Rivals are kept and scored alike. Verdicts beside probabilities are more likely two things about one system."""
    if _lie_apart(survey.table, values):
        return "they do not lie side by side in the records"
    if survey.height < FEW_ROWS or len(values) > FEW_ROWS:
        return None
    graded = [column for column in values if column.has_fractions and column.distinct > 10]
    coarse = _with_few_values(survey, roles, values)
    if graded and coarse:
        return f"{shown(coarse[0].name)} has few values where {shown(graded[0].name)} is finely graded"
    return None


def _lie_apart(table: Table, values: Sequence[Column]) -> bool:
    """Whether the columns come from different objects of the records, and from keys of different names."""
    parents = {column.name.rpartition(".")[0] if column.name in table.nested else "" for column in values}
    keys = {column.leaf for column in values}
    return len(parents) > 1 and len(keys) > 1


def _with_few_values(survey: Survey, roles: Roles, values: Sequence[Column]) -> list[Column]:
    """The columns of predicted classes, if the table has true classes; otherwise those of verdicts."""
    if roles.label and not survey.columns[roles.label].has_fractions:
        return [column for column in values if column.is_text or (column.is_whole and column.distinct <= 10)]
    return [column for column in values if column.is_whole and column.distinct == 2]


def _named_as_metrics(survey: Survey, values: Sequence[Column]) -> str | None:
    """Why the columns' names suggest metrics of one system; None if they do not."""
    metrics = _sounding_like_metrics(values)
    if metrics:
        return f"{shown(metrics[0].name)} sounds like a metric, not a candidate"
    words = [column.word for column in values]
    if any(map(names.MODEL.search, words)):
        return None
    are_grouped = all(re.match(r"(?i)(feedback|metrics?|evaluators?)[./:]", column.name) for column in values)
    if _half_could_name_metrics(words) or are_grouped or _has_one_response(survey):
        return "they may be metrics of one system, not candidates"
    return None


def _sounding_like_metrics(values: Sequence[Column]) -> list[Column]:
    results = [column for column in values if names.RESULT.fullmatch(column.word)]
    if results:
        return results
    metrics = [column for column in values if names.metric_named(column.word)]
    if any(column.word == "f2" for column in values):
        # Among candidates called f1, f2 and f3, the first is no F-score.
        return [column for column in metrics if column.word != "f1"]
    return metrics


def _half_could_name_metrics(words: Sequence[str]) -> bool:
    """A name's last word says what it is: "topic_adherence" is a metric, and "bleu_tuned" a model."""
    endings = [word.rpartition("_")[2] for word in words]
    likely = [ending for word, ending in zip(words, endings, strict=True) if _could_name_metric(word, ending)]
    return len(set(likely)) > 1 and 2 * len(likely) >= len(words)


def _has_one_response(survey: Survey) -> bool:
    """Whether one column holds a system's answers. Several candidates would each have their own."""
    texts = [column for column in survey.columns.values() if column.is_text]
    responses = [column for column in texts if names.RESPONSE.fullmatch(column.leaf)]
    return len(responses) == 1


def _could_name_metric(word: str, ending: str) -> bool:
    return any(names.metric_named(each, surely=False) for each in (word, ending)) or bool(names.measured_in(ending))


def _why_no_candidate(survey: Survey, roles: Roles, column: Column) -> str | None:
    keys = roles.ids and [*roles.ids, *roles.candidates]
    if column.name.startswith("Unnamed: "):
        return f"stands for column {survey.table.columns.index(column.name) + 1}, which has values but no name"
    if roles.label and _is_plainly_a_prediction(survey, column):
        return None
    if column.is_counter:
        return "counts something"
    if len(roles.values) > 1 and _is_setting(survey, column, keys):
        return "tells apart the rows of each example"
    if names.REPEAT.fullmatch(column.word) and column.is_whole:
        return "may number repeats, which need a column that names the example (--id-column)"
    if len(roles.values) == 1 and not survey.scoring.higher_is_better:
        return None  # A cost or a flag of failure is a loss in its own right.
    if names.names_no_result(column.leaf) or (len(roles.values) > 2 and _sums_up_others(survey, roles, column)):
        return "is not named like a candidate"
    return None


def _is_plainly_a_prediction(survey: Survey, column: Column) -> bool:
    follows_the_label = column.name not in survey.free
    is_named_so = re.search("pred|prob|logit", column.word) is not None
    return follows_the_label or is_named_so


def _is_setting(survey: Survey, column: Column, keys: list[str]) -> bool:
    """Whether each example has one row for each of the column's values."""
    if not keys or survey.columns[keys[0]].is_unique or column.distinct > survey.height / 2:
        return False
    return survey.tells_apart(column.name, keys) and survey.distinct(*keys) * column.distinct < 1.2 * survey.height


def _sums_up_others(survey: Survey, roles: Roles, column: Column) -> bool:
    if not re.match(names.TOTALS, column.name) and column.word != "sum":
        return False
    others = [survey.columns[name].values for name in roles.values if name != column.name]
    return any(np.allclose(column.values, sum(others) / count, rtol=0, atol=0.0051) for count in (1, len(others)))


def _ask_about_bystanders(survey: Survey, roles: Roles, values: Sequence[Column]) -> None:
    """Columns whose cells could be results, although something speaks against it."""
    reasons = {column.name: _why_no_candidate(survey, roles, column) for column in values}
    doubtful = [name for name, reason in reasons.items() if reason]
    if not doubtful:
        return
    name, first = survey.table.name, doubtful[0]
    seen = f"{name}: the cells of {listed(doubtful)} could be results, but {shown(first)} {reasons[first]}."
    if len(values) == 1:
        answer = Answer(f"If {shown(first)} holds the results", {"metric": first})
        raise Question(f"{seen} There is no other column of numbers, true or false, pass or fail.", [answer])
    answers = [Answer(f"To leave out {listed(doubtful, 3)}", {"ignore": doubtful}), _all_candidates()]
    if survey.columns[first].is_counter and not survey.options.id_column:
        answers.insert(0, Answer(f"If {shown(first)} names the example", {"id_column": [first]}))
    elif _is_setting(survey, survey.columns[first], roles.ids):
        answers.insert(0, Answer(f"If {shown(first)} names the candidate", {"candidate_column": [first]}))
    raise Question(seen, answers)


def _ask_about_grades(survey: Survey) -> None:
    """A model's column of "good" and "bad", or of "3/5", is text, and must not be passed over as such."""
    explained = (names.CANDIDATE, names.RESPONSE, names.REMARK, names.ID)
    for column in survey.free.values():
        if not column.is_text or not names.MODEL.search(column.word):
            continue
        if any(pattern.fullmatch(column.word.rpartition("_")[2]) for pattern in explained):
            continue
        texts = column.labels.unique(maintain_order=True)
        if 1 < len(texts) <= min(5, len(column.cells) / 2) or texts.str.contains(r"^[\d.]+ ?[/±(]").all():
            raise Question(
                f"{survey.table.name}: column {shown(column.name)} is named like a candidate, but holds "
                f"{listed(texts, 3)}. Write its results as numbers, or as pass and fail.",
                [Answer("If it is no candidate", {"ignore": [column.name]})],
            )


def ask_about_orientation(survey: Survey, roles: Roles) -> None:
    """A table with more columns than rows may have a row for each candidate."""
    height = survey.height
    if survey.options.layout != "auto" or survey.options.id_column or survey.options.candidates or roles.label:
        return
    if not roles.ids or len(roles.values) < 10 or not len(roles.values) > height < survey.table.head_rows:
        return
    ids = survey.columns[roles.ids[0]]
    is_confirmed = naming_of(survey.table, ids.name) is Naming.ID
    rows_are_examples = are_numbered(ids.labels) or (height >= FEW_ROWS and not are_numbered(roles.values))
    if not ids.is_text or not ids.is_unique or (is_confirmed and rows_are_examples):
        return
    raise Question(
        f"{survey.table.name} has only {height:,} rows, called {listed(ids.labels, 3)}, and {len(roles.values):,} "
        f"columns of results, called {listed(roles.values, 3)}.",
        [
            Answer("If each row is a candidate", {"layout": "transposed", "candidate_column": [ids.name]}),
            Answer("If each column is a candidate", {"layout": "wide"}),
        ],
    )


def ask_about_failures(table: Table, roles: Roles, mean_losses: np.ndarray, candidates: Sequence[object]) -> None:
    """Some tools list only the examples that failed. Their ids then have holes where the others were."""
    if mean_losses.min() < 1 or len(roles.ids) != 1:
        return
    ids = cells.labels_of(table.head[roles.ids[0]]).drop_nulls().unique()
    numbers = ids.str.extract(r"([0-9]{1,9})\D*$").cast(pl.Int64).drop_nulls().to_numpy()
    if len(numbers) and numbers.max() > len(ids):
        raise Question(
            f"Every result in {table.name} is the worst possible, and its ids skip numbers, so it may list only the "
            "failures. A guarantee needs a result for every example that was run.",
            [Answer("If these are all the examples", {"candidates": [str(name) for name in candidates]})],
        )
