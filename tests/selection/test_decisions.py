import numpy as np
import polars as pl
import pytest
from scipy.stats import beta as beta_distribution

import riskcert as rc
from harness import check_contract

ALMOST_ALL = 1 - 1e-9
VARIANCE = ["empirical-bernstein", "unexpected-bernstein", "split-kl"]


def nested(risks, n=2000, seed=0):
    """A candidate errs wherever a better one does, as on questions of rising difficulty."""
    difficulty = np.random.default_rng(seed).random(n)
    return pl.DataFrame({name: difficulty < risk for name, risk in risks.items()})


TABLE = nested({"old": 0.22, "new": 0.2, "twin": 0.2005, "poor": 0.5})


def test_cifar10_paired_bound_shows_what_separate_bounds_cannot(data_dir):
    table = pl.read_csv(data_dir / "results" / "cifar10_test_correct.csv")
    choice = rc.select(scores=table, baseline="resnext_29_8x64d", comparison_share=ALMOST_ALL)
    assert choice.improvement.guarantee == pytest.approx(0.00365, abs=5e-5)
    errors = 10_000 - table["resnext_29_8x64d"].sum()
    baseline_at_best = beta_distribution.ppf(0.025, errors, 10_001 - errors)
    assert rc.select(scores=table, method="occam", confidence_level=0.975).certificate.bound > baseline_at_best


def test_swebench_keeps_17_of_134(data_dir):
    table = pl.read_csv(data_dir / "results" / "swebench_verified_resolved.csv")
    assert len(rc.select(scores=table, could_be_best=True, comparison_share=ALMOST_ALL).could_be_best) == 17


@pytest.mark.parametrize(
    "options", [{}, {"method": "gibbs"}, {"method": "draw"}, {"inequality": "split-kl"}, {"anytime": True}]
)
def test_every_claim_has_a_line_in_the_ledger_and_replays(options):
    by = None if options.get("anytime") else np.arange(len(TABLE)) % 2
    choice = rc.select(losses=TABLE, baseline="old", could_be_best=True, by=by, **options)
    check_contract(*choice.certificates)
    for certificate in choice.certificates[1:-1]:
        check_contract(certificate)
    assert sum(line.delta for line in rc.certificate.ledger(choice.certificates)) == pytest.approx(0.05)
    assert rc.verify(choice.to_json(), data=TABLE, by=by).recomputed
    assert {"new", "twin"} <= set(choice.could_be_best) <= {"new", "twin", "old"}


def test_baseline_verdicts():
    better, unclear = (rc.select(losses=TABLE, baseline=name) for name in ("old", "twin"))
    assert 0 < better.improvement.guarantee < TABLE["old"].mean() - TABLE["new"].mean()
    assert "is better than the baseline" in " ".join(str(better).split())
    assert unclear.improvement.guarantee < 0
    assert "not shown to be better" in " ".join(str(unclear).split())


def test_a_slice_pays_for_the_selection_and_has_its_own_n():
    choice = rc.select(losses=TABLE, by=["few"] * 100 + ["many"] * 1900)
    errors = TABLE["new"][:100].sum()
    assert choice.slices["few"].bound == pytest.approx(beta_distribution.isf(0.0125 / 4, errors + 1, 100 - errors))


def test_a_named_pick_pays_as_the_best_does():
    choice = rc.select(losses=TABLE, pick="old")
    assert choice.best == "old"
    assert choice.certificate.bound == rc.select(losses=TABLE).to_frame()["guarantee"][0]


@pytest.mark.parametrize(("target", "best", "met"), [(0.6, "poor", True), (0.3, "old", True), (0.1, "new", False)])
def test_cheapest_that_meets_the_target(target, best, met):
    choice = rc.select(
        losses=TABLE, candidate_costs={"poor": 1, "old": 2, "twin": 3, "new": 4}, target_guarantee=target
    )
    assert (choice.best, choice.meets_target) == (best, met)
    assert rc.verify(choice, data=TABLE)


@pytest.mark.parametrize("inequality", VARIANCE)
def test_variance_sensitive_bounds_on_steady_scores(inequality):
    scores = np.random.default_rng(0).normal(0.5, 0.05, (2000, 50))

    def margin(inequality):
        certificate = rc.select(scores=scores, inequality=inequality).certificate
        return certificate.bound - certificate.claim.observed

    assert 0 < margin(inequality) < (0.55 if inequality == "split-kl" else 0.5) * margin("kl")


def test_variance_inputs_are_those_of_the_definitions():
    losses = np.random.default_rng(0).beta(2, 3, (300, 3))
    for inequality, expected in {
        "empirical-bernstein": {"variance": losses.var(axis=0, ddof=1)},
        "unexpected-bernstein": {"second_moment": ((losses - 0.5) ** 2).mean(axis=0)},
        "split-kl": {"above": (losses - 0.5).clip(0).mean(axis=0), "below": (0.5 - losses).clip(0).mean(axis=0)},
    }.items():
        choice = rc.select(losses=losses, inequality=inequality)
        for name, values in expected.items():
            assert choice.certificate.steps[0].inputs[name] == pytest.approx(values[choice.best])
            assert choice.gibbs_certificate.steps[0].inputs[name] == pytest.approx(values @ choice.posterior)


def test_a_draw_is_fresh_recorded_and_uniform_on_its_pool():
    def draw(seed):
        means = np.r_[np.full(64, 0.2), np.full(64, 0.5)]
        return rc.select_from_means(losses=means, n_examples=500, binary=True, method="draw", random_state=seed)

    fresh = draw(None)
    assert draw(fresh.certificate.evidence["selection"]["settings"]["seed"]).certificate == fresh.certificate
    assert fresh.certificate.evidence["pool_size"] == 64
    drawn = {draw(seed).best for seed in range(40)}
    assert len(drawn) > 20
    assert max(drawn) < 64


def test_priors_that_people_can_state():
    def masses(prior):
        return np.exp(prior.log_weights) / max(np.exp(prior.log_weights).sum(), 1)

    assert masses(rc.priors.from_families(["a", "b", "b"])) == pytest.approx([0.5, 0.25, 0.25])
    assert masses(rc.priors.from_description_lengths([1, 3])) == pytest.approx([0.5, 0.125])
    assert masses(rc.priors.from_sizes([1e9, 3e9])) == pytest.approx([0.75, 0.25])


def test_a_pilot_tightens_the_bound_and_must_be_other_data():
    risks = {f"c{i}": 0.2 + 0.05 * i for i in range(15)}
    table = nested(risks)
    informed = rc.select(losses=table, prior=rc.priors.from_pilot(losses=nested(risks, 500, seed=1)))
    assert informed.certificate.bound < rc.select(losses=table).certificate.bound
    with pytest.raises(rc.InputError, match="other examples"):
        rc.select(losses=table, prior=rc.priors.from_pilot(losses=table.reverse()))


@pytest.mark.parametrize(("options", "slack"), [({"binary": True}, 0.7), ({"anytime": True}, 0.95)])
def test_a_plan_comes_true(options, slack):
    plan = rc.plan(n_candidates=20, margin=0.04, expected_score=0.8, **options)

    def margin(n):
        mean = round(0.8 * n) / n
        return mean - rc.select_from_means(scores=[mean] * 20, n_examples=n, **options).certificate.guarantee

    assert margin(plan.examples_needed) <= 0.04 + 1e-5 < margin(int(plan.examples_needed * slack))
    assert [row.n_candidates for row in plan.rows] == [1, 10, 20, 10_000]
    assert plan.oracle_excess == pytest.approx(np.sqrt(2 * np.log(20 * 40) / plan.n_examples))
    assert "not certificates" in str(plan)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "olde"}, "old"),
        ({"pick": "new", "method": "gibbs"}, "auto or occam"),
        ({"candidate_costs": [1, 2, 3, 4]}, "give target"),
        ({"candidate_costs": {"old": 1}, "target_guarantee": 0.3}, "no entry for"),
        ({"candidate_costs": {"old": 1, "new": "$2"}, "target_guarantee": 0.3}, r"candidate 'new' has '\$2'"),
        ({"by": np.arange(2000)}, "2,000 slices"),
        ({"target_guarantee": 30}, "from 0 to 1"),
        ({"could_be_best": True, "candidates_tried": 9}, "every candidate"),
        ({"anytime": True, "by": np.arange(2000) % 2}, "new slices"),
        ({"comparison_share": 1}, "below 1"),
    ],
)
def test_bad_decisions_are_refused(options, message):
    with pytest.raises(rc.InputError, match=message):
        rc.select(losses=TABLE, **options)


def test_the_table_shows_costs_and_who_could_be_best():
    frame = rc.select(losses=TABLE, candidate_costs=[2, 4, 3, 1], target_guarantee=0.3, could_be_best=True).to_frame()
    assert frame["cost"].to_list() == [2, 4, 3, 1]
    assert frame["could_be_best"].to_list() == [False, True, True, False]


def test_a_pick_that_is_the_baseline_is_called_so():
    assert "The pick is the baseline itself" in str(rc.select(losses=TABLE, baseline="new"))


def test_results_that_change_between_two_readings_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("riskcert.readers.kept.MEMORY", 0)
    TABLE.cast(pl.Int8).write_csv(path := tmp_path / "growing.csv")
    results = rc.read(path, higher_is_better=False)
    TABLE.cast(pl.Int8).head(1000).write_csv(path)
    with pytest.raises(rc.InputError, match="changed"):
        rc.select(results, could_be_best=True)


@pytest.mark.parametrize(
    "options", [{"n_examples": 10**15}, {"n_examples": True}, {"margin": 3}, {"margin": 0.1, "binary": "no"}]
)
def test_bad_plans_are_refused(options):
    with pytest.raises(rc.InputError, match=list(options)[-1]):
        rc.plan(n_candidates=5, **options)
