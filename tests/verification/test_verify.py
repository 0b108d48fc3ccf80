"""Anyone can recompute a checksum, so verifying against the data must expose every false statement by itself."""

import json
from dataclasses import replace

import numpy as np
import pytest

import riskcert as rc
from riskcert.certificate import problems, to_json, with_evidence
from riskcert.verification.selections import outline

LOSSES = (np.random.default_rng(0).random((200, 1)) < [0.5, 0.2, 0.21]) * 0.9
BY = np.arange(200) % 2
CHOICE = rc.select(losses=LOSSES, prior=[1, 2, 1], baseline=0, could_be_best=True, by=BY)
PICK, RANDOM, IMPROVEMENT, MEMBERS, SLICE, _ = range(6)


def forged(place, evidence=None, **claim):
    certificates = list(CHOICE.certificates)
    changed = replace(certificates[place], claim=replace(certificates[place].claim, **claim))
    certificates[place] = with_evidence(changed, evidence or {})
    return certificates


def test_the_true_certificates_verify_and_the_set_is_named():
    outcome = rc.verify(to_json(forged(PICK), outline(CHOICE.certificates)), data=LOSSES, by=BY)
    assert outcome.recomputed
    assert "The set: 1, 2." in str(outcome)


@pytest.mark.parametrize(
    ("place", "changes"),
    [
        (PICK, {"subject": "candidate 0"}),
        (PICK, {"population": "any examples at all"}),
        (PICK, {"assumptions": CHOICE.certificate.claim.assumptions[:-1]}),
        (PICK, {"n_candidates": 1000}),
        (PICK, {"observed": 0.01}),
        (PICK, {"evidence": {"pick": "0"}}),
        (RANDOM, {"subject": "candidate 0"}),
        (RANDOM, {"covers": "single model"}),
        (RANDOM, {"evidence": {"posterior": {"0": 1.0, "1": 0.0, "2": 0.0}}}),
        (IMPROVEMENT, {"scale": replace(CHOICE.improvement.claim.scale, name="the improvement over candidate 2")}),
        (MEMBERS, {"evidence": {"members": ["0", "1"]}}),
        (SLICE, {"population": CHOICE.certificate.claim.population}),
    ],
)
def test_a_true_number_under_other_words_fails(place, changes):
    assert f"Certificate {place + 1}" in " ".join(rc.verify(forged(place, **changes), data=LOSSES, by=BY).problems)


def test_a_bound_cannot_be_passed_off_at_a_higher_confidence():
    true = rc.select(losses=LOSSES, method="occam", confidence_level=0.5).certificate
    # Less delta for a heavier prior gives the same number.
    step = true.steps[0]
    step = replace(step, delta=0.2, inputs={**step.inputs, "log_prior": step.inputs["log_prior"] + np.log(0.5 / 0.2)})
    false = with_evidence(replace(true, confidence_level=0.8, steps=(step,)), {})
    assert "pays 0.18" in problems([false])[0]
    assert not rc.verify(false, data=LOSSES)


@pytest.mark.parametrize(
    "changes",
    [{"guarantee": 0.01}, {"best": "0"}, {"improvement": 0.5}, {"meets_target": True}, {"could_be_best": ["1"]}],
    ids=str,
)
def test_the_figures_beside_the_certificates_must_be_theirs(changes):
    (problem,) = rc.verify(to_json(CHOICE.certificates, outline(CHOICE.certificates) | changes)).problems
    assert repr(*changes) in problem


@pytest.mark.parametrize(
    "evidence",
    [
        {"selection": 3},
        {"selection": CHOICE.certificate.evidence["selection"] | {"beta": "much"}},
        {"selection": CHOICE.certificate.evidence["selection"] | {"settings": {"method": "draw"}}},
        {"log_prior": "abc"},
        {"log_prior": [1e30] * 3},
        {"files": [1]},
    ],
)
def test_damaged_evidence_fails_without_a_traceback(evidence):
    assert not rc.verify(forged(PICK, evidence), data=LOSSES, by=BY)


@pytest.mark.parametrize(
    "data", [LOSSES[:, :2], np.tile(LOSSES, 2), LOSSES[:, ::-1]], ids=["fewer", "more", "reversed"]
)
def test_other_candidates_fail_the_verification(data):
    assert not rc.verify(CHOICE, data=data, by=BY)


def test_a_prior_that_names_a_deleted_candidate_without_weight_replays():
    choice = rc.select(losses=LOSSES, prior={0: 1, 1: 1, 2: 1, "gone": 0})
    assert json.loads(choice.to_json())["certificates"][0]["claim"]["n_candidates"] == 4
    assert rc.verify(choice.to_json(), data=LOSSES)


@pytest.mark.parametrize("source", [None, 0.3, b"{}", "a\0b", "{", ["c.json"]])
def test_what_is_no_certificate_is_refused(source):
    with pytest.raises(rc.InputError):
        rc.verify(source)


@pytest.mark.parametrize("has_summary", [True, False])
def test_an_earlier_percentage_in_a_range_that_has_none_is_a_misreading(has_summary):
    metrics = {"h": np.full((200, 3), 30.0)}
    made = rc.select(losses=LOSSES, metrics=metrics, require="h[0,200]>=0.5").certificates
    earlier = []
    for certificate in made:
        selection, recipe = dict(certificate.evidence["selection"]), dict(certificate.evidence["recipe"])
        selection["settings"] = dict(selection["settings"]) | {"require": ["h[0,200]>=50%"]}
        earlier.append(with_evidence(certificate, {"selection": selection, "recipe": recipe | {"wording": 2}}))
    stored = to_json(earlier, outline(made)) if has_summary else earlier
    (problem,) = rc.verify(stored, data=LOSSES, metrics=metrics).problems
    assert "rests on a misreading" in problem
