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
            ranking = (
                self._rounds(rows, starts, adaptive=adaptive, scarce=scarce) if cv is None else self._folds(rows, cv)
            )
        if adaptive and ranking:
            units = max((len(starts) + split.n) * self.effective_share(self.data.y[rows]), 1)
            fraction = best_fraction(ranking.losses, ranking.earlier, _LAST_ROUND * LEAST_FRACTION, units)
            split = _draw(self.data, fraction, self.seed)
            rows = split.prior_rows
        return self._final(ranking, rows, split, scarce=scarce)

    def _final(self, ranking: _Ranking | None, rows: Indices, split: Split, *, scarce: bool) -> Shortlist:
        def build(masses: dict[int, float]) -> list[Finalist]:
            jobs = [Job(candidate, rows, split.certifying_rows) for candidate in masses]
            fits = self.run(jobs, "model", f"Certifying {len(jobs)} finalist(s)", len(jobs) * len(rows))
            return [Finalist(c, fit, split, min(math.log(masses[c]), 0.0)) for c, fit in zip(masses, fits, strict=True)]

        leaders = ranking.leaders if ranking else []
        ranked = sorted(sorted(self.latest), key=lambda c: (-self.latest[c].n_train_rows, self.latest[c].standing))
        order = list(dict.fromkeys([*leaders, *ranked, *range(len(self.settings))]))
        # Scarce certifying rows could not tell rivals apart, and those would only widen the margin.
        if ranking and (scarce or self.latest[leaders[0]].merit is not None):
            prior = dict.fromkeys(leaders[: self.n_models or 1], 1 / len(leaders[: self.n_models or 1]))
        elif ranking:
            masses = leader_prior(ranking.standing, ranking.losses, self.n_models)
            prior = {leaders[place]: mass for place, mass in masses.items()}
        else:
            prior = dict.fromkeys(order[: self.n_models], 1 / len(order[: self.n_models]))
        spare = [] if self.n_models else [candidate for candidate in leaders if candidate not in prior]
        reserves = dict.fromkeys(spare[:_RESERVES], _RESERVE_MASS)
        finalists = build({candidate: mass * (1 - sum(reserves.values())) for candidate, mass in prior.items()})
        if not any(finalist.fit.fitted for finalist in finalists):
            # No model has met the certifying rows, so the prior may still change.
            others = (build({candidate: 1.0}) for candidate in order if candidate not in prior)
            finalists = next((built for built in others if built[0].fit.fitted), [])
            return Shortlist(_sound(finalists), order, False, self.latest)
        if ranking and reserves:
            # A reserve's mass is set aside in advance, so the certifying rows may decide whether it is worth fitting:
            # it is, if all did far worse than in the race, as when boosting diverges on the larger training set.
            expected, units = ranking.losses[0].mean(), split.n * self.effective_share(self.data.y[rows])
            worst = expected + max(0.05, 3 * math.sqrt(expected / max(units, 1)))
            if all(finalist.fit.losses.mean() > worst for finalist in _sound(finalists)):
                finalists += build(reserves)
        return Shortlist(_sound(finalists), order, len(prior) > 1, self.latest, reserves)

    def _rounds(self, rows: Indices, starts: Indices, *, adaptive: bool, scarce: bool) -> _Ranking | None:
        """All candidates train on a few rows, and the best of them on twice as many. `starts` are where units begin."""
        running, first, early = list(range(len(self.settings))), {}, {}
        survivors, first_round = (_SCARCE_SURVIVORS, _SCARCE_FIRST_ROUND) if scarce else (_SURVIVORS, _FIRST_ROUND)
        keep = max(round(survivors * len(running)), _FEWEST_SURVIVORS, self.n_models or 0)
        short, long, back = (int(starts[round(x * len(starts))]) for x in (first_round, _LAST_ROUND, 1 - _LAST_ROUND))
        folds = [(rows[:long], rows[long:]), (rows[back:], rows[:back])][: 1 + scarce]
        final = (self.n_models or min(2, len(running))) * len(rows) * (1.3 if adaptive else 1)
        if len(starts) >= _FEWEST_FOR_FIRST_ROUND and (adaptive or len(running) > keep):
            purpose: Purpose = "first look" if len(running) > keep else "output"
            later = min(keep, len(running)) * long * len(folds) + final
            first = self._compare(running, [(rows[:short], rows[short:])], purpose, "Trying", later)
            early = {candidate: fit.standing for candidate, fit in first.items()}
            if all(fit.merit is None for fit in first.values()):
                early = smoothed(early, self.settings, max(len(starts) * self.effective_share(self.data.y[rows]), 1))
            # One that failed may only need more rows.
            running = sorted(early, key=early.__getitem__)[:keep] + [c for c in running if c not in first]
        if not (last := self._compare(running, folds, "output", "Ranking", final)):
            return None
        standing = {c: fit.standing + _CARRIED * (early.get(c, fit.standing) - fit.standing) for c, fit in last.items()}
        leaders = sorted(last, key=standing.__getitem__)
        losses = np.array([last[c].losses for c in leaders])
        earlier = None
        if first and adaptive:
            earlier = np.array([first.get(c, last[c]).losses[-losses.shape[1] :] for c in leaders])
        return _Ranking(leaders, np.array([standing[c] for c in leaders]), losses, earlier)

    def _folds(self, rows: Indices, cv: Any) -> _Ranking | None:
        groups = self.data.groups_of(rows)
        splitter = cv if hasattr(cv, "split") else (KFold if groups is None else GroupKFold)(cv)
        try:
            folds = list(splitter.split(rows[:, None], self.data.y[rows], groups))
        except ValueError as error:
            raise InputError(
                f"cv cannot divide the {len(rows):,} prior rows. Change it, or leave it out. {error}"
            ) from None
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
