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
from riskcert.data.seeds import RandomState
from riskcert.errors import InputError
from riskcert.estimators.columns import describe_columns
from riskcert.estimators.decisions import sample_predictions
from riskcert.estimators.describing import certify_facts, model_content, model_facts, model_notes
from riskcert.estimators.diagnosing import diagnose_pick
from riskcert.estimators.entering import (
    FreshTally,
    Scorer,
    check_same_data,
    fresh_tallies,
    request_for,
    with_thresholds,
)
from riskcert.estimators.leaks import ROW_BY_ROW, rowwise_output
from riskcert.estimators.ranking import checked_scorer
from riskcert.estimators.rows import LabelledRows
from riskcert.estimators.slices import counted_by, plain_by, with_labels
from riskcert.priors.listed import ListedPrior
from riskcert.report import Candidates, Content, Result
from riskcert.report.diagnostics import Diagnostics
from riskcert.report.view import margin_parts
from riskcert.scores import Mean
from riskcert.scores.options import asks_for_regression
from riskcert.scores.rates import ErrorRate
from riskcert.scores.units import Labels
from riskcert.selection.chooser import Answers, choose
from riskcert.selection.claims import payment_of
from riskcert.selection.contest import Request
from riskcert.selection.mean_contest import best_contest
from riskcert.selection.notes import improvement_note, paid_note
from riskcert.selection.output_contest import Entrant, OutputContest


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
    certificates : all of the call's: these two, then those of the limit, the classes, the slices and the baseline.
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
    improvement: Certificate | None
    _facts: tuple[tuple[str, str], ...]
    _margin: tuple[tuple[str, float], ...]
    _record: dict[str, Any] | None
    _columns: dict[str, Any] | None
    _known_rows: Hashes | None
    _diagnostics: Diagnostics | None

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
        data = LabelledRows.checked(X, y, groups, classes=self._labels is not None)
        copies = data.recorded_copies(self.certificate)
        data = data.only(copies.kept)
        stated = None if record["log_prior"] is None else priors.from_log_weights(record["log_prior"])
        places = range(len(self.names))
        masses = ListedPrior(stated, places, record["size"], named=record["size"])
        options = with_labels(self._options, counted_by(by, copies), len(data))
        questions = {"baseline": record["baseline"], "pick": pick}
        request = _request(options, self._labels, data, Call.of(self.certificates), masses, questions)
        check_same_data(self.certificate, data)

        scorer, subjects = Scorer(data, request.criteria), _subjects(self.names, request)
        entrants: list[Entrant | None] = [None] * len(places)
        for place in np.flatnonzero(~np.isnan(self._candidates.observed)).tolist():
            model, log_prior = self.best_estimator if place == pick else self._models[place], masses.log_mass(place)
            entrants[place] = scorer.deployed_entrant(model, np.arange(len(data)), float(log_prior), subjects[place])
        rival = record["baseline"]
        if rival is not None and entrants[rival] is None:  # It is compared even if it has no threshold as a candidate.
            fields = {"subject": subjects[rival], "log_prior": float(masses.log_mass(rival))}
            entrants[rival] = scorer.entrant(self._models[rival], np.arange(len(data)), **fields)
        answers = choose(best_contest(OutputContest(request, places, entrants), masses))
        if not np.allclose(self.posterior, answers.picks[-1].weights, atol=1e-6):
            raise InputError("These rows give the random pick other weights than the model's.")
        return tuple(map(copies.stated, _findings(answers)))

    def _fresh_tallies(self, rows: tuple[Any, Any, Any, Any]) -> list[FreshTally]:
        return fresh_tallies(self.best_estimator, self.certificates, self._options, self._labels, rows)

    def _certificates(self) -> tuple[Certificate, ...]:
        return self.certificates

    def _content(self, *, detailed: bool) -> Content:
        candidates, margin = self._candidates if len(self.names) > 1 else None, self._margin
        content = Content(
            "Fitted models",
            self.certificates,
            self._notes,
            margin,
            candidates,
            unasked=(self.gibbs_certificate,),
            facts=self._facts,
        )
        return model_content(content, self._diagnostics)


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
    baseline : one of the models, named in advance, over which the pick's improvement is certified. Under a limit, it
        gets a threshold of its own.
    scoring, rank_by, loss, response_method, costs, error_scale, per_class, positive_class : as in `CertifiedSearch`,
        except that `costs` only weigh the models' own predictions.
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
    classifying = response_method == "predict_proba" or _are_classifiers(listed, y, scoring, loss, error_scale)
    table = LabelledRows.checked(X, y, groups, classes=classifying)
    refuse_other_order(X, y, by=by)
    copies = table.copies(real_repeats=real_repeats)
    data = table.only(copies.kept)
    options = {
        "scoring": scoring,
        "loss": loss,
        "response_method": response_method,
        "costs": costs,
        "error_scale": error_scale,
        "per_class": per_class,
        "by": plain_by(counted_by(by, copies), len(data)),
        "positive_class": positive_class,
        "max_miss_rate": max_miss_rate,
        "max_false_positive_rate": max_false_positive_rate,
        "min_precision": min_precision,
        "limit_each_slice": limit_each_slice,
    }
    labels = _classes(data.y, listed) if classifying else None
    masses, call = ListedPrior(prior, names, candidates_tried), Call(confidence_level)
    rival = _baseline_position(baseline, names)
    request = _request(options, labels, data, call, masses, {"baseline": baseline})
    scorer = checked_scorer(rank_by)

    entrants, failures = _entrants(listed, names, data, request, masses, rival)
    _refuse_reused_pilot(entrants, request, masses)
    outputs = OutputContest(request, names, entrants)
    contest = best_contest(outputs, masses)
    answers = choose(contest, preference=None if scorer is None else _ranks(scorer, listed, entrants, data))
    certificates = tuple(call.issue(copies.stated(finding)) for finding in _findings(answers))

    pick, localised = answers.picks[0].position or 0, answers.picks[0].localised
    deployed = with_thresholds(outputs, listed)
    improvement = next((each for each in certificates if each.facts.role == "improvement"), None)
    notes = [] if improvement is None else [improvement_note(improvement)]
    if localised and len(names) > 1 and not certificates[0].vacuous:
        notes.append(paid_note(localised.paid_for, len(names)))
    notes += model_notes(deployed[pick], outputs, pick, certificates)
    log_masses = None if masses.stated is None else np.array(masses.log_mass())
    diagnostics = diagnose_pick(deployed[pick], outputs, pick, data)
    return CertifiedModels(
        best=names[pick],
        best_estimator=deployed[pick],
        threshold=certificates[0].evidence.get("threshold"),
        certificate=certificates[0],
        gibbs_certificate=certificates[len(answers.picks) - 1],
        certificates=certificates,
        names=names,
        posterior=answers.picks[-1].weights,
        improvement=improvement,
        _models=deployed,
        _candidates=contest.standings(answers.picks),
        _notes=(*notes, *failures),
        _record={"options": options, "labels": labels, "log_prior": log_masses, "size": masses.size, "baseline": rival},
        _columns=describe_columns(X),
        _known_rows=table.digests(),
        _facts=model_facts(deployed[pick], X, y, certificates[0], failures, certify_facts(diagnostics.tested, groups)),
        _margin=margin_parts(certificates[0], localised.unshared if localised else None, diagnostics.tested),
        _diagnostics=diagnostics,
    )


def _baseline_position(baseline: Any, names: Sequence[Any]) -> int | None:
    if baseline is None:
        return None
    if len(names) < 2:
        raise InputError("baseline names one of several models. Give it together with at least one other.")
    return position_of(baseline, names, "baseline")


def _request(
    options: Mapping[str, Any],
    labels: Labels | None,
    data: LabelledRows,
    call: Call,
    masses: ListedPrior,
    questions: Mapping[str, Any],
) -> Request:
    return request_for(
        options,
        labels,
        data,
        call,
        kind="fitted models",
        payment=payment_of(masses),
        questions=questions,
        assumptions=(*masses.assumptions, *masses.counting_assumptions, ROW_BY_ROW),
        n_candidates=masses.size,
        evidence={"n_rows": len(data), "data_sha256": data.sha256(), **masses.evidence},
    )


def _subject(name: Any, n_models: int) -> str:
    if isinstance(name, str):
        return name
    return "the model" if n_models == 1 else f"model {name}"


def _subjects(names: Sequence[Any], request: Request) -> list[str]:
    ending = " with its threshold" if request.criteria.limit else ""
    return [_subject(name, len(names)) + ending for name in names]


def _entrants(
    models: list[Any],
    names: Sequence[Any],
    data: LabelledRows,
    request: Request,
    masses: ListedPrior,
    rival: int | None,
) -> tuple[list[Entrant | None], list[str]]:
    """An entrant for each model, or None if it failed; and a sentence on each failure."""
    scorer, subjects, rows = Scorer(data, request.criteria), _subjects(names, request), np.arange(len(data))
    rule = scorer.rule
    predicts_labels = rule.classes is not None and rule.needs == "predictions" and request.settings.loss is None
    entrants: list[Entrant | None] = [None] * len(models)
    failures = []
    for place, (model, log_prior) in enumerate(zip(models, masses.log_mass().tolist(), strict=True)):
        name = _subject(names[place], len(names))
        rule.require_methods(model, name)
        try:
            output = rowwise_output(rule.output, model, data.X)
        except Exception as error:  # It keeps its prior mass, and cannot be picked.
            failures.append(f"{name} failed, and cannot be picked. {type(error).__name__}: {error}")
            continue
        if predicts_labels:
            _require_labels(output, data.y, f"{name} predicts")
        entrants[place] = scorer.entrant(model, rows, output, subject=subjects[place], log_prior=log_prior)
    _report_failures(entrants, failures, rival)
    return entrants, failures


def _report_failures(entrants: Sequence[Entrant | None], failures: list[str], rival: int | None) -> None:
    n_scored, reasons = sum(each is not None for each in entrants), "\n".join(failures)
    if not n_scored:
        raise InputError(f"No model could be scored on X.\n{reasons}")
    if rival is not None and (entrants[rival] is None or n_scored < 2):
        raise InputError(f"No comparison could be scored on X.\n{reasons}")
    if failures:
        warnings.warn(reasons, stacklevel=4)


def _refuse_reused_pilot(entrants: Sequence[Entrant | None], request: Request, masses: ListedPrior) -> None:
    """A pilot table would hold the rows' losses, or else their mistakes."""
    criteria = request.criteria
    if masses.stated is None or criteria.needs != "predictions" or request.pattern.grouped or None in entrants:
        return
    score = criteria.score if isinstance(criteria.score, Mean) else ErrorRate(criteria.target)
    losses = [score.losses(each.truth, each.output("predictions")) for each in entrants if each is not None]
    masses.refuse_reused_pilot(len(losses[0]), np.sum(losses, axis=1))


def _ranks(scorer: Any, models: list[Any], entrants: Sequence[Entrant | None], data: LabelledRows) -> Floats:
    """Minus each model's score by `rank_by`, so that the least is preferred."""
    scores = np.full(len(models), -np.inf)
    for place, entrant in enumerate(entrants):
        if entrant is not None and entrant.log_prior > -np.inf:
            scores[place] = np.nan_to_num(scorer(models[place], data.X, data.y), nan=np.finfo(float).min)
    return -scores


def _findings(answers: Answers) -> list[Finding]:
    single, *random = answers.headlines
    weights = answers.picks[-1].weights
    random = [replace(each, evidence={**each.evidence, "weights": weights[weights > 0]}) for each in random]
    improvement = [] if answers.improvement is None else [answers.improvement]
    return [single, *random, *answers.thresholds, *answers.further.values(), *improvement]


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
    return not asks_for_regression(scoring, error_scale)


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
