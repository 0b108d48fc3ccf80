"""A ranking as one self-contained HTML page. Its plots are markup, so that their names wrap and can be searched."""

import math
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from riskcert import __version__
from riskcert.certificate import Certificate, total_delta
from riskcert.certificate import board as boards
from riskcert.certificate.board import Board
from riskcert.certificate.rules import all_rules
from riskcert.report import leaderboard, view
from riskcert.report.content import Content
from riskcert.report.page import templates

_MOST_WITHOUT_OVERVIEW = 24
_LEAST_SHARE_OF_LEADERS = 0.2  # of the axis
_PURPOSES = {
    boards.LOSS: "that no candidate is worse than its limits say",
    boards.COMPLEMENT: "that no candidate is better than its limits say",
    boards.TESTS: "the order of the pairs that are told apart",
    boards.GAP: "the order of the pairs that are told apart",
}


class Run(NamedTuple):
    """Cells that stand side by side in a row of the grid, and say the same: better, worse, open or itself."""

    state: str
    start: int
    length: int


@dataclass(frozen=True)
class Entry:
    """One candidate. `marks` are where its lower limit, observed figure and upper limit lie along the axis, in %."""

    standing: leaderboard.Standing
    marks: tuple[float, ...]
    runs: list[Run]

    @property
    def is_off_axis(self) -> bool:
        low, _, high = self.marks
        return low > 100 or high < 0

    @property
    def is_cut(self) -> bool:
        low, _, high = self.marks
        return low < 0 or high > 100

    @property
    def in_words(self) -> str:
        """Its row of the grid, for a tooltip and for those who cannot see the grid."""
        phrases = {"worse": "Worse than", "open": "Not told apart from", "better": "Better than"}
        sentences = []
        for state, phrase in phrases.items():
            spans = [leaderboard.span(run.start + 1, run.start + run.length) for run in self.runs if run.state == state]
            if spans:
                sentences.append(f"{phrase} {', '.join(spans)}.")
        return " ".join(sentences)


def render_leaderboard(content: Content, board: Board) -> str:
    (certificate,) = content.certificates
    low, high, ticks = _axis(board)
    size = len(board.names)
    template = templates().get_template("leaderboard.html")
    return template.render(
        content=content,
        headline=certificate,
        verdict=content.verdict,
        scale=board.scale,
        entries=_entries(board, low, high),
        ticks=ticks,
        has_overview=size > _MOST_WITHOUT_OVERVIEW,
        numbers=[1, *(number for number in _round_numbers(0, size, 7)[1:] if number <= size)],
        assumptions=view.assumptions(content.certificates),
        ledger=_ledger(certificate),
        allowed=total_delta(certificate.confidence_level),
        version=__version__,
    )


def _round_numbers(low: float, high: float, most_steps: int) -> list[float]:
    """Evenly spaced round numbers, from one at or below `low` to one at or above `high`."""
    power = 10 ** math.floor(math.log10((high - low) / most_steps))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * most_steps >= high - low)
    return [step * count for count in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]


def _plotted_range(board: Board) -> tuple[float, float]:
    """That of all the limits, unless it would squeeze the bars of the better half of the table."""
    lower, upper = board.limits
    leading = board.order[: len(board.names) // 2 + 1]
    low, high = float(lower[leading].min()), float(upper[leading].max())
    if high - low >= _LEAST_SHARE_OF_LEADERS * (upper.max() - lower.min()):
        return float(lower.min()), float(upper.max())
    # There is as much room again for those that follow them.
    room = high - low
    return (low - room, high) if board.scale.higher_is_better else (low, high + room)


def _axis(board: Board) -> tuple[float, float, list[tuple[float, str]]]:
    """The ends of the axis, and its ticks: each one's place in %, and its text."""
    numbers = _round_numbers(*_plotted_range(board), 5)
    factor, sign = (100, "%") if board.scale.percent else (1, "")
    texts = [f"{number * factor + 0:,.10g}{sign}" for number in numbers]
    places = np.linspace(0, 100, len(numbers)).round(2).tolist()
    return numbers[0], numbers[-1], list(zip(places, texts, strict=True))


def _entries(board: Board, low: float, high: float) -> list[Entry]:
    order, (lower, upper) = board.order, board.limits
    figures = np.column_stack([lower, board.scale.value(board.observed), upper])[order]
    marks = (100 * (figures - low) / (high - low)).round(2).tolist()
    shown = board.shown[np.ix_(order, order)]
    states = np.select([shown, shown.T, np.eye(len(order), dtype=bool)], ["better", "worse", "itself"], "open")
    rows = zip(leaderboard.standings(board), marks, states.tolist(), strict=True)
    return [Entry(standing, tuple(own_marks), _runs(own_states)) for standing, own_marks, own_states in rows]


def _runs(states: list[str]) -> list[Run]:
    runs, start = [], 0
    for state, cells in groupby(states):
        length = len(list(cells))
        runs.append(Run(state, start, length))
        start += length
    return runs


def _ledger(certificate: Certificate) -> list[tuple[str, str, float]]:
    """For each sort of claim: what it is, by which rules it is made, and its failure probability."""
    titles: dict[str, dict[str, None]] = {}
    for step in certificate.steps:
        if step.event is not None:
            titles.setdefault(step.name.partition(" ")[0], {})[all_rules()[step.rule].title] = None
    spent = boards.spending(certificate)
    return [(_PURPOSES[sort], "; ".join(own), spent[sort]) for sort, own in titles.items()]
