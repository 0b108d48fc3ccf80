"""Comparisons by wins, and pairwise preferences."""

import numpy as np
import polars as pl
import pytest

import riskcert as rc
from harness import assert_covers, assert_covers_exactly, check_contract
from riskcert.bounds import exact_lead
from riskcert.cli import main


def grades(wins, losses, ties):
    """On a scale from 1 to 5, with wins that are small and losses that are large."""
    return {"main": np.full(wins + losses + ties, 4.0), "new": np.repeat([4.25, 1, 4], [wins, losses, ties])}


def by_wins(scores, **options):
    return rc.compare(scores=scores, **{"baseline": "main", "value_range": (1, 5), "scoring": "wins"} | options)


def exact(wins, losses, n, delta=0.04):
    return pytest.approx(exact_lead(gain=wins, harm=losses, n=n, delta=delta))


def test_the_limits_are_the_exact_ones_on_the_signs():
    result = by_wins(grades(40, 9, 11))
    assert (result.verdict, result.wins, result.losses) == ("better", 40, 9)
    assert (result.lower, -result.upper) == (exact(40, 9, 60), exact(9, 40, 60, 0.01))
    assert (result.challenger_score, result.baseline_score) == pytest.approx((40 / 60, 9 / 60))
    assert result.approximate_lower is None
    assert "the share of examples won against main minus the share lost" in str(result.certificate)
    assert "all-or-nothing" not in str(result)


def test_among_losses_the_lower_value_wins():
    result = rc.compare(losses=grades(40, 9, 11), baseline="main", value_range=(1, 5), scoring="wins")
    assert (result.verdict, result.lower) == ("worse", exact(9, 40, 60))


def test_a_group_is_won_by_its_mean():
    result = by_wins(grades(27, 3, 0), groups=np.append(np.arange(27) // 3, [0, 9, 9]))
    assert (result.n_examples, result.lower) == (10, exact(8, 2, 10))


def test_the_challenger_is_the_best_by_wins_and_is_paid_for():
    scores = grades(40, 9, 11) | {"better on average": np.repeat([5, 4], [20, 40])}
    result = by_wins(scores)
    assert (result.challenger, result.lower) == ("new", exact(40, 9, 60, 0.02))
    assert by_wins(grades(40, 9, 11), candidates_tried=5).lower == exact(40, 9, 60, 0.01)


def test_under_macro_the_challenger_is_the_best_on_the_average_task():
    scores = {"main": np.full(100, 3), "many": np.repeat([4, 3], [60, 40]), "rare": np.repeat([3, 4], [90, 10])}
    result = by_wins(scores, macro=np.arange(100) < 90)
    assert (result.challenger, result.observed) == ("rare", pytest.approx(0.5))


def test_a_gap_counts_against_each_limit():
    scores = grades(20, 0, 10)
    scores["main"][:5] = np.nan
    result = by_wins(scores, missing="worst")
    assert (result.lower, -result.upper) == (exact(15, 5, 30), exact(0, 20, 30, 0.01))
    assert (result.wins, result.losses, result.unknown) == (15, 0, 5)


def test_the_tolerance_is_a_share_whatever_the_range():
    tiny = {name: values / 100 for name, values in grades(20, 20, 60).items()}
    assert by_wins(tiny, value_range=(0, 0.05), tolerance=0.15).verdict == "no worse"
    with pytest.raises(rc.InputError, match=r"one point in a hundred is 0\.01"):
        by_wins(grades(20, 20, 60), tolerance=2)


HALVES = np.arange(60) % 2


@pytest.mark.parametrize("labels", [{"by": HALVES}, {"groups": np.arange(60) // 2}, {"macro": HALVES}, {}])
def test_it_keeps_the_contract_and_is_redone_from_the_data(labels):
    scores = grades(40, 9, 11)
    result = by_wins(scores, anytime=not labels, **labels)
    check_contract(result.certificate)
    assert rc.verify(result.to_json(), data=scores, **labels).recomputed
    assert not rc.verify(result.to_json(), data=grades(38, 9, 13), **labels)


def test_small_sets_are_covered_exactly():
    def judge(sample):
        result = by_wins(sample, baseline=0, confidence_level=0.7)
        return [(-result.lower, -0.3), (result.upper, 0.3)]

    assert_covers_exactly(judge, [[4, 4.25], [4, 1], [2, 2]], [0.5, 0.2, 0.3], n=7, confidence_level=0.7)


def test_the_best_of_many_equal_challengers_is_covered_in_groups():
    def trial(rng):
        scores = np.repeat(rng.uniform(1, 4, (15, 20)), 2, axis=0) + rng.uniform(0, 1, (30, 20))
        scores[:, 0] = 3
        result = by_wins(scores, baseline=0, groups=np.arange(30) // 2, confidence_level=0.7)
        return [(-result.lower, 0), (result.upper, 0)]

    assert_covers(trial, confidence_level=0.7, trials=60)


WORDS = ["Win"] * 14 + ["tie"] * 4 + ["loss"] * 2
NUMBERS = [1] * 14 + [0.5] * 4 + [0] * 2


@pytest.mark.parametrize("verdicts", [WORDS, NUMBERS, pl.Series(WORDS), np.array(NUMBERS)], ids=type)
def test_preferences_need_no_baseline(verdicts):
    result = rc.compare(preferences=verdicts)
    assert (result.lower, result.lost) == (exact(14, 2, 20), [18, 19])
    assert rc.verify(result.to_json(), data=verdicts).recomputed
    assert not rc.verify(result.to_json(), data=["tie", *WORDS[1:]])


def test_a_missing_verdict_counts_against_each_limit():
    result = rc.compare(preferences=[*WORDS, None], missing="worst")
    assert (result.lower, -result.upper) == (exact(14, 3, 21), exact(2, 15, 21, 0.01))


def test_verdicts_in_both_orders_are_one_example_and_challengers_are_paid_for():
    ids = [f"q{number}" for number in range(20)]
    frame = {
        "id": ids * 4,
        "model": ["a"] * 40 + ["b"] * 40,
        "verdict": [*WORDS, *["loss"] * 4, *WORDS[4:], *["tie"] * 40],
    }
    result = rc.compare(rc.read(frame, higher_is_better=True, preferences="verdict"))
    assert (result.challenger, result.lower) == ("a", exact(10, 2, 20, 0.02))


@pytest.mark.parametrize("verdicts", [WORDS, NUMBERS], ids=["words", "numbers"])
def test_a_file_is_read_as_verdicts_only_on_request(verdicts, tmp_path, capsys):
    path, out = tmp_path / "judged.csv", tmp_path / "out.json"
    pl.DataFrame({"id": [f"q{row}" for row in range(20)], "verdict": map(str, verdicts)}).write_csv(path)
    assert main(["compare", str(path), "--scores", "--scoring", "wins"]) == 2
    assert "--preferences" in capsys.readouterr().err
    assert main(["compare", str(path), "--preferences", "verdict", "--out", str(out)]) == 0
    assert rc.verify(out, data=path).certificates[0].guarantee == exact(14, 2, 20)
    assert rc.verify(out, data=path).recomputed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preferences": ["win", "A"]}, "row 1 is 'A', which is not win, tie or loss"),
        ({"preferences": [1, -1]}, "outside the range"),
        ({"preferences": ["win", None]}, "no value"),
        ({"preferences": [WORDS, WORDS]}, "one verdict for each example"),
        ({"baseline": "main"}, "Leave out baseline"),
        ({"scoring": "recall"}, "compared by wins"),
        ({"scores": [1, 0]}, "Leave out scores"),
        ({"positive_class": 1}, "as they stand"),
        ({"approximate": True}, "has none"),
    ],
)
def test_bad_preferences_are_refused(options, message):
    with pytest.raises(rc.InputError, match=message):
        rc.compare(**{"preferences": WORDS} | options)
