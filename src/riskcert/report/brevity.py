"""What a rendering leaves out unless its reader asks for the details. The certificates and their file keep it all."""

from collections.abc import Sequence
from dataclasses import replace

from riskcert.certificate import Certificate
from riskcert.report.content import Content

_TRIVIAL_SHARE = 0.02  # of the largest part of a margin


def as_asked(content: Content, *, details: bool) -> Content:
    """The content that a renderer shows. The headline always stays."""
    if details:
        return content
    asked = [each for each in content.certificates if not _is_unasked(each, content)]
    shown = _without_repeats(asked)
    margin, trivial_margin = _split_margin(content.margin)
    content = replace(
        content,
        certificates=shown,
        notes=tuple(note for note in content.notes if note not in content.idle_notes),
        margin=margin,
        trivial_margin=trivial_margin,
    )
    if any(each.covers in ("random pick", "vote") for each in shown):
        return content
    return _without_random_pick(content)


def _is_unasked(certificate: Certificate, content: Content) -> bool:
    return certificate is not content.certificates[0] and any(certificate is each for each in content.unasked)


def _without_repeats(certificates: Sequence[Certificate]) -> tuple[Certificate, ...]:
    """A claim repeats an earlier one if it is about the same thing, assumes the same, and promises no more."""
    kept = []
    tightest: dict[object, float] = {}
    for certificate in certificates:
        topic = _topic(certificate)
        if topic not in tightest or certificate.bound < tightest[topic]:
            tightest[topic] = certificate.bound
            kept.append(certificate)
    return tuple(kept)


def _topic(certificate: Certificate) -> object:
    claim = certificate.claim
    about = (claim.subject, claim.covers, claim.scale, claim.population, certificate.facts.slice)
    return about, claim.observed, frozenset(claim.assumptions)


def _split_margin(margin: Sequence[tuple[str, float]]) -> tuple[tuple[tuple[str, float], ...], float]:
    """The parts that are worth naming, and the sum of the others."""
    least = _TRIVIAL_SHARE * max((abs(part) for _, part in margin), default=0.0)
    named = tuple((cause, part) for cause, part in margin if abs(part) >= least)
    return named, sum(part for _, part in margin if abs(part) < least)


def _without_random_pick(content: Content) -> Content:
    candidates = None if content.candidates is None else replace(content.candidates, weights=None)
    return replace(content, candidates=candidates, curve=None)
