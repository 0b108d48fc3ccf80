"""Anyone can redo a checksum and a step, so each claim must be tied to its steps, without the data."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

import riskcert as rc
from riskcert.certificate import Step, with_evidence
from riskcert.certificate.evaluator import evaluate
from riskcert.certificate.facts import Kind, Payment

ERRORS = np.random.default_rng(0).random((200, 1000)) < 0.5


def forged(certificate, inputs=None, step=None, evidence=None, **claim):
    """Every output and checksum is right for the edited inputs."""
    step = step or replace(certificate.steps[-1], inputs={**certificate.steps[-1].inputs, **(inputs or {})})
    bound = evaluate(step.rule, step.inputs, step.delta, ())
    changed = replace(
        certificate,
        claim=replace(certificate.claim, **claim),
        steps=(replace(step, output=bound),),
        bound=bound,
        guarantee=certificate.claim.scale.value(bound),
        evidence=certificate.evidence if evidence is None else evidence,
    )
    return " ".join(rc.verify(with_evidence(changed, {})).problems)


def single(**options):
    return rc.select(losses=ERRORS, method="occam", **options).certificate


def test_a_certificate_sealed_again_without_an_edit_verifies():
    assert forged(single()) == ""


@pytest.mark.parametrize("prior", [None, np.arange(1, 1001)], ids=["uniform", "stated"])
def test_a_thousand_candidates_must_be_paid_for(prior):
    assert "choice among 1,000 candidates" in forged(single(prior=prior), {"log_prior": 0.0})


def test_a_recorded_prior_cannot_have_more_than_all_the_mass():
    true = single(prior=np.ones(1000))
    assert "more mass" in forged(true, {"log_prior": 0.0}, evidence={**true.evidence, "log_prior": [0.0] * 1000})


def test_a_random_pick_pays_for_its_posterior():
    assert "choice among" in forged(rc.select(losses=ERRORS, method="gibbs").certificate, {"kl": 0.0})


@pytest.mark.parametrize(
    "edit", [{"inputs": {"errors": 3}}, {"observed": 0.01}, {"observed": 0.49}, {"observed": None}], ids=str
)
def test_the_errors_must_be_those_observed(edit):
    assert "observed loss" in forged(single(inequality="binomial"), **edit)


@pytest.mark.parametrize("covers", ["single model", "random pick", "vote", "set of candidates"])
def test_monte_carlo_alone_says_nothing_of_new_examples(covers):
    true = single()
    step = Step("bound", "monte_carlo", {"sampled_loss": true.claim.observed, "draws": 10**9}, "draws", 0.05, 0.0)
    assert f"bound no {covers}" in forged(true, step=step, covers=covers, n_candidates=None)


@pytest.mark.parametrize("covers", ["single model", "vote", "set of candidates"])
@pytest.mark.parametrize("options", [{}, {"anytime": True}, {"inequality": "empirical-bernstein"}], ids=str)
@pytest.mark.parametrize("keep_evidence", [True, False])
def test_a_random_picks_bound_covers_nothing_else(covers, options, keep_evidence):
    true = rc.select(losses=ERRORS, method="gibbs", **options).certificate
    assert forged(true, covers=covers, evidence=None if keep_evidence else {})


@pytest.mark.parametrize("covers", ["random pick", "vote"])
def test_a_single_models_bound_covers_nothing_else(covers):
    assert f"bound no {covers}" in forged(single(), covers=covers)


def with_facts(certificate, **edit):
    return {**certificate.evidence, "facts": {**certificate.evidence["facts"], **edit}}


@pytest.mark.parametrize("kind", get_args(Kind))
@pytest.mark.parametrize("payment", get_args(Payment))
@pytest.mark.parametrize(("method", "free"), [("occam", {"log_prior": 0.0}), ("gibbs", {"kl": 0.0})])
def test_no_kind_or_payment_excuses_a_thousand_candidates(kind, payment, method, free):
    true = rc.select(losses=ERRORS, method=method).certificate
    assert forged(true, free, evidence=with_facts(true, kind=kind, payment=payment))


@pytest.mark.parametrize("kind", get_args(Kind))
def test_no_kind_lets_the_count_of_candidates_fall(kind):
    true = rc.select(losses=ERRORS, method="gibbs").certificate
    assert forged(true, {"kl": 0.0}, evidence=with_facts(true, kind=kind), n_candidates=1)


def test_a_pick_cannot_pay_as_an_improvement_does():
    true = single(prior=np.arange(1, 1001))
    assert "role 'improvement'" in forged(true, {"log_prior": 0.0}, evidence=with_facts(true, role="improvement"))


@pytest.mark.parametrize(
    ("role", "topic", "verifies"),
    [
        ("threshold", "max_miss_rate", True),
        ("pick", "max_false_positive_rate", True),
        ("threshold", "min_precision", False),
        ("further", "max_miss_rate", False),
    ],
)
def test_only_a_limited_rate_may_be_observed_below_its_steps(role, topic, verifies):
    true = single()
    evidence = with_facts(true, role=role, topic=topic)
    assert (forged(true, evidence={**evidence, "threshold": 0.5}, observed=0.01) == "") == verifies
    assert "observed loss" in forged(true, evidence=evidence, observed=0.01)


@pytest.mark.parametrize("facts", [None, "text", {}, {"kind": "selection"}], ids=str)
def test_damaged_facts_are_no_traceback(facts):
    assert "facts cannot be read" in forged(single(), evidence={**single().evidence, "facts": facts})


@pytest.mark.parametrize("name", ["kind", "role", "unit", "payment"])
def test_an_unknown_fact_may_be_of_a_later_release(name):
    assert "a newer riskcert" in forged(single(), evidence=with_facts(single(), **{name: "novel"}))


@pytest.mark.parametrize("edit", [{"kind": "comparison"}, {"role": "further"}, {"topic": "safety"}], ids=str)
def test_facts_that_cost_nothing_are_held_against_the_data(edit):
    true = single()
    edited = with_evidence(true, with_facts(true, **edit))
    assert rc.verify(true, data=ERRORS)
    assert not rc.verify(edited, data=ERRORS)


@pytest.mark.parametrize("with_id", [True, False], ids=["today", "first release"])
def test_the_certificates_of_separate_calls_do_not_hold_together(with_id):
    found = [rc.select(losses=ERRORS[:, 50 * i : 50 * i + 50], method="occam").certificate for i in range(20)]
    if not with_id:
        bare = [
            {key: value for key, value in each.evidence.items() if key not in ("recipe", "facts")} for each in found
        ]
        found = [with_evidence(replace(each, evidence=old), {}) for each, old in zip(found, bare, strict=True)]
    assert all(map(rc.verify, found))
    assert "separate calls" in rc.verify(found).problems[0]


def test_two_picks_do_not_hold_together_under_a_copied_id():
    first, second = (rc.select(losses=part, method="occam").certificate for part in np.hsplit(ERRORS, 2))
    assert first.claim.subject != second.claim.subject
    assert "separate calls" in str(rc.verify([first, with_evidence(second, {"recipe": first.evidence["recipe"]})]))


@pytest.mark.parametrize("evidence", [{"split": {}}, {"strategy": "race", "split": {}}, {"voters": []}], ids=str)
def test_other_evidence_excuses_no_listed_candidates(evidence):
    assert forged(single(), {"log_prior": 0.0}, evidence=evidence)


@pytest.mark.parametrize("size", [None, 1, 2, 999])
def test_the_candidates_counted_are_those_assumed(size):
    assert "does not assume" in forged(single(), {"log_prior": -np.log(size or 1)}, n_candidates=size)


def test_a_threshold_excuses_no_selection():
    true = single()
    assert "observed loss" in forged(true, evidence={**true.evidence, "threshold": 0.5}, observed=0.01)


def test_a_wider_range_cannot_hide_that_a_bound_is_vacuous():
    assert "another range" in forged(single(), loss_range=(0.0, 2.0))


@pytest.mark.parametrize(
    ("name", "place", "edit"),
    [
        ("others/vote-first_order", 1, {"kl": 0.0}),
        ("estimators/forest/certificate", 1, {"kl": 0.0}),
        ("races/plain", 0, {"log_prior": 0.0}),
    ],
    ids=["vote", "forest", "race"],
)
def test_a_recorded_prior_is_paid_for(name, place, edit):
    true = rc.verify(Path(__file__).parents[1] / f"stored/format-1/{name}.json").certificates[place]
    assert "choice among" in forged(true, edit)


@pytest.mark.parametrize("key", ["log_prior", "prior_names", "posterior", "finalists", "voters", "recipe", "selection"])
@pytest.mark.parametrize("value", [None, "text", [[1], 2], {"a": 10**400}], ids=["null", "text", "list", "huge"])
def test_evidence_of_the_wrong_type_is_no_traceback(key, value):
    for true in rc.select(losses=ERRORS[:, :3], prior=[1, 2, 3], inequality="kl").certificates:
        outcome = rc.verify(with_evidence(true, {key: value}), data=None if key == "voters" else ERRORS[:, :3])
        assert not outcome or outcome.certificates[0].bound == true.bound


@pytest.mark.parametrize("edit", [{"single_share": 1.5}, {"binary_rule": "monte_carlo"}, {"random_rule": "x"}], ids=str)
def test_an_edited_recipe_fails_against_the_data(edit):
    true = rc.select(losses=ERRORS[:, :3], method="auto", could_be_best=True).certificates
    edited = [with_evidence(each, {"recipe": {**each.evidence["recipe"], "localise": False, **edit}}) for each in true]
    assert not rc.verify(edited, data=ERRORS[:, :3])
