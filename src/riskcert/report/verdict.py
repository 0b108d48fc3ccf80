"""A decision in words and small tables, which the terminal, the page and Markdown all show before anything else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Outcome = Literal["passed", "failed", "open", "plain"]


class Name(str):
    """Users' text within a sentence or a cell. Markdown has to set it apart."""


# Joined without spaces.
Sentence = tuple[str, ...]


@dataclass(frozen=True)
class Line:
    """A row of a sheet. `span` is an interval's lower end, observed figure and upper end, where higher is better."""

    cells: Sequence[str]
    outcome: Outcome | None = None
    span: tuple[float, float, float] | None = None


@dataclass(frozen=True)
class Sheet:
    """A table whose first column names the row. The rows that matter most come first, as the last may be cut off.

    A `whole` one is the answer itself, so the terminal gives all of it, and Markdown as much as it can.
    """

    title: str
    header: Sequence[str]
    lines: Sequence[Line]
    whole: bool = False


@dataclass(frozen=True)
class Listing:
    """Some of `total` ids. `questions` has the text of some of them, by id."""

    caption: str
    ids: Sequence[str]
    total: int
    questions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Verdict:
    """The heading gives the decision, and the sentences its grounds.

    Attributes
    ----------
    span : as for a line, the interval that decided.
    span_figures, legend : the span's three figures as text, and a sentence that says what they are.
    threshold : the figure that an interval has to clear, on the same axis.
    complete : whether it says all that the certificates say, so that their own sentences are left out.
    """

    heading: str
    outcome: Outcome
    sentences: Sequence[Sentence]
    sheets: Sequence[Sheet] = ()
    listings: Sequence[Listing] = ()
    span: tuple[float, float, float] | None = None
    threshold: float = 0.0
    complete: bool = False
    span_figures: tuple[str, ...] = ("", "", "")
    legend: str = ""

    def places(self, spans: Sequence[tuple[float, ...] | None], figures: Sequence[float]) -> list[float]:
        """Where `figures` lie, in %, along an axis that holds the spans, zero and the threshold."""
        ends = [0.0, self.threshold, *(figure for span in spans for figure in span or ())]
        low, width = min(ends), max(ends) - min(ends) or 1
        return [round(100 * (figure - low) / width, 1) for figure in figures]
