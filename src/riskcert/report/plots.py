"""A result as matplotlib figures. No pyplot, so nothing global changes and no window opens."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from riskcert.certificate import Certificate, Scale
from riskcert.certificate.board import Board
from riskcert.certificate.wording import plain_number
from riskcert.checks import Floats
from riskcert.report import view
from riskcert.report.content import Candidates, Content, Curve

BLUE, GREY, ORANGE = "#1b5e9e", "#6b7480", "#b45309"
_PAIR_COLOURS = {"shown worse": "#e8a04c", "not told apart": "#eceef1", "shown better": BLUE}
_ROWS = 15
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a name such as $a_1$ is not mathematics


def figures(content: Content) -> dict[str, Figure]:
    arranged = view.arrange(content.certificates)
    scale = arranged.headline.claim.scale
    singles = (arranged.headline, arranged.limit, *arranged.others)
    alike = [c for c in singles if c is not None and c.claim.scale == scale]
    found = {"guarantees": _certificates(alike, [_label(c, arranged.headline) for c in alike])}
    if content.margin:
        causes, parts = zip(*content.margin, strict=True)
        width = abs(scale.at_one - scale.at_zero) * (100 if scale.percent else 1)
        label = "part of the margin" + (" (points)" if scale.percent else "")
        found["margin"] = _bars(causes, [part * width for part in parts], label)
    for number, group in enumerate(arranged.slices, start=1):
        largest = sorted(group, key=lambda c: -c.n_examples)[: 3 * _ROWS]
        key = "slices" if number == 1 else f"slices {number}"
        found[key] = _certificates(largest, view.slice_heading(largest)[1])
    candidates = content.candidates
    if candidates is not None:
        found["candidates"] = _candidates(candidates, scale)
        if np.isfinite(candidates.observed).sum() > _ROWS:
            found["distribution"] = distribution_figure(candidates, scale)
    weights = view.main_weights(content, _ROWS)
    if weights is not None:
        names, shares = zip(*weights.listed, strict=True)
        found["weights"] = _bars(names, shares, f"weight in {weights.owner}")
        found["weights"].axes[0].xaxis.set_major_formatter(PercentFormatter(1))
    if content.curve is not None:
        found["curve"] = curve_figure(content.curve, view.curve_scale(content))
    return found


def board_figures(board: Board) -> dict[str, Figure]:
    return {"limits": _limits(board), "pairs": _pairs(board)}


def _limits(board: Board) -> Figure:
    order, (lower, upper) = board.order, board.limits
    figure, axes = _rows([board.names[position] for position in order.tolist()])
    rows = np.arange(len(order))
    axes.hlines(rows, lower[order], upper[order], color=BLUE, alpha=0.45, linewidth=4, label="limits")
    axes.plot(board.scale.value(board.observed[order]), rows, "o", color=GREY, label="observed")
    legend(figure)
    _in_units(axes.xaxis, board.scale)
    return figure


def _pairs(board: Board) -> Figure:
    shown = board.shown[np.ix_(board.order, board.order)].astype(int)
    figure, axes = canvas(6.4, 6.4)
    end = len(shown) + 0.5
    colours = ListedColormap(list(_PAIR_COLOURS.values()))
    axes.imshow(shown - shown.T, cmap=colours, vmin=-1, vmax=1, extent=(0.5, end, end, 0.5), interpolation="nearest")
    axes.locator_params(integer=True)
    axes.set_ylabel("this candidate, by its place in the table")
    axes.set_xlabel("against this one")
    patches = [Patch(color=colour, label=words) for words, colour in _PAIR_COLOURS.items()]
    figure.legend(handles=patches, loc="outside upper right", ncols=3, frameon=False)
    return figure


def curve_figure(curve: Curve, scale: Scale, width: float = 6.4) -> Figure:
    figure, axes = canvas(width, 3.0)
    betas, values = np.asarray(curve.betas, dtype=float), scale.value(np.asarray(curve.bounds, dtype=float))
    drawn = np.isfinite(betas) & (betas > 0)
    if drawn.any():
        axes.set_xscale("log")
        # Beta may be 0 or infinite, and is then marked at that end of the axis.
        ends = betas[drawn].min(), betas[drawn].max()
        axes.plot(betas[drawn], values[drawn], color=BLUE)
        axes.axvline(
            np.clip(curve.chosen, *ends), color=GREY, linestyle="--", label=f"chosen: {plain_number(curve.chosen, 4)}"
        )
        dips = view.local_minima(curve)
        label = "best nearby" if len(dips) > 1 else "best"
        axes.plot(np.clip(betas[dips], *ends), values[dips], "o", color=ORANGE, label=label)
        legend(figure)
    axes.set_xlabel("beta (more weight on the leaders →)")
    _in_units(axes.yaxis, scale, "guaranteed ")
    return figure


def distribution_figure(candidates: Candidates, scale: Scale, width: float = 6.4) -> Figure:
    figure, axes = canvas(width, 2.6)
    values = scale.value(np.asarray(candidates.observed, dtype=float))
    finite = values[np.isfinite(values)]
    axes.hist(
        finite, bins=_bins(finite, anchor_high=scale.higher_is_better), color=GREY, edgecolor="white", linewidth=0.4
    )
    if candidates.pick is not None:
        axes.axvline(values[candidates.pick], color=BLUE, label="the pick")
        legend(figure)
    axes.set_ylabel("candidates")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    _in_units(axes.xaxis, scale, "observed ")
    return figure


def _bins(values: Floats, *, anchor_high: bool) -> list[float] | int:
    """Scores of right and wrong answers lie on a grid; bins that ignore it would show a false comb."""
    levels = np.unique(np.round(values, 10))
    if len(levels) < 2:
        return 1
    step, span = np.diff(levels).min(), levels[-1] - levels[0]
    width = step * np.ceil(span / 30 / step)
    offsets = width * np.arange(int((span + step / 2) / width) + 2) - step / 2
    # The edges start at the best figure, so that no bar seems to lie beyond it.
    return sorted(levels[-1] - offsets if anchor_high else levels[0] + offsets)


def _label(certificate: Certificate, headline: Certificate) -> str:
    claim = certificate.claim
    return claim.subject if claim.population == headline.claim.population else claim.population


def _certificates(certificates: Sequence[Certificate], names: Sequence[str]) -> Figure:
    observed = np.array([c.claim.observed for c in certificates], dtype=float)
    return _intervals(names, observed, np.array([c.bound for c in certificates]), certificates[0].claim.scale)


def _candidates(candidates: Candidates, scale: Scale) -> Figure:
    shown = view.leaders(candidates, _ROWS)
    bounds = np.full(len(shown), np.nan) if candidates.bounds is None else np.asarray(candidates.bounds)[shown]
    names = [candidates.names[i] for i in shown.tolist()]
    figure = _intervals(names, np.asarray(candidates.observed)[shown], bounds, scale)
    for label, position in zip(figure.axes[0].get_yticklabels(), shown, strict=True):
        label.set_fontweight("bold" if position == candidates.pick else "normal")
    return figure


def _intervals(names: Sequence[object], observed: Floats, bounds: Floats, scale: Scale) -> Figure:
    figure, axes = _rows(names)
    rows = np.arange(len(names))
    axes.plot(scale.value(observed), rows, "o", color=GREY, label="observed")
    if np.isfinite(bounds).any():
        axes.hlines(rows, scale.value(observed), scale.value(bounds), color=BLUE, alpha=0.3, linewidth=4)
        axes.plot(scale.value(bounds), rows, "|", color=BLUE, markersize=12, markeredgewidth=2.5, label="guaranteed")
    legend(figure)
    _in_units(axes.xaxis, scale)
    return figure


def _bars(names: Sequence[object], values: Sequence[float], label: str) -> Figure:
    figure, axes = _rows(names)
    axes.barh(range(len(names)), values, color=BLUE, height=0.6)
    axes.set_xlabel(label)
    return figure


def _rows(names: Sequence[object]) -> tuple[Figure, Axes]:
    figure, axes = canvas(7.5, 1.2 + 0.28 * len(names))
    axes.set_yticks(range(len(names)), [view.shortened(name, 42) for name in names], **_PLAIN)
    axes.set_ylim(len(names) - 0.4, -0.6)
    return figure, axes


def canvas(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def legend(figure: Figure, n_columns: int = 2) -> None:
    figure.legend(loc="outside upper right", ncols=n_columns, frameon=False, columnspacing=1, handletextpad=0.4)


def _in_units(axis: Axis, scale: Scale, prefix: str = "") -> None:
    axis.set_label_text(prefix + view.shortened(scale.label, 32), **_PLAIN)
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if scale.percent:
        axis.set_major_formatter(lambda value, _: f"{round(value * 100, 8) + 0:g}%")
