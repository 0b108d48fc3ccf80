"""What a table leaves open. A wrong guess would lose a candidate, inflate n or certify what is no candidate."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from riskcert.errors import InputError
from riskcert.readers.columns import Roles
from riskcert.readers.survey import Survey, could_be_results
from riskcert.tables import cells
from riskcert.tables import column_names as names
from riskcert.tables.cells import labels_of, listed, shown
from riskcert.tables.options import OptionNeeded
from riskcert.tables.table import Table

_ALL_CANDIDATES = " If each column is in fact a candidate, say --layout wide."
_OBJECT_WITH_NUMBERS = r"""(?i)^\s*[\[{].*["']\s*:\s*(-?\d|true|false)"""


class WhichColumns(OptionNeeded):
    """The question whether columns of numbers are candidates, or metrics of which one must be chosen."""


def refuse_if_open(questions: Sequence[OptionNeeded]) -> None:
    """One refusal for all the questions. Files that are alike raise the same ones, which are put once."""
    distinct = list({question.advice: question for question in reversed(questions)}.values())[::-1][:8]
    if len(distinct) == 1:
        raise distinct[0]
    if distinct:
        points = "\n".join(f"({number}) {question}" for number, question in enumerate(distinct, 1))
        raise OptionNeeded(f"{len(distinct)} things need settling.", points)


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


def is_candidate(survey: Survey, name: str, at_first: bool, sure: bool = False) -> bool:
    """For a column called "run" or "cost" whose cells could be results. `at_first` is the first release's answer."""
    if survey.options.layout == "wide":
        return at_first or not survey.lenient
    survey.ask(
        f"{survey.table.name}: column {shown(name)} is not named like a candidate, but its cells could be results.",
        f"If it is no candidate, say --ignore {shown(name)}"
        + ("." if sure and (survey.table.nested or survey.table.lists) else "; if it is one, --layout wide.")
        + " If it numbers repeats, --id-column must name what they share."
        * bool(names.REPEAT.fullmatch(survey.words[name])),
        sure,
    )
    return False


def ask_about_lone_column(survey: Survey, name: str, sure: bool) -> None:
    if survey.options.layout != "wide" and not _unread(survey):
        survey.ask(
            f"{survey.table.name} has no column of numbers but {shown(name)}, which does not sound like a result.",
            "Give a table with a score for each example: a number, true or false, pass or fail."
            + f" If that is the score, say --metric {shown(name)}." * (not sure),
            sure,
        )


def ask_about_copies(survey: Survey, roles: Roles) -> None:
    """Ids that only number the rows make each repeat of an example look like a new one."""
    ids = roles.ids
    if survey.options.id_column or roles.groups or (roles.candidates and not ids):
        return
    for name in survey.called(names.REPEAT, names.WORDING):
        word, column = survey.words[name], survey.data[name]
        repeats = names.REPEAT.fullmatch(word) and not word.startswith("fold")
        if repeats and survey.distinct(name) == 1 and not (roles.candidates or survey.lenient):
            roles.rounds.append(name)
        if not (repeats or name in survey.text) or survey.splits(name, ids):
            continue
        # Runs numbered 0 and 1 look like a candidate's results, unless those are known to be elsewhere.
        elsewhere = roles.candidates or survey.options.metric not in (None, name)
        if could_be_results(column) and not (elsewhere and np.isin(survey.numbers(name), (0, 1)).all()):
            continue
        if survey.options.layout == "wide" and name not in survey.text and not survey.share_outside(name):
            continue  # ratings, by the user's word
        labels = labels_of(column).drop_nulls()
        share = labels.n_unique() / max(min(survey.distinct(*ids) if ids else len(column), len(labels)), 1)
        if labels.n_unique() > 1 and share <= (0.6 if repeats else 0.8):
            sure = share <= 0.6 and (bool(repeats) or names.STAND_IN.fullmatch(word) is not None)
            survey.ask(*about_copies(survey.table.name, name, ids), sure)


def about_copies(table: str, column: str, ids: Sequence[str]) -> tuple[str, str]:
    return (
        f"{table}: column {shown(column)} suggests that examples are repeated, but "
        + (f"the ids in {listed(ids)} do not show it." if ids else "there are no ids to show it."),
        "Repeats must not raise n: name the column that identifies an example with --id-column. If the examples all "
        f"differ, say --ignore {shown(column)}.",
    )


def ask_about_questions(first: Survey, tables: Sequence[Table], found: Sequence[Roles]) -> None:
    """Candidates are matched by id, so an id must not be one question for one and another for the next."""
    keys = [*found[0].ids, *found[0].candidates]
    name = next((name for name in first.called(names.QUESTION) if name in first.text), None)
    if name is None or len(found[0].ids) != 1 or found[0].keep or found[0].pooled or first.splits(name, keys):
        return
    heads = [(table.head, roles.ids) for table, roles in zip(tables, found, strict=False) if name in table.columns]
    pairs = pl.concat(pl.DataFrame({"id": labels_of(h[ids[0]]), "text": labels_of(h[name])}) for h, ids in heads if ids)
    ids = pairs.drop_nulls().unique(maintain_order=True)["id"]
    if ids.filter(ids.is_duplicated()).n_unique() > max(ids.n_unique() / 20, 1):  # a few may just be typed otherwise
        first.ask(
            f"The id {shown(ids.filter(ids.is_duplicated())[0])} has another {shown(name)} for one candidate than for "
            "the next.",
            f"If they number the same questions differently, say --id-column {shown(name)}; if only the wording "
            f"differs, --ignore {shown(name)}. Otherwise run every candidate on the same data.",
            sure=False,
        )


def holds_objects(survey: Survey, name: str) -> bool:
    return bool(cells.as_text(survey.data[name].head(20)).str.contains(_OBJECT_WITH_NUMBERS).any())


def _unread(survey: Survey) -> list[str]:
    """Columns whose lists or objects hold numbers, and inner keys such as "grading.verdict" that hold words."""
    texts = [name for name in survey.table.columns if name in survey.text and name in survey.free]
    objects = [name for name in texts if holds_objects(survey, name)]
    grades = [n for n in texts if n in survey.table.nested and names.measured_in(survey.leaf(n)) not in (None, "error")]
    found = {*survey.table.lists, *objects, *grades}
    return [name for name in texts if name in found and not names.MATERIAL.fullmatch(survey.words[name])]


def _each(option: str, columns: Sequence[str]) -> str:
    return " ".join(f"{option} {shown(name)}" for name in columns)


def ask_about_results(survey: Survey, roles: Roles) -> None:
    """Numbers are not results merely because nothing else is left."""
    table, words, values = survey.table, survey.words, roles.values
    if survey.options.metric in values or (survey.options.layout == "wide" and values):
        return
    unread, inner = _unread(survey), [name for name in values if name in table.nested]
    scored = [name for name in unread if names.measured_in(words[name]) or words[name] == "stats"]

    def is_result(word: str) -> bool:
        named = names.measured_in(word) not in (None, "error") and not names.COUNTER.fullmatch(word)
        return named or (not scored and names.MODEL.search(word) is not None)

    unproven = [name for name in values if not is_result(words[name])]
    # A file that is one object has its examples, if any, in its lists, and only totals beside them.
    if unread and (len(unproven) == len(values) or (scored and table.head.height == 1)):
        counters = all(names.COUNTER.fullmatch(words[name]) for name in values)
        survey.ask(
            f"{table.name} is from no tool that riskcert knows, and its scores may be inside {listed(scored or unread)}"
            + (f": nothing shows that {listed(values)} holds results." if values else "."),
            "Write a table with a row for each example, and each score in a column or key of its own."
            + f" If no scores are inside, say {_each('--ignore', unread)}." * (not scored and not counters),
            sure=bool(scored) or counters,
        )
    elif inner and (outer := [name for name in unproven if name not in inner and not survey.blank(name)]):
        survey.ask(
            f"{table.name} has numbers in {listed(inner)}, and others beside them in {listed(outer)}.",
            f"Choose the results with --metric, or leave out each that is no candidate with --ignore.{_ALL_CANDIDATES}",
            sure=any(names.measured_in(words[name]) for name in inner),
        )
    elif not roles.candidates:
        _ask_about_metrics(survey, values)
        _ask_about_grades(survey, roles)


def _ask_about_metrics(survey: Survey, values: list[str]) -> None:
    words = [survey.words[name] for name in values]
    # Among candidates called f1, f2 and f3, the first is no F-score.
    metrics = [
        n for n, w in zip(values, words, strict=True) if names.metric_named(w) and (w != "f1" or "f2" not in words)
    ]
    likely = [word for word in words if names.metric_named(word, surely=False)]
    kinds = [kind for kind in map(names.measured_in, words) if kind]
    several = len({names.metric_named(survey.words[name]) for name in metrics}) > 1
    name = survey.table.name
    if several and 2 * len(metrics) >= len(values):
        survey.ask(
            f"{name} has a column for each of several metrics, not for each candidate: {listed(values)}.",
            f"Choose one with --metric, such as --metric {shown(metrics[0])}.{_ALL_CANDIDATES}",
            kind=WhichColumns,
        )
    elif len(set(kinds)) > 1 and 2 * len(kinds) > len(values) and len(set(kinds)) <= len(kinds) / 2:
        survey.ask(
            f"{name} has several metrics for each candidate: {listed(values)}.",
            f"Choose one with --metric, such as --metric {shown(kinds[0])}.{_ALL_CANDIDATES}",
            kind=WhichColumns,
        )
    elif len(values) > 1 and not survey.options.metric and not survey.one_column_each:
        results = [n for n, word in zip(values, words, strict=True) if names.RESULT.fullmatch(word)] or metrics
        texts = [survey.words[name] for name in survey.text] + [survey.leaf(name) for name in survey.text]
        answered = "answer" in texts and any(map(names.REFERENCE.fullmatch, texts))
        responses = {n for n in survey.text if any(map(names.RESPONSE.fullmatch, (survey.leaf(n), survey.words[n])))}
        one_system = (answered or len(responses) == 1) and not any(map(names.MODEL.search, words))
        open_words = [word for word in words if not names.TUNED_FOR.fullmatch(word)]
        hints = [hint for hint in map(names.likely_metric_in, open_words) if hint]
        one_system |= len(set(hints)) > 1 and 2 * len(hints) >= len(values)
        one_system |= any(map(names.METRIC_GROUP.fullmatch, values))
        one_system |= len(set(kinds)) == len(open_words) == len(values)  # as "nv_accuracy" and "summary_score"
        if results or one_system or 2 * len(likely) > len(values):
            survey.ask(
                f"{name} has the columns {listed(values)}, and "
                + (f"{shown(results[0])} sounds like a metric" if results else "they may be metrics of one system")
                + ", not a candidate.",
                f"To use only one, say --metric {shown((results or values)[0])}, with --candidate-column if another "
                f"column tells candidates apart.{_ALL_CANDIDATES}",
                sure=False,
                kind=WhichColumns,
            )


def _ask_about_grades(survey: Survey, roles: Roles) -> None:
    """A model's column of "good" and "bad", or of "3/5", is text, and must not be passed over as such."""
    explained = (names.CANDIDATE, names.RESPONSE, names.FREE_TEXT, names.REMARK, names.COUNTER, names.ID)
    for name in roles.unused:
        parts = survey.words[name].split("_")
        if name not in survey.text or name not in survey.free or not names.MODEL.search(survey.words[name]):
            continue
        if len(parts) > 1 and any(pattern.fullmatch(parts[-1]) for pattern in explained):
            continue
        texts = labels_of(survey.data[name]).drop_nulls().unique(maintain_order=True)
        if 1 < len(texts) <= min(5, len(survey.data[name]) / 2) or all(re.match(r"[\d.]+ ?[/±(]", t) for t in texts):
            survey.ask(
                f"{survey.table.name}: column {shown(name)} is named like a candidate, but holds {listed(texts, 3)}.",
                f"Write its results as numbers, or as pass and fail. If it is none, say --ignore {shown(name)}.",
                sure=False,
            )


def summary_signs(survey: Survey, roles: Roles) -> tuple[list[str], bool]:
    """The columns which show that a row sums up many examples; and whether they leave no doubt."""
    words, height = survey.words, survey.table.head.height
    ids = {words[name] for name in roles.ids}
    bare = bool(ids & {"id", "uid", "uuid", "key"})
    examples = any(names.ID.fullmatch(w) or names.WORDING.fullmatch(w.rpartition("_")[2]) for w in ids - {"prompt"})
    if survey.options.id_column or (examples and not bare) or (roles.ids and survey.distinct(*roles.ids) < height):
        return [], False

    def called(pattern: re.Pattern[str]) -> list[str]:
        return [name for name, word in words.items() if pattern.fullmatch(word) and survey.distinct(name) > 1]

    means = [name for name in called(names.AGGREGATE) if (survey.numbers(name) % 1 > 0).any()]
    settings = called(names.SETTING)
    # "lr" and "gamma" could be models, unless a column of mean scores stands beside them.
    scores = called(names.RESULT) + [name for name, word in list(words.items())[:100] if names.metric_named(word)]
    if not means and not any((survey.numbers(name) % 1 > 0).any() for name in scores):
        settings = [name for name in settings if "_" in words[name]]
    if set(roles.values) <= set(settings):
        settings = []  # with no results beside them, "config_a" and "config_b" are candidates
    if bare:
        return (settings + means if settings and means else []), False
    stages = [name for name in called(names.STAGE) if survey.distinct(name) == height]
    # "sd" alone could be a model; beside a mean, it is its spread.
    measured = any(names.MEAN.fullmatch(word) or names.measured_in(word) for word in words.values())
    spreads = [name for name, word in words.items() if measured and names.SPREAD.fullmatch(word)]
    stages += [name for name, word in words.items() if names.FOLD.fullmatch(word) and height < 100]
    for name in roles.ids:  # rows called "fold 1" or "llama-7b"
        labels = [names.plain(text) for text in labels_of(survey.data[name]).drop_nulls().head(100)]
        hits = sum(bool(names.FOLD.fullmatch(text) or names.MODEL.search(text[:30])) for text in labels)
        stages += [name] * (2 * hits > len(labels) and height < 1000)
    signs = list(dict.fromkeys([*settings, *stages, *spreads, *means]))
    return signs, sum(map(bool, (settings, stages, spreads, means))) > 1


def ask_about_cells(survey: Survey, roles: Roles) -> None:
    """What reading the values would refuse next, so that it need not take another try."""
    columns, (low, high) = roles.values[:50], survey.scoring.value_range
    if roles.label or any(names.LABEL.fullmatch(word) for word in survey.words.values()):
        return
    gaps = [n for n in columns if any(t is None or cells.is_gap(t) for t in labels_of(survey.data[n]).unique())]
    if gaps and not survey.scoring.missing:
        survey.ask(f"There are gaps in {listed(gaps)}.", "If that is used, fill them in, or say --missing worst.")
    if outside := [name for name in columns if np.any(survey.share_outside(name))]:
        survey.ask(
            f"There are values outside the range {low:g} to {high:g} in {listed(outside)}.",
            "If that is used, state the range with --value-range LOW HIGH.",
        )
