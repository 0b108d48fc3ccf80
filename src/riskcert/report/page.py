"""A result as one self-contained HTML page, or as a compact card for a notebook."""

import io
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from riskcert import __version__
from riskcert.certificate import Certificate, Scale, ledger, total_delta, wording
from riskcert.certificate.rules import all_rules
from riskcert.report import view
from riskcert.report.brevity import as_asked
from riskcert.report.content import Candidates, Content
from riskcert.report.verdict import Name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OPEN_ROWS, _ALL_ROWS, _CARD_ROWS, _DERIVATIONS = 12, 200, 5, 12
_PLOT_WIDTH = 4.6  # inches: small, so that its text can still be read on a phone


@dataclass(frozen=True)
class Row:
    """A line of a table. `marks` are where its observed and certified figures lie along the table's axis, in %."""

    name: str
    observed: float
    bound: float
    cells: Sequence[str] = ()
    picked: bool = False
    marks: tuple[float, ...] = ()


@dataclass(frozen=True)
class Heat:
    """A line of the table of a search's race."""

    name: str
    loss: float
    n_trained: int
    n_scored: int
    error: str | None
    finalist: bool
    picked: bool


def render_page(content: Content, *, details: bool = False) -> str:
    content = as_asked(content, details=details)
    context = _context(content, _ALL_ROWS)
    scale, plots = content.certificates[0].claim.scale, {}
    many = content.candidates is not None and np.isfinite(content.candidates.observed).sum() > 2 * _OPEN_ROWS
    if many or content.curve is not None:
        from riskcert.report.plots import curve_figure, distribution_figure

        if content.candidates is not None and many:
            plots["distribution"] = _image(distribution_figure(content.candidates, scale, _PLOT_WIDTH))
        if content.curve is not None:
            plots["curve"] = _image(curve_figure(content.curve, view.curve_scale(content), _PLOT_WIDTH))
    if content.diagnostics is not None:
        from riskcert.report.diagnostic_plots import diagnostic_figures

        plots |= {name: _image(figure) for name, figure in diagnostic_figures(content.diagnostics).items()}
    lines = ledger(content.certificates)
    return (
        templates()
        .get_template("page.html")
        .render(
            context,
            plots=plots,
            weights=view.main_weights(content, 8),
            heats=_heat_rows(content),
            ledger=lines,
            spent=sum(line.delta for line in lines),
            allowed=total_delta(content.certificates[0].confidence_level),
            derivations=content.certificates[:_DERIVATIONS],
            rules=all_rules(),
            open_rows=_OPEN_ROWS,
            version=__version__,
        )
    )


def render_card(content: Content) -> str:
    content = as_asked(content, details=False)
    context = _context(content, _CARD_ROWS)
    return templates().get_template("card.html").render(context, weights=view.main_weights(content, 3))


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("riskcert.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else wording.printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(view=view, wording=wording, cell=view.cell)
    environment.tests.update(name=lambda text: isinstance(text, Name), known=lambda figure: np.isfinite(figure))
    return environment


def _context(content: Content, n_rows: int) -> dict[str, Any]:
    arranged = view.arrange(content.certificates)
    scale, complete = arranged.headline.claim.scale, content.verdict is not None and content.verdict.complete
    return {
        "content": content,
        "headline": arranged.headline,
        "limit": arranged.limit,
        "scale": scale,
        "verdict": content.verdict,
        "complete": complete,
        "others": [] if complete else arranged.others,
        "slices": [] if complete else [_slice_table(group) for group in arranged.slices],
        "rows": _listed_candidates(content, scale, n_rows),
        "assumptions": view.assumptions(content.certificates),
    }


def _listed_candidates(content: Content, scale: Scale, count: int) -> list[Row]:
    if content.candidates is None:
        return []
    rows = _candidate_rows(content.candidates, scale, count)
    # Those that dropped out of a search have their figures in the table of its race.
    return rows if content.heats is None else [row for row in rows if np.isfinite(row.observed)]


def _heat_rows(content: Content) -> list[Heat]:
    heats, candidates = content.heats, content.candidates
    if heats is None or candidates is None:
        return []
    is_finalist = np.isfinite(candidates.observed)
    # Those that got furthest come first. Figures can be compared only within a round.
    order = np.lexsort((heats.losses, -heats.n_trained))[:_ALL_ROWS]
    return [
        Heat(
            name=str(candidates.names[i]),
            loss=heats.losses[i],
            n_trained=heats.n_trained[i],
            n_scored=heats.n_scored[i],
            error=heats.errors[i],
            finalist=is_finalist[i],
            picked=i == candidates.pick,
        )
        for i in order.tolist()
    ]


def _candidate_rows(candidates: Candidates, scale: Scale, count: int) -> list[Row]:
    first = view.leaders(candidates, min(count, _OPEN_ROWS)).tolist()
    later = [i for i in view.leaders(candidates, count).tolist() if i not in first]
    extra = {heading: np.asarray(column, dtype=object) for heading, column in candidates.extra.items()}

    def cell(heading: str, value: Any) -> str:
        is_loss = heading in candidates.extra_losses and np.isfinite(value)
        return wording.observed_figure(value, scale) if is_loss else view.extra_cell(candidates, heading, value)

    rows = [
        Row(
            name=str(candidates.names[i]),
            observed=candidates.observed[i],
            bound=np.nan if candidates.bounds is None else candidates.bounds[i],
            cells=[cell(heading, column[i]) for heading, column in extra.items()],
            picked=i == candidates.pick,
        )
        for i in first + later
    ]
    # The rows that are folded away have an axis of their own, so that they do not squeeze the leaders.
    return _marked(rows[: len(first)], scale) + _marked(rows[len(first) :], scale)


def _slice_table(group: Sequence[Certificate]) -> tuple[str, Certificate, list[Row]]:
    heading, names = view.slice_heading(group)
    rows = [
        Row(name, np.nan if c.claim.observed is None else c.claim.observed, c.bound, [view.cell(c.n_examples)])
        for name, c in zip(names, group, strict=True)
    ]
    return heading, group[0], _marked(rows, group[0].claim.scale)


def _marked(rows: list[Row], scale: Scale) -> list[Row]:
    values = scale.value(np.array([(row.observed, row.bound) for row in rows], dtype=float))
    finite = values[np.isfinite(values)]
    if not finite.size:
        return rows
    places = np.round(100 * (values - finite.min()) / (np.ptp(finite) or 1), 1)
    return [replace(row, marks=tuple(marks)) for row, marks in zip(rows, places.tolist(), strict=True)]


def _image(figure: "Figure") -> str:
    """A data address. As an image, a plot shares no ids or styles with the page and can run nothing."""
    from matplotlib import rc_context

    svg = io.BytesIO()
    with rc_context({"svg.hashsalt": "riskcert", "svg.fonttype": "none"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + b64encode(svg.getvalue()).decode()
