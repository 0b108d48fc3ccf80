"""Calls and derivations. Forgeries are resealed, so the evaluator must object to them and not the checksum."""

import decimal
import pickle
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
from scipy.stats import beta

from riskcert import bounds
from riskcert.certificate import (
    Call,
    Finding,
    Limit,
    Measurement,
    Scale,
    Step,
    ledger,
    problems,
    total_delta,
    with_evidence,
)
from riskcert.certificate.rules import all_rules
from riskcert.errors import InputError

ACCURACY = Scale("accuracy", 1, 0, percent=True)


def issued(*limits, covers="single model", call=None):
    call = call or Call(0.95)
    events = dict.fromkeys(limit.event for limit in limits if limit.event and limit.event not in call.shares)
    for event in events:
        call.share(event, 1 / len(events))
    return call.issue(
        Finding(covers, "m", ACCURACY, limits, kind="estimator", payment="learnt prior", evidence={"seeds": [1]})
    )


def holdout(call=None, event="the test", n=100):
    return issued(Limit(Measurement(n, 10 / n, binary=True), event), call=call)


def resealed(certificate, *steps, **changes):
    if steps:
        bound = steps[-1].output
        changes |= {"steps": steps, "bound": bound, "guarantee": certificate.claim.scale.value(bound)}
    return with_evidence(replace(certificate, **changes), {})


def test_delta_is_the_decimal_complement_whatever_the_callers_precision():
    assert total_delta(0.95) == 0.05
    with decimal.localcontext(prec=2):
        assert total_delta(0.9874) == 0.0126


@pytest.mark.parametrize("level", [0, 1e-300, 1, 95, -0.5, np.nan, "0.95", None])
def test_a_confidence_level_is_a_probability(level):
    with pytest.raises(InputError, match=r"such as 0\.95"):
        Call(level)


@pytest.mark.parametrize(("event", "fraction"), [("b", 0.2500001), ("a", 0.1), ("b", 0), ("b", -1), ("b", np.nan)])
def test_a_call_refuses_more_than_it_has_and_loses_nothing(event, fraction):
    call = Call(0.95)
    assert call.share("a", 0.75) == pytest.approx(0.0375)
    with pytest.raises(RuntimeError):
        call.share(event, fraction)
    assert call.share("c", 0.25) == pytest.approx(0.0125)


@pytest.mark.parametrize("parts", [3, 7, 49, 1000])
def test_a_call_can_be_shared_out_evenly(parts):
    call = Call(0.9)
    assert sum(call.share(str(i), 1 / parts) for i in range(parts)) == pytest.approx(0.1)


def test_a_derivation_gives_the_bound_in_both_units():
    certificate = holdout()
    assert certificate.bound == pytest.approx(beta.isf(0.05, 11, 90))
    assert certificate.guarantee == 1 - certificate.bound


def test_a_step_takes_an_earlier_limit_and_both_are_paid_for():
    draws = Limit(Measurement(100, 0.1), "draws", "monte_carlo", "loss")
    certificate = issued(draws, Limit(Measurement(100, "loss", 2.0), "rows"), covers="random pick")
    loss = bounds.monte_carlo(sampled_loss=0.1, draws=100, delta=0.025)
    assert certificate.bound == pytest.approx(bounds.pac_bayes_kl(empirical_loss=loss, kl=2, n=100, delta=0.025))
    assert {line.event: line.delta for line in ledger([certificate])} == pytest.approx({"draws": 0.025, "rows": 0.025})


def test_an_infinite_divergence_is_vacuous_and_can_be_stored():
    certificate = issued(Limit(Measurement(100, 0.0, np.inf), "a"), covers="random pick")
    assert certificate.vacuous
    assert "Infinity" not in certificate.to_json()


def test_a_lower_limit_is_neither_an_upper_input_nor_a_bound():
    low = Limit(Measurement(100, 0.1), "a", "pac_bayes_kl_lower", "low")
    with pytest.raises(RuntimeError, match="do not support"):
        issued(low, covers="random pick")
    with pytest.raises(InputError, match="safe side"):
        issued(low, Limit(Measurement(100, "low"), "a"), covers="random pick")


def test_the_binomial_tail_is_refused_for_graded_losses():
    with pytest.raises(InputError, match="only if every loss is 0 or 1"):
        issued(Limit(Measurement(100, 0.1), "a", "occam_binomial"))


def test_the_default_rule_follows_the_losses_and_the_predictor():
    graded = Limit(Measurement(100, 0.1), "a")
    found = holdout(), issued(graded), issued(graded, covers="random pick")
    assert [each.steps[0].rule for each in found] == ["occam_binomial", "occam_bentkus", "pac_bayes_kl"]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (Step("last", "minimum", {"first": "bound", "second": 0.01}, None, 0.0, 0.01), "only combines"),
        (Step("last", "excess_loss", {"harm": 1.0, "no_gain": "bound"}, None, 0.0, 0.1), "only combines"),
        (Step("last", "minimum", {"first": "bound", "second": "last"}, None, 0.0, 0.01), "not an earlier step"),
        (Step("bound", "minimum", {"first": "bound", "second": "bound"}, None, 0.0, 0.1), "one name"),
        (Step("last", "occam_binomial", {"errors": 10, "n": 100, "wat": 1}, "b", 0.01, 0.1), "cannot be redone"),
        (Step("last", "occam_binomial", {"errors": 10, "n": 100}, "b", -0.05, 0.1), "cannot be redone"),
        (Step("last", "occam_binomial", {"errors": 10, "n": 100}, None, 0.05, 0.1), "must name an event"),
        (Step("last", "occam_binomial", {"errors": 10, "n": 900}, "b", 0.05, 0.1), "counts 900 examples"),
    ],
)
def test_an_added_step_cannot_flatter_a_true_derivation(step, message):
    certificate = holdout()
    assert message in " ".join(problems([resealed(certificate, *certificate.steps, step)]))


def test_every_input_of_plain_arithmetic_that_is_a_limit_is_declared():
    # A ranking's ranks are no limits. Verifying derives them from its other steps, and allows the rule nowhere else.
    arithmetic = {name: rule for name, rule in all_rules().items() if rule.family is None}
    assert [name for name, rule in arithmetic.items() if not rule.upper_inputs] == ["open_pairs"]


@pytest.mark.parametrize("scale", [Scale("x", 1, 1), Scale("x", -1.7e308, 1.7e308)])
def test_a_scale_has_a_range(scale):
    certificate = holdout()
    forged = resealed(
        certificate, claim=replace(certificate.claim, scale=scale), guarantee=scale.value(certificate.bound)
    )
    assert "no range" in problems([forged])[0]


def test_certificates_of_two_calls_do_not_hold_together():
    assert "too much" in problems([holdout(), holdout(event="another test")])[0]


def test_an_event_is_shared_only_by_steps_that_rest_on_it():
    call = Call(0.95)
    first = holdout(call)
    gibbs = issued(Limit(Measurement(100, 0.1), "the test"), covers="random pick", call=call)
    assert problems([first, holdout(call)]) == []
    for other in (gibbs, holdout(call, n=50)):
        assert "share the event" in problems([first, other])[0]


def test_a_certificate_is_frozen_even_after_pickling():
    certificate = pickle.loads(pickle.dumps(holdout()))
    with pytest.raises(FrozenInstanceError):
        certificate.bound = 0
    for mapping in (certificate.evidence, certificate.steps[0].inputs):
        with pytest.raises(TypeError, match="cannot be changed"):
            mapping["errors"] = 0
    assert certificate.evidence["seeds"] == (1,)
