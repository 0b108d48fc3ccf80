"""Certifying models that were fitted elsewhere, on rows that they have not seen."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert import priors
from riskcert.certificate import Call, Certificate, Finding
from riskcert.checks import Floats
from riskcert.data.alignment import refuse_other_order
from riskcert.data.copies import Hashes
from riskcert.data.entries import position_of
from riskcert.data.loss_table import LossTable
from riskcert.data.seeds import RandomState
from riskcert.errors import InputError
from riskcert.estimators.certifying import Certifier, Decision, ScoredModel, facts, fresh_tallies
from riskcert.estimators.columns import describe_columns
from riskcert.estimators.criteria import OPTIONS, Criteria
from riskcert.estimators.decisions import sample_predictions
from riskcert.estimators.leaks import ROW_BY_ROW, rowwise_output
from riskcert.estimators.losses import checked_scorer, scoring_names
from riskcert.estimators.rows import LabelledRows
from riskcert.estimators.slices import counted_by, plain_by, with_labels
from riskcert.priors.listed import ListedPrior
from riskcert.report import Candidates, Content, Result
from riskcert.report.view import margin_parts
from riskcert.selection import paired
from riskcert.selection.candidates import ScoredCandidates
from riskcert.selection.localising import DEFAULT_SEED
from riskcert.selection.notes import improvement_note, paid_note
from riskcert.selection.picks import candidate_bounds, find_picks
from riskcert.selection.scores import OF_NUMBERS, Labels, Tally
from riskcert.selection.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class CertifiedModels(Result):
    """The best of some fitted models, with its guarantee. All certificates hold together at the stated confidence.

    Attributes
    ----------
    best : the name of the pick, or its position if the models came as a list.
    best_estimator : that model; under a limit, a classifier that applies `threshold` to its scores.
    threshold : under a limit, the least score at which the positive class is predicted; otherwise None.
    certificate : covers `predict`.
    gibbs_certificate : covers `sample_predict`. For a single model, or a score like F1, it is `certificate`.
    improvement : the certificate against the `baseline`, if one was named. A positive `guarantee` means better.
    certificates : all of the call's: these two, then those of the limit, the classes and the slices.
    names, posterior : the models' names and their weights in the random pick.
    """

    best: Any
    best_estimator: Any
    threshold: float | None
    certificate: Certificate
    gibbs_certificate: Certificate
    certificates: tuple[Certificate, ...]
    names: Sequence[Any]
    posterior: Floats
    _models: Sequence[Any]
    _candidates: Candidates
    _notes: tuple[str, ...]
    # The first release saved none of these.
    improvement: Certificate | None = None
    _facts: tuple[tuple[str, str], ...] = ()
    _margin: tuple[tuple[str, float], ...] = ()
    _record: dict[str, Any] | None = None
    _columns: dict[str, Any] | None = None
    _known_rows: Hashes | None = None

    def predict(self, X: Any) -> Any:
        """The pick's predictions."""
        return self.best_estimator.predict(X)

    def sample_predict(self, X: Any, random_state: RandomState = None) -> NDArray[Any]:
        """Predict each row with its own draw from `posterior`."""
        return sample_predictions(self._models, self.posterior, X, random_state)

    classes_ = property(lambda self: self.best_estimator.classes_)
    feature_names_in_ = property(lambda self: self.best_estimator.feature_names_in_)

    def __getstate__(self) -> dict[str, Any]:
        """The user's own functions are left out, since they may not survive pickling."""
        options = self._record["options"] if self._record else {}
        by = options.get("by")
        own_code = any(map(callable, [*options.values(), *(by.values() if isinstance(by, Mapping) else ())]))
        return vars(self) | ({"_record": None} if own_code else {})

    def _recorded(self) -> dict[str, Any]:
        if self._record is None:
            raise InputError(
                "This result was saved without the options that it was scored by: by riskcert 0.1.0, or with a "
                "function of your own. Verify it without the data, or call certify again."
            )
        return self._record

    _options = property(lambda self: self._recorded()["options"])
    _labels = property(lambda self: self._recorded()["labels"])

    def _recount(self, X: Any, y: Any, groups: Any = None, by: Any = None) -> tuple[Finding, ...]:
        record, pick = self._recorded(), self._candidates.pick or 0
        data, size = LabelledRows.checked(X, y, groups, classes=self._labels is not None), len(self.names)
        copies = data.recorded_copies(self.certificate)
        data = data.only(copies.kept)
        criteria = Criteria.checked(with_labels(self._options, counted_by(by, copies), len(data)), self._labels)
        call = Call.of(self.certificates)
        certifier = Certifier(criteria, data, call, spare=record["baseline"] is not None)
        certifier.check_same_data(self.certificate)
        stated = None if record["log_prior"] is None else priors.from_log_weights(record["log_prior"])
        masses = ListedPrior(stated, range(size), record["size"], named=record["size"])
        scored = {}
        for place in np.flatnonzero(~np.isnan(self._candidates.observed)).tolist():
            model = self.best_estimator if place == pick else self._models[place]
            scored[place] = certifier.rescored(model, float(masses.log_mass(place)), np.arange(len(data)))
        decision, findings = _findings(certifier, scored, self.names, masses, record["baseline"], pick=pick)
        if not np.allclose(self.posterior[list(scored)], decision.posterior, atol=1e-6):
            raise InputError("These rows give the random pick other weights than the model's.")
        return tuple(map(copies.stated, findings))

    def _fresh_tallies(self, rows: tuple[Any, Any, Any, Any]) -> list[Tally | None]:
        return fresh_tallies(self.best_estimator, self.certificates, self._options, self._labels, rows)

    def _certificates(self) -> tuple[Certificate, ...]:
        return self.certificates

    def _content(self, *, detailed: bool) -> Content:
        candidates, margin = self._candidates if len(self.names) > 1 else None, self._margin
        margin = margin or margin_parts(self.certificate)
        return Content("Fitted models", self.certificates, self._notes, margin, candidates, facts=self._facts)


def certify(
    models: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    prior: Any = None,
    candidates_tried: int | None = None,
    baseline: Any = None,
    scoring: Any = None,
    rank_by: Any = None,
    loss: Any = None,
    costs: Any = None,
    error_scale: float | None = None,
    per_class: bool = False,
    by: Any = None,
    positive_class: Any = None,
    max_miss_rate: float | None = None,
    max_false_positive_rate: float | None = None,
    min_precision: float | None = None,
    limit_each_slice: bool = False,
    real_repeats: bool = False,
    confidence_level: float = 0.95,
) -> CertifiedModels:
    """Choose among fitted models and certify the choice, on rows that played no part in training or tuning them.

    Parameters
    ----------
    models : anything with `predict`: one model, a list, or a dict from names. Nothing is fitted or changed.
    X, y : fresh rows and their targets. The models get `X` unconverted.
    groups : a label for each row, if rows with one label are not independent. The group is then the unit.
    prior : weights fixed before seeing these rows, as in `riskcert.select`. By default all are equal.
    candidates_tried : how many models were scored on these rows, if some are not in `models`. It pays only for
        models that were all made before any was scored here.
    baseline : one of the models, named in advance, over which the pick's improvement is certified.
    scoring, rank_by, loss, costs, error_scale, per_class, positive_class : as in `CertifiedSearch`, except that
        `costs` only weigh the models' own predictions.
    by : columns of X, a label for each row, a frame of labels, or {name: labels, or a function(X) giving a mask}.
    max_miss_rate, max_false_positive_rate, min_precision, limit_each_slice : as in `CertifiedSearch`.
    real_repeats : whether equal rows are separate cases. Otherwise, copies beyond chance count once.
    confidence_level : the probability with which all the certificates hold together.

    Returns
    -------
    CertifiedModels

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.model_selection import train_test_split
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, X_fresh, y, y_fresh = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
    >>> certify(GaussianNB().fit(X, y), X_fresh, y_fresh).certificate.bound < 0.15
    True
    """
    names, listed = _named(models)
    classifying = _are_classifiers(listed, y, scoring, loss, error_scale)
    table = LabelledRows.checked(X, y, groups, classes=classifying)
    refuse_other_order(X, y, by=by)
    copies = table.copies(real_repeats=real_repeats)
    data = table.only(copies.kept)
    slicing = plain_by(counted_by(by, copies), len(data))
    limits = (max_miss_rate, max_false_positive_rate, min_precision, limit_each_slice)
    given = (scoring, loss, costs, error_scale, per_class, slicing, positive_class, *limits)
    options, labels = dict(zip(OPTIONS, given, strict=True)), _classes(data.y, listed) if classifying else None
    criteria, call = Criteria.checked(options, labels, grouped=groups is not None), Call(confidence_level)
    masses, scorer = ListedPrior(prior, names, candidates_tried), checked_scorer(rank_by)
    rival = None if baseline is None else position_of(baseline, names, "baseline")
    if rival is not None and (criteria.limit or not criteria.score.is_mean or len(names) < 2):
        raise InputError(
            "baseline names one of several models, and needs a score that is a mean over the same rows for all: "
            "accuracy, costs, the Brier score, an absolute or squared error, or your own loss; without a threshold."
        )
    certifier = Certifier(criteria, data, call, spare=rival is not None)

    rows, scored, failures = np.arange(len(data)), {}, []
    for place, (name, model, log_prior) in enumerate(zip(names, listed, masses.log_mass(), strict=True)):
        subject = _subject(name, len(names))
        criteria.require_methods(model, subject)
        if log_prior == -np.inf and place != rival:
            continue
        try:
            output = rowwise_output(criteria.output, model, data.X)
        except Exception as error:  # it keeps its prior mass, and cannot be picked
            failures.append(f"{subject} failed, and cannot be picked. {type(error).__name__}: {error}")
            continue
        if classifying and loss is None and criteria.needs == "predictions":
            _require_labels(output, data.y, f"{subject} predicts")
        subject += " with its threshold" if criteria.limit else ""
        scored[place] = ScoredModel(model, float(log_prior), rows, {criteria.needs: output}, subject)
    if not scored or (rival is not None and (rival not in scored or len(scored) < 2)):
        raise InputError(f"No {'comparison' if scored else 'model'} could be scored on X.\n" + "\n".join(failures))
    if failures:
        warnings.warn("\n".join(failures), stacklevel=2)

    places, favourite = list(scored), None
    if criteria.needs == "predictions" and groups is None and len(scored) == len(names):
        totals = [np.sum(criteria.score.function(data.y, each.outputs["predictions"])) for each in scored.values()]
        masses.refuse_reused_pilot(len(data), np.array(totals))
    if scorer:
        usable = [
            place for place in places if scored[place].log_prior > -np.inf and certifier.with_threshold(scored[place])
        ]
        favourite = max(
            usable, key=lambda place: np.nan_to_num(scorer(listed[place], data.X, data.y), nan=-np.inf), default=None
        )
    evidence = {"n_rows": len(data), "data_sha256": data.sha256(), **masses.evidence}
    common = {"assumptions": (*masses.assumptions, *masses.counting_assumptions, ROW_BY_ROW), "evidence": evidence}
    decision, findings = _findings(certifier, scored, names, masses, rival, pick=favourite, **common)
    certificates, pick = tuple(map(call.issue, map(copies.stated, findings))), places[decision.pick]
    (observed, bounds), posterior = np.full((2, len(names)), np.nan), np.zeros(len(names))
    observed[places], bounds[places], posterior[places] = decision.observed, decision.bounds, decision.posterior
    for place, each in zip(places, decision.models, strict=True):
        listed[place] = each.model
    improvement, notes = None if rival is None else certificates[-1], certifier.notes(decision, certificates)
    if (localised := decision.localised) and len(names) > 1 and not certificates[0].vacuous:
        notes.insert(0, paid_note(localised.paid_for, len(names)))
    log_masses = None if masses.stated is None else np.array(masses.log_mass())
    return CertifiedModels(
        best=names[pick],
        best_estimator=listed[pick],
        threshold=certificates[0].evidence.get("threshold"),
        certificate=certificates[0],
        gibbs_certificate=certificates[1 if decision.random else 0],
        certificates=certificates,
        names=names,
        posterior=posterior,
        improvement=improvement,
        _models=listed,
        _candidates=Candidates(names, observed, bounds, posterior, pick),
        _notes=(*([improvement_note(improvement)] if improvement else []), *notes, *failures),
        _record={"options": options, "labels": labels, "log_prior": log_masses, "size": masses.size, "baseline": rival},
        _columns=describe_columns(X),
        _known_rows=table.digests(),
        _facts=facts(listed[pick], X, y, certificates[0], failures),
        _margin=margin_parts(certificates[0], localised.unshared if localised else None),
    )


def _subject(name: Any, n_models: int) -> str:
    return name if isinstance(name, str) else "the model" if n_models == 1 else f"model {name}"


def _findings(
    certifier: Certifier,
    scored: Mapping[int, ScoredModel],
    names: Sequence[Any],
    masses: ListedPrior,
    baseline: int | None,
    *,
    pick: int | None,
    **common: Any,
) -> tuple[Decision, list[Finding]]:
    """`scored`, `baseline` and `pick` go by position among the `names`. Without a `pick`, the best bound decides."""
    criteria, call, data, places = certifier.criteria, certifier.call, certifier.data, list(scored)
    score, models = criteria.score, list(scored.values())
    if criteria.limit or not score.is_mean:
        share = 1 - call.recipe.single_share if len(names) > 1 and score.is_mean else 0
        decision = certifier.decide(models, share, pick=None if pick is None else places.index(pick))
    else:
        columns = [score.draws(data.y, model.outputs[score.needs], data.groups) for model in models]
        # A model without results counts as flawless among the rivals, which can only raise the others' bounds.
        losses = np.zeros((len(columns[0]), len(names)), order="F")
        losses[:, places] = np.column_stack(columns)
        table = replace(LossTable.of(losses), binary=score.binary and data.groups is None)
        decision = _as_select_does(table, masses, scored, certifier, pick)
    single, drawn, *others = certifier.findings(decision, n_candidates=masses.size, **common)
    if baseline is not None:
        improvement = paired.improvement(
            call,
            certifier.fraction,
            replace(table, names=[_subject(name, len(names)) for name in names]),
            single,
            pick=places[decision.pick],
            baseline=baseline,
            log_prior=np.where(np.isin(np.arange(len(names)), places), masses.log_mass(), -np.inf),
            seed=DEFAULT_SEED,
            evidence=single.evidence,
        )
        others.append(improvement)
    return decision, [single, *([drawn] if decision.random else []), *others]


def _as_select_does(
    table: LossTable, masses: ListedPrior, scored: Mapping[int, ScoredModel], certifier: Certifier, pick: int | None
) -> Decision:
    call, places = certifier.call, list(scored)
    method = "occam" if len(table.names) == 1 < masses.size else "auto"  # a lone model is no random pick
    settings = Settings(call.confidence_level, method, pick=pick, seed=DEFAULT_SEED)
    candidates, random = ScoredCandidates(table, masses), None
    failed = ~np.isin(np.arange(len(table.names)), places) & (masses.log_mass() > -np.inf)
    if failed.any():
        # The data may decide that a model fails, so that must not change the rule that bounds the single pick.
        usable = ScoredCandidates(replace(table, counts=table.n * ~failed), masses)
        best, random = find_picks(usable, settings, Call(call.confidence_level, call.recipe), certifier.fraction)
        settings = replace(settings, pick=best.position)
    single, *others = find_picks(candidates, settings, call, certifier.fraction)
    random = random or next(iter(others), None)
    rivals = single.rivals
    bounds = rivals.bounds if rivals else candidate_bounds(candidates, single.rule, call.shares[single.event])
    return Decision(
        list(scored.values()),
        places.index(single.position or 0),
        (random or single).weights[places],
        single.limit,
        random.limit if random else None,
        table.means[places],
        bounds[places],
        single.localised,
    )


def _named(models: Any) -> tuple[Sequence[Any], list[Any]]:
    # Forests and pipelines can be iterated too, so the test for one model comes first.
    if any(hasattr(models, name) for name in ("predict", "predict_proba", "decision_function")):
        return range(1), [models]
    if isinstance(models, Mapping) and models:
        return list(models), list(models.values())
    if isinstance(models, list | tuple) and models:
        return range(len(models)), list(models)
    raise InputError(f"models must be a fitted model with predict, or a list or dict of them; got {models!r}.")


def _are_classifiers(models: list[Any], y: Any, scoring: Any, loss: Any, error_scale: Any) -> bool:
    if any(hasattr(model, "classes_") for model in models):
        return True
    if any(hasattr(model, "__sklearn_tags__") and model.__sklearn_tags__().regressor_tags for model in models):
        return False
    if loss is not None:
        return any(isinstance(label, str) for label in np.ravel(y)[:1])
    return error_scale is None and not {*scoring_names(scoring)} & {*OF_NUMBERS}


def _classes(y: Labels, models: list[Any]) -> Labels:
    known = [np.asarray(model.classes_) for model in models if hasattr(model, "classes_")]
    for classes in known:
        _require_labels(classes, y, "A model has the class")
    return np.unique(np.concatenate([y, *known]))


def _require_labels(given: Labels, y: Labels, source: str) -> None:
    """Predictions that can never equal a label would give a true but useless certificate."""
    odd = np.flatnonzero(given != np.round(given) if given.dtype.kind == "f" else False)
    first, label = given[odd[0] if len(odd) else 0], y[0]
    if (len(odd) and not np.isnan(first)) or isinstance(first, str) != isinstance(label, str):
        raise InputError(
            f"{source} {np.asarray(first).tolist()!r}, but y has labels such as {np.asarray(label).tolist()!r}. Make "
            "predict give labels like those in y; for numbers, give error_scale or your own loss."
        )
