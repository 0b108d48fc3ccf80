"""What older certificates of tables and frames need, so that today's readers can follow them.

Those of version 0.1.0 have no record of their columns' roles. It is worked out here from what they state.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from riskcert.certificate import Certificate, recipe
from riskcert.certificate.wording import JUDGED
from riskcert.data.groups import ClassesInDoubt
from riskcert.data.loss_table import LossTable
from riskcert.data.metric import Metric
from riskcert.errors import MisreadError
from riskcert.questions import Answer
from riskcert.readers.answering import Read, Trial
from riskcert.readers.columns import Roles
from riskcert.readers.doubts import name_several_metrics
from riskcert.readers.guessing import find_roles
from riskcert.tables.cells import listed, tidy
from riskcert.tables.options import ReadOptions
from riskcert.tables.recorded import check_earlier_frame
from riskcert.tables.table import Table

Files = Sequence[Mapping[str, Any]]  # what a certificate records of each
# Version 0.1.0 said none of these things in its claims.
_LATER_ROLES = ("metric", "judged", "mix")


class ReadFollowing(Protocol):
    """Reads the certified files, following a record of them."""

    def __call__(self, options: ReadOptions, scoring: Metric, *, recorded: Files) -> LossTable: ...


def read_certified_tables(
    read: ReadFollowing, options: ReadOptions, scoring: Metric, files: Files, certificates: Sequence[Certificate]
) -> LossTable:
    """The tables as their certificates read them, whichever release made those."""
    try:
        if any("columns" in file for file in files):
            return read(options, scoring, recorded=files)
        return _read_as_first_release(read, options, scoring, files, certificates)
    except ClassesInDoubt:
        # Earlier releases asked nothing, and their claims are about the classes as they are spelled.
        return read_certified_tables(read, replace(options, spellings="apart"), scoring, files, certificates)


def _read_as_first_release(
    read: ReadFollowing, options: ReadOptions, scoring: Metric, files: Files, certificates: Sequence[Certificate]
) -> LossTable:
    evidence = _upgraded_evidence(partial(read, recorded=files), options, scoring, certificates)
    upgraded = [dict(file) for file in evidence["files"]]
    for file in upgraded:
        if "columns" in file:
            file["columns"] = _first_roles(file["columns"], options)
    table = read(options, scoring, recorded=upgraded)
    reasons = ["Unless it was altered, the first release read the table wrongly."]
    return replace(table, evidence={**table.evidence, "misread": reasons})


def _upgraded_evidence(
    read: Read, options: ReadOptions, scoring: Metric, certificates: Sequence[Certificate]
) -> Mapping[str, Any]:
    """The evidence of today's reading under the options that give the stated examples and candidates.

    If no options do, it is that of the reading without any.

    Raises
    ------
    InputError
        If the stated candidates are metrics, or that reading is refused.
    """
    claim = certificates[0].claim
    stated = _stated_candidates(certificates)
    trial = Trial(read, options, scoring)
    readings = [results for _, results in trial.ends(Answer("", {}), most=10)]
    # The stated candidates may settle a question, but not overrule a refusal.
    for start in ({"candidates": stated}, {"layout": "wide"}, {"layout": "auto"}) if readings else ():
        readings += [results for _, results in trial.ends(Answer("", start), most=10)]
    for results in filter(None, readings):
        found = [str(name) for name in results.names]
        are_stated = found == stated if stated else len(found) == claim.n_candidates
        if are_stated and results.n == claim.n_examples:
            return results.evidence
    return read(options, scoring).evidence


def _first_roles(record: Mapping[str, Any], options: ReadOptions) -> dict[str, Any]:
    """Today's record of some roles, as version 0.1.0 would have kept it."""
    roles = {key: value for key, value in record.items() if key not in _LATER_ROLES}
    return roles | ({"metric": options.metric} if options.metric else {})


def check_certified_frame(frame: Any, certificates: Sequence[Certificate]) -> None:
    """Refuse a frame with rows of summaries, if an earlier release made the certificates and so counted those rows."""
    if recipe.recorded(certificates[0].evidence).wording < 3:
        check_earlier_frame(frame)


def roles_in_frame(frame: Table, options: ReadOptions, scoring: Metric, certificates: Sequence[Certificate]) -> Roles:
    """For a frame without a record, which later versions also leave out if every column is a candidate."""
    stated = [name for name in map(tidy, _stated_candidates(certificates)) if name in frame.columns]
    _, roles = find_roles(frame, replace(options, candidates=tuple(stated), layout="wide"), scoring)
    roles.judged = roles.judged and JUDGED in certificates[0].claim.assumptions
    return roles


def _stated_candidates(certificates: Sequence[Certificate]) -> list[str]:
    """Version 0.1.0 took every column of numbers for a candidate, which today's options could repeat but should not."""
    stated = next((list(each.evidence["posterior"]) for each in certificates if "posterior" in each.evidence), [])
    if name_several_metrics(stated):
        raise MisreadError(f"Its candidates {listed(stated)} are metrics of one system.")
    return stated
