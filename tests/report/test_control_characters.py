"""No output holds a character that steers a terminal or reorders a line."""

import re

import numpy as np
import polars as pl
import pytest

import riskcert as rc
from riskcert.cli import main
from riskcert.report.frames import csv_text

CONTROLS = "\x1b[2J\x07\x9b\r\u202e"
RAW = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
EXAMPLE = np.arange(100)
TABLE = {f"a{CONTROLS}": EXAMPLE % 2, f"b{CONTROLS}": (EXAMPLE % 5 > 0) * 1}


@pytest.mark.parametrize(
    "command", ["select --export out", "select --out out", "select --report out", "compare --markdown"]
)
def test_what_a_command_writes(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"id": [f"{row}{CONTROLS}x" for row in EXAMPLE], **TABLE}).write_parquet("results.parquet")
    assert main([*command.split(), "results.parquet", "--scores", "--baseline", f"a{CONTROLS}"]) == 0
    for text in [capsys.readouterr().out, *(path.read_bytes().decode() for path in tmp_path.glob("out"))]:
        assert "[2J" in text
        assert not RAW.search(text)


def test_an_error_in_python():
    with pytest.raises(rc.InputError, match=r"a\\x1b\[2J") as caught:
        rc.compare(scores=TABLE)
    assert not RAW.search(str(caught.value))


def test_a_table_keeps_its_ordinary_text():
    ordinary = "two\r\nlines\tand a joiner: \u200d"
    text = csv_text(pl.DataFrame({"id\x1b": [ordinary, "x\x1by\rz"]}))
    assert pl.read_csv(text.encode()).to_dict(as_series=False) == {r"id\x1b": [ordinary, r"x\x1by\rz"]}
