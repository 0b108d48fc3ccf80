"""What an example's repeated results count as: their mean, pass@K or pass^K. docs/proofs.md has the proofs.

Trials travel as frames with the columns `unit` (the example), `candidate`, `loss`, `trial`, and perhaps `gap`.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import ndtri

from riskcert.checks import Floats
from riskcert.data.loss_table import Scatter
from riskcert.data.metric import Metric
from riskcert.errors import InputError, spelled
from riskcert.tables.cells import shown

_CELL = ("unit", "candidate")
_MOST_NUMBERS = 10_000  # a candidate's distinct trial numbers that are remembered
_FALSE_ALARMS = 0.01
_HARMLESS_BIAS = 0.2  # standard errors


@dataclass(frozen=True)
class PassRule:
    """Whether any of `k` tries passes, or with `needs_all` whether all do. With one try it is the mean result."""

    k: int
    needs_all: bool = False

    @staticmethod
    def of(repeats: str | None, scoring: Metric) -> "PassRule | None":
        """The rule that the option names; None if repeats are simply averaged."""
        if repeats in (None, "mean"):
            return None
        if scoring.per_try:
            return PassRule(1)
        return PassRule(int(str(repeats)[len("pass@") :]), needs_all="^" in str(repeats))

    def __str__(self) -> str:
        return f"pass{'^' if self.needs_all else '@'}{self.k}"

    def loss(self, failures: Floats, trials: Floats) -> Floats:
        """The chance that the rule fails on k of the trials, drawn without replacement."""
        if self.k == 1:
            return failures / trials
        if self.needs_all:
            return 1 - _chances_of_only(trials - failures, trials, self.k)
        return _chances_of_only(failures, trials, self.k)


def chance_of_only(marked: int, trials: int, k: int) -> float:
    """The chance that k of the trials, drawn without replacement, are all marked ones. It needs at least k trials."""
    return math.comb(marked, k) / math.comb(trials, k)


def _chances_of_only(marked: Floats, trials: Floats, k: int) -> Floats:
    """`chance_of_only` for each example. Few pairs of counts occur, so each is worked out once."""
    base = int(trials.max()) + 1
    pairs, places = np.unique(marked.astype(np.int64) * base + trials.astype(np.int64), return_inverse=True)
    chances = [chance_of_only(pair // base, pair % base, k) for pair in pairs.tolist()]
    return np.array(chances)[places]


def too_few_trials(rule: PassRule, most: int, whose: str = "no example has") -> InputError:
    return InputError(
        f"{rule} needs {rule.k:,} trials of an example, but {whose} more than {most:,}. Run more trials, or ask for "
        f"{spelled('repeats', str(PassRule(most, rule.needs_all)))}. Trials are the rows that share an id."
    )


@dataclass(frozen=True)
class Schedule:
    """Which trials each candidate was given, over the whole table.

    Attributes
    ----------
    most : for each candidate, the most trials that an example has.
    is_even : for each candidate, whether all its examples have the same trials.
    ends_at_a_pass : for each candidate, whether no example passes twice, as when only failures are tried again.
    places : the `place`, from 0, of each `trial` number of a `candidate` whose examples share one numbering.
    """

    rule: PassRule
    most: NDArray[np.int64]
    is_even: NDArray[np.bool_]
    ends_at_a_pass: NDArray[np.bool_]
    places: pl.DataFrame

    @staticmethod
    def of(pieces: Iterable[pl.DataFrame], rule: PassRule) -> "Schedule | None":
        """From all the trials, in pieces that share no example. None if there are none."""
        counts = []
        numbers = pl.DataFrame(schema={"candidate": pl.UInt32, "trial": pl.Float64})
        for trials in pieces:
            cells = trials.group_by(_CELL).agg(pl.len(), passes=(pl.col("loss") == 0).sum())
            counts.append(cells.select("candidate", "len", "passes").unique())
            numbers = pl.concat([numbers, trials.select("candidate", "trial").drop_nulls()]).unique()
            numbers = numbers.sort("trial").group_by("candidate").head(_MOST_NUMBERS)
        if not counts:
            return None
        by_candidate = pl.concat(counts).group_by("candidate")
        spans = by_candidate.agg(pl.max("passes"), fewest=pl.min("len"), most=pl.max("len")).sort("candidate")
        most = spans["most"].to_numpy().astype(np.int64)
        if most.max() < rule.k:
            raise too_few_trials(rule, int(most.max()))
        distinct = np.bincount(numbers["candidate"].to_numpy(), minlength=len(most))
        # Numbers that run on from one example to the next give an order, but cannot show that a trial is absent.
        is_shared = distinct < np.minimum(2 * most, _MOST_NUMBERS)
        numbers = numbers.filter(is_shared[numbers["candidate"].to_numpy()])
        places = numbers.with_columns(place=pl.col("trial").rank("dense").over("candidate") - 1)
        has_holes = is_shared & (distinct > most)
        is_even = (spans["fewest"].to_numpy() == most) & ~has_holes
        return Schedule(rule, most, is_even, spans["passes"].to_numpy() <= 1, places)

    @property
    def trials_used(self) -> NDArray[np.int64]:
        """For each candidate: all the trials if their number cannot have depended on the results, and else k."""
        return np.where(self._uses_all, self.most, self.rule.k)

    @property
    def uses_first(self) -> bool:
        return not self._uses_all.all()

    @property
    def _uses_all(self) -> NDArray[np.bool_]:
        return self.is_even & (self.most >= self.rule.k)

    def outcomes(self, trials: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
        """A row for each example and candidate. `loss` counts unknown trials as failed, and `loss - gap` as passed."""
        if "gap" not in trials.columns:
            trials = trials.with_columns(gap=False)
        is_used = pl.lit(True)
        if self.uses_first:
            trials = self._placed(trials)
            is_used = pl.col("place") < pl.Series(self.trials_used[trials["candidate"].to_numpy()])
        trials = trials.with_columns(used=is_used)
        cells = trials.group_by(_CELL, maintain_order=True).agg(
            pl.first("example"),
            run=pl.sum("used"),
            failed=(pl.col("loss") * pl.col("used")).sum(),
            blank=(pl.col("gap") & pl.col("used")).sum(),
        )
        candidate = cells["candidate"].to_numpy()
        due = self.trials_used[candidate]
        run, failed, blank = (cells[name].cast(pl.Float64).to_numpy() for name in ("run", "failed", "blank"))
        worst = self.rule.loss(failed + (due - run), due)
        best = self.rule.loss(np.maximum(failed - blank, 0), due)
        # A candidate that never needed k tries is fine, if the tries that it had settle every example.
        is_short = (self.most[candidate] < self.rule.k) & (worst > best) & (blank == 0)
        if is_short.any():
            short = int(candidate[np.argmax(is_short)])
            raise too_few_trials(self.rule, int(self.most[short]), f"{shown(names[short])} never has")
        return cells.select("example", "candidate").with_columns(loss=worst, gap=worst - best)

    def _placed(self, trials: pl.DataFrame) -> pl.DataFrame:
        """The trials with their `place`, from 0. One that was left out keeps its place, so no later one moves up."""
        rank = pl.int_range(pl.len()).over(_CELL)
        trials = trials.join(self.places, on=["candidate", "trial"], how="left", maintain_order="left")
        # Where only failures were tried again, the pass came last, in whatever order the rows or files are given.
        is_last = (pl.col("loss") == 0) & pl.Series(self.ends_at_a_pass[trials["candidate"].to_numpy()])
        trials = trials.sort("trial", is_last, nulls_last=True, maintain_order=True)
        return trials.with_columns(place=pl.max_horizontal("place", rank))


class RepeatTally:
    """For each candidate, the moments over its examples of the number of repeats and of their mean loss."""

    def __init__(self) -> None:
        self._moments: Any = 0

    def add(self, counts: NDArray[Any], means: Floats) -> None:
        """Both have a row for each example and a column for each candidate. They are 0 where a result is absent."""
        counts = np.broadcast_to(counts, means.shape).astype(np.float64)
        sums = [np.count_nonzero(counts, axis=0), counts.sum(axis=0), means.sum(axis=0)]
        products = [np.einsum("ij,ij->j", *pair) for pair in ((counts, counts), (means, means), (counts, means))]
        self._moments = self._moments + np.array([*sums, *products])

    def add_singles(self, losses: Floats) -> None:
        """As `add`, where every count is 1."""
        n, sums = np.full(losses.shape[1], len(losses)), losses.sum(axis=0)
        self._moments = self._moments + np.array([n, n, sums, n, np.einsum("ij,ij->j", losses, losses), sums])

    def uneven(self) -> NDArray[np.bool_]:
        """Which candidates have more repeats of some examples than of others."""
        n, counts, _, count_squares, *_ = self._moments
        return count_squares * n > counts**2

    def biased(self) -> int | None:
        """A candidate whose results go with their number of repeats: beyond chance, and by enough to matter."""
        if np.ndim(self._moments) == 0 or not self.uneven().any():
            return None
        n = self._moments[0]
        count, loss, count_square, loss_square, product = self._moments[1:] / n
        count_spread = np.sqrt(np.maximum(count_square - count**2, 0))
        loss_spread = np.sqrt(np.maximum(loss_square - loss**2, 0))
        varies = self.uneven() & (loss_spread > 1e-6)
        correlation = np.divide(product - count * loss, count_spread * loss_spread, np.zeros(len(n)), where=varies)
        z = np.abs(correlation) * np.sqrt(n - 1)
        # By Wald's identity, stopping moves the mean by the covariance over the mean number of repeats.
        matters = z * count_spread / count > _HARMLESS_BIAS
        suspects = matters & (z > -ndtri(_FALSE_ALARMS / 2 / self.uneven().sum()))
        return int(np.argmax(z * suspects)) if suspects.any() else None


class ScatterTally:
    """For each candidate, the sums that give the variance among an example's repeats."""

    def __init__(self) -> None:
        self._trial_squares: Any = 0.0
        self._sums: Any = 0.0

    def add_trials(self, squares: Floats) -> None:
        """Each candidate's sum of some squared losses, before any were averaged."""
        self._trial_squares = self._trial_squares + squares

    def add_means(self, counts: NDArray[Any], means: Floats) -> None:
        """The same trials once averaged, as `RepeatTally.add` takes them."""
        counts = np.broadcast_to(counts, means.shape)
        totals = counts * means
        inverse_counts = np.divide(1, counts, out=np.zeros(means.shape), where=counts > 0)
        terms = (counts > 0, counts, inverse_counts, totals, totals * means)
        self._sums = self._sums + np.array([term.sum(axis=0) for term in terms])

    def add_singles(self, losses: Floats) -> None:
        """Trials that are their examples' only ones."""
        n = np.full(losses.shape[1], len(losses))
        squares = np.einsum("ij,ij->j", losses, losses)
        self.add_trials(squares)
        self._sums = self._sums + np.array([n, n, n, losses.sum(axis=0), squares])

    def scatter(self) -> Scatter:
        examples, trials, inverse_counts, total, mean_squares = self._sums
        deviations = np.maximum(self._trial_squares - mean_squares, 0)
        variances = np.divide(deviations, trials - examples, out=np.full(len(trials), np.nan), where=trials > examples)
        # Only losses of 0 or 1 equal their squares.
        is_binary = np.allclose(self._trial_squares, total, rtol=1e-9, atol=0)
        return Scatter(variances, examples / inverse_counts, is_binary)
