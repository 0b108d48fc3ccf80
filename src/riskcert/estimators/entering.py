"""Handing fitted models down to the chooser: the options as a request, and each model as an entrant.

Fitting, verifying and checking all measure through here.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate import Call, Certificate, Finding
from riskcert.certificate.facts import Kind, Payment
from riskcert.checks import Indices
from riskcert.errors import InputError
from riskcert.estimators.decisions import ThresholdDecision
from riskcert.estimators.leaks import rowwise_output
from riskcert.estimators.outputs import OutputRule
from riskcert.estimators.rows import LabelledRows, class_codes, take
from riskcert.estimators.slices import cuts_of, plain_by
from riskcert.report.diagnostics import CertifyingRows
from riskcert.scores import Rows, Tally
from riskcert.scores.criteria import Criteria
from riskcert.scores.score import Output, Target
from riskcert.scores.thresholds import LIMITS
from riskcert.scores.units import Labels
from riskcert.selection.contest import Request
from riskcert.selection.output_contest import Entrant, OutputContest
from riskcert.selection.parts import Part
from riskcert.selection.settings import Settings
from riskcert.selection.shares import SINGLE_EVENT

# What `certify` and the search take and keep, to say what is certified.
OPTIONS = (
    *("scoring", "loss", "response_method", "costs", "error_scale"),
    *("per_class", "by", "positive_class", *LIMITS, "limit_each_slice"),
)


def settings_of(options: Mapping[str, Any], **questions: Any) -> Settings:
    """From stored `OPTIONS`, and further settings such as `baseline`."""
    return Settings(**{name: value for name, value in options.items() if name != "by"}, **questions)


def request_for(
    options: Mapping[str, Any],
    classes: Labels | None,
    data: LabelledRows,
    call: Call,
    *,
    kind: Kind,
    payment: Payment,
    naming_rows: Indices | None = None,
    questions: Mapping[str, Any] | None = None,
    **common: Any,
) -> Request:
    """The request to certify on `data`.

    Parameters
    ----------
    classes : None for regression.
    naming_rows : rows that certify nothing, and so may say which slices there are.
    questions : further settings, such as `baseline`.
    common : what else all the findings have: assumptions, evidence and the number of candidates.
    """
    settings, grouped = settings_of(options, **(questions or {})), data.groups is not None
    criteria = Criteria.checked(settings, classes, grouped=grouped)
    pattern = Finding(
        "single model", "", criteria.score.scale, [], kind=kind, payment=payment, grouped=grouped, **common
    )
    return Request(settings, call, criteria, pattern, cuts_of(options["by"], data, naming_rows))


class Scorer:
    """Makes entrants of models, on some rows of one table."""

    def __init__(self, data: LabelledRows, criteria: Criteria) -> None:
        self._data, self._has_threshold = data, criteria.limit is not None
        self.rule = OutputRule.of(criteria)

    def entrant(
        self, model: Any, places: Indices, output: NDArray[Any] | None = None, *, subject: str = "", **fields: Any
    ) -> Entrant:
        """`output` is the one by which models are compared, if it is at hand. Others are got as claims need them."""
        outputs = {} if output is None else {self.rule.needs: output}

        def output_of(needs: Output) -> NDArray[Any]:
            if needs not in outputs:
                X = take(self._data.X, places)
                outputs[needs] = rowwise_output(partial(self.rule.output, needs=needs), model, X)
            return outputs[needs]

        fields.setdefault("log_prior", 0.0)
        truth, groups = self._data.y[places], self._data.groups_of(places)
        return Entrant(subject, places=places, truth=truth, groups=groups, output=output_of, **fields)

    def deployed_entrant(self, model: Any, places: Indices, log_prior: float, subject: str = "") -> Entrant:
        """A deployed model, scored again. Its threshold must be the one that these rows give."""
        bare, threshold = (model.estimator, model.threshold) if self._has_threshold else (model, None)
        output = self.rule.output(bare, take(self._data.X, places))
        return self.entrant(bare, places, output, subject=subject, log_prior=log_prior, threshold=threshold)


def with_thresholds(outputs: OutputContest, models: Sequence[Any]) -> list[Any]:
    """The models as they are to be deployed: each with its threshold, if it has one."""
    deployed = list(models)
    for position, threshold in outputs.thresholds.items():
        deployed[position] = ThresholdDecision(models[position], outputs.criteria.target.positive, threshold.value)
    return deployed


def check_same_data(certificate: Certificate, data: LabelledRows) -> None:
    if certificate.evidence.get("data_sha256") not in (None, data.sha256()):
        raise InputError("Its SHA-256 differs: the values, their order or the groups are not the same.")


class FreshTally(NamedTuple):
    """What new rows show of the mean that a claim's first step bounds, and the rows that the claim is about."""

    tally: Tally | None
    rows: CertifyingRows


def fresh_tallies(
    model: Any,
    certificates: Sequence[Certificate],
    options: Mapping[str, Any],
    classes: Labels | None,
    rows: tuple[Any, Any, Any, Any],
) -> list[FreshTally]:
    """One for each certificate. Its tally is None if the new rows cannot measure the claim.

    `rows` are X, y, groups and `by`, which must give their own labels: stored ones belong to the rows that certified.
    """
    X, y, groups, by = rows
    data = LabelledRows.checked(X, y, groups, classes=classes is not None)
    if classes is not None:
        class_codes(classes, data.y)  # labels that are spelled otherwise would look like a breach
    if data.sha256() == certificates[0].evidence.get("data_sha256"):
        raise InputError("These are the rows that the model was made from. Give rows that came later.")
    everything, facts = np.arange(len(data)), certificates[0].facts
    request = request_for(
        _options_for_new_rows(options, by, len(data)),
        classes,
        data,
        Call.of(certificates),
        kind=facts.kind,
        payment=facts.payment,
        naming_rows=everything,
    )
    entrant = Scorer(data, request.criteria).entrant(model, everything)
    parts = [Part(request.criteria.score, event=SINGLE_EVENT), *request.limited_parts, *request.further_parts]
    by_event = {part.event: part for part in parts}

    def tally(certificate: Certificate) -> FreshTally:
        part = by_event.get(certificate.steps[0].event or "")
        if part is None:
            return FreshTally(None, CertifyingRows(0))
        members = entrant.rows(part.score.needs).only(entrant.members(part.slice))
        return FreshTally(part.score.tally(members), _counted(members, part, request.criteria.target))

    return [tally(certificate) for certificate in certificates]


def _counted(rows: Rows, part: Part, target: Target) -> CertifyingRows:
    """A claim about one class counts only the rows of that class."""
    if not part.is_class_rate:
        return CertifyingRows.of(rows.truth, rows.groups, target.classes, target.positive)
    of_class = rows.only(rows.truth == part.score.of_class)
    return CertifyingRows.of(of_class.truth, of_class.groups, None, None)


def _options_for_new_rows(options: Mapping[str, Any], by: Any, n_rows: int) -> dict[str, Any]:
    stored = options["by"]
    if by is None and isinstance(stored, Mapping):
        by = {name: rule for name, rule in stored.items() if callable(rule)} or None
    elif by is None:
        by = stored
    return {**options, "by": plain_by(by, n_rows), "limit_each_slice": options["limit_each_slice"] and by is not None}
