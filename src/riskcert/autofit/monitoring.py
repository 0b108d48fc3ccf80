"""After deployment: whether new labelled rows refute a model's certificates."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from riskcert.autofit.known_rows import are_new, of_new_groups
from riskcert.autofit.prediction import labelled_rows
from riskcert.autofit.table_model import TableModel
from riskcert.bounds import occam_kl, pac_bayes_kl_anytime
from riskcert.certificate import Certificate, total_delta, wording
from riskcert.certificate.evaluator import evaluate
from riskcert.checks import Floats
from riskcert.data.copies import Copies
from riskcert.data.groups import group_means, label_codes
from riskcert.errors import InputError, in_python, spelled
from riskcert.estimators.columns import far_columns
from riskcert.estimators.entering import FreshTally
from riskcert.estimators.rows import LabelledRows, class_codes, take
from riskcert.estimators.slices import counted_by
from riskcert.report.diagnostics import CertifyingRows
from riskcert.report.view import rows_text
from riskcert.saving import load_certified
from riskcert.scores import Tally
from riskcert.scores.units import STEPS_OF_SIZE, stepped_down
from riskcert.tables.options import ReadOptions


@dataclass(frozen=True)
class CheckedClaim:
    """One certificate beside the new rows. It is true unless it is `breached`.

    Attributes
    ----------
    n_rows, n_groups : the new rows that the claim is about, and their groups; None for a model without groups.
    n_examples : the size of the sample behind `at_best`; for the AUC and balanced accuracy, the rows of the rarest
        class. For a ratio in groups, a group counts as the share of its rows that do; the AUC between groups counts
        about the groups times both classes' shares. If it is 0, the figures are None.
    observed : the claim's quantity on them, as a loss.
    at_best : the least that this loss can be on the new rows' source, at the check's confidence.
    breached : whether `at_best` is beyond the certificate's bound.
    """

    certificate: Certificate
    n_examples: int
    observed: float | None
    at_best: float | None
    breached: bool
    _rows: CertifyingRows = field(repr=False)

    @property
    def n_rows(self) -> int:
        return self._rows.n_rows

    @property
    def n_groups(self) -> int | None:
        return self._rows.n_groups

    def __bool__(self) -> bool:
        return not self.breached

    def __str__(self) -> str:
        claim = self.certificate.claim
        promise = f"{wording.guarantee_phrase(self.certificate)} on {wording.printable(claim.population)}"
        if self.observed is None or self.at_best is None:
            return f"Not checked: {promise}. The new rows do not measure it."
        # Mirrored, so that the figure is rounded towards the better side.
        mirror = replace(claim.scale, at_zero=claim.scale.at_one, at_one=claim.scale.at_zero)
        side = "at most" if claim.scale.higher_is_better else "at least"
        best = wording.safe_figure(1 - self.at_best, mirror)
        observed = wording.observed_figure(self.observed, claim.scale)
        return (
            f"{'BREACHED' if self.breached else 'No breach'}: {promise}. Observed now: "
            f"{observed} ({rows_text(self._rows)}), so it is {side} {best}."
        )


@dataclass(frozen=True, repr=False)
class Check:
    """The outcome of `check`. It is true unless a claim is `breached`.

    Attributes
    ----------
    claims : a `CheckedClaim` for each certificate that covers `predict`.
    false_alarm : the greatest chance of a breach at any look, if the new rows come from the certified source.
    warnings : what was doubtful about the new rows. `check` has also issued each as a warning.
    """

    claims: tuple[CheckedClaim, ...]
    false_alarm: float
    warnings: tuple[str, ...]

    @property
    def breached(self) -> bool:
        """Whether the new rows refute any claim."""
        return any(claim.breached for claim in self.claims)

    def __bool__(self) -> bool:
        return not self.breached

    def __repr__(self) -> str:
        verdict = (
            "The certificate is breached: do not rely on it. Fit and certify again on recent rows."
            if self.breached
            else "No breach was found. That is no proof that the certificate still holds: only a new one shows that."
        )
        return "\n".join(
            [
                verdict,
                *(f"  {claim}" for claim in self.claims),
                f"If the new rows are a random sample of the certified source, a false alarm has a chance of at most "
                f"{wording.confidence_figure(self.false_alarm)}, however often this file is checked as it grows.",
            ]
        )


def check(
    model: Any,
    data: Any,
    *,
    target: str | None = None,
    groups: Any = None,
    by: Any = None,
    confidence_level: float = 0.95,
    trusted: Iterable[str] = (),
    delimiter: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    records: str | None = None,
) -> Check:
    """Hold new labelled rows against a model's certificates. It may be repeated whenever rows have been added.

    Parameters
    ----------
    model : a saved model's folder, or a fitted riskcert estimator.
    data : all the labelled rows since it was certified: a file, a frame, or for an estimator the pair (X, y).
    target : for an estimator, the column of true answers, if the table has other columns besides the features.
    groups : for an estimator that was fitted with groups, each row's group, or the name of that column.
    by : for slices that were given as labels with the pair (X, y), the new rows' labels under the same names.
    confidence_level : the probability with which all the check's limits hold together, at every look.
    trusted : as in `riskcert.load`.
    delimiter, decimal, encoding, header_row, sheet, records : the file's format, as in `riskcert.read`.

    Returns
    -------
    Check
    """
    delta = total_delta(confidence_level)
    reading = ReadOptions(
        delimiter=delimiter, decimal=decimal, encoding=encoding, header_row=header_row, sheet=sheet, records=records
    )
    model = load_certified(model, trusted)[0]
    certificates, remarks = model._certificates(), []
    if isinstance(model, TableModel):
        if any(option is not None for option in (target, groups, by)):
            options = f"{spelled('target')}{in_python(', by')} and {spelled('groups')}"
            raise InputError(f"A model from riskcert fit knows its columns. Leave out {options}.")
        table = model._read(data, reading, labelled=True)
        rows = model._examples(table)
        remarks = [*table.notes, *model.encoding.unfamiliar(table, rows.X)]
        if rows.sha256 in (model.evidence["training_sha256"], model.evidence["certifying_sha256"]):
            raise InputError(f"{table.name} is the table that the model was made from. Give rows that came later.")
        estimator, (X, y, groups, by) = model.estimator_, (rows.X, rows.y, rows.groups, rows.by)
    else:
        estimator, (X, y, groups, by) = model, labelled_rows(model, data, reading, groups, by, target)
        remarks = far_columns(model, X)
    if (groups is not None) != certificates[0].facts.grouped:
        raise InputError(f"The model was certified {'with' if groups is None else 'without'} groups. Do the same here.")
    if model._known_rows is not None:
        given = _checked_rows(estimator, X, y, groups)
        new = _new_rows(model, given, groups)
        if new.record is not None:
            remarks.append(
                f"{len(given) - len(new.kept):,} of the {len(given):,} rows are not new, and do not count: the model "
                "was made from them or from their group, or they are copies."
            )
            X, y, groups, by = take(given.X, new.kept), new.among(given.y), new.among(given.groups), counted_by(by, new)

    deployed = [certificate for certificate in certificates if certificate.covers != "random pick"]
    if hasattr(estimator, "_fresh_tallies"):
        pairs = zip(estimator._certificates(), estimator._fresh_tallies((X, y, groups, by)), strict=True)
        tallies = [tally for certificate, tally in pairs if certificate.covers != "random pick"]
        steps = [certificate.steps for certificate in deployed]
    else:  # its one claim about `predict` is a bound on the mean loss itself
        tallies, steps = [_mean_tally(estimator, X, y, groups)], [deployed[0].steps[-1:]]
    claims = [_checked(*each, delta / len(deployed)) for each in zip(deployed, steps, tallies, strict=True)]
    for remark in remarks:
        warnings.warn(remark, stacklevel=2)
    return Check(tuple(claims), min(round(delta + total_delta(deployed[0].confidence_level), 12), 1), tuple(remarks))


def _checked_rows(estimator: Any, X: Any, y: Any, groups: Any) -> LabelledRows:
    classes = getattr(estimator, "_labels", getattr(estimator, "classes_", None))
    rows = LabelledRows.checked(X, y, groups, classes=classes is not None)
    if classes is not None:
        class_codes(classes, rows.y)  # refuses labels that are spelled otherwise
    return rows


def _new_rows(model: Any, given: LabelledRows, groups: Any) -> Copies:
    per_distinct_row = model._certificates()[0].facts.distinct_rows
    is_new = are_new(model._known_rows, given.digests(), per_distinct_row=per_distinct_row)
    if isinstance(model, TableModel) and model._trained_groups is not None:
        is_new &= of_new_groups(model._trained_groups, groups)
    rows = np.flatnonzero(is_new)
    if not len(rows):
        raise InputError("These are the rows that the model was made from. Give rows that came later.")
    return Copies(rows, len(given))


def _mean_tally(estimator: Any, X: Any, y: Any, groups: Any) -> FreshTally:
    y = np.ravel(y)
    losses = _losses(estimator, X, y)
    codes = None if groups is None else label_codes(groups, len(y))[0]
    of_units = losses if codes is None else group_means(losses, codes)
    return FreshTally(Tally.of(of_units), CertifyingRows.of(y, codes, getattr(estimator, "classes_", None), None))


def _losses(estimator: Any, X: Any, y: Any) -> Floats:
    predictions = estimator.predict(X)
    if len(y) != len(predictions):
        raise InputError(f"X has {len(predictions):,} rows, but y has {len(y):,}. Give one target for each row.")
    if hasattr(estimator, "classes_"):
        return np.asarray(predictions != estimator.classes_[class_codes(estimator.classes_, y)], np.float64)
    return np.asarray(np.minimum(estimator.alpha_ * np.abs(predictions - y), 1))


def _checked(certificate: Certificate, steps: Sequence[Any], fresh: FreshTally, delta: float) -> CheckedClaim:
    """The first of `steps` bounds the tally's mean; the others turn that into the claim's figure, such as F1."""
    tally, rows = fresh
    if tally is None or not tally.n:
        return CheckedClaim(certificate, 0, None, None, False, rows)

    def as_claimed(mean: float) -> float:
        done = [replace(steps[0], output=mean)]
        for step in steps[1:]:
            done.append(replace(step, output=evaluate(step.rule, step.inputs, 0.0, done)))
        return float(done[-1].output)

    lowest = _lowest_mean(tally, delta)
    is_breached = lowest > steps[0].output
    return CheckedClaim(certificate, tally.n, as_claimed(tally.mean), as_claimed(lowest), is_breached, rows)


def _lowest_mean(tally: Tally, delta: float) -> float:
    """A lower limit on the tally's expectation that holds at every look."""
    n, mean, matched, parts, stepped = tally
    if parts:
        return sum(_lowest_mean(part, delta / len(parts)) for part in parts if part.n) / len(parts)
    if matched:  # one bound covers all the looks from a given size on; docs/proofs.md has the proof
        return 1 - float(occam_kl(empirical_loss=1 - mean, n=stepped_down(n), delta=delta / STEPS_OF_SIZE))
    if stepped:
        delta /= STEPS_OF_SIZE
    return 1 - float(pac_bayes_kl_anytime(empirical_loss=1 - mean, kl=0, n=n, delta=delta))
