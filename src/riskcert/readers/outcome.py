"""What a pass over a table found, as results that explain themselves."""

from collections.abc import Sequence
from typing import Any

from riskcert.certificate.wording import FIXED_REPEATS, JUDGED, MIX, POOLED
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.questions import Answer, Question
from riskcert.readers.columns import Roles
from riskcert.readers.repeats import PassRule
from riskcert.readers.units import Totals
from riskcert.tables.cells import listed, shown

PER_EXAMPLE = "Repeats are averaged: the guarantee is per example, weighted equally; not per row."
INDEPENDENT_TRIALS = "An example's trials are independent tries, all made in the same way."
SAME_ORDER = "Rows are matched by their order: every candidate's rows are the same examples, in the same order."
_MOST_NAMED = 8


def results_from_totals(
    totals: Totals, names: Sequence[Any], roles: Roles, scoring: Metric, notes: Sequence[str] = ()
) -> LossTable:
    if totals.sums is None:
        raise _no_rows(roles)
    rule = PassRule.of(roles.repeats, scoring)
    if roles.repeats is None:
        _ask_if_biased(totals, names)
    repeat_notes, repeat_assumptions = _about_trials(totals, roles) if rule else _about_averages(totals, roles)
    if rule and scoring.per_try:
        repeat_assumptions.append(f"A limit on another metric is about a single try, not about {roles.repeats}.")
    notes = [*notes, *repeat_notes]
    if roles.groups is not None:
        notes.append(
            f"The {totals.examples:,} examples form {totals.sums.n:,} groups, so n is {totals.sums.n:,}. This "
            'turns "new examples like these" into "new groups", such as new projects in place of new tasks.'
        )
    applies = {POOLED: roles.pooled, JUDGED: roles.judged, SAME_ORDER: roles.by_order and not roles.ids}
    table = LossTable(
        totals.sums.n,
        totals.sums.sums,
        totals.sums.binary and not _are_means(totals) and roles.groups is None,
        totals.gaps,
        totals.sums.squares,
        names=names if isinstance(names, range) else [n.rstrip() if isinstance(n, str) else n for n in names],
        scoring=scoring,
        slice_codes=dict(sorted(totals.slice_codes.items())),
        units=totals.units,
        grouped=roles.groups is not None,
        averages_binary=_averages_binary(totals, roles),
        value_columns=() if roles.layout == "transposed" else tuple(roles.values),
        unused_columns=roles.left_out(),
        notes=tuple(dict.fromkeys(notes)),
        assumptions=(*(text for text, holds in applies.items() if holds), *repeat_assumptions, *_mixes(roles)),
        conditions=_conditions(roles),
        pass_rule=str(rule) if rule and not scoring.per_try else None,
        scatter=totals.scatter.scatter() if totals.repeated and not rule else None,
    )
    return table.named(scoring.name).respelled(totals.twins)


def _conditions(roles: Roles) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """Those that choose examples, and not candidates or a metric."""
    return tuple(
        (name, tuple(wanted))
        for name, wanted in roles.keep.items()
        if name not in roles.candidates and tuple(wanted) != (roles.metric,)
    )


def _mixes(roles: Roles) -> list[str]:
    sentences = []
    for name, labels in roles.mix.items():
        values = listed(labels[:_MOST_NAMED]) + (" and others" if len(labels) > _MOST_NAMED else "")
        sentences.append(
            f"{MIX} {shown(name)} ({values}): the guarantee is about that mix, not about new values of it."
        )
    return sentences


def _no_rows(roles: Roles) -> InputError:
    if not roles.keep:
        return InputError("There are no examples.")
    wanted = [
        f"{shown(name)} equal to {listed(values)}" if values else f"a value in {shown(name)}"
        for name, values in roles.keep.items()
    ]
    return InputError(f"No row has {' and '.join(wanted)}. Check --task, --metric and --where.")


def _are_means(totals: Totals) -> bool:
    """Whether an example's result could be a fraction although every trial passes or fails."""
    if totals.schedule is None:
        return totals.repeated
    return bool(totals.schedule.trials_used.max() > totals.schedule.rule.k)


def _averages_binary(totals: Totals, roles: Roles) -> bool:
    """Whether the units' results are means, and every row behind them passed or failed."""
    if totals.schedule is not None:
        return True  # A rule such as pass@3 takes no other rows.
    if totals.repeated:
        return bool(totals.scatter.scatter().binary)
    return roles.groups is not None and totals.binary_members == totals.examples


def _ask_if_biased(totals: Totals, names: Sequence[Any]) -> None:
    suspect = totals.tally.biased()
    if suspect is None:
        return
    raise Question(
        f"Examples have from {min(totals.repeats):,} to {max(totals.repeats):,} results each, and for "
        f"{shown(names[suspect])} that number goes with the results, as when failures are tried again. The mean of "
        "such repeats is biased: only each example's first try is a fair one.",
        [
            Answer("If results decided how often an example was run, use the first tries", {"repeats": "pass@1"}),
            Answer("If those numbers were fixed beforehand", {"repeats": "mean"}),
        ],
    )


def _about_averages(totals: Totals, roles: Roles) -> tuple[list[str], list[str]]:
    """The notes and the assumptions for repeats that were averaged."""
    notes, assumptions = [], []
    if totals.repeated:
        notes.append(f"Rows that repeat an id were averaged, which leaves {totals.examples:,} examples.")
    if len(totals.repeats) > 1:
        notes.append("Some results were repeated more often than others. Check that no failed run was left out.")
        assumptions.append(PER_EXAMPLE)
        if roles.repeats == "mean":
            assumptions.append(FIXED_REPEATS)
    return notes, assumptions


def _about_trials(totals: Totals, roles: Roles) -> tuple[list[str], list[str]]:
    """The notes and the assumptions for repeats that were read as pass@K or pass^K."""
    schedule = totals.schedule
    if schedule is None or not totals.repeated:
        return [], []
    note = f"Rows that repeat an id are trials of one example, which leaves {totals.examples:,} examples."
    if not schedule.uses_first:
        return [note], [INDEPENDENT_TRIALS, FIXED_REPEATS]
    first = "first trial counts" if schedule.rule.k == 1 else f"first {schedule.rule.k:,} trials count"
    order = "their numbers" if roles.trial else "the rows"
    return [note], [
        INDEPENDENT_TRIALS,
        f"Where the numbers of trials differ, only an example's {first}, in the order of {order}, which is that in "
        "which they were run. A trial that was not run counts against the claim.",
    ]
