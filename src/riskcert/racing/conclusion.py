"""Running a race's schedule on any source of results, and certifying its pick."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskcert.certificate import Call, Certificate, recipe, wording
from riskcert.checks import Floats, Indices
from riskcert.data.groups import group_means
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.data.seeds import stream
from riskcert.data.split import Split
from riskcert.data.sums import is_binary
from riskcert.errors import InputError
from riskcert.priors.listed import ListedPrior
from riskcert.racing.conduct import Conduct, Tally
from riskcert.racing.first_schedule import FirstSchedule
from riskcert.racing.journal import Contents
from riskcert.racing.rounds import Rounds, Terms
from riskcert.racing.schedule import VERSION, Schedule
from riskcert.scores.mean import limit_on_mean
from riskcert.selection import claims
from riskcert.selection.chooser import choose
from riskcert.selection.contest import Request
from riskcert.selection.picks import Pick
from riskcert.selection.settings import Settings
from riskcert.selection.shares import SINGLE_EVENT
from riskcert.selection.table_contest import TableContest

UNRECORDED_SCHEDULE = 1  # the version of a race whose certificate or journal names none
_ONE_RACE = "No call affected the result of another, and this race was not picked from several by its result."
# The user's values for some candidates, the leader first, on some examples: a row for each example, NaN for a failure.
# And the attempts that each took.
Source = Callable[[Indices, Indices], tuple[Floats, Indices]]


@dataclass(frozen=True)
class Setup:
    """What a certificate records of a race, under "race". With the journal, it decides every call.

    Attributes
    ----------
    names : the candidates, as a sentence names them.
    prices, log_prior : None if they are all the same.
    examples_sha256 : their hash; None in a race that began under a release that shuffled by `seed` alone.
    schedule : the version of the rules by which the budget is spent.
    """

    names: Sequence[str]
    n_examples: int
    budget: float
    seed: int
    values: Mapping[str, Any]
    prices: Any
    log_prior: Any
    baseline: int | None
    comparison_share: float
    examples_sha256: str | None = None
    schedule: int = UNRECORDED_SCHEDULE

    @property
    def shuffle_seed(self) -> int:
        """A constant seed would take the same ranks from every sorted list, so the examples' hash is mixed in."""
        if self.examples_sha256 is None:
            return self.seed
        # For any examples this maps the seeds one to one, so a fresh seed stays uniform.
        return self.seed ^ int(self.examples_sha256[:8], 16)


class _LastRound(TableContest):
    """The leader and then any baseline, on the examples that certify, at the masses that the ranking gave them."""

    seeded_rules = ("localised_excess",)  # For the pick, `_ONE_RACE` says the same.

    def __init__(self, request: Request, table: LossTable, log_masses: Floats, ranked_binary: bool) -> None:
        # Two candidates' names may read alike, so the baseline goes by its position.
        columns = range(len(table.names))
        super().__init__(request, replace(table, names=columns), ListedPrior(None, columns))
        self._subjects, self._log_masses, self._ranked_binary = table.names, log_masses, ranked_binary

    def log_prior(self) -> Floats:
        return self._log_masses

    def subject(self, position: int) -> str:
        return str(self._subjects[position])

    def picks(self, named: int | None) -> list[Pick]:
        table, last = self.table, len(self.names) - 1
        # The baseline stays the pick unless the leader did better.
        column = 0 if table.sums[0] < table.sums[last] else last
        losses = table.rows(np.arange(table.n), [column])[:, 0]
        # Before the Dirichlet limit, the pick's own results chose the rule, by a stated assumption.
        binary = not self.call.recipe.dirichlet and not table.grouped and self._ranked_binary and is_binary(losses)
        derivation = limit_on_mean(losses, self.request.terms(SINGLE_EVENT, -self._log_masses[column]), binary=binary)
        return [Pick.of(column, derivation, len(self.names))]


def _schedule_of(version: int, terms: Terms) -> Rounds:
    if version == VERSION:
        return Schedule(terms)
    if version == UNRECORDED_SCHEDULE:
        return FirstSchedule(terms)
    raise InputError(f"The race follows schedule {version!r:.80}, which this riskcert does not know. Upgrade riskcert.")


class Race:
    """Making one refuses what cannot work, before any call."""

    def __init__(self, setup: Setup, groups: Any) -> None:
        self.setup, self.metric, size = setup, Metric(**setup.values), len(setup.names)
        self.tally = Tally(size)
        split = Split.draw(setup.n_examples, prior_fraction=0, groups=groups, random_state=setup.shuffle_seed)
        self._order, self._groups = split.certifying_rows, split.certifying_groups
        sizes = np.ones(split.n, np.intp)
        if self._groups is not None:
            starts = np.flatnonzero(np.diff(self._groups, prepend=-1))
            sizes = np.diff(starts, append=setup.n_examples)
        prices = np.ones(size) if setup.prices is None else np.array(setup.prices, dtype=float)
        log_prior = np.zeros(size) if setup.log_prior is None else np.array(setup.log_prior, dtype=float)
        terms = Terms(sizes, groups is not None, prices, log_prior, setup.baseline, setup.budget)
        self.schedule = _schedule_of(setup.schedule, terms)
        self._first_of_unit = np.cumsum(sizes) - sizes
        if self._groups is not None:
            # The mean of a random few of a group's examples has the expectation of the group's mean.
            unit = np.repeat(np.arange(split.n), sizes)
            places = stream(setup.shuffle_seed, "within groups").bit_generator.random_raw(len(unit))
            self._order = self._order[np.lexsort((places, unit))]

    def _scored_places(self, start: int, stop: int) -> Indices:
        """Where the examples that the schedule takes of these units stand in the shuffled order."""
        taken, rows = self.schedule.taken[start:stop], self.schedule.rows
        skipped_before = self._first_of_unit[start:stop] - rows[start:stop]
        return np.arange(rows[start], rows[stop]) + np.repeat(skipped_before, taken)

    def run(self, source: Source, call: Call, conduct: Conduct) -> tuple[int, LossTable, tuple[Certificate, ...]]:
        """The pick's position; the certifying results of the leader and any baseline; and the certificates."""
        table, ranked_binary, results_sha256 = self._score(source)
        request = self._request(table, call, results_sha256)
        answers = choose(_LastRound(request, table, self.schedule.log_mass[self.compared], ranked_binary))
        column, single = answers.picks[0].position or 0, answers.headlines[0]
        findings = [replace(single, evidence={**single.evidence, "pick": table.names[column]})]
        if answers.improvement is not None:
            findings.append(answers.improvement)
        pick = self.compared[column]
        return pick, table, tuple(call.issue(self.tally.qualified(each, conduct, pick)) for each in findings)

    def _request(self, table: LossTable, call: Call, results_sha256: str) -> Request:
        setup, schedule = self.setup, self.schedule
        evidence = {
            "race": setup,
            "split": {"ranking": schedule.cut, "certifying": table.n, "grouped": table.grouped},
            "finalists": {str(j): mass for j, mass in enumerate(np.exp(schedule.log_mass)) if mass},
            "calls": self.calls,
            "results_sha256": results_sha256,
        }
        assumptions = [_ONE_RACE]
        if setup.log_prior is not None:  # It shaped the finalists' masses.
            assumptions.append(wording.FIXED_PRIOR)
            evidence["prior_names"] = len(setup.names)
        baseline = None if setup.baseline is None else 1
        settings = Settings(method="occam", baseline=baseline, comparison_share=setup.comparison_share, seed=setup.seed)
        request = claims.request_on(table, ListedPrior(None, setup.names), settings, call, "race")
        assumptions = [*request.pattern.assumptions, *assumptions]
        pattern = replace(request.pattern, payment="finalists", assumptions=assumptions, evidence=evidence)
        return replace(request, pattern=pattern)

    @property
    def calls(self) -> int:
        """All those that the results took, retries included."""
        return self.schedule.calls + self.tally.retries

    @property
    def compared(self) -> list[int]:
        """The leader, and then any baseline."""
        return [int(self.schedule.field[0]), *([] if self.setup.baseline is None else [self.setup.baseline])]

    def _score(self, source: Source) -> tuple[LossTable, bool, str]:
        """The certifying results of those `compared`; whether the ranking saw only 0 and 1; and all results' hash."""
        schedule, digest, ranked_binary = self.schedule, hashlib.sha256(), True
        certifying: list[tuple[list[int], Floats]] = []

        def score(candidates: Indices, start: int, stop: int) -> Floats:
            nonlocal ranked_binary
            examples = self._order[self._scored_places(start, stop)]
            values, attempts = source(candidates, examples)
            self.tally.add(candidates, attempts)
            losses, _ = self.metric.losses(values, lambda row, at: self.call_name(candidates[at], examples[row]))
            digest.update(np.where(np.isnan(values), np.inf, values).astype("<f8").tobytes())
            if start < schedule.cut:
                ranked_binary &= is_binary(losses)
            else:
                certifying.append((candidates.tolist(), values))
            if self._groups is None:
                return losses
            return group_means(losses, np.repeat(np.arange(stop - start), schedule.taken[start:stop]))

        schedule.run(score)
        values = np.concatenate([each[:, [scored.index(j) for j in self.compared]] for scored, each in certifying])
        places = self._scored_places(schedule.cut, schedule.stop)
        groups = None if self._groups is None else self._groups[places]
        table = LossTable.of(values, [self.setup.names[j] for j in self.compared], self.metric, groups=groups)
        return table, ranked_binary, digest.hexdigest()

    def call_name(self, candidate: int, example: int) -> str:
        return f"The result of {self.setup.names[candidate]} on example {example}"


def replay(certificate: Certificate, journal: Contents) -> tuple[Certificate, ...]:
    """The certificates that the recorded race gives on the results in its journal."""
    evidence, header = certificate.evidence, journal.header
    setup = Setup(**evidence["race"])
    race = Race(setup, header["groups"])
    if (header["candidates"], header["n_examples"]) != (list(setup.names), setup.n_examples):
        raise InputError("The journal is from a race with other candidates or examples.")
    if setup.examples_sha256 not in (None, header["examples_sha256"]):
        raise InputError("The journal is from a race with other examples.")

    def source(candidates: Indices, examples: Indices) -> tuple[Floats, Indices]:
        try:
            entries = [journal.entries[j, i] for i in examples.tolist() for j in candidates.tolist()]
        except KeyError as error:
            raise InputError(f"{race.call_name(*error.args[0])} is not in the journal.") from None
        values = [entry.result if isinstance(entry.result, float) else np.nan for entry in entries]
        attempts = [entry.attempts for entry in entries]
        shape = len(examples), len(candidates)
        return np.reshape(values, shape), np.reshape(attempts, shape)

    call = Call(certificate.confidence_level, recipe.recorded(evidence))
    return race.run(source, call, Conduct.recorded(evidence))[2]
