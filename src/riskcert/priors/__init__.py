"""Priors that people can state. Pass the result as `prior` to `riskcert.select`.

A prior is fixed before the examples are seen. A candidate with more of its mass pays less for having been chosen.
Each function takes a list in candidate order, or a mapping from candidates' names.
"""

from collections.abc import Sized
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.bounds import binary_kl
from riskcert.certificate import wording
from riskcert.data.entries import named, numbers
from riskcert.data.groups import label_codes
from riskcert.data.loss_table import LossTable
from riskcert.errors import InputError
from riskcert.priors.pilot import Pilot
from riskcert.readers.arguments import table_from_arguments
from riskcert.store.classes import set_upgraded_state

__all__ = [
    "Prior",
    "from_description_lengths",
    "from_families",
    "from_log_weights",
    "from_pilot",
    "from_sizes",
    "from_weights",
]

_PILOT_RESERVE = 0.1  # spread evenly, so that a misleading pilot costs at most ln 10


@dataclass(frozen=True, eq=False)
class Prior:
    """Log weights, which are scaled down if their total exceeds 1 and otherwise kept as they are.

    A total below 1 leaves the rest to candidates that are not listed, as for the head of a countable class.
    """

    log_weights: NDArray[np.float64]
    names: tuple[Any, ...] | None = None
    assumption: str = wording.FIXED_PRIOR
    pilot: Pilot | None = field(default=None, repr=False)

    __setstate__ = set_upgraded_state


def from_log_weights(log_weights: Any) -> Prior:
    """Natural logs of weights, which may be far too small for a float."""
    names, values = _checked(log_weights, "log_prior", -np.inf, "a number below infinity")
    return Prior(values, names)


def from_weights(weights: Any) -> Prior:
    """Mass in proportion to these weights; weights that add up to less than 1 are used as they are."""
    names, values = _checked(weights, "prior", 0, "finite and at least 0")
    with np.errstate(divide="ignore"):
        return Prior(np.log(values), names)


def from_description_lengths(bits: Any) -> Prior:
    """Mass 2 ** -bits, for each candidate's length in a prefix code chosen in advance."""
    names, values = _checked(bits, "bits", 0, "finite and at least 0")
    return Prior(-np.log(2) * values, names)


def from_sizes(sizes: Any) -> Prior:
    """Mass inversely proportional to size, such as the number of parameters or of a prompt's tokens."""
    names, values = _checked(sizes, "sizes", np.finfo(float).tiny, "finite and above 0")
    return Prior(np.log(values.min()) - np.log(values), names)


def from_families(families: Any) -> Prior:
    """Equal mass to each family, shared equally among its members, so that many variants of one idea cost little."""
    names, labels = named(families)
    if not isinstance(labels, Sized) or not len(labels):
        raise InputError(f"families must hold a label for each candidate; got {families!r}.")
    codes, _ = label_codes(labels, len(labels), "families")
    return Prior(-np.log(np.bincount(codes)[codes]), names)


def from_pilot(
    results: LossTable | None = None,
    /,
    *,
    losses: Any = None,
    scores: Any = None,
    value_range: tuple[float, float] | None = None,
) -> Prior:
    """More mass to the candidates that did well on a pilot table, which shares no example with the certifying one."""
    pilot = table_from_arguments(results, losses=losses, scores=scores, value_range=value_range)
    means = pilot.means
    # Half the log likelihood ratio against the leader: both means are noisy.
    weights = np.exp(-pilot.n * binary_kl(means.min(), means) / 2)
    weights = (1 - _PILOT_RESERVE) * weights / weights.sum() + _PILOT_RESERVE / len(weights)
    names = None if isinstance(pilot.names, range) else tuple(pilot.names)
    return Prior(
        np.log(weights),
        names,
        wording.SEPARATE_PILOT,
        Pilot.of(pilot),
    )


def _checked(entries: Any, option: str, low: float, rule: str) -> tuple[tuple[Any, ...] | None, NDArray[np.float64]]:
    names, values = named(entries)
    array = numbers(values, option, names).astype(np.float64)
    if not (array.min() >= low and array.max() < np.inf):
        place = int(np.argmin((array >= low) & (array < np.inf)))
        raise InputError(
            f"{option} is {array[place]} for candidate {names[place] if names else place!r}; it must be {rule}."
        )
    return names, array
