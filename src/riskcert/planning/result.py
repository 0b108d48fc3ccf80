"""A plan, and how it prints."""

import textwrap
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from riskcert.certificate.wording import confidence_figure, plain_number
from riskcert.report.view import counted

_WIDTH = 100


@dataclass(frozen=True)
class PlanRow:
    """For one number of candidates: the margin at the plan's n, and the examples that its target margin needs."""

    n_candidates: int
    margin: float
    examples_needed: int


@dataclass(frozen=True)
class RepeatRow:
    """For one number of repeats of each example. A call is one run of one candidate on one example.

    Attributes
    ----------
    margin, calls : at the plan's n.
    examples_needed, calls_needed : for its target margin.
    """

    n_repeats: int
    margin: float
    calls: int
    examples_needed: int
    calls_needed: int


@dataclass(frozen=True, repr=False)
class Plan:
    """What `riskcert.select` gives by default: a forecast if there is a spread or a pilot, and else its worst case.

    Margins and spreads are in the results' units.

    Attributes
    ----------
    n_examples : the number given, or else the number needed.
    margin : the gap between the observed and the guaranteed result at `n_examples`.
    examples_needed : how many reach the target margin; without a target, `n_examples`.
    rows : the same for 1, 10 and 10,000 candidates, and for `n_candidates`.
    barron_excess, oracle_excess : how far the pick's true result falls short of the best candidate's, at most: on
        average, and at the confidence level. The second is None below a level of 0.21, where it is not proved.
    examples_if_binary : `examples_needed` if every result is 0 or 1; None if that was stated, or saves nothing, or
        there is a spread.
    unit : "example"; or "group" if the pilot has groups, and then every number of examples counts groups.
    spread : the standard deviation of one unit's result, with its repeats averaged; None for the worst case.
    between_spread, repeat_spread : the standard deviations between units and among one unit's repeats, if known.
    n_repeats, repeat_rows, advice : if those are known, the repeats that the plan is for, the figures for other
        numbers of them, and which to add first.
    notes : what the forecast rests on.
    """

    n_candidates: int
    confidence_level: float
    n_examples: int
    margin: float
    target_margin: float
    examples_needed: int
    rows: tuple[PlanRow, ...]
    barron_excess: float
    oracle_excess: float | None
    examples_if_binary: int | None = field(default=None, kw_only=True)
    unit: str = field(default="example", kw_only=True)
    spread: float | None = field(default=None, kw_only=True)
    between_spread: float | None = field(default=None, kw_only=True)
    repeat_spread: float | None = field(default=None, kw_only=True)
    n_repeats: int | None = field(default=None, kw_only=True)
    repeat_rows: tuple[RepeatRow, ...] = field(default=(), kw_only=True)
    advice: str | None = field(default=None, kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        sections = [self._headline(), self._about_repeats(), self._about_candidates(), self._known_in_advance()]
        return "\n\n".join(section for section in sections if section)

    def _headline(self) -> str:
        if self.spread is None:
            about = "at most about"
            basis = "This errs on the safe side. It takes all candidates to be close, and results to vary the most."
        else:
            about = "about"
            spread = plain_number(self.spread, 3)
            basis = f"This is a forecast, for results with a standard deviation of {spread} per {self.unit}."
        sentences = [
            f"With {counted(self.n_candidates, 'candidate')} and {self._size()}, the margin will be {about} "
            f"{plain_number(self.margin, 3)}, at {confidence_figure(self.confidence_level)} confidence.",
            "The margin is the gap between the pick's observed result and its guarantee.",
            basis,
            *self.notes,
            self._need(),
        ]
        if self.examples_if_binary:
            sentences.append(
                f"If every result is 0 or 1, {self.examples_if_binary:,} will do: plan with --binary (binary=True)."
            )
        return _wrapped(sentences)

    def _size(self) -> str:
        size = counted(self.n_examples, self.unit)
        return size if self.n_repeats in (None, 1) else f"{size} with {self.n_repeats:,} repeats"

    def _need(self) -> str:
        return f"A margin of {plain_number(self.target_margin, 3)} needs {counted(self.examples_needed, self.unit)}."

    def _titles(self) -> tuple[str, str]:
        return (
            f"margin at n = {self.n_examples:,}",
            f"{self.unit}s for a margin of {plain_number(self.target_margin, 3)}",
        )

    def _about_candidates(self) -> str:
        rows = [(f"{row.n_candidates:,}", _margin_cell(row.margin), f"{row.examples_needed:,}") for row in self.rows]
        return _table(("candidates", *self._titles()), rows)

    def _about_repeats(self) -> str:
        if self.advice is None or self.between_spread is None or self.repeat_spread is None:
            return ""
        split = (
            f"The standard deviation is {plain_number(self.between_spread, 3)} between {self.unit}s, and "
            f"{plain_number(self.repeat_spread, 3)} among the repeats of one."
        )
        at_n, needed = self._titles()
        rows = [
            (
                f"{row.n_repeats:,}",
                _margin_cell(row.margin),
                f"{row.calls:,}",
                f"{row.examples_needed:,}",
                f"{row.calls_needed:,}",
            )
            for row in self.repeat_rows
        ]
        table = _table(("repeats", at_n, "calls", needed, "calls"), rows)
        return "\n\n".join([_wrapped([split]), table, _wrapped([self.advice])])

    def _known_in_advance(self) -> str:
        lines = [
            "Known in advance, and not certificates: the pick's true result falls short of the best candidate's by",
            f"  at most {plain_number(self.barron_excess, 3)} on average (Barron's bound)",
        ]
        if self.oracle_excess is not None:
            level = confidence_figure(self.confidence_level)
            lines.append(
                f"  at most {plain_number(self.oracle_excess, 3)} with {level} confidence (the oracle inequality)"
            )
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class ComparisonPlan(Plan):
    """What `riskcert.compare` should give. The margin is that of the lower limit on the gain.

    The spreads are those of the difference between the challenger's result and the baseline's.

    Attributes
    ----------
    expected_disagreement : as it was given, or as a pilot shows it; None for graded results.
    chance_to_pass : an estimate of the chance of "better" or "no worse", at `n_examples`.
    """

    expected_disagreement: float | None
    expected_gain: float
    tolerance: float
    chance_to_pass: float

    def __repr__(self) -> str:
        return "\n\n".join(section for section in (self._headline(), self._about_repeats()) if section)

    def _headline(self) -> str:
        pair = "the baseline and the challenger"
        if self.n_candidates > 2:
            pair += f" (the best of {self.n_candidates - 1:,} challengers)"
        if self.expected_disagreement is None:
            assert self.spread is not None
            condition = f"the difference between {pair} has a standard deviation of {plain_number(self.spread, 3)} on"
            kind = "graded results"
        else:
            condition = f"{pair} disagree on {100 * self.expected_disagreement:.3g}% of"
            kind = "results of 0 or 1"
        sentences = [
            f"If {condition} {self._size()}, the lower limit will lie about {plain_number(self.margin, 3)} "
            f"below the observed gain, at {confidence_figure(self.confidence_level)} confidence."
        ]
        if self.expected_gain + self.tolerance > 0:
            sentences.append(
                f"With a true gain of {self.expected_gain:g} and a tolerance of {self.tolerance:g}, the chance of "
                f'"better" or "no worse" is about {min(self.chance_to_pass, 0.99):.0%}.'
            )
        if self.examples_needed != self.n_examples:
            sentences.append(self._need())
        return _wrapped([*sentences, f"These are estimates for {kind}.", *self.notes])


def _wrapped(sentences: Sequence[str]) -> str:
    return "\n".join(textwrap.fill(sentence, _WIDTH, break_on_hyphens=False) for sentence in sentences)


def _table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [titles, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  " + "   ".join(map(str.rjust, line, widths)) for line in lines)


def _margin_cell(margin: float) -> str:
    """Small figures keep their closing zeros, so that a column of them lines up."""
    return f"{margin:#.3g}" if 1e-4 <= margin < 99 else plain_number(margin, 3)
