"""Each tutorial's commands end with the statuses, and print the lines, that its page shows."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import riskcert as rc

TUTORIALS = Path(__file__).parent.parent / "docs" / "tutorials"
REPLAY = runpy.run_path(str(TUTORIALS / "replay.py"))


def without_fitted_figures(text):
    """Leaves out what another version of scikit-learn may change: the winner, the numbers and the line breaks."""
    text = re.sub(r"^(Predicting \w+:) .* \(", r"\1 a model (", text)
    return " ".join(re.sub(r"\d+(\.\d+)?", "N", text).split())


def assert_as_shown(steps, simplify=str):
    """A line of three dots stands for any lines; all else must be printed as it is shown."""
    assert steps
    for step in steps:
        assert step.status == step.shown_status, step.command
        parts = re.split(r"^ *\.\.\.\n", step.shown, flags=re.MULTILINE)
        assert any(parts), step.command
        pattern = ".*".join(re.escape(simplify(part)) for part in parts)
        assert re.fullmatch(pattern, simplify(step.printed), re.DOTALL), f"{step.command} printed:\n{step.printed}"


def test_the_gate_stops_one_prompt_and_passes_the_other(tmp_path):
    assert_as_shown(REPLAY["follow"]("gate", tmp_path))

    shutil.copy(tmp_path / "options.csv", tmp_path / "change.csv")
    step = re.search(r"^ +run: \|\n((?: {10}.*\n)+)", (TUTORIALS / "gate.md").read_text(), re.MULTILINE)[1]
    script = f'riskcert() {{ "{sys.executable}" -m riskcert "$@"; }}\n{step}'
    environment = os.environ | {"GITHUB_STEP_SUMMARY": "summary.md"}
    assert subprocess.run(["bash", "-e", "-c", script], cwd=tmp_path, env=environment).returncode == 3
    assert "worse in 1 slice" in (tmp_path / "summary.md").read_text()


def test_the_leaderboard_is_as_shown(tmp_path):
    assert_as_shown(REPLAY["follow"]("leaderboard", tmp_path))


def test_the_classifier_keeps_to_its_limit_on_misses(tmp_path):
    assert_as_shown(REPLAY["follow"]("classifier", tmp_path), without_fitted_figures)

    guarantees = {each.claim.scale.name: each.guarantee for each in rc.load(tmp_path / "model").certificates_}
    assert guarantees["false-negative rate"] <= 0.1
