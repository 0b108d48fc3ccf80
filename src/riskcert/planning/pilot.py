"""What a pilot's results say about the results to come."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskcert.checks import Floats
from riskcert.data.entries import position_of
from riskcert.data.groups import label_codes
from riskcert.data.histogram import EMPTY, Histogram
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError, spelled
from riskcert.planning.variation import Variation
from riskcert.scores import gaps
from riskcert.selection.questions import best_challenger

_FEW_UNITS = 30


@dataclass(frozen=True, eq=False)
class Pilot:
    """A pilot's best candidate, or the gain of its best challenger over the baseline.

    Attributes
    ----------
    examples_per_unit : the mean size of a group, which is needed to count the calls for repeats.
    notes : what the reader of the plan should know.
    """

    table: LossTable
    variation: Variation
    examples_per_unit: float
    notes: tuple[str, ...]

    @classmethod
    def of(cls, table: LossTable, baseline: Any) -> "Pilot":
        if baseline is None:
            columns = [int(np.argmin(table.means))]
            (losses,) = table.histograms(np.array(columns))
            subject = f"the results of {table.names[columns[0]]!r}"
        else:
            behind = _baseline_position(table, baseline)
            ahead = best_challenger(table.means, np.zeros(len(table.names)), behind)
            columns = [ahead, behind]
            losses = _gain_histogram(table, ahead, behind)
            subject = f"the gain of {table.names[ahead]!r} over {table.names[behind]!r}"

        variation = Variation(losses.mean, _variance(losses, table.binary), binary_trials=table.binary, shape=losses)
        sizes = np.ones(1)
        if table.scatter is not None and table.scatter.covers(columns):
            sizes = _unit_sizes(table)
            variation = _split(variation, table, columns, sizes)
        return cls(table, variation, float(sizes.mean()), _notes(table, subject, variation))


def check_pilot(table: Any) -> None:
    if not isinstance(table, LossTable):
        raise InputError(
            f"pilot must be results as rc.read returns them; got {type(table).__name__}. "
            "Write pilot=rc.read(path_or_frame, higher_is_better=...)."
        )
    if not table.has_blocks or table.counts is not None:
        raise InputError(
            "A pilot needs every candidate's result on each example, and means do not show how results vary. "
            f"Give the table of per-example results, or state {spelled('expected_spread')} instead."
        )
    if table.n < 2:
        raise InputError(
            f"The pilot has one {_unit(table)}, which cannot show how results vary. "
            f"Give {_FEW_UNITS} or more, or state {spelled('expected_spread')} instead."
        )


def _baseline_position(table: LossTable, baseline: Any) -> int:
    names = table.names
    if len(names) < 2:
        raise InputError(
            f"The pilot has only one candidate, {names[0]!r}. Give the results of a baseline and a challenger, or "
            f"leave out {spelled('baseline')} to plan for this one alone."
        )
    return position_of(baseline, names, spelled("baseline"))


def _gain_histogram(table: LossTable, ahead: int, behind: int) -> Histogram:
    leads = (gaps.leads(block, [ahead], [behind])[:, 0] for block in table.blocks())
    return sum(map(gaps.histogram_of, leads), EMPTY)


def _variance(losses: Histogram, binary: bool) -> float:
    """The unbiased estimate; but results of 0 or 1 keep their own variance, from which their rates are recovered."""
    deviations = losses.values - np.average(losses.values, weights=losses.counts)
    return float(losses.counts @ deviations**2) / (losses.n if binary else losses.n - 1)


def _unit_sizes(table: LossTable) -> Floats:
    """The number of examples in each unit."""
    if not table.grouped:
        return np.ones(1)
    labels = np.concatenate([np.asarray(block.groups) for block in table.examples()])
    codes, _ = label_codes(labels, len(labels))
    return np.bincount(codes).astype(np.float64)


def _split(whole: Variation, table: LossTable, columns: list[int], unit_sizes: Floats) -> Variation:
    """The same variance, as a part between units and a part within them. Repeats are taken to be independent."""
    scatter = table.scatter
    assert scatter is not None
    # A group averages its examples' noise, and a gain is halved to make it a loss.
    weight = float(np.mean(1 / unit_sizes)) / len(columns) ** 2
    within = weight * float(scatter.variances[columns].sum())
    noise = weight * float((scatter.variances / scatter.repeats)[columns].sum())
    if noise > whole.variance:
        # By chance, the noise can seem to be more than all the variance that was seen.
        within *= whole.variance / noise
        noise = whole.variance

    repeats = round(float(scatter.repeats[columns].mean()))
    return replace(
        whole,
        between=whole.variance - noise,
        within=within,
        repeats=repeats,
        shape_repeats=repeats,
        binary_trials=scatter.binary and not table.grouped,
    )


def _notes(table: LossTable, subject: str, variation: Variation) -> tuple[str, ...]:
    notes = [f"The pilot shows {subject} on {table.n:,} {_unit(table)}s."]
    if table.n < _FEW_UNITS:
        notes.append("So small a pilot gives only a rough idea of the spread.")
    if table.gaps:
        notes.append(f"Missing results ({table.gaps:,}) count against it, and the plan expects as large a share again.")
    if table.scatter is not None and variation.within is None:
        notes.append("Not every candidate was repeated, so the plan keeps the pilot's repeats.")
    if table.pass_rule is not None:
        notes.append(f"The plan is for {table.pass_rule}, with as many trials of an example as in the pilot.")
    if table.slice_codes:
        notes.append("The slices get their share of the failure probability. The margin is the overall one.")
    return tuple(notes)


def _unit(table: LossTable) -> str:
    return "group" if table.grouped else "example"
