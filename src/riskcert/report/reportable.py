"""The methods that every result has, whichever part of riskcert made it."""

from typing import TYPE_CHECKING, Any

from riskcert.certificate import Certificate, to_json
from riskcert.report import view
from riskcert.report.content import Content
from riskcert.report.terminal import render_text
from riskcert.store.atomic import PathLike, write_text
from riskcert.store.classes import set_upgraded_state

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

_LONGEST_FAILURE = 210


class Reportable:
    """A result or fitted estimator that holds certificates."""

    def _certificates(self) -> tuple[Certificate, ...]:
        """All certificates of the call, the headline first."""
        raise NotImplementedError

    def _content(self, *, detailed: bool) -> Content:
        """What to render. Costly parts (the curve, every candidate's bound) are needed only if `detailed`."""
        raise NotImplementedError

    def summary(self, *, details: bool = False) -> str:
        """The result in a screen of plain text.

        Parameters
        ----------
        details : also show a random pick that was not asked for, every part of the margin, and claims and notes that
            add nothing to the others.
        """
        return render_text(self._content(detailed=False), details=details)

    def to_json(self, path: PathLike | None = None) -> str:
        """The certificate file's text, which is also written to `path` if one is given."""
        return _written(to_json(self._certificates()), path)

    def report(self, path: PathLike, *, details: bool = False) -> None:
        """Write one self-contained HTML page that can be read without knowing the theory.

        Parameters
        ----------
        path : the file to write. An earlier one is replaced only when the new page is whole.
        details : as for `summary`. The random pick then comes with its weights and its curve along beta.
        """
        from riskcert.report.page import render_page

        write_text(path, render_page(self._content(detailed=True), details=details))

    def figures(self) -> dict[str, "Figure"]:
        """The result's plots. They are not attached to pyplot; use `savefig`, or display them in a notebook.

        Returns
        -------
        dict of matplotlib.figure.Figure
            Those that apply of "guarantees", "margin", "slices", "candidates", "distribution", "weights", "curve";
            and for a model, of "roc", "precision-recall", "calibration", "errors".
        """
        from riskcert.report.diagnostic_plots import diagnostic_figures
        from riskcert.report.plots import figures

        content = self._content(detailed=True)
        return figures(content) | diagnostic_figures(content.diagnostics)

    def to_frame(self, *, certificates: bool = False) -> "pl.DataFrame":
        """The result as a table, unrounded and in the user's units.

        Parameters
        ----------
        certificates : give a row for each certificate, as a result without candidates always does.

        Returns
        -------
        polars.DataFrame
            A row for each candidate, in the order given: `candidate`, `observed`, `guarantee`, `weight`, `picked`.
        """
        from riskcert.report.frames import to_frame

        return to_frame(self._content(detailed=True), certificates=certificates)

    def to_csv(self, path: PathLike | None = None, *, certificates: bool = False) -> str:
        """The text of `to_frame` as CSV, which is also written to `path` if one is given.

        Text that a spreadsheet would run as a formula, such as ``=1+1``, gets a leading apostrophe. Control characters
        other than tabs and line ends are spelled out.
        """
        from riskcert.report.frames import csv_text

        return _written(csv_text(self.to_frame(certificates=certificates)), path)


class Result(Reportable):
    """A result that is not an estimator: it prints as its summary, and shows as a compact report in a notebook.

    A subclass that is a dataclass needs ``repr=False``.
    """

    __setstate__ = set_upgraded_state

    def _failure(self) -> str | None:
        """If the result is false, the reason in a line. It gives no bound, as there is no room for the assumptions."""
        return None

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        """For a failed assert, pytest shows this on one line, and cuts out its middle if it is over 240 characters."""
        failure = self._failure()
        if failure is None:
            return self.summary()
        return f"<{view.opening(failure, _LONGEST_FAILURE)} Print the result for more.>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """IPython has room for the whole summary."""
        printer.text(self.summary())

    def _repr_html_(self) -> str:
        from riskcert.report.page import render_card

        return render_card(self._content(detailed=False))


def _written(text: str, path: PathLike | None) -> str:
    if path is not None:
        write_text(path, text)
    return text
