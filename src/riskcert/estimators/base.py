"""What all of riskcert's scikit-learn estimators share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError

from riskcert.certificate import Certificate, Finding
from riskcert.data.copies import Copies, Hashes
from riskcert.data.groups import label_codes
from riskcert.data.split import Split
from riskcert.errors import InputError
from riskcert.estimators.rows import LabelledRows, sliceable
from riskcert.report import Content, Reportable
from riskcert.store.classes import set_upgraded_state

_TEXT_REMEDY = (
    ". X must hold numbers: encode text by a rule fixed in advance, or use `riskcert fit`, which learns the encoding "
    "from rows that do not certify."
)


class CertifiedEstimator(Reportable):
    """A mixin, listed before scikit-learn's own. `fit` ends with `_keep_certificates`; a subclass supplies `_measure`.

    Attributes
    ----------
    certificates_ : all certificates of the fit, the headline first. They hold together.
    certificate_ : the one that covers `predict`.
    gibbs_certificate_ : the one that covers `sample_predict`.
    """

    certificates_: tuple[Certificate, ...]
    certificate_: Certificate
    gibbs_certificate_: Certificate
    real_repeats: bool
    _known_rows: Hashes | None  # a hash of each row that `fit` got, by which `check` tells them from new ones

    __setstate__ = set_upgraded_state

    def _find_copies(self, X: Any, y: NDArray[Any], groups: Any) -> tuple[Copies, Any]:
        """Which rows count, and the groups of those. `X` has been checked, but is as the user gave it."""
        X = sliceable(X)
        data = LabelledRows(X, y, None if groups is None else label_codes(groups, len(y))[0])
        self._known_rows = data.digests()
        copies = data.copies(real_repeats=self.real_repeats)
        return copies, copies.among(data.groups)

    def _keep_certificates(self, *certificates: Certificate) -> None:
        """Those of `predict` and of `sample_predict`, then any others."""
        self.certificate_, self.gibbs_certificate_ = certificates[:2]
        self.certificates_ = certificates

    def _forget_certificates(self) -> None:
        """Call this first in `fit`: a refit that fails half way must not leave old certificates on a new model."""
        for name in ("certificates_", "certificate_", "gibbs_certificate_"):
            vars(self).pop(name, None)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificates_")

    def _certificates(self) -> tuple[Certificate, ...]:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.certificates_

    def _content(self, *, detailed: bool) -> Content:
        return Content(type(self).__name__, self._certificates())

    def _recount(self, X: Any, y: Any, groups: Any = None) -> Sequence[Finding]:
        """Measure again what the certificates report: one `Finding` for each of `certificates_`, in their order.

        `X`, `y` and `groups` are the table that `fit` got. The split is drawn again (`_redraw_split`; for a forest,
        the out-of-bag sets) and the deployed models are scored on its certifying rows. Nothing is fitted or changed,
        and no loss is copied from the fit. `riskcert verify` compares the result with the certificates.
        """
        certificate = self._certificates()[0]
        if "copies" not in certificate.evidence:
            return self._measure(X, y, groups)
        data = LabelledRows.checked(X, y, groups, classes=hasattr(self, "classes_"))
        copies = data.recorded_copies(certificate)
        data = data.only(copies.kept)
        return [copies.stated(finding) for finding in self._measure(data.X, data.y, data.groups)]

    def _measure(self, X: Any, y: Any, groups: Any) -> Sequence[Finding]:
        """`_recount` on the rows that counted."""
        raise NotImplementedError

    def _redraw_split(self, n_rows: int, groups: Any = None) -> Split:
        """The split that the headline certificate records under ``evidence["split"]``."""
        record = self._certificates()[0].evidence["split"]
        if n_rows != record["n_rows"]:
            raise InputError(
                f"The model was fitted on {record['n_rows']:,} rows, but this table has {n_rows:,}. "
                "Give the table that fit got."
            )
        if (groups is not None) != record["grouped"]:
            raise InputError(
                f"The model was fitted {'with' if record['grouped'] else 'without'} groups. Give the same here."
            )
        return Split.draw(n_rows, prior_fraction=record["prior_fraction"], groups=groups, random_state=record["seed"])


def refuse_fit_options(options: Mapping[str, Any]) -> None:
    """For ``fit(X, y, groups=None, **refused)``: scikit-learn takes a named `sample_weight` as a promise to use it."""
    if options.get("sample_weight") is not None:
        raise InputError(
            "sample_weight is not supported: a certificate needs examples that count equally. Leave it out; "
            "for rows that belong together, pass groups."
        )
    if unknown := [name for name in options if name != "sample_weight"]:
        raise InputError(f"fit takes X, y and groups, but no {unknown[0]!r}. Give settings to the constructor.")


@contextmanager
def as_input_errors() -> Iterator[None]:
    """scikit-learn's complaints about data and settings, under riskcert's own exception."""
    try:
        yield
    except (InputError, NotFittedError):
        raise
    except ValueError as error:
        remedy = _TEXT_REMEDY if "could not convert string" in str(error) else ""
        raise InputError(f"{error}{remedy}") from error
