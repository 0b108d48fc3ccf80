from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

from riskcert.cli import main


def make_loans(size, seed=0):
    """Loans with text categories and gaps, sorted by outcome. The best possible error rate is 0.1."""
    rng = np.random.default_rng(seed)
    income, region = rng.normal(50, 15, size).round(2), rng.choice(["north", "south", "east", "007"], size)
    bad = ((income < 40) | (region == "east")) ^ (rng.random(size) < 0.1)
    columns = {
        "income": income,
        "region": region,
        "age": pl.Series(rng.integers(20, 70, size)).scatter(np.arange(0, size, 7), None),
        "owner": pl.Series(rng.choice(["True", "False"], size)).scatter(np.arange(0, size, 11), None),
        "outcome": np.where(bad, "bad", "good"),
    }
    return pl.DataFrame(columns).sort("outcome", maintain_order=True)


@pytest.fixture(scope="session")
def loans():
    return make_loans


@dataclass
class Run:
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run_command(*words):
        status = main([str(word) for word in words])
        return Run(status, *capsys.readouterr())

    return run_command


@pytest.fixture
def few_candidates(monkeypatch):
    """A boosted and a linear candidate, for tests that are not about the set of models."""
    from riskcert.autofit import candidates, training

    def two(*arguments):
        models = candidates.candidates(*arguments)
        boosted, linear = next(iter(models)), next(name for name in models if "regression" in name)
        return {boosted: models[boosted].set_params(max_iter=20), linear: models[linear]}

    monkeypatch.setattr(training, "candidates", two)
