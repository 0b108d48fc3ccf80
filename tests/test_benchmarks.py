"""The arithmetic behind the published verdicts."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent)


def test_a_comparison_shows_its_spread_and_worst_run():
    from benchmarks.harness import Comparison

    runs = {("a", 0): 0.25, ("a", 1): 1.0, ("b", 0): 1.0, ("b", 1): 2.25}
    row = Comparison("ours / theirs", runs, "at most", 0.8).row()
    assert row[1:] == ["0.866", "0.5 to 1.5", "0.5 to 1.5", "2.25", "1 of 2", "tie", "at most 0.8: **missed**"]


@pytest.mark.parametrize(
    ("gains", "sense", "verdict"),
    [([2, 3, 4], "at least", "ahead"), ([2, 3, 4], "at most", "behind"), ([1, 2, 3], "at least", "tie")],
)
def test_a_gain_within_the_noise_is_a_tie(gains, sense, verdict):
    from benchmarks.harness import Comparison

    runs = {(str(place), 0): gain for place, gain in enumerate(gains)}
    assert Comparison("ours - theirs", runs, sense, ratio=False).verdict == verdict


def test_the_rivals_quick_scores_are_scikit_learns():
    pytest.importorskip("mapie")
    from benchmarks.scores import SCORES, all_scores

    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(300, 2))  # so that scores tie
    y = (X.sum(axis=1) + rng.normal(size=300) > 4).astype(int)
    model, weights = LogisticRegression().fit(X, y), np.where(y, 0.2, 1)
    expected = {score: get_scorer(score)(model, X, y, sample_weight=weights) for score in SCORES}
    assert all_scores(model, X, y, 0.2) == pytest.approx(expected)


def test_the_headlines_hold_every_miss_and_each_sections_first_figure():
    from benchmarks.headlines import headlines

    first = "## Speed\n\n| time | 1 | at most 2 | met |\n| size | 1 | at most 2 | met |"
    first += "\n| The same, cold | 3 | at most 2 | **missed** |"
    second = "## Other scores\n\nOur margin:\n\n| recall | 1.15 | tie | at most 1.05: **missed** |"
    text = headlines([first, second])
    assert text.startswith("Of 4 targets, 2 are missed.")
    assert text.splitlines()[4:] == [
        "| [Speed](#speed) | size; the same, cold | 3 | at most 2 | **missed** |",
        "| [Other scores](#other-scores) | Our margin: recall | 1.15 | at most 1.05 | **missed** |",
        "| [Speed](#speed) | time | 1 | at most 2 | met |",
    ]
