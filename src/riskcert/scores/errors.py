"""A regressor's errors, clipped at a size that the user states."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Scale
from riskcert.certificate.rules.scores import root
from riskcert.checks import Floats
from riskcert.errors import InputError, spelled
from riskcert.scores.mean import Mean, limit_on_mean
from riskcert.scores.score import Ability, Target
from riskcert.scores.terms import Derivation, Terms
from riskcert.scores.units import Labels, Rows

_FROM_ABOVE = ": the other's squared error, from above"
_FROM_BELOW = ": the other's squared error, from below"


class ClippedError(Mean):
    """An error above `clip` counts as that much. The score is in the target's units to the power `dimension`."""

    of_numbers = True
    title: ClassVar[str]
    dimension: ClassVar[int] = 1

    def __init__(self, target: Target) -> None:
        if target.error_scale is None:
            raise InputError(
                f"Regression errors are unbounded, and so cannot be certified. Give {spelled('error_scale')}, in the "
                "target's units: a larger error counts as that much. Choose it from what you know, not from these rows."
            )
        super().__init__(target)
        self.clip = target.error_scale
        self.scale = Scale(f"{self.title} error (errors clipped at {self.clip:g})", 0.0, self.clip**self.dimension)

    def losses(self, truth: Labels, output: NDArray[Any]) -> NDArray[Any]:
        # fmin gives a prediction of NaN the worst loss.
        return np.fmin(np.abs(output.astype(np.float64) - truth) / self.clip, 1.0)

    def unclipped(self, errors: Floats, weights: Floats) -> float:
        """The score that these sizes of error would give without clipping."""
        raise NotImplementedError


class AbsoluteError(ClippedError):
    name = "neg_mean_absolute_error"
    title = "mean absolute"

    def unclipped(self, errors: Floats, weights: Floats) -> float:
        return float(np.average(errors, weights=weights))


class SquaredError(ClippedError):
    name = "neg_mean_squared_error"
    title = "mean squared"
    dimension = 2

    def losses(self, truth: Labels, output: NDArray[Any]) -> NDArray[Any]:
        return super().losses(truth, output) ** 2

    def unclipped(self, errors: Floats, weights: Floats) -> float:
        return float(np.average(errors**2, weights=weights))


class RootSquaredError(SquaredError):
    name = "neg_root_mean_squared_error"
    title = "root mean squared"
    dimension = 1
    abilities: ClassVar[frozenset[Ability]] = frozenset({"groups", "gap", "any rule", "same units"})
    is_plain_mean = False

    def observed(self, rows: Rows) -> float:
        return root(loss=super().observed(rows))

    def limit(self, rows: Rows, terms: Terms) -> Derivation | None:
        squares = super().limit(rows, terms)
        return squares and Derivation.combined("square_root", loss=squares)

    def limit_from_below(self, rows: Rows, terms: Terms) -> Derivation | None:
        complement = super().limit_from_below(rows, terms)
        return complement and Derivation.combined("root_complement", loss=complement)

    def gap_events(self, event: str) -> Mapping[str, float]:
        return {event: 0.9, event + _FROM_ABOVE: 0.05, event + _FROM_BELOW: 0.05}

    def gap(self, challenger: Rows, baseline: Rows, terms: Terms) -> Derivation | None:
        """What a gap between two squared errors is worth in their roots depends on how large they are."""
        excess = super().gap(challenger, baseline, terms)
        if excess is None:
            return None
        if baseline.missing is not None:
            # As in the gap itself, a missing prediction of the baseline's counts as the best.
            output = np.where(baseline.missing, baseline.truth, baseline.output)
            baseline = replace(baseline, output=output, missing=None)
        squares = self.unit_losses(baseline)
        return Derivation.combined(
            "root_excess",
            excess=excess,
            baseline=limit_on_mean(squares, replace(terms, event=terms.event + _FROM_ABOVE), binary=False),
            complement=limit_on_mean(1 - squares, replace(terms, event=terms.event + _FROM_BELOW), binary=False),
        )

    def unclipped(self, errors: Floats, weights: Floats) -> float:
        return super().unclipped(errors, weights) ** 0.5
