"""The table that leads the figures page: every missed target, and then the first target of each section."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from benchmarks.harness import table


class Figure(NamedTuple):
    section: str
    what: str
    measured: str
    target: str
    is_met: bool

    def row(self) -> list[str]:
        anchor = re.sub(r"[^\w -]", "", self.section).lower().replace(" ", "-")
        verdict = "met" if self.is_met else "**missed**"
        return [f"[{self.section}](#{anchor})", self.what, self.measured, self.target, verdict]


def headlines(parts: Iterable[str]) -> str:
    by_part = [list(_figures(part)) for part in parts]
    missed = [figure for figures in by_part for figure in figures if not figure.is_met]
    leading = [figures[0] for figures in by_part if figures and figures[0].is_met]
    total = sum(map(len, by_part))
    rows = table(["Section", "Figure", "Measured", "Target", "Verdict"], [each.row() for each in missed + leading])
    count = f"Of {total} targets, {len(missed)} are missed."
    return f"{count} Here they are, and then each section's first figure.\n\n{rows}"


def _figures(part: str) -> Iterator[Figure]:
    section = lead = whole = ""
    for line in part.splitlines():
        if line.startswith("## "):
            section, lead = line.removeprefix("## "), ""
        elif line.endswith(":") and not line.startswith("|"):
            # A sentence that leads into a table says what its figures are.
            lead = re.split(r"[.:] ", line.removesuffix(":"))[0] + ": "
        cells = line.strip("| ").split(" | ")
        verdict = cells[-1].rpartition(": ")
        if verdict[2] not in ("met", "**missed**"):
            continue
        what = cells[0]
        if what.startswith("The same"):
            what = f"{whole}; t{what[1:]}"
        else:
            whole = what
        yield Figure(section, lead + what, cells[1], verdict[0] or cells[-2], verdict[2] == "met")
