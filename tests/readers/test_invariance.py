"""Names and order never change a certificate, and clusters seldom slip through."""

from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import riskcert as rc


@pytest.fixture
def simulations(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return import_module("benchmarks.clusters")


def random_table(random):
    """A wide or long table of some usual shape, with some of the usual columns beside the results."""
    n, repeats, width = int(random.integers(20, 120)), int(random.choice([1, 1, 2, 3])), int(random.integers(1, 5))
    example = np.tile(np.arange(n), repeats)
    rate = random.beta(2, 1, n) if random.random() < 0.5 else np.full(n, 0.7)
    models = {f"model_{letter}": (random.random(len(example)) < rate[example]).astype(int) for letter in "abcd"[:width]}
    ids = example if random.random() < 0.4 else [f"q{each}" for each in example]
    optional = {
        "topic": [f"topic {each % 4}" for each in example],
        "question": [f"What is {each} squared?" for each in example],
        "tokens": random.integers(150, 900, len(example)),
        "cost": random.random(len(example)).round(3),
        "trial": np.repeat(np.arange(repeats), n),
        "request_id": [f"call-{each:x}" for each in random.permutation(10 * len(example))[: len(example)]],
        "domain": random.integers(0, 2, n)[example],
    }
    columns = {"id": ids} | {name: cells for name, cells in optional.items() if random.random() < 0.25}
    frame = pl.DataFrame(columns | models)
    if random.random() < 0.4:
        return frame.unpivot(list(models), index=list(columns), variable_name="model", value_name="score")
    return frame


def certified(frame, path, names=None):
    """n, the candidates and the bound; None for a question."""
    frame.write_csv(path)
    try:
        results = rc.read(path, higher_is_better=True)
    except rc.InputError:
        return None
    candidates = sorted((names or {}).get(name, name) for name in results.names)
    return results.n, candidates, pytest.approx(rc.select(results).certificate.bound, abs=1e-9)


def test_renaming_reordering_and_shuffling_give_the_same_or_a_question(tmp_path):
    random, path, compared = np.random.default_rng(0), tmp_path / "results.csv", 0
    for _ in range(60):
        frame = random_table(random)
        expected = certified(frame, path)
        if expected is None:
            continue
        assert certified(frame.sample(fraction=1, shuffle=True, seed=1), path) in (None, expected), frame
        for share in (1, 0.5):
            nonsense = ("".join(random.choice(list("bfgkvxz"), 7)) for _ in frame.columns)
            names = {old: new for old, new in zip(frame.columns, nonsense, strict=True) if random.random() < share}
            renamed = frame[random.permutation(frame.columns).tolist()].rename(names)
            found = certified(renamed, path, {new: old for old, new in names.items()})
            # A long table of one model is a wide one, whose candidate is then known by the column of its results.
            is_lone = found is not None and found[1] == ["score"] and len(expected[1]) == 1
            assert found is None or (found[::2] == expected[::2] if is_lone else found == expected), (frame, names)
            compared += found is not None
    assert compared > 20


@pytest.mark.parametrize(("clusters", "size", "correlation"), [(20, 10, 0.3), (40, 25, 0.2), (50, 2, 1.0)])
def test_clusters_seldom_end_in_a_false_certificate(simulations, clusters, size, correlation):
    assert simulations.false_share(clusters, size, correlation, runs=150) <= 0.05
    assert simulations.false_share(clusters, size, correlation, runs=150, ignore="batch") > 0.08


def test_independent_tables_are_seldom_asked_about(simulations):
    assert simulations.asked_share(rows=200, runs=100) <= 0.04
