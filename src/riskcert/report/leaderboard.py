"""A ranking in words and rounded figures, which the terminal, Markdown and the page all show."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from riskcert.certificate import Certificate, wording
from riskcert.certificate.board import Board, n_pairs
from riskcert.report import view
from riskcert.report.content import Content
from riskcert.report.diagnostics import CertifyingRows
from riskcert.report.verdict import Line, Name, Sentence, Sheet, Verdict

_HEADER = ("Candidate", "Observed", "At least", "At most", "Rank")


class Standing(NamedTuple):
    """One candidate's row, as text."""

    name: Name
    observed: str
    lower: str
    upper: str
    ranks: str


def standings(board: Board) -> list[Standing]:
    """The best observed first. Each limit is rounded outwards."""
    rows, names = [], _names(board)
    best, worst = board.ranks
    figures = wording.observed_column(board.observed.tolist(), board.scale)
    worst_ends = wording.safe_column(board.most.tolist(), board.scale)
    best_ends = wording.safe_best_column(board.least.tolist(), board.scale)
    lower, upper = (worst_ends, best_ends) if board.scale.higher_is_better else (best_ends, worst_ends)
    for position in board.order.tolist():
        observed = "undefined" if math.isnan(board.observed[position]) else figures[position]
        ranks = span(best[position], worst[position])
        rows.append(Standing(names[position], observed, lower[position], upper[position], ranks))
    return rows


def _names(board: Board) -> list[Name]:
    """An array's columns have only numbers, which would look like places in the table."""
    is_unnamed = all(name == str(position) for position, name in enumerate(board.names))
    return [Name(f"candidate {name}" if is_unnamed else name) for name in board.names]


def span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first} to {last}"


def content(certificate: Certificate, board: Board, notes: Sequence[str], tested: CertifyingRows | None) -> Content:
    sheet = Sheet("Scores and ranks", _HEADER, [Line(row) for row in standings(board)], whole=True)
    size = len(board.names)
    heading = f"{board.n_told_apart:,} of {view.counted(n_pairs(size), 'pair')} told apart"
    sentences = [_guarantee(certificate, board), _leaders(board)]
    verdict = Verdict(f"Ranking: {heading}", "plain", sentences, [sheet], complete=True)
    return Content(
        "Leaderboard", (certificate,), (*_own_notes(certificate, board), *notes), verdict=verdict, tested=tested
    )


def _guarantee(certificate: Certificate, board: Board) -> Sentence:
    claim, confidence = certificate.claim, wording.confidence_figure(certificate.confidence_level)
    # A metric's name and the population can hold the user's words.
    is_plain = claim.population == wording.new_units(grouped=certificate.facts.grouped)
    population = claim.population if is_plain else Name(claim.population)
    return (
        *(f"With {confidence} confidence, all of this holds together on ", population, ": each candidate's "),
        *(Name(board.scale.label), " lies within its limits, and its rank within its range."),
    )


def _leaders(board: Board) -> Sentence:
    best, _ = board.ranks
    names = _names(board)
    leaders = [names[position] for position in board.order.tolist() if best[position] == 1]
    if len(leaders) == 1:
        return leaders[0], " is shown to be the best."
    if len(leaders) == 2:
        return "Either ", leaders[0], " or ", leaders[1], " could be the best."
    return (f"Any of {len(leaders):,} candidates could be the best.",)


def _own_notes(certificate: Certificate, board: Board) -> Iterator[str]:
    tried, size = certificate.claim.n_candidates or 0, len(board.names)
    if board.n_told_apart < n_pairs(size):
        yield (
            f"Two candidates that are not told apart need not be equal: these {view.unit(certificate)}s do not show "
            "which is the better."
        )
    if board.n_told_apart < n_pairs(size) and certificate.evidence["board"]["route"] == "limits":
        yield (
            "With this score and this many candidates, pairs are not compared directly: they are told apart only "
            "where their own limits do not overlap."
        )
    if (board.shown & (board.most[:, None] >= board.least[None, :])).any():
        yield "Some are told apart although their limits overlap, since each pair is compared on the same data."
    if tried > size:
        yield f"The ranks are among the {size:,} candidates listed. All {tried:,} that were tried are paid for."
    if np.isnan(board.observed).any():
        yield "A score is undefined where no row counts towards it, as when a candidate never predicts the class."
