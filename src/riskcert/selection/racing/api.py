"""`race`."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import count
from numbers import Integral
from typing import Any, Literal

import numpy as np

from riskcert.certificate import Call
from riskcert.certificate.wording import printable
from riskcert.checks import Floats, Indices, flag, number, positive, whole
from riskcert.data.alignment import refuse_other_order
from riskcert.data.entries import position_of, prices_of
from riskcert.data.groups import label_codes
from riskcert.data.seeds import RandomState, resolve_seed
from riskcert.errors import InputError
from riskcert.priors.listed import ListedPrior
from riskcert.progress import Progress
from riskcert.report.view import counted, shortened
from riskcert.selection.claims import name_of
from riskcert.selection.racing.calls import Caller, Failure, Task, runner
from riskcert.selection.racing.conclusion import Race, Setup
from riskcert.selection.racing.journal import Journal, fingerprint
from riskcert.selection.racing.result import RaceChoice, choice_of
from riskcert.selection.racing.schedule import ENOUGH_EACH
from riskcert.store.atomic import PathLike

_LONGEST_NAME = 80


def race(
    evaluate: Callable[[Any, Any], Any],
    candidates: Any,
    examples: Any,
    *,
    budget: float,
    higher_is_better: bool,
    value_range: tuple[float, float] = (0.0, 1.0),
    candidate_costs: Any = None,
    groups: Any = None,
    prior: Any = None,
    baseline: Any = None,
    comparison_share: float = 0.5,
    confidence_level: float = 0.95,
    n_jobs: int | None = None,
    retries: int = 3,
    retry_wait: float = 0.1,
    timeout: float | None = None,
    missing: Literal["worst"] | None = None,
    journal: PathLike | None = None,
    progress: bool | None = None,
    random_state: RandomState = None,
) -> RaceChoice:
    """Choose among candidates and certify the choice, with a fraction of the calls that a full table takes.

    Parameters
    ----------
    evaluate : ``evaluate(candidate, example)`` gives one result: a number, or True or False. It may be ``async``.
    candidates : any objects, as a list or by name. None may have been built or tuned on `examples`.
    examples : a list or an array; or a pandas or polars frame, whose rows are passed as dicts.
    budget : the most calls to make; with `candidate_costs`, the most to spend. Failed attempts do not count.
    higher_is_better : True for scores, False for losses.
    value_range : the lowest and highest results possible, known in advance.
    candidate_costs : the price of one call for each candidate, in their order or by name.
    groups : each example's group, or the key that holds it. The guarantee is then about new groups.
    prior : weights as in `select`. They decide who stays in the race when the results are close.
    baseline : a candidate or its name, over which the pick's improvement is certified as in `compare`.
    comparison_share : the part of the failure probability that `baseline` takes.
    confidence_level : the probability with which the certificates hold together.
    n_jobs : how many calls run at once: in threads, or on the backend that ``joblib.parallel_config`` names. The
        default is joblib's, which is 1 unless that says otherwise, and 8 for an ``async`` function.
    retries : how often to try again after an exception, a time-out, None or NaN.
    retry_wait : the seconds before the first retry. Each later one waits twice as long.
    timeout : the seconds after which an attempt has failed. A plain function is left running in its thread.
    missing : "worst" counts a call that still fails against the claim. Without it, such a call stops the race.
    journal : a file that keeps every finished call. The same race resumes from it, and `verify` replays it.
    progress : whether to show a bar. By default, only on a terminal or in a notebook.
    random_state : the seed of the examples' order. By default the journal's, or fresh entropy; it is recorded.

    Returns
    -------
    RaceChoice

    Examples
    --------
    >>> import riskcert as rc
    >>> choice = rc.race(lambda cut, x: x % 10 < cut, [3, 9, 5], range(1000), budget=1200, higher_is_better=True)
    >>> choice.best, choice.calls <= 1200
    (9, True)
    """
    if not callable(evaluate):
        raise InputError(f"evaluate must be a function(candidate, example); got {evaluate!r:.80}.")
    if not isinstance(journal, str | os.PathLike | None):
        raise InputError(f"journal must be the path of a file, or None; got {journal!r:.80}.")
    call = Call(confidence_level)
    caller = Caller(
        evaluate,
        whole("retries", retries, 0, 100),
        number("retry_wait", retry_wait, 0),
        None if timeout is None else positive("timeout", timeout),
    )
    if n_jobs is not None and not whole("n_jobs", n_jobs, -(2**16)):
        raise InputError("n_jobs is 0. Give the number of calls to run at once.")
    keys: Sequence[Any]  # by which the options name the candidates
    names: Sequence[Any]  # and by which sentences do
    if isinstance(candidates, Mapping):
        labels = keys = names = _listed("candidates", list(candidates))
        entrants = list(candidates.values())
    else:
        labels = entrants = _listed("candidates", candidates)
        keys = _keys(entrants)
        names = keys if max(len(str(key)) for key in keys) <= _LONGEST_NAME else range(len(keys))
    refuse_other_order(examples, groups=groups)
    examples = _listed("examples", examples)
    codes = None if groups is None else _group_codes(groups, examples)
    prices = None if candidate_costs is None else prices_of(candidate_costs, keys)
    for price in () if prices is None else prices:
        positive("Each of candidate_costs", price)
    setup = Setup(
        names=[name_of(names, j) for j in range(len(names))],
        n_examples=len(examples),
        budget=number("budget", budget, 0),
        seed=resolve_seed(random_state),
        values={
            "higher_is_better": flag("higher_is_better", higher_is_better),
            "value_range": value_range,
            "missing": missing,
        },
        prices=prices,
        log_prior=None if prior is None else ListedPrior(prior, keys).log_mass(),
        baseline=None if baseline is None else _baseline(baseline, labels, entrants, keys),
        comparison_share=number("comparison_share", comparison_share, 1e-15, 1, strict=True),
    )
    run, kept = Race(setup, codes), None
    warned = [*_thin_budget(run), *(_repeats(examples) if groups is None else ())]
    for text in warned:
        warnings.warn(text, stacklevel=2)
    with ExitStack() as stack:
        if journal is not None:
            identity: dict[str, Any] = {"candidates": setup.names, "candidates_sha256": fingerprint(entrants)}
            identity |= {"n_examples": len(examples), "examples_sha256": fingerprint(examples), "groups": codes}
            kept = Journal(journal, identity, setup.seed, any_seed=random_state is None)
            stack.callback(kept.close)
            run = Race(replace(setup, seed=resolve_seed(kept.seed)), codes)
        source = _LiveSource(run, entrants, examples, kept, stack.enter_context(Progress("Racing", budget, progress)))
        source.make_calls = stack.enter_context(runner(caller, n_jobs, source.finished, wait=kept is not None))
        return choice_of(run, labels, *run.run(source, call), warned)


class _LiveSource:
    """Results from the journal where it has them, and otherwise from calls."""

    make_calls: Callable[[Iterable[Task]], None]

    def __init__(
        self, race: Race, candidates: Sequence[Any], examples: Sequence[Any], journal: Journal | None, bar: Progress
    ) -> None:
        self._race, self._candidates, self._examples = race, candidates, examples
        self._journal, self._bar = journal, bar
        self._prices, self._calls = race.schedule.terms.prices.tolist(), count(1)

    def __call__(self, candidates: Indices, examples: Indices) -> Floats:
        race, known = self._race, self._journal.results if self._journal else {}
        leader = shortened(race.setup.names[candidates[0]], 30) if race.schedule.calls else "none yet"
        self._standing = f"{len(race.schedule.field):,} in the race, leader {leader}"
        self._values = values = np.full((len(examples), len(candidates)), np.nan)

        def tasks() -> Iterator[Task]:
            for row, i in enumerate(examples.tolist()):
                for column, j in enumerate(candidates.tolist()):
                    # A call that failed for good is made again, unless failures are to count.
                    if (j, i) in known and (known[j, i] is not None or race.metric.missing):
                        values[row, column] = known[j, i]
                        self._show(j)
                    else:
                        yield (row, column, j, i), self._candidates[j], self._examples[i]

        self.make_calls(tasks())
        return values

    def finished(self, key: tuple[int, int, int, int], outcome: float | Failure) -> None:
        """Keep a call's outcome; raise if it must stop the race."""
        row, column, j, i = key
        metric, value = self._race.metric, None if isinstance(outcome, Failure) else outcome
        if isinstance(outcome, Failure) and (outcome.misuse or not metric.missing):
            remedy = (
                "" if outcome.misuse else ". Allow more retries, or count such calls as the worst with missing='worst'"
            )
            kept = (
                "The finished calls are in the journal" if self._journal else "A journal would keep the finished calls"
            )
            place = f"{printable(self._race.setup.names[j])} on example {i}"
            raise InputError(f"evaluate failed for {place}: {outcome.reason}{remedy}. {kept}.") from outcome.error
        if self._journal:
            self._journal.add(j, i, value)
        if value is not None:
            self._values[row, column] = value
            if not metric.value_range[0] <= value <= metric.value_range[1]:
                metric.losses(np.array([[value]]), lambda *_: self._race.call_name(j, i))
        self._show(j)

    def _show(self, called: int) -> None:
        self._bar.advance(self._prices[called])
        self._bar.expect(
            f"{counted(next(self._calls), 'call')}, {self._standing}", self._race.setup.budget - self._bar.done
        )


def _listed(option: str, items: Any) -> list[Any]:
    if hasattr(type(items), "columns"):
        import narwhals as nw

        items = nw.from_native(items).lazy().collect().iter_rows(named=True)
    if isinstance(items, str | bytes | Mapping | set | frozenset) or not np.iterable(items):
        raise InputError(f"{option} must be a list, which has a fixed order; got a {type(items).__name__}.")
    if not (listed := list(items)):
        raise InputError(f"There are no {option}. Give at least one.")
    return listed


def _keys(candidates: Sequence[Any]) -> Sequence[Any]:
    """Distinct texts and numbers stand for themselves in the options. Anything else goes by its position."""
    plain = all(isinstance(each, str | int | float | np.number) for each in candidates)
    return candidates if plain and len(set(map(str, candidates))) == len(candidates) else range(len(candidates))


def _baseline(baseline: Any, labels: Sequence[Any], entrants: Sequence[Any], keys: Sequence[Any]) -> int:
    for listed in (labels, entrants):
        # Identity comes first, since objects that hold arrays cannot be compared.
        same = [j for j, each in enumerate(listed) if each is baseline]
        with suppress(ValueError, RuntimeError):
            same = same or [j for j, each in enumerate(listed) if type(each) is type(baseline) and each == baseline]
        if same and (listed is labels or not isinstance(baseline, str | int)):
            return same[0]
    if isinstance(keys, range) and not isinstance(baseline, Integral):
        raise InputError(f"baseline must be one of the candidates, or its position; got {baseline!r:.80}.")
    return position_of(baseline, keys, "baseline")


def _group_codes(groups: Any, examples: Sequence[Any]) -> list[int]:
    if isinstance(groups, str):
        if lacking := [i for i, each in enumerate(examples) if not (isinstance(each, Mapping) and groups in each)]:
            raise InputError(f"Example {lacking[0]} has no key {groups!r}. Give groups as a label for each example.")
        groups = [example[groups] for example in examples]
    return label_codes(groups, len(examples))[0].tolist()


def _thin_budget(race: Race) -> list[str]:
    terms, field = race.schedule.terms, race.schedule.field
    one_each = terms.prices[field].sum()
    enough = min(ENOUGH_EACH, race.setup.n_examples) * one_each
    if len(field) < 2 or terms.budget >= enough:
        return []
    return [
        f"The budget pays for only {terms.budget / one_each:.3g} calls a candidate, so a good one may drop out by bad "
        f"luck. The guarantee holds all the same. A budget of {enough:,.10g} would make that rare."
    ]


def _repeats(examples: Sequence[Any]) -> list[str]:
    """A list that was multiplied, to ask each question several times. An independent sample has some single cases."""

    def key(example: Any) -> Any:
        parts = example.values() if isinstance(example, dict) else example if isinstance(example, tuple) else [example]
        return tuple([part if isinstance(part, str | int | float) else id(part) for part in parts])

    counts = Counter(map(key, examples))
    if min(counts.values()) == 1:
        return []
    return [
        f"Every example stands more than once: the {len(examples):,} are {len(counts):,} distinct ones. If they are "
        "copies, and not separate cases that look alike, the guarantee is too good: tie them together with groups."
    ]
