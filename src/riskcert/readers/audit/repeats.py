"""Rows that share an id are averaged only if they are repeats: not events, other candidates or other examples."""

import polars as pl

from riskcert.questions import Answer, Question
from riskcert.readers.audit.samples import hashed
from riskcert.readers.audit.whole import ONE_RESULT, WholeTable
from riskcert.readers.doubts import MOST_OFFERED
from riskcert.readers.layouts import file_names
from riskcert.readers.survey import are_numbered
from riskcert.tables import column_names as names
from riskcert.tables.cells import is_failure, is_gap, listed, shown


def ask_about_events(whole: WholeTable) -> None:
    """In a log of events, each example has one row with a result, and others of kinds that never have one.

    Trials that failed look otherwise: their number varies from one example to the next. They are gaps.
    """
    samples, rows = whole.samples, whole.samples.by_example
    counts = rows.group_by(ONE_RESULT).agg(blank=pl.sum("blank"), graded=(~pl.col("blank")).sum())
    if ((counts["blank"] > 0) & (counts["graded"] == 1)).sum() < 0.9 * counts.height:
        return
    for name in whole.splitting:
        labels = whole.labels(name)
        graded = labels.filter(hashed(labels).is_in(rows.filter(~pl.col("blank"))[samples.key(name)].implode()))
        tells_of_failures = any(is_gap(label) or is_failure(label) for label in labels)
        if _decides_blanks(whole, name) and 0 < len(graded) <= MOST_OFFERED and not tells_of_failures:
            raise Question(
                f"Only the rows of {whole.table.name} whose {shown(name)} is {listed(graded)} have a result, so the "
                "others are no examples.",
                [Answer(f"For the rows with {shown(label)}", {"where": [f"{name}={label}"]}) for label in graded],
            )


def _decides_blanks(whole: WholeTable, name: str) -> bool:
    """Whether some of the column's values never come with a result, and the others always."""
    samples, key = whole.samples, whole.samples.key(name)
    return samples.count("blank") == 2 and samples.count(key, "blank") == samples.count(key)


def find_trial(whole: WholeTable) -> str | None:
    """The column that numbers the repeats. A name or an option must agree, since candidates may be numbered too."""
    for name in whole.splitting:
        labels = whole.samples.labels[name]
        stem = names.plain(labels[0]).strip("_0123456789")
        if not are_numbered(labels):
            continue
        # Labels such as "llama-7b" and "llama-70b" differ only in their digits too.
        is_named = names.REPEAT.fullmatch(stem) or (names.REPEAT.fullmatch(names.plain(name)) and len(stem) <= 1)
        is_expected = name in whole.table.index_columns or whole.options.repeats is not None
        if is_named or (is_expected and _counts_from_the_start(whole, name)):
            return name
    return None


def _counts_from_the_start(whole: WholeTable, name: str) -> bool:
    """Whether the column holds 0, 1, 2, ... or 1, 2, 3, ..., up to no more than an example has rows."""
    if not whole.holds_whole_numbers(name):
        return False
    numbers = whole.labels(name).str.extract(r"^(-?[0-9]{1,9})").cast(pl.Int64).to_numpy()
    most_rows = whole.samples.by_example.group_by(ONE_RESULT).len()["len"].to_numpy().max()
    return bool(numbers.min() in (0, 1) and numbers.max() < numbers.min() + most_rows)


def _is_crossed(whole: WholeTable, name: str) -> bool:
    """Whether nearly each example has each of the column's values."""
    samples, key = whole.samples, whole.samples.key(name)
    return samples.count(*ONE_RESULT, key) >= 0.9 * samples.count(*ONE_RESULT) * samples.count(key)


def ask_about_merged_files(whole: WholeTable) -> None:
    samples, roles = whole.samples, whole.roles
    if not whole.may_merge_files or samples.count(*ONE_RESULT, "file") == samples.count(*ONE_RESULT):
        return
    answers = []
    if not roles.candidates:
        metrics = roles.values[:MOST_OFFERED]
        answers += [Answer(f"If each file is a candidate, by {shown(name)}", {"metric": name}) for name in metrics]
    elif samples.count("file", "candidate") == samples.count("file"):
        answers.append(Answer("If each file is a candidate", {"candidates": file_names(whole.tables)}))
    answers.append(Answer("If they are repeated runs of the same candidates", {"layout": roles.layout}))
    files = listed(table.name for table in whole.tables)
    raise Question(f"Several of the files {files} have results of the same candidate on the same examples.", answers)


def ask_about_settings(whole: WholeTable, trial: str | None) -> None:
    """A column of few values that tells an example's rows apart may name candidates, metrics or tasks."""
    samples, roles, options = whole.samples, whole.roles, whole.options
    suspects = [name for name in whole.splitting if name != trial and _could_be_setting(whole, name)]
    if trial and samples.count(*ONE_RESULT, samples.key(trial)) == samples.by_example.height:
        # Numbered trials explain the repeats. What then varies freely, such as how each ended, is no candidate.
        suspects = [name for name in suspects if not samples.varies_within(name, [samples.key(trial)])]
    if not suspects:
        return
    name = suspects[0]
    labels = samples.labels[name]
    guessed_ids = [] if options.id_column else roles.ids
    guessed_candidates = [] if options.candidate_column else roles.candidates
    answers = [
        Answer(f"If {shown(name)} names the candidate", {"candidate_column": [*guessed_candidates, name]}),
        Answer("If the rows are repeats of one example", {"ignore": [name]}),
        Answer("If they are different examples", {"id_column": [*guessed_ids, name]}),
    ]
    if labels[0][0].isalpha() and options.metric is None:
        metrics = labels[:MOST_OFFERED]
        answers += [Answer(f"If it names metrics, for {shown(label)}", {"metric": label}) for label in metrics]
    keys = listed(roles.ids + roles.candidates)
    raise Question(f"Rows with the same {keys} differ in column {shown(name)}, which holds {listed(labels)}.", answers)


def _could_be_setting(whole: WholeTable, name: str) -> bool:
    samples, key = whole.samples, whole.samples.key(name)
    has_few_values = samples.count(key) <= samples.count(*ONE_RESULT, key) / 2
    is_unexplained = whole.holds_text(name) and not names.REMARK.fullmatch(names.plain(name))
    # A column such as "finish_reason" that only tells which trials failed is no setting: those are gaps.
    return has_few_values and (is_unexplained or _is_crossed(whole, name)) and not _decides_blanks(whole, name)


def ask_about_id(whole: WholeTable) -> None:
    if whole.has_unconfirmed_id:
        ids = whole.roles.ids
        raise Question(
            f"{whole.table.name}: the values in column {shown(ids[0])} repeat.",
            [
                Answer(f"If {shown(ids[0])} names the example, whose repeats count once", {"id_column": ids}),
                Answer(f"If {shown(ids[0])} does not name the example", {"ignore": ids}),
            ],
        )


def ask_about_pending(whole: WholeTable, trial: str | None) -> None:
    """Columns that were put aside on the first rows, but whose numbers could be results after all."""
    roles = whole.roles
    pending = [name for name in roles.pending if name in whole.samples.columns and name != trial]
    doubtful = [name for name in pending if whole.are_in_range(whole.labels(name))]
    if not doubtful:
        return
    answers = [Answer(f"To leave out {listed(doubtful, 3)}", {"ignore": doubtful})]
    if not (roles.candidates or roles.candidate):
        answers.append(Answer("If each is a candidate", {"candidates": [*roles.values, *doubtful]}))
    raise Question(f"{whole.table.name}: the cells of {listed(doubtful)} could be results.", answers)
