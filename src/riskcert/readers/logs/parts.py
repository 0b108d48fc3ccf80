"""What a claim is about, if the runs took only a part of their data set."""

from collections.abc import Sequence

from riskcert.readers.logs.run import Part, Run, grouped


def _part_of_task(runs: Sequence[Run]) -> tuple[int, Part | None]:
    """How many samples a task's runs took, and which part that is. Runs that are parts of one may add up to all."""
    held = max(len(set[str]().union(*(run.ids for run in own))) for own in grouped(runs, lambda run: run.candidate))
    parts = {run: run.part for run in runs if run.part}
    size = max((part.size for part in parts.values() if part.size), default=None)
    if not parts or (size is not None and held >= size):
        return held, None
    starts = {run: part.start for run, part in parts.items() if part.start is not None}
    if len(starts) < len(parts):
        return held, Part(None, size)
    start = min(starts.values())
    end = max(first + len(run.ids) for run, first in starts.items())
    return held, Part(start if end - start == held else None, size)


def _described(held: int, part: Part) -> str:
    if part.start is None:
        which = f"the chosen {held:,}"
    elif part.start == 0:
        which = f"the first {held:,}"
    else:
        which = f"numbers {part.start + 1:,} to {part.start + held:,}"
    return f"{which} of {part.size:,}" if part.size else f"{which} of the data set"


def examples_like(runs: Sequence[Run], by_task: bool) -> str:
    """Completes "new examples like ...". Data sets are often sorted, so a part need not be like the rest."""
    if not any(run.part for run in runs):
        return "these"
    tasks = [_part_of_task(own) for own in grouped(runs, lambda run: "" if by_task else run.task)]
    parts = [part for _, part in tasks if part]
    if not parts:
        return "these"
    held = sum(count for count, _ in tasks)
    if len(tasks) == 1:
        return _described(held, parts[0])
    which = "the first" if all(part.start == 0 for part in parts) else "the chosen ones"
    if any(part.size is None for part in parts):
        return f"{which} of each task ({held:,} in all)"
    size = sum(part.size or 0 if part else count for count, part in tasks)
    return f"{which} of each task ({held:,} of {size:,})"
