"""The average of the Bayes predictive distributions along a sample."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from riskcert.bounds.localised.sample import shuffled
from riskcert.checks import Floats
from riskcert.data.order import order_follows_values
from riskcert.data.seeds import Seed
from riskcert.errors import InputError
from riskcert.sequences._candidates import blocks, log_normalised
from riskcert.sequences._likelihoods import Classifiers, likelihoods
from riskcert.sequences._results import ExpectationBound, Regret

_ROWS_TESTED, _CANDIDATES_TESTED = 2**14, 64


class ProgressiveMixture:
    """Mix densities or conditional probabilities, with weights averaged over the posteriors along the sample.

    After m independent examples from any distribution g, the mixture h obeys
    ``E KL(g || h) <= KL(g || f) + ln(1 / prior(f)) / (m + 1)`` for every candidate f. The last posterior alone does
    not: this is the correct form of equation 6 of McAllester (2003). The order of the examples matters. If those of one
    `update` are plainly sorted, the average is taken along a shuffle of them.

    Parameters
    ----------
    candidates : a list or dict of SciPy distributions (all continuous or all discrete), or classifiers with
        ``predict_proba`` that were fitted on other rows. With only names or a count, `update` and `predict` take tables
        of natural-log probabilities, examples x candidates.
    prior : a list or dict of non-negative weights, or a prior from `riskcert.priors`. It is normalised. Uniform by
        default.

    Examples
    --------
    >>> from scipy import stats
    >>> mixture = ProgressiveMixture([stats.bernoulli(0.9), stats.bernoulli(0.1)])
    >>> losses = mixture.update([1])
    >>> mixture.posterior, mixture.weights, mixture.predict([1])
    (array([0.9, 0.1]), array([0.7, 0.3]), array([0.66]))
    """

    def __init__(self, candidates: Any, *, prior: Any = None) -> None:
        self._likelihoods = likelihoods(candidates, prior)
        self._candidates = self._likelihoods.candidates
        self._log_posterior = self._log_sum_of_posteriors = self._candidates.log_prior
        self._loss = 0.0
        self._n_examples = 0

    @property
    def candidates(self) -> tuple[Hashable, ...]:
        """The names, or positions, in the order of the weights."""
        return self._candidates.names

    @property
    def classes(self) -> tuple[Hashable, ...] | None:
        """The labels of the columns of `predict`, if the candidates are classifiers."""
        return self._likelihoods.classes if isinstance(self._likelihoods, Classifiers) else None

    @property
    def weights(self) -> Floats:
        """The weights that `predict` uses: the mean of the posteriors after 0, 1, ..., m examples."""
        return np.exp(log_normalised(self._log_sum_of_posteriors))

    @property
    def posterior(self) -> Floats:
        """The Bayes posterior after all examples. `regret` covers it; `expectation_bound` does not."""
        return np.exp(self._log_posterior)

    def predict(self, X: Any) -> Floats:
        """The mixture's density or probability at each example; for classifiers, examples x `classes`.

        Parameters
        ----------
        X : one example a row: observations, features or log probabilities, as suits the candidates.
        """
        return np.exp(self.predict_log(X))

    def predict_log(self, X: Any) -> Floats:
        """The natural logarithm of `predict`, computed without underflow."""
        return logsumexp(self._likelihoods.predicted(X) + log_normalised(self._log_sum_of_posteriors), axis=-1)

    def update(self, X: Any, y: Any = None) -> Floats:
        """Learn from examples, in order. Bad input changes nothing.

        Parameters
        ----------
        X : as in `predict`.
        y : the labels, for classifiers only.

        Returns
        -------
        numpy.ndarray
            Each example's log loss, in nats, under the `posterior` held before it.
        """
        table = self._likelihoods.observed(X, y)
        summable = (np.abs(table) < 1e280) | (table == -np.inf)
        self._candidates.require("log probabilities", table, summable, "sums would overflow, so write ln 0 as -inf")
        alive = self._survivors(table)
        losses, log_posterior, log_sum = self._walk(table, alive)
        reordered = _shuffled_if_sorted(table)
        if reordered is not None:
            # The bound on the average needs a random order. The regret holds in the order given.
            log_sum = self._walk(reordered, self._survivors(reordered))[2]
        self._log_posterior, self._log_sum_of_posteriors = log_posterior, log_sum
        self._loss += float(losses.sum())
        self._n_examples += len(table)
        return losses

    def _walk(self, table: Floats, alive: NDArray[np.bool_]) -> tuple[Floats, Floats, Floats]:
        """Each example's loss, and then the logs of the last posterior and of the sum of all posteriors."""
        losses = np.empty(len(table))
        log_posterior, log_sum = self._log_posterior, self._log_sum_of_posteriors
        for rows in blocks(table):
            block = table[rows]
            # Only ratios within a row matter, and a large common term would swamp them in the running sum.
            ratios = block - np.where(alive[rows], block, -np.inf).max(axis=1, keepdims=True)
            after = log_normalised(log_posterior + ratios.cumsum(axis=0))
            losses[rows] = -logsumexp(np.vstack([log_posterior, after[:-1]]) + block, axis=1)
            log_posterior = after[-1].copy()
            log_sum = np.logaddexp(log_sum, logsumexp(after, axis=0))
        return losses, log_posterior, log_sum

    def expectation_bound(self) -> ExpectationBound:
        """The guarantee for `predict`, which holds on average over samples."""
        excess = np.abs(self._candidates.log_prior) / (self._n_examples + 1)
        return ExpectationBound(self._n_examples, dict(zip(self.candidates, excess.tolist(), strict=True)))

    def regret(self, against: Hashable | None = None) -> Regret:
        """The regret of the running `posterior`, which is at most ``ln(1 / prior)`` on every sequence.

        Parameters
        ----------
        against : the comparator. By default the candidate with the least total loss, among those with a positive prior.
        """
        log_prior = self._candidates.log_prior
        # Bayes' rule gives the regret directly, without subtracting one large total from another.
        regrets = self._log_posterior - np.where(self._candidates.supported, log_prior, 0.0)
        index, description = self._candidates.comparator(against, -regrets)
        return Regret(
            covers="the running Bayes posterior",
            against=description,
            n_rounds=self._n_examples,
            loss=self._loss,
            regret=float(regrets[index]),
            bound=abs(float(log_prior[index])),
            unit="nats",
        )

    def __repr__(self) -> str:
        return f"<ProgressiveMixture: {len(self.candidates):,} candidates, {self._n_examples:,} examples>"

    def _survivors(self, table: Floats) -> NDArray[np.bool_]:
        """Examples x candidates: who still has weight after each example. Someone must."""
        alive = np.logical_and.accumulate(table > -np.inf, axis=0) & (self._log_posterior > -np.inf)
        impossible = np.flatnonzero(~alive.any(axis=1))
        if len(impossible):
            raise InputError(
                f"Row {impossible[0]} has probability 0 under every candidate that still has weight, so there is no "
                "posterior; correct the row, or include a candidate that rules nothing out."
            )
        return alive


def _shuffled_if_sorted(table: Floats) -> Floats | None:
    """The log probabilities in a random order, if the order given plainly depends on them."""
    step = 1 + len(table) // _ROWS_TESTED
    tested = table[::step, :_CANDIDATES_TESTED]
    # The arc tangent keeps the order of the values and makes minus infinity finite.
    bounded = 0.5 + np.arctan(tested) / np.pi
    if not order_follows_values(bounded):
        return None
    seed = Seed(0, hashed=True).for_sums(bounded.sum(axis=0), len(bounded))
    return shuffled(table, seed)
