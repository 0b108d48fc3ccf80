"""Exponential weights over a finite list of candidates."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from riskcert.checks import Floats, number, whole
from riskcert.errors import InputError
from riskcert.sequences._candidates import Candidates, blocks, floats, log_normalised
from riskcert.sequences._results import Regret


class Hedge:
    """Choose among candidates while their results arrive (Freund and Schapire, 1997).

    Each round's weights are proportional to ``prior * exp(-rate * total loss so far)``. With N candidates, a uniform
    prior and losses in [0, 1], the regret after T rounds is at most ``sqrt(T ln N)`` on every sequence, and at most
    ``sqrt(T ln N / 2)`` when T is given as the `horizon`.

    Parameters
    ----------
    candidates : a count, or a list of names. With names, the columns of frames and the keys of dictionaries are matched
        by name.
    prior : a list or dict of non-negative weights, or a prior from `riskcert.priors`. It is normalised. Uniform by
        default.
    horizon : the number of rounds, if known: the rate is then ``sqrt(8 ln N / horizon)``. Otherwise the rate in round t
        is ``2 sqrt(ln N / t)``. Playing past the horizon is allowed; the bound then grows linearly.
    learning_rate : a fixed rate of your own, for losses rescaled to [0, 1], in place of `horizon`.
    value_range : the least and greatest possible result.

    Examples
    --------
    >>> hedge = Hedge(["small", "large"], horizon=100)
    >>> hedge.update({"small": 1.0, "large": 0.0})
    array([0.5])
    >>> hedge.predict().round(2)
    array([0.44, 0.56])
    """

    def __init__(
        self,
        candidates: int | Iterable[Hashable],
        *,
        prior: Any = None,
        horizon: int | None = None,
        learning_rate: float | None = None,
        value_range: tuple[float, float] = (0.0, 1.0),
    ) -> None:
        self._candidates = Candidates(candidates, prior)
        ends = floats("value_range", value_range)
        if ends.shape != (2,) or not 0 < float(ends[1]) - float(ends[0]) < math.inf:
            raise InputError(f"value_range is {value_range!r}; pass two finite numbers, the smaller first.")
        self._low, self._high = float(ends[0]), float(ends[1])
        # A lone candidate has no regret at any rate; counting it as two keeps the rate positive.
        self._log_n = math.log(max(2, int(self._candidates.supported.sum())))
        self._fixed_rate: float | None = None
        if horizon is not None and learning_rate is not None:
            raise InputError("horizon and learning_rate both set the rate; pass only one of them.")
        if horizon is not None:
            self._fixed_rate = math.sqrt(8 * self._log_n / whole("horizon", horizon, 1, 10**18))
        if learning_rate is not None:
            self._fixed_rate = number("learning_rate", learning_rate, 1e-12, 1e6)
        self._totals = np.zeros(len(self.candidates))
        self._loss = 0.0
        self._sum_of_rates = 0.0
        self._n_rounds = 0

    @property
    def candidates(self) -> tuple[Hashable, ...]:
        """The names, or column indices, in the order of the weights."""
        return self._candidates.names

    def predict(self) -> Floats:
        """The weight of each candidate in the next round."""
        return np.exp(self.predict_log())

    def predict_log(self) -> Floats:
        """The natural logarithm of `predict`, which stays finite where a weight is too small for a float."""
        return log_normalised(self._candidates.log_prior - self._rates(self._n_rounds + 1, 1) * self._totals)

    def sample(self, *, random_state: int | np.random.Generator | None = None) -> Hashable:
        """Draw the candidate to use in the next round.

        Parameters
        ----------
        random_state : rounds need independent draws: pass the same Generator each time, not the same integer.
        """
        try:
            generator = np.random.default_rng(random_state)
        except (TypeError, ValueError) as error:
            raise InputError(f"random_state is {random_state!r}; pass a Generator or a seed of 0 or more.") from error
        return self.candidates[generator.choice(len(self.candidates), p=self.predict())]

    def update(self, losses: Any = None, *, scores: Any = None) -> Floats:
        """Play one round, or many in order. Bad input changes nothing.

        Parameters
        ----------
        losses, scores : exactly one of them: a result for every candidate, or a table of rounds x candidates.

        Returns
        -------
        numpy.ndarray
            Each round's loss, averaged with the weights held before that round. Losses are in the units of
            `value_range` and measured from its best end, so a score of 80 out of 100 is a loss of 20.
        """
        table = self._unit_losses(losses, scores)
        suffered = np.empty(len(table))
        for rows in blocks(table):
            block = table[rows]
            totals = self._totals + np.vstack([np.zeros_like(self._totals), block.cumsum(axis=0)])
            rates = self._rates(self._n_rounds + 1, len(block))
            weights = np.exp(log_normalised(self._candidates.log_prior - rates[:, None] * totals[:-1]))
            suffered[rows] = (weights * block).sum(axis=1)
            self._totals = totals[-1].copy()
            self._loss += float(suffered[rows].sum())
            self._sum_of_rates += float(rates.sum())
            self._n_rounds += len(block)
        return suffered * (self._high - self._low)

    def regret(self, against: Hashable | None = None) -> Regret:
        """The regret so far, with its bound.

        Parameters
        ----------
        against : the comparator. By default the candidate with the least total loss, among those with a positive prior.
        """
        index, description = self._candidates.comparator(against, self._totals)
        rival_loss, kl = float(self._totals[index]), abs(float(self._candidates.log_prior[index]))
        rate = float(self._rates(max(1, self._n_rounds), 1)[0])
        bound = kl / rate + self._sum_of_rates / 8
        if self._fixed_rate is not None:
            bound = min(bound, (rate * rival_loss + kl) / -math.expm1(-rate) - rival_loss)
        width = self._high - self._low
        return Regret(
            covers="Hedge, averaged over its random picks",
            against=description,
            n_rounds=self._n_rounds,
            loss=width * self._loss,
            regret=width * (self._loss - rival_loss),
            bound=width * bound,
            unit="",
        )

    def __repr__(self) -> str:
        return f"<Hedge: {len(self.candidates):,} candidates, {self._n_rounds:,} rounds>"

    def _rates(self, first_round: int, count: int) -> Floats:
        if self._fixed_rate is not None:
            return np.full(count, self._fixed_rate)
        return 2 * np.sqrt(self._log_n / np.arange(first_round, first_round + count))

    def _unit_losses(self, losses: Any, scores: Any) -> Floats:
        if (losses is None) == (scores is None):
            raise InputError("Pass exactly one of losses (lower is better) and scores (higher is better).")
        option, values = ("losses", losses) if scores is None else ("scores", scores)
        table = self._candidates.table(option, values)
        remedy = f"every result must lie in value_range=({self._low:g}, {self._high:g}), so correct it or the range"
        self._candidates.require(option, table, (table >= self._low) & (table <= self._high), remedy)
        return (table - self._low if scores is None else self._high - table) / (self._high - self._low)
