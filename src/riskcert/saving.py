"""Saving a fitted estimator with its certificates, and loading it without running code from the file."""

import hashlib
import os
import warnings
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from riskcert import __version__
from riskcert.certificate import Certificate, from_json, problems, to_json, with_evidence
from riskcert.errors import InputError
from riskcert.report import Reportable
from riskcert.store import objects
from riskcert.store.atomic import PathLike
from riskcert.store.classes import key_of
from riskcert.store.folder import CERTIFICATE, REPORT, SavedModel, read_folder, write_folder


def save(model: Any, path: PathLike) -> None:
    """Save a fitted estimator in a folder, with its certificate file and its report.

    A save that fails leaves an earlier model in that folder whole.

    Parameters
    ----------
    model : any fitted riskcert estimator, or a model from `load`.
    path : the folder. It is made if need be, and other files in it are left alone.
    """
    save_certified(model, path)


def load(path: PathLike, *, trusted: Iterable[str] = ()) -> Any:
    """Load a model that `save` or ``riskcert fit`` wrote. The file holds data only; no code from it is run.

    Parameters
    ----------
    path : the model's folder.
    trusted : full names, such as ``"my_module.MyModel"``, of further classes and functions that the model may use.
        They are imported and may be called, so list only what you trust. An error names any that are missing.

    Returns
    -------
    estimator
        With its certificates. A model from ``riskcert fit`` predicts from a table or the path of one.
    """
    saved, beside = read_folder(path), Path(path) / CERTIFICATE
    model = _opened(saved, Path(path), trusted)
    if saved.certificate_file is not None:
        stated = from_json(saved.certificate_file, str(beside))
        if not stated.intact:
            raise InputError(
                f"{beside} is damaged or was edited. Restore it, or remove it: the model has its own copy."
            )
        if stated.certificates != bound_to(model._certificates(), saved.sha256):
            warnings.warn(f"{beside} belongs to another model. Save this one again to replace it.", stacklevel=2)
    return model


def save_certified(model: Any, path: PathLike, *, details: bool = False) -> tuple[Certificate, ...]:
    """`save`, returning the certificates as they were written: each names the model's file by its hash."""
    from riskcert.report.page import render_page

    _check_savable(model)
    content = model._content(detailed=True)
    data = objects.to_bytes(model)
    certificates = bound_to(model._certificates(), hashlib.sha256(data).hexdigest())
    about = {"model": type(model).__name__, "written_by": _versions("scikit-learn", "skops", "numpy")}
    write_folder(path, data, about, {REPORT: render_page(content, details=details), CERTIFICATE: to_json(certificates)})
    return certificates


def _check_savable(model: Any) -> None:
    own = type(model).__module__.startswith("riskcert.")
    if isinstance(model, Reportable) and (key_of(model) or not own):
        return
    if own and hasattr(model, "save"):
        remedy = "Use its own .save(path)."
    elif isinstance(model, Reportable):
        remedy = "Keep its certificates with .to_json(path), and its report with .report(path)."
    else:
        remedy = "Give the model first and the folder second; to certify another model, use riskcert.certify."
    raise InputError(f"riskcert.save takes a fitted riskcert estimator, not a {type(model).__name__}. {remedy}")


def load_certified(model: Any, trusted: Iterable[str] = (), *, verifying: bool = False) -> tuple[Any, str | None]:
    """The model in a folder and the hash of its file; or a fitted estimator itself, and None.

    When `verifying` it with its data, there is no warning to do so.
    """
    if isinstance(model, str | os.PathLike):
        saved = read_folder(model)
        return _opened(saved, Path(model), trusted, verifying=verifying), saved.sha256
    if not hasattr(model, "_recount"):
        raise InputError(f"model must be a saved model's folder or a riskcert estimator, not a {type(model).__name__}.")
    return model, None


def _opened(saved: SavedModel, path: Path, trusted: Iterable[str], *, verifying: bool = False) -> Any:
    now, then = _versions("scikit-learn"), saved.manifest.get("written_by")
    other = {name: str(then[name]) for name in now if isinstance(then, dict) and then.get(name, now[name]) != now[name]}
    model = objects.from_bytes(saved.data, f"The model in {path}", trusted, other.get("scikit-learn"))
    for name, earlier in () if verifying else other.items():
        advice = "Verify it with its data before relying on it."
        warnings.warn(f"{path} was saved by {name} {earlier}, and this is {now[name]}. {advice}", stacklevel=3)
    if not isinstance(model, Reportable):
        raise InputError(f"{path} holds a {type(model).__name__}, not a riskcert estimator. Name another folder.")
    if found := problems(model._certificates()):
        raise InputError(f"The model in {path} has a certificate that does not verify. {found[0]} Fit it again.")
    return model


def _versions(*libraries: str) -> dict[str, str]:
    return {"riskcert": __version__} | {name: version(name) for name in libraries}


def bound_to(certificates: Iterable[Certificate], sha256: str) -> tuple[Certificate, ...]:
    return tuple(with_evidence(certificate, {"model_sha256": sha256}) for certificate in certificates)
