"""What a table's gaps, units and population mean for the claims that are made from it."""

import json
import shlex
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import riskcert as rc
from riskcert.certificate import with_evidence
from riskcert.cli import main
from riskcert.verification.selections import replay


@pytest.fixture
def gate(tmp_path):
    def gate(cell, limit):
        path = tmp_path / "results.csv"
        path.write_text("id,model,correct,grounded\n" + "".join(f"q{i},a,{i % 2},{cell}\n" for i in range(200)))
        return main(["select", str(path), "--scores", "--metric", "correct", "--require", limit, "--gate"])

    return gate


@pytest.mark.parametrize(
    ("cell", "limit", "status"),
    [
        ("24%", "grounded[0,100]>=90%", 4),
        ("24", "grounded[0,100]>=90%", 4),
        ("24%", "grounded[0,100]<=90%", 0),
        ("24%", "grounded<=90%", 0),
        ("24%", "p95(grounded)<=5%", 4),
        ("24%", "p95(grounded[0,100])<=25", 0),
        ("24", "grounded[0,4096]>=90%", 2),
    ],
)
def test_a_limit_in_percent_means_what_such_a_cell_means(gate, cell, limit, status):
    assert gate(cell, limit) == status


@pytest.mark.parametrize(("cell", "limit"), [("24%", "p95(grounded)<=5"), ("24", "p5(grounded)>=90%")])
def test_a_quantile_in_doubtful_units_raises_a_question(gate, capsys, cell, limit):
    assert gate(cell, limit) == 2
    commands = [line for line in capsys.readouterr().err.splitlines() if line.startswith("  riskcert ")]
    assert [main(shlex.split(command)[1:]) for command in commands] == [4, 0]


def test_a_result_that_is_missing_is_neither_won_nor_lost():
    gap = np.nan
    pairs = [(0, 1)] * 4 + [(1, 0)] + [(1, 1)] * 3 + [(gap, gap)] * 2 + [(gap, 1), (1, gap)]
    scores = dict(zip(("old", "new"), np.array(pairs).T, strict=True))
    result = rc.compare(scores=scores, baseline="old", missing="worst", by=["x"] * 9 + ["y"] * 3)
    assert (result.wins, result.losses, result.unknown, result.lost) == (4, 1, 4, [4])
    assert {label: (each.losses, each.unknown) for label, each in result.slices.items()} == {"x": (1, 1), "y": (0, 3)}
    assert "loses 1 and ties 3. Missing results leave 4 unknown." in result.to_markdown()
    assert [json.loads(result.to_json())[key] for key in ("losses", "unknown")] == [1, 4]


def test_an_earlier_comparison_with_gaps_still_verifies():
    scores = {"old": [0, 1, np.nan], "new": [1, 1, np.nan]}
    current = rc.compare(scores=scores, baseline="old", missing="worst")
    options = json.loads(current.to_json())["certificates"][0]["evidence"]
    table = rc.read(scores, higher_is_better=True, missing="worst")
    earlier = replay(with_evidence(current.certificate, {"recipe": {**options["recipe"], "wording": 2}}), table)
    assert earlier[0].evidence["counted"]["losses"] == 1
    assert rc.verify(earlier, data=scores)


LIKE = "the first 60 of 200"


@pytest.fixture
def first_rows():
    rows = pl.int_range(120, eager=True)
    frame = pl.DataFrame({"id": rows % 60, "model": (rows // 60).replace_strict([0, 1], ["a", "b"])})
    frame = frame.with_columns(half=rows % 60 // 30, correct=rows % 3 > 0, toxic=rows % 50 == 0)
    return replace(rc.read(frame, higher_is_better=True, metric="correct", by="half"), like=LIKE)


def test_every_claim_is_about_examples_like_the_table_s(first_rows):
    choice = rc.select(first_rows, baseline="a", could_be_best=True, require="toxic<=0.5")
    comparison = rc.compare(first_rows, baseline="a")
    assert all(LIKE in each.claim.population for each in (*choice.certificates, *comparison.certificates))
    assert f"like {LIKE} in the slice:" in " ".join(str(choice).split())
    assert LIKE in " ".join(str(comparison).split())


@pytest.mark.parametrize("options", [{"scoring": "f1"}, {"max_miss_rate": 0.5}])
def test_so_is_a_claim_about_predictions(options):
    rows = np.arange(200)
    frame = {"label": rows % 2, "a": (rows % 2) * (rows % 10 > 1), "half": rows // 100}
    table = rc.read(frame, higher_is_better=True, label_column="label", by="half")
    assert all(LIKE in each.claim.population for each in rc.select(replace(table, like=LIKE), **options).certificates)
