"""Telling a summary of means from per-example results, and finding the roles in one."""

from riskcert.questions import Answer, Question
from riskcert.readers.columns import Roles
from riskcert.readers.doubts import MOST_OFFERED
from riskcert.readers.guessing import Naming, naming_of
from riskcert.readers.survey import Column, Survey
from riskcert.tables import column_names as names
from riskcert.tables.cells import listed, shown

_NOT_MEANS = (
    Answer("If each row is one example", {"layout": "wide"}),
    Answer("If each column is one example", {"layout": "transposed"}),
)


class UncountedMeans(Question):
    """Means without the number of examples behind them."""


def are_means(survey: Survey, roles: Roles) -> bool:
    """Whether each value may be a mean over many examples. Unless that is stated, `roles_of_means` then asks."""
    options = survey.options
    if options.layout != "auto":
        return options.layout == "means"
    if options.id_column or roles.by_order or not roles.values:
        return False
    if any(naming_of(survey.table, name) is Naming.ID for name in roles.ids):
        could_name_runs = survey.columns[roles.ids[0]].word in ("id", "uid", "uuid", "key")
        return could_name_runs and len(summary_signs(survey, roles)) > 1
    if roles.candidates:
        return not roles.ids and survey.distinct(*roles.candidates) == survey.height
    has_names = bool(roles.ids) and survey.columns[roles.ids[0]].is_text
    is_stated = has_names and options.n_examples is not None
    return survey.height == 1 or is_stated or bool(summary_signs(survey, roles))


def summary_signs(survey: Survey, roles: Roles) -> list[str]:
    """For each kind of sign that a row sums up many examples, the first column that shows it."""
    ids = [survey.columns[name] for name in roles.ids]
    if any(map(_shows_examples, ids)):
        return []
    columns = list(survey.columns.values())[:1000]
    fractions = [column for column in columns if column.has_fractions]
    if not fractions:
        return []
    means = [column for column in fractions if _is_named_as_mean(column, roles, ids)]
    has_scores = bool(means) or any(map(_is_named_as_score, fractions))
    settings = _settings(columns, roles, has_scores)
    spreads = _spreads(columns, has_scores)
    counts = _counts(survey, columns, ids)
    runs = list(filter(_names_runs, ids))
    return [kind[0].name for kind in (settings, spreads, means, counts, runs) if kind]


def _is_named_as_score(column: Column) -> bool:
    return bool(names.RESULT.fullmatch(column.word) or names.metric_named(column.word))


def _settings(columns: list[Column], roles: Roles, beside_scores: bool) -> list[Column]:
    settings = [column for column in columns if _is_setting(column, beside_scores)]
    has_other_values = not set(roles.values) <= {column.name for column in settings}
    has_folds = any("fold" in column.word for column in settings)
    # With no results beside them, "config_a" and "config_b" are candidates.
    return settings if has_other_values or has_folds else []


def _spreads(columns: list[Column], beside_scores: bool) -> list[Column]:
    """A column called "sd" could be a model's. Beside a mean, it is that mean's spread."""
    if not beside_scores:
        return []
    return [column for column in columns if names.SPREAD.fullmatch(column.word)]


def _counts(survey: Survey, columns: list[Column], ids: list[Column]) -> list[Column]:
    """The columns that could count the examples behind each row, if the rows have names such as candidates have."""
    has_names = any(column.is_text and naming_of(survey.table, column.name) is not Naming.ID for column in ids)
    if not has_names:
        return []
    return [column for column in columns if _could_count_examples(column)]


def _shows_examples(ids: Column) -> bool:
    """Runs do not repeat, and are not called questions. A prompt may well be a candidate."""
    return not ids.is_unique or (ids.word != "prompt" and names.WORDING.fullmatch(ids.word) is not None)


def _is_named_as_mean(column: Column, roles: Roles, ids: list[Column]) -> bool:
    """An accuracy with fractions is a mean. So is a column called "mean", if it stands nearly alone beside names."""
    if not (names.MEAN.fullmatch(column.word) or roles.values == ["0"]):
        return False
    stands_alone = len(roles.values) <= 2 and any(each.is_text for each in ids)
    return stands_alone or names.metric_named(column.word) is not None or column.word.endswith("_score")


def _is_setting(column: Column, beside_scores: bool) -> bool:
    """A name such as "lr" or "gamma" could be a model's, unless mean scores stand beside it."""
    if not names.SETTING.fullmatch(column.word) or column.distinct < 2:
        return False
    if column.is_whole and column.word.partition("_")[0] in ("epoch", "fold", "step", "iteration"):
        return column.is_unique
    return beside_scores or not column.word.isalpha()


def _could_count_examples(column: Column) -> bool:
    if names.names_no_result(column.leaf) and not names.COUNT.fullmatch(column.word):
        return False
    return column.is_whole and column.distinct == 1 and column.share_outside == 1 and column.numbers[0] > 1


def _names_runs(column: Column) -> bool:
    """Whether most rows are called like "fold 1" or "llama-7b"."""
    words = [names.plain(label) for label in column.labels.head(100)]
    folds = [word for word in words if names.SETTING.fullmatch(word) and word[-1].isdigit()]
    models = [word for word in words if names.MODEL.search(word[:30])]
    return 2 * len(folds + models) > len(words) and len(column.labels) < 1000


def roles_of_means(survey: Survey, roles: Roles) -> None:
    """Turn the roles into those of a summary, and ask for what reading one needs."""
    numeric = [survey.columns[name] for name in roles.values + roles.unused if not survey.columns[name].is_text]
    is_one_row = survey.height == 1 and not roles.candidates
    roles.layout = "means"
    roles.count = _count_column(numeric)
    if not is_one_row and len(roles.values) > 1:
        _put_aside_run_descriptions(survey, roles)
    roles.values = [name for name in roles.values if name != roles.count]
    if is_one_row and len(roles.values) == 1:
        roles.metric = None
    _ask_for_what_is_lacking(survey, roles, numeric, is_one_row)


def _count_column(numeric: list[Column]) -> str | None:
    """A column called "n" or "total" counts the examples. If it holds a fraction, it is a candidate instead."""
    return next((column.name for column in numeric if names.COUNT.fullmatch(column.word) and column.is_whole), None)


def _put_aside_run_descriptions(survey: Survey, roles: Roles) -> None:
    aside = [name for name in roles.values if _describes_run(survey, name)]
    roles.values = [name for name in roles.values if name not in aside]
    roles.unused += aside


def _ask_for_what_is_lacking(survey: Survey, roles: Roles, numeric: list[Column], is_one_row: bool) -> None:
    """A summary needs the number of examples. With a row for each candidate, it also needs names and one metric."""
    signs = summary_signs(survey, roles)
    by_signs = f", by its columns {listed(signs)}" if signs else ""
    seen = f"{survey.table.name} looks like a summary of means{by_signs}."
    lacks_names = not (is_one_row or roles.candidates or roles.ids)
    lacks_metric = not is_one_row and len(roles.values) != 1
    if not (roles.count or survey.options.n_examples):
        raise _about_count(survey, seen, numeric, lacks_names, lacks_metric)
    if lacks_names:
        raise _about_names(survey, seen)
    if lacks_metric:
        answers = [Answer(f"For {shown(name)}", {"metric": name}) for name in roles.values[:MOST_OFFERED]]
        raise Question(f"{seen} It has several for each candidate: {listed(roles.values)}.", answers)


def _about_names(survey: Survey, seen: str) -> Question:
    unique = [column.name for column in survey.columns.values() if column.is_unique and not column.has_fractions]
    answers = [Answer(f"If {shown(name)} names the candidate", {"candidate_column": [name]}) for name in unique]
    return Question(f"{seen} Say which column names its candidates (--candidate-column).", answers[:MOST_OFFERED])


def _about_count(survey: Survey, seen: str, numeric: list[Column], lacks_names: bool, lacks_metric: bool) -> Question:
    """Without that number no whole command can be given, so the message names all that one needs."""
    needs = {
        "the column that names the candidate with --candidate-column": lacks_names,
        "the column of means with --metric": lacks_metric,
        "the number of examples behind each with --n-examples N": True,
    }
    needed = "; and ".join(text for text, is_needed in needs.items() if is_needed)
    counts = [column for column in numeric if _could_count_examples(column)][:MOST_OFFERED]
    answers = [Answer(f"If {shown(column.name)} counts the examples", _counted_by(column)) for column in counts]
    if survey.options.layout == "auto" and survey.height > 1:
        answers += _NOT_MEANS
    return UncountedMeans(
        f"{seen} If each is a candidate's, over the same held-out examples, give {needed}. Scores of cross-validation "
        "give no guarantee: use riskcert.CertifiedSearch.",
        answers,
    )


def _describes_run(survey: Survey, name: str) -> bool:
    word = survey.columns[name].word
    return bool(names.SETTING.fullmatch(word) or names.SPREAD.fullmatch(word))


def _counted_by(column: Column) -> dict[str, object]:
    return {"n_examples": int(column.numbers[0]), "ignore": [column.name]}
