"""Verifying certificates: the derivation redone and, given the data or the model, the losses recomputed."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from riskcert.certificate import Certificate, from_json, problems
from riskcert.certificate.json_form import CertificateFile
from riskcert.certificate.wording import printable, statement
from riskcert.errors import InputError
from riskcert.report import Reportable, view
from riskcert.store.folder import CERTIFICATE, MANIFEST
from riskcert.verification import redo

_LARGEST_FILE = 2**30


@dataclass(frozen=True, repr=False)
class Verification:
    """The outcome of `verify`. It is true exactly when `ok` is.

    Attributes
    ----------
    problems : each reason why the certificates do not hold as they stand.
    recomputed : whether the losses were measured again, or taken from the certificates on trust.
    """

    certificates: tuple[Certificate, ...]
    problems: tuple[str, ...]
    recomputed: bool
    _is_approximate: bool = False

    @property
    def ok(self) -> bool:
        """Whether there is no problem."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if self.problems:
            return "\n".join(["NOT verified.", *(f"  {printable(problem)}" for problem in self.problems)])
        losses = "recomputed from the data" if self.recomputed else "taken on trust: give the data to recompute them"
        lines = [f"Verified. The derivation holds, and the losses were {losses}."]
        localised = any(step.rule.startswith("localised") for each in self.certificates for step in each.steps)
        if localised and not self.recomputed:
            lines.append("The margin was taken on trust too, since a localised bound measures it on the data.")
        lines += [f"  {statement(each)}{_members(each)}" for each in self.certificates]
        if self._is_approximate:
            lines.append("The file's verdict was asked to follow approximate limits. Only those above are guaranteed.")
        lines.append(f"Assumes: {printable(' '.join(view.assumptions(self.certificates)))}")
        return "\n".join(lines)


def _members(certificate: Certificate) -> str:
    members = certificate.evidence.get("members")
    if certificate.facts.role != "shortlist" or not isinstance(members, tuple):
        return ""
    return f" The set: {printable(', '.join(map(str, members)))}."


def verify(
    certificates: Any,
    *,
    data: Any = None,
    model: Any = None,
    groups: Any = None,
    by: Any = None,
    macro: Any = None,
    metrics: Any = None,
    human: Any = None,
    trusted: Iterable[str] = (),
) -> Verification:
    """Redo the derivation of certificates and, given what they were made from, their losses.

    Parameters
    ----------
    certificates : a certificate file's path or text, a saved model's folder, a `Certificate` or several from one call,
        a result or a fitted estimator.
    data : for a selection: its files, or the table or means that it got. For `compare` on two frames or vectors: the
        pair ``(old, new)``. For a model: the file that `riskcert fit` got,
        or the pair ``(X, y)`` that `fit` got. For a vote: the pair ``(predictions, y)`` that `certify_vote` got. For a
        result of `certify_gibbs`: the data that it got. For a race: its journal.
    model : the saved model's folder, or the model. A folder or an estimator given as `certificates` is its own model.
    groups, by, macro, metrics : as given to `select`, `compare`, `fit` or `certify_vote` with a table in memory. For
        files, the certificate records them.
    human : the human labels, if they were given in memory; or their file, if it is not among the `data`.
    trusted : as in `riskcert.load`.
    """
    stored = _stored(certificates)
    found = stored.certificates
    faults = _problems_without_data(stored)
    if not faults and (data is not None or model is not None):
        if model is None:
            model = _own_model(certificates, found[0])
        slices = by if macro is None else macro
        sources = redo.Sources(data, model, groups, slices, metrics, trusted, stored.summary, human)
        faults = list(redo.source_problems(found, sources))
    recomputed = data is not None and not faults
    return Verification(found, tuple(faults), recomputed, bool(stored.summary.get("approximate")))


def _problems_without_data(stored: CertificateFile) -> list[str]:
    """Those of the first check that finds any, since each check relies on the ones before it."""
    found = problems(stored.certificates)
    if found:
        return found
    if not stored.intact:
        return ["The file's checksum does not match: it was changed."]
    return redo.summary_problems(stored.certificates, stored.summary)


def _own_model(source: Any, first: Certificate) -> Any:
    """The model that came with the certificates: the result that holds them, or the folder that they lie in."""
    if isinstance(source, str | os.PathLike) and "model_sha256" in first.evidence:
        folder = Path(source) if os.path.isdir(source) else Path(source).parent
        return folder if os.path.isfile(folder / MANIFEST) else None
    return source if hasattr(source, "_recount") else None


def _stored(source: Any) -> CertificateFile:
    if isinstance(source, Reportable):
        source = source._certificates()
    elif isinstance(source, Certificate):
        source = [source]
    if isinstance(source, list | tuple) and all(isinstance(each, Certificate) for each in source):
        return CertificateFile(tuple(source), True, {})
    if isinstance(source, str) and source.lstrip().startswith("{"):
        return from_json(source, "The text")
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"Give a certificate file, a certificate or a result to verify, not a {type(source).__name__}."
        )
    if str(source).endswith(".safetensors"):
        raise InputError(
            f"{source} holds a network. Load it with riskcert.torch.CertifiedModule.load and verify that, or verify "
            "the file that its to_json writes."
        )
    if os.path.isdir(source):
        source = Path(source) / CERTIFICATE
    try:
        with Path(source).open("rb") as file:
            text = file.read(_LARGEST_FILE)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {source}: {getattr(error, 'strerror', error)}. Name a certificate file."
        ) from None
    return from_json(text, str(source))
