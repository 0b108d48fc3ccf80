"""Version 1 of the schedule. It starts no race: it replays stored ones, and resumes their journals call for call."""

import numpy as np

from riskcert.checks import Floats
from riskcert.racing.rounds import ENOUGH_EACH, Rounds, Score, Terms

_MOST_FOR_RANKING = 0.75  # of the budget
_LEADERS = 3  # for whom the ranking's budget must last


class FirstSchedule(Rounds):
    """It plans once, before the first call, for the costliest candidate and for groups that are all large."""

    def __init__(self, terms: Terms) -> None:
        super().__init__(terms)
        self.cut, self.stop = self._planned_units()

        # A group's size can tell of its results, so nothing that fixes n or the prior may read a certifying one's.
        # The budget sets the most examples that a group may cost, and a larger group gives a sample of that many.
        price_of_one_per_unit = self._price_to_finish(self.field) * (self.stop - self.cut)
        self._most = max(np.floor(self._for_certifying / price_of_one_per_unit), 1.0) if terms.grouped else 1.0
        spare = min(terms.budget - price_of_one_per_unit * self._most, _MOST_FOR_RANKING * terms.budget)
        self._for_ranking = max(spare, self._price_to_try_each)

        is_ranking_unit = np.arange(len(terms.sizes)) < self.cut
        self._take_at_most(np.where(is_ranking_unit, self._most_per_ranking_unit(spare), self._most))
        self._expected_rows = self._rows_without_reading_certifying_sizes()

    def _most_per_ranking_unit(self, spare: float) -> float:
        """Few enough examples that everyone can be tried on several groups, and the leaders on all those that rank."""
        if not self._is_contested:
            return 1.0
        budget_per_unit = self.terms.budget / min(len(self.terms.sizes), ENOUGH_EACH)
        for_everyone = min(budget_per_unit, spare) // self._price_to_try_each
        highest_price = self.terms.prices[self.field].max()
        for_leaders = spare // (_LEADERS * highest_price * self.cut)
        return max(min(for_everyone, for_leaders), 1)

    def _rows_without_reading_certifying_sizes(self) -> Floats:
        """Like `rows`, but each unit after `cut` counts as a typical one of those before it."""
        sizes = self.terms.sizes
        typical = np.minimum(sizes[: self.cut], self._most).mean() if self._is_contested else 1.0
        guessed = np.full(len(sizes) - self.cut, typical)
        return np.cumsum(np.concatenate([[0], self.taken[: self.cut], guessed]))

    def run(self, score: Score) -> None:
        n_ranked = self._rank(score)
        self._fix_certifying_units(n_ranked)
        first_end = min(self._next(self.cut), self.stop)
        self._keep(self._paced(self.cut, first_end, self._expected_rows))
        self.log_mass = self._finalists_prior()
        self._score_finalists(score)

    def _rank(self, score: Score) -> int:
        """Run the ranking rounds, and say how many units they took."""
        done = 0
        while done < self.cut and self._is_contested:
            end = min(self._next(done), self.cut)
            # Everyone takes part in the first round.
            if done > 0:
                affordable = self._affordable_to_rank(done, end)
                if affordable < 2:
                    break
                self._keep(min(self._paced(done, end, self._expected_rows), affordable))
            if self._is_contested:
                self._round(score, self.field, done, end)
                done = end
        return done

    def _affordable_to_rank(self, start: int, end: int) -> int:
        """How many of the leaders the ranking's budget can still score on these units."""
        costs = np.cumsum(self.terms.prices[self.field]) * (self.rows[end] - self.rows[start])
        left = self._for_ranking - self.spent + self._noise
        return int(np.searchsorted(costs, left, "right"))

    def _fix_certifying_units(self, n_ranked: int) -> None:
        """Examples that the ranking did not reach go to certifying, as does what it did not spend."""
        # Groups that it did not reach stay out, as their sizes have been read.
        if not self.terms.grouped:
            self.cut = n_ranked
        affordable = self._left / (self._price_to_finish(self.field) * self._most)
        self.stop = self.cut + int(min(affordable, len(self.taken) - self.cut))

    def _score_finalists(self, score: Score) -> None:
        """Run the certifying rounds. Those behind drop out, so that the budget takes at least one to the last unit."""
        done = self.cut
        while done < self.stop:
            end = min(self._next(done), self.stop) if self._is_contested else self.stop
            self._keep(self._paced(done, end, self._expected_rows))
            while self._is_contested and not self._can_finish(done, end):
                self._keep(len(self.field) - 1)
            self._round(score, self.scored, done, end)
            done = end
