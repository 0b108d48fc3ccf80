"""What the commands that read per-example results share: groups of options, checks of paths, and exit statuses."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cyclopts import Group, Parameter

from riskcert.cli.reading import Reading
from riskcert.errors import InputError
from riskcert.tables.options import ReadOptions

OUTPUT = Parameter(group=Group("Output", sort_key=2))
DECISIONS = Parameter(group=Group("Decisions", sort_key=3))
GUARANTEE = Parameter(group=Group("The guarantee", sort_key=4))
PREDICTIONS = Parameter(group=Group("A table of predictions", sort_key=5))
JUDGES = Parameter(group=Group("A judge and human labels", sort_key=6))
LOADING = Parameter(group=Group("Loading a model", sort_key=7))
SHOWN_WORSE, NOT_SHOWN_TO_PASS = 3, 4


def check_inputs(command: str, files: Sequence[Path], *, scores: bool, losses: bool) -> None:
    if not files:
        raise InputError(f"Name the file of results, as in: riskcert {command} results.csv --scores")
    # Hyphens are let through for the sake of "-", standard input.
    if unknown := [path for path in files if str(path).startswith("-") and str(path) != "-" and not path.exists()]:
        raise InputError(f"Unknown option {unknown[0]}. See riskcert {command} --help.")
    if scores == losses:
        raise InputError("Say which way is better, with exactly one of --scores (higher) and --losses (lower).")


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    taken = {Path(os.path.realpath(path)) for path in inputs if path is not None}
    for path in filter(None, outputs):
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
        real = Path(os.path.realpath(path))
        if real in taken or (real.is_file() and not taken.isdisjoint(real.parents)):
            raise InputError(f"{path} would be overwritten: it is an input, or another output. Name a new file.")
        taken.add(real)


def check_format(*, json: bool, markdown: bool) -> None:
    if json and markdown:
        raise InputError("Give --json or --markdown, not both. With --markdown, --out writes the JSON to a file.")


def check_human(human: str | None, human_file: Path | None, reading: Reading | None) -> None:
    """Unless the judge's column is named, the labels beside it would be read as one more candidate."""
    is_judge_named = reading is not None and bool(reading.metric or reading.candidates)
    if human is not None and human_file is None and not is_judge_named:
        raise InputError(
            f"--human {human} names the column of the labels. Name the judge's with --metric; or, if the labels are "
            "in a file of their own, name that with --human-file."
        )


def read_options(reading: Reading | None, macro: str | None) -> ReadOptions:
    """The strata of a macro average are read as slices."""
    options = (reading or Reading()).options()
    if macro is not None and options.by not in (None, macro):
        raise InputError("--macro and --by can go together only if they name the same column. Run the command twice.")
    return options if macro is None else replace(options, by=macro)
