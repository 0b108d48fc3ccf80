"""Refusing human labels that plainly are no random part of the units, or that cannot answer the question."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskcert.data.labels import HumanLabels, chance_if_random
from riskcert.errors import InputError, spelled
from riskcert.scores.units import Mask
from riskcert.selection.claims import name_of

# How often labels that were drawn at random may be refused, over all the tests of one call.
FALSE_ALARM = 0.001


class _Evidence(NamedTuple):
    """A figure of the judge's for each unit, with which the choice of the labelled ones must have nothing to do."""

    what: str
    values: NDArray[Any]
    is_labelled: Mask


def check_labels(labels: HumanLabels, names: Sequence[Any], baseline: int | None, unit: str) -> None:
    if not labels.is_labelled.any():
        raise InputError(f"No {unit} has a human label. Label a random part of them, or leave out {spelled('human')}.")
    _refuse_skipped_gaps(labels, names, unit)
    if baseline is not None:
        _refuse_unpaired(labels, names, baseline, unit)
    _refuse_chosen_labels(list(_evidence(labels, names, baseline)), unit)


def _refuse_skipped_gaps(labels: HumanLabels, names: Sequence[Any], unit: str) -> None:
    """A run that failed leaves nothing to label. Passing over it would flatter its candidate."""
    is_drawn = labels.is_labelled.any(axis=1)
    for position in np.flatnonzero(labels.judge_gaps.any(axis=0) & labels.is_labelled.any(axis=0)).tolist():
        is_skipped = is_drawn & ~labels.is_labelled[:, position]
        if is_skipped.any() and labels.judge_gaps[is_skipped, position].all():
            raise InputError(
                f"{name_of(names, position)} lacks a human label on {is_skipped.sum():,} of the {unit}s that were "
                "labelled for others, and only where it lacks the judge's score too. Leaving those out would flatter "
                "it. Label them; where its run failed, with the worst value."
            )


def _refuse_unpaired(labels: HumanLabels, names: Sequence[Any], baseline: int, unit: str) -> None:
    is_labelled = labels.is_labelled
    shares_some = np.count_nonzero(is_labelled[is_labelled[:, baseline]], axis=0) > 0
    is_unpaired = is_labelled.any(axis=0) & ~shares_some
    challengers = np.delete(np.arange(len(names)), baseline)
    if is_unpaired.any():
        challenger = int(np.argmax(is_unpaired))
    elif len(challengers) and not shares_some[challengers].any():
        challenger = int(challengers[0])
    else:
        return
    raise InputError(
        f"No {unit} has a human label for both {name_of(names, challenger)} and the baseline, "
        f"{name_of(names, baseline)}, and a gain needs such {unit}s. Label the same random {unit}s for both."
    )


def _evidence(labels: HumanLabels, names: Sequence[Any], baseline: int | None) -> Iterator[_Evidence]:
    is_labelled = labels.is_labelled
    for position in np.flatnonzero(is_labelled.any(axis=0)).tolist():
        name = name_of(names, position)
        whose = f" for {name}" if len(names) > 1 else ""
        yield _Evidence(f"the judge's scores{whose}", labels.judge[:, position], is_labelled[:, position])
        if labels.judge_gaps[:, position].any():
            gaps = labels.judge_gaps[:, position]
            yield _Evidence(f"the gaps in the judge's scores{whose}", gaps, is_labelled[:, position])
        if baseline is not None and position != baseline:
            # It is tempting to label just where the judge tells the two apart.
            difference = labels.judge[:, position] - labels.judge[:, baseline]
            what = f"the judge's differences between {name} and {name_of(names, baseline)}"
            yield _Evidence(what, difference, is_labelled[:, position] & is_labelled[:, baseline])


def _refuse_chosen_labels(evidence: Sequence[_Evidence], unit: str) -> None:
    chances = [len(evidence) * chance_if_random(each.values, each.is_labelled) for each in evidence]
    if min(chances) >= FALSE_ALARM:
        return
    suspect = evidence[int(np.argmin(chances))]
    raise InputError(
        f"The labelled {unit}s do not look like a random draw: on those {suspect.is_labelled.sum():,}, {suspect.what} "
        f"are unlike those on the other {(~suspect.is_labelled).sum():,} (p < {FALSE_ALARM:g}). Labels on {unit}s that "
        f"were chosen by their results, or from one part of the file, guarantee nothing about the rest. Draw the "
        f"{unit}s to label at random from all of them, and label every one that is drawn."
    )
