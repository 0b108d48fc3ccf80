"""What a reviewer looks at besides the guarantee. All of it is observed on the test rows, and none is certified.

Models are saved with these. So they hold counts and quantiles only, of a size that does not grow with the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskcert.checks import Floats, Indices

_MOST_CLASSES = 12
_CURVE_STEPS = 100
_ROWS_A_BIN = 20
_ERROR_BINS = 12
_ERROR_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class CertifyingRows:
    """How many rows certified. A score such as F1 rests on fewer units than that.

    Attributes
    ----------
    n_groups : None if the rows are independent, or if their groups were not counted.
    n_of_class, class_words : how many are of the class that matters, and the words that follow that number.
    """

    n_rows: int
    n_groups: int | None = None
    n_of_class: int | None = None
    class_words: str = ""

    @classmethod
    def of(cls, truth: NDArray[Any], groups: Any, classes: NDArray[Any] | None, positive: Any) -> "CertifyingRows":
        """The class that matters is the `positive` one, or else the rarer of two."""
        n_groups = None if groups is None else len(np.unique(groups))
        label = class_that_matters(truth, classes, positive)
        if label is None:
            return cls(len(truth), n_groups)
        words = f"in class {str(label)!r}" if positive is None else "positive"
        return cls(len(truth), n_groups, int(np.sum(truth == label)), words)


@dataclass(frozen=True, eq=False)
class Confusion:
    """`counts` has a row for each true class and a column for each predicted one, in the order of `labels`.

    If it `is_pooled`, the last label stands for several classes.
    """

    labels: tuple[str, ...]
    counts: Indices
    is_pooled: bool

    @classmethod
    def of(cls, truth: NDArray[Any], predictions: NDArray[Any], classes: NDArray[Any]) -> "Confusion":
        """Beyond the most frequent classes, the others are pooled. So are answers that are no class at all."""
        known = classes.tolist()
        sizes = np.bincount(_positions(truth, known), minlength=len(known))[: len(known)]
        most_frequent = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
        kept = [known[place] for place in most_frequent]
        counts = np.zeros((len(kept) + 1, len(kept) + 1), np.intp)
        np.add.at(counts, (_positions(truth, kept), _positions(predictions, kept)), 1)
        labels = tuple(map(str, kept))
        if counts[-1].any() or counts[:, -1].any():
            return cls((*labels, "(others)"), counts, is_pooled=True)
        return cls(labels, counts[:-1, :-1].copy(), is_pooled=False)


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """The ROC and precision-recall curves of one class.

    Attributes
    ----------
    hits, false_alarms : the rows of that class, and the other rows, that are flagged as the threshold falls.
    auc, average_precision : from all thresholds, and not only from those that are kept.
    operating_point : the hits and the false alarms of the model's own predictions, if it makes any.
    """

    label: str
    hits: Indices
    false_alarms: Indices
    auc: float
    average_precision: float
    operating_point: tuple[int, int] | None

    @classmethod
    def of(cls, label: Any, is_positive: Mask, scores: Floats, is_flagged: Mask | None) -> "Tradeoff | None":
        """None unless there are rows of both kinds."""
        if is_positive.all() or not is_positive.any():
            return None
        order = np.argsort(-scores, kind="stable")
        falling = scores[order]
        # Rows with equal scores are flagged together.
        ends = np.flatnonzero(np.append(falling[1:] != falling[:-1], True))
        hits = np.append(0, np.cumsum(is_positive[order])[ends])
        false_alarms = np.append(0, ends + 1) - hits
        recall = hits / hits[-1]
        auc = np.sum(np.diff(false_alarms) * (recall[1:] + recall[:-1]) / 2) / false_alarms[-1]
        average_precision = np.sum(np.diff(recall) * hits[1:] / (ends + 1))
        point = None
        if is_flagged is not None:
            point = int(np.sum(is_flagged & is_positive)), int(np.sum(is_flagged & ~is_positive))
        kept = _spread_along_both_axes(hits, false_alarms)
        return cls(str(label), hits[kept], false_alarms[kept], float(auc), float(average_precision), point)


@dataclass(frozen=True, eq=False)
class Calibration:
    """For bins of rows: their mean stated probability, the share in which it came true, and their number.

    `label` is the class whose probability this is; None for each row's most probable class.
    """

    label: str | None
    stated: Floats
    came_true: Floats
    counts: Indices

    @classmethod
    def of(cls, label: Any, probabilities: Floats, came_true: Mask) -> "Calibration | None":
        """None if there are too few rows for a bin."""
        # Tenths show the few high probabilities of a rare class, and quartiles part its many low ones.
        edges = np.union1d(np.arange(1, 10) / 10, np.quantile(probabilities, [0.25, 0.5, 0.75]))
        bins = _bins(probabilities, edges)
        if not bins:
            return None
        return cls(
            label=None if label is None else str(label),
            stated=np.array([probabilities[rows].mean() for rows in bins]),
            came_true=np.array([came_true[rows].mean() for rows in bins]),
            counts=np.array([len(rows) for rows in bins]),
        )


@dataclass(frozen=True, eq=False)
class Residuals:
    """For bins of rows with like predictions: their mean prediction, and five quantiles of prediction minus truth."""

    predictions: Floats
    quantiles: Floats
    counts: Indices

    @classmethod
    def of(cls, truth: Floats, predictions: Floats) -> "Residuals | None":
        """Rows without a finite prediction are left out. None if too few remain for a bin."""
        is_finite = np.isfinite(predictions)
        if not is_finite.any():
            return None
        predictions = predictions[is_finite]
        errors = predictions - truth[is_finite]
        bins = _bins(predictions, np.quantile(predictions, np.arange(1, _ERROR_BINS) / _ERROR_BINS))
        if not bins:
            return None
        return cls(
            predictions=np.array([predictions[rows].mean() for rows in bins]),
            quantiles=np.array([np.quantile(errors[rows], _ERROR_QUANTILES) for rows in bins]),
            counts=np.array([len(rows) for rows in bins]),
        )


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """One model on its test rows. A part is None where it does not apply, and `remarks` say why if that is unclear."""

    tested: CertifyingRows
    confusion: Confusion | None = None
    tradeoff: Tradeoff | None = None
    calibration: Calibration | None = None
    residuals: Residuals | None = None
    remarks: tuple[str, ...] = ()


def class_that_matters(truth: NDArray[Any], classes: NDArray[Any] | None, positive: Any) -> Any:
    """The positive class, or else the rarer of two; None if there is neither."""
    if positive is not None:
        return np.asarray(positive).tolist()
    if classes is None or len(classes) != 2:
        return None
    first, second = classes.tolist()
    return first if np.sum(truth == first) < np.sum(truth == second) else second


def _positions(values: NDArray[Any], labels: Sequence[Any]) -> Indices:
    """Any other value gets the position after the last label."""
    places = {label: place for place, label in enumerate(labels)}
    return np.array([places.get(value, len(labels)) for value in values.tolist()], dtype=np.intp)


def _spread_along_both_axes(hits: Indices, false_alarms: Indices) -> Indices:
    """The points of a curve to keep. Both ends of each step stay, so that no corner is cut off."""
    reached = []
    for counts in (hits, false_alarms):
        reached.append(np.searchsorted(counts, np.linspace(0, counts[-1], _CURVE_STEPS + 1)))
    after = np.concatenate(reached)
    return np.unique(np.concatenate([after, np.maximum(after - 1, 0), [len(hits) - 1]]))


def _bins(values: Floats, edges: Floats) -> list[Indices]:
    """The rows between the edges. An edge is passed over if it would leave too few rows on either side."""
    if len(values) < _ROWS_A_BIN:
        return []
    order = np.argsort(values, kind="stable")
    cuts = [0]
    for cut in np.searchsorted(values[order], edges, side="right").tolist():
        if cut - cuts[-1] >= _ROWS_A_BIN and len(values) - cut >= _ROWS_A_BIN:
            cuts.append(cut)
    return [order[start:end] for start, end in pairwise([*cuts, len(values)])]
