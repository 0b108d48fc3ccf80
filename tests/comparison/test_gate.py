"""The approximate limits, and the options that set the gate."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import riskcert as rc
from riskcert.certificate import to_json
from riskcert.cli import main

GAINS = np.repeat([0.5, -0.25, 0], [20, 5, 15])
SCORES = {"main": np.full(40, 3.0), "new": 3 + GAINS}


def compare(scores=SCORES, **options):
    return rc.compare(scores=scores, baseline="main", value_range=(1, 5), **options)


def t_limit(gains, level, side):
    return stats.ttest_1samp(gains, 0, alternative=side).confidence_interval(1 - level)


def summary_of(result):
    return {
        key: value for key, value in json.loads(result.to_json()).items() if key not in ("checksum", "certificates")
    }


@pytest.mark.parametrize("challengers", [1, 4])
def test_they_are_the_paired_t_limits_at_the_same_levels(challengers):
    result = compare(candidates_tried=challengers + 1)
    assert result.approximate_lower == pytest.approx(t_limit(GAINS, 0.04 / challengers, "greater").low)
    assert result.approximate_upper == pytest.approx(t_limit(GAINS, 0.01 / challengers, "less").high)


def test_they_are_on_the_same_units():
    groups = np.arange(40) % 8
    means = [GAINS[groups == group].mean() for group in range(8)]
    assert compare(groups=groups).approximate_lower == pytest.approx(t_limit(means, 0.04, "greater").low)


def test_under_macro_they_are_those_of_welch():
    first = np.arange(40) % 4 == 0
    welch = stats.ttest_ind(GAINS[first], -GAINS[~first], equal_var=False, alternative="greater")
    assert compare(macro=first).approximate_lower == pytest.approx(welch.confidence_interval(0.96).low / 2)


def test_a_disagreement_is_explained_and_decides_nothing():
    result = compare()
    assert (result.verdict, result.passed) == ("undecided", False)
    text = " ".join(str(result).split())
    assert "40 examples cannot rule out a rare large loss" in text
    assert "Before the next run, decide on" in text


def test_on_request_the_verdict_follows_them_and_says_so_everywhere(tmp_path):
    result = compare(approximate=True)
    assert (result.verdict, result.guaranteed_verdict, bool(result)) == ("better", "undecided", True)
    assert result.certificates == compare().certificates
    result.report(tmp_path / "page.html")
    for text in (str(result), result.to_markdown(), result.to_json(), (tmp_path / "page.html").read_text("utf-8")):
        assert "approximate limits, and is no guarantee" in text
    assert rc.verify(result.to_json(), data=SCORES).recomputed
    assert "approximate" in str(rc.verify(result.to_json()))


def test_a_file_cannot_pass_an_approximate_verdict_off_as_guaranteed():
    result = compare(approximate=True)
    for edit in ({"approximate": False}, {"caveat": None}, {"guaranteed_verdict": "better"}, {"approximate_lower": -1}):
        assert not rc.verify(to_json(result.certificates, summary_of(result) | edit))
    flattered = to_json(result.certificates, summary_of(result) | {"approximate_lower": 0.2})
    assert "'approximate_lower'" in str(rc.verify(flattered, data=SCORES))


def test_there_are_none_without_spread_or_at_any_time():
    steady = compare({"main": np.linspace(1, 4, 9), "new": np.linspace(1, 4, 9) + 0.1}, approximate=True)
    assert (steady.verdict, steady.approximate_lower, steady.approximate_upper) == ("undecided", None, None)
    assert "the guarantee decides" in str(steady)
    assert compare(anytime=True).approximate_lower is None
    with pytest.raises(rc.InputError, match="one look"):
        compare(anytime=True, approximate=True)


def test_slices_follow_them_too():
    scores = {"main": np.full(50, 3.0), "new": np.append(3 + GAINS, np.linspace(2.7, 2.9, 10))}
    by = ["en"] * 40 + ["de"] * 10
    assert not compare(scores, by=by).failed_slices
    result = compare(scores, by=by, approximate=True, allow_undecided=True)
    assert (result.failed_slices, result.passed) == (["de"], False)
    assert rc.verify(result.to_json(), data=scores, by=by).recomputed


@pytest.mark.parametrize(
    ("baseline", "flags", "status"),
    [
        ("main", "", 4),
        ("main", "--allow-undecided", 0),
        ("main", "--approximate", 0),
        ("new", "--allow-undecided --scoring wins", 3),
        ("new", "--allow-undecided --approximate", 3),
    ],
)
def test_the_exit_status(baseline, flags, status, tmp_path):
    path, out = tmp_path / "grades.csv", tmp_path / "out.json"
    pl.DataFrame(SCORES).write_csv(path)
    options = f"--scores --value-range 1 5 --baseline {baseline} {flags}".split()
    assert main(["compare", str(path), "--out", str(out), *options]) == status
    assert json.loads(out.read_text())["passed"] == (status == 0)
    assert rc.verify(out, data=path).recomputed


@pytest.mark.parametrize("options", [{}, {"scoring": "wins"}, {"approximate": True}, {"anytime": True}])
@pytest.mark.parametrize("crashed", [["new"], ["main"], ["main", "new"]])
def test_missing_results_buy_no_pass(crashed, options):
    scores = SCORES | {name: np.full(40, np.nan) for name in crashed}
    result = compare(scores, missing="worst", allow_undecided=True, **options)
    assert (result.verdict, result.passed) == ("undecided", False)
    assert "This fails the gate" in result.to_markdown()
    assert rc.verify(result.to_json(), data=scores).recomputed
    assert not rc.verify(to_json(result.certificates, summary_of(result) | {"passed": True}))


@pytest.mark.parametrize("flags", ["", "--scoring wins"])
def test_trials_that_were_not_run_buy_no_pass(tmp_path, capsys, flags):
    rows = [(f"q{n}", "main", epoch, int(n % 3 == epoch)) for n in range(300) for epoch in range(3)]
    rows += [(example, "new", epoch, ok) for example, _, epoch, ok in rows if epoch == 0 or len(example) == 2]
    path = tmp_path / "runs.csv"
    pl.DataFrame(rows, schema=["id", "model", "epoch", "ok"], orient="row").write_csv(path)
    options = f"--scores --baseline main --repeats pass@3 --allow-undecided {flags}"
    assert main(["compare", str(path), *options.split()]) == 4
    assert "This fails the gate" in capsys.readouterr().out


@pytest.mark.parametrize("options", [{}, {"approximate": True}, {"anytime": True}])
def test_a_run_without_results_fails_on_however_few_examples(options):
    scores = {"main": [1.0, 1, 0, 0], "new": np.full(4, np.nan)}
    assert not rc.compare(scores=scores, baseline="main", missing="worst", allow_undecided=True, **options)


@pytest.mark.parametrize("allow_undecided", [False, True])
def test_a_slice_that_crashed_fails_whatever_the_overall_verdict(allow_undecided):
    language = np.where(np.arange(2000) < 30, "de", "en")
    scores = {"main": np.ones(2000), "new": np.where(language == "de", np.nan, 1)}
    options = {"baseline": "main", "missing": "worst", "tolerance": 0.05, "allow_undecided": allow_undecided}
    result = rc.compare(scores=scores, by=language, **options)
    assert (result.verdict, result.failed_slices, result.passed) == ("no worse", [], False)
    assert "results are missing in 1 slice" in repr(result)
    assert "may hide a regression in de" in " ".join(str(result).split())
    assert rc.verify(result.to_json(), data=scores, by=language).recomputed
    assert rc.compare(scores=scores, by=np.arange(2000) % 2, **options)


def test_a_few_gaps_pass_unless_they_fill_a_slice():
    old = np.arange(1000) % 2.0
    new = np.where(np.arange(1000) < 400, 1 - old, old)
    new[-30:] = np.nan
    options = {"scores": {"main": old, "new": new}, "baseline": "main", "missing": "worst", "allow_undecided": True}
    assert rc.compare(**options).passed
    sliced = rc.compare(**options, by=np.isnan(new))
    assert (sliced.verdict, sliced.failed_slices, sliced.passed) == ("undecided", [], False)


def test_missing_predictions_buy_no_pass_either(tmp_path):
    truth = np.arange(200) % 2
    pl.DataFrame({"truth": truth, "main": truth, "new": [1] + [None] * 199}).write_csv(tmp_path / "p.csv")
    options = "--label-column truth --scoring balanced_accuracy --baseline main --missing worst --allow-undecided"
    assert main(["compare", str(tmp_path / "p.csv"), *options.split()]) == 4
