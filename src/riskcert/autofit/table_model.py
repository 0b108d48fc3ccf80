"""A certified estimator together with the way from a table to its inputs."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.autofit.encoding import Encoding
from riskcert.autofit.examples import Examples
from riskcert.autofit.table import InputTable
from riskcert.autofit.target import Target
from riskcert.certificate import Certificate, with_evidence
from riskcert.checks import Floats
from riskcert.data.copies import Hashes, certificate_per_distinct_row, finding_per_distinct_row
from riskcert.report import Content, Result
from riskcert.report.diagnostics import Diagnostics
from riskcert.tables.cells import shown
from riskcert.tables.options import ReadOptions

LATEST_ROWS = (
    "The earlier rows trained the model and the latest certify it, so new rows must come from the same source as "
    "those latest ones: further change over time is not covered."
)


@dataclass(frozen=True, eq=False, repr=False)
class TableModel(Result):
    """What ``riskcert fit`` saves, and `riskcert.load` returns.

    Attributes
    ----------
    estimator_ : the fitted riskcert estimator. It takes the encoded matrix, not the table.
    description : the model in words, such as "boosted trees of 8 leaves".
    observations : figures that were observed and are not certified: the simplest rival's, and each class's error rate.
    warnings : what was doubtful about the table.
    """

    estimator_: Any
    description: str
    encoding: Encoding
    target: Target
    groups: str | None
    reading: dict[str, Any]  # the table's format; the first release has "decimal" here only if it was stated
    evidence: dict[str, Any]
    observations: dict[str, Any]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    thousands: bool  # whether the table had numbers such as 45.000 for 45000
    gaps: tuple[str, ...]  # the words that meant a gap
    time: tuple[str, float] | None  # the column that parted earlier rows from later ones, and the former's share
    by: tuple[str, ...]  # the columns whose values have certificates of their own
    time_seed: int | None = None  # drew the groups whose latest rows certify; None if those that start last did
    _known_rows: Hashes | None = None  # a hash of each row that `fit` got, by which `check` tells them from new ones
    _trained_groups: Hashes | None = None  # a hash of the name of each group that trained
    _facts: tuple[tuple[str, str], ...] = ()  # what the report says of the settings, the split and the run
    _diagnostics: Diagnostics | None = None  # those of a tree or a forest; a search keeps its own

    @property
    def certificate_(self) -> Certificate:
        """The certificate that covers `predict`."""
        return self._certificates()[0]

    @property
    def certificates_(self) -> tuple[Certificate, ...]:
        """All certificates of the fit. They hold together."""
        return self._certificates()

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The columns that `predict` needs."""
        return np.array(self.encoding.names, dtype=object)

    def predict(self, table: Any) -> NDArray[Any]:
        """A prediction for each row of a frame or a file. Columns are matched by name, and others are passed over."""
        return self.estimator_.predict(self._matrix(table))

    def _matrix(self, data: Any) -> Floats:
        """The estimator's inputs, with the warnings that ``riskcert predict`` gives."""
        table = self._read(data, blank_rows=True)
        matrix = self.encoding.matrix(table)
        for remark in (*table.notes, *self.encoding.unfamiliar(table, matrix)):
            warnings.warn(remark, stacklevel=3)
        return matrix

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes that the model knows, in the order of the columns of `predict_proba`."""
        if self.target.classes is None:
            raise AttributeError(f"This model predicts the number {shown(self.target.name)}, so it has no classes.")
        return np.asarray(self.estimator_.classes_)

    @property
    def predict_proba(self) -> Callable[[Any], Floats]:
        """Takes a table as `predict` does, and gives each row's probability of each of `classes_`.

        Only a score of probabilities certifies them. As in scikit-learn, a model without any lacks this method.
        """
        if not hasattr(self.estimator_, "predict_proba"):
            raise AttributeError(
                f"This model ({self.description}) gives no probabilities. For classes, riskcert fit tries only models "
                "that do if one --scoring is neg_brier_score or neg_log_loss."
            )
        return self._probabilities

    def _probabilities(self, table: Any) -> Floats:
        return np.asarray(self.estimator_.predict_proba(self._matrix(table)))

    def _read(
        self,
        data: Any,
        options: ReadOptions | None = None,
        *,
        also: Sequence[str] = (),
        labelled: bool = False,
        blank_rows: bool = False,
    ) -> InputTable:
        """Any table for this model, read as its own was."""
        labels = [self.target.name, *filter(None, [self.groups]), *self.by] if labelled else []
        names = [*self.encoding.names, *labels, *also]
        table = InputTable.read(data, options, names=names, earlier=self.reading, blank_rows=blank_rows)
        table = replace(table, gaps=self.gaps)
        if options and options.decimal:
            return table
        amounts = [self.target.name] if labelled and self.target.classes is None else []
        numeric = list({*self.encoding.numeric, *amounts} & {*table.frame.columns})
        if "decimal" in self.reading:
            return table.with_mark(numeric, self.reading["decimal"], thousands=self.thousands)
        ambiguous = table.marks(numeric)[1].get(".") if table.decimal is None else None
        if ambiguous:
            note = (
                f"This model does not record its table's decimal mark, so the point in {shown(ambiguous)} was taken "
                "for one. If it marks thousands, state --decimal , or fit the model again."
            )
            return replace(table, notes=(*table.notes, note))
        return table

    def _examples(self, table: InputTable) -> Examples:
        return Examples.of(table, self.encoding, self.target, self.groups, self.by)

    def _certificates(self) -> tuple[Certificate, ...]:
        certificates = self._of_predict(self.estimator_.certificates_)
        if self.time:
            certificates = [
                replace(c, claim=replace(c.claim, assumptions=(*c.claim.assumptions, LATEST_ROWS)))
                for c in certificates
            ]
        copies = self.evidence.get("copies")
        if copies:
            certificates = [certificate_per_distinct_row(certificate, copies) for certificate in certificates]
        return tuple(with_evidence(certificate, {"table": self.evidence}) for certificate in certificates)

    def _recount(self, *rows: Any) -> tuple[Any, ...]:
        findings = self._of_predict(self.estimator_._recount(*rows))
        copies = self.evidence.get("copies")
        if copies:
            findings = [finding_per_distinct_row(finding, copies) for finding in findings]
        return tuple(findings)

    def _of_predict(self, items: Sequence[Any]) -> list[Any]:
        """Of an item for each of the estimator's certificates, all but the random pick's, which is not deployed."""
        pairs = zip(items, self.estimator_.certificates_, strict=True)
        return [item for item, certificate in pairs if certificate.covers != "random pick"]

    def _content(self, *, detailed: bool) -> Content:
        content = self.estimator_._content(detailed=detailed)
        candidates, inner = content.candidates, content.notes
        if candidates is not None:
            candidates = replace(candidates, names=self.evidence.get("candidates", candidates.names), weights=None)
        if "candidates" in self.evidence:
            inner = inner[1:]  # a search first gives the winner's settings, which the title says in words
        # The command writes the warnings to standard error, and so leaves them out of its summary.
        notes = (*(f"Warning: {text}" for text in self.warnings if detailed), *self.notes, *inner)
        recorded = dict(self._facts)
        facts = {
            "Model": self.description,
            **{label: text for label, text in recorded.items() if label == "Settings"},
            "Features": ", ".join(self.encoding.names),
            "Target": self.target.name,
            **{label: text for label, text in content.facts if label in ("Classes", "Threshold")},
            "SHA-256 of the certifying table's values": self.evidence["certifying_sha256"],
            **recorded,
        }
        title = f"Predicting {self.target.name}: {self.description}"
        diagnostics = self._diagnostics or content.diagnostics
        return Content(
            title,
            self._certificates(),
            notes,
            content.margin,
            candidates,
            facts=tuple(facts.items()),
            tested=content.tested if diagnostics is None else diagnostics.tested,
            diagnostics=diagnostics,
            heats=content.heats,
            idle_notes=content.idle_notes,
        )
