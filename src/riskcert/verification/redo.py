"""Making certificates and summaries again from their sources, and saying where they differ."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from riskcert.certificate import Certificate, differences, upgrade
from riskcert.certificate.facts import Kind
from riskcert.certificate.issue import same
from riskcert.certificate.json_form import headline
from riskcert.certificate.record import freeze
from riskcert.certificate.support import MALFORMED
from riskcert.certificate.wording import statement
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric, UnitsInDoubt
from riskcert.errors import InputError, MisreadError, OtherFilesError
from riskcert.readers.arguments import table_from_data, table_from_means, with_metrics
from riskcert.report import Reportable
from riskcert.report.view import counted
from riskcert.verification import labels
from riskcert.verification.older_selections import misread_limit, misreading
from riskcert.verification.selections import outline, recorded_metric, replay, replayed_t_limits

_DAMAGED = "The certificates' record of the selection is damaged."
_MISREAD = "The certificate rests on a misreading of its files. {} Select again from the same files."
_OTHER_FILES = "The data is not what was certified: its SHA-256 differs."
_SHOWN_EVIDENCE = (
    "board",
    *("pick", "posterior", "beta", "paid_for", "members", "baseline", "baseline_picked", "counted", "slices"),
    *("finalists", "calls", "results_sha256", "retries", "threshold", "slice", "limit", "undefined_slices"),
    "judge",
)


@dataclass(frozen=True)
class Sources:
    """What `verify` was given to make the certificates again from. It is its parameters, and the file's summary."""

    data: Any
    model: Any
    groups: Any
    by: Any
    metrics: Any
    trusted: Iterable[str]
    summary: Mapping[str, Any] = field(default_factory=dict)
    human: Any = None


def source_problems(certificates: Sequence[Certificate], sources: Sources) -> Iterable[str]:
    """The problems that the data or the model shows, by the kind that the certificates record."""
    kind = certificates[0].facts.kind
    if sources.model is None:
        return _REDONE_FROM_DATA[kind](certificates, sources)
    if kind == "particles" and isinstance(sources.model, Reportable):
        return _particle_problems(certificates, sources.model, sources)
    return _model_problems(certificates, sources)


def summary_problems(certificates: Sequence[Certificate], summary: Mapping[str, Any]) -> list[str]:
    """Scripts read the figures beside the certificates, so those must be the certified ones."""
    if not summary:
        return []
    has_outline = certificates[0].facts.kind in ("selection", "comparison", "ranking")
    try:
        certified = outline(certificates, summary) if has_outline else headline(certificates[0])
    except MALFORMED:
        return [_misread_limit(certificates[0]) or _DAMAGED]
    optional = "improvement", "could_be_best", "slices", "meets_target", "unmet", "limits", "verdict", "passed"
    keys = summary.keys() & {*certified, *optional}
    wrong = sorted(key for key in keys if not same(summary[key], certified.get(key)))
    misread = _misread_limit(certificates[0]) if "unmet" in wrong else None
    if misread:
        return [misread]
    return [f"The file's {key!r} is not what its certificates say." for key in wrong]


def _misread_limit(certificate: Certificate) -> str | None:
    """None if no limit was misread, or if the record is too damaged to tell."""
    try:
        cause = misread_limit(certificate)
    except MALFORMED:
        return None
    return cause and _MISREAD.format(cause)


def _refuse_data_alone(certificates: Sequence[Certificate], sources: Sources) -> NoReturn:
    raise InputError(
        "The data alone cannot redo these certificates. If they are an estimator's, give it too (--model DIR); "
        "otherwise leave out the data."
    )


def _model_problems(certificates: Sequence[Certificate], sources: Sources) -> list[str]:
    from riskcert.autofit import model_problems

    return model_problems(certificates, sources.model, sources.data, sources.groups, sources.trusted, sources.by)


def _vote_problems(certificates: Sequence[Certificate], sources: Sources) -> Iterator[str]:
    from riskcert.votes import replay_vote

    # The voters of a forest are inside the model, and are no columns of any data.
    if certificates[0].evidence.get("voters") is None:
        _refuse_data_alone(certificates, sources)
    if not isinstance(sources.data, tuple) or len(sources.data) != 2:
        raise InputError("To recompute a vote, call riskcert.verify with data=(predictions, y), as certify_vote got.")
    predictions, y = sources.data
    for number, stated in enumerate(certificates, start=1):
        try:
            redone = replay_vote(stated, predictions, y, sources.groups)
        except MALFORMED as error:
            reason = error if isinstance(error, InputError) else "Its record of the vote is damaged."
            yield f"Certificate {number} cannot be made again from this data. {reason}"
            return
        if any(stated.evidence.get(key) != redone.evidence[key] for key in ("voters", "labels_sha256")):
            yield "The data is not what was certified: its labels, its voters' names or their order differ."
            return
        difference = _difference(stated, redone)
        if difference:
            yield f"Certificate {number} does not follow from the data, which gives {difference}"


def _particle_problems(certificates: Sequence[Certificate], result: Any, sources: Sources) -> Iterator[str]:
    own = result._certificates()
    if any(certificate not in own for certificate in certificates):
        yield "The certificates were not issued for this posterior."
        return
    if sources.data is None:
        return
    findings = result._recount(sources.data, sources.groups)
    if not findings:
        yield "The data is not what was certified: the SHA-256 of its values and groups differs."
        return
    for number, stated in enumerate(certificates, start=1):
        for difference in differences(stated, findings[own.index(stated)]):
            yield f"Certificate {number}: {difference}."


def _race_problems(certificates: Sequence[Certificate], sources: Sources) -> Iterator[str]:
    from riskcert.racing import conclusion
    from riskcert.racing.journal import read_journal

    if not isinstance(sources.data, str | os.PathLike):
        raise InputError("To replay a race, give the path of its journal as the data.")
    journal = read_journal(sources.data)
    try:
        redone = conclusion.replay(certificates[0], journal)
    except MALFORMED as error:
        reason = error if isinstance(error, InputError) else "One of them is damaged."
        yield f"The recorded race cannot be replayed from this journal. {reason}"
        return
    yield from _mismatches(certificates, redone)


def _selection_problems(certificates: Sequence[Certificate], sources: Sources) -> Iterator[str]:
    evidence = certificates[0].evidence
    data, groups, by = sources.data, sources.groups, sources.by
    try:
        scoring, certified = recorded_metric(evidence), _hashes(evidence)
        labelling = labels.Labelling.of(evidence)
        lacks_prior = evidence["selection"]["prior"] is not None and "log_prior" not in evidence
    except MALFORMED:
        yield _DAMAGED
        return
    if lacks_prior:
        raise InputError("This certificate does not hold its prior, so it can be verified only without the data.")
    try:
        data, human = labelling.set_apart(data, sources.human)
        table = labelling.added(_read(data, certificates, scoring, groups, by), human, data, groups)
        results = with_metrics(table, sources.metrics, data, groups=groups, by=by)
    except MisreadError as error:
        yield _MISREAD.format(error)
        return
    except OtherFilesError:
        yield _OTHER_FILES
        return
    problems = list(_replay_problems(certificates, results))
    given = _hashes(results.evidence)
    if certified and given and certified != given:
        yield _OTHER_FILES
    elif problems and results.evidence.get("misread"):
        yield _MISREAD.format(" ".join(results.evidence["misread"]))
    yield from problems
    if not problems and certificates[0].facts.kind == "comparison" and sources.summary.get("approximate"):
        yield from _t_limit_problems(certificates[0], results, sources.summary)


def _t_limit_problems(certificate: Certificate, results: LossTable, summary: Mapping[str, Any]) -> Iterator[str]:
    """No certificate holds the approximate limits, so only the data can check those that a verdict follows."""
    for key, figures in replayed_t_limits(certificate, results).items():
        if not same(summary.get(key), figures):
            yield f"The file's {key!r} is not what the data gives."


_REDONE_FROM_DATA: dict[Kind, Callable[[Sequence[Certificate], Sources], Iterable[str]]] = {
    "selection": _selection_problems,
    "comparison": _selection_problems,
    "ranking": _selection_problems,
    "race": _race_problems,
    "vote": _vote_problems,
    "fitted models": _refuse_data_alone,
    "search": _refuse_data_alone,
    "estimator": _refuse_data_alone,
    "particles": _refuse_data_alone,
    "network": _refuse_data_alone,
}


def _replay_problems(certificates: Sequence[Certificate], results: LossTable) -> Iterator[str]:
    try:
        redone = replay(certificates[0], results)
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
    by_key = {_key(each): each for each in redone}
    for number, stated in enumerate(certificates, start=1):
        match = by_key.get(_key(stated))
        if match is None:
            yield f"Certificate {number} is not one that the data gives with the recorded options."
            continue
        difference = _difference(stated, match)
        if difference is None:
            continue
        cause = None if table is None else misreading(stated, match, table)
        if cause:
            yield _MISREAD.format(cause)
        yield f"Certificate {number} does not follow from the data, which gives {difference}"


def _read(data: Any, certificates: Sequence[Certificate], scoring: Metric, groups: Any, by: Any) -> LossTable:
    evidence: Any = certificates[0].evidence
    if isinstance(data, LossTable):
        return data.other(None, scoring)
    if "from_means" in evidence:
        losses, scores = (None, data) if scoring.higher_is_better else (data, None)
        return table_from_means(losses=losses, scores=scores, value_range=scoring.value_range, **evidence["from_means"])
    if "pair" in evidence and isinstance(data, tuple) and len(data) == 2:
        from riskcert.readers.pairs import table_from_pair

        return table_from_pair(data[0], data[1], scoring, groups=groups, by=by)
    if scoring.preferences and "files" not in evidence:  # Verdicts in words are no paths.
        return table_from_data(data, scoring, groups=groups, by=by)
    paths = list(data) if isinstance(data, list | tuple) else [data]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        return table_from_data(data, scoring, groups=groups, by=by, certificates=certificates)
    from riskcert.readers.reading import read_as_recorded

    return read_as_recorded(paths, certificates, scoring)


def _hashes(evidence: Mapping[str, Any]) -> list[str]:
    return sorted(file["sha256"] for file in evidence.get("files", ()))


def _key(certificate: Certificate) -> object:
    """What tells the certificates of one call apart."""
    facts = certificate.facts
    return certificate.covers, facts.role, facts.topic, facts.slice


def _difference(stated: Certificate, redone: Certificate) -> str | None:
    """Every word that a reader is shown must be the data's: a true number under another name is a false claim."""
    if not _claim_the_same(stated, redone):
        basis = f"{redone.n_examples:,} examples and {redone.claim.n_candidates:,} candidates"
        return f"this, from {basis}: {statement(redone)}"
    for key in _SHOWN_EVIDENCE:
        if not same(stated.evidence.get(key), redone.evidence.get(key)):
            return f"another value for {key!r}."
    is_localised = redone.evidence.get("paid_for") is not None
    # The first release named its events, and broke ties among rivals, in other ways. It had no localised prior.
    steps_must_match = is_localised or not upgrade.is_first_release(stated)
    if steps_must_match and not same(freeze(stated.steps), freeze(redone.steps)):
        return "other weights for the localised prior." if is_localised else "other steps."
    dropped = [text for text in redone.claim.assumptions if text not in stated.claim.assumptions]
    if dropped:
        return f"it only on an assumption that it leaves out: {dropped[0]}"
    if not upgrade.is_older(stated) and stated.facts != redone.facts:
        return "another value for 'facts'."
    return None


def _claim_the_same(stated: Certificate, redone: Certificate) -> bool:
    """The assumptions are left out, since a certificate may state more of them than it needs."""
    claims = (freeze(replace(each.claim, assumptions=())) for each in (stated, redone))
    return stated.confidence_level == redone.confidence_level and same(*claims) and same(stated.bound, redone.bound)
