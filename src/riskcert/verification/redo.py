"""Making certificates and summaries again from their sources, and saying where they differ."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from riskcert.certificate import Certificate, differences
from riskcert.certificate.issue import same
from riskcert.certificate.json_form import headline
from riskcert.certificate.record import freeze
from riskcert.certificate.support import MALFORMED
from riskcert.certificate.wording import statement
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric, UnitsInDoubt
from riskcert.errors import InputError, MisreadError, OtherFilesError
from riskcert.racing import conclusion
from riskcert.racing.journal import read_journal
from riskcert.readers.arguments import table_from_data, table_from_means, with_metrics
from riskcert.report.view import counted
from riskcert.verification.selections import misread_limit, misreading, outline, recorded_metric, replay

_DAMAGED = "The certificates' record of the selection is damaged."
_MISREAD = "The certificate rests on a misreading of its files. {} Select again from the same files."
_OTHER_FILES = "The data is not what was certified: its SHA-256 differs."
_SHOWN_EVIDENCE = (
    *("pick", "posterior", "beta", "paid_for", "members", "baseline", "baseline_picked", "counted", "slices"),
    *("finalists", "calls", "results_sha256", "retries", "threshold"),
)


def summary_problems(certificates: Sequence[Certificate], summary: Mapping[str, Any]) -> list[str]:
    """Scripts read the figures beside the certificates, so those must be the certified ones."""
    if not summary:
        return []
    try:
        certified = outline(certificates) if "selection" in certificates[0].evidence else headline(certificates[0])
    except MALFORMED:
        return [_misread_limit(certificates[0]) or _DAMAGED]
    optional = "improvement", "could_be_best", "slices", "meets_target", "unmet", "limits", "verdict", "passed"
    keys = summary.keys() & {*certified, *optional}
    wrong = sorted(key for key in keys if not same(summary[key], certified.get(key)))
    if "unmet" in wrong and (problem := _misread_limit(certificates[0])):
        return [problem]
    return [f"The file's {key!r} is not what its certificates say." for key in wrong]


def _misread_limit(certificate: Certificate) -> str | None:
    """None if no limit was misread, or if the record is too damaged to tell."""
    try:
        cause = misread_limit(certificate)
    except MALFORMED:
        return None
    return cause and _MISREAD.format(cause)


def vote_problems(certificates: Sequence[Certificate], data: Any, groups: Any) -> Iterator[str]:
    from riskcert.votes import replay_vote

    if not isinstance(data, tuple) or len(data) != 2:
        raise InputError("To recompute a vote, call riskcert.verify with data=(predictions, y), as certify_vote got.")
    for number, stated in enumerate(certificates, start=1):
        try:
            redone = replay_vote(stated, data[0], data[1], groups)
        except MALFORMED as error:
            reason = error if isinstance(error, InputError) else "Its record of the vote is damaged."
            yield f"Certificate {number} cannot be made again from this data. {reason}"
            return
        if any(stated.evidence.get(key) != redone.evidence[key] for key in ("voters", "labels_sha256")):
            yield "The data is not what was certified: its labels, its voters' names or their order differ."
            return
        if difference := _difference(stated, redone):
            yield f"Certificate {number} does not follow from the data, which gives {difference}"


def particle_problems(certificates: Sequence[Certificate], result: Any, data: Any, groups: Any) -> Iterator[str]:
    own = result._certificates()
    if any(certificate not in own for certificate in certificates):
        yield "The certificates were not issued for this posterior."
    elif data is not None and not (findings := result._recount(data, groups)):
        yield "The data is not what was certified: the SHA-256 of its values and groups differs."
    elif data is not None:
        for number, stated in enumerate(certificates, start=1):
            yield from (f"Certificate {number}: {each}." for each in differences(stated, findings[own.index(stated)]))


def race_problems(certificates: Sequence[Certificate], data: Any) -> Iterator[str]:
    if not isinstance(data, str | os.PathLike):
        raise InputError("To replay a race, give the path of its journal as the data.")
    journal = read_journal(data)
    try:
        redone = conclusion.replay(certificates[0], journal)
    except MALFORMED as error:
        reason = error if isinstance(error, InputError) else "One of them is damaged."
        yield f"The recorded race cannot be replayed from this journal. {reason}"
        return
    yield from _mismatches(certificates, redone)


def selection_problems(
    certificates: Sequence[Certificate], data: Any, groups: Any, by: Any, metrics: Any
) -> Iterator[str]:
    evidence = certificates[0].evidence
    try:
        scoring, certified = recorded_metric(evidence), _hashes(evidence)
        lacks_prior = evidence["selection"]["prior"] is not None and "log_prior" not in evidence
    except MALFORMED:
        yield _DAMAGED
        return
    if lacks_prior:
        raise InputError("This certificate does not hold its prior, so it can be verified only without the data.")
    try:
        results = with_metrics(_read(data, certificates, scoring, groups, by), metrics, data, groups=groups, by=by)
    except MisreadError as error:
        yield _MISREAD.format(error)
        return
    except OtherFilesError:
        yield _OTHER_FILES
        return
    problems = list(_replay_problems(certificates, results))
    if certified and (given := _hashes(results.evidence)) and certified != given:
        yield _OTHER_FILES
    elif problems and results.evidence.get("misread"):
        yield _MISREAD.format(" ".join(results.evidence["misread"]))
    yield from problems


def _replay_problems(certificates: Sequence[Certificate], results: LossTable) -> Iterator[str]:
    try:
        redone = replay(certificates[0].evidence, results)
    except (MisreadError, UnitsInDoubt) as error:
        yield _MISREAD.format(str(error).splitlines()[0])
        return
    except MALFORMED as error:
        reason = f" {error}" if isinstance(error, InputError) else ""
        size = counted(len(results.names), "candidate")
        unfit = f"The recorded options do not fit this data, which has {size}.{reason}"
        yield _misread_limit(certificates[0]) or unfit
        return
    yield from _mismatches(certificates, redone, results)


def _mismatches(
    certificates: Sequence[Certificate], redone: Sequence[Certificate], table: LossTable | None = None
) -> Iterator[str]:
    by_role = {_role(each): each for each in redone}
    for number, stated in enumerate(certificates, start=1):
        if (match := by_role.get(_role(stated))) is None:
            yield f"Certificate {number} is not one that the data gives with the recorded options."
        elif difference := _difference(stated, match):
            if table is not None and (cause := misreading(stated, match, table)):
                yield _MISREAD.format(cause)
            yield f"Certificate {number} does not follow from the data, which gives {difference}"


def _read(data: Any, certificates: Sequence[Certificate], scoring: Metric, groups: Any, by: Any) -> LossTable:
    evidence: Any = certificates[0].evidence
    if isinstance(data, LossTable):
        return data.other(None, scoring)
    if "from_means" in evidence:
        losses, scores = (None, data) if scoring.higher_is_better else (data, None)
        return table_from_means(losses=losses, scores=scores, value_range=scoring.value_range, **evidence["from_means"])
    paths = list(data) if isinstance(data, list | tuple) else [data]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        return table_from_data(data, scoring, groups=groups, by=by, certificates=certificates)
    from riskcert.readers.reading import read_as_recorded

    return read_as_recorded(paths, certificates, scoring)


def _hashes(evidence: Mapping[str, Any]) -> list[str]:
    return sorted(file["sha256"] for file in evidence.get("files", ()))


def _role(certificate: Certificate) -> object:
    """What tells the certificates of one selection apart."""
    evidence = certificate.evidence
    side = "baseline" in evidence and ("lower" if certificate.claim.scale.higher_is_better else "upper")
    return certificate.covers, side, repr(evidence.get("slice")), repr(evidence.get("limit"))


def _difference(stated: Certificate, redone: Certificate) -> str | None:
    """Every word that a reader is shown must be the data's: a true number under another name is a false claim."""
    claims = (freeze(replace(each.claim, assumptions=())) for each in (stated, redone))
    if stated.confidence_level != redone.confidence_level or not (same(*claims) and same(stated.bound, redone.bound)):
        basis = f"{redone.n_examples:,} examples and {redone.claim.n_candidates:,} candidates"
        return f"this, from {basis}: {statement(redone)}"
    for key in _SHOWN_EVIDENCE:
        if not same(stated.evidence.get(key), redone.evidence.get(key)):
            return f"another value for {key!r}."
    # The first release named its events, and broke ties among rivals, in other ways.
    if {"recipe", "paid_for"} & {*stated.evidence} and not same(freeze(stated.steps), freeze(redone.steps)):
        return "other weights for the localised prior." if "paid_for" in redone.evidence else "other steps."
    dropped = [text for text in redone.claim.assumptions if text not in stated.claim.assumptions]
    return f"it only on an assumption that it leaves out: {dropped[0]}" if dropped else None
