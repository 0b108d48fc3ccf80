"""Reading a certificate file: versioned JSON that holds the certificates of one call."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

from riskcert.certificate.record import FORMAT, VERSION, Certificate, checksum, freeze
from riskcert.errors import InputError

if TYPE_CHECKING:
    from pydantic import TypeAdapter


def headline(certificate: Certificate) -> dict[str, Any]:
    """The figures that every command's summary repeats from its first certificate."""
    claim = certificate.claim
    return {
        "covers": claim.covers,
        "n_examples": claim.n_examples,
        "confidence_level": certificate.confidence_level,
        "observed": None if claim.observed is None else claim.scale.value(claim.observed),
        "bound": certificate.bound,
        "guarantee": certificate.guarantee,
    }


@dataclass(frozen=True)
class CertificateFile:
    """A file's certificates, not yet verified; whether it is as it was written; and what stands beside them."""

    certificates: tuple[Certificate, ...]
    intact: bool
    summary: Mapping[str, Any]


def from_json(text: str | bytes, source: str = "The certificate file") -> CertificateFile:
    from pydantic import ValidationError

    try:
        document = json.loads(text, object_pairs_hook=_object)
        intact = isinstance(document, dict) and document.get("checksum") == checksum(document)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not valid JSON ({error}). Give a file that riskcert wrote.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{source} does not hold riskcert certificates. Give a file that riskcert wrote.")
    if (version := document.get("version")) != VERSION:
        raise InputError(f"{source} has format version {version!r}, and this riskcert reads {VERSION}. Upgrade it.")
    try:
        certificates = _adapter().validate_json(json.dumps(document.get("certificates")), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, ("certificates", *first["loc"])))
        raise InputError(f"{source} is damaged at {place}: {first['msg']}. Use the original file.") from None
    summary = {key: document[key] for key in document.keys() - {"format", "version", "certificates", "checksum"}}
    return CertificateFile(tuple(map(_frozen, certificates)), intact, summary)


@cache
def _adapter() -> "TypeAdapter[tuple[Certificate, ...]]":
    """Building it takes longer than reading a file with it."""
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(tuple[Certificate, ...], config=ConfigDict(extra="forbid", allow_inf_nan=False))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Python keeps the last of two equal keys, so the checksum would not see the first, which a person reads.
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r} stands twice in one object")
        members[key] = value
    return members


def _frozen(certificate: Certificate) -> Certificate:
    steps = tuple(replace(step, inputs=freeze(step.inputs)) for step in certificate.steps)
    return replace(certificate, steps=steps, evidence=freeze(certificate.evidence))
