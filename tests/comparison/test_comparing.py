"""`compare`: its verdicts, what it pays for, and its coverage."""

import itertools
import json
import math
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import t

import riskcert as rc
from harness import assert_covers, assert_covers_exactly, check_contract
from riskcert.bounds import exact_lead
from riskcert.certificate import ledger, problems, to_json, with_evidence


def pair(wins, losses, n):
    """The wins come first, then the losses; both are right on the rest."""
    row = np.arange(n)
    return {"main": row >= wins, "new": (row < wins) | (row >= wins + losses)}


def compare(wins, losses, n, **options):
    return rc.compare(scores=pair(wins, losses, n), baseline="main", **options)


def words(result):
    return " ".join(str(result).split())


def graded(n=400, gain=0.02, seed=0):
    rng = np.random.default_rng(seed)
    main = rng.uniform(0.2, 0.7, n)
    return {"main": main, "new": main + gain + rng.uniform(-0.1, 0.1, n)}


def test_the_limits_are_the_exact_ones_at_four_fifths_and_one_fifth():
    result = compare(46, 12, 500)
    assert result.lower == pytest.approx(0.04171, abs=5e-6)
    assert result.upper == pytest.approx(-exact_lead(gain=12, harm=46, n=500, delta=0.01))
    assert (result.wins, result.losses, result.won, result.lost) == (46, 12, [*range(46)], [*range(46, 58)])
    assert (result.baseline_score, result.challenger_score, result.observed) == pytest.approx((0.908, 0.976, 0.068))


@pytest.mark.parametrize(
    ("counts", "tolerance", "verdict"),
    [
        ((46, 12, 500), 0.02, "better"),
        ((50, 50, 1000), 0.02, "no worse"),
        ((50, 50, 1000), 0.018, "undecided"),
        ((0, 12, 2000), 0.02, "no worse"),  # shown to be a little worse, and within the tolerance
        ((0, 12, 2000), 0.005, "worse"),
        ((12, 46, 500), 0, "worse"),
        ((0, 0, 100), 0, "undecided"),
    ],
)
def test_the_verdict(counts, tolerance, verdict):
    result = compare(*counts, tolerance=tolerance)
    assert (result.verdict, result.passed) == (verdict, verdict in ("better", "no worse"))
    assert str(result).startswith(f"Verdict: {verdict} (")


def test_losses_and_other_ranges_are_in_the_users_units():
    plain, scores = compare(46, 12, 500), pair(46, 12, 500)
    costs = {name: 7 - 5 * right for name, right in scores.items()}
    result = rc.compare(losses=costs, baseline="main", value_range=(2, 7))
    assert (result.lower, result.upper) == pytest.approx((5 * plain.lower, 5 * plain.upper))
    assert result.challenger_score < result.baseline_score
    assert "a fall is a gain" in words(result)


@pytest.mark.parametrize(
    "options", [{}, {"anytime": True}, {"macro": np.arange(500) % 2}, {"groups": np.arange(500) // 2}]
)
def test_several_challengers_are_paid_for(options):
    scores = pair(46, 12, 500)
    options = {"baseline": "main", "random_state": 0, **options}
    alone = rc.compare(scores=scores, confidence_level=0.99, **options)
    among = rc.compare(scores={name: np.zeros(500) for name in "abcd"} | scores, **options)
    unlisted = rc.compare(scores=scores, candidates_tried=6, **options)
    assert among.challenger == "new"
    for result in (among, unlisted):
        assert (result.lower, result.upper) == pytest.approx((alone.lower, alone.upper), abs=1e-9)
    assert "best observed of 5 challengers" in words(among)
    assert "best observed" not in words(unlisted)
    assert "having tried 5 challengers" in words(unlisted)
    more = replace(alone.certificate, claim=replace(alone.certificate.claim, n_candidates=5))
    assert "costs" in " ".join(problems([with_evidence(more, {})]))


def test_graded_results_adapt_to_the_variance_of_the_differences():
    scores = graded(2000)
    result, lead = rc.compare(scores=scores, baseline="main", random_state=1), scores["new"] - scores["main"]
    assert 1 < (lead.mean() - result.lower) / (t.isf(0.05, 1999) * lead.std() / math.sqrt(2000)) < 1.5
    assert (result.won[0], result.lost[0]) == (lead.argmax(), lead.argmin())
    unseeded = rc.compare(scores=scores, baseline="main")
    assert (unseeded.lower, unseeded.upper) == (result.lower, result.upper)
    assert "The seed was chosen before" not in words(result)


GAPS = {"base": np.where(np.arange(100) < 30, np.nan, 1), "new": np.arange(100) < 98}


def test_a_gap_counts_against_each_limit():
    result = rc.compare(scores=GAPS, baseline="base", missing="worst")
    assert (result.verdict, result.wins, result.losses) == ("undecided", 0, 2)
    assert result.lower == pytest.approx(exact_lead(gain=0, harm=2, n=100, delta=0.04))
    assert result.upper == pytest.approx(-exact_lead(gain=2, harm=30, n=100, delta=0.01))
    assert "70.0% to 100.0%" in words(result)
    assert "fill them in" in words(result)
    assert rc.compare(scores=GAPS, baseline="new", missing="worst").verdict == "undecided"


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "gibbs"}, {"anytime": True}, {"groups": np.arange(100) // 2}, {"macro": np.arange(100) % 2}],
)
def test_select_shows_no_gain_from_gaps_in_the_baseline(options):
    choice = rc.select(scores=GAPS, baseline="base", missing="worst", **options)
    assert choice.improvement.guarantee < -0.02
    assert "not shown to be better" in words(choice)


def test_gaps_rule_nobody_out_as_the_best():
    assert set(rc.select(scores=GAPS, missing="worst", could_be_best=True).could_be_best) == {"base", "new"}


def sliced():
    """Better overall, and 15 points worse in German."""
    parts = {"en": pair(150, 10, 1500), "de": pair(2, 47, 300), "fr": pair(3, 3, 40)}
    return pl.concat(pl.DataFrame(part).with_columns(language=pl.lit(name)) for name, part in parts.items())


def test_a_slice_that_is_worse_by_more_than_the_tolerance_fails_the_gate():
    result = rc.compare(scores=sliced(), baseline="main", by="language", tolerance=0.02)
    assert (result.verdict, result.passed, result.failed_slices) == ("better", False, ["de"])
    assert result.slices["de"].upper == pytest.approx(-exact_lead(gain=47, harm=2, n=300, delta=0.025 / 3 * 0.8))
    assert {label: each.n_examples for label, each in result.slices.items()} == {"de": 300, "en": 1500, "fr": 40}
    assert str(result).startswith("Verdict: better overall, but worse in 1 slice")
    lenient = rc.compare(scores=sliced(), baseline="main", by="language", tolerance=0.15)
    assert (lenient.slices["de"].verdict, lenient.passed) == ("worse", True)


def test_a_macro_average_weighs_the_slices_equally():
    table = sliced().filter(pl.col("language") != "fr")
    result = rc.compare(scores=table, baseline="main", macro="language")
    assert result.observed == pytest.approx((140 / 1500 - 45 / 300) / 2)
    assert result.lower < result.observed < result.upper < 140 / 1800 - 45 / 1800
    assert not result.slices
    assert rc.compare(scores=table, baseline="main", macro="language", by="language").failed_slices == ["de"]


@pytest.mark.parametrize(("counts", "tolerance"), [((30, 22, 400), 0), ((8, 14, 300), 0), ((0, 0, 50), 0.01)])
@pytest.mark.parametrize("anytime", [False, True])
def test_the_estimate_of_more_examples_comes_about_true(counts, tolerance, anytime):
    result = compare(*counts, tolerance=tolerance, anytime=anytime)
    assert f"Estimate: about {result.more_examples:,} more examples" in words(result)
    growth = 1 + result.more_examples / counts[2]
    grown = (
        compare(*(round(x * growth * f) for x in counts), tolerance=tolerance, anytime=anytime) for f in (0.7, 1.4)
    )
    assert [each.verdict == "undecided" for each in grown] == [True, False]


@pytest.mark.parametrize("macro", [False, True])
def test_so_does_the_estimate_for_graded_results(macro):
    def repeated(times):
        scores = {name: np.tile(each, times) for name, each in graded(300, gain=0.001).items()}
        return rc.compare(scores=scores, baseline="main", macro=np.arange(300 * times) % 2 if macro else None)

    growth = 1 + repeated(1).more_examples / 300
    assert [repeated(round(growth * f)).verdict == "undecided" for f in (0.7, 1.15)] == [True, False]


def test_no_estimate_is_given_for_a_dead_heat():
    result = compare(20, 20, 400)
    assert result.more_examples is None
    assert "state a tolerance" in words(result)


KINDS = {
    "exact_excess": (sliced(), {"by": "language"}),
    "dirichlet_excess": (graded(), {"by": np.arange(400) % 2}),
    "betting_excess_anytime": (graded(), {"anytime": True}),
    "betting_excess": (graded(), {"macro": np.arange(400) % 2}),
    "stratified_excess": (graded(), {"macro": np.arange(400) > 0}),
}


@pytest.mark.parametrize("rule", KINDS)
def test_every_kind_keeps_the_contract_and_verifies(rule):
    table, options = KINDS[rule]
    result = rc.compare(scores=table, baseline="main", tolerance=0.01, **options)
    assert {each.steps[0].rule for each in result.certificates} == {rule}
    check_contract(*result.certificates)
    assert sum(line.delta for line in ledger(result.certificates)) == pytest.approx(0.05)
    labels = {name: options[name] for name in options.keys() - {"anytime"}}
    assert rc.verify(result.to_json(), data=table, **labels).recomputed
    assert not rc.verify(result.to_json(), data=pl.DataFrame(table).with_columns(main="new", new="main"), **labels)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_a_file_cannot_say_more_than_its_certificates():
    result = rc.compare(scores=sliced(), baseline="main", by="language")
    summary = {k: v for k, v in json.loads(result.to_json()).items() if k not in ("checksum", "certificates")}
    assert rc.verify(to_json(result.certificates, summary))
    for forged in (
        {"passed": True},
        {"verdict": "no worse"},
        {"lower": 0.5},
        {"failed_slices": []},
        {"tolerance": 0.5},
    ):
        assert next(iter(forged)) in str(rc.verify(to_json(result.certificates, summary | forged)))
    without_slices = summary | {"passed": True, "failed_slices": [], "slices": {}}
    assert not rc.verify(to_json(result.certificates[:2], without_slices))
    # The slice that fails is dropped from the list too.
    kept = [each for each in result.certificates if each.evidence.get("slice") != "de"]
    kept[0] = with_evidence(kept[0], {"slices": [each.evidence["slice"] for each in kept[2::2]]})
    assert not rc.verify(to_json(kept, {"passed": True}))


def test_a_slice_cannot_have_a_tolerance_of_its_own():
    result = rc.compare(scores=sliced(), baseline="main", by="language")
    lenient = rc.compare(scores=sliced(), baseline="main", by="language", tolerance=0.5)
    record = {"selection": lenient.certificate.evidence["selection"]}
    forged = [result.certificate, *(with_evidence(each, record) for each in result.certificates[1:])]
    summary = {"slices": json.loads(lenient.to_json())["slices"]}
    assert "'slices'" in str(rc.verify(to_json(forged, summary), data=sliced(), by="language"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": None}, "Say which is the baseline"),
        ({"baseline": "mian"}, "main"),
        ({"tolerance": -0.01}, "at least 0"),
        ({"tolerance": None}, "tolerance"),
        ({"tolerance": 1}, "one point in a hundred is 0.01"),
        ({"anytime": True, "by": [0, 1] * 5}, "new slices"),
        ({"anytime": True, "macro": [0, 1] * 5}, "anytime"),
        ({"macro": [0, 1] * 5, "by": [0] * 10}, "same column"),
        ({"scores": {"main": [1, 0]}}, "only one candidate"),
        ({"candidates_tried": 1}, "candidates_tried"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(rc.InputError, match=message):
        rc.compare(**{"scores": pair(2, 1, 10), "baseline": "main"} | options)


def judged(result, gain):
    """Pairs for the harness: both limits, and what the verdict says."""
    yield from ((-result.lower, -gain), (result.upper, gain))
    says = {"better": gain > 1e-12, "no worse": gain >= -0.1 - 1e-12, "worse": gain < -1e-12, "undecided": True}
    yield float(says[result.verdict]), 1


@pytest.mark.parametrize("chances", [(0.3, 0.3, 0.4), (0.2, 0.301, 0.499), (0.5, 0.1, 0.4)])
def test_limits_and_verdicts_cover_over_every_sample(chances):
    def judge(sample):
        return judged(
            rc.compare(scores=sample, baseline=0, tolerance=0.1, confidence_level=0.7), chances[0] - chances[1]
        )

    assert_covers_exactly(judge, [(0, 1), (1, 0), (1, 1)], chances, n=6, confidence_level=0.7)


@pytest.mark.parametrize("power", [0, 3], ids=["0-1", "graded"])
def test_the_best_of_many_equal_challengers_is_covered(power):
    def trial(rng):
        scores = rng.random((60, 31)) ** power if power else rng.random((16, 31)) < 0.5
        return judged(rc.compare(scores=scores, baseline=0, tolerance=0.1, confidence_level=0.7, random_state=rng), 0)

    assert_covers(trial, confidence_level=0.7, trials=40)


def test_stopping_at_the_first_verdict_is_covered():
    def trial(rng):
        scores = rng.random((1024, 2)) < 0.5
        looks = (
            rc.compare(scores=scores[: 2**k], baseline=0, anytime=True, confidence_level=0.7) for k in range(2, 11, 2)
        )
        return itertools.chain.from_iterable(judged(result, 0) for result in looks)

    assert_covers(trial, confidence_level=0.7, trials=25)


@pytest.mark.parametrize("few", [2, 40])
def test_slices_and_their_macro_average_are_covered(few):
    task, rates = np.repeat([0, 1], [few, 100]), np.array([[0.8, 0.3], [0.4, 0.7]])

    def trial(rng):
        scores = rng.random((len(task), 2)) < rates[task]
        result = rc.compare(scores=scores, baseline=0, tolerance=0.1, macro=task, by=task, confidence_level=0.7)
        gains = rates[:, 1] - rates[:, 0]
        return [*judged(result, gains.mean()), *(x for s in (0, 1) for x in judged(result.slices[s], gains[s]))]

    assert_covers(trial, confidence_level=0.7, trials=20)


@pytest.mark.parametrize("options", [{}, {"anytime": True}, {"candidates_tried": 11}])
def test_a_planned_margin_comes_true(options):
    size = options.get("candidates_tried")
    plan = rc.plan(expected_disagreement=0.1, margin=0.02, n_candidates=size, anytime="anytime" in options)
    margins = [-compare(n // 20, n // 20, n, **options).lower for n in (plan.n_examples, int(plan.n_examples * 0.9))]
    assert margins[0] <= 0.0201 < margins[1]


def test_a_planned_comparison_passes_four_times_in_five():
    n = rc.plan(expected_disagreement=0.1, expected_gain=0.02, tolerance=0.02).examples_needed
    counts = np.random.default_rng(0).multinomial(n, [0.06, 0.04, 0.9], 60)
    assert 0.7 < np.mean(exact_lead(gain=counts[:, 0], harm=counts[:, 1], n=n, delta=0.04) >= -0.02) < 0.9


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_candidates": 2, "tolerance": 0.01},
        {"expected_disagreement": 0.1},
        {"expected_disagreement": 10, "margin": 0.1},
        {"expected_disagreement": 0.1, "expected_gain": 0.2},
    ],
)
def test_bad_plans_of_comparisons_are_refused(options):
    with pytest.raises(rc.InputError, match="expected_"):
        rc.plan(**options)


def test_a_comparison_counts_its_challengers_as_such():
    example = np.arange(200)
    result = rc.compare(scores={"main": example < 100, "a": example < 150, "b": example < 120}, baseline="main")
    assert "(200 examples, 2 challengers)" in result.summary()
