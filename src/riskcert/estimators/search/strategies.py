"""Which models meet the certifying rows, and with what prior: the leaders of a race, or many small models.

A strategy only says what to fit on which rows. It gets one callback, which does the fitting and scoring.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.model_selection import GroupKFold, KFold

from riskcert.checks import Floats, Indices
from riskcert.data.seeds import resolve_seed, stream
from riskcert.data.split import Split
from riskcert.errors import InputError
from riskcert.estimators.rows import LabelledRows
from riskcert.estimators.search.candidates import Settings
from riskcert.estimators.search.estimates import LEAST_FRACTION, best_fraction, leader_prior, smoothed
from riskcert.estimators.search.fits import Fit, Job, Purpose

_FIRST_ROUND, _LAST_ROUND = 0.3, 0.6  # the share of the race's rows that trains; the others score
_SURVIVORS, _FEWEST_SURVIVORS = 0.25, 3
_FEWEST_FOR_FIRST_ROUND, _FEWEST_TO_RANK = 100, 10  # units
_CARRIED = 0.3  # the first round's weight in the final ranking
_FRACTION_WITH_CV = 0.6
# A score that rests on fewer of the race's rows than this is ranked on more of them, and with a second fold.
_SCARCE, _SCARCE_FRACTION, _SCARCE_FIRST_ROUND, _SCARCE_SURVIVORS = 200, 0.7, 0.21, 0.2
_RESERVES, _RESERVE_MASS = 2, 0.005
_SUBSAMPLE_FRACTION, _SUBSAMPLE_MODELS = 0.25, 100


class JobRunner(Protocol):
    def __call__(self, jobs: Sequence[Job], purpose: Purpose, stage: str, rows_left: float) -> list[Fit]:
        """Do these jobs. `stage` and `rows_left`, the training rows still to come, are for showing progress."""


@dataclass(frozen=True, eq=False)
class Finalist:
    """A fit of one candidate, whose output is that on `split.certifying_rows`."""

    candidate: int
    fit: Fit
    split: Split
    log_prior: float


@dataclass(frozen=True, eq=False)
class Shortlist:
    """What a strategy found. No certifying row may affect `contested` or any prior mass.

    Attributes
    ----------
    finalists : without the fits that failed, whose prior mass is lost.
    order : all candidates, best first.
    contested : whether several finalists were meant to compete.
    latest : each candidate's last fit in the race.
    reserves : the prior mass of the candidates that are fitted only if the finalists disappoint.
    """

    finalists: list[Finalist]
    order: list[int]
    contested: bool
    latest: dict[int, Fit] = field(default_factory=dict)
    reserves: dict[int, float] = field(default_factory=dict)


def subsample(
    run: JobRunner, data: LabelledRows, size: int, seed: int, prior_fraction: float | None, n_models: int | None
) -> Shortlist:
    """Many small models, each scored on all the rows that it did not see (Thiemann et al. 2017).

    The `size` candidates take turns, and the prior is uniform over the models: no row has affected either.
    """
    n_models, seeds = n_models or max(_SUBSAMPLE_MODELS, size), stream(seed, "subsample")
    splits = [_draw(data, prior_fraction or _SUBSAMPLE_FRACTION, resolve_seed(seeds)) for _ in range(n_models)]
    jobs = [Job(turn % size, split.prior_rows, split.certifying_rows) for turn, split in enumerate(splits)]
    fits = run(jobs, "model", f"Fitting {n_models:,} small models", sum(len(job.train) for job in jobs))
    triples = zip(jobs, fits, splits, strict=True)
    finalists = [Finalist(job.candidate, fit, split, -math.log(n_models)) for job, fit, split in triples]
    return Shortlist(_sound(finalists), list(range(size)), contested=n_models > 1)


class _Ranking(NamedTuple):
    """`leaders`, best first, with their `standing` and a row of `losses` each. `earlier` is the first round's."""

    leaders: list[int]
    standing: Floats
    losses: Floats
    earlier: Floats | None = None


@dataclass(eq=False)
class Race:
    """Ranks the candidates on the prior rows, and lets a few leaders meet the certifying rows.

    Rows are taken in the split's random order, and a larger `prior_fraction` only adds to them. So the race may choose
    that fraction from the rows it has used: those that remain have affected nothing, and are a fresh sample.

    `effective_share` says from some targets what share of such rows counts towards the margin.
    """

    run: JobRunner
    data: LabelledRows
    settings: Sequence[Settings]
    seed: int
    n_models: int | None
    effective_share: Callable[[Any], float]
    latest: dict[int, Fit] = field(default_factory=dict)

    def shortlist(
        self, held: LabelledRows | None, prior_fraction: float | None, cv: Any, *, by_class: bool
    ) -> Shortlist:
        """With `held`, all of `data` are prior rows. `by_class` says that the score rests on a class's rows."""
        adaptive = held is None and prior_fraction is None and cv is None
        if held is None:
            split = _draw(self.data, prior_fraction or (LEAST_FRACTION if adaptive else _FRACTION_WITH_CV), self.seed)
            rows = split.prior_rows
        else:
            split, rows = _draw(held, 0, self.seed), _draw(self.data, 0, self.seed).certifying_rows
        scarce = by_class and cv is None and len(rows) * self.effective_share(self.data.y[rows]) < _SCARCE
        if scarce and adaptive:
            split, adaptive = _draw(self.data, _SCARCE_FRACTION, self.seed), False
            rows = split.prior_rows
        groups = self.data.groups_of(rows)
        starts = np.arange(len(rows)) if groups is None else np.flatnonzero(np.diff(groups, prepend=-1))

        ranking = None
        if len(starts) >= _FEWEST_TO_RANK and (adaptive or len(self.settings) > 1):
            if cv is None:
                ranking = self._rounds(rows, starts, adaptive=adaptive, scarce=scarce)
            else:
                ranking = self._folds(rows, cv, in_given_order=held is not None and hasattr(cv, "split"))
        if adaptive and ranking:
            units = self._effective_units(len(starts) + split.n, rows)
            fraction = best_fraction(ranking.losses, ranking.earlier, _LAST_ROUND * LEAST_FRACTION, units)
            split = _draw(self.data, fraction, self.seed)
            rows = split.prior_rows
        return self._final(ranking, rows, split, scarce=scarce)

    def _final(self, ranking: _Ranking | None, rows: Indices, split: Split, *, scarce: bool) -> Shortlist:
        """Give the finalists and the reserves their prior masses, and then fit the finalists on `rows`."""
        leaders = ranking.leaders if ranking else []
        order = self._best_first(leaders)
        prior = self._prior_of_finalists(ranking, order, scarce=scarce)
        spare = [] if self.n_models else [candidate for candidate in leaders if candidate not in prior]
        reserves = dict.fromkeys(spare[:_RESERVES], _RESERVE_MASS)
        unreserved = 1 - sum(reserves.values())
        masses = {candidate: mass * unreserved for candidate, mass in prior.items()}

        finalists = self._fit_finalists(masses, rows, split)
        if not any(finalist.fit.fitted for finalist in finalists):
            # No model has met the certifying rows, so the prior may still change.
            others = [candidate for candidate in order if candidate not in prior]
            return Shortlist(_sound(self._first_that_fits(others, rows, split)), order, False, self.latest)
        # A reserve's mass is set aside in advance, so the certifying rows may decide whether it is worth fitting.
        if ranking and reserves and self._all_disappoint(finalists, ranking, rows, split):
            finalists += self._fit_finalists(reserves, rows, split)
        return Shortlist(_sound(finalists), order, len(prior) > 1, self.latest, reserves)

    def _best_first(self, leaders: list[int]) -> list[int]:
        """All candidates: the leaders, then the others by how far they got, then those that have no fit."""

        def progress(candidate: int) -> tuple[int, float]:
            fit = self.latest[candidate]
            return -fit.n_train_rows, fit.standing

        ranked = sorted(sorted(self.latest), key=progress)
        return list(dict.fromkeys([*leaders, *ranked, *range(len(self.settings))]))

    def _prior_of_finalists(self, ranking: _Ranking | None, order: list[int], *, scarce: bool) -> dict[int, float]:
        if ranking is None:
            return _equal_masses(order[: self.n_models])
        leaders = ranking.leaders
        ranked_by_own_scorer = self.latest[leaders[0]].merit is not None
        # Scarce certifying rows could not tell rivals apart, and those would only widen the margin.
        if scarce or ranked_by_own_scorer:
            return _equal_masses(leaders[: self.n_models or 1])
        masses = leader_prior(ranking.standing, ranking.losses, self.n_models)
        return {leaders[place]: mass for place, mass in masses.items()}

    def _fit_finalists(self, masses: dict[int, float], rows: Indices, split: Split) -> list[Finalist]:
        jobs = [Job(candidate, rows, split.certifying_rows) for candidate in masses]
        fits = self.run(jobs, "model", f"Certifying {len(jobs)} finalist(s)", len(jobs) * len(rows))
        finalists = []
        for (candidate, mass), fit in zip(masses.items(), fits, strict=True):
            finalists.append(Finalist(candidate, fit, split, log_prior=min(math.log(mass), 0.0)))
        return finalists

    def _first_that_fits(self, candidates: list[int], rows: Indices, split: Split) -> list[Finalist]:
        """The first of these that can be fitted, with all of the prior mass; or none."""
        for candidate in candidates:
            (finalist,) = self._fit_finalists({candidate: 1.0}, rows, split)
            if finalist.fit.fitted:
                return [finalist]
        return []

    def _all_disappoint(self, finalists: list[Finalist], ranking: _Ranking, rows: Indices, split: Split) -> bool:
        """Whether all did far worse than in the race, as when boosting diverges on the larger training set."""
        expected = ranking.losses[0].mean()
        worst = expected + max(0.05, 3 * math.sqrt(expected / self._effective_units(split.n, rows)))
        return all(finalist.fit.losses.mean() > worst for finalist in _sound(finalists))

    def _effective_units(self, n_units: int, rows: Indices) -> float:
        """How many of `n_units` count towards the margin, going by the targets of these prior rows."""
        return max(n_units * self.effective_share(self.data.y[rows]), 1)

    def _rounds(self, rows: Indices, starts: Indices, *, adaptive: bool, scarce: bool) -> _Ranking | None:
        """All candidates train on a few rows, and the best of them on twice as many. `starts` are where units begin."""
        running = list(range(len(self.settings)))
        surviving_share = _SCARCE_SURVIVORS if scarce else _SURVIVORS
        n_survivors = max(round(surviving_share * len(running)), _FEWEST_SURVIVORS, self.n_models or 0)
        last_folds = _folds_of_last_round(rows, starts, scarce=scarce)
        # Only the progress bar uses these two estimates of the training rows that are still to come.
        rows_of_final = (self.n_models or min(2, len(running))) * len(rows) * (1.3 if adaptive else 1)
        rows_of_last_round = min(n_survivors, len(running)) * len(last_folds[0][0]) * len(last_folds)

        first_fits: dict[int, Fit] = {}
        first_standing: dict[int, float] = {}
        eliminates = len(running) > n_survivors
        if len(starts) >= _FEWEST_FOR_FIRST_ROUND and (adaptive or eliminates):
            cut = _cut_between_units(starts, _SCARCE_FIRST_ROUND if scarce else _FIRST_ROUND)
            purpose: Purpose = "first look" if eliminates else "output"
            rows_later = rows_of_last_round + rows_of_final
            first_fits = self._compare(running, [(rows[:cut], rows[cut:])], purpose, "Trying", rows_later)
            first_standing = self._first_standing(first_fits, rows, len(starts))
            survivors = sorted(first_standing, key=first_standing.__getitem__)[:n_survivors]
            # One that failed may only need more rows.
            failed = [candidate for candidate in running if candidate not in first_fits]
            running = survivors + failed

        last_fits = self._compare(running, last_folds, "output", "Ranking", rows_of_final)
        if not last_fits:
            return None
        ranking = _ranking_of_both_rounds(last_fits, first_standing)
        if first_fits and adaptive:
            return _with_earlier_losses(ranking, last_fits | first_fits)
        return ranking

    def _first_standing(self, fits: dict[int, Fit], rows: Indices, n_units: int) -> dict[int, float]:
        """Each candidate's standing after the first round. Losses are smoothed over like settings; a merit is not."""
        standing = {candidate: fit.standing for candidate, fit in fits.items()}
        if any(fit.merit is not None for fit in fits.values()):
            return standing
        return smoothed(standing, self.settings, self._effective_units(n_units, rows))

    def _folds(self, rows: Indices, cv: Any, *, in_given_order: bool) -> _Ranking | None:
        """`in_given_order` shows the splitter the rows as the table has them, which one that follows time needs."""
        order = np.argsort(rows) if in_given_order else np.arange(len(rows))
        shown = rows[order]
        groups = self.data.groups_of(shown)
        splitter = cv if hasattr(cv, "split") else (KFold if groups is None else GroupKFold)(cv)
        try:
            folds = list(splitter.split(shown[:, None], self.data.y[shown], groups))
        except ValueError as error:
            raise InputError(
                f"cv cannot divide the {len(rows):,} prior rows. Change it, or leave it out. {error}"
            ) from None
        if in_given_order:
            # Each side goes back into the random order, in which a group's rows are together.
            folds = [(np.sort(order[train]), np.sort(order[test])) for train, test in folds]
        sides = [(rows[train], rows[test]) for train, test in folds]
        found = self._compare(range(len(self.settings)), sides, "output", "Ranking", 2 * len(rows))
        leaders = sorted(found, key=lambda candidate: found[candidate].standing)
        losses = np.array([found[candidate].losses for candidate in leaders])
        return _Ranking(leaders, losses.mean(axis=1), losses) if leaders else None

    def _compare(
        self,
        candidates: Sequence[int],
        folds: Sequence[tuple[Indices, Indices]],
        purpose: Purpose,
        stage: str,
        rows_later: float,
    ) -> dict[int, Fit]:
        """For each candidate that did not fail, its fits on these pairs of training and test rows, as one."""
        found: dict[int, list[Fit]] = {candidate: [] for candidate in candidates}
        for done, (train, test) in enumerate(folds):
            jobs, left = [Job(candidate, train, test) for candidate in found], len(train) * (len(folds) - done)
            fits = self.run(jobs, purpose, f"{stage} {len(jobs):,} candidate(s)", len(jobs) * left + rows_later)
            found = {c: [*found[c], fit] for c, fit in zip(found, fits, strict=True) if fit.error is None}
        pooled, tried = {candidate: _pooled(fits) for candidate, fits in found.items()}, set(candidates)
        self.latest = {c: fit for c, fit in self.latest.items() if c not in tried} | pooled
        return pooled


def _cut_between_units(starts: Indices, share: float) -> int:
    """The row before which this share of the units lies. No group is cut in two."""
    return int(starts[round(share * len(starts))])


def _folds_of_last_round(rows: Indices, starts: Indices, *, scarce: bool) -> list[tuple[Indices, Indices]]:
    """Pairs of training and test rows. With scarce rows, a second fold trains on the other end of them."""
    cut = _cut_between_units(starts, _LAST_ROUND)
    folds = [(rows[:cut], rows[cut:])]
    if scarce:
        cut = _cut_between_units(starts, 1 - _LAST_ROUND)
        folds.append((rows[cut:], rows[:cut]))
    return folds


def _ranking_of_both_rounds(last_fits: dict[int, Fit], first_standing: dict[int, float]) -> _Ranking:
    standing = {}
    for candidate, fit in last_fits.items():
        earlier = first_standing.get(candidate, fit.standing)
        standing[candidate] = fit.standing + _CARRIED * (earlier - fit.standing)
    leaders = sorted(standing, key=standing.__getitem__)
    losses = np.array([last_fits[leader].losses for leader in leaders])
    return _Ranking(leaders, np.array([standing[leader] for leader in leaders]), losses)


def _with_earlier_losses(ranking: _Ranking, earliest_fits: dict[int, Fit]) -> _Ranking:
    """The last round is scored on the end of the first round's test rows, so the two can be compared there."""
    n_scored = ranking.losses.shape[1]
    earlier = [earliest_fits[leader].losses[-n_scored:] for leader in ranking.leaders]
    return ranking._replace(earlier=np.array(earlier))


def _equal_masses(candidates: list[int]) -> dict[int, float]:
    return dict.fromkeys(candidates, 1 / len(candidates))


def _pooled(fits: list[Fit]) -> Fit:
    """One candidate's fits on all the folds, as one."""
    merits = [fit.merit for fit in fits if fit.merit is not None]
    return fits[-1]._replace(
        losses=np.concatenate([fit.losses for fit in fits]),
        merit=fmean(merits) if merits else None,
        train_loss=fmean(fit.train_loss for fit in fits),
    )


def _draw(data: LabelledRows, fraction: float, seed: int) -> Split:
    return Split.draw(len(data), prior_fraction=fraction, groups=data.groups, random_state=seed)


def _sound(finalists: list[Finalist]) -> list[Finalist]:
    return [finalist for finalist in finalists if finalist.fit.error is None]
