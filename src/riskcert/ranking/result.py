"""What `rank` returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from riskcert.certificate import Certificate, to_json
from riskcert.certificate.board import Board, n_pairs
from riskcert.data.entries import position_of
from riskcert.report import Content, Result, leaderboard
from riskcert.report.diagnostics import CertifyingRows
from riskcert.store.atomic import PathLike, write_text

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Ranking(Result):
    """Every candidate's limits and range of ranks, and the pairs that are told apart. All of it holds together.

    Attributes
    ----------
    certificate : the one certificate, which holds all of that.
    names : the candidates, in the order given.
    """

    certificate: Certificate
    names: Sequence[Any]
    _notes: tuple[str, ...] = ()
    _certifying_rows: CertifyingRows | None = None

    @property
    def certificates(self) -> tuple[Certificate, ...]:
        """The certificate, in a tuple as other results have theirs."""
        return (self.certificate,)

    @property
    def pairs_told_apart(self) -> int:
        """In how many pairs of candidates one is shown to be the better."""
        return self._board.n_told_apart

    @property
    def could_be_best(self) -> list[Any]:
        """The candidates whose range of ranks includes 1, the best observed first."""
        best, _ = self._board.ranks
        return [self.names[position] for position in self._board.order.tolist() if best[position] == 1]

    def shown_better(self, first: Any, second: Any) -> bool:
        """Whether `first` is shown to be better than `second`. False means not shown, and not that they are equal."""
        ahead, behind = (position_of(each, self.names, "shown_better") for each in (first, second))
        return bool(self._board.shown[ahead, behind])

    def to_frame(self, *, certificates: bool = False) -> "pl.DataFrame":
        """The table, unrounded and in the user's units.

        Parameters
        ----------
        certificates : give a row for the certificate in its place.

        Returns
        -------
        polars.DataFrame
            A row for each candidate, the best observed first: `candidate`, `observed`, `lower`, `upper`, `best_rank`,
            `worst_rank`.
        """
        if certificates:
            return super().to_frame(certificates=True)
        from riskcert.report.frames import board_frame

        return board_frame(self._board)

    def to_json(self, path: PathLike | None = None) -> str:
        """The certificate file's text, with the table first. It is also written to `path` if one is given."""
        text = to_json(self.certificates, outline(self.certificate) | {"notes": self._notes})
        if path is not None:
            write_text(path, text)
        return text

    def to_markdown(self) -> str:
        """The table as GitHub-flavoured Markdown."""
        from riskcert.report.markdown import render_markdown

        return render_markdown(self._content(detailed=False))

    def report(self, path: PathLike, *, details: bool = False) -> None:
        """Write one self-contained HTML page, with a plot of the limits and a grid of the pairs.

        It leaves nothing out, so `details` changes nothing.
        """
        from riskcert.report.leaderboard_page import render_leaderboard

        write_text(path, render_leaderboard(self._content(detailed=True), self._board))

    def figures(self) -> dict[str, "Figure"]:
        """The plots "limits" and "pairs", as matplotlib figures that are not attached to pyplot."""
        from riskcert.report.plots import board_figures

        return board_figures(self._board)

    @cached_property
    def _board(self) -> Board:
        return Board.of(self.certificate)

    def __getstate__(self) -> dict[str, Any]:
        """The board is read off the certificate again, so that pickles do not name its class."""
        return {name: value for name, value in vars(self).items() if name != "_board"}

    def _certificates(self) -> tuple[Certificate, ...]:
        return self.certificates

    def _content(self, *, detailed: bool) -> Content:
        return leaderboard.content(self.certificate, self._board, self._notes, self._certifying_rows)


def outline(certificate: Certificate) -> dict[str, Any]:
    """The figures that stand beside the certificate in its file. Verifying takes them again, from it alone."""
    board = Board.of(certificate)
    order = board.order
    observed, (lower, upper), (best, worst) = board.scale.value(board.observed), board.limits, board.ranks
    rows = [
        {
            "candidate": board.names[position],
            "observed": None if math.isnan(observed[position]) else float(observed[position]),
            "lower": float(lower[position]),
            "upper": float(upper[position]),
            "best_rank": int(best[position]),
            "worst_rank": int(worst[position]),
            "better_than": board.shown[position, order].nonzero()[0].tolist(),
        }
        for position in order.tolist()
    ]
    return {
        "quantity": board.scale.name,
        "n_examples": certificate.n_examples,
        "n_candidates": certificate.claim.n_candidates,
        "confidence_level": certificate.confidence_level,
        "pairs": n_pairs(len(rows)),
        "pairs_told_apart": board.n_told_apart,
        "table": rows,
    }
