"""Follow the tutorials as a reader would. tests/test_tutorials.py checks what they print.

Run `python docs/tutorials/replay.py` to take their pictures again. That needs Playwright, and Chromium on PATH.
"""

import contextlib
import io
import re
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from riskcert.cli import main as riskcert

HERE = Path(__file__).resolve().parent
# For each tutorial: the report that it writes, and how many pixels of its top the picture shows.
PICTURES = {
    "gate": ("comparison.html", 960),
    "leaderboard": ("leaderboard.html", 710),
    "classifier": ("model/report.html", 703),
}
WIDTH = 900
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
OFFLINE = ["--disable-background-networking", "--disable-component-update"]


@dataclass(frozen=True)
class Step:
    """One command of a tutorial: what the page shows, and what happened."""

    command: str
    shown: str
    shown_status: int
    printed: str
    status: int


def run(block):
    """Run a console block: one command, its output, and `echo $?` with the status unless that is 0."""
    session, _, shown_status = block.partition("$ echo $?\n")
    command, _, shown = session.removeprefix("$ riskcert ").partition("\n")
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = riskcert(shlex.split(command))
    return Step(command, shown, int(shown_status or 0), output.getvalue(), status)


def follow(name, folder):
    """Run a tutorial's Python and its commands, in order, in an empty folder."""
    shutil.copytree(HERE.parents[1] / "examples", folder / "examples")
    text = (HERE / f"{name}.md").read_text()
    steps = []
    with contextlib.chdir(folder):
        for language, block in re.findall(r"^```(python|console)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
            if language == "python":
                exec(block, {})
            else:
                steps.append(run(block))
    return steps


def take_pictures():
    from PIL import Image
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=program, args=QUIET + OFFLINE).new_page()
        for name, (report, height) in PICTURES.items():
            with tempfile.TemporaryDirectory() as folder:
                follow(name, Path(folder))
                page.set_viewport_size({"width": WIDTH, "height": height})
                page.goto(Path(folder, report).as_uri())
                picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
            picture.quantize(128, Image.Quantize.MAXCOVERAGE).save(HERE / f"{name}.png", optimize=True)


if __name__ == "__main__":
    take_pictures()
