"""pass@K and pass^K, and repeats whose number depends on the results."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import riskcert as rc
from harness.coverage import assert_covers, violations
from riskcert.data.metric import Metric
from riskcert.errors import InputError
from riskcert.questions import Question
from riskcert.readers.columns import Roles
from riskcert.readers.following import results_from_tables
from riskcert.tables.frames import table_of_frame
from riskcert.tables.options import ReadOptions

SCORES = Metric(True)


def long_frame(**trials):
    """For each candidate, a sequence of results for each example."""
    rows = [
        (f"q{i}", name, number, result)
        for name, examples in trials.items()
        for i, results in enumerate(examples)
        for number, result in enumerate(results, start=1)
    ]
    return pl.DataFrame(rows, {"id": str, "model": str, "epoch": int, "score": float}, orient="row")


def follow(frame, repeats, scoring=SCORES, **roles):
    roles = Roles(["score"], ["id"], ["model"], layout="long", repeats=repeats, **roles)
    return results_from_tables([table_of_frame(frame)], [roles], ReadOptions(), scoring)


def retried(rng, chances, most):
    """Each example is tried until it passes."""
    tries = rng.random((len(chances), most)) < np.asarray(chances)[:, None]
    return [row[: row.argmax() + 1 if row.any() else most].astype(int).tolist() for row in tries]


@pytest.mark.parametrize(("repeats", "k", "passes"), [("pass@2", 2, any), ("pass^3", 3, all), ("pass@5", 5, any)])
@pytest.mark.parametrize("layout", ["wide", "long", "files"])
def test_equal_trials_give_the_mean_over_all_subsets(write, tiny_pieces, layout, repeats, k, passes):
    results = (np.random.default_rng(0).random((2, 30, 5)) < [[[0.3]], [[0.8]]]).astype(int)
    frame = long_frame(a=results[0].tolist(), b=results[1].tolist()).sample(fraction=1, shuffle=True, seed=0)
    parts = {
        "wide": {"all": frame.pivot("model", index=["id", "epoch"], values="score")},
        "long": {"all": frame},
        "files": {name: frame.filter(model=name).drop("model") for name in "ab"},
    }[layout]
    paths = [write(part.write_csv(), f"{name}.csv") for name, part in parts.items()]
    table = rc.read(paths, higher_is_better=True, repeats=repeats)
    expected = [np.mean([passes(some) for row in own for some in combinations(row, k)]) for own in results]
    assert dict(zip(table.names, 1 - table.means, strict=True)) == pytest.approx({"a": expected[0], "b": expected[1]})
    assert (table.n, table.binary) == (30, k == 5)
    assert repeats in str(rc.select(table).certificate)


def test_a_loss_of_zero_is_the_pass():
    table = follow(long_frame(a=[[1, 1], [0, 1], [0, 1], [0, 0]]), "pass@2", Metric(False))
    assert table.means == [0.25]
    assert table.scale.name == "the failure rate under pass@2"


def test_groups_and_slices_are_made_of_the_examples_outcomes():
    frame = long_frame(a=[[1, 0], [0, 0], [0, 1], [1, 1], [1, 0]])
    frame = frame.with_columns(project=pl.col("id") < "q2")
    grouped, sliced = (follow(frame, "pass@2", **{role: "project"}) for role in ("groups", "by"))
    assert (grouped.n, grouped.means[0], grouped.binary) == (2, 0.25, False)
    assert {label: part.means[0] for label, part in sliced.slices.items()} == {"true": 0.5, "false": 0}


def test_unequal_trials_use_the_first_by_their_numbers():
    frame = long_frame(a=[[0, 0, 1], [1], [0, 1], [0, 0, 0]]).reverse()
    named = frame.with_columns(epoch=pl.format("run {}", pl.col("epoch") + 8))
    for each in (frame, named):
        table = follow(each, "pass@2", trial="epoch")
        assert (table.means[0], table.gaps, table.binary) == (0.5, 0, True)
    assert follow(long_frame(a=[[0, 0, 1], [1, 1], [0, 1], [0, 0, 0]]).reverse(), "pass@2").means == [0.25]


def test_a_trial_that_was_left_out_does_not_let_a_later_one_move_up():
    frame = long_frame(a=[[1, 1, 1]] * 4).filter((pl.col("id") != "q0") | (pl.col("epoch") != 1))
    table = follow(frame, "pass^2", trial="epoch")
    assert (table.means[0], table.gaps) == (0.25, 1)


def test_trial_numbers_that_run_on_only_give_the_order():
    frame = long_frame(a=[[1, 1, 0], [1, 1], [0, 1], [1, 1]]).drop("epoch").with_row_index("epoch").reverse()
    assert follow(frame, "pass^2", trial="epoch").means == [0.25]


def test_each_candidate_may_have_its_own_number_of_trials():
    table = follow(long_frame(a=[[0, 1]] * 3, b=[[0, 0, 0, 1]] * 3), "pass@2")
    assert table.means.tolist() == [0, 0.5]


def test_a_baseline_s_trial_that_was_not_run_may_have_passed():
    table = follow(long_frame(old=[[0]] * 99 + [[0, 0]], new=[[1, 1]] * 100), "pass@2")
    result = rc.compare(table, baseline="old")
    assert (result.verdict, result.wins) == ("undecided", 1)


def test_a_blank_trial_is_a_gap():
    frame = long_frame(a=[[None, 0, 0], [None, 1, 1]])
    with pytest.raises(InputError, match="no value"):
        follow(frame, "pass@2")
    (block,) = follow(frame, "pass@2", Metric(True, missing="worst")).blocks()
    assert block.losses[:, 0].tolist() == [1, 0]
    assert block.gaps[:, 0] == pytest.approx([2 / 3, 0])


@pytest.mark.parametrize(
    ("trials", "message"),
    [
        ({"a": [[1, 1], [0, 1]]}, "no example has more than 2"),
        ({"a": [[1, 1, 0]] * 2, "b": [[0], [1]]}, "'b' never has more than 1"),
        ({"a": [[1, 0.5, 1]]}, "is 0.5, but pass@3 needs trials that pass or fail"),
    ],
)
def test_what_has_no_pass_rate_is_refused(trials, message):
    with pytest.raises(InputError, match=message):
        follow(long_frame(**trials), "pass@3")


def test_rows_without_ids_are_single_trials(refusal):
    assert "no example has more than 1" in refusal("a,b\n1,0\n1,1\n0,1\n", repeats="pass^2")


def test_a_limit_is_about_a_single_try():
    frame = long_frame(a=[[0, 1], [0, 0]] * 100).with_columns(toxic=pl.Series([0.0, 0.25, 0.5, 0.25] * 100))
    table = rc.read(frame, higher_is_better=True, metric="score", repeats="pass@2")
    limit = rc.select(table, require="toxic<=0.5").limits["toxic<=0.5"]
    assert limit.claim.observed == 0.25
    assert "pass@2" not in limit.claim.scale.name


@pytest.mark.parametrize("wide", [False, True])
def test_retrying_until_a_pass_raises_a_question(wide):
    trials = retried(np.random.default_rng(1), [0.4] * 40, most=4)
    frame = long_frame(a=trials).drop("epoch", *["model"] * wide)
    with pytest.raises(Question) as caught:
        rc.read(frame, higher_is_better=True)
    first, mean = (rc.read(frame, higher_is_better=True, **answer.options) for answer in caught.value.answers)
    assert 1 - first.means == pytest.approx(np.mean([each[0] for each in trials]))
    assert 1 - mean.means == pytest.approx(np.mean([np.mean(each) for each in trials]))


def test_numbers_of_repeats_that_ignore_the_results_seldom_raise_one():
    rng, asked = np.random.default_rng(2), 0
    for _ in range(100):
        trials = [(rng.random(rng.integers(1, 5)) < chance).astype(int).tolist() for chance in rng.random(60)]
        try:
            follow(long_frame(a=trials), None)
        except Question:
            asked += 1
    assert asked <= 4


def _trial(repeats, truth, stops):
    chances = np.array([0.1, 0.6])  # of the two kinds of example, which are equally common

    def trial(rng):
        own = rng.choice(chances, 80)
        trials = retried(rng, own, most=4) if stops else (rng.random((80, 4)) < own[:, None]).astype(int).tolist()
        choice = rc.select(follow(long_frame(a=trials), repeats), confidence_level=0.7, method="occam")
        return [(choice.certificate.bound, 1 - truth(chances).mean())]

    return trial


@pytest.mark.parametrize("stops", [False, True])
@pytest.mark.parametrize(
    ("repeats", "truth"), [("pass@1", lambda p: p), ("pass@3", lambda p: 1 - (1 - p) ** 3), ("pass^2", lambda p: p**2)]
)
def test_the_guarantee_covers_the_true_pass_rate(repeats, truth, stops):
    assert_covers(_trial(repeats, truth, stops), confidence_level=0.7, trials=60)


def test_the_mean_of_retries_would_not():
    assert violations(_trial("mean", lambda p: p, stops=True), 20) > 14
