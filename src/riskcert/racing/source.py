"""A running race's results: from the journal where it has them, and otherwise from calls."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from riskcert.certificate.wording import printable
from riskcert.checks import Floats, Indices
from riskcert.errors import InputError
from riskcert.progress import Progress
from riskcert.racing.calls import Outcome, Result
from riskcert.racing.conclusion import Race
from riskcert.racing.journal import Entry
from riskcert.racing.resuming import Resumption
from riskcert.racing.runners import MakeCalls, Task
from riskcert.report.view import counted, shortened

# A call's row and column in the round's block, and then the positions of its candidate and its example.
_Key = tuple[int, int, int, int]


class LiveSource:
    """A `Source`, once it has been given `make_calls`.

    Attributes
    ----------
    reused : how many results came from the journal.
    """

    make_calls: MakeCalls

    def __init__(
        self, race: Race, candidates: Sequence[Any], examples: Sequence[Any], resumed: Resumption | None, bar: Progress
    ) -> None:
        self._race, self._candidates, self._examples = race, candidates, examples
        self._resumed, self._bar = resumed, bar
        self._known = resumed.journal.entries if resumed else {}
        self._prices, self._calls = race.schedule.terms.prices.tolist(), count(1)
        self._has_called = False
        self.reused = 0

    def __call__(self, candidates: Indices, examples: Indices) -> tuple[Floats, Indices]:
        race = self._race
        leader = shortened(race.setup.names[candidates[0]], 30) if race.schedule.calls else "none yet"
        self._standing = f"{len(race.schedule.field):,} in the race, leader {leader}"
        self._values = np.full((len(examples), len(candidates)), np.nan)
        self._attempts = np.zeros(self._values.shape, np.intp)
        # The journal comes first, so that nothing is paid for in a round that one of its gaps stops.
        if self._known:
            self._reuse(candidates, examples)
        tasks = self._tasks(candidates, examples)
        if self._resumed and not self._has_called:
            self._make_first_call(tasks, self._resumed)
        self.make_calls(tasks)
        return self._values, self._attempts

    def _make_first_call(self, tasks: Iterator[Task], resumed: Resumption) -> None:
        """It runs alone and shows what changes with use, since a killed race cannot note that at its end."""
        first = next(tasks, None)
        if first is None:
            return
        self._has_called = True
        resumed.before_a_call()
        self.make_calls([first])
        resumed.note_what_changed_with_use()

    def _reuse(self, candidates: Indices, examples: Indices) -> None:
        for key in _keys(candidates, examples):
            if self._is_settled(key):
                entry = self._known[key[2:]]
                self._refuse_gap(key, entry.result)
                self._keep(key, entry)
                self.reused += 1

    def _tasks(self, candidates: Indices, examples: Indices) -> Iterator[Task]:
        for key in _keys(candidates, examples):
            if not self._is_settled(key):
                yield key, self._candidates[key[2]], self._examples[key[3]]

    def _is_settled(self, key: _Key) -> bool:
        """A gap is an answer, and is never asked for again. A failure is, unless failures are to count."""
        entry = self._known.get(key[2:])
        return entry is not None and (entry.result is None or self._counts(entry.result))

    def _counts(self, result: Result) -> bool:
        metric = self._race.metric
        if isinstance(result, float):
            return metric.value_range[0] <= result <= metric.value_range[1]
        return result != "unusable" and metric.missing is not None

    def finished(self, key: _Key, outcome: Outcome) -> None:
        """Keep a call's outcome; raise if it must stop the race."""
        earlier = self._known.get(key[2:])
        entry = Entry(outcome.result, outcome.attempts + (earlier.attempts if earlier else 0))
        if self._resumed:
            self._resumed.journal.add(key[2], key[3], entry)
        self._refuse_gap(key, outcome.result)
        if not self._counts(outcome.result):
            raise InputError(self._complaint(key, outcome)) from outcome.error
        self._keep(key, entry)

    def _refuse_gap(self, key: _Key, result: Result) -> None:
        if result is None and self._race.metric.missing is None:
            raise InputError(
                f"evaluate returned None or NaN for {self._place(key)}. That is a gap: to leave it out, or to ask "
                "again, would flatter the candidate. Count gaps as the worst result with missing='worst'. If a call "
                f"should be tried again, as it would be in use, let evaluate raise an exception. {self._what_is_kept()}"
            )

    def _complaint(self, key: _Key, outcome: Outcome) -> str:
        if isinstance(outcome.result, float):
            low, high = self._race.metric.value_range
            return (
                f"The result of {self._place(key)} is {outcome.result}, outside the range {low:g} to {high:g}. Mend "
                "evaluate, or state the range that results can take with value_range=(low, high). "
                f"{self._what_mending_keeps()}"
            )
        failed = f"evaluate failed for {self._place(key)}: {outcome.reason}."
        if outcome.result == "unusable":
            return f"{failed} {self._what_mending_keeps()}"
        remedy = "Allow more retries, or count such calls as the worst with missing='worst'."
        if "event loop" in outcome.reason.lower():
            remedy = "To use a client or a lock of your own event loop, run there with await riskcert.race_async(...)."
        return f"{failed} {remedy} {self._what_is_kept()}"

    def _place(self, key: _Key) -> str:
        return f"{printable(self._race.setup.names[key[2]])} on example {key[3]}"

    def _what_is_kept(self) -> str:
        return "The finished calls are in the journal." if self._resumed else "A journal would keep the finished calls."

    def _what_mending_keeps(self) -> str:
        if not self._resumed:
            return self._what_is_kept()
        key = self._resumed.journal.header["key"]
        return f"A mended evaluate starts afresh. If it changes no other result, keep those with keep_calls={key!r}."

    def _keep(self, key: _Key, entry: Entry) -> None:
        row, column, candidate, _ = key
        if isinstance(entry.result, float):
            self._values[row, column] = entry.result
        self._attempts[row, column] = entry.attempts
        self._bar.advance(self._prices[candidate])
        left = self._race.setup.budget - self._bar.done
        self._bar.expect(f"{counted(next(self._calls), 'call')}, {self._standing}", left)


def _keys(candidates: Indices, examples: Indices) -> Iterator[_Key]:
    positions = candidates.tolist()
    for row, example in enumerate(examples.tolist()):
        for column, candidate in enumerate(positions):
            yield row, column, candidate, example
