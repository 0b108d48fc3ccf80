"""Lines that a reader could take for more, or for less, than they promise."""

import re

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import riskcert as rc

ROW = np.arange(400)
PLOTS = ("roc", "precision-recall", "calibration")
LIMIT_MET = "The threshold meets the limit that was set"


def words(result):
    return " ".join(str(result).split())


def page(result, tmp_path):
    result.report(tmp_path / "page.html")
    return (tmp_path / "page.html").read_text()


@pytest.fixture(scope="module")
def rows():
    truth = ROW % 2
    return (truth + np.random.default_rng(0).normal(0, 0.5, 400))[:, None], truth


@pytest.fixture(scope="module")
def limited(rows):
    return rc.certify(LogisticRegression().fit(*rows), *rows, max_miss_rate=0.2)


def test_a_thresholds_limit_stands_beside_the_headline(limited, tmp_path, monkeypatch):
    monkeypatch.setattr("riskcert.report.diagnostic_plots.diagnostic_figures", lambda _: dict.fromkeys(PLOTS))
    monkeypatch.setattr("riskcert.report.page._image", lambda _: "")
    first_claim = " ".join(limited.summary().split("\n\n")[1].split())
    box = page(limited, tmp_path).partition('id="claim"')[2].partition("</section>")[0]
    for text in (first_claim, box, limited._repr_html_()):
        assert LIMIT_MET in text
        assert "false-negative rate is at most" in text
    assert words(limited).count("false-negative rate is at most") == 1


def test_a_thresholds_limit_comes_before_the_table_of_leaders(rows):
    X, y = rows
    columns = {"y": y, "a": X[:, 0], "b": X[:, 0] + ROW % 3}
    table = rc.read(columns, higher_is_better=True, label_column="y", numeric_predictions=True)
    choice = rc.select(table, max_miss_rate=0.2)
    for text in (words(choice), choice.to_markdown()):
        assert text.index(LIMIT_MET) < text.index("false-negative rate") < text.index("Candidate ")


def test_the_row_that_sets_a_threshold_is_accounted_for(limited, rows):
    assert limited.certificate.n_examples == 399
    assert "One row sets the threshold, so some guarantees leave it out" in words(limited)
    assert "sets the threshold" not in words(rc.certify(LogisticRegression().fit(*rows), *rows))


@pytest.mark.parametrize(("tolerance", "is_said"), [(0, False), (0.01, False), (0.08, True)])
def test_a_loss_that_may_be_tolerable_is_called_so(tolerance, is_said):
    result = rc.compare(scores={"old": ROW < 300, "new": ROW < 260}, baseline="old", tolerance=tolerance)
    assert result.verdict == "worse"
    assert ("The loss may lie within the tolerance" in words(result)) == is_said


@pytest.mark.parametrize("anytime", [False, True])
def test_more_examples_promise_only_an_even_chance(anytime):
    result = rc.compare(scores={"old": ROW < 300, "new": ROW >= 95}, baseline="old", anytime=anytime)
    assert "would give an even chance of settling it" in words(result)
    assert ("the risk of a wrong verdict grows" in words(result)) != anytime


def test_two_leaders_are_named_and_a_column_keeps_its_decimals():
    row = np.arange(2000)
    text = str(rc.rank(scores={"b": row >= 24, "a": row < 1982, "weak": row < 1000}))
    assert "Either a or b could be the best." in text
    lines = [re.findall(r"\.(\d+)%", line) for line in text.splitlines() if line.count("%") == 3]
    assert [len(set(map(len, column))) for column in zip(*lines, strict=True)] == [1, 1, 1]


@pytest.mark.parametrize(("kind", "arrow"), [("scores", "←"), ("losses", "→")])
def test_a_straggler_does_not_squeeze_the_leaders_bars(kind, arrow, tmp_path):
    right = {"a": ROW < 396, "b": ROW >= 6, "weak": ROW < 40}
    board = rc.rank(**{kind: {name: each == (kind == "scores") for name, each in right.items()}})
    text = page(board, tmp_path)
    bars = re.findall(r'class="gap" style="left:([\d.]+)%;right:([\d.]+)%', text)
    assert [100 - float(left) - float(right) > 20 for left, right in bars] == [True, True]
    assert text.count(arrow) == 1


def test_a_ranking_says_when_only_the_limits_tell_pairs_apart(monkeypatch):
    scores = {"a": ROW < 300, "b": ROW >= 95}
    assert "not compared directly" not in words(rc.rank(scores=scores))
    monkeypatch.setattr("riskcert.ranking.measuring._route", lambda _: "limits")
    assert "not compared directly" in words(rc.rank(scores=scores))
