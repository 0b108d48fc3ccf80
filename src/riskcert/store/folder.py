"""The folder of a saved model. Its manifest is replaced last, so until then the earlier model is the one that loads."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from riskcert.errors import InputError
from riskcert.store.atomic import PathLike, locked, replacing, uninterrupted

FORMAT = "riskcert-model"
VERSION = 1
MANIFEST, CERTIFICATE, REPORT = "model.json", "certificate.json", "report.html"


@dataclass(frozen=True)
class SavedModel:
    data: bytes
    sha256: str
    manifest: Mapping[str, Any]
    certificate_file: bytes | None


def check_destination(folder: PathLike) -> None:
    """Refuse a place that cannot be written, or where a save would replace a file that no save wrote."""
    path = Path(folder)
    nearest = next(place for place in (path.absolute(), *path.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot save to {path}: {nearest} is not a folder that you can write to. Name another.")
    with locked(path, writing=False):
        taken = [name for name in (MANIFEST, CERTIFICATE, REPORT) if (path / name).exists() and not _model_files(path)]
    if taken:
        raise InputError(f"{path} has a {taken[0]} that is not part of a saved model. Move it, or name another folder.")


def write_folder(folder: PathLike, data: bytes, about: Mapping[str, Any], texts: Mapping[str, str]) -> None:
    """Save the model `data`, with `texts` by file name beside it. Other files in the folder are left alone."""
    check_destination(folder)
    path, sha256 = Path(folder), hashlib.sha256(data).hexdigest()
    manifest = json.dumps({"format": FORMAT, "version": VERSION, "sha256": sha256, **about}, indent=2) + "\n"
    files = {path / _model_name(sha256): data}
    files |= {
        path / name: text.encode(errors="backslashreplace") for name, text in {**texts, MANIFEST: manifest}.items()
    }
    try:
        path.mkdir(parents=True, exist_ok=True)
        with locked(path, writing=True), uninterrupted():
            _replace_all(path, files)
    except OSError as error:
        raise InputError(f"Cannot save to {error.filename}: {error.strerror}. Name another folder.") from None


def _replace_all(path: Path, files: Mapping[Path, bytes]) -> None:
    earlier = {file: file.read_bytes() if file.exists() else None for file in files}
    written: list[Path] = []
    try:
        for file, content in files.items():
            _write(file, content)
            written.append(file)
    except BaseException:
        for file in written:
            with suppress(OSError, InputError):
                _write(file, earlier[file])
        raise
    for file in set(_model_files(path)) - set(files):
        with suppress(OSError):
            file.unlink()


def read_folder(folder: PathLike) -> SavedModel:
    with locked(Path(folder), writing=False):
        return _read_folder(folder)


def _read_folder(folder: PathLike) -> SavedModel:
    path = Path(folder) / MANIFEST
    if not path.is_file():
        raise InputError(f"{Path(folder)} has no {MANIFEST}. Name a folder that riskcert fit or riskcert.save wrote.")
    try:
        manifest = json.loads(_read(path))
    except (json.JSONDecodeError, UnicodeError, RecursionError):
        raise _damaged(path, "it is not valid JSON") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(f"{path} is not riskcert's. Name a folder that riskcert fit or riskcert.save wrote.")
    version = manifest.get("version")
    if version != VERSION:
        raise InputError(f"{path} has format version {version!r}, and this riskcert reads {VERSION}. Upgrade riskcert.")
    sha256 = str(manifest.get("sha256"))
    if not re.fullmatch("[0-9a-f]{64}", sha256):
        raise _damaged(path, "it lacks the model's checksum")
    file = path.with_name(_model_name(sha256))
    data = _read(file)
    if hashlib.sha256(data).hexdigest() != sha256:
        raise _damaged(file, f"its checksum is not the one in {MANIFEST}")
    beside = path.with_name(CERTIFICATE)
    return SavedModel(data, sha256, manifest, _read(beside) if beside.is_file() else None)


def own_files(folder: Path) -> list[Path]:
    return [*_model_files(folder), *(folder / name for name in (MANIFEST, CERTIFICATE, REPORT))]


def _model_name(sha256: str) -> str:
    return f"model-{sha256[:16]}.skops"


def _model_files(folder: Path) -> list[Path]:
    return list(folder.glob(_model_name("#" * 16).replace("#", "[0-9a-f]")))


def _write(file: Path, content: bytes | None) -> None:
    if content is None:
        file.unlink()
        return
    with replacing(file) as draft:
        draft.write_bytes(content)


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Copy the model's whole folder.") from None


def _damaged(file: Path, why: str) -> InputError:
    return InputError(f"{file} is damaged: {why}. Restore the folder from a copy, or fit the model again.")
