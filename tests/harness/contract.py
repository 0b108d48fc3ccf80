"""The contract of a certificate: it survives JSON, it verifies, and it stops verifying when it is changed."""

import json
import pickle
from dataclasses import replace
from typing import get_args
from unittest import mock

import pytest

from riskcert.certificate import evaluator, from_json, ledger, problems, to_json, with_evidence
from riskcert.certificate.facts import Payment, Unit
from riskcert.errors import InputError

# The claim of these kinds counts its candidates and says whether a prior was stated, which leaves one payment.
LISTING_KINDS = ("selection", "comparison", "fitted models", "race", "ranking")


def check_contract(*certificates):
    """Pass all the certificates of one call."""
    text = to_json(certificates)
    stored = from_json(text)
    assert stored.intact
    assert stored.certificates == certificates
    assert pickle.loads(pickle.dumps(certificates)) == certificates
    assert problems(stored.certificates) == []
    assert 0 < sum(line.delta for line in ledger(certificates)) <= 1 - certificates[0].confidence_level + 1e-12
    for certificate in certificates:
        low, high = certificate.claim.loss_range
        assert low <= certificate.bound <= high
        assert certificate.claim.assumptions
        assert certificate.covers in str(certificate)
    for certificate in {0: certificates[0], len(certificates) - 1: certificates[-1]}.values():
        with _steps_remembered():
            _every_edit_is_caught(certificate.to_json())
            _resealed_forgeries_are_caught(certificate)
            _edited_facts_are_caught(certificate)


def _steps_remembered():
    """Most edits leave most steps as they were, and those need not be computed again."""
    evaluate, outputs = evaluator.evaluate, {}

    def remembered(rule_id, inputs, delta, earlier):
        key = repr((rule_id, dict(inputs), delta, [(step.name, step.rule, step.output) for step in earlier]))
        if key not in outputs:
            outputs[key] = evaluate(rule_id, inputs, delta, earlier)
        return outputs[key]

    return mock.patch.object(evaluator, "evaluate", remembered)


def _leaves(node, path=()):
    if isinstance(node, dict):
        for key, child in node.items():
            yield from _leaves(child, (*path, key))
    elif isinstance(node, list):
        for index, child in enumerate(node[:3]):
            yield from _leaves(child, (*path, index))
    else:
        yield path, node


def _every_edit_is_caught(text):
    for path, value in _leaves(json.loads(text)["certificates"]):
        edited = json.loads(text)
        parent = edited["certificates"]
        for key in path[:-1]:
            parent = parent[key]
        if isinstance(value, str):
            parent[path[-1]] = value + "x"
        else:
            parent[path[-1]] = not value if isinstance(value, bool) else 2 * (value or 0) + 1 + (value == -1)
        try:
            stored = from_json(json.dumps(edited))
        except InputError:
            continue
        assert not stored.intact, path
        assert problems(stored.certificates), path


def _resealed_forgeries_are_caught(certificate):
    """A forger can recompute the checksum, so the derivation itself must object."""
    *earlier, last = certificate.steps
    better = certificate.bound - 0.01
    flattering = {"bound": better, "guarantee": certificate.claim.scale.value(better)}
    spent = sum(line.delta for line in ledger([certificate]))
    forgeries = {
        "bound": flattering,
        "last output": {**flattering, "steps": (*earlier, replace(last, output=better))},
        "guarantee": {"guarantee": flattering["guarantee"]},
        "confidence": {"confidence_level": 1 - spent / 2},
        "rule": {"steps": (*earlier, replace(last, rule="trust_me"))},
        "no steps": {"steps": ()},
    }
    for name, changes in forgeries.items():
        if not problems([with_evidence(replace(certificate, **changes), {})]):
            pytest.fail(f"A certificate with a forged {name} verifies.")


def _edited_facts_are_caught(certificate):
    """An older certificate is given the facts that are inferred for it, so that they can be edited too."""
    facts = certificate.facts
    assert problems([with_evidence(certificate, {"facts": facts})]) == []
    for edit in _false_facts(certificate):
        if not problems([with_evidence(certificate, {"facts": replace(facts, **edit)})]):
            pytest.fail(f"A certificate with the facts {facts} verifies after the edit {edit}.")


def _false_facts(certificate):
    facts = certificate.facts
    yield from ({"unit": unit} for unit in get_args(Unit) if unit != facts.unit)
    yield {"slice": "a slice that the claim does not name"}
    yield {"role": "pick" if facts.role == "shortlist" else "shortlist"}
    if facts.kind != "race":
        yield {"payment": "finalists"}
    if facts.kind == "search":
        yield {"payment": "stated prior"}
    if facts.kind in LISTING_KINDS and certificate.claim.n_candidates is not None:
        yield from ({"payment": payment} for payment in get_args(Payment) if payment != facts.payment)
        for kind in ("search", "estimator", "vote", "particles", "network"):
            yield {"kind": kind, "payment": "learnt prior"}
