"""Which candidates are scored on which units. The same results always give the same schedule.

The units are taken in shuffled order. The first ones rank the candidates; then the finalists, their prior and n are
fixed, and the later ones certify. A group's size can tell of its results, so until then no decision may read the size
of a group that has not been scored.

Stored races are replayed, so all that is here is part of the format. A change needs a new `VERSION`.
"""

import numpy as np

from riskcert.checks import Floats, Indices
from riskcert.racing.rounds import BEATEN, ENOUGH_EACH, Rounds, Score, Terms
from riskcert.scores.units import Mask

VERSION = 2
_MOST_FOR_RANKING = 0.75  # of the budget
_LEADERS = 3  # for whom the ranking's budget must last
_CONTENDING = 2.0  # paired standard errors behind the leader, within which a candidate is owed more examples
_CLOSE = 1.0  # the same, within which it is worth fewer certifying examples to keep a costlier candidate
_OWED = 2.5  # times the examples of even spending, divided by the contender's place
_ENDLESS = 2**53  # more examples than any race has


class Schedule(Rounds):
    """It plans again after every ranking round, so that what the losers did not cost goes to those who remain."""

    def __init__(self, terms: Terms) -> None:
        super().__init__(terms)
        self._rows_if_even = terms.budget / terms.prices[self.scored].sum()
        self._take_at_most(1)
        self._plan(0)

    def run(self, score: Score) -> None:
        self.cut = self._rank(score)
        self._fix_finalists_and_units()
        self.log_mass = self._finalists_prior()
        self._score_finalists(score)

    def _plan(self, done: int) -> None:
        """Divide the units and the budget between the two phases, for the field as it is after `done` units."""
        self.cut, self.stop = self._planned_units()
        price_of_one_per_unit = self._price_to_finish(self.field) * (self.stop - self.cut)
        self._most_certifying = 1.0
        if self.terms.grouped:
            self._most_certifying = max(self._for_certifying // price_of_one_per_unit, 1.0)
        set_aside = price_of_one_per_unit * self._most_certifying
        spare = min(self.terms.budget - set_aside, _MOST_FOR_RANKING * self.terms.budget)
        self._for_ranking = max(spare, self._price_to_try_each)
        self._most_ranking = self._most_per_ranking_unit(spare)

        is_scored = np.arange(len(self.taken)) < done
        self._take_at_most(np.where(is_scored, self.taken, self._most_ranking))

    def _most_per_ranking_unit(self, spare: float) -> float:
        """Few enough examples that everyone can be tried on several groups, and the leaders on all those that rank."""
        if not self._is_contested or not self.terms.grouped:
            return 1.0
        prices = self.terms.prices[self.field]
        budget_per_unit = self.terms.budget / min(len(self.terms.sizes), ENOUGH_EACH)
        for_everyone = min(budget_per_unit, spare) // prices.sum()
        for_leaders = spare // (_LEADERS * prices.max() * self.cut)
        return float(max(min(for_everyone, for_leaders), 1))

    def _rank(self, score: Score) -> int:
        """Run the ranking rounds, and say how many units they took."""
        done = 0
        while done < self.cut and self._is_contested:
            end = min(self._next(done), self.cut)
            # Everyone takes part in the first round.
            if done > 0:
                affordable = self._affordable_to_rank(end - done)
                if affordable < max(self._count_owed(self.rows[done]), 2):
                    break
                self._keep(min(self._count_to_keep(done, end, self._guessed_rows(done)), affordable))
            if self._is_contested:
                self._round(score, self.field, done, end)
                done = end
                self._plan(done)
        return done

    def _affordable_to_rank(self, n_units: int) -> int:
        """How many of the leaders the ranking's budget can still score on so many units, however large they are."""
        costs = np.cumsum(self.terms.prices[self.field]) * n_units * self._most_ranking
        left = self._for_ranking - self.spent + self._noise
        return int(np.searchsorted(costs, left, "right"))

    def _guessed_rows(self, done: int) -> Floats:
        """Like `rows`, but each unit after `done` counts as a typical one of those before it."""
        known_sizes = self.terms.sizes[:done]
        ranking = np.full(self.cut - done, np.minimum(known_sizes, self._most_ranking).mean())
        certifying = np.full(self.stop - self.cut, np.minimum(known_sizes, self._most_certifying).mean())
        return np.cumsum(np.concatenate([[0], self.taken[:done], ranking, certifying]))

    def _count_to_keep(self, done: int, end: int, rows: Floats | Indices) -> int:
        # Whole rounds for all who are owed a part of one would use up what the runner-up is owed.
        halfway = (rows[done] + rows[end]) / 2
        return max(self._paced(done, end, rows), self._count_owed(halfway))

    def _rows_owed(self) -> Floats:
        """For each contender, the leader first, the examples on which it is to be scored before it may be dropped.

        Among few candidates the pace alone would choose on fewer examples than even spending does, and so choose
        worse. These shares fall with the place, as in successive rejects, and cost little in a large field.
        """
        places = np.arange(1, self._count_within(_CONTENDING) + 1)
        return np.asarray(_OWED * self._rows_if_even / places)

    def _count_owed(self, n_rows: float) -> int:
        return int(np.count_nonzero(self._rows_owed() >= n_rows))

    def _fix_finalists_and_units(self) -> None:
        """Each candidate that is left out may free some of the budget, so the units are then sized again."""
        self._keep(self._count_within(BEATEN))
        self._size_certifying_units()
        while self._is_contested:
            is_finalist = self._worth_keeping()
            if is_finalist.all():
                break
            self._keep_only(is_finalist)
            self._size_certifying_units()

    def _worth_keeping(self) -> Mask:
        """Which of the field to keep, if the certifying units stay as they are sized now."""
        prices = self.terms.prices[self.field]
        is_outsider = prices > prices[: self._count_within(_CLOSE)].max()
        # Any finalist may win, so the costliest sets the examples for all. If it then loses, its money buys nothing.
        if is_outsider.any() and self._is_short_of_rows():
            return np.asarray(~is_outsider)
        first_end = min(self._next(self.cut), self.stop)
        count = self._count_to_keep(self.cut, first_end, self._guessed_rows(self.cut))
        return np.arange(len(self.field)) < count

    def _is_short_of_rows(self) -> bool:
        """Whether more money would buy the pick more examples, to judge by the units that ranked."""
        has_unused_units = self.stop < len(self.terms.sizes)
        return bool(has_unused_units or self._most_certifying < self.terms.sizes[: self.cut].max())

    def _size_certifying_units(self) -> None:
        """Spread the pick's examples over as many units as there are, and as evenly as whole numbers allow.

        Each unit gets an allowance that does not depend on any certifying one's size. A larger group gives a sample.
        """
        n_rows = int(min(self._rows_for_pick(), _ENDLESS))
        n_units = min(n_rows, len(self.terms.sizes) - self.cut)
        self.stop = self.cut + n_units
        self._most_certifying = n_rows / n_units
        each, n_with_one_more = divmod(n_rows, n_units)
        allowances = self.taken.copy()
        allowances[self.cut : self.stop] = each
        allowances[self.cut : self.cut + n_with_one_more] = each + 1
        self._take_at_most(allowances)

    def _rows_for_pick(self) -> float:
        """The most certifying examples that leave enough for what the pick's rivals are owed."""
        price = self._price_to_finish(self.field)
        owed = np.maximum(self._rows_owed() - self.rows[self.cut], 0)
        # The costliest contender is paid for as the pick, so the others are the rivals.
        rival_prices = np.sort(self.terms.prices[self.field[: len(owed)]])[::-1][1:]
        rival_rows = owed[1:]
        # No rival needs more examples than the pick, so those that are owed most may simply go to the end with it.
        affordable = [
            (self._left - rival_prices[to_end:] @ rival_rows[to_end:]) / (price + rival_prices[:to_end].sum())
            for to_end in range(np.count_nonzero(rival_rows) + 1)
        ]
        fewest = min(self._fewest_certifying, self._left / price)
        return float(max(*affordable, fewest))

    def _score_finalists(self, score: Score) -> None:
        """Run the certifying rounds. Those behind drop out, so that the budget takes at least one to the last unit."""
        done = self.cut
        while done < self.stop and self._is_contested:
            end = min(self._next(done), self.stop)
            # What is saved now can buy nothing else, so a runner-up with a chance stays while the money lasts.
            with_runner_up = min(self._count_within(BEATEN), 2)
            self._keep(max(self._count_to_keep(done, end, self.rows), with_runner_up))
            end = self._fit_round_to_budget(done, end)
            self._round(score, self.scored, done, end)
            done = end
        if done < self.stop:
            self._round(score, self.scored, done, self.stop)

    def _fit_round_to_budget(self, done: int, end: int) -> int:
        """Drop the last of the field, or shorten the round once only two are left. The result is the round's end."""
        while self._is_contested and not self._can_finish(done, end):
            if len(self.field) == 2 and end > done + 1:
                end = (done + end) // 2
            else:
                self._keep(len(self.field) - 1)
        return end
