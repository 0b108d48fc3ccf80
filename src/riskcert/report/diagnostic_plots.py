"""The plots of what was only observed: the ROC and precision-recall curves, calibration, and a regression's errors."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.special import betaincinv

from riskcert.report.diagnostics import Calibration, Diagnostics, Residuals, Tradeoff
from riskcert.report.plots import BLUE, GREY, ORANGE, canvas, legend

_SIDE = 3.3  # inches: two fit across a sheet, and the text of one can be read on a phone
_ERRORS_WIDTH = 4.6


def diagnostic_figures(diagnostics: Diagnostics | None) -> dict[str, Figure]:
    found: dict[str, Figure] = {}
    if diagnostics is None:
        return found
    if diagnostics.tradeoff is not None:
        found["roc"] = _roc(diagnostics.tradeoff)
        found["precision-recall"] = _precision_recall(diagnostics.tradeoff)
    if diagnostics.calibration is not None:
        found["calibration"] = _calibration(diagnostics.calibration)
    if diagnostics.residuals is not None:
        found["errors"] = _errors(diagnostics.residuals)
    return found


def _roc(tradeoff: Tradeoff) -> Figure:
    figure, axes = _square("observed false-positive rate", "observed recall")
    n_positive, n_negative = tradeoff.hits[-1], tradeoff.false_alarms[-1]
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="chance")
    axes.plot(tradeoff.false_alarms / n_negative, tradeoff.hits / n_positive, color=BLUE)
    if tradeoff.operating_point is not None:
        hits, false_alarms = tradeoff.operating_point
        _mark_operating_point(axes, false_alarms / n_negative, hits / n_positive)
    legend(figure)
    return figure


def _precision_recall(tradeoff: Tradeoff) -> Figure:
    figure, axes = _square("observed recall", "observed precision")
    n_positive, n_negative = tradeoff.hits[-1], tradeoff.false_alarms[-1]
    axes.axhline(n_positive / (n_positive + n_negative), color=GREY, linestyle="--", linewidth=1, label="chance")
    # The first point flags nothing, and so has no precision. Steps are drawn, since a straight line would flatter.
    precision = tradeoff.hits[1:] / (tradeoff.hits[1:] + tradeoff.false_alarms[1:])
    axes.step(tradeoff.hits / n_positive, np.append(precision[0], precision), where="pre", color=BLUE)
    if tradeoff.operating_point is not None and tradeoff.operating_point != (0, 0):
        hits, false_alarms = tradeoff.operating_point
        _mark_operating_point(axes, hits / n_positive, hits / (hits + false_alarms))
    legend(figure)
    return figure


def _calibration(calibration: Calibration) -> Figure:
    figure, axes = _square("stated probability", "observed share")
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="perfect")
    # The bars are Jeffreys intervals. They show which bins are too small to judge.
    n_true = calibration.came_true * calibration.counts
    low, high = (betaincinv(n_true + 0.5, calibration.counts - n_true + 0.5, end) for end in (0.025, 0.975))
    axes.vlines(calibration.stated, low, high, color=BLUE, alpha=0.3, linewidth=3)
    axes.plot(calibration.stated, calibration.came_true, "o-", color=BLUE, markersize=4, label="bins of rows")
    legend(figure)
    return figure


def _errors(residuals: Residuals) -> Figure:
    figure, axes = canvas(_ERRORS_WIDTH, 3.2)
    lowest, low, median, high, highest = residuals.quantiles.T
    axes.axhline(0, color=GREY, linestyle="--", linewidth=1)
    axes.plot(residuals.predictions, median, "o", color=ORANGE, markeredgecolor="white", label="median", zorder=3)
    axes.vlines(residuals.predictions, low, high, color=BLUE, linewidth=5, label="50% of rows")
    axes.vlines(residuals.predictions, lowest, highest, color=BLUE, linewidth=1, label="90%")
    axes.set_xlabel("prediction")
    axes.set_ylabel("observed error\n(prediction − truth)")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=4))
    legend(figure, n_columns=3)
    return figure


def _square(across: str, up: str) -> tuple[Figure, Axes]:
    figure, axes = canvas(_SIDE, _SIDE)
    axes.set(xlabel=across, ylabel=up, xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks([0, 0.25, 0.5, 0.75, 1])
        axis.set_major_formatter(PercentFormatter(1))
    return figure, axes


def _mark_operating_point(axes: Axes, across: float, up: float) -> None:
    axes.plot(across, up, "o", color=ORANGE, markersize=7, label="operating point")
