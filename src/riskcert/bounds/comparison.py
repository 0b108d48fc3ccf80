"""Is one candidate truly better than another? Tests on paired losses, at level delta for each pair.

`gain` and `harm` are the sums, over n examples, of how much the first did better, and worse, than the second.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc

from riskcert.bounds._checks import count, elementwise, non_negative, strictly_between, surprise
from riskcert.bounds.kl import binary_kl, kl_inverse, kl_inverse_lower
from riskcert.bounds.moments import anytime_constant
from riskcert.checks import Floats
from riskcert.errors import InputError


@elementwise
def sign_test_lead(*, gain: ArrayLike, harm: ArrayLike, n: ArrayLike, delta: ArrayLike) -> Floats:
    """Positive if Pr(Binomial(gain + harm, 1/2) >= gain) < delta. For losses of 0 or 1 only."""
    wins, defeats = count("gain", gain, smallest=0), count("harm", harm, smallest=0)
    _require_room(wins, defeats, count("n", n))
    tail = np.where(wins > 0, betainc(np.maximum(wins, 1), defeats + 1, 0.5), 1.0)
    return strictly_between("delta", delta, 0, 1) - tail * (1 + 1e-10)


@elementwise
def dirichlet_lead(*, gain: ArrayLike, harm: ArrayLike, n: ArrayLike, delta: ArrayLike) -> Floats:
    """Positive only if the Dirichlet test on the differences rejects. It is Chernoff's bound on that p, from sums."""
    better, worse = non_negative("gain", gain), non_negative("harm", harm)
    _require_room(better, worse, count("n", n))
    moved = better + worse + 1  # The added example is one more harm.
    evidence = moved * binary_kl(better / moved, 0.5) * np.sign(better - worse - 1)
    return np.asarray(evidence * (1 - 1e-9) - surprise(delta))


@elementwise
def kl_lead(*, gain: ArrayLike, harm: ArrayLike, n: ArrayLike, delta: ArrayLike) -> Floats:
    """A lower limit on the first's true lead: the kl bound on the gain and on the harm, at delta/2 each."""
    return _lead(gain, harm, count("n", n), surprise(delta) + np.log(2))


@elementwise
def anytime_lead(*, gain: ArrayLike, harm: ArrayLike, n: ArrayLike, delta: ArrayLike) -> Floats:
    """`kl_lead` for all n at once."""
    return _lead(gain, harm, count("n", n), surprise(delta) + np.log(2 * anytime_constant(n)))


def _lead(gain: ArrayLike, harm: ArrayLike, n: Floats, nats: Floats) -> Floats:
    gain, harm = non_negative("gain", gain), non_negative("harm", harm)
    _require_room(gain, harm, n)
    better, worse = np.minimum(gain / n, 1), np.minimum(harm / n, 1)
    return np.asarray(kl_inverse_lower(better, nats / n) - kl_inverse(worse, nats / n))


def _require_room(gain: Floats, harm: Floats, n: Floats) -> None:
    # The slack is for sums that were rounded.
    if (gain + harm > n * (1 + 1e-4)).any():
        raise InputError("gain + harm must be at most n, the number of examples; rescale the losses to [0, 1].")
