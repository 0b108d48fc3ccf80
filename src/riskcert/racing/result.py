"""The result of a race."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from riskcert.certificate import Certificate
from riskcert.certificate.wording import plain_number
from riskcert.data.loss_table import LossTable
from riskcert.racing.conclusion import Race
from riskcert.report import Candidates, Content, Result, view
from riskcert.selection.notes import improvement_note

_NAMED = 12


@dataclass(frozen=True, eq=False, repr=False)
class RaceChoice(Result):
    """The pick of a race, with its guarantee. Its certificates hold together at the stated confidence.

    Attributes
    ----------
    best : the candidate that was picked, or its name if the candidates came as a mapping.
    certificate : covers `best`.
    improvement : the certificate against the baseline, if one was named. A positive `guarantee` means better.
    certificates : all of the race's, `certificate` first.
    calls : the calls that the race rests on, retries included, whether they were made now or found in the journal.
    retries : how many of them were retries.
    cost : what counts against the budget: the other calls, or their price.
    reused : how many results were found in the journal.
    """

    best: Any
    certificate: Certificate
    improvement: Certificate | None
    certificates: tuple[Certificate, ...]
    calls: int
    cost: float
    retries: int
    reused: int
    _rows: Candidates
    _notes: tuple[str, ...]
    _dropped: tuple[str, ...]
    _margin: tuple[tuple[str, float], ...]

    def _certificates(self) -> tuple[Certificate, ...]:
        return self.certificates

    def _content(self, *, detailed: bool) -> Content:
        notes = self._notes if detailed else (*self._notes, *self._dropped)  # the page has a column for them
        return Content("Certified race", self.certificates, notes, self._margin, self._rows)


def choice_of(
    race: Race,
    labels: Sequence[Any],
    pick: int,
    table: LossTable,
    certificates: Sequence[Certificate],
    warned: Sequence[str],
    reused: int,
) -> RaceChoice:
    schedule, setup, unit = race.schedule, race.setup, view.unit(certificates[0])
    improvement = certificates[1] if len(certificates) > 1 else None
    rows = _rows(race, pick, table, certificates[0])
    finalists = int(np.isfinite(schedule.log_mass).sum())
    phases = (
        f"{view.counted(schedule.cut, unit)} ranked the candidates. The next {table.n:,} certified the pick, as "
        + (f"one of {finalists:,} finalists" if finalists > 1 else "the one finalist,")
        + " fixed before those were scored."
    )
    notes = [
        *_calls(race, reused),
        *[phases] * bool(schedule.cut),
        *_sampled(race),
        *([] if improvement is None else [improvement_note(improvement)]),
        *warned,
    ]
    return RaceChoice(
        best=labels[pick],
        certificate=certificates[0],
        improvement=improvement,
        certificates=tuple(certificates),
        calls=race.calls,
        cost=min(float(schedule.spent), setup.budget),  # a sum of prices may round upwards
        retries=race.tally.retries,
        reused=reused,
        _rows=rows,
        _notes=tuple(notes),
        _dropped=_dropped(rows, unit),
        _margin=view.margin_parts(certificates[0]),
    )


def _calls(race: Race, reused: int) -> list[str]:
    schedule, setup = race.schedule, race.setup
    full = len(setup.names) * setup.n_examples
    made = view.counted(race.calls, "call")
    if race.tally.retries:
        made += f", {schedule.calls:,} without the retries"
    if setup.prices is not None:
        made += f", at a cost of {plain_number(schedule.spent)}"
    notes = [
        f"The race made {made}, and saved {full - schedule.calls:,} of the {full:,} that a full table takes "
        f"({view.share_figure(1 - schedule.calls / full)})."
    ]
    if reused:
        notes.append(f"Of its {schedule.calls:,} results, {reused:,} came from the journal, with no new call.")
    return notes


def _rows(race: Race, pick: int, table: LossTable, certificate: Certificate) -> Candidates:
    schedule, names, baseline = race.schedule, race.setup.names, race.setup.baseline
    everyone, unit = np.arange(len(names)), view.unit(certificate)
    observed, stayed = np.full(len(names), np.nan), np.isin(everyone, schedule.scored)
    observed[race.compared] = table.means
    means = np.where(schedule.seen, schedule.totals / np.maximum(schedule.seen, 1), np.nan)
    order = np.lexsort((means, -schedule.seen, everyone != schedule.field[0], everyone == baseline))
    extra = {
        "rank": [None if j == baseline else place + 1 for j, place in enumerate(np.argsort(order).tolist())],
        "dropped after": [None if stays else int(seen) for stays, seen in zip(stayed, schedule.seen, strict=True)],
        "mean while in": means,
    }
    caption = (
        f"Ranked by how many {unit}s each lasted before it was dropped, so their means rest on different {unit}s. "
        f"Observed figures are on the {table.n:,} that certify, and only the pick has a guarantee."
    )
    if baseline is not None:
        caption += f" The baseline, {view.shortened(names[baseline], 60)}, has no rank."
    bounds = np.where(everyone == pick, certificate.bound, np.nan)
    return Candidates(names, observed, bounds, pick=pick, extra=extra, extra_losses=("mean while in",), caption=caption)


def _sampled(race: Race) -> list[str]:
    schedule = race.schedule
    taken, sizes = (each[schedule.cut : schedule.stop] for each in (schedule.taken, schedule.terms.sizes))
    if (taken == sizes).all():
        return []
    return [
        f"To fit the budget, each of those groups was scored on at most {taken.max():,} of its examples, at random."
    ]


def _dropped(rows: Candidates, unit: str) -> tuple[str, ...]:
    """A sentence on who left when, the last to leave first."""
    ranks, after = rows.extra["rank"], rows.extra["dropped after"]
    left = sorted((j for j, seen in enumerate(after) if seen), key=ranks.__getitem__)
    leavers = [(rows.names[j], after[j]) for j in left]
    parts = [
        f"{', '.join(view.shortened(name, 30) for name, _ in together)} after {view.counted(seen, unit)}"
        for seen, together in groupby(leavers[:_NAMED], key=lambda leaver: leaver[1])
    ]
    if rest := leavers[_NAMED:]:
        parts.append(f"{len(rest):,} more after at most {rest[0][1]:,} (see the report)")
    return (f"Dropped out: {'; '.join(parts)}.",) if parts else ()
