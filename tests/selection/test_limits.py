"""`select` against a baseline, under limits on other metrics, and with a macro average."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta

import riskcert as rc
from harness import assert_covers, check_contract
from riskcert.bounds import exact_lead, stratified_mean
from riskcert.certificate import ledger, to_json, with_evidence

N = 2000
ROW = np.arange(N)
# Right answers, toxic answers, slow answers, and the price.
MODELS = {"today": (1600, 10, 20, 5), "wild": (1800, 100, 20, 1), "slow": (1700, 10, 300, 2), "lean": (1596, 10, 20, 3)}
SCORES = {name: right > ROW for name, (right, *_) in MODELS.items()}
METRICS = {
    "toxic": {name: toxic > ROW for name, (_, toxic, *_) in MODELS.items()},
    "latency": {name: np.where(slow > ROW, 1e6, 800.0) for name, (*_, slow, _) in MODELS.items()},
}
COSTS = {name: each[-1] for name, each in MODELS.items()}
SAFE = ["toxic<=0.02", "p95(latency)<=800"]


def select(**options):
    return rc.select(**{"scores": SCORES, "metrics": METRICS} | options)


def words(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize(
    ("options", "best"),
    [
        ({"require": "toxic<=0.02"}, "slow"),
        ({"require": " toxic <= 2% "}, "slow"),
        ({"require": SAFE}, "today"),
        ({"require": ["median(latency)<=800", "toxic>=0.03"]}, "wild"),
        ({"require": "latency[0,1e6]<=5e4"}, "wild"),
        ({"require": "p90(latency)>=1e6"}, "slow"),
        ({"require": SAFE, "candidate_costs": COSTS}, "lean"),
        ({"require": SAFE, "candidate_costs": COSTS, "baseline": "today"}, "today"),
        ({"require": SAFE, "candidate_costs": COSTS, "baseline": "today", "tolerance": 0.01}, "lean"),
        ({"require": "toxic<=0.02", "candidate_costs": COSTS, "target_guarantee": 0.8}, "slow"),
        ({"require": SAFE, "candidate_costs": COSTS, "baseline": "today", "target_guarantee": 0.7}, "today"),
        ({"require": SAFE, "anytime": True, "confidence_level": 0.8}, "today"),
        ({"require": "toxic<=0.03", "macro": ROW % 2}, "slow"),
        ({"candidate_costs": COSTS, "baseline": "today"}, "wild"),
    ],
    ids=str,
)
def test_the_pick_meets_every_limit(options, best):
    choice = select(**options)
    assert (choice.best, choice.unmet) == (best, [])
    assert str(choice).startswith("Every limit is met")
    assert set(choice.sample(5)) == {best}
    assert sum(line.delta for line in ledger(choice.certificates)) == pytest.approx(
        1 - choice.certificate.confidence_level
    )
    assert rc.verify(choice.to_json(), data=SCORES, metrics=METRICS, macro=options.get("macro")).recomputed


def test_a_limit_pays_for_the_choice_and_keeps_the_contract():
    choice = select(require=SAFE)
    assert choice.limits["toxic<=0.02"].guarantee == pytest.approx(beta.isf(0.0125 / 4, 11, N - 10))
    assert choice.limits["p95(latency)<=800"].guarantee == pytest.approx(beta.isf(0.0125 / 4, 21, N - 20))
    check_contract(*choice.certificates)
    check_contract(choice.limits["toxic<=0.02"])
    assert not rc.verify(choice, data=SCORES, metrics=METRICS | {"toxic": SCORES})


@pytest.mark.parametrize(
    ("options", "unmet"),
    [
        ({"require": ["toxic<=0.006", SAFE[1]]}, ["toxic<=0.006"]),  # observed, but not certified
        ({"require": SAFE, "target_guarantee": 0.95}, ["target"]),
        ({"require": SAFE, "baseline": "wild", "tolerance": 0.01}, ["baseline"]),
        ({"require": SAFE, "pick": "wild"}, ["toxic<=0.02"]),
    ],
)
def test_if_none_is_shown_to_meet_the_limits_there_is_no_pick(options, unmet):
    choice = select(**options)
    assert (choice.best, choice.unmet) == (None, unmet)
    assert not choice.to_frame()["picked"].any()
    said = {"target": "reach a guarantee of 0.95", "baseline": "be no worse than wild, within 1 point"}
    assert f"is not shown to {said.get(unmet[0], f'meet the limit {unmet[0]}')}" in words(choice)
    assert "p95(latency)<=800 (5% may be beyond)" in words(choice)
    assert str(choice).startswith("The named" if "pick" in options else "No candidate is shown to meet every limit")


def test_a_limit_is_not_met_by_a_certificate_about_another_candidate():
    def with_that_of(pick, **options):
        (first, _), (_, other) = (select(pick=name, **options).certificates for name in ("wild", pick))
        return to_json([first, with_evidence(other, {"recipe": first.evidence["recipe"]})], {"unmet": []})

    assert "'unmet'" in str(rc.verify(with_that_of("today", require="toxic<=0.02")))
    assert "'unmet'" in str(rc.verify(with_that_of("slow", baseline="slow", tolerance=0.01)))
    assert "'unmet'" in str(rc.verify(with_that_of("slow", baseline="today", tolerance=0.01)))


def test_the_closest_candidate_is_the_one_that_misses_by_least():
    assert select(require="toxic<=0.006").certificate.claim.subject == "slow"


def test_a_quantile_is_taken_before_groups_are_averaged():
    latency = {name: np.where(ROW % 10 == 0, 900, 0) for name in MODELS}
    choice = select(require="p95(latency)<=800", metrics={"latency": latency}, groups=ROW // 10)
    assert choice.limits["p95(latency)<=800"].claim.observed == pytest.approx(0.1)
    assert choice.best is None


def test_a_gap_in_a_limited_metric_is_refused_or_counts_as_the_worst():
    metrics = {"latency": {name: np.where(ROW < 200, np.nan, 1) for name in MODELS}}
    with pytest.raises(rc.InputError, match="no value"):
        select(require=SAFE[1], metrics=metrics)
    assert select(require=SAFE[1], metrics=metrics, missing="worst").best is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": "toxic<0.02"}, "with <= or >="),
        ({"require": [0.02]}, "with <= or >="),
        ({"require": "latency<=800"}, r"latency\[0,8000\]<=800"),
        ({"require": "latency[0,1000]<=800"}, "row 0.* outside the range 0 to 1000. State the range in the limit"),
        ({"require": "p100(latency)<=800"}, "below p100"),
        ({"require": "toxc<=0.02"}, "toxic"),
        ({"require": "toxic<=0.02", "method": "gibbs"}, "auto or occam"),
        ({"require": "toxic<=0.02", "metrics": {"toxic": np.zeros((5, 4))}}, "same ones"),
        ({"tolerance": 0.01}, "Name the baseline"),
        ({"macro": ROW % 2, "could_be_best": True}, "could_be_best"),
    ],
)
def test_bad_limits_are_refused(options, message):
    with pytest.raises(rc.InputError, match=message):
        select(**options)


@pytest.mark.parametrize("limit", ["cost<=0.49", "median(cost)<=0.49"])
def test_a_limit_that_every_candidate_just_misses_is_seldom_said_to_be_met(limit):
    def trial(rng):
        scores, cost = rng.random((2, 40, 30))
        metrics = {"cost": cost if "median" in limit else cost < 0.5}
        choice = rc.select(scores=scores < 0.5, require=limit, metrics=metrics, confidence_level=0.7)
        return [(float(choice.best is None), 1), (choice.limits[limit].bound, 0.5), (choice.certificate.bound, 0.5)]

    assert_covers(trial, confidence_level=0.7, trials=60)


def test_the_cheapest_that_is_no_worse_is_covered():
    rates = np.r_[0.6, np.full(20, 0.49)]

    def trial(rng):
        options = {"baseline": 0, "tolerance": 0.1, "candidate_costs": -np.arange(21), "confidence_level": 0.7}
        return [(rates[rc.select(scores=rng.random((60, 21)) < rates, **options).best], 0.5)]

    assert_covers(trial, confidence_level=0.7, trials=25)


def test_select_uses_the_limit_of_compare():
    gain = select(baseline="today").improvement.guarantee
    assert gain == pytest.approx(exact_lead(gain=200, harm=0, n=N, delta=0.025 / 3))
    assert gain == pytest.approx(rc.compare(scores=SCORES, baseline="today", confidence_level=1 - 0.025 / 0.8).lower)
    informed = select(baseline="today", prior=[0.5, 0.1, 0.2, 0.1]).improvement.guarantee
    assert informed == pytest.approx(exact_lead(gain=200, harm=0, n=N, delta=0.025 * 0.1 / 0.5))


def test_when_the_baseline_is_the_pick_its_best_challenger_is_reported():
    choice = select(baseline="wild")
    assert (choice.best, choice.improvement.claim.subject) == ("wild", "slow")
    assert choice.improvement.guarantee == pytest.approx(exact_lead(gain=0, harm=100, n=N, delta=0.025 / 3))
    assert "Its best challenger, slow, is not shown to be better" in words(choice)
    assert "no challenger" in words(rc.select(scores={"only": ROW < 9}, baseline="only"))
    assert "no challenger" in words(select(baseline="wild", prior=[0, 1, 0, 0]))


def test_a_baseline_that_is_shown_to_be_worse_could_not_be_the_best():
    rng = np.random.default_rng(0)
    scores = {"old": (old := rng.uniform(0.2, 0.8, 500)), "new": old + rng.uniform(-0.02, 0.08, 500)}
    # The shortlist's own test is then the weaker one.
    choice = rc.select(scores=scores, baseline="old", could_be_best=True, inequality="kl")
    assert choice.improvement.guarantee > 0
    assert (choice.could_be_best, choice.certificates[-1].bound) == (["new"], 1)
    assert [step.name for step in choice.certificates[-1].steps] == ["excess", "bound"]
    check_contract(*choice.certificates)
    assert rc.verify(choice.to_json(), data=scores).recomputed


def test_a_baseline_that_could_not_be_the_best_is_not_said_to_hold_its_own():
    choice = select(baseline="today", could_be_best=True, pick="lean")
    assert choice.could_be_best == ["wild"]
    assert "not shown to be better" not in words(choice)


def test_a_macro_average_weighs_tasks_equally_and_picks_by_it():
    task = np.repeat(["small", "large"], [100, 2000])
    losses = pl.DataFrame(
        {"even": np.r_[ROW[:100] < 30, ROW < 100], "pooled": np.r_[ROW[:100] < 50, ROW < 20], "task": task}
    )
    choice = rc.select(losses=losses, macro="task")
    assert (choice.best, rc.select(losses=losses.drop("task")).best) == ("even", "pooled")
    expected = stratified_mean(empirical_losses=[0.3, 0.05], sizes=[100, 2000], delta=0.025)
    assert (choice.certificate.bound, choice.certificate.claim.observed) == pytest.approx((expected, 0.175))
    assert rc.select(losses=losses.drop("pooled"), macro="task").certificate.bound == pytest.approx(0.2354912)
    assert "equal weight to the 2 values of task that were seen" in words(choice)
    assert choice.to_frame()["observed"].to_list() == pytest.approx([0.175, 0.255])
    both = rc.select(losses=losses, macro="task", by="task")
    assert (list(choice.slices), sorted(both.slices)) == ([], ["large", "small"])
    for each in (choice, both):
        check_contract(*each.certificates)
        assert rc.verify(each.to_json(), data=losses, macro="task").recomputed


def test_a_wide_margin_is_put_down_to_the_smallest_task():
    assert "smallest part of the average has 2 examples" in words(select(macro=ROW < 2))


def test_the_macro_average_of_the_best_of_many_is_covered():
    task = np.repeat([0, 1, 2], [5, 20, 200])
    risks = np.array([0.6, 0.4, 0.1])

    def trial(rng):
        choice = rc.select(losses=rng.random((225, 100)) < risks[task, None], macro=task, confidence_level=0.7)
        return [(choice.certificate.bound, risks.mean())]

    assert_covers(trial, confidence_level=0.7, trials=50)
