import shutil

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import riskcert as rc

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
OFFLINE = ["--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET + OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a result's report, and afterwards checks that it logged, raised and requested nothing."""
    page, path, events = browser.new_page(), tmp_path / "report.html", []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(str(event)))
    page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))

    def open_report(result):
        result.report(path)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert events == [path.as_uri()]


def assert_fits(page, lead="#claim"):
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    for media, width in (("screen", 1200), ("screen", 340), ("print", 700)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator(lead).is_visible()
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_names_stay_text_in_a_page_with_every_part(visit, result_of, awkward_names):
    page = visit(result_of([*awkward_names, "x" * 250], slices=awkward_names))
    assert page.locator("script").count() == 0
    names = page.locator("#candidates td.name").all_inner_texts()
    assert names[:7] == [f"{awkward_names[0]} picked", *awkward_names[1:5], "\\x1b[2Jwiped\\nline", "{{ 7*7 }}"]
    sections = page.evaluate("[...document.querySelectorAll('section')].map(part => part.id)")
    assert sections == ["claim", "assumptions", "others", "margin", "candidates", "weights", "curve", "ledger"]
    assert page.locator("#ledger tr").last.inner_text().split() == ["In", "all", "5%"]
    assert_fits(page)


@pytest.mark.parametrize("size", [5, 100_000])
def test_the_page_stays_short_whatever_the_number_of_candidates(visit, result_of, tmp_path, size):
    page = visit(result_of(range(size)))
    assert f"{size:,} candidates" in page.locator("header").inner_text()
    assert page.locator("#candidates tbody tr:visible").count() == min(size, 12)
    assert (tmp_path / "report.html").stat().st_size < 250_000
    assert page.pdf(format="A4").count(b"/Type /Page\n") in (2, 3)
    assert_fits(page)


def test_a_race_explains_its_table_and_does_not_rank_its_baseline(visit):
    options = {"budget": 1500, "higher_is_better": True, "baseline": 0, "random_state": 0}
    choice = rc.race(lambda skill, i: i * 37 % 100 < 40 + 3 * skill, range(15), range(400), **options)
    assert choice.to_frame()["rank"].gather([0, 13, 14]).to_list() == [None, 2, 1]
    page = visit(choice)
    assert "how many examples each lasted" in page.locator("#candidates p").first.inner_text()
    assert page.locator("#candidates tbody tr td:nth-child(2)").all_inner_texts()[:3] == ["1", "", "2"]
    assert "Observed" not in page.locator("#candidates details").text_content()
    assert_fits(page)


def test_a_model_has_its_observed_parts_with_names_as_text(visit, awkward_names):
    classes = np.array([*awkward_names, "x" * 250])
    codes = np.arange(700) % len(classes)
    X = codes[:, None] + np.random.default_rng(0).normal(0, 0.5, (700, 1))
    options = {"scoring": "f1", "positive_class": awkward_names[0], "random_state": 0}
    search = rc.CertifiedSearch(GaussianNB(), {"var_smoothing": [1e-9, 0.1, 1, 10, 100]}, **options)
    page = visit(search.fit(X, classes[codes]))
    assert page.locator("script").count() == 0
    assert "not guaranteed" in page.locator("#observed h2").inner_text()
    assert awkward_names[0] in page.locator(".confusion tbody th").all_inner_texts()
    assert awkward_names[0] in page.locator("#roc h3").inner_text()
    assert page.locator("#observed img").count() == 3
    assert page.locator("#race tbody tr").count() == 5
    assert_fits(page)


def test_a_bare_result_has_a_page(visit, bare):
    page = visit(bare)
    assert "vacuous" in page.locator("#claim").inner_text()
    assert_fits(page)


@pytest.mark.parametrize(
    ("wins", "tolerance", "verdict", "outcome"),
    [
        (60, 0, "better", "passed"),
        (20, 0.1, "no worse", "passed"),
        (0, 0, "worse", "failed"),
        (20, 0, "undecided", "open"),
    ],
)
def test_a_comparison_leads_with_its_verdict(visit, awkward_names, wins, tolerance, verdict, outcome):
    row, (baseline, challenger, *labels) = np.arange(400), awkward_names
    scores = {baseline: row >= wins, challenger: row < 380}
    result = rc.compare(scores=scores, baseline=baseline, tolerance=tolerance, by=(labels * 80))
    page = visit(result)
    box = page.locator("section").first
    assert box.get_attribute("class") == f"verdict {outcome}"
    assert box.inner_text().startswith(f"Verdict: {verdict}")
    assert page.locator("script").count() == 0
    assert page.locator("td.name").all_inner_texts()[:2] == [baseline, challenger]
    assert_fits(page, "#verdict")


@pytest.mark.parametrize("size", [7, 134])
def test_a_leaderboard_shows_every_candidate_and_pair(visit, awkward_names, tmp_path, size):
    names = [*awkward_names[:6], "x" * 250, *map(str, range(size - 7))]
    solved = np.arange(200)[:, None] < np.linspace(190, 10, size)
    board = rc.rank(scores=dict(zip(names, solved.T, strict=True)))
    page = visit(board)
    assert page.locator("script").count() == 0
    assert page.locator("#limits td.name").all_inner_texts()[:5] == awkward_names[:5]
    cells = "[...document.querySelectorAll('.cells .better')].reduce((sum, run) => sum + run.offsetWidth / 22, 0)"
    assert page.evaluate(cells) == board.pairs_told_apart
    assert page.locator(".overview").count() == (size > 24)
    assert (tmp_path / "report.html").stat().st_size < 250_000
    assert_fits(page, "#limits tbody tr:last-child .gap")
    assert set(board.figures()) == {"limits", "pairs"}
    assert "<script>" not in board._repr_html_()
