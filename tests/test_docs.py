"""The manual's code and the examples run, and the manual builds."""

import inspect
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import riskcert as rc
from riskcert.certificate.rules import all_rules
from riskcert.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text()]
PAGES.remove(ROOT / "docs" / "recipes.md")  # test_recipes.py builds the files that it reads
# Those that use transformers download a language model.
EXAMPLES = [
    path
    for path in sorted(ROOT.glob("examples/*.py"))
    if not path.name.startswith("make_") and "transformers" not in path.read_text()
]


def needs_its_extra(code):
    if "import torch" in code:
        pytest.importorskip("torch")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    text = page.read_text()
    needs_its_extra(text)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        blank_lines = "\n" * text.count("\n", 0, block.start(1))  # so that a traceback points into the page
        exec(compile(blank_lines + block[1], page, "exec"), names)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_runs(example, tmp_path, monkeypatch, capsys):
    needs_its_extra(example.read_text())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out


def test_the_readme_shows_what_the_demo_prints(capsys):
    assert main(["select", str(ROOT / "examples" / "digits_results.csv"), "--scores"]) == 0
    assert capsys.readouterr().out in (ROOT / "README.md").read_text()


def test_each_figure_in_the_readme_is_one_of_its_benchmark():
    sections = re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", (ROOT / "docs" / "benchmarks.md").read_text(), re.M)
    texts = {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-"): text for title, text in sections}
    figures = (ROOT / "README.md").read_text().partition("## Figures")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| \[.*\(docs/benchmarks.md#(.*)\) \| (.*) \|$", figures, re.M)
    assert len(rows) == figures.count("\n| ") - 2
    for anchor, result in rows:
        measured = [float(number) for number in re.findall(r"\d+\.\d+", texts[anchor])]
        quoted = re.findall(r"(\d+\.(\d+))(%?)", result)
        assert quoted, anchor
        for number, decimals, percent in quoted:
            factor, rounding = 100 if percent else 1, 0.5001 * 10 ** -len(decimals)
            assert any(abs(factor * each - float(number)) <= rounding for each in measured), (anchor, number)


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text()
    for name in rc.__all__:
        value = getattr(rc, name)
        target = value.__name__ if inspect.ismodule(value) else f"{value.__module__}.{name}"
        assert f"::: {target}\n" in reference


def test_the_format_page_lists_every_rule():
    page = (ROOT / "docs" / "format.md").read_text()
    assert [rule for rule in all_rules() if f"`{rule.removeprefix('drawn_')}`" not in page] == []


def test_the_site_builds_without_a_broken_link(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, env=os.environ | {"NO_COLOR": "1"})
    assert done.returncode == 0, done.stderr
    assert "SWE-bench Verified" in (tmp_path / "which-method" / "index.html").read_text()


def test_every_file_that_the_architecture_page_names_exists():
    named = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs" / "architecture.md").read_text())
    paths = [str(path) for folder in ("src", "tests") for path in (ROOT / folder).rglob("*.py")]
    assert len(named) > 20
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []
