"""What a JSON file holds beside its records: lines of settings or totals, which may show that examples are left out."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations
from typing import Any

from riskcert.data.groups import TRUTHS
from riskcert.errors import InputError
from riskcert.questions import Answer, Question
from riskcert.tables.cells import VERDICTS, exact_number, is_failure, is_gap, is_value, listed, shown
from riskcert.tables.fields import cell_text, leaves

Record = dict[str, Any]
_MOST_NUMBERS = 30  # of one object that are compared with each other


class LeftOutError(InputError):
    """A file's own summary counts examples that it does not list."""


def keys_of_records(objects: Sequence[Record]) -> set[str]:
    """The keys of the objects that have the commonest key. An object with none of these is no record like them."""
    counts = Counter(key for each in reversed(objects) for key in each)
    commonest = max(counts, key=counts.__getitem__, default=None)
    return {key for each in objects if commonest in each for key in each}


def describes_run(line: Record) -> bool:
    """Whether a line that is unlike the records holds figures or settings, and no sign of an example that failed."""
    has_content = any(isinstance(value, dict) or _number(value) is not None for value in line.values())
    words = [word for key, value in leaves(line) if value for word in (*key.split("."), value)]
    return has_content and not any(isinstance(word, str) and (is_failure(word) or is_gap(word)) for word in words)


def _number(value: Any) -> float | None:
    number = None if isinstance(value, bool | dict | list | None) else exact_number(str(value)[:40], ".")
    return float(number) if number is not None and math.isfinite(number) else None


def _numbers_by_object(summary: Record) -> Iterator[dict[str, float]]:
    """Figures belong together only within one object. Among all of a file's settings, some would match by chance."""
    parsed = {key: _number(value) for key, value in summary.items()}
    numbers = [(key, number) for key, number in parsed.items() if number is not None]
    yield dict(numbers[:_MOST_NUMBERS])
    for value in summary.values():
        if isinstance(value, dict):
            yield from _numbers_by_object(value)


def _shares(numbers: dict[str, float]) -> Iterator[tuple[float, float]]:
    """Each pair of a count and a total whose ratio the object also states, as a fraction or a percentage."""
    whole = {key: number for key, number in numbers.items() if number > 0 and number.is_integer()}
    for (count_key, count), (total_key, total) in permutations(whole.items(), 2):
        others = [number for key, number in numbers.items() if key not in (count_key, total_key)]
        stated = [each for each in others if 0 < each < 1] + [each / 100 for each in others if total != 100]
        if 0.02 < count / total < 1 and any(_rounds_to(count / total, share) for share in stated):
            yield count, total


def _rounds_to(ratio: float, share: float) -> bool:
    return any(math.isclose(round(ratio, places), share, rel_tol=1e-6) for places in (2, 3, 4, 5, 6))


def grades_are_uniform(records: Iterable[Record]) -> bool:
    """Whether no flag and no fraction differs from one record to another, as in a list of the failures alone."""
    texts: dict[str, set[str]] = {}
    for record in records:
        for key, value in leaves(record):
            texts.setdefault(key, set()).add((cell_text(value) or "")[:40].lower())
    columns = [{text for text in column if is_value(text)} for column in texts.values()]
    flags = [column for column in columns if column and column <= {"0", "1", "0.0", "1.0", *TRUTHS, *VERDICTS}]
    if flags:
        return all(len(column) == 1 for column in flags) and not any(map(_are_fractions, columns))
    return any(columns) and all(len(column) <= 1 for column in columns)


def _are_fractions(texts: set[str]) -> bool:
    return len(texts) > 1 and all(0 <= (_number(text) or 0) <= 1 for text in texts)


def check_complete(name: str, summary: Record, n_records: int, uniform: bool, overruled_by: str | None) -> None:
    """Refuse if the summary shows that only some examples are listed, such as those that failed.

    Where its figures merely suggest so, ask; `overruled_by` is the value of `records` that says that all are listed.
    It is None if the user has said so.
    """
    for numbers in _numbers_by_object(summary):
        figures = listed(f"{key}: {number:g}" for key, number in numbers.items())
        seen = f"{name} lists {n_records:,} records, but its summary has {figures}."
        remedy = "Some examples cannot stand for all: have the tool write a record for every example."
        shares = [(count, total) for count, total in _shares(numbers) if total > n_records]
        lists_one_side = [total for count, total in shares if n_records in (count, total - count)]
        if lists_one_side and uniform:
            raise LeftOutError(
                f"{seen} So it counts {min(lists_one_side):,.0f} examples, and lists only those that failed, or only "
                f"those that passed. {remedy}"
            )
        if overruled_by and (shares or (uniform and _differs_from_uniform(numbers, n_records))):
            raise Question(
                f"{seen} Those are no figures of these records, so the file may list only some of the examples, "
                f"such as the failures. {remedy}",
                [Answer("Only if those are settings, and every example is listed", {"records": overruled_by})],
            )


def _differs_from_uniform(numbers: dict[str, float], n_records: int) -> bool:
    """Records that all have one grade have a mean of 0 or 1, and no count of them exceeds their number."""
    return n_records not in numbers.values() and any(0 < each < 1 or each > n_records for each in numbers.values())


def unlike_line(place: str, line: Record, alike: str, everything: str) -> Question:
    return Question(
        f"{place} has no key in common with the records: it has {listed(line, 4)}. It may describe the run, or stand "
        f"for an example that has no result: {shown(line)}.",
        [
            Answer("If such lines are no examples", {"records": alike}),
            Answer("If each is an example", {"records": everything}),
        ],
    )
