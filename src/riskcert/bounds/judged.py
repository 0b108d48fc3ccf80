"""The limit on a human's mean loss from a judge's losses and a few labels. docs/proofs.md has the proof."""

from numpy.typing import ArrayLike

from riskcert.bounds._checks import count, unit
from riskcert.bounds.dirichlet_limit import limit_from_histogram
from riskcert.bounds.dirichlet_tail import single

_ROUNDING = 2.0**-50


def overhang(weight: float, largest_block: int) -> float:
    """How far a corrected loss H - weight J + weight B can lie outside [0, 1], on either side.

    B is the mean of the judge's losses over a block that includes J, so B - J is at most 1 - 1 / largest_block in size.
    """
    return single("weight", unit("weight", weight)) * (1 - 1 / single("block", count("largest_block", largest_block)))


def unsqueezed(loss: float, weight: float, largest_block: int) -> float:
    """The loss that a figure stands for, if the range of the corrected losses was squeezed into [0, 1]."""
    beyond = overhang(weight, largest_block)
    # The human's mean loss lies in [0, 1], although single corrected losses need not.
    return min(max((1 + 2 * beyond) * loss - beyond, 0.0), 1.0)


def corrected_judge(
    *,
    values: ArrayLike,
    counts: ArrayLike,
    rounding: float,
    n: int,
    empirical_loss: float,
    weight: float,
    largest_block: int,
    delta: float,
    log_prior: float = 0.0,
) -> float:
    """The Dirichlet limit on the mean of n independent corrected losses, whose worst is 1 + `overhang`.

    The histogram is that of (X + overhang) / (1 + 2 overhang). The weight must not depend on the units behind it.
    """
    squeezed = limit_from_histogram(
        values=values,
        counts=counts,
        rounding=rounding,
        n=n,
        empirical_loss=empirical_loss,
        delta=delta,
        log_prior=log_prior,
    )
    return unsqueezed(squeezed + _ROUNDING, weight, largest_block)
