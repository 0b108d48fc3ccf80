"""The default output says what was asked, in one unit, and the details have the rest."""

import pickle
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

import riskcert as rc
from riskcert.certificate import recipe, wording
from riskcert.report import Candidates, Curve, view

ROW = np.arange(400)
CORRECT = {"old": ROW % 10 < 7, "new": ROW % 10 < 8, "weak": ROW % 10 < 5}


@pytest.fixture
def without_plots(monkeypatch):
    """Drawing is slow, and other tests look at it."""
    monkeypatch.setattr("riskcert.report.plots.curve_figure", lambda *_: None)
    monkeypatch.setattr("riskcert.report.page._image", lambda _: "")
    monkeypatch.setattr("riskcert.selection.result.Choice._curve", lambda *_: Curve(np.ones(1), np.ones(1), 1.0))


def sections(result, path, **options):
    result.report(path, **options)
    return re.findall(r'<section[^>]* id="(\w+)"', path.read_text())


def test_the_page_names_the_pick_and_keeps_the_random_one_for_the_details(tmp_path, without_plots):
    choice, path = rc.select(scores=CORRECT), tmp_path / "page.html"
    assert sections(choice, path) == ["claim", "candidates", "assumptions", "margin", "ledger"]
    assert "<h1>The pick is new</h1>" in path.read_text()
    assert {"others", "weights", "curve"} < set(sections(choice, path, details=True))
    assert "random pick" in choice.to_json()


def test_a_method_that_asks_for_the_random_pick_shows_it(tmp_path, without_plots):
    choice = rc.select(scores=CORRECT, method="gibbs")
    assert "Weights of the random pick" in str(choice)
    assert "The pick is" not in str(choice) + choice.to_markdown()
    assert {"weights", "curve"} < set(sections(choice, tmp_path / "page.html"))


def test_certify_keeps_the_random_pick_for_the_details():
    X, y = ROW[:, None], ROW % 2 * 1.0
    models = {str(value): DummyRegressor(strategy="constant", constant=value).fit(X, y) for value in (0.5, 2)}
    result = rc.certify(models, X, y, scoring="neg_mean_squared_error", error_scale=3)
    assert ["random pick" in result.summary(details=details) for details in (False, True)] == [False, True]


def test_a_trivial_part_of_the_margin_is_a_detail_but_counts_in_the_whole(shown):
    content = rc.select(scores=CORRECT)._content(detailed=False)
    result = shown(replace(content, margin=(("the sample", 0.1), ("a trifle", 0.001))))
    assert "margin of 10.1 points is nearly all for the sample." in result.summary()
    assert "a trifle" in result.summary(details=True)


def test_a_repeated_claim_is_a_detail(shown):
    content = rc.select(scores=CORRECT)._content(detailed=False)
    result = shown(replace(content, certificates=content.certificates[:1] * 2))
    assert [result.summary(details=details).count("at least") for details in (False, True)] == [1, 2]


def test_a_claim_with_other_assumptions_is_no_repeat(shown):
    content = rc.select(scores=CORRECT)._content(detailed=False)
    first = content.certificates[0]
    second = replace(first, claim=replace(first.claim, assumptions=("Nothing-else-changes.",)))
    assert "Nothing-else-changes." in shown(replace(content, certificates=(first, second))).summary()


@pytest.mark.parametrize(("error_scale", "is_said"), [(90_000, False), (30_000, True)])
def test_clipping_is_mentioned_if_it_happened_and_in_plain_figures(error_scale, is_said):
    X, y = ROW[:, None], np.full(400, 34_660.0) + ROW % 2
    model = DummyRegressor(strategy="constant", constant=0).fit(X, y)
    result = rc.certify(model, X, y, scoring="neg_mean_absolute_error", error_scale=error_scale)
    assert ("Unclipped" in result.summary()) == is_said
    assert "figure is 34,660," in " ".join(result.summary(details=True).split())


def test_a_large_clip_has_no_exponent():
    X, y = ROW[:, None], 34_660.0 + ROW
    result = rc.certify(DummyRegressor().fit(X, y), X, y, scoring="neg_mean_absolute_error", error_scale=2.5e6)
    assert "clipped at 2,500,000" in " ".join(result.summary().split())
    assert "e+" not in result.summary(details=True)


@pytest.mark.parametrize(
    ("value", "text"), [(34_661.2, "34,660"), (-1.1e-5, "-0.000011"), (0.25, "0.25"), (0, "0"), (np.inf, "inf")]
)
def test_plain_numbers(value, text):
    assert wording.plain_number(value, 4) == text


def averaged(values, tmp_path, way):
    """Results whose rows are averaged in pairs."""
    if way == "groups of an array":
        return {"scores": values, "groups": ROW // 2}
    path = tmp_path / "rows.csv"
    if way == "groups of a file":
        path.write_text("id,team,a\n" + "".join(f"q{i},t{i // 2},{value}\n" for i, value in enumerate(values)))
        return {"table": rc.read(path, higher_is_better=True, groups="team")}
    path.write_text("id,a\n" + "".join(f"q{i // 2},{value}\n" for i, value in enumerate(values)))
    return {"table": rc.read(path, higher_is_better=True, id_column="id", repeats="mean")}


@pytest.mark.parametrize("way", ["groups of an array", "groups of a file", "repeats"])
@pytest.mark.parametrize(("top", "percent"), [(1.0, True), (0.9, False)])
def test_averaging_keeps_the_unit(tmp_path, way, top, percent):
    given = averaged(top * (ROW % 7 < 5), tmp_path, way)
    choice = rc.select(given["table"]) if "table" in given else rc.select(**given)
    assert choice.certificate.claim.scale.percent == percent


def test_a_certificate_in_decimals_replays_in_decimals(monkeypatch):
    table = rc.read({"a": CORRECT["old"], "team": ROW // 4}, higher_is_better=True, groups="team")
    with monkeypatch.context() as earlier:
        earlier.setattr(recipe, "CURRENT", replace(recipe.CURRENT, means_in_percent=False))
        choice = rc.select(table)
    assert not choice.certificate.claim.scale.percent
    assert rc.verify(choice, data=table).recomputed


def test_a_choice_of_the_first_release_prints():
    stored = Path(__file__).parents[1] / "stored" / "release-0.1.0-pickles" / "choice.pickle"
    choice, _ = pickle.loads(stored.read_bytes())
    assert str(choice).startswith("The pick is c (single model)")


def test_a_failed_assert_gives_the_verdict_whole():
    with pytest.raises(AssertionError, match=r"^assert <Verdict: worse\. weak is worse than old\. Observed gain: -20"):
        assert rc.compare(scores={name: CORRECT[name] for name in ("old", "weak")}, baseline="old")
    with pytest.raises(AssertionError, match=r"^assert <Not met: new is not shown to reach a guarantee of 0\.9 "):
        assert rc.select(scores=CORRECT, target_guarantee=0.9)
    long = rc.compare(scores={"a" * 300: CORRECT["old"], "b" * 300: CORRECT["weak"]}, baseline="a" * 300, by=ROW % 7)
    assert len(repr(long)) <= 240
    assert "Assumes" in str(long)


def test_markdown_keeps_names_in_code_and_shows_a_missed_target():
    names = ["@all | #1", "<b>`x`", "[a](b)"]
    scores = dict(zip(names, CORRECT.values(), strict=True))
    text = rc.select(scores=scores, baseline=names[0], target_guarantee=0.9).to_markdown()
    prose = re.sub(r"(`+)(?!`).*?(?<!`)\1(?!`)", "", text, flags=re.DOTALL)
    assert not re.search(r"@all|<b>|\[a\]", prose)
    assert "**The target is not shown to be met.**" in prose
    assert wording.UNTUNED_CANDIDATES in text


def test_a_comparisons_bar_carries_its_numbers(tmp_path):
    result = rc.compare(scores={name: CORRECT[name] for name in ("old", "new")}, baseline="old")
    result.report(tmp_path / "page.html")
    labels = re.findall(r'<span[^>]* style="[^"]*">([^<]*)</span>', (tmp_path / "page.html").read_text())
    limits = [f"+{view.bound_text(each).removesuffix(' points')}" for each in result.certificates]
    assert labels == ["0", *limits, "observed +10.0"]


def test_headings_under_a_score_count_the_rows():
    truth = ROW % 4 == 0
    columns = {"y": truth * 1, "a": (truth ^ (ROW % 9 == 0)) * 1, "b": (truth ^ (ROW % 5 == 0)) * 1}
    table = rc.read(columns, higher_is_better=True, label_column="y")
    for result in (rc.compare(table, baseline="b", scoring="recall"), rc.rank(table, scoring="f1")):
        assert "400 test rows, 100 positive" in str(result).splitlines()[0]
        assert "400 test rows, 100 positive" in result.to_markdown()


@pytest.mark.parametrize("count", [1, 3, 5, 9])
def test_the_leaders_are_those_of_a_full_sort(count):
    losses = np.array([0.3, np.nan, 0.1, 0.3, 0.1, np.nan])
    leaders = view.leaders(Candidates(range(6), losses), count)
    assert leaders.tolist() == np.argsort(losses, kind="stable")[:count].tolist()
