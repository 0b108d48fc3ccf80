"""Each candidate's two limits: one on its loss, and one on one minus its loss. Gaps count against each."""

from dataclasses import replace

import numpy as np

from riskcert.certificate import Limit, Measurement
from riskcert.checks import Floats, Indices
from riskcert.data.histogram import MOST_LEVELS, Histogram
from riskcert.ranking.cells import Cells
from riskcert.scores import Derivation, Terms
from riskcert.scores.terms import DIRICHLET
from riskcert.selection.output_contest import OutputContest

# Stored certificates are redone from their data, so these are part of the format.
_FEWEST_LEVELS = 128
_LEVELS_OF_ALL = 2**14


def of_table(cells: Cells, position: int, terms: Terms, *, from_below: bool, macro: bool) -> Derivation:
    """For the mean of a table's results, or their macro average."""
    losses = 1 - cells.best[position] if from_below else cells.worst[position]
    if macro:
        return _over_strata(losses, cells.slices, terms)
    # The more candidates there are, the coarser each histogram is, so that the certificate stays small.
    levels = min(max(_LEVELS_OF_ALL // len(cells.worst), _FEWEST_LEVELS), MOST_LEVELS)
    measured = Histogram.of(losses).coarsened(levels).measurement(terms.price)
    return Derivation.of(Limit(measured, terms.event, DIRICHLET))


def _over_strata(losses: Floats, strata: Indices, terms: Terms) -> Derivation:
    sizes = np.bincount(strata)
    means = np.clip(np.bincount(strata, losses) / sizes, 0, 1)
    further = {"empirical_losses": means, "sizes": sizes}
    measured = Measurement(len(losses), float(means.mean()), terms.price, further=further)
    return Derivation.of(Limit(measured, terms.event, "stratified_mean"))


def of_outputs(outputs: OutputContest, position: int, terms: Terms, *, from_below: bool) -> Derivation | None:
    """For any other score; None if no row counts for this candidate."""
    score = outputs.criteria.score
    rows = outputs.rows(position, score)
    return score.limit_from_below(rows, terms) if from_below else score.limit(rows, terms)


def labelled(derivation: Derivation, label: str) -> list[Limit]:
    """Its steps, under names that tell them from those of the other candidates."""
    names = {limit.name: f"{label}: {limit.name}" for limit in derivation.limits[:-1]}
    names[derivation.limits[-1].name] = label
    return [_renamed(limit, names) for limit in derivation.limits]


def _renamed(limit: Limit, names: dict[str, str]) -> Limit:
    def with_new_names(inputs: dict[str, object]) -> dict[str, object]:
        return {key: names[value] if isinstance(value, str) else value for key, value in inputs.items()}

    if isinstance(limit.of, Measurement):
        measured = replace(limit.of, further=with_new_names(dict(limit.of.further)))
        return replace(limit, name=names[limit.name], of=measured)
    return replace(limit, name=names[limit.name], of=with_new_names(dict(limit.of)))
