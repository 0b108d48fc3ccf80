"""A new certificate records its facts, and an older one's are inferred without changing it."""

import json
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import riskcert as rc
from riskcert.certificate import Call, Facts, Finding, Limit, Measurement, from_json, upgrade, wording
from riskcert.certificate.facts import Kind
from riskcert.certificate.payment import PAYMENTS
from riskcert.data.copies import Copies, certificate_per_distinct_row
from riskcert.verification.redo import _REDONE_FROM_DATA

STORED = Path(__file__).parents[1] / "stored"
ERRORS = np.random.default_rng(0).random((200, 3)) < 0.3
PICK, FURTHER, IMPROVEMENT = ("pick", None, None), ("further", None, None), ("improvement", None, None)


def stored(name):
    path = STORED / name
    path = path / "certificate.json" if path.is_dir() else path.with_name(f"{path.name}.json")
    return from_json(path.read_text(encoding="utf-8")).certificates


def issued(*, grouped=False, copies=None):
    call = Call(0.95)
    call.share("the bound", 1)
    limits = [Limit(Measurement(100, 0.1), "the bound")]
    about = {"kind": "estimator", "payment": "learnt prior", "role": "further", "topic": "recall", "grouped": grouped}
    finding = Finding("single model", "the model", wording.ERROR_RATE, limits, **about)
    return call.issue(finding if copies is None else copies.stated(finding))


def test_every_kind_has_its_payments_and_a_way_to_be_redone():
    assert set(PAYMENTS) == set(_REDONE_FROM_DATA) == set(get_args(Kind))


def test_the_facts_of_a_finding_are_recorded():
    (read,) = from_json(issued().to_json()).certificates
    assert read.facts == Facts("estimator", "further", "example", "learnt prior", "recall")
    assert read.evidence["facts"]["kind"] == "estimator"


@pytest.mark.parametrize(("grouped", "unit"), [(False, "distinct row"), (True, "group of distinct rows")])
def test_copies_change_the_unit_before_or_after_the_issue(grouped, unit):
    copies = Copies(np.arange(100), 300, divisor=3)
    before = issued(grouped=grouped, copies=copies)
    after = certificate_per_distinct_row(issued(grouped=grouped), copies.record)
    for certificate in (before, after):
        assert certificate.facts.unit == unit
        assert (certificate.facts.grouped, certificate.facts.distinct_rows) == (grouped, True)
        assert rc.verify(certificate)


@pytest.mark.parametrize(
    "labels", [["a, per distinct row", "b"], np.array([0.1, 0.7], np.float32)], ids=["like a unit", "float32"]
)
def test_a_slices_label_changes_no_other_fact(labels):
    choice = rc.select(losses=ERRORS, by=np.tile(labels, 100))
    assert {(each.facts.role, each.facts.unit) for each in choice.slices.values()} == {("further", "example")}


@pytest.mark.parametrize(
    ("name", "kind", "unit", "payment"),
    [
        ("format-1/selections/default", "selection", "example", "equal prior"),
        ("format-1/selections/groups", "selection", "group", "equal prior"),
        ("format-1/others/means", "selection", "example", "stated prior"),
        ("format-1/decisions/groups", "comparison", "group", "equal prior"),
        ("format-1/races/crowd-prior", "race", "example", "finalists"),
        ("format-1/races/baseline-groups", "race", "group", "finalists"),
        ("format-1/others/fitted", "fitted models", "example", "equal prior"),
        ("format-1/fitted-models/threshold", "fitted models", "example", "stated prior"),
        ("format-1/estimators/search-subsample", "search", "example", "learnt prior"),
        ("format-1/table-models/recall-in-groups", "search", "group", "learnt prior"),
        ("format-1/estimators/tree", "estimator", "example", "learnt prior"),
        ("format-1/estimators/linear-data-free", "estimator", "example", "stated prior"),
        ("together/after-0.2.0/copies", "estimator", "distinct row", "learnt prior"),
        ("format-1/estimators/forest", "vote", "example", "equal prior"),
        ("format-1/estimators/forest-holdout", "vote", "example", "equal prior"),
        ("format-1/others/vote-tandem", "vote", "example", "equal prior"),
        ("format-1/others/particles", "particles", "example", "stated prior"),
    ],
)
def test_an_older_calls_kind_unit_and_payment(name, kind, unit, payment):
    found = {(each.facts.kind, each.facts.unit, each.facts.payment) for each in stored(name)}
    assert found == {(kind, unit, payment)}


@pytest.mark.parametrize(
    ("name", "payment"), [("holdout", "equal prior"), ("gaussian", "learnt prior"), ("draw", "learnt prior")]
)
def test_an_older_networks_facts(name, payment):
    safetensors = pytest.importorskip("safetensors")
    with safetensors.safe_open(STORED / f"format-1/networks/{name}.safetensors", "numpy") as file:
        header = json.loads(file.metadata()["riskcert"])
    (certificate,) = from_json(header["certificate"]).certificates
    assert certificate.facts == Facts("network", "pick", "example", payment)


@pytest.mark.parametrize(
    ("name", "questions"),
    [
        ("format-1/decisions/select-baseline", [PICK, IMPROVEMENT, ("shortlist", None, None)]),
        ("format-1/decisions/select-limits", [PICK, ("requirement", "toxic<=0.1", None)]),
        ("format-1/decisions/slices", [IMPROVEMENT, ("upper limit", None, None), ("upper limit", None, "x")]),
        ("first-release-logs/harness-by-task", [PICK, ("further", None, "x")]),
        ("format-1/predictions/misses", [PICK, ("threshold", "max_miss_rate", None)]),
        ("format-1/races/baseline-groups", [PICK, IMPROVEMENT]),
        ("format-1/fitted-models/baseline", [PICK, IMPROVEMENT]),
        ("format-1/estimators/search-threshold", [PICK, ("threshold", "max_miss_rate", None)]),
        (
            "format-1/estimators/search-limited-recall",
            [("pick", "max_miss_rate", None), ("threshold", "max_miss_rate", None), FURTHER],
        ),
        (
            "format-1/estimators/search-false-positives",
            [PICK, ("threshold", "max_false_positive_rate", "where column 'by' is 0"), FURTHER],
        ),
        (
            "format-1/fitted-models/threshold",
            [PICK, ("threshold", "min_precision", None), FURTHER, ("further", None, "where column 'by' is 1")],
        ),
    ],
)
def test_an_older_certificates_role_topic_and_slice(name, questions):
    """The first question is the headline's, and the others come in their order among the rest."""
    found = [(each.facts.role, each.facts.topic, each.facts.slice) for each in stored(name)]
    assert found[0] == questions[0]
    assert [question for question in dict.fromkeys(found) if question in questions] == questions


def test_reading_the_facts_leaves_an_older_certificate_as_it_was():
    (certificate, *_), (again, *_) = stored("format-1/selections/default"), stored("format-1/selections/default")
    assert upgrade.is_older(certificate)
    assert certificate.facts.kind == "selection"
    assert vars(certificate) == vars(again)


@pytest.mark.parametrize(
    "options", [{}, {"prior": [1, 2, 3]}, {"groups": np.arange(200) // 2}], ids=lambda x: str([*x])
)
def test_a_selection_records_what_would_be_inferred(options):
    choice = rc.select(losses=ERRORS, baseline=1, could_be_best=True, by=np.arange(200) // 100, **options)
    for certificate in choice.certificates:
        evidence = {key: value for key, value in certificate.evidence.items() if key != "facts"}
        assert replace(certificate, evidence=evidence).facts == certificate.facts
