"""How tables are laid out, and how several files belong together."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.questions import Answer, Question
from riskcert.readers import doubts, summaries
from riskcert.readers.columns import Roles, column_named
from riskcert.readers.doubts import MOST_OFFERED
from riskcert.readers.guessing import find_roles, possible_ids
from riskcert.readers.survey import Survey, are_numbered
from riskcert.tables import column_names as names
from riskcert.tables.cells import is_value, labels_of, listed, shown
from riskcert.tables.options import ReadOptions
from riskcert.tables.table import Table

_PART = re.compile(r"(part|data|chunk|shard)[._-]?\d+.*|.*\d+-of-\d+.*|0\d{4,}.*|[0-9a-f]{32}-\d+")
_ROW_SUMMARY = re.compile(r"sum|accuracy|score|rank")


def guess_layout(tables: Sequence[Table], options: ReadOptions, scoring: Metric) -> list[Roles]:
    """The roles in each table; or in the first alone, if they are parts of one."""
    first = tables[0]
    doubts.refuse_search_results(first)
    if first.how.get("format") == "npy":
        if first.columns[0] == "0" and options == ReadOptions(layout=options.layout) and len(tables) == 1:
            return [Roles(first.columns)]  # A bare array has no ids, whatever its first column looks like.
    elif options.layout == "transposed":
        return [_transposed(table, options) for table in tables]
    if len(tables) == 1:
        return [_of_one_table(first, options, scoring)]
    _refuse_options_of_means(options)
    return _of_several(tables, options, scoring)


def _surveyed(
    table: Table, options: ReadOptions, scoring: Metric, unshared: Sequence[str] = ()
) -> tuple[Survey, Roles]:
    survey, roles = find_roles(table, options, scoring, unshared)
    for column in survey.columns.values():
        is_id = column.name in roles.ids and (options.id_column or names.TASK.fullmatch(column.word))
        if column.is_text and (column.name in survey.free or column.name in roles.ids) and not is_id:
            doubts.ask_about_topics(
                table.name, column.name, column.labels.unique(maintain_order=True).head(50).to_list()
            )
    return survey, roles


def _of_one_table(table: Table, options: ReadOptions, scoring: Metric) -> Roles:
    survey, roles = _surveyed(table, options, scoring)
    if summaries.are_means(survey, roles):
        summaries.roles_of_means(survey, roles)
        if survey.height == 1 and not roles.candidates:
            doubts.ask_about_results(survey, roles)
        return roles
    _refuse_options_of_means(options)
    if not roles.candidates:
        doubts.ask_about_orientation(survey, roles)
    doubts.ask_about_results(survey, roles)
    _ask_about_pairing(survey, roles, joined=False)
    return roles


def _refuse_options_of_means(options: ReadOptions) -> None:
    if options.n_examples is not None or options.binary or options.layout == "means":
        raise InputError(
            "--n-examples and --binary are for one file of means, but these look like per-example results, which "
            "are counted and checked as they are. Leave the option out, or say --layout means."
        )


def _ask_about_pairing(survey: Survey, roles: Roles, joined: bool) -> None:
    table = survey.table
    if roles.layout == "long" and not roles.candidates:
        raise InputError(
            f"--layout long needs the candidates' column of {table.name}: name it with --candidate-column."
        )
    if (joined or roles.candidates) and not (roles.ids or roles.by_order):
        others = [column.name for column in possible_ids(survey)[:MOST_OFFERED]]
        raise Question(
            f"{table.name} has no column that is known to name the example (--id-column); its columns are "
            f"{listed(table.columns)}. Rows are matched by their order only on request.",
            [
                *(Answer(f"If {shown(name)} names the example", {"id_column": [name]}) for name in others),
                Answer("If every candidate has the same examples in the same order", {"match_by_order": True}),
            ],
        )


def _of_several(tables: Sequence[Table], options: ReadOptions, scoring: Metric) -> list[Roles]:
    stated = _stated_files(tables, options.candidates)
    if stated:
        # The files name the candidates, so no column does.
        naming = [name for name in tables[0].columns if names.CANDIDATE.fullmatch(names.plain(name))]
        options = replace(options, candidates=(), ignore=(*options.ignore, *naming))
    survey, first = _surveyed(tables[0], options, scoring)
    if not stated and _are_parts(tables, first, options):
        doubts.ask_about_results(survey, first)
        _ask_about_pairing(survey, first, joined=False)
        return [first]

    found: list[Roles] = []
    by_columns: dict[tuple[str, ...], Roles] = {}
    for table in tables:
        columns = tuple(table.columns)
        if columns not in by_columns:
            other = tables[1] if table is tables[0] else tables[0]
            survey, by_columns[columns] = _surveyed(table, options, scoring, _unshared(table, other))
            doubts.ask_about_results(survey, by_columns[columns])
            _ask_about_pairing(survey, by_columns[columns], joined=True)
        found.append(replace(by_columns[columns]))
    _name_files(tables, found, stated)
    return found


def _unshared(table: Table, other: Table) -> list[str]:
    """The columns that both tables have, without one value in common among their first rows."""
    common = [name for name in table.columns if name in other.columns][:100]
    return [n for n in common if not labels_of(table.head[n]).is_in(labels_of(other.head[n]).implode()).any()]


def is_named_as_part(table: Table) -> bool:
    return _PART.fullmatch(_path(table).name) is not None


def _are_parts(tables: Sequence[Table], roles: Roles, options: ReadOptions) -> bool:
    """Whether the files hold different rows of one table. `audit` asks if they turn out to hold the same examples."""
    alike = all(set(table.columns) == set(tables[0].columns) for table in tables)
    parquet = all(table.how.get("format") == "parquet" for table in tables)
    several = len(roles.values) > 1
    is_named = all(map(is_named_as_part, tables)) and (parquet or several)
    is_dataset = parquet and several and bool(roles.ids or options.scheduler)
    roles.part = alike and bool(roles.candidates or options.layout == "wide" or is_named or is_dataset)
    return roles.part


def _name_files(tables: Sequence[Table], found: Sequence[Roles], stated: Sequence[str]) -> None:
    """Files that are matched by id each have candidates of their own, or else are one."""
    columns = [name for roles in found if not roles.candidates for name in roles.values]
    metrics = [Answer(f"If each file is a candidate, by {shown(n)}", {"metric": n}) for n in dict.fromkeys(columns)]
    if len(set(columns)) == len(columns) and not stated:
        if len({names.metric_named(names.plain(name)) for name in columns} - {None}) > 1 and len(columns) == len(found):
            raise InputError(f"The files hold different metrics, not candidates: {listed(columns)}. Give those of one.")
        return
    if any(roles.candidates or len(roles.values) > 1 for roles in found):
        parts = [Answer("If they hold different rows of the same candidates", {"layout": "wide"})]
        answers = metrics[:MOST_OFFERED] + ([] if found[0].by_order else parts)
        raise Question(f"Several files have the columns {listed(dict.fromkeys(columns))}.", answers)
    if len(set(columns)) > 1 and not stated:
        raise Question(
            f"The files' results have different names: {listed(dict.fromkeys(columns))}.", metrics[:MOST_OFFERED]
        )
    if not stated:
        _ask_about_runs(tables)
    for roles, name in zip(found, stated or file_names(tables), strict=True):
        roles.candidate = name


def _path(table: Table) -> PurePosixPath:
    return PurePosixPath(table.name.replace("\\", "/"))


def _telling_parts(tables: Sequence[Table]) -> list[tuple[str, ...]]:
    """Each file's path, without its ending and without the last parts if all the files share them."""
    parts = [PurePosixPath(re.sub(r"\.\w+(\.gz)?$", "", str(_path(table)))).parts for table in tables]
    while all(len(each) > 1 for each in parts) and len({each[-1] for each in parts}) == 1:
        parts = [each[:-1] for each in parts]
    return parts


def file_names(tables: Sequence[Table]) -> list[str]:
    """A name for each file's candidate: its stem, or the folders that tell the files apart."""
    parts = _telling_parts(tables)
    for depth in range(1, max(map(len, parts)) + 1):
        found = ["/".join(each[-depth:]) for each in parts]
        if len(set(found)) == len(parts):
            return found
    paths = listed(table.name for table in tables)
    raise InputError(f"Some of {paths} differ only in their endings. Give each candidate's file once.")


def _stated_files(tables: Sequence[Table], candidates: Sequence[str]) -> list[str]:
    """Each file's candidate, if the stated ones are files or folders; otherwise nothing."""
    wanted, found = set(candidates), []
    for parts in _telling_parts(tables) if wanted else ():
        # The nearest folder counts, and it may be named together with those above it.
        spans = ("/".join(parts[start:end]) for end in range(len(parts), 0, -1) for start in range(end))
        found.append(next((span for span in spans if span in wanted), ""))
    if not wanted or not wanted <= set(found):
        return []
    if "" in found:
        raise InputError(
            f"{tables[found.index('')].name} belongs to none of --candidates. Name its own, or leave it out."
        )
    return found


def _ask_about_runs(tables: Sequence[Table]) -> None:
    """Numbered files in several folders may be the repeated runs of one candidate for each folder."""
    parts = _telling_parts(tables)
    folders = list(dict.fromkeys(each[-2] for each in parts if len(each) > 1))
    if 1 < len(folders) < len(tables) and are_numbered(each[-1] for each in parts):
        raise Question(
            f"The {len(tables):,} files are numbered, and lie in the folders {listed(folders)}.",
            [
                Answer("If each folder holds the runs of one candidate", {"candidates": folders}),
                Answer("If each file is a candidate", {"candidates": file_names(tables)}),
            ],
        )


def _transposed(table: Table, options: ReadOptions) -> Roles:
    """The roles in a table with a row for each candidate and a column for each example."""
    if options.id_column or options.label_column or options.metric or options.task or options.where:
        raise InputError("--layout transposed takes no --id-column, --label-column, --metric, --task or --where.")
    ignored = [column_named(table, name, "--ignore") for name in options.ignore]
    columns = [name for name in table.columns if name not in ignored]
    naming = _columns_naming_rows(table, columns, options.candidate_column)
    values = _columns_of_examples(table, columns, naming)
    used = {*naming, *values}
    unused = [name for name in table.columns if name not in used]
    keep = {naming[0]: options.candidates} if options.candidates else {}
    return Roles(values, candidates=naming, unused=unused, keep=keep, layout="transposed", repeats=options.repeats)


def _columns_naming_rows(table: Table, columns: Sequence[str], stated: Sequence[str]) -> list[str]:
    """Those that the user states, or those called "model" or the like, or else the first."""
    if stated:
        return [column_named(table, name, "--candidate-column") for name in stated]
    named = [name for name in columns if names.CANDIDATE.fullmatch(names.plain(name))]
    if named or not columns:
        return named
    first = columns[0]
    word = names.plain(first)
    may_number_rows = names.ID.fullmatch(word) or names.INDEX.fullmatch(word)
    if not may_number_rows and all(map(is_value, labels_of(table.head[first]).drop_nulls())):
        raise InputError(
            f"{table.name} needs the candidates' names in its first column, but {shown(first)} holds numbers. Add "
            "the names, or say which column has them with --candidate-column."
        )
    return [first]


def _columns_of_examples(table: Table, columns: Sequence[str], naming: Sequence[str]) -> list[str]:
    examples = [name for name in columns if name not in naming and not _is_no_example(name, names.plain(name))]
    if not examples or doubts.name_several_metrics(examples):
        raise InputError(
            f"{table.name} has no column for an example; its columns are {listed(table.columns)}. For a table of "
            "means, leave out --layout."
        )
    return examples


def _is_no_example(name: str, word: str) -> bool:
    """In a row for each candidate, whether a column sums up the row or describes the run."""
    patterns = (_ROW_SUMMARY, names.MEAN, names.SPREAD, names.REMARK)
    is_summary = re.match(names.TOTALS, name) or any(pattern.fullmatch(word) for pattern in patterns)
    return bool(is_summary) or name.startswith("Unnamed: ") or (names.names_a_cost(word) and word.isalpha())
