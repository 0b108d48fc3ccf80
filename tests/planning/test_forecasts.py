"""A plan's forecasts are what `select` and `compare` then give."""

import json
import pickle

import numpy as np
import polars as pl
import pytest

import riskcert as rc
from riskcert.cli import main


def selected(*results, **options):
    """The margin, on the scale of losses."""
    certificate = rc.select(*results, **options).certificate
    return certificate.bound - certificate.claim.observed


def compared(*results, **options):
    result = rc.compare(*results, **options)
    return result.observed - result.lower


def mean_of(margin, trials=20):
    rng = np.random.default_rng(1)
    return np.mean([margin(rng) for _ in range(trials)])


def grades(rng, shape):
    """A judge's skewed grades from 1 to 5, with a mean of 4.05 and a standard deviation of 1.117."""
    return rng.choice([1, 2, 3, 4, 5], shape, p=[0.05, 0.05, 0.15, 0.3, 0.45])


def trials_of(rng, n, repeats):
    """Passes of two agents, as examples x repeats x agents. The agents find much the same examples hard."""
    chances = 0.75 * rng.beta(1, 1, (n, 1, 1)) + 0.2 * rng.random((n, 1, 2)) + [0, 0.05]
    return (rng.random((n, repeats, 2)) < chances).astype(float)


def wide(trials):
    n, repeats, _ = trials.shape
    ids = [f"q{i}" for i in range(n) for _ in range(repeats)]
    return pl.DataFrame({"id": ids, "old": trials[..., 0].ravel(), "new": trials[..., 1].ravel()})


def long(trials):
    return wide(trials).unpivot(index="id", variable_name="model", value_name="score")


def read(frame, **options):
    return rc.read(frame, higher_is_better=True, **options)


def by_columns(scores, **options):
    return read(pl.DataFrame({f"m{j}": column for j, column in enumerate(scores.T)}), **options)


@pytest.mark.parametrize(("size", "n"), [(1, 60), (1, 600), (5, 600), (20, 600)])
def test_a_spread_forecasts_select(size, n):
    plan = rc.plan(n_candidates=size, n_examples=n, value_range=(1, 5), expected_score=4.05, expected_spread=1.117)

    def margin(rng):
        # The rivals are behind, so that the pick has the stated spread.
        scores = np.maximum(grades(rng, (n, size)) - (np.arange(size) > 0), 1)
        return 4 * selected(scores=scores, value_range=(1, 5))

    assert plan.margin == pytest.approx(mean_of(margin), rel=0.04)


@pytest.mark.parametrize(
    ("n", "options"), [(60, {}), (600, {}), (600, {"anytime": True}), (600, {"candidates_tried": 6})]
)
def test_a_spread_forecasts_compare(n, options):
    stated = {"n_candidates": options.get("candidates_tried"), "anytime": "anytime" in options}
    plan = rc.plan(baseline="old", n_examples=n, value_range=(1, 5), expected_spread=1.117 * 2**0.5, **stated)
    real = mean_of(lambda rng: compared(scores=grades(rng, (n, 2)), value_range=(1, 5), baseline=0, **options))
    assert plan.margin == pytest.approx(real, rel=0.04)


def test_a_graded_comparison_passes_four_times_in_five():
    plan = rc.plan(baseline="old", value_range=(1, 5), expected_spread=1.117 * 2**0.5, tolerance=0.25)

    def passes(rng):
        return rc.compare(
            scores=grades(rng, (plan.n_examples, 2)), value_range=(1, 5), baseline=0, tolerance=0.25
        ).passed

    assert plan.chance_to_pass == pytest.approx(0.8, abs=0.005)
    assert mean_of(passes, 150) == pytest.approx(0.8, abs=0.08)


@pytest.mark.parametrize("size", [1, 5, 20])
def test_the_worst_case_of_few_graded_candidates_is_reached_by_results_at_both_ends(size):
    plan = rc.plan(n_candidates=size, margin=0.05, expected_loss=0.2)
    n = plan.examples_needed
    losses = np.tile(0.9999 * (np.arange(n) < round(0.2 * n))[:, None], size)
    assert 0.98 * plan.margin < selected(losses=losses) <= plan.margin <= 0.05
    assert plan.examples_if_binary is None


def test_a_spread_gives_a_safe_plan_for_many_graded_candidates():
    options = {"n_candidates": 50, "n_examples": 600, "value_range": (1, 5), "expected_score": 4.05}
    plan = rc.plan(expected_spread=1.117, **options)
    real = mean_of(lambda rng: 4 * selected(scores=grades(rng, (600, 50)), value_range=(1, 5)), 3)
    assert 0.7 * plan.margin < real < plan.margin < rc.plan(**options).margin
    assert "stands out" in str(plan)


@pytest.mark.parametrize("baseline", [None, "old"])
def test_a_pilot_forecasts_other_numbers_of_repeats(baseline):
    plan = rc.plan(pilot=read(long(trials_of(np.random.default_rng(0), 3000, 4))), baseline=baseline, n_examples=300)
    assert plan.n_repeats == 4
    assert [row.n_repeats for row in plan.repeat_rows] == [1, 2, 4, 8, 16]
    # A single trial of several candidates gets a localised prior, which the table does not follow.
    for row in plan.repeat_rows[0 if baseline else 1 :]:

        def margin(rng, repeats=row.n_repeats):
            scores = trials_of(rng, 300, repeats).mean(axis=1)
            return compared(scores=scores, baseline=0) if baseline else selected(scores=scores)

        assert row.margin == pytest.approx(mean_of(margin), rel=0.04)
        assert (row.calls, row.calls_needed) == (600 * row.n_repeats, 2 * row.n_repeats * row.examples_needed)


@pytest.mark.parametrize("layout", [wide, long])
@pytest.mark.parametrize("options", [{}, {"missing": "worst"}])
def test_the_split_is_that_of_an_analysis_of_variance(layout, options, tmp_path):
    trials = trials_of(np.random.default_rng(0), 200, 3) * 0.9
    layout(trials).sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "pilot.csv")
    pilot = read(tmp_path / "pilot.csv", **options)
    within = trials.var(axis=1, ddof=1).mean(axis=0)
    means = trials.mean(axis=1)

    plan = rc.plan(pilot=pilot)
    best = means.mean(axis=0).argmax()
    assert plan.repeat_spread**2 == pytest.approx(within[best])
    assert plan.between_spread**2 == pytest.approx(means[:, best].var(ddof=1) - within[best] / 3)
    plan = rc.plan(pilot=pilot, baseline="old")
    assert plan.repeat_spread**2 == pytest.approx(within.sum())
    assert plan.spread == pytest.approx(np.diff(means).std(ddof=1))


def test_uneven_repeats_count_as_their_harmonic_mean():
    frame = long(trials_of(np.random.default_rng(0), 600, 6))
    row = pl.int_range(pl.len())
    pilot = read(frame.filter((row // 6 % 2 == 0) | (row % 6 < 2)), repeats="mean")
    plan = rc.plan(pilot=pilot, baseline="old")
    assert plan.n_repeats == 3
    assert plan.margin == pytest.approx(compared(pilot, baseline="old"), rel=0.02)


def test_a_pilot_with_groups_counts_groups():
    def in_groups(rng, n_groups, repeats):
        sizes = np.resize([1, 3, 8], n_groups)
        teams = np.repeat(np.arange(n_groups), sizes)
        trials = trials_of(rng, len(teams), repeats) * rng.uniform(0.3, 1, (n_groups, 1, 2))[teams]
        return trials, teams

    trials, teams = in_groups(np.random.default_rng(0), 3000, 2)
    frame = wide(trials).with_columns(team=np.repeat(teams, 2))
    plan = rc.plan(pilot=read(frame, groups="team"), baseline="old", n_examples=150)
    assert plan.unit == "group"
    assert "150 groups" in " ".join(str(plan).split())
    for row in plan.repeat_rows:

        def margin(rng, repeats=row.n_repeats):
            trials, teams = in_groups(rng, 150, repeats)
            return compared(scores=trials.mean(axis=1), groups=teams, baseline=0)

        assert row.margin == pytest.approx(mean_of(margin), rel=0.05)
        assert row.calls == 150 * 4 * 2 * row.n_repeats


@pytest.mark.parametrize("options", [{}, {"by": "topic"}, {"repeats": "pass@2"}])
@pytest.mark.parametrize("repeats", [1, 3])
def test_a_pilot_forecasts_its_own_margins(repeats, options):
    repeats += "repeats" in options
    frame = wide(trials_of(np.random.default_rng(0), 300, repeats))
    if "by" in options:
        frame = frame.with_columns(topic=np.repeat(["law", "art"], frame.height // 2))
    pilot = read(frame, **options)
    assert rc.plan(pilot=pilot).margin == pytest.approx(selected(pilot), rel=0.01)
    plan = rc.plan(pilot=pilot, baseline="old")
    assert plan.margin == pytest.approx(compared(pilot, baseline="old"), rel=0.01)
    assert (plan.expected_disagreement is not None) == pilot.binary
    assert bool(plan.repeat_rows) == (repeats > 1 and "repeats" not in options)


@pytest.mark.parametrize("binary", [False, True])
def test_a_pilot_tells_roughly_what_a_localised_prior_saves(binary):
    def scores(rng, n):
        values = rng.beta(4, 2, (n, 1)) + rng.normal(0, 0.15, (n, 40)) - 0.01 * np.arange(40)
        return (values > 0.5).astype(float) if binary else np.clip(values, 0, 1)

    plan = rc.plan(pilot=by_columns(scores(np.random.default_rng(0), 300)), n_examples=900)
    assert 0.8 < plan.margin / mean_of(lambda rng: selected(scores=scores(rng, 900)), 4) < 1.25
    assert "from the pilot" in str(plan)


@pytest.mark.parametrize(("repeat_spread", "advice"), [(0.05, "add examples before repeats"), (0.295, "repeats serve")])
def test_a_split_can_be_stated_and_settles_the_advice(repeat_spread, advice):
    options = {"n_candidates": 1, "n_examples": 1000}
    plan = rc.plan(expected_spread=0.3, repeat_spread=repeat_spread, n_repeats=3, **options)
    spread = (0.3**2 - repeat_spread**2 * 2 / 3) ** 0.5
    assert plan.margin == pytest.approx(rc.plan(expected_spread=spread, **options).margin)
    assert advice in plan.advice
    assert pickle.loads(pickle.dumps(plan)) == plan


@pytest.mark.parametrize("spread", [0, 1e-9, 0.5])
@pytest.mark.parametrize("goal", [{"margin": 1e-5}, {"n_examples": 1}, {"n_examples": 10**12}])
@pytest.mark.parametrize("kind", [{"n_candidates": 3}, {"baseline": "old"}])
def test_extreme_plans_are_finite(spread, goal, kind):
    plan = rc.plan(expected_spread=spread, repeat_spread=spread, **goal, **kind)
    assert plan.margin > 0
    json.dumps(plan.to_dict(), allow_nan=False)


def test_a_candidate_without_repeats_leaves_the_variance_unsplit():
    frame = long(trials_of(np.random.default_rng(0), 100, 3))
    pilot = read(frame.filter((pl.col("model") == "new") | (pl.int_range(pl.len()) % 3 == 0)))
    plan = rc.plan(pilot=pilot, baseline="old")
    assert not plan.repeat_rows
    assert "Not every candidate was repeated" in str(plan)


PILOT = by_columns(grades(np.random.default_rng(0), (40, 2)), value_range=(1, 5))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"expected_spread": 0.1}, "--baseline"),
        ({"baseline": "old"}, "how much the two differ"),
        ({"baseline": "old", "expected_spread": 0.1, "n_candidates": 1}, "counts the baseline too"),
        ({"expected_disagreement": 0.1, "n_candidates": 1}, "counts the baseline too"),
        ({"pilot": PILOT, "baseline": "m0", "n_candidates": 1}, "counts the baseline too"),
        ({"n_candidates": 2, "expected_spread": 0.8}, "at most 0.5. Lower it, or state the value_range"),
        ({"n_candidates": 2, "expected_spread": 0.4, "expected_score": 0.9}, "at most 0.3"),
        ({"n_candidates": 2, "expected_spread": float("nan")}, "expected_spread must be"),
        ({"n_candidates": 2, "expected_spread": 0.1, "binary": True}, "not both"),
        ({"expected_spread": 0.1, "expected_disagreement": 0.1}, "not both"),
        ({"n_candidates": 2, "repeat_spread": 0.1}, "Give that too"),
        ({"n_candidates": 2, "expected_spread": 0.1, "repeat_spread": 0.2}, "at most 0.1"),
        ({"n_candidates": 2, "expected_spread": 0.1, "repeat_spread": 0.1, "n_repeats": 0}, "n_repeats must be"),
        ({"n_candidates": 2, "n_repeats": 2}, "how an example's repeats differ"),
        ({"pilot": PILOT, "n_repeats": 2}, "how an example's repeats differ"),
        ({"pilot": "pilot.csv"}, "rc.read"),
        ({"pilot": PILOT, "expected_spread": 0.1}, "settles expected_spread"),
        ({"pilot": PILOT, "expected_loss": 0}, "settles expected_loss"),
        ({"pilot": PILOT, "baseline": "main"}, "not a candidate"),
        ({"pilot": PILOT, "tolerance": 0.1}, "--baseline"),
        ({"pilot": pickle.loads(pickle.dumps(PILOT))}, "each example"),
        ({"pilot": by_columns(np.array([[0.5], [0.25]])), "baseline": "m0"}, "only one candidate"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(rc.InputError, match=message):
        rc.plan(margin=0.05, **options)


def test_the_command_agrees_with_python(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = wide(trials_of(np.random.default_rng(0), 100, 3) * 10)
    for name in ("old", "new"):
        frame.select("id", score=name).write_csv(f"{name}.csv")
    line = "plan --pilot old.csv new.csv --scores --value-range 0 10 --id-column id --baseline old --n-examples 500"
    assert main([*line.split(), "--n-repeats", "2", "--json"]) == 0
    pilot = read(["old.csv", "new.csv"], value_range=(0, 10))
    plan = rc.plan(pilot=pilot, baseline="old", n_examples=500, n_repeats=2)
    printed = json.loads(capsys.readouterr().out)
    assert (printed["margin"], printed["advice"], printed["n_repeats"]) == (plan.margin, plan.advice, 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plan --pilot pilot.csv", "--scores"),
        ("plan --n-candidates 2 --margin 0.1 --repeats 4", "--n-repeats"),
        ("plan --n-candidates 2 --margin 0.1 --scores", "--pilot"),
    ],
)
def test_the_command_refuses_options_that_lack_their_partner(line, message, capsys):
    assert main(line.split()) == 2
    assert message in capsys.readouterr().err


def test_a_large_fall_needs_about_as_many_examples_as_a_gain():
    fall, gain = (rc.plan(expected_disagreement=0.6, expected_gain=each, margin=0.02) for each in (-0.5, 0.5))
    assert fall.n_examples == pytest.approx(gain.n_examples, rel=0.2)


def test_a_plan_says_that_its_pilot_had_gaps():
    old = np.arange(100) % 2.0
    new = np.where(np.arange(100) < 20, np.nan, old)
    pilot = rc.read({"old": old, "new": new}, higher_is_better=True, missing="worst")
    assert any("Missing results (20)" in note for note in rc.plan(pilot=pilot, baseline="old", margin=0.02).notes)
