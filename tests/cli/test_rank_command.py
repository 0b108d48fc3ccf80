import json
import re

import numpy as np
import polars as pl
import pytest

from riskcert.cli import main

ROW = np.arange(300)
NAMES = ["=1+1", "a|b`@team", "<b>\x1b[2J"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    solved = {name: 1 * (most > ROW) for name, most in zip(NAMES, (100, 250, 247), strict=True)}
    pl.DataFrame({"id": [f"{'xy'[row % 2]}-{row}" for row in ROW], **solved}).write_csv("results.csv")

    def command(words):
        status = main(words.split())
        return status, *capsys.readouterr()

    return command


def test_every_output_gives_the_table_and_keeps_names_as_text(run):
    status, text, _ = run("rank results.csv --scores --out board.json --export board.csv --report board.html")
    assert status == 0
    assert "2 of 3 pairs told apart" in text
    assert "\x1b" not in text
    exported = pl.read_csv("board.csv")
    assert exported["candidate"].to_list() == ["a|b`@team", "<b>\\x1b[2J", "'=1+1"]
    lower, upper = map(float, re.search(r"=1\+1 +33.3% +([\d.]+)% +([\d.]+)% +3\n", text).groups())
    assert lower <= 100 * exported["lower"][2] < lower + 0.1
    assert upper - 0.1 < 100 * exported["upper"][2] <= upper

    assert "| ``a\\|b`@team`` | 83.3% |" in run("rank results.csv --scores --markdown")[1]
    rows = json.loads(run("rank results.csv --scores --json")[1])["table"]
    assert [(row["best_rank"], row["worst_rank"], row["better_than"]) for row in rows] == [
        (1, 2, [2]),
        (1, 2, [2]),
        (3, 3, []),
    ]
    status, text, _ = run("verify board.json --data results.csv")
    assert (status, "recomputed from the data" in text) == (0, True)


def test_a_macro_average_is_redone_from_the_file(run):
    assert "averaged equally" in run("rank results.csv --scores --macro ^(.)- --out board.json")[1]
    assert run("verify board.json --data results.csv")[0] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "which way is better"),
        ("--scores --json --markdown", "not both"),
        ("--scores --by ^(.)-", "no claims about slices"),
        ("--scores --export results.csv", "would be overwritten"),
    ],
)
def test_bad_usage(run, options, message):
    status, _, error = run(f"rank results.csv {options}")
    assert (status, message in error) == (2, True)


def test_means_alone_are_refused(run):
    pl.DataFrame({"model": ["a", "b"], "score": [0.5, 0.6]}).write_csv("means.csv")
    assert "only means are known" in run("rank means.csv --scores --layout means --n-examples 100")[2]


def test_the_help_omits_the_options_that_a_ranking_refuses(run):
    listed = re.findall(r"^\W+?(--[a-z-]+)", run("rank --help")[1], re.MULTILINE)
    assert {"--macro", "--groups", "--where"} <= set(listed)
    assert not {"--by", "--n-examples", "--binary"} & set(listed)
    assert "weight the slices equally with --macro" in run("rank results.csv --scores --by ^(.)")[2]
