"""Guessing how tables are laid out, and how several files belong together."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.readers import questions
from riskcert.readers.columns import Roles, column_named
from riskcert.readers.guessing import find_roles
from riskcert.readers.survey import Survey
from riskcert.readers.wide import in_turn, refuse_hidden_candidates
from riskcert.tables import column_names as names
from riskcert.tables.cells import as_text, is_value, labels_of, listed, shown
from riskcert.tables.frames import table_of_frame
from riskcert.tables.options import OptionNeeded, ReadOptions
from riskcert.tables.table import Table

_PART = re.compile(r"(part|data|chunk|shard)[._-]?\d+.*|.*\d+-of-\d+.*|0\d{4,}.*|[0-9a-f]{32}-\d+")
_ROW_SUMMARY = re.compile(r"sum|std|stdev|accuracy|score|rank")


def guess_layout(tables: Sequence[Table], options: ReadOptions, scoring: Metric, lenient: bool = False) -> list[Roles]:
    """The roles in each table; or in the first alone, if they are parts of one. One refusal names all that is open."""
    first = tables[0]
    questions.refuse_search_results(first)
    if first.how.get("format") != "npy" and options.layout == "transposed":
        return [_transposed(table, options) for table in tables]
    surveys = [Survey(first, options, scoring, lenient)]
    found = [_roles(surveys[0])]
    if len(tables) > 1 or not _are_means(surveys[0], found[0]):
        if options.n_examples is not None or options.binary or options.layout == "means":
            raise InputError(
                "--n-examples and --binary are for one file of means, but these look like per-example results, which "
                "are counted and checked as they are. Leave the option out, or say --layout means."
            )
        if len(tables) > 1 and not _are_parts(tables, found[0], options):
            for table in tables[1:]:
                if _is_like_first(table, surveys[0], found[0]):
                    surveys.append(surveys[0])
                    found.append(replace(found[0]))
                else:
                    surveys.append(Survey(table, options, scoring, lenient))
                    found.append(_roles(surveys[-1]))
            _join(tables, surveys[0], found)
        for survey, roles in zip(surveys, found, strict=True):
            _ask_about_examples(survey, roles, joined=len(found) > 1)
        questions.ask_about_questions(surveys[0], tables, found)
    asked = [question for survey in surveys for question in survey.questions]
    questions.refuse_if_open(asked and asked + _met_in_reading(surveys[0], found[0]))
    return found


def _roles(survey: Survey) -> Roles:
    table, options = survey.table, survey.options
    if table.how.get("format") == "npy" and table.columns[0] == "0" and options == ReadOptions(layout=options.layout):
        return Roles(table.columns)  # a bare array has no ids, whatever its first column looks like
    roles = find_roles(survey)
    if not roles.values and not survey.questions:
        survey.ask(
            f"{table.name} has no column of results; its columns are {listed(table.columns)}.",
            "Results are numbers, true/false, pass/fail or yes/no. For predicted classes, name the true ones with "
            "--label-column.",
        )
    return roles


def _is_like_first(table: Table, first: Survey, roles: Roles) -> bool:
    """Whether a candidate's file needs no survey: it has the first's columns, and those left nothing in doubt."""
    settled = (
        roles.ids and len(roles.values) == 1 and not (first.questions or roles.single or roles.keep or roles.label)
    )
    return bool(settled) and table.columns == first.table.columns and not (table.nested or table.lists)


def _met_in_reading(survey: Survey, roles: Roles) -> list[OptionNeeded]:
    """What the first rows show would be refused next, so that it need not take another try."""
    survey.questions = []
    if roles.ids and roles.layout != "means":
        # Once the metric is chosen, a column such as "temperature" is a setting.
        inputs = [name for name in roles.values if names.INPUT.fullmatch(survey.words[name])]
        roles = replace(roles, settings=roles.settings + inputs)
        try:
            refuse_hidden_candidates([table_of_frame(survey.table.head)], roles, in_turn)
        except OptionNeeded as question:
            survey.questions.append(question)
    questions.ask_about_cells(survey, roles)
    return survey.questions


def _ask_about_examples(survey: Survey, roles: Roles, joined: bool) -> None:
    table = survey.table
    if roles.layout == "long" and not roles.candidates:
        survey.ask(f"--layout long needs the candidates' column of {table.name}:", "name it with --candidate-column.")
    elif roles.candidates and len(roles.values) > 1:
        survey.ask(
            f"{table.name} names candidates in {listed(roles.candidates)} and has several columns of values: "
            f"{listed(roles.values)}.",
            "Choose one with --metric. If each of them is a candidate, say --layout wide; if each is an example, "
            "--layout transposed.",
        )
    if not roles.ids and (joined or roles.candidates):
        survey.ask(
            f"{table.name} has no column of example ids, and candidates are never matched by the order of rows.",
            f"Name it with --id-column; the columns are {listed(table.columns)}.",
        )


def _is_one_row(survey: Survey, roles: Roles) -> bool:
    """Whether one row is left once the metric and the task are chosen."""
    choosing = [*roles.keep, *roles.single]
    return survey.table.head.height == (survey.distinct(*choosing) if choosing and not roles.ids else 1)


def _look_like_means(survey: Survey, roles: Roles) -> bool:
    if any(names.ID.fullmatch(survey.words[name]) for name in roles.ids) or survey.options.id_column:
        return False
    if _is_one_row(survey, roles) and not (roles.ids and roles.candidates):
        return True
    if roles.candidates:
        return not roles.ids
    if not roles.ids or labels_of(survey.data[roles.ids[0]]).str.contains(r"^\d+$").all():
        return False
    # Such as the columns "prompt" and "accuracy", with fractions: five rows are five candidates, not five examples.
    means = [name for name in roles.values if names.MEAN.fullmatch(survey.words[name]) or roles.values == ["0"]]
    if survey.options.n_examples is not None or len(means) != 1 or len(roles.values) > 2:
        return survey.options.n_examples is not None
    return bool(labels_of(survey.data[means[0]]).str.contains(r"[.,]\d*[1-9]|[2-9%]").any())


def _are_means(survey: Survey, roles: Roles) -> bool:
    """Whether each value is a mean over many examples. If so, it asks for all that reading them needs."""
    table, options = survey.table, survey.options
    signs, sure = questions.summary_signs(survey, roles) if options.layout == "auto" else ([], False)
    guessed = options.layout == "auto" and (_look_like_means(survey, roles) or (signs and (sure or not survey.lenient)))
    if not (guessed or options.layout == "means"):
        return False
    # A column called "n" or "total" that holds a fraction is a candidate.
    counts = [name for name in roles.values + roles.unused if names.COUNT.fullmatch(survey.words[name])]
    roles.count = next((n for n in counts if not as_text(survey.data[n]).str.contains(r"^0?[.,]|%").any()), None)
    others = (names.SETTING, names.SPREAD)
    aside = [n for n in roles.values if n in signs and any(pattern.fullmatch(survey.words[n]) for pattern in others)]
    roles.layout, roles.values = "means", [name for name in roles.values if name not in (roles.count, *aside)]
    roles.unused += aside
    naming, in_a_row = roles.candidates or roles.ids, _is_one_row(survey, roles) and not roles.candidates
    if naming and not (roles.keep or roles.single) and survey.distinct(*naming) < table.head.height:
        survey.ask(
            f"{table.name} has several rows for one {listed(naming)}, and no example ids.",
            "For per-example results, name the column of ids with --id-column: rows are never matched by their order. "
            "For means, give each candidate one row. Folds of cross-validation are no examples: use CertifiedSearch.",
        )
        return True
    roles.metric = None if in_a_row and len(roles.values) == 1 else roles.metric
    lacking = {
        "the column that names the candidate with --candidate-column": not (naming or in_a_row),
        f"the column of means, of {listed(roles.values)}, with --metric": len(roles.values) != 1 and not in_a_row,
        "the number of examples behind each with --n-examples N": not (roles.count or options.n_examples),
    }
    # Whether columns are metrics or candidates is no longer the question.
    survey.questions = [q for q in survey.questions if in_a_row or not isinstance(q, questions.WhichColumns)]
    if any(lacking.values()):
        survey.ask(
            f"{table.name} looks like a summary of means{f', by its columns {listed(signs, 4)}' * bool(signs)}.",
            f"If each is a candidate's, over the same held-out examples, give "
            f"{'; and '.join(text for text, lacks in lacking.items() if lacks)}. Scores of cross-validation give no "
            "guarantee: use riskcert.CertifiedSearch."
            + " If the rows are single examples, name them with --id-column, or say --layout wide; if the columns "
            "are, --layout transposed." * (not sure),
        )
    return True


def is_named_as_part(table: Table) -> bool:
    return _PART.fullmatch(PurePosixPath(table.name.replace("\\", "/")).name) is not None


def _are_parts(tables: Sequence[Table], roles: Roles, options: ReadOptions) -> bool:
    alike = all(set(table.columns) == set(tables[0].columns) for table in tables)
    in_parts = all(map(is_named_as_part, tables))
    parquet = all(table.how.get("format") == "parquet" for table in tables)
    several = len(roles.values) > 1
    sure = bool(roles.candidates) or options.layout == "wide" or (in_parts and (parquet or several))
    # Whatever their names, Parquet files with the same candidates and no id in common are parts of one table.
    roles.part = alike and (sure or (parquet and several and bool(roles.ids or options.scheduler)))
    roles.if_repeated = _in_several_files(roles.values[0]) if roles.part and not sure else None
    return roles.part


def _in_several_files(column: str) -> tuple[str, str]:
    return (
        f"Several files have a column {shown(column)}.",
        "If each file is one candidate, choose the column of its results with --metric. If they hold different rows "
        "of the same candidates, say --layout wide.",
    )


def _join(tables: Sequence[Table], first: Survey, found: Sequence[Roles]) -> None:
    """Files that are matched by example id: each has candidates of its own, or is one."""
    columns = [name for roles in found if not roles.candidates for name in roles.values]
    if len(set(columns)) < len(columns):
        if any(roles.candidates or len(roles.values) > 1 for roles in found):
            if not any(isinstance(question, questions.WhichColumns) for question in first.questions):
                first.ask(*_in_several_files(next(name for name in columns if columns.count(name) > 1)))
        elif len(set(columns)) > 1:
            first.ask(f"The files' results have different names: {listed(set(columns))}.", "Choose one with --metric.")
        for roles, name in zip(found, _file_names([table.name for table in tables]), strict=True):
            roles.candidate = name
    elif len({names.metric_named(names.plain(name)) for name in columns} - {None}) > 1 and len(columns) == len(found):
        first.ask(f"The files hold different metrics, not candidates: {listed(columns)}.", "Give those of one metric.")
    about = [{(names.plain(name), value) for name, (value, _) in r.single.items() if _is_topic(name)} for r in found]
    if others := [table.name for table, each in zip(tables, about, strict=True) if each != about[0]]:
        first.ask(
            f"{others[0]} and {first.table.name} are about different tasks or metrics.",
            "Choose with --task and --metric, or pool the tasks with --pool-tasks.",
        )


def _is_topic(name: str) -> bool:
    return any(pattern.fullmatch(names.plain(name)) for pattern in (names.TASK, names.METRIC))


def _file_names(paths: Sequence[str]) -> list[str]:
    """A name for each file's candidate: its stem, or the folders that tell the files apart."""
    parts = [PurePosixPath(re.sub(r"\.\w+(\.gz)?$", "", path.replace("\\", "/"))).parts for path in paths]
    while all(len(each) > 1 for each in parts) and len({each[-1] for each in parts}) == 1:
        parts = [each[:-1] for each in parts]
    for depth in range(1, max(map(len, parts)) + 1):
        if len(set(names := ["/".join(each[-depth:]) for each in parts])) == len(parts):
            return names
    raise InputError(f"Some of {listed(paths)} differ only in their endings. Give each candidate's file once.")


def _transposed(table: Table, options: ReadOptions) -> Roles:
    if options.id_column or options.label_column or options.metric or options.task:
        raise InputError("--layout transposed takes no --id-column, --label-column, --metric or --task.")
    ignored = [column_named(table, name, "--ignore") for name in options.ignore]
    words = {name: names.plain(name) for name in table.columns if name not in ignored}
    naming = [column_named(table, name, "--candidate-column") for name in options.candidate_column]
    naming = naming or [name for name, word in words.items() if names.CANDIDATE.fullmatch(word)]
    if words and not naming:
        name, word = next(iter(words.items()))
        numbered = names.ID.fullmatch(word) or names.INDEX.fullmatch(word)
        if not numbered and all(map(is_value, labels_of(table.head[name]).drop_nulls())):
            raise InputError(
                f"{table.name} needs the candidates' names in its first column, but {shown(name)} holds numbers. Add "
                "the names, or say which column has them with --candidate-column."
            )
        naming = [name]
    no_examples = (_ROW_SUMMARY, names.MEASURE, names.AGGREGATE, names.SPREAD, names.REMARK)
    values = [
        name
        for name, word in words.items()
        if name not in naming
        and not (
            re.match(names.TOTALS, name) or name.startswith("Unnamed: ") or any(p.fullmatch(word) for p in no_examples)
        )
    ]
    metrics = [name for name in values if names.metric_named(words[name])]
    if not values or (len(metrics) > 1 and 2 * len(metrics) >= len(values)):
        raise InputError(
            f"{table.name} has no column for an example; its columns are {listed(table.columns)}. For a table of "
            "means, leave out --layout."
        )
    used = {*naming, *values}
    unused = [name for name in table.columns if name not in used]
    return Roles(values, candidates=naming, unused=unused, layout="transposed")
