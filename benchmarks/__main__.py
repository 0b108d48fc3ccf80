"""`python -m benchmarks [NAME ...]` reruns benchmarks one at a time, and rewrites their parts of the figures page."""

import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import data_dir
from benchmarks.headlines import headlines

NAMES = (
    "core",
    "methods",
    "graded",
    "compare",
    "rank",
    "small_sets",
    "judges",
    "race",
    "readers",
    "clusters",
    "search",
    "scores",
    "ratios",
    "fit",
    "thresholds",
    "ranges",
    "continuous",
    "trees",
    "forests",
    "sequences",
    "networks",
)
ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "benchmarks.md"


def heading(parts: list[str]) -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn", "polars", "torch"))
    return (
        f"# Benchmarks\n\n{headlines(parts)}\n\n"
        "`make benchmarks` writes this page; `python -m benchmarks NAME` redoes one part. Each figure stands beside a "
        "rival from the same run, or beside a published figure. Missed targets and lost comparisons are shown too.\n\n"
        "Where a comparison covers several sets and seeds, the mean of ratios is geometric, and *By set* and *By seed* "
        "give the range of the means for one set or one seed. It is a *tie* if the 95% t-interval over the sets "
        "includes no difference.\n\n"
        "Wherever SWE-bench Verified is shown, it is an illustration and no guarantee about new projects: it is "
        "public, and its rows come from 12 of them.\n\n"
        "Half of the tabular sets hold copies of rows, which the rivals count. So that both sides claim the same, the "
        "estimators run with `real_repeats=True`; their default would count copies once, and give wider bounds.\n\n"
        "Times vary with the machine, and their ratios by a quarter or so between runs. The part that ran last had "
        f"{os.cpu_count()} cores of {model[1] if model else platform.processor()}, with Python "
        f"{platform.python_version()}, {libraries}.\n\n"
    )


def write_part(name: str, text: str) -> None:
    pieces = re.split(r"<!-- (\w+) -->\n", PAGE.read_text() if PAGE.exists() else "")[1:]
    found = dict(zip(pieces[::2], pieces[1::2], strict=True)) | {name: text}
    parts = {each: found[each].strip() for each in NAMES if each in found}
    body = "\n".join(f"<!-- {each} -->\n{part}\n" for each, part in parts.items())
    PAGE.write_text(heading(list(parts.values())) + body)


def main() -> None:
    data_dir()
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"Unknown benchmarks {sorted(unknown)}; choose from {', '.join(NAMES)}.")
    for name in sys.argv[1:] or NAMES:
        print(f"Running {name}", file=sys.stderr, flush=True)
        command = [sys.executable, "-m", f"benchmarks.{name}"]
        output = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout
        write_part(name, output)


if __name__ == "__main__":
    main()
