"""Running a search's fits: in parallel, with a cache, a progress bar, and failures kept apart."""

import math
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

from riskcert.checks import Floats, Indices
from riskcert.errors import InputError, in_python
from riskcert.estimators.decisions import ThresholdDecision
from riskcert.estimators.leaks import rowwise_output
from riskcert.estimators.outputs import OutputRule
from riskcert.estimators.ranking import ranking_losses
from riskcert.estimators.rows import LabelledRows, take
from riskcert.estimators.search.cache import FitCache
from riskcert.estimators.search.candidates import Settings, configured, describe, hasten
from riskcert.estimators.search.training import FitParams, train
from riskcert.estimators.search.tuning import Tuner, usual_threshold
from riskcert.progress import Progress
from riskcert.scores import Rows
from riskcert.scores.criteria import Criteria

# What is wanted of a job: the model, only its output, the output of a cheaper likeness, or scores for a threshold.
Purpose = Literal["model", "output", "first look", "tuning"]


class Procedure(NamedTuple):
    """What is the same for every fit of a search.

    Attributes
    ----------
    scorer : ranks the candidates, if the certified score does not.
    raising : whether a fit that fails ends the search.
    scores_training : whether each model is scored on its training rows too.
    """

    seed: int
    rule: OutputRule
    scorer: Any
    validation_fraction: float
    raising: bool
    scores_training: bool


class _Call(NamedTuple):
    """A job's place in its batch, and its own copies of its rows, since some estimators write to them."""

    place: int
    estimator: Any
    settings: Settings
    X_train: Any
    y_train: Any
    params: FitParams
    X_test: Any
    y_test: Any


class Job(NamedTuple):
    """Fit one candidate on the rows `train`, and score it on the rows `test`. `threshold` is a tuned one."""

    candidate: int
    train: Indices
    test: Indices
    threshold: float | None = None


class Fit(NamedTuple):
    """The outcome of a job: an `output`, or an `error`, which may come after it was `fitted`.

    `merit` is the scorer's figure, if there is one. `losses` has an entry for each unit of the test rows.
    `tuned` says that the model has a tuned threshold.
    """

    n_train_rows: int
    fit_time: float
    score_time: float = 0.0
    model: Any = None
    output: Any = None
    merit: float | None = None
    train_output: Any = None
    losses: Any = None
    train_loss: float = math.nan
    error: str | None = None
    fitted: bool = True
    tuned: bool = False

    @property
    def standing(self) -> float:
        """Lower is better."""
        return float(self.losses.mean() if self.merit is None else -self.merit)


@dataclass(eq=False)
class Fitter:
    """Runs jobs for the candidates `settings` of one seeded estimator.

    Attributes
    ----------
    data, held : the table that trains, and the holdout on which whole models are scored, if there is one.
    parallel : the options of `joblib.Parallel`.
    tuner : if there is one, the models give scores, and each whole model gets a threshold from its training rows.
    times : for each candidate, the seconds that each job took to fit and to score.
    errors : why a candidate's latest job failed.
    ranking_error : the first error of the latest round of ranking, if no candidate got through that round.
    """

    estimator: Any
    settings: Sequence[Settings]
    criteria: Criteria
    procedure: Procedure
    params: FitParams
    data: LabelledRows
    held: LabelledRows | None
    parallel: dict[str, Any]
    verbose: int
    progress: Progress
    cache: FitCache | None
    tuner: Tuner | None = None
    times: dict[int, list[tuple[float, float]]] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    ranking_error: str | None = None

    def run(self, jobs: Sequence[Job], purpose: Purpose, stage: str, rows_left: float) -> list[Fit]:
        """Unless whole models are wanted, all jobs must have the same rows."""
        if self.tuner is not None and purpose == "model":
            jobs = self._with_thresholds(self.tuner, jobs, rows_left)
        fits = self._fits(jobs, purpose, stage, rows_left)
        self._record_errors(jobs, fits)
        if purpose != "model" and fits:
            self.ranking_error = fits[0].error if all(fit.error for fit in fits) else None
        return fits

    def _with_thresholds(self, tuner: Tuner, jobs: Sequence[Job], rows_left: float) -> list[Job]:
        """Each job's threshold comes from cross-validation on its own training rows, and from no other row."""
        places, folds = [], []
        for place, job in enumerate(jobs):
            for training, test in tuner.folds(self.data, job.train):
                places.append(place)
                folds.append(Job(job.candidate, training, test))
        rows_of_folds = sum(len(fold.train) for fold in folds)
        fits = self._fits(folds, "tuning", f"Tuning {len(jobs):,} threshold(s)", rows_of_folds + rows_left)
        scored: list[list[tuple[Indices, Floats]]] = [[] for _ in jobs]
        for place, fold, fit in zip(places, folds, fits, strict=True):
            if fit.error is None:
                scored[place].append((fold.test, fit.output))
        thresholds = [tuner.pooled_threshold(self.data, own) for own in scored]
        return [job._replace(threshold=threshold) for job, threshold in zip(jobs, thresholds, strict=True)]

    def _fits(self, jobs: Sequence[Job], purpose: Purpose, stage: str, rows_left: float) -> list[Fit]:
        self.progress.expect(stage, rows_left)
        if self.verbose:
            sys.stderr.write(f"{stage}\n")
        tested = self.data
        if purpose == "model":
            tested = self.held or self.data
        fits_by_place = {}
        pending = {}
        for place, job in enumerate(jobs):
            recalled = self._recalled(self._cache_key(job, purpose), job, tested)
            if recalled is None:
                pending[place] = job
            else:
                fits_by_place[place] = self._finished(job, recalled, purpose, tested)
        if pending:
            fits_by_place |= self._computed(pending, purpose, tested)
        return [fits_by_place[place] for place in range(len(jobs))]

    def _cache_key(self, job: Job, purpose: Purpose) -> tuple[Any, ...]:
        return self.settings[job.candidate], job.train, job.test, purpose

    def _computed(self, pending: dict[int, Job], purpose: Purpose, tested: LabelledRows) -> dict[int, Fit]:
        """The fits of the jobs that the cache did not have, under the same places."""
        calls = self._whole_calls(pending, tested) if purpose in ("model", "tuning") else self._shared_calls(pending)
        procedure = self.procedure
        if purpose == "tuning":
            # A fold only supplies scores. It must not be lost because `rank_by` fails on its few rows.
            procedure = procedure._replace(scorer=None, scores_training=False)
        tasks = (delayed(_fit)(call, procedure, purpose) for call in calls)
        fits = {}
        for place, fit in self._parallel()(tasks):
            job = pending[place]
            # A failure may pass, like a lack of memory, so it is tried again next time.
            if self.cache and fit.error is None:
                self.cache.write(self._cache_key(job, purpose), fit)
            fits[place] = self._finished(job, fit, purpose, tested)
        return fits

    def _record_errors(self, jobs: Sequence[Job], fits: Sequence[Fit]) -> None:
        """A candidate may have several jobs, so all the earlier errors are forgotten before any new one is kept."""
        for job in jobs:
            self.errors.pop(job.candidate, None)
        for job, fit in zip(jobs, fits, strict=True):
            if fit.error:
                self.errors[job.candidate] = fit.error

    def _finished(self, job: Job, fit: Fit, purpose: Purpose, tested: LabelledRows) -> Fit:
        self.times.setdefault(job.candidate, []).append((fit.fit_time, fit.score_time))
        self.progress.advance(len(job.train))
        if self.verbose > 1:
            outcome = repr(fit.error) if fit.error else f"{fit.fit_time + fit.score_time:.2f} s"
            sys.stderr.write(f"  {describe(self.settings[job.candidate])} on {len(job.train):,} rows: {outcome}\n")
        if fit.error or purpose == "tuning":
            return fit
        if self.tuner is not None and fit.model is not None:
            fit = _with_threshold(fit, self.tuner.positive, job.threshold)
        groups = tested.groups_of(job.test)
        if groups is not None:
            groups = np.cumsum(np.diff(groups, prepend=-1) != 0)  # numbered in the race's order, so that rounds line up
        losses = self._losses(fit, Rows(tested.y[job.test], fit.output, groups))
        if fit.train_output is not None:
            trained = Rows(self.data.y[job.train], fit.train_output, self.data.groups_of(job.train))
            train_loss = self._losses(fit, trained).mean()
            fit = fit._replace(train_output=None, train_loss=train_loss)
        return fit._replace(losses=losses, output=None if fit.model is None else fit.output)

    def _losses(self, fit: Fit, rows: Rows) -> Floats:
        """A fit that only ranks has no tuned threshold, so the rows that score it supply one."""
        if self.tuner is not None and fit.model is None:
            rows = self.tuner.at_own_threshold(rows)
        return ranking_losses(self.criteria, rows)

    def all_failed(self) -> InputError:
        remedy = in_python("; error_score='raise' shows where")
        return InputError(f"No candidate could be fitted and scored{remedy}.{self._reasons()}")

    def warn_of_failures(self) -> None:
        if self.procedure.scorer is not None and self.ranking_error is not None:
            message = "rank_by could not rank the candidates, so the pick does not follow it. The ranking gave "
            warnings.warn(message + self.ranking_error, FitFailedWarning, stacklevel=3)
        if self.errors:
            message = f"Fits of {len(self.errors)} of the {len(self.settings)} candidates failed, and cannot win."
            warnings.warn(message + self._reasons(), FitFailedWarning, stacklevel=3)

    def _reasons(self) -> str:
        firsts = {error: candidate for candidate, error in sorted(self.errors.items(), reverse=True)}
        return "".join(f"\nWith {describe(self.settings[c])}: {error}" for error, c in list(firsts.items())[::-1][:5])

    def _recalled(self, key: Any, job: Job, tested: LabelledRows) -> Fit | None:
        fit = self.cache.read(key) if self.cache else None
        if not isinstance(fit, Fit):
            return None
        if fit.model is None:
            return fit
        # A pickle only names the model's code, which may have changed: certify what it predicts now.
        with suppress(Exception):
            output = rowwise_output(self.procedure.rule.output, fit.model, take(tested.X, job.test))
            return fit._replace(output=output)
        return None

    def _parallel(self) -> Parallel:
        try:
            return Parallel(**self.parallel, return_as="generator_unordered")
        except ValueError:  # a backend that only returns lists
            return Parallel(**self.parallel)

    def _whole_calls(self, jobs: dict[int, Job], tested: LabelledRows) -> Iterator[_Call]:
        for place, job in jobs.items():
            training = take(self.data.X, job.train), self.data.y[job.train], self.params.on(job.train)
            test = take(tested.X, job.test), tested.y[job.test]
            yield _Call(place, self.estimator, self.settings[job.candidate], *training, *test)

    def _shared_calls(self, jobs: dict[int, Job]) -> Iterator[_Call]:
        """The first steps of a pipeline, which no setting touches, are fitted once for all."""
        first, shared = next(iter(jobs.values())), _untouched_steps(self.estimator, self.settings)
        # Fit parameters and scorers address the whole pipeline.
        if not shared or len(jobs) == 1 or self.params.together or self.procedure.scorer:
            yield from self._whole_calls(jobs, self.data)
            return
        head, tail, y = clone(self.estimator[:shared]), self.estimator[shared:], self.data.y[first.train]
        try:
            X_train = head.fit_transform(take(self.data.X, first.train), y)
            X_test = head.transform(take(self.data.X, first.test))
        except Exception:  # each candidate will then report it as its own
            yield from self._whole_calls(jobs, self.data)
            return
        for place, job in jobs.items():
            estimator, settings = tail, self.settings[job.candidate]
            if len(tail) == 1 and all("__" in name for name in settings):
                estimator, settings = tail[0], {name.partition("__")[2]: value for name, value in settings.items()}
            yield _Call(place, estimator, settings, deepcopy(X_train), y.copy(), self.params, deepcopy(X_test), None)


def _with_threshold(fit: Fit, positive: Any, tuned: float | None) -> Fit:
    """A whole model's fit, with predictions in place of its scores."""
    threshold = usual_threshold(fit.model) if tuned is None else tuned
    model = ThresholdDecision(fit.model, positive, threshold)
    train_output = None if fit.train_output is None else model.decide(fit.train_output)
    return fit._replace(
        model=model, output=model.decide(fit.output), train_output=train_output, tuned=tuned is not None
    )


def _untouched_steps(estimator: Any, settings: Sequence[Settings]) -> int:
    # A subclass may do more between its steps, such as resampling.
    if type(estimator) is not Pipeline:
        return 0
    names = [name for name, _ in estimator.steps]
    touched = {name.partition("__")[0] for point in settings for name in point}
    return min(names.index(name) if name in names else 0 for name in touched | {names[-1]})


def _fit(call: _Call, procedure: Procedure, purpose: Purpose) -> tuple[int, Fit]:
    model, rule = configured(call.estimator, call.settings, procedure.seed), procedure.rule
    size, start, fitted, merit, train_output = len(call.y_train), time.perf_counter(), None, None, None
    try:
        if purpose == "first look":
            hasten(model)
        X_train = deepcopy(call.X_train) if procedure.scores_training else call.X_train
        train(model, X_train, call.y_train, call.params, procedure.validation_fraction)
        fitted, model = time.perf_counter(), rule.deployed(model)
        if purpose == "model":
            output = rowwise_output(rule.output, model, call.X_test)
        else:
            if procedure.scorer and math.isnan(merit := procedure.scorer(model, deepcopy(call.X_test), call.y_test)):
                raise InputError("rank_by gave NaN.")
            output = rule.output(model, call.X_test)
        if procedure.scores_training:
            train_output = rule.output(model, call.X_train)
    except Exception as error:
        if procedure.raising:
            raise
        reason = f"{type(error).__name__}: {error}"
        return call.place, Fit(size, time.perf_counter() - start, error=reason, fitted=fitted is not None)
    kept = model if purpose == "model" else None
    return call.place, Fit(size, fitted - start, time.perf_counter() - fitted, kept, output, merit, train_output)
