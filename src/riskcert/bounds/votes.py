"""The error rate R of a weighted plurality vote, from limits on how its voters err.

W is the weight of the voters that err on an example. The vote errs only if W >= 1/2, for any number of classes and any
rule for ties. The functions' arguments are limits on true means, never observed figures:

- the Gibbs loss E W, the error rate of a voter drawn by weight;
- the tandem loss E W^2, the rate at which two such voters both err;
- the disagreement 2 E W(1 - W), the rate at which exactly one of the two errs.

`pac_bayes_kl` and `pac_bayes_kl_lower` give these limits; for pairs of voters they take twice the KL.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from riskcert.bounds._checks import PAD, Bound, elementwise, round_up, unit
from riskcert.checks import Floats


def vote_first_order(*, gibbs_loss: ArrayLike) -> Bound:
    """A vote's error rate is at most twice an upper limit on the error rate of a voter drawn by weight."""
    return round_up(2 * unit("gibbs_loss", gibbs_loss))


def vote_tandem(*, tandem_loss: ArrayLike) -> Bound:
    """A vote's error rate is at most 4 times an upper limit on how often two voters drawn by weight both err.

    The draws are independent, so they may be the same voter (Masegosa et al. 2020).
    """
    return round_up(4 * unit("tandem_loss", tandem_loss))


def vote_plurality(*, plurality_loss: ArrayLike) -> Bound:
    """A plurality vote's error rate is at most 4 times an upper limit on the mean loss of two voters drawn by weight.

    That loss is 1 if both give the same wrong label, 1/2 if they give different wrong labels, and otherwise 0. With two
    classes this is `vote_tandem`; with more it is tighter. docs/proofs.md has the proof.
    """
    return round_up(4 * unit("plurality_loss", plurality_loss))


@elementwise
def vote_c_bound(*, gibbs_loss: ArrayLike, disagreement: ArrayLike) -> Bound:
    """A vote's error rate is at most 1 - (1 - 2L)^2 / (1 - 2D), if L < 1/2 (Germain et al. 2015).

    L is an upper limit on the Gibbs loss. D is a lower limit on how often exactly one of two voters errs. With more
    than two classes that is less than how often their labels differ, which would not be valid here; docs/proofs.md has
    the proof.
    """
    loss, apart = unit("gibbs_loss", gibbs_loss), unit("disagreement", disagreement)
    # The formula over one denominator, in which little cancels when both are small.
    variance = 4 * loss * (1 - loss) * (1 + PAD) - 2 * apart
    return _ratio(variance, 1 - 2 * apart, loss < 0.5)


@elementwise
def vote_cctnd(*, tandem_loss: ArrayLike, gibbs_loss: ArrayLike, gibbs_loss_lower: ArrayLike) -> Bound:
    """A vote's error rate is at most (T - 2 mu L + mu^2) / (1/2 - mu)^2, at the best mu < 1/2 (Wu et al. 2021).

    T is an upper limit on the tandem loss. L is the lower limit on the Gibbs loss where mu >= 0, and the upper one
    where mu < 0. At mu = 0 it is `vote_tandem`. Limits in the wrong order give 1.
    """
    tandem = unit("tandem_loss", tandem_loss)
    upper, lower = unit("gibbs_loss", gibbs_loss), unit("gibbs_loss_lower", gibbs_loss_lower)

    def on_branch(loss: Floats, least_mu: float, most_mu: float) -> Bound:
        mu = np.clip((loss / 2 - tandem) / np.maximum(0.5 - loss, 1e-9), least_mu, most_mu)
        moment = (tandem + mu**2 + 2 * np.abs(mu) * loss) * PAD + tandem - 2 * mu * loss + mu**2
        return _ratio(moment, (0.5 - mu) ** 2, loss < 0.5)

    shifted = np.minimum(on_branch(lower, 0, 0.5), on_branch(upper, -np.inf, 0))
    return round_up(np.where(lower <= upper, np.minimum(shifted, 4 * tandem), 1.0))


def _ratio(above: Floats, below: Floats, applies: NDArray[np.bool_]) -> Bound:
    sound = applies & (above >= 0) & (below > 0)
    return round_up(np.where(sound, above / np.where(sound, below, 1), 1.0))
