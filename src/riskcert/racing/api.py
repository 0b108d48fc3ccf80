"""`race` and `race_async`."""

import asyncio
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Literal

import numpy as np

from riskcert.certificate import Call
from riskcert.checks import flag, number, positive, whole
from riskcert.data.alignment import refuse_other_order
from riskcert.data.entries import position_of, prices_of
from riskcert.data.groups import label_codes
from riskcert.data.seeds import RandomState, resolve_seed
from riskcert.errors import InputError
from riskcert.priors.listed import ListedPrior
from riskcert.progress import Progress
from riskcert.racing.calls import Caller
from riskcert.racing.conclusion import Race, Setup
from riskcert.racing.conduct import Conduct, Stated
from riskcert.racing.copies import question_about, sets_of_copies
from riskcert.racing.event_loop import Workers
from riskcert.racing.journal import fingerprint, open_journal
from riskcert.racing.result import RaceChoice, choice_of
from riskcert.racing.resuming import Resumption
from riskcert.racing.rounds import ENOUGH_EACH
from riskcert.racing.runners import Runner
from riskcert.racing.schedule import VERSION
from riskcert.racing.source import LiveSource
from riskcert.selection.claims import name_of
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
    real_repeats: bool | None = None,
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
    keep_calls: str | None = None,
    progress: bool | None = None,
    random_state: RandomState = None,
) -> RaceChoice:
    """Choose among candidates and certify the choice, with a fraction of the calls that a full table takes.

    Parameters
    ----------
    evaluate : ``evaluate(candidate, example)`` gives one result: a number, True or False, or None or NaN for a gap.
        It may be ``async``.
    candidates : any objects, as a list or by name. None may have been built or tuned on `examples`.
    examples : a list or an array; or a pandas or polars frame, whose rows are passed as dicts.
    budget : the most calls to make; with `candidate_costs`, the most to spend. Retries do not count.
    higher_is_better : True for scores, False for losses.
    value_range : the lowest and highest results possible, known in advance.
    candidate_costs : the price of one call for each candidate, in their order or by name.
    groups : each example's group, or the key that holds it. The guarantee is then about new groups.
    real_repeats : if many examples are equal and there are no `groups`, whether they are separate cases. False makes
        them copies, and each set of them a group. By default the race asks.
    prior : weights as in `select`. They decide who stays in the race when the results are close.
    baseline : a candidate or its name, over which the pick's improvement is certified as in `compare`.
    comparison_share : the part of the failure probability that `baseline` takes.
    confidence_level : the probability with which the certificates hold together.
    n_jobs : how many calls run at once: in threads, or on the backend that ``joblib.parallel_config`` names. The
        default is joblib's, which is 1 unless that says otherwise, and 8 for an ``async`` function.
    retries : how often to try again after an exception or a time-out. The claim is then about the candidate with its
        retries. Whatever is returned is the answer.
    retry_wait : the seconds before the first retry. Each later one waits twice as long.
    timeout : the seconds after which an attempt has failed. A plain function is left running in its thread.
    missing : "worst" counts a gap, or a call that still fails, against the claim. Without it, they stop the race.
    journal : a file that keeps every finished call. The same race resumes from it, and `verify` replays it.
    keep_calls : the key that a journal gives when it refuses a change to `evaluate` or the options. It says that the
        change is harmless, and keeps the journal's calls.
    progress : whether to show a bar. By default, only on a terminal or in a notebook.
    random_state : the seed that, with a hash of the examples, gives their order. By default the journal's, or fresh
        entropy; it is recorded.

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
    _check_kinds(journal, keep_calls)
    call = Call(confidence_level)
    runner = _runner(evaluate, n_jobs, retries, retry_wait, timeout)
    labels, entrants, keys = _entrants(candidates)
    refuse_other_order(examples, groups=groups)
    examples = _listed("examples", examples)
    setup = Setup(
        names=_names(candidates, keys),
        n_examples=len(examples),
        budget=number("budget", budget, 0),
        seed=resolve_seed(random_state),
        values={
            "higher_is_better": flag("higher_is_better", higher_is_better),
            "value_range": value_range,
            "missing": missing,
        },
        prices=_prices(candidate_costs, keys),
        log_prior=None if prior is None else ListedPrior(prior, keys).log_mass(),
        baseline=None if baseline is None else _baseline(baseline, labels, entrants, keys),
        comparison_share=number("comparison_share", comparison_share, 1e-15, 1, strict=True),
        examples_sha256=fingerprint(examples),
        schedule=VERSION,
    )
    codes, stated = _units(examples, groups, real_repeats)
    run = Race(setup, codes)
    runner.refuse_lost_settings(entrants)
    warned = _thin_budget(run)
    with ExitStack() as stack:
        resumed = None
        if journal is not None:
            resumed = Resumption(stack.enter_context(open_journal(journal)), runner.caller.evaluate, entrants, setup)
            warned += resumed.take_up(codes, keep_calls, seeded=random_state is not None)
            stack.callback(resumed.note_what_changed_with_use)
            stated += resumed.stated
            run = Race(resumed.setup, codes)
        for text in warned:
            warnings.warn(text, stacklevel=2)
        source = LiveSource(run, entrants, examples, resumed, stack.enter_context(Progress("Racing", budget, progress)))
        source.make_calls = stack.enter_context(runner.started(source.finished, wait=resumed is not None))
        conduct = Conduct(runner.caller.retries, runner.caller.timeout, stated)
        pick, table, certificates = run.run(source, call, conduct)
        return choice_of(run, labels, pick, table, certificates, warned, source.reused)


async def race_async(evaluate: Callable[[Any, Any], Any], candidates: Any, examples: Any, **options: Any) -> RaceChoice:
    """`race`, to be awaited: an ``async`` `evaluate` runs on the caller's event loop, and so can use its clients.

    It takes the same arguments. Cancelling it cancels the calls that are under way, and a journal keeps the others.
    """
    workers = Workers(asyncio.get_running_loop())
    run = partial(race, _Awaited(evaluate, workers), candidates, examples, **options)
    # The schedule is followed in a thread. One from the loop's own pool could leave none for the calls.
    pool = ThreadPoolExecutor(1)
    racing = asyncio.wrap_future(pool.submit(copy_context().run, run))
    pool.shutdown(wait=False)
    try:
        return await asyncio.shield(racing)
    except asyncio.CancelledError:
        await workers.stop()
        # The journal is not free for the next race until that thread has ended.
        await asyncio.gather(racing, return_exceptions=True)
        raise


@dataclass(frozen=True)
class _Awaited:
    """How `race_async` hands `race` the function, together with the loop on which to call it."""

    evaluate: Callable[[Any, Any], Any]
    workers: Workers

    def __call__(self, candidate: Any, example: Any) -> Any:
        return self.evaluate(candidate, example)


def _check_kinds(journal: Any, keep_calls: Any) -> None:
    if not isinstance(journal, str | os.PathLike | None):
        raise InputError(f"journal must be the path of a file, or None; got {journal!r:.80}.")
    if not isinstance(keep_calls, str | None):
        raise InputError(f"keep_calls must be the key that a journal's refusal gave, or None; got {keep_calls!r:.80}.")


def _runner(evaluate: Any, n_jobs: int | None, retries: int, retry_wait: float, timeout: float | None) -> Runner:
    workers = None
    if isinstance(evaluate, _Awaited):
        evaluate, workers = evaluate.evaluate, evaluate.workers
    if not callable(evaluate):
        raise InputError(f"evaluate must be a function(candidate, example); got {evaluate!r:.80}.")
    if n_jobs is not None and not whole("n_jobs", n_jobs, -(2**16)):
        raise InputError("n_jobs is 0. Give the number of calls to run at once.")
    caller = Caller(
        evaluate,
        whole("retries", retries, 0, 100),
        number("retry_wait", retry_wait, 0),
        None if timeout is None else positive("timeout", timeout),
    )
    if workers is not None and not caller.is_async:
        raise InputError("race_async needs an evaluate that is defined with async def. Give a plain one to race.")
    return Runner(caller, n_jobs, workers)


def _entrants(candidates: Any) -> tuple[list[Any], list[Any], Sequence[Any]]:
    """What `best` is for each candidate, what `evaluate` gets for it, and by what the options name it."""
    if isinstance(candidates, Mapping):
        labels = _listed("candidates", list(candidates))
        return labels, list(candidates.values()), labels
    entrants = _listed("candidates", candidates)
    return entrants, entrants, _keys(entrants)


def _names(candidates: Any, keys: Sequence[Any]) -> list[str]:
    """By which sentences name the candidates."""
    if not isinstance(candidates, Mapping) and max(len(str(key)) for key in keys) > _LONGEST_NAME:
        keys = range(len(keys))
    return [name_of(keys, j) for j in range(len(keys))]


def _prices(candidate_costs: Any, keys: Sequence[Any]) -> Any:
    if candidate_costs is None:
        return None
    prices = prices_of(candidate_costs, keys)
    for price in prices:
        positive("Each of candidate_costs", price)
    return prices


def _units(examples: Sequence[Any], groups: Any, real_repeats: bool | None) -> tuple[list[int] | None, list[Stated]]:
    """Each example's group, if they are not independent; and what the user has stated about equal ones."""
    if real_repeats is not None:
        real_repeats = flag("real_repeats", real_repeats)
    if groups is not None:
        return _group_codes(groups, examples), []
    sets = sets_of_copies(examples)
    if sets is None:
        return None, []
    if real_repeats is None:
        raise question_about(sets)
    return (None, ["real repeats"]) if real_repeats else (sets, ["copies"])


def _listed(option: str, items: Any) -> list[Any]:
    if hasattr(type(items), "columns"):
        import narwhals as nw

        items = nw.from_native(items).lazy().collect().iter_rows(named=True)
    if isinstance(items, str | bytes | Mapping | set | frozenset) or not np.iterable(items):
        raise InputError(f"{option} must be a list, which has a fixed order; got a {type(items).__name__}.")
    listed = list(items)
    if not listed:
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
        lacking = [i for i, each in enumerate(examples) if not (isinstance(each, Mapping) and groups in each)]
        if lacking:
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
