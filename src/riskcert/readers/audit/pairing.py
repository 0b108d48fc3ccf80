"""Whether the rows that were matched across candidates are about the same examples."""

import polars as pl

from riskcert.questions import Answer, Question
from riskcert.readers.audit.whole import WholeTable
from riskcert.readers.guessing import FEW_ROWS, Naming, naming_of
from riskcert.tables import column_names as names
from riskcert.tables.cells import listed, shown


def ask_about_moved_values(whole: WholeTable) -> None:
    """If candidates share a column's values, but have them on different examples, they are not paired rightly."""
    if whole.samples.count("candidate") < 2:
        return
    for name in whole.samples.columns:
        if _may_describe_examples(whole, name) and _is_shared_but_moved(whole, name):
            raise _mispaired(whole, name, "holds the same values for the candidates, but on different examples")


def ask_about_wording(whole: WholeTable) -> None:
    """Unlike a prompt, a question is the same for every candidate."""
    for name in whole.samples.columns:
        is_question = names.QUESTION.fullmatch(names.plain(name)) and whole.holds_text(name)
        if is_question and name not in whole.splitting and whole.samples.varies_within(name, ["example"]):
            raise _mispaired(whole, name, "differs from one candidate to the next for the same example")


def _mispaired(whole: WholeTable, name: str, finding: str) -> Question:
    answers = [Answer("If the rows are matched rightly all the same", {"ignore": [name]})]
    if not whole.options.id_column:
        by_column = {"id_column": [name]} | ({"match_by_order": False} if whole.roles.by_order else {})
        answers.insert(0, Answer(f"If {shown(name)} names the example", by_column))
    matched_by = listed(whole.roles.ids) or "their order"
    return Question(f"When rows are matched by {matched_by}, column {shown(name)} {finding}.", answers)


def _may_describe_examples(whole: WholeTable, name: str) -> bool:
    """Numbers of rows move with the order, and say nothing against an id that is more than such a number."""
    if whole.holds_text(name):
        return True
    counts_rows = not {"0", "1"}.isdisjoint(whole.samples.labels[name])
    is_id_more = bool(whole.options.id_column) or whole.has_text_ids or naming_of(whole.table, name) is Naming.INDEX
    return whole.holds_whole_numbers(name) and not (counts_rows and is_id_more)


def _is_shared_but_moved(whole: WholeTable, name: str) -> bool:
    if not whole.samples.varies_within(name, ["example"]):
        return False
    rows = whole.samples.by_value[name].rows().select("candidate", "value", "example").unique()
    if rows["value"].n_unique() < 3:
        return False
    first, *others = rows.sort("candidate").partition_by("candidate")
    are_texts = whole.holds_text(name)
    return any(_have_same_values(first, other, are_texts) and _are_moved(first, other) for other in others)


def _have_same_values(first: pl.DataFrame, other: pl.DataFrame, are_texts: bool) -> bool:
    """For two candidates' distinct pairs of a value and an example."""
    counts = [rows["value"].value_counts().sort("value") for rows in (first, other)]
    if first.height > 1.1 * counts[0].height:
        # Candidates share their answers too, but only what describes the examples occurs equally often.
        return are_texts and first.height >= FEW_ROWS and counts[0].equals(counts[1])
    # Each value stands for one example. Numbers, such as counts of tokens, also meet by chance.
    shared = first["value"].is_in(other["value"].implode()).sum()
    return shared >= (0.5 if are_texts else 0.9) * min(first.height, other.height)


def _are_moved(first: pl.DataFrame, other: pl.DataFrame) -> bool:
    """Whether more than a stray one in twenty of the shared values lie on other examples."""
    shared = first.filter(first["value"].is_in(other["value"].implode()))
    moved = shared.join(other, on=["value", "example"], how="anti")
    return moved.height > max(shared.height / 20, 1)
