"""The certificate: its record, its evaluator and its JSON form."""

from riskcert.certificate.evaluator import LedgerLine, ledger, problems, total_delta
from riskcert.certificate.facts import Facts
from riskcert.certificate.issue import Call, differences, with_evidence
from riskcert.certificate.json_form import from_json
from riskcert.certificate.measurement import Finding, Limit, Measurement
from riskcert.certificate.record import Certificate, Claim, Covers, Step, to_json
from riskcert.certificate.scale import Scale

__all__ = [
    "Call",
    "Certificate",
    "Claim",
    "Covers",
    "Facts",
    "Finding",
    "LedgerLine",
    "Limit",
    "Measurement",
    "Scale",
    "Step",
    "differences",
    "from_json",
    "ledger",
    "problems",
    "to_json",
    "total_delta",
    "with_evidence",
]
