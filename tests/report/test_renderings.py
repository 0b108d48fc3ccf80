import csv
import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import riskcert as rc
from riskcert.certificate import Scale
from riskcert.errors import InputError
from riskcert.report import Curve
from riskcert.report.terminal import _sheet
from riskcert.report.verdict import Line, Sheet
from riskcert.report.view import local_minima

NAMES = [f"model {i}" for i in range(30)]


def test_the_summary_fits_a_screen_and_rounds_to_the_safe_side(result_of):
    result = result_of(NAMES)
    text = str(result)
    assert text == repr(result) == result.summary()
    assert len(text.splitlines()) <= 24
    assert max(map(len, text.splitlines())) <= 100
    guarantee = result.content.certificates[0].guarantee
    assert f"accuracy is at least {np.floor(guarantee * 1000) / 10}%" in text
    for part in ("500 examples, 30 candidates", "for the limited sample", "Weights of the random pick", "A note."):
        assert part in text


def test_many_slices_become_a_table_of_the_largest(result_of):
    text = result_of(NAMES, slices=range(40)).summary()
    rows = [line.split() for line in text.splitlines() if " 75.0% " in line]
    assert [row[:3] for row in rows] == [[str(i), str(10 + i), "75.0%"] for i in range(39, 27, -1)]
    assert "For model 0 (single model), accuracy on new examples like these in the slice:" in text
    assert "28 smaller slices" in text


def test_slices_that_begin_alike_keep_their_whole_names():
    regions = ["North America", "North Africa"]
    choice = rc.select(scores=np.tile([[1, 0], [1, 1], [0, 1]], (20, 1)), by=regions * 30)
    assert [line.split("  ")[1] for line in str(choice).splitlines() if "North" in line] == regions


def test_a_pick_that_is_far_from_the_lead_is_still_shown(result_of):
    result = result_of(NAMES, pick=25)
    assert result.figures()["candidates"].axes[0].get_yticklabels()[-1].get_text() == "model 25"
    assert 'model 25 <span class="tag">picked' in result._repr_html_()


def test_the_frame_is_in_the_users_units_and_order(result_of, shown):
    content = result_of(NAMES, scale=Scale("mean mark", 10, 0), pick=2).content
    observed = content.candidates.observed.copy()
    observed[1] = np.nan
    frame = shown(replace(content, candidates=replace(content.candidates, observed=observed))).to_frame()
    assert frame.columns == ["candidate", "observed", "guarantee", "weight", "picked", "could_be_best"]
    assert frame["candidate"].to_list() == NAMES
    assert frame["observed"].to_list()[:2] == [8.0, None]
    assert frame.filter("picked")["guarantee"].item() == pytest.approx(content.certificates[0].guarantee)
    assert frame["weight"].sum() == pytest.approx(1)


def test_certificates_export_as_a_table(result_of):
    result = result_of(NAMES, slices="ab")
    frame = result.to_frame(certificates=True)
    assert frame["guarantee"].to_list() == [c.guarantee for c in result.content.certificates]
    assert frame["covers"].to_list() == ["single model", "random pick", "single model", "single model"]


def test_a_result_with_nothing_but_a_certificate_renders_everywhere(bare, tmp_path):
    bare.report(tmp_path / "report.html")
    for text in (bare.summary(), bare._repr_html_(), (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert "mean cost is at most 40.00" in text
        assert "vacuous" in text
        assert "Observed" not in text
    assert list(bare.figures()) == ["guarantees"]
    assert bare.to_frame().select("observed", "side", "guarantee").row(0) == (None, "at most", 40.0)


def test_formulas_stay_text_in_a_spreadsheet(result_of, tmp_path):
    names = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "a;=1", "-0.5", "+", 'say "x"', "a=b", "bad\udcff"]
    result = result_of(names)
    assert result.to_csv(tmp_path / "table.csv") == (tmp_path / "table.csv").read_text(encoding="utf-8")
    cells = [row[0] for row in csv.reader(io.StringIO(result.to_csv()))]
    assert cells[1:] == [f"'{name}" for name in names[:6]] + names[6:-1] + ["bad\\udcff"]
    assert '"a;=1"' in result.to_csv()
    assert result.to_frame()["candidate"][0] == "=1+1"
    assert "'=1+1" in result.to_csv(certificates=True)


def test_names_stay_text_in_the_terminal_the_card_and_the_plots(result_of, awkward_names):
    result = result_of(awkward_names, slices=awkward_names)
    assert "\x1b" not in result.summary()
    assert "\n  [red]x " in result.summary()
    assert "<script" not in result._repr_html_()
    figures = result.figures()
    assert list(figures) == ["guarantees", "margin", "slices", "candidates", "weights", "curve"]
    for key in ("slices", "candidates"):
        figures[key].savefig(io.BytesIO(), format="png", dpi=30)  # "$\nope{$" would raise if it were parsed
    labels = [label.get_text() for label in figures["candidates"].axes[0].get_yticklabels()]
    assert labels[:5] == awkward_names[:5]


def test_the_curve_marks_each_dip_once_and_copes_with_infinite_beta(result_of, shown):
    curve = Curve(
        np.array([0, 1, 2, 4, 8, 16, 32, np.inf]), np.array([0.5, 0.4, 0.45, 0.3, 0.3, 0.35, 0.2, 0.2]), np.inf
    )
    assert local_minima(curve).tolist() == [1, 3, 6]
    _, chosen, dips = shown(replace(result_of(NAMES[:3]).content, curve=curve)).figures()["curve"].axes[0].lines
    assert list(chosen.get_xdata()) == [32, 32]
    assert dips.get_xydata() == pytest.approx(np.array([[1, 0.6], [4, 0.7], [32, 0.8]]))


def test_the_histogram_counts_every_candidate(result_of):
    bars = result_of(range(1234)).figures()["distribution"].axes[0].patches
    assert sum(bar.get_height() for bar in bars) == 1234


def test_a_report_that_cannot_be_written_names_the_file(bare, tmp_path):
    with pytest.raises(InputError, match="Cannot write .*report.html"):
        bare.report(tmp_path / "absent" / "report.html")


def test_importing_the_package_loads_no_heavy_library():
    # Of rich, only the table of characters' widths is loaded, which takes two milliseconds.
    heavy = {"rich.console", "jinja2", "matplotlib", "polars"}
    program = f"import sys, riskcert.report; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"


def test_candidates_that_were_not_scored_follow_in_the_order_of_their_ranks(result_of, shown, tmp_path):
    content, observed = result_of(NAMES[:4]).content, np.array([0.2, np.nan, np.nan, np.nan])
    candidates = replace(content.candidates, observed=observed, extra={"rank": np.array([1, 4, 2, 3])})
    shown(replace(content, candidates=candidates)).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert sorted(range(4), key=lambda i: page.index(f'"name">model {i}')) == [0, 2, 3, 1]
    assert "with all the others. A dash" in page


def test_a_heading_in_the_terminal_keeps_its_words():
    heading = "success rate by human labels"
    sheet = Sheet("", ("Candidate", heading), [Line(("a" * 20, "61.4%"))])
    assert _sheet(sheet, 100)[0].endswith(heading)
    assert [line.split() for line in _sheet(sheet, 48)] == [
        ["success", "rate", "by", "human"],
        ["Candidate", "labels"],
        ["a" * 20, "61.4%"],
    ]
