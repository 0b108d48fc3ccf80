"""Verification follows the recorded reading, and knows earlier releases' right readings from their wrong ones."""

from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import riskcert as rc
from riskcert.readers import layouts
from riskcert.readers.reading import read_as_recorded
from riskcert.readers.survey import Survey
from riskcert.tables import delimited, formats, sheets

STORED = Path(__file__).parents[1] / "stored"
RELEASED = [
    path for name in ("first-readings", "release-0.2.0-tables") for path in sorted(STORED.glob(f"{name}/*/*/cert*"))
]
ROWS = range(12)
FILES = {
    "wide": (["Title\n\nid;a;seed;b\n" + "".join(f"q{i};0,{i};7;1\n" for i in ROWS) + "Mean;0,4;7;1\n"], {}),
    "long": (
        ["task,id,model,acc,f1\n" + "".join(f"{t},{i},{m},1,.{i}\n" for t in "tu" for m in "ab" for i in ROWS)],
        {"task": "t", "metric": "f1"},
    ),
    "a file each": (["id,ok\n" + "".join(f"q{i},{int(i < k)}\n" for i in ROWS) for k in (5, 9)], {}),
    "parts": (["id,a,b\n" + "".join(f"q{i + k},1,0\n" for i in ROWS) for k in (0, 50)], {"layout": "wide"}),
    "means": (["model,accuracy,n\na,0.80,50\nb,0.70,50\n"], {}),
    "transposed": (["model,x1,x2,y1,Mean\na,1,0,1,.67\nb,0,0,1,.33\n"], {"layout": "transposed", "groups": "^."}),
    "predictions": (["label,a,b\nx,x,y\ny,y,y\nx,y,x\n"], {"label_column": "label"}),
    "trials": (
        ["id,trial,a\n" + "".join(f"q{i // 3},{3 - i % 3},{i % 2}\n" for i in range(31))],
        {"repeats": "pass@2"},
    ),
    "by order": (["ok\n" + "".join(f"{int(i < k)}\n" for i in ROWS) for k in (5, 9)], {"match_by_order": True}),
    "chosen rows": (["id,kind,t,a\n" + "".join(f"q{i},{'xy'[i % 2]},t{i % 3},1\n" for i in ROWS)], {"where": "kind=x"}),
    "stated": (["id,who,ok\n" + "".join(f"q{i // 3},{'abc'[i % 3]},1\n" for i in ROWS)], {"candidates": ["a", "c"]}),
    "json": (["".join(f'{{"id": {i}, "t": "g{i % 3}", "judge_score": 0.5}}\n' for i in ROWS)], {"by": "t"}),
}


def forbid_guessing(monkeypatch):
    guesses = [(Survey, "__init__"), (layouts, "_transposed"), (delimited, "_find_delimiter"), (formats, "format_of")]
    for holder, name in [*guesses, (sheets, "_header_position"), (sheets, "_count_totals")]:
        monkeypatch.setattr(holder, name, lambda *arguments, name=name: pytest.fail(f"{name} guessed"))


@pytest.mark.parametrize("kind", FILES)
def test_nothing_is_guessed_again(write, monkeypatch, kind):
    contents, options = FILES[kind]
    paths = [write(content, f"run{j}.txt") for j, content in enumerate(contents)]
    text = rc.select(rc.read(paths, higher_is_better=True, **options)).to_json()
    forbid_guessing(monkeypatch)
    renamed = [path.rename(path.with_stem(f"{path.stem}-moved")) for path in reversed(paths)]
    assert rc.verify(text, data=renamed).problems == ()


def test_a_frames_roles_are_recorded_too(monkeypatch):
    frame = pd.DataFrame({"id": list("xxyz"), "a": [1, 0, 1, 1], "seed": [0, 1, 0, 0]})
    text = rc.select(scores=frame).to_json()
    forbid_guessing(monkeypatch)
    assert rc.verify(text, data=frame).problems == ()


@pytest.mark.parametrize(
    "forged",
    [{"summary_rows": 2}, {"columns": {"rows": {"kind": ["easy"]}}}, {"columns": {"metric": "safety"}},
     {"columns": {"id_column": 3}}, {"columns": {"other": 1}}, {"columns": []}],
)  # fmt: skip
def test_a_record_can_do_no_more_than_options_can(write, forged):
    path = write("id,kind,a\nw,easy,1\nx,easy,1\ny,hard,0\nz,hard,0\n")
    results = rc.read(path, higher_is_better=True)
    certificate = SimpleNamespace(evidence={"files": [results.evidence["files"][0] | forged]})
    with pytest.raises(rc.InputError, match="record"):
        read_as_recorded([path], [certificate], results.scoring)


def test_other_data_is_no_misreading(write):
    text = rc.select(rc.read(write("id,a\nx,1\ny,0\n"), higher_is_better=True)).to_json()
    for certificate in (text, RELEASED[0]):
        assert "SHA-256 differs" in rc.verify(certificate, data=write("id;a\nx;1\ny;1\n")).problems[0]


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: "/".join(path.parts[-4:-1]))
def test_the_readings_of_earlier_releases(path):
    outcome = rc.verify(path, data=list(path.parent.glob("results*")))
    if path.parts[-3] == "right":
        assert outcome.problems == ()
    else:
        assert "rests on a misreading" in outcome.problems[0]


def test_an_earlier_certificate_verifies_with_results_that_were_read_today():
    folder = STORED / "release-0.2.0-tables" / "right" / "topics"
    results = rc.read(folder / "results.csv", higher_is_better=True)
    assert results.assumptions
    assert rc.verify(folder / "certificate.json", data=results).problems == ()
