"""A model search whose score is a guarantee."""

import warnings
from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit
from sklearn.utils import Tags, get_tags

from riskcert.certificate import Call, Certificate, Finding
from riskcert.checks import Indices, flag, number, one_of, whole
from riskcert.data.alignment import refuse_other_order
from riskcert.data.copies import Copies, Hashes, shared_copies
from riskcert.data.groups import label_codes
from riskcert.data.seeds import RandomState, resolve_seed
from riskcert.data.split import Split
from riskcert.errors import InputError
from riskcert.estimators.base import CertifiedEstimator
from riskcert.estimators.columns import describe_columns
from riskcert.estimators.decisions import ThresholdDecision, Wrapper, passed_on, sample_predictions
from riskcert.estimators.describing import model_content, model_facts, model_notes, search_facts
from riskcert.estimators.diagnosing import diagnose_pick
from riskcert.estimators.enclosing import start_call
from riskcert.estimators.entering import (
    OPTIONS,
    FreshTally,
    Scorer,
    check_same_data,
    fresh_tallies,
    request_for,
    settings_of,
    with_thresholds,
)
from riskcert.estimators.leaks import FROZEN_WARNING, ROW_BY_ROW, frozen_assumptions, refuse_overlap, shared_warnings
from riskcert.estimators.outputs import OutputRule
from riskcert.estimators.ranking import checked_scorer, effective_share
from riskcert.estimators.rows import LabelledRows, sliceable, take
from riskcert.estimators.search.cache import FitCache, remembered_seed
from riskcert.estimators.search.candidates import configured, describe, expand, seeded
from riskcert.estimators.search.finalists import Finalists, findings_of
from riskcert.estimators.search.fits import Fitter, Procedure
from riskcert.estimators.search.results import report_heats, report_rows, tabulate
from riskcert.estimators.search.strategies import Finalist, Race, Shortlist, subsample
from riskcert.estimators.search.training import TRAINING_ONLY, FitParams, train
from riskcert.estimators.search.tuning import Tuner
from riskcert.estimators.slices import counted_by, plain_by, with_labels, without_frames
from riskcert.progress import Progress
from riskcert.report import Content
from riskcert.scores import Rows
from riskcert.scores.criteria import Criteria
from riskcert.scores.options import is_certifiable
from riskcert.selection.chooser import choose
from riskcert.selection.contest import Request
from riskcert.selection.output_contest import Entrant
from riskcert.store.atomic import PathLike

# The random pick's part of the failure probability. Among a few leaders it is a by-product.
_GIBBS_FRACTION = {"race": 0.05, "subsample": 0.5}
_FRESH_HOLDOUT = "The hold-out rows are new: none of them helped to train or tune a model."
_TUNED = "The threshold was tuned by cross-validation on the training rows, so it costs the guarantee nothing."
_NOT_TUNED = (
    "The threshold could not be tuned, so the model keeps its usual one: folds of its training rows lack a class, or "
    "could not be fitted. Give more rows of the rarer class."
)


class _SearchRows(NamedTuple):
    """What `fit` got, checked, and without copies of rows. `held` is the hold-out, if there is one."""

    data: LabelledRows
    held: LabelledRows | None
    params: FitParams
    by: Any
    copies: Copies
    doubts: list[str]

    @property
    def labels(self) -> NDArray[Any]:
        return np.unique(self.data.y if self.held is None else np.concatenate([self.data.y, self.held.y]))


class CertifiedSearch(Wrapper, CertifiedEstimator, MetaEstimatorMixin, BaseEstimator):
    """A replacement for `GridSearchCV` whose `best_score_` is a guarantee.

    Parameters
    ----------
    estimator : a scikit-learn classifier or regressor. Put all preprocessing inside it, in a pipeline.
    param_grid : a dict of lists, or a list of such dicts. With `n_iter`, values may be distributions.
    n_iter : how many settings to draw from `param_grid`. By default every point is tried.
    scoring : what is certified: "accuracy", "balanced_accuracy", "precision", "recall", "f1", "f1_macro", "roc_auc",
        "neg_brier_score", "neg_log_loss", "neg_mean_absolute_error", "neg_mean_squared_error" or
        "neg_root_mean_squared_error"; or a list or dict of them, of which the first is the headline. By default a
        classifier's error rate, and a regressor's absolute error.
    rank_by : any scikit-learn scorer or its name, by which to rank the candidates. By default the headline ranks them.
    loss : instead of `scoring`, a function(y_true, y_pred) that gives each example a loss from 0 to `error_scale`.
    response_method : "predict_proba" gives `loss` probabilities in place of `y_pred`: a column for each sorted class.
    costs : instead of `scoring`, {true class: {predicted class: cost}}, in which other mistakes cost 1, or a matrix
        over the sorted classes. A model that has probabilities then predicts the class of least expected cost.
    error_scale : where a regressor's error, or a row's log loss, is clipped. For `loss`, its largest value (default 1).
    per_class : also certify the error rate on each class.
    by : also certify the score for each value of these columns of X, or on {name: function(X) giving a mask}; with
        `per_class` or a threshold, each class's rate there too. For labels that are not in X, see `fit`.
    positive_class : the class that precision, recall and misses refer to. By default 1, if the other is 0 or -1.
    max_miss_rate, max_false_positive_rate, min_precision : at most one, which the decision threshold is chosen to meet,
        certifiably. Under the last two, `scoring` is "recall" by default.
    limit_each_slice : whether that limit must hold in every slice of `by` too.
    tune_threshold : whether to tune the decision threshold for "f1" or "balanced_accuracy" on two classes. It is found
        by cross-validation on a model's training rows, which takes five more fits and none of the confidence.
    real_repeats : whether equal rows are separate cases. Otherwise, copies beyond chance count once.
    confidence_level : the probability with which all certificates of a fit hold together.
    strategy : "race" ranks the candidates on the prior rows and certifies a few leaders on the rest. "subsample" fits
        many small models and scores each on all the rows that it did not see.
    prior_fraction : the share of rows, or groups, that a model trains on. By default the race chooses it from the
        learning curve, and a subsample is a quarter.
    n_models : how many models meet certifying rows. By default the race decides, and "subsample" fits 100, or one for
        each candidate if that is more.
    cv : folds or a splitter with which to rank every candidate on the prior rows, instead of the quicker race.
        With a holdout, a splitter gets the rows in their given order, so it may be a `TimeSeriesSplit`.
    refit : True, or the name of the headline among several scores. No model is ever refitted on certifying rows.
    validation_fraction : the share of its training rows on which XGBoost, LightGBM or CatBoost stops early.
    return_train_score : also give `mean_train_score` in `cv_results_`.
    error_score : the score shown for a candidate that fails, which cannot win whatever this is; or "raise".
    cache : a folder for finished fits, from which an interrupted search resumes. It holds pickles: keep it private.
    n_jobs, pre_dispatch : how many fits run at once, and are queued, through joblib; its backend may be Dask.
    verbose : 1 names each stage on standard error, and 2 each fit.
    progress : whether to show a bar with the time left. By default, only on a terminal.
    random_state : fixes the split, the draws from `param_grid` and every `random_state` that the estimator lacks.

    Attributes
    ----------
    best_estimator_, best_params_, best_index_ : the certified model, its settings and its row of `cv_results_`.
    best_score_ : the certified score, higher being better: a rate such as accuracy, or minus a loss.
    observed_score_ : the score measured on the certifying rows, which the choice may flatter.
    certificate_ : covers `predict`.
    gibbs_certificate_ : covers `sample_predict`.
    certificates_ : these two, then those of the limit, the classes, any other scores and the slices.
    cv_results_ : equal-length columns, with a row for each candidate.
    posterior_ : each candidate's weight in the random pick.
    estimators_, weights_ : the models that `sample_predict` draws from, and their weights.
    prior_fraction_ : the share of rows that trained the best model; 1 with a holdout.
    threshold_ : under a limit or `tune_threshold`, the least score at which the positive class is predicted; or None.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> search = CertifiedSearch(DecisionTreeClassifier(), {"max_depth": [1, 3, 5]}, random_state=0)
    >>> search.fit(*load_breast_cancer(return_X_y=True)).best_score_ > 0.8
    True
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        n_iter: int | None = None,
        scoring: Any = None,
        rank_by: Any = None,
        loss: Any = None,
        response_method: str = "predict",
        costs: Any = None,
        error_scale: float | None = None,
        per_class: bool = False,
        by: Any = None,
        positive_class: Any = None,
        max_miss_rate: float | None = None,
        max_false_positive_rate: float | None = None,
        min_precision: float | None = None,
        limit_each_slice: bool = False,
        tune_threshold: bool = False,
        real_repeats: bool = False,
        confidence_level: float = 0.95,
        strategy: str = "race",
        prior_fraction: float | None = None,
        n_models: int | None = None,
        cv: Any = None,
        refit: bool | str = True,
        validation_fraction: float = 0.1,
        return_train_score: bool = False,
        error_score: Any = np.nan,
        cache: PathLike | None = None,
        n_jobs: int | None = None,
        pre_dispatch: int | str = "2*n_jobs",
        verbose: int = 0,
        progress: bool | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.n_iter = n_iter
        self.scoring = scoring
        self.rank_by = rank_by
        self.loss = loss
        self.response_method = response_method
        self.costs = costs
        self.error_scale = error_scale
        self.per_class = per_class
        self.by = by
        self.positive_class = positive_class
        self.max_miss_rate = max_miss_rate
        self.max_false_positive_rate = max_false_positive_rate
        self.min_precision = min_precision
        self.limit_each_slice = limit_each_slice
        self.tune_threshold = tune_threshold
        self.real_repeats = real_repeats
        self.confidence_level = confidence_level
        self.strategy = strategy
        self.prior_fraction = prior_fraction
        self.n_models = n_models
        self.cv = cv
        self.refit = refit
        self.validation_fraction = validation_fraction
        self.return_train_score = return_train_score
        self.error_score = error_score
        self.cache = cache
        self.n_jobs = n_jobs
        self.pre_dispatch = pre_dispatch
        self.verbose = verbose
        self.progress = progress
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, *, holdout: Any = None, by: Any = None, **params: Any) -> Self:
        """Search, choose and certify.

        Parameters
        ----------
        X : an array, a sparse matrix, a pandas or polars frame, or a list. The estimator gets rows of it, unconverted.
        y : a class or a number for each row.
        groups : a label for each row, if rows with one label are not independent. The group is then the unit.
        holdout : (X, y) or (X, y, groups), other rows to certify on. All of `X` then ranks and trains.
        by : in place of the option `by`, labels that are not in `X`: one for each row, a frame, or {name: labels}.
            With a holdout, they are the holdout's.
        params : parameters for the estimator's `fit`, such as `sample_weight`. Of those with an entry for each row, a
            model gets only the entries of the rows that it trains on. A validation set of your own is refused.
        """
        # A fit that fails must not leave an earlier one's scores behind.
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        call = start_call(self.confidence_level)
        self._check_options(with_holdout=holdout is not None)
        scoring, scorer = self._scoring_and_scorer()
        rows = self._rows(X, y, groups, holdout, self.by if by is None else by, params)
        self._options = {name: getattr(self, name) for name in OPTIONS} | {"scoring": scoring, "by": rows.by}
        self._labels, self._columns = rows.labels if is_classifier(self.estimator) else None, describe_columns(X)
        # A wrong name among the slices should not wait until the fits are done.
        has_prior_rows = self.strategy == "race" and rows.held is None
        criteria = self._request(rows.held or rows.data, call, np.arange(1) if has_prior_rows else None).criteria

        resuming = self.cache is not None and self.random_state is None
        seed = remembered_seed(self.cache) if resuming else resolve_seed(self.random_state)
        settings, estimator = expand(self.param_grid, self.n_iter, seed), seeded(self.estimator, seed)
        values = {id(value): value for point in settings for value in point.values()}.values()
        frozen = frozen_assumptions(estimator, *values, given=rows.params.fixed.values())
        raising = self.error_score == "raise"
        procedure = Procedure(
            seed, OutputRule.of(criteria), scorer, self.validation_fraction, raising, self.return_train_score
        )
        fitter, shortlist = self._search(estimator, settings, criteria, procedure, rows)
        fitter.warn_of_failures()

        assumptions = [] if rows.held is None else [_FRESH_HOLDOUT]
        assumptions += frozen
        if rows.params.together:
            assumptions.append(TRAINING_ONLY)
        self._conclude(call, fitter, shortlist, (*assumptions, ROW_BY_ROW), rows.copies)
        doubts = [*rows.doubts, FROZEN_WARNING] if frozen else rows.doubts
        n_trained = int(self.cv_results_["n_train_rows"][self.best_index_])
        own = search_facts(self.certificate_, n_trained, self._diagnostics.tested, groups)
        self._facts = model_facts(self.best_estimator_, X, y, self.certificate_, doubts, own)
        return self

    def _rows(self, X: Any, y: Any, groups: Any, holdout: Any, by: Any, params: dict[str, Any]) -> _SearchRows:
        classifier = is_classifier(self.estimator)
        data = LabelledRows.checked(X, y, groups, classes=classifier)
        held = None if holdout is None else _checked_holdout(holdout, groups, data, classes=classifier)
        given = FitParams.checked(params, self.estimator, len(data))
        refuse_other_order(*(holdout[:2] if isinstance(holdout, tuple | list) else (X, y)), by=by)
        self._known_rows = _row_hashes(data, held)
        copies = (held or data).copies(real_repeats=self.real_repeats)
        kept, doubts = (copies.kept, []) if held is None else self._training_rows(data, held)
        if len(kept) < len(data):
            given = given.on(kept)
        slicing = plain_by(counted_by(by, copies), len(copies.kept))
        return _SearchRows(data.only(kept), held and held.only(copies.kept), given, slicing, copies, doubts)

    def _search(
        self, estimator: Any, settings: Any, criteria: Criteria, procedure: Procedure, rows: _SearchRows
    ) -> tuple[Fitter, Shortlist]:
        data, held, seed = rows.data, rows.held, procedure.seed
        tuner = Tuner.checked(criteria) if self.tune_threshold else None
        if tuner is not None:
            procedure = procedure._replace(rule=tuner.asking_for_scores(procedure.rule))
        context = (estimator, procedure._replace(raising=False), rows.params, data.X, data.y, held and held.X)
        cache = None if self.cache is None else FitCache(self.cache, context)
        parallel = {"n_jobs": self.n_jobs, "pre_dispatch": self.pre_dispatch}
        with Progress("Searching", shown=self.progress) as bar:
            fitter = Fitter(
                estimator,
                settings,
                criteria,
                procedure,
                rows.params,
                data,
                held,
                parallel,
                self.verbose,
                bar,
                cache,
                tuner,
            )
            if self.strategy == "race":
                race = Race(fitter.run, data, settings, seed, self.n_models, partial(effective_share, criteria))
                by_class = self._labels is not None and not criteria.score.is_plain_mean
                shortlist = race.shortlist(held, self.prior_fraction, self.cv, by_class=by_class)
            else:
                shortlist = subsample(fitter.run, data, len(settings), seed, self.prior_fraction, self.n_models)
            if not shortlist.finalists:
                raise fitter.all_failed()
        return fitter, shortlist

    def _training_rows(self, data: LabelledRows, held: LabelledRows) -> tuple[Indices, list[str]]:
        """The rows that may train beside a hold-out, and a warning if some may not."""
        if self.real_repeats:
            return np.arange(len(data)), []
        kept, n_shared = shared_copies(data.cells(), held.cells(like=data.X))
        doubts = shared_warnings(n_shared, len(held), "X", "the holdout")
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=4)
        return kept, doubts

    def _scoring_and_scorer(self) -> tuple[Any, Any]:
        """What is certified, the headline first; and the scorer that ranks, if it is another."""
        scoring, rank_by = self.scoring, self.rank_by
        if isinstance(self.refit, str) and self.refit != scoring:
            listed = sorted(scoring, key=str) if isinstance(scoring, set) else np.ravel(scoring).tolist()
            named = scoring if isinstance(scoring, Mapping) else {n: n for n in listed if isinstance(n, str)}
            if (chosen := named.get(self.refit)) is None:
                raise InputError(
                    f"refit names the score that chooses, but scoring has no {self.refit!r}. Add it there."
                )
            scoring = [each for name, each in named.items() if name != self.refit]
            if is_certifiable(chosen, self.error_scale) or not scoring:
                scoring.insert(0, chosen)
            elif rank_by is None:
                rank_by = chosen
        if rank_by is not None and self.strategy == "subsample":
            raise InputError("strategy='subsample' does not rank the candidates. Leave out rank_by, or use the race.")
        return scoring, checked_scorer(rank_by)

    def _check_options(self, *, with_holdout: bool) -> None:
        """Refuses what it can before a fit is spent on it."""
        _check_estimator(self.estimator)
        if self.refit is not True and not isinstance(self.refit, str):
            raise InputError(
                f"refit={self.refit!r} is not supported: best_estimator_ is the very model that was certified. Leave "
                "refit out. rank_by chooses by another score; uncertified_refit(X, y) fits on all rows, uncertified."
            )
        flag("return_train_score", self.return_train_score)
        flag("tune_threshold", self.tune_threshold)
        number("validation_fraction", self.validation_fraction, 0, 1, strict=True)
        if not (isinstance(self.error_score, Real) or self.error_score == "raise"):
            raise InputError(f"error_score must be 'raise' or a number, such as numpy.nan; got {self.error_score!r}.")
        if not isinstance(self.verbose, Integral):
            raise InputError(f"verbose must be 0, 1 or 2; got {self.verbose!r}.")
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise InputError(f"n_jobs must be None or a whole number other than 0, such as -1; got {self.n_jobs!r}.")
        if self.n_models is not None:
            whole("n_models", self.n_models)
        if self.prior_fraction is not None:
            number("prior_fraction", self.prior_fraction, 0, 1, strict=True)
            if with_holdout:
                raise InputError("With a holdout, all of X trains and the holdout certifies. Leave out prior_fraction.")
        if one_of("strategy", self.strategy, _GIBBS_FRACTION) == "subsample" and (self.cv is not None or with_holdout):
            raise InputError("strategy='subsample' draws its own rows for each model. Leave out cv and holdout.")
        _check_cv(self.cv, with_holdout=with_holdout)

    def _criteria(self) -> Criteria:
        return Criteria.checked(settings_of(self._options), self._labels)

    def _request(
        self, data: LabelledRows, call: Call, naming_rows: Indices | None, by: Any = None, **more: Any
    ) -> Request:
        options = with_labels(self._options, by, len(data))
        return request_for(
            options, self._labels, data, call, kind="search", payment="learnt prior", naming_rows=naming_rows, **more
        )

    def _conclude(
        self, call: Call, fitter: Fitter, shortlist: Shortlist, assumptions: tuple[str, ...], copies: Copies
    ) -> None:
        """Let the chooser pick among the finalists, and keep what it found."""
        finalists, split, data = shortlist.finalists, shortlist.finalists[0].split, fitter.held or fitter.data
        evidence = {"strategy": self.strategy, "seed": fitter.procedure.seed, "holdout": fitter.held is not None}
        request = self._request(
            data,
            call,
            _naming_rows(split, self.strategy),
            assumptions=(*split.assumptions, *assumptions),
            n_candidates=len(fitter.settings),
            evidence=evidence | {"data_sha256": data.sha256()},
        )
        has_random_pick = shortlist.contested and request.criteria.score.is_plain_mean
        self._gibbs_fraction = _GIBBS_FRACTION[self.strategy] if has_random_pick else 0.0
        contest = Finalists(request, _entrants(fitter, shortlist, data), self._gibbs_fraction)
        answers = choose(contest)
        certificates = [call.issue(copies.stated(finding)) for finding in findings_of(answers)]

        finals, pick = contest.standings(answers.picks), answers.picks[0].position or 0
        models, weights = with_thresholds(contest, [each.fit.model for each in finalists]), answers.picks[-1].weights
        kept = [place for place, weight in enumerate(weights) if weight or place == pick]
        self.estimators_, self.weights_ = [models[place] for place in kept], weights[kept]
        self._pick = kept.index(pick)
        self._entries = [{"seed": finalists[i].split.seed, "log_prior": finalists[i].log_prior} for i in kept]
        self.best_estimator_, self.best_index_ = models[pick], finalists[pick].candidate
        self.best_params_ = fitter.settings[self.best_index_]
        self.best_score_ = float(request.criteria.score.signed(certificates[0].bound))
        self.observed_score_ = float(request.criteria.score.signed(finals.observed[pick]))
        self.prior_fraction_ = split.prior_fraction or 1.0
        self.threshold_ = certificates[0].evidence.get("threshold")
        self.cv_results_, self._losses = tabulate(fitter, shortlist, finals, self.error_score)
        self.posterior_ = self.cv_results_["posterior"]
        self._notes = (  # `TableModel` leaves out the first
            f"The best model has {describe(self.best_params_)}. It was fitted on {finalists[pick].fit.n_train_rows:,} "
            "rows; fitting it again on more would void its certificate.",
            *model_notes(self.best_estimator_, contest, pick, certificates),
            *_tuning_notes(fitter, finalists[pick]),
            *([f"Fits of {len(fitter.errors):,} candidate(s) failed; cv_results_ says why."] if fitter.errors else []),
        )
        self._diagnostics = diagnose_pick(self.best_estimator_, contest, pick, data)
        self._keep_certificates(*certificates)

    @property
    def _inner(self) -> Any:
        self._certificates()
        return self.best_estimator_

    def predict(self, X: Any) -> Any:
        """The best model's predictions, which `certificate_` covers."""
        return self._inner.predict(X)

    score_samples = passed_on("score_samples")
    transform = passed_on("transform")
    inverse_transform = passed_on("inverse_transform")

    def sample_predict(self, X: Any, random_state: RandomState = None) -> NDArray[Any]:
        """Predict each row with its own draw from `estimators_`, which `gibbs_certificate_` covers."""
        self._certificates()
        return sample_predictions(self.estimators_, self.weights_, X, random_state)

    def score(self, X: Any, y: Any) -> float:
        """The best model's observed score on these rows, on the scale of `best_score_`."""
        model, criteria = self._inner, self._criteria()
        data, score = LabelledRows.checked(X, y, None, classes=self._labels is not None), criteria.score
        output = OutputRule.of(criteria).output(model, X, score.needs)
        return float(score.signed(score.observed(Rows(data.y, output))))

    def uncertified_refit(self, X: Any, y: Any, **params: Any) -> Any:
        """A new model with `best_params_`, fitted on all these rows. No certificate covers it."""
        seed = self._certificates()[0].evidence["seed"]
        if self.threshold_ is not None:
            raise InputError("The threshold belongs to the certified model's scores, and would not suit a refit.")
        model, targets = configured(seeded(self.estimator, seed), self.best_params_, seed), np.asarray(y)
        rows = Split.draw(len(targets), prior_fraction=0, random_state=seed).certifying_rows
        given = FitParams.checked(params, model, len(rows)).on(rows)
        train(model, take(sliceable(X), rows), targets[rows], given, self.validation_fraction)
        return OutputRule.of(self._criteria()).deployed(model)

    def _content(self, *, detailed: bool) -> Content:
        certificates = self._certificates()
        # Only the subsample strategy is about the random pick. Without a share, its certificate repeats the first.
        is_random_pick_asked = self._gibbs_fraction == _GIBBS_FRACTION["subsample"]
        unasked = () if is_random_pick_asked else certificates[1:2]
        candidates = report_rows(self.cv_results_, self._losses, self.best_index_)
        heats = report_heats(self.cv_results_, self._losses)
        content = Content(
            "Certified search",
            certificates,
            self._notes,
            (),
            candidates,
            unasked=unasked,
            facts=self._facts,
            heats=heats,
        )
        return model_content(content, self._diagnostics)

    def _recount(self, X: Any, y: Any, groups: Any = None, by: Any = None) -> tuple[Finding, ...]:
        """After a fit with a holdout, this takes the holdout."""
        data = LabelledRows.checked(X, y, groups, classes=self._labels is not None)
        copies = data.recorded_copies(self._certificates()[0])
        data = data.only(copies.kept)
        split = self._redraw_split(len(data), data.groups)
        check_same_data(self.certificate_, data)
        request = self._request(
            data,
            Call.of(self.certificates_),
            _naming_rows(split, self.certificate_.evidence["strategy"]),
            counted_by(by, copies),
            questions={"pick": self._pick},
            n_candidates=len(self.posterior_),
        )
        scorer, needs = Scorer(data, request.criteria), request.criteria.needs

        def scored_again(model: Any, entry: dict[str, Any]) -> Entrant:
            fraction, seed = split.prior_fraction, entry["seed"]
            own = Split.draw(len(data), prior_fraction=fraction, groups=data.groups, random_state=seed)
            return scorer.deployed_entrant(model, own.certifying_rows, entry["log_prior"])

        entrants = [scored_again(*each) for each in zip(self.estimators_, self._entries, strict=True)]
        best, certified = scored_again(self.best_estimator_, self._entries[self._pick]), entrants[self._pick]
        if best.threshold != certified.threshold or joblib.hash(best.output(needs)) != joblib.hash(
            certified.output(needs)
        ):
            raise InputError("best_estimator_ is not the model that was certified.")
        if request.criteria.limit is None:
            _check_threshold(self.best_estimator_, self.certificate_)
        if not self._gibbs_fraction and self.weights_[self._pick] != 1:
            raise InputError("The random pick's weights are not those that were certified.")
        answers = choose(Finalists(request, entrants, self._gibbs_fraction, self.weights_))
        return tuple(map(copies.stated, findings_of(answers)))

    def _fresh_tallies(self, rows: tuple[Any, Any, Any, Any]) -> list[FreshTally]:
        return fresh_tallies(self._inner, self._certificates(), self._options, self._labels, rows)

    def __getstate__(self) -> dict[str, Any]:
        return dict(super().__getstate__(), by=without_frames(self.by))

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        tags.estimator_type, tags.input_tags = inner.estimator_type, inner.input_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.target_tags.required = True
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        if tags.regressor_tags:
            tags.regressor_tags.poor_score = True  # its score is minus an error, and not R^2
        return tags


def _entrants(fitter: Fitter, shortlist: Shortlist, data: LabelledRows) -> list[Entrant]:
    scorer = Scorer(data, fitter.criteria)
    return [
        scorer.entrant(
            each.fit.model,
            each.split.certifying_rows,
            each.fit.output,
            subject="the best model",
            log_prior=each.log_prior,
            evidence=_evidence_of(each, fitter),
        )
        for each in shortlist.finalists
    ]


def _evidence_of(finalist: Finalist, fitter: Fitter) -> dict[str, Any]:
    evidence = {"split": finalist.split.evidence, "settings": describe(fitter.settings[finalist.candidate])}
    if fitter.tuner is not None:
        evidence["threshold"] = finalist.fit.model.threshold
    return evidence


def _tuning_notes(fitter: Fitter, pick: Finalist) -> list[str]:
    """It also warns if a threshold that was asked for could not be tuned."""
    if fitter.tuner is None:
        return []
    if pick.fit.tuned:
        return [_TUNED]
    warnings.warn(_NOT_TUNED, stacklevel=4)
    return [_NOT_TUNED]


def _check_threshold(model: Any, certificate: Certificate) -> None:
    """A slightly different threshold may give the same losses, so scoring the model again would not show it."""
    recorded = certificate.evidence.get("threshold")
    if recorded is not None and not (isinstance(model, ThresholdDecision) and model.threshold == recorded):
        raise InputError("best_estimator_ has another threshold than the one that was certified.")


def _naming_rows(split: Split, strategy: str) -> Indices | None:
    """Under a race without a holdout, some rows of the table certify no model."""
    return split.prior_rows if strategy == "race" and split.prior_fraction else None


def _check_estimator(estimator: Any) -> None:
    if isinstance(estimator, type) or not all(hasattr(estimator, name) for name in ("fit", "get_params")):
        raise InputError(f"estimator must be an instance of a scikit-learn estimator; got {estimator!r}.")
    if get_tags(estimator).input_tags.pairwise:
        raise InputError(
            "A precomputed kernel or distance matrix has columns for the certifying rows too. Give the estimator the "
            "features and a function for the kernel, or fit it yourself and use riskcert.certify."
        )


def _check_cv(cv: Any, *, with_holdout: bool) -> None:
    if isinstance(cv, TimeSeriesSplit) and not with_holdout:
        raise InputError(
            "cv=TimeSeriesSplit says that the rows depend on each other, and a certificate needs independent ones. "
            "Give later rows to certify on, as fit(holdout=...). Or, if separate series are independent, pass them as "
            "groups and leave out cv."
        )
    splitter = hasattr(cv, "get_n_splits") and not isinstance(cv, PredefinedSplit)
    if not (cv is None or splitter or (isinstance(cv, Integral) and int(cv) > 1)):
        raise InputError(
            "cv must be None, a number of folds (at least 2) or a splitter, since it divides only the prior rows; got "
            f"{type(cv).__name__ if not isinstance(cv, Real) else cv}. For a split of your own, use fit(holdout=...)."
        )


def _checked_holdout(holdout: Any, groups: Any, data: LabelledRows, *, classes: bool) -> LabelledRows:
    """The user's own certifying rows. Their overlap with the training rows is refused where it can be seen."""
    if isinstance(holdout, LabelledRows):  # from `riskcert fit`, which has compared the tables before encoding them
        return holdout
    if not isinstance(holdout, tuple | list) or len(holdout) not in (2, 3):
        raise InputError(f"holdout must be (X, y) or (X, y, groups); got {type(holdout).__name__}.")
    held_X, held_y, held_groups = (*holdout, None)[:3]
    if (groups is None) != (held_groups is None):
        raise InputError(
            "Give groups for both the training rows and the holdout, as holdout=(X, y, groups), or neither."
        )
    held = LabelledRows.checked(held_X, held_y, held_groups, classes=classes)
    if (data.y.dtype.kind in "OUS") != (held.y.dtype.kind in "OUS"):
        raise InputError(f"y has labels like {data.y[0]}, but the holdout like {held.y[0]}. Give both text or numbers.")
    if groups is not None:
        trained = set(label_codes(groups, len(data))[1])
        if both := [label for label in label_codes(held_groups, len(held))[1] if label in trained]:
            raise InputError(f"The group {both[0]!r} both trains and is held out. Keep each group on one side.")
    refuse_overlap(data.fingerprints(), held.fingerprints(like=data.X), "X", "the holdout")
    return held


def _row_hashes(data: LabelledRows, held: LabelledRows | None) -> Hashes:
    tables = [data] if held is None else [data, held]
    return np.concatenate([table.digests(like=data.X) for table in tables])
