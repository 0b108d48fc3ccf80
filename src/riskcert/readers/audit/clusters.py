"""Rows that are copies of one another, or come in clusters, must not raise n. Topics are named in the claim."""

from collections.abc import Sequence

from riskcert.questions import Answer, Question
from riskcert.readers.audit.cuts import MANY, SMALL, Cut, cut_by
from riskcert.readers.audit.whole import WholeTable
from riskcert.readers.doubts import MOST_OFFERED
from riskcert.readers.guessing import Naming, naming_of
from riskcert.tables import column_names as names
from riskcert.tables.cells import shown

FALSE_ALARMS = 0.015  # the share of independent tables that may be asked about, over all their columns
_MOST_MIXES = 3


def cuts_of(whole: WholeTable) -> list[Cut]:
    found = (cut_by(whole.samples, name) for name in whole.samples.columns)
    # Another metric goes with the results only because it measures the same answers.
    return [cut for cut in found if cut and not (cut.column in whole.other_results and cut.tracks_results)]


def ask_about_agreement(whole: WholeTable, cuts: Sequence[Cut]) -> None:
    suspects = [cut for cut in cuts if cut.could_be_clusters and cut.results.size]
    level = FALSE_ALARMS / min(max(len(suspects), 1), 10)
    agreeing = [cut for cut in suspects if cut.agrees_beyond_chance(level)]
    if agreeing:
        raise _about_sets(whole, agreeing, "within which the results agree more than chance explains")


def ask_if_untestable(whole: WholeTable, cuts: Sequence[Cut]) -> None:
    """If nearly every result is the same, no test can show that sets are harmless, and n matters most."""
    for cut in cuts:
        are_sets = cut.is_even or (whole.holds_text(cut.column) and cut.repeats_often)
        # A column such as "error" is filled only where the results are alike.
        is_filled = (
            whole.samples.by_example[whole.samples.key(cut.column)].null_count() < whole.samples.by_example.height / 10
        )
        if are_sets and is_filled and cut.could_be_clusters and cut.count >= MANY and cut.shows_nothing:
            raise _about_sets(whole, [cut], "and the results vary too little to show whether those matter")


def ask_about_copies(whole: WholeTable, cuts: Sequence[Cut]) -> None:
    """Where no id shows the repeats, each copy of an example would count as a new one, whatever its results."""
    if whole.options.id_column or whole.roles.groups:
        return
    varying = [cut for cut in cuts if _varies_by_example(whole, cut.column)]
    for cut in varying:
        reason = _why_copies(whole, cut)
        if reason:
            raise _about_sets(whole, [cut], reason)
    for cut in varying:
        is_few = cut.is_a_mix or cut.count <= 0.6 * len(cut.sets)
        if is_few and names.REPEAT.fullmatch(names.plain(cut.column)) and not whole.rows_repeat:
            raise _about_rounds(whole, cut, varying)


def _varies_by_example(whole: WholeTable, name: str) -> bool:
    return len(whole.samples.labels[name]) > 1 and not whole.samples.varies_within(name, ["example"])


def _why_copies(whole: WholeTable, cut: Cut) -> str | None:
    word, holds_text, ids = names.plain(cut.column), whole.holds_text(cut.column), whole.roles.ids
    if not cut.repeats_often or names.REPEAT.fullmatch(word):
        return None
    if names.ID.fullmatch(word) or (holds_text and names.WORDING.fullmatch(word)):
        return "and its name suggests that each value is one example"
    has_named_id = bool(ids) and naming_of(whole.table, ids[0]) <= Naming.LOOSE
    if has_named_id or cut.column in whole.other_results:
        return None
    are_small = cut.typical_size <= SMALL and cut.count >= min(cut.typical_size, 10)
    has_no_names = not whole.has_text_ids
    are_samples_of_each = cut.is_even and cut.count >= MANY / 2 and has_no_names
    if are_samples_of_each or (are_small and (cut.is_even or (holds_text and not ids))):
        return "and no other column is known to name the example"
    return "and the results never differ within one" if cut.count >= 5 and cut.agrees_wholly else None


def _about_rounds(whole: WholeTable, rounds: Cut, cuts: Sequence[Cut]) -> Question:
    others = [cut.column for cut in cuts if cut is not rounds and cut.repeats_often][:MOST_OFFERED]
    answers = [Answer(f"If {shown(name)} names the example", {"id_column": [name]}) for name in others]
    return Question(
        f"{whole.table.name}: column {shown(rounds.column)} suggests that examples are repeated, but no id shows it. "
        "Repeats must not raise n: they need a column that names the example (--id-column).",
        [*answers, Answer("If the examples all differ", {"ignore": [rounds.column]})],
    )


def _about_sets(whole: WholeTable, cuts: Sequence[Cut], reason: str) -> Question:
    """Of several columns, the one with the fewest sets is the safest unit."""
    cut = min(cuts, key=lambda each: each.count)
    name, units = cut.column, "groups" if whole.roles.groups else "examples"
    counted = f"{len(cut.sets):,} {units} into {cut.count:,} sets" if cut.is_whole else f"{units} into sets"
    answers = [Answer(f"If each set belongs together, to certify new values of {shown(name)}", {"groups": name})]
    if not whole.options.id_column:
        answers.append(Answer("If each set is one example, run several times", {"id_column": [name]}))
    ignored = [each.column for each in cuts]
    answers.append(Answer(f"Only if the {units} were drawn one by one, to certify new {units}", {"ignore": ignored}))
    return Question(
        f"{whole.table.name}: column {shown(name)} cuts the {counted} of about {cut.typical_size:.0f}, {reason}. "
        "Rows that are not independent must not raise n.",
        answers,
    )


def mixes(whole: WholeTable, cuts: Sequence[Cut]) -> list[str]:
    """The columns of topics that the claim names, those of text first."""

    def is_topic(name: str) -> bool:
        is_label = whole.holds_text(name) or (whole.holds_whole_numbers(name) and name not in whole.other_results)
        return is_label and _varies_by_example(whole, name)

    found = [cut.column for cut in cuts if cut.is_a_mix and is_topic(cut.column)]
    return sorted(found, key=lambda name: not whole.holds_text(name))[:_MOST_MIXES]
