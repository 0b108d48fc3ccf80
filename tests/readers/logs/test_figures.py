"""The tool's own figure is reproduced, and what is certified is that quantity or one that the user chose."""

import json
import shlex

import pytest

import riskcert as rc
from harness import logs
from harness.logs import epochs_log, first, harness_lines, inspect_log, save, save_harness, stating, stopped_log
from riskcert.cli import main
from riskcert.data.metric import Metric
from riskcert.readers.api import read

ROWS = [[1, 1, 1], [0, 1, 1], [1, 0, 0], [0, 0, 0], [0, 0.5, 1]]


def test_a_declared_reducer_decides_the_verdict(tmp_path, scores):
    logs.save_all_three(tmp_path)
    assert scores() == scores(repeats="pass^3") == (60, {"main": 0.4, "new": 0.2})
    assert scores(repeats="mean") == (60, {"main": 0.4, "new": round(11 / 15, 12)})
    result = rc.compare(read(tmp_path, higher_is_better=True), baseline="main")
    assert result.verdict == "worse"
    assert "at_least_3 of 3 epochs" in str(result)
    assert rc.verify(result.certificates, data=tmp_path)


@pytest.mark.parametrize(
    ("reducer", "figure", "binary"),
    [
        ("at_least_2", 2 / 5, True),
        ("max", 4 / 5, True),
        ("min", 1 / 5, True),
        ("median", 2.5 / 5, False),
        ("mode", 2 / 5, True),
        ("pass_at_1", (1 + 2 / 3 + 1 / 3 + 1 / 3) / 5, False),
        ("pass_at_2", (2 + 2 / 3 + 2 / 3) / 5, False),
        ("pass_k_2", (1 + 1 / 3) / 5, False),
    ],
)
def test_each_reducer_of_inspect(tmp_path, reducer, figure, binary):
    log = stating(epochs_log("m", ROWS, [reducer]), figure, reducer)
    log["samples"].reverse()
    table = read(save(tmp_path / "a.json", log), higher_is_better=True)
    assert (table.n, 1 - table.means[0], table.binary) == (5, pytest.approx(figure), binary)


def test_an_estimate_of_pass_at_k_is_graded_even_if_these_values_are_not(tmp_path):
    path = save(tmp_path / "a.json", epochs_log("m", [[1, 1, 1], [0, 0, 0]], ["pass_at_2"]))
    table = read(path, higher_is_better=True)
    assert (table.metric, table.binary) == ("pass@2 (match)", False)


def test_a_sample_that_lacks_an_epoch_has_no_reduced_score(tmp_path, scores, refusal):
    path = save(tmp_path / "a.json", epochs_log("m", [[1, 1]] * 6 + [[1, None], [1]], ["min"]))
    assert "1 is errored and 1 is without 'match'" in refusal(path)
    assert scores(missing="worst") == (8, {"m": 0.75})


def test_the_first_of_several_reducers_is_the_default(tmp_path, scores):
    log = stating(stating(epochs_log("m", ROWS, ["max", "min"]), 0.8, "max"), 0.2, "min")
    save(tmp_path / "a.json", log)
    assert scores() == (5, {"m": 0.8})
    assert scores(metric="match,min") == (5, {"m": 0.2})


def test_a_limit_is_about_a_single_try(tmp_path):
    log = epochs_log("m", [[1, 1]] * 4, ["min"])
    for sample in log["samples"]:
        sample["scores"]["rude"] = {"value": sample["epoch"] - 1}
    table = read(save(tmp_path / "a.json", log), higher_is_better=True, metric="match")
    assert table.other("rude", Metric(False)).means.tolist() == [0.5]


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (epochs_log("b", [[1, 0]] * 4), "different ways"),
        (epochs_log("b", [[1, 0, 0]] * 4, ["max"]), "max of 3 epochs"),
    ],
)
def test_runs_that_reduce_differently_are_not_compared_unasked(tmp_path, answered, other, words):
    save(tmp_path / "a.json", epochs_log("a", [[1, 0]] * 4, ["max"]))
    save(tmp_path / "b.json", other)
    assert [means["a"] for _, means in answered(words)] == [0.5, 1, 0]


def test_a_reducer_of_the_tasks_own(tmp_path, answered):
    save(tmp_path / "a.json", stating(epochs_log("m", [[1, 0]] * 4, ["mine"]), 0.7, "mine"))
    assert [means["m"] for _, means in answered("'mine', which is not built into Inspect")] == [0.5, 1, 0]


def save_stating(tool, folder, figure):
    """Two of three samples pass."""
    if tool == "Inspect":
        save(folder / "a.json", stating(inspect_log("m", first(2, 3)), figure))
    elif tool == "a custom metric":
        save(folder / "a.json", stating(inspect_log("m", first(2, 3)), None, metrics={"weighted": {"value": figure}}))
    elif tool == "harness":
        save_harness(folder, "m", {"sums": harness_lines(first(2, 3))}, results={"sums": {"acc,none": figure}})
    elif tool == "promptfoo":
        log = logs.promptfoo_log({"p": 2}, n=3)
        passed = round(3 * figure)
        log["results"]["prompts"][0]["metrics"] = {"testPassCount": passed, "testFailCount": 3 - passed}
        save(folder / "a.json", log)
    else:
        attempts = {f"Sums/{i}": [{"base_status": "pass" if i < 2 else "fail"}] for i in range(3)}
        save(folder / "m_eval_results.json", {"eval": attempts, "pass_at_k": {"base": {"pass@1": figure}}})


@pytest.mark.parametrize("tool", ["Inspect", "a custom metric", "harness", "promptfoo", "EvalPlus"])
def test_a_figure_that_the_samples_do_not_give(tmp_path, scores, answered, tool):
    save_stating(tool, tmp_path, 2 / 3)
    right = scores()
    save_stating(tool, tmp_path, 1 / 3)
    assert answered("but its samples give 0.666667") == [right]


def test_the_figure_is_reproduced_to_its_printed_precision(tmp_path, scores, refusal):
    for figure in (0.67, 0.667, 66.67):
        save_stating("Inspect", tmp_path, figure)
        assert scores()[0] == 3
    for figure in (0.7, 0.668):
        save_stating("Inspect", tmp_path, figure)
        assert f"states {figure}" in refusal(tmp_path)


def test_the_figure_is_checked_before_gaps_and_merging(tmp_path, scores):
    save(tmp_path / "a.json", stating(inspect_log("m", [1, 1, 1, 0, None], questions="aaabc"), 0.75))
    assert scores(missing="worst") == (3, {"m": round(1 / 3, 12)})


def observed_by_each_command(capsys, *words):
    assert main(["select", *map(str, words), "--scores", "--json"]) == 2
    commands = [line for line in capsys.readouterr().err.splitlines() if line.startswith("  riskcert ")]
    observed = []
    for command in commands:
        assert main(shlex.split(command)[1:]) == 0
        observed.append(json.loads(capsys.readouterr().out)["observed"])
    return observed


def test_a_group_that_weights_its_tasks_equally(tmp_path, capsys, scores, refusal):
    logs.save_suite(tmp_path)
    assert observed_by_each_command(capsys, tmp_path, "--task", "suite") == pytest.approx([0.6, 0.84])
    assert "macro='task'" in refusal(tmp_path, task="suite")
    assert scores(task=["big", "small"]) == (100, {"m": 0.84})
    logs.save_suite(tmp_path, 0.7)
    assert "in its own way" in refusal(tmp_path, task="suite")
    logs.save_suite(tmp_path, 0.84)
    assert scores(task="suite") == (100, {"m": 0.84})


def test_a_metric_of_inspect_that_weights_its_groups_equally(tmp_path, capsys):
    options = {"group_key": "topic", "all": "groups"}
    metrics = {name: {"value": value, "params": options} for name, value in {"x": 0.8, "y": 0, "all": 0.4}.items()}
    log = inspect_log("m", first(12, 20), each=lambda i: {"metadata": {"topic": "xy"[i >= 15]}})
    path = save(tmp_path / "a.json", stating(log, None, metrics=metrics))
    assert observed_by_each_command(capsys, path) == pytest.approx([0.4, 0.6])


def test_after_early_stopping_only_the_first_epochs_count(tmp_path, scores):
    rows = [[1]] * 4 + [[0, 1]] * 4 + [[0, 0, 1]] * 2
    save(tmp_path / "a.json", stopped_log(rows))
    assert scores() == scores(missing="worst") == scores(repeats="mean") == (10, {"m": 0.4})
    assert scores(repeats="pass@2") == (10, {"m": 0.8})
    assert scores(repeats="pass^2") == (10, {"m": 0})


def test_samples_that_early_stopping_left_out_are_gaps(tmp_path, answered):
    save(tmp_path / "a.json", stopped_log([[1, 1]] * 8 + [[]] * 2))
    assert answered("since the run stopped early") == [(10, {"m": 0.8})]
